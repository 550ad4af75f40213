//! Callback groups: which callbacks may run at the same time, and the state that they share.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::guarded::Guarded;
use super::registry::Registry;
use super::{Handle, Outcome, Source, Spawner, Timer, TimerHandle, task};
use crate::sync::Mutex;

/// What both kinds of group can do. Clones share the group.
///
/// A group's callbacks are removed when its last clone is dropped, unless a node or an executor made it and so keeps it.
#[derive(Clone)]
pub struct Group(pub(super) Arc<Registry>);

impl Group {
    /// Runs `future` as a task. Each poll is a call in this group, and the group is free while the task waits.
    pub fn spawn(&self, future: impl Future<Output: Outcome> + Send + 'static) -> Handle {
        task::spawn(&self.0, future)
    }

    /// A way for the group's own callbacks to spawn tasks.
    pub fn spawner(&self) -> Spawner {
        Spawner(Arc::downgrade(&self.0))
    }

    /// Sets the priority of the callbacks that have none of their own. Higher goes first; the default is 0.
    pub fn set_priority(&self, priority: i32) {
        self.0.set_priority(priority);
    }

    /// Removes every callback and task, and any that is added later.
    pub fn close(&self) {
        self.0.close();
    }

    fn call_once<R, O>(&self, source: R, callback: impl FnOnce(R::Item) -> O + Send + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        let callback = Mutex::new(Some(callback));
        self.0.add(source, |source, handle| {
            let handle = handle.clone();
            Box::new(move |_| {
                let item = source.take_one()?;
                handle.remove();
                let callback = callback.lock().take()?;
                Some(callback(item).into_result())
            })
        })
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").finish_non_exhaustive()
    }
}

/// Callbacks that take turns, and so share the group's state as `&mut S` with no lock of their own.
///
/// ```
/// use spindle::executor::Executor;
/// use std::time::Duration;
///
/// let executor = Executor::new();
/// let counter = executor.exclusive_group(0);
/// counter.timer(Duration::from_millis(1), |count| *count += 1);
/// executor.spin_once(Duration::MAX)?;
/// assert_eq!(counter.with_state(|count| *count), Some(1));
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct ExclusiveGroup<S = ()> {
    group: Group,
    /// The scheduler runs one call at a time, so no call finds this taken by another, unless the group has just
    /// changed executors.
    state: Arc<Mutex<S>>,
}

impl<S: Send + 'static> ExclusiveGroup<S> {
    /// A group of no node, to be added to an executor.
    pub fn new(state: S) -> Self {
        Self::in_registry(Registry::new(None, true), state)
    }

    pub(super) fn in_registry(registry: Arc<Registry>, state: S) -> Self {
        Self { group: Group(registry), state: Arc::new(Mutex::new(state)) }
    }

    /// Calls `callback` with each item of `source`.
    pub fn on<R, O>(&self, source: R, callback: impl FnMut(&mut S, R::Item) -> O + Send + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        let guarded = Guarded::new(self.state.clone(), callback);
        self.group.0.add(source, |source, _| {
            Box::new(move |_| guarded.with(|state, callback| Some(callback(state, source.take_one()?).into_result())))
        })
    }

    /// Calls `callback` every `period` of the steady clock.
    pub fn timer<O: Outcome>(
        &self,
        period: Duration,
        mut callback: impl FnMut(&mut S) -> O + Send + 'static,
    ) -> TimerHandle {
        TimerHandle::new(Timer::periodic(period), |timer| self.on(timer, move |state, _| callback(state)))
    }

    /// Calls `callback` once, after `delay`, and then removes it.
    pub fn after<O: Outcome>(
        &self,
        delay: Duration,
        callback: impl FnOnce(&mut S) -> O + Send + 'static,
    ) -> TimerHandle {
        TimerHandle::new(Timer::once(delay), |timer| self.once(timer, move |state, _| callback(state)))
    }

    /// Calls `callback` with the first item of `source`, and then removes it.
    pub fn once<R, O>(&self, source: R, callback: impl FnOnce(&mut S, R::Item) -> O + Send + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        let state = self.state.clone();
        self.group.call_once(source, move |item| callback(&mut state.lock(), item))
    }

    /// Gives `inspect` the state, or gives `None` if a callback has it now.
    pub fn with_state<T>(&self, inspect: impl FnOnce(&mut S) -> T) -> Option<T> {
        self.state.try_lock().map(|mut state| inspect(&mut state))
    }
}

impl<S> Clone for ExclusiveGroup<S> {
    fn clone(&self) -> Self {
        Self { group: self.group.clone(), state: self.state.clone() }
    }
}

impl<S> fmt::Debug for ExclusiveGroup<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExclusiveGroup").finish_non_exhaustive()
    }
}

impl<S> Deref for ExclusiveGroup<S> {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

/// Callbacks that may run at the same time as each other and as themselves.
///
/// ```
/// use spindle::{executor::Executor, waitset::GuardCondition};
///
/// let executor = Executor::with_threads(2)?;
/// let (work, stop) = (GuardCondition::new(), executor.canceller());
/// executor.reentrant_group().on(work.clone(), move |()| stop.cancel());
/// work.trigger();
/// executor.spin()?;
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ReentrantGroup(pub(super) Group);

impl ReentrantGroup {
    /// A group of no node, to be added to an executor.
    pub fn new() -> Self {
        Self(Group(Registry::new(None, false)))
    }

    /// Calls `callback` with each item of `source`. Calls start in the items' order, and may end in any.
    pub fn on<R, O>(&self, source: R, callback: impl Fn(R::Item) -> O + Send + Sync + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        self.0.0.add(source, |source, _| {
            Box::new(move |taken| {
                let item = source.take_one()?;
                taken();
                Some(callback(item).into_result())
            })
        })
    }

    /// Calls `callback` every `period` of the steady clock, even if the last call has not ended.
    pub fn timer<O: Outcome>(&self, period: Duration, callback: impl Fn() -> O + Send + Sync + 'static) -> TimerHandle {
        TimerHandle::new(Timer::periodic(period), |timer| self.on(timer, move |_| callback()))
    }

    /// Calls `callback` once, after `delay`, and then removes it.
    pub fn after<O: Outcome>(&self, delay: Duration, callback: impl FnOnce() -> O + Send + 'static) -> TimerHandle {
        TimerHandle::new(Timer::once(delay), |timer| self.once(timer, move |_| callback()))
    }

    /// Calls `callback` with the first item of `source`, and then removes it.
    pub fn once<R, O>(&self, source: R, callback: impl FnOnce(R::Item) -> O + Send + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        self.0.call_once(source, callback)
    }
}

impl Default for ReentrantGroup {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for ReentrantGroup {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.0
    }
}
