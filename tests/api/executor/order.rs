use std::sync::Arc;
use std::thread;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spindle::executor::{Builder, Executor, Kind, Policy, Spawner};

use super::{Inbox, PATIENCE, Trace, millis};

/// The order of calls when every kind has two items waiting. They are added in the reverse of the default order.
fn order_of_kinds(builder: Builder) -> String {
    let (executor, trace) = (builder.build().unwrap(), Trace::default());
    let kinds = [Kind::Waitable, Kind::Client, Kind::Service, Kind::Subscription, Kind::Timer];
    for (kind, letter) in kinds.into_iter().zip("wcvst".chars()) {
        executor.on(Inbox::holding(kind, 2), trace.noting(letter));
    }
    assert!(executor.spin_until_idle(PATIENCE).unwrap());
    trace.text()
}

#[test]
fn kinds_are_scanned_from_timers_to_waitables() {
    assert_eq!(order_of_kinds(Executor::builder()), "tsvcwtsvcw");
}

#[test]
fn the_scan_order_can_be_changed() {
    assert_eq!(order_of_kinds(Executor::builder().scan_order([Kind::Service, Kind::Waitable])), "vwtscvwtsc");
}

#[test]
fn strict_priority_drains_the_higher_first() {
    assert_eq!(order_of_kinds(Executor::builder().policy(Policy::Strict)), "ttssvvccww");
}

#[test]
fn equal_callbacks_take_turns_under_strict_priority_too() {
    let (executor, trace) = (Executor::builder().policy(Policy::Strict).build().unwrap(), Trace::default());
    executor.on(Inbox::holding(Kind::Subscription, 3), trace.noting('a'));
    executor.on(Inbox::holding(Kind::Subscription, 3), trace.noting('b'));
    executor.spin_until_idle(PATIENCE).unwrap();
    assert_eq!(trace.text(), "ababab");
}

#[test]
fn an_entity_s_priority_overrides_its_group_s_which_overrides_its_kind() {
    let (executor, trace) = (Executor::new(), Trace::default());
    executor.on(Inbox::holding(Kind::Timer, 1), trace.noting('t'));
    executor.on(Inbox::holding(Kind::Waitable, 1), trace.noting('m')).set_priority(i32::MAX);
    let group = executor.reentrant_group();
    group.on(Inbox::holding(Kind::Timer, 1), trace.noting('l')).set_priority(i32::MIN);
    group.on(Inbox::holding(Kind::Waitable, 1), trace.noting('g'));
    group.set_priority(5);
    executor.spin_ready().unwrap();
    assert_eq!(trace.text(), "mgtl");
}

#[test]
fn an_urgent_callback_overtakes_those_that_were_waiting() {
    let (executor, trace) = (Executor::new(), Trace::default());
    let urgent = Inbox::holding(Kind::Timer, 0);
    executor.on(urgent.clone(), trace.noting('T'));
    let note = trace.noting('a');
    executor.on(Inbox::holding(Kind::Subscription, 1), move |item| {
        note(item);
        urgent.post(0);
    });
    executor.on(Inbox::holding(Kind::Subscription, 1), trace.noting('b'));
    executor.spin_until_idle(PATIENCE).unwrap();
    assert_eq!(trace.text(), "aTb");
}

#[test]
fn past_calls_are_forgotten_once_nothing_waits() {
    let (executor, trace) = (Executor::new(), Trace::default());
    let (high, low) = (Inbox::holding(Kind::Timer, 3), Inbox::new());
    executor.on(high.clone(), trace.noting('h'));
    executor.on(low.clone(), trace.noting('l'));
    executor.spin_until_idle(PATIENCE).unwrap();
    low.post(0);
    high.post(0);
    executor.spin_until_idle(PATIENCE).unwrap();
    assert_eq!(trace.text(), "hhhhl");
}

#[test]
fn a_group_s_order_is_the_same_on_any_number_of_threads() {
    for threads in [1, 2, 4] {
        let (executor, trace) = (Executor::with_threads(threads).unwrap(), Trace::default());
        executor.on(Inbox::holding(Kind::Subscription, 50), trace.noting('a'));
        executor.on(Inbox::holding(Kind::Subscription, 50), trace.noting('b'));
        executor.on(Inbox::holding(Kind::Timer, 50), trace.noting('t'));
        let stop = executor.canceller();
        executor.on(Inbox::holding(Kind::Waitable, 50), move |item| {
            if item == 49 {
                stop.cancel();
            }
        });
        executor.spin().unwrap();
        assert_eq!(trace.text(), "tab".repeat(50), "on {threads} threads");
    }
}

