//! `spindle doctor`: a diagnosis, for people or for programs.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use heck::{ToShoutySnakeCase, ToSnakeCase};
use spindle::dds::{Reach, Statistics, SurveyedInterface, SurveyedPeer};
use spindle::interface::Value;
use spindle::ros::{Diagnosis, Graph, Role, Severity};

use crate::failure::{Failure, Outcome};
use crate::listing::node_of;
use crate::options::Options;
use crate::output::{BOLD, GREEN, RED, YELLOW, count, lines, list, object, paint, shown, table, waiting_for};
use crate::session::{DISCOVERY_PATIENCE, Session};

/// Explain why messages do not arrive
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  spindle doctor\n  spindle doctor /scan\n\nIt exits with 1 if it finds a fault.")]
pub struct Arguments {
    /// Look at this topic alone, and listen to it
    topic: Option<String>,
}

pub fn run(arguments: Arguments, options: Options) -> Outcome {
    let patience = options.timeout.unwrap_or(DISCOVERY_PATIENCE);
    let session = Session::open(options)?;
    let topic = arguments.topic.map(|topic| session.node.resolve_topic(&topic)).transpose()?;
    let diagnosis = waiting_for("peers and their data", || session.node.diagnose(topic.as_deref(), patience))?;
    let counts = session.node.context().participant().statistics();
    session.options.print(to_json(&diagnosis, counts), &to_text(&diagnosis, counts, topic.as_deref()))?;
    match diagnosis.faults().count() {
        0 => Ok(()),
        1 => Err(Failure::Failed("found 1 fault".into()).into()),
        faults => Err(Failure::Failed(format!("found {faults} faults")).into()),
    }
}

fn to_text(diagnosis: &Diagnosis, counts: Statistics, topic: Option<&str>) -> String {
    let Diagnosis { survey, graph, findings, .. } = diagnosis;
    let (range, kib) = (format!("{:?}", survey.range).to_shouty_snake_case(), survey.receive_buffer >> 10);
    let mut text = paint(BOLD, "Network");
    text += &format!("\n  domain {}, range {range}, socket buffers of {kib} KiB\n", survey.domain);
    for interface in &survey.interfaces {
        let unused = match (interface.in_use, interface.is_up) {
            (true, _) => "",
            (false, true) => ", outside the range or not chosen",
            (false, false) => ", down",
        };
        text +=
            &format!("  interface {} {}, MTU {}{unused}\n", shown(&interface.name), subnet(interface), interface.mtu);
    }
    text += &lines("  static peer ", &survey.static_peers);
    let counted = counts.iter().filter(|&(_, count)| count > 0);
    text += &lines("  counted ", counted.map(|(name, count)| format!("{}: {count}", name.replace('_', " "))));

    if !survey.peers.is_empty() {
        let row = |peer: &SurveyedPeer| {
            let nodes = Vec::from_iter(nodes_of(peer, graph)).join(" ");
            let who = if nodes.is_empty() { peer.info.guid.prefix.to_string() } else { nodes };
            [addresses_of(peer), peer.info.implementation(), peer.contact.to_string(), who]
        };
        let mut rows: Vec<_> = survey.peers.iter().map(row).collect();
        rows.sort();
        let rows = table(["ADDRESS", "DDS", "DISCOVERY", "NODES"], &rows, 0);
        text += &format!("\n{}\n{}", paint(BOLD, "Peers"), lines("  ", rows));
    }
    if let Some(topic) = topic {
        let endpoints = graph.find(Role::Publisher, topic).chain(graph.find(Role::Subscription, topic));
        let rows = Vec::from_iter(endpoints.map(|it| {
            let qos = format!("{:?}, {:?}", it.dds.qos.reliability, it.dds.qos.durability);
            [format!("{:?}", it.role), node_of(it), it.type_name.clone(), qos]
        }));
        if !rows.is_empty() {
            text +=
                &format!("\n{}\n{}", paint(BOLD, topic), lines("  ", table(["ROLE", "NODE", "TYPE", "QOS"], &rows, 0)));
        }
    }
    for finding in findings {
        let label = if finding.severity == Severity::Fault { paint(RED, "fault") } else { paint(YELLOW, "warning") };
        text += &format!("\n{label}: {}\n  {}: {}\n", shown(&finding.problem), paint(BOLD, "fix"), shown(&finding.fix));
    }
    text.extend(diagnosis.faults().next().is_none().then(|| format!("\n{}\n", paint(GREEN, "No faults found."))));
    text
}

