//! A simulated computer: what runs on it, and what can go wrong with it.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fmt, mem};

use super::interface::Card;
use super::link::checked_mtu;
use super::machine::{self, Boot};
use super::turns::{Actor, Body, HandedNode};
use super::world::{HostId, Machine, PREFIX_LEN, World, address_of};
use crate::Result;
use crate::dds::hooks::HookLock;
use crate::dds::{Config, Participant, WeakParticipant};
use crate::executor::{Executor, Member};
use crate::ros::{Context, ContextBuilder, Node, WeakContext};
use crate::rtps::discovery::Subnet;
use crate::time::{Instant, Timestamp};
use crate::waitset::runtime;

/// What has been started on a host.
#[derive(Default)]
pub(super) struct Software {
    pub participants: Vec<WeakParticipant>,
    contexts: Vec<WeakContext>,
    shared_context: Option<Context>,
    pub autostarts: Vec<Arc<dyn Fn(Context) -> Result<()> + Send + Sync>>,
    pub arguments: Vec<OsString>,
}

/// A computer on a simulated network, which starts with a loopback and the interface `eth0`. Clones are the same host.
#[derive(Clone)]
pub struct Host {
    pub(super) world: Arc<World>,
    pub(super) id: HostId,
}

impl Host {
    pub(super) fn named(world: &Arc<World>, name: &str) -> Self {
        let mut state = world.state.lock();
        let known = state.hosts.iter().position(|host| &*host.name == name);
        let id = known.unwrap_or(state.hosts.len());
        if known.is_none() {
            state.hosts.push(Machine::new(name));
            let subnet = Subnet { address: address_of(id).into(), prefix_len: PREFIX_LEN };
            state.wires.edit_cards(address_of(id), |cards| cards.push(Card::new("eth0", vec![subnet])));
            let has_static_peers = state.wires.sockets.values().any(|socket| !socket.network.static_peers.is_empty());
            drop(state);
            if has_static_peers {
                machine::tell_of_changes(world);
            }
        }
        Self { world: world.clone(), id }
    }

    /// Its name, by which other hosts can have it as a static peer.
    pub fn name(&self) -> String {
        self.with(|machine| machine.name.to_string())
    }

    /// The address that its `eth0` starts with, in 198.18.0.0/15.
    pub fn address(&self) -> Ipv4Addr {
        address_of(self.id)
    }

    /// Starts a participant on this host.
    pub fn participant(&self, config: Config) -> Result<Participant> {
        let participant = Participant::start(config, |config| machine::open(self, config))?;
        self.with(|machine| {
            machine.software.participants.retain(WeakParticipant::is_alive);
            machine.software.participants.push(participant.downgrade());
        });
        Ok(participant)
    }

    /// The host's own context, with its [`arguments`](Self::arguments). It lasts until it is shut down or the host crashes.
    ///
    /// # Panics
    ///
    /// If the host's [`arguments`](Self::arguments) are wrong, or it has all the 120 participants that fit in domain 0.
    pub fn context(&self) -> Context {
        let known = self.with(|machine| machine.software.shared_context.clone());
        known.filter(|context| !context.is_shut_down()).unwrap_or_else(|| {
            let context = self.new_context().unwrap_or_else(|error| panic!("{} has no context: {error}", self.name()));
            self.with(|machine| machine.software.shared_context.replace(context.clone()));
            context
        })
    }

    /// Another context, as a separate process on this host would have, with its own settings and arguments.
    pub fn context_with(&self, settings: ContextBuilder) -> Result<Context> {
        let context = settings.handle_signals(false).build_on(|config| self.participant(config))?;
        self.with(|machine| {
            machine.software.contexts.retain(WeakContext::is_alive);
            machine.software.contexts.push(context.downgrade());
        });
        Ok(context)
    }

    /// Makes a node in the host's [`context`](Self::context) and [`add`](Self::add)s it.
    pub fn node(&self, name: &str) -> Result<Node> {
        let node = self.context().node(name)?;
        self.add(&node).map(|()| node)
    }

