//! What an executor's threads share, and who is woken for what.
//!
//! Locks are taken in this order, and none is held while user code runs or a thread parks:
//! a node's groups, a group's registry, a source's own, its signal's, the scheduler's.

use std::sync::Arc;

use super::queue::Rank;
use super::state::Callbacks;
use super::{Builder, Kind};
use crate::Error;
use crate::sync::{Mutex, MutexGuard};
use crate::time::Instant;
use crate::waitset::call_log::CallLog;
use crate::waitset::runtime::{self, Runtime};
use crate::waitset::{Flag, Parker, Wakers, Watcher};

/// The slot under which shutdown signals are watched.
const SHUTDOWN: usize = usize::MAX;

/// How many sleepers wake for a timer. With a second, the first can leave for a callback with no hand-over.
const TIMEKEEPERS: usize = 2;

pub(super) struct Scheduler {
    pub(super) settings: Builder,
    pub(super) runtime: Arc<dyn Runtime>,
    pub(super) call_log: Arc<CallLog>,
    state: Mutex<State>,
}

/// A worker that found nothing to run.
struct Sleeper {
    parker: Arc<Parker>,
    until: Instant,
    /// It is sure to scan again, and will wake another if it finds more than it can take.
    roused: bool,
}

pub(super) struct State {
    pub(super) callbacks: Callbacks,
    sleepers: Vec<Sleeper>,
    pub(super) shutdown_flags: Vec<Arc<Flag>>,
    pub(super) shut_down: bool,
    pub(super) cancelled: bool,
    /// The executor has been dropped.
    pub(super) abandoned: bool,
    pub(super) spinning: bool,
    /// The spin in progress is to end.
    pub(super) ending: bool,
    pub(super) failure: Option<Error>,
    /// The threads that the spin in progress has started and that have not yet ended.
    pub(super) helpers: usize,
    pub(super) awaiting_helpers: Wakers,
}

impl Scheduler {
    pub(super) fn new(settings: Builder) -> Self {
        let mut state = State {
            callbacks: Callbacks::new(settings.policy),
            sleepers: Vec::with_capacity(settings.threads),
            shutdown_flags: Vec::new(),
            shut_down: false,
            cancelled: false,
            abandoned: false,
            spinning: false,
            ending: false,
            failure: None,
            helpers: 0,
            awaiting_helpers: Wakers::default(),
        };
        let runtime = runtime::current();
        state.callbacks.queue.lots = runtime.lots();
        Self { settings, call_log: runtime.call_log(), runtime, state: Mutex::new(state) }
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Unlocks, and wakes a sleeper if there is a callback to run or a deadline that nobody is keeping.
    #[inline(always)]
    pub(super) fn hand_over(state: MutexGuard<'_, State>) {
        if !state.sleepers.is_empty() {
            Self::hand_over_to_sleeper(state);
        }
    }

    fn hand_over_to_sleeper(mut state: MutexGuard<'_, State>) {
        let sleeper = state.rouse();
        drop(state);
        if let Some(parker) = sleeper {
            parker.unpark();
        }
    }

    /// Makes a change that every worker has to see.
    pub(super) fn broadcast(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        state.rouse_all();
    }

    pub(super) fn rank(&self, priority: i32, kind: Kind) -> Rank {
        Rank::new(priority, self.settings.scan_order.iter().take_while(|&&other| other != kind).count())
    }

    pub(super) fn watch_shutdown(self: &Arc<Self>, flag: &Arc<Flag>) {
        flag.watch(self.clone(), |known| {
            (!known).then(|| {
                let mut state = self.lock();
                state.shutdown_flags.retain(|flag| flag.due() != Flag::RAISED);
                state.shutdown_flags.push(flag.clone());
                SHUTDOWN
            })
        });
    }

    pub(super) fn unwatch_shutdown(&self, flag: &Arc<Flag>) -> bool {
        self.lock().shutdown_flags.retain(|other| !Arc::ptr_eq(other, flag));
        flag.unwatch(self, Some(SHUTDOWN))
    }
}

impl State {
    #[inline]
    pub(super) fn must_stop(&self) -> bool {
        self.ending || self.cancelled || self.shut_down
    }

    pub(super) fn any_context_shut_down(&self) -> bool {
        self.shutdown_flags.iter().any(|flag| flag.due() == Flag::RAISED)
    }

    /// Lists this thread as asleep, and gives the time at which it has to wake.
    pub(super) fn fall_asleep(&mut self, parker: &Arc<Parker>, deadline: Instant) -> Instant {
        let timer = self.callbacks.deadlines.next();
        let keepers = self.sleepers.iter().filter(|sleeper| sleeper.until <= timer).count();
        let until = if keepers < TIMEKEEPERS { deadline.min(timer) } else { deadline };
        self.sleepers.push(Sleeper { parker: parker.clone(), until, roused: false });
        until
    }

    /// Takes this thread off the list, and says whether it had been roused.
    pub(super) fn wake_up(&mut self, parker: &Arc<Parker>) -> bool {
        let index = self.sleepers.iter().position(|sleeper| Arc::ptr_eq(&sleeper.parker, parker));
        index.is_some_and(|index| self.sleepers.remove(index).roused)
    }

    /// The sleeper that is this very thread, which is then delivering a datagram from inside its park.
    #[inline]
    fn own_sleeper(&self) -> Option<usize> {
        self.sleepers.iter().position(|sleeper| runtime::is_thread_parker(&sleeper.parker))
    }

    fn rouse(&mut self) -> Option<Arc<Parker>> {
        let timer = self.callbacks.deadlines.next();
        let needed = self.callbacks.queue.has_runnable() || self.sleepers.iter().all(|sleeper| timer < sleeper.until);
        if !needed || self.sleepers.iter().any(|sleeper| sleeper.roused) {
            return None;
        }
        if let Some(own) = self.own_sleeper() {
            self.sleepers[own].roused = true;
            self.sleepers[own].parker.unpark();
            return None;
        }
        // The thread in the driver is the one to leave there: it will run the next datagram's callback at once.
        let index = self.sleepers.iter().rposition(|sleeper| !sleeper.parker.is_in_driver()).unwrap_or(0);
        self.sleepers[index].roused = true;
        Some(self.sleepers[index].parker.clone())
    }

    pub(super) fn rouse_all(&mut self) {
        for sleeper in &mut self.sleepers {
            sleeper.roused = true;
            sleeper.parker.unpark();
        }
    }
}

impl Watcher for Scheduler {
    fn changed(&self, slot: usize) {
        if slot == SHUTDOWN {
            return self.broadcast(|state| {
                let all = state.shutdown_flags.iter().all(|flag| flag.due() == Flag::RAISED);
                // Once told to end, a spin does, though a live context comes next: some of its threads may have left.
                state.ending |= state.shut_down && state.spinning;
                state.shut_down = all && state.any_context_shut_down();
            });
        }
        let mut state = self.lock();
        let runs_at_once = state.own_sleeper().is_some();
        state.callbacks.refresh(slot, || if runs_at_once { Instant::NEVER } else { self.runtime.rough_now() });
        Self::hand_over(state);
    }

    fn left(&self, slot: usize) {
        // The source may have closed.
        self.changed(slot);
    }
}
