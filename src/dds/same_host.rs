//! How samples travel to another participant.

use std::fmt;

use super::{Guid, Participant};

/// The way that a participant's samples take to another, as [`Participant::route_to`] tells it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// It is the same participant, so they are handed over.
    InProcess,
    /// Through memory that both have mapped.
    SharedMemory,
    /// As datagrams.
    Udp {
        /// Why not through shared memory.
        reason: String,
    },
}

impl Participant {
    /// How it sends to the participant or endpoint `guid`, or `None` if it does not know that participant.
    pub fn route_to(&self, guid: Guid) -> Option<Route> {
        if guid.prefix == self.guid().prefix {
            return Some(Route::InProcess);
        }
        let is_spindle = self.core().inspect(|directory| {
            directory.discovery.peers().get(&guid.prefix).map(|peer| peer.info.spindle_version().is_some())
        });
        let stranger = if is_spindle.ok()?? { "it is on another host" } else { "it does not run Spindle" };
        let status = match self.shared().port.same_host() {
            Ok(links) => links.status(guid.prefix).unwrap_or_else(|| Err(stranger.into())),
            Err(reason) => Err(reason.into()),
        };
        Some(status.map_or_else(|reason| Route::Udp { reason }, |()| Route::SharedMemory))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InProcess => f.write_str("in process"),
            Self::SharedMemory => f.write_str("shared memory"),
            Self::Udp { reason } => write!(f, "UDP, because {reason}"),
        }
    }
}
