//! Tells those who listen of each callback that the executors of a process, or of a simulation, have run.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::sync::Mutex;
use crate::time::Instant;

/// One call of a callback, or one poll of a task.
pub(crate) struct Call<'a> {
    /// Only a simulated host has a name.
    pub host: Option<&'a str>,
    pub node: Option<&'a str>,
    pub callback: &'a str,
    pub ready: Instant,
    pub start: Instant,
    pub end: Instant,
    pub failed: bool,
}

/// Called on the thread that made the call. It must not block.
pub(crate) trait CallListener: Send + Sync {
    fn called(&self, call: &Call<'_>);
}

#[derive(Default)]
pub(crate) struct CallLog {
    is_on: AtomicBool,
    listeners: Mutex<Vec<Weak<dyn CallListener>>>,
}

impl CallLog {
    /// Tells `listener` of each call for as long as it lives.
    pub(crate) fn listen(&self, listener: Arc<dyn CallListener>) {
        let mut listeners = self.listeners.lock();
        listeners.push(Arc::downgrade(&listener));
        self.is_on.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(crate) fn record(&self, call: &Call<'_>) {
        let mut listeners = self.listeners.lock();
        listeners.retain(|listener| listener.upgrade().inspect(|listener| listener.called(call)).is_some());
        self.is_on.store(!listeners.is_empty(), Relaxed);
    }
}
