//! The groups of one node, which join and leave an executor together.

use std::sync::{Arc, Weak};

use super::job::Running;
use super::registry::{Registry, already_in_an_executor};
use super::scheduler::Scheduler;
use super::{ExclusiveGroup, Group, ReentrantGroup};
use crate::Result;
use crate::sync::Mutex;

/// Makes groups and keeps them alive. Dropping or closing it removes their callbacks.
pub(crate) struct GroupSet {
    node: Option<Arc<str>>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    groups: Vec<Arc<Registry>>,
    /// Cleared when the set leaves. An executor that was dropped instead says so itself.
    home: Weak<Scheduler>,
    closed: bool,
}

impl Inner {
    fn home(&self) -> Option<Arc<Scheduler>> {
        self.home.upgrade().filter(|scheduler| !scheduler.lock().abandoned)
    }
}

impl GroupSet {
    /// `node` is the name by which errors and traces will know the callbacks.
    pub(crate) fn new(node: Option<&str>) -> Self {
        Self { node: node.map(Arc::from), inner: Mutex::default() }
    }

    pub(crate) fn exclusive_group<S: Send + 'static>(&self, state: S) -> ExclusiveGroup<S> {
        ExclusiveGroup::in_registry(self.add(true), state)
    }

    pub(crate) fn reentrant_group(&self) -> ReentrantGroup {
        ReentrantGroup(Group(self.add(false)))
    }

    /// Whether this thread is in one of the node's callbacks or tasks.
    pub(crate) fn is_running_on_this_thread(&self) -> bool {
        Running::on_this_thread().zip(self.node.as_deref()).is_some_and(|(running, node)| running.node == node.as_ptr())
    }

    fn add(&self, exclusive: bool) -> Arc<Registry> {
        let group = Registry::new(self.node.clone(), exclusive);
        let mut inner = self.inner.lock();
        if inner.closed {
            group.close();
            return group;
        }
        if let Some(scheduler) = inner.home() {
            group.join(&scheduler).expect("a new group is in no executor");
        }
        // Sweeping only when the list would grow, and then leaving room, keeps this constant on average.
        if inner.groups.len() == inner.groups.capacity() {
            inner.groups.retain(|group| !group.is_closed());
            let open = inner.groups.len();
            inner.groups.reserve(open);
        }
        inner.groups.push(group.clone());
        group
    }

    /// Joins with every group that has not been added to another executor by itself, and with all later ones.
    pub(super) fn join(&self, scheduler: &Arc<Scheduler>) -> Result<()> {
        let mut inner = self.inner.lock();
        if inner.home().is_some_and(|home| !Arc::ptr_eq(&home, scheduler)) {
            return Err(already_in_an_executor(&format!("node {}", self.node.as_deref().unwrap_or_default())));
        }
        inner.home = Arc::downgrade(scheduler);
        for group in &inner.groups {
            let _taken_elsewhere = group.join(scheduler);
        }
        Ok(())
    }

    pub(super) fn leave(&self, scheduler: &Arc<Scheduler>) -> bool {
        let mut inner = self.inner.lock();
        let at_home = std::ptr::eq(inner.home.as_ptr(), Arc::as_ptr(scheduler));
        if at_home {
            inner.home = Weak::new();
            for group in &inner.groups {
                group.leave(scheduler);
            }
        }
        at_home
    }

    /// Removes every callback of every group, even those that hold their own node.
    pub(crate) fn close(&self) {
        let mut inner = self.inner.lock();
        inner.closed = true;
        let groups = std::mem::take(&mut inner.groups);
        drop(inner);
        groups.iter().for_each(|group| group.close());
    }
}

impl Drop for GroupSet {
    fn drop(&mut self) {
        self.close();
    }
}
