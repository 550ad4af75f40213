//! The action server. Goals go to the user's callback. Requests for results and to cancel are answered on the
//! receiving thread, so they work while a goal keeps the executor busy.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::client::FEEDBACK_DEPTH;
use super::table::{Lookup, Table};
use super::{GoalId, GoalRequest, GoalStatus, part};
use crate::Result;
use crate::cdr::{Action, Message, codec_of};
use crate::dds::hooks::HookLock;
use crate::executor::Handle;
use crate::msgs::action::{FeedbackMessage, GetResult, GetResultRequest, GetResultResponse};
use crate::msgs::action::{SendGoal, SendGoalRequest, SendGoalResponse};
use crate::msgs::action_msgs::{CancelGoal, CancelGoalRequest, GoalStatusArray};
use crate::payload::Payload;
use crate::qos::Qos;
use crate::ros::raw::{Coder, hook};
use crate::ros::reminder::Reminder;
use crate::ros::service::{RawServer, ReturnAddress};
use crate::ros::{Clock, IntoTopic, Node, Publisher};
use crate::sync::Mutex;
use crate::waitset::{Kind, Signal, Source, Waitable};

/// Holds the goals sent to an action until they are taken. Clones share it. Most programs use
/// [`Node::serve_action`] instead.
///
/// It is a [`Source`] of [`GoalRequest`]s. An accepted goal can move to any thread.
///
/// ```
/// use spindle::msgs::example_interfaces::{Fibonacci, FibonacciResult};
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("numbers")?;
/// node.on(node.action_server::<Fibonacci>("~/on_a_thread")?, |request| {
///     let goal = request.accept();
///     std::thread::spawn(move || goal.succeed(FibonacciResult::default()));
/// });
/// # Ok::<(), spindle::Error>(())
/// ```
pub struct ActionServer<A: Action>(Arc<Shared<A>>);

/// Results are kept as the values that they came as, which takes neither a copy nor shared memory.
type Goals<A> = Table<ReturnAddress, Arc<GetResultResponse<A>>>;

pub(super) struct Shared<A: Action> {
    pub name: String,
    pub feedback: Publisher<FeedbackMessage<A>>,
    status: Publisher<GoalStatusArray>,
    result: Coder<GetResultResponse<A>>,
    /// The latest result's payload, if nobody was waiting for it. Its client's request is most likely on its way.
    unclaimed: Mutex<Option<(GoalId, Payload)>>,
    clock: Clock,
    send_goal: Arc<RawServer>,
    get_result: Arc<RawServer>,
    cancel_goal: Arc<RawServer>,
    table: HookLock<Goals<A>>,
    expiry: Reminder,
}

impl Node {
    /// Makes an action server to take goals from.
    pub fn action_server<A: Action>(&self, name: &str) -> Result<ActionServer<A>> {
        let (name, identity) = (self.resolve_topic(name)?, &self.0.identity);
        let shared = Arc::new(Shared::<A> {
            feedback: self.publisher(part(&name, "feedback").keep_last(FEEDBACK_DEPTH))?,
            status: self.publisher(part(&name, "status").qos(Qos::latched()))?,
            get_result: RawServer::of::<GetResult<A>>(identity, &part(&name, "get_result"))?,
            cancel_goal: RawServer::of::<CancelGoal>(identity, &part(&name, "cancel_goal"))?,
            send_goal: RawServer::of::<SendGoal<A>>(identity, &part(&name, "send_goal"))?,
            result: Coder::new(codec_of()),
            unclaimed: Mutex::default(),
            clock: self.clock(),
            table: HookLock::new(Table::new()),
            expiry: Reminder::new(identity.participant()),
            name,
        });
        shared.expiry.set_hook(hook(&shared, |shared| shared.change(|_| ())));
        let weak = Arc::downgrade(&shared);
        shared.get_result.answer_on_arrival(move |_, request: GetResultRequest<A>, address| {
            weak.upgrade().inspect(|shared| shared.answer_result(request.goal_id.into(), address));
        });
        let weak = Arc::downgrade(&shared);
        shared.cancel_goal.answer_on_arrival(move |server, request: CancelGoalRequest, address| {
            if let Some(shared) = weak.upgrade() {
                server.reply_with(address, &shared.change(|table| table.cancel(request.goal_info)));
            }
        });
        Ok(ActionServer(shared))
    }
}

