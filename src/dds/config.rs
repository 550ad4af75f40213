//! A participant's settings, and the environment variables that ROS 2 uses for them.

use std::net::{IpAddr, SocketAddrV4};
use std::time::Duration;

use super::{DiscoveryRange, IpVersion, environment};
use crate::rtps::discovery::{InterfaceChoice, Network, Ports, StaticPeer};
use crate::transport::{WANTED_SOCKET_BUFFER, group};
use crate::{Error, Result};

const MAX_USER_DATA: usize = 60_000;
/// From one datagram of the largest size.
const SOCKET_BUFFERS: std::ops::RangeInclusive<usize> = 64 << 10..=1 << 30;
const SOCKET_BUFFER_ADVICE: &str = "use a number of bytes from 65536 to 1073741824";
const SHORTEST_LEASE: Duration = Duration::from_millis(50);

/// How a participant joins the network.
///
/// ```
/// use spindle::dds::{Config, DiscoveryRange, Participant};
///
/// let config = Config::from_env()?.domain(7).range(DiscoveryRange::Localhost);
/// let participant = Participant::with_config(config)?;
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Only participants in the same domain meet. From 0, the default, to 232.
    pub domain: u32,
    /// How far to look for others. The default is the subnet.
    pub range: DiscoveryRange,
    /// Names or addresses of hosts to look on, whatever the range, unless that is off. A name may resolve later.
    pub static_peers: Vec<String>,
    /// The interfaces to use besides loopback: names such as `eth0` or `wl*`, addresses, and subnets such as
    /// `192.168.1.0/24`. A leading `!` leaves one out. They need not exist yet. The default, an empty list, is all.
    pub interfaces: Vec<String>,
    /// Whether to speak IPv4, as is the default, or IPv6.
    pub ip_version: IpVersion,
    /// How long peers keep this participant after they last heard it. The default is 20 s.
    pub lease: Duration,
    /// Bytes that peers can read from this participant's announcement.
    pub user_data: Vec<u8>,
    /// Whether to reach Spindle participants on this host through shared memory, as is the default. Without it, all
    /// traffic is UDP, which a capture can show.
    pub shared_memory: bool,
    /// Whether to listen for samples on the domain's multicast group, and to send a sample there once for all the
    /// readers on other hosts that listen. The default is unicast, since Wi-Fi carries multicast slowly.
    pub multicast_data: bool,
    /// The bytes to ask for as each socket's buffer: 4 MiB by default. The system may grant less.
    pub socket_buffer: usize,
    /// Whether a waiting thread of this process spins in place of sleeping, for as long as this participant lives.
    /// That spends a core to save a wake-up on each sample.
    pub busy_poll: bool,
    /// The [`LoopbackGroup`](crate::sim::LoopbackGroup) to stay in, whatever the range and the static peers.
    pub(crate) loopback_group: Option<SocketAddrV4>,
}

impl Default for Config {
    fn default() -> Self {
        let (range, static_peers, interfaces, ip_version, user_data) = Default::default();
        Self {
            domain: 0,
            range,
            static_peers,
            interfaces,
            ip_version,
            lease: Duration::from_secs(20),
            user_data,
            shared_memory: true,
            multicast_data: false,
            socket_buffer: WANTED_SOCKET_BUFFER,
            busy_poll: false,
            loopback_group: None,
        }
    }
}