    /// Has the simulation keep a node or a group and run its callbacks, one at a time and with no thread of its own.
    ///
    /// They run on the test's thread whenever that waits, so one that blocks holds the test up until it returns.
    /// To avoid that, [`spawn`](Self::spawn) a program that spins the node.
    pub fn add(&self, member: &(impl Member + Clone + Send + Sync + 'static)) -> Result<()> {
        let runtime = Boot::of_host(&self.world, self.id);
        let outer_runtime = runtime::replace_current(Some(runtime.clone()));
        let executor = Executor::new();
        runtime::replace_current(outer_runtime);
        executor.add(member)?;
        let node = Body::Node(Arc::new(HandedNode { executor, runtime, _member: Box::new(member.clone()) }));
        let actor = Actor::new(format!("a node on {}", self.name()), Some(self.id), node);
        self.world.state.lock().turns.actors.insert(actor);
        Ok(())
    }

    /// Undoes [`add`](Self::add), and says whether the host had `member`.
    pub fn remove(&self, member: &impl Member) -> bool {
        let node = |(id, actor): (_, &Actor)| match &actor.body {
            Body::Node(node) if actor.host == Some(self.id) => Some((id, node.clone())),
            _ => None,
        };
        let nodes: Vec<_> = self.world.state.lock().turns.actors.iter().filter_map(node).collect();
        let found = nodes.iter().find(|(_, node)| node.executor.remove(member));
        found.inspect(|(id, _)| drop(self.world.state.lock().turns.actors.remove(*id))).is_some()
    }

    /// Sets the MTU of its `eth0`, at least 68, for the peers that it meets from now on. The default is 1,500.
    #[track_caller]
    pub fn mtu(&self, bytes: usize) -> &Self {
        let bytes = checked_mtu(bytes);
        self.interface("eth0").change(|card| card.mtu = bytes);
        self
    }

    /// Ends everything on the host at once. It sends no goodbye and runs no shutdown callback, so peers have to notice
    /// the silence. Its threads unwind, and what the test holds of it gives [`Error::Shutdown`](crate::Error::Shutdown).
    ///
    /// The host can then be used again.
    pub fn crash(&self) {
        let mut guard = self.world.state.lock();
        let (state, address) = (&mut *guard, self.address());
        let machine = &mut state.hosts[self.id];
        (machine.crashes, machine.paused) = (machine.crashes + 1, false);
        (machine.unread, machine.unread_bytes) = Default::default();
        let (autostarts, arguments) = (mem::take(&mut machine.software.autostarts), machine.software.arguments.clone());
        let survivors = Software { autostarts, arguments, ..Software::default() };
        let software = mem::replace(&mut machine.software, survivors);
        let sockets: Vec<_> = state.wires.sockets.extract_if((address, 0)..=(address, u16::MAX), |_, _| true).collect();
        let nodes = state.turns.kill(Some(self.id));
        drop(guard);

        let contexts: Vec<_> = software.contexts.iter().filter_map(WeakContext::upgrade).collect();
        let participants: Vec<_> = software.participants.iter().filter_map(WeakParticipant::upgrade).collect();
        // Under this lock a shutdown does not wait for acknowledgements.
        let no_waiting = HookLock::new(());
        let held = no_waiting.lock();
        participants.iter().for_each(Participant::shutdown);
        drop(held);
        contexts.iter().for_each(Context::shutdown);
        drop((sockets, nodes));
    }

    /// Crashes the host, then starts each of its [`autostart`](Self::autostart) programs afresh.
    pub fn restart(&self) {
        self.crash();
        for program in self.with(|machine| machine.software.autostarts.clone()) {
            self.spawn(move |context| program(context));
        }
    }

    /// Freezes its programs, nodes and network stack, as a debugger or SIGSTOP would. Its clocks go on, and up to
    /// 8 MiB of datagrams wait for it.
    pub fn pause(&self) {
        self.with(|machine| machine.paused = true);
    }

    /// Ends a pause.
    pub fn resume(&self) {
        let unread = self.with(|machine| {
            (machine.paused, machine.unread_bytes) = (false, 0);
            mem::take(&mut machine.unread)
        });
        self.world.state.lock().wires.in_flight.extend(unread);
        machine::tell_of_changes(&self.world);
    }

    /// What its wall clock reads.
    pub fn wall_time(&self) -> Timestamp {
        runtime::Runtime::wall_time(&*Boot::of_host(&self.world, self.id))
    }

    /// Steps its wall clock ahead. Its steady clock does not change.
    pub fn step_clock_forward(&self, step: Duration) {
        self.step_clock(step, i64::saturating_add_unsigned);
    }

    /// Steps its wall clock back. Its steady clock does not change.
    pub fn step_clock_back(&self, step: Duration) {
        self.step_clock(step, i64::saturating_sub_unsigned);
    }

    fn step_clock(&self, step: Duration, apply: fn(i64, u64) -> i64) {
        let nanos = (Instant::ZERO + step).as_nanos();
        self.with(|machine| machine.clock_error.store(apply(machine.clock_error.load(Relaxed), nanos), Relaxed));
    }

    pub(super) fn with<T>(&self, access: impl FnOnce(&mut Machine) -> T) -> T {
        access(&mut self.world.state.lock().hosts[self.id])
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Host({:?}, {})", self.name(), self.address())
    }
}
