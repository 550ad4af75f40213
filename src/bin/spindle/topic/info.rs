//! `spindle topic info`.

use spindle::interface::Value;
use spindle::ros::{GraphEndpoint, Role};

use super::qos::policies;
use crate::failure::Outcome;
use crate::listing::{TOPICS, joined, node_of};
use crate::output::{lines, list, object};
use crate::session::Session;

/// Print a topic's type, publishers and subscriptions
#[derive(clap::Args)]
pub struct Arguments {
    /// A name such as /chatter
    topic: String,

    /// Show each endpoint's node, type hash and QoS
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(session: &Session, arguments: &Arguments) -> Outcome {
    let (name, graph) = TOPICS.find(session, &arguments.topic)?;
    let (types, gap) = (TOPICS.types_of(&graph, &name), if arguments.verbose { "\n" } else { "" });
    let mut text = lines("Type: ", [joined(&types)]);
    let mut json = vec![("name", name.as_str().into()), ("types", list(types))];
    for (role, key) in [(Role::Publisher, "publishers"), (Role::Subscription, "subscriptions")] {
        text += &format!("{gap}{role:?} count: {}\n", graph.find(role, &name).count());
        text.extend(graph.find(role, &name).filter(|_| arguments.verbose).map(to_text));
        json.push((key, list(graph.find(role, &name).map(to_json))));
    }
    session.options.print(object(json), &text)
}

fn to_text(endpoint: &GraphEndpoint) -> String {
    let (node, unknown) = (endpoint.node.as_ref(), node_of(endpoint));
    let facts = [
        format!("Node name: {}", node.map_or(&*unknown, |node| node.name())),
        format!("Node namespace: {}", node.map_or(&*unknown, |node| node.namespace())),
        format!("Topic type: {}", endpoint.type_name),
        format!("Topic type hash: {}", endpoint.type_hash().map_or("none".into(), |hash| hash.to_string())),
        format!("Endpoint type: {}", format!("{:?}", endpoint.role).to_uppercase()),
        format!("GID: {}", endpoint.dds.guid),
    ];
    let qos = policies(&endpoint.dds.qos).map(|(label, _, value)| format!("{label}: {value}"));
    format!("\n{}QoS profile:\n{}", lines("", facts), lines("  ", qos))
}

fn to_json(endpoint: &GraphEndpoint) -> Value {
    object([
        ("node", endpoint.node.as_ref().map(ToString::to_string).into()),
        ("type", endpoint.type_name.as_str().into()),
        ("type_hash", endpoint.type_hash().map(|hash| hash.to_string()).into()),
        ("gid", endpoint.dds.guid.to_string().into()),
        ("qos", object(policies(&endpoint.dds.qos).map(|(_, key, value)| (key, value.into())))),
    ])
}