#[test]
fn a_timer_that_overruns_its_period_leaves_the_rest_of_its_group_their_turns() {
    for threads in [1, 2, 4] {
        let executor = Executor::with_threads(threads).unwrap();
        let group = executor.exclusive_group(String::new());
        let (inbox, stop) = (Inbox::new(), executor.canceller());
        group.on(inbox.clone(), |trace, _| trace.push('s'));
        let hog = group.timer(millis(10), move |trace| {
            trace.push('H');
            inbox.post(0);
            thread::sleep(millis(12));
            if trace.matches('H').count() == 10 {
                stop.cancel();
            }
        });
        group.timer(millis(10), |trace| trace.push('t'));
        executor.spin().unwrap();

        let trace = group.with_state(std::mem::take).unwrap();
        let gaps: Vec<&str> = trace.split('H').collect();
        assert!(gaps[1..10].iter().all(|gap| gap.contains('t') && gap.contains('s')), "{trace} on {threads} threads");
        assert_eq!(hog.statistics().overruns, 10);
        assert!(hog.timer().missed() > 0);
    }
}

#[test]
fn a_chain_of_new_callbacks_starves_nobody() {
    fn respawn(spawner: Spawner) {
        let next = spawner.clone();
        spawner.spawn(async move { respawn(next) });
    }
    let (executor, trace) = (Executor::new(), Trace::default());
    let favoured = executor.reentrant_group();
    favoured.set_priority(1);
    respawn(favoured.spawner());
    executor.on(Inbox::holding(Kind::Waitable, 3), trace.noting('w'));
    for _ in 0..10 {
        executor.spin_once(PATIENCE).unwrap();
    }
    assert_eq!(trace.text(), "www");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    /// Each step posts to a source or, past the last source, runs one callback.
    #[test]
    fn nothing_runs_twice_while_another_waits(
        sources in prop::collection::vec((-1..2, 0..3usize), 6),
        steps in prop::collection::vec(0..11usize, 0..200),
    ) {
        // It is stepped on this thread alone, but with two it has to keep track of which groups are busy.
        let (executor, trace) = (Executor::with_threads(2).unwrap(), Trace::default());
        let groups = [(); 3].map(|()| executor.exclusive_group(()));
        let inboxes: Vec<Arc<Inbox>> = sources.iter().zip('0'..).map(|(&(priority, group), letter)| {
            let (inbox, trace) = (Inbox::new(), trace.clone());
            groups[group].on(inbox.clone(), move |(), _| trace.note(letter)).set_priority(priority);
            inbox
        }).collect();
        let mut backlog = [0; 6];
        let mut overtaken_by = [(); 6].map(|()| Vec::new());
        for step in steps {
            if let Some(inbox) = inboxes.get(step) {
                inbox.post(0);
                backlog[step] += 1;
                continue;
            }
            let ran = executor.spin_once(millis(0)).unwrap();
            prop_assert_eq!(ran, backlog != [0; 6]);
            let Some(digit) = trace.text().pop().filter(|_| ran) else { continue };
            let called = digit.to_digit(10).unwrap() as usize;
            backlog[called] -= 1;
            overtaken_by[called].clear();
            for waiting in (0..6).filter(|&other| other != called && backlog[other] > 0) {
                prop_assert!(!overtaken_by[waiting].contains(&called), "{called} ran twice while {waiting} waited");
                overtaken_by[waiting].push(called);
            }
        }
    }

    /// The changes are made while the group is busy, so the callbacks that they affect have been put aside.
    #[test]
    fn waiting_callbacks_can_be_ranked_anew_and_removed(
        changes in prop::collection::vec((0..10usize, prop::option::weighted(0.9, -3..3)), 0..40),
    ) {
        let (executor, trace) = (Executor::with_threads(2).unwrap(), Trace::default());
        let inboxes = [(); 10].map(|()| Inbox::new());
        let handles: Vec<_> = inboxes.iter().zip('0'..).map(|(inbox, digit)| executor.on(inbox.clone(), trace.noting(digit))).collect();
        let mut expected: Vec<(usize, i32)> = (0..10).map(|index| (index, 0)).collect();
        for &(index, priority) in &changes {
            if let Some(position) = expected.iter().position(|&(other, _)| other == index) {
                expected.remove(position);
                expected.extend(priority.map(|priority| (index, priority)));
            }
        }
        expected.sort_by_key(|&(_, priority)| -priority);
        executor.after(millis(0), move || {
            inboxes.iter().for_each(|inbox| inbox.post(0));
            for (index, priority) in changes {
                match priority {
                    Some(priority) => _ = handles[index].set_priority(priority),
                    None => handles[index].remove(),
                }
            }
        });
        executor.spin_until_idle(PATIENCE).unwrap();
        prop_assert_eq!(trace.text(), expected.iter().map(|(index, _)| index.to_string()).collect::<String>());
    }
}
