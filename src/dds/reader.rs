//! The typed reader.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::reader_core::ReaderCore;
use super::{EndpointInfo, Guid, Participant, SampleInfo};
use crate::Result;
use crate::cdr::Codec;
use crate::history_cache::{Access, CachedSample, Selector};
use crate::waitset::{Kind, Signal, Source, Waitable};

/// A value and what is known about it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample<T> {
    /// The value.
    pub data: T,
    /// Who wrote it, when, and its states.
    pub info: SampleInfo,
}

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
pub struct Reader<T> {
    core: Arc<ReaderCore>,
    codec: Arc<dyn Codec<T>>,
    participant: Participant,
}

impl<T: 'static> Reader<T> {
    pub(super) fn new(core: Arc<ReaderCore>, codec: Arc<dyn Codec<T>>, participant: Participant) -> Self {
        Self { core, codec, participant }
    }

    /// Removes and returns the oldest sample.
    #[inline]
    pub fn take_next(&self) -> Option<Sample<T>> {
        std::iter::from_fn(|| self.core.take_next()).find_map(|cached| self.decode(cached))
    }

    /// Removes and returns all samples.
    pub fn take(&self) -> impl Iterator<Item = Sample<T>> {
        self.select(Access::Take)
    }

    /// Returns all samples, which stay, marked as read.
    pub fn read(&self) -> impl Iterator<Item = Sample<T>> {
        self.select(Access::Read)
    }

    fn select(&self, access: Access) -> impl Iterator<Item = Sample<T>> {
        let mut selected = Vec::new();
        self.core.access(|cache| cache.select(access, Selector::ALL, |cached| selected.push(cached)));
        selected.into_iter().filter_map(|cached| self.decode(cached))
    }

    #[inline]
    fn decode(&self, CachedSample { payload, kind, info }: CachedSample) -> Option<Sample<T>> {
        let decoded =
            self.codec.decode(&payload, kind).inspect_err(|error| self.core.report_undecodable(info.writer, error));
        Some(Sample { data: decoded.ok()?, info })
    }
}

impl<T> Reader<T> {
    /// Its identity.
    pub fn guid(&self) -> Guid {
        self.core.guid()
    }

    /// Its topic, type and QoS.
    pub fn info(&self) -> &EndpointInfo {
        self.core.info()
    }

    /// The writers that it listens to.
    pub fn matched_writers(&self) -> Vec<Arc<EndpointInfo>> {
        self.core.matched().into_iter().map(|(info, _)| info).collect()
    }

    /// Waits until it has at least `count` matched writers.
    pub fn wait_for_writers(&self, count: usize, timeout: Duration) -> Result<()> {
        self.core.wait_for_writers(count, timeout)
    }

    /// How many samples it has missed, by cause.
    pub fn losses(&self) -> Losses {
        let (lost, evicted, undecodable) = self.core.losses();
        Losses { lost, evicted, undecodable }
    }

    pub(crate) fn core(&self) -> &Arc<ReaderCore> {
        &self.core
    }
}

impl<T> Waitable for Reader<T> {
    fn signal(&self) -> &Signal {
        self.core.signal()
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
        self.participant.remove(self.core.info().clone());
        self.core.close();
        super::hooks::run_deferred();
    }
}

impl<T> fmt::Debug for Reader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("topic", &self.info().topic).field("guid", &self.guid()).finish()
    }
}
