//! Puts a fragmented change back together (RTPS 2.5, 8.4.14.1).

use std::collections::BTreeMap;

use crate::payload::{Payload, PayloadBuffer};
use crate::rtps::Change;
use crate::rtps::wire::{DataFrag, Fragments, Malformed, NumberSet};
use crate::time::Timestamp;

/// A writer that has delivered half as much is believed when it states a size up to this, which holds a 4K image. Any
/// other sample gets fresh memory as its bytes really arrive.
const MAX_RESERVATION: usize = 32 << 20;
/// Up to this size a buffer comes from the pool, whose allocations cannot fail softly.
const SMALL_BUFFER: usize = 64 << 10;
/// Bounds the bookkeeping for a peer whose fragments are tiny.
const MAX_EARLY_PIECES: usize = 1 << 16;
/// What an assembly, and each early piece, costs beyond its bytes.
const OVERHEAD: usize = 512;
const PIECE_OVERHEAD: usize = 192;

#[derive(Debug)]
pub(super) struct Assembly {
    change: Change,
    fragments: Fragments,
    is_believed: bool,
    /// The sample up to its first hole. It has room for the early pieces too.
    head: PayloadBuffer,
    /// What has arrived beyond that hole, by offset, without overlap.
    early: BTreeMap<usize, Payload>,
    /// Whether nothing has arrived since this was set.
    pub is_idle: bool,
}

impl Assembly {
    /// `largest` is the largest sample that the writer has delivered.
    pub(super) fn new(fragments: Fragments, largest: usize) -> Self {
        let is_believed = fragments.sample_size <= MAX_RESERVATION.min(2 * largest);
        let (change, head, early, is_idle) = Default::default();
        Self { change, fragments, is_believed, head, early, is_idle }
    }

    pub(super) fn check(&self, frag: &DataFrag<'_>) -> Result<(), Malformed> {
        let is_same = frag.fragments == self.fragments;
        if is_same { Ok(()) } else { Err(Malformed("a sample's size or fragment size changed midway")) }
    }

    /// Whether `frag` starts with a fragment that is here already.
    pub(super) fn has(&self, frag: &DataFrag<'_>) -> bool {
        frag.offset < self.head.len() || self.early.contains_key(&frag.offset)
    }

    /// The memory that it takes with `frag` added, or as it is.
    pub(super) fn footprint(&self, frag: Option<&DataFrag<'_>>) -> usize {
        let Fragments { sample_size, fragment_size } = self.fragments;
        let early = frag.filter(|frag| frag.offset > self.head.len());
        let pieces = self.early.len() + early.map_or(0, |frag| frag.data.payload.len().div_ceil(fragment_size));
        let capacity = frag.map_or(self.head.capacity(), |frag| self.capacity_with(frag));
        OVERHEAD + capacity.min(sample_size) + pieces * (fragment_size.next_power_of_two() + PIECE_OVERHEAD)
    }

    fn capacity_with(&self, frag: &DataFrag<'_>) -> usize {
        let Fragments { sample_size, fragment_size } = self.fragments;
        let arrived = sample_size.min(self.head.len() + self.early.len() * fragment_size + frag.data.payload.len());
        if arrived <= self.head.capacity() {
            return self.head.capacity();
        }
        if self.is_believed { sample_size } else { sample_size.min(2 * arrived) }.next_power_of_two()
    }

    /// Makes room for `frag`, and says whether the system had the memory.
    pub(super) fn reserve(&mut self, frag: &DataFrag<'_>) -> bool {
        let (capacity, len) = (self.capacity_with(frag), self.head.len());
        if capacity > self.head.capacity() && (self.is_believed || capacity <= SMALL_BUFFER) {
            let former = std::mem::replace(&mut self.head, PayloadBuffer::with_capacity(capacity));
            self.head.extend_from_slice(&former);
        }
        capacity <= self.head.capacity() || self.head.try_reserve_exact(capacity - len).is_ok()
    }

    /// Drops the early pieces if that may make room for `frag`, which they wait for. Says whether it did.
    pub(super) fn make_way_for(&mut self, frag: &DataFrag<'_>) -> bool {
        frag.offset <= self.head.len() && !std::mem::take(&mut self.early).is_empty()
    }

    /// Adds fragments for which there is room, and returns the change if they were the last.
    pub(super) fn add(&mut self, frag: &DataFrag<'_>, time: Option<Timestamp>) -> Result<Option<Change>, Malformed> {
        self.is_idle = false;
        frag.data.describe(time, &mut self.change)?;
        if frag.offset <= self.head.len() {
            self.append(frag.offset, frag.data.payload);
        } else {
            self.keep_for_later(frag.offset, frag.data.payload);
        }
        while let Some(first) = self.early.first_entry().filter(|first| *first.key() <= self.head.len()) {
            let (offset, piece) = first.remove_entry();
            self.append(offset, &piece);
        }
        let complete = self.head.len() == self.fragments.sample_size;
        Ok(complete
            .then(|| Change { payload: std::mem::take(&mut self.head).freeze(), ..std::mem::take(&mut self.change) }))
    }

    fn append(&mut self, offset: usize, bytes: &[u8]) {
        let new = bytes.get(self.head.len() - offset..).unwrap_or_default();
        self.head.extend_from_slice(new);
    }

    fn keep_for_later(&mut self, offset: usize, bytes: &[u8]) {
        for (index, piece) in bytes.chunks(self.fragments.fragment_size).enumerate() {
            if self.early.len() < MAX_EARLY_PIECES {
                self.early
                    .entry(offset + index * self.fragments.fragment_size)
                    .or_insert_with(|| Payload::copy_of(piece));
            }
        }
    }

    /// The missing fragments up to number `last`, as many sets as they need.
    pub(super) fn missing(&self, last: u32) -> impl Iterator<Item = NumberSet> {
        let numbers = self.fragments.number_at(self.head.len())..=last.min(self.fragments.count());
        let mut present = self.early.keys().peekable();
        let is_missing =
            move |&number: &u32| present.next_if(|&&at| at == self.fragments.bytes_of(number).start).is_none();
        NumberSet::covering(numbers.filter(is_missing).map(i64::from))
    }
}
