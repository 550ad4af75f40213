//! One non-blocking UDP socket.

use std::io::{self, ErrorKind, IoSlice};
use std::net::{SocketAddr, SocketAddrV4};

use socket2::{Domain, Protocol, SockAddr, Socket, Type};

use super::linux;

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
pub(super) fn bind(address: SocketAddrV4, shared: bool) -> io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, Some(Protocol::UDP))?;
    socket.set_reuse_address(shared)?;
    socket.set_nonblocking(true)?;
    socket.set_recv_buffer_size(WANTED_SOCKET_BUFFER)?;
    socket.set_send_buffer_size(WANTED_SOCKET_BUFFER)?;
    linux::configure(&socket, shared)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

/// Sends `parts` as datagrams of `segment` bytes.
pub(super) fn send(socket: &Socket, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
    let to = SockAddr::from(to);
    if parts.iter().map(|part| part.len()).sum::<usize>() <= segment {
        return socket.send_to_vectored(parts, &to).map(drop);
    }
    match linux::send_train(socket, &to, parts, segment) {
        // The system or this route cannot cut up a train.
        Err(error) if error.kind() != ErrorKind::WouldBlock => {
            let train = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
            train.chunks(segment).try_for_each(|datagram| socket.send_to(datagram, &to).map(drop))
        }
        outcome => outcome,
    }
}
