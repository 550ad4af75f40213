//! Decides when a probe goes out, and turns its answer into a measurement of the path.

use std::collections::VecDeque;
use std::time::Duration;

use crate::rtps::wire::{Emitter, HEADER_LEN, Heartbeat};
use crate::time::Instant;

/// From an answer to the next probe. Cyclone DDS repeats an acknowledgement no sooner than after 10 ms.
const PAUSE: Duration = Duration::from_millis(12);
/// How long a probe waits for its repeat on a short path. Another vendor's answer does not say which probe it is for,
/// so an early repeat would spoil the measurement of a long queue.
const OUR_PATIENCE: Duration = Duration::from_millis(30);
const OTHERS_PATIENCE: Duration = Duration::from_millis(250);
const LONGEST_PATIENCE: Duration = Duration::from_millis(500);
/// Less than this cannot congest a path that has been keeping up.
const WORTH_A_PROBE: u64 = 16 << 10;
/// The first probe goes ahead of this much, so that it finds the path empty.
const WORTH_THE_FIRST: u64 = 2 << 10;
/// Probes are repeated this many times when there is nothing new to measure.
const REPEATS: usize = 3;
/// Random loss seldom keeps every answer away for this long, and from two probes.
const SILENCE: Duration = Duration::from_millis(400);
const MAX_PENDING: usize = 8;
const PROBE_LEN: usize = HEADER_LEN + Emitter::DESTINATION_LEN + Heartbeat::LEN;

/// What was sent between two probes that were answered. All that came before had left the path when the second set
/// out, so these bytes are all of ours that it can have queued behind.
#[derive(Clone, Copy, Debug)]
pub(super) struct Round {
    pub sent: f64,
    /// How much of it arrived, if the peer says.
    pub arrived: Option<f64>,
    /// When its first byte was sent.
    pub began: Instant,
    pub previous_answer: Instant,
    pub round_trip: Duration,
    /// Otherwise the answer may have been to an earlier probe, and the round trip longer.
    pub is_exact: bool,
    /// Whether the rate made a writer wait.
    pub was_held_back: bool,
}

#[derive(Clone, Copy, Debug)]
struct Probe {
    serial: u32,
    at: Instant,
    /// The bytes sent up to its end.
    position: u64,
    /// When the next of them was sent.
    followed_at: Instant,
}

#[derive(Debug)]
pub(super) struct Prober {
    pub was_held_back: bool,
    position: u64,
    serial: u32,
    /// The latest probe that was answered, with the time of the answer.
    answered: Probe,
    /// The peer's count of bytes in that answer.
    arrived: Option<u32>,
    /// A probe and its repeats.
    pending: VecDeque<Probe>,
    next_at: Instant,
    patience: Duration,
    round_trip: Duration,
    is_known_to_answer: bool,
}

impl Prober {
    pub(super) fn new(is_ours: bool) -> Self {
        Self {
            was_held_back: false,
            position: 0,
            serial: 0,
            answered: Probe { serial: 0, at: Instant::ZERO, position: 0, followed_at: Instant::NEVER },
            arrived: None,
            pending: VecDeque::new(),
            next_at: Instant::ZERO,
            patience: if is_ours { OUR_PATIENCE } else { OTHERS_PATIENCE },
            round_trip: Duration::ZERO,
            is_known_to_answer: is_ours,
        }
    }

    pub(super) fn note_sent(&mut self, bytes: usize, now: Instant) {
        if bytes > 0 {
            self.position += bytes as u64;
            let latest = self.pending.back_mut().unwrap_or(&mut self.answered);
            latest.followed_at = latest.followed_at.min(now);
        }
    }

    fn unprobed(&self) -> u64 {
        self.position - self.pending.back().unwrap_or(&self.answered).position
    }

    fn has_news(&self) -> bool {
        self.unprobed() >= WORTH_A_PROBE || (self.was_held_back && self.unprobed() > 0)
    }

    fn is_wanted(&self) -> bool {
        self.has_news() || (1..=REPEATS).contains(&self.pending.len())
    }

