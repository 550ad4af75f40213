//! Whether a writer and a reader on one topic belong together.

use std::fmt;

use super::EndpointInfo;
use crate::qos::Mismatch;

pub(super) enum Verdict {
    Match,
    /// They are in different partitions, which is no fault.
    Apart,
    Incompatible(Incompatibility),
}

/// Why a writer and a reader that were meant to meet cannot.
pub(super) enum Incompatibility {
    Type { writer: String, reader: String },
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
