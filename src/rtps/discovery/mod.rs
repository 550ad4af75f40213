//! Finding participants and their endpoints, and noticing when they go: SPDP, SEDP and leases (RTPS 2.5, 8.5).

mod agenda;
mod announcer;
mod builtin;
mod bundle;
mod endpoint_info;
mod interface;
mod limits;
mod network;
mod participant_info;
mod path;
mod peer;
mod pid;
mod policies;
mod prober;
mod reintroduction;
mod roaming;
mod seeker;

use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;

pub use endpoint_info::EndpointInfo;
pub(crate) use interface::{Interface, InterfaceChoice, Subnet};
pub use network::{DiscoveryRange, IpVersion};
pub(crate) use network::{Network, Ports, StaticPeer};
pub use participant_info::ParticipantInfo;
pub use path::Reach;
pub(crate) use peer::Peer;

use super::reader::Budget;
use super::wire::{Interpreter, Malformed, ParameterList, Submessage};
use super::{Change, ChangeKind, EntityId, Guid, GuidPrefix, Outbox, SequenceNumber};
use crate::statistics::Counters;
use crate::table::Table;
use crate::time::Instant;
use announcer::Announcer;
use builtin::{Builtin, Topic, announcement, farewell};
use bundle::Bundle;
use limits::Limits;
use roaming::{AlsoTo, Roaming};

/// Announcements that were overtaken by their sender's goodbye are ignored for this many departures.
const REMEMBERED_GOODBYES: usize = 64;
const REMEMBERED_WITHOUT_ADDRESS: usize = 16;

/// Something that discovery has learnt.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    ParticipantFound(Arc<ParticipantInfo>),
    /// Follows the loss of each of its endpoints.
    ParticipantLost(Arc<ParticipantInfo>),
    /// Comes again, with no loss in between, when the endpoint's QoS changes.
    EndpointFound(Arc<EndpointInfo>),
    EndpointLost(Arc<EndpointInfo>),
    /// The participant's endpoints are to be sent to at another address.
    Rerouted(GuidPrefix),
    /// The participant has acknowledged more of our writers' announcements.
    WritersAcknowledged(GuidPrefix),
    /// The participant has asserted the liveliness of its automatic writers, or of its manual ones too.
    LivelinessAsserted {
        participant: GuidPrefix,
        manual: bool,
    },
}

/// Follow each call with [`Discovery::transmit`], call that again at [`Discovery::deadline`], and drain the events.
#[derive(Debug)]
pub(crate) struct Discovery {
    prefix: GuidPrefix,
    network: Arc<Network>,
    announcer: Announcer,
    roaming: Roaming,
    builtins: [Builtin; 3],
    peers: Table<GuidPrefix, Peer>,
    /// Each peer, by when it is next to be served.
    agenda: BTreeSet<(Instant, GuidPrefix)>,
    bundle: Bundle,
    /// When the latest changes of our endpoints go to all peers, and the earliest that the next ones may.
    news_due: Instant,
    gathers_until: Instant,
    /// When the greetings that have been given a turn will all have had it.
    greeting_until: Instant,
    endpoint_bytes: usize,
    said_goodbye: VecDeque<GuidPrefix>,
    without_address: VecDeque<(Arc<ParticipantInfo>, IpAddr)>,
    budget: Arc<Budget>,
    limits: Limits,
    events: VecDeque<Event>,
}

impl Discovery {
    pub(crate) fn new(
        local: &ParticipantInfo,
        network: Arc<Network>,
        seed: u64,
        memory_limit: Option<usize>,
        now: Instant,
    ) -> Self {
        let limits = Limits::within(memory_limit);
        Self {
            prefix: local.guid.prefix,
            announcer: Announcer::new(local, &network, seed, now),
            roaming: Roaming::new(local, &network, now),
            network,
            builtins: Topic::ALL.map(|topic| Builtin::new(topic, local.guid.prefix)),
            peers: Table::default(),
            agenda: BTreeSet::new(),
            bundle: Bundle::default(),
            news_due: Instant::NEVER,
            gathers_until: Instant::ZERO,
            greeting_until: Instant::ZERO,
            endpoint_bytes: 0,
            said_goodbye: VecDeque::new(),
            without_address: VecDeque::new(),
            budget: Budget::new(limits.reassembly_bytes, None),
            limits,
            events: VecDeque::new(),
        }
    }

    pub(crate) fn prefix(&self) -> GuidPrefix {
        self.prefix
    }

    pub(crate) fn peers(&self) -> &Table<GuidPrefix, Peer> {
        &self.peers
    }

    /// The peers in the order of their GUIDs, for people to read.
    pub(crate) fn sorted_peers(&self) -> impl Iterator<Item = &Peer> {
        let mut peers = Vec::from_iter(self.peers.values());
        peers.sort_unstable_by_key(|peer| peer.info.guid);
        peers.into_iter()
    }

