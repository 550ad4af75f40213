//! The `spindle` command. Each verb has a file, with its `Arguments` and a `run` function.

mod generate;
mod interface;
mod perf;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Tools for Spindle and ROS 2
#[derive(Parser)]
#[command(name = "spindle", version)]
enum Command {
    Gen(generate::Arguments),
    Interface(interface::Arguments),
    Perf(perf::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Gen(arguments) => generate::run(arguments),
        Command::Interface(arguments) => interface::run(arguments),
        Command::Perf(arguments) => perf::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen enough.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
