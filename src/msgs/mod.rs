//! The standard ROS 2 types, as Jazzy and Kilted define them, with a module for each package.
//!
//! ```
//! use spindle::msgs::geometry_msgs::{Quaternion, Twist};
//! use spindle::msgs::sensor_msgs::PointField;
//! use spindle::msgs::std_srvs::SetBoolRequest;
//!
//! let mut command = Twist::default();
//! command.linear.x = 0.5;
//! assert_eq!(Quaternion::default().w, 1.0);
//! assert_eq!(PointField::FLOAT32, 7);
//! assert!(!SetBoolRequest::default().data);
//! ```
//!
//! The packages that a node needs are always there. Each of the others has a cargo feature of its name, which is on
//! by default. With the `serde` feature, every message is `Serialize` and `Deserialize`.

pub mod action;
mod description;
#[cfg(feature = "sensor_msgs")]
mod loanable;
#[cfg(feature = "serde")]
#[doc(hidden)]
#[macro_use]
pub mod serde;
mod time;

pub use time::NegativeDuration;

#[cfg(not(feature = "serde"))]
macro_rules! serde_by_fields {
    ($name:ident: $($field:ident)*) => {};
}

include!("generated.rs");
