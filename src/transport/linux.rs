//! What Linux adds to portable sockets and polling: segmentation offload, exclusive wake-ups and exact timers.
#![allow(unsafe_code)]

use std::io::{self, IoSlice};
use std::mem::{self, size_of};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::time::Duration;

use mio::{Registry, Token};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use socket2::{Domain, MsgHdr, SockAddr, Socket, Type};

use super::Received;

/// A control message that holds one value, laid out as `CMSG_SPACE` and `CMSG_DATA` have it.
#[repr(C)]
struct Control<T> {
    header: libc::cmsghdr,
    value: T,
}

/// Binds a multicast port that other processes can bind too.
pub(super) fn bind_shared(socket: &Socket, address: SocketAddr) -> io::Result<()> {
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(true)?;
    // Otherwise the socket hears the group on every interface where any process has joined it.
    // Kernels before 4.20 lack this for IPv6, and qemu-user for both. The filter by source address remains.
    match if address.is_ipv4() { socket.set_multicast_all_v4(false) } else { socket.set_multicast_all_v6(false) } {
        Err(error) if error.raw_os_error() != Some(libc::ENOPROTOOPT) => Err(error),
        _ => socket.bind(&address.into()),
    }
}

/// Two sockets, each of which receives what the other sends.
pub(crate) fn socket_pair() -> io::Result<(Socket, Socket)> {
    Socket::pair(Domain::UNIX, Type::STREAM, None)
}

/// Has `socket` send a byte at each `signal`.
pub(crate) fn send_on_signal(signal: libc::c_int, socket: Socket) -> io::Result<()> {
    signal_hook::low_level::pipe::register(signal, socket).map(drop)
}

/// Lets the kernel join datagrams. From then on only [`receive_trains`] can tell them apart.
pub(super) fn accept_trains(socket: &Socket) {
    let on: libc::c_int = 1;
    // SAFETY: the pointer and length describe `on`, which outlives the call. A kernel without GRO refuses,
    // and then delivers one datagram at a time, which is as correct.
    unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_UDP,
            libc::UDP_GRO,
            (&raw const on).cast(),
            size_of::<libc::c_int>() as _,
        )
    };
}

/// How many datagrams `socket` has dropped for want of buffer (sock_diag(7), `SK_MEMINFO_DROPS`).
pub(super) fn overflows(socket: &Socket) -> u64 {
    const DROPS: usize = 8;
    let mut counts = [0_u32; DROPS + 1];
    let (mut len, name) = (size_of_val(&counts) as libc::socklen_t, libc::SO_MEMINFO);
    // SAFETY: the pointer and length describe `counts`, which outlives the call. A refusal leaves it at zero.
    unsafe { libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, name, counts.as_mut_ptr().cast(), &raw mut len) };
    counts[DROPS].into()
}

/// Has the kernel cut `parts` into datagrams of `segment` bytes (udp(7), `UDP_SEGMENT`).
pub(super) fn send_train(socket: &Socket, to: &SockAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
    const HEADER: usize = size_of::<libc::cmsghdr>();
    const WORD: usize = size_of::<usize>();
    // The kernel's `cmsghdr` is a word of length, then the level and the type. It copies the bytes, so they need no alignment.
    let mut control = [0; size_of::<Control<u16>>()];
    control[..WORD].copy_from_slice(&(HEADER + 2).to_ne_bytes());
    control[WORD..][..4].copy_from_slice(&libc::SOL_UDP.to_ne_bytes());
    control[WORD + 4..][..4].copy_from_slice(&libc::UDP_SEGMENT.to_ne_bytes());
    control[HEADER..][..2].copy_from_slice(&(segment as u16).to_ne_bytes());
    socket.sendmsg(&MsgHdr::new().with_addr(to).with_buffers(parts).with_control(&control), 0).map(drop)
}

