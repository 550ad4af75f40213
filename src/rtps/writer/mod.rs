//! The stateful writer, best-effort and reliable (RTPS 2.5, 8.4.9).

mod batch;
mod burst;
mod by_peer;
mod history;
mod link;
mod links;
mod multicast;
mod pacer;
mod reader_proxy;
mod repairs;
mod reprieve;
mod reroute;

pub(crate) use batch::WaitMark;
pub(crate) use history::{Entry, History, Retention, Tailoring, Variant};
pub(crate) use reader_proxy::RemoteReader;

use super::packer::Packer;
use super::wire::{Heartbeat, Submessage};
use super::{EntityId, Guid, GuidPrefix, Outbox, SequenceNumber};
use crate::time::Instant;
use batch::Batch;
use link::Turn;
use links::Links;
use reader_proxy::ReaderProxy;
use repairs::WHOLE;

/// Calls that change the state send nothing: follow them with [`Writer::transmit`], and call that again at
/// [`Writer::deadline`].
#[derive(Debug)]
pub(crate) struct Writer {
    guid: Guid,
    history: History,
    links: Links,
    batch: Batch,
    /// Changes after this one wait in the batch.
    released: SequenceNumber,
    /// The first change that a reader in this participant has yet to take in.
    held_from: SequenceNumber,
    heartbeat_count: u32,
    /// Whether any reader has ever listened on a group.
    may_multicast: bool,
}

impl Writer {
    pub(crate) fn new(guid: Guid, retention: Retention) -> Self {
        let (history, batch) = (History::new(retention), Batch::default());
        Self {
            guid,
            history,
            links: Links::default(),
            batch,
            released: 0,
            held_from: SequenceNumber::MAX,
            heartbeat_count: 0,
            may_multicast: false,
        }
    }

    #[inline]
    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    pub(crate) fn add_reader(&mut self, reader: &RemoteReader, now: Instant) {
        let unwritten = self.history.last() + 1;
        let wants_history = reader.durable && self.history.retention().durable;
        let start = if wants_history { self.history.first() } else { unwritten };
        self.may_multicast |= reader.group.is_some();
        self.links.serving(reader, unwritten).add(ReaderProxy::new(reader, start, now));
    }

    /// Queues the history that a best-effort `reader` is due, since it cannot ask. It must know this writer by now.
    pub(crate) fn offer_history(&mut self, reader: Guid) {
        let Some((link, index)) = self.links.find(reader) else { return };
        let link = &mut self.links[link];
        let proxy = &mut link.readers[index];
        let mut from = proxy.start;
        while proxy.durable
            && let Some(Entry { change, .. }) = self.history.next_from(from)
            && change.sequence < link.next
        {
            proxy.repairs.request(change.sequence, WHOLE);
            from = change.sequence + 1;
        }
    }

    pub(crate) fn remove_reader(&mut self, reader: Guid) {
        self.links.remove(reader);
    }

    /// Whether `reader` is matched and, if it is reliable, has shown that it knows this writer.
    pub(crate) fn is_confirmed_by(&self, reader: Guid) -> bool {
        self.links.find(reader).is_some_and(|(link, index)| self.links[link].readers[index].confirmed)
    }

    /// Whether the reliable `reader` has the change `sequence`.
    pub(crate) fn is_acknowledged_by(&self, reader: Guid, sequence: SequenceNumber) -> bool {
        self.links.find(reader).is_some_and(|(link, index)| self.links[link].readers[index].acknowledged > sequence)
    }

    /// Drops each change for one reader only that this reader has, or has left without. Other readers then skip it by
    /// a GAP, so one that has stopped acknowledging cannot fill the history with what was never meant for it.
    pub(crate) fn drop_delivered_singles(&mut self) {
        let mut next = self.history.first();
        while let Some((sequence, only)) = self.history.next_from(next).map(|it| (it.change.sequence, it.only_reader()))
        {
            let delivered = |reader: Guid| match self.links.find(reader) {
                Some(_) => self.is_acknowledged_by(reader, sequence),
                None => reader.prefix != self.guid.prefix || sequence < self.held_from,
            };
            if only.is_some_and(delivered) {
                self.history.remove(sequence);
            }
            next = sequence + 1;
        }
    }

    /// Moves a change out of `entry` into the history, which must have room. `mark` tells a burst from separate writes.
    #[inline]
    pub(crate) fn write(&mut self, entry: &mut Entry, now: Instant, mark: WaitMark) -> SequenceNumber {
        let len = entry.change.payload.size();
        let sequence = self.history.push(entry);
        // A batch within the depth overwrites nothing unsent, and fits the cache of a reader like this writer.
        let Retention { depth, max_changes, .. } = *self.history.retention();
        let may_wait =
            !self.links.is_empty() && ((sequence - self.released) as usize) < depth.unwrap_or(max_changes / 4);
        if !(may_wait && self.batch.admit(len, now, mark)) {
            self.release_batch();
        }
        sequence
    }

    /// Whether a change that the local readers took at once would leave the history as soon as it came.
    #[inline]
    pub(crate) fn would_keep_nothing(&self) -> bool {
        self.links.is_empty() && self.history.is_empty() && !self.history.retention().durable
    }

