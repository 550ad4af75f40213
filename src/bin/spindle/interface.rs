//! `spindle interface`: the types that are bundled, installed or in given folders.

use std::io::{self, Write};
use std::path::PathBuf;

use spindle::interface::Catalog;

/// List, show and hash message, service and action types
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,

    /// A folder of packages laid out as pkg/msg/Name.msg, searched before AMENT_PREFIX_PATH and the bundled types
    #[arg(long, value_name = "DIR", global = true)]
    interfaces: Vec<PathBuf>,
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

pub fn run(arguments: Arguments) -> Result<(), Box<dyn std::error::Error>> {
    let mut catalog = Catalog::from_env();
    for path in &arguments.interfaces {
        catalog.add_path(path)?;
    }
    let text = match arguments.verb {
        Verb::List => catalog.names()?.iter().map(|name| format!("{}\n", name.escape_debug())).collect(),
        Verb::Show { name } => catalog.show(&name)?,
        Verb::Hash { name } => format!("{}\n", catalog.type_hash(&name)?),
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}
