//! Listens to a topic, to tell a publisher that is cut off from one that has nothing to say.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Severity::{Fault, Warning};
use super::{Cause, Finding, owner};
use crate::Result;
use crate::cdr::raw_codec;
use crate::dds::GuidPrefix;
use crate::qos::{Qos, Reliability};
use crate::ros::{Graph, IntoTopic, Node, Role};

const CHECK_PERIOD: Duration = Duration::from_millis(10);

/// Passes over the publishers of `blocked` peers, whose silence is explained.
pub(super) fn watch(
    node: &Node,
    graph: &Graph,
    topic: &str,
    blocked: &[GuidPrefix],
    patience: Duration,
) -> Result<Vec<Finding>> {
    let publishers = graph.find(Role::Publisher, topic).filter(|it| !blocked.contains(&it.dds.guid.prefix));
    let publishers: Vec<_> = publishers.collect();
    let Some(first) = publishers.first() else { return Ok(Vec::new()) };
    let qos = Qos::best_available_for_writers(publishers.iter().map(|publisher| &publisher.dds.qos));
    let reliable = qos.reliability == Reliability::Reliable;
    let codec = raw_codec(&first.dds.type_name, first.type_hash());
    let subscription = node.subscription_with_codec(topic.qos(qos.keep_last(100).check_type_hash(false)), codec)?;

    let (reader, identity) = (subscription.reader(), &node.0.identity);
    let (end, mut heard) = (identity.now() + patience, BTreeSet::new());
    let silent = loop {
        heard.extend(reader.select().take_loans().map(|loan| loan.info().writer));
        let mut silent = reader.core().matched();
        silent.retain(|(writer, _)| !heard.contains(&writer.guid));
        if silent.is_empty() || identity.now() >= end {
            break silent;
        }
        node.pause_until(identity.now() + CHECK_PERIOD)?;
    };

    let findings = publishers.iter().filter_map(|publisher| {
        let (_, has_greeted) = silent.iter().find(|(writer, _)| writer.guid == publisher.dds.guid)?;
        let who = format!("{topic}: the publisher in {}", owner(publisher));
        Some(if reliable && !has_greeted {
            let problem = format!("{who} is discovered, but neither its data nor its heartbeats arrive");
            Cause::DataBlocked.finding(Fault, problem, "let UDP through the firewalls to the data ports of both sides")
        } else {
            let problem = format!("{who} sent nothing in {patience:?}");
            Cause::Silent.finding(Warning, problem, "check that its node is spinning, is active and has input")
        })
    });
    Ok(findings.collect())
}
