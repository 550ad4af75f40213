//! A participant's UDP sockets, on the standard ports of the lowest free participant index.

use std::io::{self, ErrorKind, IoSlice};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use if_addrs::IfAddr;
use socket2::Socket;

use super::egress::{self, Egress};
use super::{Bell, Received, group, linux, socket};
use crate::rtps::discovery::{DiscoveryRange, Interface, MULTICAST_GROUP, Network, Ports};
use crate::{Error, Result, console};

/// A datagram this large is likely to be followed by more of its size.
const PART_OF_A_TRAIN: usize = 500;

/// One of a participant's sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Data,
    Discovery,
    Multicast,
}

impl Channel {
    pub(crate) const ALL: [Self; 3] = [Self::Data, Self::Discovery, Self::Multicast];
}

#[derive(Debug)]
pub(crate) struct UdpTransport {
    sockets: [Socket; 3],
    /// Whether the data socket accepts trains, as it does once another host has sent it a large datagram.
    accepts_trains: AtomicBool,
    egress: Egress,
}

impl UdpTransport {
    pub(crate) fn open(domain: u32, range: DiscoveryRange, static_peers: Vec<IpAddr>) -> Result<(Self, Network)> {
        let ports = Ports::first(domain);
        let group = SocketAddrV4::new(MULTICAST_GROUP, ports.multicast());
        let multicast = socket::bind(group, true)
            .map_err(|error| Error::system(format!("bind the discovery port {group}"), error))?;
        let interfaces = interfaces(&multicast).map_err(|error| Error::system("list the network interfaces", error))?;
        let mut network = Network { range, static_peers, interfaces, ports, receive_buffer: 0 };

        // A participant that stays on this host cannot even be reached from another.
        let ip = if network.leaves_host() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let (ports, data, discovery) = bind_lowest_free(domain, |port| SocketAddrV4::new(ip, port))?;
        network.ports = ports;
        network.receive_buffer =
            data.recv_buffer_size().map_err(|error| Error::system("read a socket's buffer size", error))?;

        // An interface without multicast is no fault: unicast discovery goes on.
        let join = |interface| {
            join_group(&multicast, interface)
                .inspect_err(|error| console::debug!("no multicast on {interface}: {error}"))
                .ok()
        };
        let multicast_senders = network.multicast_interfaces().filter_map(join).collect();
        let egress = Egress::open(ip, multicast_senders)
            .map_err(|error| Error::system(format!("bind a socket on {ip}"), error))?;
        let (sockets, accepts_trains) = ([data, discovery, multicast], AtomicBool::new(false));
        Ok((Self { sockets, accepts_trains, egress }, network))
    }

    /// Opens sockets that only other members of `loopback_group` find. To the participant that is its host's loopback.
    pub(crate) fn open_in_group(domain: u32, loopback_group: SocketAddrV4) -> Result<(Self, Network)> {
        let (ports, data, discovery) = bind_lowest_free(domain, |port| group::member(loopback_group, port))?;
        let failure = |error| Error::system(format!("join the loopback group {loopback_group}"), error);
        // A group has no multicast, so nothing is ever sent here.
        let silent = socket::bind(SocketAddrV4::new(*loopback_group.ip(), 0), false).map_err(failure)?;
        let mut interfaces = interfaces(&data).map_err(failure)?;
        interfaces.retain(|interface| interface.address.is_loopback());
        let (range, receive_buffer) = (DiscoveryRange::Localhost, data.recv_buffer_size().map_err(failure)?);
        let egress = Egress::in_group(data.try_clone().map_err(failure)?, loopback_group);
        let (sockets, accepts_trains) = ([data, discovery, silent], AtomicBool::new(false));
        let network = Network { range, static_peers: Vec::new(), interfaces, ports, receive_buffer };
        Ok((Self { sockets, accepts_trains, egress }, network))
    }

    /// Has `bell`'s poller report each socket by `key(channel)`.
    pub(crate) fn watch(&self, bell: &Bell, key: impl Fn(Channel) -> usize) -> io::Result<()> {
        Channel::ALL.into_iter().try_for_each(|channel| bell.watch(&self.sockets[channel as usize], key(channel)))
    }

    pub(crate) fn unwatch(&self, bell: &Bell) -> io::Result<()> {
        self.sockets.iter().try_for_each(|socket| bell.unwatch(socket))
    }

    /// The next datagrams on `channel`, or `None` if it is empty. One thread receives at a time.
    #[inline]
    pub(crate) fn receive(&self, channel: Channel, buffer: &mut [u8]) -> Option<Received> {
        let (socket, is_data) = (&self.sockets[channel as usize], channel == Channel::Data);
        if is_data && self.accepts_trains.load(Relaxed) {
            return linux::receive_train(socket, buffer).ok();
        }
        let received = socket::receive(socket, buffer).ok()?;
        if is_data && received.len >= PART_OF_A_TRAIN && !received.from.ip().is_loopback() {
            self.accepts_trains.store(true, Relaxed);
            linux::accept_trains(socket);
        }
        Some(received)
    }

    /// Sends `parts` as datagrams of `segment` bytes, without blocking.
    #[inline]
    pub(crate) fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        self.egress.send(to, parts, segment)
    }
}

fn interfaces(socket: &Socket) -> io::Result<Vec<Interface>> {
    let mut found = Vec::new();
    for interface in if_addrs::get_if_addrs()? {
        // An interface can vanish between the two calls.
        if let (IfAddr::V4(v4), Ok(mtu)) = (&interface.addr, linux::mtu(socket, &interface.name)) {
            found.push(Interface { address: v4.ip, netmask: v4.netmask, mtu });
        }
    }
    Ok(found)
}

fn bind_lowest_free(domain: u32, address: impl Fn(u16) -> SocketAddrV4) -> Result<(Ports, Socket, Socket)> {
    let bind = |port| socket::bind(address(port), false);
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

/// Has `receiver` hear the discovery group on `interface`, and returns a socket that sends to it there.
fn join_group(receiver: &Socket, interface: Ipv4Addr) -> io::Result<Socket> {
    receiver.join_multicast_v4(&MULTICAST_GROUP, &interface)?;
    egress::multicast_sender(interface)
}
