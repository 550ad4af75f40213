//! One instance: its samples, its states and the writers that have registered it.

use std::cmp::Reverse;
use std::time::Duration;

use smallvec::SmallVec;

use super::arena::Id;
use super::queue::{Content, OF_INSTANCE, Queue};
use super::state::{Combinations, Generations, combination};
use super::{InstanceState, SampleState, ViewState};
use crate::cdr::{KeyHash, PayloadKind};
use crate::qos::Qos;
use crate::rtps::Guid;
use crate::time::{Instant, Timestamp};

/// What the cache needs to know about a writer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub guid: Guid,
    pub strength: i32,
    pub lifespan: Duration,
}

impl Source {
    pub(crate) fn new(guid: Guid, qos: &Qos) -> Self {
        Self { guid, strength: qos.ownership_strength, lifespan: qos.lifespan }
    }
}

pub(super) struct Registration {
    pub writer: Guid,
    strength: i32,
    /// Whether a deadline has been missed since it last wrote. A late writer owns nothing.
    pub late: bool,
}

/// What only deadlines, purging, the time filter and ordering by source need.
#[derive(Default)]
pub(super) struct Timing {
    /// When the deadline is missed or, once the instance has ended, when it is purged.
    pub due: Instant,
    /// The time of its entry among the timers. Updates move only `due`, and the entry catches up when it fires.
    pub armed: Option<Instant>,
    /// When the time filter lets the next sample through.
    pub filter_opens: Instant,
    /// The last sample that the time filter stopped, and when it is delivered if no other follows.
    pub held: Option<(Instant, Content)>,
    pub newest_source: Option<(Timestamp, Reverse<Guid>)>,
}

/// An instance's part in the collection that a read or take is putting together.
#[derive(Default)]
pub(super) struct Tally {
    pub remaining: u32,
    pub first_position: u32,
    pub last_generation: u32,
}

/// It fills two cache lines, and is aligned so as not to touch a third.
#[repr(align(64))]
pub(super) struct Instance {
    pub key: KeyHash,
    /// Bytes from which the key can be decoded, for notices.
    pub key_payload: Box<[u8]>,
    pub key_payload_kind: PayloadKind,
    pub queue: Queue<OF_INSTANCE>,
    /// The sample without data that tells of the instance's end. It is always the newest, and no limit counts it.
    pub notice: Id,
    pub state: InstanceState,
    pub view: ViewState,
    pub generations: Generations,
    /// The combinations under which the cache has counted it.
    pub counted_in: Combinations,
    pub writers: SmallVec<[Registration; 1]>,
    pub timing: Option<Box<Timing>>,
    pub tally: Tally,
}

const _: () = assert!(size_of::<Option<Instance>>() <= 128);

impl Instance {
    pub(super) fn new(key: KeyHash, key_payload: Box<[u8]>, key_payload_kind: PayloadKind) -> Self {
        Self {
            key,
            key_payload,
            key_payload_kind,
            queue: Queue::EMPTY,
            notice: Id::NONE,
            state: InstanceState::Alive,
            view: ViewState::New,
            generations: Generations::default(),
            counted_in: 0,
            writers: SmallVec::new(),
            timing: None,
            tally: Tally::default(),
        }
    }

    /// How many samples with data it holds.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.queue.len as usize - usize::from(self.notice != Id::NONE)
    }

    /// The combinations of states that its samples are in.
    #[inline]
    pub(super) fn combinations(&self) -> Combinations {
        let unread = combination(SampleState::NotRead, self.view, self.state);
        let read = combination(SampleState::Read, self.view, self.state);
        (if self.queue.unread > 0 { unread } else { 0 }) | (if self.queue.len > self.queue.unread { read } else { 0 })
    }

    pub(super) fn timing(&mut self) -> &mut Timing {
        self.timing.get_or_insert_default()
    }

    #[inline]
    pub(super) fn register(&mut self, source: &Source) {
        let fresh = Registration { writer: source.guid, strength: source.strength, late: false };
        match self.writers.iter_mut().find(|known| known.writer == source.guid) {
            Some(known) => *known = fresh,
            None => self.writers.push(fresh),
        }
    }

    /// Whether one more sample from `writer` would change none of its states.
    #[inline]
    pub(super) fn expects(&self, writer: Guid) -> bool {
        (self.state, self.view) == (InstanceState::Alive, ViewState::NotNew)
            && self.writers.iter().any(|known| known.writer == writer)
    }

    /// Whether `source` outranks every other punctual writer. All readers give a tie to the lower GUID.
    pub(super) fn yields_to(&self, source: &Source) -> bool {
        let rank = (source.strength, Reverse(source.guid));
        self.writers
            .iter()
            .all(|other| other.late || other.writer == source.guid || (other.strength, Reverse(other.writer)) < rank)
    }

    /// Starts a new generation if the instance had ended.
    pub(super) fn revive(&mut self) {
        let count = match self.state {
            InstanceState::Alive => return,
            InstanceState::Disposed => &mut self.generations.disposed,
            InstanceState::NoWriters => &mut self.generations.no_writers,
        };
        *count = count.wrapping_add(1);
        self.state = InstanceState::Alive;
        self.view = ViewState::New;
    }
}
