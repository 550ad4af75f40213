//! Keeps `ros_discovery_info`: announces this context's nodes, and follows those of the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::Graph;
use super::message::{self, NodeEntry};
use crate::console;
use crate::dds::hooks::HookLock;
use crate::dds::{EndpointInfo, Guid, GuidPrefix, Participant};
use crate::qos::Qos;
use crate::ros::events::Broadcast;
use crate::ros::raw::{Outgoing, RawReader, RawWriter, hook};
use crate::ros::reminder::Reminder;
use crate::ros::{Events, NodeName};
use crate::rtps::writer::Variant;
use crate::{Error, Result};

const TOPIC: &str = "ros_discovery_info";
/// Each sample is the whole state, so the changes of this long go out as one.
const GATHERING_TIME: Duration = Duration::from_millis(1);
/// Of all peers' lists of nodes, as they were sent. Past it, only those of an ordinary length are taken.
const MAX_LIST_BYTES: usize = 32 << 20;
const ORDINARY_LIST: usize = 8 << 10;

pub(in crate::ros) struct Directory {
    participant: Participant,
    writer: RawWriter,
    reader: RawReader,
    announcement: Reminder,
    /// By the key that each node was given.
    own: HookLock<BTreeMap<Guid, NodeEntry>>,
    /// Each peer's latest list.
    others: HookLock<BTreeMap<GuidPrefix, List>>,
    changes: Broadcast<()>,
}

struct List {
    writer: Guid,
    len: usize,
    nodes: Vec<NodeEntry>,
}

/// Type hashes came with the shorter identifiers. The longer ones harm no reader, so they are the safe guess.
fn is_humble(reader: &EndpointInfo) -> bool {
    reader.type_hash().is_none()
}

impl Directory {
    pub(in crate::ros) fn new(participant: &Participant) -> Result<Arc<Self>> {
        let of_type = message::topic_type();
        let qos = Qos::latched();
        participant.set_quiet_topic(TOPIC)?;
        let directory = Arc::new(Self {
            participant: participant.clone(),
            writer: RawWriter::raw(participant, TOPIC, qos.clone(), of_type.clone(), is_humble)?,
            reader: RawReader::raw(participant, TOPIC, qos.keep_all(), of_type)?,
            announcement: Reminder::new(participant),
            own: HookLock::default(),
            others: HookLock::default(),
            changes: Broadcast::default(),
        });
        directory.announcement.set_hook(hook(&directory, Self::announce));
        directory.reader.core().on_data(hook(&directory, Self::read_announcements));
        directory.reader.core().on_match(hook(&directory, Self::forget_departed));
        let changed = hook(&directory, |directory| directory.changes.send(&()));
        participant.observe(move |_| changed())?;
        directory.read_announcements();
        Ok(directory)
    }

    pub(in crate::ros) fn add_node(&self, key: Guid, name: NodeName) {
        self.change(|nodes| nodes.insert(key, NodeEntry { name, endpoints: BTreeSet::new() }));
    }

    pub(in crate::ros) fn remove_node(&self, key: Guid) {
        self.change(|nodes| nodes.remove(&key));
    }

    pub(in crate::ros) fn change_endpoints(&self, key: Guid, change: impl FnOnce(&mut BTreeSet<Guid>) -> bool) {
        self.change(|nodes| nodes.get_mut(&key).map(|node| change(&mut node.endpoints)));
    }

    fn change<T>(&self, change: impl FnOnce(&mut BTreeMap<Guid, NodeEntry>) -> T) {
        change(&mut self.own.lock());
        self.announcement.set_within(GATHERING_TIME);
        self.changes.send(&());
    }

    fn announce(&self) {
        let (nodes, guid) = (self.own.lock(), self.participant.guid());
        let written = message::iron::encode(guid, nodes.values()).and_then(|payload| {
            let variant = Some(Variant::Given(message::humble::encode(guid, nodes.values())?));
            self.writer.try_write(Outgoing { payload, variant, related: None, only: None })
        });
        if let Err(error) = written
            && !self.participant.shutdown_signal().is_raised()
        {
            console::error!("cannot announce this context's nodes: {error}");
        }
    }

    fn read_announcements(&self) {
        let mut others = self.others.lock();
        while let Some((payload, info)) = self.reader.take_payload() {
            if info.writer == self.writer.guid() || self.reader.core().matched_writer(info.writer).is_none() {
                continue;
            }
            let (writer, len) = (info.writer, payload.len());
            others.remove(&writer.prefix);
            let fits = len <= ORDINARY_LIST || len + others.values().map(|it| it.len).sum::<usize>() <= MAX_LIST_BYTES;
            let too_long = || Error::Limit("the peers' lists of nodes are over the limit of 32 MiB".into());
            let nodes = if fits { message::decode(&payload) } else { Err(too_long()) }.unwrap_or_else(|error| {
                let refused = &self.participant.shared().counters.refused_node_lists;
                refused.report(format_args!("cannot read the nodes of {writer}: {error}"));
                Vec::new()
            });
            others.insert(writer.prefix, List { writer, len: if nodes.is_empty() { 0 } else { len }, nodes });
            self.changes.send(&());
        }
    }

    fn forget_departed(&self) {
        self.others.lock().retain(|_, list| self.reader.core().matched_writer(list.writer).is_some());
        self.changes.send(&());
    }

    /// The peers that have a list of nodes which has not arrived.
    pub(in crate::ros) fn awaited(&self) -> Vec<GuidPrefix> {
        let has_all = self.reader.wait_for_historical_data(Duration::ZERO).is_ok();
        self.read_announcements();
        let (writers, others) = (self.reader.matched_writers(), self.others.lock());
        let awaited = |writer: &Guid| !has_all && *writer != self.writer.guid() && !others.contains_key(&writer.prefix);
        writers.iter().map(|writer| writer.guid).filter(awaited).map(|writer| writer.prefix).collect()
    }

    pub(in crate::ros) fn snapshot(&self) -> Graph {
        let endpoints = self.participant.endpoints();
        let (own, others) = (self.own.lock(), self.others.lock());
        Graph::new(own.values().chain(others.values().flat_map(|list| &list.nodes)), endpoints)
    }

    pub(in crate::ros) fn changes(&self) -> Events<()> {
        self.changes.listen("graph changes".into(), 1)
    }
}
