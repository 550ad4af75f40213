//! Puts a fragmented change back together (RTPS 2.5, 8.4.14.1).

use std::collections::BTreeMap;

use crate::payload::{Payload, PayloadBuffer};
use crate::rtps::Change;
use crate::rtps::wire::{DataFrag, Fragments, Malformed, NumberSet};
use crate::time::Timestamp;

/// What a first fragment can make us reserve. A larger sample grows as its bytes really arrive.
const MAX_RESERVATION: usize = 16 << 20;
/// Bounds the bookkeeping for a peer whose fragments are tiny.
const MAX_EARLY_PIECES: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Assembly {
    change: Change,
    fragments: Fragments,
    /// The sample up to its first hole.
    head: PayloadBuffer,
    /// What has arrived beyond that hole, by offset, without overlap.
    early: BTreeMap<usize, Payload>,
}

impl Assembly {
    pub(super) fn new(fragments: Fragments) -> Self {
        let head = PayloadBuffer::with_capacity(fragments.sample_size.min(MAX_RESERVATION));
        Self { change: Change::default(), fragments, head, early: BTreeMap::new() }
    }

    /// Adds fragments, and returns the change if they were the last.
    pub(super) fn add(&mut self, frag: &DataFrag<'_>, time: Option<Timestamp>) -> Result<Option<Change>, Malformed> {
        if frag.fragments != self.fragments {
            return Err(Malformed("a sample's size or fragment size changed midway"));
        }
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
        let is_missing = |&number: &u32| !self.early.contains_key(&self.fragments.bytes_of(number).start);
        let mut missing = numbers.filter(is_missing).map(i64::from).peekable();
        std::iter::from_fn(move || {
            let base = *missing.peek()?;
            Some(NumberSet::new(
                base,
                std::iter::from_fn(|| missing.next_if(|&number| number < base + NumberSet::SPAN)),
            ))
        })
    }
}