fn to_json(Diagnosis { survey, graph, findings, .. }: &Diagnosis, counts: Statistics) -> Value {
    let word = |kind: &dyn std::fmt::Debug| Value::from(format!("{kind:?}").to_snake_case());
    let interfaces = survey.interfaces.iter().map(|it| {
        let (name, address) = (it.name.as_str().into(), subnet(it).into());
        let (up, in_use) = (it.is_up.into(), it.in_use.into());
        object([("name", name), ("address", address), ("mtu", count(it.mtu)), ("up", up), ("in_use", in_use)])
    });
    let reach = |(address, reach): &(SocketAddr, Reach)| {
        object([("address", address.to_string().into()), ("reach", word(reach))])
    };
    let peers = survey.peers.iter().map(|peer| {
        object([
            ("guid", peer.info.guid.to_string().into()),
            ("heard_from", peer.heard_from.to_string().into()),
            ("address", peer.address.map(|address| address.to_string()).into()),
            ("addresses", list(peer.addresses.iter().map(reach))),
            ("dds", peer.info.implementation().into()),
            ("discovery", word(&peer.contact)),
            ("dropped", peer.dropped.into()),
            ("nodes", list(nodes_of(peer, graph))),
        ])
    });
    let findings = findings.iter().map(|it| {
        let (problem, fix) = (it.problem.as_str().into(), it.fix.as_str().into());
        object([("severity", word(&it.severity)), ("cause", word(&it.cause)), ("problem", problem), ("fix", fix)])
    });
    object([
        ("domain", survey.domain.into()),
        ("range", word(&survey.range)),
        ("static_peers", list(survey.static_peers.iter().map(ToString::to_string))),
        ("receive_buffer", count(survey.receive_buffer)),
        ("interfaces", list(interfaces)),
        ("peers", list(peers)),
        ("statistics", object(counts.iter().map(|(name, count)| (name, count.into())))),
        ("findings", list(findings)),
    ])
}

fn subnet(interface: &SurveyedInterface) -> String {
    format!("{}/{}", interface.address, interface.prefix_len)
}

/// The address in use, and then the others.
fn addresses_of(peer: &SurveyedPeer) -> String {
    let shown = peer.address.unwrap_or(peer.heard_from);
    let others = peer.addresses.iter().filter(|(address, _)| address.ip() != shown);
    let others = Vec::from_iter(others.map(|(address, reach)| match reach {
        Reach::Silent => format!("{} silent", address.ip()),
        _ => address.ip().to_string(),
    }));
    if others.is_empty() { shown.to_string() } else { format!("{shown} (also {})", others.join(", ")) }
}

fn nodes_of(peer: &SurveyedPeer, graph: &Graph) -> BTreeSet<String> {
    let its_own = graph.endpoints().iter().filter(|endpoint| endpoint.dds.guid.prefix == peer.info.guid.prefix);
    its_own.filter_map(|endpoint| Some(endpoint.node.as_ref()?.to_string())).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use spindle::sim::Simulation;

    use super::*;

    #[test]
    fn the_text_has_the_counters_that_rose_and_the_json_has_them_all() {
        let sim = Simulation::with_seed(1);
        let diagnosis = sim.host("desk").node("desk").unwrap().diagnose(None, Duration::from_secs(1)).unwrap();
        let mut counts = Statistics::default();
        (counts.malformed, counts.out_of_range) = (1, 20);

        let text = to_text(&diagnosis, counts, None);
        let counted: Vec<_> = text.lines().filter(|line| line.contains("counted")).collect();
        assert_eq!(counted, ["  counted malformed: 1", "  counted out of range: 20"]);
        let json = to_json(&diagnosis, counts).to_json();
        assert!(json.contains(r#""statistics":{"malformed":1,"out_of_range":20,"send_errors":0,"#), "{json}");
    }
}
