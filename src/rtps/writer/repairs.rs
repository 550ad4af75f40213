//! What one reader has asked for, and which repairs are still on their way to it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::rtps::SequenceNumber;
use crate::time::Instant;

/// Twice the default window. The reader repeats further requests.
const MAX_REQUESTS: usize = 16_384;

/// Every fragment of a change, or the change itself if it has none.
pub(super) const WHOLE: Range<u32> = 1..u32::MAX;

/// A change and a fragment number within it.
type Position = (SequenceNumber, u32);

/// When a repair was sent, by the clock and by the count of the last heartbeat before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp {
    pub at: Instant,
    pub heartbeat: u32,
}

/// Both maps go from the start of a run of fragments to the number at which it ends.
#[derive(Debug, Default)]
pub(super) struct Repairs {
    queued: BTreeMap<Position, u32>,
    under_way: BTreeMap<Position, (u32, Stamp)>,
    /// Requests that found the queue full, until they are counted.
    pub dropped: u64,
}

impl Repairs {
    /// Queues a repair, unless the same one is queued or was sent too late for the reader to have seen it.
    pub(super) fn request(&mut self, sequence: SequenceNumber, fragments: Range<u32>) {
        let up_to_it = (sequence, 0)..=(sequence, fragments.start);
        let sent_to = self.under_way.range(up_to_it.clone()).next_back().map_or(0, |(_, (end, _))| *end);
        if fragments.start < sent_to || self.queued.range(up_to_it).next_back().is_some_and(|it| fragments.end <= *it.1)
        {
            return;
        }
        if self.queued.len() < MAX_REQUESTS {
            self.queued.insert((sequence, fragments.start), fragments.end);
        } else {
            self.dropped += 1;
        }
    }

    /// The reader has all below `sequence`.
    pub(super) fn acknowledge(&mut self, sequence: SequenceNumber) {
        while let Some(first) = self.queued.first_entry().filter(|first| first.key().0 < sequence) {
            first.remove();
        }
        while let Some(first) = self.under_way.first_entry().filter(|first| first.key().0 < sequence) {
            first.remove();
        }
    }

    /// The repairs that `are_over` have arrived or are lost, so a request for one is now a new one.
    pub(super) fn settle(&mut self, are_over: impl Fn(Stamp) -> bool) {
        self.under_way.retain(|_, (_, stamp)| !are_over(*stamp));
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }

    pub(super) fn pop(&mut self) -> Option<(SequenceNumber, Range<u32>)> {
        self.queued.pop_first().map(|((sequence, start), end)| (sequence, start..end))
    }

    /// Notes that the `wanted` fragments were sent up to `rest`, which stays queued.
    pub(super) fn served(&mut self, sequence: SequenceNumber, wanted: Range<u32>, rest: Range<u32>, stamp: Stamp) {
        if self.under_way.len() < MAX_REQUESTS {
            self.under_way.insert((sequence, wanted.start), (rest.start, stamp));
        }
        if !rest.is_empty() {
            self.queued.insert((sequence, rest.start), rest.end);
        }
    }
}
