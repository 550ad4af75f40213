//! Serialized samples in shared, recycled buffers, so that steady traffic allocates nothing.

use std::any::Any;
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
#[derive(Clone)]
pub(crate) struct Payload(Form);

#[derive(Clone)]
enum Form {
    Pooled(Pooled),
    Held(Arc<dyn Holder>),
}

/// Keeps a payload that is not in one of these buffers: one in shared memory, or a value yet to be serialized.
pub(crate) trait Holder: Any + Send + Sync {
    fn bytes(&self) -> &[u8];

    /// See [`Payload::size`].
    fn size(&self) -> usize {
        self.bytes().len()
    }

    /// The payload that a value is serialized to.
    fn serialized(&self) -> Option<&Payload> {
        None
    }
}

#[derive(Clone, Debug, Default)]
struct Pooled(Option<Arc<Vec<u8>>>);

impl Default for Payload {
    #[inline]
    fn default() -> Self {
        Self(Form::Pooled(Pooled(None)))
    }
}

impl Payload {
    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        let mut buffer = PayloadBuffer::with_capacity(bytes.len());
        buffer.extend_from_slice(bytes);
        Self(Form::Pooled(buffer.0))
    }

    #[inline]
    pub(crate) fn held_by(holder: impl Holder) -> Self {
        Self(Form::Held(Arc::new(holder)))
    }

    /// What it counts for in a limit. Unlike its length, this serializes nothing, so for a value it leaves out padding.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        match &self.0 {
            Form::Pooled(_) => self.len(),
            Form::Held(holder) => holder.size(),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.size() == 0
    }

    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        matches!(self.0, Form::Held(_))
    }

    /// The same payload as bytes, which a value makes on the first call.
    #[inline]
    pub(crate) fn serialized(&self) -> &Self {
        if let Form::Held(holder) = &self.0 { holder.serialized().unwrap_or(self) } else { self }
    }

    #[inline]
    pub(crate) fn holder<H: Any>(&self) -> Option<&H> {
        if let Form::Held(holder) = &self.0 { (&**holder as &dyn Any).downcast_ref() } else { None }
    }

    /// Its holder, if no clone shares it.
    #[inline]
    pub(crate) fn sole_holder<H: Any>(&mut self) -> Option<&mut H> {
        if let Form::Held(holder) = &mut self.0 { (Arc::get_mut(holder)? as &mut dyn Any).downcast_mut() } else { None }
    }
}

impl Deref for Payload {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Form::Pooled(buffer) => buffer.0.as_deref().map_or(&[], Vec::as_slice),
            Form::Held(holder) => holder.bytes(),
        }
    }
}

impl Drop for Pooled {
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
        write!(f, "Payload({} bytes)", self.size())
    }
}

/// A payload that is still being filled.
#[derive(Debug)]
pub(crate) struct PayloadBuffer(Pooled);

impl PayloadBuffer {
    /// An empty buffer with room for at least `capacity` bytes.
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        let class = capacity.next_power_of_two().ilog2().max(SMALLEST_CLASS);
        let spare = shelf(class).and_then(|shelf| {
            shelf.used_since_trim.store(true, Relaxed);
            shelf.buffers.pop()
        });
        let mut buffer = Self(Pooled(Some(spare.unwrap_or_else(|| Arc::new(Vec::with_capacity(1 << class))))));
        buffer.clear();
        buffer
    }

    /// Ends the filling. A small sample is moved out of a large buffer, so that it does not pin it.
    pub(crate) fn freeze(self) -> Payload {
        let oversized = self.capacity() > 4 * self.len().max(1 << SMALLEST_CLASS);
        if oversized { Payload::copy_of(&self) } else { Payload(Form::Pooled(self.0)) }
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
