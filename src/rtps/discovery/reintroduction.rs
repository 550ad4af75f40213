//! Gives our new addresses to peers that do not follow a change.
//!
//! Cyclone DDS and Fast DDS keep the addresses at which they first met a participant, and its announcements keep their
//! lease on it running. Only a goodbye has them start afresh.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::announcer::Announcer;
use super::{Discovery, ParticipantInfo, Peer};
use crate::rtps::{GuidPrefix, Outbox};
use crate::time::Instant;

/// Time for a peer to forget us and meet us again. It doubles, so that a slow one gets there too.
const FIRST_WAIT: Duration = Duration::from_secs(2);

/// What a peer has been told of us.
#[derive(Debug)]
pub(super) struct Introduction {
    /// Ours, when we met.
    addresses: Arc<[IpAddr]>,
    /// Ours, when it last answered a call.
    pub answered_at: Arc<[IpAddr]>,
    next_goodbye: Instant,
    wait: Duration,
}

impl Introduction {
    pub(super) fn at(addresses: Arc<[IpAddr]>) -> Self {
        Self { answered_at: addresses.clone(), addresses, next_goodbye: Instant::ZERO, wait: FIRST_WAIT }
    }
}

impl Peer {
    /// Whether it was told to forget us and has not answered since. A peer that reads its sockets on several threads
    /// can let a later announcement overtake the goodbye.
    pub(super) fn has_ignored_dismissal(&self) -> bool {
        self.introduction.next_goodbye != Instant::ZERO && !self.has_answered
    }

    /// Has it forget us, unless it is one of ours or was told to a moment ago.
    pub(super) fn dismiss(&mut self, announcer: &mut Announcer, now: Instant, outbox: &dyn Outbox) {
        let Introduction { next_goodbye, wait, .. } = &mut self.introduction;
        if self.info.spindle_version().is_none() && now >= *next_goodbye {
            (*next_goodbye, *wait) = (now + *wait, wait.saturating_mul(2));
            announcer.dismiss(self.path.addresses().map(|(address, _)| address), outbox);
        }
    }
}

impl Discovery {
    /// Whether the peer seems to be sending to addresses that we have left, while it could reach those that we have.
    pub(super) fn is_stale(&self, prefix: GuidPrefix) -> bool {
        let Some(peer) = self.peers.get(&prefix).filter(|_| self.roaming.has_moved) else { return false };
        let (known, own) = (&peer.introduction.addresses, &self.roaming.own_addresses);
        if known == own || peer.info.spindle_version().is_some() {
            return false;
        }
        if peer.path.is_on_this_host() {
            return !known.iter().any(|&ip| self.network.is_this_host(ip));
        }
        // While the network is merely away, the same address may come back, and then nothing need be lost.
        let has_new_way = own.iter().any(|ip| !ip.is_loopback() && !known.contains(ip))
            || peer.path.addresses().any(|(address, _)| self.network.link_to(address.ip()).is_some());
        // If it has answered since the change, silence is more likely a partition, which also loses nothing.
        let is_our_doing = peer.introduction.answered_at != *own || peer.path.is_heard_without_answer();
        peer.path.is_proven() && peer.path.is_cut_off() && has_new_way && is_our_doing
    }

    /// Both sides start afresh. If only the peer did, its readers would be sent again what they had not acknowledged.
    pub(super) fn reintroduce_if_stale(&mut self, prefix: GuidPrefix, now: Instant, outbox: &dyn Outbox) {
        if !self.is_stale(prefix) {
            return;
        }
        let peer = &self.peers[&prefix];
        let (info, last_heard, len) =
            (ParticipantInfo::clone(&peer.info), peer.last_heard.get(), peer.announcement_len);
        // The greetings are to go where they can arrive, which may not be where it was last heard.
        let is_on_link = |&ip: &IpAddr| self.network.link_to(ip).is_some();
        let from = match peer.path.is_on_this_host() {
            true => self.network.ip_version.loopback(),
            false => peer.path.addresses().map(|(address, _)| address.ip()).find(is_on_link).unwrap_or(peer.heard_from),
        };
        self.remove_peer(prefix);
        self.add_peer(info, from, now, outbox.counters());
        if let Some(peer) = self.peers.get_mut(&prefix) {
            peer.last_heard.set(last_heard);
            peer.announcement_len = len;
            peer.dismiss(&mut self.announcer, now, outbox);
            let news = format_args!("introducing ourselves again to participant {prefix}, which has our old address");
            outbox.counters().reintroductions.report_news(news);
        }
    }
}
