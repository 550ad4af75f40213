//! Looks for the participants of static peers, which multicast may not reach.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::{Network, Ports};
use crate::time::Instant;

const FIRST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// A new process takes the lowest free ports, so each round probes so many of those,
const LOWEST_PER_ROUND: usize = 4;
/// and so many of the rest in turn.
const SWEPT_PER_ROUND: usize = 16;
/// Between the rounds of a first sweep, and after a find, since more are likely.
const HURRIED_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Debug)]
struct Sweep {
    next_index: usize,
    /// How many ports are to be probed without the usual pauses.
    hurried: usize,
    was_deserted: bool,
}

#[derive(Debug)]
pub(super) struct Prober {
    ports: Vec<u16>,
    hosts: BTreeMap<IpAddr, Sweep>,
    interval: Duration,
    due: Instant,
}

impl Prober {
    pub(super) fn new(network: &Network, now: Instant) -> Self {
        let hosts: Vec<_> = network.static_addresses().filter(|&host| network.is_usable_remote(host)).collect();
        let ports = Ports::all_in(network.ports.domain).filter(|_| !hosts.is_empty());
        let ports: Vec<_> = ports.map(Ports::discovery).collect();
        let sweep = |host| (host, Sweep { next_index: 0, hurried: ports.len(), was_deserted: false });
        let due = if hosts.is_empty() { Instant::NEVER } else { now };
        Self { hosts: hosts.into_iter().map(sweep).collect(), ports, interval: FIRST_INTERVAL, due }
    }

    pub(super) fn due(&self) -> Instant {
        self.due
    }

    /// A participant has been found at `host`.
    pub(super) fn on_find(&mut self, host: IpAddr, now: Instant) {
        let Some(sweep) = self.hosts.get_mut(&host) else { return };
        if std::mem::take(&mut sweep.was_deserted) {
            sweep.hurried = self.ports.len();
        }
        self.due = self.due.min(now + HURRIED_INTERVAL);
    }

    /// Where to announce now. The `known` addresses are those of peers, which are announced to anyway.
    pub(super) fn round(&mut self, known: impl Iterator<Item = SocketAddr>, now: Instant) -> BTreeSet<SocketAddr> {
        let known: BTreeSet<_> = known.filter(|address| self.hosts.contains_key(&address.ip())).collect();
        let mut probes = BTreeSet::new();
        for (&host, sweep) in &mut self.hosts {
            let all = self.ports.iter().map(|&port| SocketAddr::new(host, port));
            let is_unknown = |address: &SocketAddr| !known.contains(address);
            probes.extend(all.clone().filter(is_unknown).take(LOWEST_PER_ROUND));
            probes.extend(all.cycle().skip(sweep.next_index).take(SWEPT_PER_ROUND).filter(is_unknown));
            sweep.next_index = (sweep.next_index + SWEPT_PER_ROUND) % self.ports.len();
            sweep.hurried = sweep.hurried.saturating_sub(SWEPT_PER_ROUND);
            sweep.was_deserted = sweep.hurried == 0 && known.iter().all(|address| address.ip() != host);
        }
        if self.hosts.values().any(|sweep| sweep.hurried > 0) {
            self.due = now + HURRIED_INTERVAL;
        } else {
            (self.due, self.interval) = (now + self.interval, LONGEST_INTERVAL.min(2 * self.interval));
        }
        probes
    }
}
