//! Runs Spindle, Cyclone DDS's `ddsperf` and bare sockets in turn on the same work, and prints the ratios.
//!
//! `cargo bench --features cli --bench compare [-- TABLE...]` needs `ddsperf`, `nft`, `ip` and `unshare`.
//! It moves itself into a network namespace that has only loopback.

mod bare;
mod bare_shared;
mod contenders;
mod loss;
mod process;
mod same_host;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The machine's speed drifts, so the contenders alternate and each cell is the median of this many turns.
const TURNS: usize = 3;
const INSIDE_NAMESPACE: &str = "SPINDLE_COMPARE_INSIDE";
const TABLES: [(&str, fn()); 6] = [
    ("round-trip", round_trips),
    ("throughput", throughput),
    ("loss", loss::table),
    ("same-host-round-trip", same_host::round_trips),
    ("same-host-large", same_host::large_messages),
    ("same-host-throughput", same_host::throughput),
];

fn main() {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if env::var_os(INSIDE_NAMESPACE).is_none() {
        let prepare = r#"ip link set lo up multicast on && ip route add 224.0.0.0/4 dev lo && exec "$@""#;
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--net", "sh", "-c", prepare, "sh"]).arg(env::current_exe().unwrap());
        panic!("cannot run unshare: {}", unshare.args(arguments).env(INSIDE_NAMESPACE, "1").exec());
    }
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [bare::ECHO] => bare::echo(),
        [bare_shared::ECHO, descriptor, size] => bare_shared::echo(descriptor, size.parse().unwrap()),
        [loss::RECEIVE, count] => loss::receive(count.parse().unwrap()),
        ref wanted => {
            let names = TABLES.map(|(name, _)| name);
            assert!(wanted.iter().all(|name| names.contains(name)), "the tables are {names:?}");
            TABLES.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)).for_each(|(_, table)| table());
        }
    }
}

fn round_trips() {
    println!("\nRound trip over UDP, p50 in µs\n");
    println!("| Size | Spindle | ddsperf | Bare UDP | Spindle / ddsperf | Spindle / bare |\n|---|---|---|---|---|---|");
    for size in [64, 64 << 10, 1 << 20] {
        let [ours, theirs, bare] = medians(|| {
            [
                contenders::spindle_round_trip(size, &["--transport", "udp"]),
                contenders::ddsperf_round_trip(size),
                bare::round_trip(size),
            ]
        });
        println!(
            "| {} | {ours:.1} | {theirs:.1} | {bare:.1} | {:.2} | {:.2} |",
            show_size(size),
            ours / theirs,
            ours / bare
        );
    }
}

fn throughput() {
    println!("\nReliable keep-all throughput over UDP, messages per second, none lost\n");
    println!("| Size | Spindle | ddsperf | Spindle / ddsperf |\n|---|---|---|---|");
    for size in [64, 1 << 10, 1 << 20] {
        let [ours, theirs] = medians(|| {
            [contenders::spindle_throughput(size, &["--transport", "udp"]), contenders::ddsperf_throughput(size)]
        });
        println!("| {} | {ours:.0} | {theirs:.0} | {:.2} |", show_size(size), ours / theirs);
    }
}

/// The median of each contender's figure over the turns.
fn medians<const N: usize>(mut turn: impl FnMut() -> [f64; N]) -> [f64; N] {
    let turns: Vec<_> = (0..TURNS).map(|_| turn()).collect();
    std::array::from_fn(|contender| median(turns.iter().map(|figures| figures[contender]).collect()))
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn show_size(bytes: usize) -> String {
    match bytes {
        0x10_0000.. => format!("{} MiB", bytes >> 20),
        0x400.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} B"),
    }
}
