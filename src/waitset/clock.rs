//! A clock that the program drives, for simulated time.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{Sleep, Timer, timer};
use crate::sync::Mutex;
use crate::time::Instant;

/// Where a timer's time comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Reading {
    #[default]
    Steady,
    /// Driven, but with no time yet.
    Unset,
    At(Instant),
}

/// A clock whose timers and sleeps follow the time that it is given, as from a simulator or a recording.
/// Until it is given one, it follows the steady clock. Clones share it.
///
/// After a step forward a timer expires once and counts the rest as missed. Across a step back, or a change between
/// steady and driven time, it keeps the time that it had left.
///
/// ```
/// use spindle::waitset::{ManualClock, Source};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// clock.set(Duration::ZERO);
/// let timer = clock.periodic(Duration::from_secs(60));
/// clock.set(Duration::from_secs(200));
/// assert_eq!(timer.take_one().unwrap().missed, 2);
/// ```
#[derive(Clone, Default)]
pub struct ManualClock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    reading: Reading,
    timers: Vec<Weak<timer::Shared>>,
}

impl ManualClock {
    /// A clock that follows the steady clock for now.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the time, counted from any fixed origin. It stands still until it is set again.
    pub fn set(&self, time: Duration) {
        self.read(Reading::At(Instant::ZERO + time));
    }

    /// Leaves the clock with no time. Its timers stand still, and go on from the next time that is set.
    pub fn unset(&self) {
        self.read(Reading::Unset);
    }

    /// Goes back to following the steady clock.
    pub fn follow_steady(&self) {
        self.read(Reading::Steady);
    }

    /// Like [`Timer::periodic`], on this clock.
    pub fn periodic(&self, period: Duration) -> Timer {
        self.timer(period, true)
    }

    /// Like [`Timer::once`], on this clock.
    pub fn once(&self, delay: Duration) -> Timer {
        self.timer(delay, false)
    }

    /// Like [`sleep`](super::sleep), on this clock.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        Sleep::new(self.once(duration))
    }

    fn read(&self, reading: Reading) {
        let mut state = self.0.lock();
        if std::mem::replace(&mut state.reading, reading) != reading {
            state.timers.retain(|timer| timer.upgrade().inspect(|timer| timer.follow(reading)).is_some());
        }
    }

    fn timer(&self, period: Duration, repeats: bool) -> Timer {
        let mut state = self.0.lock();
        // Sweeping only when the list would grow, and then leaving room, keeps this constant on average.
        if state.timers.len() == state.timers.capacity() {
            state.timers.retain(|timer| timer.strong_count() > 0);
            let live = state.timers.len();
            state.timers.reserve(live);
        }
        let timer = Timer::new(period, repeats, state.reading);
        state.timers.push(Arc::downgrade(&timer.0));
        timer
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reading = self.0.lock().reading;
        f.debug_tuple("ManualClock").field(&reading).finish()
    }
}
