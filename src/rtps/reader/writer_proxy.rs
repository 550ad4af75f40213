//! What a reader knows of one remote writer, and what it asks of it (RTPS 2.5, 8.4.10.4).

use std::sync::Arc;
use std::time::Duration;

use super::stream::Stream;
use super::{Budget, Sink};
use crate::rtps::packer::Packer;
use crate::rtps::wire::{AckNack, Heartbeat, Malformed, NackFrag, NumberSet, Submessage};
use crate::rtps::{Change, Guid, Outbox, Route, SequenceNumber};
use crate::time::{Instant, Timestamp};

/// The writer's heartbeats drive repair. Our own timer only covers for a writer that has gone quiet.
const FIRST_RETRY: Duration = Duration::from_millis(40);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// As many as fit in the smallest datagram beside the ACKNACK.
const MAX_NACK_FRAGS: usize = 16;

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
    retry_after: Duration,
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
            retry_after: FIRST_RETRY,
            departed: false,
            remote,
        }
    }

    pub(super) fn guid(&self) -> Guid {
        self.remote.guid
    }

    #[inline]
    pub(super) fn ask_at(&self) -> Instant {
        self.ask_at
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
        self.stream.set_available_from(self.announced + 1, sink);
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
                self.stream.on_change(&mut change, sink);
            }
            Submessage::DataFrag(frag) => self.stream.on_fragments(frag, source_time, sink)?,
            Submessage::Gap(gap) => {
                self.stream.skip(gap.start..gap.further.base());
                gap.further.iter().for_each(|sequence| self.stream.skip(sequence..sequence + 1));
                self.stream.advance(sink);
            }
            Submessage::Heartbeat(heartbeat) if self.remote.reliable => self.on_heartbeat(heartbeat, sink, asker),
            Submessage::HeartbeatFrag(sent) if self.remote.reliable => {
                let missing = self.stream.missing_fragments(sent.sequence..sent.sequence + 1, sent.last_fragment);
                self.send(None, missing, asker);
            }
            _ => {}
        }
        Ok(())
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
        self.retry_after = FIRST_RETRY;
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
        if asker.now < self.ask_at {
            return;
        }
        self.ask_at = Instant::NEVER;
        if self.history_end.is_none() || self.misses_data() {
            self.answer(false, asker);
            self.retry_after = LONGEST_RETRY.min(2 * self.retry_after);
        }
    }

    /// Acknowledges what has been handed on, and asks for what is missing.
    fn answer(&mut self, is_final: bool, asker: &mut Asker<'_>) {
        let next = self.stream.next();
        let partials = next..(self.announced + 1).min(next + NumberSet::SPAN);
        let fragments = self.stream.missing_fragments(partials, u32::MAX);
        let greets = self.remote.zero_greeting && self.history_end.is_none() && !is_final;
        let missing = if greets { NumberSet::empty(0) } else { self.stream.missing(self.announced) };
        self.send(Some((missing, is_final)), fragments, asker);
        let is_waiting = self.history_end.is_none() || self.misses_data();
        self.ask_at = if is_waiting { asker.now + self.retry_after } else { Instant::NEVER };
    }

    fn send(
        &self,
        changes: Option<(NumberSet, bool)>,
        fragments: impl Iterator<Item = (SequenceNumber, NumberSet)>,
        asker: &mut Asker<'_>,
    ) {
        let (reader, writer) = (asker.reader.entity, self.remote.guid.entity);
        Packer::send(asker.outbox, asker.reader.prefix, self.remote.route, |packer| {
            if let Some((missing, is_final)) = changes {
                AckNack { reader, writer, missing, count: asker.next_count(), is_final }
                    .emit(&mut packer.room_for(AckNack::MAX_LEN));
            }
            for (sequence, missing) in fragments.take(MAX_NACK_FRAGS) {
                NackFrag { reader, writer, sequence, missing, count: asker.next_count() }
                    .emit(&mut packer.room_for(NackFrag::MAX_LEN));
            }
        });
    }
}
