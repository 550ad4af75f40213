//! Writing of the elements that [`Cursor`](super::Cursor) reads.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::cursor::{LOCATOR_UDP_V4, LOCATOR_UDP_V6};
use super::{ByteOrder, FLAG_LITTLE_ENDIAN};
use crate::rtps::{EntityId, Guid, SequenceNumber};
use crate::time::Timestamp;

/// Appends to a buffer. Every element is a multiple of four bytes or is padded by its container.
pub(crate) struct Emitter<'a> {
    out: &'a mut Vec<u8>,
    order: ByteOrder,
}

impl<'a> Emitter<'a> {
    #[inline]
    pub(crate) fn new(out: &'a mut Vec<u8>, order: ByteOrder) -> Self {
        Self { out, order }
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    /// Appends several words with one check for room.
    #[inline]
    pub(super) fn words<const N: usize>(&mut self, words: [[u8; 4]; N]) -> &mut Self {
        self.bytes(words.as_flattened())
    }

    #[inline]
    pub(super) fn ordered_u32(&self, value: u32) -> [u8; 4] {
        if self.order == ByteOrder::Big { value.to_be_bytes() } else { value.to_le_bytes() }
    }

    #[inline]
    pub(super) fn ordered_u16(&self, value: u16) -> [u8; 2] {
        if self.order == ByteOrder::Big { value.to_be_bytes() } else { value.to_le_bytes() }
    }

    #[inline]
    pub(crate) fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&self.ordered_u16(value))
    }

    #[inline]
    pub(crate) fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&self.ordered_u32(value))
    }

    pub(crate) fn i32(&mut self, value: i32) -> &mut Self {
        self.u32(value.cast_unsigned())
    }

    #[inline]
    pub(crate) fn entity(&mut self, entity: EntityId) -> &mut Self {
        self.bytes(&entity.0.to_be_bytes())
    }

    pub(crate) fn guid(&mut self, guid: Guid) -> &mut Self {
        self.bytes(&guid.to_bytes())
    }

    #[inline]
    pub(crate) fn sequence(&mut self, sequence: SequenceNumber) -> &mut Self {
        self.u32((sequence >> 32) as u32).u32(sequence as u32)
    }

    #[inline]
    pub(crate) fn timestamp(&mut self, time: Timestamp) -> &mut Self {
        let since_epoch = time - Timestamp::from_nanos(0);
        let seconds = u32::try_from(since_epoch.as_secs()).unwrap_or(u32::MAX);
        self.words([self.ordered_u32(seconds), self.ordered_u32(fraction_of(since_epoch))])
    }

    pub(crate) fn duration(&mut self, duration: Duration) -> &mut Self {
        match i32::try_from(duration.as_secs()) {
            Ok(seconds) if seconds < i32::MAX => self.i32(seconds).u32(fraction_of(duration)),
            _ => self.i32(i32::MAX).u32(u32::MAX),
        }
    }

    pub(crate) fn locator(&mut self, address: SocketAddr) -> &mut Self {
        let (kind, octets) = match address.ip() {
            IpAddr::V4(ip) => (LOCATOR_UDP_V4, ip.to_ipv6_compatible().octets()),
            IpAddr::V6(ip) => (LOCATOR_UDP_V6, ip.octets()),
        };
        self.u32(kind).u32(address.port().into()).bytes(&octets)
    }

    pub(crate) fn octets(&mut self, octets: &[u8]) -> &mut Self {
        self.u32(octets.len() as u32).bytes(octets).pad_after(octets.len())
    }

    pub(crate) fn string(&mut self, text: &str) -> &mut Self {
        self.u32(text.len() as u32 + 1).bytes(text.as_bytes()).bytes(&[0]).pad_after(text.len() + 1)
    }

    /// Rounds `len` bytes just written up to a multiple of four.
    #[inline]
    pub(crate) fn pad_after(&mut self, len: usize) -> &mut Self {
        if len.is_multiple_of(4) { self } else { self.bytes(&[0; 4][len % 4..]) }
    }

    /// Writes a 16-bit length and the padded `body` that it counts, along with `following` bytes that the caller adds.
    #[inline]
    pub(super) fn with_length(&mut self, following: usize, body: impl FnOnce(&mut Self)) -> &mut Self {
        let start = self.u16(0).out.len();
        body(self);
        self.pad_after(self.out.len() - start);
        let length = self.ordered_u16((self.out.len() - start + following) as u16);
        self.out[start - 2..start].copy_from_slice(&length);
        self
    }

    /// Writes a submessage, all but the `following` bytes at its end.
    #[inline]
    pub(super) fn submessage(&mut self, id: u8, flags: u8, following: usize, body: impl FnOnce(&mut Self)) {
        let order = if self.order == ByteOrder::Little { FLAG_LITTLE_ENDIAN } else { 0 };
        self.bytes(&[id, flags | order]).with_length(following, body);
    }
}

#[inline]
fn fraction_of(duration: Duration) -> u32 {
    (u64::from(duration.subsec_nanos()) << 32).div_ceil(1_000_000_000) as u32
}