impl<A: Action> ActionServer<A> {
    /// Takes the oldest goal that awaits a decision, if there is one.
    pub fn take(&self) -> Option<GoalRequest<A>> {
        loop {
            let (request, address) = self.0.send_goal.take(SendGoalRequest::<A>::from_payload)?;
            let id = request.goal_id.into();
            if self.0.table.lock().admits(id) {
                return Some(GoalRequest::new(self.0.clone(), id, request.goal, address));
            }
            self.0
                .send_goal
                .refuse(address.client(), &format!("the goal id {id} is in use, or too many goals are active"));
            self.0.reject(address);
        }
    }

    /// Sets how long a result is kept after its goal has ended. The default is 15 minutes.
    pub fn set_result_retention(&self, retention: Duration) {
        self.0.change(|table| table.retention = retention);
    }

    /// The action's full name.
    pub fn action(&self) -> &str {
        &self.0.name
    }

    pub(in crate::ros) fn served_by(self, add: impl FnOnce(Self) -> Handle) -> Handle {
        let callback = add(self.clone());
        self.0.send_goal.served_by(&callback);
        callback
    }
}

impl<A: Action> Shared<A> {
    /// Changes the goals, and publishes their statuses in the order of the changes.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Goals<A>) -> T) -> T {
        let mut table = self.table.lock();
        let value = change(&mut table);
        self.expiry.set_by(table.expire(self.send_goal.node().now()));
        // A keep-last write fails only after shutdown, when nobody is left to tell.
        _ = self.status.publish(table.statuses());
        value
    }

    /// Accepts a goal, and gives its signal to cancel; or rejects it, if its id has been taken meanwhile.
    pub(super) fn accept(&self, id: GoalId, status: GoalStatus, address: ReturnAddress) -> Option<Arc<Signal>> {
        let now = self.clock.now();
        let signal = self.change(|table| table.admits(id).then(|| table.accept(id, status, now)));
        self.send_goal.reply_with(address, &SendGoalResponse::<A>::new(signal.is_some(), now.into()));
        signal
    }

    pub(super) fn reject(&self, address: ReturnAddress) {
        self.send_goal.reply_with(address, &SendGoalResponse::<A>::default());
    }

    pub(super) fn end(&self, id: GoalId, status: GoalStatus, result: A::Result) -> Result<()> {
        let response = Arc::new(GetResultResponse::new(status as i8, result));
        let payload = self.encode(&response)?;
        *self.unclaimed.lock() = Some((id, payload.clone()));
        // Batched feedback would otherwise trail the result, which ends the client's stream of it.
        self.feedback.writer().core().send_batch();
        let now = self.send_goal.node().now();
        for waiter in self.change(|table| table.end(id, status, response, now)) {
            self.claim(id);
            self.get_result.reply(waiter, payload.clone());
        }
        Ok(())
    }

    fn encode(&self, response: &GetResultResponse<A>) -> Result<Payload> {
        self.result.encode_for(&self.get_result.replies, response)
    }

    fn claim(&self, id: GoalId) -> Option<Payload> {
        self.unclaimed.lock().take_if(|(goal, _)| *goal == id).map(|(_, payload)| payload)
    }

    fn answer_result(&self, id: GoalId, address: ReturnAddress) {
        let found = self.table.lock().fetch(id, address);
        match found {
            Lookup::Unknown(address) => self.get_result.reply_with(address, &GetResultResponse::<A>::default()),
            Lookup::Ended(address, response) => match self.claim(id).map_or_else(|| self.encode(&response), Ok) {
                Ok(payload) => self.get_result.reply(address, payload),
                Err(error) => self.get_result.give_up(&address, &error.to_string()),
            },
            Lookup::Waiting(None) => {}
            Lookup::Waiting(Some(ousted)) => self.get_result.give_up(&ousted, "too many requests wait for one result"),
        }
    }
}

impl<A: Action> Waitable for ActionServer<A> {
    fn signal(&self) -> &Signal {
        self.0.send_goal.signal()
    }
}

impl<A: Action> Source for ActionServer<A> {
    type Item = GoalRequest<A>;

    fn take_one(&self) -> Option<Self::Item> {
        self.take()
    }

    fn kind(&self) -> Kind {
        Kind::Service
    }

    fn describe(&self) -> String {
        format!("action {}", self.action())
    }
}

impl<A: Action> Clone for ActionServer<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Action> fmt::Debug for ActionServer<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ActionServer({})", self.action())
    }
}
