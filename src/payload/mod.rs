//! Serialized samples in shared, recycled buffers, so that steady traffic allocates nothing.

mod pool;

use std::any::Any;
use std::fmt;
use std::ops::{Deref, DerefMut};

pub(crate) use pool::trim_spare_buffers;
// With no weak count, a sole owner is found out by a plain load.
use triomphe::{Arc, UniqueArc};

use crate::bulk;

/// An immutable serialized sample, encapsulation header included. Clones share the bytes.
#[derive(Clone, Default)]
pub(crate) struct Payload(Option<Arc<Body>>);

struct Body {
    bytes: Vec<u8>,
    /// Stands in for `bytes`.
    holder: Option<Box<dyn Holder>>,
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

impl Payload {
    #[inline]
    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            return Self::default();
        }
        let mut body = pool::take(bytes.len());
        bulk::extend(&mut body.bytes, bytes);
        Self(Some(body.shareable()))
    }

    #[inline]
    pub(crate) fn held_by(holder: impl Holder) -> Self {
        let mut body = pool::take(0);
        body.holder = Some(Box::new(holder));
        Self(Some(body.shareable()))
    }

    #[inline]
    fn any_holder(&self) -> Option<&dyn Holder> {
        self.0.as_ref()?.holder.as_deref()
    }

    /// What it counts for in a limit. Unlike its length, this serializes nothing, so for a value it leaves out padding.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.0.as_ref().map_or(0, |body| body.holder.as_deref().map_or(body.bytes.len(), Holder::size))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.size() == 0
    }

    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.any_holder().is_some()
    }

    /// The same payload as bytes, which a value makes on the first call.
    #[inline]
    pub(crate) fn serialized(&self) -> &Self {
        self.any_holder().and_then(Holder::serialized).unwrap_or(self)
    }

    #[inline]
    pub(crate) fn holder<H: Any>(&self) -> Option<&H> {
        (self.any_holder()? as &dyn Any).downcast_ref()
    }

    /// Its holder, if no clone shares it.
    #[inline]
    pub(crate) fn sole_holder<H: Any>(&mut self) -> Option<&mut H> {
        (Arc::get_mut(self.0.as_mut()?)?.holder.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }
}

impl Deref for Payload {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |body| body.holder.as_deref().map_or(&body.bytes, Holder::bytes))
    }
}

impl Drop for Payload {
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn release(body: Arc<Body>) {
            if let Some(spare) = Arc::try_unique(body).map_or_else(Arc::into_unique, Some) {
                pool::give_back(spare);
            }
        }
        if let Some(body) = self.0.take() {
            release(body);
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
pub(crate) struct PayloadBuffer(Option<UniqueArc<Body>>);

const HAS_BODY: &str = "a buffer has its body until it is frozen or dropped";

impl PayloadBuffer {
    /// An empty buffer with room for at least `capacity` bytes.
    #[inline]
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(Some(pool::take(capacity)))
    }

    /// Ends the filling. A small sample is moved out of a large buffer, so that it does not pin it.
    #[inline]
    pub(crate) fn freeze(mut self) -> Payload {
        let oversized = self.capacity() > 4 * self.len().max(pool::SMALLEST);
        if oversized { Payload::copy_of(&self) } else { Payload(self.0.take().map(UniqueArc::shareable)) }
    }
}

impl Default for PayloadBuffer {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Deref for PayloadBuffer {
    type Target = Vec<u8>;

    #[inline]
    fn deref(&self) -> &Vec<u8> {
        &self.0.as_ref().expect(HAS_BODY).bytes
    }
}

impl DerefMut for PayloadBuffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0.as_mut().expect(HAS_BODY).bytes
    }
}

impl Drop for PayloadBuffer {
    #[inline]
    fn drop(&mut self) {
        drop(Payload(self.0.take().map(UniqueArc::shareable)));
    }
}

impl fmt::Debug for PayloadBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PayloadBuffer({} bytes)", self.len())
    }
}
