//! The values of the policies (DDS 1.4, 2.2.3). Where kinds are ordered, a greater one satisfies a lesser.

/// Whether lost samples are sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reliability {
    /// Each sample is sent once.
    BestEffort,
    /// A sample is repaired for as long as it is in the writer's history.
    Reliable,
}

/// Whether a reader gets the samples that were written before it matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Durability {
    /// It does not.
    Volatile,
    /// It gets what is still in the writer's history.
    TransientLocal,
    /// Matches as DDS's transient kind, and behaves as `TransientLocal`: samples do not outlive their writer.
    Transient,
    /// Matches as DDS's persistent kind, and behaves as `TransientLocal`: samples do not outlive their writer.
    Persistent,
}

/// How many samples of each instance are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum History {
    /// The newest so many. One more replaces the oldest.
    KeepLast(usize),
    /// All, up to the [`ResourceLimits`]. At a limit a reliable writer is made to wait.
    KeepAll,
}

/// What shows that a writer is alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Liveliness {
    /// That its participant runs.
    Automatic,
    /// A write or an assertion anywhere in its participant.
    ManualByParticipant,
    /// A write or an assertion on the writer itself.
    ManualByTopic,
}

/// How many writers may update one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ownership {
    /// All of them.
    Shared,
    /// Only the strongest that is alive and meets its deadline.
    Exclusive,
}

/// What orders the samples that several writers write to one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DestinationOrder {
    /// Their arrival.
    ByReception,
    /// Their source times. A sample older than the instance's newest is dropped, so all readers end up agreeing.
    BySource,
}

/// How far order and coherence reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccessScope {
    /// One instance.
    #[default]
    Instance,
    /// All instances of one writer.
    Topic,
    /// All writers of one publisher.
    Group,
}

/// How changes to several instances are presented to a reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Presentation {
    /// How far the other two settings reach.
    pub scope: AccessScope,
    /// Whether the samples of a coherent set appear together or not at all.
    pub coherent: bool,
    /// Whether samples come out in the order of their writing.
    pub ordered: bool,
}

/// Bounds on an endpoint's history. `None` stands for the default named at each field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ResourceLimits {
    /// Samples in all. By default 65,536 under keep-all; under keep-last, depth and instances bound them.
    pub max_samples: Option<usize>,
    /// Instances. By default 1,048,576.
    pub max_instances: Option<usize>,
    /// Samples of one instance. By default only `max_samples` bounds them.
    pub max_samples_per_instance: Option<usize>,
    /// Serialized bytes in all; a lone sample may exceed them. By default 64 MiB under keep-all.
    pub max_bytes: Option<usize>,
}

/// [`ResourceLimits`] with the defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub samples: usize,
    pub instances: usize,
    pub samples_per_instance: usize,
    pub bytes: usize,
}

impl ResourceLimits {
    pub(crate) fn resolve(self, history: History) -> Limits {
        let (samples, bytes) = match history {
            History::KeepAll => (1 << 16, 64 << 20),
            History::KeepLast(_) => (usize::MAX, usize::MAX),
        };
        Limits {
            samples: self.max_samples.unwrap_or(samples.max(self.max_samples_per_instance.unwrap_or(0))),
            instances: self.max_instances.unwrap_or(1 << 20),
            samples_per_instance: self.max_samples_per_instance.unwrap_or(usize::MAX),
            bytes: self.max_bytes.unwrap_or(bytes),
        }
    }
}
