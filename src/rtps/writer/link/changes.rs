//! Which repairs and new changes a link puts into a burst.

use std::ops::Range;

use super::{Link, Turn};
use crate::rtps::writer::Entry;
use crate::rtps::writer::burst::Burst;
use crate::rtps::writer::repairs::{Stamp, WHOLE};
use crate::rtps::{EntityId, SequenceNumber};

impl Link {
    pub(super) fn send_repairs(&mut self, burst: &mut Burst<'_, '_>, turn: &Turn<'_>) -> bool {
        let (stamp, counters) = (Stamp { at: turn.now, heartbeat: *turn.heartbeat_count }, turn.outbox.counters());
        let mut repaired = false;
        for reader in &mut self.readers {
            let mut gone_below = reader.start.max(turn.history.first()).max(self.skipped_to);
            while !burst.is_spent()
                && let Some((sequence, wanted)) = reader.repairs.pop()
            {
                let reprieved = self.reprieve.get(sequence, turn.now).filter(|_| sequence >= reader.start);
                // The heartbeat that follows tells the reader of what is gone.
                if reprieved.is_some() || sequence >= gone_below {
                    match reprieved.or_else(|| turn.history.next_from(sequence)) {
                        Some(entry) if entry.change.sequence == sequence && entry.is_for(reader.guid) => {
                            let rest = burst.change(reader.guid.entity, entry, wanted.clone());
                            reader.repairs.served(sequence, wanted, rest, stamp);
                        }
                        later => {
                            let later = later.map_or(0, |entry| entry.change.sequence.min(self.next));
                            let end = later.min(self.reprieve.first_from(sequence)).max(sequence + 1);
                            burst.gap(reader.guid.entity, sequence..end);
                            gone_below = gone_below.max(end);
                        }
                    }
                }
                (reader.wants_heartbeat, repaired) = (reader.reliable, true);
            }
            counters.dropped_requests.add(std::mem::take(&mut reader.repairs.dropped));
        }
        if !turn.writer.entity.is_builtin() {
            counters.resent.add(burst.pieces);
        }
        repaired
    }

    pub(super) fn send_changes(&mut self, burst: &mut Burst<'_, '_>, turn: &Turn<'_>, released: SequenceNumber) {
        let history = turn.history;
        if !burst.is_spent()
            && let Some((entry, rest)) = self.begun.take().map(|begun| *begun)
        {
            self.send_change(burst, turn, &entry, rest);
        }
        while self.next <= released && self.begun.is_none() && !burst.is_spent() {
            if self.next < history.first() || self.is_overrun {
                self.catch_up(burst, turn, released);
            }
            // A heartbeat tells of what was overwritten at the start of the history, and a gap of the rest.
            let (from, entry) = (self.next, history.next_from(self.next));
            self.next = entry.map_or(history.last() + 1, |entry| entry.change.sequence);
            if from < self.next {
                burst.gap(EntityId::UNKNOWN, from..self.next);
            }
            if let Some(entry) = entry {
                self.send_change(burst, turn, entry, WHOLE);
            }
        }
    }

    /// Passes over what the history has dropped. A slow path also passes over large samples that a newer one outdates.
    #[cold]
    fn catch_up(&mut self, burst: &Burst<'_, '_>, turn: &Turn<'_>, released: SequenceNumber) {
        let (retention, mut from) = (turn.history.retention(), self.next.max(turn.history.first()));
        // An instance, a request, a reply or a member of a coherent set stands for itself.
        let outdates =
            |entry: &Entry| burst.is_large(entry) && entry.only_reader().is_none() && entry.change.extras.is_none();
        self.is_overrun = retention.depth.is_some()
            && !retention.keyed
            && !retention.durable
            && turn.history.next_from(released).is_some_and(outdates)
            && self.pacer.is_limited();
        if self.is_overrun {
            from = from.max(released);
            self.skipped_to = from;
        }
        if !turn.writer.entity.is_builtin() {
            turn.outbox.counters().skipped.add((from - self.next).unsigned_abs());
        }
        self.next = from;
    }

    /// Keeps the large `entry`, which has just been sent, for repair even if the history replaces it.
    pub(in crate::rtps::writer) fn reprieve(&mut self, entry: &Entry, turn: &Turn<'_>) {
        let may_be_replaced = turn.history.retention().depth.is_some();
        if may_be_replaced && self.pacer.flow.is_some() && self.readers.iter().any(|reader| reader.reliable) {
            self.reprieve.add(entry, turn.now);
        }
    }

    #[inline]
    fn send_change(&mut self, burst: &mut Burst<'_, '_>, turn: &Turn<'_>, entry: &Entry, wanted: Range<u32>) {
        let addressee = match (entry.only_reader(), &self.readers[..]) {
            (None, [reader]) => Some(reader.guid.entity),
            (None, _) => Some(EntityId::UNKNOWN),
            (Some(only), readers) => {
                for other in readers.iter().filter(|reader| reader.guid != only && wanted == WHOLE) {
                    burst.gap(other.guid.entity, self.next..self.next + 1);
                }
                readers.iter().any(|reader| reader.guid == only).then_some(only.entity)
            }
        };
        match addressee.map(|reader| burst.change(reader, entry, wanted)) {
            Some(rest) if !rest.is_empty() => self.begun = Some(Box::new((entry.clone(), rest))),
            Some(_) if burst.is_large(entry) => {
                self.reprieve(entry, turn);
                self.next += 1;
            }
            _ => self.next += 1,
        }
    }
}
