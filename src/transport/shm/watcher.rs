//! One descriptor that is readable when any of a participant's Unix sockets is, so the reactor need not know them.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

#[derive(Clone, Copy)]
pub(super) enum Watched {
    Listener,
    /// By its descriptor.
    Inbound(i32),
    /// By the peer's UDP port.
    Outbound(u16),
}

/// A report may be stale, which costs a read that finds nothing.
pub(super) struct Watcher(pub OwnedFd);

impl Watcher {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    /// Watches `socket` until it is closed. Each arrival is reported once.
    pub(super) fn watch(&self, socket: impl AsFd, name: Watched) -> io::Result<()> {
        let data = match name {
            Watched::Listener => 0,
            Watched::Inbound(descriptor) => 1 << 32 | u64::from(descriptor.cast_unsigned()),
            Watched::Outbound(port) => 2 << 32 | u64::from(port),
        };
        Ok(epoll::add(&self.0, socket, EventData::new_u64(data), EventFlags::IN | EventFlags::ET)?)
    }

    pub(super) fn next_ready(&self) -> Option<Watched> {
        let mut events = [MaybeUninit::uninit()];
        let (ready, _) = epoll::wait(&self.0, &mut events, Some(&Timespec::default())).ok()?;
        let data = { ready.first()?.data }.u64();
        Some(match data >> 32 {
            0 => Watched::Listener,
            1 => Watched::Inbound(data as i32),
            _ => Watched::Outbound(data as u16),
        })
    }
}
