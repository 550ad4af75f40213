//! A datagram: its header, and the state that carries from one submessage to the next (RTPS 2.5, 8.3.4).

use super::control::Echo;
use super::{
    AckNack, ByteOrder, Cursor, Data, DataFrag, Emitter, FLAG_LITTLE_ENDIAN, Gap, Heartbeat, HeartbeatFrag, Malformed,
    NackFrag, id,
};
use crate::rtps::{EntityId, GuidPrefix};
use crate::time::Timestamp;

pub(crate) const HEADER_LEN: usize = 20;
pub(crate) const PROTOCOL_VERSION: [u8; 2] = [2, 5];
const MAGIC: [u8; 4] = *b"RTPS";
const FLAG_INVALIDATE: u8 = 0x02;

/// Who made a DDS implementation, as the OMG numbers them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VendorId(pub [u8; 2]);

impl VendorId {
    /// The id of an implementation that has not been given one, such as Spindle.
    pub const UNKNOWN: Self = Self([0, 0]);
    /// eProsima Fast DDS.
    pub const FAST_DDS: Self = Self([0x01, 0x0f]);
    /// Eclipse Cyclone DDS.
    pub const CYCLONE: Self = Self([0x01, 0x10]);
}

/// A submessage between a writer and a reader.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Submessage<'a> {
    Data(Data<'a>),
    DataFrag(DataFrag<'a>),
    Heartbeat(Heartbeat),
    HeartbeatFrag(HeartbeatFrag),
    Gap(Gap),
    AckNack(AckNack),
    NackFrag(NackFrag),
}

impl Submessage<'_> {
    /// The reader, which may be unknown, and the writer.
    #[inline]
    pub(crate) fn endpoints(&self) -> (EntityId, EntityId) {
        match *self {
            Self::Data(Data { reader, writer, .. })
            | Self::DataFrag(DataFrag { data: Data { reader, writer, .. }, .. })
            | Self::Heartbeat(Heartbeat { reader, writer, .. })
            | Self::HeartbeatFrag(HeartbeatFrag { reader, writer, .. })
            | Self::Gap(Gap { reader, writer, .. })
            | Self::AckNack(AckNack { reader, writer, .. })
            | Self::NackFrag(NackFrag { reader, writer, .. }) => (reader, writer),
        }
    }

    #[inline]
    pub(crate) fn is_for_writer(&self) -> bool {
        matches!(self, Self::AckNack(_) | Self::NackFrag(_))
    }
}

/// A position in a datagram, and what the submessages so far have said. It borrows nothing, so work can pause.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interpreter {
    pub source: GuidPrefix,
    pub vendor: VendorId,
    pub timestamp: Option<Timestamp>,
    pub destination: GuidPrefix,
    offset: usize,
}

impl Interpreter {
    pub(crate) fn new(datagram: &[u8]) -> Result<Self, Malformed> {
        let mut header = Cursor::new(datagram, ByteOrder::Big);
        if header.array() != Ok(MAGIC) {
            return Err(Malformed("not an RTPS message"));
        }
        let (vendor, source) = read_source(&mut header)?;
        Ok(Self { source, vendor, timestamp: None, destination: GuidPrefix::UNKNOWN, offset: HEADER_LEN })
    }

    /// Whether the submessage just returned is meant for the participant `prefix`.
    #[inline]
    pub(crate) fn is_for(&self, prefix: GuidPrefix) -> bool {
        self.destination == prefix || self.destination == GuidPrefix::UNKNOWN
    }

