//! How messages become bytes: XCDR1 and XCDR2, keys, type descriptions and hashes.
//!
//! [`message!`](crate::message) turns an ordinary struct into a [`Message`].
//!
//! ```
//! use spindle::cdr::Message;
//!
//! spindle::message! {
//!     #[cdr(ros = "std_msgs/msg/String")]
//!     pub struct Text {
//!         pub data: String,
//!     }
//! }
//!
//! let payload = Text { data: "hi".into() }.to_payload()?;
//! assert_eq!(payload, b"\0\x01\0\x01\x03\0\0\0hi\0\0");
//! assert_eq!(Text::from_payload(&payload)?.data, "hi");
//! assert!(Text::type_hash().unwrap().to_string().starts_with("RIHS01_df668c74"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub(crate) mod choice;
mod codec;
pub(crate) mod decoder;
mod description;
pub(crate) mod encoder;
pub(crate) mod fault;
pub(crate) mod field;
pub(crate) mod framing;
pub(crate) mod loanable;
mod macros;
mod message;
#[doc(hidden)]
mod options;
pub(crate) mod raw;
mod service;
mod short;
pub(crate) mod topic;
pub(crate) mod types;
mod weight;

pub use codec::{Codec, DecodeError, EncodeError, KeyHash, PayloadKind, Representation, TopicType, TypeHash};
pub use description::{FieldDescription, IndividualTypeDescription, TypeDescription};
pub use field::{Field, LongDouble};
pub use loanable::Loanable;
pub use message::{Message, codec_of};
pub use raw::{RawMessage, raw_codec};
pub use service::{Action, Service};
pub(crate) use service::{action_types, service_types};
pub use types::{CaseType, EnumType, Extensibility, MemberType, Primitive, StructType, Type, UnionType};

/// What the expansion of [`message!`](crate::message) refers to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use super::choice::{Case, Discriminator, Enumeration, Union};
    pub use super::decoder::Decoder;
    pub use super::encoder::Encoder;
    pub use super::fault::Outcome;
    pub use super::field::Shape;
    pub use super::message::{AnyField, Visit, VisitMut};
    pub use super::options::{Declaration, Member, Spec, numbered, unraw};
}
