//! Findings about names: topics that nearly meet, and nodes that share one.

use super::Severity::{Fault, Warning};
use super::{Cause, Finding, escaped, owner};
use crate::ros::{Graph, GraphEndpoint, Role, near_miss};

pub(super) fn examine(graph: &Graph, topic: Option<&str>) -> Vec<Finding> {
    let has = |role, name: &str| graph.find(role, name).next().is_some();
    let with_role = |role| graph.endpoints().iter().filter(move |endpoint: &&GraphEndpoint| endpoint.role == role);
    let publishers: Vec<_> = with_role(Role::Publisher).collect();
    let mut findings = Vec::new();
    let mut explained = false;

    for starved in with_role(Role::Subscription).filter(|endpoint| !has(Role::Publisher, &endpoint.name)) {
        let same_type = publishers.iter().filter(|publisher| publisher.type_name == starved.type_name);
        let Some(meant) = meant_by(&starved.name, same_type.map(|publisher| &*publisher.name)) else { continue };
        if topic.is_some_and(|topic| topic != starved.name && topic != meant) {
            continue;
        }
        let asked_about = topic == Some(&starved.name);
        explained |= asked_about;
        // A publisher that others listen to may well be right, and this subscription's may not be running yet.
        let is_tool = |listener: &GraphEndpoint| listener.node.as_ref().is_some_and(|it| it.name().starts_with('_'));
        let severity = if asked_about || graph.find(Role::Subscription, meant).all(is_tool) { Fault } else { Warning };
        let (node, name, meant) = (owner(starved), escaped(&starved.name), escaped(meant));
        let problem = format!("{node} subscribes to {name}, which nobody publishes, but {meant} is published");
        let fix = format!("correct the name, or start {node} with `--ros-args -r {name}:={meant}`");
        findings.push(Cause::NearMiss.finding(severity, problem, fix));
    }

    if let Some(topic) = topic.filter(|topic| !explained && !has(Role::Publisher, topic)) {
        let problem = format!("nobody publishes {topic}");
        findings.push(match meant_by(topic, publishers.iter().map(|publisher| &*publisher.name)) {
            Some(meant) => Cause::NearMiss.finding(Fault, problem, format!("did you mean {}?", escaped(meant))),
            None => Cause::NoPublisher.finding(Fault, problem, "start its publisher, in this domain"),
        });
    }

    for namesakes in graph.nodes().chunk_by(|a, b| a == b).filter(|namesakes| namesakes.len() > 1) {
        let (count, name) = (namesakes.len(), escaped(&namesakes[0]));
        let problem = format!("{count} nodes are named {name}, so any of them may answer for its parameters");
        let fix = "stop the extra ones, or rename them with `--ros-args -r __node:=NAME`";
        findings.push(Cause::DuplicateNode.finding(if topic.is_some() { Warning } else { Fault }, problem, fix));
    }
    findings
}

/// The published name that `name` misspells, or that it is with a namespace too many or too few.
fn meant_by<'a>(name: &str, published: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    // `/camera1` and `/camera2` are two things, and no slip.
    let letters = |name: &str| name.replace(|character: char| character.is_ascii_digit(), "");
    let own_letters = letters(name);
    near_miss(name, published.clone().filter(|other| letters(other) != own_letters))
        .or_else(|| published.into_iter().find(|other| other.ends_with(name) || name.ends_with(other)))
}
