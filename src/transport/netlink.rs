//! Linux's notices of changes to interfaces and addresses (rtnetlink(7)).

use std::io;

use rustix::io::Errno;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType};
use socket2::Socket;

/// A socket that becomes readable at each change.
pub(crate) fn subscribe() -> io::Result<Socket> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    // The routing family is protocol 0.
    let socket = net::socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, None)?;
    let groups = libc::RTMGRP_LINK | libc::RTMGRP_IPV4_IFADDR | libc::RTMGRP_IPV6_IFADDR;
    net::bind(&socket, &SocketAddrNetlink::new(0, groups as u32))?;
    Ok(socket.into())
}

/// Empties the socket. The notices go unread: some may have been dropped, which `ENOBUFS` tells (netlink(7)), so
/// only a new list of the interfaces is sure to be right.
pub(crate) fn drain(socket: &Socket) {
    while let Ok(_) | Err(Errno::NOBUFS | Errno::INTR) = net::recv(socket, &mut [0; 1], RecvFlags::empty()) {}
}
