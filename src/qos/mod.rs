//! Quality of service: the policies, ROS 2's profiles, and whether a writer and a reader fit together.

mod compatibility;
mod partition;
mod policy;
mod profile;
mod setters;
#[cfg(test)]
mod tests;
mod validation;

use std::time::Duration;

pub use crate::cdr::Representation;
pub use compatibility::{Mismatch, Policy};
pub(crate) use policy::Limits;
pub use policy::{
    AccessScope, DestinationOrder, Durability, History, Liveliness, Ownership, Presentation, Reliability,
    ResourceLimits,
};

/// Every policy of a writer or a reader. Each side ignores those that are for the other.
///
/// The default is ROS 2's: reliable, volatile, keep-last 10. [`Duration::MAX`] is the infinite duration.
///
/// ```
/// use std::time::Duration;
/// use spindle::qos::{Policy, Qos};
///
/// let offered = Qos::best_effort().keep_last(1);
/// let requested = Qos::reliable().deadline(Duration::from_millis(100));
/// let policies: Vec<_> = offered.mismatches(&requested).iter().map(|mismatch| mismatch.policy).collect();
/// assert_eq!(policies, [Policy::Reliability, Policy::Deadline]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Qos {
    /// Whether lost samples are sent again.
    pub reliability: Reliability,
    /// Writer: how long a write waits for room in a full keep-all history.
    pub max_blocking_time: Duration,
    /// Whether a late reader gets earlier samples.
    pub durability: Durability,
    /// How many samples of each instance are kept.
    pub history: History,
    /// Bounds on the history.
    pub limits: ResourceLimits,
    /// The longest time between two samples of an instance.
    pub deadline: Duration,
    /// The delay that is acceptable. It takes part in matching and never delays a sample.
    pub latency_budget: Duration,
    /// Writer: how long after its source time a sample may still be delivered.
    pub lifespan: Duration,
    /// What shows that a writer is alive.
    pub liveliness: Liveliness,
    /// How long a writer counts as alive after it last showed so.
    pub lease_duration: Duration,
    /// How many writers may update one instance.
    pub ownership: Ownership,
    /// Writer: its rank under exclusive ownership.
    pub ownership_strength: i32,
    /// What orders the samples of several writers.
    pub destination_order: DestinationOrder,
    /// Reader: the shortest time between two samples of an instance. Those in between are dropped.
    pub time_filter: Duration,
    /// Ordered and coherent access.
    pub presentation: Presentation,
    /// Names or wildcard patterns. A writer and a reader meet if they share one. None means the partition `""`.
    pub partitions: Vec<String>,
    /// Writer: whether unregistering an instance also disposes of it. Dropping the writer never does.
    pub autodispose: bool,
    /// Reader: how long the samples of an instance with no writers stay.
    pub autopurge_no_writers: Duration,
    /// Reader: how long the samples of a disposed instance stay.
    pub autopurge_disposed: Duration,
    /// A writer uses the first; a reader accepts all. With `None` the type decides, and a reader accepts both.
    pub representations: Option<Vec<Representation>>,
    /// Whether to refuse a peer that announces another ROS 2 type hash. It is enough for one side to turn this off.
    pub check_type_hash: bool,
    /// Bytes that describe the endpoint to its peers. If they are `key=value;` pairs, a ROS type's hash is added.
    pub user_data: Vec<u8>,
    /// Bytes that describe the topic to its peers.
    pub topic_data: Vec<u8>,
    /// Bytes that describe the publisher or subscriber to its peers.
    pub group_data: Vec<u8>,
}
