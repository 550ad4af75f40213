//! The order in which ready callbacks run.
//!
//! Under the fair policy calls happen in rounds. Within a round, priority decides. A callback that has run goes to a
//! later round than everything that is waiting, while one that has been idle joins the round in progress.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use slab::Slab;

use super::Policy;

/// A ready callback's place in the order. The fields are compared from the top, and the least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    round: u64,
    rank: Rank,
    arrival: u64,
    slot: usize,
    lane: usize,
}

/// Priority and then kind, packed so that the least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(u64);

impl Rank {
    pub(super) fn new(priority: i32, scan_position: usize) -> Self {
        Self(u64::from(i32::MAX.abs_diff(priority)) << 32 | scan_position as u64)
    }
}

/// A group's part of the queue.
#[derive(Debug)]
struct Lane {
    exclusive: bool,
    busy: bool,
    /// Tickets put aside while the group was busy. Whenever it is not, one at least as good is in the main heap.
    held: Tickets,
}

/// A min-heap of tickets. Mostly there is just one, which then stays out of the heap proper.
#[derive(Debug, Default)]
struct Tickets {
    /// Less than all the rest.
    first: Option<Ticket>,
    rest: BinaryHeap<Reverse<Ticket>>,
}

impl Tickets {
    #[inline(always)]
    fn push(&mut self, ticket: Ticket) {
        if self.first.is_none() && self.rest.is_empty() {
            self.first = Some(ticket)
        } else {
            self.push_among_others(ticket)
        }
    }

    fn push_among_others(&mut self, ticket: Ticket) {
        match &mut self.first {
            Some(first) if ticket < *first => self.rest.push(Reverse(mem::replace(first, ticket))),
            _ => self.rest.push(Reverse(ticket)),
        }
    }

    #[inline]
    fn peek(&self) -> Option<&Ticket> {
        self.first.as_ref().or_else(|| self.rest.peek().map(|Reverse(ticket)| ticket))
    }

    #[inline]
    fn pop(&mut self) -> Option<Ticket> {
        self.first.take().or_else(|| self.rest.pop().map(|Reverse(ticket)| ticket))
    }

    fn reserve_total(&mut self, tickets: usize) {
        self.rest.reserve(tickets.saturating_sub(self.rest.len()));
    }

    fn retain(&mut self, wanted: impl Fn(&Ticket) -> bool) {
        self.rest.retain(|Reverse(ticket)| wanted(ticket));
        self.first.take_if(|ticket| !wanted(ticket));
    }

