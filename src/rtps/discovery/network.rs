//! A participant's place on the network: its ports, whom it seeks, whom it admits and how it reaches them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::interface::{Interface, InterfaceChoice};
use super::participant_info::MAX_LOCATORS;
use crate::Error;
use crate::rtps::MAX_DATAGRAM;

/// How many participant indices ROS 2 probes on its own host, and so do we.
const PROBED_INDICES: u16 = 32;
const ETHERNET_MTU: usize = 1500;
const SMALLEST_MTU: usize = 576;

/// The version of IP that a participant speaks. It meets only those that speak the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IpVersion {
    /// IPv4, as ROS 2 does unless it is told otherwise.
    #[default]
    V4,
    /// IPv6, on addresses that are not link-local.
    V6,
}

impl IpVersion {
    pub(crate) fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub(crate) fn loopback(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::LOCALHOST.into(),
            Self::V6 => Ipv6Addr::LOCALHOST.into(),
        }
    }

    pub(crate) fn unspecified(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::UNSPECIFIED.into(),
            Self::V6 => Ipv6Addr::UNSPECIFIED.into(),
        }
    }

    /// Where participants announce themselves. RTPS 2.5 (9.6.1.4.1) names no IPv6 group, so Cyclone DDS and Fast DDS
    /// have one each.
    pub(crate) fn discovery_groups(self) -> &'static [IpAddr] {
        const fn v6(scope: u16) -> IpAddr {
            IpAddr::V6(Ipv6Addr::new(scope, 0, 0, 0, 0, 0xffff, 0xefff, 1))
        }
        match self {
            Self::V4 => const { &[IpAddr::V4(Ipv4Addr::new(239, 255, 0, 1))] },
            Self::V6 => const { &[v6(0xff02), v6(0xff1e)] },
        }
    }

    /// The length of the IP and UDP headers.
    fn overhead(self) -> usize {
        match self {
            Self::V4 => 28,
            Self::V6 => 48,
        }
    }
}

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

/// A host to look on whatever the range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StaticPeer {
    /// `None` if it was given by its address.
    pub name: Option<String>,
    /// Empty until the name has resolved.
    pub addresses: Vec<IpAddr>,
}

/// The state of things at one time. A change of interfaces or of a static peer's address makes a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Network {
    pub range: DiscoveryRange,
    pub ip_version: IpVersion,
    pub static_peers: Vec<StaticPeer>,
    pub choice: InterfaceChoice,
    /// All of this IP version, chosen or not.
    pub interfaces: Vec<Interface>,
    pub ports: Ports,
    /// The size of this participant's socket buffers.
    pub receive_buffer: usize,
    /// The size that it asks for.
    pub wanted_buffer: usize,
    pub multicast_data: bool,
}

impl Network {
    /// Whether the participant may have dealings with other hosts at all. This never changes.
    pub(crate) fn leaves_host(&self) -> bool {
        let may_be_remote = |peer: &StaticPeer| match &peer.name {
            Some(name) => !name.eq_ignore_ascii_case("localhost"),
            None => !peer.addresses.iter().all(IpAddr::is_loopback),
        };
        self.range == DiscoveryRange::Subnet || self.static_peers.iter().any(may_be_remote)
    }

    pub(crate) fn is_this_host(&self, ip: IpAddr) -> bool {
        ip.is_loopback() || self.interfaces.iter().any(|interface| interface.address() == ip)
    }