    /// The next submessage of `datagram` that concerns an endpoint. After an error the rest is not to be read (8.3.4.1).
    #[inline]
    pub(crate) fn next<'a>(&mut self, datagram: &'a [u8]) -> Result<Option<Submessage<'a>>, Malformed> {
        let mut echo = None;
        while self.offset < datagram.len() {
            let (id, flags, mut body) = self.split_next(datagram)?;
            match id {
                id::DATA => return Ok(Some(Submessage::Data(Data::parse(flags, body)?))),
                id::DATA_FRAG => return Ok(Some(Submessage::DataFrag(DataFrag::parse(flags, body)?))),
                id::HEARTBEAT => return Ok(Some(Submessage::Heartbeat(Heartbeat::parse(flags, body)?))),
                id::HEARTBEAT_FRAG => return Ok(Some(Submessage::HeartbeatFrag(HeartbeatFrag::parse(body)?))),
                id::GAP => return Ok(Some(Submessage::Gap(Gap::parse(body)?))),
                id::ACKNACK => return Ok(Some(Submessage::AckNack(AckNack::parse(flags, body, echo)?))),
                id::ECHO if self.vendor == VendorId::UNKNOWN => echo = Echo::parse(flags, body),
                id::NACK_FRAG => return Ok(Some(Submessage::NackFrag(NackFrag::parse(body)?))),
                id::INFO_TS => self.timestamp = read_time(flags, body)?,
                id::INFO_DST => self.destination = body.prefix()?,
                id::INFO_SRC => {
                    let _unused = body.u32()?;
                    (self.vendor, self.source) = read_source(&mut body)?;
                    self.timestamp = None;
                }
                // Checked but not obeyed: replies go only to addresses that discovery has admitted.
                id::INFO_REPLY => _ = body.list(Cursor::locator)?,
                id::INFO_REPLY_IP4 => _ = body.bytes(8)?,
                // Padding, the header extension, and what vendors or later versions add.
                _ => {}
            }
        }
        Ok(None)
    }

    /// The DATA submessages that come next with the same endpoints as `first`, which is what a batch is made of.
    #[inline]
    pub(crate) fn run_after<'a>(&mut self, first: &Data<'_>, datagram: &'a [u8]) -> Run<'_, 'a> {
        Run { message: self, datagram, endpoints: (first.reader, first.writer) }
    }

    #[inline(always)]
    fn split_next<'a>(&mut self, datagram: &'a [u8]) -> Result<(u8, u8, Cursor<'a>), Malformed> {
        let &[id, flags, ref rest @ ..] = &datagram[self.offset..] else {
            return Err(Malformed("a submessage header is cut short"));
        };
        let order = if flags & FLAG_LITTLE_ENDIAN != 0 { ByteOrder::Little } else { ByteOrder::Big };
        let mut rest = Cursor::new(rest, order);
        let len = match rest.u16()? {
            // 9.4.5.1.3: zero means "to the end", except where an empty body is possible.
            0 if id != id::PAD && id != id::INFO_TS => rest.rest().len(),
            len => len.into(),
        };
        self.offset += 4 + len;
        Ok((id, flags, rest.section(len).map_err(|_| Malformed("a submessage is longer than its datagram"))?))
    }
}

/// See [`Interpreter::run_after`]. Whatever ends it, a fault included, is left for [`Interpreter::next`].
pub(crate) struct Run<'m, 'a> {
    message: &'m mut Interpreter,
    datagram: &'a [u8],
    endpoints: (EntityId, EntityId),
}

impl<'a> Iterator for Run<'_, 'a> {
    type Item = (Data<'a>, Option<Timestamp>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut ahead = *self.message;
        let (mut id, mut flags, mut body) = ahead.split_next(self.datagram).ok()?;
        if id == id::INFO_TS {
            ahead.timestamp = read_time(flags, body).ok()?;
            (id, flags, body) = ahead.split_next(self.datagram).ok()?;
        }
        let data = if id == id::DATA { Data::parse(flags, body).ok()? } else { return None };
        // One without bytes may have an attachment.
        if (data.reader, data.writer) != self.endpoints || data.payload.is_empty() {
            return None;
        }
        (self.message.offset, self.message.timestamp) = (ahead.offset, ahead.timestamp);
        Some((data, ahead.timestamp))
    }
}

#[inline]
fn read_time(flags: u8, mut body: Cursor<'_>) -> Result<Option<Timestamp>, Malformed> {
    if flags & FLAG_INVALIDATE != 0 { Ok(None) } else { body.timestamp() }
}

fn read_source(cursor: &mut Cursor<'_>) -> Result<(VendorId, GuidPrefix), Malformed> {
    let [major, _minor] = cursor.array()?;
    if major != PROTOCOL_VERSION[0] {
        return Err(Malformed("an RTPS version other than 2"));
    }
    Ok((VendorId(cursor.array()?), cursor.prefix()?))
}

impl Emitter<'_> {
    pub(crate) const DESTINATION_LEN: usize = 16;
    pub(crate) const TIME_LEN: usize = 12;

    pub(crate) fn header(&mut self, source: GuidPrefix) {
        self.bytes(&MAGIC).bytes(&PROTOCOL_VERSION).bytes(&VendorId::UNKNOWN.0).bytes(&source.0);
    }

    pub(crate) fn destination(&mut self, prefix: GuidPrefix) {
        self.submessage(id::INFO_DST, 0, 0, |out| _ = out.bytes(&prefix.0));
    }

    /// Sets the source time of the changes that follow.
    #[inline]
    pub(crate) fn source_time(&mut self, time: Option<Timestamp>) {
        match time {
            Some(time) => self.submessage(id::INFO_TS, 0, 0, |out| _ = out.timestamp(time)),
            None => self.submessage(id::INFO_TS, FLAG_INVALIDATE, 0, |_| {}),
        }
    }
}
