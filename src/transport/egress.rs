//! The sockets that a participant's datagrams leave by.

use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use socket2::Socket;

use super::{group, socket};

#[derive(Debug)]
pub(super) struct Egress {
    unicast: Socket,
    /// A socket for each interface that carries multicast, since the interface is a setting of the socket.
    multicast: Vec<Socket>,
    loopback_group: Option<SocketAddrV4>,
}

impl Egress {
    /// Sends from `ip`, and to groups through each of `multicast`.
    pub(super) fn open(ip: Ipv4Addr, multicast: Vec<Socket>) -> io::Result<Self> {
        Ok(Self { unicast: socket::bind_sender(ip)?, multicast, loopback_group: None })
    }

    /// Sends through `socket`, to members of `loopback_group` only.
    pub(super) fn in_group(socket: Socket, loopback_group: SocketAddrV4) -> Self {
        Self { unicast: socket, multicast: Vec::new(), loopback_group: Some(loopback_group) }
    }

    /// Sends `parts` as datagrams of `segment` bytes, without blocking.
    #[inline]
    pub(super) fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        if to.ip().is_multicast() {
            // One interface's failure does not keep the others from being tried.
            return self
                .multicast
                .iter()
                .map(|sender| socket::send(sender, to, parts, segment))
                .fold(Ok(()), Result::and);
        }
        let to = self.loopback_group.map_or(to, |group| group::member(group, to.port()).into());
        socket::send(&self.unicast, to, parts, segment)
    }
}

/// A socket that sends to multicast groups on `interface`.
pub(super) fn multicast_sender(interface: Ipv4Addr) -> io::Result<Socket> {
    let sender = socket::bind_sender(interface)?;
    sender.set_multicast_if_v4(&interface)?;
    sender.set_multicast_ttl_v4(1)?;
    Ok(sender)
}
