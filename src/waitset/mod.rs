//! Notification: conditions, the WaitSet, and how a thread waits.

mod parker;
pub(crate) mod runtime;
mod signal;

pub(crate) use parker::{Driver, Parker};
pub(crate) use signal::Wakers;
pub use signal::{Signal, Waitable};
