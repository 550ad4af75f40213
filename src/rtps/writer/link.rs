//! A writer's traffic to the readers behind one address, which share each datagram.

use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::burst::Burst;
use super::reader_proxy::{ReaderProxy, WHOLE};
use super::round_trip::RoundTrip;
use super::{Entry, History};
use crate::rtps::packer::{Packer, Unsent};
use crate::rtps::wire::{AckNack, Heartbeat, NackFrag};
use crate::rtps::{EntityId, Guid, Outbox, Route, SequenceNumber};
use crate::time::Instant;

/// How long the far side gets to empty its socket after a full burst.
const PACING_INTERVAL: Duration = Duration::from_micros(200);
/// How long small samples on a healthy link go without an acknowledgement being asked for.
const LAZY_INTERVAL: Duration = Duration::from_millis(50);
/// The same for samples sent by reference, whose buffers are best used again while they are in the CPU's cache.
const LENDING_INTERVAL: Duration = Duration::from_micros(100);
/// How long after a loss the link stays quick to ask.
const LOSS_MEMORY: Duration = Duration::from_secs(1);
/// More than this in one turn is a burst, whose lost tail should not wait for the lazy heartbeat.
const BURST_BYTES: usize = 128 << 10;

/// What all of a writer's links need in order to send.
pub(super) struct Turn<'a> {
    pub writer: Guid,
    pub history: &'a History,
    pub heartbeat_count: &'a mut u32,
    pub now: Instant,
    pub outbox: &'a dyn Outbox,
}

/// What has been sent since the readers were last asked to answer.
#[derive(Debug, Default)]
struct Unasked {
    since: Instant,
    from: SequenceNumber,
    bytes: usize,
}

#[derive(Debug)]
pub(super) struct Link {
    pub route: Route,
    pub wants_variant: bool,
    pub readers: SmallVec<[ReaderProxy; 1]>,
    /// The first change not yet sent whole.
    pub next: SequenceNumber,
    /// The change `next` and its unsent fragments. Held here so that it is finished even if the history drops it.
    begun: Option<Box<(Entry, Range<u32>)>>,
    unsent: Vec<Unsent>,
    allowance: usize,
    allowance_renews: Instant,
    round_trip: RoundTrip,
    unasked: Unasked,
    /// Someone is waiting for acknowledgements.
    hurried: bool,
    lossy_until: Instant,
    heartbeat_at: Instant,
}

impl Link {
    pub(super) fn new(route: Route, wants_variant: bool, next: SequenceNumber) -> Self {
        Self {
            route,
            wants_variant,
            readers: SmallVec::new(),
            next,
            begun: None,
            unsent: Vec::new(),
            allowance: 0,
            allowance_renews: Instant::ZERO,
            round_trip: RoundTrip::default(),
            unasked: Unasked { from: next, ..Unasked::default() },
            hurried: false,
            lossy_until: Instant::ZERO,
            heartbeat_at: Instant::NEVER,
        }
    }

    pub(super) fn add(&mut self, reader: ReaderProxy) {
        self.readers.push(reader);
        self.round_trip.on_progress();
    }

    /// The first change that this link may still have to send.
    #[inline]
    pub(super) fn frontier(&self, now: Instant) -> SequenceNumber {
        let holders = self.readers.iter().filter(|reader| reader.holds_history(now));
        holders.map(|reader| reader.acknowledged).fold(self.next, SequenceNumber::min)
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }

    /// Has the next turn ask for acknowledgements, unless everything sent has been asked about.
    pub(super) fn hurry(&mut self, history: &History, now: Instant) {
        self.hurried |= self.unasked.from <= history.last();
        self.heartbeat_at = self.heartbeat_at.min(now + self.round_trip.timeout());
    }

    pub(super) fn on_acknack(&mut self, index: usize, acknack: &AckNack, now: Instant) {
        let highest_missing = acknack.missing.iter().last();
        self.round_trip.on_answer(highest_missing.unwrap_or(acknack.missing.base() - 1), now);
        if self.readers[index].on_acknack(acknack, self.next, now) {
            self.round_trip.on_progress();
        }
        if highest_missing.is_some() {
            self.note_loss(now);
        } else if !self.is_owed_answer() {
            self.heartbeat_at = Instant::NEVER;
        }
    }

