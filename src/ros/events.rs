//! Small queues of things that happened: feedback, parameter changes, clock jumps, graph changes.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::sync::Mutex;
use crate::waitset::{Signal, Source, Waitable};

/// A queue of events, for a callback ([`Node::on`](super::Node::on)), a WaitSet or a task. Clones share it.
/// When it is full the oldest event makes room.
pub struct Events<T>(Arc<Queue<T>>);

struct Queue<T> {
    name: String,
    depth: usize,
    items: Mutex<VecDeque<T>>,
    /// Written under the lock of the items.
    ended: AtomicBool,
    signal: Signal,
}

impl<T> Events<T> {
    pub(super) fn new(name: String, depth: usize) -> Self {
        Self(Arc::new(Queue {
            name,
            depth,
            items: Mutex::new(VecDeque::new()),
            ended: false.into(),
            signal: Signal::new(),
        }))
    }

    pub(super) fn push(&self, item: T) {
        let mut items = self.0.items.lock();
        if items.len() == self.0.depth {
            items.pop_front();
        }
        items.push_back(item);
        self.0.signal.set(true);
    }

    /// Takes the oldest event, if there is one.
    pub fn take(&self) -> Option<T> {
        let mut items = self.0.items.lock();
        let item = items.pop_front();
        let ended = self.0.ended.load(Relaxed);
        self.0.signal.set(!items.is_empty() || (ended && item.is_some()));
        if ended && item.is_none() {
            self.0.signal.close();
        }
        item
    }

    /// Says that no more will come. The take after the last event closes the signal, so that none is missed.
    pub(super) fn end(&self) {
        let _items = self.0.items.lock();
        self.0.ended.store(true, Relaxed);
        self.0.signal.set(true);
    }
}

impl<T> Clone for Events<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Events<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Events").field(&self.0.name).finish()
    }
}

impl<T> Waitable for Events<T> {
    fn signal(&self) -> &Signal {
        &self.0.signal
    }
}

impl<T> Source for Events<T> {
    type Item = T;

    fn take_one(&self) -> Option<T> {
        self.take()
    }

    fn describe(&self) -> String {
        self.0.name.clone()
    }
}

/// Hands each event to every queue that is still in use. Dropping it ends their streams.
pub(super) struct Broadcast<T>(Mutex<Vec<Weak<Queue<T>>>>);

impl<T> Default for Broadcast<T> {
    fn default() -> Self {
        Self(Mutex::new(Vec::new()))
    }
}

impl<T: Clone> Broadcast<T> {
    pub(super) fn listen(&self, name: String, depth: usize) -> Events<T> {
        let events = Events::new(name, depth);
        let mut queues = self.0.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&events.0));
        events
    }

    pub(super) fn send(&self, item: &T) {
        self.0.lock().iter().filter_map(Weak::upgrade).for_each(|queue| Events(queue).push(item.clone()));
    }
}

impl<T> Drop for Broadcast<T> {
    fn drop(&mut self) {
        self.0.lock().iter().filter_map(Weak::upgrade).for_each(|queue| Events(queue).end());
    }
}
