//! The action client. Its five endpoints are in no order, so a goal is known to it before the goal is sent.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::wire::{self, Verdict, Wire};
use super::{ActionTypes, GoalId, GoalStatus, part};
use crate::cdr::{Action, Message, TopicType, codec_of};
use crate::dds::hooks::HookLock;
use crate::interface::{DynamicMessage, DynamicType};
use crate::msgs::action_msgs::{CancelGoalRequest, CancelGoalResponse, GoalInfo, GoalStatusArray};
use crate::msgs::unique_identifier_msgs::UUID;
use crate::qos::Qos;
use crate::ros::endpoint::Listed;
use crate::ros::names::Channel;
use crate::ros::raw::{RawReader, hook, message_of, payload_of};
use crate::ros::service::{RawClient, Ticket};
use crate::ros::{Call, Events, Node};
use crate::sync::Mutex;
use crate::time::Timestamp;
use crate::waitset::{Signal, Waitable};
use crate::{Error, Result};

/// How much feedback is kept for a goal until it is taken.
pub(super) const FEEDBACK_DEPTH: usize = 100;

/// Sends goals to an action server. Clones share it. As a [`Waitable`] it is ready while a server is available.
///
/// ```
/// use spindle::msgs::example_interfaces::{Fibonacci, FibonacciGoal, FibonacciResult};
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("numbers")?;
/// node.serve_action::<Fibonacci>("~/fibonacci", |request| async move {
///     request.accept().succeed(FibonacciResult { sequence: vec![0, 1, 1] })
/// })?;
///
/// let client = node.action_client::<Fibonacci>("~/fibonacci")?;
/// let patience = Duration::from_secs(5);
/// let work = async { client.send_goal(FibonacciGoal { order: 2 }, patience).await?.result(patience).await };
/// let outcome = node.spin_until(work, Duration::MAX)??;
/// assert_eq!((outcome.status, outcome.result.sequence), (GoalStatus::Succeeded, vec![0, 1, 1]));
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct ActionClient<A: ActionTypes>(Arc<Shared<A>>);

/// The status and the feedback queue of each goal that is being followed.
type Goals<F> = BTreeMap<GoalId, (GoalStatus, Events<F>)>;

struct Shared<A: ActionTypes> {
    name: String,
    wire: Wire<A>,
    send_goal: Arc<RawClient>,
    get_result: Arc<RawClient>,
    cancel_goal: Arc<RawClient>,
    feedback: Listed<RawReader>,
    status: Listed<RawReader>,
    goals: HookLock<Goals<A::Feedback>>,
    available: Signal,
}

impl Node {
    /// Makes a client of an action.
    pub fn action_client<A: Action>(&self, name: &str) -> Result<ActionClient<A>> {
        ActionClient::new(self, name, Wire::of_static())
    }

    /// Makes a client of an action whose type, such as `pkg/action/Name`, is known only at run time.
    /// `find` gives the types derived from it by name, as [`Catalog::message`](crate::interface::Catalog::message) does.
    pub fn dynamic_action_client(
        &self,
        name: &str,
        type_name: &str,
        find: impl FnMut(&str) -> Result<DynamicType>,
    ) -> Result<ActionClient<DynamicMessage>> {
        ActionClient::new(self, name, Wire::of_dynamic(type_name, find)?)
    }
}

impl<A: ActionTypes> ActionClient<A> {
    pub(super) fn new(node: &Node, name: &str, wire: Wire<A>) -> Result<Self> {
        let (name, identity) = (node.resolve_topic(name)?, &node.0.identity);
        let client = |service, [request, response]: [Arc<dyn TopicType>; 2]| {
            RawClient::new(identity, &part(&name, service), request, response)
        };
        let reader = |topic, qos, ty: Arc<dyn TopicType>| {
            identity.raw_reader(Channel::Topic, node.resolve_topic(&part(&name, topic))?, qos, ty)
        };
        let shared = Arc::new(Shared {
            feedback: reader("feedback", Qos::reliable().keep_last(FEEDBACK_DEPTH), wire.feedback.clone())?,
            status: reader("status", Qos::latched(), codec_of::<GoalStatusArray>())?,
            get_result: client("get_result", wire.get_result.clone())?,
            cancel_goal: client("cancel_goal", [codec_of::<CancelGoalRequest>(), codec_of::<CancelGoalResponse>()])?,
            send_goal: client("send_goal", wire.send_goal.clone())?,
            goals: HookLock::default(),
            available: Signal::new(),
            name,
            wire,
        });
        shared.feedback.core().on_data(hook(&shared, |shared| shared.take_feedback()));
        shared.status.core().on_data(hook(&shared, |shared| shared.take_status()));
        let review = hook(&shared, |shared| shared.review_server());
        [&shared.feedback, &shared.status].iter().for_each(|reader| reader.core().on_match(review.clone()));
        shared.services().iter().for_each(|service| service.on_review(review.clone()));
        review();
        Ok(Self(shared))
    }

