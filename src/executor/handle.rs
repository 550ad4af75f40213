//! Control over one callback after it has been added.

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::callback::Record;
use super::job::Running;
use super::registry::Registry;
use super::{Statistics, Timer};
use crate::waitset::{Signal, Waitable, runtime};
use crate::{Error, Result};

/// A callback or task in its group. Dropping the handle changes nothing: the callback lives as long as its group.
///
/// As a [`Waitable`] it is ready once the callback has been removed or the task has ended.
///
/// ```
/// use spindle::{executor::Executor, waitset::GuardCondition};
///
/// let executor = Executor::new();
/// let alarm = GuardCondition::new();
/// let handle = executor.on(alarm.clone(), |()| println!("ring"));
/// handle.set_name("alarm").set_priority(10);
/// alarm.trigger();
/// executor.spin_ready()?;
/// assert_eq!(handle.statistics().calls, 1);
/// handle.remove();
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Handle {
    pub(super) record: Arc<Record>,
    pub(super) group: Weak<Registry>,
}

impl Handle {
    /// Whether the callback cannot start before the one that this thread is in has returned.
    pub(crate) fn waits_for_this_thread(&self) -> bool {
        Running::on_this_thread()
            .is_some_and(|running| self.group.upgrade().is_some_and(|group| group.is_held_up_by(running)))
    }

    /// The entity and its node, as errors name them.
    pub fn label(&self) -> String {
        self.record.label()
    }

    /// Renames the entity in errors, statistics and traces.
    pub fn set_name(&self, name: impl Into<String>) -> &Self {
        let name = name.into();
        *self.record.name.lock() = name;
        self
    }

    /// Gives the callback a priority of its own, in place of its group's. Higher goes first; the default is 0.
    pub fn set_priority(&self, priority: i32) -> &Self {
        if let Some(group) = self.group.upgrade() {
            group.set_callback_priority(&self.record, priority);
        }
        self
    }

    /// Counts each call that runs for longer than `budget` as an overrun.
    pub fn set_budget(&self, budget: Duration) -> &Self {
        self.record.set_budget(budget);
        self
    }

    /// What the callback has done so far.
    pub fn statistics(&self) -> Statistics {
        self.record.statistics()
    }

    /// Removes the callback, from any thread or from the callback itself. A call already in flight runs to its end,
    /// and no other starts.
    pub fn remove(&self) {
        self.record.mark_removed();
        if let Some(group) = self.group.upgrade() {
            group.remove(&self.record);
        }
    }

    /// Removes the callback, and waits until any call in flight has ended and the closure has been dropped.
    pub fn remove_and_wait(&self, timeout: Duration) -> Result<()> {
        self.remove();
        if Running::on_this_thread().is_some_and(|running| running.record == Arc::as_ptr(&self.record)) {
            let reason = "a callback cannot wait for its own end; call `remove` instead";
            return Err(Error::invalid(format!("wait for {}", self.label()), reason));
        }
        runtime::block_on(&*runtime::current(), timeout, |context| self.signal().poll_raised(context))
            .ok_or_else(|| Error::Timeout { waiting_for: format!("{} to return", self.label()), after: timeout })
    }

    /// Whether the callback has been removed or the task has ended, and nothing of it is left running.
    pub fn is_finished(&self) -> bool {
        self.signal().is_raised()
    }

    /// Completes once [`is_finished`](Self::is_finished).
    pub async fn finished(&self) {
        self.signal().raised().await;
    }

    /// Ties the callback's life to the returned guard.
    pub fn remove_on_drop(&self) -> RemoveOnDrop {
        RemoveOnDrop(self.clone())
    }
}

impl Waitable for Handle {
    fn signal(&self) -> &Signal {
        &self.record.finished
    }
}

/// A [`Handle`] that removes its callback when dropped.
#[derive(Debug)]
#[must_use = "dropping the guard removes the callback"]
pub struct RemoveOnDrop(Handle);

impl Deref for RemoveOnDrop {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.0
    }
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        self.0.remove();
    }
}

/// The [`Handle`] of a timer's callback, with the timer.
#[derive(Clone, Debug)]
pub struct TimerHandle {
    handle: Handle,
    timer: Timer,
}

impl TimerHandle {
    pub(crate) fn new(timer: Timer, add: impl FnOnce(Timer) -> Handle) -> Self {
        Self { handle: add(timer.clone()), timer }
    }

    /// The timer, to reset or cancel it or to count its missed periods.
    pub fn timer(&self) -> &Timer {
        &self.timer
    }
}

impl Deref for TimerHandle {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}
