//! The communication statuses of writers and readers (DDS 1.4, 2.2.4.1).

mod board;
mod condition;

use std::fmt;
use std::ops::BitOr;
use std::sync::Arc;

pub(super) use board::Board;
pub use condition::StatusCondition;

use super::{EndpointInfo, Guid, Limit};
use crate::cdr::KeyHash;
use crate::qos::Mismatch;

/// A kind of [`Event`]. Join several with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// A peer was matched, or has gone.
    Matched,
    /// A peer's QoS does not fit.
    IncompatibleQos,
    /// A peer has another type on the same topic.
    IncompatibleType,
    /// An instance went a whole deadline period without a sample.
    DeadlineMissed,
    /// Writer: it let its lease run out.
    LivelinessLost,
    /// Reader: a writer came alive, or ceased to be.
    LivelinessChanged,
    /// Reader: samples will never arrive.
    SampleLost,
    /// Reader: a resource limit kept a sample out.
    SampleRejected,
    /// Reader: samples have arrived since the last read or take, whatever earlier ones are still there.
    DataAvailable,
}

impl Status {
    const ALL: [Self; 9] = [
        Self::Matched,
        Self::IncompatibleQos,
        Self::IncompatibleType,
        Self::DeadlineMissed,
        Self::LivelinessLost,
        Self::LivelinessChanged,
        Self::SampleLost,
        Self::SampleRejected,
        Self::DataAvailable,
    ];
}

/// A set of [`Status`] kinds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct StatusMask(u16);

impl StatusMask {
    /// No status.
    pub const NONE: Self = Self(0);
    /// Every status.
    pub const ALL: Self = Self((1 << Status::ALL.len()) - 1);

    /// Whether `status` is in the set.
    pub fn contains(self, status: Status) -> bool {
        self | status == self
    }

    /// The set less `status`.
    #[must_use]
    pub fn without(self, status: Status) -> Self {
        Self(self.0 & !Self::from(status).0)
    }

    fn iter(self) -> impl Iterator<Item = Status> {
        Status::ALL.into_iter().filter(move |&status| self.contains(status))
    }
}

impl From<Status> for StatusMask {
    fn from(status: Status) -> Self {
        Self(1 << status as u8)
    }
}

impl<M: Into<StatusMask>> BitOr<M> for StatusMask {
    type Output = Self;

    fn bitor(self, other: M) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<M: Into<StatusMask>> BitOr<M> for Status {
    type Output = StatusMask;

    fn bitor(self, other: M) -> StatusMask {
        StatusMask::from(self) | other
    }
}

impl fmt::Debug for StatusMask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// How often something has happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// Since the writer or reader was made.
    pub total: u64,
    /// Since this condition last reported the status.
    pub change: u64,
}

/// How many there are of something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// Now.
    pub current: usize,
    /// Since this condition last reported the status.
    pub change: isize,
}

impl Count {
    pub(super) fn more(change: u64) -> Self {
        Self { total: 0, change }
    }
}

impl Level {
    pub(super) fn moved(change: isize) -> Self {
        Self { current: 0, change }
    }
}

/// The value of a [`Status`] of the same name. Changes merge until they are taken; the details are of the latest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A peer was matched, or has gone.
    #[non_exhaustive]
    Matched {
        /// The matches ever made.
        count: Count,
        /// The matches that stand.
        peers: Level,
        /// The writer or reader that came or went.
        peer: Guid,
    },
    /// A peer's QoS does not fit.
    #[non_exhaustive]
    IncompatibleQos {
        /// Such peers.
        count: Count,
        /// The writer or reader.
        peer: Arc<EndpointInfo>,
        /// Each policy that does not fit, with both values. Never empty.
        mismatches: Vec<Mismatch>,
    },
    /// A peer has another type on the same topic.
    #[non_exhaustive]
    IncompatibleType {
        /// Such peers.
        count: Count,
        /// The writer or reader.
        peer: Arc<EndpointInfo>,
        /// How the types differ.
        reason: String,
    },
    /// An instance went a whole deadline period without a sample.
    #[non_exhaustive]
    DeadlineMissed {
        /// Silent periods, over all instances.
        count: Count,
        /// The instance.
        instance: KeyHash,
    },
    /// The writer let its lease run out.
    #[non_exhaustive]
    LivelinessLost {
        /// The times that it did.
        count: Count,
    },
    /// A matched writer came alive, or ceased to be.
    #[non_exhaustive]
    LivelinessChanged {
        /// The matched writers that are alive.
        alive: Level,
        /// The matched writers whose leases have run out.
        not_alive: Level,
        /// The writer.
        writer: Guid,
    },
    /// Samples will never arrive.
    #[non_exhaustive]
    SampleLost {
        /// Such samples.
        count: Count,
    },
    /// A resource limit kept a sample out. A reliable reader takes it in later, if taking can make room for it.
    #[non_exhaustive]
    SampleRejected {
        /// Such samples.
        count: Count,
        /// The limit.
        limit: Limit,
        /// The sample's instance.
        instance: KeyHash,
    },
    /// Samples have arrived.
    DataAvailable,
}

impl Event {
    /// Its kind.
    pub fn status(&self) -> Status {
        match self {
            Self::Matched { .. } => Status::Matched,
            Self::IncompatibleQos { .. } => Status::IncompatibleQos,
            Self::IncompatibleType { .. } => Status::IncompatibleType,
            Self::DeadlineMissed { .. } => Status::DeadlineMissed,
            Self::LivelinessLost { .. } => Status::LivelinessLost,
            Self::LivelinessChanged { .. } => Status::LivelinessChanged,
            Self::SampleLost { .. } => Status::SampleLost,
            Self::SampleRejected { .. } => Status::SampleRejected,
            Self::DataAvailable => Status::DataAvailable,
        }
    }

    pub(super) fn match_changed(peer: Guid, joined: bool) -> Self {
        Self::Matched { count: Count::more(joined.into()), peers: Level::moved(if joined { 1 } else { -1 }), peer }
    }

    fn numbers(&mut self) -> (Option<&mut Count>, [Option<&mut Level>; 2]) {
        match self {
            Self::Matched { count, peers, .. } => (Some(count), [Some(peers), None]),
            Self::LivelinessChanged { alive, not_alive, .. } => (None, [Some(alive), Some(not_alive)]),
            Self::IncompatibleQos { count, .. }
            | Self::IncompatibleType { count, .. }
            | Self::DeadlineMissed { count, .. }
            | Self::LivelinessLost { count }
            | Self::SampleLost { count }
            | Self::SampleRejected { count, .. } => (Some(count), [None, None]),
            Self::DataAvailable => (None, [None, None]),
        }
    }
}
