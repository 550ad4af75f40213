//! A reader's samples and instances, with their states and limits (DDS 1.4, 2.2.2.5). No socket, thread or clock.
//!
//! Every sample is linked into the reader's queue and its instance's, so the oldest of either is at hand. Instances
//! are counted under the combinations of states that their samples are in, which answers a read condition at once.
//! Whatever changes an instance ends by calling `settle`, which keeps those counts right and forgets an instance that
//! has neither samples nor writers. The newest samples may instead wait unlinked, in the `tail`.

mod arena;
mod insert;
mod instance;
mod queue;
mod rules;
mod select;
mod state;
mod tail;
#[cfg(test)]
mod tests;
mod timers;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::cdr::KeyHash;
use crate::qos::Qos;
use crate::time::Instant;
use arena::{Arena, Id};
pub use insert::Limit;
pub(crate) use insert::{Dropped, Insertion};
use instance::Instance;
pub(crate) use instance::Source;
use queue::{Content, Links, OF_READER, Queue, Sample};
use rules::Rules;
pub(crate) use select::{Access, BareSample, CachedSample, Scope, Selector, Ticket};
use state::{COMBINATIONS, Combinations};
pub use state::{InstanceState, SampleInfo, SampleState, States, ViewState};
use tail::Waiting;
use timers::Timer;

/// Makes the key payload of a whole sample.
pub(crate) type KeyExtractor = Box<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send>;

pub(crate) struct HistoryCache {
    rules: Rules,
    samples: Arena<Sample>,
    queue: Queue<OF_READER>,
    tail: VecDeque<Waiting>,
    notices: usize,
    bytes: usize,
    arrivals: u64,
    instances: Arena<Instance>,
    /// Holds no keys, so that it stays in the CPU's cache and a look-up misses only on the instance itself.
    by_key: HashTable<Id>,
    hasher: RandomState,
    /// The instance that was updated last, which spares a keyless topic the hashing.
    recent: Option<(KeyHash, Id)>,
    /// How many instances have a sample in each combination of states, and the combinations for which any has.
    census: [u32; COMBINATIONS],
    present: Combinations,
    /// Those instances by combination and key. Built when a selector first needs it.
    ordered_index: Option<BTreeMap<(u8, KeyHash), Id>>,
    timers: BTreeSet<(Instant, Timer)>,
    key_extractor: Option<KeyExtractor>,
    /// Scratch space of `select`.
    picked: Vec<Id>,
}

impl HistoryCache {
    /// With `notices`, the end of an instance adds a sample without data. Keyless topics and ROS 2 do without.
    pub(crate) fn new(qos: &Qos, notices: bool) -> Self {
        Self {
            rules: Rules::new(qos, notices),
            samples: Arena::new(),
            queue: Queue::EMPTY,
            tail: VecDeque::new(),
            notices: 0,
            bytes: 0,
            arrivals: 0,
            instances: Arena::new(),
            by_key: HashTable::new(),
            hasher: RandomState::default(),
            recent: None,
            census: [0; COMBINATIONS],
            present: 0,
            ordered_index: None,
            timers: BTreeSet::new(),
            key_extractor: None,
            picked: Vec::new(),
        }
    }

    /// Lets an instance remember its key without keeping a large first sample alive.
    pub(crate) fn set_key_extractor(&mut self, extractor: KeyExtractor) {
        self.key_extractor = Some(extractor);
    }

    /// How many samples it holds, notices included.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.queue.len as usize + self.tail.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many samples it has ever stored.
    #[inline]
    pub(crate) fn arrivals(&self) -> u64 {
        self.arrivals
    }

    /// Whether it holds a sample in these states.
    #[inline]
    pub(crate) fn holds(&self, states: States) -> bool {
        (self.present | self.combinations_in_tail()) & states.combinations() != 0
    }

    /// The state of an instance, if it is known.
    pub(crate) fn instance_state(&self, key: KeyHash) -> Option<InstanceState> {
        self.find(key).map(|id| self.instances[id].state)
    }

    #[inline]
    fn find(&self, key: KeyHash) -> Option<Id> {
        match self.recent {
            Some((recent, id)) if recent == key => Some(id),
            _ => self.by_key.find(self.hasher.hash_one(key), |&id| self.instances[id].key == key).copied(),
        }
    }

    #[inline]
    fn push_sample(&mut self, instance_id: Id, content: Content) -> Id {
        let instance = &mut self.instances[instance_id];
        let expires = content.expires;
        self.bytes += content.payload.size();
        self.arrivals += 1;
        let id = self.samples.insert(Sample {
            content,
            instance: instance_id,
            arrival: self.arrivals,
            generations: instance.generations,
            state: SampleState::NotRead,
            links: [Links::NONE; 2],
        });
        self.queue.push(&mut self.samples, id);
        instance.queue.push(&mut self.samples, id);
        if expires != Instant::NEVER {
            self.timers.insert((expires, Timer::Lifespan(id)));
        }
        id
    }

    #[inline]
    fn remove_sample(&mut self, id: Id) -> Sample {
        let sample = self.samples.remove(id);
        let instance = &mut self.instances[sample.instance];
        self.queue.unlink(&mut self.samples, id, &sample);
        instance.queue.unlink(&mut self.samples, id, &sample);
        self.bytes -= sample.content.payload.size();
        if instance.notice == id {
            instance.notice = Id::NONE;
            self.notices -= 1;
        }
        if sample.content.expires != Instant::NEVER {
            self.timers.remove(&(sample.content.expires, Timer::Lifespan(id)));
        }
        sample
    }

    #[inline]
    fn settle(&mut self, id: Id) {
        let instance = &mut self.instances[id];
        let combinations = instance.combinations();
        let changed = combinations ^ std::mem::replace(&mut instance.counted_in, combinations);
        for position in state::each(changed) {
            let (bit, count) = (1 << position, &mut self.census[usize::from(position)]);
            let joined = combinations & bit != 0;
            *count = if joined { *count + 1 } else { *count - 1 };
            self.present = if *count > 0 { self.present | bit } else { self.present & !bit };
            if let Some(index) = &mut self.ordered_index {
                let entry = (position, instance.key);
                if joined {
                    index.insert(entry, id)
                } else {
                    index.remove(&entry)
                };
            }
        }
        if combinations == 0 && instance.writers.is_empty() {
            self.forget(id);
        }
    }

    fn forget(&mut self, id: Id) {
        self.take_held(id);
        self.set_due(id, Instant::NEVER);
        let hash = self.hasher.hash_one(self.instances.remove(id).key);
        self.by_key.find_entry(hash, |&known| known == id).expect("every instance is listed").remove();
        self.recent = None;
        if self.by_key.capacity() > 8 * self.by_key.len().max(64) {
            self.by_key.shrink_to(2 * self.by_key.len(), |&id| self.hasher.hash_one(self.instances[id].key));
        }
    }
}