    /// Uses up a number for such a change.
    #[inline]
    pub(crate) fn pass_over(&mut self) -> SequenceNumber {
        self.released = self.history.pass_over();
        self.released
    }

    /// Notes when a write returned, since the time spent sending is no pause in a burst.
    #[inline]
    pub(crate) fn write_ended(&mut self, now: Instant, mark: WaitMark) {
        self.batch.last_write = (now, mark);
    }

    /// Whether the latest changes are waiting for more to share their datagram.
    #[inline]
    pub(crate) fn is_batching(&self) -> bool {
        self.released < self.history.last()
    }

    #[inline]
    pub(crate) fn has_remote_readers(&self) -> bool {
        !self.links.is_empty()
    }

    #[inline]
    pub(crate) fn release_batch(&mut self) {
        self.released = self.history.last();
        self.batch.close();
    }

    /// Has everything written go out now, with a request to acknowledge it.
    pub(crate) fn request_acknowledgments(&mut self, now: Instant) {
        self.release_batch();
        for link in self.links.iter_mut() {
            link.hurry(&self.history, now);
        }
    }

    /// Drops changes from the start of the history, acknowledged or not, for as long as they are `expired`.
    pub(crate) fn drop_oldest_while(&mut self, expired: impl Fn(&Entry) -> bool) {
        while self.history.next_from(0).is_some_and(&expired) {
            self.history.remove(self.history.first());
        }
    }

    /// Keeps the changes from `sequence` on, as an unacknowledging reader would.
    #[inline]
    pub(crate) fn hold_from(&mut self, sequence: SequenceNumber) {
        self.held_from = sequence;
    }

    /// Whether every reader has every change up to `sequence`, or for best effort has been sent it.
    pub(crate) fn is_acknowledged(&self, sequence: SequenceNumber, now: Instant) -> bool {
        self.held_from > sequence && self.unacknowledged_up_to(sequence, now) == 0
    }

    /// How many of the changes up to `sequence` the remote readers still lack, added up over the links.
    pub(crate) fn unacknowledged_up_to(&self, sequence: SequenceNumber, now: Instant) -> SequenceNumber {
        self.links.iter().map(|link| (sequence + 1 - link.frontier(now)).max((!link.is_flushed()).into())).sum()
    }

    /// Counts of what has been sent to, and heard from, the other hosts that still lack something.
    pub(crate) fn exchanged(&self, now: Instant) -> [u64; 2] {
        let behind = self.links.iter().filter(|link| link.frontier(now) <= self.history.last());
        let each = behind.filter_map(|link| Some((link.pieces_sent, link.pacer.flow.as_ref()?.received())));
        each.fold([0, 0], |sum, (sent, heard)| [sum[0] + sent, sum[1] + u64::from(heard)])
    }

    #[inline]
    fn frontier(&self, now: Instant) -> SequenceNumber {
        self.links
            .iter()
            .map(|link| link.frontier(now))
            .fold(self.held_from.min(self.history.last() + 1), SequenceNumber::min)
    }

    /// Takes in an ACKNACK or NACK_FRAG from the participant `source`.
    pub(crate) fn receive(&mut self, source: GuidPrefix, submessage: &Submessage<'_>, now: Instant) {
        let Some((link, index)) = self.links.find(source.with(submessage.endpoints().0)) else { return };
        let link = &mut self.links[link];
        match submessage {
            _ if !link.readers[index].reliable => {}
            Submessage::AckNack(acknack) => link.on_acknack(index, acknack, now),
            Submessage::NackFrag(nack) => link.on_nack_frag(index, nack, now),
            _ => {}
        }
    }

    /// Sends what is due, and frees what nobody needs any more.
    #[inline]
    pub(crate) fn transmit(&mut self, now: Instant, outbox: &dyn Outbox) {
        if now >= self.batch.deadline() {
            self.release_batch();
        }
        let mut turn =
            Turn { writer: self.guid, history: &self.history, heartbeat_count: &mut self.heartbeat_count, now, outbox };
        if self.may_multicast {
            multicast::transmit(&mut self.links, &turn, self.released);
        }
        for link in self.links.iter_mut() {
            link.transmit(&mut turn, self.released);
        }
        self.history.settle(self.frontier(now));
    }

    /// Tells every reader that the application has asserted this writer's liveliness (8.7.2.2.3).
    pub(crate) fn assert_liveliness(&mut self, outbox: &dyn Outbox) {
        for link in self.links.iter() {
            self.heartbeat_count = self.heartbeat_count.wrapping_add(1);
            let first = self.history.first().min(link.frontier(Instant::ZERO));
            let heartbeat = Heartbeat {
                reader: EntityId::UNKNOWN,
                writer: self.guid.entity,
                first,
                last: first - 1,
                count: self.heartbeat_count,
                is_final: true,
                liveliness: true,
            };
            Packer::send(outbox, self.guid.prefix, link.route, |packer| {
                heartbeat.emit(&mut packer.room_for(Heartbeat::LEN))
            });
        }
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Instant {
        self.links.iter().map(|link| link.deadline(self.released)).fold(self.batch.deadline(), Instant::min)
    }
}
