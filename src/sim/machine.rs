//! A simulated host as the code on it sees it: clocks, threads and sockets.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, IoSlice};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::Host;
use super::wires::Socket;
use super::world::{HostId, State, World, address_of, host_at, wall_time_at};
use crate::Result;
use crate::dds::alarm::{Alarm, Ticket};
use crate::dds::environment::{Environment, Inbox, Port};
use crate::dds::{Config, GuidPrefix, hooks};
use crate::rtps::discovery::{Interface, IpVersion, Network, Ports, Subnet};
use crate::time::{Instant, Timestamp};
use crate::waitset::Parker;
use crate::waitset::call_log::CallLog;
use crate::waitset::runtime::Runtime;

pub(super) fn loopback() -> Interface {
    let subnet = Subnet { address: Ipv4Addr::LOCALHOST.into(), prefix_len: 8 };
    Interface { name: "lo".into(), index: 0, subnet, mtu: 65_536, is_up: true, is_point_to_point: false }
}

/// A host from its start to its next crash, or the test itself.
#[derive(Clone)]
pub(super) struct Boot {
    pub world: Arc<World>,
    pub host: Option<HostId>,
    name: Arc<str>,
    crashes: u32,
    clock_error: Arc<AtomicI64>,
}

impl Boot {
    pub(super) fn of_test(world: Arc<World>) -> Arc<Self> {
        Arc::new(Self { world, host: None, name: "test".into(), crashes: 0, clock_error: Arc::default() })
    }

    pub(super) fn of_host(world: &Arc<World>, host: HostId) -> Arc<Self> {
        let machine = &world.state.lock().hosts[host];
        let (name, clock_error) = (machine.name.clone(), machine.clock_error.clone());
        Arc::new(Self { world: world.clone(), host: Some(host), name, crashes: machine.crashes, clock_error })
    }

    pub(super) fn host(&self) -> Option<Host> {
        self.host.map(|id| Host { world: self.world.clone(), id })
    }

    pub(super) fn is_over(&self, state: &State) -> bool {
        self.host.is_some_and(|host| state.hosts[host].crashes != self.crashes)
    }
}

impl Runtime for Boot {
    fn now(&self) -> Instant {
        self.world.now.get()
    }

    fn wall_time(&self) -> Timestamp {
        Timestamp::from_nanos(wall_time_at(self.now()).as_nanos().saturating_add(self.clock_error.load(Relaxed)))
    }

    fn park(&self, parker: &Arc<Parker>, deadline: Instant) {
        if let Err(hopeless) = self.world.park(parker, deadline) {
            // The waits of the crate have no error for this, and a test should fail.
            panic!("{}", self.world.explain(hopeless));
        }
    }

    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        Arc::new(self.clone()).start_thread(format!("the thread {name} on {}", self.name), body)
    }

    fn arguments(&self) -> Vec<OsString> {
        self.host().map(|host| host.command_line()).unwrap_or_default()
    }

    fn call_log(&self) -> Arc<CallLog> {
        self.world.call_log.clone()
    }

    fn simulated_host(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn has_crashed(&self) -> bool {
        self.is_over(&self.world.state.lock())
    }

    fn lots(&self) -> Option<fastrand::Rng> {
        Some(self.world.state.lock().random.fork())
    }

    fn note_wait(&self, awaited: Option<&dyn Display>) {
        let awaited = awaited.map(ToString::to_string);
        let turns = &mut self.world.state.lock().turns;
        turns.actors[turns.running].waiting_for = awaited;
    }
}

/// Gives a participant its place on `host`.
pub(super) fn open(host: &Host, config: &Config) -> Result<Environment> {
    let (boot, address) = (Boot::of_host(&host.world, host.id), host.address());
    let mut state = host.world.state.lock();
    let is_free = |ports: &Ports| !state.wires.sockets.contains_key(&(address, ports.discovery()));
    let ports = Ports::all_in(config.domain).find(is_free).ok_or_else(|| Ports::exhausted(config.domain))?;
    // The simulation carries only IPv4, and a program that asks for IPv6 works the same on it.
    let wanted = config.clone().ip_version(IpVersion::V4).network()?;
    // Linux grants twice what is asked for.
    let receive_buffer = 2 * wanted.wanted_buffer;
    let network = Arc::new(look_around(&state, address, Network { ports, receive_buffer, ..wanted }));
    let mut prefix = GuidPrefix::UNKNOWN;
    state.random.fill(&mut prefix.0[2..]);
    let port = Arc::new(SimulatedPort { boot: boot.clone(), host: host.id, network: network.clone() });
    Ok(Environment { runtime: boot, port, network, prefix, counters: Arc::default() })
}

