//! Keeps peers within reach while addresses change, paths fail and the network splits.

use std::io::IoSlice;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use super::builtin::Topic;
use super::prober::Prober;
use super::seeker::{Missing, Seeker};
use super::{Discovery, Event, Network, ParticipantInfo, Peer};
use crate::rtps::wire::Submessage;
use crate::rtps::{GuidPrefix, Outbox};
use crate::statistics::Counters;
use crate::time::Instant;

/// A peer on another host is called once it has been silent for this share of the shorter lease, its own or ours.
const SILENCES_PER_LEASE: u32 = 4;
/// What discovery needs for this, apart from each peer's [`Path`](super::path::Path).
#[derive(Debug)]
pub(super) struct Roaming {
    pub own_addresses: Arc<[IpAddr]>,
    /// Whether those have ever changed.
    pub has_moved: bool,
    own_lease: Duration,
    prober: Prober,
    seeker: Seeker,
}

impl Roaming {
    pub(super) fn new(local: &ParticipantInfo, network: &Network, now: Instant) -> Self {
        let (own_addresses, prober) = (network.own_addresses().into(), Prober::new(network, now));
        Self { own_addresses, has_moved: false, own_lease: local.lease, prober, seeker: Seeker::new() }
    }

    pub(super) fn due(&self) -> Instant {
        self.prober.due().min(self.seeker.due())
    }

    /// An announcement has come from `host`.
    pub(super) fn on_sighting(&mut self, host: IpAddr, is_newcomer: bool, now: Instant) {
        self.seeker.on_sighting(host, now);
        if is_newcomer {
            self.prober.on_find(host, now);
        }
    }

    pub(super) fn on_expiry(&mut self, peer: &Peer, now: Instant) {
        if peer.path.is_proven() && !peer.path.is_on_this_host() {
            self.seeker
                .miss(Missing { route: peer.discovery_route, is_ours: peer.info.spindle_version().is_some() }, now);
        }
    }
}

impl Peer {
    /// The topic whose heartbeats are calls: the quietest that it reads, so that an answer is seldom to anything else.
    fn call_topic(&self) -> Option<Topic> {
        Topic::ALL.into_iter().rfind(|topic| topic.is_read_by(&self.info))
    }
}

impl Discovery {
    /// This host's interfaces have changed, or the address of a static peer. `local` is what to announce now.
    pub(crate) fn relocate(&mut self, local: &ParticipantInfo, network: Arc<Network>, now: Instant) {
        let old = std::mem::replace(&mut self.network, network);
        let has_moved = !old.interfaces_in_use().eq(self.network.interfaces_in_use());
        // Containers that come and go on an interface that is not in use are no reason to tell anybody.
        if !has_moved && old.static_peers == self.network.static_peers {
            return;
        }
        let before = std::mem::replace(&mut self.roaming.own_addresses, self.network.own_addresses().into());
        self.roaming.has_moved |= before != self.roaming.own_addresses;
        self.roaming.prober = Prober::new(&self.network, now);
        self.announcer.relocate(local, now);
        for prefix in self.peers.keys().copied().collect::<Vec<_>>() {
            let peer = self.peers.get_mut(&prefix).expect("it was just listed");
            peer.path.on_new_network(peer.info.sighting(peer.heard_from), &self.network, now);
            self.touch(prefix);
        }
    }

    /// Takes in another announcement of a known peer.
    pub(super) fn follow(&mut self, info: ParticipantInfo, from: IpAddr, now: Instant) {
        let prefix = info.guid.prefix;
        let Some(peer) = self.peers.get_mut(&prefix) else { return };
        peer.last_heard.set(now);
        peer.path.on_sighting(info.sighting(from), &self.network, now);
        peer.path.on_traffic(now);
        peer.heard_from = from;
        if *peer.info != info {
            self.events.extend((peer.info.data_addresses != info.data_addresses).then_some(Event::Rerouted(prefix)));
            peer.info = Arc::new(info);
        }
    }

