//! A built-in reliable topic: one writer and one reader, matched with those of every peer that has them.

use std::time::Duration;

use super::{ParticipantInfo, Peer};
use crate::cdr::KeyHash;
use crate::payload::Payload;
use crate::rtps::reader::{Reader, Sink};
use crate::rtps::writer::{Entry, Retention, WaitMark, Writer};
use crate::rtps::{Change, ChangeKind, EntityId, Guid, GuidPrefix, Outbox, SequenceNumber};
use crate::time::Instant;

/// How many changes a peer that we have given up on can miss, and still be told which endpoints have gone.
const CHANGES_KEPT_FOR_ABSENT_PEERS: SequenceNumber = 1024;
/// The same for a peer that keeps its lease but has not acknowledged for [`STALLED_AFTER`].
const CHANGES_KEPT_FOR_STALLED_PEERS: SequenceNumber = 16_384;
const STALLED_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Publications,
    Subscriptions,
    Liveliness,
}

impl Topic {
    pub(super) const ALL: [Self; 3] = [Self::Publications, Self::Subscriptions, Self::Liveliness];

    /// The topic on which `endpoint` is announced.
    pub(super) fn announcing(endpoint: EntityId) -> Self {
        if endpoint.is_reader() { Self::Subscriptions } else { Self::Publications }
    }

    pub(super) fn writer(self) -> EntityId {
        [EntityId::PUBLICATIONS_WRITER, EntityId::SUBSCRIPTIONS_WRITER, EntityId::LIVELINESS_WRITER][self as usize]
    }

    pub(super) fn reader(self) -> EntityId {
        [EntityId::PUBLICATIONS_READER, EntityId::SUBSCRIPTIONS_READER, EntityId::LIVELINESS_READER][self as usize]
    }

    pub(super) fn is_read_by(self, participant: &ParticipantInfo) -> bool {
        participant.builtin_endpoints & self.writer_bit() << 1 != 0
    }

    /// The writer's bit in a participant's set of built-in endpoints. The reader's is the next (RTPS 2.5, 9.3.2.12).
    fn writer_bit(self) -> u32 {
        1 << [2, 4, 10][self as usize]
    }
}

#[derive(Debug)]
pub(super) struct Builtin {
    topic: Topic,
    pub writer: Writer,
    pub reader: Reader,
    /// Up to this change, farewells are kept even when all known peers have them.
    keep_farewells_until: SequenceNumber,
    /// The newest change at a time less than [`STALLED_AFTER`] ago.
    checkpoint: (Instant, SequenceNumber),
}

impl Builtin {
    pub(super) fn new(topic: Topic, prefix: GuidPrefix) -> Self {
        let retention = Retention {
            depth: Some(1),
            durable: true,
            keyed: true,
            max_changes: usize::MAX,
            max_bytes: usize::MAX,
            max_per_instance: None,
        };
        Self {
            topic,
            writer: Writer::new(prefix.with(topic.writer()), retention),
            reader: Reader::new(prefix.with(topic.reader())),
            keep_farewells_until: 0,
            checkpoint: (Instant::ZERO, 0),
        }
    }

    pub(super) fn add_peer(&mut self, peer: &Peer, now: Instant) {
        if peer.info.builtin_endpoints & self.topic.writer_bit() != 0 {
            _ = self.reader.add_writer(peer.builtin_writer(self.topic.writer()), now);
        }
        if self.topic.is_read_by(&peer.info) {
            self.writer.add_reader(&peer.builtin_reader(self.topic.reader()), now);
        }
    }

    pub(super) fn reroute(&mut self, peer: &Peer) {
        self.reader.reroute(peer.builtin(self.topic.writer()), peer.discovery_route);
        self.writer.reroute(peer.builtin(self.topic.reader()), peer.discovery_route);
    }

    pub(super) fn remove_peer(&mut self, peer: &Peer) {
        self.reader.remove_writer(peer.builtin(self.topic.writer()), &mut Vec::new());
        self.writer.remove_reader(peer.builtin(self.topic.reader()));
    }

    /// A peer whose lease has ended may still hear us. It then never starts afresh, and needs each farewell that it missed.
    pub(super) fn expect_return_of_peer(&mut self) {
        self.keep_farewells_until = self.writer.history().last() + CHANGES_KEPT_FOR_ABSENT_PEERS;
    }

    pub(super) fn write(&mut self, change: Change, now: Instant) -> SequenceNumber {
        let instance = change.key_hash.unwrap_or_default();
        let sequence = self.writer.write(&mut Entry { change, instance, tailoring: None }, now, WaitMark::default());
        self.writer.request_acknowledgments(now);
        sequence
    }

    /// Sends what is due to `peer`, and returns when more is. Nothing is asked again before `retry_from`.
    pub(super) fn serve(
        &mut self,
        peer: GuidPrefix,
        now: Instant,
        retry_from: Instant,
        outbox: &dyn Outbox,
    ) -> Instant {
        let writer_due = self.writer.transmit_to(peer, now, retry_from, outbox);
        writer_due.min(self.reader.transmit_to(peer.with(self.topic.writer()), now, outbox).max(retry_from))
    }

    /// Forgets the endpoints whose end no peer needs to be told of any more.
    pub(super) fn drop_farewells(&mut self, now: Instant) {
        let last = self.writer.history().last();
        let is_keeping = last < self.keep_farewells_until;
        self.writer.hold_from(if is_keeping { last - CHANGES_KEPT_FOR_ABSENT_PEERS } else { SequenceNumber::MAX });
        let mut overdue = 0;
        if now >= self.checkpoint.0 + STALLED_AFTER {
            overdue = std::mem::replace(&mut self.checkpoint, (now, last)).1 - CHANGES_KEPT_FOR_STALLED_PEERS;
        }
        self.writer.settle(overdue, now);
    }
}

/// A change that announces the entity `guid`.
pub(super) fn announcement(guid: Guid, payload: &[u8]) -> Change {
    Change { key_hash: Some(KeyHash(guid.to_bytes())), payload: Payload::copy_of(payload), ..Change::default() }
}

/// A change that says that the entity `guid` is gone. Fast DDS reads the key hash and Cyclone the key, so it has both.
pub(super) fn farewell(guid: Guid, key_parameter: u16) -> Change {
    let key =
        crate::rtps::wire::ParameterList::to_payload(|out| _ = out.parameter(key_parameter, |out| out.guid(guid)));
    Change { kind: ChangeKind::DisposedAndUnregistered, key_only: true, ..announcement(guid, &key) }
}

/// Discovery takes everything.
impl Sink for Vec<Change> {
    fn offer(&mut self, _: Guid, change: &mut Change) -> bool {
        self.push(std::mem::take(change));
        true
    }

    fn lost(&mut self, _: Guid, _: u64) {}

    fn ended(&mut self, _: Guid) {}
}
