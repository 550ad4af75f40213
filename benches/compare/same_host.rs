//! The routes that Spindle takes by default on one host.

use std::time::Instant;

use spindle::msgs::std_msgs::UInt64;
use spindle::prelude::*;

use crate::contenders::{ddsperf_round_trip, ddsperf_throughput, spindle_round_trip, spindle_throughput};
use crate::{bare_shared, medians};

fn header(title: &str) {
    println!("\n{title}\n\n| Case | Spindle | Against | Its figure | Ratio |\n|---|---|---|---|---|");
}

fn row(case: &str, ours: f64, against: &str, theirs: f64) {
    let digits = |figure: f64| if figure < 1.0 { 3 } else { usize::from(figure < 1000.0) };
    println!(
        "| {case} | {ours:.0$} | {against} | {theirs:.1$} | {2:.3} |",
        digits(ours),
        digits(theirs),
        ours / theirs
    );
}

pub fn round_trips() {
    header("Round trip on one host, p50 in µs");
    let [ours, ddsperf, futex, spinning, in_context] = medians(|| {
        let (ours, ddsperf) = (spindle_round_trip(64, &[]), ddsperf_round_trip(64));
        [
            ours,
            ddsperf,
            bare_shared::round_trip(64),
            spindle_round_trip(64, &["--busy-poll"]),
            in_one_context().unwrap(),
        ]
    });
    row("64 B", ours, "ddsperf", ddsperf);
    row("64 B", ours, "bare futex", futex);
    row("64 B, busy-poll", spinning, "bare futex", futex);
    row("Publish plus callback in one context", in_context, "bare futex", futex);
}

pub fn large_messages() {
    header("Round trip of large messages on one host, p50 in µs");
    let [small, large, copied, bare] = medians(|| {
        let [small, large] = [64, 8 << 20].map(|size| spindle_round_trip(size, &["--loan"]));
        [small, large, spindle_round_trip(1 << 20, &[]), bare_shared::round_trip(1 << 20)]
    });
    row("8 MiB by loan", large, "64 B by loan", small);
    row("1 MiB", copied, "bare copy in and out", bare);
}

pub fn throughput() {
    header("Reliable keep-all throughput on one host, messages per second, none lost");
    for (case, size) in [("64 B", 64), ("1 MiB", 1 << 20)] {
        let [ours, theirs] = medians(|| [spindle_throughput(size, &[]), ddsperf_throughput(size)]);
        row(case, ours, "ddsperf", theirs);
    }
}

/// A callback that publishes its message to itself.
fn in_one_context() -> spindle::Result<f64> {
    const CALLS: u64 = 1_000_000;
    let node = Context::builder().config(Config::default()).build()?.node("echo")?;
    let (executor, publisher) = (Executor::new(), node.publisher::<UInt64>("count")?);
    let (stop, again) = (executor.canceller(), publisher.clone());
    node.subscribe("count", move |UInt64 { data }| {
        if data == CALLS {
            stop.cancel();
        }
        again.publish(UInt64 { data: data + 1 })
    })?;
    executor.add(&node)?;
    publisher.publish(UInt64 { data: 1 })?;
    let start = Instant::now();
    executor.spin().map(|()| start.elapsed().as_secs_f64() * 1e6 / CALLS as f64)
}
