//! Knowing when the graph is whole. No message says that everybody has been heard, but each peer says how much it has.

use std::time::Duration;

use super::Graph;
use crate::dds::Contact;
use crate::ros::Node;
use crate::time::Instant;
use crate::{Error, Result};

/// Long enough for the answers to our first two announcements.
const LISTENING_TIME: Duration = Duration::from_millis(150);
/// Peers that are slow to answer come in a trickle, so each newcomer is a reason to listen on.
const QUIET_TIME: Duration = Duration::from_millis(60);
const CHECK_PERIOD: Duration = Duration::from_millis(5);

impl Node {
    /// Blocks until peers have stopped appearing and each has sent all its endpoints and nodes, and returns that graph.
    ///
    /// After [`Error::Timeout`], [`graph`](Self::graph) has what is known and [`diagnose`](Self::diagnose) says why.
    pub fn wait_for_discovery(&self, timeout: Duration) -> Result<Graph> {
        let (identity, directory) = (&self.0.identity, &self.context().0.directory);
        let start = identity.now();
        let (mut most_heard, mut listen_until) = (0, start + LISTENING_TIME.min(timeout));
        loop {
            let (peers, now) = (identity.participant().contacts(), identity.now());
            if peers.len() > most_heard {
                (most_heard, listen_until) = (peers.len(), listen_until.max(now + QUIET_TIME));
            }
            let is_pending = |contact| matches!(contact, Contact::Heard | Contact::Answered);
            let pending = peers.iter().filter(|peer| is_pending(peer.contact)).count() + directory.awaited().len();
            let out_of_time = now - start >= timeout;
            if pending == 0 && (now >= listen_until || out_of_time) {
                return Ok(self.graph());
            }
            if out_of_time {
                let waiting_for = format!("{pending} of {} peers to describe themselves", peers.len());
                return Err(Error::Timeout { waiting_for, after: timeout });
            }
            self.pause_until(now + CHECK_PERIOD)?;
        }
    }

    /// Sleeps on the steady clock, unless the context shuts down.
    pub(in crate::ros) fn pause_until(&self, end: Instant) -> Result<()> {
        match self.0.identity.wait("", end - self.0.identity.now().min(end), |_| None) {
            Err(Error::Timeout { .. }) => Ok(()),
            other => other,
        }
    }
}
