//! One non-blocking UDP socket.

use std::io::{self, ErrorKind, IoSlice};
use std::net::{IpAddr, SocketAddr};

use rustix::net::{RecvFlags, SendFlags};
use socket2::{Domain, Protocol, SockAddr, Socket, Type};

use super::system;

/// Holds the largest datagram, and the largest train that the kernel joins.
pub(crate) const RECEIVE_BUFFER_LEN: usize = 1 << 16;
/// Holds a few camera images. The system grants less if its limit is lower.
pub(crate) const WANTED_SOCKET_BUFFER: usize = 4 << 20;

/// `len` bytes that are datagrams of `segment` bytes each, the last of which may be shorter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Received {
    pub from: SocketAddr,
    pub len: usize,
    pub segment: usize,
}

/// Binds `address`. A `shared` port can be bound by other processes too.
pub(super) fn bind(address: SocketAddr, shared: bool, buffer: usize) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
    if address.is_ipv6() {
        // Otherwise it would take the IPv4 port too (ipv6(7), `IPV6_V6ONLY`).
        socket.set_only_v6(true)?;
    }
    socket.set_nonblocking(true)?;
    socket.set_recv_buffer_size(buffer)?;
    socket.set_send_buffer_size(buffer)?;
    if shared { system::bind_shared(&socket, address) } else { socket.bind(&address.into()) }?;
    Ok(socket)
}

/// Binds a socket that only sends. No poll watches it, so the kernel has nobody to notify as each datagram leaves.
pub(super) fn bind_sender(ip: IpAddr, buffer: usize) -> io::Result<Socket> {
    let sender = bind(SocketAddr::new(ip, 0), false, buffer)?;
    // Nothing reads it, so it should hold as little as can be asked for.
    sender.set_recv_buffer_size(1)?;
    Ok(sender)
}

/// Receives one datagram, which costs less than being ready for a train.
pub(super) fn receive(socket: &Socket, buffer: &mut [u8]) -> io::Result<Received> {
    let (len, _, from) = rustix::net::recvfrom(socket, buffer, RecvFlags::empty())?;
    Ok(Received { from: from.ok_or(ErrorKind::InvalidData)?.try_into()?, len, segment: len.max(1) })
}

/// Sends `parts` as datagrams of `segment` bytes.
pub(super) fn send(socket: &Socket, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
    // The plainer call costs less.
    if let [datagram] = parts
        && datagram.len() <= segment
    {
        return Ok(rustix::net::sendto(socket, datagram, SendFlags::empty(), &to).map(drop)?);
    }
    let to = SockAddr::from(to);
    if parts.iter().map(|part| part.len()).sum::<usize>() <= segment {
        return socket.send_to_vectored(parts, &to).map(drop);
    }
    match system::send_train(socket, &to, parts, segment) {
        // The system or this route cannot cut up a train.
        Err(error) if error.kind() != ErrorKind::WouldBlock => {
            let train = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
            train.chunks(segment).try_for_each(|datagram| socket.send_to(datagram, &to).map(drop))
        }
        outcome => outcome,
    }
}
