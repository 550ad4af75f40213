//! A network inside one process, on real threads and real time.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Weak};

use super::machine::{joined, loopback};
use super::world::RECEIVE_BUFFER;
use crate::dds::alarm::{Alarm, Ticket, Timetable};
use crate::dds::environment::{Bookmark, Environment, Inbox, Port, Progress, random_prefix};
use crate::dds::{Config, Participant, batching, hooks};
use crate::ros::{Context, ContextBuilder};
use crate::rtps::discovery::{Network, Ports};
use crate::sync::Mutex;
use crate::time::Instant;
use crate::transport::Received;
use crate::waitset::Parker;
use crate::waitset::runtime::{self, system_now};
use crate::{Error, Result};

/// A network that only its own participants are on, for tests that want real threads and real time. Clones share it.
///
/// It opens no socket and reads no environment variable. One thread carries its datagrams, and ends with the last
/// participant and clone.
///
/// ```
/// use spindle::msgs::std_msgs::Int32;
/// use spindle::{prelude::*, sim::PrivateNetwork};
///
/// let network = PrivateNetwork::new()?;
/// let publisher = network.context()?.node("talker")?.publisher::<Int32>("count")?;
/// let subscription = network.context()?.node("listener")?.subscription::<Int32>("count")?;
/// publisher.wait_for_subscriptions(1, Duration::from_secs(60))?;
/// std::thread::spawn(move || publisher.publish(Int32 { data: 7 }));
/// assert_eq!(subscription.receive(Duration::from_secs(60))?.data, 7);
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct PrivateNetwork(Arc<Owner>);

struct Owner(Arc<Switch>);

#[derive(Default)]
struct Switch {
    state: Mutex<State>,
    carrier: Parker,
}

#[derive(Default)]
struct State {
    /// By discovery port. A participant has its ports a moment before it listens.
    members: BTreeMap<u16, Option<Arc<dyn Inbox>>>,
    trains: VecDeque<Train>,
    queued_bytes: usize,
    timetable: Timetable,
    is_abandoned: bool,
}

/// The datagrams of one send.
struct Train {
    to: u16,
    bytes: Vec<u8>,
    received: Received,
}

impl PrivateNetwork {
    /// An empty network.
    pub fn new() -> Result<Self> {
        let switch = Arc::<Switch>::default();
        let owner = Owner(switch.clone());
        let started = runtime::system().spawn("spindle-private".into(), Box::new(move || switch.carry()));
        started.map(|()| Self(Arc::new(owner))).map_err(|error| Error::system("start the network's thread", error))
    }

    /// Starts a participant on it. All are on one host, so static peers mean nothing.
    pub fn participant(&self, config: Config) -> Result<Participant> {
        Participant::start(config, |config| {
            let (prefix, wanted) = (random_prefix()?, config.lone_network(config.range)?);
            let members = &mut self.switch().state.lock().members;
            let ports = Ports::all_in(config.domain).find(|ports| !members.contains_key(&ports.discovery()));
            let ports = ports.ok_or_else(|| Ports::exhausted(config.domain))?;
            members.insert(ports.discovery(), None);
            let network = Network { interfaces: vec![loopback()], ports, receive_buffer: RECEIVE_BUFFER, ..wanted };
            let port = Arc::new(PrivatePort { network: self.clone(), ports });
            Ok(Environment {
                runtime: runtime::system(),
                port,
                network: Arc::new(network),
                prefix,
                counters: Arc::default(),
            })
        })
    }

    /// A new context on it, with default settings.
    pub fn context(&self) -> Result<Context> {
        self.context_with(Context::builder())
    }

    /// A new context on it, with its own settings and arguments.
    pub fn context_with(&self, settings: ContextBuilder) -> Result<Context> {
        settings.build_on(|config| self.participant(config))
    }

    fn switch(&self) -> &Switch {
        &self.0.0
    }
}

impl fmt::Debug for PrivateNetwork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateNetwork").field("participants", &self.switch().state.lock().members.len()).finish()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.state.lock().is_abandoned = true;
        self.0.carrier.unpark();
    }
}

impl Switch {
    fn carry(&self) {
        loop {
            let (mut state, now) = (self.state.lock(), system_now());
            if state.is_abandoned {
                return;
            }
            // One of each, so that neither starves the other.
            let (alarm, train) = (state.timetable.pop_due(now), state.trains.pop_front());
            state.queued_bytes -= train.as_ref().map_or(0, |train| train.bytes.len());
            let inbox = train.as_ref().and_then(|train| state.members.get(&train.to)?.clone());
            let idle_until = (alarm.is_none() && train.is_none()).then(|| state.timetable.next_due());
            drop(state);
            if let Some((inbox, train)) = inbox.zip(train) {
                let progress = inbox.receive(&train.bytes, train.received, None, Bookmark::default(), now, &|| false);
                debug_assert!(matches!(progress, Progress::Done { .. }));
            }
            alarm.and_then(|alarm| alarm.upgrade()).into_iter().for_each(|alarm| alarm.ring(now));
            hooks::run_deferred();
            if let Some(until) = idle_until {
                batching::before_wait();
                self.carrier.sleep(until.remaining(now));
                self.carrier.take_notification();
            }
        }
    }
}

struct PrivatePort {
    network: PrivateNetwork,
    ports: Ports,
}

impl Port for PrivatePort {
    fn send(&self, to: SocketAddr, parts: &[IoSlice<'_>], segment: usize) -> io::Result<()> {
        // A data port is the odd one after its discovery port. Multicast is not needed on one host.
        let (switch, to) = (self.network.switch(), to.port() & !1);
        if !switch.state.lock().members.contains_key(&to) {
            return Ok(());
        }
        let bytes = joined(parts);
        let received = Received { from: (Ipv4Addr::LOCALHOST, self.ports.data()).into(), len: bytes.len(), segment };
        let mut state = switch.state.lock();
        if state.queued_bytes >= RECEIVE_BUFFER {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        state.queued_bytes += bytes.len();
        state.trains.push_back(Train { to, bytes, received });
        drop(state);
        switch.carrier.unpark();
        Ok(())
    }

    fn set_alarm(&self, old: Ticket, at: Instant, alarm: Weak<dyn Alarm>) -> Ticket {
        let switch = self.network.switch();
        let timetable = &mut switch.state.lock().timetable;
        if at < timetable.next_due() {
            switch.carrier.unpark();
        }
        timetable.replace(old, at, alarm)
    }

    fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<()> {
        self.network.switch().state.lock().members.insert(self.ports.discovery(), Some(inbox));
        Ok(())
    }

    fn close(&self) {
        let inbox = self.network.switch().state.lock().members.remove(&self.ports.discovery());
        drop(inbox);
    }
}
