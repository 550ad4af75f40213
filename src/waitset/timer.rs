//! Periodic and one-shot timers. A timer is a signal with a due time, so whoever waits for it keeps the time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::clock::Reading;
use super::runtime::{self, Runtime};
use super::{Flag, Kind, Signal, Source, Waitable};
use crate::sync::Mutex;
use crate::time::Instant;

/// One expiry of a [`Timer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// How long after its due time it was taken.
    pub late: Duration,
    /// How many further periods ended in that time, and were skipped.
    pub missed: u64,
}

/// A timer for a WaitSet, an executor or a task. Clones share it.
///
/// A periodic timer keeps its phase and has at most one expiry pending: periods that end before that one is taken
/// are skipped and counted. It is ready until the expiry is taken with [`Source::take_one`], which executors and
/// futures do themselves.
///
/// ```
/// use spindle::waitset::{Source, Timer, WaitSet};
/// use std::time::Duration;
///
/// let timer = Timer::periodic(Duration::from_millis(1));
/// let waitset = WaitSet::new();
/// waitset.attach(&timer)?;
/// assert!(waitset.wait(Duration::MAX).contains(&timer));
/// assert!(timer.take_one().is_some());
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Timer(pub(super) Arc<Shared>);

pub(super) struct Shared {
    runtime: Arc<dyn Runtime>,
    repeats: bool,
    signal: Signal,
    schedule: Mutex<Schedule>,
}

struct Schedule {
    period: Duration,
    /// The next expiry on the timer's own clock, or [`Instant::NEVER`].
    next: Instant,
    missed: u64,
    clock: Reading,
}

impl Timer {
    /// A timer on the steady clock that expires every `period`, starting one period from now.
    /// With a zero period it is always ready.
    pub fn periodic(period: Duration) -> Self {
        Self::new(period, true, Reading::Steady)
    }

    /// A timer on the steady clock that expires once, after `delay`, and again after each [`reset`](Self::reset).
    pub fn once(delay: Duration) -> Self {
        Self::new(delay, false, Reading::Steady)
    }

    pub(super) fn new(period: Duration, repeats: bool, clock: Reading) -> Self {
        let schedule = Mutex::new(Schedule { period, next: Instant::NEVER, missed: 0, clock });
        let timer = Self(Arc::new(Shared { runtime: runtime::current(), repeats, signal: Signal::new(), schedule }));
        timer.reset();
        timer
    }

    /// Drops any pending expiry and starts a whole period from now, even if the timer was cancelled or spent.
    pub fn reset(&self) {
        self.0.update(|schedule, now| schedule.next = now + schedule.period);
    }

    /// Changes the period or delay, and resets the timer.
    pub fn set_period(&self, period: Duration) {
        self.0.update(|schedule, now| (schedule.period, schedule.next) = (period, now + period));
    }

    /// Drops any pending expiry and stops the timer until it is reset.
    pub fn cancel(&self) {
        self.0.update(|schedule, _| schedule.next = Instant::NEVER);
    }

    /// The period, or a one-shot timer's delay.
    pub fn period(&self) -> Duration {
        self.0.schedule.lock().period
    }

    /// The time until the next expiry, or `None` if the timer is cancelled or spent.
    pub fn remaining(&self) -> Option<Duration> {
        self.0.update(|schedule, now| schedule.next.remaining(now))
    }

    /// How many periods have been skipped in all.
    pub fn missed(&self) -> u64 {
        self.0.schedule.lock().missed
    }
}

impl Shared {
    fn time(&self, clock: Reading) -> Instant {
        match clock {
            Reading::Steady => self.runtime.now(),
            Reading::Unset => Instant::ZERO,
            Reading::At(time) => time,
        }
    }

    /// Changes the schedule, given the time on the timer's clock, and has the signal follow.
    fn update<T>(&self, change: impl FnOnce(&mut Schedule, Instant) -> T) -> T {
        let mut schedule = self.schedule.lock();
        let now = self.time(schedule.clock);
        let result = change(&mut schedule, now);
        self.signal.raise_at(match schedule.clock {
            Reading::Steady => schedule.next,
            Reading::At(time) if schedule.next <= time => Flag::RAISED,
            Reading::At(_) | Reading::Unset => Flag::LOWERED,
        });
        result
    }

    /// Moves the timer's clock. Across anything but a step forward, the timer keeps the time it had left.
    pub(super) fn follow(&self, clock: Reading) {
        self.update(|schedule, before| {
            let advances = matches!((schedule.clock, clock), (Reading::At(old), Reading::At(new)) if old <= new);
            if !advances && let Some(remaining) = schedule.next.remaining(before) {
                schedule.next = self.time(clock) + remaining;
            }
            schedule.clock = clock;
        });
    }
}

impl Waitable for Timer {
    fn signal(&self) -> &Signal {
        &self.0.signal
    }
}

impl Source for Timer {
    type Item = Tick;

    fn take_one(&self) -> Option<Tick> {
        self.0.update(|schedule, now| {
            if now < schedule.next || schedule.next == Instant::NEVER || schedule.clock == Reading::Unset {
                return None;
            }
            let late = now - schedule.next;
            if !self.0.repeats {
                schedule.next = Instant::NEVER;
                return Some(Tick { late, missed: 0 });
            }
            let (overdue, period) =
                (now.as_nanos() - schedule.next.as_nanos(), (Instant::ZERO + schedule.period).as_nanos());
            let missed = overdue.checked_div(period).unwrap_or(0);
            let into_period = overdue.checked_rem(period).unwrap_or(0);
            schedule.next = now + Duration::from_nanos(period - into_period);
            schedule.missed += missed;
            Some(Tick { late, missed })
        })
    }

    fn kind(&self) -> Kind {
        Kind::Timer
    }

    fn describe(&self) -> String {
        format!("{:?} timer", self.period())
    }

    fn budget(&self) -> Option<Duration> {
        Some(self.period()).filter(|period| self.0.repeats && !period.is_zero())
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").field("period", &self.period()).field("remaining", &self.remaining()).finish()
    }
}
