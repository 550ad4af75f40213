//! A participant's UDP sockets, on the standard ports of the lowest free participant index.

use std::io::{self, ErrorKind, IoSlice};
use std::net::{SocketAddr, SocketAddrV4};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use socket2::Socket;

use super::coupler::Coupler;
use super::egress::Egress;
use super::multicast::Membership;
use super::{Bell, Received, WANTED_SOCKET_BUFFER, group, interfaces, socket, system};
use crate::rtps::discovery::{Interface, IpVersion, Network, Ports};
use crate::sync::Mutex;
use crate::{Error, Result, console};

/// More than a socket keeps, and a bound in case one should fail for good.
const MAX_ERRORS_IN_A_ROW: usize = 8;
/// A datagram this large is likely to be followed by more of its size.
const PART_OF_A_TRAIN: usize = 500;

/// One of a participant's sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Data,
    Discovery,
    Multicast,
    /// Samples by multicast, which only a participant that asks for them has.
    Group,
}

impl Channel {
    pub(crate) const ALL: [Self; 4] = [Self::Data, Self::Discovery, Self::Multicast, Self::Group];
}

#[derive(Debug)]
pub(crate) struct UdpTransport {
    /// By [`Channel`].
    sockets: Vec<Socket>,
    /// Whether the data socket accepts trains, as it does once another host has sent it a large datagram.
    accepts_trains: AtomicBool,
    /// For the data socket and the group's.
    couplers: Mutex<[Coupler; 2]>,
    has_backlog: AtomicBool,
    membership: Membership,
    data_membership: Membership,
    /// How many of the datagrams that the sockets have dropped have been told of.
    overflows: AtomicU64,
    egress: Egress,
}

impl UdpTransport {
    /// Opens the sockets for `network`, and fills in its ports, interfaces and buffer size.
    pub(crate) fn open(network: &mut Network) -> Result<Self> {
        let (version, groups) = (network.ip_version, network.ip_version.discovery_groups());
        let buffer = network.wanted_buffer;
        // An IPv6 socket that is bound to a link-local group is tied to one interface.
        let group_ip = if version == IpVersion::V4 { groups[0] } else { version.unspecified() };
        let group = SocketAddr::new(group_ip, network.ports.multicast());
        let multicast = socket::bind(group, true, buffer)
            .map_err(|error| Error::system(format!("bind the discovery port {group}"), error))?;

        // A participant that stays on this host cannot even be reached from another.
        let ip = if network.leaves_host() { version.unspecified() } else { version.loopback() };
        let (ports, data, discovery) = bind_lowest_free(network, |port| SocketAddr::new(ip, port))?;
        let egress =
            Egress::open(ip, network).map_err(|error| Error::system(format!("bind a socket on {ip}"), error))?;
        let mut transport = Self::new([data, discovery, multicast], Membership::new(groups), egress);
        if let Some(group) = network.data_group() {
            let listener = socket::bind(SocketAddr::new(group_ip, group.port()), true, buffer)
                .map_err(|error| Error::system(format!("bind the multicast port {group}"), error))?;
            system::accept_trains(&listener);
            transport.sockets.push(listener);
            transport.data_membership = Membership::new(&[group.ip()]);
        }
        transport.describe(network, ports)?;
        transport.follow(network);
        Ok(transport)
    }

    /// Opens sockets that only other members of `loopback_group` find. To the participant that is its host's loopback.
    pub(crate) fn open_in_group(network: &mut Network, loopback_group: SocketAddrV4) -> Result<Self> {
        let member = |port| group::member(loopback_group, port).into();
        let (ports, data, discovery) = bind_lowest_free(network, member)?;
        let failure = |error| Error::system(format!("join the loopback group {loopback_group}"), error);
        // A group has no multicast, so nothing is ever sent here.
        let silent = socket::bind((*loopback_group.ip(), 0).into(), false, network.wanted_buffer).map_err(failure)?;
        let egress = Egress::in_group(data.try_clone().map_err(failure)?, loopback_group, network);
        let transport = Self::new([data, discovery, silent], Membership::new(&[]), egress);
        transport.describe(network, ports)?;
        network.interfaces.retain(|interface| interface.address().is_loopback());
        Ok(transport)
    }

    fn new(sockets: [Socket; 3], membership: Membership, egress: Egress) -> Self {
        let (accepts_trains, couplers, has_backlog, overflows) = Default::default();
        Self {
            sockets: sockets.into(),
            accepts_trains,
            couplers,
            has_backlog,
            membership,
            data_membership: Membership::new(&[]),
            overflows,
            egress,
        }
    }

