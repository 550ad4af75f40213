//! What a writer knows of one remote reader (RTPS 2.5, 8.4.7.5).

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use crate::rtps::wire::AckNack;
use crate::rtps::{Guid, Route, SequenceNumber};
use crate::time::Instant;

/// A reader that has not answered by now may have refused the match, and stops holding the history back.
const PATIENCE_FOR_FIRST_ANSWER: Duration = Duration::from_secs(3);
const MAX_REQUESTS: usize = 4096;

/// A remote reader, as matching describes it to the writer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RemoteReader {
    pub guid: Guid,
    pub route: Route,
    pub reliable: bool,
    /// Whether it wants the changes written before the match.
    pub durable: bool,
    pub wants_variant: bool,
}

/// A change and a fragment number within it.
type Position = (SequenceNumber, u32);

/// Every fragment of a change, or the change itself if it has none.
pub(super) const WHOLE: Range<u32> = 1..u32::MAX;

#[derive(Debug)]
pub(super) struct ReaderProxy {
    pub guid: Guid,
    pub reliable: bool,
    pub durable: bool,
    /// The first change that concerns it.
    pub start: SequenceNumber,
    /// It has every change below this.
    pub acknowledged: SequenceNumber,
    /// Whether it has answered a heartbeat, which proves that it has matched us too.
    pub confirmed: bool,
    pub wants_heartbeat: bool,
    matched_at: Instant,
    greetings: u8,
    last_count: Option<u32>,
    /// The start of each run of requested fragments, and the fragment number at which it ends.
    requests: BTreeMap<Position, u32>,
    /// Requests below `repaired_to` were made before the repair could arrive, until `round_ends`.
    repaired_to: Position,
    round_ends: Instant,
}

impl ReaderProxy {
    pub(super) fn new(reader: &RemoteReader, start: SequenceNumber, now: Instant) -> Self {
        Self {
            guid: reader.guid,
            reliable: reader.reliable,
            durable: reader.durable,
            start,
            acknowledged: start,
            confirmed: !reader.reliable,
            wants_heartbeat: reader.reliable,
            matched_at: now,
            greetings: 0,
            last_count: None,
            requests: BTreeMap::new(),
            repaired_to: (0, 0),
            round_ends: Instant::ZERO,
        }
    }

    /// Whether the writer must keep what this reader has not acknowledged.
    pub(super) fn holds_history(&self, now: Instant) -> bool {
        // A built-in reader refuses no match, so its silence is loss.
        self.reliable
            && (self.confirmed || self.guid.entity.is_builtin() || now < self.matched_at + PATIENCE_FOR_FIRST_ANSWER)
    }

    /// Whether it has yet to confirm the match or a change below `sent`.
    pub(super) fn owes_answer(&self, sent: SequenceNumber) -> bool {
        self.reliable && (!self.confirmed || self.acknowledged < sent)
    }

    /// Takes in an ACKNACK, given that the changes below `sent` have gone out. Says whether it showed progress.
    pub(super) fn on_acknack(&mut self, acknack: &AckNack, sent: SequenceNumber, now: Instant) -> bool {
        // Only a repeat is ignored: a reader that forgot us starts counting again, and a late ACKNACK does no harm.
        if self.last_count.replace(acknack.count) == Some(acknack.count) {
            return false;
        }
        let before = (self.confirmed, self.acknowledged);
        let base = acknack.missing.base();
        let asks_for_heartbeat = !acknack.is_final && acknack.missing.is_empty();
        self.greetings = self.greetings.saturating_add(asks_for_heartbeat.into());
        // A greeting is sent unprompted. Counting a few as an answer ends the exchange with a peer that never sets the flag.
        self.confirmed |= !asks_for_heartbeat || base > 1 || self.greetings > 3;
        self.acknowledged = self.acknowledged.max(base.min(sent));
        self.wants_heartbeat |= asks_for_heartbeat || (self.confirmed != before.0 && self.acknowledged < sent);
        for sequence in acknack.missing.iter().filter(|&sequence| sequence < sent) {
            self.request(sequence, WHOLE, now);
        }
        before != (self.confirmed, self.acknowledged)
    }

    /// Queues a repair, unless the same one is still on its way.
    pub(super) fn request(&mut self, sequence: SequenceNumber, fragments: Range<u32>, now: Instant) {
        let position = (sequence, fragments.start);
        if (now >= self.round_ends || position >= self.repaired_to) && self.requests.len() < MAX_REQUESTS {
            self.requests.insert(position, fragments.end);
        }
    }

    pub(super) fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    pub(super) fn next_request(&mut self) -> Option<(SequenceNumber, Range<u32>)> {
        self.requests.pop_first().map(|((sequence, start), end)| (sequence, start..end))
    }

    /// Notes that a request was served up to `rest`, which stays queued. The repair takes `round_trip` to show.
    pub(super) fn served(&mut self, sequence: SequenceNumber, rest: Range<u32>, now: Instant, round_trip: Duration) {
        if now >= self.round_ends {
            (self.repaired_to, self.round_ends) = ((0, 0), now + round_trip / 2);
        }
        self.repaired_to = self.repaired_to.max((sequence, rest.start));
        if !rest.is_empty() {
            self.requests.insert((sequence, rest.start), rest.end);
        }
    }
}
