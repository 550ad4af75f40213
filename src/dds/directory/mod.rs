//! Every endpoint that a participant knows, its own and its peers', by topic.

mod pairs;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::EndpointInfo;
use super::alarm::AlarmClock;
use super::environment::Shared;
use super::hooks::{self, Hook};
use super::reader_core::ReaderCore;
use super::routes::Routes;
use super::status::Board;
use super::writer_core::WriterCore;
use crate::qos::Liveliness;
use crate::rtps::discovery::{Discovery, Event};
use crate::rtps::{EntityId, Guid, GuidPrefix, SequenceNumber};
use crate::sync::Mutex;
use crate::table::Table;
use crate::time::Instant;
use crate::waitset::Wakers;

/// A writer or reader, with its core if it is ours.
pub(super) struct Endpoint<Core> {
    pub info: Arc<EndpointInfo>,
    pub core: Option<Arc<Core>>,
}

#[derive(Default)]
struct Topic {
    writers: BTreeMap<Guid, Endpoint<WriterCore>>,
    readers: BTreeMap<Guid, Endpoint<ReaderCore>>,
}

/// One of a participant's own endpoints.
#[derive(Clone)]
pub(super) enum Local {
    Writer(Arc<WriterCore>),
    Reader(Arc<ReaderCore>),
}

impl Local {
    pub(super) fn info(&self) -> &EndpointInfo {
        match self {
            Self::Writer(writer) => writer.info(),
            Self::Reader(reader) => reader.info(),
        }
    }

    pub(super) fn with_board<T>(&self, with: impl FnOnce(&mut Board) -> T) -> T {
        match self {
            Self::Writer(writer) => writer.with_board(with),
            Self::Reader(reader) => reader.with_board(with),
        }
    }
}

/// Told of each event in order, with no lock held, on the thread that caused it. It must not block.
pub(crate) type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

pub(super) struct Directory {
    shared: Arc<Shared>,
    routes: Arc<Mutex<Routes>>,
    pub discovery: Discovery,
    topics: Table<String, Topic>,
    /// The number of each local writer's latest announcement.
    announcements: Table<Guid, SequenceNumber>,
    /// Best-effort readers and our writers of which they may not have heard yet. They never say so themselves.
    unaware: Table<GuidPrefix, Vec<(Guid, Arc<WriterCore>)>>,
    /// By writer and reader: what acknowledges the samples of a remote writer whose type hash was refused.
    stand_ins: Table<(Guid, Guid), Arc<ReaderCore>>,
    /// A topic that all peers share and that carries too little to be worth a shared-memory link to each.
    pub quiet_topic: &'static str,
    pub observers: Vec<Observer>,
    /// Woken by each event.
    pub wakers: Wakers,
    alarm: AlarmClock,
}

impl Directory {
    pub(super) fn new(
        shared: Arc<Shared>,
        routes: Arc<Mutex<Routes>>,
        discovery: Discovery,
        alarm: AlarmClock,
    ) -> Self {
        let (topics, announcements, unaware, stand_ins, quiet_topic, observers, wakers) = Default::default();
        Self {
            shared,
            routes,
            discovery,
            topics,
            announcements,
            unaware,
            stand_ins,
            quiet_topic,
            observers,
            wakers,
            alarm,
        }
    }

    /// Every known endpoint, by topic.
    pub(super) fn endpoints(&self) -> impl Iterator<Item = &Arc<EndpointInfo>> {
        let mut topics = Vec::from_iter(&self.topics);
        topics.sort_unstable_by_key(|&(name, _)| name);
        topics.into_iter().flat_map(|(_, topic)| {
            topic.writers.values().map(|it| &it.info).chain(topic.readers.values().map(|it| &it.info))
        })
    }

    pub(super) fn local_writers(&self) -> impl Iterator<Item = &Arc<WriterCore>> {
        self.topics.values().flat_map(|topic| topic.writers.values().filter_map(|writer| writer.core.as_ref()))
    }

    pub(super) fn local_readers(&self) -> impl Iterator<Item = &Arc<ReaderCore>> {
        self.topics.values().flat_map(|topic| topic.readers.values().filter_map(|reader| reader.core.as_ref()))
    }

    pub(super) fn add_local(&mut self, info: Arc<EndpointInfo>, local: Local, now: Instant) {
        let announcement = self.discovery.announce(&info, now);
        if let Local::Writer(writer) = &local {
            self.announcements.insert(info.guid, announcement);
            self.shared.lifeline.set_present(&info, true, &*self.shared.port);
            self.routes.lock().writers.insert(info.guid.entity, writer.clone());
        }
        // The announcement goes ahead of whatever matching sends.
        self.discovery.transmit(now, &*self.shared);
        self.insert(info.clone(), Some(local), now);
        self.tell(Event::EndpointFound(info));
    }

    pub(super) fn remove_local(&mut self, info: Arc<EndpointInfo>, now: Instant) {
        self.discovery.withdraw(info.guid, now);
        self.announcements.swap_remove(&info.guid);
        self.shared.lifeline.set_present(&info, false, &*self.shared.port);
        self.routes.lock().writers.remove(&info.guid.entity);
        self.remove(&info);
        self.tell(Event::EndpointLost(info));
    }

    /// Sends what discovery has to send and acts on what it has learnt. Ends every use of the directory.
    pub(super) fn settle(&mut self, now: Instant) {
        self.discovery.transmit(now, &*self.shared);
        self.apply_events(now);
        self.alarm.ring_by(self.discovery.deadline(), &*self.shared.port);
    }

