//! The services and the message that carry the goals, results and feedback of any [`Action`].

use std::marker::PhantomData;

use super::builtin_interfaces::Time;
use super::unique_identifier_msgs::UUID;
use crate::cdr::{Action, Service};

/// The service that starts a goal.
#[derive(Clone, Copy, Debug)]
pub struct SendGoal<A>(PhantomData<A>);

impl<A: Action> Service for SendGoal<A> {
    type Request = SendGoalRequest<A>;
    type Response = SendGoalResponse<A>;
}

/// The service that answers when a goal has ended.
#[derive(Clone, Copy, Debug)]
pub struct GetResult<A>(PhantomData<A>);

impl<A: Action> Service for GetResult<A> {
    type Request = GetResultRequest<A>;
    type Response = GetResultResponse<A>;
}

crate::message! {
    /// Asks a server to pursue a goal.
    #[cdr(ros = A::NAME, suffix = "_SendGoal_Request")]
    pub struct SendGoalRequest<A: Action> {
        /// Chosen by the client.
        pub goal_id: UUID,
        /// What is asked for.
        pub goal: A::Goal,
    }

    /// Says whether a server will pursue a goal.
    #[cdr(ros = A::NAME, suffix = "_SendGoal_Response")]
    pub struct SendGoalResponse<A: Action> {
        /// Whether it will.
        pub accepted: bool,
        /// When it decided.
        pub stamp: Time,
    }

    /// Asks for a goal's result.
    #[cdr(ros = A::NAME, suffix = "_GetResult_Request")]
    pub struct GetResultRequest<A: Action> {
        /// Which goal.
        pub goal_id: UUID,
    }

    /// Says how a goal ended.
    #[cdr(ros = A::NAME, suffix = "_GetResult_Response")]
    pub struct GetResultResponse<A: Action> {
        /// One of the constants of [`GoalStatus`](super::action_msgs::GoalStatus).
        pub status: i8,
        /// What the server has to report.
        pub result: A::Result,
    }

    /// Reports progress on a goal.
    #[cdr(ros = A::NAME, suffix = "_FeedbackMessage")]
    pub struct FeedbackMessage<A: Action> {
        /// Which goal.
        pub goal_id: UUID,
        /// The progress.
        pub feedback: A::Feedback,
    }
}

impl<A: Action> SendGoalRequest<A> {
    /// A request with these members.
    pub fn new(goal_id: UUID, goal: A::Goal) -> Self {
        Self { goal_id, goal, _parameter: PhantomData }
    }
}

impl<A: Action> SendGoalResponse<A> {
    /// A response with these members.
    pub fn new(accepted: bool, stamp: Time) -> Self {
        Self { accepted, stamp, _parameter: PhantomData }
    }
}

impl<A: Action> GetResultRequest<A> {
    /// A request for the result of this goal.
    pub fn new(goal_id: UUID) -> Self {
        Self { goal_id, _parameter: PhantomData }
    }
}

impl<A: Action> GetResultResponse<A> {
    /// A response with these members.
    pub fn new(status: i8, result: A::Result) -> Self {
        Self { status, result, _parameter: PhantomData }
    }
}

impl<A: Action> FeedbackMessage<A> {
    /// A message with these members.
    pub fn new(goal_id: UUID, feedback: A::Feedback) -> Self {
        Self { goal_id, feedback, _parameter: PhantomData }
    }
}
