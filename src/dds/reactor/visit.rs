//! The short turns in the seat of a task that a foreign runtime polls, while it expects an answer at once.
//!
//! Such a runtime sleeps in its own way, so a sample has to wake the background thread, and that the task's. A task
//! that [anticipates](super::anticipation) an answer saves both wake-ups: each time it is polled it takes in what has
//! arrived, and asks to be polled again. The runtime's other tasks run in between.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Reactor;
use super::anticipation::{Anticipation, LOOK_OUT, Wait};
use super::intake::Step;
use super::seat::{STEPS_BETWEEN_POLLS, Seat};
use crate::dds::{batching, hooks};
use crate::time::Instant;
use crate::waitset::runtime::rough_system_now;

/// How long a visit outlasts its answer, since the task may poll other futures before the one that is ready.
const GRACE: Duration = Duration::from_micros(5);
/// After this long without an answer a visitor yields. Threads that wake each other tend to be put on one core.
const PATIENCE: Duration = Duration::from_micros(15);
/// How many visits yield at once after an answer that came only then.
const YIELDING_VISITS: u8 = 100;

#[derive(Debug)]
pub(super) struct Visits {
    anticipation: Anticipation,
    /// The latest, whose outcome is learnt when the next begins.
    wait: Option<Wait>,
    yields_from: Instant,
    yielding_visits: u8,
    ends_at: Instant,
}

impl Visits {
    pub(super) fn new() -> Self {
        // There are twice the wake-ups to save.
        let anticipation = Anticipation::new(2 * LOOK_OUT);
        Self { anticipation, wait: None, yields_from: Instant::ZERO, yielding_visits: 0, ends_at: Instant::ZERO }
    }

    /// `answered` is when samples first came since the last call.
    fn begin(&mut self, written: usize, now: Instant, answered: Instant) {
        if let Some(last) = self.wait {
            self.anticipation.end(last, answered);
            let needed_a_yield = (self.yields_from..last.awake_until).contains(&answered);
            let afresh = if needed_a_yield { YIELDING_VISITS } else { 0 };
            self.yielding_visits = self.yielding_visits.checked_sub(1).unwrap_or(afresh);
        }
        self.yields_from = if self.yielding_visits > 0 { now } else { now + PATIENCE };
        self.ends_at = self.wait.insert(self.anticipation.begin(written, now)).awake_until;
    }
}

impl Reactor {
    /// Says whether the calling task is to be polled again at once.
    pub(super) fn visit(&self) -> bool {
        batching::before_wait();
        let written = batching::take_written();
        if written.is_none() && !self.has_visitor.load(Relaxed) {
            return false;
        }
        // A thread that has the seat delivers to the task.
        let Some(mut seat) = self.seat.try_lock() else { return false };
        let now = rough_system_now();
        if let Some(written) = written {
            seat.visits.begin(written, now, self.first_samples_at.get());
            self.first_samples_at.set(Instant::NEVER);
        }
        // A paused batch is left to the thread that paused it.
        let stays = now < seat.visits.ends_at && !self.intake.lock().is_paused();
        if stays {
            self.occupy(&mut seat, true, |seat| (self.take_in_for_visitor(seat, now), now));
        } else if self.has_visitor.swap(false, Relaxed) {
            self.seat_left_at.set(Instant::ZERO);
            self.background.check_by(now);
        }
        stays
    }

    fn take_in_for_visitor(&self, seat: &mut Seat, now: Instant) {
        self.spin(seat, || false, now >= seat.visits.yields_from);
        for _ in 0..STEPS_BETWEEN_POLLS {
            let mut intake = self.intake.lock();
            let step = intake.step(now, self.followers.load(Relaxed) == 0, || false);
            seat.owes_a_look = intake.owes_a_look();
            drop(intake);
            hooks::run_deferred();
            let Step::Received { had_samples, .. } = step else { return };
            self.count_step(seat);
            if had_samples {
                // A yield may have taken long.
                let now = rough_system_now();
                seat.visits.ends_at = seat.visits.ends_at.min(now + GRACE);
                return self.note_samples(now);
            }
        }
    }

    /// Tells visits how promptly they are answered.
    pub(super) fn note_samples(&self, now: Instant) {
        if self.first_samples_at.get() == Instant::NEVER {
            self.first_samples_at.set(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 visits are patient, if an answer takes `micros` from the start or from the first yield.
    fn patient_visits(micros: u64, needs_a_yield: bool) -> usize {
        let (mut visits, mut now) = (Visits::new(), Instant::ZERO);
        let is_patient = |_: &u32| {
            visits.begin(64, now, now);
            let is_patient = visits.yields_from > now;
            now = if needs_a_yield { visits.yields_from } else { now } + Duration::from_micros(micros);
            is_patient
        };
        (0..1000).filter(is_patient).count()
    }

    #[test]
    fn a_visitor_that_shares_its_core_with_the_peer_mostly_yields_at_once() {
        assert_eq!(patient_visits(3, false), 1000);
        assert!((2..20).contains(&patient_visits(3, true)));
    }
}
