//! Turns a value into a payload: in shared memory if it is large and a reader on this host can use it there.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smallvec::SmallVec;

use crate::bulk;
use crate::cdr::encoder::APART_FROM;
use crate::cdr::{Codec, EncodeError, PayloadKind, Representation};
use crate::payload::{Payload, PayloadBuffer};
use crate::transport::shm::SharedBuffer;

/// Below this, copying through the ring costs less than keeping track of a buffer.
pub(super) const LEND_FROM: usize = APART_FROM;
/// Saves moving a large array to a bigger buffer for the few members that follow it.
pub(super) const TAIL_ROOM: usize = 4096;

/// The kinds of reader that a writer has ever had. It picks only the form of a payload, and any reader can use any.
#[derive(Default)]
pub(super) struct Audience {
    pub local: AtomicBool,
    pub remote: AtomicBool,
    /// Remote, but linked by shared memory.
    pub near: AtomicBool,
}

impl Audience {
    pub(super) fn wants_only_bytes(&self) -> bool {
        self.remote.load(Relaxed) && !self.local.load(Relaxed)
    }
}

#[inline]
pub(super) fn to_heap<T: 'static>(
    codec: &dyn Codec<T>,
    value: &T,
    (kind, representation): (PayloadKind, Representation),
    size_hint: usize,
) -> Result<Payload, EncodeError> {
    let mut buffer = PayloadBuffer::with_capacity(size_hint);
    codec.encode(value, kind, representation, &mut buffer)?;
    Ok(buffer.freeze())
}

/// Large arrays go straight from `value` to their place in a shared buffer. Without one, this is [`to_heap`].
pub(super) fn to_shared<T: 'static>(
    codec: &dyn Codec<T>,
    value: &T,
    representation: Representation,
    size_hint: usize,
) -> Result<Payload, EncodeError> {
    let (mut rest, mut layout) = (PayloadBuffer::with_capacity(size_hint.min(LEND_FROM)), Layout::default());
    codec.encode_apart(value, representation, &mut rest, &mut |at, array| layout.place(at, array, size_hint))?;
    if layout.arrays.is_empty() && rest.len() < LEND_FROM {
        return Ok(rest.freeze());
    }
    let on_heap = || to_heap(codec, value, (PayloadKind::Sample, representation), size_hint);
    layout.finish(&rest).map_or_else(on_heap, Ok)
}

/// A shared buffer that has the large arrays in it, with gaps for the rest.
#[derive(Default)]
struct Layout {
    buffer: Option<SharedBuffer>,
    /// For each array, how much of the rest comes before it, and its length.
    arrays: SmallVec<[(usize, usize); 2]>,
    array_bytes: usize,
    has_failed: bool,
}

impl Layout {
    /// The buffer, grown to at least `len` bytes. If it must grow, it does so to `wish`.
    fn room(&mut self, len: usize, wish: usize) -> Option<&mut SharedBuffer> {
        if !self.has_failed && self.buffer.as_ref().is_none_or(|buffer| buffer.len() < len) {
            let old = self.buffer.take();
            self.buffer = SharedBuffer::new(wish.max(len).max(old.as_ref().map_or(0, |old| old.len() * 3 / 2)));
            self.has_failed = self.buffer.is_none();
            if let (Some(old), Some(new)) = (old, &mut self.buffer) {
                new[..old.len()].copy_from_slice(&old);
            }
        }
        self.buffer.as_mut()
    }

    fn place(&mut self, at: usize, array: &[u8], size_hint: usize) {
        let (start, end) = (at + self.array_bytes, at + self.array_bytes + array.len());
        if let Some(buffer) = self.room(end, size_hint.max(end) + TAIL_ROOM) {
            bulk::copy(&mut buffer[start..end], array);
        }
        self.arrays.push((at, array.len()));
        self.array_bytes += array.len();
    }

    fn finish(mut self, rest: &[u8]) -> Option<Payload> {
        let len = rest.len() + self.array_bytes;
        self.room(len, len)?;
        let (mut buffer, mut from, mut shift) = (self.buffer?, 0, 0);
        for (to, array_len) in self.arrays.into_iter().chain([(rest.len(), 0)]) {
            buffer[from + shift..to + shift].copy_from_slice(&rest[from..to]);
            (from, shift) = (to, shift + array_len);
        }
        Some(buffer.freeze(0..len))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cdr::codec_of;
    use crate::transport::shm;

    crate::message! {
        pub struct Scan {
            pub ranges: Vec<u8>,
            pub intensities: Vec<u8>,
        }
    }

    #[test]
    fn only_a_sample_of_32_kib_or_more_gets_a_shared_buffer() {
        let is_shared = |(ranges, intensities)| {
            let scan = Scan { ranges: vec![1; ranges], intensities: vec![2; intensities] };
            let codec = codec_of::<Scan>();
            let payload = to_shared(&*codec, &scan, Representation::Xcdr1, 0).unwrap();
            assert!(codec.decode(&payload, PayloadKind::Sample).unwrap() == scan);
            payload.is_held()
        };
        let shared = [(32_000, 0), (20_000, 20_000), (32 << 10, 0)].map(is_shared);
        assert_eq!(shared, [false, shm::IS_SUPPORTED, shm::IS_SUPPORTED]);
    }
}
