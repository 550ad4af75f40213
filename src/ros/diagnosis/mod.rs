//! Why nothing arrives: the findings behind `spindle doctor`.

mod names;
mod network;
mod pairs;
mod probe;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use super::{Graph, GraphEndpoint, Node};
use crate::dds::{Contact, Survey};
use crate::{Error, Result};

/// What [`Node::diagnose`] saw, and what it made of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The interfaces, the range and the peers.
    pub survey: Survey,
    /// The graph that was examined.
    pub graph: Graph,
    /// The faults, and then the warnings.
    pub findings: Vec<Finding>,
}

impl Diagnosis {
    /// The findings that keep messages from arriving.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Fault)
    }
}

/// Something that is wrong, or may be. Names from peers are escaped in its text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Finding {
    /// Whether it is sure to do harm.
    pub severity: Severity,
    /// Its kind.
    pub cause: Cause,
    /// What was seen.
    pub problem: String,
    /// The change that ends it.
    pub fix: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.problem, self.fix)
    }
}

/// How sure a [`Finding`] is to do harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Messages do not arrive where they should.
    Fault,
    /// It may be meant, or harmless.
    Warning,
}

/// The kind of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// No other participant was heard, at all or on a static peer.
    NoPeers,
    /// A static peer's name has no address.
    UnresolvedPeer,
    /// A peer was heard, but discovery with it does not finish.
    Unreachable,
    /// Discovery works with a peer, but samples do not pass.
    DataBlocked,
    /// A publisher does not offer the QoS that a subscription requests, or they share no partition.
    QosMismatch,
    /// The two sides name different types.
    TypeMismatch,
    /// The two sides define one type differently.
    TypeHashMismatch,
    /// A topic without publishers has nearly the name of one with them.
    NearMiss,
    /// The topic has no publisher.
    NoPublisher,
    /// A publisher sent nothing while the topic was watched.
    Silent,
    /// Several nodes have one name.
    DuplicateNode,
    /// The system grants less socket buffer than large messages need.
    SmallBuffers,
    /// Datagrams were dropped.
    DroppedPackets,
}

impl Cause {
    fn finding(self, severity: Severity, problem: String, fix: impl Into<String>) -> Finding {
        Finding { severity, cause: self, problem, fix: fix.into() }
    }
}

impl Node {
    /// Looks for what keeps messages from arriving, on one topic or anywhere. Peers get `patience` to answer.
    ///
    /// Given a topic, it also subscribes to it for a moment, to see that data gets through.
    ///
    /// ```
    /// use spindle::msgs::std_msgs::Bool;
    /// use spindle::prelude::*;
    /// use spindle::ros::Cause;
    ///
    /// let node = Context::builder().build()?.node("horn")?;
    /// let _publisher = node.publisher::<Bool>("~/on".best_effort())?;
    /// let _subscription = node.subscription::<Bool>("~/on")?;
    /// let diagnosis = node.diagnose(Some("~/on"), Duration::from_millis(200))?;
    /// assert!(diagnosis.faults().any(|fault| fault.cause == Cause::QosMismatch));
    /// # Ok::<(), spindle::Error>(())
    /// ```
    pub fn diagnose(&self, topic: Option<&str>, patience: Duration) -> Result<Diagnosis> {
        let topic = topic.map(|topic| self.resolve_topic(topic)).transpose()?;
        let (graph, timed_out) = match self.wait_for_discovery(patience) {
            Err(Error::Timeout { .. }) => (self.graph(), true),
            outcome => (outcome?, false),
        };
        let (participant, topic) = (self.context().participant(), topic.as_deref());
        let (mut survey, mut blocked) = (participant.survey(), self.context().0.directory.awaited());
        if !timed_out {
            // Whoever is unfinished now has only just come.
            survey.peers.retain(|peer| matches!(peer.contact, Contact::NoAddress | Contact::Lost | Contact::Complete));
            blocked.clear();
        }
        let mut findings = network::examine(&survey, participant, &blocked, &graph);
        findings.extend(pairs::examine(&graph, topic));
        findings.extend(names::examine(&graph, topic));
        if let Some(topic) = topic {
            findings.extend(probe::watch(self, &graph, topic, &blocked, patience)?);
        }
        findings.sort();
        findings.dedup();
        Ok(Diagnosis { survey, graph, findings })
    }
}

/// An endpoint's node or, failing that, its identity.
fn owner(endpoint: &GraphEndpoint) -> String {
    endpoint.node.as_ref().map_or_else(|| endpoint.dds.guid.to_string(), escaped)
}

fn escaped(name: impl fmt::Display) -> String {
    name.to_string().escape_debug().to_string()
}
