//! One turn of `spindle perf` or of `ddsperf`.

use serde_json::Value;

use crate::process::Process;

/// `ddsperf` reports once a second, and the first report can include its start.
const DDSPERF_SECONDS: &str = "2.1";
const SPINDLE_SECONDS: &str = "1";
/// Ends a passive side whose partner never came.
const PASSIVE_SECONDS: &str = "10";

fn spindle(role: &str, seconds: &str, size: usize, options: &[&str]) -> Process {
    let size = size.to_string();
    Process::start(
        env!("CARGO_BIN_EXE_spindle"),
        &[&["perf", role, "--json", "--seconds", seconds, "--size", &size], options].concat(),
    )
}

fn report(process: Process) -> Value {
    serde_json::from_str(process.output().lines().last().unwrap()).unwrap()
}

pub fn spindle_round_trip(size: usize, options: &[&str]) -> f64 {
    let _pong = spindle("pong", PASSIVE_SECONDS, size, options);
    report(spindle("ping", SPINDLE_SECONDS, size, options))["rtt_p50_us"].as_f64().unwrap()
}

pub fn spindle_throughput(size: usize, options: &[&str]) -> f64 {
    let subscriber = spindle("sub", PASSIVE_SECONDS, size, options);
    let (sent, received) = (report(spindle("pub", SPINDLE_SECONDS, size, options)), report(subscriber));
    assert_eq!((&received["received"], &received["lost"]), (&sent["published"], &Value::from(0)));
    received["msgs_per_s"].as_f64().unwrap()
}

/// The number that follows the word `label` in the last report that has it.
fn figure_after(label: &str, unit: &str, process: Process) -> f64 {
    let output = process.output();
    let words: Vec<_> = output.lines().rfind(|line| line.contains(label)).expect(&output).split_whitespace().collect();
    words[words.iter().position(|word| *word == label).unwrap() + 1].trim_end_matches(unit).parse().unwrap()
}

pub fn ddsperf_round_trip(size: usize) -> f64 {
    let _pong = Process::start("ddsperf", &["-D", PASSIVE_SECONDS, "pong", "waitset"]);
    let ping = Process::start("ddsperf", &["-D", DDSPERF_SECONDS, "ping", "size", &size.to_string(), "waitset"]);
    // It prints half the round trip.
    2.0 * figure_after("50%", "us", ping)
}

pub fn ddsperf_throughput(size: usize) -> f64 {
    let _publisher = Process::start("ddsperf", &["-D", PASSIVE_SECONDS, "pub", "size", &size.to_string()]);
    1e3 * figure_after("rate", "", Process::start("ddsperf", &["-D", DDSPERF_SECONDS, "sub"]))
}
