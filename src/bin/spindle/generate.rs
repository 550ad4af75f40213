//! `spindle gen`: Rust from interface definitions.

use std::io::{self, Write};
use std::path::PathBuf;

use spindle::interface::Generator;

/// Generate Rust from .msg, .srv, .action and .idl files
#[derive(clap::Args)]
pub struct Arguments {
    /// Files, or folders of packages laid out as pkg/msg/Name.msg
    #[arg(value_name = "DIR", required = true)]
    inputs: Vec<PathBuf>,

    /// The file to write, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,

    /// A folder in which to look for the types that the inputs refer to
    #[arg(long, value_name = "DIR")]
    interfaces: Vec<PathBuf>,

    /// Derive serde's Serialize and Deserialize
    #[arg(long)]
    serde: bool,
}

pub fn run(arguments: Arguments) -> Result<(), Box<dyn std::error::Error>> {
    let mut inputs = arguments.inputs.into_iter();
    let generator = Generator::new(inputs.next().expect("clap requires an input")).serde(arguments.serde);
    let generator =
        arguments.interfaces.into_iter().fold(inputs.fold(generator, Generator::input), Generator::dependencies);
    match arguments.out {
        Some(path) => generator.write(path)?,
        None => io::stdout().write_all(generator.generate()?.as_bytes())?,
    }
    Ok(())
}