/// Brings `network` up to date with the interfaces of `host` and the addresses of the hosts that it names.
fn look_around(state: &State, host: Ipv4Addr, mut network: Network) -> Network {
    let cards = state.wires.cards_of(host).iter().zip(1..);
    network.interfaces = [loopback()].into_iter().chain(cards.flat_map(|(card, index)| card.describe(index))).collect();
    for peer in &mut network.static_peers {
        if let Some(named) = state.hosts.iter().position(|host| Some(&*host.name) == peer.name.as_deref()) {
            let subnets = state.wires.cards_of(address_of(named)).iter().flat_map(|card| &card.subnets);
            peer.addresses = subnets.map(|subnet| subnet.address).collect::<Vec<IpAddr>>();
        }
    }
    network
}

/// Tells each participant whose place is no longer as it was, unless its host is paused.
pub(super) fn tell_of_changes(world: &World) {
    let mut state = world.state.lock();
    let moved = state.wires.sockets.iter().filter_map(|(&(host, port), Socket { inbox, network })| {
        let is_running = port == network.ports.discovery() && !state.hosts[host_at(host)].paused;
        let now = is_running.then(|| look_around(&state, host, Network::clone(network)))?;
        (now != **network).then(|| (host, Socket { inbox: inbox.clone(), network: Arc::new(now) }))
    });
    let moved: Vec<_> = moved.collect();
    for (host, socket) in &moved {
        state.wires.sockets.extend(keys(*host, socket.network.ports).map(|key| (key, socket.clone())));
    }
    drop(state);
    moved.into_iter().for_each(|(_, socket)| socket.inbox.relocate(socket.network));
    hooks::run_deferred();
}

fn keys(host: Ipv4Addr, ports: Ports) -> [(Ipv4Addr, u16); 2] {
    [ports.discovery(), ports.data()].map(|port| (host, port))
}

struct SimulatedPort {
    boot: Arc<Boot>,
    host: HostId,
    /// As it was at the start. The sockets have the latest.
    network: Arc<Network>,
}

impl SimulatedPort {
    fn keys(&self) -> [(Ipv4Addr, u16); 2] {
        keys(address_of(self.host), self.network.ports)
    }
}

impl Port for SimulatedPort {
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        let (SocketAddr::V4(to), host) = (to, address_of(self.host)) else { return Ok(()) };
        let state = &mut *self.boot.world.state.lock();
        if !self.boot.is_over(state) && !state.wires.is_closed_on(host, to) {
            let network = state.wires.sockets.get(&self.keys()[0]).map_or(&self.network, |it| &it.network).clone();
            for datagram in joined(parts).chunks(segment) {
                state.wires.send(host, &network, to, datagram, state.now);
            }
        }
        Ok(())
    }

    fn set_alarm(&self, old: Ticket, at: Instant, alarm: Weak<dyn Alarm>) -> Ticket {
        let machine = &mut self.boot.world.state.lock().hosts[self.host];
        let ticket = machine.timetable.replace(old, at, alarm);
        machine.next_alarm = machine.timetable.next_due();
        ticket
    }

    fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<()> {
        let socket = Socket { inbox, network: self.network.clone() };
        self.boot.world.state.lock().wires.sockets.extend(self.keys().map(|key| (key, socket.clone())));
        Ok(())
    }

    fn memory_limit(&self) -> Option<usize> {
        self.boot.world.state.lock().hosts[self.host].memory_limit
    }

    fn close(&self) {
        let mut state = self.boot.world.state.lock();
        // After a crash the ports may be another participant's.
        let closed = (!self.boot.is_over(&state)).then(|| self.keys().map(|key| state.wires.sockets.remove(&key)));
        drop(state);
        drop(closed);
    }
}

pub(super) fn joined(parts: &[IoSlice<'_>]) -> Vec<u8> {
    let mut train = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
    parts.iter().for_each(|part| train.extend_from_slice(part));
    train
}
