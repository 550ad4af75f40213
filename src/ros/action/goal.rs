//! A goal on its server. Each step consumes the last, and dropping one gives the client an answer all the same.

use std::fmt;
use std::sync::Arc;

use super::server::Shared;
use super::{GoalId, GoalStatus};
use crate::Result;
use crate::cdr::Action;
use crate::console;
use crate::msgs::action::FeedbackMessage;
use crate::ros::service::ReturnAddress;
use crate::waitset::{Signal, Waitable};

/// A goal that awaits its server's decision. Dropping it rejects the goal.
#[must_use = "dropping the request rejects the goal"]
pub struct GoalRequest<A: Action> {
    server: Arc<Shared<A>>,
    id: GoalId,
    goal: A::Goal,
    address: Option<ReturnAddress>,
}

impl<A: Action> GoalRequest<A> {
    pub(super) fn new(server: Arc<Shared<A>>, id: GoalId, goal: A::Goal, address: ReturnAddress) -> Self {
        Self { server, id, goal, address: Some(address) }
    }

    /// The id that the client chose.
    pub fn id(&self) -> GoalId {
        self.id
    }

    /// What is asked for.
    pub fn goal(&self) -> &A::Goal {
        &self.goal
    }

    /// Accepts the goal and marks it as executing.
    pub fn accept(self) -> ActiveGoal<A> {
        self.accept_as(GoalStatus::Executing)
    }

    /// Accepts the goal and leaves it waiting, until [`ActiveGoal::start`].
    pub fn accept_for_later(self) -> ActiveGoal<A> {
        self.accept_as(GoalStatus::Accepted)
    }

    /// Rejects the goal.
    pub fn reject(self) {}

    fn accept_as(mut self, status: GoalStatus) -> ActiveGoal<A> {
        let admitted = self.address.take().and_then(|address| self.server.accept(self.id, status, address));
        // A goal that lost its place meanwhile has been rejected. It is told to stop, and has no effect.
        let server = admitted.is_some().then(|| self.server.clone());
        let cancel_requested = admitted.unwrap_or_default();
        if server.is_none() {
            cancel_requested.set(true);
        }
        ActiveGoal { server, id: self.id, goal: std::mem::take(&mut self.goal), cancel_requested }
    }
}

impl<A: Action> Drop for GoalRequest<A> {
    fn drop(&mut self) {
        if let Some(address) = self.address.take() {
            self.server.reject(address);
        }
    }
}

impl<A: Action> fmt::Debug for GoalRequest<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GoalRequest").field("action", &self.server.name).field("goal", &self.goal).finish()
    }
}

/// An accepted goal. End it with [`succeed`](Self::succeed), [`abort`](Self::abort) or [`canceled`](Self::canceled).
/// Dropping it, as an early return or a panic does, aborts the goal.
///
/// As a [`Waitable`] it is ready once a client has asked to cancel it.
#[must_use = "dropping the goal aborts it"]
pub struct ActiveGoal<A: Action> {
    /// `None` once the goal has ended.
    server: Option<Arc<Shared<A>>>,
    id: GoalId,
    goal: A::Goal,
    cancel_requested: Arc<Signal>,
}

impl<A: Action> ActiveGoal<A> {
    /// The id that the client chose.
    pub fn id(&self) -> GoalId {
        self.id
    }

    /// What is asked for.
    pub fn goal(&self) -> &A::Goal {
        &self.goal
    }

    /// The same, to change it or to move a large part out of it.
    pub fn goal_mut(&mut self) -> &mut A::Goal {
        &mut self.goal
    }

    /// Marks a goal that was accepted for later as executing.
    pub fn start(&self) {
        self.server.as_ref().inspect(|server| server.change(|table| table.start(self.id)));
    }

    /// Reports progress.
    pub fn feedback(&self, feedback: A::Feedback) -> Result<()> {
        let Some(server) = &self.server else { return Ok(()) };
        server.feedback.publish(FeedbackMessage::new(self.id.into(), feedback))
    }

    /// Whether requests to cancel the goal are granted from now on. By default they are.
    pub fn set_cancelable(&self, cancelable: bool) {
        self.server.as_ref().inspect(|server| server.change(|table| table.set_cancelable(self.id, cancelable)));
    }

    /// Whether a client has asked to cancel the goal.
    pub fn is_cancel_requested(&self) -> bool {
        self.cancel_requested.is_raised()
    }

    /// Completes when a client asks to cancel the goal.
    pub async fn cancel_requested(&self) {
        self.cancel_requested.raised().await;
    }

    /// Ends the goal as reached, even if a request to cancel it has just come.
    pub fn succeed(self, result: A::Result) -> Result<()> {
        self.end(GoalStatus::Succeeded, result)
    }

    /// Ends the goal as given up.
    pub fn abort(self, result: A::Result) -> Result<()> {
        self.end(GoalStatus::Aborted, result)
    }

    /// Ends the goal as stopped on request.
    pub fn canceled(self, result: A::Result) -> Result<()> {
        self.end(GoalStatus::Canceled, result)
    }

    /// If the result breaks a bound of its type, the goal is left to be aborted by the drop.
    fn end(mut self, status: GoalStatus, result: A::Result) -> Result<()> {
        self.server.as_ref().map(|server| server.end(self.id, status, result)).transpose()?;
        self.server = None;
        Ok(())
    }
}

impl<A: Action> Waitable for ActiveGoal<A> {
    fn signal(&self) -> &Signal {
        &self.cancel_requested
    }
}

impl<A: Action> Drop for ActiveGoal<A> {
    fn drop(&mut self) {
        if let Some(server) = &self.server
            && let Err(error) = server.end(self.id, GoalStatus::Aborted, A::Result::default())
        {
            console::error!("{} cannot abort goal {}: {error}", server.name, self.id);
        }
    }
}

impl<A: Action> fmt::Debug for ActiveGoal<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActiveGoal").field("id", &self.id).field("goal", &self.goal).finish()
    }
}
