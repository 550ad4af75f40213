//! Values that reach the readers of their own participant as they are, and are serialized only if one needs bytes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::selection::Typed;
use super::{Reader, Sample, Writer, serialize};
use crate::Result;
use crate::cdr::{Codec, PayloadKind, Representation};
use crate::payload::{Holder, Payload};
use crate::rtps::Guid;

/// From this size on, a copy costs more than sharing does.
const LARGE: usize = 1024;

enum Content<T> {
    Owned(T),
    Shared(Arc<T>),
    /// By the payload's last owner, who is about to drop it.
    Taken,
}

/// The form of a payload that is still a value.
struct Value<T> {
    content: Content<T>,
    clone: fn(&T) -> T,
    size: usize,
    codec: Arc<dyn Codec<T>>,
    representation: Representation,
    has_near_readers: bool,
    bytes: OnceLock<Payload>,
}

impl<T> Content<T> {
    #[inline]
    fn get(&self) -> &T {
        match self {
            Self::Owned(value) => value,
            Self::Shared(value) => value,
            Self::Taken => unreachable!("nobody is left to ask"),
        }
    }
}

impl<T: Send + Sync + 'static> Holder for Value<T> {
    fn bytes(&self) -> &[u8] {
        self.serialized().map_or(&[], |payload| payload)
    }

    fn size(&self) -> usize {
        self.size
    }

    fn serialized(&self) -> Option<&Payload> {
        Some(self.bytes.get_or_init(|| {
            let (codec, value) = (&*self.codec, self.content.get());
            let encoded = if self.has_near_readers {
                serialize::to_shared(codec, value, self.representation, self.size)
            } else {
                serialize::to_heap(codec, value, (PayloadKind::Sample, self.representation), self.size * 9 / 8)
            };
            // Weighing has checked the bounds. Should it fail anyway, readers count an undecodable sample.
            encoded.unwrap_or_else(|_| Payload::copy_of(&[0]))
        }))
    }
}

impl<T: Clone + Send + Sync + 'static> Writer<T> {
    /// Writes `value`, which reaches this participant's readers without being serialized.
    ///
    /// The last reader to take it gets the value itself, unless this writer still keeps it for a remote or a later
    /// reader. The others get clones. A value of fixed size is copied through a pooled buffer, which allocates nothing.
    #[inline]
    pub fn write_owned(&self, value: T) -> Result<()> {
        // With nothing on the heap, moving it would be a copy too.
        if !std::mem::needs_drop::<T>() {
            return self.write(&value);
        }
        match self.weigh_for_handover(&value) {
            Some(size @ ..LARGE) => self.hand_over(Content::Owned(value), size),
            Some(size) => self.hand_over(Content::Shared(Arc::new(value)), size),
            None => self.write(&value),
        }
    }

    /// Writes `value`, which this participant's readers can [share](Reader::take_shared) with no copy.
    pub fn write_shared(&self, value: Arc<T>) -> Result<()> {
        match self.weigh_for_handover(&value) {
            Some(size) => self.hand_over(Content::Shared(value), size),
            None => self.write(&value),
        }
    }

    #[inline]
    fn weigh_for_handover(&self, value: &T) -> Option<usize> {
        if self.core().audience.wants_only_bytes() { None } else { self.codec.weigh(value) }
    }

    #[inline]
    fn hand_over(&self, content: Content<T>, size: usize) -> Result<()> {
        let (key_hash, audience) = (self.key_hash(content.get()), &self.core().audience);
        let payload = Payload::held_by(Value {
            content,
            clone: T::clone,
            size,
            codec: self.codec.clone(),
            representation: self.representation,
            has_near_readers: audience.near.load(Relaxed),
            bytes: OnceLock::new(),
        });
        if audience.remote.load(Relaxed) {
            // Now, and not under the writer's lock.
            payload.serialized();
        }
        self.write_payload(payload, key_hash)
    }
}

impl<T: 'static> Typed<T> {
    /// The sample's value, if it was handed over as one.
    #[inline]
    pub(super) fn take_value(&self, payload: &mut Payload, writer: Guid) -> Option<T> {
        if !payload.is_held() {
            return None;
        }
        let (content, clone) = self.take_content(payload, writer)?;
        Some(match content {
            Content::Owned(value) => value,
            Content::Shared(value) => Arc::try_unwrap(value).unwrap_or_else(|value| clone(&value)),
            Content::Taken => return None,
        })
    }

    #[expect(clippy::type_complexity, reason = "the content, and how to clone it")]
    fn take_content(&self, payload: &mut Payload, writer: Guid) -> Option<(Content<T>, fn(&T) -> T)> {
        if payload.holder::<Value<T>>()?.size >= LARGE {
            // This thread may have been woken before the writer has let go of the value.
            self.core.wait_for_write_to_end(writer);
        }
        if let Some(value) = payload.sole_holder::<Value<T>>() {
            return Some((std::mem::replace(&mut value.content, Content::Taken), value.clone));
        }
        let Value { content, clone, .. } = payload.holder::<Value<T>>()?;
        let content = match content {
            Content::Shared(value) => Content::Shared(value.clone()),
            owned => Content::Owned(clone(owned.get())),
        };
        Some((content, *clone))
    }
}

impl<T: 'static> Reader<T> {
    /// Removes and returns the oldest sample. One from [`Writer::write_shared`] in this participant is that very `Arc`.
    pub fn take_shared(&self) -> Option<Sample<Arc<T>>> {
        std::iter::from_fn(|| self.core().take_next()).find_map(|mut cached| {
            let info = cached.info;
            let data = match self.typed.take_content(&mut cached.payload, info.writer) {
                Some((Content::Shared(value), _)) => value,
                Some((Content::Owned(value), _)) => Arc::new(value),
                _ => Arc::new(self.typed.decode(cached)?.data),
            };
            Some(Sample { data, info })
        })
    }
}
