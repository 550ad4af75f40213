//! Congestion control for the path to one participant on another host, which all writers share.
//!
//! RTPS has none, and a best-effort reader says nothing. So probes travel among the samples, their answers show how
//! long the path's queue is, and a [`Governor`] sets a rate from that. Until it sees congestion there is no limit.

mod governor;
mod prober;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use super::packer::{Packer, Unsent};
use super::wire::{AckNack, Heartbeat, NumberSet, Submessage};
use super::{EntityId, GuidPrefix, Outbox, Route};
use crate::sync::Mutex;
use crate::time::Instant;
use governor::Governor;
use prober::Prober;

/// A limited writer sends this much of the rate in one turn.
const QUANTUM: Duration = Duration::from_millis(1);
/// How much unused time is credited, which makes up for a late timer.
const SLACK: Duration = Duration::from_millis(2);
/// A writer that wants less than one part in this many of the rate does not wait for the others.
const SMALL_SHARE: u32 = 8;
/// Once the path is booked this far ahead, they all wait.
const OVERBOOKED: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Flow {
    /// Whether the peer is one of ours, whose answers name their probe and say how much has arrived.
    is_ours: bool,
    /// Where it answers probes, if not where it takes samples.
    probe_port: Option<u16>,
    received: AtomicU32,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    governor: Governor,
    prober: Prober,
    /// When the path will have carried all that has been sent, at the governor's rate.
    booked_until: Instant,
    /// Some writer has a timer for the next probe, at this time.
    tended_at: Instant,
}

/// What follows for a writer from what it has just sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Booking {
    pub ready_at: Instant,
    /// When it is to call [`Flow::probe`], if no other writer will.
    pub probe_at: Option<Instant>,
}

impl Flow {
    pub(crate) fn new(is_ours: bool, probe_port: Option<u16>) -> Self {
        let (governor, prober) = (Governor::default(), Prober::new(is_ours));
        let state = State { governor, prober, booked_until: Instant::ZERO, tended_at: Instant::ZERO };
        Self { is_ours, probe_port, received: AtomicU32::new(0), state: Mutex::new(state) }
    }

    pub(super) fn is_limited(&self) -> bool {
        self.state.lock().governor.rate().is_some()
    }

    /// How many bytes one turn may send.
    pub(super) fn quantum(&self) -> usize {
        let governor = &self.state.lock().governor;
        governor.trickle().or(governor.rate()).map_or(usize::MAX, |rate| (rate * QUANTUM.as_secs_f64()) as usize)
    }

    /// Books the path for `bytes` that a writer has sent. Writers that have more to send thus take turns.
    pub(super) fn book(&self, bytes: usize, has_more: bool, now: Instant) -> Booking {
        let State { governor, prober, booked_until, tended_at } = &mut *self.state.lock();
        prober.note_sent(bytes, now);
        let mut ready_at = Instant::ZERO;
        // A trial is only a suspicion, for which a writer without a backlog should lose no sample.
        if let Some(rate) = governor.rate().filter(|_| has_more || !governor.is_on_trial()) {
            let takes = Duration::from_secs_f64(bytes as f64 / rate);
            *booked_until = (*booked_until).max(Instant::ZERO + (now - (Instant::ZERO + SLACK))) + takes;
            prober.was_held_back |= *booked_until > now;
            let goes_first = !has_more && *booked_until < now + OVERBOOKED;
            ready_at = if goes_first { (*booked_until).min(now + takes * SMALL_SHARE) } else { *booked_until };
            if let Some(trickle) = governor.trickle().filter(|_| has_more) {
                prober.was_held_back = true;
                ready_at = ready_at.max(now + Duration::from_secs_f64(bytes as f64 / trickle));
            }
        }
        let probe_at = prober.next_look(now).filter(|&at| at < *tended_at || *tended_at <= now);
        *tended_at = probe_at.unwrap_or(*tended_at);
        Booking { ready_at, probe_at }
    }

    /// Sends a probe if one is due, ahead of `upcoming` bytes. Returns it if the outbox had no room.
    ///
    /// It is a heartbeat that announces nothing. Another vendor gets it from the liveliness writer, since every
    /// participant has a reliable reader for that. It goes where samples go if it can, to stand in the same queues.
    pub(super) fn probe(
        &self,
        upcoming: usize,
        (source, mut route): (GuidPrefix, Route),
        now: Instant,
        outbox: &dyn Outbox,
    ) -> Vec<Unsent> {
        let State { governor, prober, .. } = &mut *self.state.lock();
        if !prober.is_due(upcoming, now) {
            return Vec::new();
        }
        if let Some(rate) = prober.rate_into_silence(now) {
            governor.on_silence(rate, now);
        } else if prober.is_ignored() {
            *governor = Governor::default();
        }
        let serial = prober.begin(now);
        let (reader, writer, count) = if self.is_ours {
            (EntityId::PROBE_READER, EntityId::PROBE_WRITER, serial)
        } else {
            (EntityId::LIVELINESS_READER, EntityId::LIVELINESS_WRITER, outbox.next_liveliness_count())
        };
        route.address.set_port(self.probe_port.unwrap_or(route.address.port()));
        let probe = Heartbeat { reader, writer, first: 1, last: 0, count, is_final: false, liveliness: false };
        Packer::send(outbox, source, route, |packer| probe.emit(&mut packer.room_for(Heartbeat::LEN)))
    }

    /// The bytes that have come from the peer. It wraps.
    pub(super) fn received(&self) -> u32 {
        self.received.load(Relaxed)
    }

    /// Counts a datagram from the peer. One thread receives at a time.
    #[inline]
    pub(crate) fn note_received(&self, bytes: usize) {
        self.received.store(self.received.load(Relaxed).wrapping_add(bytes as u32), Relaxed);
    }

    /// Takes in a submessage between built-in endpoints, which may be the peer's probe or its answer to ours.
    pub(crate) fn receive(
        &self,
        submessage: &Submessage<'_>,
        (source, route): (GuidPrefix, Route),
        now: Instant,
        outbox: &dyn Outbox,
    ) {
        let report = match *submessage {
            Submessage::Heartbeat(Heartbeat { reader, writer: writer @ EntityId::PROBE_WRITER, count, .. }) => {
                let missing = NumberSet::empty(1 + i64::from(self.received()));
                let answer = AckNack { reader, writer, missing, count, is_final: true, echo: None, continues: false };
                Packer::send(outbox, source, route, |packer| answer.emit(&mut packer.room_for(AckNack::MAX_LEN)));
                return;
            }
            Submessage::AckNack(AckNack { writer: EntityId::PROBE_WRITER, count, missing, .. }) if self.is_ours => {
                Some((count, (missing.base() - 1) as u32))
            }
            Submessage::AckNack(AckNack { writer: EntityId::LIVELINESS_WRITER, .. }) if !self.is_ours => None,
            _ => return,
        };
        let State { governor, prober, .. } = &mut *self.state.lock();
        if let Some(round) = prober.on_answer(report, now)
            && let Some(rate) = governor.on_round(&round, now)
        {
            let (to, megabits) = (route.address.ip(), rate * 8e-6);
            let what = format_args!("the path to {to} is congested, so samples go to it at {megabits:.1} Mbit/s");
            outbox.counters().slowdowns.report(what);
        }
    }
}
