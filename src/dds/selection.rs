//! What comes out of a reader, and how to say which samples.

use std::fmt;
use std::sync::Arc;

use super::reader_core::ReaderCore;
use super::{SampleInfo, States};
use crate::cdr::{Codec, DecodeError, KeyHash, PayloadKind};
use crate::history_cache::{Access, CachedSample, Scope, Selector};
use crate::payload::Payload;
use crate::rtps::Guid;
use crate::waitset::Signal;

/// A value and what is known about it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample<T> {
    /// The value. On a topic with a key, check `info.valid_data`: a notice that an instance has ended has only its key.
    pub data: T,
    /// Who wrote it, when, and its states.
    pub info: SampleInfo,
}

/// A sample's bytes, shared with the cache and not copied. They stay valid whatever becomes of the reader.
pub struct Loan<T> {
    sample: CachedSample,
    codec: Arc<dyn Codec<T>>,
}

impl<T: 'static> Loan<T> {
    /// The serialized sample, from its four-byte encapsulation header on. In a notice it is the key.
    pub fn bytes(&self) -> &[u8] {
        &self.sample.payload
    }

    /// Who wrote it, when, and its states.
    pub fn info(&self) -> &SampleInfo {
        &self.sample.info
    }

    /// The value.
    pub fn decode(&self) -> Result<T, DecodeError> {
        self.codec.decode(&self.sample.payload, self.sample.kind)
    }
}

impl<T> fmt::Debug for Loan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan").field("len", &self.sample.payload.len()).field("info", &self.sample.info).finish()
    }
}

/// A reader's cache and the codec for what it holds.
pub(super) struct Typed<T> {
    pub core: Arc<ReaderCore>,
    pub codec: Arc<dyn Codec<T>>,
}

impl<T: 'static> Typed<T> {
    #[inline]
    pub(super) fn decode(&self, CachedSample { payload, kind, info }: CachedSample) -> Option<Sample<T>> {
        Some(Sample { data: self.value_of(payload, kind, info.writer)?, info })
    }

    /// A sample that cannot be decoded is counted and passed over.
    #[inline(always)]
    pub(super) fn value_of(&self, mut payload: Payload, kind: PayloadKind, writer: Guid) -> Option<T> {
        if let Some(value) = self.take_value(&mut payload, writer) {
            return Some(value);
        }
        self.codec.decode(&payload, kind).map_err(|error| self.core.report_undecodable(writer, &error)).ok()
    }

    pub(super) fn lend(&self, sample: CachedSample) -> Loan<T> {
        Loan { sample, codec: self.codec.clone() }
    }

    pub(super) fn select<'a>(&'a self, states: States, query: Option<&'a Signal>) -> Selection<'a, T> {
        Selection { reader: self, selector: Selector { states, ..Selector::ALL }, query }
    }
}

/// Some of a reader's samples, to be read or taken. That happens in the call, not as its result is iterated.
///
/// Each instance's samples come out together, oldest first. With ordered access at topic or group scope, all come
/// out in the order of their arrival.
///
/// ```
/// # use spindle::{dds::*, qos::Qos};
/// # spindle::message! { pub struct Robot { #[cdr(key)] pub id: u8, pub charge: f32 } }
/// # let sim = spindle::sim::Simulation::with_seed(1);
/// # let participant = sim.host("desk").participant(Config::default())?;
/// let reader = participant.reader::<Robot>("fleet", Qos::reliable())?;
/// let writer = participant.writer("fleet", Qos::reliable())?;
/// for id in [1, 2, 1] {
///     writer.write(&Robot { id, charge: 0.5 })?;
/// }
/// let first = reader.instance_of(&Robot { id: 1, ..Robot::default() });
/// assert_eq!(reader.select().instance(first).max(1).read().count(), 1);
/// assert_eq!(reader.select().states(SampleState::NotRead).take().count(), 2);
/// # Ok::<(), spindle::Error>(())
/// ```
#[must_use = "a selection does nothing until it is read or taken"]
pub struct Selection<'a, T> {
    reader: &'a Typed<T>,
    selector: Selector<'static>,
    query: Option<&'a Signal>,
}

impl<'a, T: 'static> Selection<'a, T> {
    /// Only the samples in these states.
    pub fn states(mut self, states: impl Into<States>) -> Self {
        self.selector.states = states.into();
        self
    }

    /// Only the samples of this instance.
    pub fn instance(mut self, instance: KeyHash) -> Self {
        self.selector.scope = Scope::Instance(instance);
        self
    }

    /// Only the samples of one instance: the first that has any, in the order of key hashes, after `previous`.
    pub fn next_instance(mut self, previous: Option<KeyHash>) -> Self {
        self.selector.scope = Scope::InstanceAfter(previous);
        self
    }

    /// At most `count` samples: the oldest or, when selecting by view or instance state, those of the lowest keys.
    pub fn max(mut self, count: usize) -> Self {
        self.selector.max = count;
        self
    }

    /// Removes and returns the samples.
    pub fn take(self) -> impl Iterator<Item = Sample<T>> + use<'a, T> {
        self.cached(Access::Take).filter_map(|cached| self.reader.decode(cached))
    }

    /// Returns the samples, which stay, marked as read.
    pub fn read(self) -> impl Iterator<Item = Sample<T>> + use<'a, T> {
        self.cached(Access::Read).filter_map(|cached| self.reader.decode(cached))
    }

    /// Removes the samples and returns their bytes.
    pub fn take_loans(self) -> impl Iterator<Item = Loan<T>> + use<'a, T> {
        self.cached(Access::Take).map(|cached| self.reader.lend(cached))
    }

    /// Returns the bytes of the samples, which stay, marked as read.
    pub fn read_loans(self) -> impl Iterator<Item = Loan<T>> + use<'a, T> {
        self.cached(Access::Read).map(|cached| self.reader.lend(cached))
    }

    pub(super) fn take_first(&self) -> Option<CachedSample> {
        let mut first = None;
        self.reader.core.select(Access::Take, Selector { max: 1, ..self.selector }, self.query, |it| first = Some(it));
        first
    }

    fn cached(&self, access: Access) -> std::vec::IntoIter<CachedSample> {
        let mut selected = Vec::new();
        self.reader.core.select(access, self.selector, self.query, |cached| selected.push(cached));
        selected.into_iter()
    }
}

impl<T> fmt::Debug for Selection<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selection").field(&self.selector).finish()
    }
}
