//! The stateful reader, best-effort and reliable (RTPS 2.5, 8.4.12).

mod assembly;
mod budget;
mod range_set;
mod stream;
mod writer_proxy;

use std::collections::VecDeque;

pub(crate) use budget::Budget;
pub(crate) use writer_proxy::RemoteWriter;

use super::wire::{Malformed, Run, Submessage};
use super::{Change, Guid, Outbox, SequenceNumber};
use crate::table::Table;
use crate::time::{Instant, Timestamp};
use writer_proxy::{Asker, WriterProxy};

/// The writers that were lost most recently, each with its last change that was handed on.
#[derive(Debug, Default)]
struct Departures(VecDeque<(Guid, SequenceNumber)>);

impl Departures {
    const REMEMBERED: usize = 256;

    fn note(&mut self, proxy: &WriterProxy) {
        if let Some(delivered) = proxy.resumes_after() {
            self.0.truncate(Self::REMEMBERED - 1);
            self.0.push_front((proxy.guid(), delivered));
        }
    }

    fn take(&mut self, writer: Guid) -> SequenceNumber {
        let index = self.0.iter().position(|(known, _)| *known == writer);
        index.and_then(|index| self.0.remove(index)).map_or(0, |(_, delivered)| delivered)
    }
}

/// Takes each writer's changes, in order and once each.
pub(crate) trait Sink {
    /// Takes what it wants out of `change`, or leaves it whole and gives false if there is no room. A reliable reader
    /// then leaves it unacknowledged.
    fn offer(&mut self, writer: Guid, change: &mut Change) -> bool;

    /// Whether the sink would rather be emptied before it is offered more.
    fn is_crowded(&self) -> bool {
        false
    }

    /// `count` changes of `writer` will never arrive.
    fn lost(&mut self, writer: Guid, count: u64);

    /// `writer` has been removed, and all that it sent has been taken.
    fn ended(&mut self, writer: Guid);
}

/// Call [`Reader::transmit`] at [`Reader::deadline`], and [`Reader::resume`] when a sink that refused has room.
#[derive(Debug)]
pub(crate) struct Reader {
    guid: Guid,
    writers: Table<Guid, WriterProxy>,
    departures: Departures,
    /// Numbers our requests. It is not per writer, so that one which we forgot and found again still accepts them.
    request_count: u32,
    blocked: bool,
    deadline: Instant,
}

impl Reader {
    pub(crate) fn new(guid: Guid) -> Self {
        let (writers, departures) = Default::default();
        Self { guid, writers, departures, request_count: 0, blocked: false, deadline: Instant::NEVER }
    }

    /// Follows `writer`, and says whether that is new. One that comes back while its changes still wait goes on from them.
    /// [`Self::transmit_to`] then greets it.
    pub(crate) fn add_writer(&mut self, writer: RemoteWriter, now: Instant) -> bool {
        if let Some(known) = self.writers.get_mut(&writer.guid) {
            return known.rejoin(writer);
        }
        let delivered = self.departures.take(writer.guid);
        let proxy = WriterProxy::new(writer, delivered, now);
        self.writers.insert(proxy.guid(), proxy);
        true
    }

    /// Sends to `writer` by `route` from now on.
    pub(crate) fn reroute(&mut self, writer: Guid, route: super::Route) {
        self.writers.get_mut(&writer).into_iter().for_each(|proxy| proxy.route_mut().follow(route));
    }

    /// Forgets `writer`, as soon as the sink has taken what has arrived from it.
    pub(crate) fn remove_writer(&mut self, writer: Guid, sink: &mut impl Sink) {
        let Some(proxy) = self.writers.get_mut(&writer) else { return };
        proxy.depart(sink);
        if proxy.is_blocked() {
            self.blocked = true;
        } else {
            self.departures.note(proxy);
            self.writers.swap_remove(&writer);
            sink.ended(writer);
        }
    }

    /// Whether all that `writer` held at the time of the match has been handed on.
    pub(crate) fn has_history_of(&self, writer: Guid) -> bool {
        self.writers.get(&writer).is_none_or(WriterProxy::has_history)
    }

    /// Takes in a submessage from `writer`, and answers it if that is due.
    #[inline]
    pub(crate) fn receive(
        &mut self,
        writer: Guid,
        (submessage, source_time): (&Submessage<'_>, Option<Timestamp>),
        now: Instant,
        sink: &mut impl Sink,
        outbox: &dyn Outbox,
    ) -> Result<(), Malformed> {
        self.with_proxy(writer, now, outbox, |proxy, asker| proxy.receive(submessage, source_time, sink, asker))
    }

    /// Takes in the DATA submessages of `run`, which are all from `writer`, until the sink is crowded.
    #[inline]
    pub(crate) fn receive_run(
        &mut self,
        writer: Guid,
        run: &mut Run<'_, '_>,
        now: Instant,
        sink: &mut impl Sink,
        outbox: &dyn Outbox,
    ) -> Result<(), Malformed> {
        self.with_proxy(writer, now, outbox, |proxy, asker| {
            while !sink.is_crowded()
                && let Some((data, source_time)) = run.next()
            {
                proxy.receive(&Submessage::Data(data), source_time, sink, asker)?;
            }
            Ok(())
        })
    }

    #[inline]
    fn with_proxy(
        &mut self,
        writer: Guid,
        now: Instant,
        outbox: &dyn Outbox,
        receive: impl FnOnce(&mut WriterProxy, &mut Asker<'_>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let Some(proxy) = self.writers.get_mut(&writer) else { return Ok(()) };
        let outcome = receive(proxy, &mut Asker { reader: self.guid, count: &mut self.request_count, now, outbox });
        self.blocked |= proxy.is_blocked();
        self.deadline = self.deadline.min(proxy.ask_at());
        outcome
    }

    /// Whether changes are waiting for room in the sink.
    #[inline]
    pub(crate) fn is_blocked(&self) -> bool {
        self.blocked
    }

    /// Hands on the changes that were waiting for room.
    pub(crate) fn resume(&mut self, now: Instant, sink: &mut impl Sink, outbox: &dyn Outbox) {
        let mut asker = Asker { reader: self.guid, count: &mut self.request_count, now, outbox };
        self.blocked = false;
        self.writers.retain(|&writer, proxy| {
            if proxy.is_blocked() {
                proxy.resume(sink, &mut asker);
            }
            self.blocked |= proxy.is_blocked();
            self.deadline = self.deadline.min(proxy.ask_at());
            let ended = proxy.has_departed() && !proxy.is_blocked();
            if ended {
                self.departures.note(proxy);
                sink.ended(writer);
            }
            !ended
        });
    }

    /// Asks again of each writer that has left a question unanswered.
    pub(crate) fn transmit(&mut self, now: Instant, outbox: &dyn Outbox) {
        if now < self.deadline {
            return;
        }
        let mut asker = Asker { reader: self.guid, count: &mut self.request_count, now, outbox };
        self.deadline = Instant::NEVER;
        for proxy in self.writers.values_mut() {
            proxy.ask_if_due(&mut asker);
            self.deadline = self.deadline.min(proxy.ask_at());
        }
    }

    /// Like [`Self::transmit`] for one writer alone. Returns when to call it again.
    pub(crate) fn transmit_to(&mut self, writer: Guid, now: Instant, outbox: &dyn Outbox) -> Instant {
        let Some(proxy) = self.writers.get_mut(&writer) else { return Instant::NEVER };
        proxy.ask_if_due(&mut Asker { reader: self.guid, count: &mut self.request_count, now, outbox });
        self.deadline = self.deadline.min(proxy.ask_at());
        proxy.ask_at()
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }
}
