//! A writer's traffic to the readers behind one address, which share each datagram.

mod changes;
mod heartbeats;

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

pub(super) use heartbeats::next_heartbeat_count;

use super::burst::Burst;
use super::pacer::Pacer;
use super::reader_proxy::{ReaderProxy, RemoteReader};
use super::repairs::WHOLE;
use super::reprieve::Reprieve;
use super::{Entry, History};
use crate::rtps::packer::{Packer, Unsent};
use crate::rtps::round_trip::RoundTrip;
use crate::rtps::wire::{AckNack, NackFrag};
use crate::rtps::{Guid, Outbox, Route, SequenceNumber};
use crate::time::Instant;
use heartbeats::Unasked;

/// How long after a loss the link stays quick to ask.
const LOSS_MEMORY: Duration = Duration::from_secs(1);

/// What all of a writer's links need in order to send.
pub(super) struct Turn<'a> {
    pub writer: Guid,
    pub history: &'a History,
    pub heartbeat_count: &'a mut u32,
    pub now: Instant,
    pub outbox: &'a dyn Outbox,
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
}
