//! The ROS graph: DDS discovery says which endpoints exist, and `ros_discovery_info` says which nodes own them.

mod directory;
mod message;
mod settle;
mod snapshot;

pub(super) use directory::Directory;
pub use snapshot::{Graph, GraphEndpoint, Role};
