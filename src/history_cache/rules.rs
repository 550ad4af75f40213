//! The part of a reader's QoS that its cache acts on.

use std::time::Duration;

use crate::qos::{AccessScope, DestinationOrder, History, Limits, Ownership, Qos, Reliability};

pub(super) struct Rules {
    pub depth: usize,
    pub limits: Limits,
    /// Whether the end of an instance is told by a sample without data.
    pub notices: bool,
    pub exclusive: bool,
    pub by_source: bool,
    /// Whether a collection keeps the order of arrival across instances (DDS 1.4, 2.2.2.5.3.8).
    pub ordered: bool,
    pub reliable: bool,
    pub deadline: Duration,
    pub time_filter: Duration,
    pub purge_disposed: Duration,
    pub purge_no_writers: Duration,
    /// Whether any rule needs the instances' `Timing`.
    pub timed: bool,
    /// While the cache holds fewer samples than this, no rule has a say on one more.
    pub plain_room: usize,
}

impl Rules {
    pub(super) fn new(qos: &Qos, notices: bool) -> Self {
        let by_source = qos.destination_order == DestinationOrder::BySource;
        let periods = [qos.deadline, qos.autopurge_disposed, qos.autopurge_no_writers];
        let timed = by_source || !qos.time_filter.is_zero() || periods != [Duration::MAX; 3];
        let (limits, exclusive) = (qos.limits.resolve(qos.history), qos.ownership == Ownership::Exclusive);
        let depth = match qos.history {
            History::KeepLast(depth) => depth,
            History::KeepAll => usize::MAX,
        };
        Self {
            depth,
            limits,
            notices,
            exclusive,
            by_source,
            ordered: qos.presentation.ordered && qos.presentation.scope > AccessScope::Instance,
            reliable: qos.reliability == Reliability::Reliable,
            deadline: qos.deadline,
            time_filter: qos.time_filter,
            purge_disposed: qos.autopurge_disposed,
            purge_no_writers: qos.autopurge_no_writers,
            timed,
            plain_room: if timed || exclusive { 0 } else { depth.min(limits.samples).min(limits.samples_per_instance) },
        }
    }
}
