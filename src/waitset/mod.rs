//! Notification: conditions, timers, the [`WaitSet`], and how a thread or a task waits.
//!
//! Everything that can be waited for is a [`Waitable`], which exposes one level-triggered [`Signal`].
//! A signal that rises marks itself in whatever watches it, so no wait costs more as idle entities are added.

mod alarm;
pub(crate) mod call_log;
mod clock;
#[cfg(target_arch = "x86_64")]
mod cycles;
mod deadlines;
mod future;
mod guard;
mod lead_time;
mod parker;
pub(crate) mod runtime;
pub(crate) mod scope;
mod set;
mod signal;
mod source;
#[cfg(all(test, not(spindle_loom)))]
mod tests;
mod timer;

pub use clock::ManualClock;
pub(crate) use deadlines::Deadlines;
pub use future::{Items, Next, Raised, Sleep, sleep};
pub use guard::GuardCondition;
pub(crate) use parker::{Driver, Parker};
pub use set::{Key, Ready, WaitResult, WaitSet};
pub(crate) use signal::{Flag, Wakers, Watcher};
pub use signal::{Signal, Waitable};
pub use source::{Kind, Source};
pub use timer::{Tick, Timer};
