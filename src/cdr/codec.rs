//! What readers and writers need to know about a type, whether it is known at compile time or at run time.

/// A version of the extended CDR encoding (XTypes 1.3, 7.4.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Representation {
    /// Version 1, which ROS 2 uses.
    Xcdr1,
    /// Version 2.
    Xcdr2,
}

/// The identity of an instance: the standard hash of its key (XTypes 1.3, 7.6.8). All zero without a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyHash(pub [u8; 16]);

/// ROS 2's RIHS01 hash of a type's description.
///
/// It is displayed and parsed as `RIHS01_` and 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TypeHash(pub [u8; 32]);

/// What a serialized payload holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayloadKind {
    /// A whole sample.
    Sample,
    /// Only the key members, as sent with a disposal or an unregistration.
    Key,
}

/// Why a value cannot be encoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EncodeError(pub(crate) String);

/// Why bytes cannot be decoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(pub(crate) String);

/// The facts about a topic's type that need no value of it.
pub trait TopicType: Send + Sync + 'static {
    /// The name announced in discovery, such as `std_msgs::msg::dds_::String_` or `ShapeType`.
    fn dds_name(&self) -> &str;

    /// The hash that ROS 2 computes for the type, if it is a ROS type.
    fn type_hash(&self) -> Option<TypeHash>;

    /// What the hash is of, if that is known. A node gives it to tools that ask.
    fn type_description(&self) -> Option<super::TypeDescription> {
        None
    }

    /// Whether the type has key members.
    fn is_keyed(&self) -> bool;

    /// The representation that a writer uses unless its QoS names one.
    fn default_representation(&self) -> Representation;

    /// The instance that a payload belongs to.
    fn key_hash_of_payload(&self, payload: &[u8], kind: PayloadKind) -> Result<KeyHash, DecodeError>;
}

pub(super) type Apart<'a> = &'a mut dyn FnMut(usize, &[u8]);

/// Turns values of `T` into payloads and back. Payloads begin with the encapsulation header.
pub trait Codec<T>: TopicType {
    /// Appends `value`, or only its key, to the empty `out`, padded to a multiple of four bytes.
    fn encode(
        &self,
        value: &T,
        kind: PayloadKind,
        representation: Representation,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError>;

    /// Encodes a sample, but may give large arrays to `apart` in place of appending them, each with the length of `out`
    /// at which it belongs.
    #[doc(hidden)]
    fn encode_apart(
        &self,
        value: &T,
        representation: Representation,
        out: &mut Vec<u8>,
        _apart: Apart<'_>,
    ) -> Result<(), EncodeError> {
        self.encode(value, PayloadKind::Sample, representation, out)
    }

    /// The size of `value`'s data, if it is sure without encoding it that it can be encoded.
    #[doc(hidden)]
    fn weigh(&self, _value: &T) -> Option<usize> {
        None
    }

    /// Reads a value in either byte order and representation. From a key, the other members get their defaults.
    fn decode(&self, payload: &[u8], kind: PayloadKind) -> Result<T, DecodeError>;

    /// Reads a whole sample over `value`, reusing its allocations.
    fn decode_into(&self, payload: &[u8], value: &mut T) -> Result<(), DecodeError>;

    /// The instance that `value` belongs to.
    fn key_hash(&self, value: &T) -> KeyHash;
}
