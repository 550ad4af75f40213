//! Calls the peers on other hosts whose leases have ended, so that the end of a partition is noticed within a second.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use crate::rtps::Route;
use crate::time::Instant;

const INTERVAL: Duration = Duration::from_secs(1);
/// After this, a return is noticed at the next regular announcement.
const PERSISTENCE: Duration = Duration::from_secs(3600);
/// One answer shows that the host is back, so a silent host has only a few of its peers called at a time.
const CALLS_PER_HOST: usize = 4;
/// A peer that misses so many calls while its host is heard has ended.
const LAST_ROUNDS: u8 = 3;
const MAX_HOSTS: usize = 64;
const MAX_PEERS_PER_HOST: usize = 120;

#[derive(Clone, Copy, Debug)]
pub(super) struct Missing {
    pub route: Route,
    pub is_ours: bool,
}

#[derive(Debug, Default)]
struct Host {
    missing: VecDeque<Missing>,
    give_up_at: Instant,
    /// Set once the host has been heard again.
    last_rounds: Option<u8>,
}

#[derive(Debug)]
pub(super) struct Seeker {
    hosts: BTreeMap<IpAddr, Host>,
    due: Instant,
}

impl Seeker {
    pub(super) fn new() -> Self {
        Self { hosts: BTreeMap::new(), due: Instant::NEVER }
    }

    pub(super) fn due(&self) -> Instant {
        self.due
    }

    pub(super) fn miss(&mut self, peer: Missing, now: Instant) {
        let host = self.hosts.entry(peer.route.address.ip()).or_default();
        host.missing.truncate(MAX_PEERS_PER_HOST - 1);
        host.missing.push_front(peer);
        (host.give_up_at, host.last_rounds) = (now + PERSISTENCE, None);
        if self.hosts.len() > MAX_HOSTS {
            let oldest = self.hosts.iter().min_by_key(|(_, host)| host.give_up_at).map(|(&ip, _)| ip);
            self.hosts.retain(|&ip, _| Some(ip) != oldest);
        }
        self.due = self.due.min(now + INTERVAL / 2);
    }

    /// An announcement has come from `ip`.
    pub(super) fn on_sighting(&mut self, ip: IpAddr, now: Instant) {
        if let Some(host) = self.hosts.get_mut(&ip).filter(|host| host.last_rounds.is_none()) {
            (host.last_rounds, self.due) = (Some(LAST_ROUNDS), now);
        }
    }

    /// Whom to call now.
    pub(super) fn round(&mut self, is_missing: impl Fn(&Missing) -> bool, now: Instant) -> Vec<Missing> {
        let mut calls = Vec::new();
        self.hosts.retain(|_, host| {
            host.missing.retain(&is_missing);
            let count = host.missing.len().min(host.last_rounds.map_or(CALLS_PER_HOST, |_| usize::MAX));
            calls.extend(host.missing.iter().take(count));
            host.missing.rotate_left(count);
            host.last_rounds = host.last_rounds.map(|left| left - 1);
            count > 0 && host.last_rounds != Some(0) && now < host.give_up_at
        });
        self.due = if self.hosts.is_empty() { Instant::NEVER } else { now + INTERVAL };
        calls
    }
}
