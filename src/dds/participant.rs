//! A program's membership of a DDS domain.

use std::fmt;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use super::directory::{Local, Observer};
use super::environment::{self, Environment, Shared};
use super::group::{self, Team};
use super::participant_core::ParticipantCore;
use super::reader_core::{ReaderCore, ReaderOptions, judge_with};
use super::writer_core::{WantsVariant, WriterCore};
use super::{
    Config, EndpointInfo, Guid, Incompatibility, ParticipantInfo, Publisher, Reader, Statistics, Subscriber, Writer,
    hooks, reactor, reader,
};
use crate::cdr::{Codec, Message, TopicType, codec_of};
use crate::qos::{Presentation, Qos};
use crate::rtps::EntityId;
use crate::rtps::discovery::Event;
use crate::waitset::Signal;
use crate::waitset::runtime::{self, Runtime};
use crate::{Error, Result};

/// Fast DDS cuts a longer name short, and RTPS allows no more (9.3.2).
const MAX_NAME_LEN: usize = 255;

/// A member of a domain, which finds its peers and makes writers and readers.
///
/// Clones share it. It shuts down when the last clone, writer and reader is dropped.
///
/// ```
/// use spindle::dds::{Config, DiscoveryRange, Participant};
///
/// let participant = Participant::with_config(Config::default().domain(7).range(DiscoveryRange::Off))?;
/// assert!(participant.peers().is_empty());
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Participant(Arc<Owner>);

struct Owner(Arc<ParticipantCore>);

/// Does not keep the participant alive.
#[derive(Clone)]
pub(crate) struct WeakParticipant(Weak<Owner>);

impl WeakParticipant {
    pub(crate) fn upgrade(&self) -> Option<Participant> {
        self.0.upgrade().map(Participant)
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

impl Participant {
    /// Joins `domain`, with the other settings taken from the environment as [`Config::from_env`] describes.
    pub fn new(domain: u32) -> Result<Self> {
        Self::with_config(Config::from_env()?.domain(domain))
    }

    /// Joins a domain with exactly these settings.
    pub fn with_config(config: Config) -> Result<Self> {
        match environment::joiner() {
            Some(join) => join(config),
            None if runtime::current().simulated_host().is_some() => {
                let advice =
                    "this thread runs a simulation; use a host's `context` or `participant`, or `spawn` the code";
                Err(Error::invalid("participant on the real network", advice))
            }
            None => Self::start(config, reactor::open),
        }
    }

    pub(crate) fn start(config: Config, open: impl FnOnce(&Config) -> Result<Environment>) -> Result<Self> {
        config.validate()?;
        let environment = open(&config)?;
        Ok(Self(Arc::new(Owner(ParticipantCore::start(config, environment)?))))
    }

    /// Makes a writer of `T` on `topic`.
    pub fn writer<T: Message>(&self, topic: &str, qos: Qos) -> Result<Writer<T>> {
        self.writer_with_codec(topic, qos, codec_of())
    }

    /// Makes a reader of `T` on `topic`.
    pub fn reader<T: Message>(&self, topic: &str, qos: Qos) -> Result<Reader<T>> {
        self.reader_with_codec(topic, qos, codec_of())
    }

    /// Makes a writer for a type that is known only at run time.
    pub fn writer_with_codec<T: 'static>(&self, topic: &str, qos: Qos, codec: Arc<dyn Codec<T>>) -> Result<Writer<T>> {
        self.tailored_writer(topic, qos, codec, |_| false)
    }

    /// Makes a writer whose changes can have a second payload, for the readers that `wants_variant` picks.
    pub(crate) fn tailored_writer<T: 'static>(
        &self,
        topic: &str,
        qos: Qos,
        codec: Arc<dyn Codec<T>>,
        wants_variant: WantsVariant,
    ) -> Result<Writer<T>> {
        let team = group::needs_sequencing(qos.presentation).then(|| self.new_team(qos.presentation)).transpose()?;
        self.make_writer(topic, qos, codec, wants_variant, team)
    }

