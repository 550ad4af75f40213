//! Decides whether a change leaves at once or waits to share a datagram with the next.

use std::time::Duration;

use crate::time::Instant;

/// Writes further apart than a few sends' time gain little from sharing one.
const BURST_GAP: Duration = Duration::from_micros(10);
/// A write closes a batch this old.
const MAX_AGE: Duration = Duration::from_micros(80);
/// A timer closes a batch that no write or wait has. The margin lets a write get there first.
const TIMER_MARGIN: Duration = Duration::from_micros(50);
/// A full datagram on loopback and a full train elsewhere, less the headers and heartbeats.
const MAX_BYTES: usize = 65_000;
/// The INFO_TS and DATA headers of a change.
const OVERHEAD: usize = 36;

/// Stays the same from one write to the next only if the same thread makes both and does not wait in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct WaitMark(pub u64);

#[derive(Debug)]
pub(super) struct Batch {
    pub last_write: (Instant, WaitMark),
    bytes: usize,
    closes_at: Instant,
}

impl Default for Batch {
    fn default() -> Self {
        Self { last_write: Default::default(), bytes: 0, closes_at: Instant::NEVER }
    }
}

impl Batch {
    /// Whether a change of `len` bytes should wait: it continues a burst, and another like it would still fit.
    #[inline]
    pub(super) fn admit(&mut self, len: usize, now: Instant, mark: WaitMark) -> bool {
        let (last_time, last_mark) = self.last_write;
        if self.bytes == 0 {
            self.closes_at = now + MAX_AGE;
        }
        self.bytes += len + OVERHEAD;
        mark == last_mark
            && now <= last_time + BURST_GAP
            && now < self.closes_at
            && self.bytes + len + OVERHEAD <= MAX_BYTES
    }

    #[inline]
    pub(super) fn close(&mut self) {
        (self.bytes, self.closes_at) = (0, Instant::NEVER);
    }

    #[inline]
    pub(super) fn deadline(&self) -> Instant {
        self.closes_at + TIMER_MARGIN
    }
}
