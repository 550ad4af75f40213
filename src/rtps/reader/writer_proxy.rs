//! What a reader knows of one remote writer, and what it asks of it (RTPS 2.5, 8.4.10.4).

use std::sync::Arc;
use std::time::Duration;

use super::stream::{Dropped, Stream};
use super::{Budget, Sink};
use crate::rtps::packer::Packer;
use crate::rtps::round_trip::RoundTrip;
use crate::rtps::wire::{AckNack, Heartbeat, Malformed, NackFrag, NumberSet, Submessage};
use crate::rtps::{Change, Guid, Outbox, Route, SequenceNumber};
use crate::time::{Instant, Timestamp};

/// The writer's heartbeats drive repair. Our own timer only covers for a writer that has gone quiet.
const UNMEASURED_RETRY: Duration = Duration::from_millis(40);
const SHORTEST_RETRY: Duration = Duration::from_millis(5);
/// A partial sample that gets no fragment for between one and two of these is dropped, for best effort and reliable.
const PARTIAL_LIFETIMES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(15)];
/// How many changes one answer covers, and how many NACK_FRAGs it has. Another vendor gets what fits a datagram.
const STANDARD_REACH: (i64, usize) = (NumberSet::SPAN, 16);
/// Our own writers are asked about all their default window at once.
const OUR_REACH: (i64, usize) = (32 * NumberSet::SPAN, 128);

/// A remote writer, as matching describes it to the reader.
#[derive(Clone, Debug)]
pub(crate) struct RemoteWriter {
    pub guid: Guid,
    pub route: Route,
    pub reliable: bool,
    /// The writer offers its history even to a reader that does not want it, so we must pass over it ourselves.
    pub skip_history: bool,
    /// Asking it for a first heartbeat takes an ACKNACK whose base is 0.
    pub zero_greeting: bool,
    /// If it is lost and found again, what it has delivered before is not delivered again.
    pub resumes: bool,
    /// It understands our additions to an ACKNACK.
    pub is_ours: bool,
    /// How much later than usual its first answers may come.
    pub patience: Duration,
    pub budget: Arc<Budget>,
}

/// What a reader needs in order to send.
pub(super) struct Asker<'a> {
    pub reader: Guid,
    pub count: &'a mut u32,
    pub now: Instant,
    pub outbox: &'a dyn Outbox,
}

impl Asker<'_> {
    fn next_count(&mut self) -> u32 {
        *self.count = self.count.wrapping_add(1);
        *self.count
    }
}

#[derive(Debug)]
pub(super) struct WriterProxy {
    remote: RemoteWriter,
    stream: Stream,
    /// The newest change that a heartbeat has announced.
    announced: SequenceNumber,
    /// The newest change in the first heartbeat, once there has been one.
    history_end: Option<SequenceNumber>,
    last_count: Option<u32>,
    ask_at: Instant,
    /// When to look for partial samples that have expired.
    sweep_at: Instant,
    round_trip: RoundTrip,
    /// Nothing from this change on has been asked for.
    unasked_from: SequenceNumber,
    departed: bool,
}

impl WriterProxy {
    pub(super) fn new(remote: RemoteWriter, delivered: SequenceNumber, now: Instant) -> Self {
        Self {
            stream: Stream::new(remote.guid, remote.reliable, delivered, remote.budget.clone()),
            announced: 0,
            history_end: None,
            last_count: None,
            ask_at: if remote.reliable { now } else { Instant::NEVER },
            round_trip: RoundTrip::new(remote.patience),
            unasked_from: 0,
            sweep_at: Instant::NEVER,
            departed: false,
            remote,
        }
    }

    pub(super) fn guid(&self) -> Guid {
        self.remote.guid
    }

    #[inline]
    pub(super) fn ask_at(&self) -> Instant {
        self.ask_at.min(self.sweep_at)
    }

    fn partial_lifetime(&self) -> Duration {
        PARTIAL_LIFETIMES[usize::from(self.remote.reliable)]
    }

    #[inline]
    pub(super) fn is_blocked(&self) -> bool {
        self.stream.is_blocked()
    }

    /// The last change that was handed on, if the writer would go on from there on its return.
    pub(super) fn resumes_after(&self) -> Option<SequenceNumber> {
        Some(self.stream.delivered()).filter(|&delivered| self.remote.resumes && delivered > 0)
    }

