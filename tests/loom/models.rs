//! Checks the library's own wake-up and hand-over code under every interleaving, up to a bound on preemptions.
//!
//! The modules are compiled from `src/` unchanged: only `sync`, thread-locals and the runtime are loom's.
//! Run it with `cargo test --manifest-path tests/loom/Cargo.toml`.

#![allow(dead_code, unused_imports, unused_parens, reason = "the rest of the library is not here to use them")]

/// Loom's macro, which does not know `const` initializers.
macro_rules! thread_local {
    () => {};
    (static $name:ident: $type:ty = const $init:block $(; $($rest:tt)*)?) => {
        thread_local!(static $name: $type = ($init) $(; $($rest)*)?);
    };
    (static $name:ident: $type:ty = $init:expr $(; $($rest:tt)*)?) => {
        loom::thread_local!(static $name: $type = $init);
        thread_local!($($($rest)*)?);
    };
}

/// Stands in for the errors that `error` wraps and no model meets.
mod cdr {
    pub use std::{fmt::Error as EncodeError, io::Error as DecodeError};
}
mod console {
    pub use tracing::{error, warn};
}
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/executor/mod.rs"]
mod executor;
mod ring;
mod sync;
#[path = "../../src/time.rs"]
mod time;
#[path = "../../src/waitset/mod.rs"]
mod waitset;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use error::{Error, Result};
use executor::{ExclusiveGroup, Executor};
use loom::thread::JoinHandle;
use time::{Instant, Timestamp};
use waitset::runtime::{self, Runtime};
use waitset::{GuardCondition, Parker, Source, Timer, WaitResult, WaitSet};

/// Virtual time: a thread that sleeps until a given time moves the clock there, and one that has none must be woken.
#[derive(Clone, Default)]
struct Model(Arc<AtomicU64>);

impl Runtime for Model {
    fn now(&self) -> Instant {
        Instant::from_nanos(self.0.load(SeqCst))
    }

    fn wall_time(&self) -> Timestamp {
        Timestamp::default()
    }

    fn park(&self, parker: &Arc<Parker>, deadline: Instant) {
        if deadline == Instant::NEVER {
            parker.sleep(None);
        } else {
            self.0.fetch_max(deadline.as_nanos(), SeqCst);
        }
        parker.take_notification();
    }

    fn spawn(&self, _name: String, body: Box<dyn FnOnce() + Send>) -> std::io::Result<()> {
        thread(body);
        Ok(())
    }
}

fn thread<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread_on(runtime::current(), body)
}

fn thread_on<T: Send + 'static>(on: Arc<dyn Runtime>, body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let start = move || {
        runtime::replace_current(Some(on));
        body()
    };
    loom::thread::Builder::new().stack_size(1 << 15).spawn(start).unwrap()
}

fn check(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
    builder.check(move || thread_on(Arc::new(Model::default()), model).join().unwrap());
}

fn triggered() -> GuardCondition {
    let guard = GuardCondition::new();
    guard.trigger();
    guard
}

fn trigger_from_another_thread(guard: &GuardCondition) {
    let guard = guard.clone();
    thread(move || guard.trigger());
}

/// A callback that cancels `executor` on the last of `calls` calls.
fn countdown<T>(executor: &Executor, calls: u32) -> impl Fn(T) + Clone + Send + Sync + use<T> {
    let (left, stop) = (Arc::new(AtomicU32::new(calls)), executor.canceller());
    move |_| {
        if left.fetch_sub(1, SeqCst) == 1 {
            stop.cancel();
        }
    }
}

#[test]
fn a_trigger_that_races_attach_and_wait_is_seen() {
    check(5, || {
        let (waitset, guard) = (WaitSet::new(), GuardCondition::new());
        trigger_from_another_thread(&guard);
        waitset.attach(&guard).unwrap();
        assert!(waitset.wait(Duration::MAX).contains(&guard));
    });
}

#[test]
fn dropping_the_last_waitable_ends_a_wait() {
    check(5, || {
        let (waitset, guard) = (WaitSet::new(), GuardCondition::new());
        waitset.attach(&guard).unwrap();
        thread(move || drop(guard));
        assert!(matches!(waitset.wait(Duration::MAX), WaitResult::Empty));
    });
}

