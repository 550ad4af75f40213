//! Whether a writer and a reader on one topic belong together.

use std::fmt;
use std::sync::Arc;

use super::{Count, EndpointInfo, Event};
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
        mismatches if mismatches.is_empty() => Verdict::Match,
        mismatches => Verdict::Incompatible(Incompatibility::Qos(mismatches)),
    }
}

impl Incompatibility {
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
            Self::Qos(mismatches) => {
                f.write_str(&mismatches.iter().map(Mismatch::to_string).collect::<Vec<_>>().join("; "))
            }
        }
    }
}
