//! A callback that its group's lock protects, since a lock of its own would be a tenth of the cost of a call.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::Arc;

use crate::sync::Mutex;

pub(super) struct Guarded<S, F> {
    state: Arc<Mutex<S>>,
    callback: UnsafeCell<F>,
}

// SAFETY: a shared reference reaches the callback only through `with`, one thread at a time, as through a `Mutex<F>`.
unsafe impl<S: Send, F: Send> Sync for Guarded<S, F> {}

impl<S, F> Guarded<S, F> {
    pub(super) fn new(state: Arc<Mutex<S>>, callback: F) -> Self {
        Self { state, callback: UnsafeCell::new(callback) }
    }

    #[inline]
    pub(super) fn with<T>(&self, call: impl FnOnce(&mut S, &mut F) -> T) -> T {
        let mut state = self.state.lock();
        // SAFETY: this is the only access, always under the same lock, and the reference cannot outlive `call`.
        call(&mut state, unsafe { &mut *self.callback.get() })
    }
}
