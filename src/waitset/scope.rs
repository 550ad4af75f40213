//! What a future may ask of the thread that polls it, when that is one of our executors or blocking waits.

use std::cell::Cell;
use std::task::{Context, Poll, Waker};

use crate::time::Instant;

/// How many of our futures may complete in one poll of a task before it has to let others run.
const BUDGET: u32 = 32;

#[derive(Clone, Copy)]
struct Scope {
    /// Identifies the poller's own waker.
    waker: *const (),
    wake_at: Instant,
    budget: u32,
}

thread_local!(static SCOPE: Cell<Option<Scope>> = const { Cell::new(None) });

/// Runs `poll` with `waker`. Also gives the time at which the caller must poll again, even if it is not woken.
pub(crate) fn poll<T>(waker: &Waker, poll: impl FnOnce(&mut Context<'_>) -> T) -> (T, Instant) {
    struct Restore(Option<Scope>);

    impl Drop for Restore {
        fn drop(&mut self) {
            SCOPE.with(|scope| scope.set(self.0));
        }
    }

    let inner = Scope { waker: waker.data(), wake_at: Instant::NEVER, budget: BUDGET };
    let _outer = Restore(SCOPE.with(|scope| scope.replace(Some(inner))));
    let value = poll(&mut Context::from_waker(waker));
    (value, SCOPE.with(Cell::get).map_or(Instant::NEVER, |scope| scope.wake_at))
}

/// Whether the thread that is polling will sleep where we cannot see it.
pub(super) fn is_foreign() -> bool {
    SCOPE.with(Cell::get).is_none()
}

/// Asks the poller to poll again at `due`. False if `waker` is foreign or wrapped, so that it has to be woken.
pub(super) fn wake_at(waker: &Waker, due: Instant) -> bool {
    SCOPE.with(|cell| {
        let ours = cell.get().filter(|scope| scope.waker == waker.data());
        ours.map(|scope| cell.set(Some(Scope { wake_at: scope.wake_at.min(due), ..scope }))).is_some()
    })
}

/// Runs `poll` unless the task has had its share, so that looping on an ever-ready source starves nobody.
pub(super) fn cooperate<T>(context: &mut Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
    if SCOPE.with(Cell::get).is_some_and(|scope| scope.budget == 0) {
        context.waker().wake_by_ref();
        return Poll::Pending;
    }
    let polled = poll(context);
    if polled.is_ready() {
        SCOPE.with(|cell| cell.set(cell.get().map(|scope| Scope { budget: scope.budget.saturating_sub(1), ..scope })));
    }
    polled
}
