//! RTPS 2.5 as pure state machines: no socket, thread or clock.
//!
//! Each machine is handed submessages and the time, sends through an [`Outbox`], and says when it next has work.

#[cfg(test)]
pub(crate) mod capture_tests;
mod change;
pub(crate) mod discovery;
pub(crate) mod flow;
mod guid;
mod packer;
pub(crate) mod reader;
mod round_trip;
pub(crate) mod wire;
pub(crate) mod writer;

pub use change::SampleIdentity;
pub(crate) use change::{Change, ChangeKind, Extras, GroupDigest, SequenceNumber};
pub use guid::{EntityId, Guid, GuidPrefix};
pub(crate) use packer::{MAX_DATAGRAM, Outbox, Route};

/// The largest serialized sample that is written or reassembled.
pub(crate) const MAX_SAMPLE_SIZE: usize = 256 << 20;
