//! The changes that a writer still holds, in order, within its history and resource limits.

use std::collections::VecDeque;
use std::collections::hash_map::Entry as MapEntry;
use std::mem::swap;
use std::sync::OnceLock;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::cdr::KeyHash;
use crate::payload::Payload;
use crate::rtps::{Change, ChangeKind, Guid, SequenceNumber};

/// What a writer keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retention {
    /// Changes per instance, or `None` to keep all.
    pub depth: Option<usize>,
    /// Whether acknowledged changes stay for readers yet to come.
    pub durable: bool,
    pub keyed: bool,
    /// Past either limit, nothing more can be written until a change goes.
    pub max_changes: usize,
    pub max_bytes: usize,
    /// The same for one instance of a keyed keep-all writer.
    pub max_per_instance: Option<usize>,
}

/// How a change differs from one reader to the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tailoring {
    /// The payload for the readers that were matched as wanting the variant.
    pub variant: Option<Variant>,
    /// The one reader that gets the change. The others are told to skip it.
    pub only: Option<Guid>,
}

/// A change's second payload.
#[derive(Clone, Debug)]
pub(crate) enum Variant {
    Given(Payload),
    /// Made from the change when a reader first needs it.
    Derived(fn(&Change) -> Payload, OnceLock<Payload>),
}

/// A change in a writer's history.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub change: Change,
    pub instance: KeyHash,
    pub tailoring: Option<Box<Tailoring>>,
}

impl Entry {
    #[inline]
    pub(crate) fn payload(&self, wants_variant: bool) -> &Payload {
        let variant =
            self.tailoring.as_ref().filter(|_| wants_variant).and_then(|tailoring| tailoring.variant.as_ref());
        match variant {
            None => &self.change.payload,
            Some(Variant::Given(payload)) => payload,
            Some(Variant::Derived(derive, payload)) => payload.get_or_init(|| derive(&self.change)),
        }
    }

    #[inline]
    pub(crate) fn only_reader(&self) -> Option<Guid> {
        self.tailoring.as_ref()?.only
    }

    pub(crate) fn is_for(&self, reader: Guid) -> bool {
        self.only_reader().is_none_or(|only| only == reader)
    }
}

/// A removed entry leaves its slot behind until a sweep, so that removal from the middle moves nothing.
#[derive(Debug)]
struct Slot {
    sequence: SequenceNumber,
    entry: Option<Entry>,
}

#[derive(Debug)]
pub(crate) struct History {
    retention: Retention,
    /// Never starts with an empty slot.
    slots: VecDeque<Slot>,
    len: usize,
    bytes: usize,
    /// Each instance's changes, oldest first. Kept only where an instance's changes can go out of turn.
    instances: HashMap<KeyHash, SmallVec<[SequenceNumber; 2]>>,
    last: SequenceNumber,
    /// Every reader has what is below this.
    settled: SequenceNumber,
}

impl History {
    pub(super) fn new(retention: Retention) -> Self {
        Self { retention, slots: VecDeque::new(), len: 0, bytes: 0, instances: HashMap::default(), last: 0, settled: 1 }
    }

    #[inline]
    pub(crate) fn retention(&self) -> &Retention {
        &self.retention
    }

    /// The oldest change held, or the next to be written if there is none.
    #[inline]
    pub(crate) fn first(&self) -> SequenceNumber {
        self.slots.front().map_or(self.last + 1, |slot| slot.sequence)
    }

