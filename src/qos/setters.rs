//! The chaining setters of [`Qos`].

use std::time::Duration;

use super::{
    AccessScope, DestinationOrder, Durability, History, Liveliness, Ownership, Presentation, Qos, Reliability,
    Representation, ResourceLimits,
};

/// Defines one setter for each listed field, under the field's name.
macro_rules! field_setters {
    ($($field:ident: $type:ty),* $(,)?) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
        #[must_use]
        pub fn $field(self, $field: $type) -> Self {
            Self { $field: $field.into(), ..self }
        }
    )*};
}

impl Qos {
    field_setters! {
        reliability: Reliability,
        max_blocking_time: Duration,
        durability: Durability,
        history: History,
        deadline: Duration,
        latency_budget: Duration,
        lifespan: Duration,
        ownership: Ownership,
        destination_order: DestinationOrder,
        time_filter: Duration,
        presentation: Presentation,
        autodispose: bool,
        autopurge_no_writers: Duration,
        autopurge_disposed: Duration,
        check_type_hash: bool,
        user_data: impl Into<Vec<u8>>,
        topic_data: impl Into<Vec<u8>>,
        group_data: impl Into<Vec<u8>>,
    }

    /// Keeps the newest `depth` samples of each instance.
    #[must_use]
    pub fn keep_last(self, depth: usize) -> Self {
        self.history(History::KeepLast(depth))
    }

    /// Keeps every sample, up to the resource limits.
    #[must_use]
    pub fn keep_all(self) -> Self {
        self.history(History::KeepAll)
    }

    /// Gives late readers the samples that are still in the writer's history.
    #[must_use]
    pub fn transient_local(self) -> Self {
        self.durability(Durability::TransientLocal)
    }

    /// Sets what shows that a writer is alive, and how long each sign of life lasts.
    #[must_use]
    pub fn liveliness(self, liveliness: Liveliness, lease_duration: Duration) -> Self {
        Self { liveliness, lease_duration, ..self }
    }

    /// Exclusive ownership, with this strength for a writer.
    #[must_use]
    pub fn exclusive(self, ownership_strength: i32) -> Self {
        Self { ownership: Ownership::Exclusive, ownership_strength, ..self }
    }

    /// Has the samples of a coherent set appear together. The scope is shared with [`ordered`](Self::ordered).
    #[must_use]
    pub fn coherent(self, scope: AccessScope) -> Self {
        Self { presentation: Presentation { scope, coherent: true, ..self.presentation }, ..self }
    }

    /// Has samples come out in the order of their writing. The scope is shared with [`coherent`](Self::coherent).
    #[must_use]
    pub fn ordered(self, scope: AccessScope) -> Self {
        Self { presentation: Presentation { scope, ordered: true, ..self.presentation }, ..self }
    }

    /// Adds a partition: a name, or a pattern with `*`, `?` or `[a-z]`.
    #[must_use]
    pub fn partition(mut self, name: impl Into<String>) -> Self {
        self.partitions.push(name.into());
        self
    }

    /// Sets the representation that a writer uses (the first), or those that a reader accepts.
    #[must_use]
    pub fn representations(self, representations: impl IntoIterator<Item = Representation>) -> Self {
        Self { representations: Some(representations.into_iter().collect()), ..self }
    }

    /// Limits the samples of all instances together.
    #[must_use]
    pub fn max_samples(self, limit: usize) -> Self {
        Self { limits: ResourceLimits { max_samples: Some(limit), ..self.limits }, ..self }
    }

    /// Limits the instances.
    #[must_use]
    pub fn max_instances(self, limit: usize) -> Self {
        Self { limits: ResourceLimits { max_instances: Some(limit), ..self.limits }, ..self }
    }

    /// Limits the samples of each instance.
    #[must_use]
    pub fn max_samples_per_instance(self, limit: usize) -> Self {
        Self { limits: ResourceLimits { max_samples_per_instance: Some(limit), ..self.limits }, ..self }
    }

    /// Limits the serialized bytes of all samples together.
    #[must_use]
    pub fn max_bytes(self, limit: usize) -> Self {
        Self { limits: ResourceLimits { max_bytes: Some(limit), ..self.limits }, ..self }
    }
}
