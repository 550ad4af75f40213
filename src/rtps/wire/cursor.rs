//! Bounds-checked reading of the elements that submessages and parameters are made of (RTPS 2.5, 9.3.2).

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::rtps::{EntityId, Guid, GuidPrefix, SequenceNumber};
use crate::time::Timestamp;

/// What is wrong with a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(pub &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Big,
    Little,
}

/// No writer gets this far, and refusing more keeps all arithmetic on sequence numbers from overflowing.
const MAX_SEQUENCE: SequenceNumber = 1 << 62;

pub(super) const LOCATOR_UDP_V4: u32 = 1;
pub(super) const LOCATOR_UDP_V6: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    order: ByteOrder,
}

const CUT_SHORT: Malformed = Malformed("an element is cut short");

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { rest: bytes, order }
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..len).ok_or(CUT_SHORT)
    }

    /// Splits off the next `len` bytes as a cursor of their own.
    #[inline]
    pub(crate) fn section(&mut self, len: usize) -> Result<Self, Malformed> {
        Ok(Self::new(self.bytes(len)?, self.order))
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(CUT_SHORT)?;
        self.rest = rest;
        Ok(*array)
    }

    pub(crate) fn bool(&mut self) -> Result<bool, Malformed> {
        Ok(self.array()? != [0])
    }

    #[inline]
    pub(crate) fn u16(&mut self) -> Result<u16, Malformed> {
        let value = u16::from_le_bytes(self.array()?);
        Ok(if self.order == ByteOrder::Big { value.swap_bytes() } else { value })
    }

    #[inline]
    pub(crate) fn u32(&mut self) -> Result<u32, Malformed> {
        let value = u32::from_le_bytes(self.array()?);
        Ok(if self.order == ByteOrder::Big { value.swap_bytes() } else { value })
    }

    #[inline]
    pub(crate) fn i32(&mut self) -> Result<i32, Malformed> {
        self.u32().map(u32::cast_signed)
    }

    #[inline]
    pub(crate) fn entity(&mut self) -> Result<EntityId, Malformed> {
        Ok(EntityId(u32::from_be_bytes(self.array()?)))
    }

    pub(crate) fn prefix(&mut self) -> Result<GuidPrefix, Malformed> {
        self.array().map(GuidPrefix)
    }

    pub(crate) fn guid(&mut self) -> Result<Guid, Malformed> {
        self.array().map(Guid::from_bytes)
    }

    /// Any sequence number, the negative "unknown" included.
    #[inline]
    pub(crate) fn any_sequence(&mut self) -> Result<SequenceNumber, Malformed> {
        Ok(i64::from(self.i32()?) << 32 | i64::from(self.u32()?))
    }

    #[inline]
    pub(crate) fn sequence_from(&mut self, lowest: SequenceNumber) -> Result<SequenceNumber, Malformed> {
        let sequence = self.any_sequence()?;
        (lowest..=MAX_SEQUENCE).contains(&sequence).then_some(sequence).ok_or(Malformed("invalid sequence number"))
    }

    /// A time, or `None` for the invalid one.
    #[inline]
    pub(crate) fn timestamp(&mut self) -> Result<Option<Timestamp>, Malformed> {
        let (seconds, fraction) = (self.u32()?, self.u32()?);
        let nanos = i64::from(seconds) * 1_000_000_000 + i64::from(nanos_of(fraction));
        Ok((seconds != u32::MAX).then_some(Timestamp::from_nanos(nanos)))
    }

    /// A duration, with [`Duration::MAX`] for infinity, whose fraction vendors disagree on.
    pub(crate) fn duration(&mut self) -> Result<Duration, Malformed> {
        match (self.i32()?, self.u32()?) {
            (i32::MAX, _) => Ok(Duration::MAX),
            (..0, _) => Err(Malformed("negative duration")),
            (seconds, fraction) => Ok(Duration::new(seconds.unsigned_abs().into(), nanos_of(fraction))),
        }
    }

    /// A locator, or `None` if it is not a usable UDP address.
    pub(crate) fn locator(&mut self) -> Result<Option<SocketAddr>, Malformed> {
        let (kind, port, address) = (self.u32()?, self.u32()?, self.array::<16>()?);
        let [.., a, b, c, d] = address;
        let ip = match kind {
            LOCATOR_UDP_V4 => IpAddr::from([a, b, c, d]),
            LOCATOR_UDP_V6 => IpAddr::from(address),
            _ => return Ok(None),
        };
        let usable = !ip.is_unspecified() && ip != Ipv4Addr::BROADCAST;
        Ok(u16::try_from(port).ok().filter(|&port| usable && port != 0).map(|port| SocketAddr::new(ip, port)))
    }

    /// A counted run of bytes, and the padding after it if there is any.
    pub(crate) fn octets(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.u32()? as usize;
        let octets = self.bytes(len)?;
        self.bytes((len.next_multiple_of(4) - len).min(self.rest.len()))?;
        Ok(octets)
    }

    pub(crate) fn string(&mut self) -> Result<String, Malformed> {
        let octets = self.octets()?;
        Ok(String::from_utf8_lossy(octets.strip_suffix(&[0]).unwrap_or(octets)).into_owned())
    }

    /// A counted list. It grows as elements are read, so a false count reserves nothing.
    pub(crate) fn list<T>(
        &mut self,
        mut element: impl FnMut(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        (0..self.u32()?).map(|_| element(self)).collect()
    }
}

/// Rounds to the nearest nanosecond, so that a time survives the round trip through 2^-32 s. It never reaches
/// the next second, which may be the one that stands for infinity.
#[inline]
fn nanos_of(fraction: u32) -> u32 {
    ((u64::from(fraction) * 1_000_000_000 + (1 << 31)) >> 32).min(999_999_999) as u32
}