    pub(super) fn route_mut(&mut self) -> &mut Route {
        &mut self.remote.route
    }

    pub(super) fn has_departed(&self) -> bool {
        self.departed
    }

    pub(super) fn has_history(&self) -> bool {
        !self.remote.reliable || self.history_end.is_some_and(|end| self.stream.next() > end)
    }

    /// Says whether it had departed.
    pub(super) fn rejoin(&mut self, remote: RemoteWriter) -> bool {
        self.remote = remote;
        std::mem::take(&mut self.departed)
    }

    /// No repair will come now, so what waits behind a hole is handed on.
    pub(super) fn depart(&mut self, sink: &mut impl Sink) {
        (self.departed, self.ask_at) = (true, Instant::NEVER);
        self.stream.set_available_from(self.announced.max(self.stream.newest()) + 1, sink);
    }

    #[inline]
    pub(super) fn receive(
        &mut self,
        submessage: &Submessage<'_>,
        source_time: Option<Timestamp>,
        sink: &mut impl Sink,
        asker: &mut Asker<'_>,
    ) -> Result<(), Malformed> {
        match submessage {
            Submessage::Data(data) => {
                let mut change = Change::default();
                data.fill(source_time, &mut change).inspect_err(|_| self.stream.refuse(data.sequence, sink))?;
                self.round_trip.on_arrival(data.sequence, asker.now);
                self.stream.on_change(&mut change, sink);
            }
            Submessage::DataFrag(frag) => {
                self.round_trip.on_arrival(frag.data.sequence, asker.now);
                self.stream.on_fragments(frag, source_time, sink)?;
                let sweep_at = self.sweep_at.min(asker.now + self.partial_lifetime());
                self.sweep_at = if self.stream.is_holding() { sweep_at } else { Instant::NEVER };
            }
            Submessage::Gap(gap) => {
                self.stream.skip(gap.start..gap.further.base());
                gap.further.iter().for_each(|sequence| self.stream.skip(sequence..sequence + 1));
                self.stream.advance(sink);
            }
            Submessage::Heartbeat(heartbeat) if self.remote.reliable => self.on_heartbeat(heartbeat, sink, asker),
            Submessage::HeartbeatFrag(sent) if self.remote.reliable => {
                let missing = self.stream.missing_fragments(sent.sequence..sent.sequence + 1, sent.last_fragment);
                self.send(std::iter::empty(), missing, asker);
            }
            _ => {}
        }
        if self.stream.dropped != Dropped::default() {
            self.count_dropped(asker.outbox);
        }
        Ok(())
    }

    #[cold]
    fn count_dropped(&mut self, outbox: &dyn Outbox) {
        let (Dropped { duplicates, for_room, partial }, writer) =
            (std::mem::take(&mut self.stream.dropped), self.guid());
        let counters = outbox.counters();
        if !writer.entity.is_builtin() {
            counters.duplicates.add(duplicates.into());
        }
        if for_room > 0 {
            let what = format_args!("dropped early or partial data from {writer}, for which there is no memory left");
            counters.unbuffered.report(what);
        }
        for _ in 0..partial {
            counters.incomplete.report(format_args!("dropped a sample from {writer} that lost some of its fragments"));
        }
    }

    fn on_heartbeat(&mut self, heartbeat: &Heartbeat, sink: &mut impl Sink, asker: &mut Asker<'_>) {
        // A liveliness heartbeat need not say what the writer holds. Only a repeat is ignored, as for an ACKNACK.
        if (heartbeat.liveliness && heartbeat.is_final)
            || self.last_count.replace(heartbeat.count) == Some(heartbeat.count)
        {
            return;
        }
        let is_first = self.history_end.is_none();
        self.history_end.get_or_insert(heartbeat.last);
        self.announced = self.announced.max(heartbeat.last);
        let first = if is_first && self.remote.skip_history { heartbeat.last + 1 } else { heartbeat.first };
        self.stream.set_available_from(first, sink);
        self.round_trip.on_progress();
        if !heartbeat.is_final || is_first || self.misses_data() {
            self.answer(true, asker);
        } else {
            self.ask_at = Instant::NEVER;
        }
    }