impl Config {
    /// The defaults, changed by `ROS_DOMAIN_ID`, `ROS_AUTOMATIC_DISCOVERY_RANGE`, `ROS_STATIC_PEERS`,
    /// `ROS_LOCALHOST_ONLY`, `SPINDLE_INTERFACES`, `SPINDLE_IP_VERSION`, `SPINDLE_MULTICAST_DATA`,
    /// `SPINDLE_SOCKET_BUFFER` and `SPINDLE_SHARED_MEMORY`, and by that of a
    /// [`LoopbackGroup`](crate::sim::LoopbackGroup). An empty variable counts as unset, and a simulated host has none.
    pub fn from_env() -> Result<Self> {
        if environment::joiner().is_some() {
            return Ok(Self::default());
        }
        Self::from_variables(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut config = Self::default();
        let mut apply = |name: &str, parse: fn(&mut Self, &str) -> Result<(), &'static str>| {
            let value = lookup(name).unwrap_or_default();
            match value.trim() {
                "" => Ok(()),
                value => {
                    parse(&mut config, value).map_err(|advice| Error::invalid(format!("{name} {value:?}"), advice))
                }
            }
        };
        apply("ROS_DOMAIN_ID", |config, value| {
            config.domain = value.parse().ok().filter(|&domain| domain <= Ports::MAX_DOMAIN).ok_or(DOMAIN_ADVICE)?;
            Ok(())
        })?;
        apply("ROS_AUTOMATIC_DISCOVERY_RANGE", |config, value| {
            config.range = match value.to_ascii_uppercase().as_str() {
                "OFF" => DiscoveryRange::Off,
                "LOCALHOST" => DiscoveryRange::Localhost,
                "SUBNET" | "SYSTEM_DEFAULT" => DiscoveryRange::Subnet,
                _ => return Err("use SUBNET, LOCALHOST, OFF or SYSTEM_DEFAULT"),
            };
            Ok(())
        })?;
        apply("ROS_STATIC_PEERS", |config, value| {
            config.static_peers = items(value, &[';']);
            Ok(())
        })?;
        apply("ROS_LOCALHOST_ONLY", |config, value| {
            match value {
                "0" => {}
                "1" if config.range == DiscoveryRange::Off => {}
                "1" => (config.range, config.static_peers) = (DiscoveryRange::Localhost, Vec::new()),
                _ => return Err("use 1 to stay on this host, or 0"),
            }
            Ok(())
        })?;
        apply("SPINDLE_INTERFACES", |config, value| {
            config.interfaces = items(value, &[';', ',', ' ']);
            InterfaceChoice::parse(&config.interfaces).map(drop).map_err(|_| InterfaceChoice::ADVICE)
        })?;
        apply("SPINDLE_IP_VERSION", |config, value| {
            config.ip_version = match value {
                "4" => IpVersion::V4,
                "6" => IpVersion::V6,
                _ => return Err("use 4 or 6"),
            };
            Ok(())
        })?;
        apply("SPINDLE_MULTICAST_DATA", |config, value| {
            config.multicast_data = match value {
                "0" => false,
                "1" => true,
                _ => return Err("use 1 to send and hear samples by multicast, or 0"),
            };
            Ok(())
        })?;
        apply("SPINDLE_SOCKET_BUFFER", |config, value| {
            config.socket_buffer =
                value.parse().ok().filter(|bytes| SOCKET_BUFFERS.contains(bytes)).ok_or(SOCKET_BUFFER_ADVICE)?;
            Ok(())
        })?;
        apply("SPINDLE_SHARED_MEMORY", |config, value| {
            config.shared_memory = match value {
                "0" => false,
                "1" => true,
                _ => return Err("use 0 to stay on UDP, or 1"),
            };
            Ok(())
        })?;
        apply(group::VARIABLE, |config, value| {
            config.loopback_group =
                Some(value.parse().ok().filter(|&address| group::is_valid(address)).ok_or(group::ADVICE)?);
            Ok(())
        })?;
        Ok(config)
    }

    /// Sets [`domain`](#structfield.domain).
    #[must_use]
    pub fn domain(self, domain: u32) -> Self {
        Self { domain, ..self }
    }

    /// Sets [`range`](#structfield.range).
    #[must_use]
    pub fn range(self, range: DiscoveryRange) -> Self {
        Self { range, ..self }
    }

