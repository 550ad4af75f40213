//! The rings that peers write to a participant, read in turn by whichever thread does its I/O.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::event::{EventfdFlags, eventfd};

use super::control::{self, Connection};
use super::inbound::Inbound;
use super::watcher::{Watched, Watcher};
use super::{Record, Sender};
use crate::rtps::GuidPrefix;
use crate::statistics::Counters;
use crate::transport::Bell;

/// Several times the participants that a domain can have on one host.
const MAX_LINKS: usize = 512;

pub(crate) enum Arrival {
    Record(Record),
    /// A peer has begun to use its ring. What it sent by UDP is older, so read that first.
    RouteChange,
}

/// The receiving half of a participant's shared memory.
pub(crate) struct Receiver {
    listener: OwnedFd,
    /// Peers write to it and nobody reads it: each write is an edge for the poll.
    doorbell: OwnedFd,
    watcher: Arc<Watcher>,
    sender: Arc<Sender>,
    /// Those whose offer has yet to come.
    callers: Vec<Connection>,
    links: Vec<Inbound>,
    /// The link to try first, so that a busy one cannot starve the others.
    turn: usize,
}

impl Receiver {
    pub(crate) fn open(participant: GuidPrefix, counters: Arc<Counters>) -> io::Result<Self> {
        let (listener, watcher) = (control::listen(participant)?, Arc::new(Watcher::new()?));
        watcher.watch(&listener, Watched::Listener)?;
        let doorbell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let sender = Arc::new(Sender::new(watcher.clone(), counters));
        Ok(Self { listener, doorbell, watcher, sender, callers: Vec::new(), links: Vec::new(), turn: 0 })
    }

    pub(crate) fn sender(&self) -> &Arc<Sender> {
        &self.sender
    }

    /// Has `bell`'s poller report `doorbell` for a record that [was asked for](Self::ask_for_wake_up), and `sockets`
    /// when there is something to [attend](Self::attend) to.
    pub(crate) fn watch(&self, bell: &Bell, doorbell: usize, sockets: usize) -> io::Result<()> {
        bell.watch(&self.doorbell, doorbell).and_then(|()| bell.watch_poll(&self.watcher.0, sockets))
    }

    pub(crate) fn unwatch(&self, bell: &Bell) -> io::Result<()> {
        bell.unwatch(&self.doorbell).and(bell.unwatch(&self.watcher.0))
    }

    /// Deals with handshakes, new buffers and departures.
    pub(crate) fn attend(&mut self) {
        while let Some(ready) = self.watcher.next_ready() {
            match ready {
                Watched::Listener => self.admit_callers(),
                Watched::Inbound(descriptor) => self.hear(descriptor),
                Watched::Outbound(port) => self.sender.attend(port),
            }
        }
    }

    fn admit_callers(&mut self) {
        loop {
            let caller = match Connection::accept(&self.listener) {
                Ok(caller) => caller,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) => return self.report(&error),
            };
            // Another user finds out for itself why it is turned away.
            if caller.check_user().is_err() {
                continue;
            }
            if self.callers.len() + self.links.len() >= MAX_LINKS {
                self.report(&io::Error::other(format!("there are {MAX_LINKS} links, which is the limit")));
                continue;
            }
            match self.watcher.watch(&caller, Watched::Inbound(caller.as_fd().as_raw_fd())) {
                Ok(()) => self.callers.push(caller),
                Err(error) => self.report(&error),
            }
        }
    }

    #[cold]
    fn report(&self, error: &io::Error) {
        if !matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe) {
            let what = format_args!("a participant on this host is to send by UDP, not shared memory: {error}");
            self.sender.counters.shared_memory_failures.report_each(what);
        }
    }

    fn hear(&mut self, descriptor: i32) {
        let is_it = |connection: &Connection| connection.as_fd().as_raw_fd() == descriptor;
        if let Some(index) = self.callers.iter().position(is_it) {
            let caller = self.callers.swap_remove(index);
            match Inbound::answer(&caller, self.doorbell.as_fd()) {
                Ok(None) => self.callers.push(caller),
                Ok(Some(ring)) => self.links.push(Inbound::new(caller, ring)),
                Err(error) => self.report(&error),
            }
        }
        if let Some(index) = self.links.iter().position(|link| is_it(&link.connection)) {
            let outcome = self.links[index].attend();
            self.settle(index, outcome);
        }
    }

    /// Drops a link that is broken, or that has ended and been read to its end.
    #[inline]
    fn settle<T>(&mut self, index: usize, outcome: io::Result<T>) -> Option<T> {
        let (link, outcome) = (&self.links[index], outcome.inspect_err(|error| self.report(error)).ok());
        if outcome.is_none() || (link.has_ended && link.ring.is_empty()) {
            self.links.swap_remove(index);
        }
        outcome
    }

    /// Copies the next record of any ring into `buffer`.
    #[inline]
    pub(crate) fn receive(&mut self, buffer: &mut [u8]) -> Option<Arrival> {
        loop {
            let turn = self.turn.min(self.links.len());
            let index = (turn..self.links.len()).chain(0..turn).find(|&index| !self.links[index].ring.is_empty())?;
            if std::mem::take(&mut self.links[index].is_new) {
                return Some(Arrival::RouteChange);
            }
            self.turn = index + 1;
            let outcome = self.links[index].receive(buffer);
            // A peer that takes back what it wrote gets no second look.
            if let Some(record) = self.settle(index, outcome.and_then(|record| record.ok_or_else(control::out_of_turn)))
            {
                return Some(Arrival::Record(record));
            }
        }
    }

    pub(crate) fn has_links(&self) -> bool {
        !self.links.is_empty()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.links.iter().all(|link| link.ring.is_empty())
    }

    /// Has the next record of any ring sound the doorbell. False means that there is one to receive first.
    #[inline]
    pub(crate) fn ask_for_wake_up(&self) -> bool {
        self.links.iter().all(|link| link.ring.ask_for_wake_up())
    }
}
