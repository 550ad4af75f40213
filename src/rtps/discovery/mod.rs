//! Finding participants and their endpoints, and noticing when they go: SPDP, SEDP and leases (RTPS 2.5, 8.5).

mod announcer;
mod builtin;
mod endpoint_info;
mod network;
mod participant_info;
mod peer;
mod pid;
mod policies;

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

pub use endpoint_info::EndpointInfo;
pub use network::DiscoveryRange;
pub(crate) use network::{Interface, MULTICAST_GROUP, Network, Ports};
pub use participant_info::ParticipantInfo;
pub(crate) use peer::Peer;

use super::reader::Budget;
use super::wire::{Interpreter, Malformed, ParameterList, Submessage};
use super::{Change, ChangeKind, EntityId, Guid, GuidPrefix, Outbox, SequenceNumber};
use crate::time::Instant;
use announcer::Announcer;
use builtin::{Builtin, Topic, announcement, farewell};

const MAX_PEERS: usize = 4096;
const MAX_ENDPOINTS_PER_PEER: usize = 1 << 16;
const REASSEMBLY_BYTES: usize = 1 << 30;
/// A newcomer is greeted at once, then at doubling intervals from this until it answers.
const FIRST_GREETING_INTERVAL: Duration = Duration::from_millis(20);
const MAX_GREETINGS: u32 = 7;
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
    builtins: [Builtin; 3],
    peers: BTreeMap<GuidPrefix, Peer>,
    /// No lease ends and no greeting is due before this.
    peers_due: Instant,
    said_goodbye: VecDeque<GuidPrefix>,
    without_address: VecDeque<(Arc<ParticipantInfo>, IpAddr)>,
    budget: Arc<Budget>,
    events: VecDeque<Event>,
}

impl Discovery {
    pub(crate) fn new(local: &ParticipantInfo, network: Arc<Network>, seed: u64, now: Instant) -> Self {
        Self {
            prefix: local.guid.prefix,
            announcer: Announcer::new(local, network.announcement_targets(), seed, now),
            network,
            builtins: Topic::ALL.map(|topic| Builtin::new(topic, local.guid.prefix)),
            peers: BTreeMap::new(),
            peers_due: Instant::NEVER,
            said_goodbye: VecDeque::new(),
            without_address: VecDeque::new(),
            budget: Budget::new(REASSEMBLY_BYTES, None),
            events: VecDeque::new(),
        }
    }