    fn describe(&self, network: &mut Network, ports: Ports) -> Result<()> {
        let buffer = self.sockets[Channel::Data as usize].recv_buffer_size();
        network.receive_buffer = buffer.map_err(|error| Error::system("read a socket's buffer size", error))?;
        // An untuned system clamps the default, which does no harm until a buffer overflows.
        if network.receive_buffer < network.wanted_buffer && network.wanted_buffer != WANTED_SOCKET_BUFFER {
            let (granted, wanted) = (network.receive_buffer, network.wanted_buffer);
            console::warn!("the system clamps socket buffers to {granted} bytes; raise net.core.rmem_max to {wanted}");
        }
        (network.ports, network.interfaces) = (ports, self.interfaces(network.ip_version)?);
        Ok(())
    }

    pub(crate) fn interfaces(&self, version: IpVersion) -> Result<Vec<Interface>> {
        interfaces::list(&self.sockets[Channel::Data as usize], version)
            .map_err(|error| Error::system("list the network interfaces", error))
    }

    /// Hears and sends multicast on the interfaces that `network` has for that, and on no others.
    pub(crate) fn follow(&self, network: &Network) {
        self.membership.follow(&self.sockets[Channel::Multicast as usize], network);
        if let Some(listener) = self.sockets.get(Channel::Group as usize) {
            self.data_membership.follow(listener, network);
        }
        self.egress.follow(network);
    }

    /// How many datagrams have found a receive buffer full since the last call.
    pub(crate) fn take_overflows(&self) -> u64 {
        let total: u64 = self.sockets.iter().map(system::overflows).sum();
        total.saturating_sub(self.overflows.fetch_max(total, Relaxed))
    }

    /// Has `bell`'s poller report each socket by `key(channel)`.
    pub(crate) fn watch(&self, bell: &Bell, key: impl Fn(Channel) -> usize) -> io::Result<()> {
        self.sockets.iter().zip(Channel::ALL).try_for_each(|(socket, channel)| bell.watch(socket, key(channel)))
    }

    pub(crate) fn unwatch(&self, bell: &Bell) -> io::Result<()> {
        self.sockets.iter().try_for_each(|socket| bell.unwatch(socket))
    }

    /// The next datagrams on `channel`, or `None` if it is empty. One thread receives at a time.
    #[inline]
    pub(crate) fn receive(&self, channel: Channel, buffer: &mut [u8]) -> Option<Received> {
        let (socket, is_data) = (&self.sockets[channel as usize], channel == Channel::Data);
        if (is_data && self.accepts_trains.load(Relaxed)) || channel == Channel::Group {
            let mut couplers = self.couplers.lock();
            let received = past_errors(|| couplers[usize::from(!is_data)].receive(socket, buffer));
            self.has_backlog.store(couplers.iter().any(Coupler::has_backlog), Relaxed);
            return received;
        }
        let received = past_errors(|| socket::receive(socket, buffer))?;
        if is_data && received.len >= PART_OF_A_TRAIN && !received.from.ip().is_loopback() {
            self.accepts_trains.store(true, Relaxed);
            system::accept_trains(socket);
        }
        Some(received)
    }

    /// Whether datagrams have been read from a socket and not yet received, so that no poll will tell of them.
    #[inline]
    pub(crate) fn has_backlog(&self) -> bool {
        self.has_backlog.load(Relaxed)
    }

    /// Sends `parts` as datagrams of `segment` bytes, without blocking.
    #[inline]
    pub(crate) fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        self.egress.send(to, parts, segment)
    }
}

/// A receive may report the fate of an earlier datagram (udp(7)). Only `WouldBlock` means that the socket is empty,
/// and no poll would tell again of what was left in it (epoll(7), `EPOLLET`).
#[inline]
fn past_errors(mut receive: impl FnMut() -> io::Result<Received>) -> Option<Received> {
    for _ in 0..MAX_ERRORS_IN_A_ROW {
        match receive() {
            Err(error) if error.kind() != ErrorKind::WouldBlock => {}
            outcome => return outcome.ok(),
        }
    }
    None
}

fn bind_lowest_free(network: &Network, address: impl Fn(u16) -> SocketAddr) -> Result<(Ports, Socket, Socket)> {
    let (domain, bind) = (network.ports.domain, |port| socket::bind(address(port), false, network.wanted_buffer));
    for ports in Ports::all_in(domain) {
        match bind(ports.discovery()).and_then(|discovery| Ok((ports, bind(ports.data())?, discovery))) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            outcome => {
                return outcome.map_err(|error| {
                    Error::system(format!("bind the UDP port {}", address(ports.discovery())), error)
                });
            }
        }
    }
    Err(Ports::exhausted(domain))
}
