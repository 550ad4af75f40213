//! The states of a managed node and the moves between them, with ROS 2's numbers and labels.

use std::fmt;

use crate::msgs::lifecycle_msgs as wire;

/// Where a managed node is in its life. The first four are at rest; in the others a callback is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LifecycleState {
    /// Just created, or cleaned up.
    Unconfigured = 1,
    /// Configured, with its managed publishers silent.
    Inactive = 2,
    /// At work.
    Active = 3,
    /// Ended for good.
    Finalized = 4,
    /// In `on_configure`.
    Configuring = 10,
    /// In `on_cleanup`.
    CleaningUp = 11,
    /// In `on_shutdown`.
    ShuttingDown = 12,
    /// In `on_activate`.
    Activating = 13,
    /// In `on_deactivate`.
    Deactivating = 14,
    /// In `on_error`.
    ErrorProcessing = 15,
}

use LifecycleState::*;

impl LifecycleState {
    pub(super) const ALL: [Self; 10] = [
        Unconfigured,
        Inactive,
        Active,
        Finalized,
        Configuring,
        CleaningUp,
        ShuttingDown,
        Activating,
        Deactivating,
        ErrorProcessing,
    ];

    pub(super) fn edges(self) -> impl Iterator<Item = &'static Edge> {
        EDGES.iter().filter(move |edge| edge.from == self)
    }

    pub(super) fn is_at_rest(self) -> bool {
        matches!(self, Unconfigured | Inactive | Active | Finalized)
    }
}

/// ROS 2's label, such as `inactive`.
impl fmt::Display for LifecycleState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl From<LifecycleState> for wire::State {
    fn from(state: LifecycleState) -> Self {
        Self { id: state as u8, label: state.to_string() }
    }
}

/// What can be asked of a managed node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// From unconfigured to inactive.
    Configure,
    /// From inactive to unconfigured.
    Cleanup,
    /// From inactive to active.
    Activate,
    /// From active to inactive.
    Deactivate,
    /// From any of those to finalized.
    Shutdown,
}

/// ROS 2's label, such as `configure`.
impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub(super) const SUCCESS: &str = "transition_success";
pub(super) const FAILURE: &str = "transition_failure";
pub(super) const ERROR: &str = "transition_error";

#[derive(Debug)]
pub(super) struct Edge {
    pub id: u8,
    pub label: &'static str,
    pub from: LifecycleState,
    pub to: LifecycleState,
}

impl From<&Edge> for wire::TransitionDescription {
    fn from(edge: &Edge) -> Self {
        let transition = wire::Transition { id: edge.id, label: edge.label.into() };
        Self { transition, start_state: edge.from.into(), goal_state: edge.to.into() }
    }
}

const fn edge(id: u8, label: &'static str, from: LifecycleState, to: LifecycleState) -> Edge {
    Edge { id, label, from, to }
}

pub(super) static EDGES: [Edge; 25] = [
    edge(1, "configure", Unconfigured, Configuring),
    edge(10, SUCCESS, Configuring, Inactive),
    edge(11, FAILURE, Configuring, Unconfigured),
    edge(12, ERROR, Configuring, ErrorProcessing),
    edge(2, "cleanup", Inactive, CleaningUp),
    edge(20, SUCCESS, CleaningUp, Unconfigured),
    edge(21, FAILURE, CleaningUp, Inactive),
    edge(22, ERROR, CleaningUp, ErrorProcessing),
    edge(3, "activate", Inactive, Activating),
    edge(30, SUCCESS, Activating, Active),
    edge(31, FAILURE, Activating, Inactive),
    edge(32, ERROR, Activating, ErrorProcessing),
    edge(4, "deactivate", Active, Deactivating),
    edge(40, SUCCESS, Deactivating, Inactive),
    edge(41, FAILURE, Deactivating, Active),
    edge(42, ERROR, Deactivating, ErrorProcessing),
    edge(5, "shutdown", Unconfigured, ShuttingDown),
    edge(6, "shutdown", Inactive, ShuttingDown),
    edge(7, "shutdown", Active, ShuttingDown),
    edge(50, SUCCESS, ShuttingDown, Finalized),
    edge(51, FAILURE, ShuttingDown, Finalized),
    edge(52, ERROR, ShuttingDown, ErrorProcessing),
    edge(60, SUCCESS, ErrorProcessing, Unconfigured),
    edge(61, FAILURE, ErrorProcessing, Finalized),
    edge(62, ERROR, ErrorProcessing, Finalized),
];
