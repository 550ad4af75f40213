//! Writers' leases, and the assertions that a participant makes for all its writers (RTPS 2.5, 8.4.13).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::EndpointInfo;
use super::alarm::AlarmClock;
use super::environment::Port;
use crate::qos::{Liveliness, Qos};
use crate::rtps::{Guid, GuidPrefix};
use crate::sync::Mutex;
use crate::time::Instant;

/// Automatic assertions go out this many times a lease, so that losing two in a row is harmless.
const AUTOMATIC_PER_LEASE: u32 = 4;
/// Manual assertions go out at once, but no more often than this many times a lease.
const MANUAL_PER_LEASE: u32 = 8;
/// However short a lease, assertions leave the machine time for other work.
const SHORTEST_INTERVAL: Duration = Duration::from_micros(250);

/// Whether a writer counts as alive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lease {
    pub kind: Liveliness,
    duration: Duration,
    renewed: Instant,
    pub alive: bool,
}

impl Lease {
    pub(super) fn new(qos: &Qos, now: Instant) -> Self {
        Self { kind: qos.liveliness, duration: qos.lease_duration, renewed: now, alive: true }
    }

    pub(super) fn is_finite(&self) -> bool {
        self.duration != Duration::MAX
    }

    /// When it runs out, unless it has.
    pub(super) fn ends(&self) -> Instant {
        if self.alive { self.renewed + self.duration } else { Instant::NEVER }
    }

    /// Says whether that brought the writer back to life.
    pub(super) fn renew(&mut self, at: Instant) -> bool {
        self.renewed = self.renewed.max(at);
        !std::mem::replace(&mut self.alive, true)
    }

    /// Says whether it has run out since the last call.
    pub(super) fn lapse(&mut self, now: Instant) -> bool {
        let lapsed = now >= self.ends();
        self.alive &= !lapsed;
        lapsed
    }
}

/// The assertions for one kind of writer.
#[derive(Default)]
struct Assertions {
    leases: BTreeSet<(Duration, Guid)>,
    last_sent: Option<Instant>,
}

impl Assertions {
    fn next(&self, per_lease: u32) -> Instant {
        let Some(&(shortest, _)) = self.leases.first() else { return Instant::NEVER };
        self.last_sent.map_or(Instant::ZERO, |last| last + (shortest / per_lease).max(SHORTEST_INTERVAL))
    }
}

struct Schedule {
    automatic: Assertions,
    manual: Assertions,
    /// The program has shown a sign of life that the peers have not been told of.
    asserted: bool,
    alarm: AlarmClock,
}

impl Schedule {
    fn manual_due(&self) -> Instant {
        if self.asserted { self.manual.next(MANUAL_PER_LEASE) } else { Instant::NEVER }
    }

    fn due(&self) -> Instant {
        self.automatic.next(AUTOMATIC_PER_LEASE).min(self.manual_due())
    }
}

/// A participant's part in liveliness. Without a finite lease anywhere it costs a write one load.
pub(crate) struct Lifeline {
    schedule: Mutex<Schedule>,
    has_manual_writers: AtomicBool,
    /// When each peer with a manual-by-participant writer last wrote anything, which is its assertion too.
    peers_wrote: Mutex<BTreeMap<GuidPrefix, Instant>>,
    follows_peers: AtomicBool,
}

impl Lifeline {
    /// `alarm` leads to [`Self::take_due`].
    pub(super) fn new(alarm: AlarmClock) -> Self {
        let (automatic, manual, has_manual_writers, peers_wrote, follows_peers) = Default::default();
        let schedule = Mutex::new(Schedule { automatic, manual, asserted: false, alarm });
        Self { schedule, has_manual_writers, peers_wrote, follows_peers }
    }

    /// Notes that a local endpoint has come or gone.
    pub(super) fn set_present(&self, writer: &EndpointInfo, present: bool, port: &dyn Port) {
        let schedule = &mut *self.schedule.lock();
        let lease = (writer.qos.lease_duration, writer.guid);
        let leases = match writer.qos.liveliness {
            _ if writer.is_reader() || lease.0 == Duration::MAX => return,
            Liveliness::Automatic => &mut schedule.automatic.leases,
            Liveliness::ManualByParticipant => &mut schedule.manual.leases,
            Liveliness::ManualByTopic => return,
        };
        let _ = if present { leases.insert(lease) } else { leases.remove(&lease) };
        self.has_manual_writers.store(!schedule.manual.leases.is_empty(), Relaxed);
        schedule.alarm.ring_by(schedule.due(), port);
    }

    /// The program has written, or has asserted its liveliness.
    #[inline]
    pub(super) fn assert_manually(&self, port: &dyn Port) {
        if self.has_manual_writers.load(Relaxed) {
            let schedule = &mut *self.schedule.lock();
            schedule.asserted = true;
            schedule.alarm.ring_by(schedule.due(), port);
        }
    }

    /// Whether to send an automatic assertion now, and whether a manual one.
    pub(super) fn take_due(&self, now: Instant, port: &dyn Port) -> [bool; 2] {
        let schedule = &mut *self.schedule.lock();
        let due = [now >= schedule.automatic.next(AUTOMATIC_PER_LEASE), now >= schedule.manual_due()];
        if due[0] {
            schedule.automatic.last_sent = Some(now);
        }
        if due[1] {
            (schedule.manual.last_sent, schedule.asserted) = (Some(now), false);
        }
        schedule.alarm.ring_at(schedule.due(), port);
        due
    }

    pub(super) fn set_followed(&self, peer: GuidPrefix, followed: bool) {
        let mut peers = self.peers_wrote.lock();
        let _ = if followed { Some(*peers.entry(peer).or_default()) } else { peers.remove(&peer) };
        self.follows_peers.store(!peers.is_empty(), Relaxed);
    }

    #[inline]
    pub(super) fn note_write_by(&self, peer: GuidPrefix, now: Instant) {
        if self.follows_peers.load(Relaxed) {
            self.peers_wrote.lock().entry(peer).and_modify(|last| *last = now);
        }
    }

    pub(super) fn last_write_by(&self, peer: GuidPrefix) -> Instant {
        self.peers_wrote.lock().get(&peer).copied().unwrap_or_default()
    }
}
