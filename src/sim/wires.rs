//! The sockets of all hosts, and the datagrams under way between them.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;

use fastrand::Rng;

use super::digest::Digest;
use super::link::Path;
use super::pcap::Pcap;
use super::world::wall_time_at;
use crate::dds::environment::{Bookmark, Inbox};
use crate::rtps::EntityId;
use crate::rtps::discovery::Network;
use crate::rtps::wire::Interpreter;
use crate::time::Instant;

#[derive(Clone)]
pub(super) struct Socket {
    pub inbox: Arc<dyn Inbox>,
    pub network: Arc<Network>,
}

#[derive(Clone)]
pub(super) struct Packet {
    pub from: SocketAddr,
    pub to: (Ipv4Addr, u16),
    pub bytes: Arc<[u8]>,
    pub bookmark: Bookmark,
}

/// A packet's time of arrival, then its order of sending.
pub(super) type Place = (Instant, u64);

/// Sees each packet as it is sent, and says whether it goes on.
#[cfg(test)]
pub(super) type Tap = Box<dyn FnMut(&Packet) -> bool + Send>;

pub(super) struct Wires {
    pub sockets: BTreeMap<(Ipv4Addr, u16), Socket>,
    pub paths: BTreeMap<(Ipv4Addr, Ipv4Addr), Path>,
    pub in_flight: BTreeMap<Place, Packet>,
    /// The last time at which a datagram other than a periodic sign of life is sent or arrives.
    pub busy_until: Instant,
    pub pcap: Option<Pcap>,
    #[cfg(test)]
    pub tap: Option<Tap>,
    digest: Arc<Digest>,
    random: Rng,
    sent: u64,
}

impl Wires {
    pub(super) fn new(random: Rng, digest: Arc<Digest>) -> Self {
        let (sockets, paths, in_flight, busy_until, pcap, sent) = Default::default();
        Self {
            sockets,
            paths,
            in_flight,
            busy_until,
            pcap,
            #[cfg(test)]
            tap: None,
            digest,
            random,
            sent,
        }
    }

    pub(super) fn next_arrival(&self) -> Instant {
        self.in_flight.first_key_value().map_or(Instant::NEVER, |((at, _), _)| *at)
    }

    /// Whether `to` is a closed port of `host` itself, as most of those that discovery probes are.
    pub(super) fn is_closed_on(&self, host: Ipv4Addr, to: SocketAddrV4) -> bool {
        to.ip().is_loopback() && !self.sockets.contains_key(&(host, to.port()))
    }

    /// Sends a datagram from the participant on `host` whose place is `network`.
    pub(super) fn send(&mut self, host: Ipv4Addr, network: &Network, to: SocketAddrV4, datagram: &[u8], now: Instant) {
        let is_on_ethernet = |network: &Network| network.multicast_interfaces().any(|address| !address.is_loopback());
        let is_multicast = to.ip().is_multicast();
        let leaves_host = if is_multicast { is_on_ethernet(network) } else { !to.ip().is_loopback() };
        let from = |ip| SocketAddrV4::new(ip, network.ports.data());
        let source = from(if leaves_host { host } else { Ipv4Addr::LOCALHOST });
        self.digest.add((now, host.to_bits(), to.ip().to_bits(), to.port(), datagram));
        if let Some(pcap) = &mut self.pcap {
            pcap.record(wall_time_at(now), source, to, datagram);
        }
        let bytes = Arc::<[u8]>::from(datagram);
        let packet = |from: SocketAddrV4, to| Packet {
            from: from.into(),
            to,
            bytes: bytes.clone(),
            bookmark: Bookmark::default(),
        };
        if !is_multicast {
            let packet = packet(source, (if leaves_host { *to.ip() } else { host }, to.port()));
            return self.launch(host, packet, false, now);
        }
        let members = self.sockets.iter().filter(|&(&(other, port), Socket { network, .. })| {
            (port, to.port()) == (network.ports.discovery(), network.ports.multicast())
                && (other == host || (leaves_host && is_on_ethernet(network)))
        });
        let copy =
            |(&to, _): (&(Ipv4Addr, u16), _)| packet(if to.0 == host { from(Ipv4Addr::LOCALHOST) } else { source }, to);
        for packet in members.map(copy).collect::<Vec<_>>() {
            self.launch(host, packet, true, now);
        }
    }

    pub(super) fn launch(&mut self, host: Ipv4Addr, packet: Packet, is_multicast: bool, now: Instant) {
        #[cfg(test)]
        if self.tap.as_mut().is_some_and(|tap| !tap(&packet)) {
            return;
        }
        let path = self.paths.entry((host, packet.to.0)).or_default();
        let arrivals = path.carry(packet.bytes.len(), is_multicast, now, &mut self.random);
        let done_at = arrivals.iter().copied().fold(now, Instant::max);
        if done_at > self.busy_until && !is_sign_of_life(&packet.bytes) {
            self.busy_until = done_at;
        }
        for arrival in arrivals {
            self.sent += 1;
            self.in_flight.insert((arrival, self.sent), packet.clone());
        }
    }
}

/// Whether `datagram` is of the kinds that participants go on sending when nothing happens.
fn is_sign_of_life(datagram: &[u8]) -> bool {
    let first = Interpreter::new(datagram).and_then(|mut message| message.next(datagram));
    matches!(first, Ok(Some(first)) if matches!(first.endpoints().1, EntityId::SPDP_WRITER | EntityId::LIVELINESS_WRITER))
}
