//! What a client needs to know of an action's type, whether that is known at compile time or at run time.

use std::sync::Arc;

use super::{GoalId, GoalStatus};
use crate::Result;
use crate::cdr::{Action, TopicType, codec_of};
use crate::interface::{DynamicMessage, DynamicType};
use crate::msgs::action::{FeedbackMessage, GetResultRequest, GetResultResponse, SendGoalRequest, SendGoalResponse};
use crate::payload::Payload;
use crate::ros::raw::{Coder, RawWriter};

/// The goal, result and feedback of an action: an [`Action`], or [`DynamicMessage`] for one known only at run time.
pub trait ActionTypes: 'static {
    /// What a client asks for.
    type Goal: 'static;
    /// How the goal ended.
    type Result: 'static;
    /// Progress on the way.
    type Feedback: Send + 'static;
}

impl<A: Action> ActionTypes for A {
    type Goal = A::Goal;
    type Result = A::Result;
    type Feedback = A::Feedback;
}

impl ActionTypes for DynamicMessage {
    type Goal = Self;
    type Result = Self;
    type Feedback = Self;
}

type Encode<T> = Box<dyn Fn(&RawWriter, GoalId, T) -> Result<Payload> + Send + Sync>;
type Decode<T> = Box<dyn Fn(&[u8]) -> Result<T> + Send + Sync>;

pub(super) struct Wire<A: ActionTypes> {
    /// The request and the response.
    pub send_goal: [Arc<dyn TopicType>; 2],
    pub get_result: [Arc<dyn TopicType>; 2],
    pub feedback: Arc<dyn TopicType>,
    pub encode_goal: Encode<A::Goal>,
    pub decode_result: Decode<(GoalStatus, A::Result)>,
    pub decode_feedback: Decode<A::Feedback>,
}

impl<A: Action> Wire<A> {
    pub(super) fn of_static() -> Self {
        let (goal, result) =
            (Coder::<SendGoalRequest<A>>::new(codec_of()), Coder::<GetResultResponse<A>>::new(codec_of()));
        let feedback = Coder::<FeedbackMessage<A>>::new(codec_of());
        Self {
            send_goal: [goal.topic_type(), codec_of::<SendGoalResponse<A>>()],
            get_result: [codec_of::<GetResultRequest<A>>(), result.topic_type()],
            feedback: feedback.topic_type(),
            encode_goal: Box::new(move |writer, id, value| {
                goal.encode_for(writer, &SendGoalRequest::new(id.into(), value))
            }),
            decode_result: Box::new(move |payload| {
                result.decode(payload).map(|response| (GoalStatus::from_code(response.status), response.result))
            }),
            decode_feedback: Box::new(move |payload| feedback.decode(payload).map(|message| message.feedback)),
        }
    }
}

impl Wire<DynamicMessage> {
    pub(super) fn of_dynamic(action: &str, mut find: impl FnMut(&str) -> Result<DynamicType>) -> Result<Self> {
        let mut part = |suffix| find(&format!("{action}_{suffix}"));
        let (request, response, message) =
            (part("SendGoal_Request")?, part("GetResult_Response")?, part("FeedbackMessage")?);
        let (result, feedback) = (part("Result")?, part("Feedback")?);
        let coder = Coder::new(request.codec());
        let member = |outer: &DynamicMessage, name, of_type: &DynamicType| {
            let mut inner = of_type.new_message();
            inner.set("", outer.get(name)?).map(|()| inner)
        };
        Ok(Self {
            send_goal: [request.codec(), part("SendGoal_Response")?.codec()],
            get_result: [part("GetResult_Request")?.codec(), response.codec()],
            feedback: message.codec(),
            encode_goal: Box::new(move |writer, id, goal| {
                let mut outer = request.new_message();
                outer.set("goal_id.uuid", id.0)?;
                outer.set("goal", goal.to_value())?;
                coder.encode_for(writer, &outer)
            }),
            decode_result: Box::new(move |payload| {
                let outer = response.parse_payload(payload)?;
                let status = outer.get("status")?.as_i64().map_or(0, |status| status as i8);
                Ok((GoalStatus::from_code(status), member(&outer, "result", &result)?))
            }),
            decode_feedback: Box::new(move |payload| member(&message.parse_payload(payload)?, "feedback", &feedback)),
        })
    }
}

crate::message! {
    /// The response to a goal, which is laid out alike for every action.
    #[cdr(ros = "action_msgs/srv/SendGoal_Response")]
    pub(super) struct Verdict {
        pub accepted: bool,
        pub stamp: crate::msgs::builtin_interfaces::Time,
    }
}

/// The goal that a feedback message is about: its first member, for every action.
pub(super) fn feedback_goal(payload: &[u8]) -> Option<GoalId> {
    payload.get(4..)?.first_chunk().copied().map(GoalId)
}
