//! A pure-Rust DDS/RTPS stack with a built-in executor and ROS 2 nodes.

mod error;
mod payload;
mod sync;
pub mod time;

pub mod cdr;

pub mod qos;

mod rtps;

mod history_cache;

pub mod waitset;

pub mod executor;

pub use error::{Error, Result};
