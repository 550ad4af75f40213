//! How long many participants take to discover each other, and what they cost once they have.
//!
//! `cargo bench --bench fleet [-- [TABLE...] [SIZE]]` needs `unshare`, `ip`, `cc`, and Cyclone DDS with its `idlc`.
//! It moves itself into a network namespace that has only loopback.

mod member;
mod processes;
mod simulated;
#[path = "../support/mod.rs"]
mod support;

use std::env;
use std::process::Command;

/// Prints its figures for fleets of up to this size.
type Table = fn(usize);
const TABLES: [(&str, Table, usize); 3] = [
    ("start", processes::start_table, 100),
    ("idle", processes::idle_table, 100),
    ("simulated", simulated::table, 500),
];

fn main() -> spindle::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    support::isolate();
    let (numbers, words): (Vec<_>, Vec<_>) =
        arguments.iter().map(String::as_str).partition(|it| it.parse::<usize>().is_ok());
    match (&words[..], &Vec::from_iter(numbers.iter().flat_map(|number| number.parse()))[..]) {
        ([member::DDS], &[index, size]) => member::run_dds(index, size),
        ([member::ROS], &[index, size]) => member::run_ros(index, size),
        ([simulated::ROW], &[size, shares]) => simulated::row(size, shares > 0),
        (wanted, size) => {
            let names = TABLES.map(|(name, ..)| name);
            assert!(wanted.iter().all(|name| names.contains(name)), "the tables are {names:?}");
            let tables = TABLES.iter().filter(|(name, ..)| wanted.is_empty() || wanted.contains(name));
            tables.for_each(|(_, table, usual)| table(*size.first().unwrap_or(usual)));
            Ok(())
        }
    }
}

/// This program again, in a role.
fn this_program(role: &str) -> Command {
    let mut command = support::myself();
    command.arg(role);
    command
}

/// The figure after `name` in a file of `/proc` that gives sizes in KiB.
fn kib_in(path: &str, name: &str) -> f64 {
    let text = std::fs::read_to_string(path).unwrap();
    text.split_once(name).and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok()).unwrap()
}
