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
        let stranger = self.core().inspect(|directory| {
            let peer = directory.discovery.peers().get(&guid.prefix)?;
            Some(match (peer.info.spindle_version(), peer.neighbour_address()) {
                (None, _) => "it does not run Spindle",
                (_, None) => "it is on another host",
                _ => "the two have no topic in common yet",
            })
        });
        let stranger = stranger.ok()??;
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
