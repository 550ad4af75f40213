//! Sets a path's rate from what its probes show.
//!
//! A queue that grows is congestion. Loss is congestion only if it ends when we slow down, which a trial finds out.

use std::time::Duration;

use super::prober::Round;
use crate::time::Instant;

/// Rates are in bytes a second.
const MIN_RATE: f64 = 16e3;
/// Silence may be a partition, after which there should be a rate to start from.
const MIN_RATE_IN_SILENCE: f64 = 64e3;
/// Above this, a limit limits nothing.
const MAX_RATE: f64 = 4e9;
/// A limit that has held nothing back for this long is out of date.
const MEMORY: Duration = Duration::from_secs(60);

/// The rate falls while the queue is longer than this, and rises while it is shorter than the next.
const LONG_QUEUE: Duration = Duration::from_millis(25);
const SHORT_QUEUE: Duration = Duration::from_millis(10);
/// The share of its capacity at which a path is left once its queue has drained.
const CRUISE: f64 = 0.85;
/// A round of fewer bytes has built no queue of its own.
const LIGHT_ROUND: f64 = 4096.0;
const MAX_FOREIGN_DELAY: Duration = Duration::from_millis(250);
const FOREIGN_DELAY_FADES: Duration = Duration::from_secs(3);
/// After this many cuts in a row that leave the delay as it is, the path is emptied to see whose delay that is.
const FUTILE_CUTS: u32 = 4;
/// The first round of that was sent before it, and a probe may be lost.
const EMPTYING_ROUNDS: u32 = 3;

/// The nth round in a row without congestion raises the rate by n times this share, and at most doubles it.
const GROWTH: f64 = 0.005;
const DOUBLING: u32 = 200;
/// In seconds. A longer round counts as several.
const USUAL_ROUND: f64 = 0.02;
/// Each search for more room in a path that drops costs a sample, so it waits longer after each that finds none.
const SHORTEST_REST: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(8);

/// Loss is judged as if each this many bytes were a datagram.
const DATAGRAM: f64 = 1400.0;
const FEW_DATAGRAMS: f64 = 32.0;
const MANY_DATAGRAMS: f64 = 300.0;

/// Rounds added up, until there are enough to judge their loss.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    sent: f64,
    arrived: f64,
    seconds: f64,
}

impl Tally {
    fn datagrams(self) -> f64 {
        self.sent / DATAGRAM
    }

    fn loss(self) -> f64 {
        (1.0 - self.arrived / self.sent).max(0.0)
    }

    /// How far chance can take the measured loss from a true `share`: three standard deviations.
    fn doubt(self, share: f64) -> f64 {
        3.0 * (share.max(0.01) * (1.0 - share) / self.datagrams()).sqrt()
    }
}

/// A slower rate, tried to see whether it ends the loss.
#[derive(Clone, Copy, Debug)]
struct Trial {
    loss: f64,
    former_rate: Option<f64>,
    calm_rounds: u32,
    /// The round in which it starts was partly sent at the former rate.
    has_begun: bool,
}

/// Cuts in a row for a long queue.
#[derive(Clone, Copy, Debug)]
struct Retreat {
    former_rate: Option<f64>,
    /// The queue when it last got shorter, and the cuts since.
    queue: Duration,
    futile_cuts: u32,
    /// The rate that keeps a round light.
    trickle: f64,
    /// What the path delivered in the latest round.
    capacity: f64,
}

#[derive(Debug, Default)]
pub(super) struct Governor {
    rate: Option<f64>,
    needed_at: Instant,
    calm_rounds: u32,
    /// The round trip of the empty path.
    base: Option<Duration>,
    /// Delay that comes without our help, from jitter or from the traffic of others.
    foreign_delay: Duration,
    /// Until then, after a silence, delay is more likely our own queue draining.
    drains_until: Instant,
    /// One bad round can be a process that was not scheduled, or a burst of noise. It takes two in a row.
    was_queued: bool,
    was_lossy: bool,
    /// The share that the path loses at any rate.
    random_loss: f64,
    tally: Tally,
    trial: Option<Trial>,
    retreat: Option<Retreat>,
    /// The rate that the last trial bore out, how long it was to be kept, and until when.
    ceiling: f64,
    rest: Duration,
    rests_until: Instant,
}

impl Governor {
    /// `None` is no limit.
    pub(super) fn rate(&self) -> Option<f64> {
        self.rate
    }

