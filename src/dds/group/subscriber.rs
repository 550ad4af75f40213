//! Readers that belong together.

use std::fmt;
use std::sync::Arc;

use super::{Stage, inherit};
use crate::Result;
use crate::cdr::{Codec, Message, codec_of};
use crate::dds::reader_core::{ReaderCore, ReaderOptions, judge_with};
use crate::dds::{Guid, Participant, Reader, hooks};
use crate::qos::Qos;
use crate::rtps::EntityId;

/// Makes readers that share a presentation, partitions and group data, and so can be read as one.
#[derive(Clone)]
pub struct Subscriber {
    participant: Participant,
    qos: Qos,
    guid: Guid,
    stage: Arc<Stage>,
}

impl Subscriber {
    pub(in crate::dds) fn new(participant: Participant, qos: Qos) -> Result<Self> {
        qos.validate()?;
        let guid = participant.new_guid(EntityId::subscriber)?;
        Ok(Self { stage: Stage::new(qos.presentation, participant.shared().clone()), participant, qos, guid })
    }

    /// Its identity, which its readers announce as their group.
    pub fn guid(&self) -> Guid {
        self.guid
    }

    /// Makes a reader of `T` on `topic`.
    pub fn reader<T: Message>(&self, topic: &str, qos: Qos) -> Result<Reader<T>> {
        self.reader_with_codec(topic, qos, codec_of())
    }

    /// Makes a reader for a type that is known only at run time.
    pub fn reader_with_codec<T: 'static>(&self, topic: &str, qos: Qos, codec: Arc<dyn Codec<T>>) -> Result<Reader<T>> {
        self.participant.make_reader(topic, inherit(qos, &self.qos)?, codec, self.options())
    }

    /// Makes a reader that keeps only some samples, as [`Participant::filtered_reader`] does.
    pub fn filtered_reader<T: Message>(
        &self,
        topic: &str,
        qos: Qos,
        filter: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Result<Reader<T>> {
        let options = ReaderOptions { filter: Some(judge_with(codec_of(), filter)), ..self.options() };
        self.participant.make_reader(topic, inherit(qos, &self.qos)?, codec_of(), options)
    }

    /// With coherent access, or ordered access at group scope, keeps new samples out of its readers until the result
    /// is dropped. Reading several of them meanwhile shows whole sets only.
    pub fn begin_access(&self) -> GroupAccess<'_> {
        self.stage.begin_access();
        GroupAccess(self)
    }

    fn options(&self) -> ReaderOptions {
        ReaderOptions { subscriber: Some((self.guid, self.stage.clone())), ..ReaderOptions::default() }
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscriber").field(&self.guid).finish()
    }
}

/// A still view of a [`Subscriber`]'s readers.
#[derive(Debug)]
#[must_use = "the access ends when this is dropped"]
pub struct GroupAccess<'a>(&'a Subscriber);

impl GroupAccess<'_> {
    /// With ordered access at group scope, the reader whose [`take_next`](Reader::take_next) gives the sample that
    /// was written first.
    pub fn next_reader(&self) -> Option<Guid> {
        let oldest = |reader: &Arc<ReaderCore>| Some((reader.peek()?.reception_time, reader.guid()));
        self.0.stage.readers().iter().filter_map(oldest).min().map(|(_, reader)| reader)
    }
}

impl Drop for GroupAccess<'_> {
    fn drop(&mut self) {
        self.0.stage.end_access();
        hooks::run_deferred();
    }
}
