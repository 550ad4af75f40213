//! A server's goals: their states, who may cancel them, and how long their results stay. No I/O and no clock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::{GoalId, GoalStatus};
use crate::msgs::action_msgs::{self, CancelGoalResponse, GoalInfo, GoalStatusArray};
use crate::time::{Instant, Timestamp};
use crate::waitset::Signal;

const DEFAULT_RETENTION: Duration = Duration::from_secs(15 * 60);
/// Every status message lists all the goals, so few are kept once their results have been fetched.
const MAX_FETCHED_RESULTS: usize = 32;
const MAX_RESULTS: usize = 4096;
const MAX_ACTIVE_GOALS: usize = 4096;
const MAX_WAITERS: usize = 256;

/// `W` is somebody who waits for a result, and `R` a result.
pub(super) struct Table<W, R> {
    goals: BTreeMap<GoalId, Goal<W, R>>,
    /// In the order in which they ended.
    ended: VecDeque<(GoalId, Instant)>,
    fetched: VecDeque<GoalId>,
    pub retention: Duration,
}

struct Goal<W, R> {
    accepted_at: Timestamp,
    status: GoalStatus,
    cancelable: bool,
    cancel_requested: Arc<Signal>,
    waiters: VecDeque<W>,
    result: Option<R>,
    fetched: bool,
}

pub(super) enum Lookup<W, R> {
    Unknown(W),
    Ended(W, R),
    /// With the earlier waiter that has made room, if any had to.
    Waiting(Option<W>),
}

impl<W, R: Clone> Table<W, R> {
    pub(super) fn new() -> Self {
        Self { goals: BTreeMap::new(), ended: VecDeque::new(), fetched: VecDeque::new(), retention: DEFAULT_RETENTION }
    }

    /// Whether a goal with this id could be added.
    pub(super) fn admits(&self, id: GoalId) -> bool {
        !self.goals.contains_key(&id) && self.goals.len() - self.ended.len() < MAX_ACTIVE_GOALS
    }

    /// Adds a goal, and gives the signal that is raised when it is to be canceled.
    pub(super) fn accept(&mut self, id: GoalId, status: GoalStatus, accepted_at: Timestamp) -> Arc<Signal> {
        let cancel_requested = Arc::new(Signal::new());
        let (waiters, signal) = (VecDeque::new(), cancel_requested.clone());
        let goal =
            Goal { accepted_at, status, cancelable: true, cancel_requested, waiters, result: None, fetched: false };
        self.goals.insert(id, goal);
        signal
    }

    pub(super) fn start(&mut self, id: GoalId) {
        self.goals.entry(id).and_modify(|goal| goal.status = goal.status.max(GoalStatus::Executing));
    }

    pub(super) fn set_cancelable(&mut self, id: GoalId, cancelable: bool) {
        self.goals.entry(id).and_modify(|goal| goal.cancelable = cancelable);
    }

    /// Ends a goal, and gives those who wait for its result.
    pub(super) fn end(&mut self, id: GoalId, status: GoalStatus, result: R, now: Instant) -> VecDeque<W> {
        let Some(goal) = self.goals.get_mut(&id) else { return VecDeque::new() };
        (goal.status, goal.result) = (status, Some(result));
        let waiters = std::mem::take(&mut goal.waiters);
        self.ended.push_back((id, now));
        if !waiters.is_empty() {
            self.note_fetched(id);
        }
        waiters
    }

    pub(super) fn fetch(&mut self, id: GoalId, waiter: W) -> Lookup<W, R> {
        let Some(goal) = self.goals.get_mut(&id) else { return Lookup::Unknown(waiter) };
        if let Some(result) = goal.result.clone() {
            self.note_fetched(id);
            return Lookup::Ended(waiter, result);
        }
        // A client that asks again after each of its timeouts leaves its earlier requests behind.
        let ousted = if goal.waiters.len() == MAX_WAITERS { goal.waiters.remove(MAX_WAITERS / 2) } else { None };
        goal.waiters.push_back(waiter);
        Lookup::Waiting(ousted)
    }

    fn note_fetched(&mut self, id: GoalId) {
        if self.goals.get_mut(&id).is_some_and(|goal| !std::mem::replace(&mut goal.fetched, true)) {
            self.fetched.push_back(id);
        }
        if self.fetched.len() > MAX_FETCHED_RESULTS {
            self.forget(self.fetched[0]);
        }
    }

    fn forget(&mut self, id: GoalId) {
        self.goals.remove(&id);
        self.ended.retain(|(ended, _)| *ended != id);
        self.fetched.retain(|fetched| *fetched != id);
    }

    /// Forgets old results, and says when the next one is due.
    pub(super) fn expire(&mut self, now: Instant) -> Instant {
        while let Some(&(id, ended)) = self.ended.front() {
            if ended + self.retention > now && self.ended.len() <= MAX_RESULTS {
                return ended + self.retention;
            }
            self.forget(id);
        }
        Instant::NEVER
    }

