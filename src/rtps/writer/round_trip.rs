//! Measures how long a reader takes to answer, which sets how soon a writer asks again.

use std::time::Duration;

use crate::rtps::SequenceNumber;
use crate::time::Instant;

const ASSUMED: Duration = Duration::from_millis(2);
const MIN_TIMEOUT: Duration = Duration::from_millis(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct RoundTrip {
    smoothed: Option<Duration>,
    /// A change that was first announced at this time. No earlier heartbeat can cause an answer that mentions it.
    probe: Option<(SequenceNumber, Instant)>,
    unanswered: u32,
}

impl RoundTrip {
    pub(super) fn estimate(&self) -> Duration {
        self.smoothed.unwrap_or(ASSUMED)
    }

    /// How long to wait for an answer. It doubles while asking brings no progress.
    pub(super) fn timeout(&self) -> Duration {
        let first = (2 * self.estimate()).max(MIN_TIMEOUT);
        // The first retries keep their pace, since one lost datagram says little about the path.
        (first * (1 << self.unanswered.saturating_sub(2).min(10))).min(MAX_TIMEOUT)
    }

    pub(super) fn start_probe(&mut self, sequence: SequenceNumber, now: Instant) {
        self.probe.get_or_insert((sequence, now));
    }

    pub(super) fn on_timeout(&mut self) {
        self.unanswered = self.unanswered.saturating_add(1);
    }

    pub(super) fn on_progress(&mut self) {
        self.unanswered = 0;
    }

    /// A reader has acknowledged or asked for changes up to `mentioned`.
    pub(super) fn on_answer(&mut self, mentioned: SequenceNumber, now: Instant) {
        let Some((_, sent)) = self.probe.take_if(|(sequence, _)| *sequence <= mentioned) else { return };
        let sample = now - sent;
        // Loss can only lengthen a sample, so the estimate falls fast and rises slowly.
        self.smoothed = Some(match self.smoothed {
            None => sample,
            Some(old) if sample < old => (old + 3 * sample) / 4,
            Some(old) => old + (sample - old).min(old.max(MIN_TIMEOUT / 4)) / 8,
        });
    }
}
