//! The identities of participants and endpoints (RTPS 2.5, 9.3.1).

use std::fmt;

/// The part of a [`Guid`] that a participant shares with all its endpoints.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuidPrefix(pub [u8; 12]);

impl GuidPrefix {
    pub(crate) const UNKNOWN: Self = Self([0; 12]);

    /// The identity of the participant itself.
    pub const fn participant(self) -> Guid {
        self.with(EntityId::PARTICIPANT)
    }

    pub(crate) const fn with(self, entity: EntityId) -> Guid {
        Guid { prefix: self, entity }
    }
}

/// Tells the endpoints of one participant apart. The last byte is the endpoint's kind.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(pub(crate) u32);

impl EntityId {
    pub(crate) const UNKNOWN: Self = Self(0);
    pub(crate) const PARTICIPANT: Self = Self(0x0000_01c1);
    pub(crate) const SPDP_WRITER: Self = Self(0x0001_00c2);
    pub(crate) const SPDP_READER: Self = Self(0x0001_00c7);
    pub(crate) const PUBLICATIONS_WRITER: Self = Self(0x0000_03c2);
    pub(crate) const PUBLICATIONS_READER: Self = Self(0x0000_03c7);
    pub(crate) const SUBSCRIPTIONS_WRITER: Self = Self(0x0000_04c2);
    pub(crate) const SUBSCRIPTIONS_READER: Self = Self(0x0000_04c7);
    pub(crate) const LIVELINESS_WRITER: Self = Self(0x0002_00c2);
    pub(crate) const LIVELINESS_READER: Self = Self(0x0002_00c7);
    /// Between our own participants, these probe a path. Their keys are far from those that the OMG assigns.
    pub(crate) const PROBE_WRITER: Self = Self(0x7370_01c3);
    pub(crate) const PROBE_READER: Self = Self(0x7370_01c4);

    /// The largest key that fits beside the kind.
    pub(crate) const MAX_KEY: u32 = 0x00ff_ffff;

    pub(crate) const fn writer(key: u32, keyed: bool) -> Self {
        Self(key << 8 | if keyed { 0x02 } else { 0x03 })
    }

    pub(crate) const fn reader(key: u32, keyed: bool) -> Self {
        Self(key << 8 | if keyed { 0x07 } else { 0x04 })
    }

    pub(crate) const fn publisher(key: u32) -> Self {
        Self(key << 8 | 0x08)
    }

    pub(crate) const fn subscriber(key: u32) -> Self {
        Self(key << 8 | 0x09)
    }

    pub(crate) const fn is_builtin(self) -> bool {
        self.0 & 0xc0 == 0xc0
    }

    pub(crate) const fn is_reader(self) -> bool {
        matches!(self.0 & 0x3f, 0x04 | 0x07)
    }

    pub(crate) const fn is_keyed(self) -> bool {
        matches!(self.0 & 0x3f, 0x02 | 0x07)
    }
}

/// The globally unique identity of a participant, writer or reader.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid {
    /// The participant.
    pub prefix: GuidPrefix,
    /// The entity within it.
    pub entity: EntityId,
}

impl Guid {
    /// The identity that these wire bytes stand for.
    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let [prefix @ .., a, b, c, d] = bytes;
        GuidPrefix(prefix).with(EntityId(u32::from_be_bytes([a, b, c, d])))
    }

    /// The bytes on the wire.
    pub fn to_bytes(self) -> [u8; 16] {
        let mut bytes = [0; 16];
        bytes[..12].copy_from_slice(&self.prefix.0);
        bytes[12..].copy_from_slice(&self.entity.0.to_be_bytes());
        bytes
    }
}

impl fmt::Display for GuidPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.prefix, self.entity)
    }
}

macro_rules! debug_as_display {
    ($($name:ty),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}
debug_as_display!(GuidPrefix, EntityId, Guid);
