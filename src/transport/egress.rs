//! The sockets that a participant's datagrams leave by.
//!
//! A datagram counts against its socket's buffer until it is on the wire. So each other host has a socket of its own,
//! and one that is slow, or gone and not answering ARP, fills only that.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr, SocketAddrV4};
use std::sync::OnceLock;

use socket2::Socket;

use super::multicast::Senders;
use super::{group, socket};
use crate::rtps::discovery::Network;

/// Further hosts share these.
const HOST_SOCKETS: usize = 64;

#[derive(Debug)]
pub(super) struct Egress {
    /// For this host, and for another if the system has no socket left.
    local: Socket,
    /// A hash table that only grows, so that a send takes no lock.
    hosts: [OnceLock<(IpAddr, Option<Socket>)>; HOST_SOCKETS],
    source: IpAddr,
    buffer: usize,
    announcements: Senders,
    samples: Senders,
    data_group: Option<SocketAddr>,
    loopback_group: Option<SocketAddrV4>,
}

impl Egress {
    /// Sends unicast from `ip`.
    pub(super) fn open(ip: IpAddr, network: &Network) -> io::Result<Self> {
        Ok(Self::new(socket::bind_sender(ip, network.wanted_buffer)?, ip, network))
    }

    /// Sends through `socket`, to members of `loopback_group` only.
    pub(super) fn in_group(socket: Socket, loopback_group: SocketAddrV4, network: &Network) -> Self {
        Self { loopback_group: Some(loopback_group), ..Self::new(socket, (*loopback_group.ip()).into(), network) }
    }

    fn new(local: Socket, source: IpAddr, network: &Network) -> Self {
        Self {
            local,
            hosts: [const { OnceLock::new() }; HOST_SOCKETS],
            source,
            buffer: network.wanted_buffer,
            announcements: Senders::new(true),
            samples: Senders::new(false),
            data_group: network.data_group(),
            loopback_group: None,
        }
    }

    /// Sends multicast on the interfaces that `network` has for that.
    pub(super) fn follow(&self, network: &Network) {
        self.announcements.follow(network);
        if self.data_group.is_some() {
            self.samples.follow(network);
        }
    }

    /// Sends `parts` as datagrams of `segment` bytes, without blocking.
    #[inline]
    pub(super) fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        if to.ip().is_multicast() {
            let senders = if Some(to) == self.data_group { &self.samples } else { &self.announcements };
            return senders.send(to, parts, segment);
        }
        let to = self.loopback_group.map_or(to, |group| group::member(group, to.port()).into());
        let own = if to.ip().is_loopback() { None } else { self.socket_for(to.ip()) };
        socket::send(own.unwrap_or(&self.local), to, parts, segment)
    }

    fn socket_for(&self, host: IpAddr) -> Option<&Socket> {
        let home = match host {
            IpAddr::V4(ip) => ip.to_bits() as usize,
            IpAddr::V6(ip) => ip.to_bits() as usize,
        };
        let open = || (host, socket::bind_sender(self.source, self.buffer).ok());
        let slot = |step: usize| self.hosts[home.wrapping_add(step) % HOST_SOCKETS].get_or_init(open);
        (0..HOST_SOCKETS).map(slot).find(|(owner, _)| *owner == host).unwrap_or_else(|| slot(0)).1.as_ref()
    }
}