    pub(super) fn on_nack_frag(&mut self, index: usize, nack: &NackFrag, now: Instant) {
        if nack.sequence >= self.next {
            return;
        }
        self.round_trip.on_answer(nack.sequence, now);
        self.round_trip.on_progress();
        self.note_loss(now);
        for number in nack.missing.iter().filter_map(|number| u32::try_from(number).ok()) {
            self.readers[index].request(nack.sequence, number..number.saturating_add(1), now);
        }
    }

    fn note_loss(&mut self, now: Instant) {
        self.lossy_until = now + LOSS_MEMORY;
        self.heartbeat_at = self.heartbeat_at.min(now + self.round_trip.timeout());
    }

    fn is_owed_answer(&self) -> bool {
        self.readers.iter().any(|reader| reader.owes_answer(self.next))
    }

    pub(super) fn has_backlog(&self, released: SequenceNumber) -> bool {
        self.next <= released || !self.unsent.is_empty() || self.readers.iter().any(ReaderProxy::has_requests)
    }

    /// When [`Self::transmit`] next has work, if nothing arrives and nothing after `released` is to go.
    pub(super) fn deadline(&self, released: SequenceNumber) -> Instant {
        if self.has_backlog(released) { self.allowance_renews } else { self.heartbeat_at }
    }

    /// Sends what is due: repairs, the changes up to `released`, then heartbeats.
    pub(super) fn transmit(&mut self, turn: &mut Turn<'_>, released: SequenceNumber) {
        let now = turn.now;
        let heartbeat_wanted = self.hurried || self.readers.iter().any(|reader| reader.wants_heartbeat);
        if !heartbeat_wanted && now < self.heartbeat_at && !self.has_backlog(released) {
            return;
        }
        if now >= self.allowance_renews {
            (self.allowance, self.allowance_renews) = (self.route.burst, now + PACING_INTERVAL);
        }
        let accepted = self.unsent.iter().take_while(|unsent| unsent.retry(turn.outbox, &self.route)).count();
        self.unsent.drain(..accepted);
        if !self.unsent.is_empty() {
            return;
        }
        self.unsent = Packer::send(turn.outbox, turn.writer.prefix, self.route, |packer| {
            let (capacity, allowance, wants_variant) = (self.route.capacity(), self.allowance, self.wants_variant);
            let mut burst = Burst { packer, writer: turn.writer.entity, capacity, allowance, wants_variant };
            let before = self.next;
            let repaired = self.send_repairs(&mut burst, turn);
            self.send_changes(&mut burst, turn.history, released);
            self.allowance = self.allowance.saturating_sub(burst.packer.len());
            self.unasked.bytes += burst.packer.len() + burst.packer.attached;
            // Asking in the middle of a repair would only bring requests for what is queued.
            if !self.readers.iter().any(ReaderProxy::has_requests) {
                self.send_heartbeats(&mut burst, turn, repaired, self.next > before);
            }
        });
    }

    fn send_repairs(&mut self, burst: &mut Burst<'_, '_>, turn: &Turn<'_>) -> bool {
        let mut repaired = false;
        for reader in &mut self.readers {
            let mut skipped_to = 0;
            while !burst.is_spent()
                && let Some((sequence, wanted)) = reader.next_request()
            {
                let mut rest = wanted.end..wanted.end;
                match turn.history.next_from(sequence) {
                    // The heartbeat that follows tells the reader that these are gone.
                    _ if sequence < reader.start.max(turn.history.first()).max(skipped_to) => {}
                    Some(entry) if entry.change.sequence == sequence && entry.is_for(reader.guid) => {
                        rest = burst.change(reader.guid.entity, entry, wanted);
                    }
                    later => {
                        skipped_to = later.map_or(0, |entry| entry.change.sequence.min(self.next)).max(sequence + 1);
                        burst.gap(reader.guid.entity, sequence..skipped_to);
                    }
                }
                reader.served(sequence, rest, turn.now, self.round_trip.estimate());
                reader.wants_heartbeat = reader.reliable;
                repaired = true;
            }
        }
        repaired
    }

