//! Measures how long the far side takes to answer, which sets how soon it is asked again.

use std::time::Duration;

use super::SequenceNumber;
use crate::time::Instant;

const ASSUMED: Duration = Duration::from_millis(2);
const MIN_TIMEOUT: Duration = Duration::from_millis(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct RoundTrip {
    smoothed: Option<Duration>,
    /// A change that was first announced, or first asked for, at this time. Nothing earlier can cause a mention of it.
    change: Option<(SequenceNumber, Instant)>,
    /// The count of a heartbeat, and when it was sent.
    heartbeat: Option<(u32, Instant)>,
    /// The far side says which heartbeat it answers, which beats inferring it.
    echoes: bool,
    unanswered: u32,
    /// Added to each timeout. It fades as answers come.
    patience: Duration,
}

impl RoundTrip {
    /// For a far side whose first answers may be late by `patience`.
    pub(super) fn new(patience: Duration) -> Self {
        Self { patience, ..Self::default() }
    }

    pub(super) fn estimate(&self) -> Duration {
        self.smoothed.unwrap_or(ASSUMED)
    }

    pub(super) fn is_measured(&self) -> bool {
        self.smoothed.is_some()
    }

    /// How long to wait for an answer. It doubles while asking brings no progress.
    pub(super) fn timeout(&self) -> Duration {
        self.timeout_from(MIN_TIMEOUT)
    }

    /// The same, starting no lower than `shortest`.
    pub(super) fn timeout_from(&self, shortest: Duration) -> Duration {
        let first = (2 * self.estimate()).max(shortest);
        // The first retries keep their pace, since one lost datagram says little about the path.
        (first * (1 << self.unanswered.saturating_sub(2).min(10))).min(MAX_TIMEOUT) + self.patience
    }

    pub(super) fn time_change(&mut self, sequence: SequenceNumber, now: Instant) {
        self.change.get_or_insert((sequence, now));
    }

    pub(super) fn time_heartbeat(&mut self, count: u32, now: Instant) {
        self.heartbeat.get_or_insert((count, now));
    }

    pub(super) fn on_timeout(&mut self) {
        self.unanswered = self.unanswered.saturating_add(1);
    }

    pub(super) fn on_progress(&mut self) {
        self.unanswered = 0;
    }

    /// A reader has acknowledged or asked for changes up to `mentioned`.
    pub(super) fn on_answer(&mut self, mentioned: SequenceNumber, now: Instant) {
        if let Some((_, sent)) = self.change.take_if(|(sequence, _)| *sequence <= mentioned && !self.echoes) {
            self.add_sample(now - sent);
        }
    }

    /// A reader has answered the heartbeat `count`.
    pub(super) fn on_echo(&mut self, count: u32, now: Instant) {
        self.echoes = true;
        if let Some((timed, sent)) = self.heartbeat.take_if(|(timed, _)| count.wrapping_sub(*timed).cast_signed() >= 0)
            && timed == count
        {
            self.add_sample(now - sent);
        }
    }

    /// Some of the change `sequence` has come from a writer.
    #[inline]
    pub(super) fn on_arrival(&mut self, sequence: SequenceNumber, now: Instant) {
        if let Some((_, asked)) = self.change.take_if(|(timed, _)| *timed == sequence) {
            self.add_sample(now - asked);
        }
    }

    /// The changes below `sequence` will not be mentioned again.
    pub(super) fn forget_below(&mut self, sequence: SequenceNumber) {
        self.change.take_if(|(timed, _)| *timed < sequence);
    }

    fn add_sample(&mut self, sample: Duration) {
        self.patience /= 2;
        // Loss can only lengthen a sample, so the estimate falls fast and rises slowly.
        self.smoothed = Some(match self.smoothed {
            None => sample,
            Some(old) if sample < old => (old + 3 * sample) / 4,
            Some(old) => old + (sample - old).min(old.max(MIN_TIMEOUT / 4)) / 8,
        });
    }
}
