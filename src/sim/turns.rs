//! Who runs next, and when time passes. Takes no lock and runs nothing.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use slab::Slab;

use super::world::{Event, HostId, State};
use crate::executor::Executor;
use crate::time::Instant;
use crate::waitset::Parker;
use crate::waitset::runtime::{self, Runtime};

/// The thread that made the simulation.
pub(super) const TEST: ActorId = 0;
/// So many turns at one instant are taken for a loop that will never let time pass.
pub(super) const MAX_TURNS_AT_ONCE: u32 = 1 << 20;
/// After this many waits of no length in a row, a thread is polling, and each further one takes [`POLL_TIME`].
const FREE_POLLS: u32 = 256;
const POLL_TIME: Duration = Duration::from_micros(100);

pub(super) type ActorId = usize;

/// A thread, or a node that was handed to the simulation.
pub(super) struct Actor {
    pub name: String,
    pub host: Option<HostId>,
    pub parker: Arc<Parker>,
    /// When its wait ends. `None` while it runs.
    pub deadline: Option<Instant>,
    pub waiting_for: Option<String>,
    pub body: Body,
    /// Its host has crashed.
    pub killed: bool,
    polls: u32,
}

pub(super) enum Body {
    /// It sleeps on the gate while another thread has the turn.
    Thread { gate: Arc<Parker>, handle: Option<JoinHandle<()>> },
    /// The test's thread runs its callbacks.
    Node(Arc<HandedNode>),
}

pub(super) struct HandedNode {
    pub executor: Executor,
    pub runtime: Arc<dyn Runtime>,
    /// Keeps the node alive.
    pub _member: Box<dyn Send + Sync>,
}

impl Actor {
    /// One that is ready to start.
    pub(super) fn new(name: String, host: Option<HostId>, body: Body) -> Self {
        let (parker, waiting_for, killed, polls) = Default::default();
        Self { name, host, parker, deadline: Some(Instant::ZERO), waiting_for, body, killed, polls }
    }

    pub(super) fn begin_wait(&mut self, deadline: Instant, now: Instant) {
        self.polls = if deadline <= now { self.polls.saturating_add(1) } else { 0 };
        self.deadline = Some(if self.polls > FREE_POLLS { now + POLL_TIME } else { deadline });
    }
}

pub(super) enum Step {
    Turn(ActorId),
    Event(Event),
    /// The test's wait is hopeless.
    GiveUp,
}

/// How the test's thread is waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum TestWait {
    /// As any program would.
    #[default]
    Ordinary,
    /// In a run call.
    Run,
    /// In a run call that wants a look before time passes, if anything has happened.
    Watch,
}

pub(super) struct Turns {
    pub actors: Slab<Actor>,
    /// The one thread that is not asleep at its gate.
    pub running: ActorId,
    /// A step that one thread has chosen and another has to take.
    pub passed_on: Option<Step>,
    /// A thread that has left and is about to end.
    pub leaving: Option<JoinHandle<()>>,
    pub test_wait: TestWait,
    has_news: bool,
    pub give_up_at: Instant,
    pub turns_at_once: u32,
    /// When anyone but the test last ran.
    pub last_turn: Instant,
}

impl Turns {
    pub(super) fn new() -> Self {
        let test = Actor::new("the test".into(), None, Body::Thread { gate: Arc::default(), handle: None });
        let test = Actor { parker: runtime::thread_parker(), deadline: None, ..test };
        test.parker.take_notification();
        let (passed_on, leaving, test_wait, has_news, turns_at_once, last_turn) = Default::default();
        let (actors, give_up_at) = (Slab::from_iter([(TEST, test)]), Instant::NEVER);
        Self { actors, running: TEST, passed_on, leaving, test_wait, has_news, give_up_at, turns_at_once, last_turn }
    }

    pub(super) fn wake_test(&self) {
        self.actors[TEST].parker.unpark();
    }

    /// Has the threads of `host` unwind at their next turn. Returns its nodes, to be dropped without the lock.
    pub(super) fn kill(&mut self, host: Option<HostId>) -> Vec<Actor> {
        let mut gone = Vec::new();
        for (id, actor) in self.actors.iter_mut().filter(|(id, actor)| *id != TEST && actor.host == host) {
            actor.killed = true;
            actor.deadline = actor.deadline.map(|_| Instant::ZERO);
            // Where a thread cannot unwind, it sleeps for ever instead.
            if matches!(actor.body, Body::Node(_)) || (cfg!(panic = "abort") && id != self.running) {
                gone.push(id);
            }
        }
        gone.into_iter().map(|id| self.actors.remove(id)).collect()
    }

