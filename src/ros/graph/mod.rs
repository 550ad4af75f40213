//! The ROS graph: DDS discovery says which endpoints exist, and `ros_discovery_info` says which nodes own them.

mod directory;
#[cfg(any(test, fuzzing))]
pub(super) mod fuzzing;
mod message;
mod settle;
mod snapshot;

pub(super) use directory::Directory;
pub use snapshot::{Graph, GraphEndpoint, Role};
