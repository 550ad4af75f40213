//! Whether a writer and a reader on one topic belong together.

use std::fmt;
use std::sync::Arc;

use super::{Count, EndpointInfo, Event, type_hash};
use crate::cdr::TypeHash;
use crate::qos::Mismatch;

pub(super) enum Verdict {
    Match,
    /// They are in different partitions, which is no fault.
    Apart,
    Incompatible(Incompatibility),
}

/// Why a writer and a reader that were meant to meet cannot.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Incompatibility {
    /// Their types differ.
    Type {
        /// The writer's type, described.
        writer: String,
        /// The reader's type, described.
        reader: String,
    },
    /// Their types have one name but different definitions.
    TypeHash {
        /// The hash that the writer announces.
        writer: TypeHash,
        /// The hash that the reader announces.
        reader: TypeHash,
    },
    /// The writer does not offer what the reader requests.
    Qos(Vec<Mismatch>),
}

pub(super) fn judge(writer: &EndpointInfo, reader: &EndpointInfo) -> Verdict {
    if !writer.qos.shares_partition(&reader.qos) {
        return Verdict::Apart;
    }
    if (&writer.type_name, writer.is_keyed()) != (&reader.type_name, reader.is_keyed()) {
        let [writer, reader] = [writer, reader]
            .map(|side| format!("{:?} {} a key", side.type_name, if side.is_keyed() { "with" } else { "without" }));
        return Verdict::Incompatible(Incompatibility::Type { writer, reader });
    }
    match writer.qos.mismatches(&reader.qos) {
        mismatches if mismatches.is_empty() => type_hash::conflict(writer, reader)
            .map_or(Verdict::Match, |(writer, reader)| {
                Verdict::Incompatible(Incompatibility::TypeHash { writer, reader })
            }),
        mismatches => Verdict::Incompatible(Incompatibility::Qos(mismatches)),
    }
}

impl Incompatibility {
    /// Why `writer` and `reader`, on one topic, cannot match, unless they can or are in different partitions.
    pub(crate) fn between(writer: &EndpointInfo, reader: &EndpointInfo) -> Option<Self> {
        if let Verdict::Incompatible(reason) = judge(writer, reader) { Some(reason) } else { None }
    }

    /// The event for the endpoint that has met `peer`.
    pub(super) fn event(&self, peer: &Arc<EndpointInfo>) -> Event {
        let (count, peer) = (Count::more(1), peer.clone());
        match self {
            Self::Qos(mismatches) => Event::IncompatibleQos { count, peer, mismatches: mismatches.clone() },
            _ => Event::IncompatibleType { count, peer, reason: self.to_string() },
        }
    }
}

impl fmt::Display for Incompatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type { writer, reader } => write!(f, "the writer has type {writer}, the reader {reader}"),
            Self::TypeHash { writer, reader } => write!(
                f,
                "they define the type differently: the writer's hash is {writer}, the reader's {reader}; \
                 use one definition, or set `check_type_hash(false)` in the QoS"
            ),
            Self::Qos(mismatches) => {
                f.write_str(&mismatches.iter().map(Mismatch::to_string).collect::<Vec<_>>().join("; "))
            }
        }
    }
}
