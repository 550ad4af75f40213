//! One entry of a writer's history: a sample, a disposal or an unregistration (RTPS 2.5, 8.2.3).

use super::Guid;
use crate::cdr::KeyHash;
use crate::payload::Payload;
use crate::time::Timestamp;

/// A change's position in its writer's history, from 1.
pub(crate) type SequenceNumber = i64;

/// What a change does to its instance. The values are the status info's bits (RTPS 2.5, 9.6.4.9).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    #[default]
    Alive = 0,
    Disposed = 1,
    Unregistered = 2,
    DisposedAndUnregistered = 3,
}

/// Names one sample of one writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SampleIdentity {
    /// The writer.
    pub guid: Guid,
    /// The sample's position in that writer's history.
    pub sequence: i64,
}

/// The inline QoS that few changes have.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Extras {
    /// The request that a reply answers, or where a request wants its reply.
    pub related: Option<SampleIdentity>,
    pub coherence: Coherence,
    /// The only readers that it is for, if it names any (RTPS 2.5, 8.7.7). It is read but never written.
    pub directed_to: Vec<Guid>,
}

/// Stands for the set of a publisher's writers.
pub(crate) type GroupDigest = [u8; 4];

/// A change's place in a coherent set, and among the changes of its publisher (RTPS 2.5, 8.7.5 and 8.7.6).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Coherence {
    /// The sequence number of its writer's first change in the set.
    pub set: Option<SequenceNumber>,
    /// The group sequence number at which the set starts.
    pub group_set: Option<SequenceNumber>,
    pub group_sequence: Option<SequenceNumber>,
    pub group_digest: Option<GroupDigest>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Change {
    pub sequence: SequenceNumber,
    pub kind: ChangeKind,
    pub source_time: Option<Timestamp>,
    /// As its writer stated it. Some peers send none, or a non-standard one.
    pub key_hash: Option<KeyHash>,
    /// The sample, or its key, or nothing.
    pub payload: Payload,
    /// Whether the payload holds only the key.
    pub key_only: bool,
    pub extras: Option<Box<Extras>>,
}

impl Change {
    #[inline]
    pub(crate) fn is_for(&self, reader: Guid) -> bool {
        self.extras.as_ref().is_none_or(|it| it.directed_to.is_empty() || it.directed_to.contains(&reader))
    }

    /// Whether it is about no instance, as when it only ends a coherent set.
    #[inline]
    pub(crate) fn is_marker(&self) -> bool {
        self.key_only && self.kind == ChangeKind::Alive && self.payload.is_empty()
    }
}
