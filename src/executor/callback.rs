//! What a callback may return, and the record of it that outlives it.

use std::error;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use super::{Kind, Source};
use crate::sync::Mutex;
use crate::time::Instant;
use crate::waitset::Signal;

pub(super) type Failure = Box<dyn error::Error + Send + Sync>;

/// What a callback or task may return: `()`, or a `Result<(), E>` whose error ends the spin.
#[diagnostic::on_unimplemented(message = "a callback must return `()` or `Result<(), E>`, not `{Self}`")]
pub trait Outcome {
    /// The outcome as a result.
    fn into_result(self) -> Result<(), Box<dyn error::Error + Send + Sync>>;
}

impl Outcome for () {
    #[inline]
    fn into_result(self) -> Result<(), Failure> {
        Ok(())
    }
}

impl<E: Into<Failure>> Outcome for Result<(), E> {
    #[inline]
    fn into_result(self) -> Result<(), Failure> {
        self.map_err(Into::into)
    }
}

/// Names the type `!`, which is what a task that loops for ever or a callback that only panics returns.
mod never {
    pub trait Function {
        type Output;
    }

    impl<T> Function for fn() -> T {
        type Output = T;
    }

    pub type Never = <fn() -> ! as Function>::Output;
}

impl Outcome for never::Never {
    fn into_result(self) -> Result<(), Failure> {
        self
    }
}

/// What a callback has done so far. For a task, each poll is a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Completed calls, failed ones included.
    pub calls: u64,
    /// Calls that returned an error or panicked.
    pub failures: u64,
    /// Calls that ran for longer than the budget, which for a periodic timer is its period.
    pub overruns: u64,
    /// Time spent in calls.
    pub run_time: Duration,
    /// The longest call.
    pub longest_run: Duration,
    /// Time spent ready, waiting for a turn.
    pub wait_time: Duration,
    /// The longest wait for a turn.
    pub longest_wait: Duration,
}

/// Written only under the scheduler's lock, so it needs no read-modify-write instruction.
#[derive(Debug, Default)]
struct Counter(AtomicU64);

impl Counter {
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn add(&self, amount: u64) {
        self.0.store(self.get().saturating_add(amount), Relaxed);
    }

    fn raise_to(&self, value: u64) {
        self.0.store(self.get().max(value), Relaxed);
    }
}

#[derive(Debug, Default)]
struct Counters {
    calls: Counter,
    failures: Counter,
    overruns: Counter,
    run_time: Counter,
    longest_run: Counter,
    wait_time: Counter,
    longest_wait: Counter,
}

/// What a callback's handles know of it. It keeps nothing of the user's alive.
#[derive(Debug)]
pub(super) struct Record {
    pub(super) node: Option<Arc<str>>,
    pub(super) name: Mutex<String>,
    pub(super) kind: Kind,
    /// Its key in its group's registry, written and read under that lock.
    key: AtomicUsize,
    removed: AtomicBool,
    /// Raised once the callback has been removed, has ended and has been dropped.
    pub(super) finished: Signal,
    budget: AtomicU64,
    counters: Counters,
}

impl Record {
    pub(super) fn new(node: Option<Arc<str>>, source: &impl Source) -> Arc<Self> {
        let record = Self {
            node,
            name: Mutex::new(source.describe()),
            kind: source.kind(),
            key: AtomicUsize::default(),
            removed: AtomicBool::new(false),
            finished: Signal::new(),
            budget: AtomicU64::default(),
            counters: Counters::default(),
        };
        record.set_budget(source.budget().unwrap_or(Duration::MAX));
        Arc::new(record)
    }

    pub(super) fn name(&self) -> String {
        self.name.lock().clone()
    }

    /// The entity and its node.
    pub(super) fn label(&self) -> String {
        match &self.node {
            Some(node) => format!("{} of node {node}", self.name()),
            None => self.name(),
        }
    }

    pub(super) fn set_budget(&self, budget: Duration) {
        self.budget.store((Instant::ZERO + budget).as_nanos(), Relaxed);
    }

    pub(super) fn key(&self) -> usize {
        self.key.load(Relaxed)
    }

    pub(super) fn set_key(&self, key: usize) {
        self.key.store(key, Relaxed);
    }

    pub(super) fn mark_removed(&self) {
        self.removed.store(true, Release);
    }

    pub(super) fn is_removed(&self) -> bool {
        self.removed.load(Acquire)
    }

    #[inline]
    pub(super) fn count_call(&self, ready: Instant, start: Instant, end: Instant, failed: bool) {
        let waited = start.as_nanos().saturating_sub(ready.as_nanos());
        let ran = end.as_nanos().saturating_sub(start.as_nanos());
        let counters = &self.counters;
        counters.calls.add(1);
        counters.failures.add(failed.into());
        counters.overruns.add((ran > self.budget.load(Relaxed)).into());
        counters.run_time.add(ran);
        counters.longest_run.raise_to(ran);
        counters.wait_time.add(waited);
        counters.longest_wait.raise_to(waited);
    }

    pub(super) fn statistics(&self) -> Statistics {
        let counters = &self.counters;
        Statistics {
            calls: counters.calls.get(),
            failures: counters.failures.get(),
            overruns: counters.overruns.get(),
            run_time: Duration::from_nanos(counters.run_time.get()),
            longest_run: Duration::from_nanos(counters.longest_run.get()),
            wait_time: Duration::from_nanos(counters.wait_time.get()),
            longest_wait: Duration::from_nanos(counters.longest_wait.get()),
        }
    }
}
