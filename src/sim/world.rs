//! The simulation's clock, its hosts, and the events that move the clock on.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fastrand::Rng;

use super::digest::Digest;
use super::host::Software;
use super::turns::Turns;
use super::wires::{Packet, Place, Wires};
use crate::Error;
use crate::dds::alarm::{Alarm, Timetable};
use crate::dds::environment::{Inbox, Progress};
use crate::sync::Mutex;
use crate::time::{AtomicInstant, Instant, Timestamp};
use crate::transport::Received;
use crate::waitset::call_log::CallLog;

/// From the block that RFC 2544 sets aside for tests. No real socket ever sees it.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
pub(super) const PREFIX_LEN: u8 = 15;
pub(super) const RECEIVE_BUFFER: usize = 8 << 20;
const DEFAULT_PATIENCE: Duration = Duration::from_secs(600);

/// A host's place in the list of them.
pub(super) type HostId = usize;

/// The address that a host starts with, by which the wires know it whatever becomes of its interfaces.
pub(super) fn address_of(host: HostId) -> Ipv4Addr {
    Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + host as u32)
}

pub(super) fn host_at(first_address: Ipv4Addr) -> HostId {
    (first_address.to_bits() - FIRST_ADDRESS.to_bits()) as usize
}

/// The true time. It starts at 2030-01-01, so that a timestamp looks like one.
pub(super) fn wall_time_at(now: Instant) -> Timestamp {
    Timestamp::from_nanos(1_893_456_000_000_000_000) + (now - Instant::ZERO)
}

pub(super) struct Machine {
    pub name: Arc<str>,
    /// How far its wall clock is ahead, in nanoseconds.
    pub clock_error: Arc<AtomicI64>,
    /// How often it has crashed. What was started before the last time has no network.
    pub crashes: u32,
    pub paused: bool,
    pub timetable: Timetable,
    /// A copy of the timetable's, which is read far more often.
    pub next_alarm: Instant,
    /// What has arrived during a pause.
    pub unread: Vec<(Place, Packet)>,
    pub unread_bytes: usize,
    pub software: Software,
    /// As a container's control group would set it.
    pub memory_limit: Option<usize>,
}

impl Machine {
    pub(super) fn new(name: &str) -> Self {
        let (clock_error, crashes, paused, timetable, unread, unread_bytes, software) = Default::default();
        let (name, next_alarm) = (name.into(), Instant::NEVER);
        Self {
            name,
            clock_error,
            crashes,
            paused,
            timetable,
            next_alarm,
            unread,
            unread_bytes,
            software,
            memory_limit: None,
        }
    }
}

/// Something for the network stack to do, with no lock held.
pub(super) enum Event {
    Arrival(Arc<dyn Inbox>, Place, Packet),
    Alarm(Weak<dyn Alarm>),
}

pub(super) struct State {
    pub now: Instant,
    pub random: Rng,
    pub hosts: Vec<Machine>,
    pub wires: Wires,
    pub turns: Turns,
    /// What has gone wrong, and has not been returned to the test yet.
    pub failures: VecDeque<Error>,
    pub patience: Duration,
}

impl State {
    /// When the next datagram arrives or the next alarm rings.
    pub(super) fn next_event(&self) -> Instant {
        let alarms = self.hosts.iter().filter(|host| !host.paused).map(|host| host.next_alarm);
        alarms.fold(self.wires.next_arrival(), Instant::min)
    }

    /// Takes an event that is due. Datagrams go first, so that a host which wakes hears its peers before it judges them.
    pub(super) fn pop_event(&mut self) -> Option<Event> {
        while self.wires.next_arrival() <= self.now {
            let (place, packet) = self.wires.in_flight.pop_first()?;
            let Some(socket) = self.wires.sockets.get(&packet.to) else { continue };
            let host = &mut self.hosts[host_at(packet.to.0)];
            if !host.paused {
                return Some(Event::Arrival(socket.inbox.clone(), place, packet));
            }
            if host.unread_bytes + packet.bytes.len() <= socket.network.receive_buffer {
                host.unread_bytes += packet.bytes.len();
                host.unread.push((place, packet));
            }
        }
        let host = self.hosts.iter_mut().find(|host| host.next_alarm <= self.now && !host.paused)?;
        let alarm = host.timetable.pop_due(self.now);
        host.next_alarm = host.timetable.next_due();
        alarm.map(Event::Alarm)
    }
}

pub(super) struct World {
    /// A copy of the state's, which is read far more often.
    pub now: AtomicInstant,
    pub digest: Arc<Digest>,
    pub call_log: Arc<CallLog>,
    /// The innermost lock: nothing that takes another is called or dropped under it.
    pub state: Mutex<State>,
}

impl World {
    /// A world whose test runs on this thread.
    pub(super) fn new(seed: u64) -> Self {
        let (mut random, digest, call_log) =
            (Rng::with_seed(seed), Arc::<Digest>::default(), Arc::<CallLog>::default());
        call_log.listen(digest.clone());
        let state = State {
            now: Instant::ZERO,
            hosts: Vec::new(),
            wires: Wires::new(random.fork(), digest.clone()),
            turns: Turns::new(),
            random,
            failures: VecDeque::new(),
            patience: DEFAULT_PATIENCE,
        };
        Self { now: AtomicInstant::default(), digest, call_log, state: Mutex::new(state) }
    }

    pub(super) fn handle(&self, event: Event) {
        let now = self.now.get();
        match event {
            Event::Arrival(inbox, place, packet) => {
                let len = packet.bytes.len();
                let received = Received { from: packet.from, len, segment: len.max(1) };
                let may_pause = || self.state.lock().is_anyone_woken();
                if let Progress::Paused(bookmark) =
                    inbox.receive(&packet.bytes, received, None, packet.bookmark, now, &may_pause)
                {
                    self.state.lock().wires.in_flight.insert(place, Packet { bookmark, ..packet });
                }
            }
            Event::Alarm(alarm) => alarm.upgrade().into_iter().for_each(|alarm| alarm.ring(now)),
        }
        crate::dds::hooks::run_deferred();
    }

    /// Has the test's next, or current, run call return `error`.
    pub(super) fn fail(&self, error: Error) {
        let mut state = self.state.lock();
        state.failures.push_back(error);
        state.turns.wake_test();
    }
}