    pub(super) fn is_due(&self, upcoming: usize, now: Instant) -> bool {
        let is_first = self.serial == 0 && self.position + upcoming as u64 >= WORTH_THE_FIRST;
        now >= self.next_at && (is_first || self.is_wanted())
    }

    /// When a probe may next be due, if nothing more is sent.
    pub(super) fn next_look(&self, now: Instant) -> Option<Instant> {
        // An answer can bring it forward.
        let may_advance = self.has_news() && !self.pending.is_empty() && self.pending.len() < MAX_PENDING;
        self.is_wanted().then(|| if may_advance { self.next_at.min(now + PAUSE) } else { self.next_at })
    }

    /// Whether the peer seems not to answer probes at all, in which case its silence means nothing.
    pub(super) fn is_ignored(&self) -> bool {
        !self.is_known_to_answer && self.pending.len() == MAX_PENDING
    }

    /// The rate at which we have gone on sending while probe after probe got no answer.
    pub(super) fn rate_into_silence(&self, now: Instant) -> Option<f64> {
        let is_overdue = self.pending.len() >= 2 && now >= self.pending[0].at + SILENCE + 2 * self.round_trip;
        let is_silent = !self.is_ignored() && is_overdue && self.unprobed() >= WORTH_A_PROBE;
        let latest = self.pending.back().filter(|_| is_silent)?;
        Some(self.unprobed() as f64 / (now - latest.followed_at).max(PAUSE).as_secs_f64())
    }

    /// Notes that a probe leaves now, and gives its number.
    pub(super) fn begin(&mut self, now: Instant) -> u32 {
        self.next_at = now
            + (self.patience * (1 << self.pending.len().saturating_sub(1))).min(LONGEST_PATIENCE.max(self.patience));
        if self.pending.len() == MAX_PENDING {
            let forgotten = self.pending.pop_front().map_or(Instant::NEVER, |probe| probe.followed_at);
            self.answered.followed_at = self.answered.followed_at.min(forgotten);
        }
        (self.serial, self.position) = (self.serial.wrapping_add(1), self.position + PROBE_LEN as u64);
        let probe = Probe { serial: self.serial, at: now, position: self.position, followed_at: Instant::NEVER };
        self.pending.push_back(probe);
        self.serial
    }

    /// Takes in an answer. One of ours reports the probe's number and the bytes that have arrived.
    pub(super) fn on_answer(&mut self, report: Option<(u32, u32)>, now: Instant) -> Option<Round> {
        let index = match report {
            Some((serial, _)) => self.pending.iter().position(|probe| probe.serial == serial)?,
            None => self.pending.len().checked_sub(1)?,
        };
        let (probe, first) = (self.pending[index], self.pending[0]);
        let is_exact = report.is_some() || index == 0;
        let followed_at = |probe: &Probe| probe.followed_at;
        let sent = (probe.position - self.answered.position) as f64;
        let counts = report.map(|(_, arrived)| arrived);
        // What a partition swallowed says nothing of the rate. Nor does a count that has started again.
        let arrived = counts.zip(self.arrived).map(|(new, old)| new.wrapping_sub(old).cast_signed());
        let round = Round {
            sent,
            arrived: arrived.filter(|&arrived| arrived >= 0 && probe.at < first.at + SILENCE).map(f64::from),
            began: self.pending.range(..index).map(followed_at).fold(self.answered.followed_at, Instant::min),
            previous_answer: self.answered.at,
            round_trip: now - probe.at,
            is_exact,
            was_held_back: std::mem::take(&mut self.was_held_back),
        };
        let followed_at = self.pending.range(index..).map(followed_at).fold(Instant::NEVER, Instant::min);
        (self.answered, self.arrived) = (Probe { at: now, followed_at, ..probe }, counts);
        (self.next_at, self.round_trip) = (now + PAUSE, round.round_trip);
        self.patience =
            if report.is_some() { OUR_PATIENCE + self.round_trip / 2 } else { OTHERS_PATIENCE + self.round_trip };
        self.pending.clear();
        self.is_known_to_answer = true;
        Some(round)
    }
}
