//! This host's addresses, and the user's choice among them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// How the names of the bridges that lead only to containers and virtual machines begin.
const LOCAL_BRIDGES: [&str; 7] = ["docker", "br-", "virbr", "veth", "cni", "podman", "lxdbr"];

/// An address, and how many of its leading bits its neighbours share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subnet {
    pub address: IpAddr,
    pub prefix_len: u8,
}

impl Subnet {
    /// Reads `192.168.1.0/24`, or a lone address.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (address, prefix_len) = text.split_once('/').map_or((text, None), |(address, len)| (address, Some(len)));
        let address: IpAddr = address.parse().ok()?;
        let longest = if address.is_ipv4() { Ipv4Addr::BITS } else { Ipv6Addr::BITS } as u8;
        let prefix_len = prefix_len.map_or(Some(longest), |len| len.parse().ok().filter(|&len| len <= longest))?;
        Some(Self { address, prefix_len })
    }

    pub(crate) fn contains(self, ip: IpAddr) -> bool {
        let shared = match (self.address, ip) {
            (IpAddr::V4(own), IpAddr::V4(ip)) => (own.to_bits() ^ ip.to_bits()).leading_zeros(),
            (IpAddr::V6(own), IpAddr::V6(ip)) => (own.to_bits() ^ ip.to_bits()).leading_zeros(),
            _ => return false,
        };
        shared >= self.prefix_len.into()
    }

    /// A subnet of one or two hosts has no broadcast address (RFC 3021).
    pub(super) fn is_broadcast(self, ip: IpAddr) -> bool {
        matches!((self.address, ip), (IpAddr::V4(own), IpAddr::V4(ip))
            if self.prefix_len < 31 && ip.to_bits() == own.to_bits() | (u32::MAX >> self.prefix_len))
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address, self.prefix_len)
    }
}

/// What an interface is, from the most wanted to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Medium {
    Wire,
    Radio,
    Tunnel,
    LocalBridge,
}

/// One address of this host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interface {
    pub name: String,
    /// The system's number for it, which is new when it has been removed and made again.
    pub index: u32,
    pub subnet: Subnet,
    pub mtu: usize,
    /// Whether it is switched on and has a carrier.
    pub is_up: bool,
    pub is_point_to_point: bool,
}

impl Interface {
    pub(crate) fn address(&self) -> IpAddr {
        self.subnet.address
    }

    pub(super) fn medium(&self) -> Medium {
        match &*self.name {
            _ if self.is_point_to_point => Medium::Tunnel,
            name if name.starts_with("wl") || name.starts_with("ww") => Medium::Radio,
            name if LOCAL_BRIDGES.iter().any(|start| name.starts_with(start)) => Medium::LocalBridge,
            _ => Medium::Wire,
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.subnet, self.name.escape_debug())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    Name(String),
    NameStart(String),
    Subnet(Subnet),
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        if let Some(subnet) = Subnet::parse(text) {
            return Some(Self::Subnet(subnet));
        }
        let start = text.strip_suffix('*');
        let name = start.unwrap_or(text);
        let is_mistyped_address = name.chars().all(|it| it.is_ascii_digit() || it == '.');
        if (is_mistyped_address && text != "*") || name.contains(['*', '/', ':', ';', ',', '!']) {
            return None;
        }
        Some(if start.is_some() { Self::NameStart(name.into()) } else { Self::Name(name.into()) })
    }

    fn matches(&self, interface: &Interface) -> bool {
        match self {
            Self::Name(name) => interface.name == *name,
            Self::NameStart(start) => interface.name.starts_with(start),
            Self::Subnet(subnet) => subnet.contains(interface.address()),
        }
    }

    fn covers(&self, host: IpAddr) -> bool {
        matches!(self, Self::Subnet(subnet) if subnet.contains(host))
    }
}

