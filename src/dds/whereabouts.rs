//! A participant's place on a network that changes under it.

use std::net::IpAddr;
use std::sync::Arc;

use crate::console;
use crate::rtps::discovery::Network;
use crate::sync::Mutex;

/// The latest [`Network`].
pub(crate) struct Whereabouts {
    /// These never change, and spare the usual datagram the lock.
    admits_all: bool,
    admits_loopback: bool,
    /// Nothing else is locked under this.
    network: Mutex<Arc<Network>>,
}

impl Whereabouts {
    pub(super) fn new(network: Arc<Network>) -> Self {
        let is_matched = || network.interfaces_in_use().any(|interface| !interface.address().is_loopback());
        if network.leaves_host() && !network.choice.is_all() && !is_matched() {
            console::warn!("none of the chosen network interfaces is up; other hosts are out of reach until one is");
        }
        let (admits_all, admits_loopback) = (network.admits_all(), network.admits(network.ip_version.loopback()));
        Self { admits_all, admits_loopback, network: Mutex::new(network) }
    }

    pub(crate) fn get(&self) -> Arc<Network> {
        self.network.lock().clone()
    }

    /// Whether a datagram from `ip` is to be taken in.
    #[inline]
    pub(super) fn admits(&self, ip: IpAddr) -> bool {
        self.admits_all || (self.admits_loopback && ip.is_loopback()) || self.network.lock().admits(ip)
    }

    /// Logs each difference, and returns how many there are among the interfaces in use.
    pub(super) fn replace(&self, new: Arc<Network>) -> u64 {
        let old = std::mem::replace(&mut *self.network.lock(), new.clone());
        let only_in = |one: &Network, other: &Network| -> Vec<_> {
            let described = |network: &Network| network.interfaces_in_use().map(ToString::to_string).collect();
            let (all, others): (Vec<_>, Vec<_>) = (described(one), described(other));
            all.into_iter().filter(|interface| !others.contains(interface)).collect()
        };
        let (lost, gained) = (only_in(&old, &new), only_in(&new, &old));
        lost.iter().for_each(|interface| console::info!("lost the address {interface}"));
        gained.iter().for_each(|interface| console::info!("gained the address {interface}"));
        for (before, peer) in old.static_peers.iter().zip(&new.static_peers).filter(|(before, peer)| before != peer) {
            // A name's first addresses are expected, and so are no news.
            if let (Some(name), false) = (&peer.name, before.addresses.is_empty()) {
                console::info!("the static peer {name} is now at {:?}", peer.addresses);
            }
        }
        (lost.len() + gained.len()) as u64
    }
}
