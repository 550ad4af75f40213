//! When a link announces what it has sent, and when it asks for an acknowledgement.

use std::time::Duration;

use super::{Link, Turn};
use crate::rtps::wire::Heartbeat;
use crate::rtps::writer::History;
use crate::rtps::writer::burst::Burst;
use crate::rtps::{EntityId, Guid, Outbox, SequenceNumber};
use crate::time::Instant;

/// A reader that has never answered is probably still starting. It greets us by itself when it is ready.
const GREETING_INTERVAL: Duration = Duration::from_millis(50);
/// How long small samples on a healthy link go without an acknowledgement being asked for.
const LAZY_INTERVAL: Duration = Duration::from_millis(50);
/// The same for samples that are huge or sent by reference, whose buffers are best reused while in the CPU's cache.
const REUSE_INTERVAL: Duration = Duration::from_micros(100);
/// Up to this size, the answer costs more than the reuse saves.
const HUGE_BYTES: usize = 1 << 20;
/// More than this in one turn is a burst, whose lost tail should not wait for the lazy heartbeat.
const BURST_BYTES: usize = 128 << 10;

/// Moves `count`, that of the last heartbeat of `writer`, on to the next.
#[inline]
pub(in crate::rtps::writer) fn next_heartbeat_count(writer: Guid, count: &mut u32, outbox: &dyn Outbox) -> u32 {
    *count = match writer.entity {
        EntityId::LIVELINESS_WRITER => outbox.next_liveliness_count(),
        _ => count.wrapping_add(1),
    };
    *count
}

/// What has been sent since the readers were last asked to answer.
#[derive(Debug, Default)]
pub(super) struct Unasked {
    pub since: Instant,
    pub from: SequenceNumber,
    pub bytes: usize,
}

impl Link {
    /// Has the next turn ask for acknowledgements, unless everything sent has been asked about.
    pub(in crate::rtps::writer) fn hurry(&mut self, history: &History, now: Instant) {
        self.hurried |= self.unasked.from <= history.last();
        self.heartbeat_at = self.heartbeat_at.min(now + self.round_trip.timeout());
    }

    /// `bytes` of its changes have gone to the group, with no heartbeat. One follows only when it is of use.
    pub(in crate::rtps::writer) fn note_multicast(&mut self, bytes: usize, turn: &Turn<'_>) {
        self.pacer.allowance(self.route.burst, turn.now);
        self.pacer.spend(bytes, false, turn.now);
        self.unasked.bytes += bytes;
        if bytes > 0 && self.is_owed_answer() {
            self.heartbeat_at = self.heartbeat_at.min(turn.now + LAZY_INTERVAL);
            if self.is_filling(turn.history) || turn.now < self.lossy_until || bytes > BURST_BYTES {
                self.readers.iter_mut().for_each(|reader| reader.wants_heartbeat = reader.reliable);
            }
        }
    }

    fn is_filling(&self, history: &History) -> bool {
        let retention = history.retention();
        self.unasked.bytes >= retention.max_bytes / 8
            || (self.next - self.unasked.from) as usize >= retention.max_changes / 8
    }

    /// Heartbeats ride on data, and ask for an answer only when the writer has a use for one.
    pub(super) fn send_heartbeats(
        &mut self,
        burst: &mut Burst<'_, '_>,
        turn: &mut Turn<'_>,
        repaired: bool,
        advanced: bool,
    ) {
        let now = turn.now;
        let timed_out = now >= self.heartbeat_at;
        let hurried = self.hurried && self.next > turn.history.last();
        let prompted = self.readers.iter().any(|reader| reader.wants_heartbeat);
        if !(advanced || timed_out || hurried || prompted) {
            // This sample may take long, and the repair of the last should not wait for it.
            if self.begun.is_some() && !self.reprieve.is_empty() {
                self.heartbeat_at = self.heartbeat_at.min(now + LAZY_INTERVAL);
            }
            return;
        }
        let eager = repaired || timed_out || hurried || prompted || self.is_filling(turn.history);
        let awaits_reuse = burst.packer.len() > HUGE_BYTES || burst.packer.attached > 0;
        let interval = if awaits_reuse { REUSE_INTERVAL } else { LAZY_INTERVAL };
        let asks = eager || now >= self.unasked.since + interval;
        if !self.reprieve.is_empty() {
            self.reprieve.release(self.frontier(now), now);
        }
        let first = turn.history.first().max(self.skipped_to);
        for reader in &mut self.readers {
            let owes_answer = reader.owes_answer(self.next);
            if std::mem::take(&mut reader.wants_heartbeat) || owes_answer {
                let count = next_heartbeat_count(turn.writer, turn.heartbeat_count, turn.outbox);
                let is_final = !(asks && owes_answer);
                if !is_final {
                    self.round_trip.time_heartbeat(count, now);
                }
                // Cyclone's volatile readers skip all that their first heartbeat announces, so that one announces nothing.
                let last =
                    if reader.confirmed || reader.durable { self.next } else { reader.start }.max(reader.start) - 1;
                burst.heartbeat(&Heartbeat {
                    reader: reader.guid.entity,
                    writer: turn.writer.entity,
                    first: first.min(self.reprieve.first_from(reader.acknowledged)).max(reader.start).min(last + 1),
                    last,
                    count,
                    is_final,
                    liveliness: false,
                });
            }
        }
        if timed_out {
            self.round_trip.on_timeout();
        }
        if asks {
            if advanced {
                self.round_trip.time_change(self.next - 1, now);
            }
            self.unasked = Unasked { since: now, from: self.next, bytes: 0 };
            self.hurried &= !hurried;
        }
        let wary = eager || now < self.lossy_until || burst.packer.len() > BURST_BYTES;
        let wait = if !self.round_trip.is_measured() && !self.readers.iter().any(|reader| reader.confirmed) {
            self.round_trip.timeout_from(GREETING_INTERVAL)
        } else if wary {
            self.round_trip.timeout()
        } else {
            self.round_trip.timeout().max(LAZY_INTERVAL)
        };
        self.heartbeat_at = if self.is_owed_answer() { now + wait } else { Instant::NEVER };
    }
}
