//! The two kinds of time, kept apart so that a wall-clock step cannot move a deadline.

use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

/// A point on the steady clock, real or simulated. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Instant(u64);

impl Instant {
    /// The clock's origin: a deadline that has always passed.
    pub(crate) const ZERO: Self = Self(0);
    /// A deadline that never comes. Adding [`Duration::MAX`] to any instant gives it.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    #[inline]
    pub(crate) const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The time from now until this deadline, or `None` if it never comes.
    pub(crate) fn remaining(self, now: Self) -> Option<Duration> {
        (self != Self::NEVER).then(|| self - now)
    }

    /// For a deadline that has passed and recurs every `period`: how often it has come by `now`, and when it next does.
    pub(crate) fn periods_until(self, now: Self, period: Duration) -> (u64, Self) {
        let period = (Self::ZERO + period).0.max(1);
        let count = now.0.saturating_sub(self.0) / period + 1;
        (count, Self(self.0.saturating_add(count.saturating_mul(period))))
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)))
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// An [`Instant`] that threads share without a lock. It orders no other memory.
#[derive(Debug, Default)]
pub(crate) struct AtomicInstant(AtomicU64);

impl AtomicInstant {
    pub(crate) fn new(instant: Instant) -> Self {
        Self(AtomicU64::new(instant.0))
    }

    #[inline]
    pub(crate) fn get(&self) -> Instant {
        Instant(self.0.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set(&self, instant: Instant) {
        self.0.store(instant.0, Relaxed);
    }
}

/// A point on the wall clock, in nanoseconds since the Unix epoch. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The time that is `nanos` nanoseconds after the Unix epoch.
    #[inline]
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since the Unix epoch.
    #[inline]
    pub const fn as_nanos(self) -> i64 {
        self.0
    }
}

/// One moment on both clocks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Now {
    pub steady: Instant,
    pub wall: Timestamp,
}

#[inline]
fn signed_nanos(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(signed_nanos(duration)))
    }
}

/// The time since `earlier`, or zero if that is in fact later.
impl Sub for Timestamp {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self(signed_nanos(after)),
            Err(before) => Self(-signed_nanos(before.duration())),
        }
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        let offset = Duration::from_nanos(time.0.unsigned_abs());
        if time.0 < 0 { Self::UNIX_EPOCH - offset } else { Self::UNIX_EPOCH + offset }
    }
}
