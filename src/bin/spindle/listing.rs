//! What `list` and `type` have in common for topics, services and actions.

use std::collections::{BTreeMap, BTreeSet};

use spindle::ros::{Graph, GraphEndpoint};

use crate::failure::Outcome;
use crate::output::{count, lines, list, object};
use crate::session::Session;

/// Topics, services or actions.
#[derive(Clone, Copy)]
pub struct Kind {
    noun: &'static str,
    all: fn(&Graph) -> BTreeMap<&str, BTreeSet<&str>>,
}

pub const TOPICS: Kind = Kind { noun: "topic", all: Graph::topics };
pub const SERVICES: Kind = Kind { noun: "service", all: Graph::services };
pub const ACTIONS: Kind = Kind { noun: "action", all: Graph::actions };

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Show the types too
    #[arg(long, short = 't')]
    show_types: bool,

    /// Print only how many there are
    #[arg(long, short, aliases = ["count-topics", "count-services", "count-actions"])]
    count: bool,

    /// Include hidden names, which have a part that begins with an underscore
    #[arg(long, short, aliases = ["include-hidden-topics", "include-hidden-services"])]
    all: bool,
}

pub fn is_hidden(name: &str) -> bool {
    name.contains("/_")
}

/// The full name of an endpoint's node, or what `ros2` prints for a program that is no node.
pub fn node_of(endpoint: &GraphEndpoint) -> String {
    endpoint.node.as_ref().map_or_else(|| "_CREATED_BY_BARE_DDS_APP_".into(), ToString::to_string)
}

pub fn joined(types: &BTreeSet<&str>) -> String {
    Vec::from_iter(types.iter().copied()).join(", ")
}

impl Kind {
    pub fn list(self, session: &Session, arguments: &Arguments) -> Outcome {
        let graph = session.graph()?;
        let mut found = (self.all)(&graph);
        found.retain(|name, _| arguments.all || !is_hidden(name));
        if arguments.count {
            return session.options.print(count(found.len()), &lines("", [found.len()]));
        }
        let json = found.iter().map(|(&name, types)| object([("name", name.into()), ("types", list(types.clone()))]));
        let text = found.iter().map(|(&name, types)| match arguments.show_types {
            true => format!("{name} [{}]", joined(types)),
            false => name.into(),
        });
        session.options.print(list(json), &lines("", text))
    }

    /// The full form of `name`, and a graph that has it.
    pub fn find(self, session: &Session, name: &str) -> Outcome<(String, Graph)> {
        let name = session.node.resolve_topic(name)?;
        let graph =
            session.graph_with(self.noun, &name, |graph| (self.all)(graph).into_keys().map(Into::into).collect());
        Ok((name, graph?))
    }

    pub fn types_of<'a>(self, graph: &'a Graph, name: &str) -> BTreeSet<&'a str> {
        (self.all)(graph).remove(name).unwrap_or_default()
    }

    pub fn print_type(self, session: &Session, name: &str) -> Outcome {
        let (name, graph) = self.find(session, name)?;
        let types = self.types_of(&graph, &name);
        session.options.print(list(types.clone()), &lines("", types))
    }
}