    /// The gate of a thread.
    pub(super) fn gate(&self, thread: ActorId) -> Arc<Parker> {
        match &self.actors[thread].body {
            Body::Thread { gate, .. } => gate.clone(),
            Body::Node(_) => unreachable!("a node runs on the test's thread"),
        }
    }

    /// The thread that has to take `step`, unless any can.
    pub(super) fn thread_for(&self, step: &Step) -> Option<ActorId> {
        match *step {
            Step::Turn(actor) if matches!(self.actors[actor].body, Body::Thread { .. }) => Some(actor),
            Step::Turn(_) | Step::GiveUp => Some(TEST),
            Step::Event(_) => None,
        }
    }
}

impl State {
    /// The actors that wait and whose host is not paused, with their deadlines.
    pub(super) fn waiting(&self) -> impl Iterator<Item = (ActorId, &Actor, Instant)> {
        let awake =
            self.turns.actors.iter().filter(|(_, actor)| actor.host.is_none_or(|host| !self.hosts[host].paused));
        awake.filter_map(|(id, actor)| Some((id, actor, actor.deadline?)))
    }

    pub(super) fn is_anyone_woken(&self) -> bool {
        self.waiting().any(|(_, actor, _)| actor.parker.is_notified())
    }

    /// Whether everything that is due by now has happened.
    pub(super) fn is_settled(&self) -> bool {
        self.next_event() > self.now
            && self.waiting().all(|(_, actor, deadline)| deadline > self.now && !actor.parker.is_notified())
    }

    /// Chooses what happens next, and moves the clock to it. Those who were woken go first, as they would keep up with
    /// the network; then the network; then those whose time has come, so that they see all that has arrived.
    pub(super) fn next_step(&mut self) -> Step {
        if let Some(step) = self.turns.passed_on.take() {
            return step;
        }
        if self.turns.turns_at_once >= MAX_TURNS_AT_ONCE {
            return Step::GiveUp;
        }
        if let Some(turn) = self.draw(|_, actor, _| actor.parker.is_notified()) {
            return turn;
        }
        loop {
            if let Some(event) = self.pop_event() {
                self.turns.has_news = true;
                return Step::Event(event);
            }
            let (now, deadline) =
                (self.now, self.waiting().map(|(.., deadline)| deadline).min().unwrap_or(Instant::NEVER));
            if deadline <= now {
                // A run call goes last, so that it covers all of its last instant.
                let test_goes_last = self.turns.test_wait != TestWait::Ordinary;
                let others = self.draw(|id, _, deadline| deadline <= now && !(test_goes_last && id == TEST));
                return others.unwrap_or(Step::Turn(TEST));
            }
            if self.turns.test_wait == TestWait::Watch && std::mem::take(&mut self.turns.has_news) {
                return Step::Turn(TEST);
            }
            let next = deadline.min(self.next_event());
            if next == Instant::NEVER || next > self.turns.give_up_at {
                return Step::GiveUp;
            }
            (self.now, self.turns.turns_at_once) = (next, 0);
        }
    }

    /// Gives the turn to one of the actors that `is_ready` picks, by lot.
    fn draw(&mut self, is_ready: impl Fn(ActorId, &Actor, Instant) -> bool) -> Option<Step> {
        let ready = self.waiting().filter(|&(id, actor, deadline)| is_ready(id, actor, deadline)).map(|(id, ..)| id);
        let chosen = match *ready.collect::<smallvec::SmallVec<[_; 16]>>() {
            [] => return None,
            [only] => only,
            ref several => several[self.random.usize(..several.len())],
        };
        self.turns.turns_at_once += 1;
        if chosen != TEST {
            (self.turns.has_news, self.turns.last_turn) = (true, self.now);
        }
        Some(Step::Turn(chosen))
    }

    /// When a wait of the test that has no deadline is hopeless: long after everything that is now pending.
    pub(super) fn end_of_patience(&self) -> Instant {
        let alarms = self.hosts.iter().filter(|host| !host.paused).map(|host| host.timetable.last_due());
        let pending = self.waiting().map(|(.., deadline)| deadline).chain(alarms).filter(|&at| at != Instant::NEVER);
        pending.fold(self.now, Instant::max) + self.patience
    }
}