    /// The newest change ever written, or 0.
    #[inline]
    pub(crate) fn last(&self) -> SequenceNumber {
        self.last
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Gives the next number to a change that is not stored.
    #[inline]
    pub(super) fn pass_over(&mut self) -> SequenceNumber {
        self.last += 1;
        self.last
    }

    /// Whether a change to `instance` fits. Two always do, so that one can travel while the next is written.
    #[inline]
    pub(crate) fn has_room(&self, instance: &KeyHash) -> bool {
        let Retention { max_changes, max_bytes, max_per_instance, .. } = self.retention;
        let instance_fits =
            max_per_instance.is_none_or(|limit| self.instances.get(instance).is_none_or(|held| held.len() < limit));
        self.len < max_changes && (self.bytes < max_bytes || self.len < 2) && instance_fits
            || self.displaced_by(instance).is_some()
    }

    /// The oldest change held from `sequence` on.
    #[inline]
    pub(crate) fn next_from(&self, sequence: SequenceNumber) -> Option<&Entry> {
        (self.position(sequence)..self.slots.len()).find_map(|index| self.slots[index].entry.as_ref())
    }

    /// Numbers `entry` and stores it, dropping its instance's oldest change if that is at its depth.
    #[inline]
    pub(super) fn push(&mut self, entry: &mut Entry) -> SequenceNumber {
        if let Some(displaced) = self.displaced_by(&entry.instance) {
            self.remove(displaced);
        }
        self.last += 1;
        if self.tracks_instances() {
            self.instances.entry(entry.instance).or_default().push(self.last);
        }
        self.len += 1;
        self.bytes += entry.change.payload.size();
        // Moved field by field and filled in place: a wide copy of fields that were just written stalls the processor.
        self.slots.push_back(Slot { sequence: self.last, entry: None });
        let stored = self.slots.back_mut().expect("a slot was just added").entry.insert(Entry::default());
        let (from, to) = (&mut entry.change, &mut stored.change);
        (to.sequence, to.kind, to.key_only) = (self.last, from.kind, from.key_only);
        if let Some(time) = from.source_time {
            to.source_time = Some(time);
        }
        (to.key_hash, stored.instance) = (from.key_hash, entry.instance);
        swap(&mut to.payload, &mut from.payload);
        swap(&mut to.extras, &mut from.extras);
        swap(&mut stored.tailoring, &mut entry.tailoring);
        self.last
    }

    /// Lets go of what only the present readers needed, now that they all have the changes below `frontier`.
    #[inline]
    pub(super) fn settle(&mut self, frontier: SequenceNumber) {
        if !self.retention.durable {
            if self.first() < frontier {
                self.remove_first(self.position(frontier));
            }
        } else if self.retention.keyed {
            self.forget_ended_instances(frontier);
        }
    }

    /// An unregistered instance is of no use to a later reader (DDS 1.4, 2.2.3.4).
    fn forget_ended_instances(&mut self, frontier: SequenceNumber) {
        while let Some(entry) = self.next_from(self.settled).filter(|entry| entry.change.sequence < frontier) {
            let (Change { sequence, kind, .. }, instance) = (&entry.change, entry.instance);
            let ended = matches!(kind, ChangeKind::Unregistered | ChangeKind::DisposedAndUnregistered);
            self.settled = sequence + 1;
            while ended
                && let Some(&oldest) = self.instances.get(&instance).and_then(|held| held.first())
                && oldest < self.settled
            {
                self.remove(oldest);
            }
        }
    }

    #[inline]
    fn tracks_instances(&self) -> bool {
        self.retention.keyed
            && (self.retention.depth.is_some() || self.retention.durable || self.retention.max_per_instance.is_some())
    }

    /// The change that a new one to `instance` would push out.
    #[inline]
    pub(super) fn displaced_by(&self, instance: &KeyHash) -> Option<SequenceNumber> {
        let depth = self.retention.depth?;
        if self.retention.keyed {
            self.instances.get(instance).filter(|held| held.len() >= depth).map(|held| held[0])
        } else {
            (self.len >= depth).then(|| self.first())
        }
    }

    /// The index of the first slot from `sequence` on.
    #[inline]
    fn position(&self, sequence: SequenceNumber) -> usize {
        if sequence <= self.first() {
            return 0;
        }
        // Exact unless a sweep has closed holes after it.
        let guess = self.slots.len().saturating_sub((self.last + 1 - sequence).max(0) as usize);
        match self.slots.get(guess) {
            Some(slot) if slot.sequence != sequence => self.slots.partition_point(|slot| slot.sequence < sequence),
            _ => guess,
        }
    }

    /// Drops the change `sequence`, which must be held.
    pub(crate) fn remove(&mut self, sequence: SequenceNumber) {
        self.remove_at(self.position(sequence));
    }

    #[inline]
    fn remove_at(&mut self, index: usize) {
        self.discount(index);
        self.slots[index].entry = None;
        self.sweep();
    }

    /// Empties the first `count` slots. Counting them all out first lets the loads of their payloads overlap.
    fn remove_first(&mut self, count: usize) {
        (0..count).for_each(|index| self.discount(index));
        self.slots.drain(..count);
        self.sweep();
    }

    #[inline(always)]
    fn discount(&mut self, index: usize) {
        let Slot { sequence, entry: Some(Entry { change, instance, .. }) } = &self.slots[index] else { return };
        self.len -= 1;
        self.bytes -= change.payload.size();
        if self.tracks_instances() {
            self.untrack(*instance, *sequence);
        }
    }

    fn sweep(&mut self) {
        while self.slots.front().is_some_and(|slot| slot.entry.is_none()) {
            self.slots.pop_front();
        }
        if self.slots.len() > 2 * self.len + 16 {
            self.slots.retain(|slot| slot.entry.is_some());
        }
        if self.slots.capacity() > 16 * self.len.max(1024) {
            self.slots.shrink_to(2 * self.len);
            self.instances.shrink_to_fit();
        }
    }

    fn untrack(&mut self, instance: KeyHash, sequence: SequenceNumber) {
        if let MapEntry::Occupied(mut held) = self.instances.entry(instance) {
            if let Ok(index) = held.get().binary_search(&sequence) {
                held.get_mut().remove(index);
            }
            if held.get().is_empty() {
                held.remove();
            }
        }
    }
}
