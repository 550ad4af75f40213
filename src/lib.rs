//! A pure-Rust DDS/RTPS stack with a built-in executor and ROS 2 nodes.

// Generated code names the crate as its users do.
extern crate self as spindle;

mod error;
mod payload;
mod sync;
pub mod time;

pub mod cdr;

pub mod qos;

mod rtps;

mod history_cache;

mod transport;

pub mod waitset;

mod console;

pub mod dds;

pub mod executor;

pub mod interface;

pub mod msgs;

pub mod ros;

pub mod prelude;

pub mod sim;

pub use error::{Error, Result};
