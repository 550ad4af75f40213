//! A participant's place on the network: its ports, whom it seeks, whom it admits and how it reaches them.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::Error;
use crate::rtps::MAX_DATAGRAM;

/// The group on which participants announce themselves (RTPS 2.5, 9.6.1.4.1).
pub(crate) const MULTICAST_GROUP: Ipv4Addr = Ipv4Addr::new(239, 255, 0, 1);
const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// How many participant indices ROS 2 probes on a host, and so do we.
const PROBED_INDICES: u16 = 32;
/// Fast DDS keeps no more of a peer's addresses.
const MAX_ANNOUNCED_ADDRESSES: usize = 4;
const ETHERNET_MTU: usize = 1500;
const SMALLEST_MTU: usize = 576;
const IP_AND_UDP_HEADERS: usize = 28;

/// How far a participant looks for others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DiscoveryRange {
    /// Nowhere: it opens no socket, and only its own writers and readers meet.
    Off,
    /// This host, and any static peers.
    Localhost,
    /// The networks that this host is on, by multicast that no router forwards, and any static peers.
    #[default]
    Subnet,
}

/// The standard ports of one participant (RTPS 2.5, 9.6.1.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ports {
    pub domain: u32,
    index: u16,
}

impl Ports {
    /// The last domain whose ports are below 65,536.
    pub(crate) const MAX_DOMAIN: u32 = 232;

    pub(crate) fn first(domain: u32) -> Self {
        Self { domain, index: 0 }
    }

    /// The ports of each participant index in `domain`, up to where the next domain's begin.
    pub(crate) fn all_in(domain: u32) -> impl Iterator<Item = Self> {
        (0..120)
            .map(move |index| Self { domain, index })
            .take_while(|ports| ports.multicast().checked_add(11 + 2 * ports.index).is_some())
    }

    /// The error for a host on which all of them are in use.
    pub(crate) fn exhausted(domain: u32) -> Error {
        let count = Self::all_in(domain).count();
        Error::Limit(format!(
            "the ports of all {count} participants that domain {domain} can have on one host are in use; \
             put several nodes in one context, or use another domain"
        ))
    }

    pub(crate) fn multicast(self) -> u16 {
        (7400 + 250 * self.domain) as u16
    }

    pub(crate) fn discovery(self) -> u16 {
        self.multicast() + 10 + 2 * self.index
    }

    pub(crate) fn data(self) -> u16 {
        self.discovery() + 1
    }
}

/// One IPv4 address of this host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub address: Ipv4Addr,
    pub netmask: Ipv4Addr,
    pub mtu: usize,
}

impl Interface {
    fn is_on_link(&self, ip: IpAddr) -> bool {
        matches!(ip, IpAddr::V4(ip) if ip & self.netmask == self.address & self.netmask)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub range: DiscoveryRange,
    pub static_peers: Vec<IpAddr>,
    pub interfaces: Vec<Interface>,
    pub ports: Ports,
    /// The size of this participant's socket buffers.
    pub receive_buffer: usize,
}

impl Network {
    /// Whether the participant may have dealings with other hosts at all.
    pub(crate) fn leaves_host(&self) -> bool {
        self.range == DiscoveryRange::Subnet || !self.static_peers.iter().all(|&peer| self.is_this_host(peer))
    }

    pub(crate) fn is_this_host(&self, ip: IpAddr) -> bool {
        ip.is_loopback() || self.interfaces.iter().any(|interface| interface.address == ip)
    }

    /// Whether datagrams may be taken from `ip` and sent to it.
    #[inline]
    pub(crate) fn admits(&self, ip: IpAddr) -> bool {
        match self.range {
            DiscoveryRange::Off => false,
            DiscoveryRange::Localhost => self.is_this_host(ip) || self.static_peers.contains(&ip),
            DiscoveryRange::Subnet => ip.is_ipv4(),
        }
    }

