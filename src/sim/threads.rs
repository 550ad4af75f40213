//! Threads that take turns. The one that begins to wait runs the network until it or another can go on.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::{io, mem, thread};

use super::machine::Boot;
use super::turns::{Actor, ActorId, Body, Step, TEST};
use super::world::{State, World};
use crate::Error;
use crate::dds::{batching, environment};
use crate::sync::MutexGuard;
use crate::time::Instant;
use crate::waitset::Parker;
use crate::waitset::runtime::{self, Runtime};

/// Unwinds the threads of a host that has crashed.
struct Killed;

/// The test's wait can never end.
pub(super) struct Hopeless;

fn sleep_at(gate: &Parker) {
    while !gate.take_notification() {
        gate.sleep(None);
    }
}

impl World {
    /// Does [`Runtime::park`].
    pub(super) fn park(&self, parker: &Arc<Parker>, deadline: Instant) -> Result<(), Hopeless> {
        batching::before_wait();
        let mut state = self.state.lock();
        let (me, now) = (state.turns.running, state.now);
        assert!(
            Arc::ptr_eq(parker, &state.turns.actors[me].parker),
            "a thread that the simulation did not start is waiting on it; start the thread with `Host::spawn`"
        );
        state = Self::end_if_killed(state, me);
        let is_endless = me == TEST && deadline == Instant::NEVER;
        let give_up_at = if is_endless { state.end_of_patience() } else { Instant::NEVER };
        state.turns.actors[me].begin_wait(deadline, now);
        let outcome = loop {
            if me == TEST {
                state.turns.give_up_at = give_up_at;
            }
            let step = state.next_step();
            self.now.set(state.now);
            if let Some(other) = state.turns.thread_for(&step).filter(|&thread| thread != me) {
                state = self.pass_on(state, step, other);
                continue;
            }
            match step {
                Step::Turn(actor) if actor == me => break Ok(()),
                Step::GiveUp => break Err(Hopeless),
                Step::Turn(node) => {
                    let deadline = state.turns.actors[TEST].deadline;
                    self.serve(state, node);
                    batching::before_wait();
                    state = self.state.lock();
                    // A callback has waited, and may have used up a notification that was meant for this wait.
                    if state.turns.actors[TEST].deadline != deadline {
                        break Ok(());
                    }
                }
                Step::Event(event) => {
                    drop(state);
                    self.handle(event);
                    batching::before_wait();
                    state = self.state.lock();
                }
            }
        };
        state.turns.actors[me].deadline = None;
        parker.take_notification();
        drop(Self::end_if_killed(state, me));
        outcome
    }

    /// Has `other` take `step`, and sleeps until this thread is needed again.
    fn pass_on(&self, mut state: MutexGuard<'_, State>, step: Step, other: ActorId) -> MutexGuard<'_, State> {
        let turns = &mut state.turns;
        let (own_gate, other_gate) = (turns.gate(turns.running), turns.gate(other));
        (turns.running, turns.passed_on) = (other, Some(step));
        drop(state);
        other_gate.unpark();
        sleep_at(&own_gate);
        let leaving = self.state.lock().turns.leaving.take();
        if let Some(thread) = leaving {
            thread.join().expect("the thread catches its panics");
        }
        self.state.lock()
    }

    fn end_if_killed(state: MutexGuard<'_, State>, me: ActorId) -> MutexGuard<'_, State> {
        // Destructors may wait while the thread unwinds.
        if state.turns.actors[me].killed && !thread::panicking() {
            drop(state);
            panic::resume_unwind(Box::new(Killed));
        }
        state
    }

    /// Runs one callback of a node that was handed to the simulation.
    fn serve(&self, mut state: MutexGuard<'_, State>, id: ActorId) {
        let actor = &mut state.turns.actors[id];
        let Body::Node(node) = &actor.body else { unreachable!("a thread takes its own turns") };
        let (node, parker) = (node.clone(), actor.parker.clone());
        actor.deadline = None;
        // A callback that waits does so as any program would.
        let outer_wait = mem::take(&mut state.turns.test_wait);
        drop(state);
        let outer_runtime = runtime::replace_current(Some(node.runtime.clone()));
        let (outcome, deadline) = node.executor.step(&parker);
        runtime::replace_current(outer_runtime);
        let mut state = self.state.lock();
        state.turns.test_wait = outer_wait;
        // The callback may have crashed its own host.
        let Some(actor) = state.turns.actors.get_mut(id).filter(|actor| Arc::ptr_eq(&actor.parker, &parker)) else {
            return drop(state);
        };
        actor.deadline = Some(deadline);
        drop(state);
        outcome.unwrap_or_else(|error| self.fail(error));
    }
}

impl Boot {
    /// Starts a thread, which first runs when it is given a turn.
    pub(super) fn start_thread(self: Arc<Self>, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        let (world, gate) = (self.world.clone(), Arc::<Parker>::default());
        let mut state = world.state.lock();
        let mut actor = Actor::new(name.clone(), self.host, Body::Thread { gate: gate.clone(), handle: None });
        actor.killed = self.is_over(&state);
        let me = state.turns.actors.insert(actor);
        // A failure drops the body, which may call anything.
        drop(state);
        let started = thread::Builder::new().name(name.replace('\0', "")).spawn(move || {
            sleep_at(&gate);
            self.run_thread(me, body);
        });
        let actors = &mut world.state.lock().turns.actors;
        let started = started.inspect_err(|_| drop(actors.remove(me)))?;
        if let Body::Thread { handle, .. } = &mut actors[me].body {
            *handle = Some(started);
        }
        Ok(())
    }

    fn run_thread(self: Arc<Self>, me: ActorId, body: Box<dyn FnOnce() + Send>) {
        let world = self.world.clone();
        let mut state = world.state.lock();
        state.turns.passed_on = None;
        let actor = &mut state.turns.actors[me];
        (actor.parker, actor.deadline) = (runtime::thread_parker(), None);
        let (killed, name) = (actor.killed, actor.name.clone());
        drop(state);
        runtime::replace_current(Some(self.clone()));
        if let Some(host) = self.host() {
            let join = move |config| if self.has_crashed() { Err(Error::Shutdown) } else { host.participant(config) };
            environment::join_through(Rc::new(join));
        }
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            if killed {
                drop(body)
            } else {
                body()
            }
            batching::before_wait();
        }));
        if let Some(payload) = outcome.err().filter(|payload| !payload.is::<Killed>()) {
            world.fail(Error::Panic { callback: name, message: panic_message(&*payload).into() });
        }
        let mut state = world.state.lock();
        let turns = &mut state.turns;
        if let Body::Thread { handle, .. } = turns.actors.remove(me).body {
            turns.leaving = handle;
        }
        turns.running = TEST;
        turns.gate(TEST).unpark();
    }
}

pub(super) fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    text.unwrap_or("(the panic carried no text)")
}
