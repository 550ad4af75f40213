//! Decides whether a thread that has just written looks out for an answer before it sleeps.
//!
//! Falling asleep and being woken take longer than a peer on this host needs to answer. So where answers have been
//! coming that soon, the thread stays awake for one. A thread that only reads or only writes never does.

use std::time::Duration;

use crate::time::Instant;

/// A few times what a sleep and a wake-up cost.
pub(super) const LOOK_OUT: Duration = Duration::from_micros(50);
/// A sample up to this size adds a nanosecond for each byte. Beside copying a larger one, a wake-up costs little.
const LARGEST_TO_WAIT_FOR: usize = 100_000;
/// The most waits that pass between two tries, where trying keeps failing.
const MAX_PAUSE: u32 = 1023;

#[derive(Debug)]
pub(super) struct Anticipation {
    look_out: Duration,
    /// Whether the last answer came within the look-out.
    was_prompt: bool,
    /// How many waits go by before the next try, and how many will if that fails.
    pause: u32,
    next_pause: u32,
}

/// A wait that follows a write.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    prompt_until: Instant,
    pub awake_until: Instant,
}

impl Anticipation {
    pub(super) fn new(look_out: Duration) -> Self {
        Self { look_out, was_prompt: false, pause: 0, next_pause: 0 }
    }

    #[inline]
    pub(super) fn begin(&mut self, written: usize, now: Instant) -> Wait {
        let tries = self.was_prompt && self.pause == 0;
        self.pause = self.pause.saturating_sub(1);
        let extension = if written <= LARGEST_TO_WAIT_FOR { written as u64 } else { 0 };
        let prompt_until = now + self.look_out + Duration::from_nanos(extension);
        Wait { prompt_until, awake_until: if tries { prompt_until } else { Instant::ZERO } }
    }

    /// Learns from when the wait was `answered`, which may be never.
    #[inline]
    pub(super) fn end(&mut self, wait: Wait, answered: Instant) {
        self.was_prompt = answered < wait.prompt_until;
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
            let wait = anticipation.begin(64, now);
            anticipation.end(wait, now + Duration::from_micros(micros));
            usize::from(wait.awake_until > now)
        };
        micros.iter().cycle().take(waits).map(looks_out).sum()
    }

    #[test]
    fn prompt_answers_are_waited_for_awake_and_slow_ones_never() {
        assert_eq!(tries(&mut Anticipation::new(LOOK_OUT), &[10], 100), 99);
        assert_eq!(tries(&mut Anticipation::new(LOOK_OUT), &[1000], 100), 0);
    }

    #[test]
    fn a_sample_extends_the_look_out_unless_it_is_very_large() {
        let look_out = |written| {
            let mut anticipation = Anticipation { was_prompt: true, ..Anticipation::new(LOOK_OUT) };
            (anticipation.begin(written, Instant::ZERO).awake_until - Instant::ZERO).as_micros()
        };
        assert_eq!([0, 20_000, 1 << 20].map(look_out), [50, 70, 50]);
    }

    #[test]
    fn tries_that_keep_failing_become_rare_and_resume_when_they_would_succeed() {
        let mut anticipation = Anticipation::new(LOOK_OUT);
        assert!(tries(&mut anticipation, &[10, 1000], 10_000) < 25);
        assert!(tries(&mut anticipation, &[10], 2000) >= 2000 - 1024);
    }
}