    /// The interfaces on which the participant sends and hears multicast.
    pub(crate) fn multicast_interfaces(&self) -> impl Iterator<Item = Ipv4Addr> {
        let addresses = self.interfaces.iter().map(|interface| interface.address);
        addresses.filter(|address| self.range == DiscoveryRange::Subnet || address.is_loopback())
    }

    /// The addresses to announce for `port`. Loopback means nothing to another host, so it is the last resort.
    pub(super) fn own_addresses(&self, port: u16) -> Vec<SocketAddr> {
        let mut outer: Vec<_> =
            self.interfaces.iter().filter(|interface| self.leaves_host() && !interface.address.is_loopback()).collect();
        outer.sort_by_key(|interface| !self.static_peers.iter().any(|&peer| interface.is_on_link(peer)));
        if outer.is_empty() {
            return vec![SocketAddr::new(LOOPBACK, port)];
        }
        outer
            .iter()
            .take(MAX_ANNOUNCED_ADDRESSES)
            .map(|interface| SocketAddr::new(interface.address.into(), port))
            .collect()
    }

    /// Where announcements go. This host is probed in every range, since a ROS 2 node in the localhost range hears
    /// no multicast. Probing all indices below our own means that of any two local participants one finds the other.
    pub(super) fn announcement_targets(&self) -> Vec<SocketAddr> {
        if self.range == DiscoveryRange::Off {
            return Vec::new();
        }
        let probes = |host: IpAddr, count: u16| {
            let indices = Ports::all_in(self.ports.domain).take(count.into());
            indices
                .filter(move |&ports| host != LOOPBACK || ports != self.ports)
                .map(move |ports| SocketAddr::new(host, ports.discovery()))
        };
        let remote_peers = self.static_peers.iter().filter(|&&peer| !self.is_this_host(peer));
        std::iter::once(SocketAddr::new(MULTICAST_GROUP.into(), self.ports.multicast()))
            .chain(probes(LOOPBACK, PROBED_INDICES.max(self.ports.index)))
            .chain(remote_peers.flat_map(|&peer| probes(peer, PROBED_INDICES)))
            .collect()
    }

    /// The discovery ports of this host above those that every announcement goes to.
    pub(super) fn unprobed_ports(&self) -> Vec<SocketAddr> {
        let above = Ports::all_in(self.ports.domain).skip(PROBED_INDICES.max(self.ports.index + 1).into());
        above.map(|ports| SocketAddr::new(LOOPBACK, ports.discovery())).collect()
    }

    /// The best of the addresses that a peer announces, given the one that its datagram came from.
    pub(super) fn choose(&self, announced: &[SocketAddr], heard_from: IpAddr) -> Option<SocketAddr> {
        let on_this_host = self.is_this_host(heard_from);
        // Another host's loopback or container bridge has the same address as ours.
        let is_usable = |ip| self.admits(ip) && (on_this_host || !self.is_this_host(ip));
        let rank = |ip: IpAddr| {
            (
                ip != heard_from,
                !self.is_this_host(ip),
                !self.interfaces.iter().any(|interface| interface.is_on_link(ip)),
            )
        };
        announced.iter().copied().filter(|address| is_usable(address.ip())).min_by_key(|address| rank(address.ip()))
    }

    /// The largest datagram that reaches `ip` in one piece, as far as this host can tell.
    pub(super) fn max_datagram(&self, ip: IpAddr) -> usize {
        let first_hop = if self.is_this_host(ip) { LOOPBACK } else { ip };
        let on_link = self.interfaces.iter().find(|interface| interface.is_on_link(first_hop));
        let narrowest = || self.interfaces.iter().map(|interface| interface.mtu).fold(ETHERNET_MTU, usize::min);
        let mtu = on_link.map_or_else(narrowest, |interface| interface.mtu).max(SMALLEST_MTU);
        (mtu - IP_AND_UDP_HEADERS).min(MAX_DATAGRAM) & !3
    }
}
