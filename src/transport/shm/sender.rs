//! A participant's links to its peers on this host, by the address whose datagrams each one carries.

use std::io::{self, ErrorKind, IoSlice};
use std::net::SocketAddr;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use foldhash::HashMap;

use super::outbound::{Outbound, Sent};
use super::pool::{self, Lendable};
use super::watcher::{Watched, Watcher};
use crate::payload::Payload;
use crate::rtps::GuidPrefix;
use crate::statistics::Counters;
use crate::sync::Mutex;
use crate::time::Instant;

struct Peer {
    prefix: GuidPrefix,
    /// The link, or why there is none.
    link: Mutex<Result<Outbound, String>>,
}

/// The sending half of a participant's shared memory, for any thread.
pub(crate) struct Sender {
    watcher: Arc<Watcher>,
    pub(super) counters: Arc<Counters>,
    /// `None` once closed.
    peers: RwLock<Option<HashMap<SocketAddr, Peer>>>,
}

impl Sender {
    pub(super) fn new(watcher: Arc<Watcher>, counters: Arc<Counters>) -> Self {
        Self { watcher, counters, peers: RwLock::new(Some(HashMap::default())) }
    }

    #[inline]
    fn peers(&self) -> RwLockReadGuard<'_, Option<HashMap<SocketAddr, Peer>>> {
        self.peers.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn edit(&self, change: impl FnOnce(&mut Option<HashMap<SocketAddr, Peer>>)) {
        change(&mut self.peers.write().unwrap_or_else(PoisonError::into_inner));
        pool::free_abandoned();
    }

    /// Starts the handshake with the participant that receives at `address`, unless it has been met.
    /// Until the handshake ends, traffic stays on UDP.
    pub(crate) fn meet(&self, prefix: GuidPrefix, address: SocketAddr) {
        let at_address = |peers: &HashMap<_, Peer>| peers.get(&address).map(|it| (it.prefix, it.link.lock().is_ok()));
        let known = self.peers().as_ref().and_then(at_address);
        if known.is_some_and(|(known, _)| known == prefix) {
            return;
        }
        let link = Outbound::offer(prefix);
        // A dead peer whose lease still runs must not displace the one that has its address now.
        if link.is_err() && known.is_some_and(|(_, is_up)| is_up) {
            return;
        }
        self.edit(|peers| {
            // Under the lock, so that the answer finds the link in the table.
            let watch = |link: Outbound| {
                self.watcher.watch(&link.ledger.connection, Watched::Outbound(address.port())).map(|()| link)
            };
            let Some(peers) = peers else { return };
            let link = Mutex::new(link.and_then(watch).map_err(|error| explain(prefix, &error, &self.counters)));
            peers.insert(address, Peer { prefix, link });
        });
    }

    pub(crate) fn part(&self, prefix: GuidPrefix) {
        self.edit(|peers| peers.iter_mut().for_each(|peers| peers.retain(|_, peer| peer.prefix != prefix)));
    }

    pub(crate) fn close(&self) {
        self.edit(|peers| *peers = None);
    }

    /// Whether datagrams for `prefix` go through shared memory, or else why not. `None` if it was not met.
    pub(crate) fn status(&self, prefix: GuidPrefix) -> Option<Result<(), String>> {
        let peers = self.peers();
        let peer = peers.as_ref()?.values().find(|peer| peer.prefix == prefix)?;
        Some(match &*peer.link.lock() {
            Ok(link) if link.is_accepted() => Ok(()),
            Ok(_) => Err("it has yet to answer the offer of shared memory".into()),
            Err(reason) => Err(reason.clone()),
        })
    }

    /// Whether a link to `prefix` is up, or on offer.
    pub(crate) fn is_linked(&self, prefix: GuidPrefix) -> bool {
        self.peers().iter().flatten().any(|(_, peer)| peer.prefix == prefix && peer.link.lock().is_ok())
    }

    /// Reads what the peers at `port` have said.
    pub(super) fn attend(&self, port: u16) {
        let peers = self.peers();
        for (_, peer) in peers.iter().flatten().filter(|(address, _)| address.port() == port) {
            peer.with_link(&self.counters, Outbound::attend);
        }
    }

    /// Whether `payload` can be attached to a datagram for `to`, in place of its bytes.
    pub(crate) fn can_attach(&self, to: SocketAddr, payload: &Payload) -> bool {
        let (Some(payload), peers) = (payload.serialized().holder::<Lendable>(), self.peers()) else { return false };
        let peer = peers.as_ref().and_then(|peers| peers.get(&to));
        peer.and_then(|peer| peer.with_link(&self.counters, |link| Ok(link.can_lend(payload)))).unwrap_or(false)
    }

    /// Sends `parts` as datagrams of `segment` bytes, without blocking. `None` leaves them to UDP.
    #[inline]
    pub(crate) fn send(
        &self,
        to: SocketAddr,
        (parts, segment): (&[IoSlice<'_>], usize),
        attachment: Option<&Payload>,
        now: impl FnOnce() -> Instant,
    ) -> Option<io::Result<()>> {
        let attachment = attachment.and_then(|payload| payload.serialized().holder::<Lendable>());
        match self
            .peers()
            .as_ref()?
            .get(&to)?
            .with_link(&self.counters, |link| link.send(parts, segment, attachment, now))?
        {
            Sent::Done => Some(Ok(())),
            Sent::Dropped => {
                self.counters.ring_overflows.report(format_args!("dropped a datagram for {to}, which is not reading"));
                Some(Ok(()))
            }
            Sent::NoRoom => Some(Err(ErrorKind::WouldBlock.into())),
            Sent::NotAccepted => None,
        }
    }
}

impl Peer {
    /// Uses the link if there is one, and ends it on any error.
    #[inline]
    fn with_link<T>(&self, counters: &Counters, act: impl FnOnce(&mut Outbound) -> io::Result<T>) -> Option<T> {
        let mut link = self.link.lock();
        let outcome = act(link.as_mut().ok()?);
        outcome
            .inspect_err(|error| {
                *link = Err(explain(self.prefix, error, counters));
                pool::free_abandoned();
            })
            .ok()
    }
}

/// Why a link has ended or never began. What a user could mend is logged, once for each peer.
#[cold]
fn explain(peer: GuidPrefix, error: &io::Error, counters: &Counters) -> String {
    match error.kind() {
        ErrorKind::ConnectionRefused => "it offers no shared memory in this network namespace".into(),
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe => "it has closed its shared memory".into(),
        _ => {
            let what = format_args!("sending to participant {} by UDP, not shared memory: {error}", peer.participant());
            counters.shared_memory_failures.report_each(what);
            error.to_string()
        }
    }
}
