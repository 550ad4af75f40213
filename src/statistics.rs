//! Counts of what a participant has dropped, refused or repaired, and warnings that a peer cannot make a flood of.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::console;
use crate::time::AtomicInstant;
use crate::waitset::runtime;

/// A counter warns once in this long.
const WARNING_PERIOD: Duration = Duration::from_secs(60);
/// The warnings that may come at once where each tells of another fault.
const DISTINCT_WARNINGS: u32 = 100;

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
    /// Datagrams from hosts outside the discovery range or the chosen interfaces.
    out_of_range,
    /// Datagrams that the system refused to send.
    send_errors,
    /// Datagrams, or trains of them, that the system dropped because a receive buffer was full.
    receive_overflows,
    /// Times that a socket or a shared-memory ring was full. Samples wait for room, and requests are repeated.
    full_queues,
    /// Times that the rate to another host was lowered because the path was congested.
    slowdowns,
    /// Samples that a destination was never sent, because newer ones replaced them while it was behind.
    skipped,
    /// Samples and fragments that were sent on request, as repairs or as history.
    resent,
    /// Requests for repair that found a writer's queue of them full. The reader repeats them.
    dropped_requests,
    /// Samples and fragments that readers have asked for, each time that they asked.
    requested,
    /// Samples and fragments that arrived again, or too late.
    duplicates,
    /// Samples and fragments that came early or in part and found no memory to wait in.
    unbuffered,
    /// Samples that were given up with some of their fragments missing.
    incomplete,
    /// Peers that were given up on because their lease ended in silence.
    expired_peers,
    /// Peers that were heard but did not answer at any of their addresses within five seconds.
    unreachable_peers,
    /// Times that the traffic for a peer moved to another of its addresses.
    failovers,
    /// Times that a peer of another vendor was matched afresh, because it kept to an address that this host had left.
    reintroductions,
    /// Addresses of this host that were lost or gained.
    address_changes,
    /// Participants that were ignored: past a limit, or with no address that can be used.
    refused_peers,
    /// Writers and readers of peers that were ignored past a limit.
    refused_endpoints,
    /// Lists of a peer's ROS 2 nodes that could not be read or were past a limit.
    refused_node_lists,
    /// Announcements from another domain, or with a domain tag.
    other_domains,
    /// Pairs of a writer and a reader, one of them ours, whose types or QoS kept them apart.
    incompatible_pairs,
    /// Submessages from or for an endpoint that is not matched. A few are normal whenever endpoints come and go.
    unmatched,
    /// Shared-memory links that could not be made or broke, which left their traffic to UDP.
    shared_memory_failures,
    /// Datagrams that were dropped because a peer on this host had left its ring full.
    ring_overflows,
}

#[derive(Debug, Default)]
pub(crate) struct Counter {
    count: AtomicU64,
    /// Each warning moves this on by a period. Threads that race can only let an extra one through.
    warned_until: AtomicInstant,
}

impl Counter {
    /// Counts one, and warns unless it has within a minute. So a flood cannot fill the log, nor hide a later fault.
    #[cold]
    pub(crate) fn report(&self, what: fmt::Arguments<'_>) {
        self.add(1);
        if self.may_warn(1) {
            console::warn!("{what} ({} so far)", self.get());
        }
    }

    /// Like [`Self::report`] where each warning tells of another fault, so that many may come at once.
    #[cold]
    pub(crate) fn report_each(&self, what: fmt::Arguments<'_>) {
        self.add(1);
        if self.may_warn(DISTINCT_WARNINGS) {
            console::warn!("{what}");
        }
    }

    /// Like [`Self::report_each`] for what is no fault.
    #[cold]
    pub(crate) fn report_news(&self, what: fmt::Arguments<'_>) {
        self.add(1);
        if self.may_warn(DISTINCT_WARNINGS) {
            console::info!("{what}");
        }
    }

    fn may_warn(&self, at_once: u32) -> bool {
        let now = runtime::current().now();
        let ahead = self.warned_until.get() - now;
        let may_warn = ahead <= WARNING_PERIOD * (at_once - 1);
        if may_warn {
            self.warned_until.set(now + ahead + WARNING_PERIOD);
        }
        may_warn
    }

    /// Counts what needs no warning, such as a repair.
    pub(crate) fn add(&self, count: u64) {
        self.count.fetch_add(count, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.count.load(Relaxed)
    }
}
