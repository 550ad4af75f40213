//! Puts one writer's changes in order: holds the early ones, skips what will never come, and hands on the rest.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Sink;
use super::assembly::Assembly;
use super::budget::{Budget, Claim};
use super::range_set::RangeSet;
use crate::rtps::wire::{DataFrag, Malformed, NumberSet};
use crate::rtps::{Change, Guid, MAX_SAMPLE_SIZE, SequenceNumber};
use crate::time::Timestamp;

/// What is held beyond the next change in order. More is dropped, and asked for again later.
const MAX_EARLY_BYTES: usize = 32 << 20;
/// What a held change costs beyond its payload.
const HELD_OVERHEAD: usize = 256;
/// Best effort repairs nothing, so only reordering can complete an older partial sample.
const MAX_BEST_EFFORT_PARTIALS: usize = 3;

#[derive(Debug)]
enum Held {
    Whole(Change),
    Partial(Box<Assembly>),
}

#[derive(Debug)]
pub(super) struct Stream {
    writer: Guid,
    reliable: bool,
    budget: Arc<Budget>,
    /// Every change below this has been handed on or skipped.
    next: SequenceNumber,
    /// The last change that was handed on, or 0.
    delivered: SequenceNumber,
    /// The writer no longer has what is below this.
    available_from: SequenceNumber,
    /// Whether the stream's start is known. What is skipped before that was never ours to lose.
    started: bool,
    irrelevant: RangeSet,
    held: BTreeMap<SequenceNumber, (Held, Claim)>,
    held_bytes: usize,
}

impl Stream {
    pub(super) fn new(writer: Guid, reliable: bool, delivered: SequenceNumber, budget: Arc<Budget>) -> Self {
        let (irrelevant, held) = Default::default();
        Self {
            writer,
            reliable,
            budget,
            next: delivered + 1,
            delivered,
            available_from: 1,
            started: false,
            irrelevant,
            held,
            held_bytes: 0,
        }
    }

    pub(super) fn delivered(&self) -> SequenceNumber {
        self.delivered
    }

    pub(super) fn next(&self) -> SequenceNumber {
        self.next
    }

    /// Whether the next change is here but the sink has no room for it.
    #[inline]
    pub(super) fn is_blocked(&self) -> bool {
        matches!(self.held.first_key_value(), Some((&first, (Held::Whole(_), _))) if first == self.next)
    }

    #[inline]
    pub(super) fn on_change(&mut self, change: &mut Change, sink: &mut impl Sink) {
        let sequence = change.sequence;
        if sequence < self.next {
            return;
        }
        if !self.reliable {
            self.available_from = sequence;
            self.advance(sink);
        }
        if sequence == self.next && !self.is_blocked() {
            let is_taken = sink.offer(self.writer, change);
            if is_taken || !self.reliable {
                if !is_taken {
                    sink.lost(self.writer, 1);
                }
                (self.delivered, self.next, self.started) = (sequence, sequence + 1, true);
                if !self.held.is_empty() || !self.irrelevant.is_empty() {
                    self.advance(sink);
                }
                return;
            }
        }
        if !matches!(self.held.get(&sequence), Some((Held::Whole(_), _))) {
            self.release(sequence);
            self.hold(sequence, change.payload.len(), || Held::Whole(std::mem::take(change)));
        }
    }

    pub(super) fn on_fragments(
        &mut self,
        frag: &DataFrag<'_>,
        time: Option<Timestamp>,
        sink: &mut impl Sink,
    ) -> Result<(), Malformed> {
        let sequence = frag.data.sequence;
        if sequence < self.next || self.irrelevant.end_of(sequence).is_some() {
            return Ok(());
        }
        if frag.fragments.sample_size > MAX_SAMPLE_SIZE {
            self.refuse(sequence, sink);
            return Err(Malformed("a sample is larger than the limit of 256 MiB"));
        }
        if !self.held.contains_key(&sequence) {
            if !self.reliable && self.held.len() >= MAX_BEST_EFFORT_PARTIALS {
                self.release(*self.held.keys().next().expect("not empty"));
            }
            self.hold(sequence, frag.fragments.sample_size, || Held::Partial(Box::new(Assembly::new(frag.fragments))));
        }
        if let Some((Held::Partial(assembly), _)) = self.held.get_mut(&sequence)
            && let Some(mut change) = assembly.add(frag, time)?
        {
            self.release(sequence);
            self.on_change(&mut change, sink);
        }
        Ok(())
    }

