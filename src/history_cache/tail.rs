//! The newest samples, for as long as none of them is news about its instance and no depth or limit is near.
//!
//! Most samples are taken in order soon after they come, and never need to be linked into two queues or counted in the
//! census. So they wait here, behind all that are linked. Each is unread, of a live instance that has been seen, and
//! from a writer that has registered it. Whatever could change that links them in first.

use std::mem;
use std::time::Duration;

use super::arena::Id;
use super::queue::Content;
use super::select::describe;
use super::state::{Combinations, combination};
use super::{CachedSample, HistoryCache, InstanceState, SampleInfo, SampleState, Source, ViewState};
use crate::cdr::{KeyHash, PayloadKind};
use crate::payload::Payload;
use crate::rtps::{Change, ChangeKind, Extras, Guid, SequenceNumber};
use crate::time::{Instant, Now, Timestamp};

/// Room for more samples than this is freed once they have gone.
const KEPT_CAPACITY: usize = 8192;

pub(super) struct Waiting {
    pub payload: Payload,
    instance: Id,
    pub writer: Guid,
    sequence: SequenceNumber,
    source_time: Timestamp,
    reception_time: Timestamp,
    extras: Option<Box<Extras>>,
}

impl HistoryCache {
    /// Stores `change` in the tail if it can go there, and says whether it did.
    #[inline(always)]
    pub(super) fn append(&mut self, source: &Source, key: KeyHash, change: &mut Change, now: Now) -> bool {
        let bytes = self.bytes + change.payload.size();
        let has_room = self.len() < self.rules.plain_room && bytes <= self.rules.limits.bytes;
        if !has_room || change.kind != ChangeKind::Alive || source.lifespan != Duration::MAX {
            return false;
        }
        let Some(instance) = self.find(key).filter(|&id| self.instances[id].expects(source.guid)) else { return false };
        (self.bytes, self.arrivals) = (bytes, self.arrivals + 1);
        self.tail.push_back(Waiting {
            payload: mem::take(&mut change.payload),
            instance,
            writer: source.guid,
            sequence: change.sequence,
            source_time: change.source_time.unwrap_or(now.wall),
            reception_time: now.wall,
            extras: change.extras.take(),
        });
        true
    }

    pub(super) fn link_tail(&mut self) {
        // Each is counted again as it is linked.
        self.arrivals -= self.tail.len() as u64;
        while let Some(Waiting { payload, instance, writer, sequence, source_time, reception_time, extras }) =
            self.pop_tail()
        {
            let expires = Instant::NEVER;
            self.push_sample(
                instance,
                Content { payload, writer, sequence, source_time, reception_time, expires, extras },
            );
            self.settle(instance);
        }
    }

    #[inline(always)]
    pub(super) fn pop_tail(&mut self) -> Option<Waiting> {
        if self.tail.len() == 1 && self.tail.capacity() > KEPT_CAPACITY {
            self.tail.shrink_to(KEPT_CAPACITY);
        }
        self.bytes -= self.tail.front()?.payload.size();
        self.tail.pop_front()
    }

    pub(super) fn combinations_in_tail(&self) -> Combinations {
        if self.tail.is_empty() {
            0
        } else {
            combination(SampleState::NotRead, ViewState::NotNew, InstanceState::Alive)
        }
    }

    /// The tail's length, if all in it are of `instance`, or else 0.
    pub(super) fn tail_of_only(&self, instance: Id) -> usize {
        let is_only = self.by_key.len() == 1 || self.tail.iter().all(|sample| sample.instance == instance);
        if is_only { self.tail.len() } else { 0 }
    }

    pub(super) fn peek_at_tail(&self) -> Option<SampleInfo> {
        self.tail.front().map(|oldest| self.describe_waiting(oldest, 0))
    }

    /// Takes the oldest sample when none is linked. `rank` more of its instance follow in this collection.
    #[inline(always)]
    pub(super) fn take_from_tail(&mut self, rank: u32) -> Option<CachedSample> {
        let oldest = self.pop_tail()?;
        let info = self.describe_waiting(&oldest, rank);
        Some(CachedSample { payload: oldest.payload, kind: PayloadKind::Sample, info })
    }

    #[inline(always)]
    fn describe_waiting(&self, sample: &Waiting, sample_rank: u32) -> SampleInfo {
        let instance = &self.instances[sample.instance];
        SampleInfo {
            writer: sample.writer,
            sequence: sample.sequence,
            source_time: sample.source_time,
            reception_time: sample.reception_time,
            related: sample.extras.as_ref().and_then(|extras| extras.related),
            sample_rank,
            ..describe(instance, instance.generations)
        }
    }
}