/// Fills at least one and at most `N` of `buffers`, each with a datagram or with several that the kernel has joined
/// (udp(7), `UDP_GRO`), and adds to `arrived` what each holds.
pub(super) fn receive_trains<'a, const N: usize>(
    socket: &Socket,
    buffers: impl Iterator<Item = &'a mut [u8]>,
    arrived: &mut Vec<Received>,
) -> io::Result<()> {
    type Envelope = (libc::iovec, libc::sockaddr_in6, Control<libc::c_int>);
    // SAFETY: these are plain C structures, for which all zeros is a valid value.
    let (mut messages, mut envelopes): ([libc::mmsghdr; N], [Envelope; N]) = unsafe { mem::zeroed() };
    let mut count = 0;
    for ((message, (part, from, control)), buffer) in messages.iter_mut().zip(&mut envelopes).zip(buffers) {
        let header = &mut message.msg_hdr;
        *part = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        (header.msg_namelen, header.msg_name) = (size_of_val(from) as _, ptr::from_mut(from).cast());
        (header.msg_iovlen, header.msg_iov) = (1, part);
        (header.msg_controllen, header.msg_control) = (size_of_val(control) as _, ptr::from_mut(control).cast());
        count += 1;
    }
    // SAFETY: each pointer in the first `count` messages is to a live, exclusively borrowed value of the length given
    // beside it.
    let filled = unsafe { libc::recvmmsg(socket.as_raw_fd(), messages.as_mut_ptr(), count, 0, ptr::null_mut()) };
    let filled = usize::try_from(filled).map_err(|_| io::Error::last_os_error())?;
    let each = messages.iter().zip(&envelopes).take(filled);
    arrived.extend(each.map(|(message, (_, from, control))| describe(message, from, control)));
    Ok(())
}

fn describe(message: &libc::mmsghdr, from: &libc::sockaddr_in6, control: &Control<libc::c_int>) -> Received {
    let len = message.msg_len as usize;
    let joined = (control.header.cmsg_level, control.header.cmsg_type) == (libc::SOL_UDP, libc::UDP_GRO);
    let segment = if joined { control.value as usize } else { len }.max(1);
    // A train may be longer than the buffer (recvmsg(2), `MSG_TRUNC`). Its whole datagrams are good.
    let len = if message.msg_hdr.msg_flags & libc::MSG_TRUNC == 0 { len } else { len - len % segment };
    // Both families have the port in the same place, and IPv4 has its address where IPv6 has its flow label.
    let ip = match from.sin6_family.into() {
        libc::AF_INET => Ipv4Addr::from(from.sin6_flowinfo.to_ne_bytes()).into(),
        _ => from.sin6_addr.s6_addr.into(),
    };
    Received { from: SocketAddr::new(ip, u16::from_be(from.sin6_port)), len, segment }
}

/// The MTU of an interface (netdevice(7), `SIOCGIFMTU`).
pub(super) fn mtu(socket: &Socket, interface: &if_addrs::Interface) -> io::Result<usize> {
    // SAFETY: a plain C structure, for which all zeros is a valid value.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    for (to, from) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.name.bytes()) {
        *to = from as _;
    }
    // SAFETY: this request takes a pointer to an `ifreq` with a terminated name, and sets its `ifru_mtu`.
    unsafe {
        if libc::ioctl(socket.as_raw_fd(), libc::SIOCGIFMTU as _, &raw mut request) < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(request.ifr_ifru.ifru_mtu as usize)
    }
}

/// The effective user of the process at the other end of a Unix socket (unix(7), `SO_PEERCRED`).
pub(super) fn peer_user(socket: BorrowedFd<'_>) -> io::Result<libc::uid_t> {
    // The process id is 0 from another PID namespace, which rustix's type for this cannot hold.
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    let (level, name) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
    // SAFETY: the pointer and length describe `peer`, which outlives the call.
    let status = unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, (&raw mut peer).cast(), &raw mut len) };
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(peer.uid) }
}

/// Of the polls that watch a socket, a datagram wakes only the first, in order of watching, that has a thread in it.
pub(super) fn watch(registry: &Registry, socket: impl AsFd, token: Token) -> io::Result<()> {
    add(registry, socket, token, EventFlags::EXCLUSIVE)
}

pub(super) fn unwatch(registry: &Registry, socket: impl AsFd) -> io::Result<()> {
    Ok(epoll::delete(registry, socket)?)
}

pub(super) fn add(registry: &Registry, source: impl AsFd, token: Token, flags: EventFlags) -> io::Result<()> {
    Ok(epoll::add(registry, source, EventData::new_u64(token.0 as u64), EventFlags::IN | EventFlags::ET | flags)?)
}

/// Ends a poll at an exact time. Unlike a timeout, a timerfd has no slack and can be set by another thread.
#[derive(Debug)]
pub(super) struct Timer(OwnedFd);

impl Timer {
    pub(super) fn new(registry: &Registry, token: Token) -> io::Result<Self> {
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
        add(registry, &timer, token, EventFlags::empty())?;
        Ok(Self(timer))
    }

    pub(super) fn set(&self, delay: Duration) -> io::Result<()> {
        // Zero would disarm it.
        let delay = delay.max(Duration::from_nanos(1));
        let it_value = Timespec { tv_sec: delay.as_secs() as _, tv_nsec: delay.subsec_nanos().into() };
        time::timerfd_settime(
            &self.0,
            TimerfdTimerFlags::empty(),
            &Itimerspec { it_interval: Timespec::default(), it_value },
        )?;
        Ok(())
    }
}
