//! The submessages that carry changes: DATA and DATA_FRAG (RTPS 2.5, 9.4.5.4 and 9.4.5.5).

use std::ops::Range;

use super::{Cursor, Emitter, Malformed, ParameterList, id, inline_qos};
use crate::payload::Payload;
use crate::rtps::{Change, EntityId, SequenceNumber};
use crate::time::Timestamp;

const FLAG_INLINE_QOS: u8 = 0x02;
const FLAG_DATA: u8 = 0x04;
const FLAG_KEY: u8 = 0x08;
const FLAG_FRAGMENTED_KEY: u8 = 0x04;

/// The bytes between `octetsToInlineQos` and the inline QoS.
const DATA_FIELDS: u16 = 16;
const DATA_FRAG_FIELDS: u16 = 28;

/// A whole change, or the part of a [`DataFrag`] that is the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Data<'a> {
    pub reader: EntityId,
    pub writer: EntityId,
    pub sequence: SequenceNumber,
    pub payload: &'a [u8],
    key_only: bool,
    inline_qos: Option<ParameterList<'a>>,
    attachment: Option<&'a Payload>,
}

impl<'a> Data<'a> {
    #[inline(always)]
    pub(super) fn parse(flags: u8, body: Cursor<'a>) -> Result<Self, Malformed> {
        let (mut data, _) = Self::parse_shared(flags, body)?;
        match flags & (FLAG_DATA | FLAG_KEY) {
            0 => (data.payload, data.key_only) = (&[], true),
            FLAG_DATA => {}
            FLAG_KEY => data.key_only = true,
            _ => return Err(Malformed("a DATA claims to hold both a sample and a key")),
        }
        Ok(data)
    }

    /// Reads what both submessages have, and returns the fixed fields that are left.
    #[inline(always)]
    fn parse_shared(flags: u8, mut body: Cursor<'a>) -> Result<(Self, Cursor<'a>), Malformed> {
        let (_extra_flags, fields_len) = (body.u16()?, body.u16()?);
        let mut fields = body.section(fields_len.into())?;
        let (reader, writer, sequence) = (fields.entity()?, fields.entity()?, fields.sequence_from(1)?);
        let inline_qos = (flags & FLAG_INLINE_QOS != 0).then(|| ParameterList::parse(&mut body)).transpose()?;
        Ok((
            Self { reader, writer, sequence, payload: body.rest(), key_only: false, inline_qos, attachment: None },
            fields,
        ))
    }

    /// Takes the payload that came beside the datagram, if this is the DATA that claims a sample and has no bytes.
    #[inline]
    pub(crate) fn attach(&mut self, attachment: Option<&'a Payload>) {
        self.attachment = attachment.filter(|_| self.payload.is_empty() && !self.key_only);
    }

    /// The change, with the attached payload or a copy of its own.
    pub(crate) fn to_change(self, source_time: Option<Timestamp>) -> Result<Change, Malformed> {
        let mut change = Change::default();
        self.fill(source_time, &mut change).map(|()| change)
    }

    /// Makes that change in place, since moving one that was just written stalls the processor.
    #[inline(always)]
    pub(crate) fn fill(&self, source_time: Option<Timestamp>, change: &mut Change) -> Result<(), Malformed> {
        change.payload = self.attachment.map_or_else(|| Payload::copy_of(self.payload), Payload::clone);
        self.describe(source_time, change)
    }

    /// Fills in all that this says of `change` but the payload.
    #[inline]
    pub(crate) fn describe(&self, source_time: Option<Timestamp>, change: &mut Change) -> Result<(), Malformed> {
        change.sequence = self.sequence;
        change.key_only = self.key_only;
        change.source_time = change.source_time.or(source_time);
        self.inline_qos.map_or(Ok(()), |list| inline_qos::read(list, change))
    }
}

/// Consecutive fragments of a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DataFrag<'a> {
    /// Its payload is exactly the bytes of the fragments.
    pub data: Data<'a>,
    pub fragments: Fragments,
    /// Where in the sample the payload belongs.
    pub offset: usize,
}

/// How a sample is cut up. Fragments are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fragments {
    pub sample_size: usize,
    pub fragment_size: usize,
}

impl Fragments {
    pub(crate) fn count(self) -> u32 {
        self.sample_size.div_ceil(self.fragment_size) as u32
    }

