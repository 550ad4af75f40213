//! What arriving changes and lost writers do to the cache (DDS 1.4, 2.2.2.5.1.3).

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::mem;
use std::time::Duration;

use super::arena::Id;
use super::instance::{Instance, Source};
use super::queue::Content;
use super::{HistoryCache, InstanceState, SampleState};
use crate::cdr::{KeyHash, PayloadKind};
use crate::payload::Payload;
use crate::qos::Limits;
use crate::rtps::{Change, ChangeKind, Guid};
use crate::time::{Instant, Now, Timestamp};

/// The resource limit that stood in a sample's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// `max_samples`.
    Samples,
    /// `max_bytes`.
    Bytes,
    /// `max_samples_per_instance`.
    SamplesPerInstance,
    /// `max_instances`.
    Instances,
}

/// What became of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Insertion {
    Stored,
    /// Stored in place of a sample that nobody had read.
    EvictedUnread,
    /// Dealt with for good: a reliable reader acknowledges it.
    Dropped(Dropped),
    /// There is no room until something is taken. The change is left whole, to be offered again.
    Full(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dropped {
    NotOwner,
    Expired,
    TimeFiltered,
    /// Older than the instance's newest sample, under ordering by source.
    Stale,
    /// It ends an instance that is unknown or has already ended.
    NoNews,
    /// One instance too many, and all are alive. Waiting would hold up the very changes that could end one.
    InstanceLimit,
}

impl HistoryCache {
    /// Whether `count` more samples of `bytes` in all would be within the limits, even if all were of one instance.
    pub(crate) fn has_room(&self, count: usize, bytes: usize) -> bool {
        let Limits { samples, samples_per_instance, bytes: max_bytes, .. } = self.rules.limits;
        self.len() + count <= samples.min(samples_per_instance) && self.bytes + bytes <= max_bytes
    }

    /// The limit that would make `insert` give `Full` for a sample of `len` bytes.
    pub(crate) fn limit_for(&mut self, key: KeyHash, len: usize) -> Option<Limit> {
        self.link_tail();
        if let Some(Insertion::Full(limit)) = self.refusal(self.find(key), len) { Some(limit) } else { None }
    }

    /// Whether another sample of this instance would replace an unread one.
    #[inline]
    pub(crate) fn would_evict(&self, key: KeyHash) -> bool {
        self.len() >= self.rules.depth
            && self.find(key).is_some_and(|id| {
                let instance = &self.instances[id];
                let is_unread = |oldest| self.samples[oldest].state == SampleState::NotRead;
                // With a tail the cache holds no more than one depth, so an instance at its depth has all of it.
                instance.depth() + self.tail_of_only(id) >= self.rules.depth
                    && instance.queue.oldest.get().is_none_or(is_unread)
            })
    }

    /// Applies a change to the instance `key`, moving the payload and extras out of it unless the cache is full.
    #[inline(always)]
    pub(crate) fn insert(&mut self, source: &Source, key: KeyHash, change: &mut Change, now: Now) -> Insertion {
        if self.append(source, key, change, now) {
            Insertion::Stored
        } else {
            self.apply(source, key, change, now, true)
        }
    }

    /// As `insert`, but a sample never finds it `Full`. The caller bounds the excess: a coherent set must go in whole.
    pub(crate) fn insert_past_limits(
        &mut self,
        source: &Source,
        key: KeyHash,
        change: &mut Change,
        now: Now,
    ) -> Insertion {
        self.apply(source, key, change, now, false)
    }

    /// Notes a write that a filter has stopped, which still gives its writer a claim to a known instance.
    pub(crate) fn register(&mut self, source: &Source, key: KeyHash) {
        if let Some(id) = self.find(key) {
            self.instances[id].register(source);
        }
    }

    /// Unregisters a writer that has left or lost its liveliness from all its instances.
    pub(crate) fn lose_writer(&mut self, writer: Guid, now: Now) {
        self.link_tail();
        let registered = |instance: &Instance| instance.writers.iter().any(|known| known.writer == writer);
        let mut affected: Vec<_> =
            self.instances.iter().filter(|(_, it)| registered(it)).map(|(id, it)| (it.key, id)).collect();
        affected.sort_unstable();
        for (_, id) in affected {
            self.unregister(id, notice(writer, &Change::default(), now), now);
            self.settle(id);
        }
    }

    fn apply(&mut self, source: &Source, key: KeyHash, change: &mut Change, now: Now, limited: bool) -> Insertion {
        self.link_tail();
        let known = self.find(key);
        if change.kind != ChangeKind::Alive {
            return self.apply_ending(source, key, known, change, now);
        }
        let source_time = change.source_time.unwrap_or(now.wall);
        let mut expires = Instant::NEVER;
        if source.lifespan != Duration::MAX {
            expires = now.steady + source.lifespan.saturating_sub(now.wall - source_time);
            if expires == now.steady {
                return Insertion::Dropped(Dropped::Expired);
            }
        }
        if let Some(id) = known
            && let Some(reason) = self.overruled(id, source, source_time)
        {
            self.instances[id].register(source);
            return Insertion::Dropped(reason);
        }
        let filtered = self.rules.timed && known.is_some_and(|id| self.is_time_filtered(id, now.steady));
        if !filtered
            && let Some(refusal) = self.refusal(known, change.payload.size())
            && (limited || !matches!(refusal, Insertion::Full(_)))
        {
            return refusal;
        }

        let id = known.unwrap_or_else(|| self.add_instance(key, change));
        self.recent = Some((key, id));
        self.instances[id].register(source);
        let content = Content {
            payload: mem::take(&mut change.payload),
            writer: source.guid,
            sequence: change.sequence,
            source_time,
            reception_time: now.wall,
            expires,
            extras: change.extras.take(),
        };
        if self.rules.timed {
            self.instances[id].timing().newest_source = Some((source_time, Reverse(source.guid)));
            self.take_held(id);
            self.set_due(id, now.steady + self.rules.deadline);
            if filtered {
                self.hold(id, content, now.steady);
                return Insertion::Dropped(Dropped::TimeFiltered);
            }
        }
        self.store(id, content, now.steady)
    }

    /// Adds a sample with data, which makes its instance alive.
    #[inline]
    pub(super) fn store(&mut self, id: Id, content: Content, now: Instant) -> Insertion {
        let instance = &mut self.instances[id];
        if self.rules.timed {
            instance.timing().filter_opens = now + self.rules.time_filter;
        }
        instance.revive();
        if let Some(notice) = instance.notice.get() {
            self.remove_sample(notice);
        }
        let evicted = self.victim(id).map(|oldest| self.remove_sample(oldest).state);
        self.push_sample(id, content);
        self.settle(id);
        if evicted == Some(SampleState::NotRead) { Insertion::EvictedUnread } else { Insertion::Stored }
    }

    fn apply_ending(
        &mut self,
        source: &Source,
        key: KeyHash,
        known: Option<Id>,
        change: &Change,
        now: Now,
    ) -> Insertion {
        let disposes = change.kind != ChangeKind::Unregistered;
        let id = match known {
            Some(id) => id,
            // The disposal of an unknown instance is news, provided that we can say which key it has.
            None if !disposes || change.payload.is_empty() => return Insertion::Dropped(Dropped::NoNews),
            None => match self.instance_refusal() {
                Some(refusal) => return refusal,
                None => self.add_instance(key, change),
            },
        };
        let mut outcome = Insertion::Dropped(Dropped::NoNews);
        if disposes {
            let source_time = change.source_time.unwrap_or(now.wall);
            self.instances[id].register(source);
            if let Some(reason) = self.overruled(id, source, source_time) {
                outcome = Insertion::Dropped(reason);
            } else {
                if self.rules.by_source {
                    self.instances[id].timing().newest_source = Some((source_time, Reverse(source.guid)));
                }
                if self.instances[id].state != InstanceState::Disposed {
                    self.end(id, InstanceState::Disposed, notice(source.guid, change, now), now);
                    outcome = Insertion::Stored;
                }
            }
        }
        if change.kind != ChangeKind::Disposed && self.unregister(id, notice(source.guid, change, now), now) {
            outcome = Insertion::Stored;
        }
        self.settle(id);
        outcome
    }

    /// Whether that ended the instance.
    fn unregister(&mut self, id: Id, notice: Content, now: Now) -> bool {
        let instance = &mut self.instances[id];
        instance.writers.retain(|known| known.writer != notice.writer);
        let ends = instance.writers.is_empty() && instance.state == InstanceState::Alive;
        if ends {
            self.end(id, InstanceState::NoWriters, notice, now);
        }
        ends
    }

    fn end(&mut self, id: Id, state: InstanceState, notice: Content, now: Now) {
        // No later sample will make up for one that the time filter is holding.
        if let Some(last) = self.take_held(id).filter(|held| held.expires > now.steady) {
            self.store(id, last, now.steady);
        }
        let delay =
            if state == InstanceState::Disposed { self.rules.purge_disposed } else { self.rules.purge_no_writers };
        self.set_due(id, now.steady + delay);
        self.instances[id].state = state;
        if let Some(earlier) = self.instances[id].notice.get() {
            self.remove_sample(earlier);
        }
        if self.rules.notices {
            self.instances[id].notice = self.push_sample(id, notice);
            self.notices += 1;
        }
    }

    fn add_instance(&mut self, key: KeyHash, change: &Change) -> Id {
        let (payload, kind) = if !self.rules.notices {
            (Vec::new(), PayloadKind::Key)
        } else if change.key_only {
            (change.payload.to_vec(), PayloadKind::Key)
        } else if let Some(key) = self.key_extractor.as_ref().and_then(|extract| extract(&change.payload)) {
            (key, PayloadKind::Key)
        } else {
            (change.payload.to_vec(), PayloadKind::Sample)
        };
        let id = self.instances.insert(Instance::new(key, payload.into(), kind));
        self.by_key.insert_unique(self.hasher.hash_one(key), id, |&id| self.hasher.hash_one(self.instances[id].key));
        id
    }

    /// Why ownership or destination order keeps this writer from updating the instance now.
    #[inline]
    fn overruled(&self, id: Id, source: &Source, source_time: Timestamp) -> Option<Dropped> {
        let newest = || self.instances[id].timing.as_ref()?.newest_source;
        if self.rules.exclusive && !self.instances[id].yields_to(source) {
            Some(Dropped::NotOwner)
        } else if self.rules.by_source && Some((source_time, Reverse(source.guid))) < newest() {
            Some(Dropped::Stale)
        } else {
            None
        }
    }

    fn is_time_filtered(&self, id: Id, now: Instant) -> bool {
        let instance = &self.instances[id];
        !self.rules.time_filter.is_zero()
            && instance.state == InstanceState::Alive
            && instance.timing.as_ref().is_some_and(|timing| now < timing.filter_opens)
    }

    /// The sample that one more of this instance replaces.
    #[inline]
    fn victim(&self, id: Id) -> Option<Id> {
        let instance = &self.instances[id];
        (instance.depth() >= self.rules.depth).then_some(instance.queue.oldest)
    }

    #[inline]
    pub(super) fn refusal(&self, instance: Option<Id>, len: usize) -> Option<Insertion> {
        let victim = instance.and_then(|id| self.victim(id));
        match instance {
            None => self.instance_refusal().or_else(|| self.total_limit(len, None).map(Insertion::Full)),
            Some(id) if victim.is_none() && self.instances[id].depth() >= self.rules.limits.samples_per_instance => {
                Some(Insertion::Full(Limit::SamplesPerInstance))
            }
            _ => self.total_limit(len, victim).map(Insertion::Full),
        }
    }

    fn instance_refusal(&self) -> Option<Insertion> {
        if self.by_key.len() < self.rules.limits.instances {
            None
        } else if self.holds(InstanceState::Disposed | InstanceState::NoWriters) {
            Some(Insertion::Full(Limit::Instances))
        } else {
            Some(Insertion::Dropped(Dropped::InstanceLimit))
        }
    }

    #[inline]
    fn total_limit(&self, len: usize, victim: Option<Id>) -> Option<Limit> {
        let staying = self.len() - self.notices - usize::from(victim.is_some());
        let freed = victim.map_or(0, |id| self.samples[id].content.payload.size());
        if staying >= self.rules.limits.samples {
            Some(Limit::Samples)
        } else if staying > 0 && self.bytes - freed + len > self.rules.limits.bytes {
            Some(Limit::Bytes)
        } else {
            None
        }
    }
}

fn notice(writer: Guid, change: &Change, now: Now) -> Content {
    Content {
        payload: Payload::default(),
        writer,
        sequence: change.sequence,
        source_time: change.source_time.unwrap_or(now.wall),
        reception_time: now.wall,
        expires: Instant::NEVER,
        extras: None,
    }
}
