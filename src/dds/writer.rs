//! The typed writer.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::writer_core::{self, WriterCore};
use super::{EndpointInfo, Guid, Participant};
use crate::cdr::{Codec, PayloadKind, Representation};
use crate::payload::{Payload, PayloadBuffer};
use crate::rtps::Change;
use crate::rtps::writer::Entry;
use crate::{Error, Result};

/// Sends samples of `T` to the matching readers of one topic.
///
/// Dropping it waits for remote readers to acknowledge what was written: for as long as they make progress,
/// up to the QoS's `max_blocking_time`, and half a second if they make none.
pub struct Writer<T> {
    core: Arc<WriterCore>,
    codec: Arc<dyn Codec<T>>,
    representation: Representation,
    /// The size of the last sample, which is the best guess at the next.
    size_hint: AtomicUsize,
    participant: Participant,
}

impl<T: 'static> Writer<T> {
    pub(super) fn new(
        core: Arc<WriterCore>,
        codec: Arc<dyn Codec<T>>,
        representation: Representation,
        participant: Participant,
    ) -> Self {
        Self { core, codec, representation, size_hint: AtomicUsize::new(0), participant }
    }

    /// Serializes `value` and sends it on this thread.
    ///
    /// A keep-last writer never waits. A keep-all writer waits while its history is full of unacknowledged samples,
    /// and after `max_blocking_time` gives [`Error::Timeout`], having written nothing.
    #[inline]
    pub fn write(&self, value: &T) -> Result<()> {
        let payload = self.encode(value, PayloadKind::Sample)?;
        let key_hash = self.info().is_keyed().then(|| self.codec.key_hash(value));
        let entry = Entry {
            change: Change { payload, key_hash, ..Change::default() },
            instance: key_hash.unwrap_or_default(),
            tailoring: None,
        };
        self.core.write(entry, self.info().qos.max_blocking_time).map(drop)
    }

    #[inline]
    pub(crate) fn encode(&self, value: &T, kind: PayloadKind) -> Result<Payload> {
        let mut buffer = PayloadBuffer::with_capacity(self.size_hint.load(Relaxed));
        let encoded = self.codec.encode(value, kind, self.representation, &mut buffer);
        encoded.map_err(|error| Error::invalid(format!("sample for {:?}", self.info().topic), error.to_string()))?;
        self.size_hint.store(buffer.len(), Relaxed);
        Ok(buffer.freeze())
    }
}

impl<T> Writer<T> {
    /// Its identity.
    pub fn guid(&self) -> Guid {
        self.core.guid()
    }

    /// Its topic, type and QoS.
    pub fn info(&self) -> &EndpointInfo {
        self.core.info()
    }

    /// The readers that it serves. One counts once it has matched this writer too, so it gets all that is written from then on.
    pub fn matched_readers(&self) -> Vec<Arc<EndpointInfo>> {
        self.core.matched()
    }

    /// Waits until it has at least `count` [matched readers](Self::matched_readers).
    pub fn wait_for_readers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.core.wait_for_readers(count, timeout)
    }

    /// Asks at once, then waits until every reliable reader has what was written so far, or is gone.
    pub fn wait_for_acknowledgments(&self, timeout: Duration) -> Result<()> {
        self.core.wait_for_acknowledgments(timeout)
    }

    pub(crate) fn core(&self) -> &Arc<WriterCore> {
        &self.core
    }
}

impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        writer_core::linger(std::slice::from_ref(&self.core));
        self.participant.remove(self.core.info().clone());
        self.core.close();
    }
}

impl<T> fmt::Debug for Writer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("topic", &self.info().topic).field("guid", &self.guid()).finish()
    }
}
