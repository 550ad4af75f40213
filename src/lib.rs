//! A pure-Rust DDS/RTPS stack with a built-in executor and ROS 2 nodes.
//!
//! ```no_run
//! use spindle::{msgs::std_msgs, prelude::*};
//!
//! let node = Context::from_env()?.node("listener")?;
//! node.subscribe("chatter", |message: std_msgs::String| println!("{:?}", message.data))?;
//! node.spin()?;
//! # Ok::<(), spindle::Error>(())
//! ```
//!
//! Each layer can be used without those after it.
//!
//! | Module | For |
//! |---|---|
//! | [`cdr`], [`message!`] | turning your types into bytes |
//! | [`qos`] | saying how samples are kept and delivered |
//! | [`waitset`] | waiting for any of many things |
//! | [`dds`] | plain DDS participants, writers and readers |
//! | [`executor`] | running callbacks, timers and futures |
//! | [`interface`], [`msgs`] | ROS 2's definition files and standard types |
//! | [`ros`] | ROS 2 nodes, with services, actions and parameters |
//! | [`sim`] | testing all of it on a seeded network and virtual time |

// Generated code names the crate as its users do.
extern crate self as spindle;

// Each module uses only those before it.
mod bulk;
mod spelling;
mod sync;
mod table;
pub mod time;
pub mod waitset;

mod console;
mod payload;
mod statistics;

pub mod cdr;
mod error;
pub mod qos;
mod rtps;

mod history_cache;
mod transport;

pub mod dds;
pub mod executor;
pub mod interface;
pub mod msgs;
pub mod ros;
pub mod sim;

pub mod prelude;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

pub use error::{Error, Result};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/limits.md")]
#[doc = include_str!("../docs/networking.md")]
#[doc = include_str!("../docs/same-host.md")]
struct Manual;
