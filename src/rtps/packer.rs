//! Packs submessages into datagrams that fit the path, and datagrams into trains that leave in one call.

use std::io::IoSlice;
use std::net::SocketAddr;
use std::ops::Range;

use smallvec::SmallVec;

use super::GuidPrefix;
use super::wire::{ByteOrder, Emitter, HEADER_LEN};
use crate::payload::{Payload, PayloadBuffer};
use crate::statistics::Counters;

/// The largest datagram that Fast DDS receives. It also bounds a train.
pub(crate) const MAX_DATAGRAM: usize = 65_500;
/// Linux's limit on the segments of one call.
const MAX_TRAIN: usize = 64;
/// Below this, copying a payload costs less than gathering it.
const GATHER_FROM: usize = 1200;

/// Where the protocol's datagrams go.
pub(crate) trait Outbox {
    /// Sends the concatenation of `parts`, cut into datagrams of `segment` bytes, the last of which may be shorter.
    /// Never blocks: false means that there is no room now and that the caller may try again.
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> bool;

    /// Where the protocol counts what it drops, refuses and repairs.
    fn counters(&self) -> &Counters;

    /// Numbers a heartbeat of the liveliness writer. Probes go out in its name too, and all must count upwards.
    fn next_liveliness_count(&self) -> u32;

    /// Whether `payload` can travel to `to` beside a datagram, with no copy.
    fn can_attach(&self, _to: SocketAddr, _payload: &Payload) -> bool {
        false
    }

    /// Like [`Self::send`], with the payload of the one DATA among `parts` that has none.
    fn send_attached(&self, _to: SocketAddr, _parts: &[IoSlice<'_>], _segment: usize, _payload: &Payload) -> bool {
        true
    }
}

/// The way to a remote endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub participant: GuidPrefix,
    /// Its IP address is unspecified, and nothing leaves, while the participant has yet to answer.
    pub address: SocketAddr,
    pub max_datagram: usize,
    /// How many bytes the far socket can take at once.
    pub burst: usize,
}

impl Route {
    /// Takes the address of `new`. Once anything may have arrived the size of a datagram stays, since the fragments
    /// of a sample are numbered by it.
    pub(super) fn follow(&mut self, new: Self) {
        let max_datagram = if self.address.ip().is_unspecified() { new.max_datagram } else { self.max_datagram };
        *self = Self { max_datagram, ..new };
    }

    /// The room for submessages in one datagram.
    pub(super) fn capacity(&self) -> usize {
        self.max_datagram - HEADER_LEN - Emitter::DESTINATION_LEN
    }
}

/// Datagrams for which the outbox had no room.
#[derive(Debug)]
pub(super) struct Unsent {
    bytes: Vec<u8>,
    segment: usize,
    attachment: Option<Payload>,
    to: SocketAddr,
}

#[inline]
fn send(outbox: &dyn Outbox, route: &Route, parts: &[IoSlice<'_>], segment: usize, attached: Option<&Payload>) -> bool {
    match attached {
        None => outbox.send(route.address, parts, segment),
        Some(payload) => outbox.send_attached(route.address, parts, segment, payload),
    }
}

impl Unsent {
    pub(super) fn retry(&self, outbox: &dyn Outbox, route: &Route) -> bool {
        // The peer's address may have changed since, but not a group's, nor a port.
        let ip = if self.to.ip().is_multicast() { self.to.ip() } else { route.address.ip() };
        let route = Route { address: SocketAddr::new(ip, self.to.port()), ..*route };
        send(outbox, &route, &[IoSlice::new(&self.bytes)], self.segment, self.attachment.as_ref())
    }
}

/// Part of a payload that goes between the packer's own bytes.
struct Splice {
    at: usize,
    payload: Payload,
    range: Range<usize>,
}

/// A position in what has been packed.
#[derive(Clone, Copy, Default)]
struct Mark {
    bytes: usize,
    splices: usize,
    /// Bytes on the wire, splices included.
    wire: usize,
}

pub(super) struct Packer<'a> {
    outbox: &'a dyn Outbox,
    source: GuidPrefix,
    route: Route,
    buffer: &'a mut Vec<u8>,
    splices: SmallVec<[Splice; 2]>,
    spliced: usize,
    /// The finished datagrams of `segment` bytes each lie between `train` and `datagram`; the open one follows.
    train: Mark,
    datagram: Mark,
    segment: usize,
    sent: usize,
    unsent: Vec<Unsent>,
    /// That of the open datagram.
    attachment: Option<Payload>,
    /// The size of all that have been attached.
    pub attached: usize,
}

