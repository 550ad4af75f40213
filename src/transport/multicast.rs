//! Hearing and sending multicast on interfaces that come and go.

use std::collections::BTreeMap;
use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};

use socket2::{InterfaceIndexOrAddress, Socket};

use super::socket;
use crate::console;
use crate::rtps::discovery::{Interface, Network};
use crate::sync::Mutex;

/// The interfaces on which a socket hears its groups.
#[derive(Debug)]
pub(super) struct Membership {
    groups: Vec<IpAddr>,
    /// By index, since a socket joins once on each interface however many addresses that has.
    joined: Mutex<Vec<u32>>,
}

impl Membership {
    pub(super) fn new(groups: &[IpAddr]) -> Self {
        Self { groups: groups.into(), joined: Mutex::new(Vec::new()) }
    }

    pub(super) fn follow(&self, socket: &Socket, network: &Network) {
        let wanted: BTreeMap<_, _> = network.multicast_interfaces().map(|it| (it.index, it)).collect();
        let mut joined = self.joined.lock();
        // A membership outlives its interface, and counts against the socket's limit until it is dropped.
        for &index in joined.iter().filter(|index| !wanted.contains_key(index)) {
            // This fails where the join did.
            self.groups.iter().for_each(|&group| _ = leave(socket, group, index));
        }
        for (&index, interface) in wanted.iter().filter(|(index, _)| !joined.contains(index)) {
            if let Err(error) = self.groups.iter().try_for_each(|&group| join(socket, group, index)) {
                console::warn!(
                    "cannot hear multicast at {interface}: {error}; with over 20 interfaces, choose some in \
                     SPINDLE_INTERFACES or raise net.ipv4.igmp_max_memberships"
                );
            }
        }
        *joined = wanted.into_keys().collect();
    }
}

fn join(socket: &Socket, group: IpAddr, index: u32) -> io::Result<()> {
    match group {
        IpAddr::V4(group) => socket.join_multicast_v4_n(&group, &InterfaceIndexOrAddress::Index(index)),
        IpAddr::V6(group) => socket.join_multicast_v6(&group, index),
    }
}

fn leave(socket: &Socket, group: IpAddr, index: u32) -> io::Result<()> {
    match group {
        IpAddr::V4(group) => socket.leave_multicast_v4_n(&group, &InterfaceIndexOrAddress::Index(index)),
        IpAddr::V6(group) => socket.leave_multicast_v6(&group, index),
    }
}

/// A socket for each subnet that carries multicast, since the interface and the source are settings of the socket.
#[derive(Debug)]
pub(super) struct Senders {
    sockets: Mutex<Vec<(Interface, Socket)>>,
    /// Readers on this host get samples by another way, and in fragments of another size.
    reaches_this_host: bool,
}

impl Senders {
    pub(super) fn new(reaches_this_host: bool) -> Self {
        Self { sockets: Mutex::default(), reaches_this_host }
    }

    pub(super) fn follow(&self, network: &Network) {
        let mut senders = self.sockets.lock();
        senders.retain(|(known, _)| network.multicast_interfaces().any(|interface| interface == known));
        for interface in
            network.multicast_interfaces().filter(|it| self.reaches_this_host || !it.address().is_loopback())
        {
            let covers =
                |known: &Interface| known.index == interface.index && known.subnet.contains(interface.address());
            if !senders.iter().any(|(known, _)| covers(known)) {
                match open_sender(interface, self.reaches_this_host, network.wanted_buffer) {
                    Ok(sender) => senders.push((interface.clone(), sender)),
                    // Unicast discovery goes on.
                    Err(error) => console::warn!("cannot send multicast from {interface}: {error}"),
                }
            }
        }
    }

    /// One interface's failure does not keep the others from being tried.
    pub(super) fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        self.sockets.lock().iter().map(|(_, sender)| socket::send(sender, to, parts, segment)).fold(Ok(()), Result::and)
    }
}

fn open_sender(interface: &Interface, loops_back: bool, buffer: usize) -> io::Result<Socket> {
    let sender = socket::bind_sender(interface.address(), buffer)?;
    match interface.address() {
        IpAddr::V4(_) => sender.set_multicast_loop_v4(loops_back)?,
        IpAddr::V6(_) => sender.set_multicast_loop_v6(loops_back)?,
    }
    match interface.address() {
        IpAddr::V4(address) => sender.set_multicast_if_v4(&address).and_then(|()| sender.set_multicast_ttl_v4(1))?,
        IpAddr::V6(_) => sender.set_multicast_if_v6(interface.index).and_then(|()| sender.set_multicast_hops_v6(1))?,
    }
    Ok(sender)
}
