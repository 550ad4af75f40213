use std::cell::Cell;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::runtime::{system, system_now};
use super::{Deadlines, lead_time};
use crate::time::Instant;

#[test]
fn the_rough_time_follows_the_real_clock() {
    let (runtime, tolerance) = (system(), Duration::from_micros(2));
    let close = (0..100_000).filter(|_| {
        let (before, estimate, after) = (system_now(), runtime.rough_now(), system_now());
        before - estimate < tolerance && estimate - after < tolerance
    });
    // A preemption at the wrong instant spoils an interval.
    assert!(close.count() > 90_000);
}

#[test]
fn sleeps_learn_to_end_on_time_and_are_seldom_early() {
    let (time, mut jitter) = (Cell::new(Instant::ZERO), fastrand::Rng::with_seed(1));
    let mut lateness = |latency: u64| {
        let deadline = time.get() + Duration::from_millis(1);
        lead_time::sleep_until(
            deadline,
            || time.get(),
            |until| {
                time.set(until + Duration::from_nanos(latency + jitter.u64(..4000)));
                false
            },
        );
        (time.get() >= deadline).then(|| time.get() - deadline)
    };
    // The machine becomes quicker, and then slower again.
    for latency in [30_000, 5_000, 20_000] {
        let settled: Vec<_> = (0..1100).map(|_| lateness(latency)).skip(100).flatten().collect();
        assert!(settled.len() > 900, "{} of 1000 were early", 1000 - settled.len());
        assert!(settled.iter().sum::<Duration>() / 1000 < Duration::from_micros(8));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn deadlines_come_out_sorted_after_any_moves_and_removals(
        changes in prop::collection::vec((0..40usize, prop::option::weighted(0.8, 0..100u64)), 0..200),
    ) {
        let (mut deadlines, mut model) = (Deadlines::default(), [None; 40]);
        for (slot, due) in changes {
            model[slot] = due.map(|due| (Instant::from_nanos(due), slot));
            match model[slot] {
                Some((due, _)) => deadlines.set(slot, due),
                None => deadlines.remove(slot),
            }
        }
        let mut expected: Vec<_> = model.into_iter().flatten().collect();
        expected.sort();
        prop_assert_eq!(std::iter::from_fn(|| deadlines.pop_due(Instant::NEVER)).collect::<Vec<_>>(), expected);
    }
}
