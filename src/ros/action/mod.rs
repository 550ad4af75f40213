//! Actions: goals that take time, over three services and two topics.

mod client;
mod goal;
mod server;
mod table;
mod wire;

use std::fmt;

pub use client::{ActionClient, GoalOutcome, SentGoal};
pub use goal::{ActiveGoal, GoalRequest};
pub use server::ActionServer;
pub use wire::ActionTypes;

use crate::msgs::unique_identifier_msgs::UUID;

/// Names a goal. Its client chooses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoalId(pub [u8; 16]);

impl fmt::Display for GoalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl From<UUID> for GoalId {
    fn from(id: UUID) -> Self {
        Self(id.uuid)
    }
}

impl From<GoalId> for UUID {
    fn from(id: GoalId) -> Self {
        Self { uuid: id.0 }
    }
}

/// How far a goal has come. It only ever moves down this list, and stops at one of the last three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GoalStatus {
    /// The server does not know the goal, or no longer does.
    Unknown = 0,
    /// Waiting for its turn.
    Accepted = 1,
    /// Being pursued.
    Executing = 2,
    /// Asked to stop.
    Canceling = 3,
    /// Reached.
    Succeeded = 4,
    /// Stopped on request.
    Canceled = 5,
    /// Given up by the server.
    Aborted = 6,
}

impl GoalStatus {
    /// Whether the goal has ended.
    pub fn is_final(self) -> bool {
        self >= Self::Succeeded
    }

    fn from_code(code: i8) -> Self {
        use GoalStatus::*;
        let known = [Accepted, Executing, Canceling, Succeeded, Canceled, Aborted];
        known.into_iter().find(|status| *status as i8 == code).unwrap_or(Unknown)
    }
}

/// The name of one of an action's services or topics.
fn part(action: &str, part: &str) -> String {
    format!("{action}/_action/{part}")
}