    pub(crate) fn peers(&self) -> &BTreeMap<GuidPrefix, Peer> {
        &self.peers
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

    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub(crate) fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Announces a local endpoint, or its new QoS. The result is for [`Self::knows_writer`].
    pub(crate) fn announce(&mut self, endpoint: &EndpointInfo, now: Instant) -> SequenceNumber {
        let topic = Topic::announcing(endpoint.guid.entity);
        self.builtins[topic as usize].write(announcement(endpoint.guid, &endpoint.to_payload()), now)
    }

    pub(crate) fn withdraw(&mut self, endpoint: Guid, now: Instant) {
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
    }

    /// Tells everyone that this participant is leaving, and forgets them.
    pub(crate) fn say_goodbye(&mut self, now: Instant, outbox: &dyn Outbox) {
        self.announcer.say_goodbye(self.peers.values().map(|peer| peer.discovery_route.address), now, outbox);
        while let Some(&prefix) = self.peers.keys().next() {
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
        let (_, writer) = submessage.endpoints();
        if let (EntityId::SPDP_WRITER, Submessage::Data(data)) = (writer, submessage) {
            return self.on_participant_change(message, &data.to_change(None)?, from, now);
        }
        let Some(topic) = Topic::ALL.into_iter().find(|topic| topic.writer() == writer) else { return Ok(()) };
        let builtin = &mut self.builtins[topic as usize];
        if submessage.is_for_writer() {
            builtin.writer.receive(message.source, submessage, now);
            if let Some(peer) = self.peers.get_mut(&message.source) {
                (peer.has_answered, peer.greet_at) = (true, Instant::NEVER);
                self.events
                    .extend((topic == Topic::Publications).then_some(Event::WritersAcknowledged(message.source)));
            }
            return Ok(());
        }
        let mut changes = Vec::new();
        let outcome =
            builtin.reader.receive(message.source.with(writer), (submessage, None), now, &mut changes, outbox);
        // One bad change does not hold up those behind it.
        changes.iter().fold(outcome, |outcome, change| {
            outcome.and(match topic {
                Topic::Liveliness => self.on_liveliness(message.source, change),
                _ => self.on_endpoint_change(message.source, change),
            })
        })
    }

    fn on_participant_change(
        &mut self,
        message: &Interpreter,
        change: &Change,
        from: IpAddr,
        now: Instant,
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
        if !in_our_domain
            || prefix == self.prefix
            || prefix == GuidPrefix::UNKNOWN
            || self.said_goodbye.contains(&prefix)
        {
            return Ok(());
        }
        match self.peers.get_mut(&prefix) {
            Some(peer) if info.discovery_addresses.contains(&peer.discovery_route.address) => {
                peer.last_heard.set(now);
                peer.info = Arc::new(info);
                self.peers_due = self.peers_due.min(peer.lease_ends());
                Ok(())
            }
            _ => self.add_peer(info, from, now),
        }
    }

    /// Adds a newcomer, or starts afresh with a peer that has left the address at which we knew it.
    fn add_peer(&mut self, info: ParticipantInfo, from: IpAddr, now: Instant) -> Result<(), Malformed> {
        let prefix = info.guid.prefix;
        let info = Arc::new(info);
        self.without_address.retain(|(known, _)| known.guid != info.guid);
        let Some(peer) = Peer::new(info.clone(), from, &self.network, &self.budget, now) else {
            self.without_address.truncate(REMEMBERED_WITHOUT_ADDRESS - 1);
            self.without_address.push_front((info, from));
            return Ok(());
        };
        self.remove_peer(prefix);
        if self.peers.len() >= MAX_PEERS {
            return Err(Malformed("there are more participants than the limit of 4,096"));
        }
        self.builtins.iter_mut().for_each(|builtin| builtin.add_peer(&peer, now));
        self.events.push_back(Event::ParticipantFound(peer.info.clone()));
        self.peers.insert(prefix, peer);
        self.peers_due = now;
        Ok(())
    }

    fn remove_peer(&mut self, prefix: GuidPrefix) {
        let Some(peer) = self.peers.remove(&prefix) else { return };
        self.builtins.iter_mut().for_each(|builtin| builtin.remove_peer(&peer));
        self.events.extend(peer.endpoints.into_values().map(Event::EndpointLost));
        self.events.push_back(Event::ParticipantLost(peer.info));
    }

    fn on_endpoint_change(&mut self, source: GuidPrefix, change: &Change) -> Result<(), Malformed> {
        let Some(peer) = self.peers.get_mut(&source) else { return Ok(()) };
        if change.kind != ChangeKind::Alive {
            let entity = key_of(change, pid::ENDPOINT_GUID)?.entity;
            self.events.extend(peer.endpoints.remove(&entity).map(Event::EndpointLost));
            return Ok(());
        }
        let info = Arc::new(EndpointInfo::parse(&change.payload, peer.info.vendor)?);
        if info.guid.prefix != source {
            return Err(Malformed("a participant announces another's endpoint"));
        }
        match peer.endpoints.get(&info.guid.entity) {
            Some(known) if *known == info => return Ok(()),
            Some(known) if (&known.topic, &known.locators) != (&info.topic, &info.locators) => {
                self.events.push_back(Event::EndpointLost(known.clone()));
            }
            None if peer.endpoints.len() >= MAX_ENDPOINTS_PER_PEER => {
                return Err(Malformed("a participant has more endpoints than the limit of 65,536"));
            }
            _ => {}
        }
        peer.endpoints.insert(info.guid.entity, info.clone());
        self.events.push_back(Event::EndpointFound(info));
        Ok(())
    }

    fn on_liveliness(&mut self, participant: GuidPrefix, change: &Change) -> Result<(), Malformed> {
        if change.kind == ChangeKind::Alive {
            let kind = change.payload.get(16..20).ok_or(Malformed("a liveliness message is cut short"))?;
            self.events.push_back(Event::LivelinessAsserted { participant, manual: kind == [0, 0, 0, 2] });
        }
        Ok(())
    }

    pub(crate) fn transmit(&mut self, now: Instant, outbox: &dyn Outbox) {
        if now >= self.peers_due {
            self.tend_peers(now, outbox);
        }
        if now >= self.announcer.due() {
            self.announcer.announce(self.peers.values().map(|peer| peer.discovery_route.address), now, outbox);
        }
        self.builtins.iter_mut().for_each(|builtin| builtin.transmit(now, outbox));
    }

    /// Drops the peers whose leases have ended, and greets those that may not know us yet.
    fn tend_peers(&mut self, now: Instant, outbox: &dyn Outbox) {
        let expired: Vec<_> =
            self.peers.iter().filter(|(_, peer)| now >= peer.lease_ends()).map(|(&prefix, _)| prefix).collect();
        for prefix in expired {
            self.builtins.iter_mut().for_each(Builtin::expect_return_of_peer);
            self.remove_peer(prefix);
            let silent = format_args!("gave up on participant {prefix}, which has been silent for its whole lease");
            outbox.counters().expired_peers.report(silent);
        }
        self.peers_due = Instant::NEVER;
        for peer in self.peers.values_mut() {
            if now >= peer.greet_at {
                self.announcer.send_to(peer.discovery_route.address, outbox);
                let wait = FIRST_GREETING_INTERVAL * (1 << peer.greetings);
                peer.greetings += 1;
                peer.greet_at = if peer.greetings < MAX_GREETINGS { now + wait } else { Instant::NEVER };
            }
            self.peers_due = self.peers_due.min(peer.greet_at).min(peer.lease_ends());
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.builtins.iter().map(Builtin::deadline).fold(self.peers_due.min(self.announcer.due()), Instant::min)
    }
}

/// The entity that a disposal is about. Cyclone sends its key and Fast DDS its key hash.
fn key_of(change: &Change, key_parameter: u16) -> Result<Guid, Malformed> {
    match change.key_hash {
        Some(hash) => Ok(Guid::from_bytes(hash.0)),
        None => endpoint_info::guid_in(ParameterList::from_payload(&change.payload)?, key_parameter),
    }
}
