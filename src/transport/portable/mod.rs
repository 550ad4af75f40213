//! What any system has, in place of what Linux adds. `--cfg spindle_portable` selects it on Linux too, to test it.

pub(crate) mod netlink;
pub(super) mod poller;
pub(crate) mod shm;

use std::ffi::c_int;
use std::io::{self, ErrorKind, IoSlice};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use socket2::{SockAddr, Socket};

use super::{Received, socket};
use crate::rtps::discovery::IpVersion;

const ETHERNET_MTU: usize = 1500;
/// Where the true one is less, the system cuts and joins datagrams, and loses none in doing so.
const LOOPBACK_MTU: usize = 1 << 16;

/// Binds a multicast port that other processes can bind too.
pub(super) fn bind_shared(socket: &Socket, address: SocketAddr) -> io::Result<()> {
    socket.set_reuse_address(true)?;
    #[cfg(unix)]
    socket.set_reuse_port(true)?;
    // Windows binds to no group's address.
    socket.bind(&SocketAddr::new(IpVersion::of(address.ip()).unspecified(), address.port()).into())
}

/// Two sockets, each of which receives what the other sends. They are one, which hears only itself.
pub(crate) fn socket_pair() -> io::Result<(Socket, Socket)> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.connect(socket.local_addr()?)?;
    Ok((socket.try_clone()?.into(), socket.into()))
}

/// Has `socket` send a byte at each `signal`.
#[expect(unsafe_code, reason = "signal-hook's safe call for this is not there on Windows")]
pub(crate) fn send_on_signal(signal: c_int, socket: Socket) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    // SAFETY: the handler makes one call of `send`, which is async-signal-safe, and neither allocates nor panics.
    unsafe { signal_hook::low_level::register(signal, move || _ = socket.send(&[0])) }.map(drop)
}

/// No portable call gives the count.
pub(super) fn overflows(_: &Socket) -> u64 {
    0
}

/// Datagrams arrive one at a time, whatever is asked.
pub(super) fn accept_trains(_: &Socket) {}

pub(super) fn receive_trains<'a, const N: usize>(
    socket: &Socket,
    buffers: impl Iterator<Item = &'a mut [u8]>,
    arrived: &mut Vec<Received>,
) -> io::Result<()> {
    let outcome = buffers.take(N).try_for_each(|buffer| socket::receive(socket, buffer).map(|it| arrived.push(it)));
    if arrived.is_empty() { outcome } else { Ok(()) }
}

pub(super) fn send_train(_: &Socket, _: &SockAddr, _: &[IoSlice<'_>], _: usize) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// The usual MTU of such an interface, since no portable call gives the true one.
pub(super) fn mtu(_: &Socket, interface: &if_addrs::Interface) -> io::Result<usize> {
    Ok(if interface.is_loopback() { LOOPBACK_MTU } else { ETHERNET_MTU })
}
