//! Records a topic.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Host;
use crate::Result;
use crate::cdr::Message;
use crate::dds::SampleInfo;
use crate::ros::{IntoTopic, Node};
use crate::sync::Mutex;
use crate::time::Instant;

/// A message that a [`Probe`] has heard.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recorded<T> {
    /// When it arrived, as [`Simulation::elapsed`](super::Simulation::elapsed) counts.
    pub at: Duration,
    /// The message.
    pub message: T,
    /// Who published it, and when by that host's clock.
    pub info: SampleInfo,
}

/// Records every message of a topic that reaches its host, until it is dropped or the host crashes.
pub struct Probe<T> {
    host: Host,
    node: Node,
    records: Arc<Mutex<Vec<Recorded<T>>>>,
}

impl Host {
    /// Subscribes to `topic` with its QoS, except that the history keeps everything.
    pub fn probe<T: Message>(&self, topic: impl IntoTopic) -> Result<Probe<T>> {
        let context = self.context();
        // A leading underscore hides a node from listings.
        let name = format!("_probe_{}", context.unique_id().entity.0);
        let node = context.node_builder(&name).standard_endpoints(false).build()?;
        let records = Arc::<Mutex<Vec<_>>>::default();
        let (world, recorded) = (self.world.clone(), records.clone());
        node.subscribe_with_info(topic.keep_all(), move |message, info| {
            recorded.lock().push(Recorded { at: world.now.get() - Instant::ZERO, message, info });
        })?;
        self.add(&node)?;
        Ok(Probe { host: self.clone(), node, records })
    }
}

impl<T> Probe<T> {
    /// How many messages it holds.
    pub fn len(&self) -> usize {
        self.records.lock().len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Removes and returns its records, oldest first.
    pub fn take(&self) -> Vec<Recorded<T>> {
        std::mem::take(&mut self.records.lock())
    }

    /// The longest time between two of its messages.
    pub fn longest_gap(&self) -> Duration {
        self.records.lock().windows(2).map(|pair| pair[1].at - pair[0].at).max().unwrap_or_default()
    }
}

impl<T: Clone> Probe<T> {
    /// Its messages, oldest first.
    pub fn messages(&self) -> Vec<T> {
        self.records.lock().iter().map(|record| record.message.clone()).collect()
    }

    /// Its newest message.
    pub fn last(&self) -> Option<T> {
        self.records.lock().last().map(|record| record.message.clone())
    }
}

impl<T> Drop for Probe<T> {
    fn drop(&mut self) {
        self.host.remove(&self.node);
    }
}

impl<T> fmt::Debug for Probe<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Probe").field("host", &self.host).field("len", &self.len()).finish()
    }
}
