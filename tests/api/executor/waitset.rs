use std::thread;
use std::time::{Duration, Instant};

use spindle::waitset::{GuardCondition, Key, Source, Timer, WaitResult, WaitSet};

use super::{Inbox, PATIENCE, millis};

fn ready_keys(waitset: &WaitSet, timeout: Duration) -> Vec<Key> {
    match waitset.wait(timeout) {
        WaitResult::Ready(ready) => ready.keys().collect(),
        WaitResult::Timeout => Vec::new(),
        WaitResult::Empty => panic!("the set is empty"),
    }
}

#[test]
fn a_wait_ends_as_empty_timeout_or_ready() {
    let (waitset, guard) = (WaitSet::new(), GuardCondition::new());
    assert!(matches!(waitset.wait(Duration::MAX), WaitResult::Empty));
    let key = waitset.attach(&guard).unwrap();
    let start = Instant::now();
    assert!(matches!(waitset.wait(millis(3)), WaitResult::Timeout));
    assert!(start.elapsed() >= millis(3));
    guard.trigger();
    assert_eq!(ready_keys(&waitset, Duration::MAX), [key]);
}

#[test]
fn readiness_lasts_until_it_is_served_and_takes_no_data() {
    let (waitset, busy, idle) = (WaitSet::new(), Inbox::new(), Inbox::new());
    busy.post(1);
    busy.post(2);
    for inbox in [&busy, &idle, &busy] {
        waitset.attach(inbox).unwrap();
    }
    for item in [1, 2] {
        assert_eq!(ready_keys(&waitset, Duration::ZERO), [Key::of(&busy)]);
        assert_eq!(ready_keys(&waitset, PATIENCE), [Key::of(&busy)]);
        assert_eq!(busy.take_one(), Some(item));
    }
    assert_eq!((ready_keys(&waitset, Duration::ZERO), waitset.len()), (vec![], 2));
}

#[test]
fn a_timer_is_ready_from_its_expiry_until_that_is_taken() {
    let (waitset, timer) = (WaitSet::new(), Timer::once(millis(1)));
    waitset.attach(&timer).unwrap();
    for _ in 0..3 {
        assert!(waitset.wait(PATIENCE).contains(&timer));
        assert!(waitset.wait(Duration::ZERO).contains(&timer));
        timer.take_one().unwrap();
        assert_eq!(ready_keys(&waitset, Duration::ZERO), []);
        timer.reset();
    }
}

#[test]
fn another_thread_can_attach_detach_and_drop_during_a_wait() {
    for _ in 0..50 {
        let (waitset, idle, late) = (WaitSet::new(), GuardCondition::new(), Timer::once(Duration::from_micros(100)));
        waitset.attach(&idle).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| waitset.attach(&late).unwrap());
            assert!(waitset.wait(Duration::MAX).contains(&late));
            assert!(waitset.detach(&late) && !waitset.detach(&late));
            scope.spawn(|| drop(idle));
            assert!(matches!(waitset.wait(Duration::MAX), WaitResult::Empty));
        });
    }
}

#[test]
fn one_trigger_wakes_every_waiter_of_every_set() {
    let (sets, guard) = ([WaitSet::new(), WaitSet::new(), WaitSet::new()], GuardCondition::new());
    thread::scope(|scope| {
        for set in sets.iter().chain(&sets) {
            set.attach(&guard).unwrap();
            scope.spawn(|| assert!(set.wait(PATIENCE).contains(&guard)));
        }
        guard.trigger();
    });
}

#[test]
fn a_full_set_refuses_until_something_leaves() {
    let (waitset, first, second) = (WaitSet::with_fixed_capacity(1), GuardCondition::new(), GuardCondition::new());
    waitset.attach(&first).unwrap();
    waitset.attach(&first).unwrap();
    assert!(waitset.attach(&second).unwrap_err().to_string().contains("full"));
    first.trigger();
    drop(first);
    waitset.attach(&second).unwrap();
    assert_eq!(ready_keys(&waitset, Duration::ZERO), []);
}

#[test]
fn a_waitable_may_outlive_its_set() {
    let (waitset, guard) = (WaitSet::new(), GuardCondition::new());
    waitset.attach(&guard).unwrap();
    guard.trigger();
    drop(waitset);
    assert!(guard.reset());
    guard.trigger();
    assert!(guard.is_triggered());
}