    /// The latest participants that announced no address that we may use, with where they were heard from.
    pub(crate) fn without_address(&self) -> impl Iterator<Item = &(Arc<ParticipantInfo>, IpAddr)> {
        self.without_address.iter()
    }

    /// Whether all the endpoints that `peer` had when we met have been announced to us.
    pub(crate) fn knows_endpoints_of(&self, peer: &Peer) -> bool {
        let has_all = |topic: Topic| self.builtins[topic as usize].reader.has_history_of(peer.builtin(topic.writer()));
        has_all(Topic::Publications) && has_all(Topic::Subscriptions)
    }

    pub(crate) fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Announces a local endpoint, or its new QoS. The result is for [`Self::knows_writer`].
    pub(crate) fn announce(&mut self, endpoint: &EndpointInfo, now: Instant) -> SequenceNumber {
        let topic = Topic::announcing(endpoint.guid.entity);
        self.spread_news();
        self.builtins[topic as usize].write(announcement(endpoint.guid, &endpoint.to_payload()), now)
    }

    pub(crate) fn withdraw(&mut self, endpoint: Guid, now: Instant) {
        self.spread_news();
        self.builtins[Topic::announcing(endpoint.entity) as usize].write(farewell(endpoint, pid::ENDPOINT_GUID), now);
    }

    /// Whether `peer` has acknowledged the writer announcement numbered `announcement`.
    pub(crate) fn knows_writer(&self, peer: GuidPrefix, announcement: SequenceNumber) -> bool {
        self.builtins[Topic::Publications as usize]
            .writer
            .is_acknowledged_by(peer.with(EntityId::PUBLICATIONS_READER), announcement)
    }

    /// Asserts the liveliness of this participant's automatic writers, or of its manual ones (8.4.13).
    pub(crate) fn assert_liveliness(&mut self, manual: bool, now: Instant) {
        // The key is the prefix and the kind, which has the shape of a GUID. No data follows it.
        let key = self.prefix.with(EntityId(1 + u32::from(manual)));
        let payload = [&[0, 1, 0, 0][..], &key.to_bytes(), &[0; 4]].concat();
        self.builtins[Topic::Liveliness as usize].write(announcement(key, &payload), now);
        self.news_due = now;
    }

    /// Tells everyone that this participant is leaving, and forgets them.
    pub(crate) fn say_goodbye(&mut self, outbox: &dyn Outbox) {
        self.announcer.say_goodbye(self.peers.values().map(|peer| peer.discovery_route.address), outbox);
        while let Some(&prefix) = self.peers.keys().next_back() {
            self.remove_peer(prefix);
        }
    }

    /// Takes in a submessage between built-in endpoints, from the datagram that `message` is reading.
    pub(crate) fn receive(
        &mut self,
        message: &Interpreter,
        submessage: &Submessage<'_>,
        from: IpAddr,
        now: Instant,
        outbox: &dyn Outbox,
    ) -> Result<(), Malformed> {
        let ((_, writer), source, counters) = (submessage.endpoints(), message.source, outbox.counters());
        match (writer, submessage) {
            (EntityId::SPDP_WRITER, Submessage::Data(data)) => {
                return self.on_participant_change(message, &data.to_change(None)?, from, now, counters);
            }
            // A neighbour has not heard from us.
            (EntityId::SPDP_WRITER, Submessage::AckNack(_)) => self.greet(source, now),
            _ => {}
        }
        let Some(topic) = Topic::ALL.into_iter().find(|topic| topic.writer() == writer) else { return Ok(()) };
        self.note_traffic(source, (topic, submessage), now, counters);
        self.touch(source);
        let Some(peer) = self.peers.get_mut(&source) else {
            counters.unmatched.add(1);
            return Ok(());
        };
        let builtin = &mut self.builtins[topic as usize];
        if submessage.is_for_writer() {
            builtin.writer.receive(source, submessage, now);
            if !std::mem::replace(&mut peer.has_answered, true) {
                peer.greet_at = Instant::NEVER;
            }
            self.events.extend((topic == Topic::Publications).then_some(Event::WritersAcknowledged(source)));
            return Ok(());
        }
        let mut changes = Vec::new();
        let outcome = {
            let bundler = self.bundle.over(outbox, peer.discovery_route.max_datagram);
            let outbox = AlsoTo::source(from, peer, &bundler);
            builtin.reader.receive(source.with(writer), (submessage, None), now, &mut changes, &outbox)
        };
        // One bad change does not hold up those behind it.
        changes.iter().fold(outcome, |outcome, change| {
            outcome.and(match topic {
                Topic::Liveliness => self.on_liveliness(source, change),
                _ => self.on_endpoint_change(source, change, counters),
            })
        })
    }

