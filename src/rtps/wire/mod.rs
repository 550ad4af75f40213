//! The RTPS message format (RTPS 2.5, 9.4). Parsing borrows from the datagram and checks every length once.

mod control;
mod cursor;
mod data;
mod emitter;
mod inline_qos;
mod message;
mod number_set;
mod parameters;
#[cfg(test)]
mod tests;

pub(crate) use control::{AckNack, Gap, Heartbeat, HeartbeatFrag, NackFrag};
pub(crate) use cursor::{ByteOrder, Cursor, Malformed};
pub(crate) use data::{Data, DataFrag, Fragments};
pub(crate) use emitter::Emitter;
pub use message::VendorId;
pub(crate) use message::{HEADER_LEN, Interpreter, PROTOCOL_VERSION, Run, Submessage};
pub(crate) use number_set::NumberSet;
pub(crate) use parameters::ParameterList;

/// Submessage ids (9.4.5.1.1).
mod id {
    pub const PAD: u8 = 0x01;
    pub const ACKNACK: u8 = 0x06;
    pub const HEARTBEAT: u8 = 0x07;
    pub const GAP: u8 = 0x08;
    pub const INFO_TS: u8 = 0x09;
    pub const INFO_SRC: u8 = 0x0c;
    pub const INFO_REPLY_IP4: u8 = 0x0d;
    pub const INFO_DST: u8 = 0x0e;
    pub const INFO_REPLY: u8 = 0x0f;
    pub const NACK_FRAG: u8 = 0x12;
    pub const HEARTBEAT_FRAG: u8 = 0x13;
    pub const DATA: u8 = 0x15;
    pub const DATA_FRAG: u8 = 0x16;
    /// Ours, from the range that is left to vendors.
    pub const ECHO: u8 = 0xec;
}

const FLAG_LITTLE_ENDIAN: u8 = 0x01;
