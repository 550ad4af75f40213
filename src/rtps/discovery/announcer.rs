//! Sends this participant's SPDP announcements (RTPS 2.5, 8.5.3).

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use super::builtin::{announcement, farewell};
use super::{Network, ParticipantInfo, Peer, pid};
use crate::rtps::packer::Packer;
use crate::rtps::wire::{AckNack, Emitter, NumberSet};
use crate::rtps::{Change, EntityId, Guid, GuidPrefix, MAX_DATAGRAM, Outbox, Route};
use crate::time::Instant;

/// Announcements start this far apart, in case the first is lost, and slow down from there.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3);
/// So many can be lost in a row before a peer drops us.
const ANNOUNCEMENTS_PER_LEASE: u32 = 6;
/// With more neighbours than this, a round that reached each of them twice would keep an idle host busy. They then get
/// only the multicast, and less often. One that does not hear it asks.
const CROWD: usize = 16;
/// How long a round for a crowd takes for each of its members, up to two thirds of the lease.
const INTERVAL_PER_NEIGHBOUR: Duration = Duration::from_millis(150);
/// How often a silent neighbour is asked, counted over a whole lease.
const QUESTIONS_PER_LEASE: u32 = 48;

#[derive(Debug)]
pub(super) struct Announcer {
    guid: Guid,
    change: Change,
    targets: Vec<SocketAddr>,
    /// The rest of this host's ports. A crowd is slow to announce itself, so they are tried once there is one.
    unprobed: Vec<SocketAddr>,
    interval: Duration,
    longest_interval: Duration,
    lease: Duration,
    /// When the next round goes to the standing targets and the neighbours, and when to the other peers.
    due: Instant,
    others_due: Instant,
    jitter: fastrand::Rng,
}