    /// Adds to [`static_peers`](#structfield.static_peers).
    #[must_use]
    pub fn static_peer(mut self, host: impl Into<String>) -> Self {
        self.static_peers.push(host.into());
        self
    }

    /// Adds to [`interfaces`](#structfield.interfaces).
    #[must_use]
    pub fn interface(mut self, name_or_subnet: impl Into<String>) -> Self {
        self.interfaces.push(name_or_subnet.into());
        self
    }

    /// Sets [`ip_version`](#structfield.ip_version).
    #[must_use]
    pub fn ip_version(self, ip_version: IpVersion) -> Self {
        Self { ip_version, ..self }
    }

    /// Sets [`lease`](#structfield.lease).
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Sets [`user_data`](#structfield.user_data).
    #[must_use]
    pub fn user_data(self, user_data: impl Into<Vec<u8>>) -> Self {
        Self { user_data: user_data.into(), ..self }
    }

    /// Sets [`shared_memory`](#structfield.shared_memory).
    #[must_use]
    pub fn shared_memory(self, shared_memory: bool) -> Self {
        Self { shared_memory, ..self }
    }

    /// Sets [`multicast_data`](#structfield.multicast_data).
    #[must_use]
    pub fn multicast_data(self, multicast_data: bool) -> Self {
        Self { multicast_data, ..self }
    }

    /// Sets [`socket_buffer`](#structfield.socket_buffer).
    #[must_use]
    pub fn socket_buffer(self, socket_buffer: usize) -> Self {
        Self { socket_buffer, ..self }
    }

    /// Sets [`busy_poll`](#structfield.busy_poll).
    #[must_use]
    pub fn busy_poll(self, busy_poll: bool) -> Self {
        Self { busy_poll, ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.domain > Ports::MAX_DOMAIN {
            return Err(Error::invalid(format!("domain {}", self.domain), DOMAIN_ADVICE));
        }
        if self.lease < SHORTEST_LEASE {
            return Err(Error::invalid(format!("lease {:?}", self.lease), format!("use at least {SHORTEST_LEASE:?}")));
        }
        if !SOCKET_BUFFERS.contains(&self.socket_buffer) {
            return Err(Error::invalid(format!("socket buffer of {} bytes", self.socket_buffer), SOCKET_BUFFER_ADVICE));
        }
        if self.user_data.len() > MAX_USER_DATA {
            let what = format!("participant user data of {} bytes", self.user_data.len());
            return Err(Error::invalid(what, format!("an announcement holds at most {MAX_USER_DATA}")));
        }
        Ok(())
    }

    /// The place that these settings ask for. The machine has yet to give it ports, interfaces and names' addresses.
    pub(crate) fn network(&self) -> Result<Network> {
        let choice = InterfaceChoice::parse(&self.interfaces)
            .map_err(|pattern| Error::invalid(format!("interface {pattern:?}"), InterfaceChoice::ADVICE))?;
        let mut static_peers: Vec<_> =
            self.static_peers.iter().map(|peer| self.parse_static_peer(peer)).collect::<Result<_>>()?;
        static_peers.retain(|_| self.range != DiscoveryRange::Off);
        let (range, ip_version, ports) = (self.range, self.ip_version, Ports::first(self.domain));
        Ok(Network {
            range,
            ip_version,
            static_peers,
            choice,
            interfaces: Vec::new(),
            ports,
            receive_buffer: 0,
            wanted_buffer: self.socket_buffer,
            multicast_data: self.multicast_data,
        })
    }

    /// The same for a network of one host that the settings about other hosts do not apply to.
    pub(crate) fn lone_network(&self, range: DiscoveryRange) -> Result<Network> {
        Self::default().domain(self.domain).range(range).socket_buffer(self.socket_buffer).network()
    }

    fn parse_static_peer(&self, peer: &str) -> Result<StaticPeer> {
        let invalid = |advice: &str| Err(Error::invalid(format!("static peer {peer:?}"), advice));
        let bare = peer.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(peer);
        let is_name = peer.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
            && !peer.chars().all(|it| it.is_ascii_digit() || it == '.');
        match bare.parse::<IpAddr>() {
            Ok(ip) if IpVersion::of(ip) != self.ip_version => {
                invalid("it is of the other IP version; choose that with SPINDLE_IP_VERSION or `Config::ip_version`")
            }
            Ok(IpAddr::V6(ip)) if ip.is_unicast_link_local() => invalid("give an address that is not link-local"),
            Ok(ip) if !ip.is_multicast() && !ip.is_unspecified() => Ok(StaticPeer { name: None, addresses: vec![ip] }),
            Err(_) if is_name => Ok(StaticPeer { name: Some(peer.into()), addresses: Vec::new() }),
            _ => invalid(
                "it is not one host; give host names or addresses without ports, separated by `;` in ROS_STATIC_PEERS",
            ),
        }
    }
}

fn items(list: &str, separators: &[char]) -> Vec<String> {
    list.split(separators).map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

const DOMAIN_ADVICE: &str = "use a whole number from 0 to 232";

#[cfg(test)]
mod tests {
    use super::*;

    fn from(variables: &[(&str, &str)]) -> Result<Config> {
        Config::from_variables(|name| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn the_variables_of_ros_2_set_the_config() {
        assert_eq!(from(&[("ROS_DOMAIN_ID", "")]).unwrap(), Config::default().range(DiscoveryRange::Subnet));
        let set =
            [("ROS_DOMAIN_ID", "42\r"), ("ROS_AUTOMATIC_DISCOVERY_RANGE", "localhost"), ("ROS_STATIC_PEERS", "a; b;")];
        let localhost = Config::default().domain(42).range(DiscoveryRange::Localhost);
        assert_eq!(from(&set).unwrap(), localhost.clone().static_peer("a").static_peer("b"));
        assert_eq!(from(&[set[0], set[2], ("ROS_LOCALHOST_ONLY", "1")]).unwrap(), localhost);
        let chosen = Config::default().interface("eth0").interface("fd00::/8").interface("!wl*");
        let set = [("SPINDLE_INTERFACES", "eth0, fd00::/8;!wl*"), ("SPINDLE_IP_VERSION", "6")];
        assert_eq!(from(&set).unwrap(), chosen.ip_version(IpVersion::V6));
    }

    #[test]
    fn a_bad_setting_says_what_to_change() {
        let cases = [
            ("ROS_DOMAIN_ID", "233", "from 0 to 232"),
            ("ROS_DOMAIN_ID", "seven", "from 0 to 232"),
            ("ROS_AUTOMATIC_DISCOVERY_RANGE", "LAN", "use SUBNET, LOCALHOST"),
            ("ROS_LOCALHOST_ONLY", "true", "use 1"),
            ("SPINDLE_MULTICAST_DATA", "on", "use 1"),
            ("SPINDLE_SOCKET_BUFFER", "4M", "a number of bytes"),
            ("SPINDLE_SHARED_MEMORY", "off", "use 0"),
            ("SPINDLE_INTERFACES", "198.18.0/24", "a subnet such as"),
            ("SPINDLE_IP_VERSION", "5", "use 4 or 6"),
        ];
        for (name, value, advice) in cases {
            let message = from(&[(name, value)]).unwrap_err().to_string();
            assert!(message.contains(name) && message.contains(value) && message.contains(advice), "{message}");
        }
        let peers = [("127.0.0.1:7400", "without ports"), ("198.18.0", "not one host"), ("fd00::1", "IP version")];
        for (peer, advice) in peers {
            let message = Config::default().static_peer(peer).network().unwrap_err().to_string();
            assert!(message.contains(peer) && message.contains(advice), "{message}");
        }
        assert!(Config::default().domain(233).validate().is_err());
        assert!(Config::default().lease(Duration::ZERO).validate().is_err());
    }
}
