//! The sockets that a participant's datagrams leave by.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr, SocketAddrV4};

use socket2::Socket;

use super::{group, multicast, socket};

#[derive(Debug)]
pub(super) struct Egress {
    unicast: Socket,
    pub multicast: multicast::Senders,
    loopback_group: Option<SocketAddrV4>,
}

impl Egress {
    /// Sends unicast from `ip`.
    pub(super) fn open(ip: IpAddr) -> io::Result<Self> {
        Ok(Self { unicast: socket::bind_sender(ip)?, multicast: Default::default(), loopback_group: None })
    }

    /// Sends through `socket`, to members of `loopback_group` only.
    pub(super) fn in_group(socket: Socket, loopback_group: SocketAddrV4) -> Self {
        Self { unicast: socket, multicast: Default::default(), loopback_group: Some(loopback_group) }
    }

    /// Sends `parts` as datagrams of `segment` bytes, without blocking.
    #[inline]
    pub(super) fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        if to.ip().is_multicast() {
            return self.multicast.send(to, parts, segment);
        }
        let to = self.loopback_group.map_or(to, |group| group::member(group, to.port()).into());
        socket::send(&self.unicast, to, parts, segment)
    }
}
