//! The typed reader.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::directory::Local;
use super::reader_core::{ReaderCore, judge_with};
use super::selection::Typed;
use super::{
    EndpointInfo, Event, Guid, Incompatibility, InstanceState, Loan, Participant, ReadCondition, Sample, SampleInfo,
    Selection, States, Status, StatusCondition, StatusMask, hooks,
};
use crate::Result;
use crate::cdr::{Codec, KeyHash, PayloadKind};
use crate::history_cache::{BareSample, CachedSample, KeyExtractor};

use crate::waitset::{Kind, Signal, Source, Waitable};

/// How many samples a reader's program never got to see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Losses {
    /// They never arrived: best effort dropped them, or a keep-last writer overwrote them first.
    pub lost: u64,
    /// Newer samples replaced them in this reader's keep-last history before they were read.
    pub evicted: u64,
    /// Their bytes were not a value of the reader's type.
    pub undecodable: u64,
}

/// Holds the samples of one topic until they are taken. It is ready for as long as it holds any.
///
/// ```
/// # use spindle::{msgs::std_msgs::Int32, prelude::*, sim::PrivateNetwork};
/// # let network = PrivateNetwork::new()?;
/// # let participant = network.participant(Config::default())?;
/// let reader = participant.reader::<Int32>("floor", Qos::reliable())?;
/// participant.writer("floor", Qos::reliable())?.write(&Int32 { data: 3 })?;
/// assert_eq!(reader.read().count(), 1); // It stays,
/// assert_eq!(reader.take_next().unwrap().data.data, 3); // until it is taken.
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct Reader<T> {
    pub(super) typed: Typed<T>,
    participant: Participant,
}

pub(super) fn key_extractor<T: 'static>(codec: Arc<dyn Codec<T>>) -> KeyExtractor {
    Box::new(move |sample| {
        let (value, mut key) = (codec.decode(sample, PayloadKind::Sample).ok()?, Vec::new());
        codec.encode(&value, PayloadKind::Key, codec.default_representation(), &mut key).ok()?;
        Some(key)
    })
}

impl<T: 'static> Reader<T> {
    pub(super) fn new(core: Arc<ReaderCore>, codec: Arc<dyn Codec<T>>, participant: Participant) -> Self {
        Self { typed: Typed { core, codec }, participant }
    }

    /// Removes and returns the oldest sample.
    #[inline]
    pub fn take_next(&self) -> Option<Sample<T>> {
        std::iter::from_fn(|| self.core().take_next()).find_map(|cached| self.typed.decode(cached))
    }

    /// The same, without the work of making its info.
    #[inline(always)]
    pub(crate) fn take_data(&self) -> Option<T> {
        loop {
            let BareSample { writer, payload, kind } = self.core().take_bare()?;
            if let Some(data) = self.typed.value_of(payload, kind, writer) {
                return Some(data);
            }
        }
    }

    /// Removes the oldest sample and decodes it over `value`, whose allocations it reuses.
    ///
    /// A sample that cannot be decoded is passed over, but may have overwritten part of `value`.
    #[inline]
    pub fn take_into(&self, value: &mut T) -> Option<SampleInfo> {
        std::iter::from_fn(|| self.core().take_next()).find_map(|mut cached| {
            if let Some(handed_over) = self.typed.take_value(&mut cached.payload, cached.info.writer) {
                *value = handed_over;
                return Some(cached.info);
            }
            let CachedSample { payload, kind, info } = cached;
            let decoded = match kind {
                PayloadKind::Sample => self.typed.codec.decode_into(&payload, value),
                PayloadKind::Key => self.typed.codec.decode(&payload, kind).map(|key| *value = key),
            };
            decoded.inspect_err(|error| self.core().report_undecodable(info.writer, error)).ok().map(|()| info)
        })
    }

    /// Removes the oldest sample and returns its bytes, neither copied nor decoded.
    #[inline]
    pub fn take_loan(&self) -> Option<Loan<T>> {
        self.core().take_next().map(|cached| self.typed.lend(cached))
    }

    /// Removes and returns all samples.
    pub fn take(&self) -> impl Iterator<Item = Sample<T>> {
        self.select().take()
    }

    /// Returns all samples, which stay, marked as read.
    pub fn read(&self) -> impl Iterator<Item = Sample<T>> {
        self.select().read()
    }

    /// Starts a read or take by count, state or instance.
    pub fn select(&self) -> Selection<'_, T> {
        self.typed.select(States::ANY, None)
    }

    /// A condition on its samples in `states`, such as `SampleState::NotRead | InstanceState::Alive`.
    pub fn read_condition(&self, states: impl Into<States>) -> ReadCondition<T> {
        ReadCondition::new(&self.typed, states.into(), None)
    }

    /// A condition on its samples in `states` that pass `query`.
    ///
    /// The query runs as samples arrive, on the thread that receives them and under no lock. It must not block.
    pub fn query_condition(
        &self,
        states: impl Into<States>,
        query: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> ReadCondition<T> {
        ReadCondition::new(&self.typed, states.into(), Some(judge_with(self.typed.codec.clone(), query)))
    }

    /// The instance with the key members of `value`.
    pub fn instance_of(&self, value: &T) -> KeyHash {
        self.typed.codec.key_hash(value)
    }
}

