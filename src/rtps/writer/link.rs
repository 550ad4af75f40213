//! A writer's traffic to the readers behind one address, which share each datagram.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::burst::Burst;
use super::pacer::Pacer;
use super::reader_proxy::{ReaderProxy, RemoteReader};
use super::repairs::{Stamp, WHOLE};
use super::reprieve::Reprieve;
use super::{Entry, History};
use crate::rtps::packer::{Packer, Unsent};
use crate::rtps::round_trip::RoundTrip;
use crate::rtps::wire::{AckNack, Heartbeat, NackFrag};
use crate::rtps::{EntityId, Guid, Outbox, Route, SequenceNumber};
use crate::time::Instant;

/// A reader that has never answered is probably still starting. It greets us by itself when it is ready.
const GREETING_INTERVAL: Duration = Duration::from_millis(50);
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

/// Moves `count`, that of the last heartbeat of `writer`, on to the next.
#[inline]
pub(super) fn next_heartbeat_count(writer: Guid, count: &mut u32, outbox: &dyn Outbox) -> u32 {
    *count = match writer.entity {
        EntityId::LIVELINESS_WRITER => outbox.next_liveliness_count(),
        _ => count.wrapping_add(1),
    };
    *count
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
    pub begun: Option<Box<(Entry, Range<u32>)>>,
    pub pacer: Pacer,
    /// How many changes and fragments it has sent by itself.
    pub pieces_sent: u64,
    pub group: Option<SocketAddr>,
    /// Its next changes go to the group, at this time.
    pub waits_for_group: Option<Instant>,
    unsent: Vec<Unsent>,
    reprieve: Reprieve,
    /// The path is too slow for every change, so it gets only the newest until it has caught up.
    is_overrun: bool,
    /// The last change that it skipped to.
    skipped_to: SequenceNumber,
    round_trip: RoundTrip,
    unasked: Unasked,
    /// Someone is waiting for acknowledgements.
    hurried: bool,
    lossy_until: Instant,
    heartbeat_at: Instant,
}

impl Link {
    pub(super) fn new(reader: &RemoteReader, next: SequenceNumber) -> Self {
        Self {
            route: reader.route,
            wants_variant: reader.wants_variant,
            readers: SmallVec::new(),
            next,
            begun: None,
            pacer: Pacer::new(reader.flow.clone()),
            pieces_sent: 0,
            group: reader.group,
            waits_for_group: None,
            unsent: Vec::new(),
            reprieve: Reprieve::default(),
            is_overrun: false,
            skipped_to: 0,
            round_trip: RoundTrip::new(reader.patience),
            unasked: Unasked { from: next, ..Unasked::default() },
            hurried: false,
            lossy_until: Instant::ZERO,
            heartbeat_at: Instant::NEVER,
        }
    }

    pub(super) fn serves(&self, reader: &RemoteReader) -> bool {
        (self.route, self.wants_variant, self.group) == (reader.route, reader.wants_variant, reader.group)
    }

