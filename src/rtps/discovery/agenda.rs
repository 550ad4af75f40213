//! When each peer is next served, so that a datagram or a timer costs the same however many peers there are.

use std::time::Duration;

use super::builtin::Builtin;
use super::{Discovery, Peer};
use crate::rtps::{GuidPrefix, Outbox};
use crate::time::Instant;

/// A newcomer is greeted at once, then at doubling intervals until it answers.
const FIRST_GREETING_INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_GREETING_INTERVAL: Duration = Duration::from_secs(3);
/// So many newcomers are greeted at once. Others wait their turn, though no longer than the longest wait.
const GREETINGS_AT_ONCE: u32 = 128;
const GREETING_GAP: Duration = Duration::from_micros(500);
const LONGEST_WAIT_FOR_GREETING: Duration = Duration::from_secs(2);

/// Up to this many peers, nothing is held back.
const FEW_PEERS: usize = 8;
/// When many start together, a late answer means a busy peer rather than a loss, and asking again makes it busier.
const PATIENCE_PER_PEER: Duration = Duration::from_millis(2);
/// A peer on this host shares its processors with the others, and little is lost on the way to it.
const PATIENCE_ON_THIS_HOST: u32 = 10;
/// Telling every peer of an endpoint takes time, so the endpoints that follow within this are told of together.
const GATHERING_PER_PEER: Duration = Duration::from_micros(100);
/// Neither grows past this many peers.
const MANY_PEERS: usize = 128;

impl Peer {
    pub(super) fn allow_for_crowd(&mut self, crowd: u32) {
        self.patience = PATIENCE_PER_PEER * crowd * if self.is_neighbour { PATIENCE_ON_THIS_HOST } else { 1 };
    }
}

impl Discovery {
    /// Sends what is due.
    pub(crate) fn transmit(&mut self, now: Instant, outbox: &dyn Outbox) {
        let (has_news, announces) = (now >= self.news_due, now >= self.announcer.due());
        if has_news {
            (self.news_due, self.gathers_until) = (Instant::NEVER, now + GATHERING_PER_PEER * self.crowd());
            let listeners = self.peers.iter().filter(|(_, peer)| peer.has_answered).map(|(&prefix, _)| prefix);
            listeners.collect::<Vec<_>>().into_iter().for_each(|prefix| self.serve(prefix, now, outbox));
        }
        while let Some(&(_, prefix)) = self.agenda.first().filter(|(due, _)| *due <= now) {
            self.serve(prefix, now, outbox);
        }
        if announces {
            let patience = self.peers.values().map(|peer| peer.patience).max().unwrap_or_default() / 2;
            self.announcer.announce(self.peers.values(), patience, now, outbox);
        }
        self.look_for_peers(now, outbox);
        if has_news || announces {
            self.builtins.iter_mut().for_each(|builtin| builtin.drop_farewells(now));
        }
    }

    pub(crate) fn deadline(&self) -> Instant {
        let peers_due = self.agenda.first().map_or(Instant::NEVER, |&(due, _)| due);
        peers_due.min(self.news_due).min(self.announcer.due()).min(self.roaming.due())
    }

    /// Has the next [`Self::transmit`] serve this peer.
    pub(super) fn touch(&mut self, prefix: GuidPrefix) {
        self.schedule(prefix, Instant::ZERO);
    }

    /// Has our announcement go to this peer as soon as it is its turn.
    pub(super) fn greet(&mut self, prefix: GuidPrefix, now: Instant) {
        let Some(peer) = self.peers.get_mut(&prefix).filter(|peer| peer.greet_at == Instant::NEVER) else { return };
        let queue = self.greeting_until - now;
        peer.greet_at = now + queue.saturating_sub(GREETING_GAP * GREETINGS_AT_ONCE);
        self.greeting_until = now + (queue + GREETING_GAP).min(LONGEST_WAIT_FOR_GREETING);
        self.touch(prefix);
    }

    /// Has every peer be sent the changes of our endpoints.
    pub(super) fn spread_news(&mut self) {
        self.news_due = self.news_due.min(self.gathers_until);
    }

    pub(super) fn crowd(&self) -> u32 {
        self.peers.len().min(MANY_PEERS).saturating_sub(FEW_PEERS) as u32
    }

    fn schedule(&mut self, prefix: GuidPrefix, due: Instant) {
        if let Some(peer) = self.peers.get_mut(&prefix).filter(|peer| peer.due != due) {
            self.agenda.remove(&(std::mem::replace(&mut peer.due, due), prefix));
            self.agenda.insert((due, prefix));
        }
    }

    /// Sends one peer all that is due to it, or drops it if its lease has ended.
    fn serve(&mut self, prefix: GuidPrefix, now: Instant, outbox: &dyn Outbox) {
        let (crowd, path_due) = (self.crowd(), self.tend_path(prefix, now, outbox));
        let Some(peer) = self.peers.get_mut(&prefix) else { return };
        peer.allow_for_crowd(crowd);
        let (mut due, retry_from) = (peer.lease_ends(), now + peer.patience);
        if now >= due {
            self.bundle.flush(outbox);
            self.roaming.on_expiry(peer, now);
            return self.expire_peer(prefix, outbox);
        }
        let bundler = self.bundle.over(outbox, peer.discovery_route.max_datagram);
        let greets = now >= peer.greet_at;
        if greets {
            self.announcer.send_to(peer.discovery_route.address, &bundler);
            let wait = (FIRST_GREETING_INTERVAL * (1 << peer.greetings.min(16))).min(LONGEST_GREETING_INTERVAL);
            peer.greetings = peer.greetings.saturating_add(1);
            peer.greet_at = if peer.has_answered { Instant::NEVER } else { retry_from + wait };
        }
        // Until it answers, it would drop whatever came without a greeting.
        if greets || peer.has_answered {
            let serve = |builtin: &mut Builtin| builtin.serve(prefix, now, retry_from, &bundler);
            let again = self.builtins.iter_mut().map(serve).fold(Instant::NEVER, Instant::min);
            if peer.has_answered {
                due = due.min(again).min(self.announcer.ask_if_silent(peer, now, &bundler));
            }
        }
        let path_due = if peer.path.is_proven() { path_due } else { path_due.max(retry_from) };
        due = due.min(peer.greet_at).min(path_due).max(now + Duration::from_nanos(1));
        drop(bundler);
        self.bundle.flush(outbox);
        self.schedule(prefix, due);
    }

    fn expire_peer(&mut self, prefix: GuidPrefix, outbox: &dyn Outbox) {
        self.builtins.iter_mut().for_each(Builtin::expect_return_of_peer);
        self.remove_peer(prefix);
        let silent = format_args!("gave up on participant {prefix}, which has been silent for its whole lease");
        outbox.counters().expired_peers.report(silent);
    }
}