    fn take_all_of(&mut self, other: &mut Self) {
        while let Some(ticket) = other.pop() {
            self.push(ticket);
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    policy: Policy,
    heap: Tickets,
    lanes: Slab<Lane>,
    /// While set, new tickets go to `later`, where they cannot be picked.
    postponing: bool,
    later: Tickets,
    /// For each slot, the arrival number of its last ticket, or zero if that was withdrawn.
    /// Any other ticket is void, and is dropped when it comes up.
    valid: Vec<u64>,
    /// How many tickets have been made void since the last sweep.
    voided: usize,
    /// How many tickets are valid.
    waiting: usize,
    arrivals: u64,
    /// In a simulation, these take the place of the order of arrival.
    pub(super) lots: Option<fastrand::Rng>,
    round: u64,
    /// The latest round that any ticket has been given.
    horizon: u64,
    round_begun: bool,
}

impl Queue {
    pub(super) fn new(policy: Policy) -> Self {
        Self { policy, ..Self::default() }
    }

    pub(super) fn add_lane(&mut self, exclusive: bool) -> usize {
        self.lanes.insert(Lane { exclusive, busy: false, held: Tickets::default() })
    }

    /// Removes a lane that has no valid tickets.
    pub(super) fn remove_lane(&mut self, lane: usize) {
        self.lanes.remove(lane);
    }

    /// Makes room for `slot`, of whose `lane` there are now `in_lane`, so that no push allocates.
    pub(super) fn reserve(&mut self, slot: usize, lane: usize, in_lane: usize) {
        self.valid.resize(self.valid.len().max(slot + 1), 0);
        self.heap.reserve_total(self.valid.len() + self.voided);
        self.later.reserve_total(self.valid.len());
        let lane = &mut self.lanes[lane];
        if lane.exclusive {
            lane.held.reserve_total(in_lane);
        }
    }

    /// The first round for a callback that has just run.
    #[inline]
    pub(super) fn next_round(&self) -> u64 {
        self.horizon + 1
    }

    /// The first round for a new callback. It cannot join one in progress, or a chain of new ones would never end it.
    pub(super) fn first_round(&self) -> u64 {
        self.round + u64::from(self.round_begun)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, slot: usize, lane: usize, rank: Rank, earliest_round: u64) {
        let round = if self.policy == Policy::Fair { earliest_round.max(self.round) } else { 0 };
        self.horizon = self.horizon.max(round);
        self.arrivals += 1;
        self.waiting += 1;
        let arrival = self.lots.as_mut().map_or(self.arrivals, |lots| lots.u64(1..));
        self.valid[slot] = arrival;
        let ticket = Ticket { round, rank, arrival, slot, lane };
        if self.postponing {
            self.later.push(ticket);
        } else if self.lanes[lane].busy {
            self.lanes[lane].held.push(ticket);
        } else {
            self.heap.push(ticket);
        }
    }

    /// Whether [`pop`](Self::pop) would give something.
    #[inline(always)]
    pub(super) fn has_runnable(&mut self) -> bool {
        while let Some(&first) = self.heap.peek() {
            let is_valid = self.valid[first.slot] == first.arrival;
            if is_valid && !self.lanes[first.lane].busy {
                return true;
            }
            self.heap.pop();
            if is_valid {
                self.lanes[first.lane].held.push(first);
            } else {
                self.promote(first.lane);
            }
        }
        false
    }

    /// Gives the slot whose turn it is, and makes its group busy if that is exclusive.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<usize> {
        if !self.has_runnable() {
            return None;
        }
        let ticket = self.heap.pop()?;
        let lane = &mut self.lanes[ticket.lane];
        lane.busy = lane.exclusive;
        self.waiting -= 1;
        self.round = self.round.max(ticket.round);
        self.round_begun = true;
        Some(ticket.slot)
    }

    /// Ends the call that [`pop`](Self::pop) began.
    #[inline]
    pub(super) fn release(&mut self, lane: usize) {
        self.lanes[lane].busy = false;
        self.promote(lane);
        // With nobody waiting, nobody is owed a turn, and all start level.
        if self.waiting == 0 {
            self.horizon += 1;
            self.round = self.horizon;
            self.round_begun = false;
        }
    }

    /// Has the best held ticket of a free lane stand for the others in the heap.
    #[inline(always)]
    fn promote(&mut self, lane: usize) {
        if let Some(best) = self.lanes.get_mut(lane).filter(|lane| !lane.busy).and_then(|lane| lane.held.pop()) {
            self.heap.push(best);
        }
    }

    /// Makes the ticket of a waiting slot void.
    pub(super) fn withdraw(&mut self, slot: usize) {
        self.valid[slot] = 0;
        self.waiting -= 1;
        self.voided += 1;
        // An executor that is not spinning would collect them for ever. The threshold pays for the sweep.
        if self.voided > self.waiting + self.lanes.capacity() {
            self.voided = 0;
            self.lanes.iter_mut().for_each(|(_, lane)| self.heap.take_all_of(&mut lane.held));
            let is_valid = |ticket: &Ticket| self.valid[ticket.slot] == ticket.arrival;
            self.heap.retain(is_valid);
            self.later.retain(is_valid);
        }
    }

    /// While set, what becomes ready has to wait, so that the queue is sure to run dry.
    pub(super) fn postpone_arrivals(&mut self, postponing: bool) {
        self.postponing = postponing;
        if !postponing {
            self.heap.take_all_of(&mut self.later);
        }
    }
}
