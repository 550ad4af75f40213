//! A remote participant whose lease is running.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use super::path::{Path, Sighting};
use super::reintroduction::Introduction;
use super::{EndpointInfo, IpVersion, Network, ParticipantInfo};
use crate::qos::{Durability, Qos, Reliability};
use crate::rtps::flow::Flow;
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
    pub path: Path,
    pub(super) introduction: Introduction,
    pub heard_from: IpAddr,
    /// Whether it has shown that it knows us.
    pub has_answered: bool,
    budget: Arc<Budget>,
    /// The congestion control of samples to it, if it is on another host.
    pub flow: Option<Arc<Flow>>,
    /// Our group for samples, if that can reach it.
    data_group: Option<SocketAddr>,
    /// When to announce ourselves to it again, until it shows that it knows us.
    pub(super) greet_at: Instant,
    pub(super) greetings: u32,
    /// Its place on the agenda.
    pub(super) due: Instant,
    /// Whether it is one of ours on this host.
    pub(super) is_neighbour: bool,
    /// How much later than usual its answers may come, because many others keep it busy.
    pub(super) patience: Duration,
    pub(super) announcement_len: usize,
    pub(super) endpoint_bytes: usize,
}

impl Peer {
    /// `None` if it announces no address that we may use.
    pub(super) fn new(
        info: Arc<ParticipantInfo>,
        heard_from: IpAddr,
        (network, own_addresses): (&Network, &Arc<[IpAddr]>),
        overall: &Arc<Budget>,
        now: Instant,
    ) -> Option<Self> {
        let path = Path::new(info.sighting(heard_from), network, now)?;
        let probe_port = (!info.hears_discovery_on_any_port()).then(|| path.current().port());
        Some(Self {
            discovery_route: info.route_by(path.current(), network),
            introduction: Introduction::at(own_addresses.clone()),
            heard_from,
            has_answered: false,
            is_neighbour: info.spindle_version().is_some() && path.is_on_this_host(),
            flow: (!path.is_on_this_host()).then(|| Arc::new(Flow::new(info.spindle_version().is_some(), probe_port))),
            // No router forwards it, and this host does not hear its own.
            data_group: network
                .data_group()
                .filter(|_| !path.is_on_this_host() && network.link_to(heard_from).is_some()),
            path,
            info,
            endpoints: BTreeMap::new(),
            last_heard: Arc::new(AtomicInstant::new(now)),
            budget: Budget::new(REASSEMBLY_BYTES_PER_PEER, Some(overall.clone())),
            greet_at: Instant::NEVER,
            greetings: 0,
            due: Instant::NEVER,
            patience: Duration::ZERO,
            announcement_len: 0,
            endpoint_bytes: 0,
        })
    }

    pub(super) fn lease_ends(&self) -> Instant {
        self.last_heard.get() + self.info.lease
    }

    /// Where it receives samples, if it is one of ours on this host.
    pub(crate) fn neighbour_address(&self) -> Option<SocketAddr> {
        self.is_neighbour.then(|| self.data_route(&[]).address)
    }

    pub(crate) fn route_to(&self, endpoint: &EndpointInfo) -> Route {
        self.data_route(&endpoint.locators)
    }

    /// Locators give only the port. The address is the one that has answered, so no announcement can have samples
    /// sent to a stranger.
    pub(crate) fn data_route(&self, locators: &[SocketAddr]) -> Route {
        let chosen = self.path.current();
        let version = IpVersion::of(chosen.ip());
        let port_in = |locators: &[SocketAddr]| {
            let usable = locators.iter().filter(|locator| IpVersion::of(locator.ip()) == version);
            usable.min_by_key(|locator| locator.ip() != chosen.ip()).map(SocketAddr::port)
        };
        let port = port_in(locators).or_else(|| port_in(&self.info.data_addresses)).unwrap_or(chosen.port());
        let ip = if self.path.is_proven() { self.discovery_route.address.ip() } else { version.unspecified() };
        Route { address: SocketAddr::new(ip, port), ..self.discovery_route }
    }

    /// A reader that names no locator at all has those of its participant.
    fn groups_of<'a>(&'a self, reader: &'a EndpointInfo) -> &'a [SocketAddr] {
        if reader.locators.is_empty() && reader.groups.is_empty() { &self.info.data_groups } else { &reader.groups }
    }

    /// How a local writer is to serve this peer's `reader`.
    pub(crate) fn remote_reader(&self, reader: &EndpointInfo, wants_variant: bool) -> RemoteReader {
        RemoteReader {
            guid: reader.guid,
            route: self.route_to(reader),
            reliable: reader.qos.reliability == Reliability::Reliable,
            durable: reader.qos.durability != Durability::Volatile,
            wants_variant,
            patience: self.patience,
            flow: self.flow.clone(),
            group: self.data_group.filter(|group| self.groups_of(reader).contains(group)),
        }
    }

    /// How a local reader with `reader_qos` is to follow this peer's `writer`.
    pub(crate) fn remote_writer(&self, writer: &EndpointInfo, reader_qos: &Qos) -> RemoteWriter {
        let unwanted_history =
            reader_qos.durability == Durability::Volatile && writer.qos.durability != Durability::Volatile;
        RemoteWriter {
            guid: writer.guid,
            route: self.route_to(writer),
            reliable: reader_qos.reliability == Reliability::Reliable,
            skip_history: unwanted_history && self.info.offers_history_to_all(),
            zero_greeting: self.info.wants_zero_greeting(),
            // A durable reader wants the history anew. Other vendors may give a new writer an old one's identity.
            resumes: reader_qos.durability == Durability::Volatile && self.info.spindle_version().is_some(),
            is_ours: self.info.spindle_version().is_some(),
            patience: self.patience,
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
            patience: self.patience,
            flow: None,
            group: None,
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
            is_ours: self.info.spindle_version().is_some(),
            patience: self.patience,
            budget,
        }
    }
}

impl ParticipantInfo {
    pub(super) fn sighting(&self, from: IpAddr) -> Sighting<'_> {
        Sighting { announced: &self.discovery_addresses, from, is_ours: self.spindle_version().is_some() }
    }

    pub(super) fn route_by(&self, address: SocketAddr, network: &Network) -> Route {
        // The kernel charges a datagram more than its length, and other writers share the socket.
        let burst = (self.receive_buffer / 2).clamp(32 << 10, 8 << 20);
        Route { participant: self.guid.prefix, address, max_datagram: network.max_datagram(address.ip()), burst }
    }
}
