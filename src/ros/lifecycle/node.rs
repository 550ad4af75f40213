//! The managed node: its five services, its events, and running a transition.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::state::{EDGES, ERROR, Edge, FAILURE, SUCCESS};
use super::{Lifecycle, LifecycleState, ManagedPublisher, Transition, TransitionError, TransitionResult};
use crate::cdr::Message;
use crate::executor::{Executor, Member};
use crate::msgs::lifecycle_msgs::{self as wire, TransitionDescription, TransitionEvent};
use crate::ros::{Clock, ExclusiveGroup, IntoTopic, Node, Publisher};
use crate::sync::Mutex;
use crate::{Error, Result};

/// A node under ROS 2's lifecycle. Clones share it. See [`Lifecycle`] for an example.
///
/// It is an [`ExclusiveGroup`] whose state is the `S`, so its callbacks take turns with the transitions.
pub struct LifecycleNode<S> {
    group: ExclusiveGroup<S>,
    machine: Arc<Machine>,
}

struct Machine {
    state: Mutex<LifecycleState>,
    /// Whether managed publishers send.
    active: Arc<AtomicBool>,
    events: Publisher<TransitionEvent>,
    clock: Clock,
}

impl Node {
    /// Puts the node under lifecycle management, unconfigured. Call it once per node.
    pub fn manage<S: Lifecycle>(&self, state: S) -> Result<LifecycleNode<S>> {
        let machine = Arc::new(Machine {
            state: Mutex::new(LifecycleState::Unconfigured),
            active: Arc::default(),
            events: self.publisher("~/transition_event")?,
            clock: self.clock(),
        });
        let managed = LifecycleNode { group: self.exclusive_group(state), machine };
        managed.serve_changes()?;

        // In a group of their own, so that on several threads they answer during a transition.
        let queries = self.exclusive_group(managed.machine.clone());
        queries.serve::<wire::GetState>("~/get_state", |machine, _| wire::GetStateResponse {
            current_state: machine.state().into(),
        })?;
        queries.serve::<wire::GetAvailableStates>("~/get_available_states", |_, _| {
            let unknown = wire::State { id: wire::State::PRIMARY_STATE_UNKNOWN, label: "unknown".into() };
            let available_states = [unknown].into_iter().chain(LifecycleState::ALL.map(Into::into)).collect();
            wire::GetAvailableStatesResponse { available_states }
        })?;
        queries.serve::<wire::GetAvailableTransitions>("~/get_available_transitions", |machine, _| {
            described(machine.state().edges())
        })?;
        queries.serve::<wire::GetAvailableTransitions>("~/get_transition_graph", |_, _| described(EDGES.iter()))?;
        Ok(managed)
    }
}

fn described(edges: impl Iterator<Item = &'static Edge>) -> wire::GetAvailableTransitionsResponse {
    wire::GetAvailableTransitionsResponse { available_transitions: edges.map(Into::into).collect() }
}

impl<S: Lifecycle> LifecycleNode<S> {
    /// Where the node is in its life.
    pub fn state(&self) -> LifecycleState {
        self.machine.state()
    }

    /// Whether the node is in the active state.
    pub fn is_active(&self) -> bool {
        self.state() == LifecycleState::Active
    }

    /// Makes a publisher that sends only while the node is active.
    pub fn managed_publisher<T: Message>(&self, topic: impl IntoTopic) -> Result<ManagedPublisher<T>> {
        let (publisher, active) = (self.node().publisher(topic)?, self.machine.active.clone());
        Ok(ManagedPublisher { publisher, active, warned: Arc::default() })
    }

    /// Makes a transition now, on this thread, as a program does before it spins. It fails if the transition is not
    /// open, does not succeed, or finds the state in use by a callback.
    pub fn trigger(&self, transition: Transition) -> Result<()> {
        let label = transition.to_string();
        self.with_state(|state| self.run(state, &label, |edge| edge.label == label)).unwrap_or_else(|| {
            Err(self.refused(&label, "a callback of the node is running; use `trigger_later`".into()))
        })
    }

    /// Has the executor make a transition, as a callback does to deactivate its own node. A failure is logged.
    pub fn trigger_later(&self, transition: Transition) {
        let (this, label) = (self.downgrade(), transition.to_string());
        self.group.group.after(Duration::ZERO, move |state| {
            this().inspect(|this| _ = this.run_logged(state, &label, |edge| edge.label == label));
        });
    }

    /// For callbacks, which must not keep their own node alive.
    fn downgrade(&self) -> impl Fn() -> Option<Self> + use<S> {
        let (node, group) = (Arc::downgrade(&self.node().0), self.group.group.clone());
        let machine = self.machine.clone();
        move || {
            let group = ExclusiveGroup { group: group.clone(), node: Node(node.upgrade()?) };
            Some(Self { group, machine: machine.clone() })
        }
    }