    /// Acts on what discovery has learnt. [`Self::settle`] follows.
    pub(super) fn apply_events(&mut self, now: Instant) {
        while let Some(event) = self.discovery.next_event() {
            self.apply(&event, now);
            self.tell(event);
        }
    }

    /// Sends the liveliness assertions that are due. [`Self::settle`] follows.
    pub(super) fn assert_liveliness(&mut self, own: GuidPrefix, now: Instant) {
        let [automatic, manual] = self.shared.lifeline.take_due(now, &*self.shared.port);
        if automatic {
            self.discovery.assert_liveliness(false, now);
        }
        if manual {
            self.discovery.assert_liveliness(true, now);
            self.local_writers().for_each(|writer| writer.renew_by_participant(now));
            self.apply(&Event::LivelinessAsserted { participant: own, manual }, now);
        }
    }

    pub(super) fn reset_alarm(&mut self) {
        self.alarm.ring_at(self.discovery.deadline(), &*self.shared.port);
    }

    fn apply(&mut self, event: &Event, now: Instant) {
        match event {
            Event::ParticipantFound(info) => {
                let peer = self.discovery.peers().get(&info.guid.prefix);
                self.routes.lock().last_heard.extend(peer.map(|peer| (info.guid.prefix, peer.last_heard.clone())));
                self.routes.lock().flows.extend(peer.and_then(|peer| Some((info.guid.prefix, peer.flow.clone()?))));
            }
            Event::ParticipantLost(info) => {
                self.routes.lock().last_heard.remove(&info.guid.prefix);
                self.routes.lock().flows.remove(&info.guid.prefix);
                self.shared.lifeline.set_followed(info.guid.prefix, false);
                self.shared.port.same_host().iter().for_each(|links| links.part(info.guid.prefix));
            }
            Event::EndpointFound(info) => {
                if !info.is_reader() && info.qos.liveliness == Liveliness::ManualByParticipant {
                    self.shared.lifeline.set_followed(info.guid.prefix, true);
                }
                self.insert(info.clone(), None, now);
            }
            Event::EndpointLost(info) => self.remove(info),
            Event::Rerouted(peer) => self.reroute(*peer, now),
            Event::WritersAcknowledged(peer) => self.confirm_aware_readers(*peer),
            &Event::LivelinessAsserted { participant, manual } => {
                let up_to = if manual { Liveliness::ManualByParticipant } else { Liveliness::Automatic };
                self.local_readers().for_each(|reader| reader.renew_participant(participant, up_to));
            }
        }
    }

    fn tell(&mut self, event: Event) {
        if matches!(event, Event::Rerouted(_) | Event::WritersAcknowledged(_) | Event::LivelinessAsserted { .. }) {
            return;
        }
        self.wakers.wake_all();
        if !self.observers.is_empty() {
            let observers = self.observers.clone();
            let hook: Hook = Arc::new(move || observers.iter().for_each(|observer| observer(&event)));
            hooks::defer(Some(&hook));
        }
    }

    /// Lists an endpoint, or its new QoS, and judges each pair that it is in.
    fn insert(&mut self, info: Arc<EndpointInfo>, local: Option<Local>, now: Instant) {
        let (guid, listed) = (info.guid, info.clone());
        let entry = self.topics.entry(info.topic.clone());
        let (place, mut topic) = (entry.index(), std::mem::take(entry.or_default()));
        let counterparts = self.counterparts_of(guid);
        if info.is_reader() {
            let reader = Endpoint { info, core: if let Some(Local::Reader(core)) = local { Some(core) } else { None } };
            topic.writers.range(counterparts).for_each(|(_, writer)| self.judge(writer, &reader, now));
            topic.readers.insert(guid, reader);
        } else {
            let writer = Endpoint { info, core: if let Some(Local::Writer(core)) = local { Some(core) } else { None } };
            topic.readers.range(counterparts).for_each(|(_, reader)| self.judge(&writer, reader, now));
            topic.writers.insert(guid, writer);
        }
        self.topics[place] = topic;
        // After its matches, so that a stage which finds its publisher complete already waits for it.
        self.update_roster(&listed, true);
    }

    /// The endpoints whose pairs with `endpoint` are our business: all for one of ours, and ours for a peer's.
    fn counterparts_of(&self, endpoint: Guid) -> RangeInclusive<Guid> {
        let own = self.discovery.prefix();
        let (first, last) =
            if endpoint.prefix == own { (GuidPrefix::UNKNOWN, GuidPrefix([u8::MAX; 12])) } else { (own, own) };
        first.with(EntityId::UNKNOWN)..=last.with(EntityId(u32::MAX))
    }

    fn update_roster(&self, endpoint: &EndpointInfo, present: bool) {
        if self.shared.roster.set_present(endpoint, present) {
            self.local_readers().for_each(|reader| reader.defer_pump());
        }
    }

    fn remove(&mut self, info: &EndpointInfo) {
        self.update_roster(info, false);
        let Some((name, mut topic)) = self.topics.swap_remove_entry(&info.topic) else { return };
        if let Some(reader) = topic.readers.remove(&info.guid) {
            topic.writers.range(self.counterparts_of(info.guid)).for_each(|(_, writer)| self.part(writer, &reader));
        }
        if let Some(writer) = topic.writers.remove(&info.guid) {
            topic.readers.range(self.counterparts_of(info.guid)).for_each(|(_, reader)| self.part(&writer, reader));
        }
        if !topic.writers.is_empty() || !topic.readers.is_empty() {
            self.topics.insert(name, topic);
        }
    }
}
