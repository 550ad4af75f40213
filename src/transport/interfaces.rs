//! The system's list of network interfaces.

use std::io;
use std::net::UdpSocket;

use if_addrs::IfAddr;
use socket2::Socket;

use super::system;
use crate::rtps::discovery::{Interface, IpVersion, Subnet};

/// The addresses of one IP version. `socket` is any, to ask the system through.
pub(super) fn list(socket: &Socket, version: IpVersion) -> io::Result<Vec<Interface>> {
    let describe = |found: if_addrs::Interface| {
        let (address, prefix_len) = match &found.addr {
            IfAddr::V4(v4) => (found.ip(), v4.prefixlen),
            IfAddr::V6(v6) => (found.ip(), v6.prefixlen),
        };
        // A new IPv6 address is listed while the system still checks that it is unique, but cannot be bound yet.
        let is_ready = || address.is_ipv4() || UdpSocket::bind((address, 0)).is_ok();
        // An interface can vanish after it was listed.
        Some(Interface {
            index: found.index?,
            mtu: system::mtu(socket, &found).ok()?,
            subnet: Subnet { address, prefix_len },
            is_up: found.is_oper_up() && is_ready(),
            is_point_to_point: found.is_p2p(),
            // An address can have a label of its own, such as `eth0:1`.
            name: found.name.split(':').next()?.into(),
        })
    };
    let all = if_addrs::get_if_addrs()?.into_iter();
    Ok(all.filter(|found| IpVersion::of(found.ip()) == version).filter_map(describe).collect())
}
