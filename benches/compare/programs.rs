//! Whole programs as their users run them: the `spindle` command, the `listener` example and Cyclone DDS's `ddsperf`.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::contract::{Job, Route};
use crate::support::Process;
use crate::turn::DISCOVERY_PATIENCE;

fn with_words(program: &str, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split(' '));
    command
}

pub fn spindle(words: &str) -> Command {
    with_words(env!("CARGO_BIN_EXE_spindle"), words)
}

/// It prints a line for each message of the [`talker`].
pub fn listener() -> PathBuf {
    PathBuf::from(env!("CARGO_BIN_EXE_spindle")).with_file_name("examples/listener")
}

pub fn talker() -> Command {
    spindle("topic pub --rate 1000 /chatter std_msgs/msg/String")
}

/// The µs of processor time that `program` takes to hear a message of the [`talker`] and print its line.
pub fn cpu_per_line(mut program: Command) -> f64 {
    const LINES: u32 = 100;
    let (_talker, program) = (Process::start(&mut talker()), Process::start(program.stderr(Stdio::null())));
    let cpu_after_lines = || {
        (0..LINES).for_each(|_| drop(program.line(Instant::now() + DISCOVERY_PATIENCE).unwrap()));
        program.cpu_micros()
    };
    let when_warm = cpu_after_lines();
    (cpu_after_lines() - when_warm) / f64::from(LINES)
}

/// The round trip that `spindle perf` reports. It begins a tenth of a second after the match.
pub fn spindle_perf(job: &Job) -> f64 {
    let transport = if job.route == Route::Host { "auto" } else { "udp" };
    let perf = |role: &str| Process::start(&mut spindle(&format!("perf --json --transport {transport} {role}")));
    let _pong = perf("pong");
    let output = perf(&format!("ping --size {} --seconds {}", job.size, 0.1 + job.millis as f64 / 1e3)).output();
    serde_json::from_str::<serde_json::Value>(output.last().unwrap()).unwrap()["rtt_p50_us"].as_f64().unwrap()
}

/// The number after `label` in the last report of `reporter`. It reports once a second, and the first report can
/// include its start.
pub fn ddsperf(partner: &str, reporter: &str, label: &str) -> f64 {
    let start = |seconds, mode| Process::start(&mut with_words("ddsperf", &format!("-D {seconds} {mode}")));
    let _partner = start(10.0, partner);
    let report = start(2.1, reporter).output().into_iter().rfind(|line| line.contains(label)).unwrap();
    report.split_whitespace().skip_while(|word| *word != label).nth(1).unwrap().trim_end_matches("us").parse().unwrap()
}