    /// Sends a goal as soon as a server is available. The call ends when the server has accepted it, or with
    /// [`Error::Refused`] if it rejects it.
    pub fn send_goal(&self, goal: A::Goal, timeout: Duration) -> Call<SentGoal<A>> {
        let shared = &self.0;
        let id = GoalId(shared.send_goal.node().context.unique_id().to_bytes());
        let feedback = Events::new(format!("feedback of {}", shared.name), FEEDBACK_DEPTH);
        shared.goals.lock().insert(id, (GoalStatus::Accepted, feedback.clone()));
        let tracked = Arc::new(Tracked { client: self.clone(), id, feedback });
        let request = (shared.wire.encode_goal)(&shared.send_goal.requests, id, goal);
        Call::new(shared.send_goal.send(request, timeout), move |payload| {
            let verdict: Verdict = message_of(&payload)?;
            if !verdict.accepted {
                return Err(Error::refused(
                    format!("the goal for {}", tracked.client.action()),
                    "the server rejected it",
                ));
            }
            // Asked for at once, since some servers count a result's retention from the goal's acceptance.
            let result = Mutex::new(Some(tracked.request_result()));
            Ok(SentGoal { tracked, accepted_at: verdict.stamp.into(), result })
        })
    }

    /// Asks the server to cancel every goal, other clients' too, and gives those that it is now canceling.
    pub fn cancel_all(&self, timeout: Duration) -> Call<Vec<GoalId>> {
        let canceling = |response: CancelGoalResponse| response.goals_canceling.into_iter();
        let call = self.cancel(GoalId::default(), timeout);
        call.and_then(move |response| Ok(canceling(response).map(|goal| goal.goal_id.into()).collect()))
    }

    fn cancel(&self, id: GoalId, timeout: Duration) -> Call<CancelGoalResponse> {
        let request = CancelGoalRequest { goal_info: GoalInfo { goal_id: id.into(), ..GoalInfo::default() } };
        Call::new(self.0.cancel_goal.send(payload_of(&request), timeout), |payload| message_of(&payload))
    }

    /// The action's full name.
    pub fn action(&self) -> &str {
        &self.0.name
    }

    /// Whether a server's three services and two topics are all matched.
    pub fn is_available(&self) -> bool {
        self.signal().is_raised()
    }

    /// Blocks until a server is available. Sending a goal waits for that by itself.
    pub fn wait_for_server(&self, timeout: Duration) -> Result<()> {
        self.0.send_goal.node().wait_for_signal(format_args!("a server of {}", self.action()), self.signal(), timeout)
    }
}

impl<A: ActionTypes> Shared<A> {
    fn services(&self) -> [&Arc<RawClient>; 3] {
        [&self.send_goal, &self.get_result, &self.cancel_goal]
    }

    fn review_server(&self) {
        let goals = self.goals.lock();
        let publishes = |reader: &RawReader| reader.core().matched().iter().any(|(_, mutual)| *mutual);
        let serves = self.services().iter().all(|service| service.available.is_raised());
        self.available.set(serves && publishes(&self.feedback) && publishes(&self.status));
        drop(goals);
        // Feedback that a server sends before it knows of our reader would be lost.
        self.send_goal.hold_requests_unless(|| self.available.is_raised());
    }

    fn take_feedback(&self) {
        let goals = self.goals.lock();
        while let Some((payload, info)) = self.feedback.take_payload() {
            if let Some((_, queue)) = wire::feedback_goal(&payload).and_then(|id| goals.get(&id)) {
                match (self.wire.decode_feedback)(&payload) {
                    Ok(feedback) => queue.push(feedback),
                    Err(error) => self.feedback.core().report_undecodable(info.writer, &error),
                }
            }
        }
    }

    fn take_status(&self) {
        let mut goals = self.goals.lock();
        while let Some((payload, info)) = self.status.take_payload() {
            let statuses = GoalStatusArray::from_payload(&payload)
                .inspect_err(|error| self.status.core().report_undecodable(info.writer, error));
            for reported in statuses.into_iter().flat_map(|array| array.status_list) {
                advance(&mut goals, reported.goal_info.goal_id.into(), GoalStatus::from_code(reported.status));
            }
        }
    }
}

