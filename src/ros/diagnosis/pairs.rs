//! Findings about a publisher and a subscription, or a client and a server, that cannot meet.

use super::Severity::{Fault, Warning};
use super::{Cause, Finding, escaped, owner};
use crate::dds::Incompatibility;
use crate::qos::{Mismatch, Policy};
use crate::ros::{Graph, GraphEndpoint, Role};

pub(super) fn examine(graph: &Graph, topic: Option<&str>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for writer in graph.endpoints().iter().filter(|endpoint| topic.is_none_or(|topic| endpoint.name == topic)) {
        let (role, sides) = match writer.role {
            Role::Publisher => (Role::Subscription, ["publisher", "subscription"]),
            Role::Client => (Role::Server, ["client", "server"]),
            _ => continue,
        };
        findings.extend(graph.find(role, &writer.name).flat_map(|reader| judge(writer, reader, sides)));
    }
    findings
}

fn judge(writer: &GraphEndpoint, reader: &GraphEndpoint, sides: [&str; 2]) -> Vec<Finding> {
    let differ = |what: &str, ours: &str, theirs: &str| {
        let (name, [sender, receiver]) = (escaped(&writer.name), sides);
        let [writer, reader] = [writer, reader].map(owner);
        format!("{name}: {what}: the {sender} in {writer} has {ours}, the {receiver} in {reader} has {theirs}")
    };
    match writer.dds.incompatibility_with(&reader.dds) {
        None if writer.dds.qos.shares_partition(&reader.dds.qos) => Vec::new(),
        None => {
            let [ours, theirs] = [writer, reader].map(|side| format!("{:?}", side.dds.qos.partitions));
            let problem = differ("no partition is shared", &ours, &theirs);
            vec![Cause::QosMismatch.finding(Warning, problem, "give them a partition in common")]
        }
        Some(Incompatibility::Qos(mismatches)) => {
            let finding = |mismatch: &Mismatch| {
                let what = format!("{} does not match", mismatch.policy);
                let problem = differ(&what, &mismatch.offered, &mismatch.requested);
                Cause::QosMismatch.finding(Fault, problem, remedy(mismatch, sides))
            };
            mismatches.iter().map(finding).collect()
        }
        Some(Incompatibility::TypeHash { writer: ours, reader: theirs }) => {
            let what = format!("the type hashes of {} differ", escaped(&writer.type_name));
            let problem = differ(&what, &ours.to_string(), &theirs.to_string());
            vec![Cause::TypeHashMismatch.finding(Fault, problem, "build both from one definition of the type")]
        }
        Some(Incompatibility::Type { writer: ours, reader: theirs }) => {
            let by_name = [writer, reader].map(|side| escaped(&side.type_name));
            let [ours, theirs] = if by_name[0] == by_name[1] { [ours, theirs] } else { by_name };
            let problem = differ("the types differ", &ours, &theirs);
            vec![Cause::TypeMismatch.finding(Fault, problem, "use one type, or remap one side to another name")]
        }
    }
}

fn remedy(Mismatch { policy, offered, requested }: &Mismatch, [sender, receiver]: [&str; 2]) -> String {
    match policy {
        Policy::Reliability => format!("make the {sender} reliable, or the {receiver} best effort"),
        _ => format!("set the {sender}'s {policy} to {requested}, or the {receiver}'s to {offered}"),
    }
}
