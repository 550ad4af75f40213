//! Waiting for sockets, for a time, or for another thread.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::Duration;

use mio::{Events, Poll, Registry, Token, Waker};
use rustix::event::epoll::EventFlags;

use super::linux::{self, Timer};

const BELL: Token = Token(usize::MAX);

/// The end at which one thread waits.
#[derive(Debug)]
pub(crate) struct Poller {
    poll: Poll,
    events: Events,
}

/// The end that any thread can use.
#[derive(Debug)]
pub(crate) struct Bell {
    registry: Registry,
    waker: Waker,
    timer: Timer,
}

impl Poller {
    pub(crate) fn new() -> io::Result<(Self, Bell)> {
        let poll = Poll::new()?;
        let registry = poll.registry().try_clone()?;
        let bell = Bell { waker: Waker::new(&registry, BELL)?, timer: Timer::new(&registry, BELL)?, registry };
        Ok((Self { poll, events: Events::with_capacity(64) }, bell))
    }

    /// Waits until a watched socket gets a datagram or the bell rings, or only looks if not to `block`.
    pub(crate) fn poll(&mut self, block: bool) {
        match self.poll.poll(&mut self.events, (!block).then_some(Duration::ZERO)) {
            Err(error) if error.kind() != ErrorKind::Interrupted => panic!("our own poll is unusable: {error}"),
            _ => {}
        }
    }

    /// The keys of the sockets that the last poll found. Each is reported once, so read it until it is empty.
    pub(crate) fn readable(&self) -> impl Iterator<Item = usize> {
        self.events.iter().filter(|event| event.token() != BELL).map(|event| event.token().0)
    }
}

impl Bell {
    pub(crate) fn ring(&self) {
        self.waker.wake().expect("our own eventfd takes a write");
    }

    /// Rings after `delay`, in place of any time set before.
    pub(crate) fn ring_in(&self, delay: Duration) {
        self.timer.set(delay).expect("our own timer takes any delay");
    }

    pub(crate) fn watch(&self, socket: impl AsFd, key: usize) -> io::Result<()> {
        linux::watch(&self.registry, socket, Token(key))
    }

    /// Like [`Self::watch`], for a poll within this one. It wakes every poll that watches it.
    pub(super) fn watch_poll(&self, poll: impl AsFd, key: usize) -> io::Result<()> {
        linux::add(&self.registry, poll, Token(key), EventFlags::empty())
    }

    pub(super) fn unwatch(&self, socket: impl AsFd) -> io::Result<()> {
        linux::unwatch(&self.registry, socket)
    }
}
