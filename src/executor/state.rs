//! Which callbacks an executor has, and which of them are due, queued or running. Takes no lock and reads no clock.

use std::sync::{Arc, Weak};

use slab::Slab;

use super::Policy;
use super::callback::Record;
use super::job::Job;
use super::queue::{Queue, Rank};
use super::registry::Registry;
use crate::time::Instant;
use crate::waitset::{Deadlines, Flag};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Idle,
    Queued,
    /// Picked. Whatever happens to its signal meanwhile is looked at when the claim ends.
    Claimed,
}

struct Entry {
    /// `None` once removed. The entry stays until its calls in flight end.
    job: Option<Arc<Job>>,
    /// The reference that the last call used, which saves the next two atomic operations.
    spare: Option<Arc<Job>>,
    record: Arc<Record>,
    lane: usize,
    rank: Rank,
    phase: Phase,
    in_flight: u32,
    earliest_round: u64,
    /// [`Instant::NEVER`] stands for "just now", and saves a reading of the clock.
    ready_since: Instant,
}

struct Membership {
    /// `None` once the group has left. Its lane stays until its calls in flight end.
    registry: Option<Weak<Registry>>,
    entries: usize,
}

/// A call that has been picked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    slot: usize,
    ready: Instant,
    start: Instant,
}

pub(super) struct Callbacks {
    entries: Slab<Entry>,
    /// Indexed like the queue's lanes: both slabs see the same insertions and removals.
    groups: Slab<Membership>,
    pub(super) queue: Queue,
    pub(super) deadlines: Deadlines,
}

impl Callbacks {
    pub(super) fn new(policy: Policy) -> Self {
        Self { entries: Slab::new(), groups: Slab::new(), queue: Queue::new(policy), deadlines: Deadlines::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn add_group(&mut self, registry: Weak<Registry>, exclusive: bool) -> usize {
        let lane = self.queue.add_lane(exclusive);
        assert_eq!(self.groups.insert(Membership { registry: Some(registry), entries: 0 }), lane);
        lane
    }

    /// Removes a group whose callbacks have been removed.
    pub(super) fn remove_group(&mut self, lane: usize) {
        self.groups[lane].registry = None;
        self.free_group_if_done(lane);
    }

    pub(super) fn groups(&self) -> Vec<Weak<Registry>> {
        self.groups.iter().filter_map(|(_, group)| group.registry.clone()).collect()
    }

    pub(super) fn records(&self) -> Vec<Arc<Record>> {
        self.entries.iter().filter(|(_, entry)| entry.job.is_some()).map(|(_, entry)| entry.record.clone()).collect()
    }

    pub(super) fn add(&mut self, job: Arc<Job>, lane: usize, rank: Rank) -> usize {
        self.groups[lane].entries += 1;
        self.queue.reserve(self.entries.vacant_key(), lane, self.groups[lane].entries);
        self.entries.insert(Entry {
            record: job.record().clone(),
            job: Some(job),
            spare: None,
            lane,
            rank,
            phase: Phase::Idle,
            in_flight: 0,
            earliest_round: self.queue.first_round(),
            ready_since: Instant::NEVER,
        })
    }

    /// The caller holds the job too, so no user code is dropped here.
    pub(super) fn remove(&mut self, slot: usize) {
        let entry = &mut self.entries[slot];
        (entry.job, entry.spare) = (None, None);
        if entry.phase == Phase::Queued {
            self.queue.withdraw(slot);
        }
        self.deadlines.remove(slot);
        self.free_if_done(slot);
    }

    pub(super) fn set_rank(&mut self, slot: usize, rank: Rank) {
        let entry = &mut self.entries[slot];
        entry.rank = rank;
        if entry.phase == Phase::Queued {
            self.queue.withdraw(slot);
            self.queue.push(slot, entry.lane, rank, entry.earliest_round);
        }
    }

    /// Brings a callback in line with its signal.
    #[inline]
    pub(super) fn refresh(&mut self, slot: usize, now: impl FnOnce() -> Instant) {
        let entry = &self.entries[slot];
        let (Phase::Idle, Some(job)) = (entry.phase, &entry.job) else { return };
        match job.due() {
            Flag::RAISED => {
                self.deadlines.remove(slot);
                self.enqueue(slot, now());
            }
            Flag::LOWERED => self.deadlines.remove(slot),
            due => self.deadlines.set(slot, due),
        }
    }

    #[inline]
    fn enqueue(&mut self, slot: usize, ready_since: Instant) {
        let entry = &mut self.entries[slot];
        entry.phase = Phase::Queued;
        entry.ready_since = ready_since;
        self.queue.push(slot, entry.lane, entry.rank, entry.earliest_round);
    }

    /// Queues the callbacks whose time has come.
    #[inline]
    pub(super) fn expire(&mut self, now: Instant) {
        while let Some((due, slot)) = self.deadlines.pop_due(now) {
            self.enqueue(slot, due);
        }
    }

    #[inline]
    pub(super) fn pick(&mut self, now: Instant) -> Option<(Turn, Arc<Job>)> {
        self.expire(now);
        let slot = self.queue.pop()?;
        let entry = &mut self.entries[slot];
        entry.phase = Phase::Claimed;
        entry.in_flight += 1;
        let job = entry.spare.take().or_else(|| entry.job.clone()).expect("removal withdraws the ticket");
        Some((Turn { slot, ready: entry.ready_since, start: now }, job))
    }

    /// Takes a picked job back. One that has been removed meanwhile is returned, to be dropped under no lock.
    #[inline]
    pub(super) fn take_back(&mut self, turn: Turn, job: Arc<Job>) -> Option<Arc<Job>> {
        let entry = &mut self.entries[turn.slot];
        if entry.job.is_none() {
            return Some(job);
        }
        entry.spare = Some(job);
        None
    }

    /// Lets the callback be queued again, behind everything that is waiting by now.
    #[inline]
    pub(super) fn end_claim(&mut self, turn: Turn, now: Instant) {
        self.expire(now);
        let entry = &mut self.entries[turn.slot];
        entry.phase = Phase::Idle;
        entry.earliest_round = self.queue.next_round();
        self.refresh(turn.slot, || now);
    }

    #[inline]
    pub(super) fn count_call(&self, turn: Turn, end: Instant, failed: bool) {
        self.entries[turn.slot].record.count_call(turn.ready, turn.start, end, failed);
    }

    /// Ends a call whose claim has ended.
    #[inline]
    pub(super) fn finish(&mut self, turn: Turn) {
        let entry = &mut self.entries[turn.slot];
        entry.in_flight -= 1;
        self.queue.release(entry.lane);
        self.free_if_done(turn.slot);
    }

    #[inline]
    fn free_if_done(&mut self, slot: usize) {
        let entry = &self.entries[slot];
        if entry.job.is_none() && entry.in_flight == 0 {
            let lane = self.entries.remove(slot).lane;
            self.groups[lane].entries -= 1;
            self.free_group_if_done(lane);
        }
    }

    fn free_group_if_done(&mut self, lane: usize) {
        if let Membership { registry: None, entries: 0 } = self.groups[lane] {
            self.groups.remove(lane);
            self.queue.remove_lane(lane);
        }
    }
}

impl Turn {
    pub(super) fn ready(self) -> Instant {
        self.ready
    }

    pub(super) fn start(self) -> Instant {
        self.start
    }
}
