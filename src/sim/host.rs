//! A simulated computer, with a loopback and one Ethernet interface.

use std::io::{self, IoSlice};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Weak};

use super::world::{Socket, World};
use crate::dds::alarm::{Alarm, Ticket};
use crate::dds::environment::{Environment, Inbox, Port};
use crate::dds::{Config, GuidPrefix, Participant};
use crate::rtps::discovery::{Interface, Network, Ports};
use crate::time::Instant;
use crate::{Error, Result};

/// From the block that RFC 2544 sets aside for tests. No real socket ever sees it.
const SUBNET: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
const RECEIVE_BUFFER: usize = 8 << 20;

/// A computer on a simulated network.
#[derive(Clone)]
pub struct Host {
    world: Arc<World>,
    address: Ipv4Addr,
}

impl Host {
    pub(super) fn named(world: Arc<World>, name: &str) -> Self {
        let mut state = world.state.lock();
        let next = Ipv4Addr::from_bits(SUBNET.to_bits() + 1 + state.hosts.len() as u32);
        let address = *state.hosts.entry(name.into()).or_insert(next);
        drop(state);
        Self { world, address }
    }

    /// Its address on the simulated network.
    pub fn address(&self) -> Ipv4Addr {
        self.address
    }

    /// Starts a participant on this host. Static peers are given by their hosts' names.
    pub fn participant(&self, config: Config) -> Result<Participant> {
        Participant::start(config, |config| self.open(config))
    }

    fn open(&self, config: &Config) -> Result<Environment> {
        let mut state = self.world.state.lock();
        let resolve = |name: &String| {
            let unknown = || Error::invalid(format!("static peer {name:?}"), "the simulation has no host of that name");
            state.hosts.get(name).map(|&address| IpAddr::V4(address)).ok_or_else(unknown)
        };
        let static_peers = config.static_peers.iter().map(resolve).collect::<Result<_>>()?;
        let ports =
            Ports::all_in(config.domain).find(|ports| !state.sockets.contains_key(&(self.address, ports.discovery())));
        let ports = ports.ok_or_else(|| Ports::exhausted(config.domain))?;
        let interfaces = vec![
            Interface { address: Ipv4Addr::LOCALHOST, netmask: Ipv4Addr::new(255, 0, 0, 0), mtu: 65_536 },
            Interface { address: self.address, netmask: Ipv4Addr::new(255, 254, 0, 0), mtu: 1500 },
        ];
        let network =
            Arc::new(Network { range: config.range, static_peers, interfaces, ports, receive_buffer: RECEIVE_BUFFER });
        let mut prefix = GuidPrefix::UNKNOWN;
        state.random.fill(&mut prefix.0[2..]);
        let port = Arc::new(SimulatedPort { host: self.clone(), network: network.clone() });
        Ok(Environment { runtime: self.world.clone(), port, network, prefix })
    }
}

struct SimulatedPort {
    host: Host,
    network: Arc<Network>,
}

impl SimulatedPort {
    fn keys(&self) -> [(Ipv4Addr, u16); 2] {
        [self.network.ports.discovery(), self.network.ports.data()].map(|port| (self.host.address, port))
    }
}

impl Port for SimulatedPort {
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        let train = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        let mut state = self.host.world.state.lock();
        train.chunks(segment).for_each(|datagram| state.send(self.host.address, &self.network, to, datagram));
        Ok(())
    }

    fn set_alarm(&self, old: Ticket, at: Instant, alarm: Weak<dyn Alarm>) -> Ticket {
        self.host.world.state.lock().timetable.replace(old, at, alarm)
    }

    fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<()> {
        let socket = Socket { inbox, network: self.network.clone() };
        self.host.world.state.lock().sockets.extend(self.keys().map(|key| (key, socket.clone())));
        Ok(())
    }

    fn close(&self) {
        let mut state = self.host.world.state.lock();
        let closed = self.keys().map(|key| state.sockets.remove(&key));
        drop(state);
        drop(closed);
    }
}
