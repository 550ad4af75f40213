//! The sockets of all hosts, and the datagrams under way between them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;

use fastrand::Rng;

use super::digest::Digest;
use super::interface::Card;
use super::link::Path;
use super::pcap::Pcap;
use super::world::wall_time_at;
use crate::dds::environment::{Bookmark, Inbox};
use crate::rtps::EntityId;
use crate::rtps::discovery::{Network, Subnet};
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

/// Sees each packet as it is sent, may change it, and says whether it goes on.
#[cfg(test)]
pub(super) type Tap = Box<dyn FnMut(&mut Packet) -> bool + Send>;

/// Hosts are known here by the addresses that they started with.
pub(super) struct Wires {
    cards: BTreeMap<Ipv4Addr, Vec<Card>>,
    /// Each address that datagrams can reach now, with its host.
    reachable: BTreeSet<(IpAddr, Ipv4Addr)>,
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
        let (cards, reachable, sockets, paths, in_flight, busy_until, pcap, sent) = Default::default();
        Self {
            cards,
            reachable,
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

    pub(super) fn cards_of(&self, host: Ipv4Addr) -> &[Card] {
        &self.cards[&host]
    }

    pub(super) fn edit_cards(&mut self, host: Ipv4Addr, edit: impl FnOnce(&mut Vec<Card>)) {
        let cards = self.cards.entry(host).or_default();
        cards.iter().flat_map(|card| &card.subnets).for_each(|it| _ = self.reachable.remove(&(it.address, host)));
        edit(cards);
        let subnets = cards.iter().filter(|card| card.carries()).flat_map(|card| &card.subnets);
        self.reachable.extend(subnets.map(|subnet| (subnet.address, host)));
    }

    /// Sends a datagram from the participant on `host` whose place is `network`. With no way there, it is lost.
    pub(super) fn send(&mut self, host: Ipv4Addr, network: &Network, to: SocketAddrV4, datagram: &[u8], now: Instant) {
        self.digest.add((now, host.to_bits(), to.ip().to_bits(), to.port(), datagram));
        let (ip, bytes) = (IpAddr::V4(*to.ip()), Arc::<[u8]>::from(datagram));
        // Each copy's source, and the sockets that get it.
        let mut copies = Vec::new();
        if ip.is_multicast() {
            let exits = network.multicast_interfaces().map(|interface| interface.subnet);
            copies.extend(exits.map(|exit| (exit.address, self.members(host, exit, to.port()))));
        } else if network.is_this_host(ip) {
            copies.push((if ip.is_loopback() { Ipv4Addr::LOCALHOST.into() } else { ip }, vec![(host, to.port())]));
        } else if let Some(source) = network.link_to(ip).map(|interface| interface.address()) {
            let owners = self.reachable.range((ip, Ipv4Addr::UNSPECIFIED)..=(ip, Ipv4Addr::BROADCAST));
            let owner = owners.take(self.reachable.contains(&(source, host)).into());
            copies.push((source, owner.map(|&(_, owner)| (owner, to.port())).collect()));
        }
        let is_multicast_on_loopback = |source: IpAddr| ip.is_multicast() && source.is_loopback();
        let leaves_host = copies.iter().any(|&(source, _)| !is_multicast_on_loopback(source));
        for (source, sockets) in copies {
            let from = SocketAddr::new(source, network.ports.data());
            if let (Some(pcap), SocketAddr::V4(from)) = (&mut self.pcap, from)
                && !(leaves_host && is_multicast_on_loopback(source))
            {
                pcap.record(wall_time_at(now), from, to, datagram);
            }
            for to in sockets {
                let packet = Packet { from, to, bytes: bytes.clone(), bookmark: Bookmark::default() };
                self.launch(host, packet, ip.is_multicast(), now);
            }
        }
    }

    /// The sockets that hear what `host` multicasts to `port` from `exit`. Its own hear only the copy on loopback.
    fn members(&self, host: Ipv4Addr, exit: Subnet, port: u16) -> Vec<(Ipv4Addr, u16)> {
        let is_member = |key: &(Ipv4Addr, u16), network: &Network| {
            let hears_samples = network.data_group().is_some_and(|group| group.port() == port);
            (key.1, port) == (network.ports.discovery(), network.ports.multicast())
                || (key.1 == network.ports.data() && hears_samples && !exit.address.is_loopback())
        };
        if exit.address.is_loopback() {
            let own = self.sockets.range((host, 0)..=(host, u16::MAX));
            return own.filter(|(key, socket)| is_member(key, &socket.network)).map(|(&key, _)| key).collect();
        }
        if !self.reachable.contains(&(exit.address, host)) {
            return Vec::new();
        }
        let hears = |other: Ipv4Addr, network: &Network| {
            let mut addresses = network.multicast_interfaces().map(|interface| interface.address());
            // A system drops what claims to come from one of its own addresses.
            !network.is_this_host(exit.address)
                && addresses.any(|address| exit.contains(address) && self.reachable.contains(&(address, other)))
        };
        let all = self.sockets.iter().filter(|(key, socket)| is_member(key, &socket.network));
        all.filter(|(key, socket)| hears(key.0, &socket.network)).map(|(&key, _)| key).collect()
    }

    pub(super) fn launch(&mut self, host: Ipv4Addr, packet: Packet, is_multicast: bool, now: Instant) {
        #[cfg(test)]
        let mut packet = packet;
        #[cfg(test)]
        if self.tap.as_mut().is_some_and(|tap| !tap(&mut packet)) {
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