    /// Whether the only limit is one that is being tried.
    pub(super) fn is_on_trial(&self) -> bool {
        self.trial.is_some_and(|trial| trial.former_rate.is_none()) && self.retreat.is_none()
    }

    /// While the path is being emptied, the rate of each writer that has a backlog.
    pub(super) fn trickle(&self) -> Option<f64> {
        self.emptying().map(|retreat| retreat.trickle)
    }

    fn emptying(&self) -> Option<Retreat> {
        self.retreat.filter(|retreat| retreat.futile_cuts >= FUTILE_CUTS)
    }

    /// Probes go unanswered while we send at `rate`: they drown in a full queue, or the peer is gone.
    pub(super) fn on_silence(&mut self, rate: f64, now: Instant) {
        self.lower_to((rate / 4.0).max(MIN_RATE_IN_SILENCE), now);
        (self.calm_rounds, self.rests_until) = (DOUBLING, now);
        (self.foreign_delay, self.drains_until) = (Duration::ZERO, now + FOREIGN_DELAY_FADES);
    }

    /// Returns the new rate if the round has shown congestion.
    pub(super) fn on_round(&mut self, round: &Round, now: Instant) -> Option<f64> {
        let queue = self.own_queue(round, now);
        let busy_from = round.previous_answer.max(round.began + self.base.unwrap_or_default());
        let seconds = (now - busy_from).as_secs_f64().max(1e-3);
        if round.was_held_back {
            self.needed_at = now;
        } else if now > self.needed_at + MEMORY {
            (self.rate, self.trial) = (None, None);
        }
        if let Some(retreat) = self.emptying() {
            self.go_on_emptying(retreat, round);
            return None;
        }
        let overflowed = round.arrived.is_some_and(|arrived| self.judge_loss(round.sent, arrived, seconds, now));
        if queue > LONG_QUEUE && round.sent >= LIGHT_ROUND {
            if std::mem::replace(&mut self.was_queued, true) {
                self.retreat(round, queue, seconds, now);
                return self.rate;
            }
        } else if round.is_exact {
            self.was_queued &= round.sent < LIGHT_ROUND;
            if let Some(retreat) = self.retreat.take().filter(|_| self.trial.is_none()) {
                self.rate = self.rate.map(|rate| rate.max(CRUISE * retreat.capacity));
            }
        } else {
            // The first probe was lost, or is still in a long queue.
            self.was_queued = true;
        }
        let is_calm = queue < SHORT_QUEUE && !self.was_lossy && self.trial.is_none() && self.retreat.is_none();
        if is_calm && round.is_exact && round.was_held_back && now >= self.rests_until {
            self.calm_rounds = DOUBLING.min(self.calm_rounds + (seconds / USUAL_ROUND).clamp(1.0, 4.0) as u32);
            let factor = 1.0 + GROWTH * f64::from(self.calm_rounds);
            self.rate = self.rate.map(|rate| rate * factor).filter(|&rate| rate < MAX_RATE);
        }
        self.rate.filter(|_| overflowed)
    }

    fn retreat(&mut self, round: &Round, queue: Duration, seconds: f64, now: Instant) {
        let trickle = LIGHT_ROUND / 4.0 / round.round_trip.as_secs_f64().min(0.25);
        // The path was busy, so what it delivered is its rate.
        let delivered = round.arrived.map_or(round.sent, |arrived| arrived / (1.0 - self.random_loss));
        let capacity = delivered.min(round.sent) / seconds;
        let first = Retreat { former_rate: self.rate, queue, futile_cuts: 0, trickle, capacity };
        let retreat = self.retreat.get_or_insert(first);
        retreat.capacity = capacity;
        let is_futile = (retreat.queue.mul_f64(0.9)..=retreat.queue.mul_f64(1.5)).contains(&queue);
        (retreat.queue, retreat.futile_cuts) =
            if is_futile { (retreat.queue, retreat.futile_cuts + 1) } else { (queue, 0) };
        // The longer the queue, the more room it gets to drain.
        self.lower_to(capacity * (1.0 - 5.0 * queue.as_secs_f64()).clamp(0.3, CRUISE), now);
    }

    fn go_on_emptying(&mut self, retreat: Retreat, round: &Round) {
        let futile_cuts = retreat.futile_cuts + 1;
        let is_empty = round.is_exact && round.sent < LIGHT_ROUND;
        let is_over = is_empty || futile_cuts >= FUTILE_CUTS + EMPTYING_ROUNDS;
        self.retreat = (!is_over).then_some(Retreat { futile_cuts, ..retreat });
        if is_empty && self.foreign_delay > retreat.queue / 2 {
            (self.rate, self.was_queued) = (retreat.former_rate, false);
        }
    }

