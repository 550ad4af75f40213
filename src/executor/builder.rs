//! An executor's settings.

use std::num::NonZeroUsize;
use std::thread;

use super::{Executor, Kind};
use crate::waitset::runtime;
use crate::{Error, Result};

const MAX_THREADS: usize = 4096;
/// The same on every machine, so that a seed is.
const SIMULATED_CORES: usize = 4;

/// How an executor chooses among ready callbacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// By priority, but nothing runs twice while something else is waiting.
    #[default]
    Fair,
    /// By priority alone: a busy callback starves those below it.
    Strict,
}

/// What an executor does when a callback returns an error or panics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// The spin call returns the error. The executor can be spun again.
    #[default]
    Return,
    /// The error is logged, and spinning goes on.
    Log,
}

/// The settings of an [`Executor`].
///
/// ```
/// use spindle::executor::{Executor, Kind, Policy};
///
/// let executor = Executor::builder().threads(2).policy(Policy::Strict).scan_order([Kind::Subscription]).build()?;
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(super) threads: usize,
    pub(super) name: String,
    pub(super) policy: Policy,
    pub(super) scan_order: Vec<Kind>,
    pub(super) on_failure: OnFailure,
    pub(super) cpus: Option<Vec<usize>>,
    pub(super) realtime_priority: Option<u8>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            threads: 1,
            name: "spindle-exec".into(),
            policy: Policy::default(),
            scan_order: Kind::ALL.into(),
            on_failure: OnFailure::default(),
            cpus: None,
            realtime_priority: None,
        }
    }
}

impl Builder {
    /// How many threads run callbacks, counting the one that calls `spin`. The default is one.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// One thread for each core, and at least two.
    pub fn thread_per_core(self) -> Self {
        if runtime::current().simulated_host().is_some() {
            return self.threads(SIMULATED_CORES);
        }
        self.threads(thread::available_parallelism().map_or(0, NonZeroUsize::get).clamp(2, MAX_THREADS))
    }

    /// The threads that the executor starts are called `name-1`, `name-2` and so on.
    pub fn thread_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// How to choose among ready callbacks.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Which kinds go first at equal priority. Those left out follow in their default order.
    pub fn scan_order(self, first: impl IntoIterator<Item = Kind>) -> Self {
        Self { scan_order: first.into_iter().chain(Kind::ALL).collect(), ..self }
    }

    /// What to do when a callback returns an error or panics.
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        Self { on_failure, ..self }
    }

    /// Keeps the threads on these CPUs while they spin. Linux only; a refusal is the spin call's error.
    pub fn cpus(self, cpus: impl IntoIterator<Item = usize>) -> Self {
        Self { cpus: Some(cpus.into_iter().collect()), ..self }
    }

    /// Runs the threads under `SCHED_FIFO` at this priority, from 1 to 99, while they spin.
    /// Linux only; a refusal is the spin call's error.
    pub fn realtime_priority(self, priority: u8) -> Self {
        Self { realtime_priority: Some(priority), ..self }
    }

    /// Checks the settings and creates the executor.
    pub fn build(self) -> Result<Executor> {
        if !(1..=MAX_THREADS).contains(&self.threads) {
            return Err(Error::invalid(format!("thread count {}", self.threads), format!("use 1 to {MAX_THREADS}")));
        }
        if self.name.contains('\0') {
            return Err(Error::invalid(format!("thread name {:?}", self.name), "remove the NUL character"));
        }
        if self.cpus.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid("CPU list []", "name at least one CPU"));
        }
        if let Some(priority) = self.realtime_priority.filter(|priority| !(1..=99).contains(priority)) {
            return Err(Error::invalid(format!("real-time priority {priority}"), "use 1 to 99"));
        }
        Ok(Executor::with_settings(self))
    }
}
