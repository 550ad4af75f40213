//! How much a link may send now: what the far socket can take at once, and its share of the path's rate.

use std::sync::Arc;
use std::time::Duration;

use crate::rtps::flow::Flow;
use crate::time::Instant;

/// How long the far side gets to empty its socket after a full burst.
const BURST_INTERVAL: Duration = Duration::from_micros(200);
/// A socket on a slow link stays full for long, so the wait for room doubles up to this.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_millis(4);

#[derive(Debug)]
pub(super) struct Pacer {
    /// `None` on this host and for discovery.
    pub flow: Option<Arc<Flow>>,
    burst_left: usize,
    burst_renews: Instant,
    turn_at: Instant,
    wait_for_room: Duration,
    /// When to go on with a backlog.
    pub resumes_at: Instant,
    pub probe_at: Instant,
}

impl Pacer {
    pub(super) fn new(flow: Option<Arc<Flow>>) -> Self {
        let (burst_left, burst_renews, turn_at, wait_for_room, resumes_at) = Default::default();
        Self { flow, burst_left, burst_renews, turn_at, wait_for_room, resumes_at, probe_at: Instant::NEVER }
    }

    /// Whether the path has shown itself too slow.
    pub(super) fn is_limited(&self) -> bool {
        self.flow.as_ref().is_some_and(|flow| flow.is_limited())
    }

    /// The bytes for this turn, given that the far socket takes `burst` at once.
    #[inline]
    pub(super) fn allowance(&mut self, burst: usize, now: Instant) -> usize {
        if now >= self.burst_renews {
            (self.burst_left, self.burst_renews) = (burst, now + BURST_INTERVAL);
        }
        match &self.flow {
            None => self.burst_left,
            Some(_) if now < self.turn_at => 0,
            Some(flow) => self.burst_left.min(flow.quantum()),
        }
    }

    /// Ends a turn that has sent `bytes`.
    #[inline]
    pub(super) fn spend(&mut self, bytes: usize, has_more: bool, now: Instant) {
        (self.burst_left, self.wait_for_room) = (self.burst_left.saturating_sub(bytes), Duration::ZERO);
        if let Some(flow) = &self.flow {
            let booking = flow.book(bytes, has_more, now);
            if now >= self.turn_at && bytes > 0 {
                self.turn_at = booking.ready_at;
            }
            let kept = if self.probe_at > now { self.probe_at } else { Instant::NEVER };
            self.probe_at = booking.probe_at.unwrap_or(kept);
        }
        self.resumes_at = if self.burst_left == 0 { self.turn_at.max(self.burst_renews) } else { self.turn_at };
    }

    /// The outbox is full, so not even a probe can go.
    #[cold]
    pub(super) fn wait_for_room(&mut self, now: Instant) {
        let longest = if self.flow.is_some() { LONGEST_WAIT_FOR_ROOM } else { BURST_INTERVAL };
        if now >= self.resumes_at {
            self.wait_for_room = (2 * self.wait_for_room).clamp(BURST_INTERVAL, longest);
            self.resumes_at = now + self.wait_for_room;
        }
        self.probe_at = Instant::NEVER;
    }
}
