//! What a participant needs from the machine that it runs on, which may be real or simulated.

use std::cell::OnceCell;
use std::io::IoSlice;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::alarm::{Alarm, Ticket};
use super::group::Roster;
use super::liveliness::Lifeline;
use super::whereabouts::Whereabouts;
use super::{Config, Participant};
use crate::payload::Payload;
use crate::rtps::discovery::{IpVersion, Network};
use crate::rtps::wire::Interpreter;
use crate::rtps::{GuidPrefix, Outbox};
use crate::statistics::Counters;
use crate::time::{Instant, Now};
use crate::transport::{Received, shm};
use crate::waitset::Signal;
use crate::waitset::runtime::Runtime;
use crate::{Error, Result};

/// A participant's attachment to its machine's network and timers.
pub(crate) trait Port: Send + Sync {
    /// Sends the concatenation of `parts` as datagrams of `segment` bytes, without blocking.
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> std::io::Result<()>;

    /// Has `alarm` ring at `at`, in place of `old`.
    fn set_alarm(&self, old: Ticket, at: Instant, alarm: Weak<dyn Alarm>) -> Ticket;

    /// Hands `inbox` what arrives, until [`Self::close`].
    fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<()>;

    /// Takes in what has arrived, on this thread and without waiting, if that spares another thread the work.
    fn catch_up(&self) {}

    /// How many datagrams each of the machine's UDP ports has dropped for want of buffer.
    fn drops_by_port(&self, _: IpVersion) -> Vec<(u16, u64)> {
        Vec::new()
    }

    /// How many datagrams its own sockets have dropped for want of buffer since the last call.
    fn take_overflows(&self) -> u64 {
        0
    }

    /// How much memory the process may have, if that is limited.
    fn memory_limit(&self) -> Option<usize> {
        None
    }

    fn close(&self);

    /// The links that take the place of [`Self::send`] for peers on this host, or why there are none.
    fn same_host(&self) -> Result<&shm::Sender, &str> {
        Err("the network is simulated")
    }
}

/// How far an [`Inbox`] has got in what one receive gave it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bookmark {
    pub(super) datagram_start: usize,
    pub(super) message: Option<Interpreter>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Progress {
    Done {
        had_samples: bool,
        /// Some went to a keep-last reader, which would rather have newer ones than these late.
        perishable: bool,
        /// Some went to a reader whose program is working through a backlog.
        draining: bool,
    },
    /// The next sample would overwrite one that the receiving thread is about to take.
    Paused(Bookmark),
}

/// Takes in datagrams, from one thread at a time. That thread then calls [`hooks::run_deferred`](super::hooks::run_deferred).
pub(crate) trait Inbox: Send + Sync {
    fn receive(
        &self,
        bytes: &[u8],
        received: Received,
        attachment: Option<&Payload>,
        from: Bookmark,
        now: Instant,
        may_pause: &dyn Fn() -> bool,
    ) -> Progress;

    /// Takes in a change of the interfaces or of a static peer's address. Any thread may call this, one at a time.
    fn relocate(&self, network: Arc<Network>);
}

pub(crate) struct Environment {
    pub runtime: Arc<dyn Runtime>,
    pub port: Arc<dyn Port>,
    pub network: Arc<Network>,
    /// Random, so that no two runs share an identity.
    pub prefix: GuidPrefix,
    pub counters: Arc<Counters>,
}

pub(crate) fn random_prefix() -> Result<GuidPrefix> {
    let mut prefix = GuidPrefix::UNKNOWN;
    // The first two bytes stay those of the unknown vendor (RTPS 2.5, 9.3.1.5).
    getrandom::fill(&mut prefix.0[2..])
        .map_err(|error| Error::system("get random bytes", std::io::Error::other(error.to_string())))?;
    Ok(prefix)
}

/// Starts participants on a simulated host.
pub(crate) type Joiner = Rc<dyn Fn(Config) -> Result<Participant>>;

thread_local!(static JOINER: OnceCell<Joiner> = const { OnceCell::new() });

/// Has this thread, which belongs to a simulated host, make all its participants with `joiner`.
pub(crate) fn join_through(joiner: Joiner) {
    JOINER.with(|cell| _ = cell.set(joiner));
}

/// What stands in for the real network and the process's environment on this thread.
pub(crate) fn joiner() -> Option<Joiner> {
    JOINER.try_with(|cell| cell.get().cloned()).ok().flatten()
}

/// What a participant shares with its endpoints.
pub(crate) struct Shared {
    pub runtime: Arc<dyn Runtime>,
    pub port: Arc<dyn Port>,
    pub network: Whereabouts,
    pub counters: Arc<Counters>,
    pub shutdown: Signal,
    pub lifeline: Lifeline,
    pub roster: Roster,
    pub liveliness_count: AtomicU32,
}

impl Shared {
    pub(crate) fn count_overflows(&self) {
        if let Some(others) = self.port.take_overflows().checked_sub(1) {
            self.counters.receive_overflows.add(others);
            self.counters.receive_overflows.report(format_args!(
                "datagrams found a socket's buffer of {} KiB full; raise net.core.rmem_max and SPINDLE_SOCKET_BUFFER",
                self.network.get().receive_buffer >> 10
            ));
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Now {
        Now { steady: self.runtime.now(), wall: self.runtime.wall_time() }
    }

    #[inline]
    fn send_near(
        &self,
        to: SocketAddr,
        parts: &[IoSlice<'_>],
        segment: usize,
        attachment: Option<&Payload>,
    ) -> Option<std::io::Result<()>> {
        self.port.same_host().ok()?.send(to, (parts, segment), attachment, || self.runtime.now())
    }
}

impl Outbox for Shared {
    #[inline]
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> bool {
        // The peer has never answered, so its address is withheld.
        if to.ip().is_unspecified() {
            return true;
        }
        match self.send_near(to, parts, segment, None).unwrap_or_else(|| self.port.send(to, parts, segment)) {
            Ok(()) => {}
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                self.counters.full_queues.add(1);
                return false;
            }
            // To the protocol this is a lost datagram.
            Err(error) => self.counters.send_errors.report(format_args!("cannot send to {to}: {error}")),
        }
        true
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn next_liveliness_count(&self) -> u32 {
        self.liveliness_count.fetch_add(1, Relaxed).wrapping_add(1)
    }

    fn can_attach(&self, to: SocketAddr, payload: &Payload) -> bool {
        self.port.same_host().is_ok_and(|links| links.can_attach(to, payload))
    }

    /// If the link has ended since [`Self::can_attach`], this is a lost datagram.
    fn send_attached(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize, payload: &Payload) -> bool {
        self.send_near(to, parts, segment, Some(payload)).is_none_or(|sent| sent.is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dds::{Config, DiscoveryRange, Participant};

    #[test]
    fn a_datagram_that_the_system_refuses_is_counted_and_treated_as_lost() {
        let config = Config::default().range(DiscoveryRange::Localhost).domain(97).shared_memory(false);
        let participant = Participant::with_config(config).unwrap();
        let (own_port, too_long) = (participant.info().data_addresses[0], vec![0; 1 << 16]);
        let before = participant.statistics().send_errors;
        assert!(participant.shared().send(own_port, &[IoSlice::new(&too_long)], too_long.len()));
        assert_eq!(participant.statistics().send_errors, before + 1);
    }
}
