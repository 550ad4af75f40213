use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_core::Stream;
use spindle::executor::{Executor, Kind};
use spindle::waitset::{ManualClock, Source, Waitable, sleep};

use super::{Inbox, PATIENCE, Trace, millis};

fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().build().unwrap()
}

#[test]
fn tasks_sleep_side_by_side_and_leave_their_group_free() {
    let (executor, trace, start) = (Executor::new(), Trace::default(), Instant::now());
    let [_, last] = [('a', 1), ('b', 5)].map(|(letter, time)| {
        let (trace, nap) = (trace.clone(), sleep(millis(time)));
        executor.spawn(async move {
            nap.await;
            trace.note(letter);
        })
    });
    executor.spin_until(last.finished(), PATIENCE).unwrap();
    assert_eq!(trace.text(), "ab");
    assert!(start.elapsed() >= millis(5));
    assert!(last.statistics().calls <= 2, "a sleeping task is not polled in between");
}

#[test]
fn a_sleep_follows_a_driven_clock() {
    let (executor, clock) = (Executor::new(), ManualClock::new());
    clock.set(Duration::ZERO);
    let task = executor.spawn(clock.sleep(Duration::from_secs(60)));
    for (seconds, finished) in [(59, false), (60, true)] {
        clock.set(Duration::from_secs(seconds));
        executor.spin_until_idle(PATIENCE).unwrap();
        assert_eq!(task.is_finished(), finished);
    }
}

#[test]
fn a_task_that_loops_on_an_ever_ready_source_starves_nobody() {
    let (executor, inbox) = (Executor::new(), Inbox::holding(Kind::Subscription, 1));
    executor.spawn(async move {
        while let Some(item) = inbox.next_item().await {
            inbox.post(item);
        }
    });
    let other = executor.on(Inbox::holding(Kind::Waitable, 3), drop);
    for _ in 0..6 {
        executor.spin_once(PATIENCE).unwrap();
    }
    assert_eq!(other.statistics().calls, 3);
}

#[test]
fn removing_a_task_drops_its_future() {
    let (executor, inbox) = (Executor::new(), Inbox::new());
    let held = inbox.clone();
    let task = executor.spawn(async move { assert_eq!(held.next_item().await, None) });
    executor.spin_ready().unwrap();
    task.remove();
    assert_eq!(Arc::strong_count(&inbox), 1);
}

#[test]
fn a_stream_works_under_tokio_and_ends_when_its_source_closes() {
    let inbox = Inbox::new();
    let mut stream = inbox.clone().into_stream();
    let producer = thread::spawn(move || {
        (0..1000).for_each(|item| inbox.post(item));
        inbox.signal().close();
    });
    let mut items = Vec::new();
    while let Some(item) = tokio().block_on(poll_fn(|context| Pin::new(&mut stream).poll_next(context))) {
        items.push(item);
    }
    producer.join().unwrap();
    assert!(items.into_iter().eq(0..1000));
}

#[test]
fn sleeps_work_under_tokio_even_behind_a_longer_one() {
    let (runtime, start) = (tokio(), Instant::now());
    runtime.spawn(sleep(Duration::from_secs(3600)));
    runtime.block_on(async {
        for _ in 0..3 {
            sleep(millis(2)).await;
        }
    });
    assert!(start.elapsed() >= millis(6));
}

#[test]
fn an_abandoned_wait_leaves_no_waker_behind() {
    struct Task;

    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }

    let (inbox, task) = (Inbox::new(), Arc::new(Task));
    assert!(pin!(inbox.next_item()).poll(&mut Context::from_waker(&Waker::from(task.clone()))).is_pending());
    assert_eq!(Arc::strong_count(&task), 1);
}
