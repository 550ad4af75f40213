//! The ways to give a node a callback: in its default group, in an exclusive group with state, or in a reentrant one.

use std::sync::Arc;
use std::time::Duration;

use super::{Call, GoalRequest, IntoTopic, Node, Responder};
use crate::Result;
use crate::cdr::{Action, Loanable, Message, Service};
use crate::dds::{SampleInfo, View};
use crate::executor::{self, Executor, Handle, Member, Outcome, Spawner, TimerHandle};
use crate::waitset::Source;

/// A closure that returns a future, such as `|request| async move { .. }`.
pub trait AsyncHandler<In>: Fn(In) -> <Self as AsyncHandler<In>>::Future + Send + Sync + 'static {
    /// The future that handles one input.
    type Future: Future + Send + 'static;
}

impl<In, F, Fut> AsyncHandler<In> for F
where
    F: Fn(In) -> Fut + Send + Sync + 'static,
    Fut: Future + Send + 'static,
{
    type Future = Fut;
}

/// Callbacks of a node that take turns, and so share the group's state as `&mut S` with no lock. Clones share it.
///
/// ```
/// use spindle::msgs::{std_msgs::Float64, std_srvs::{Trigger, TriggerResponse}};
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("adder")?;
/// let total = node.exclusive_group(0.0);
/// total.subscribe("amount", |total, amount: Float64| *total += amount.data)?;
/// total.serve::<Trigger>("~/report", |total, _| TriggerResponse { success: true, message: total.to_string() })?;
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Debug)]
pub struct ExclusiveGroup<S = ()> {
    pub(super) group: executor::ExclusiveGroup<S>,
    pub(super) node: Node,
}

/// Callbacks of a node that may run at the same time, on an executor with several threads. Clones share it.
#[derive(Clone, Debug)]
pub struct ReentrantGroup {
    group: executor::ReentrantGroup,
    node: Node,
}

impl Node {
    /// Makes a group whose callbacks take turns and get `&mut state`.
    pub fn exclusive_group<S: Send + 'static>(&self, state: S) -> ExclusiveGroup<S> {
        ExclusiveGroup { group: self.0.groups.exclusive_group(state), node: self.clone() }
    }

    /// Makes a group whose callbacks may run at the same time as each other and as themselves.
    pub fn reentrant_group(&self) -> ReentrantGroup {
        ReentrantGroup { group: self.0.groups.reentrant_group(), node: self.clone() }
    }

    /// Calls `callback` with each item of `source`: a subscription, a server, [`Events`](super::Events), a timer on
    /// another clock, a QoS event or a guard condition.
    pub fn on<R, O>(&self, source: R, mut callback: impl FnMut(R::Item) -> O + Send + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        self.0.default_group.on(source, move |(), item| callback(item))
    }

    fn once<R: Source + Send + Sync + 'static, O: Outcome>(
        &self,
        source: R,
        callback: impl FnOnce(R::Item) -> O + Send + 'static,
    ) -> Handle {
        self.0.default_group.once(source, move |(), item| callback(item))
    }

    fn node(&self) -> &Node {
        self
    }

    fn group(&self) -> &executor::Group {
        &self.0.default_group
    }
}

impl<S: Send + 'static> ExclusiveGroup<S> {
    /// Like [`Node::on`], with the state.
    pub fn on<R, O>(&self, source: R, callback: impl FnMut(&mut S, R::Item) -> O + Send + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        self.group.on(source, callback)
    }

    /// Gives `inspect` the state, or gives `None` if a callback has it now.
    pub fn with_state<T>(&self, inspect: impl FnOnce(&mut S) -> T) -> Option<T> {
        self.group.with_state(inspect)
    }
}

impl<S> Clone for ExclusiveGroup<S> {
    fn clone(&self) -> Self {
        Self { group: self.group.clone(), node: self.node.clone() }
    }
}

