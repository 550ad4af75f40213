//! What nearly every node uses: `use spindle::prelude::*`.

pub use std::time::Duration;

pub use crate::cdr::Message;
pub use crate::dds::{Config, Participant, SampleInfo, View};
pub use crate::executor::Executor;
pub use crate::qos::Qos;
pub use crate::ros::{
    ActionClient, ActiveGoal, Client, Clock, Context, GoalRequest, GoalStatus, IntoTopic, Lifecycle, LifecycleNode,
    LifecycleState, LogLevel, ManagedPublisher, Node, Parameter, ParameterValue, Publisher, Responder, Subscription,
    Transition, TransitionError, TransitionResult,
};
pub use crate::waitset::Source;