impl Announcer {
    pub(super) fn new(local: &ParticipantInfo, network: &Network, seed: u64, now: Instant) -> Self {
        let targets = network.announcement_targets();
        let longest_interval = LONGEST_INTERVAL.min(local.lease / ANNOUNCEMENTS_PER_LEASE);
        Self {
            guid: local.guid,
            change: Change { sequence: 1, ..announcement(local.guid, &local.to_payload()) },
            due: if targets.is_empty() { Instant::NEVER } else { now },
            others_due: Instant::NEVER,
            targets,
            unprobed: network.unprobed_ports(),
            lease: local.lease,
            interval: FIRST_INTERVAL.min(longest_interval),
            longest_interval,
            jitter: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn due(&self) -> Instant {
        self.due.min(self.others_due)
    }

    /// Announces to the standing targets, and to those of `peers` whom multicast may not reach.
    /// While announcements still slow down, each is later by `patience`.
    pub(super) fn announce<'a>(
        &mut self,
        peers: impl Iterator<Item = &'a Peer> + Clone,
        patience: Duration,
        now: Instant,
        outbox: &dyn Outbox,
    ) {
        let crowd = Some(peers.clone().filter(|peer| peer.is_neighbour).count()).filter(|&count| count > CROWD);
        let is_in_crowd = |peer: &&Peer| crowd.is_some() && peer.is_neighbour;
        // Those that have not answered are being greeted.
        let others = peers.clone().filter(|peer| peer.has_answered && !is_in_crowd(peer));
        let mut addresses: BTreeSet<_> = others.map(|peer| peer.discovery_route.address).collect();
        // Jitter keeps participants that started together from announcing together for ever.
        let share = 1.0 - self.jitter.f64() / 5.0;
        if now >= self.due {
            let taken: BTreeSet<_> =
                peers.filter(is_in_crowd).map(|peer| peer.discovery_route.address.port()).collect();
            let once = if crowd.is_some() { std::mem::take(&mut self.unprobed) } else { Vec::new() };
            let targets = self.targets.iter().chain(&once);
            addresses.extend(targets.filter(|to| !(to.ip().is_loopback() && taken.contains(&to.port()))));
            let for_crowd = (INTERVAL_PER_NEIGHBOUR * crowd.unwrap_or(0) as u32).min(self.lease / 3 * 2);
            let longest = self.longest_interval.max(for_crowd);
            self.interval = longest.min(self.interval + patience);
            self.due = now + self.interval.mul_f64(share);
            self.interval = longest.min(2 * self.interval);
        }
        addresses.into_iter().for_each(|address| self.send_to(address, outbox));
        self.others_due = now + self.longest_interval.mul_f64(share);
    }

    /// Has a neighbour whose announcement is overdue send it to us. Returns when to see to that again.
    pub(super) fn ask_if_silent(&self, peer: &Peer, now: Instant, outbox: &dyn Outbox) -> Instant {
        let overdue_at =
            if peer.is_neighbour { peer.last_heard.get() + peer.info.lease / 10 * 7 } else { Instant::NEVER };
        if now < overdue_at {
            return overdue_at;
        }
        self.send_to(peer.discovery_route.address, outbox);
        self.ask(peer.discovery_route, outbox);
        now + peer.info.lease / QUESTIONS_PER_LEASE
    }

    /// Has one of ours announce itself to us.
    pub(super) fn ask(&self, route: Route, outbox: &dyn Outbox) {
        let (reader, writer) = (EntityId::SPDP_READER, EntityId::SPDP_WRITER);
        let question = AckNack {
            reader,
            writer,
            missing: NumberSet::empty(1),
            count: 1,
            is_final: false,
            echo: None,
            continues: false,
        };
        Packer::send(outbox, self.guid.prefix, route, |packer| question.emit(&mut packer.room_for(AckNack::MAX_LEN)));
    }

    /// Announces `local` from now on, as often as at the start.
    pub(super) fn relocate(&mut self, local: &ParticipantInfo, now: Instant) {
        self.change = Change { sequence: self.change.sequence + 1, ..announcement(self.guid, &local.to_payload()) };
        self.interval = FIRST_INTERVAL.min(self.longest_interval);
        self.due = if self.targets.is_empty() { Instant::NEVER } else { now };
    }

    /// Says goodbye to one peer, at each of its `addresses`, and goes on announcing.
    pub(super) fn dismiss(&mut self, addresses: impl Iterator<Item = SocketAddr>, outbox: &dyn Outbox) {
        let goodbye = self.goodbye();
        let announcement = std::mem::replace(&mut self.change, goodbye);
        addresses.for_each(|address| self.send_to(address, outbox));
        self.change = Change { sequence: self.change.sequence + 1, ..announcement };
    }

    fn goodbye(&self) -> Change {
        Change { sequence: self.change.sequence + 1, ..farewell(self.guid, pid::PARTICIPANT_GUID) }
    }

    pub(super) fn say_goodbye(&mut self, peers: impl Iterator<Item = SocketAddr>, outbox: &dyn Outbox) {
        self.change = self.goodbye();
        let addresses: BTreeSet<_> = peers.chain(self.targets.iter().copied()).collect();
        addresses.into_iter().for_each(|address| self.send_to(address, outbox));
        (self.due, self.others_due) = (Instant::NEVER, Instant::NEVER);
    }

    pub(super) fn send_to(&self, address: SocketAddr, outbox: &dyn Outbox) {
        // SPDP is never fragmented, and names no destination: whoever has that port now should hear it.
        let route = Route { participant: GuidPrefix::UNKNOWN, address, max_datagram: MAX_DATAGRAM, burst: 0 };
        let len = self.change.payload.len();
        Packer::send(outbox, self.guid.prefix, route, |packer| {
            let mut out = packer.room_for(Emitter::head_room(&self.change) + len);
            out.data_head(EntityId::SPDP_READER, EntityId::SPDP_WRITER, &self.change, len);
            packer.payload(&self.change.payload, 0..len);
        });
    }
}