impl Packer<'_> {
    /// Sends what `fill` packs, and returns whatever found no room.
    pub(super) fn send(
        outbox: &dyn Outbox,
        source: GuidPrefix,
        route: Route,
        fill: impl FnOnce(&mut Packer<'_>),
    ) -> Vec<Unsent> {
        let mut buffer = PayloadBuffer::with_capacity(MAX_DATAGRAM);
        let (train, datagram) = Default::default();
        let (splices, unsent) = Default::default();
        let mut packer = Packer {
            outbox,
            source,
            route,
            buffer: &mut buffer,
            splices,
            spliced: 0,
            train,
            datagram,
            segment: 0,
            sent: 0,
            unsent,
            attachment: None,
            attached: 0,
        };
        fill(&mut packer);
        packer.close_datagram();
        packer.send_train(None);
        packer.unsent
    }

    /// The bytes packed so far, sent or not.
    pub(super) fn len(&self) -> usize {
        self.sent + self.end().wire
    }

    /// Whether the outbox has run out of room.
    pub(super) fn is_blocked(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// A place to write at most `len` bytes, splices included, within one datagram.
    #[inline]
    pub(super) fn room_for(&mut self, len: usize) -> Emitter<'_> {
        let used = self.end().wire - self.datagram.wire;
        if used == 0 || used + len > self.route.max_datagram {
            self.open_datagram();
        }
        Emitter::new(self.buffer, ByteOrder::Little)
    }

    /// Like [`Self::room_for`], in a datagram that has `payload` attached, if the route can carry it so.
    #[inline]
    pub(super) fn room_attaching(&mut self, len: usize, payload: &Payload) -> Option<Emitter<'_>> {
        if !payload.is_held() || !self.outbox.can_attach(self.route.address, payload) {
            return None;
        }
        if self.attachment.is_some() {
            self.open_datagram();
        }
        self.room_for(len);
        (self.attachment, self.attached) = (Some(payload.clone()), self.attached + payload.len());
        Some(Emitter::new(self.buffer, ByteOrder::Little))
    }

    /// Adds the part of `payload` that the submessage just written announced, and its padding.
    #[inline]
    pub(super) fn payload(&mut self, payload: &Payload, range: Range<usize>) {
        let len = range.len();
        if len < GATHER_FROM {
            self.buffer.extend_from_slice(&payload[range]);
        } else {
            self.splices.push(Splice { at: self.buffer.len(), payload: payload.clone(), range });
            self.spliced += len;
        }
        Emitter::new(self.buffer, ByteOrder::Little).pad_after(len);
    }

    #[inline]
    fn end(&self) -> Mark {
        Mark { bytes: self.buffer.len(), splices: self.splices.len(), wire: self.buffer.len() + self.spliced }
    }

    fn open_datagram(&mut self) {
        self.close_datagram();
        let mut out = Emitter::new(self.buffer, ByteOrder::Little);
        out.header(self.source);
        if self.route.participant != GuidPrefix::UNKNOWN {
            out.destination(self.route.participant);
        }
    }

    fn close_datagram(&mut self) {
        let len = self.end().wire - self.datagram.wire;
        if len == 0 {
            return;
        }
        if len > self.segment {
            self.send_train(None);
            self.segment = len;
        }
        self.datagram = self.end();
        let train_len = self.datagram.wire - self.train.wire;
        let is_full = train_len + self.route.max_datagram > MAX_DATAGRAM || train_len >= MAX_TRAIN * len;
        let attachment = self.attachment.take();
        if len < self.segment || is_full || attachment.is_some() {
            self.send_train(attachment);
            self.sent += self.datagram.wire;
            self.buffer.clear();
            self.splices.clear();
            (self.spliced, self.segment, self.train, self.datagram) = Default::default();
        }
    }

    fn send_train(&mut self, attachment: Option<Payload>) {
        let (from, to) = (self.train, self.datagram);
        if from.wire == to.wire {
            return;
        }
        self.train = to;
        let mut parts = SmallVec::<[IoSlice<'_>; 2 * MAX_TRAIN]>::new();
        let mut next = from.bytes;
        for splice in &self.splices[from.splices..to.splices] {
            parts.push(IoSlice::new(&self.buffer[next..splice.at]));
            parts.push(IoSlice::new(&splice.payload[splice.range.clone()]));
            next = splice.at;
        }
        parts.push(IoSlice::new(&self.buffer[next..to.bytes]));
        if self.is_blocked() || !send(self.outbox, &self.route, &parts, self.segment, attachment.as_ref()) {
            let bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
            self.unsent.push(Unsent { bytes, segment: self.segment, attachment, to: self.route.address });
        }
    }
}
