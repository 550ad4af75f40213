//! ROS 2 nodes: topics, services, actions, parameters, lifecycle, time, logging and the graph.
//!
//! A [`Context`] is one DDS participant, shared by its [`Node`]s. `docs/ros2.md` is the manual.
//!
//! ```
//! use spindle::msgs::geometry_msgs::Twist;
//! use spindle::prelude::*;
//!
//! let context = Context::from_env()?;
//! let node = context.node("relay")?;
//! let limited = node.publisher::<Twist>("cmd_vel_limited")?;
//! node.subscribe("cmd_vel".keep_last(1), move |mut command: Twist| {
//!     command.linear.x = command.linear.x.clamp(-1.0, 1.0);
//!     limited.publish(command)
//! })?;
//! # context.shutdown();
//! node.spin()?;
//! # Ok::<(), spindle::Error>(())
//! ```

mod action;
mod arguments;
mod callbacks;
mod clock;
mod context;
mod diagnosis;
mod endpoint;
mod environment;
mod events;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod graph;
mod handover;
mod lifecycle;
mod logging;
mod names;
mod node;
mod parameter;
mod raw;
mod remap;
mod reminder;
mod service;
mod signals;
mod topic;
mod type_description;
mod user_data;

pub use crate::spelling::near_miss;
pub use action::{
    ActionClient, ActionServer, ActionTypes, ActiveGoal, GoalId, GoalOutcome, GoalRequest, GoalStatus, SentGoal,
};
pub use callbacks::{AsyncHandler, ExclusiveGroup, ReentrantGroup};
pub use clock::{Clock, TimeJump};
pub(crate) use context::WeakContext;
pub use context::{Context, ContextBuilder};
pub use diagnosis::{Cause, Diagnosis, Finding, Severity};
pub use events::Events;
pub use graph::{Graph, GraphEndpoint, Role};
pub use handover::Publishable;
pub use lifecycle::{
    Lifecycle, LifecycleNode, LifecycleState, ManagedPublisher, Transition, TransitionError, TransitionResult,
};
pub use logging::{Console, LogLevel, Logger};
pub use names::NodeName;
pub use node::{Node, NodeBuilder};
pub use parameter::{
    Declaration, Parameter, ParameterClient, ParameterDefault, ParameterType, ParameterValue, read_parameter_file,
};
pub use service::{Call, Client, Responder, Server, ServiceTypes};
pub use topic::{IntoTopic, Publisher, Subscription, Topic};

#[cfg(doctest)]
#[doc = include_str!("../../docs/ros2.md")]
struct Manual;
