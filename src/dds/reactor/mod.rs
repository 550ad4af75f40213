//! The I/O that all real participants of a process share: one poll for waiting threads, and one background thread.

mod anticipation;
mod background;
mod intake;
mod lookout;
mod seat;
mod source;
mod visit;

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use super::alarm::{Alarm, Ticket};
use super::environment::{Environment, Inbox, Port, random_prefix};
use super::{Config, DiscoveryRange};
use crate::rtps::GuidPrefix;
use crate::rtps::discovery::{IpVersion, Network};
use crate::statistics::Counters;
use crate::sync::Mutex;
use crate::time::{AtomicInstant, Instant};
use crate::transport::{Bell, Poller, UdpTransport, shm};
use crate::waitset::runtime;
use crate::{Error, Result};
use background::{Background, Doorbell};
use intake::Intake;
use lookout::{Lookout, Lookouts};
use seat::Seat;
use source::{DOORBELL, Source, UNIX_SOCKETS};

#[repr(u8)]
enum SeatState {
    Vacant,
    Working,
    Asleep,
}

struct Reactor {
    /// One waiting thread at a time holds this and stands in the poll.
    seat: Mutex<Seat>,
    seat_bell: Bell,
    seat_state: AtomicU8,
    seat_left_at: AtomicInstant,
    /// Whether the last in the seat was a foreign runtime's task, and when samples first came after its last write.
    has_visitor: AtomicBool,
    first_samples_at: AtomicInstant,
    /// The threads that wait on their condition variables because the seat was taken.
    followers: AtomicUsize,
    /// The open participants that want the seat to spin.
    busy_pollers: AtomicUsize,
    intake: Mutex<Intake>,
    background: Background,
    lookouts: Lookouts,
    ports_opened: AtomicUsize,
}

impl Reactor {
    /// The process's reactor, started by the first call that succeeds.
    fn get() -> io::Result<&'static Self> {
        static REACTOR: OnceLock<&'static Reactor> = OnceLock::new();
        static STARTING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _alone = STARTING.lock();
        if let Some(reactor) = REACTOR.get() {
            return Ok(reactor);
        }
        let ((poller, seat_bell), (background, pollers)) = (Poller::new()?, Background::new()?);
        let (seat_state, seat_left_at, followers, busy_pollers, lookouts, ports_opened) = Default::default();
        let (has_visitor, first_samples_at) = Default::default();
        let (seat, intake) = (Mutex::new(Seat::new(poller)), Mutex::new(Intake::new()));
        let reactor: &Self = Box::leak(Box::new(Self {
            seat,
            seat_bell,
            seat_state,
            seat_left_at,
            has_visitor,
            first_samples_at,
            followers,
            busy_pollers,
            intake,
            background,
            lookouts,
            ports_opened,
        }));
        runtime::system().spawn("spindle-net".into(), Box::new(move || reactor.run_background(pollers)))?;
        runtime::install_driver(reactor);
        Ok(REACTOR.get_or_init(|| reactor))
    }

    /// In the order in which a datagram wakes them.
    fn socket_bells(&self) -> [&Bell; 2] {
        [&self.seat_bell, self.background.socket_bell()]
    }
}

/// Gives a participant the operating system's clocks, randomness and sockets.
pub(super) fn open(config: &Config) -> Result<Environment> {
    let reactor = Reactor::get().map_err(|error| Error::system("start the network thread", error))?;
    let (prefix, counters) = (random_prefix()?, Arc::default());
    let group = config.loopback_group.filter(|_| config.range != DiscoveryRange::Off);
    let mut network = if group.is_some() { config.lone_network(DiscoveryRange::Localhost) } else { config.network() }?;
    let transport = match group {
        Some(group) => Some(Arc::new(UdpTransport::open_in_group(&mut network, group)?)),
        None if config.range == DiscoveryRange::Off => None,
        None => Some(Arc::new(UdpTransport::open(&mut network)?)),
    };
    let network = Arc::new(network);
    let rings = open_rings(config, prefix, &counters);
    let links = rings.as_ref().map(|rings| rings.sender().clone()).map_err(String::clone);
    let (id, rings) = (reactor.ports_opened.fetch_add(1, Relaxed), Mutex::new(rings.ok()));
    let (watched, lookout) = (group.is_none().then(|| network.clone()), OnceLock::new());
    let busy_polls = config.busy_poll.into();
    let port = Arc::new(UdpPort { reactor, id, transport, watched, lookout, links, rings, busy_polls });
    reactor.busy_pollers.fetch_add(config.busy_poll.into(), Relaxed);
    Ok(Environment { runtime: runtime::system(), port, network, prefix, counters })
}

