//! `spindle node`.

use std::collections::BTreeSet;

use spindle::ros::Role;

use crate::failure::Outcome;
use crate::listing::is_hidden;
use crate::options::Options;
use crate::output::{self, lines, list, object, warn};
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print the name of every node
    List {
        /// Include hidden nodes, whose names begin with an underscore
        #[arg(long, short)]
        all: bool,
        /// Print only how many there are
        #[arg(long, short, alias = "count-nodes")]
        count: bool,
    },
    /// Print a node's topics, services and actions
    #[command(after_help = "Example:\n  spindle node info /talker")]
    Info {
        /// A name such as /talker
        node: String,
        /// Include hidden topics and services
        #[arg(long)]
        include_hidden: bool,
    },
}

const SECTIONS: [(Role, &str, &str); 6] = [
    (Role::Subscription, "Subscribers", "subscribers"),
    (Role::Publisher, "Publishers", "publishers"),
    (Role::Server, "Service Servers", "service_servers"),
    (Role::Client, "Service Clients", "service_clients"),
    (Role::ActionServer, "Action Servers", "action_servers"),
    (Role::ActionClient, "Action Clients", "action_clients"),
];

pub fn run(verb: Verb, options: Options) -> Outcome {
    let session = Session::open(options)?;
    match verb {
        Verb::List { all, count } => {
            let graph = session.graph()?;
            let others = graph.nodes().iter().filter(|&node| node != session.node.name());
            let mut names: Vec<_> = others.map(ToString::to_string).filter(|name| all || !is_hidden(name)).collect();
            names.sort();
            if names.windows(2).any(|pair| pair[0] == pair[1]) {
                warn("some nodes share a name");
            }
            if count {
                return session.options.print(output::count(names.len()), &lines("", [names.len()]));
            }
            session.options.print(names.clone(), &lines("", names))
        }
        Verb::Info { node, include_hidden } => {
            let (node, graph) = session.find_node(&node)?;
            let (mut json, mut text) = (vec![("name", node.to_string().into())], lines("", [&node]));
            for (role, heading, key) in SECTIONS {
                let own = graph.of_node(&node).filter(|it| it.role == role && (include_hidden || !is_hidden(&it.name)));
                let own: BTreeSet<_> = own.map(|it| (&*it.name, &*it.type_name)).collect();
                let entries = own.iter().map(|&(name, ty)| object([("name", name.into()), ("type", ty.into())]));
                json.push((key, list(entries)));
                text +=
                    &format!("  {heading}:\n{}", lines("    ", own.iter().map(|(name, ty)| format!("{name}: {ty}"))));
            }
            session.options.print(object(json), &text)
        }
    }
}
