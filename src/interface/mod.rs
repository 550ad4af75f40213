//! Types from definition files: `.msg`, `.srv`, `.action` and `.idl`.
//!
//! A [`Generator`] turns them into Rust, usually from a `build.rs`. A [`Catalog`] finds them while a program runs,
//! as the [`DynamicType`] of a [`DynamicMessage`].
//!
//! ```
//! let mut catalog = spindle::interface::Catalog::new();
//! let hash = catalog.type_hash("std_msgs/msg/String")?;
//! assert!(hash.to_string().starts_with("RIHS01_df668c74"));
//! # Ok::<(), spindle::Error>(())
//! ```

mod bundled;
mod catalog;
mod definition;
mod dynamic;
mod files;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod generator;
mod idl;
mod limits;
mod literal;
mod msg;
mod names;
mod printable;
mod rust;
mod show;

pub use catalog::Catalog;
pub use dynamic::{DynamicMessage, DynamicType, Value};
pub use generator::Generator;

#[cfg(doctest)]
#[doc = include_str!("../../docs/messages.md")]
struct Manual;
