use std::future::pending;
use std::thread;
use std::time::{Duration, Instant};

use spindle::Error;
use spindle::executor::{Executor, Kind};
use spindle::waitset::{GuardCondition, Signal, Source, Waitable};

use super::{Gate, Inbox, PATIENCE, Trace, millis, relay, while_spinning};

/// Adds a callback that makes itself ready again.
fn add_flood(executor: &Executor) {
    let guard = GuardCondition::new();
    guard.trigger();
    executor.on(guard.clone(), move |()| guard.trigger());
}

/// Claims to be ready, and never has an item.
struct Hollow(Signal);

impl Waitable for Hollow {
    fn signal(&self) -> &Signal {
        &self.0
    }
}

impl Source for Hollow {
    type Item = ();

    fn take_one(&self) -> Option<()> {
        None
    }

    fn kind(&self) -> Kind {
        Kind::Timer
    }
}

#[test]
fn spin_once_runs_exactly_one_callback() {
    let executor = Executor::new();
    let handle = executor.on(Inbox::holding(Kind::Subscription, 2), drop);
    for calls in 1..=2 {
        assert!(executor.spin_once(Duration::ZERO).unwrap());
        assert_eq!(handle.statistics().calls, calls);
    }
    let start = Instant::now();
    assert!(!executor.spin_once(millis(5)).unwrap());
    assert!(start.elapsed() >= millis(5));
}

#[test]
fn a_source_with_nothing_to_give_neither_uses_up_a_spin_nor_prolongs_it() {
    let (executor, trace) = (Executor::new(), Trace::default());
    let hollow = Hollow(Signal::new());
    hollow.0.set(true);
    executor.on(hollow, trace.noting('h'));
    executor.on(Inbox::holding(Kind::Subscription, 1), trace.noting('s'));
    assert!(executor.spin_once(Duration::ZERO).unwrap());
    assert!(!executor.spin_once(Duration::ZERO).unwrap());
    assert_eq!((executor.spin_ready().unwrap(), trace.text().as_str()), (0, "s"));
}

#[test]
fn running_what_is_ready_gives_each_one_call_and_ends_under_a_flood() {
    let executor = Executor::new();
    add_flood(&executor);
    let late = Inbox::holding(Kind::Timer, 0);
    let late_handle = executor.on(late.clone(), drop);
    executor.on(Inbox::holding(Kind::Subscription, 5), move |item| late.post(item));
    assert_eq!((executor.spin_ready().unwrap(), late_handle.statistics().calls), (2, 0));
    assert_eq!(executor.spin_ready().unwrap(), 3);
}

#[test]
fn running_until_idle_drains_a_backlog_and_ends_under_a_flood() {
    let executor = Executor::new();
    let handle = executor.on(Inbox::holding(Kind::Subscription, 100), drop);
    executor.timer(Duration::from_secs(3600), || ());
    assert!(executor.spin_until_idle(Duration::MAX).unwrap());
    assert_eq!(handle.statistics().calls, 100);
    add_flood(&executor);
    assert!(!executor.spin_until_idle(millis(5)).unwrap());
    executor.spin_for(millis(5)).unwrap();
}

#[test]
fn a_cancel_holds_until_resume_even_if_it_comes_first() {
    for threads in [1, 4] {
        let executor = Executor::with_threads(threads).unwrap();
        let handle = executor.on(Inbox::holding(Kind::Subscription, 1), drop);
        executor.cancel();
        executor.spin().unwrap();
        executor.spin().unwrap();
        assert!(matches!(executor.spin_until(pending::<()>(), Duration::MAX), Err(Error::Cancelled)));
        assert_eq!((executor.is_stopped(), handle.statistics().calls), (true, 0));
        executor.resume();
        assert!(executor.spin_once(PATIENCE).unwrap());
    }
}

#[test]
fn a_cancel_that_races_the_start_of_a_spin_ends_it() {
    for round in 0..100 {
        let executor = Executor::with_threads(1 + round % 3).unwrap();
        while_spinning(&executor, || ());
        assert!(executor.is_stopped());
    }
}

#[test]
fn a_future_completed_by_another_thread_ends_the_spin() {
    for threads in [1, 3] {
        let (executor, inbox) = (Executor::with_threads(threads).unwrap(), Inbox::new());
        for item in 0..50 {
            thread::scope(|scope| {
                scope.spawn(|| inbox.post(item));
                assert_eq!(executor.spin_until(inbox.next_item(), Duration::MAX).unwrap(), Some(item));
            });
        }
    }
}

#[test]
fn spinning_for_a_future_times_out_under_a_flood() {
    let executor = Executor::new();
    add_flood(&executor);
    assert!(matches!(executor.spin_until(pending::<()>(), millis(5)), Err(Error::Timeout { .. })));
}

#[test]
fn a_nested_spin_fails_at_once_and_leaves_the_outer_one_running() {
    let (executor, (send, next)) = (Executor::new(), relay());
    let inner = executor.clone();
    executor.after(Duration::ZERO, move || send(inner.spin().unwrap_err().to_string()));
    let later = executor.after(millis(1), || ());
    executor.spin_until(later.finished(), PATIENCE).unwrap();
    assert!(next().contains("already spinning"));
}

#[test]
fn what_becomes_ready_while_its_group_is_busy_runs_when_the_group_is_released() {
    let executor = Executor::with_threads(3).unwrap();
    let (gate, blocker) = Gate::new();
    executor.on(Inbox::holding(Kind::Subscription, 1), blocker);
    let (inbox, guard, (send, next)) = (Inbox::new(), GuardCondition::new(), relay());
    executor.on(inbox.clone(), send.clone());
    let from_guard = send.clone();
    executor.on(guard.clone(), move |()| from_guard(2));
    while_spinning(&executor, || {
        gate.await_entry();
        inbox.post(1);
        guard.trigger();
        executor.spawn(async move { send(3) });
        gate.open();
        assert_eq!([next(), next(), next()], [1, 2, 3]);
    });
}

#[test]
fn what_becomes_ready_as_a_wait_times_out_is_not_lost() {
    let (executor, inbox) = (Executor::new(), Inbox::new());
    let (send, next) = relay();
    let handle = executor.on(inbox.clone(), send);
    thread::scope(|scope| {
        scope.spawn(|| {
            let start = Instant::now();
            while handle.statistics().calls < 500 && start.elapsed() < PATIENCE {
                executor.spin_once(Duration::from_micros(10)).unwrap();
            }
        });
        for item in 0..500 {
            inbox.post(item);
            assert_eq!(next(), item);
        }
    });
}

#[test]
fn statistics_tell_running_from_waiting() {
    let executor = Executor::new();
    let slow = executor.on(Inbox::holding(Kind::Timer, 2), |_| thread::sleep(millis(3)));
    slow.set_name("slow").set_budget(millis(1));
    let kept_waiting = executor.on(Inbox::holding(Kind::Subscription, 1), drop);
    executor.spin_until_idle(PATIENCE).unwrap();
    let statistics = slow.statistics();
    assert_eq!((statistics.calls, statistics.overruns, statistics.failures), (2, 2, 0));
    assert!(statistics.run_time >= millis(6) && (millis(3)..statistics.run_time).contains(&statistics.longest_run));
    assert!(kept_waiting.statistics().wait_time >= millis(3));
    assert_eq!(executor.statistics()[0], ("slow".into(), statistics));
}
