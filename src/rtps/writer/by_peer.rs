//! Serves one participant's readers, at a cost that does not grow with the number of others.

use std::ops::Range;

use super::Writer;
use super::link::Turn;
use crate::rtps::{GuidPrefix, Outbox, SequenceNumber};
use crate::time::Instant;

impl Writer {
    /// Where the links to `peer` are, or would be. Links are in the order of their participants.
    pub(super) fn links_to(&self, peer: GuidPrefix) -> Range<usize> {
        let start = self.links.partition_point(|link| link.route.participant < peer);
        start..start + self.links[start..].iter().take_while(|link| link.route.participant == peer).count()
    }

    /// Like [`Self::transmit`] for the readers of `peer` alone, and frees nothing. Returns when to call it again, which
    /// is not before `retry_from` unless there is more to send.
    pub(crate) fn transmit_to(
        &mut self,
        peer: GuidPrefix,
        now: Instant,
        retry_from: Instant,
        outbox: &dyn Outbox,
    ) -> Instant {
        let (links, mut deadline) = (self.links_to(peer), Instant::NEVER);
        let mut turn =
            Turn { writer: self.guid, history: &self.history, heartbeat_count: &mut self.heartbeat_count, now, outbox };
        for link in &mut self.links[links] {
            link.transmit(&mut turn, self.released);
            let earliest = if link.backlog_due(self.released).is_some() { now } else { retry_from };
            deadline = deadline.min(link.deadline(self.released).max(earliest));
        }
        deadline
    }

    /// Does what [`Self::transmit`] would after a change to the readers of `peer` alone. Returns when to call that for them.
    pub(crate) fn transmit_for(&mut self, peer: GuidPrefix, now: Instant, outbox: &dyn Outbox) -> Instant {
        // Only freeing a change takes a look at the other readers.
        let retention = self.history.retention();
        if self.history.is_empty() || (retention.durable && !retention.keyed) {
            return self.transmit_to(peer, now, now, outbox);
        }
        self.transmit(now, outbox);
        self.deadline()
    }

    /// Frees what nobody needs any more, as if every reader had the changes below `overdue`.
    pub(crate) fn settle(&mut self, overdue: SequenceNumber, now: Instant) {
        self.history.settle(self.frontier(now).max(overdue));
    }
}
