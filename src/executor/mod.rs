//! Runs callbacks and tasks: wait, pick one ready entity by priority, take, call.
//!
//! Callbacks live in groups, groups in nodes or by themselves, and an [`Executor`] serves the groups added to it.
//! `docs/executor.md` explains the model and the order of calls.

mod builder;
mod callback;
mod group;
mod group_set;
mod guarded;
mod handle;
mod job;
#[cfg(not(spindle_loom))]
mod participant;
mod queue;
mod registry;
mod scheduler;
mod spin;
mod state;
mod task;
mod threads;
#[cfg(not(spindle_loom))]
mod timeline;
mod worker;

pub use builder::{Builder, OnFailure, Policy};
pub use callback::{Outcome, Statistics};
pub use group::{ExclusiveGroup, Group, ReentrantGroup};
pub(crate) use group_set::GroupSet;
pub use handle::{Handle, RemoveOnDrop, TimerHandle};
pub use spin::{Canceller, Executor, Member};
pub use task::Spawner;
#[cfg(not(spindle_loom))]
pub use timeline::Timeline;

pub use crate::waitset::{Kind, Source, Timer, sleep};

#[cfg(doctest)]
#[doc = include_str!("../../docs/executor.md")]
struct Manual;
