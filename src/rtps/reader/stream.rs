//! Puts one writer's changes in order: holds the early ones, skips what will never come, and hands on the rest.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Sink;
use super::assembly::Assembly;
use super::budget::{Budget, Claim, Priority};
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

/// What a stream has dropped, until it is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Dropped {
    pub duplicates: u16,
    pub for_room: u16,
    pub partial: u32,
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
    /// The size of the largest sample that has been reassembled.
    largest: usize,
    pub dropped: Dropped,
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
            largest: 0,
            dropped: Dropped::default(),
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
            self.dropped.duplicates = 1;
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
        if matches!(self.held.get(&sequence), Some((Held::Whole(_), _))) {
            self.dropped.duplicates = 1;
            return;
        }
        self.release(sequence);
        let mut claim = self.budget.claim();
        if self.resize(sequence, &mut claim, change.payload.len() + HELD_OVERHEAD) {
            self.held.insert(sequence, (Held::Whole(std::mem::take(change)), claim));
        } else {
            self.dropped.for_room = 1;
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
            self.dropped.duplicates = 1;
            return Ok(());
        }
        if frag.fragments.sample_size > MAX_SAMPLE_SIZE {
            self.refuse(sequence, sink);
            return Err(Malformed("a sample is larger than the limit of 256 MiB"));
        }
        // Most fragments fit the room that their assembly already has.
        let has_room = match self.held.get(&sequence) {
            Some((Held::Partial(assembly), claim)) => {
                assembly.check(frag)?;
                self.dropped.duplicates = assembly.has(frag).into();
                assembly.footprint(Some(frag)) <= claim.bytes()
            }
            Some((Held::Whole(_), _)) => {
                self.dropped.duplicates = 1;
                return Ok(());
            }
            None => false,
        };
        if (has_room || self.claim_room_for(frag))
            && let Some((Held::Partial(assembly), claim)) = self.held.get_mut(&sequence)
            && assembly.reserve(frag)
        {
            if let Some(mut change) = assembly.add(frag, time)? {
                self.largest = self.largest.max(frag.fragments.sample_size);
                self.release(sequence);
                self.on_change(&mut change, sink);
            } else if let Some(freed @ 1..) = claim.bytes().checked_sub(assembly.footprint(None)) {
                claim.shrink_by(freed);
                self.held_bytes -= freed;
            }
        } else {
            self.dropped.for_room = 1;
        }
        Ok(())
    }

    /// Starts the assembly of `frag` if there is none, and says whether the budget covers it with `frag` added.
    fn claim_room_for(&mut self, frag: &DataFrag<'_>) -> bool {
        let sequence = frag.data.sequence;
        let (mut assembly, mut claim) = match self.held.remove(&sequence) {
            Some((Held::Partial(assembly), claim)) => (assembly, claim),
            _ => (Box::new(Assembly::new(frag.fragments, self.largest)), self.budget.claim()),
        };
        if !self.reliable
            && self.held.len() >= MAX_BEST_EFFORT_PARTIALS
            && let Some((&oldest, _)) = self.held.first_key_value()
        {
            // A straggler must not push out a newer sample.
            if sequence < oldest {
                return false;
            }
            self.abandon(oldest);
        }
        let has_room = self.resize(sequence, &mut claim, assembly.footprint(Some(frag)))
            || (sequence == self.next
                && assembly.make_way_for(frag)
                && self.resize(sequence, &mut claim, assembly.footprint(Some(frag))));
        if claim.bytes() > 0 {
            self.held.insert(sequence, (Held::Partial(assembly), claim));
        }
        has_room
    }

    /// Drops the partial samples that have got nothing since the last call, and says whether any are left.
    pub(super) fn expire_partials(&mut self) -> bool {
        let idle = self.held.iter_mut().filter_map(|(&sequence, (held, _))| match held {
            Held::Partial(assembly) => std::mem::replace(&mut assembly.is_idle, true).then_some(sequence),
            Held::Whole(_) => None,
        });
        idle.collect::<Vec<_>>().into_iter().for_each(|sequence| self.abandon(sequence));
        self.held.values().any(|(held, _)| matches!(held, Held::Partial(_)))
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// The newest change of which anything has arrived.
    pub(super) fn newest(&self) -> SequenceNumber {
        self.held.last_key_value().map_or(self.next - 1, |(&sequence, _)| sequence)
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
                self.abandon(*self.held.keys().next().expect("not empty"));
            }
            if self.is_blocked() {
                let Some((Held::Whole(mut change), claim)) = self.held.remove(&self.next) else {
                    unreachable!("blocked on a whole change")
                };
                if !sink.offer(self.writer, &mut change) {
                    self.held.insert(self.next, (Held::Whole(change), claim));
                    break;
                }
                self.held_bytes -= claim.bytes();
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

    /// Has `claim`, which is for the change `sequence` and not among the held, cover `bytes`. Says whether it does.
    fn resize(&mut self, sequence: SequenceNumber, claim: &mut Claim, bytes: usize) -> bool {
        let (is_next, former) = (sequence == self.next || !self.reliable, claim.bytes());
        if !is_next && self.early_bytes() > former && self.early_bytes() - former + bytes > MAX_EARLY_BYTES {
            return false;
        }
        let priority = match (sequence == self.next, self.delivered > 0) {
            (true, true) => Priority::Proven,
            (true, false) => Priority::Next,
            (false, true) if !self.reliable => Priority::Proven,
            (false, _) => Priority::Early,
        };
        while !claim.resize(bytes, priority) {
            // Later changes must not crowd out the one that they are waiting for.
            let Some((&latest, _)) = self.held.last_key_value().filter(|_| is_next) else { return false };
            self.release(latest);
            self.dropped.for_room = 1;
        }
        self.held_bytes = self.held_bytes - former + bytes;
        true
    }

    fn early_bytes(&self) -> usize {
        self.held_bytes - self.held.get(&self.next).map_or(0, |(_, claim)| claim.bytes())
    }

    /// Drops what is held of a change that will never be whole.
    fn abandon(&mut self, sequence: SequenceNumber) {
        self.dropped.partial += u32::from(matches!(self.held.get(&sequence), Some((Held::Partial(_), _))));
        self.release(sequence);
    }

    fn release(&mut self, sequence: SequenceNumber) {
        if let Some((_, claim)) = self.held.remove(&sequence) {
            self.held_bytes -= claim.bytes();
        }
    }

    /// The changes up to `last` that are worth asking for now, `reach` of them at most.
    pub(super) fn wanted(&self, last: SequenceNumber, reach: i64) -> Range<SequenceNumber> {
        // Asking for what there is no room to keep would only have it sent again and again.
        let has_room = !self.is_blocked() && self.early_bytes() < MAX_EARLY_BYTES / 4 * 3;
        self.next..(last + 1).clamp(self.next, self.next + if has_room { reach } else { 1 })
    }

    /// The changes in `range` of which nothing has arrived.
    pub(super) fn missing(&self, range: Range<SequenceNumber>) -> impl Iterator<Item = SequenceNumber> {
        let mut held = self.held.range(range.clone()).map(|(sequence, _)| sequence).peekable();
        range.filter(move |sequence| {
            held.next_if(|&held| held == sequence).is_none() && self.irrelevant.end_of(*sequence).is_none()
        })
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
