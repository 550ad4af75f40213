//! `spindle graph`: nodes and topics, for Graphviz or Mermaid to draw.

use std::collections::{BTreeMap, BTreeSet};

use spindle::dds::Incompatibility;
use spindle::interface::Value;
use spindle::ros::{Graph, GraphEndpoint, Role};

use crate::failure::Outcome;
use crate::listing::{is_hidden, joined};
use crate::options::Options;
use crate::output::{list, object, shown};
use crate::session::Session;

/// Every node has these, so their edges would hide the rest.
const STANDARD_TOPICS: [&str; 2] = ["/rosout", "/parameter_events"];

/// Write nodes and topics as DOT or Mermaid, with mismatched edges in red
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  spindle graph | dot -Tsvg > graph.svg\n  spindle graph --format mermaid")]
pub struct Arguments {
    /// The language to write
    #[arg(long, default_value = "dot")]
    format: Format,

    /// Include /rosout, /parameter_events and hidden names
    #[arg(long, short)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

/// Names go only in labels, so that none can be taken for syntax. Vertices are known by their numbers.
#[derive(Default)]
struct Drawing {
    nodes: BTreeMap<String, usize>,
    /// Each with its types.
    topics: BTreeMap<String, (usize, String)>,
    /// By node, topic and role, each with what does not match.
    edges: BTreeMap<(String, String, Role), BTreeSet<String>>,
}

pub fn run(arguments: Arguments, options: Options) -> Outcome {
    let session = Session::open(options)?;
    let own_name = session.node.name().to_string();
    let is_shown =
        |name: &str| name != own_name && (arguments.all || !is_hidden(name) && !STANDARD_TOPICS.contains(&name));
    let drawing = Drawing::new(&session.graph()?, is_shown);
    let text = match arguments.format {
        Format::Dot => drawing.to_dot(),
        Format::Mermaid => drawing.to_mermaid(),
    };
    session.options.print(drawing.to_json(), &text)
}

fn mismatches(graph: &Graph, endpoint: &GraphEndpoint) -> Vec<String> {
    let publishes = endpoint.role == Role::Publisher;
    let others = graph.find(if publishes { Role::Subscription } else { Role::Publisher }, &endpoint.name);
    let reasons = others.filter_map(|other| {
        let (writer, reader) = if publishes { (endpoint, other) } else { (other, endpoint) };
        writer.dds.incompatibility_with(&reader.dds)
    });
    let words = reasons.flat_map(|reason| match reason {
        Incompatibility::Qos(all) => all.iter().map(|mismatch| mismatch.policy.to_string()).collect(),
        Incompatibility::TypeHash { .. } => vec!["type hash".into()],
        _ => vec!["type".into()],
    });
    words.collect()
}

impl Drawing {
    fn new(graph: &Graph, is_shown: impl Fn(&str) -> bool) -> Self {
        let (mut drawing, types) = (Self::default(), graph.topics());
        drawing.nodes.extend(graph.nodes().iter().map(ToString::to_string).filter(|it| is_shown(it)).map(|it| (it, 0)));
        for endpoint in graph.endpoints().iter().filter(|it| matches!(it.role, Role::Publisher | Role::Subscription)) {
            let node = endpoint.node.as_ref().map_or_else(|| endpoint.dds.guid.prefix.to_string(), ToString::to_string);
            if is_shown(&node) && is_shown(&endpoint.name) {
                drawing.nodes.insert(node.clone(), 0);
                drawing.topics.insert(endpoint.name.clone(), (0, joined(&types[&*endpoint.name])));
                let edge = drawing.edges.entry((node, endpoint.name.clone(), endpoint.role));
                edge.or_default().extend(mismatches(graph, endpoint));
            }
        }
        let numbers = drawing.nodes.values_mut().chain(drawing.topics.values_mut().map(|(number, _)| number));
        numbers.enumerate().for_each(|(index, number)| *number = index);
        drawing
    }

    /// Where each starts and ends, and its label if it is mismatched.
    fn arrows(&self) -> impl Iterator<Item = (usize, usize, Option<String>)> {
        self.edges.iter().map(|((node, topic, role), mismatches)| {
            let (node, topic) = (self.nodes[node], self.topics[topic].0);
            let label = mismatches.iter().cloned().reduce(|all, next| format!("{all}, {next}"));
            if *role == Role::Publisher { (node, topic, label) } else { (topic, node, label) }
        })
    }

    fn to_dot(&self) -> String {
        let quoted = |text: &str| shown(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut text =
            "digraph ros {\n  rankdir=LR;\n  node [fontname=Helvetica];\n  edge [fontname=Helvetica];\n".to_owned();
        for (name, number) in &self.nodes {
            text += &format!("  v{number} [label=\"{}\", style=filled, fillcolor=lightblue];\n", quoted(name));
        }
        for (name, (number, types)) in &self.topics {
            text += &format!("  v{number} [label=\"{}\\n{}\", shape=box];\n", quoted(name), quoted(types));
        }
        for (from, to, label) in self.arrows() {
            let mark = label.map(|label| format!(" [label=\"{label}\", color=red, fontcolor=red, style=dashed]"));
            text += &format!("  v{from} -> v{to}{};\n", mark.unwrap_or_default());
        }
        text + "}\n"
    }

    fn to_mermaid(&self) -> String {
        let escape = |it: char| match it.is_ascii_alphanumeric() || "/_, ".contains(it) {
            true => it.to_string(),
            false => format!("#{};", u32::from(it)),
        };
        let quoted = |text: &str| shown(text).chars().map(escape).collect::<String>();
        let mut text = "flowchart LR\n".to_owned();
        for (name, number) in &self.nodes {
            text += &format!("  v{number}([\"{}\"])\n", quoted(name));
        }
        for (name, (number, types)) in &self.topics {
            text += &format!("  v{number}[\"{}<br>{}\"]\n", quoted(name), quoted(types));
        }
        for (index, (from, to, label)) in self.arrows().enumerate() {
            text += &match label {
                Some(label) => format!("  v{from} -.->|\"{label}\"| v{to}\n  linkStyle {index} stroke:red,color:red\n"),
                None => format!("  v{from} --> v{to}\n"),
            };
        }
        text
    }

    fn to_json(&self) -> Value {
        let edges = self.edges.iter().map(|((node, topic, role), mismatches)| {
            let facts =
                [("node", node.clone()), ("topic", topic.clone()), ("role", format!("{role:?}").to_lowercase())];
            let facts = facts.into_iter().map(|(key, text)| (key, text.into()));
            object(facts.chain([("mismatches", list(mismatches.clone()))]))
        });
        let (nodes, topics) = (list(self.nodes.keys().cloned()), list(self.topics.keys().cloned()));
        object([("nodes", nodes), ("topics", topics), ("edges", list(edges))])
    }
}
