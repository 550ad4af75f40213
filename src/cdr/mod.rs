//! How messages become bytes: XCDR1 and XCDR2, keys, type descriptions and hashes.

mod codec;

pub use codec::{Codec, DecodeError, EncodeError, KeyHash, PayloadKind, Representation, TopicType, TypeHash};
