//! A subscription that follows a topic's publishers, whatever QoS they come with.

use std::sync::Arc;

use spindle::cdr::{Codec, RawMessage, raw_codec};
use spindle::dds::Loan;
use spindle::prelude::*;
use spindle::ros::{Events, Graph, GraphEndpoint, Role};
use spindle::waitset::WaitSet;

use super::qos::Flags;
use crate::failure::{Failure, Outcome, hint};
use crate::output::{waiting_for, warn};
use crate::session::Session;

/// Room for a burst while the terminal catches up.
const DEPTH: usize = 10_000;

/// A codec that leaves the messages of `endpoint` as they are. Only a type with keys needs its definition.
pub fn serialized(session: &Session, endpoint: &GraphEndpoint) -> Outcome<Arc<dyn Codec<RawMessage>>> {
    Ok(match endpoint.dds.is_keyed() {
        true => session.options.catalog()?.message(&endpoint.type_name)?.raw_codec(),
        false => raw_codec(&endpoint.dds.type_name, endpoint.type_hash()),
    })
}

/// Waits for `topic` to have an endpoint, and gives one: a publisher, if there is any.
pub fn first_endpoint(session: &Session, topic: &str) -> Outcome<(GraphEndpoint, Graph)> {
    let first =
        |graph: &Graph| graph.find(Role::Publisher, topic).chain(graph.find(Role::Subscription, topic)).next().cloned();
    let mut graph = session.graph()?;
    if graph.find(Role::Publisher, topic).next().is_none() {
        warn(format_args!("nobody publishes {topic} yet{}", hint(topic, graph.topics().into_keys())));
    }
    loop {
        if let Some(endpoint) = first(&graph) {
            return Ok((endpoint, graph));
        }
        let appeared = || session.node.wait_for_graph(session.time_left(), |graph| first(graph).is_some());
        graph = match waiting_for(topic, appeared) {
            Err(spindle::Error::Timeout { .. }) => return Err(silence(topic)),
            outcome => outcome?,
        };
        // The type may have to be asked of its node, whose announcement can come later.
        if first(&graph).is_some_and(|endpoint| endpoint.node.is_none()) {
            graph = session.graph()?;
        }
    }
}

fn silence(topic: &str) -> Box<dyn std::error::Error> {
    Failure::NotFound(format!("no message came on {topic}; `spindle doctor {topic}` says why")).into()
}

pub struct Tap<'a> {
    session: &'a Session,
    flags: &'a Flags,
    codec: Arc<dyn Codec<RawMessage>>,
    qos: Qos,
    subscription: Subscription<RawMessage>,
    changes: Events<()>,
    watched: WaitSet,
    has_heard: bool,
    missed: u64,
}

impl<'a> Tap<'a> {
    pub fn open(
        session: &'a Session,
        topic: &str,
        codec: Arc<dyn Codec<RawMessage>>,
        flags: &'a Flags,
    ) -> Outcome<Self> {
        let (changes, qos) = (session.node.graph_changes(), adapted(session, topic, flags));
        let subscription = session.node.subscription_with_codec(topic.qos(qos.clone()), codec.clone())?;
        let watched = session.watch(&[&subscription, &changes])?;
        Ok(Self { session, flags, codec, qos, subscription, changes, watched, has_heard: false, missed: 0 })
    }

    /// The next message, or `None` once `limit` or the user's timeout has passed.
    pub fn next(&mut self, limit: Duration) -> Outcome<Option<Loan<RawMessage>>> {
        let mut limit = Some(limit);
        loop {
            if self.session.node.context().is_shut_down() {
                return Err(spindle::Error::Shutdown.into());
            }
            let reader = self.subscription.reader();
            if let Some(loan) = std::iter::from_fn(|| reader.take_loan()).find(|loan| loan.info().valid_data) {
                self.has_heard = true;
                return Ok(Some(loan));
            }
            if self.changes.take().is_some() {
                self.adapt()?;
            }
            let Some(limit) = limit.take() else { return Ok(None) };
            self.session.wait(&self.watched, limit.min(self.session.time_left()))?;
        }
    }

    /// Whether the user's timeout leaves time to go on. It is an error if it has passed in silence.
    pub fn is_open(&self) -> Outcome<bool> {
        let is_open = !self.session.time_left().is_zero();
        if is_open || self.has_heard { Ok(is_open) } else { Err(silence(self.subscription.topic())) }
    }

    /// How many messages have been missed since the last call.
    pub fn newly_missed(&mut self) -> u64 {
        let losses = self.subscription.reader().losses();
        let total = losses.lost + losses.evicted;
        total - std::mem::replace(&mut self.missed, total)
    }

    fn adapt(&mut self) -> Outcome {
        let topic = self.subscription.topic().to_owned();
        let qos = adapted(self.session, &topic, self.flags);
        // A new subscription may repeat or miss messages, so one that works is kept.
        if qos != self.qos && (!self.has_heard || !self.subscription.reader().incompatible_writers().is_empty()) {
            self.subscription =
                self.session.node.subscription_with_codec(topic.qos(qos.clone()), self.codec.clone())?;
            self.watched.attach(&self.subscription)?;
            (self.qos, self.missed) = (qos, 0);
        }
        Ok(())
    }
}

fn adapted(session: &Session, topic: &str, flags: &Flags) -> Qos {
    let graph = session.node.graph();
    let offered: Vec<_> = graph.find(Role::Publisher, topic).map(|publisher| &publisher.dds.qos).collect();
    let best = if offered.is_empty() { Qos::default() } else { Qos::best_available_for_writers(offered) };
    flags.apply(Qos::default().reliability(best.reliability).durability(best.durability).keep_last(DEPTH))
}
