//! Serialized samples in shared, recycled buffers, so that steady traffic allocates nothing.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crossbeam_queue::ArrayQueue;

/// Capacities are powers of two, from 2^7 bytes up.
const SMALLEST_CLASS: u32 = 7;
const CLASSES: usize = 22;
const SPARE_BYTES_PER_CLASS: usize = 8 << 20;

/// The spare buffers of one capacity.
struct Shelf {
    buffers: ArrayQueue<Arc<Vec<u8>>>,
    used_since_trim: AtomicBool,
}

static SHELVES: [OnceLock<Shelf>; CLASSES] = [const { OnceLock::new() }; CLASSES];

fn shelf(class: u32) -> Option<&'static Shelf> {
    let slot = SHELVES.get(class.checked_sub(SMALLEST_CLASS)? as usize)?;
    Some(slot.get_or_init(|| Shelf {
        buffers: ArrayQueue::new((SPARE_BYTES_PER_CLASS >> class).clamp(4, 4096)),
        used_since_trim: AtomicBool::new(true),
    }))
}

/// Frees the spare large buffers of each size that nothing has asked for since the last call.
pub(crate) fn trim_spare_buffers() {
    const FIRST_LARGE_CLASS: usize = 16 - SMALLEST_CLASS as usize;
    for shelf in SHELVES[FIRST_LARGE_CLASS..].iter().filter_map(OnceLock::get) {
        if !shelf.used_since_trim.swap(false, Relaxed) {
            while shelf.buffers.pop().is_some() {}
        }
    }
}

/// An immutable serialized sample, encapsulation header included. Clones share the bytes.
#[derive(Clone, Default)]
pub(crate) struct Payload(Option<Arc<Vec<u8>>>);

impl Payload {
    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        let mut buffer = PayloadBuffer::with_capacity(bytes.len());
        buffer.extend_from_slice(bytes);
        buffer.0
    }
}

impl Deref for Payload {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        if let Some(buffer) = self.0.take()
            && Arc::strong_count(&buffer) == 1
            && let Some(shelf) = buffer.capacity().checked_ilog2().and_then(shelf)
        {
            // A full shelf hands the buffer back, which frees it.
            drop(shelf.buffers.push(buffer));
        }
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Payload({} bytes)", self.len())
    }
}

/// A payload that is still being filled.
#[derive(Debug)]
pub(crate) struct PayloadBuffer(Payload);

impl PayloadBuffer {
    /// An empty buffer with room for at least `capacity` bytes.
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        let class = capacity.next_power_of_two().ilog2().max(SMALLEST_CLASS);
        let spare = shelf(class).and_then(|shelf| {
            shelf.used_since_trim.store(true, Relaxed);
            shelf.buffers.pop()
        });
        let mut buffer = Self(Payload(Some(spare.unwrap_or_else(|| Arc::new(Vec::with_capacity(1 << class))))));
        buffer.clear();
        buffer
    }

    /// Ends the filling. A small sample is moved out of a large buffer, so that it does not pin it.
    pub(crate) fn freeze(self) -> Payload {
        let oversized = self.capacity() > 4 * self.len().max(1 << SMALLEST_CLASS);
        if oversized { Payload::copy_of(&self) } else { self.0 }
    }
}

impl Default for PayloadBuffer {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Deref for PayloadBuffer {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        self.0.0.as_deref().expect("a buffer is created with its storage")
    }
}

impl DerefMut for PayloadBuffer {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        self.0.0.as_mut().and_then(Arc::get_mut).expect("a buffer is not shared before it is frozen")
    }
}