    fn send_changes(&mut self, burst: &mut Burst<'_, '_>, history: &History, released: SequenceNumber) {
        if let Some((entry, rest)) = self.begun.take().map(|begun| *begun) {
            self.send_change(burst, &entry, rest);
        }
        while self.next <= released && self.begun.is_none() && !burst.is_spent() {
            // A heartbeat tells of what was overwritten at the start of the history, and a gap of the rest.
            let from = self.next.max(history.first());
            let entry = history.next_from(from);
            self.next = entry.map_or(history.last() + 1, |entry| entry.change.sequence);
            if from < self.next {
                burst.gap(EntityId::UNKNOWN, from..self.next);
            }
            if let Some(entry) = entry {
                self.send_change(burst, entry, WHOLE);
            }
        }
    }

    #[inline]
    fn send_change(&mut self, burst: &mut Burst<'_, '_>, entry: &Entry, wanted: Range<u32>) {
        let addressee = match (entry.only_reader(), &self.readers[..]) {
            (None, [reader]) => Some(reader.guid.entity),
            (None, _) => Some(EntityId::UNKNOWN),
            (Some(only), readers) => {
                for other in readers.iter().filter(|reader| reader.guid != only && wanted == WHOLE) {
                    burst.gap(other.guid.entity, self.next..self.next + 1);
                }
                readers.iter().any(|reader| reader.guid == only).then_some(only.entity)
            }
        };
        match addressee.map(|reader| burst.change(reader, entry, wanted)) {
            Some(rest) if !rest.is_empty() => self.begun = Some(Box::new((entry.clone(), rest))),
            _ => self.next += 1,
        }
    }

    /// Heartbeats ride on data, and ask for an answer only when the writer has a use for one.
    fn send_heartbeats(&mut self, burst: &mut Burst<'_, '_>, turn: &mut Turn<'_>, repaired: bool, advanced: bool) {
        let now = turn.now;
        let timed_out = now >= self.heartbeat_at;
        let retention = turn.history.retention();
        let filling = self.unasked.bytes >= retention.max_bytes / 8
            || (self.next - self.unasked.from) as usize >= retention.max_changes / 8;
        let hurried = self.hurried && self.next > turn.history.last();
        let prompted = self.readers.iter().any(|reader| reader.wants_heartbeat);
        if !(advanced || timed_out || hurried || prompted) {
            return;
        }
        let eager = repaired || timed_out || hurried || prompted || filling;
        let interval = if burst.packer.attached > 0 { LENDING_INTERVAL } else { LAZY_INTERVAL };
        let asks = eager || now >= self.unasked.since + interval;
        for reader in &mut self.readers {
            let owes_answer = reader.owes_answer(self.next);
            if std::mem::take(&mut reader.wants_heartbeat) || owes_answer {
                *turn.heartbeat_count = turn.heartbeat_count.wrapping_add(1);
                // Cyclone's volatile readers skip all that their first heartbeat announces, so that one announces nothing.
                let last =
                    if reader.confirmed || reader.durable { self.next } else { reader.start }.max(reader.start) - 1;
                burst.heartbeat(&Heartbeat {
                    reader: reader.guid.entity,
                    writer: turn.writer.entity,
                    first: turn.history.first().max(reader.start).min(last + 1),
                    last,
                    count: *turn.heartbeat_count,
                    is_final: !(asks && owes_answer),
                    liveliness: false,
                });
            }
        }
        if timed_out {
            self.round_trip.on_timeout();
        }
        if asks {
            if advanced {
                self.round_trip.start_probe(self.next - 1, now);
            }
            self.unasked = Unasked { since: now, from: self.next, bytes: 0 };
            self.hurried &= !hurried;
        }
        let wary = eager || now < self.lossy_until || burst.packer.len() > BURST_BYTES;
        let wait = if wary { self.round_trip.timeout() } else { self.round_trip.timeout().max(LAZY_INTERVAL) };
        self.heartbeat_at = if self.is_owed_answer() { now + wait } else { Instant::NEVER };
    }
}