    pub(crate) fn static_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.static_peers.iter().flat_map(|peer| &peer.addresses).copied()
    }

    /// Whether [`Self::admits`] every host, now and after any change.
    pub(crate) fn admits_all(&self) -> bool {
        self.range == DiscoveryRange::Subnet && self.choice.is_all()
    }

    /// Whether datagrams may be taken from `ip` and sent to it.
    pub(crate) fn admits(&self, ip: IpAddr) -> bool {
        let is_listed = || self.is_this_host(ip) || self.static_addresses().any(|peer| peer == ip);
        match self.range {
            DiscoveryRange::Off => false,
            DiscoveryRange::Localhost => is_listed(),
            DiscoveryRange::Subnet => self.choice.is_all() || self.choice.reaches(ip, &self.interfaces) || is_listed(),
        }
    }

    /// Whether `ip` can be one other host, and one that we may send to. An address that this host has too is not:
    /// another host's loopback or container bridge has the same as ours.
    pub(super) fn is_usable_remote(&self, ip: IpAddr) -> bool {
        let is_one_host = match ip {
            IpAddr::V4(v4) => matches!(v4.octets()[0], 1..224),
            // A locator cannot say which link a link-local address is on.
            IpAddr::V6(v6) => !v6.is_unicast_link_local() && !v6.is_multicast() && v6.to_ipv4().is_none(),
        };
        is_one_host
            && IpVersion::of(ip) == self.ip_version
            && !self.is_this_host(ip)
            && !self.interfaces.iter().any(|interface| interface.subnet.is_broadcast(ip))
            && self.admits(ip)
    }

    /// The interfaces that are up, chosen, and within the range.
    pub(crate) fn interfaces_in_use(&self) -> impl Iterator<Item = &Interface> {
        let leaves_host = self.leaves_host();
        self.interfaces.iter().filter(move |interface| {
            interface.is_up && self.choice.includes(interface) && (leaves_host || interface.address().is_loopback())
        })
    }

    /// The interfaces on which the participant sends and hears multicast. Loopback carries none in IPv6.
    pub(crate) fn multicast_interfaces(&self) -> impl Iterator<Item = &Interface> {
        self.interfaces_in_use().filter(|interface| match interface.address().is_loopback() {
            true => self.ip_version == IpVersion::V4,
            false => self.range == DiscoveryRange::Subnet,
        })
    }

    /// The standard group for samples, if the participant listens on it and sends to it.
    pub(crate) fn data_group(&self) -> Option<SocketAddr> {
        let group = SocketAddr::new(self.ip_version.discovery_groups()[0], self.ports.multicast() + 1);
        (self.multicast_data && self.range == DiscoveryRange::Subnet).then_some(group)
    }

    /// The interface that has `ip` on its own link.
    pub(crate) fn link_to(&self, ip: IpAddr) -> Option<&Interface> {
        let links = self.interfaces.iter().filter(|interface| interface.is_up && interface.subnet.contains(ip));
        links.min_by_key(|interface| (u8::MAX - interface.subnet.prefix_len, interface.medium()))
    }

    /// The addresses to announce, best first since Fast DDS keeps only four. Loopback means nothing to another host,
    /// so it is the last resort.
    pub(super) fn own_addresses(&self) -> Vec<IpAddr> {
        let mut outer: Vec<_> = self.interfaces_in_use().filter(|it| !it.address().is_loopback()).collect();
        outer.sort_by_key(|it| (!self.static_addresses().any(|peer| it.subnet.contains(peer)), it.medium()));
        if outer.is_empty() {
            return vec![self.ip_version.loopback()];
        }
        outer.into_iter().take(MAX_LOCATORS).map(Interface::address).collect()
    }

    /// Where announcements go, apart from static peers. This host is probed in every range, since a ROS 2 node in the
    /// localhost range hears no multicast. Probing all indices below our own means that of any two local participants
    /// one finds the other.
    pub(super) fn announcement_targets(&self) -> Vec<SocketAddr> {
        if self.range == DiscoveryRange::Off {
            return Vec::new();
        }
        let groups = self.ip_version.discovery_groups().iter();
        let neighbours = Ports::all_in(self.ports.domain).take(PROBED_INDICES.max(self.ports.index).into());
        let probes = neighbours.filter(|&ports| ports != self.ports).map(Ports::discovery);
        groups
            .map(|&group| SocketAddr::new(group, self.ports.multicast()))
            .chain(probes.map(|port| SocketAddr::new(self.ip_version.loopback(), port)))
            .collect()
    }

    /// The discovery ports of this host above those that every announcement goes to.
    pub(super) fn unprobed_ports(&self) -> Vec<SocketAddr> {
        let above = Ports::all_in(self.ports.domain).skip(PROBED_INDICES.max(self.ports.index + 1).into());
        above.map(|ports| SocketAddr::new(self.ip_version.loopback(), ports.discovery())).collect()
    }

    /// The largest datagram that reaches `ip` in one piece, as far as this host can tell.
    pub(super) fn max_datagram(&self, ip: IpAddr) -> usize {
        let first_hop = if self.is_this_host(ip) { self.ip_version.loopback() } else { ip };
        let narrowest = || self.interfaces.iter().filter(|it| it.is_up).map(|it| it.mtu).fold(ETHERNET_MTU, usize::min);
        let mtu = self.link_to(first_hop).map_or_else(narrowest, |interface| interface.mtu).max(SMALLEST_MTU);
        (mtu - self.ip_version.overhead()).min(MAX_DATAGRAM) & !3
    }
}
