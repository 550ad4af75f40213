//! Parameter lists, which carry inline QoS and discovery data (RTPS 2.5, 9.4.2.11).

use super::{ByteOrder, Cursor, Emitter, Malformed};

const SENTINEL: u16 = 0x0001;
const MUST_UNDERSTAND: u16 = 0x4000;

const PL_CDR_BE: u8 = 0x02;
const PL_CDR_LE: u8 = 0x03;

/// The entries of a list whose lengths and terminator have been checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ParameterList<'a>(Cursor<'a>);

impl<'a> ParameterList<'a> {
    /// Reads the list at `cursor` and leaves it after the terminator.
    pub(super) fn parse(cursor: &mut Cursor<'a>) -> Result<Self, Malformed> {
        let list = Self(*cursor);
        while next_entry(cursor)?.is_some() {}
        Ok(list)
    }

    /// Reads a payload that is one list.
    pub(crate) fn from_payload(payload: &'a [u8]) -> Result<Self, Malformed> {
        match payload {
            [0, PL_CDR_BE, _, _, body @ ..] => Self::parse(&mut Cursor::new(body, ByteOrder::Big)),
            [0, PL_CDR_LE, _, _, body @ ..] => Self::parse(&mut Cursor::new(body, ByteOrder::Little)),
            _ => Err(Malformed("discovery data is not a parameter list")),
        }
    }

    /// A payload that is the list which `entries` writes.
    pub(crate) fn to_payload(entries: impl FnOnce(&mut Emitter<'_>)) -> Vec<u8> {
        let mut payload = vec![0, PL_CDR_LE, 0, 0];
        let mut out = Emitter::new(&mut payload, ByteOrder::Little);
        entries(&mut out);
        out.sentinel();
        payload
    }

    /// Passes over a parameter that we do not know, unless its sender forbids that (table 9.6). A vendor's own can too.
    pub(crate) fn skip_unknown(id: u16) -> Result<(), Malformed> {
        if id & MUST_UNDERSTAND != 0 {
            return Err(Malformed("an unknown parameter must be understood"));
        }
        Ok(())
    }
}

impl<'a> Iterator for ParameterList<'a> {
    type Item = (u16, Cursor<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        next_entry(&mut self.0).ok().flatten()
    }
}

fn next_entry<'a>(cursor: &mut Cursor<'a>) -> Result<Option<(u16, Cursor<'a>)>, Malformed> {
    match (cursor.u16()?, cursor.u16()?) {
        (SENTINEL, _) => Ok(None),
        (id, len) => Ok(Some((id, cursor.section(len.into())?))),
    }
}

impl Emitter<'_> {
    pub(crate) fn parameter(&mut self, id: u16, value: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.u16(id).with_length(0, |out| _ = value(out))
    }

    pub(super) fn sentinel(&mut self) {
        self.u16(SENTINEL).u16(0);
    }
}
