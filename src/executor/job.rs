//! A callback as the scheduler sees it: something to run, with its panics caught.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;

use tracing::level_filters::LevelFilter;

use super::Handle;
use super::callback::{Failure, Record};
use super::registry::Registry;
use super::scheduler::Scheduler;
use crate::Error;
use crate::time::Instant;
use crate::waitset::Flag;

/// Takes one item and calls the user's code with it, or gives `None` if there was no item after all.
/// A body that may overlap with itself calls its argument once it has the item.
pub(super) type Body = Box<dyn Fn(&dyn Fn()) -> Option<Result<(), Failure>> + Send + Sync>;

/// Whose callback a thread is in. The pointers are only ever compared.
#[derive(Clone, Copy)]
pub(super) struct Running {
    pub(super) record: *const Record,
    pub(super) group: *const Registry,
    pub(super) node: *const u8,
    pub(super) scheduler: *const Scheduler,
}

thread_local!(static RUNNING: Cell<Option<Running>> = const { Cell::new(None) });

impl Running {
    pub(super) fn on_this_thread() -> Option<Self> {
        RUNNING.with(Cell::get)
    }

    /// Runs the user's `code` as this callback, catching a panic.
    #[inline]
    fn enter<T>(self, code: impl FnOnce() -> T) -> Result<T, Fault> {
        let outer = RUNNING.with(|current| current.replace(Some(self)));
        let result = panic::catch_unwind(AssertUnwindSafe(code));
        RUNNING.with(|current| current.set(outer));
        result.map_err(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            Fault::Panicked(text.unwrap_or("(the panic carried no text)").into())
        })
    }
}

/// Owns the user's closure and source, so the last reference must be dropped under no lock.
pub(super) struct Job {
    body: Body,
    pub(super) flag: Arc<Flag>,
    /// Declared after the body, so dropped after it.
    owner: FinishOnDrop,
}

struct FinishOnDrop(Handle);

impl Drop for FinishOnDrop {
    fn drop(&mut self) {
        self.0.record.finished.set(true);
    }
}

impl Job {
    pub(super) fn new(handle: Handle, flag: Arc<Flag>, body: Body) -> Arc<Self> {
        Arc::new(Self { body, flag, owner: FinishOnDrop(handle) })
    }

    #[inline]
    pub(super) fn record(&self) -> &Arc<Record> {
        &self.owner.0.record
    }

    /// From when it wants a turn, in the terms of [`Flag::due`].
    #[inline]
    pub(super) fn due(&self) -> Instant {
        if self.record().is_removed() {
            // Until the removal reaches the scheduler, a worker would go round picking what it may not call.
            Flag::LOWERED
        } else if self.flag.is_closed() {
            Flag::RAISED
        } else {
            self.flag.due()
        }
    }

    /// Runs the body once, catching a panic.
    #[inline]
    pub(super) fn run(&self, scheduler: &Scheduler, taken: &dyn Fn()) -> Option<Result<(), Fault>> {
        match self.running_on(scheduler).enter(|| self.call(taken)) {
            Ok(outcome) => outcome.map(|outcome| outcome.map_err(Fault::Returned)),
            Err(fault) => Some(Err(fault)),
        }
    }

    /// Lets go of a removed job, which may run the user's destructors.
    pub(super) fn release(self: Arc<Self>, scheduler: &Scheduler) -> Result<(), Fault> {
        self.running_on(scheduler).enter(move || drop(self))
    }

    #[inline]
    fn running_on(&self, scheduler: &Scheduler) -> Running {
        let Handle { record, group } = &self.owner.0;
        let node = record.node.as_deref().map_or(ptr::null(), str::as_ptr);
        Running { record: Arc::as_ptr(record), group: group.as_ptr(), node, scheduler }
    }

    #[inline]
    fn call(&self, taken: &dyn Fn()) -> Option<Result<(), Failure>> {
        let record = self.record();
        if record.is_removed() {
            return None;
        }
        let span = || tracing::trace_span!("callback", node = record.node.as_deref(), entity = record.name()).entered();
        let _span = (tracing::Level::TRACE <= LevelFilter::current()).then(span);
        // Read before the take, so that an item that comes just ahead of the close is not left behind.
        let closed = self.flag.is_closed();
        let outcome = (self.body)(taken);
        if closed && outcome.is_none() {
            self.owner.0.remove();
        }
        outcome
    }
}

/// How a call went wrong.
pub(super) enum Fault {
    Returned(Failure),
    Panicked(Box<str>),
}

impl Fault {
    pub(super) fn is_shutdown(&self) -> bool {
        matches!(self, Self::Returned(error) if matches!(error.downcast_ref(), Some(Error::Shutdown)))
    }

    pub(super) fn into_error(self, record: &Record) -> Error {
        match self {
            Self::Returned(source) => Error::Callback { callback: record.label(), source },
            Self::Panicked(message) => Error::Panic { callback: record.label(), message: message.into() },
        }
    }
}
