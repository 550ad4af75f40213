//! Serves one participant's readers, at a cost that does not grow with the number of others.

use super::Writer;
use super::link::Turn;
use crate::rtps::{GuidPrefix, Outbox, SequenceNumber};
use crate::time::Instant;

impl Writer {
    /// Like [`Self::transmit`] for the readers of `peer` alone, and frees nothing. Returns when to call it again, which
    /// is not before `retry_from` unless there is more to send.
    pub(crate) fn transmit_to(
        &mut self,
        peer: GuidPrefix,
        now: Instant,
        retry_from: Instant,
        outbox: &dyn Outbox,
    ) -> Instant {
        let mut deadline = Instant::NEVER;
        let mut turn =
            Turn { writer: self.guid, history: &self.history, heartbeat_count: &mut self.heartbeat_count, now, outbox };
        self.links.for_each_to(peer, |link| {
            link.transmit(&mut turn, self.released);
            let earliest = if link.backlog_due(self.released).is_some() { now } else { retry_from };
            deadline = deadline.min(link.deadline(self.released).max(earliest));
        });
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