    /// Passes over a change that we cannot accept, so that later ones still arrive.
    pub(super) fn refuse(&mut self, sequence: SequenceNumber, sink: &mut impl Sink) {
        if sequence >= self.next && self.irrelevant.end_of(sequence).is_none() {
            sink.lost(self.writer, 1);
            self.skip(sequence..sequence + 1);
            self.advance(sink);
        }
    }

    /// Marks changes as not meant for us. Follow with [`Self::advance`].
    pub(super) fn skip(&mut self, range: Range<SequenceNumber>) {
        self.irrelevant.insert(range.start.max(self.next)..range.end);
    }

    /// The writer holds nothing below `first`.
    pub(super) fn set_available_from(&mut self, first: SequenceNumber, sink: &mut impl Sink) {
        self.available_from = self.available_from.max(first);
        self.advance(sink);
        self.started = true;
    }

    /// Hands on all that is in order, for as long as the sink has room.
    pub(super) fn advance(&mut self, sink: &mut impl Sink) {
        loop {
            while self.held.first_key_value().is_some_and(|(&first, _)| first < self.next) {
                self.release(*self.held.keys().next().expect("not empty"));
            }
            if self.is_blocked() {
                let Some((Held::Whole(mut change), claim)) = self.held.remove(&self.next) else {
                    unreachable!("blocked on a whole change")
                };
                if !sink.offer(self.writer, &mut change) {
                    self.held.insert(self.next, (Held::Whole(change), claim));
                    break;
                }
                self.held_bytes -= claim.bytes;
                (self.delivered, self.next) = (self.next, self.next + 1);
            } else if let Some(end) = self.irrelevant.end_of(self.next) {
                self.next = self.first_whole_below(end);
            } else if self.next < self.available_from {
                let resumes_at = self.first_whole_below(self.available_from);
                if self.started {
                    sink.lost(self.writer, (resumes_at - self.next).unsigned_abs());
                }
                self.next = resumes_at;
            } else {
                break;
            }
        }
        self.irrelevant.forget_below(self.next);
    }

    /// A skip never passes over a change that has arrived.
    fn first_whole_below(&self, end: SequenceNumber) -> SequenceNumber {
        self.held
            .range(..end)
            .find(|(_, (held, _))| matches!(held, Held::Whole(_)))
            .map_or(end, |(&sequence, _)| sequence)
    }

    fn hold(&mut self, sequence: SequenceNumber, len: usize, held: impl FnOnce() -> Held) {
        let bytes = len + HELD_OVERHEAD;
        let is_next = sequence == self.next || !self.reliable;
        if !is_next && self.held_bytes > 0 && self.held_bytes + bytes > MAX_EARLY_BYTES {
            return;
        }
        let mut claim = self.budget.claim(bytes);
        // Later changes must not crowd out the one that they are waiting for.
        while claim.is_none()
            && is_next
            && let Some((&latest, _)) = self.held.last_key_value()
        {
            self.release(latest);
            claim = self.budget.claim(bytes);
        }
        if let Some(claim) = claim {
            self.held_bytes += bytes;
            self.held.insert(sequence, (held(), claim));
        }
    }

    fn release(&mut self, sequence: SequenceNumber) {
        if let Some((_, claim)) = self.held.remove(&sequence) {
            self.held_bytes -= claim.bytes;
        }
    }

    /// The changes up to `last` of which nothing has arrived, as far as one ACKNACK reaches.
    pub(super) fn missing(&self, last: SequenceNumber) -> NumberSet {
        // Asking for what there is no room to keep would only have it sent again and again.
        let has_room = !self.is_blocked() && self.held_bytes < MAX_EARLY_BYTES / 2;
        let reach = if has_room { NumberSet::SPAN } else { 1 };
        let is_missing = |sequence: &SequenceNumber| {
            !self.held.contains_key(sequence) && self.irrelevant.end_of(*sequence).is_none()
        };
        NumberSet::new(self.next, (self.next..=last.min(self.next + reach - 1)).filter(is_missing))
    }

    /// The partial changes in `range`, each with sets of its missing fragments up to `last_fragment`.
    pub(super) fn missing_fragments(
        &self,
        range: Range<SequenceNumber>,
        last_fragment: u32,
    ) -> impl Iterator<Item = (SequenceNumber, NumberSet)> {
        let partials =
            self.held.range(range.start..range.end.max(range.start)).filter_map(|(&sequence, (held, _))| match held {
                Held::Partial(assembly) => Some((sequence, assembly)),
                Held::Whole(_) => None,
            });
        partials.flat_map(move |(sequence, assembly)| assembly.missing(last_fragment).map(move |set| (sequence, set)))
    }
}