    fn serve_changes(&self) -> Result<()> {
        let this = self.downgrade();
        let served = self.serve::<wire::ChangeState>("~/change_state", move |state, request| {
            // A label wins over an id, since "shutdown" has a different id in each state.
            let wire::Transition { id, label } = request.transition;
            let name = if label.is_empty() { id.to_string() } else { label.escape_debug().to_string() };
            let wanted = |edge: &Edge| if label.is_empty() { edge.id == id } else { edge.label == label };
            wire::ChangeStateResponse { success: this().is_some_and(|this| this.run_logged(state, &name, wanted)) }
        });
        served.map(drop)
    }

    fn run_logged(&self, state: &mut S, name: &str, wanted: impl Fn(&Edge) -> bool) -> bool {
        self.run(state, name, wanted).inspect_err(|error| crate::error!(self.node(), "{error}")).is_ok()
    }

    fn run(&self, state: &mut S, name: &str, wanted: impl Fn(&Edge) -> bool) -> Result<()> {
        let from = self.state();
        let edge = from.edges().find(|edge| from.is_at_rest() && wanted(edge));
        self.machine
            .follow(edge.ok_or_else(|| self.refused(name, format!("it is not open while the node is {from}")))?);
        let _rest = ComeToRest(&self.machine);
        let outcome = self.step(state);
        if self.state() == LifecycleState::ErrorProcessing
            && let Err(reason) = self.step(state)
        {
            crate::error!(self.node(), "cannot recover from a fault: {reason}");
        }
        outcome.map_err(|reason| self.refused(name, reason))
    }

    /// Runs the callback of the state in passage, and moves on by its result.
    fn step(&self, state: &mut S) -> Result<(), String> {
        let callback: fn(&mut S, &Self) -> TransitionResult = match self.state() {
            LifecycleState::Configuring => S::on_configure,
            LifecycleState::CleaningUp => S::on_cleanup,
            LifecycleState::Activating => S::on_activate,
            LifecycleState::Deactivating => S::on_deactivate,
            LifecycleState::ShuttingDown => S::on_shutdown,
            _ => S::on_error,
        };
        let (label, outcome) = match callback(state, self) {
            Ok(()) => (SUCCESS, Ok(())),
            Err(TransitionError::Declined(reason)) => (FAILURE, Err(reason)),
            Err(TransitionError::Fault(error)) => (ERROR, Err(error.to_string())),
        };
        self.machine.leave_by(label);
        outcome
    }

    fn refused(&self, transition: &str, reason: String) -> Error {
        Error::refused(format!("transition {transition} of {}", self.node().name()), reason)
    }
}

impl Machine {
    fn state(&self) -> LifecycleState {
        *self.state.lock()
    }

    fn leave_by(&self, label: &str) {
        self.state().edges().filter(|edge| edge.label == label).for_each(|edge| self.follow(edge));
    }

    fn follow(&self, edge: &Edge) {
        *self.state.lock() = edge.to;
        // Shutting down keeps what was there, so that an active node can say a last word.
        if edge.to != LifecycleState::ShuttingDown {
            use LifecycleState::{Activating, Active, Deactivating};
            self.active.store(matches!(edge.to, Activating | Active | Deactivating), Relaxed);
        }
        let TransitionDescription { transition, start_state, goal_state } = edge.into();
        let timestamp = self.clock.now().as_nanos().cast_unsigned();
        // A keep-last write fails only after shutdown, when nobody is left to tell.
        _ = self.events.publish(TransitionEvent { timestamp, transition, start_state, goal_state });
    }
}

/// Takes the node to finalized if a callback panics, so that it is not left between states.
struct ComeToRest<'a>(&'a Machine);

impl Drop for ComeToRest<'_> {
    fn drop(&mut self) {
        while !self.0.state().is_at_rest() {
            self.0.leave_by(ERROR);
        }
    }
}

impl<S> Deref for LifecycleNode<S> {
    type Target = ExclusiveGroup<S>;

    fn deref(&self) -> &ExclusiveGroup<S> {
        &self.group
    }
}

/// Stands for the whole node.
impl<S> Member for LifecycleNode<S> {
    fn add_to(&self, executor: &Executor) -> Result<()> {
        executor.add(self.node())
    }

    fn remove_from(&self, executor: &Executor) -> bool {
        executor.remove(self.node())
    }
}

impl<S> Clone for LifecycleNode<S> {
    fn clone(&self) -> Self {
        Self { group: self.group.clone(), machine: self.machine.clone() }
    }
}

impl<S> fmt::Debug for LifecycleNode<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LifecycleNode({}, {})", self.node().name(), self.machine.state())
    }
}