#[test]
fn what_was_written_before_a_trigger_reaches_a_callback() {
    check(4, || {
        let (executor, guard, data) = (Executor::new(), triggered(), Arc::new(sync::atomic::AtomicU32::new(0)));
        let (stop, seen) = (executor.canceller(), data.clone());
        executor.on(guard.clone(), move |()| {
            if seen.load(sync::atomic::Ordering::Relaxed) == 1 {
                stop.cancel();
            }
        });
        thread(move || {
            data.store(1, sync::atomic::Ordering::Relaxed);
            guard.trigger();
        });
        executor.spin().unwrap();
    });
}

#[test]
fn a_cancel_ends_every_thread_whenever_it_comes() {
    check(3, || {
        let executor = Executor::with_threads(2).unwrap();
        let stop = executor.canceller();
        thread(move || stop.cancel());
        executor.spin().unwrap();
    });
}

#[test]
fn an_exclusive_group_is_handed_over_and_never_shared() {
    check(2, || {
        let (executor, late) = (Executor::with_threads(2).unwrap(), GuardCondition::new());
        let (done, unguarded) = (countdown(&executor, 2), Arc::new(sync::Mutex::new(())));
        let visit = move |()| {
            let _inside = unguarded.try_lock().expect("two calls overlap");
            loom::thread::yield_now();
            done(());
        };
        executor.on(late.clone(), visit.clone());
        executor.spawn(async move { visit(()) });
        trigger_from_another_thread(&late);
        executor.spin().unwrap();
    });
}

/// Runs a callback that blocks until the one that `add_helper` adds has run, which takes the second thread.
fn blocked_until_helped(add_helper: fn(&Executor, GuardCondition)) {
    let (executor, helped) = (Executor::with_threads(2).unwrap(), GuardCondition::new());
    let (stop, waitset, start) = (executor.canceller(), WaitSet::new(), GuardCondition::new());
    waitset.attach(&helped).unwrap();
    executor.reentrant_group().on(start.clone(), move |()| {
        assert!(matches!(waitset.wait(Duration::MAX), WaitResult::Ready(_)));
        stop.cancel();
    });
    let (other, kept) = (executor.clone(), helped.clone());
    let outsider = thread(move || {
        start.trigger();
        add_helper(&other, kept);
    });
    executor.spin().unwrap();
    outsider.join().unwrap();
}

#[test]
fn a_sleeping_worker_takes_what_a_blocked_one_cannot() {
    check(2, || blocked_until_helped(|executor, helped| drop(executor.on(triggered(), move |()| helped.trigger()))));
}

#[test]
fn a_sleeping_worker_takes_over_the_timers_of_a_blocked_one() {
    check(2, || {
        blocked_until_helped(|executor, helped| drop(executor.after(Duration::from_secs(1), move || helped.trigger())));
    });
}

#[test]
fn an_expiry_runs_once() {
    check(3, || {
        let executor = Executor::with_threads(2).unwrap();
        let handle = executor.reentrant_group().on(Timer::once(Duration::from_secs(1)), countdown(&executor, 1));
        executor.spin().unwrap();
        assert_eq!(handle.statistics().calls, 1);
    });
}

#[test]
fn a_task_and_the_future_spun_for_are_woken_from_another_thread() {
    check(4, || {
        let (executor, guard) = (Executor::new(), GuardCondition::new());
        trigger_from_another_thread(&guard);
        let task = executor.spawn(async move { guard.next_item().await.unwrap() });
        executor.spin_until(task.finished(), Duration::MAX).unwrap();

        let guard = GuardCondition::new();
        trigger_from_another_thread(&guard);
        executor.spin_until(guard.next_item(), Duration::MAX).unwrap();
    });
}

#[test]
fn nothing_runs_once_a_removal_has_been_waited_for() {
    check(4, || {
        let (executor, gone) = (Executor::new(), Arc::new(sync::Mutex::new(false)));
        let (seen, stop) = (gone.clone(), executor.canceller());
        let handle = executor.on(triggered(), move |()| assert!(!*seen.lock()));
        thread(move || {
            handle.remove_and_wait(Duration::MAX).unwrap();
            *gone.lock() = true;
            stop.cancel();
        });
        executor.spin().unwrap();
    });
}

#[test]
fn a_group_that_changes_executors_loses_no_trigger() {
    check(2, || {
        let (old, new, group, guard) =
            (Executor::new(), Executor::new(), ExclusiveGroup::new(()), GuardCondition::new());
        let done = countdown(&new, 1);
        group.on(guard.clone(), move |(), ()| done(()));
        old.add(&group).unwrap();
        trigger_from_another_thread(&guard);
        let spinning = old.clone();
        thread(move || spinning.spin_ready().unwrap());
        old.remove(&group);
        new.add(&group).unwrap();
        new.spin().unwrap();
    });
}
