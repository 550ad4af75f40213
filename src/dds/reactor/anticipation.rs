//! Decides whether a thread that has just written looks out for an answer before it sleeps.
//!
//! Falling asleep and being woken take longer than a peer on this host needs to answer. So where answers have been
//! coming that soon, the thread stays awake for one. A thread that only reads or only writes never does.

use std::time::Duration;

use crate::time::Instant;

/// A few times what a sleep and a wake-up cost.
const LOOK_OUT: Duration = Duration::from_micros(50);
/// The most waits that pass between two tries, where trying keeps failing.
const MAX_PAUSE: u32 = 1023;

#[derive(Debug, Default)]
pub(super) struct Anticipation {
    /// Whether the last answer came within the look-out.
    was_prompt: bool,
    /// How many waits go by before the next try, and how many will if that fails.
    pause: u32,
    next_pause: u32,
}

/// A wait that follows a write.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    began: Instant,
    pub awake_until: Instant,
}

impl Anticipation {
    #[inline]
    pub(super) fn begin(&mut self, now: Instant) -> Wait {
        let tries = self.was_prompt && self.pause == 0;
        self.pause = self.pause.saturating_sub(1);
        Wait { began: now, awake_until: if tries { now + LOOK_OUT } else { Instant::ZERO } }
    }

    /// Learns from when the wait was `answered`, which may be never.
    #[inline]
    pub(super) fn end(&mut self, wait: Wait, answered: Instant) {
        self.was_prompt = answered < wait.began + LOOK_OUT;
        if answered <= wait.awake_until {
            self.next_pause /= 2;
        } else if wait.awake_until != Instant::ZERO {
            (self.pause, self.next_pause) = (self.next_pause, (2 * self.next_pause + 1).min(MAX_PAUSE));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In how many waits the thread looks out, if answers come after each of `micros` in turn.
    fn tries(anticipation: &mut Anticipation, micros: &[u64], waits: usize) -> usize {
        let now = Instant::ZERO + Duration::from_secs(1);
        let looks_out = |&micros: &u64| {
            let wait = anticipation.begin(now);
            anticipation.end(wait, now + Duration::from_micros(micros));
            usize::from(wait.awake_until > now)
        };
        micros.iter().cycle().take(waits).map(looks_out).sum()
    }

    #[test]
    fn prompt_answers_are_waited_for_awake_and_slow_ones_never() {
        assert_eq!(tries(&mut Anticipation::default(), &[10], 100), 99);
        assert_eq!(tries(&mut Anticipation::default(), &[1000], 100), 0);
    }

    #[test]
    fn tries_that_keep_failing_become_rare_and_resume_when_they_would_succeed() {
        let mut anticipation = Anticipation::default();
        assert!(tries(&mut anticipation, &[10, 1000], 10_000) < 25);
        assert!(tries(&mut anticipation, &[10], 2000) >= 2000 - 1024);
    }
}