    /// The next change and fragment to send.
    pub(super) fn place(&self) -> (SequenceNumber, u32) {
        (self.next, self.begun.as_ref().map_or(WHOLE.start, |begun| begun.1.start))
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
        let (reader, highest_missing) = (&mut self.readers[index], acknack.missing.iter().last());
        match acknack.echo {
            Some(count) => self.round_trip.on_echo(count, now),
            None => self.round_trip.on_answer(highest_missing.unwrap_or(acknack.missing.base() - 1), now),
        }
        if !acknack.continues {
            reader.settle_repairs(acknack.echo, now, self.round_trip.estimate());
        }
        if reader.on_acknack(acknack, self.next) {
            self.round_trip.on_progress();
        }
        if !self.reprieve.is_empty() {
            self.reprieve.release(self.frontier(now), now);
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
        let reader = &mut self.readers[index];
        reader.settle_repairs(None, now, self.round_trip.estimate());
        for number in nack.missing.iter().filter_map(|number| u32::try_from(number).ok()) {
            reader.repairs.request(nack.sequence, number..number.saturating_add(1));
        }
    }

    fn note_loss(&mut self, now: Instant) {
        self.lossy_until = now + LOSS_MEMORY;
        self.heartbeat_at = self.heartbeat_at.min(now + self.round_trip.timeout());
    }

    fn is_owed_answer(&self) -> bool {
        self.readers.iter().any(|reader| reader.owes_answer(self.next))
    }

    fn has_requests(&self) -> bool {
        self.readers.iter().any(|reader| !reader.repairs.is_empty())
    }

    /// When the changes up to `released`, and the repairs, can next go out.
    #[inline]
    pub(super) fn backlog_due(&self, released: SequenceNumber) -> Option<Instant> {
        if !self.unsent.is_empty() || self.has_requests() {
            return Some(self.pacer.resumes_at);
        }
        (self.next <= released).then(|| self.waits_for_group.unwrap_or(self.pacer.resumes_at))
    }

    /// When [`Self::transmit`] next has work, if nothing arrives and nothing after `released` is to go.
    #[inline]
    pub(super) fn deadline(&self, released: SequenceNumber) -> Instant {
        self.backlog_due(released).unwrap_or(self.heartbeat_at).min(self.pacer.probe_at)
    }

    /// Sends what is due: a probe, repairs, the changes up to `released`, then heartbeats.
    pub(super) fn transmit(&mut self, turn: &mut Turn<'_>, released: SequenceNumber) {
        let now = turn.now;
        let heartbeat_wanted = self.hurried || self.readers.iter().any(|reader| reader.wants_heartbeat);
        if !heartbeat_wanted && now < self.heartbeat_at && now < self.deadline(released) {
            return;
        }
        if !self.flush(turn) {
            return;
        }
        if let Some(flow) = &self.pacer.flow {
            let waiting = (released + 1 - self.next).max(0) as usize;
            let upcoming = turn.history.next_from(self.next).map_or(0, |entry| entry.change.payload.size() * waiting);
            self.unsent = flow.probe(upcoming, (turn.writer.prefix, self.route), now, turn.outbox);
            if !self.unsent.is_empty() {
                return self.pacer.wait_for_room(now);
            }
        }
        let (allowance, mut bytes) = (self.pacer.allowance(self.route.burst, now), 0);
        let unsent = Packer::send(turn.outbox, turn.writer.prefix, self.route, |packer| {
            let mut burst = Burst::new(packer, turn.writer.entity, &self.route, allowance, self.wants_variant);
            let before = self.next;
            let repaired = self.has_requests() && self.send_repairs(&mut burst, turn);
            if self.waits_for_group.is_none() {
                self.send_changes(&mut burst, turn, released);
            }
            self.unasked.bytes += burst.packer.len() + burst.packer.attached;
            // Asking in the middle of a repair would only bring requests for what is queued.
            if !self.has_requests() {
                self.send_heartbeats(&mut burst, turn, repaired, self.next > before);
            }
            (bytes, self.pieces_sent) = (burst.packer.len(), self.pieces_sent + burst.pieces);
        });
        self.is_overrun &= self.next <= released;
        self.pacer.spend(bytes, self.next <= released || self.has_requests(), now);
        self.keep_unsent(unsent, now);
    }

    /// Sends what found no room before, and says whether all of it has gone.
    #[inline]
    pub(super) fn flush(&mut self, turn: &Turn<'_>) -> bool {
        if !self.unsent.is_empty() {
            let accepted = self.unsent.iter().take_while(|unsent| unsent.retry(turn.outbox, &self.route)).count();
            self.unsent.drain(..accepted);
            if !self.unsent.is_empty() {
                self.pacer.wait_for_room(turn.now);
            }
        }
        self.unsent.is_empty()
    }

    #[inline]
    pub(super) fn keep_unsent(&mut self, unsent: Vec<Unsent>, now: Instant) {
        if !unsent.is_empty() {
            self.unsent = unsent;
            self.pacer.wait_for_room(now);
        }
    }

    /// `bytes` of its changes have gone to the group, with no heartbeat. One follows only when it is of use.
    pub(super) fn note_multicast(&mut self, bytes: usize, turn: &Turn<'_>) {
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

    fn send_repairs(&mut self, burst: &mut Burst<'_, '_>, turn: &Turn<'_>) -> bool {
        let (stamp, counters) = (Stamp { at: turn.now, heartbeat: *turn.heartbeat_count }, turn.outbox.counters());
        let mut repaired = false;
        for reader in &mut self.readers {
            let mut gone_below = reader.start.max(turn.history.first()).max(self.skipped_to);
            while !burst.is_spent()
                && let Some((sequence, wanted)) = reader.repairs.pop()
            {
                let reprieved = self.reprieve.get(sequence, turn.now).filter(|_| sequence >= reader.start);
                // The heartbeat that follows tells the reader of what is gone.
                if reprieved.is_some() || sequence >= gone_below {
                    match reprieved.or_else(|| turn.history.next_from(sequence)) {
                        Some(entry) if entry.change.sequence == sequence && entry.is_for(reader.guid) => {
                            let rest = burst.change(reader.guid.entity, entry, wanted.clone());
                            reader.repairs.served(sequence, wanted, rest, stamp);
                        }
                        later => {
                            let later = later.map_or(0, |entry| entry.change.sequence.min(self.next));
                            let end = later.min(self.reprieve.first_from(sequence)).max(sequence + 1);
                            burst.gap(reader.guid.entity, sequence..end);
                            gone_below = gone_below.max(end);
                        }
                    }
                }
                (reader.wants_heartbeat, repaired) = (reader.reliable, true);
            }
            counters.dropped_requests.add(std::mem::take(&mut reader.repairs.dropped));
        }
        if !turn.writer.entity.is_builtin() {
            counters.resent.add(burst.pieces);
        }
        repaired
    }

    fn send_changes(&mut self, burst: &mut Burst<'_, '_>, turn: &Turn<'_>, released: SequenceNumber) {
        let history = turn.history;
        if !burst.is_spent()
            && let Some((entry, rest)) = self.begun.take().map(|begun| *begun)
        {
            self.send_change(burst, turn, &entry, rest);
        }
        while self.next <= released && self.begun.is_none() && !burst.is_spent() {
            if self.next < history.first() || self.is_overrun {
                self.catch_up(burst, turn, released);
            }
            // A heartbeat tells of what was overwritten at the start of the history, and a gap of the rest.
            let (from, entry) = (self.next, history.next_from(self.next));
            self.next = entry.map_or(history.last() + 1, |entry| entry.change.sequence);
            if from < self.next {
                burst.gap(EntityId::UNKNOWN, from..self.next);
            }
            if let Some(entry) = entry {
                self.send_change(burst, turn, entry, WHOLE);
            }
        }
    }

    /// Passes over what the history has dropped. A slow path also passes over large samples that a newer one outdates.
    #[cold]
    fn catch_up(&mut self, burst: &Burst<'_, '_>, turn: &Turn<'_>, released: SequenceNumber) {
        let (retention, mut from) = (turn.history.retention(), self.next.max(turn.history.first()));
        // An instance, a request, a reply or a member of a coherent set stands for itself.
        let outdates =
            |entry: &Entry| burst.is_large(entry) && entry.only_reader().is_none() && entry.change.extras.is_none();
        self.is_overrun = retention.depth.is_some()
            && !retention.keyed
            && !retention.durable
            && turn.history.next_from(released).is_some_and(outdates)
            && self.pacer.is_limited();
        if self.is_overrun {
            from = from.max(released);
            self.skipped_to = from;
        }
        if !turn.writer.entity.is_builtin() {
            turn.outbox.counters().skipped.add((from - self.next).unsigned_abs());
        }
        self.next = from;
    }

    /// Keeps the large `entry`, which has just been sent, for repair even if the history replaces it.
    pub(super) fn reprieve(&mut self, entry: &Entry, turn: &Turn<'_>) {
        let may_be_replaced = turn.history.retention().depth.is_some();
        if may_be_replaced && self.pacer.flow.is_some() && self.readers.iter().any(|reader| reader.reliable) {
            self.reprieve.add(entry, turn.now);
        }
    }

    fn is_filling(&self, history: &History) -> bool {
        let retention = history.retention();
        self.unasked.bytes >= retention.max_bytes / 8
            || (self.next - self.unasked.from) as usize >= retention.max_changes / 8
    }

    #[inline]
    fn send_change(&mut self, burst: &mut Burst<'_, '_>, turn: &Turn<'_>, entry: &Entry, wanted: Range<u32>) {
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
            Some(_) if burst.is_large(entry) => {
                self.reprieve(entry, turn);
                self.next += 1;
            }
            _ => self.next += 1,
        }
    }

    /// Heartbeats ride on data, and ask for an answer only when the writer has a use for one.
    fn send_heartbeats(&mut self, burst: &mut Burst<'_, '_>, turn: &mut Turn<'_>, repaired: bool, advanced: bool) {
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
        let interval = if burst.packer.attached > 0 { LENDING_INTERVAL } else { LAZY_INTERVAL };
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
