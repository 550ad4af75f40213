//! Whether what a writer offers satisfies what a reader requests (DDS 1.4, 2.2.3).

use std::fmt;
use std::time::Duration;

use super::{Presentation, Qos, Representation};

/// A policy on which a writer and a reader can disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// The writer is best effort and the reader reliable.
    Reliability,
    /// The writer keeps samples for less long than the reader asks.
    Durability,
    /// The writer's deadline is longer.
    Deadline,
    /// The writer's budget is longer.
    LatencyBudget,
    /// The writer's kind is weaker, or its lease longer.
    Liveliness,
    /// The kinds differ.
    Ownership,
    /// The writer orders by reception and the reader by source.
    DestinationOrder,
    /// The writer's scope is narrower, or it lacks coherent or ordered access.
    Presentation,
    /// The reader does not accept the writer's representation.
    Representation,
}

impl Policy {
    /// The policy's `QosPolicyId_t` (DDS 1.4, 2.3.3; XTypes 1.3, 7.6.3.1.1).
    pub fn id(self) -> u32 {
        self.id_and_name().0
    }

    fn id_and_name(self) -> (u32, &'static str) {
        match self {
            Self::Durability => (2, "durability"),
            Self::Presentation => (3, "presentation"),
            Self::Deadline => (4, "deadline"),
            Self::LatencyBudget => (5, "latency budget"),
            Self::Ownership => (6, "ownership"),
            Self::Liveliness => (8, "liveliness"),
            Self::Reliability => (11, "reliability"),
            Self::DestinationOrder => (12, "destination order"),
            Self::Representation => (23, "data representation"),
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id_and_name().1)
    }
}

/// One reason why a writer and a reader do not match.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The policy.
    pub policy: Policy,
    /// The writer's value, as text.
    pub offered: String,
    /// The reader's value, as text.
    pub requested: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: the writer offers {}, the reader requests {}", self.policy, self.offered, self.requested)
    }
}

impl Qos {
    /// Every policy on which a writer with this QoS fails a reader with `requested`. They match if there is none.
    ///
    /// Partitions are no part of this: endpoints that [share none](Self::shares_partition) simply do not meet.
    pub fn mismatches(&self, requested: &Qos) -> Vec<Mismatch> {
        let (writer, reader) = (self, requested);
        let mut found = Vec::new();
        let mut require = |policy, satisfied: bool, show: fn(&Qos) -> String| {
            if !satisfied {
                found.push(Mismatch { policy, offered: show(writer), requested: show(reader) });
            }
        };
        require(Policy::Reliability, writer.reliability >= reader.reliability, |qos| format!("{:?}", qos.reliability));
        require(Policy::Durability, writer.durability >= reader.durability, |qos| format!("{:?}", qos.durability));
        require(Policy::Deadline, at_most(writer.deadline, reader.deadline), |qos| show_duration(qos.deadline));
        require(Policy::LatencyBudget, at_most(writer.latency_budget, reader.latency_budget), |qos| {
            show_duration(qos.latency_budget)
        });
        require(
            Policy::Liveliness,
            writer.liveliness >= reader.liveliness && at_most(writer.lease_duration, reader.lease_duration),
            |qos| format!("{:?} (lease {})", qos.liveliness, show_duration(qos.lease_duration)),
        );
        require(Policy::Ownership, writer.ownership == reader.ownership, |qos| format!("{:?}", qos.ownership));
        require(Policy::DestinationOrder, writer.destination_order >= reader.destination_order, |qos| {
            format!("{:?}", qos.destination_order)
        });
        require(Policy::Presentation, writer.presentation.satisfies(reader.presentation), |qos| {
            qos.presentation.show()
        });
        require(Policy::Representation, is_readable(writer, reader), |qos| {
            show_representations(qos.representations.as_deref().unwrap_or_default())
        });
        found
    }
}

/// Peers round to the wire's 2^-32 s in different ways, so equal durations can arrive a nanosecond apart.
fn at_most(offered: Duration, requested: Duration) -> bool {
    offered.saturating_sub(requested) <= Duration::from_nanos(1)
}

fn is_readable(writer: &Qos, reader: &Qos) -> bool {
    match (&writer.representations, &reader.representations) {
        (Some(written), Some(accepted)) => written.first().is_some_and(|first| accepted.contains(first)),
        _ => true,
    }
}

impl Presentation {
    fn satisfies(self, requested: Self) -> bool {
        self.scope >= requested.scope && self.coherent >= requested.coherent && self.ordered >= requested.ordered
    }

    fn show(self) -> String {
        let access = match (self.coherent, self.ordered) {
            (true, true) => "coherent and ordered",
            (true, false) => "coherent",
            (false, true) => "ordered",
            (false, false) => "plain",
        };
        format!("{access} access at {:?} scope", self.scope)
    }
}

fn show_duration(duration: Duration) -> String {
    if duration == Duration::MAX { "infinite".into() } else { format!("{duration:?}") }
}

fn show_representations(representations: &[Representation]) -> String {
    if representations.is_empty() {
        return "an unknown representation".into();
    }
    representations.iter().map(|known| format!("{known:?}").to_uppercase()).collect::<Vec<_>>().join(" or ")
}
