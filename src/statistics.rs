//! Counts of what a participant has dropped, refused or repaired, and warnings that a peer cannot make a flood of.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::console;

/// Makes, from one list, the public struct of numbers and the counters behind it.
macro_rules! counters {
    ($($(#[doc = $doc:literal])+ $name:ident,)+) => {
        /// What a participant has dropped, refused or repaired since it was created.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Statistics {
            $($(#[doc = $doc])+ pub $name: u64,)+
        }

        impl Statistics {
            /// Each field's name and value.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name)),+].into_iter()
            }
        }

        #[derive(Debug, Default)]
        pub(crate) struct Counters {
            $(pub $name: Counter,)+
        }

        impl Counters {
            pub(crate) fn snapshot(&self) -> Statistics {
                Statistics { $($name: self.$name.get()),+ }
            }
        }
    };
}

counters! {
    /// Datagrams and submessages that broke the protocol or a limit.
    malformed,
    /// Datagrams from hosts outside the discovery range.
    out_of_range,
    /// Datagrams that the system refused to send.
    send_errors,
    /// Peers that were given up on because their lease ended in silence.
    expired_peers,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    /// Counts one, and warns at the 1st, 16th, 256th and so on, so that a flood cannot fill the log.
    #[cold]
    pub(crate) fn report(&self, what: fmt::Arguments<'_>) {
        let count = self.add(1);
        if count.is_power_of_two() && count.ilog2().is_multiple_of(4) {
            console::warn!("{what} ({count} so far)");
        }
    }

    /// Counts what needs no warning, such as a repair. Returns the new total.
    pub(crate) fn add(&self, count: u64) -> u64 {
        self.0.fetch_add(count, Relaxed).wrapping_add(count)
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
