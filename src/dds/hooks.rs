//! Lets the layers above react to an event on the thread that caused it, once that thread holds no lock.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::sync::{Mutex, MutexGuard};

/// The crate's own code, which may take and write but must not block. Two threads can run one at once.
pub(crate) type Hook = Arc<dyn Fn() + Send + Sync>;

thread_local! {
    static DEFERRED: RefCell<VecDeque<Hook>> = const { RefCell::new(VecDeque::new()) };
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static HOLDS: Cell<u32> = const { Cell::new(0) };
}

/// Queues `hook` for this thread's next [`run_deferred`].
#[inline]
pub(crate) fn defer(hook: Option<&Hook>) {
    let Some(hook) = hook else { return };
    // A thread that is ending has no later moment at which to run it.
    let _ = DEFERRED.try_with(|deferred| {
        let mut deferred = deferred.borrow_mut();
        if !deferred.back().is_some_and(|last| Arc::ptr_eq(last, hook)) {
            deferred.push_back(hook.clone());
        }
        HAS_DEFERRED.set(true);
    });
}

/// Ends every entry into this module's parent that can cause an event. Inside a hook or under a [`HookLock`] it leaves
/// the work to whatever ends that, so hooks never nest.
#[inline]
pub(crate) fn run_deferred() {
    if HAS_DEFERRED.get() && !is_held() {
        let _hold = Hold::new();
        while let Ok(Some(hook)) = DEFERRED.try_with(|deferred| deferred.borrow_mut().pop_front()) {
            hook();
        }
        HAS_DEFERRED.set(false);
    }
}

/// Whether this thread is in a hook or holds a [`HookLock`], and so must not block.
#[inline]
pub(crate) fn is_held() -> bool {
    HOLDS.get() > 0
}

struct Hold;

impl Hold {
    fn new() -> Self {
        HOLDS.set(HOLDS.get() + 1);
        Self
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        HOLDS.set(HOLDS.get() - 1);
    }
}

/// A lock that hooks take too. Its holder may write and take: the hooks that this causes run once it is released.
#[derive(Default)]
pub(crate) struct HookLock<T>(Mutex<T>);

impl<T> HookLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> HookGuard<'_, T> {
        HookGuard { guard: self.0.lock(), _hold: Hold::new(), _run: RunDeferred }
    }
}

/// Its fields are dropped in this order.
pub(crate) struct HookGuard<'a, T> {
    guard: MutexGuard<'a, T>,
    _hold: Hold,
    _run: RunDeferred,
}

struct RunDeferred;

impl Drop for RunDeferred {
    fn drop(&mut self) {
        run_deferred();
    }
}

impl<T> Deref for HookGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for HookGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}