    fn on_participant_change(
        &mut self,
        message: &Interpreter,
        change: &Change,
        from: IpAddr,
        now: Instant,
        counters: &Counters,
    ) -> Result<(), Malformed> {
        if change.kind != ChangeKind::Alive {
            if self.peers.contains_key(&message.source)
                && key_of(change, pid::PARTICIPANT_GUID)?.prefix == message.source
            {
                self.remove_peer(message.source);
                self.said_goodbye.truncate(REMEMBERED_GOODBYES - 1);
                self.said_goodbye.push_front(message.source);
            }
            return Ok(());
        }
        let info = ParticipantInfo::parse(&change.payload, message.vendor)?;
        let prefix = info.guid.prefix;
        let in_our_domain =
            info.domain.is_none_or(|domain| domain == self.network.ports.domain) && info.domain_tag.is_empty();
        counters.other_domains.add((!in_our_domain).into());
        if !in_our_domain
            || prefix == self.prefix
            || prefix == GuidPrefix::UNKNOWN
            || self.said_goodbye.contains(&prefix)
            || !self.make_room_for_peer(prefix, change.payload.len(), counters)
        {
            return Ok(());
        }
        let is_newcomer = !self.peers.contains_key(&prefix);
        self.roaming.on_sighting(from, is_newcomer, now);
        if is_newcomer {
            self.add_peer(info, from, now, counters);
        } else {
            self.follow(info, from, now);
        }
        self.peers.entry(prefix).and_modify(|peer| peer.announcement_len = change.payload.len());
        self.touch(prefix);
        Ok(())
    }

    fn add_peer(&mut self, info: ParticipantInfo, from: IpAddr, now: Instant, counters: &Counters) {
        let prefix = info.guid.prefix;
        let info = Arc::new(info);
        let remembered = self.without_address.len();
        self.without_address.retain(|(known, _)| known.guid != info.guid);
        let Some(mut peer) =
            Peer::new(info.clone(), from, (&self.network, &self.roaming.own_addresses), &self.budget, now)
        else {
            if self.without_address.len() == remembered {
                let why = "it announces no address that can be used from here";
                counters.refused_peers.report(format_args!("ignoring participant {prefix} at {from}: {why}"));
            }
            self.without_address.truncate(REMEMBERED_WITHOUT_ADDRESS - 1);
            self.without_address.push_front((info, from));
            return;
        };
        peer.allow_for_crowd(self.crowd());
        self.builtins.iter_mut().for_each(|builtin| builtin.add_peer(&peer, now));
        self.events.push_back(Event::ParticipantFound(peer.info.clone()));
        self.peers.insert(prefix, peer);
        self.greet(prefix, now);
    }

    fn remove_peer(&mut self, prefix: GuidPrefix) {
        let Some(peer) = self.peers.swap_remove(&prefix) else { return };
        self.agenda.remove(&(peer.due, prefix));
        self.endpoint_bytes -= peer.endpoint_bytes;
        self.builtins.iter_mut().for_each(|builtin| builtin.remove_peer(&peer));
        self.events.extend(peer.endpoints.into_values().map(Event::EndpointLost));
        self.events.push_back(Event::ParticipantLost(peer.info));
    }

    fn on_endpoint_change(
        &mut self,
        source: GuidPrefix,
        change: &Change,
        counters: &Counters,
    ) -> Result<(), Malformed> {
        let Some(peer) = self.peers.get(&source) else { return Ok(()) };
        if change.kind != ChangeKind::Alive {
            self.remove_endpoint(source, key_of(change, pid::ENDPOINT_GUID)?.entity);
            return Ok(());
        }
        let info = EndpointInfo::parse(&change.payload, peer.info.vendor)?;
        if info.guid.prefix != source {
            return Err(Malformed("a participant announces another's endpoint"));
        }
        self.add_endpoint(Arc::new(info), counters);
        Ok(())
    }

    fn on_liveliness(&mut self, participant: GuidPrefix, change: &Change) -> Result<(), Malformed> {
        if change.kind == ChangeKind::Alive {
            let kind = change.payload.get(16..20).ok_or(Malformed("a liveliness message is cut short"))?;
            self.events.push_back(Event::LivelinessAsserted { participant, manual: kind == [0, 0, 0, 2] });
        }
        Ok(())
    }
}

/// The entity that a disposal is about. Cyclone sends its key and Fast DDS its key hash.
fn key_of(change: &Change, key_parameter: u16) -> Result<Guid, Malformed> {
    match change.key_hash {
        Some(hash) => Ok(Guid::from_bytes(hash.0)),
        None => endpoint_info::guid_in(ParameterList::from_payload(&change.payload)?, key_parameter),
    }
}
