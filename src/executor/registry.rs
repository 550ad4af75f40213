//! A group's callbacks, and their registration with whichever executor the group is in.

use std::sync::Arc;

use slab::Slab;

use super::callback::Record;
use super::job::{Body, Job, Running};
use super::scheduler::Scheduler;
use super::{Handle, Source};
use crate::sync::Mutex;
use crate::{Error, Result};

pub(super) struct Registry {
    node: Option<Arc<str>>,
    exclusive: bool,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    callbacks: Slab<Registered>,
    home: Option<Home>,
    priority: i32,
    closed: bool,
}

struct Registered {
    job: Arc<Job>,
    priority: Option<i32>,
    /// Its slot in the home's scheduler, while there is a home.
    slot: usize,
}

struct Home {
    scheduler: Arc<Scheduler>,
    lane: usize,
}

impl Home {
    fn admit(&self, callback: &mut Registered, group_priority: i32) {
        let job = &callback.job;
        let rank = self.scheduler.rank(callback.priority.unwrap_or(group_priority), job.record().kind);
        let slot = self.scheduler.lock().callbacks.add(job.clone(), self.lane, rank);
        job.flag.watch(self.scheduler.clone(), |_| Some(slot));
        callback.slot = slot;
    }

    fn dismiss(&self, callback: &Registered) {
        callback.job.flag.unwatch(&*self.scheduler, Some(callback.slot));
        self.scheduler.lock().callbacks.remove(callback.slot);
    }

    fn rerank(&self, callback: &Registered, group_priority: i32) {
        let rank = self.scheduler.rank(callback.priority.unwrap_or(group_priority), callback.job.record().kind);
        self.scheduler.lock().callbacks.set_rank(callback.slot, rank);
    }
}

impl Inner {
    fn leave(&mut self) {
        if let Some(home) = self.home.take() {
            self.callbacks.iter().for_each(|(_, callback)| home.dismiss(callback));
            home.scheduler.lock().callbacks.remove_group(home.lane);
        }
    }

    /// Keys are reused, so a handle finds its callback only if the record is its own.
    fn holds(&self, key: usize, record: &Arc<Record>) -> bool {
        self.callbacks.get(key).is_some_and(|callback| Arc::ptr_eq(callback.job.record(), record))
    }
}

impl Registry {
    pub(super) fn new(node: Option<Arc<str>>, exclusive: bool) -> Arc<Self> {
        Arc::new(Self { node, exclusive, inner: Mutex::default() })
    }

    /// Adds the callback that `body` makes of `source` and the callback's own handle.
    /// A closed group drops it at once.
    pub(super) fn add<R: Source>(self: &Arc<Self>, source: R, body: impl FnOnce(R, &Handle) -> Body) -> Handle {
        let record = Record::new(self.node.clone(), &source);
        let flag = source.signal().flag().clone();
        let handle = Handle { record, group: Arc::downgrade(self) };
        let job = Job::new(handle.clone(), flag, body(source, &handle));
        let mut guard = self.inner.lock();
        let inner = &mut *guard;
        if inner.closed {
            job.record().mark_removed();
            drop(guard);
            return handle;
        }
        job.record().set_key(inner.callbacks.vacant_key());
        let mut callback = Registered { job, priority: None, slot: 0 };
        if let Some(home) = &inner.home {
            home.admit(&mut callback, inner.priority);
        }
        inner.callbacks.insert(callback);
        handle
    }

    pub(super) fn remove(&self, record: &Arc<Record>) {
        let mut inner = self.inner.lock();
        if !inner.holds(record.key(), record) {
            return;
        }
        record.mark_removed();
        let callback = inner.callbacks.remove(record.key());
        if let Some(home) = &inner.home {
            home.dismiss(&callback);
        }
        // The user's destructors may come back to this group.
        drop(inner);
    }

    pub(super) fn set_callback_priority(&self, record: &Arc<Record>, priority: i32) {
        let inner = &mut *self.inner.lock();
        if inner.holds(record.key(), record) {
            let callback = &mut inner.callbacks[record.key()];
            callback.priority = Some(priority);
            if let Some(home) = &inner.home {
                home.rerank(callback, inner.priority);
            }
        }
    }

    pub(super) fn set_priority(&self, priority: i32) {
        let mut inner = self.inner.lock();
        inner.priority = priority;
        if let Some(home) = &inner.home {
            inner.callbacks.iter().for_each(|(_, callback)| home.rerank(callback, priority));
        }
    }

    pub(super) fn join(self: &Arc<Self>, scheduler: &Arc<Scheduler>) -> Result<()> {
        let inner = &mut *self.inner.lock();
        match &inner.home {
            Some(home) if Arc::ptr_eq(&home.scheduler, scheduler) => {}
            Some(_) => return Err(already_in_an_executor("callback group")),
            None if inner.closed => {}
            None => {
                let mut state = scheduler.lock();
                if state.abandoned {
                    return Ok(());
                }
                // One thread keeps every group exclusive by itself.
                let exclusive = self.exclusive && scheduler.settings.threads > 1;
                let lane = state.callbacks.add_group(Arc::downgrade(self), exclusive);
                drop(state);
                let home = inner.home.insert(Home { scheduler: scheduler.clone(), lane });
                inner.callbacks.iter_mut().for_each(|(_, callback)| home.admit(callback, inner.priority));
            }
        }
        Ok(())
    }

    /// Leaves `scheduler`, and says whether the group was in it.
    pub(super) fn leave(&self, scheduler: &Arc<Scheduler>) -> bool {
        let mut inner = self.inner.lock();
        let at_home = inner.home.as_ref().is_some_and(|home| Arc::ptr_eq(&home.scheduler, scheduler));
        if at_home {
            inner.leave();
        }
        at_home
    }

    /// Removes every callback, and any that is added later.
    pub(super) fn close(&self) {
        let mut inner = self.inner.lock();
        inner.closed = true;
        inner.callbacks.iter().for_each(|(_, callback)| callback.job.record().mark_removed());
        inner.leave();
        let callbacks = std::mem::take(&mut inner.callbacks);
        drop(inner);
        drop(callbacks);
    }

    /// Whether none of the group's callbacks can start before `running` has returned.
    pub(super) fn is_held_up_by(&self, running: Running) -> bool {
        let sole_thread =
            |home: &Home| Arc::as_ptr(&home.scheduler) == running.scheduler && home.scheduler.settings.threads == 1;
        (self.exclusive && std::ptr::eq(self, running.group))
            || self.inner.lock().home.as_ref().is_some_and(sole_thread)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.inner.lock().closed
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.close();
    }
}

pub(super) fn already_in_an_executor(what: &str) -> Error {
    Error::invalid(what, "it already belongs to another executor; remove it from that one first")
}