    /// The number of the fragment that holds the byte at `offset`.
    pub(crate) fn number_at(self, offset: usize) -> u32 {
        (offset / self.fragment_size) as u32 + 1
    }

    pub(crate) fn bytes_of(self, number: u32) -> Range<usize> {
        let start = (number as usize - 1) * self.fragment_size;
        start..self.sample_size.min(start + self.fragment_size)
    }
}

impl<'a> DataFrag<'a> {
    pub(super) fn parse(flags: u8, body: Cursor<'a>) -> Result<Self, Malformed> {
        let (mut data, mut fields) = Data::parse_shared(flags, body)?;
        let (first, count, fragment_size) = (fields.u32()?, fields.u16()?, fields.u16()?);
        let fragments = Fragments { sample_size: fields.u32()? as usize, fragment_size: fragment_size.into() };
        if first == 0 || count == 0 || fragment_size == 0 {
            return Err(Malformed("a fragment's number, count or size is zero"));
        }
        let last = first.checked_add(u32::from(count) - 1).filter(|&last| last <= fragments.count());
        let last = last.ok_or(Malformed("a fragment lies outside its sample"))?;
        let offset = fragments.bytes_of(first).start;
        data.payload =
            data.payload.get(..fragments.bytes_of(last).end - offset).ok_or(Malformed("a fragment is cut short"))?;
        data.key_only = flags & FLAG_FRAGMENTED_KEY != 0;
        Ok(Self { data, fragments, offset })
    }
}

impl Emitter<'_> {
    /// The most that [`Self::data_head`] or [`Self::fragment_head`] writes for `change`.
    #[inline]
    pub(crate) fn head_room(change: &Change) -> usize {
        if inline_qos::is_needed(change) { 36 + 160 } else { 36 }
    }

    /// Writes a DATA up to its payload of `len` bytes, which the caller adds and pads.
    #[inline]
    pub(crate) fn data_head(&mut self, reader: EntityId, writer: EntityId, change: &Change, len: usize) {
        let content = match (len, change.key_only) {
            (0, _) => 0,
            (_, true) => FLAG_KEY,
            (_, false) => FLAG_DATA,
        };
        self.whole_change(reader, writer, change, content, len);
    }

    /// Writes a DATA whose sample travels beside the datagram.
    pub(crate) fn attached_data(&mut self, reader: EntityId, writer: EntityId, change: &Change) {
        self.whole_change(reader, writer, change, FLAG_DATA, 0);
    }

    #[inline]
    fn whole_change(&mut self, reader: EntityId, writer: EntityId, change: &Change, content: u8, len: usize) {
        self.change_head(id::DATA, content, change, len, |out| {
            out.addressing(DATA_FIELDS, reader, writer, change.sequence);
        });
    }

    /// Writes a DATA_FRAG up to the bytes of fragment `number`, which the caller adds and pads.
    pub(crate) fn fragment_head(
        &mut self,
        reader: EntityId,
        writer: EntityId,
        change: &Change,
        fragments: Fragments,
        number: u32,
    ) {
        let content = if change.key_only { FLAG_FRAGMENTED_KEY } else { 0 };
        self.change_head(id::DATA_FRAG, content, change, fragments.bytes_of(number).len(), |out| {
            out.addressing(DATA_FRAG_FIELDS, reader, writer, change.sequence);
            out.u32(number).u16(1).u16(fragments.fragment_size as u16).u32(fragments.sample_size as u32);
        });
    }

    /// The fields that both submessages start with, in one write. The first is the unused extra flags.
    #[inline]
    fn addressing(&mut self, fields_len: u16, reader: EntityId, writer: EntityId, sequence: SequenceNumber) {
        let [a, b] = self.ordered_u16(fields_len);
        let (high, low) = (self.ordered_u32((sequence >> 32) as u32), self.ordered_u32(sequence as u32));
        self.words([[0, 0, a, b], reader.0.to_be_bytes(), writer.0.to_be_bytes(), high, low]);
    }

    #[inline]
    fn change_head(&mut self, id: u8, content: u8, change: &Change, len: usize, fields: impl FnOnce(&mut Self)) {
        let has_qos = inline_qos::is_needed(change);
        let flags = if has_qos { content | FLAG_INLINE_QOS } else { content };
        self.submessage(id, flags, len.next_multiple_of(4), |out| {
            fields(out);
            if has_qos {
                inline_qos::emit(change, out);
            }
        });
    }
}
