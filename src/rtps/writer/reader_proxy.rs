//! What a writer knows of one remote reader (RTPS 2.5, 8.4.7.5).

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::repairs::{Repairs, WHOLE};
use crate::rtps::flow::Flow;
use crate::rtps::wire::AckNack;
use crate::rtps::{Guid, Route, SequenceNumber};
use crate::time::Instant;

/// A reader that has not answered by now may have refused the match, and stops holding the history back.
const PATIENCE_FOR_FIRST_ANSWER: Duration = Duration::from_secs(3);

/// A remote reader, as matching describes it to the writer.
#[derive(Clone, Debug)]
pub(crate) struct RemoteReader {
    pub guid: Guid,
    pub route: Route,
    pub reliable: bool,
    /// Whether it wants the changes written before the match.
    pub durable: bool,
    pub wants_variant: bool,
    /// The path that it shares with its participant's other readers, if that leaves this host.
    pub flow: Option<Arc<Flow>>,
    /// The multicast group on which it may be sent changes.
    pub group: Option<SocketAddr>,
    /// How much later than usual its first answers may come.
    pub patience: Duration,
}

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
    pub repairs: Repairs,
    /// Whether it says which heartbeat it answers.
    echoes: bool,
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
            repairs: Repairs::default(),
            echoes: false,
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
    pub(super) fn on_acknack(&mut self, acknack: &AckNack, sent: SequenceNumber) -> bool {
        // Only a repeat is ignored: a reader that forgot us starts counting again, and a late ACKNACK does no harm.
        if self.last_count.replace(acknack.count) == Some(acknack.count) {
            return false;
        }
        for sequence in acknack.missing.iter().take_while(|&sequence| sequence < sent) {
            self.repairs.request(sequence, WHOLE);
        }
        if acknack.continues {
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
        self.repairs.acknowledge(base);
        before != (self.confirmed, self.acknowledged)
    }

    /// Works out which repairs the reader could have seen when it made its request. Only those can be lost.
    pub(super) fn settle_repairs(&mut self, echo: Option<u32>, now: Instant, round_trip: Duration) {
        self.echoes |= echo.is_some();
        match echo {
            Some(seen) => self.repairs.settle(|sent| seen.wrapping_sub(sent.heartbeat).cast_signed() > 0),
            None if self.echoes => {}
            None => self.repairs.settle(|sent| now >= sent.at + round_trip / 2),
        }
    }
}
