//! RTPS 2.5 as pure state machines: no socket, thread or clock.

mod change;
mod guid;

pub use change::SampleIdentity;
pub(crate) use change::{Change, ChangeKind, Extras, SequenceNumber};
pub use guid::{EntityId, Guid, GuidPrefix};
