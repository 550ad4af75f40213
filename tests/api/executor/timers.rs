use std::time::{Duration, Instant};

use spindle::executor::Executor;
use spindle::waitset::{ManualClock, Source, Timer};

use super::{PATIENCE, Trace, millis, relay, while_spinning};

const HOUR: Duration = Duration::from_secs(3600);

fn clock_at(time: u64) -> ManualClock {
    let clock = ManualClock::new();
    clock.set(millis(time));
    clock
}

#[test]
fn missed_periods_are_skipped_and_counted_and_the_phase_is_kept() {
    let (clock, executor) = (clock_at(0), Executor::new());
    let (timer, (send, next)) = (clock.periodic(millis(10)), relay());
    executor.on(timer.clone(), send);
    clock.set(millis(47));
    assert_eq!(executor.spin_ready().unwrap(), 1);
    let tick = next();
    assert_eq!((tick.late, tick.missed, timer.missed()), (millis(37), 3, 3));
    assert_eq!(executor.spin_ready().unwrap(), 0);
    assert_eq!(timer.remaining(), Some(millis(3)));
}

#[test]
fn a_steady_timer_is_never_early_and_does_not_drift() {
    let (executor, before) = (Executor::new(), Instant::now());
    let timer = Timer::periodic(millis(2));
    let created = before.elapsed();
    let handle = executor.on(timer.clone(), drop);
    for _ in 0..25 {
        assert!(executor.spin_once(PATIENCE).unwrap());
    }
    let periods = u32::try_from(handle.statistics().calls + timer.missed()).unwrap();
    let elapsed = before.elapsed();
    assert!(elapsed >= millis(2) * periods);
    let remaining = timer.remaining().unwrap();
    assert!(remaining.is_zero() || elapsed + remaining <= created + millis(2) * (periods + 1));
}

#[test]
fn resetting_one_timer_leaves_the_others_alone() {
    let (clock, executor, trace) = (clock_at(0), Executor::new(), Trace::default());
    let timers = ['a', 'b', 'c', 'd'].map(|letter| {
        let timer = clock.periodic(millis(10));
        executor.on(timer.clone(), trace.noting(letter));
        timer
    });
    clock.set(millis(5));
    timers[1].reset();
    for time in [10, 15, 20] {
        clock.set(millis(time));
        executor.spin_until_idle(PATIENCE).unwrap();
        trace.note(' ');
    }
    assert_eq!(trace.text(), "acd b acd ");
}

#[test]
fn cancel_and_reset_drop_an_expiry_that_is_pending() {
    let (clock, executor) = (clock_at(0), Executor::new());
    let timer = clock.periodic(millis(10));
    executor.on(timer.clone(), drop);
    clock.set(millis(10));
    timer.reset();
    assert!(!executor.spin_once(Duration::ZERO).unwrap());
    clock.set(millis(20));
    timer.cancel();
    assert!(!executor.spin_once(Duration::ZERO).unwrap());
    assert_eq!(timer.remaining(), None);
}

#[test]
fn a_one_shot_rearmed_from_its_callback_fires_once_each_time_on_many_threads() {
    let executor = Executor::with_threads(4).unwrap();
    let (timer, (send, next)) = (Timer::once(Duration::from_micros(50)), relay());
    let (own, calls) = (timer.clone(), std::sync::atomic::AtomicU32::new(0));
    let handle = executor.reentrant_group().on(timer.clone(), move |_| {
        if calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 199 {
            return send(());
        }
        own.cancel();
        own.reset();
    });
    while_spinning(&executor, next);
    assert_eq!((handle.statistics().calls, timer.remaining()), (200, None));
}

#[test]
fn a_change_from_another_thread_takes_effect_at_once() {
    for threads in [1, 3] {
        let executor = Executor::with_threads(threads).unwrap();
        let (timer, (send, next)) = (Timer::once(HOUR), relay());
        executor.on(timer.clone(), send);
        while_spinning(&executor, || {
            for _ in 0..20 {
                timer.set_period(HOUR);
                timer.set_period(millis(1));
                next();
            }
        });
    }
}

#[test]
fn steady_timers_fire_in_the_order_of_their_due_times_as_others_are_cancelled() {
    let executor = Executor::new();
    let group = executor.exclusive_group(Vec::new());
    let timers: Vec<Timer> = (0..200).map(|_| Timer::once(HOUR)).collect();
    for (index, timer) in timers.iter().enumerate().rev() {
        group.on(timer.clone(), move |order, _| order.push(index));
    }
    for (index, timer) in timers.iter().enumerate() {
        timer.set_period(Duration::from_micros(index as u64));
    }
    timers.iter().step_by(3).for_each(Timer::cancel);
    let expected: Vec<usize> = (0..200).filter(|index| index % 3 != 0).collect();
    for _ in &expected {
        assert!(executor.spin_once(PATIENCE).unwrap());
    }
    assert_eq!(group.with_state(std::mem::take).unwrap(), expected);
}

#[test]
fn a_delayed_call_runs_once_and_removes_itself() {
    let (executor, (send, next)) = (Executor::new(), relay());
    let handle = executor.after(millis(1), move || send(7));
    assert!(executor.spin_once(PATIENCE).unwrap());
    assert_eq!((next(), handle.is_finished(), handle.statistics().calls), (7, true, 1));
    assert!(executor.statistics().is_empty());
}

#[test]
fn extreme_periods_mean_always_and_never() {
    let executor = Executor::new();
    let (always, never) = (executor.timer(Duration::ZERO, || ()), executor.timer(Duration::MAX, || ()));
    for _ in 0..3 {
        assert_eq!(executor.spin_ready().unwrap(), 1);
    }
    assert_eq!((always.statistics().calls, always.statistics().overruns, never.statistics().calls), (3, 0, 0));
}

#[test]
fn a_driven_timer_keeps_its_remaining_time_across_a_step_back() {
    let clock = clock_at(1000);
    let timer = clock.periodic(millis(10));
    clock.set(millis(1004));
    clock.set(millis(100));
    assert_eq!((timer.take_one(), timer.remaining()), (None, Some(millis(6))));
    clock.set(millis(106));
    assert_eq!(timer.take_one().unwrap().missed, 0);
}

#[test]
fn the_first_time_that_a_clock_is_given_is_no_step() {
    let clock = ManualClock::new();
    clock.unset();
    let timer = clock.once(millis(10));
    clock.set(HOUR);
    assert_eq!((timer.take_one(), timer.remaining()), (None, Some(millis(10))));
    clock.follow_steady();
    Executor::new().spin_until(timer.next_item(), PATIENCE).unwrap().unwrap();
}
