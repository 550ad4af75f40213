//! Stored samples, each linked into two queues: the reader's and its instance's.

use std::iter::successors;

use super::arena::{Arena, Id};
use super::state::Generations;
use super::{SampleState, States};
use crate::payload::Payload;
use crate::rtps::{Extras, Guid, SequenceNumber};
use crate::time::{Instant, Timestamp};

/// The queue of all samples of the reader.
pub(super) const OF_READER: usize = 0;
/// The queue of one instance's samples.
pub(super) const OF_INSTANCE: usize = 1;

/// What arrived from a writer.
pub(super) struct Content {
    /// Empty in a notice, which takes its key from the instance.
    pub payload: Payload,
    pub writer: Guid,
    pub sequence: SequenceNumber,
    pub source_time: Timestamp,
    pub reception_time: Timestamp,
    pub expires: Instant,
    pub extras: Option<Box<Extras>>,
}

pub(super) struct Sample {
    pub content: Content,
    pub instance: Id,
    /// Counts the samples that this cache has stored, from 1.
    pub arrival: u64,
    pub generations: Generations,
    pub state: SampleState,
    pub links: [Links; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Links {
    previous: Id,
    next: Id,
}

impl Links {
    pub(super) const NONE: Self = Self { previous: Id::NONE, next: Id::NONE };
}

/// Samples in the order of their arrival.
pub(super) struct Queue<const LANE: usize> {
    pub oldest: Id,
    newest: Id,
    oldest_unread: Id,
    pub len: u32,
    pub unread: u32,
}

impl<const LANE: usize> Queue<LANE> {
    pub(super) const EMPTY: Self =
        Self { oldest: Id::NONE, newest: Id::NONE, oldest_unread: Id::NONE, len: 0, unread: 0 };

    /// Appends an unread sample.
    #[inline]
    pub(super) fn push(&mut self, samples: &mut Arena<Sample>, id: Id) {
        match self.newest.get() {
            Some(newest) => {
                samples[newest].links[LANE].next = id;
                samples[id].links[LANE].previous = newest;
            }
            None => self.oldest = id,
        }
        if self.unread == 0 {
            self.oldest_unread = id;
        }
        self.newest = id;
        self.len += 1;
        self.unread += 1;
    }

    /// Closes the hole that `removed` has left.
    #[inline]
    pub(super) fn unlink(&mut self, samples: &mut Arena<Sample>, id: Id, removed: &Sample) {
        let Links { previous, next } = removed.links[LANE];
        *previous.get().map_or(&mut self.oldest, |previous| &mut samples[previous].links[LANE].next) = next;
        *next.get().map_or(&mut self.newest, |next| &mut samples[next].links[LANE].previous) = previous;
        self.len -= 1;
        if removed.state == SampleState::NotRead {
            self.one_less_unread(samples, id, next);
        }
    }

    /// Accounts for a sample that was unread until now.
    pub(super) fn note_read(&mut self, samples: &Arena<Sample>, id: Id) {
        self.one_less_unread(samples, id, samples[id].links[LANE].next);
    }

    #[inline]
    fn one_less_unread(&mut self, samples: &Arena<Sample>, id: Id, next: Id) {
        self.unread -= 1;
        if self.unread > 0 && id == self.oldest_unread {
            let unread = Self::starting_at(samples, next).find(|&id| samples[id].state == SampleState::NotRead);
            self.oldest_unread = unread.expect("the unread samples follow the oldest of them");
        }
    }

    /// The samples whose sample state is among `states`, oldest first. Stops at the last of them.
    pub(super) fn iter<'a>(
        &self,
        samples: &'a Arena<Sample>,
        states: States,
    ) -> impl Iterator<Item = Id> + use<'a, LANE> {
        let only = states.only_sample_state();
        let (start, count) = match only {
            None => (self.oldest, self.len),
            Some(SampleState::Read) => (self.oldest, self.len - self.unread),
            Some(SampleState::NotRead) if self.unread == 0 => (Id::NONE, 0),
            Some(SampleState::NotRead) => (self.oldest_unread, self.unread),
        };
        Self::starting_at(samples, start)
            .filter(move |&id| only.is_none_or(|state| samples[id].state == state))
            .take(count as usize)
    }

    pub(super) fn newest_first<'a>(&self, samples: &'a Arena<Sample>) -> impl Iterator<Item = Id> + use<'a, LANE> {
        successors(self.newest.get(), |&id| samples[id].links[LANE].previous.get())
    }

    #[inline]
    fn starting_at(samples: &Arena<Sample>, start: Id) -> impl Iterator<Item = Id> {
        successors(start.get(), |&id| samples[id].links[LANE].next.get())
    }
}
