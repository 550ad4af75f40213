//! The newest samples, for as long as they are all unread and come from one writer of one live instance.
//!
//! Most samples are taken in order soon after they come, and never need to be linked into two queues or counted in the
//! census. So they wait here, behind all that are linked, until something else is asked of them.

use std::collections::VecDeque;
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

pub(super) struct Tail {
    /// None while the tail is closed. It is open only while `writer` has registered this instance and it is alive.
    instance: Id,
    key: KeyHash,
    writer: Guid,
    samples: VecDeque<Waiting>,
}

struct Waiting {
    payload: Payload,
    sequence: SequenceNumber,
    source_time: Timestamp,
    reception_time: Timestamp,
    extras: Option<Box<Extras>>,
}

impl Tail {
    pub(super) fn new() -> Self {
        Self { instance: Id::NONE, key: KeyHash::default(), writer: Guid::default(), samples: VecDeque::new() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.samples.len()
    }

    #[inline]
    pub(super) fn len_of(&self, instance: Id) -> usize {
        if instance == self.instance { self.len() } else { 0 }
    }

    /// Lets `writer` add to the instance that it has just written.
    #[inline]
    pub(super) fn open(&mut self, instance: Id, key: KeyHash, writer: Guid) {
        (self.instance, self.key, self.writer) = (instance, key, writer);
    }

    #[inline]
    fn pop(&mut self) -> Option<Waiting> {
        if self.len() == 1 && self.samples.capacity() > KEPT_CAPACITY {
            self.samples.shrink_to(KEPT_CAPACITY);
        }
        self.samples.pop_front()
    }
}

impl HistoryCache {
    /// Stores `change` if it continues the tail and no depth or limit is near. Says whether it did.
    #[inline]
    pub(super) fn append(&mut self, source: &Source, key: KeyHash, change: &mut Change, now: Now) -> bool {
        let (tail, bytes) = (&self.tail, self.bytes + change.payload.size());
        let continues = tail.instance != Id::NONE && tail.writer == source.guid && tail.key == key;
        let is_plain = change.kind == ChangeKind::Alive && source.lifespan == Duration::MAX;
        if !(continues && is_plain && self.len() < self.rules.plain_room && bytes <= self.rules.limits.bytes) {
            return false;
        }
        (self.bytes, self.arrivals) = (bytes, self.arrivals + 1);
        self.tail.samples.push_back(Waiting {
            payload: mem::take(&mut change.payload),
            sequence: change.sequence,
            source_time: change.source_time.unwrap_or(now.wall),
            reception_time: now.wall,
            extras: change.extras.take(),
        });
        true
    }

    /// Links the tail's samples in, and closes it.
    #[inline]
    pub(super) fn link_tail(&mut self) {
        if self.tail.len() > 0 {
            self.link_waiting();
        }
        self.tail.instance = Id::NONE;
    }

    #[inline(never)]
    fn link_waiting(&mut self) {
        let (instance, writer) = (self.tail.instance, self.tail.writer);
        // Each is counted again as it is linked.
        self.arrivals -= self.tail.len() as u64;
        while let Some(Waiting { payload, sequence, source_time, reception_time, extras }) = self.tail.pop() {
            self.bytes -= payload.size();
            let expires = Instant::NEVER;
            self.push_sample(
                instance,
                Content { payload, writer, sequence, source_time, reception_time, expires, extras },
            );
        }
        self.settle(instance);
    }

    pub(super) fn combinations_in_tail(&self) -> Combinations {
        let unread =
            |_| combination(SampleState::NotRead, self.instances[self.tail.instance].view, InstanceState::Alive);
        self.tail.samples.front().map_or(0, unread)
    }

    pub(super) fn peek_at_tail(&self) -> Option<SampleInfo> {
        self.tail.samples.front().map(|oldest| self.describe_waiting(oldest, 0))
    }

    /// Takes the oldest sample when none is linked. `rank` more follow in this collection.
    #[inline(always)]
    pub(super) fn take_from_tail(&mut self, rank: u32) -> Option<CachedSample> {
        let oldest = self.tail.pop()?;
        let info = self.describe_waiting(&oldest, rank);
        if rank == 0 {
            self.instances[self.tail.instance].view = ViewState::NotNew;
        }
        self.bytes -= oldest.payload.size();
        Some(CachedSample { payload: oldest.payload, kind: PayloadKind::Sample, info })
    }

    #[inline(always)]
    fn describe_waiting(&self, sample: &Waiting, sample_rank: u32) -> SampleInfo {
        let instance = &self.instances[self.tail.instance];
        SampleInfo {
            writer: self.tail.writer,
            sequence: sample.sequence,
            source_time: sample.source_time,
            reception_time: sample.reception_time,
            related: sample.extras.as_ref().and_then(|extras| extras.related),
            sample_rank,
            ..describe(instance, instance.generations)
        }
    }
}
