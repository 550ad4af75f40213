//! Waiting for sockets, for a time, or for another thread, with mio alone.
//!
//! A datagram wakes every poll that watches its socket, and times are as exact as the system's timeouts.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Registry, Token, Waker};
use rustix::fd::{AsFd, AsRawFd, RawFd};
use socket2::Socket;

use crate::sync::Mutex;

const BELL: Token = Token(usize::MAX);

#[derive(Debug, Default)]
struct State {
    /// By key: the caller's socket, and a duplicate, since mio lets a socket be in one poll only.
    watched: BTreeMap<usize, (RawFd, UdpSocket)>,
    rings_at: Option<Instant>,
    /// Whether a thread is in the poll, with a timeout that it has already worked out.
    is_waiting: bool,
}

/// The end at which one thread waits.
#[derive(Debug)]
pub(crate) struct Poller {
    poll: Poll,
    events: Events,
    state: Arc<Mutex<State>>,
}

/// The end that any thread can use.
#[derive(Debug)]
pub(crate) struct Bell {
    registry: Registry,
    waker: Waker,
    state: Arc<Mutex<State>>,
}

impl Poller {
    pub(crate) fn new() -> io::Result<(Self, Bell)> {
        let (poll, state) = (Poll::new()?, Arc::<Mutex<State>>::default());
        let registry = poll.registry().try_clone()?;
        let bell = Bell { waker: Waker::new(&registry, BELL)?, registry, state: state.clone() };
        Ok((Self { poll, events: Events::with_capacity(64), state }, bell))
    }

    /// Waits until a watched socket gets a datagram or the bell rings, or only looks if not to `block`.
    /// It may return early.
    pub(crate) fn poll(&mut self, block: bool) {
        let mut state = self.state.lock();
        // On Windows, mio reports a socket no more until it is told that it was read, which we do behind its back.
        for key in self.readable() {
            if let Some((_, socket)) = state.watched.get_mut(&key) {
                let again = self.poll.registry().reregister(socket, Token(key), Interest::READABLE);
                again.expect("our own poll has the socket");
            }
        }
        let timeout = state.rings_at.map(|at| at.saturating_duration_since(Instant::now()));
        state.is_waiting = block;
        drop(state);
        match self.poll.poll(&mut self.events, if block { timeout } else { Some(Duration::ZERO) }) {
            Err(error) if error.kind() != ErrorKind::Interrupted => panic!("our own poll is unusable: {error}"),
            _ => {}
        }
        let mut state = self.state.lock();
        state.is_waiting = false;
        state.rings_at.take_if(|at| *at <= Instant::now());
    }

    /// The keys of the sockets that the last poll found.
    pub(crate) fn readable(&self) -> impl Iterator<Item = usize> {
        self.events.iter().filter(|event| event.token() != BELL).map(|event| event.token().0)
    }
}

impl Bell {
    pub(crate) fn ring(&self) {
        self.waker.wake().expect("our own poll can be woken");
    }

    /// Rings after `delay`, in place of any time set before.
    pub(crate) fn ring_in(&self, delay: Duration) {
        let mut state = self.state.lock();
        let (old, new) = (state.rings_at, Instant::now().checked_add(delay));
        state.rings_at = new;
        if state.is_waiting && new.is_some_and(|new| old.is_none_or(|old| new < old)) {
            self.ring();
        }
    }

    pub(crate) fn watch(&self, socket: &Socket, key: usize) -> io::Result<()> {
        let mut duplicate = UdpSocket::from_std(socket.try_clone()?.into());
        let watched = &mut self.state.lock().watched;
        self.registry.register(&mut duplicate, Token(key), Interest::READABLE)?;
        watched.insert(key, (socket.as_fd().as_raw_fd(), duplicate));
        Ok(())
    }

    pub(in crate::transport) fn unwatch(&self, socket: &Socket) -> io::Result<()> {
        let (watched, socket) = (&mut self.state.lock().watched, socket.as_fd().as_raw_fd());
        let mut found = watched.extract_if(.., |_, (original, _)| *original == socket);
        found.try_for_each(|(_, (_, mut duplicate))| self.registry.deregister(&mut duplicate))
    }
}