impl<T> Reader<T> {
    /// Its identity.
    pub fn guid(&self) -> Guid {
        self.core().guid()
    }

    /// Its topic, type and QoS.
    pub fn info(&self) -> &EndpointInfo {
        self.core().info()
    }

    /// The writers that it listens to.
    pub fn matched_writers(&self) -> Vec<Arc<EndpointInfo>> {
        self.core().matched().into_iter().map(|(info, _)| info).collect()
    }

    /// Waits until it has at least `count` matched writers.
    pub fn wait_for_writers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.core().wait_for_writers(count, timeout)
    }

    /// Waits until a reliable reader has been sent all that its matched writers held when they matched.
    ///
    /// It cannot know of writers that are yet to be discovered, so [wait for those](Self::wait_for_writers) first.
    pub fn wait_for_historical_data(&self, timeout: Duration) -> Result<()> {
        self.core().wait_for_historical_data(timeout)
    }

    /// The writers on its topic and in its partitions that it cannot listen to, and why.
    pub fn incompatible_writers(&self) -> Vec<(Arc<EndpointInfo>, Incompatibility)> {
        self.participant.incompatible_with(self.info())
    }

    /// The state of an instance. It is forgotten once it has neither samples nor writers.
    pub fn instance_state(&self, instance: KeyHash) -> Option<InstanceState> {
        self.core().inspect(|cache| cache.instance_state(instance))
    }

    /// A status, with its changes counted from the start, or `None` if it has never changed. Asking resets nothing.
    pub fn status(&self, status: Status) -> Option<Event> {
        self.core().with_board(|board| board.current(status))
    }

    /// A condition on these statuses, which on an executor is a listener.
    pub fn status_condition(&self, statuses: impl Into<StatusMask>) -> StatusCondition {
        StatusCondition::new(Local::Reader(self.core().clone()), statuses.into())
    }

    /// How many samples it has missed, by cause.
    pub fn losses(&self) -> Losses {
        self.core().losses()
    }

    #[inline]
    pub(crate) fn core(&self) -> &Arc<ReaderCore> {
        &self.typed.core
    }
}

impl<T> Waitable for Reader<T> {
    fn signal(&self) -> &Signal {
        self.core().signal()
    }
}

impl<T: 'static> Source for Reader<T> {
    type Item = Sample<T>;

    #[inline]
    fn take_one(&self) -> Option<Sample<T>> {
        self.take_next()
    }

    fn kind(&self) -> Kind {
        Kind::Subscription
    }

    fn describe(&self) -> String {
        format!("reader of {:?}", self.info().topic)
    }
}

impl<T> Drop for Reader<T> {
    fn drop(&mut self) {
        self.participant.remove(self.core().info().clone());
        self.core().close();
        hooks::run_deferred();
    }
}

impl<T> fmt::Debug for Reader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("topic", &self.info().topic).field("guid", &self.guid()).finish()
    }
}