    fn misses_data(&self) -> bool {
        self.stream.next() <= self.announced && !self.is_blocked()
    }

    pub(super) fn resume(&mut self, sink: &mut impl Sink, asker: &mut Asker<'_>) {
        self.stream.advance(sink);
        // The writer may be waiting for room, and its heartbeats have backed off.
        if !self.is_blocked() && !self.departed {
            self.answer(true, asker);
        }
    }

    pub(super) fn ask_if_due(&mut self, asker: &mut Asker<'_>) {
        if asker.now >= self.sweep_at {
            let are_left = self.stream.expire_partials();
            self.sweep_at = if are_left { asker.now + self.partial_lifetime() } else { Instant::NEVER };
            self.count_dropped(asker.outbox);
        }
        if asker.now < self.ask_at {
            return;
        }
        self.ask_at = Instant::NEVER;
        if self.history_end.is_none() || self.misses_data() {
            self.round_trip.on_timeout();
            self.answer(false, asker);
        }
    }

    fn reach(&self) -> (i64, usize) {
        if self.remote.is_ours { OUR_REACH } else { STANDARD_REACH }
    }

    /// Acknowledges what has been handed on, and asks for what is missing.
    fn answer(&mut self, is_final: bool, asker: &mut Asker<'_>) {
        let wanted = self.stream.wanted(self.announced, self.reach().0);
        self.round_trip.forget_below(wanted.start);
        let new = wanted.start.max(self.unasked_from).min(wanted.end)..wanted.end;
        let partial = || self.stream.missing_fragments(new.clone(), u32::MAX).next().map(|(sequence, _)| sequence);
        if let Some(sequence) = self.stream.missing(new.clone()).next().or_else(partial) {
            self.round_trip.time_change(sequence, asker.now);
        }
        self.unasked_from = self.unasked_from.max(wanted.end);

        let near_end = wanted.end.min(wanted.start + NumberSet::SPAN);
        let greets = self.remote.zero_greeting && self.history_end.is_none() && !is_final;
        let base = if greets { 0 } else { wanted.start };
        let (reader, writer) = (asker.reader.entity, self.remote.guid.entity);
        let first = AckNack {
            reader,
            writer,
            missing: NumberSet::new(base, self.stream.missing(wanted.start..near_end)),
            count: 0,
            is_final,
            echo: self.last_count.filter(|_| self.remote.is_ours),
            continues: false,
        };
        let further = NumberSet::covering(self.stream.missing(near_end..wanted.end)).map(|missing| AckNack {
            missing,
            is_final: true,
            continues: true,
            ..first
        });
        self.send(std::iter::once(first).chain(further), self.stream.missing_fragments(wanted, u32::MAX), asker);
        let is_waiting = self.history_end.is_none() || self.misses_data();
        // Our own writers repeat their heartbeats soon enough.
        let is_quick = self.round_trip.is_measured() && !self.remote.is_ours;
        let wait = self.round_trip.timeout_from(if is_quick { SHORTEST_RETRY } else { UNMEASURED_RETRY });
        self.ask_at = if is_waiting { asker.now + wait } else { Instant::NEVER };
    }

    fn send(
        &self,
        acknacks: impl Iterator<Item = AckNack>,
        fragments: impl Iterator<Item = (SequenceNumber, NumberSet)>,
        asker: &mut Asker<'_>,
    ) {
        let (reader, writer, mut requested) = (asker.reader.entity, self.remote.guid.entity, 0);
        // What finds no room is asked again.
        Packer::send(asker.outbox, asker.reader.prefix, self.remote.route, |packer| {
            for acknack in acknacks {
                requested += acknack.missing.count();
                AckNack { count: asker.next_count(), ..acknack }.emit(&mut packer.room_for(AckNack::MAX_LEN));
            }
            for (sequence, missing) in fragments.take(self.reach().1) {
                requested += missing.count();
                NackFrag { reader, writer, sequence, missing, count: asker.next_count() }
                    .emit(&mut packer.room_for(NackFrag::MAX_LEN));
            }
        });
        if requested > 0 && !writer.is_builtin() {
            asker.outbox.counters().requested.add(requested);
        }
    }
}
