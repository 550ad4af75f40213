//! The simulation's clock and its queue of events.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use super::link::Faults;
use crate::dds::alarm::Timetable;
use crate::dds::environment::{Bookmark, Inbox, Progress};
use crate::dds::{batching, hooks};
use crate::rtps::discovery::Network;
use crate::sync::Mutex;
use crate::time::{AtomicInstant, Instant, Timestamp};
use crate::transport::Received;
use crate::waitset::Parker;
use crate::waitset::runtime::Runtime;

/// 2030-01-01, so that a timestamp looks like one.
const START: Timestamp = Timestamp::from_nanos(1_893_456_000_000_000_000);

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

/// Sees each packet as it is sent, and says whether it goes on.
#[cfg(test)]
pub(super) type Tap = Box<dyn FnMut(&Packet) -> bool + Send>;

pub(super) struct State {
    now: Instant,
    pub random: fastrand::Rng,
    pub hosts: BTreeMap<String, Ipv4Addr>,
    pub sockets: BTreeMap<(Ipv4Addr, u16), Socket>,
    pub faults: BTreeMap<(Ipv4Addr, Ipv4Addr), Faults>,
    pub timetable: Timetable,
    /// By time of arrival, then by order of sending.
    in_flight: BTreeMap<(Instant, u64), Packet>,
    sent: u64,
    #[cfg(test)]
    pub tap: Option<Tap>,
}

impl State {
    /// Sends a datagram from the participant on `host` whose place is `network`.
    pub(super) fn send(&mut self, host: Ipv4Addr, network: &Network, to: SocketAddr, datagram: &[u8]) {
        let IpAddr::V4(ip) = to.ip() else { return };
        let bytes = Arc::<[u8]>::from(datagram);
        let mut paths = Vec::new();
        if ip.is_multicast() {
            let joined = self.sockets.iter().filter(|((_, port), socket)| {
                (*port, to.port()) == (socket.network.ports.discovery(), socket.network.ports.multicast())
            });
            for (&(other, port), socket) in joined {
                let is_on_ethernet =
                    |network: &Network| network.multicast_interfaces().any(|address| !address.is_loopback());
                if other == host {
                    paths.push((Ipv4Addr::LOCALHOST, (other, port)));
                } else if is_on_ethernet(network) && is_on_ethernet(&socket.network) {
                    paths.push((host, (other, port)));
                }
            }
        } else {
            paths.push(if ip.is_loopback() { (ip, (host, to.port())) } else { (host, (ip, to.port())) });
        }
        for (source, to) in paths {
            let from = SocketAddr::new(source.into(), network.ports.data());
            self.launch(host, Packet { from, to, bytes: bytes.clone(), bookmark: Bookmark::default() });
        }
    }

    pub(super) fn launch(&mut self, host: Ipv4Addr, packet: Packet) {
        #[cfg(test)]
        if self.tap.as_mut().is_some_and(|tap| !tap(&packet)) {
            return;
        }
        if !self.sockets.contains_key(&packet.to) {
            return;
        }
        let faults = self.faults.get(&(host, packet.to.0)).copied().unwrap_or_default();
        for delay in faults.roll(&mut self.random) {
            self.sent += 1;
            self.in_flight.insert((self.now + delay, self.sent), packet.clone());
        }
    }
}

pub(super) struct World {
    /// A copy of the state's, which is read far more often.
    now: AtomicInstant,
    pub state: Mutex<State>,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let state = State {
            now: Instant::ZERO,
            random: fastrand::Rng::with_seed(seed),
            hosts: BTreeMap::new(),
            sockets: BTreeMap::new(),
            faults: BTreeMap::new(),
            timetable: Timetable::default(),
            in_flight: BTreeMap::new(),
            sent: 0,
            #[cfg(test)]
            tap: None,
        };
        Self { now: AtomicInstant::default(), state: Mutex::new(state) }
    }

    /// Moves to the next event or to `deadline`, whichever is first. Says whether there was an event.
    fn step(&self, parker: &Parker, deadline: Instant) -> bool {
        let mut state = self.state.lock();
        let arrival = state.in_flight.first_key_value().map_or(Instant::NEVER, |((at, _), _)| *at);
        let next = arrival.min(state.timetable.next_due());
        assert!(
            next.min(deadline) != Instant::NEVER,
            "a wait without a timeout can never end: the simulation has nothing left to do"
        );
        let now = state.now.max(next.min(deadline));
        state.now = now;
        self.now.set(now);
        if arrival <= now
            && let Some((place, packet)) = state.in_flight.pop_first()
        {
            let Some(inbox) = state.sockets.get(&packet.to).map(|socket| socket.inbox.clone()) else { return true };
            drop(state);
            let received = Received { from: packet.from, len: packet.bytes.len(), segment: packet.bytes.len().max(1) };
            if let Progress::Paused(bookmark) =
                inbox.receive(&packet.bytes, received, None, packet.bookmark, now, &|| parker.is_notified())
            {
                self.state.lock().in_flight.insert(place, Packet { bookmark, ..packet });
            }
        } else if let Some(alarm) = state.timetable.pop_due(now) {
            drop(state);
            alarm.upgrade().into_iter().for_each(|alarm| alarm.ring(now));
        } else {
            return false;
        }
        hooks::run_deferred();
        true
    }
}

impl Runtime for World {
    fn now(&self) -> Instant {
        self.now.get()
    }

    fn wall_time(&self) -> Timestamp {
        START + (self.now() - Instant::ZERO)
    }

    fn park(&self, parker: &Arc<Parker>, deadline: Instant) {
        batching::before_wait();
        while !parker.take_notification() && self.step(parker, deadline) {}
    }

    fn spawn(&self, _: String, _: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "a simulation runs on one thread"))
    }
}
