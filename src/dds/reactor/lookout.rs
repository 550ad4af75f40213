//! Keeps a participant's view of the network current: this host's interfaces, and the addresses of static peers' names.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::Reactor;
use super::background::Doorbell;
use crate::console;
use crate::dds::alarm::{Alarm, Ticket};
use crate::dds::environment::Inbox;
use crate::dds::hooks;
use crate::rtps::discovery::{IpVersion, Network};
use crate::sync::Mutex;
use crate::time::Instant;
use crate::transport::{UdpTransport, netlink};
use crate::waitset::Parker;
use crate::waitset::runtime::{self, system_now};

/// Changes come in bunches, as when an address is taken away and another given.
const SETTLING_TIME: Duration = Duration::from_millis(20);
/// How often the interfaces are listed where the system does not tell of changes.
const POLLING_INTERVAL: Duration = Duration::from_secs(2);

/// How long a start waits for names. A resolver that cannot be reached takes far longer to say so.
const PATIENCE_FOR_NAMES: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// How often a name that has resolved is looked up again, in case its host has moved.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);
const MAX_ADDRESSES_PER_NAME: usize = 8;

/// Those of a process, which share one subscription to the system's notices.
#[derive(Default)]
pub(super) struct Lookouts {
    all: Mutex<Vec<Weak<Lookout>>>,
    is_notified: OnceLock<bool>,
}

impl Reactor {
    /// Says whether the system tells of changes.
    fn subscribe_to_interfaces(&'static self) -> bool {
        *self.lookouts.is_notified.get_or_init(|| {
            let answer = Box::new(|socket: &_| {
                netlink::drain(socket);
                let all = self.lookouts.all.lock().clone();
                all.iter().filter_map(Weak::upgrade).for_each(|lookout| lookout.look_in(SETTLING_TIME));
            });
            let watched = netlink::subscribe()
                .and_then(|socket| self.background.watch_doorbell(Doorbell::Interfaces, socket, answer));
            watched.inspect_err(|error| console::debug!("polling for changes of the interfaces: {error}")).is_ok()
        })
    }
}

/// A participant, and the network as it knows it.
type Told = (Arc<dyn Inbox>, Arc<Network>);

pub(super) struct Lookout {
    reactor: &'static Reactor,
    this: Weak<Self>,
    transport: Arc<UdpTransport>,
    /// What the participant was last told, unless it has closed. Held while it is told, so that news stays in order.
    told: Mutex<Option<Told>>,
    is_alarm_set: AtomicBool,
    /// Wakes the thread that resolves names.
    resolver: Arc<Parker>,
}

impl Lookout {
    pub(super) fn start(
        reactor: &'static Reactor,
        transport: Arc<UdpTransport>,
        inbox: Arc<dyn Inbox>,
        network: Arc<Network>,
    ) -> io::Result<Arc<Self>> {
        let (told, (is_alarm_set, resolver)) = (Mutex::new(Some((inbox, network.clone()))), Default::default());
        let lookout =
            Arc::new_cyclic(|this| Self { reactor, this: this.clone(), transport, told, is_alarm_set, resolver });
        let mut all = reactor.lookouts.all.lock();
        all.retain(|known| known.strong_count() > 0);
        all.push(lookout.this.clone());
        drop(all);
        reactor.subscribe_to_interfaces();
        // The first list was made before anything watched.
        lookout.look_in(SETTLING_TIME);
        if network.static_peers.iter().any(|peer| peer.name.is_some()) {
            let (this, resolver, starter) = (lookout.this.clone(), lookout.resolver.clone(), Arc::<Parker>::default());
            let started = starter.clone();
            let body = move || resolve_names(&this, &network, &resolver, &started);
            runtime::system().spawn("spindle-names".into(), Box::new(body))?;
            starter.sleep(Some(PATIENCE_FOR_NAMES));
        }
        Ok(lookout)
    }

    pub(super) fn close(&self) {
        let told = self.told.lock().take();
        drop(told);
        self.resolver.unpark();
    }

    fn look_in(&self, delay: Duration) {
        if !self.is_alarm_set.swap(true, SeqCst) {
            self.reactor.background.set_alarm(Ticket::NONE, system_now() + delay, self.this.clone());
        }
    }

    /// Tells the participant if `change` makes a difference, and says whether it did. `None` once it has closed.
    fn update(&self, change: impl FnOnce(&mut Network)) -> Option<bool> {
        let mut told = self.told.lock();
        let (inbox, known) = told.as_mut()?;
        let mut network = Network::clone(known);
        change(&mut network);
        let differs = network != **known;
        if differs {
            *known = Arc::new(network);
            self.transport.follow(known);
            inbox.relocate(known.clone());
        }
        drop(told);
        hooks::run_deferred();
        Some(differs)
    }
}

impl Alarm for Lookout {
    fn ring(&self, _: Instant) {
        self.is_alarm_set.store(false, SeqCst);
        let mut looks_again = !self.reactor.subscribe_to_interfaces();
        let list = |network: &mut Network| match self.transport.interfaces(network.ip_version) {
            Ok(interfaces) => network.interfaces = interfaces,
            // The process may be out of descriptors for a moment.
            Err(_) => looks_again = true,
        };
        let Some(has_changed) = self.update(list) else { return };
        if has_changed {
            self.resolver.unpark();
        }
        if looks_again {
            self.look_in(POLLING_INTERVAL);
        }
    }
}

/// Runs on a thread of its own, since a look-up blocks. A name that stops resolving keeps its last addresses.
fn resolve_names(lookout: &Weak<Lookout>, network: &Network, parker: &Parker, started: &Parker) {
    let names = network.static_peers.iter().enumerate().filter_map(|(index, peer)| Some((index, peer.name.as_ref()?)));
    let (mut failing, mut retry) = (vec![false; network.static_peers.len()], FIRST_RETRY);
    let update = |change: &dyn Fn(&mut Network)| lookout.upgrade()?.update(change);
    while update(&|_| {}).is_some() {
        for (index, name) in names.clone() {
            let outcome = resolve(name, network.ip_version);
            match (&outcome, std::mem::replace(&mut failing[index], outcome.is_err())) {
                (Ok(addresses), true) => console::info!("the static peer {name} has resolved to {addresses:?}"),
                (Err(error), false) => console::warn!("the static peer {name} does not resolve ({error}); trying on"),
                _ => {}
            }
            if let Ok(addresses) = outcome {
                update(&|network| network.static_peers[index].addresses.clone_from(&addresses));
            }
        }
        started.unpark();
        parker.sleep(Some(if failing.contains(&true) { retry } else { REFRESH_INTERVAL }));
        retry = if parker.take_notification() { FIRST_RETRY } else { LONGEST_RETRY.min(2 * retry) };
    }
}

fn resolve(name: &str, version: IpVersion) -> io::Result<Vec<IpAddr>> {
    let found = (name, 0).to_socket_addrs()?.map(|address| address.ip());
    let mut addresses: Vec<_> = found.filter(|&ip| IpVersion::of(ip) == version).collect();
    // A name server may give them in a different order each time.
    addresses.sort();
    addresses.dedup();
    addresses.truncate(MAX_ADDRESSES_PER_NAME);
    if addresses.is_empty() { Err(io::Error::other("it has no address of this IP version")) } else { Ok(addresses) }
}
