//! Joins what the announcer and the six built-in endpoints have for one peer into as few datagrams as hold it.

use std::cell::RefCell;
use std::io::IoSlice;
use std::net::SocketAddr;

use crate::rtps::Outbox;
use crate::rtps::wire::HEADER_LEN;
use crate::statistics::Counters;

/// A datagram that may yet grow, and where it goes.
#[derive(Debug, Default)]
pub(super) struct Bundle(RefCell<Option<(SocketAddr, Vec<u8>)>>);

impl Bundle {
    /// An outbox that adds to the bundle while that stays within `max_datagram`. [`Self::flush`] follows.
    pub(super) fn over<'a>(&'a self, outbox: &'a dyn Outbox, max_datagram: usize) -> impl Outbox {
        Bundler { bundle: self, outbox, max_datagram }
    }

    /// Says whether there was room. If not, the protocol repairs the loss.
    pub(super) fn flush(&self, outbox: &dyn Outbox) -> bool {
        let Some((to, datagram)) = self.0.take() else { return true };
        let is_sent = outbox.send(to, &[IoSlice::new(&datagram)], datagram.len());
        outbox.counters().send_errors.add((!is_sent).into());
        is_sent
    }
}

struct Bundler<'a> {
    bundle: &'a Bundle,
    outbox: &'a dyn Outbox,
    max_datagram: usize,
}

impl Outbox for Bundler<'_> {
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> bool {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        if len > segment {
            return self.bundle.flush(self.outbox) && self.outbox.send(to, parts, segment);
        }
        let fits = |(address, datagram): &(SocketAddr, Vec<u8>)| {
            *address == to && datagram.len() + len - HEADER_LEN <= self.max_datagram
        };
        let joins = self.bundle.0.borrow().as_ref().is_some_and(fits);
        if !joins && !self.bundle.flush(self.outbox) {
            return false;
        }
        let mut open = self.bundle.0.borrow_mut();
        let (_, datagram) = open.get_or_insert_with(|| (to, Vec::with_capacity(len.max(1024))));
        let start = datagram.len();
        parts.iter().for_each(|part| datagram.extend_from_slice(part));
        if joins {
            datagram.drain(start..start + HEADER_LEN);
        }
        true
    }

    fn counters(&self) -> &Counters {
        self.outbox.counters()
    }

    fn next_liveliness_count(&self) -> u32 {
        self.outbox.next_liveliness_count()
    }
}