    /// A zero id and stamp mean all goals; an id, that goal; a stamp, those accepted by then; both, the union.
    pub(super) fn cancel(&mut self, request: GoalInfo) -> CancelGoalResponse {
        let id = Some(GoalId::from(request.goal_id)).filter(|id| *id != GoalId::default());
        let stamp = Some(Timestamp::from(request.stamp)).filter(|stamp| *stamp != Timestamp::default());
        let (mut goals_canceling, mut declined) = (Vec::new(), false);
        for (&goal_id, goal) in &mut self.goals {
            let named = id == Some(goal_id) || stamp.map_or(id.is_none(), |stamp| goal.accepted_at <= stamp);
            if named && goal.status < GoalStatus::Canceling && goal.cancelable {
                goal.status = GoalStatus::Canceling;
                goal.cancel_requested.set(true);
                goals_canceling.push(goal.info(goal_id));
            } else {
                declined |= named && goal.status < GoalStatus::Canceling;
            }
        }
        let return_code = match (id, stamp) {
            _ if !goals_canceling.is_empty() => CancelGoalResponse::ERROR_NONE,
            _ if declined => CancelGoalResponse::ERROR_REJECTED,
            (Some(id), None) if self.goals.contains_key(&id) => CancelGoalResponse::ERROR_GOAL_TERMINATED,
            (Some(_), None) => CancelGoalResponse::ERROR_UNKNOWN_GOAL_ID,
            _ => CancelGoalResponse::ERROR_NONE,
        };
        CancelGoalResponse { return_code, goals_canceling }
    }

    /// Oldest first, since clients take the last entry for the newest goal.
    pub(super) fn statuses(&self) -> GoalStatusArray {
        let mut goals: Vec<_> = self.goals.iter().collect();
        goals.sort_by_key(|(_, goal)| goal.accepted_at);
        let entry = |(&id, goal): (_, &Goal<W, R>)| action_msgs::GoalStatus {
            goal_info: goal.info(id),
            status: goal.status as i8,
        };
        GoalStatusArray { status_list: goals.into_iter().map(entry).collect() }
    }
}

impl<W, R> Goal<W, R> {
    fn info(&self, id: GoalId) -> GoalInfo {
        GoalInfo { goal_id: id.into(), stamp: self.accepted_at.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: u8) -> GoalId {
        GoalId([number; 16])
    }

    /// Goals 1 to 4, accepted at those nanoseconds. Goal 2 has ended.
    fn table() -> Table<(), ()> {
        let mut table = Table::new();
        (1..=4).for_each(|n| drop(table.accept(id(n), GoalStatus::Executing, Timestamp::from_nanos(n.into()))));
        table.end(id(2), GoalStatus::Succeeded, (), Instant::ZERO);
        table
    }

    fn cancel(table: &mut Table<(), ()>, number: u8, stamp: i64) -> (i8, Vec<u8>) {
        let response =
            table.cancel(GoalInfo { goal_id: id(number).into(), stamp: Timestamp::from_nanos(stamp).into() });
        (response.return_code, response.goals_canceling.iter().map(|goal| goal.goal_id.uuid[0]).collect())
    }

    #[test]
    fn a_cancel_request_picks_goals_by_id_and_by_time() {
        assert_eq!(cancel(&mut table(), 0, 0), (0, vec![1, 3, 4]));
        assert_eq!(cancel(&mut table(), 3, 0), (0, vec![3]));
        assert_eq!(cancel(&mut table(), 0, 3), (0, vec![1, 3]));
        assert_eq!(cancel(&mut table(), 4, 1), (0, vec![1, 4]));
        assert_eq!(cancel(&mut table(), 9, 0), (2, vec![]));
        assert_eq!(cancel(&mut table(), 2, 0), (3, vec![]));
        let mut stubborn = table();
        stubborn.set_cancelable(id(1), false);
        assert_eq!(cancel(&mut stubborn, 1, 0), (1, vec![]));
    }

    #[test]
    fn fetched_results_make_room_before_unfetched_ones() {
        let mut table = table();
        for number in 10..200 {
            table.accept(id(number), GoalStatus::Executing, Timestamp::default());
            table.fetch(id(number), ());
            assert_eq!(table.end(id(number), GoalStatus::Aborted, (), Instant::ZERO).len(), 1);
        }
        assert_eq!(table.statuses().status_list.len(), 4 + MAX_FETCHED_RESULTS);
        assert!(matches!(table.fetch(id(2), ()), Lookup::Ended(..)));
        assert_eq!(table.expire(Instant::ZERO + DEFAULT_RETENTION), Instant::NEVER);
        assert_eq!(table.statuses().status_list.len(), 3);
    }
}