fn open_rings(config: &Config, prefix: GuidPrefix, counters: &Arc<Counters>) -> Result<shm::Receiver, String> {
    if !shm::IS_SUPPORTED {
        return Err("shared memory is implemented for Linux only".into());
    }
    if !config.shared_memory || config.range == DiscoveryRange::Off {
        return Err("shared memory is turned off".into());
    }
    let opened = shm::Receiver::open(prefix, counters.clone())
        .map_err(|error| format!("shared memory cannot be set up: {error}"));
    opened.inspect_err(|reason| {
        counters.shared_memory_failures.report_each(format_args!("all traffic goes by UDP: {reason}"))
    })
}

/// Has the background thread call `ready` whenever `socket` gets data. A process can set this once.
pub(crate) fn on_readable(socket: socket2::Socket, ready: impl Fn() + Send + Sync + 'static) -> io::Result<()> {
    Reactor::get()?.background.watch_doorbell(Doorbell::Signals, socket, Box::new(move |_| ready()))
}

struct UdpPort {
    reactor: &'static Reactor,
    id: usize,
    /// `None` when discovery is off.
    transport: Option<Arc<UdpTransport>>,
    /// The network as it was at the start, if it is one that can change.
    watched: Option<Arc<Network>>,
    lookout: OnceLock<Arc<Lookout>>,
    links: Result<Arc<shm::Sender>, String>,
    /// Until the intake takes them over.
    rings: Mutex<Option<shm::Receiver>>,
    busy_polls: AtomicBool,
}

impl Port for UdpPort {
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        self.transport.as_ref().map_or(Ok(()), |transport| transport.send(to, parts, segment))
    }

    fn set_alarm(&self, old: Ticket, at: Instant, alarm: Weak<dyn Alarm>) -> Ticket {
        self.reactor.background.set_alarm(old, at, alarm)
    }

    fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<()> {
        let Some(transport) = &self.transport else { return Ok(()) };
        let (rings, key) = (self.rings.lock().take(), |part| intake::key(self.id, part));
        // Under this lock, so that no report finds the source missing.
        let mut intake = self.reactor.intake.lock();
        let watched = self.reactor.socket_bells().into_iter().try_for_each(|bell| {
            transport.watch(bell, |channel| key(channel as usize))?;
            rings.iter().try_for_each(|rings| rings.watch(bell, key(DOORBELL), key(UNIX_SOCKETS)))
        });
        intake.add(self.id, Source::new(transport.clone(), rings, inbox.clone()));
        drop(intake);
        let watched = watched.and_then(|()| {
            let Some(network) = self.watched.clone() else { return Ok(()) };
            Lookout::start(self.reactor, transport.clone(), inbox, network).map(|lookout| _ = self.lookout.set(lookout))
        });
        watched.inspect_err(|_| self.close()).map_err(|error| Error::system("watch the network", error))
    }

    fn catch_up(&self) {
        self.reactor.catch_up();
    }

    fn drops_by_port(&self, version: IpVersion) -> Vec<(u16, u64)> {
        crate::transport::drops_by_port(version)
    }

    fn take_overflows(&self) -> u64 {
        self.transport.as_ref().map_or(0, |transport| transport.take_overflows())
    }

    fn memory_limit(&self) -> Option<usize> {
        crate::transport::memory_limit()
    }

    fn close(&self) {
        self.reactor.busy_pollers.fetch_sub(self.busy_polls.swap(false, Relaxed).into(), Relaxed);
        let Some(transport) = &self.transport else { return };
        self.lookout.get().into_iter().for_each(|lookout| lookout.close());
        self.links.iter().for_each(|links| links.close());
        let source = self.reactor.intake.lock().remove(self.id);
        for bell in self.reactor.socket_bells() {
            // This fails only for a socket that was never watched.
            let _ = (transport.unwatch(bell), source.as_ref().and_then(Source::rings).map(|rings| rings.unwatch(bell)));
        }
    }

    #[inline]
    fn same_host(&self) -> Result<&shm::Sender, &str> {
        self.links.as_deref().map_err(String::as_str)
    }
}