fn advance<F>(goals: &mut Goals<F>, id: GoalId, reported: GoalStatus) {
    if let Some((status, _)) = goals.get_mut(&id).filter(|(status, _)| !status.is_final()) {
        *status = reported.max(*status);
    }
}

impl<A: ActionTypes> Waitable for ActionClient<A> {
    fn signal(&self) -> &Signal {
        &self.0.available
    }
}

impl<A: ActionTypes> Clone for ActionClient<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: ActionTypes> fmt::Debug for ActionClient<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ActionClient({})", self.action())
    }
}

/// How a goal ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GoalOutcome<R> {
    /// Succeeded, canceled or aborted.
    pub status: GoalStatus,
    /// What the server reported.
    pub result: R,
}

/// A goal that its server has accepted. Dropping this does not cancel the goal.
pub struct SentGoal<A: ActionTypes> {
    tracked: Arc<Tracked<A>>,
    accepted_at: Timestamp,
    result: Mutex<Option<Ticket>>,
}

/// Keeps a goal's feedback and status coming, while its handle or a call for its result lives.
struct Tracked<A: ActionTypes> {
    client: ActionClient<A>,
    id: GoalId,
    feedback: Events<A::Feedback>,
}

impl<A: ActionTypes> SentGoal<A> {
    /// The goal's id.
    pub fn id(&self) -> GoalId {
        self.tracked.id
    }

    /// When the server accepted it, by the server's clock.
    pub fn accepted_at(&self) -> Timestamp {
        self.accepted_at
    }

    /// The furthest status that the server has reported.
    pub fn status(&self) -> GoalStatus {
        self.tracked.client.0.goals.lock().get(&self.id()).map_or(GoalStatus::Unknown, |(status, _)| *status)
    }

    /// The goal's feedback, including any that overtook the acceptance. It ends when the goal does.
    pub fn feedback(&self) -> Events<A::Feedback> {
        self.tracked.feedback.clone()
    }

    /// Waits for the goal to end. After a timeout the goal goes on, and this can be called again.
    pub fn result(&self, timeout: Duration) -> Call<GoalOutcome<A::Result>> {
        let early = self.result.lock().take();
        let tracked = self.tracked.clone();
        Call::new(early.unwrap_or_else(|| tracked.request_result()).limit_to(timeout), move |payload| {
            let (shared, id) = (&tracked.client.0, tracked.id);
            let (status, result) = (shared.wire.decode_result)(&payload)?;
            advance(&mut shared.goals.lock(), id, status);
            let forgotten = || Error::refused(format!("the result of goal {id}"), "the server no longer has it");
            status.is_final().then_some(GoalOutcome { status, result }).ok_or_else(forgotten)
        })
    }

    /// Asks the server to stop. The call ends when it has agreed, or with [`Error::Refused`], as when the goal has
    /// just ended. Either way, [`result`](Self::result) says what became of the goal.
    pub fn cancel(&self, timeout: Duration) -> Call<()> {
        let id = self.id();
        self.tracked.client.cancel(id, timeout).and_then(move |response| {
            let reason = match response.return_code {
                _ if response.goals_canceling.iter().any(|goal| goal.goal_id.uuid == id.0) => return Ok(()),
                CancelGoalResponse::ERROR_UNKNOWN_GOAL_ID => "the server does not know the goal",
                CancelGoalResponse::ERROR_GOAL_TERMINATED => "the goal has ended or is already being canceled",
                _ => "the server will not stop",
            };
            Err(Error::refused(format!("canceling goal {id}"), reason))
        })
    }
}

impl<A: ActionTypes> Tracked<A> {
    fn request_result(&self) -> Ticket {
        // The request is the bare id, for every action.
        let ticket = self.client.0.get_result.send(payload_of(&UUID::from(self.id)), Duration::MAX);
        let feedback = self.feedback.clone();
        ticket.on_end(move || feedback.end());
        ticket
    }
}

impl<A: ActionTypes> Drop for Tracked<A> {
    fn drop(&mut self) {
        self.client.0.goals.lock().remove(&self.id);
        self.feedback.end();
    }
}

impl<A: ActionTypes> fmt::Debug for SentGoal<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SentGoal({} to {})", self.id(), self.tracked.client.action())
    }
}