    /// Learns what a built-in submessage says of the way to its sender.
    pub(super) fn note_traffic(
        &mut self,
        prefix: GuidPrefix,
        (topic, submessage): (Topic, &Submessage<'_>),
        now: Instant,
        counters: &Counters,
    ) {
        let Some(peer) = self.peers.get_mut(&prefix).filter(|peer| !peer.path.is_on_this_host()) else { return };
        peer.path.on_traffic(now);
        // A reader's greeting is sent unprompted, and so proves nothing.
        if let Submessage::AckNack(it) = submessage
            && (it.is_final || !it.missing.is_empty() || it.missing.base() > 1)
        {
            let was_proven = peer.path.is_proven();
            if peer.call_topic() == Some(topic) {
                let was_searching = !peer.path.is_settled();
                peer.path.on_answer(it.count, now);
                if was_searching && peer.path.is_settled() {
                    peer.introduction.answered_at = self.roaming.own_addresses.clone();
                }
            } else {
                peer.path.on_acknowledgment(now);
            }
            self.apply_path(prefix, was_proven, now, counters);
        }
    }

    /// Brings a peer's routes in line with its path.
    fn apply_path(&mut self, prefix: GuidPrefix, was_proven: bool, now: Instant, counters: &Counters) {
        let Some(peer) = self.peers.get_mut(&prefix) else { return };
        let (old, chosen, has_failed) = (peer.discovery_route.address, peer.path.current(), peer.path.has_failed(now));
        // With its interface gone, the system would send by one that was not chosen.
        let is_withheld = has_failed || !self.network.admits(chosen.ip());
        let new = if is_withheld { (self.network.ip_version.unspecified(), chosen.port()).into() } else { chosen };
        if new != old {
            peer.discovery_route = peer.info.route_by(chosen, &self.network);
            peer.discovery_route.address = new;
            peer.is_neighbour = peer.path.is_on_this_host() && peer.info.spindle_version().is_some();
            self.builtins.iter_mut().for_each(|builtin| builtin.reroute(peer));
            if has_failed {
                counters.unreachable_peers.report(format_args!(
                    "participant {prefix} is heard from {} but answers at none of its addresses; check the firewalls \
                     and that its discovery range takes in this host",
                    peer.heard_from
                ));
            } else if was_proven && !(is_withheld || old.ip().is_unspecified() || peer.path.is_on_this_host()) {
                counters.failovers.report_news(format_args!("participant {prefix} is now at {chosen}, not {old}"));
            }
        }
        if new != old || was_proven != peer.path.is_proven() {
            self.events.push_back(Event::Rerouted(prefix));
        }
    }

    /// Calls one of a peer's addresses if that is due, and returns when to see to it again.
    pub(super) fn tend_path(&mut self, prefix: GuidPrefix, now: Instant, outbox: &dyn Outbox) -> Instant {
        self.reintroduce_if_stale(prefix, now, outbox);
        let Some(peer) = self.peers.get_mut(&prefix) else { return Instant::NEVER };
        // One on this host is never called.
        if peer.path.is_on_this_host() && peer.has_ignored_dismissal() {
            peer.dismiss(&mut self.announcer, now, outbox);
        }
        let silent_at = peer.last_heard.get() + peer.info.lease.min(self.roaming.own_lease) / SILENCES_PER_LEASE;
        if let Some(address) = peer.path.next_call(silent_at, now) {
            // It may remember us from before we forgot it, or have missed the first goodbye.
            if self.roaming.has_moved && !peer.path.is_proven() && peer.path.is_cut_off() {
                peer.dismiss(&mut self.announcer, now, outbox);
            }
            // It may have forgotten us, or not know the address to answer to.
            self.announcer.send_to(address, outbox);
            if let Some(topic) = peer.call_topic() {
                self.builtins[topic as usize].writer.call(peer.builtin(topic.reader()), address, outbox);
            }
        }
        let (due, is_proven) = (peer.path.due(silent_at), peer.path.is_proven());
        let due = if self.is_stale(prefix) { now } else { due };
        self.apply_path(prefix, is_proven, now, outbox.counters());
        due
    }

    /// Announces to the ports of static peers, and to the peers that have gone missing.
    pub(super) fn look_for_peers(&mut self, now: Instant, outbox: &dyn Outbox) {
        if now >= self.roaming.prober.due() {
            let reached = self.peers.values().filter(|peer| peer.path.is_proven());
            let known = reached.flat_map(|peer| peer.path.addresses().map(|(address, _)| address));
            self.roaming.prober.round(known, now).into_iter().for_each(|to| self.announcer.send_to(to, outbox));
        }
        if now >= self.roaming.seeker.due() {
            let is_missing = |missing: &Missing| {
                !self.peers.contains_key(&missing.route.participant) && self.network.admits(missing.route.address.ip())
            };
            for Missing { route, is_ours } in self.roaming.seeker.round(is_missing, now) {
                self.announcer.send_to(route.address, outbox);
                // If it has not forgotten us, it sees no need to answer an announcement.
                if is_ours {
                    self.announcer.ask(route, outbox);
                }
            }
        }
    }
}

/// Sends an answer also to where its question came from. One of ours may be calling by a path that works, while the
/// one that we have for it has failed or is withheld.
pub(super) struct AlsoTo<'a> {
    address: Option<SocketAddr>,
    outbox: &'a dyn Outbox,
}

impl<'a> AlsoTo<'a> {
    pub(super) fn source(from: IpAddr, peer: &Peer, outbox: &'a dyn Outbox) -> Self {
        Self { address: peer.path.address_at(from).filter(|_| peer.info.spindle_version().is_some()), outbox }
    }
}

impl Outbox for AlsoTo<'_> {
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> bool {
        self.address
            .into_iter()
            .filter(|&source| source != to)
            .for_each(|source| _ = self.outbox.send(source, parts, segment));
        self.outbox.send(to, parts, segment)
    }

    fn counters(&self) -> &Counters {
        self.outbox.counters()
    }

    fn next_liveliness_count(&self) -> u32 {
        self.outbox.next_liveliness_count()
    }
}
