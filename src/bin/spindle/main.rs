//! The `spindle` command. Each verb has a file, with its `Arguments` and a `run` function.

mod action;
mod doctor;
mod failure;
mod generate;
mod graph;
mod interface;
mod lifecycle;
mod listing;
mod node;
mod options;
mod output;
mod param;
mod perf;
mod service;
mod session;
mod top;
mod topic;
mod types;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::failure::Outcome;
use crate::options::Options;

const EXAMPLES: &str = "Examples:
  spindle topic list -t
  spindle topic echo /odom --field pose.pose
  spindle topic pub -1 /cmd_vel geometry_msgs/msg/Twist '{linear: {x: 0.2}}'
  spindle doctor /scan

Exit codes: 0 done, 1 failed or refused, 2 bad input, 3 not found or timed out, 130 interrupted";

/// See and drive a ROS 2 system, with no ROS install
#[derive(Parser)]
#[command(name = "spindle", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    options: Options,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List, print, publish and measure topics
    #[command(subcommand)]
    Topic(topic::Verb),
    /// List nodes and their endpoints
    #[command(subcommand)]
    Node(node::Verb),
    /// List and call services
    #[command(subcommand)]
    Service(service::Verb),
    /// Read and set the parameters of nodes
    #[command(subcommand)]
    Param(param::Verb),
    /// List actions and send goals
    #[command(subcommand)]
    Action(action::Verb),
    /// Read and change the state of managed nodes
    #[command(subcommand)]
    Lifecycle(lifecycle::Verb),
    Doctor(doctor::Arguments),
    Graph(graph::Arguments),
    Top(top::Arguments),
    Interface(interface::Arguments),
    Gen(generate::Arguments),
    Perf(perf::Arguments),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(spindle completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let Arguments { command, options } = Arguments::parse();
    failure::report(match command {
        Command::Topic(verb) => topic::run(verb, options),
        Command::Node(verb) => node::run(verb, options),
        Command::Service(verb) => service::run(verb, options),
        Command::Param(verb) => param::run(verb, options),
        Command::Action(verb) => action::run(verb, options),
        Command::Lifecycle(verb) => lifecycle::run(verb, options),
        Command::Doctor(arguments) => doctor::run(arguments, options),
        Command::Graph(arguments) => graph::run(arguments, options),
        Command::Top(arguments) => top::run(arguments, options),
        Command::Interface(arguments) => interface::run(arguments, &options),
        Command::Gen(arguments) => generate::run(arguments),
        Command::Perf(arguments) => perf::run(arguments, &options),
        Command::Completions { shell } => completions(shell),
    })
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "spindle", &mut script);
    output::print(&String::from_utf8(script)?)
}
