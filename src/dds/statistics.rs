//! Counts of what a participant has had to drop.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::console;

/// What a participant has dropped since it was created.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Datagrams and submessages that broke the protocol or a limit.
    pub malformed: u64,
    /// Datagrams from hosts outside the discovery range.
    pub out_of_range: u64,
    /// Datagrams that the system refused to send.
    pub send_errors: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    /// Counts one, and warns at the 1st, 16th, 256th and so on, so that a flood cannot fill the log.
    #[cold]
    pub(crate) fn report(&self, what: fmt::Arguments<'_>) {
        let count = self.0.fetch_add(1, Relaxed) + 1;
        if count.is_power_of_two() && count.ilog2().is_multiple_of(4) {
            console::warn!("{what} ({count} so far)");
        }
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub malformed: Counter,
    pub out_of_range: Counter,
    pub send_errors: Counter,
}

impl Counters {
    pub(super) fn snapshot(&self) -> Statistics {
        Statistics {
            malformed: self.malformed.get(),
            out_of_range: self.out_of_range.get(),
            send_errors: self.send_errors.get(),
        }
    }
}
