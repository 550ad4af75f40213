//! Lets the layers above react to an event on the thread that caused it, once that thread holds no lock.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

/// The crate's own code, which may take and write but must not block. Two threads can run one at once.
pub(crate) type Hook = Arc<dyn Fn() + Send + Sync>;

thread_local! {
    static DEFERRED: RefCell<VecDeque<Hook>> = const { RefCell::new(VecDeque::new()) };
    static HAS_DEFERRED: Cell<bool> = const { Cell::new(false) };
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

/// Ends every entry into this module's parent that can cause an event. A hook that writes may run others inside itself.
#[inline]
pub(crate) fn run_deferred() {
    while HAS_DEFERRED.replace(false) {
        while let Ok(Some(hook)) = DEFERRED.try_with(|deferred| deferred.borrow_mut().pop_front()) {
            hook();
        }
    }
}