    /// Makes a reader for a type that is known only at run time.
    pub fn reader_with_codec<T: 'static>(&self, topic: &str, qos: Qos, codec: Arc<dyn Codec<T>>) -> Result<Reader<T>> {
        self.make_reader(topic, qos, codec, ReaderOptions::default())
    }

    /// Makes a reader that is given no notice of an instance's end, so that all its samples have data.
    pub(crate) fn data_only_reader<T: 'static>(
        &self,
        topic: &str,
        qos: Qos,
        codec: Arc<dyn Codec<T>>,
    ) -> Result<Reader<T>> {
        self.make_reader(topic, qos, codec, ReaderOptions { data_only: true, ..ReaderOptions::default() })
    }

    /// Makes a reader that keeps only the samples that pass `filter`. The others take no place in its history.
    ///
    /// The filter runs on the thread that receives the sample, under no lock, and must not block.
    pub fn filtered_reader<T: Message>(
        &self,
        topic: &str,
        qos: Qos,
        filter: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Result<Reader<T>> {
        let options = ReaderOptions { filter: Some(judge_with(codec_of(), filter)), ..ReaderOptions::default() };
        self.make_reader(topic, qos, codec_of(), options)
    }

    /// Makes a publisher with the presentation, partitions and group data of `qos`.
    pub fn publisher(&self, qos: Qos) -> Result<Publisher> {
        Publisher::new(self.clone(), qos)
    }

    /// Makes a subscriber with the presentation, partitions and group data of `qos`.
    pub fn subscriber(&self, qos: Qos) -> Result<Subscriber> {
        Subscriber::new(self.clone(), qos)
    }

    pub(super) fn make_writer<T: 'static>(
        &self,
        topic: &str,
        qos: Qos,
        codec: Arc<dyn Codec<T>>,
        wants_variant: WantsVariant,
        team: Option<Arc<Team>>,
    ) -> Result<Writer<T>> {
        qos.validate()?;
        let (qos, representation) = qos.resolved_for_writer(codec.default_representation());
        let info = self.describe(topic, qos, &*codec, EntityId::writer, team.as_ref().map(|team| team.guid))?;
        let core = WriterCore::new(info.clone(), self.shared().clone(), wants_variant, team.clone());
        self.add(info, Local::Writer(core.clone()))?;
        Ok(Writer::new(core, codec, representation, team, self.clone()))
    }

    pub(super) fn make_reader<T: 'static>(
        &self,
        topic: &str,
        qos: Qos,
        codec: Arc<dyn Codec<T>>,
        options: ReaderOptions,
    ) -> Result<Reader<T>> {
        qos.validate()?;
        let group = options.subscriber.as_ref().map(|&(guid, _)| guid);
        let info = self.describe(topic, qos.resolved_for_reader(), &*codec, EntityId::reader, group)?;
        let core = ReaderCore::new(
            info.clone(),
            self.shared().clone(),
            codec.clone(),
            reader::key_extractor(codec.clone()),
            options,
        );
        self.add(info, Local::Reader(core.clone()))?;
        Ok(Reader::new(core, codec, self.clone()))
    }

    pub(super) fn new_team(&self, presentation: Presentation) -> Result<Arc<Team>> {
        Ok(Team::new(self.new_guid(EntityId::publisher)?, presentation, self.shared().clone()))
    }

    pub(super) fn new_guid(&self, entity: impl FnOnce(u32) -> EntityId) -> Result<Guid> {
        Ok(self.guid().prefix.with(entity(self.core().next_entity_key()?)))
    }

    fn describe(
        &self,
        topic: &str,
        mut qos: Qos,
        of_type: &dyn TopicType,
        entity: fn(u32, bool) -> EntityId,
        group: Option<Guid>,
    ) -> Result<Arc<EndpointInfo>> {
        for (what, name) in [("topic name", topic), ("type name", of_type.dds_name())] {
            if name.is_empty() || name.len() > MAX_NAME_LEN || name.contains('\0') {
                return Err(Error::invalid(
                    format!("{what} {name:?}"),
                    format!("use 1 to {MAX_NAME_LEN} bytes, none of them NUL"),
                ));
            }
        }
        let guid = self.new_guid(|key| entity(key, of_type.is_keyed()))?;
        super::type_hash::announce(&mut qos, of_type);
        let mut info = EndpointInfo::new(guid, topic.into(), of_type.dds_name().into(), qos);
        info.group = group;
        Ok(Arc::new(info))
    }

    fn add(&self, info: Arc<EndpointInfo>, local: Local) -> Result<()> {
        self.core().edit(|directory, now| directory.add_local(info, local, now))?;
        hooks::run_deferred();
        Ok(())
    }

    pub(super) fn remove(&self, info: Arc<EndpointInfo>) {
        // The goodbye of a participant that has shut down covered its endpoints.
        let _ = self.core().edit(|directory, now| directory.remove_local(info, now));
        hooks::run_deferred();
    }

    /// Its identity, which is new on every run.
    pub fn guid(&self) -> Guid {
        self.core().info.guid
    }

    /// What it announces about itself now.
    pub fn info(&self) -> ParticipantInfo {
        self.core().info.at(&self.shared().network.get())
    }

    /// The other participants that it knows now.
    pub fn peers(&self) -> Vec<Arc<ParticipantInfo>> {
        self.core()
            .inspect(|directory| directory.discovery.sorted_peers().map(|peer| peer.info.clone()).collect())
            .unwrap_or_default()
    }

    /// The writers and readers that it knows now, its own included, by topic.
    pub fn endpoints(&self) -> Vec<Arc<EndpointInfo>> {
        self.core().inspect(|directory| directory.endpoints().cloned().collect()).unwrap_or_default()
    }

    /// Waits until it knows a participant that is `wanted`, and returns that.
    pub fn wait_for_peer(
        &self,
        timeout: Duration,
        wanted: impl Fn(&ParticipantInfo) -> bool,
    ) -> Result<Arc<ParticipantInfo>> {
        self.wait_for("a participant", timeout, || self.peers().into_iter().find(|peer| wanted(peer)))
    }

    /// Waits until it knows a writer or reader that is `wanted`, and returns that.
    pub fn wait_for_endpoint(
        &self,
        timeout: Duration,
        wanted: impl Fn(&EndpointInfo) -> bool,
    ) -> Result<Arc<EndpointInfo>> {
        self.wait_for("a writer or reader", timeout, || self.endpoints().into_iter().find(|endpoint| wanted(endpoint)))
    }

    fn wait_for<T>(&self, what: &str, timeout: Duration, find: impl Fn() -> Option<T>) -> Result<T> {
        let outcome = runtime::wait_for(&**self.runtime(), &what, timeout, |context| {
            self.core().inspect(|directory| directory.wakers.register(context.waker()))?;
            find().map_or(Poll::Pending, |found| Poll::Ready(Ok(found)))
        });
        outcome
            .unwrap_or_else(|| Err(Error::Timeout { waiting_for: format!("{what} to be discovered"), after: timeout }))
    }

    pub(super) fn incompatible_with(&self, local: &EndpointInfo) -> Vec<(Arc<EndpointInfo>, Incompatibility)> {
        self.core().inspect(|directory| directory.incompatible_with(local)).unwrap_or_default()
    }

    /// Renews the leases of its manual-by-participant writers, as a write on any of its writers does.
    pub fn assert_liveliness(&self) {
        self.shared().lifeline.assert_manually(&*self.shared().port);
    }

    /// Counts of what it has had to drop.
    pub fn statistics(&self) -> Statistics {
        self.shared().count_overflows();
        self.shared().counters.snapshot()
    }

    /// Flushes its writers for a bounded time, says goodbye to its peers and ends every wait on its endpoints.
    pub fn shutdown(&self) {
        self.core().shut_down();
    }

    /// Raised once it has shut down.
    pub fn shutdown_signal(&self) -> &Signal {
        &self.shared().shutdown
    }

    /// Has `observer` told of each participant and endpoint that comes or goes from now on, ours included.
    pub(crate) fn observe(&self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Result<()> {
        let observer: Observer = Arc::new(observer);
        self.core().inspect(|directory| directory.observers.push(observer))
    }

    /// Has matches on `topic` alone set up no shared memory.
    pub(crate) fn set_quiet_topic(&self, topic: &'static str) -> Result<()> {
        self.core().inspect(|directory| directory.quiet_topic = topic)
    }

    pub(crate) fn downgrade(&self) -> WeakParticipant {
        WeakParticipant(Arc::downgrade(&self.0))
    }

    pub(crate) fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.shared().runtime
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.core().shared
    }

    pub(super) fn core(&self) -> &ParticipantCore {
        &self.0.0
    }
}

impl fmt::Debug for Participant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Participant").field(&self.guid()).finish()
    }
}
