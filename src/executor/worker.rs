//! The loop that every thread of every spin call runs.

use std::cell::Cell;
use std::sync::Arc;

use super::OnFailure;
use super::callback::Record;
use super::job::{Fault, Job};
use super::scheduler::{Scheduler, State};
use super::state::Turn;
use crate::Error;
use crate::console;
use crate::sync::MutexGuard;
use crate::sync::atomic::{AtomicBool, Ordering::Acquire};
use crate::time::Instant;
use crate::waitset::call_log::Call;
use crate::waitset::runtime;

/// What a worker does when nothing is ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WhenIdle {
    Sleep,
    /// Takes in what has arrived, and returns if that made nothing ready.
    LookOnce,
    Return,
}

/// How long a worker goes on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan<'a> {
    pub(super) deadline: Instant,
    pub(super) max_calls: usize,
    pub(super) when_idle: WhenIdle,
    /// Ends the work once set, after one more call if one is ready. Whoever sets it also unparks the thread.
    pub(super) interrupt: Option<&'a AtomicBool>,
}

impl Plan<'_> {
    pub(super) const FOREVER: Self =
        Self { deadline: Instant::NEVER, max_calls: usize::MAX, when_idle: WhenIdle::Sleep, interrupt: None };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    /// Cancelled, shut down or failed.
    Stopped,
    Idle,
    /// The deadline passed, enough calls were made, or the interrupt was set.
    Done,
}

impl Scheduler {
    /// Runs callbacks on this thread as `plan` says. Gives the reason for ending and the number of calls.
    pub(super) fn work(&self, plan: Plan<'_>) -> (End, usize) {
        let parker = runtime::thread_parker();
        let interrupted = || plan.interrupt.is_some_and(|interrupt| interrupt.load(Acquire));
        let mut calls = 0;
        let mut overdue_blanks = 0;
        let mut just_parked = false;
        // The end of one call is the start of the next, so a busy worker reads the clock once for each.
        let mut now = self.runtime.rough_now();
        let mut state = self.lock();
        let end = loop {
            if state.must_stop() {
                break End::Stopped;
            }
            if let Some((turn, job)) = state.callbacks.pick(now) {
                Self::hand_over(state);
                let called;
                (state, now, called) = self.call(turn, job);
                calls += usize::from(called);
                just_parked = false;
                let overdue = now >= plan.deadline;
                // A source that turns out empty must not use up a spin with no time to wait, nor prolong it for ever.
                overdue_blanks += usize::from(overdue && !called);
                let late = overdue && (called || overdue_blanks > state.callbacks.len() + 1);
                if calls >= plan.max_calls || late || interrupted() {
                    break End::Done;
                }
                continue;
            }
            match plan.when_idle {
                WhenIdle::Return => break End::Idle,
                WhenIdle::LookOnce if just_parked => break End::Idle,
                _ if interrupted() || (just_parked && now >= plan.deadline) => break End::Done,
                _ => {}
            }
            let deadline = if plan.when_idle == WhenIdle::Sleep { plan.deadline } else { Instant::ZERO };
            if deadline <= now {
                // Nothing is queued, so any notification is stale, and it would cut the only look short.
                parker.take_notification();
            }
            let until = state.fall_asleep(&parker, deadline);
            drop(state);
            self.runtime.park(&parker, until);
            just_parked = true;
            now = self.runtime.rough_now();
            state = self.lock();
            if !state.wake_up(&parker) {
                // The next scan may be the last word on whether a timer is due.
                now = self.runtime.now();
            }
        };
        Self::hand_over(state);
        (end, calls)
    }

    /// Runs a picked job and books its end. Gives the lock, the time, and whether the user's code was called.
    #[inline]
    fn call(&self, turn: Turn, job: Arc<Job>) -> (MutexGuard<'_, State>, Instant, bool) {
        let claimed = Cell::new(true);
        let outcome = job.run(self, &|| {
            if self.settings.threads > 1 {
                claimed.set(false);
                let mut state = self.lock();
                state.callbacks.end_claim(turn, turn.start());
                Self::hand_over(state);
            }
        });
        let now = self.runtime.rough_now();
        let (called, failed) = (outcome.is_some(), matches!(outcome, Some(Err(_))));
        if called && self.call_log.is_on() {
            self.log_call(turn, job.record(), now, failed);
        }
        if let Some(Err(fault)) = outcome {
            self.report(fault, job.record());
        }
        let mut state = self.lock();
        if let Some(removed) = state.callbacks.take_back(turn, job) {
            drop(state);
            self.release(removed);
            state = self.lock();
        }
        if called {
            state.callbacks.count_call(turn, now, failed);
        }
        if claimed.get() {
            state.callbacks.end_claim(turn, now);
        }
        state.callbacks.finish(turn);
        (state, now, called)
    }

    #[cold]
    fn release(&self, removed: Arc<Job>) {
        let record = removed.record().clone();
        if let Err(fault) = removed.release(self) {
            self.report(fault, &record);
        }
    }

    #[cold]
    fn log_call(&self, turn: Turn, record: &Record, end: Instant, failed: bool) {
        let (host, node, callback) = (self.runtime.simulated_host(), record.node.as_deref(), &record.name.lock());
        self.call_log.record(&Call { host, node, callback, ready: turn.ready(), start: turn.start(), end, failed });
    }

    #[cold]
    fn report(&self, fault: Fault, record: &Record) {
        // A publish that loses the race with Ctrl-C is part of a clean exit.
        if fault.is_shutdown() && self.lock().any_context_shut_down() {
            return;
        }
        let error = fault.into_error(record);
        match self.settings.on_failure {
            OnFailure::Return => self.fail(error),
            OnFailure::Log => self.log(&error),
        }
    }

    /// A simulated crash unwinds its host's threads, which is no failure of theirs.
    pub(super) fn log(&self, error: &Error) {
        if !self.runtime.has_crashed() {
            console::error!("{error}");
        }
    }

    /// Ends the spin in progress with `error`. Only one can be returned, so any later one is logged.
    pub(super) fn fail(&self, error: Error) {
        let mut error = Some(error);
        self.broadcast(|state| {
            state.ending = true;
            if state.failure.is_none() {
                state.failure = error.take();
            }
        });
        if let Some(error) = error {
            self.log(&error);
        }
    }
}