/// The interfaces that a participant may use, and so the hosts that it may deal with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct InterfaceChoice {
    /// If there is none, all are wanted.
    wanted: Vec<Pattern>,
    barred: Vec<Pattern>,
}

impl InterfaceChoice {
    pub(crate) const ADVICE: &str = "give a name such as eth0 or wl*, an address, or a subnet such as \
        192.168.1.0/24, with `!` in front to leave it out";

    /// The error is the first pattern that is none.
    pub(crate) fn parse(patterns: &[String]) -> Result<Self, &str> {
        let mut choice = Self::default();
        for text in patterns {
            let (list, pattern) = match text.trim().strip_prefix('!') {
                Some(pattern) => (&mut choice.barred, pattern),
                None => (&mut choice.wanted, &**text),
            };
            list.push(Pattern::parse(pattern.trim()).ok_or(&**text)?);
        }
        Ok(choice)
    }

    pub(crate) fn is_all(&self) -> bool {
        self.wanted.is_empty() && self.barred.is_empty()
    }

    /// Loopback is always included, so that a choice of network never parts the processes of one host.
    pub(super) fn includes(&self, interface: &Interface) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(interface));
        interface.address().is_loopback() || ((self.wanted.is_empty() || any(&self.wanted)) && !any(&self.barred))
    }

    /// Whether `host` is on a chosen network. One behind a router is, unless the choice lists others and not its own.
    pub(super) fn reaches(&self, host: IpAddr, interfaces: &[Interface]) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.covers(host));
        let mut links = interfaces.iter().filter(|interface| interface.subnet.contains(host)).peekable();
        let is_chosen = match links.peek() {
            Some(_) => links.any(|interface| interface.is_up && self.includes(interface)),
            None => self.wanted.is_empty() || any(&self.wanted),
        };
        is_chosen && !any(&self.barred)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn interfaces() -> [Interface; 4] {
        [("lo", "127.0.0.1/8"), ("eth0", "198.18.0.1/24"), ("wlan0", "198.18.1.1/24"), ("docker0", "198.18.2.1/24")]
            .map(|(name, subnet)| Interface {
                name: name.into(),
                index: 0,
                subnet: Subnet::parse(subnet).unwrap(),
                mtu: 1500,
                is_up: true,
                is_point_to_point: false,
            })
    }

    fn choice(patterns: &str) -> InterfaceChoice {
        InterfaceChoice::parse(&patterns.split(' ').map(String::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn names_subnets_and_exclusions_choose_interfaces_and_the_hosts_behind_them() {
        // The last host is behind a router.
        let hosts = ["198.18.0.9", "198.18.1.9", "198.18.2.9", "198.19.0.9"].map(|ip| ip.parse().unwrap());
        let cases = [
            ("eth0", "lo eth0", [true, false, false, false]),
            ("wl* 198.18.0.1", "lo eth0 wlan0", [true, true, false, false]),
            ("!docker*", "lo eth0 wlan0", [true, true, false, true]),
            ("198.18.0.0/15 !wlan0", "lo eth0 docker0", [true, false, true, true]),
            ("* !198.19.0.0/16", "lo eth0 wlan0 docker0", [true, true, true, false]),
            ("eth", "lo", [false; 4]),
        ];
        for (patterns, names, reached) in cases {
            let (choice, interfaces) = (choice(patterns), interfaces());
            let included: Vec<_> = interfaces.iter().filter(|it| choice.includes(it)).map(|it| &*it.name).collect();
            assert_eq!(included.join(" "), names, "{patterns}");
            assert_eq!(hosts.map(|host| choice.reaches(host, &interfaces)), reached, "{patterns}");
        }
    }

    #[test]
    fn a_mistyped_subnet_is_not_taken_for_a_name() {
        for text in ["198.18.0.0/33", "198.18.0", "198.18.*", "fd00::/129", "e*0", "!", ""] {
            assert_eq!(InterfaceChoice::parse(&[text.into()]), Err(text));
        }
    }
}
