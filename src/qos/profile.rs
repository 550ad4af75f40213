//! The starting points: ROS 2's profiles and the defaults of DDS.

use std::time::Duration;

use super::{
    DestinationOrder, Durability, History, Liveliness, Ownership, Presentation, Qos, Reliability, Representation,
    ResourceLimits,
};

impl Default for Qos {
    fn default() -> Self {
        Self::reliable()
    }
}

impl Qos {
    /// Reliable, volatile, keep-last 10: ROS 2's default profile.
    pub fn reliable() -> Self {
        Self {
            reliability: Reliability::Reliable,
            max_blocking_time: Duration::from_secs(5),
            durability: Durability::Volatile,
            history: History::KeepLast(10),
            limits: ResourceLimits::default(),
            deadline: Duration::MAX,
            latency_budget: Duration::ZERO,
            lifespan: Duration::MAX,
            liveliness: Liveliness::Automatic,
            lease_duration: Duration::MAX,
            ownership: Ownership::Shared,
            ownership_strength: 0,
            destination_order: DestinationOrder::ByReception,
            time_filter: Duration::ZERO,
            presentation: Presentation::default(),
            partitions: Vec::new(),
            autodispose: true,
            autopurge_no_writers: Duration::MAX,
            autopurge_disposed: Duration::MAX,
            representations: None,
            check_type_hash: true,
            user_data: Vec::new(),
            topic_data: Vec::new(),
            group_data: Vec::new(),
        }
    }

    /// Best effort, volatile, keep-last 10.
    pub fn best_effort() -> Self {
        Self::reliable().reliability(Reliability::BestEffort)
    }

    /// ROS 2's profile for sensor data: best effort, keep-last 5.
    pub fn sensor_data() -> Self {
        Self::best_effort().keep_last(5)
    }

    /// The last value for every late reader: reliable, transient local, keep-last 1. ROS 2 uses it for action status.
    pub fn latched() -> Self {
        Self::reliable().transient_local().keep_last(1)
    }

    /// The profile for requests and replies: ROS 2's, but keep-all, so that an acknowledged one is never overwritten.
    pub fn services() -> Self {
        Self::reliable().keep_all()
    }

    /// ROS 2's profile for parameter events: reliable, keep-last 1000.
    pub fn parameter_events() -> Self {
        Self::reliable().keep_last(1000)
    }

    /// ROS 2's profile for `/rosout`: reliable, transient local, keep-last 1000, a lifespan of 10 s.
    pub fn rosout() -> Self {
        Self::reliable().transient_local().keep_last(1000).lifespan(Duration::from_secs(10))
    }

    /// ROS 2's profile for a subscription to `/clock`: best effort, keep-last 1.
    pub fn clock() -> Self {
        Self::best_effort().keep_last(1)
    }

    /// ROS 2's "best available" for a writer: the default profile, made to satisfy all these readers.
    pub fn best_available_for_readers<'a>(readers: impl IntoIterator<Item = &'a Qos>) -> Self {
        readers.into_iter().fold(Self::reliable().transient_local(), |best, reader| Self {
            deadline: best.deadline.min(reader.deadline),
            liveliness: best.liveliness.max(reader.liveliness),
            lease_duration: best.lease_duration.min(reader.lease_duration),
            ..best
        })
    }

    /// ROS 2's "best available" for a reader: the most that all these writers offer.
    pub fn best_available_for_writers<'a>(writers: impl IntoIterator<Item = &'a Qos>) -> Self {
        let writers: Vec<&Qos> = writers.into_iter().collect();
        let offers = || writers.iter();
        Self {
            // With no writer yet, ask for the least, so that any later one matches.
            reliability: offers().map(|qos| qos.reliability).min().unwrap_or(Reliability::BestEffort),
            durability: offers()
                .map(|qos| qos.durability.min(Durability::TransientLocal))
                .min()
                .unwrap_or(Durability::Volatile),
            deadline: offers().map(|qos| qos.deadline).max().unwrap_or(Duration::MAX),
            liveliness: offers().map(|qos| qos.liveliness).min().unwrap_or(Liveliness::Automatic),
            lease_duration: offers().map(|qos| qos.lease_duration).max().unwrap_or(Duration::MAX),
            ..Self::reliable()
        }
    }

    /// What a remote writer means by the policies that it leaves out (DDS 1.4, 2.2.3; XTypes 1.3, 7.6.3.1.1).
    pub(crate) fn dds_writer_default() -> Self {
        Self::reliable()
            .keep_last(1)
            .max_blocking_time(Duration::from_millis(100))
            .representations([Representation::Xcdr1])
    }

    /// What a remote reader means by the policies that it leaves out.
    pub(crate) fn dds_reader_default() -> Self {
        Self::dds_writer_default().reliability(Reliability::BestEffort)
    }

    /// The QoS that a local writer announces, and the one representation that it writes.
    pub(crate) fn resolved_for_writer(self, type_default: Representation) -> (Self, Representation) {
        let chosen = self.representations.iter().flatten().next().copied().unwrap_or(type_default);
        (self.representations([chosen]), chosen)
    }

    /// The QoS that a local reader announces.
    pub(crate) fn resolved_for_reader(mut self) -> Self {
        self.representations.get_or_insert_with(|| vec![Representation::Xcdr1, Representation::Xcdr2]);
        self
    }
}