    fn lower_to(&mut self, rate: f64, now: Instant) {
        self.rate = Some(rate.min(self.rate.unwrap_or(MAX_RATE)).max(MIN_RATE));
        (self.calm_rounds, self.needed_at) = (0, now);
    }

    /// How much of the round trip our own bytes may have caused.
    fn own_queue(&mut self, round: &Round, now: Instant) -> Duration {
        let is_unloaded = round.is_exact && round.sent < LIGHT_ROUND;
        if is_unloaded && self.base.is_none() {
            // Any cut so far took the path's length for a queue.
            (self.base, self.calm_rounds) = (Some(round.round_trip), DOUBLING);
        } else if round.is_exact {
            self.base = self.base.map(|base| base.min(round.round_trip));
        }
        let delay = round.round_trip.saturating_sub(self.base.unwrap_or_default());
        let faded = (now - round.previous_answer).div_duration_f64(FOREIGN_DELAY_FADES).min(1.0);
        self.foreign_delay -= self.foreign_delay.saturating_sub(delay).mul_f64(faded).min(self.foreign_delay);
        if is_unloaded && now >= self.drains_until {
            self.foreign_delay = self.foreign_delay.max(delay).min(MAX_FOREIGN_DELAY);
        }
        delay.saturating_sub(self.foreign_delay)
    }

    /// Says whether loss has just proved to be overflow.
    fn judge_loss(&mut self, sent: f64, arrived: f64, seconds: f64, now: Instant) -> bool {
        if self.trial.as_mut().is_some_and(|trial| !std::mem::replace(&mut trial.has_begun, true)) {
            return false;
        }
        let old = self.tally;
        self.tally = Tally { sent: old.sent + sent, arrived: old.arrived + arrived, seconds: old.seconds + seconds };
        if let Some(trial) = self.trial {
            return self.judge_trial(trial, now);
        }
        let (tally, loss) = (self.tally, self.tally.loss());
        let excess = loss - self.random_loss - tally.doubt(self.random_loss);
        if tally.datagrams() >= FEW_DATAGRAMS && excess > 0.02 {
            if std::mem::replace(&mut self.was_lossy, true) || excess > 0.4 {
                self.trial =
                    Some(Trial { loss, former_rate: self.rate, calm_rounds: self.calm_rounds, has_begun: false });
                self.lower_to(0.9 * tally.arrived / (1.0 - self.random_loss) / tally.seconds, now);
                self.was_lossy = false;
            }
            self.tally = Tally::default();
        } else if tally.datagrams() >= MANY_DATAGRAMS {
            // Under a limit, a rise may be the start of overflow.
            if loss < self.random_loss || self.rate.is_none() {
                self.random_loss += (loss - self.random_loss) / 8.0;
            }
            (self.tally, self.was_lossy) = Default::default();
        }
        false
    }

    fn judge_trial(&mut self, trial: Trial, now: Instant) -> bool {
        let (loss, midway) = (self.tally.loss(), self.random_loss.midpoint(trial.loss));
        if (loss - midway).abs() < self.tally.doubt(midway) && self.tally.datagrams() < MANY_DATAGRAMS {
            return false;
        }
        (self.trial, self.tally) = Default::default();
        // No radio loses nearly all and is of use. More likely the rate is still too high, or multicast is blocked.
        if loss > 0.7 {
            return false;
        }
        if loss > midway {
            // A long queue in the meantime has its own say.
            let rate = if self.retreat.is_some() { self.rate } else { trial.former_rate };
            (self.random_loss, self.rate, self.calm_rounds) = (loss, rate, trial.calm_rounds);
            return false;
        }
        let rate = self.rate.unwrap_or(MAX_RATE);
        let is_same_ceiling = now >= self.rests_until && (0.7..1.4).contains(&(rate / self.ceiling));
        self.rest = if is_same_ceiling { (2 * self.rest).clamp(SHORTEST_REST, LONGEST_REST) } else { Duration::ZERO };
        (self.ceiling, self.rests_until) = (rate, now + self.rest);
        if trial.loss > 0.6 && !is_same_ceiling {
            // So little arrived that it tells little of the path's rate.
            self.calm_rounds = DOUBLING / 2;
        }
        true
    }
}
