//! Where the sockets of a private loopback group are.
//!
//! A group is an address `127.n.0.1` and a port that the system gave to its creator there. All members use that port,
//! and each has the standard port that it stands for in the last two bytes of its address.

use std::net::{Ipv4Addr, SocketAddrV4};

pub(crate) const VARIABLE: &str = "SPINDLE_LOOPBACK_GROUP";
pub(crate) const ADVICE: &str = "use the value that `LoopbackGroup` gives";

/// The address of a new group. `lot` keeps it apart from the stragglers of an earlier one that had the same port.
pub(crate) fn anchor(lot: u8) -> Ipv4Addr {
    Ipv4Addr::new(127, 1 + lot % 254, 0, 1)
}

pub(crate) fn is_valid(group: SocketAddrV4) -> bool {
    matches!(group.ip().octets(), [127, 1..=254, 0, 1]) && group.port() != 0
}

/// The socket that stands for `port` in `group`.
pub(crate) fn member(group: SocketAddrV4, port: u16) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::from_bits(group.ip().to_bits() & !0xffff | u32::from(port)), group.port())
}