impl ReentrantGroup {
    /// Like [`Node::on`]. Calls start in the items' order, and may end in any.
    pub fn on<R, O>(&self, source: R, callback: impl Fn(R::Item) -> O + Send + Sync + 'static) -> Handle
    where
        R: Source + Send + Sync + 'static,
        O: Outcome,
    {
        self.group.on(source, callback)
    }
}

macro_rules! group {
    ($(impl$(<$State:ident>)? for $type:ty;)*) => {$(
        impl$(<$State>)? $type {
            /// The node that the group belongs to.
            pub fn node(&self) -> &Node {
                &self.node
            }

            /// The executor's view of the group, to give it a priority or close it.
            pub fn group(&self) -> &executor::Group {
                &self.group
            }
        }

        impl$(<$State>)? Member for $type {
            fn add_to(&self, executor: &Executor) -> Result<()> {
                executor.add(&self.group).map(|()| executor.stop_on(self.node.context()))
            }

            fn remove_from(&self, executor: &Executor) -> bool {
                executor.remove(&self.group)
            }
        }
    )*};
}

group! {
    impl<S> for ExclusiveGroup<S>;
    impl for ReentrantGroup;
}

/// The methods that differ only in the closure's trait and in whether the state comes first.
macro_rules! callbacks {
    ($Fn:ident + $Shared:ident $(in $group:ident)? $(, $state:ident: $State:ty)? $(; $mut:tt)?) => {
        /// Calls `callback` with each message on a topic.
        pub fn subscribe<T: Message, O: Outcome>(
            &self,
            topic: impl IntoTopic,
            callback: impl $Fn($($State,)? T) -> O + Send + $Shared + 'static,
        ) -> Result<Handle> {
            Ok(self.on(self.node().subscription(topic)?, callback))
        }

        /// Calls `callback` with each message on a topic, and its publisher, sequence number and timestamps.
        pub fn subscribe_with_info<T: Message, O: Outcome>(
            &self,
            topic: impl IntoTopic,
            $($mut)? callback: impl $Fn($($State,)? T, SampleInfo) -> O + Send + $Shared + 'static,
        ) -> Result<Handle> {
            let source = self.node().subscription(topic)?.with_info();
            Ok(self.on(source, move |$($state,)? (message, info)| callback($($state,)? message, info)))
        }

        /// Calls `callback` with each message on a topic, which it shares with this context's other subscriptions.
        pub fn subscribe_shared<T: Message, O: Outcome>(
            &self,
            topic: impl IntoTopic,
            callback: impl $Fn($($State,)? Arc<T>) -> O + Send + $Shared + 'static,
        ) -> Result<Handle> {
            Ok(self.on(self.node().subscription(topic)?.shared(), callback))
        }

        /// Calls `callback` with a view of each message on a topic, whose data is not copied.
        pub fn subscribe_view<T: Loanable, O: Outcome>(
            &self,
            topic: impl IntoTopic,
            callback: impl $Fn($($State,)? View<T>) -> O + Send + $Shared + 'static,
        ) -> Result<Handle> {
            Ok(self.on(self.node().subscription(topic)?.views(), callback))
        }

        /// Calls `callback` every `period` of the node's clock, so simulated time drives it.
        pub fn timer<O: Outcome>(
            &self,
            period: Duration,
            $($mut)? callback: impl $Fn($($State)?) -> O + Send + $Shared + 'static,
        ) -> TimerHandle {
            let timer = self.node().clock().periodic(period);
            TimerHandle::new(timer, |timer| self.on(timer, move |$($state,)? _| callback($($state)?)))
        }

        /// Calls `callback` once, after `delay` on the node's clock.
        pub fn after<O: Outcome>(
            &self,
            delay: Duration,
            callback: impl FnOnce($($State)?) -> O + Send + 'static,
        ) -> TimerHandle {
            let timer = self.node().clock().once(delay);
            TimerHandle::new(timer, |timer| self$(.$group)?.once(timer, move |$($state,)? _| callback($($state)?)))
        }

        /// Answers each request to a service with what `handler` returns.
        pub fn serve<V: Service>(
            &self,
            name: &str,
            $($mut)? handler: impl $Fn($($State,)? V::Request) -> V::Response + Send + $Shared + 'static,
        ) -> Result<Handle> {
            self.serve_deferred::<V, _>(name, move |$($state,)? request, responder| {
                responder.send(handler($($state,)? request))
            })
        }

        /// Gives `handler` each request to a service, with a [`Responder`] that can be used later, from any thread.
        pub fn serve_deferred<V: Service, O: Outcome>(
            &self,
            name: &str,
            $($mut)? handler: impl $Fn($($State,)? V::Request, Responder<V>) -> O + Send + $Shared + 'static,
        ) -> Result<Handle> {
            Ok(self.node().server::<V>(name)?.served_by(|server| {
                self.on(server, move |$($state,)? (request, responder)| handler($($state,)? request, responder))
            }))
        }

        /// Runs a task of this group for each request to a service, and answers with its output.
        pub fn serve_async<V: Service>(
            &self,
            name: &str,
            handler: impl AsyncHandler<V::Request, Future: Future<Output = V::Response>>,
        ) -> Result<Handle> {
            let spawner = self.spawner();
            self.serve_deferred::<V, _>(name, move |$(_: $State,)? request, responder| {
                let response = handler(request);
                spawner.spawn(async move { responder.send(response.await) });
            })
        }

        /// Runs a task of this group for each goal sent to an action.
        pub fn serve_action<A: Action>(
            &self,
            name: &str,
            handler: impl AsyncHandler<GoalRequest<A>, Future: Future<Output: Outcome>>,
        ) -> Result<Handle> {
            let spawner = self.spawner();
            Ok(self.node().action_server::<A>(name)?.served_by(|server| {
                self.on(server, move |$(_: $State,)? request| drop(spawner.spawn(handler(request))))
            }))
        }

        /// Calls `callback` once, with how `call` ended.
        pub fn on_reply<T: 'static, O: Outcome>(
            &self,
            call: Call<T>,
            callback: impl FnOnce($($State,)? Result<T>) -> O + Send + 'static,
        ) -> Handle {
            self$(.$group)?.once(call, callback)
        }

        /// Runs `future` as a task of this group. Others run while it waits.
        pub fn spawn(&self, future: impl Future<Output: Outcome> + Send + 'static) -> Handle {
            self.group().spawn(future)
        }

        /// A way for callbacks to spawn tasks in this group without keeping it alive.
        pub fn spawner(&self) -> Spawner {
            self.group().spawner()
        }
    };
}

impl Node {
    callbacks!(FnMut + Send; mut);
}

impl<S: Send + 'static> ExclusiveGroup<S> {
    callbacks!(FnMut + Send in group, state: &mut S; mut);
}

impl ReentrantGroup {
    callbacks!(Fn + Sync in group);
}
