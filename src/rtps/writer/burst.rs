//! One turn of sending on a link: changes, fragments and gaps, up to an allowance of bytes.

use std::ops::Range;

use super::Entry;
use crate::rtps::packer::Packer;
use crate::rtps::wire::{Emitter, Fragments, Gap, Heartbeat, NumberSet};
use crate::rtps::{EntityId, Route, SequenceNumber};

pub(super) struct Burst<'a, 'p> {
    pub packer: &'a mut Packer<'p>,
    writer: EntityId,
    /// The room in one datagram.
    capacity: usize,
    allowance: usize,
    wants_variant: bool,
    /// How many changes and fragments it has packed.
    pub pieces: u64,
}

impl<'a, 'p> Burst<'a, 'p> {
    #[inline]
    pub(super) fn new(
        packer: &'a mut Packer<'p>,
        writer: EntityId,
        route: &Route,
        allowance: usize,
        wants_variant: bool,
    ) -> Self {
        Self { packer, writer, capacity: route.capacity(), allowance, wants_variant, pieces: 0 }
    }

    /// Whether `entry` is more than a datagram holds.
    #[inline]
    pub(super) fn is_large(&self, entry: &Entry) -> bool {
        entry.change.payload.size() > self.capacity
    }

    #[inline]
    pub(super) fn is_spent(&self) -> bool {
        self.packer.len() >= self.allowance || self.packer.is_blocked()
    }

    /// Packs `entry`, or the `wanted` fragments of it if it is large. Returns those left when the allowance ran out.
    #[inline]
    pub(super) fn change(&mut self, reader: EntityId, entry: &Entry, wanted: Range<u32>) -> Range<u32> {
        let (change, payload) = (&entry.change, entry.payload(self.wants_variant));
        let head = Emitter::TIME_LEN + Emitter::head_room(change);
        if let Some(mut out) = self.packer.room_attaching(head, payload) {
            out.source_time(change.source_time);
            out.attached_data(reader, self.writer, change);
            self.pieces += 1;
            return wanted.end..wanted.end;
        }
        // Leaves room for the heartbeat that rides on the last fragment.
        let fragment_size = (self.capacity - head - Heartbeat::LEN) & !3;
        if payload.len() <= fragment_size {
            // Otherwise one NACK_FRAG could have it sent 256 times.
            if wanted.start > 1 {
                return wanted.end..wanted.end;
            }
            self.pieces += 1;
            let mut out = self.packer.room_for(head + payload.len().next_multiple_of(4));
            out.source_time(change.source_time);
            out.data_head(reader, self.writer, change, payload.len());
            self.packer.payload(payload, 0..payload.len());
            return wanted.end..wanted.end;
        }
        let fragments = Fragments { sample_size: payload.len(), fragment_size };
        for number in wanted.start..wanted.end.min(fragments.count() + 1) {
            if self.is_spent() {
                return number..wanted.end;
            }
            self.pieces += 1;
            let bytes = fragments.bytes_of(number);
            let mut out = self.packer.room_for(head + bytes.len().next_multiple_of(4));
            out.source_time(change.source_time);
            out.fragment_head(reader, self.writer, change, fragments, number);
            self.packer.payload(payload, bytes);
        }
        wanted.end..wanted.end
    }

    pub(super) fn gap(&mut self, reader: EntityId, skipped: Range<SequenceNumber>) {
        let gap = Gap { reader, writer: self.writer, start: skipped.start, further: NumberSet::empty(skipped.end) };
        gap.emit(&mut self.packer.room_for(Gap::MAX_LEN));
    }

    pub(super) fn heartbeat(&mut self, heartbeat: &Heartbeat) {
        heartbeat.emit(&mut self.packer.room_for(Heartbeat::LEN));
    }
}
