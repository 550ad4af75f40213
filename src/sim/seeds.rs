//! Runs one test under many seeds.

use std::ops::RangeInclusive;
use std::panic::{self, AssertUnwindSafe};
use std::{env, thread};

use super::Simulation;
use super::threads::panic_message;
use crate::Result;

const VARIABLE: &str = "SPINDLE_SEED";

/// Runs `test` in a new simulation for each of `seeds`, or for those in the variable `SPINDLE_SEED`: one, such as
/// `17`, or a range, such as `0..1000`.
///
/// # Panics
///
/// At the first seed for which `test` returns an error or panics, with that seed and the command that replays it.
///
/// ```
/// use spindle::msgs::std_msgs::Bool;
/// use spindle::prelude::*;
///
/// spindle::sim::for_seeds(0..5, |sim| {
///     let (a, b) = (sim.host("a"), sim.host("b"));
///     sim.link(&a, &b).loss(0.3);
///     let stop = a.node("button")?.publisher::<Bool>("stop".transient_local())?;
///     stop.publish(Bool { data: true })?;
///     let heard = b.probe::<Bool>("stop".transient_local())?;
///     sim.run_until(Duration::from_secs(60), || heard.len() == 1)
/// });
/// ```
#[track_caller]
pub fn for_seeds(seeds: impl IntoIterator<Item = u64>, mut test: impl FnMut(&Simulation) -> Result<()>) {
    let chosen = env::var_os(VARIABLE).unwrap_or_default();
    let chosen = match chosen.to_string_lossy().trim() {
        "" => None,
        text => {
            Some(parse(text).unwrap_or_else(|| panic!("{VARIABLE} is {text:?}; use a seed, or a range like 0..1000")))
        }
    };
    for seed in chosen.clone().into_iter().flatten().chain(seeds.into_iter().take_while(|_| chosen.is_none())) {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            let sim = Simulation::with_seed(seed);
            let outcome = test(&sim);
            // A failure that no run call has returned is the likely cause of the test's own error.
            sim.finish().and(outcome)
        }));
        let message = match outcome {
            Ok(Ok(())) => continue,
            Ok(Err(error)) => error.to_string(),
            Err(payload) => panic_message(&*payload).into(),
        };
        panic!("seed {seed} failed: {message}\nreplay it with: {VARIABLE}={seed} {}", this_command());
    }
}

fn parse(text: &str) -> Option<RangeInclusive<u64>> {
    let seeds = match text.split_once("..") {
        Some((start, end)) => start.parse().ok()?..=end.parse::<u64>().ok()?.checked_sub(1)?,
        None => text.parse().ok()?..=text.parse().ok()?,
    };
    (!seeds.is_empty()).then_some(seeds)
}

/// The test harness names each thread after its test.
fn this_command() -> String {
    match thread::current().name() {
        Some(test) if test != "main" => format!("cargo test -- --exact {test}"),
        _ => env::args_os().map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>().join(" "),
    }
}
