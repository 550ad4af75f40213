//! A remote participant whose lease is running.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use super::{EndpointInfo, Network, ParticipantInfo};
use crate::qos::{Durability, Qos, Reliability};
use crate::rtps::reader::{Budget, RemoteWriter};
use crate::rtps::writer::RemoteReader;
use crate::rtps::{EntityId, Guid, MAX_SAMPLE_SIZE, Route};
use crate::time::{AtomicInstant, Instant};

/// Room for the largest sample, with others arriving beside it.
const REASSEMBLY_BYTES_PER_PEER: usize = MAX_SAMPLE_SIZE + (128 << 20);

#[derive(Debug)]
pub(crate) struct Peer {
    pub info: Arc<ParticipantInfo>,
    pub endpoints: BTreeMap<EntityId, Arc<EndpointInfo>>,
    /// Any valid traffic renews the lease, so the receive path sets this without discovery's lock.
    pub last_heard: Arc<AtomicInstant>,
    pub(super) discovery_route: Route,
    data_route: Route,
    pub heard_from: IpAddr,
    /// Whether it has shown that it knows us.
    pub has_answered: bool,
    budget: Arc<Budget>,
    /// When to announce ourselves to it again, until it shows that it knows us.
    pub(super) greet_at: Instant,
    pub(super) greetings: u32,
    /// Its place on the agenda.
    pub(super) due: Instant,
    /// Whether it is one of ours on this host.
    pub(super) is_neighbour: bool,
    pub(super) announcement_len: usize,
    pub(super) endpoint_bytes: usize,
}

impl Peer {
    /// `None` if it announces no address that we may use.
    pub(super) fn new(
        info: Arc<ParticipantInfo>,
        heard_from: IpAddr,
        network: &Network,
        overall: &Arc<Budget>,
        now: Instant,
    ) -> Option<Self> {
        let route = |announced| route_to(&info, announced, heard_from, network);
        let discovery_route = route(&info.discovery_addresses)?;
        Some(Self {
            data_route: route(&info.data_addresses).unwrap_or(discovery_route),
            discovery_route,
            heard_from,
            has_answered: false,
            is_neighbour: info.spindle_version().is_some() && network.is_this_host(discovery_route.address.ip()),
            info,
            endpoints: BTreeMap::new(),
            last_heard: Arc::new(AtomicInstant::new(now)),
            budget: Budget::new(REASSEMBLY_BYTES_PER_PEER, Some(overall.clone())),
            greet_at: Instant::NEVER,
            greetings: 0,
            due: Instant::NEVER,
            announcement_len: 0,
            endpoint_bytes: 0,
        })
    }

    pub(super) fn lease_ends(&self) -> Instant {
        self.last_heard.get() + self.info.lease
    }

    /// Where it receives samples, if it is one of ours on this host.
    pub(crate) fn neighbour_address(&self, network: &Network) -> Option<SocketAddr> {
        let address = self.data_route.address;
        (self.info.spindle_version().is_some() && network.is_this_host(address.ip())).then_some(address)
    }

    fn route_to(&self, endpoint: &EndpointInfo, network: &Network) -> Route {
        route_to(&self.info, &endpoint.locators, self.heard_from, network).unwrap_or(self.data_route)
    }

    /// How a local writer is to serve this peer's `reader`.
    pub(crate) fn remote_reader(&self, reader: &EndpointInfo, network: &Network, wants_variant: bool) -> RemoteReader {
        RemoteReader {
            guid: reader.guid,
            route: self.route_to(reader, network),
            reliable: reader.qos.reliability == Reliability::Reliable,
            durable: reader.qos.durability != Durability::Volatile,
            wants_variant,
        }
    }

    /// How a local reader with `reader_qos` is to follow this peer's `writer`.
    pub(crate) fn remote_writer(&self, writer: &EndpointInfo, network: &Network, reader_qos: &Qos) -> RemoteWriter {
        let unwanted_history =
            reader_qos.durability == Durability::Volatile && writer.qos.durability != Durability::Volatile;
        RemoteWriter {
            guid: writer.guid,
            route: self.route_to(writer, network),
            reliable: reader_qos.reliability == Reliability::Reliable,
            skip_history: unwanted_history && self.info.offers_history_to_all(),
            zero_greeting: self.info.wants_zero_greeting(),
            // A durable reader wants the history anew. Other vendors may give a new writer an old one's identity.
            resumes: reader_qos.durability == Durability::Volatile && self.info.spindle_version().is_some(),
            budget: self.budget.clone(),
        }
    }

    pub(super) fn builtin(&self, entity: EntityId) -> Guid {
        self.info.guid.prefix.with(entity)
    }

    pub(super) fn builtin_reader(&self, entity: EntityId) -> RemoteReader {
        RemoteReader {
            guid: self.builtin(entity),
            route: self.discovery_route,
            reliable: true,
            durable: true,
            wants_variant: false,
        }
    }

    pub(super) fn builtin_writer(&self, entity: EntityId) -> RemoteWriter {
        let (guid, route, budget) = (self.builtin(entity), self.discovery_route, self.budget.clone());
        RemoteWriter {
            guid,
            route,
            reliable: true,
            skip_history: false,
            zero_greeting: self.info.wants_zero_greeting(),
            resumes: false,
            budget,
        }
    }
}

fn route_to(peer: &ParticipantInfo, announced: &[SocketAddr], heard_from: IpAddr, network: &Network) -> Option<Route> {
    let address = network.choose(announced, heard_from)?;
    // The kernel charges a datagram more than its length, and other writers share the socket.
    let burst = (peer.receive_buffer / 2).clamp(32 << 10, 8 << 20);
    Some(Route { participant: peer.guid.prefix, address, max_datagram: network.max_datagram(address.ip()), burst })
}
