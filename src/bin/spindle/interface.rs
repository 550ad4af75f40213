//! `spindle interface`: the types that are bundled, installed or in given folders.

use crate::failure::Outcome;
use crate::options::Options;
use crate::output::lines;

/// List, show and hash message, service and action types
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print the name of every type
    List,
    /// Print a type's definition, with those of the types nested in it
    Show {
        /// A name such as std_msgs/msg/String
        #[arg(value_name = "TYPE")]
        name: String,
    },
    /// Print a type's RIHS01 hash
    Hash {
        /// A name such as std_msgs/msg/String
        #[arg(value_name = "TYPE")]
        name: String,
    },
}

pub fn run(arguments: Arguments, options: &Options) -> Outcome {
    let mut catalog = options.catalog()?;
    match arguments.verb {
        Verb::List => catalog.names().map(|names| options.print(names.clone(), &lines("", names))),
        Verb::Show { name } => catalog.show(&name).map(|text| options.print(text.as_str(), &text)),
        Verb::Hash { name } => catalog.type_hash(&name).map(|hash| options.print(hash.to_string(), &lines("", [hash]))),
    }?
}
