//! The submessages of the reliability protocol (RTPS 2.5, 8.3.8 for their validity and 9.4.5 for their layout).

use super::{Cursor, Emitter, Malformed, NumberSet, id};
use crate::rtps::{EntityId, SequenceNumber};

const FLAG_FINAL: u8 = 0x02;
const FLAG_LIVELINESS: u8 = 0x04;
const FLAG_CONTINUES: u8 = 0x02;

fn flag_if(condition: bool, flag: u8) -> u8 {
    if condition { flag } else { 0 }
}

/// A writer holds the changes `first..=last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heartbeat {
    pub reader: EntityId,
    pub writer: EntityId,
    pub first: SequenceNumber,
    pub last: SequenceNumber,
    pub count: u32,
    /// A reader that misses nothing need not answer.
    pub is_final: bool,
    /// The application has asserted the writer's liveliness.
    pub liveliness: bool,
}

impl Heartbeat {
    pub(crate) const LEN: usize = 32;

    pub(super) fn parse(flags: u8, mut body: Cursor<'_>) -> Result<Self, Malformed> {
        // Older stacks announce an empty history as 0..0.
        let (reader, writer, first) = (body.entity()?, body.entity()?, body.sequence_from(0)?.max(1));
        let (last, count) = (body.sequence_from(first - 1)?, body.u32()?);
        let (is_final, liveliness) = (flags & FLAG_FINAL != 0, flags & FLAG_LIVELINESS != 0);
        Ok(Self { reader, writer, first, last, count, is_final, liveliness })
    }

    pub(crate) fn emit(&self, out: &mut Emitter<'_>) {
        let flags = flag_if(self.is_final, FLAG_FINAL) | flag_if(self.liveliness, FLAG_LIVELINESS);
        out.submessage(id::HEARTBEAT, flags, 0, |out| {
            out.entity(self.reader).entity(self.writer).sequence(self.first).sequence(self.last).u32(self.count);
        });
    }
}

/// A writer has sent a change's fragments up to `last_fragment`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HeartbeatFrag {
    pub reader: EntityId,
    pub writer: EntityId,
    pub sequence: SequenceNumber,
    pub last_fragment: u32,
}

impl HeartbeatFrag {
    pub(super) fn parse(mut body: Cursor<'_>) -> Result<Self, Malformed> {
        let (reader, writer, sequence) = (body.entity()?, body.entity()?, body.sequence_from(1)?);
        let (last_fragment, _count) = (fragment_number(&mut body)?, body.u32()?);
        Ok(Self { reader, writer, sequence, last_fragment })
    }
}

/// A reader has every change below the base of `missing`, and wants the members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AckNack {
    pub reader: EntityId,
    pub writer: EntityId,
    pub missing: NumberSet,
    pub count: u32,
    /// The reader needs no heartbeat in return.
    pub is_final: bool,
    /// The count of the last heartbeat that the reader has seen.
    pub echo: Option<u32>,
    /// It asks for changes beyond the reach of the ACKNACK before it, and its base acknowledges nothing. It has an echo.
    pub continues: bool,
}

/// Our own submessage, which adds to the ACKNACK right after it. Only our own writers are sent one.
#[derive(Clone, Copy)]
pub(super) struct Echo {
    count: u32,
    continues: bool,
}

impl Echo {
    /// Another stack without a vendor id may mean something else by it, so what does not fit is no fault.
    pub(super) fn parse(flags: u8, mut body: Cursor<'_>) -> Option<Self> {
        let count = body.u32().ok().filter(|_| body.rest().is_empty())?;
        Some(Self { count, continues: flags & FLAG_CONTINUES != 0 })
    }
}

impl AckNack {
    pub(crate) const MAX_LEN: usize = 68;

    pub(super) fn parse(flags: u8, mut body: Cursor<'_>, echo: Option<Echo>) -> Result<Self, Malformed> {
        let (reader, writer) = (body.entity()?, body.entity()?);
        // Fast DDS greets a writer with base 0.
        let missing = NumberSet::parse_bitmap(body.sequence_from(0)?, &mut body)?;
        let (count, is_final) = (body.u32()?, flags & FLAG_FINAL != 0);
        let (echo, continues) = (echo.map(|echo| echo.count), echo.is_some_and(|echo| echo.continues));
        Ok(Self { reader, writer, missing, count, is_final, echo, continues })
    }

    pub(crate) fn emit(&self, out: &mut Emitter<'_>) {
        if let Some(count) = self.echo {
            out.submessage(id::ECHO, flag_if(self.continues, FLAG_CONTINUES), 0, |out| _ = out.u32(count));
        }
        out.submessage(id::ACKNACK, flag_if(self.is_final, FLAG_FINAL), 0, |out| {
            self.missing.emit_bitmap(out.entity(self.reader).entity(self.writer).sequence(self.missing.base()));
            out.u32(self.count);
        });
    }
}

/// A reader wants these fragments of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NackFrag {
    pub reader: EntityId,
    pub writer: EntityId,
    pub sequence: SequenceNumber,
    pub missing: NumberSet,
    pub count: u32,
}

impl NackFrag {
    pub(crate) const MAX_LEN: usize = 64;

    pub(super) fn parse(mut body: Cursor<'_>) -> Result<Self, Malformed> {
        let (reader, writer, sequence) = (body.entity()?, body.entity()?, body.sequence_from(1)?);
        let missing = NumberSet::parse_bitmap(fragment_number(&mut body)?.into(), &mut body)?;
        Ok(Self { reader, writer, sequence, missing, count: body.u32()? })
    }

    pub(crate) fn emit(&self, out: &mut Emitter<'_>) {
        out.submessage(id::NACK_FRAG, 0, 0, |out| {
            out.entity(self.reader).entity(self.writer).sequence(self.sequence).u32(self.missing.base() as u32);
            self.missing.emit_bitmap(out);
            out.u32(self.count);
        });
    }
}

/// The changes from `start` up to the base of `further`, and its members, are not for this reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gap {
    pub reader: EntityId,
    pub writer: EntityId,
    pub start: SequenceNumber,
    pub further: NumberSet,
}

impl Gap {
    pub(crate) const MAX_LEN: usize = 64;

    pub(super) fn parse(mut body: Cursor<'_>) -> Result<Self, Malformed> {
        let (reader, writer, start) = (body.entity()?, body.entity()?, body.sequence_from(1)?);
        let further = NumberSet::parse_bitmap(body.sequence_from(1)?, &mut body)?;
        // A base below the start is valid. The range is then empty, and only the members count.
        Ok(Self { reader, writer, start: start.min(further.base()), further })
    }

    pub(crate) fn emit(&self, out: &mut Emitter<'_>) {
        out.submessage(id::GAP, 0, 0, |out| {
            out.entity(self.reader).entity(self.writer).sequence(self.start).sequence(self.further.base());
            self.further.emit_bitmap(out);
        });
    }
}

fn fragment_number(body: &mut Cursor<'_>) -> Result<u32, Malformed> {
    Some(body.u32()?).filter(|&number| number != 0).ok_or(Malformed("fragment number zero"))
}
