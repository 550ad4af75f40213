//! Sends this participant's SPDP announcements (RTPS 2.5, 8.5.3).

use std::net::SocketAddr;
use std::time::Duration;

use super::builtin::{announcement, farewell};
use super::{ParticipantInfo, pid};
use crate::rtps::packer::Packer;
use crate::rtps::wire::Emitter;
use crate::rtps::{Change, EntityId, Guid, GuidPrefix, MAX_DATAGRAM, Outbox, Route};
use crate::time::Instant;

/// Announcements start this far apart, in case the first is lost, and slow down from there.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3);
/// So many can be lost in a row before a peer drops us.
const ANNOUNCEMENTS_PER_LEASE: u32 = 6;

#[derive(Debug)]
pub(super) struct Announcer {
    guid: Guid,
    change: Change,
    targets: Vec<SocketAddr>,
    interval: Duration,
    longest_interval: Duration,
    due: Instant,
    jitter: fastrand::Rng,
}

impl Announcer {
    pub(super) fn new(local: &ParticipantInfo, targets: Vec<SocketAddr>, seed: u64, now: Instant) -> Self {
        let longest_interval = LONGEST_INTERVAL.min(local.lease / ANNOUNCEMENTS_PER_LEASE);
        Self {
            guid: local.guid,
            change: Change { sequence: 1, ..announcement(local.guid, &local.to_payload()) },
            due: if targets.is_empty() { Instant::NEVER } else { now },
            targets,
            interval: FIRST_INTERVAL.min(longest_interval),
            longest_interval,
            jitter: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn due(&self) -> Instant {
        self.due
    }

    /// Announces to the standing targets and to `peers`, whom multicast may not reach.
    pub(super) fn announce(&mut self, peers: impl Iterator<Item = SocketAddr>, now: Instant, outbox: &dyn Outbox) {
        let peers = peers.filter(|peer| !self.targets.contains(peer));
        for address in self.targets.iter().copied().chain(peers) {
            self.send_to(address, outbox);
        }
        // Jitter keeps participants that started together from announcing together for ever.
        self.due = now + self.interval.mul_f64(1.0 - self.jitter.f64() / 5.0);
        self.interval = self.longest_interval.min(2 * self.interval);
    }

    pub(super) fn say_goodbye(&mut self, peers: impl Iterator<Item = SocketAddr>, now: Instant, outbox: &dyn Outbox) {
        self.change = Change { sequence: 2, ..farewell(self.guid, pid::PARTICIPANT_GUID) };
        self.announce(peers, now, outbox);
        self.due = Instant::NEVER;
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
