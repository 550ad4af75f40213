//! Sequence numbers stored as ranges, so that cost does not depend on how wide a peer says a gap is.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::rtps::SequenceNumber;

/// Further ranges are ignored. The writer repeats them once the reader gets there.
const MAX_RANGES: usize = 4096;

/// Disjoint ranges that do not touch, as start and end.
#[derive(Debug, Default)]
pub(super) struct RangeSet(BTreeMap<SequenceNumber, SequenceNumber>);

impl RangeSet {
    pub(super) fn insert(&mut self, Range { mut start, mut end }: Range<SequenceNumber>) {
        if start >= end {
            return;
        }
        while let Some((&other_start, &other_end)) = self.0.range(..=end).next_back().filter(|(_, end)| **end >= start)
        {
            self.0.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.0.insert(start, end);
        if self.0.len() > MAX_RANGES {
            self.0.pop_last();
        }
    }

    /// The end of the range that holds `sequence`.
    pub(super) fn end_of(&self, sequence: SequenceNumber) -> Option<SequenceNumber> {
        self.0.range(..=sequence).next_back().map(|(_, &end)| end).filter(|&end| end > sequence)
    }

    pub(super) fn forget_below(&mut self, sequence: SequenceNumber) {
        while let Some(first) = self.0.first_entry().filter(|first| *first.get() <= sequence) {
            first.remove();
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
