use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use spindle::Error;
use spindle::executor::{ExclusiveGroup, Executor, Handle, Kind, ReentrantGroup};

use super::{Gate, Inbox, PATIENCE, Trace, millis, relay, while_spinning};

#[test]
fn a_group_belongs_to_one_executor_at_a_time_and_keeps_its_work_when_moved() {
    let (first, second, group) = (Executor::new(), Executor::new(), ExclusiveGroup::new(Vec::new()));
    group.on(Inbox::holding(Kind::Subscription, 3), Vec::push);
    first.add(&group).unwrap();
    assert!(second.add(&group).unwrap_err().to_string().contains("already belongs to another executor"));
    assert!(!second.remove(&group));
    assert_eq!(first.spin_ready().unwrap(), 1);
    assert!(first.remove(&group));
    second.add(&group).unwrap();
    assert_eq!((first.spin_ready().unwrap(), second.spin_ready().unwrap()), (0, 1));
    drop(second);
    first.add(&group).unwrap();
    first.spin_ready().unwrap();
    assert_eq!(group.with_state(std::mem::take).unwrap(), [0, 1, 2]);
}

#[test]
fn a_callback_outlives_its_handle_but_not_its_guard_or_its_group() {
    let (executor, group, trace) = (Executor::new(), ReentrantGroup::new(), Trace::default());
    executor.add(&group).unwrap();
    drop(group.on(Inbox::holding(Kind::Subscription, 9), trace.noting('h')));
    let guard = group.on(Inbox::holding(Kind::Subscription, 9), trace.noting('g')).remove_on_drop();
    executor.spin_ready().unwrap();
    drop(guard);
    executor.spin_ready().unwrap();
    drop(group);
    executor.spin_ready().unwrap();
    assert_eq!(trace.text(), "hgh");
    assert_eq!(Arc::strong_count(&trace.0), 1);
}

#[test]
fn a_callback_ends_when_its_source_is_closed_and_empty() {
    for backlog in [0, 3] {
        let (executor, inbox) = (Executor::new(), Inbox::holding(Kind::Subscription, backlog));
        let handle = executor.on(inbox.clone(), drop);
        inbox.signal.close();
        executor.spin_until(handle.finished(), PATIENCE).unwrap();
        assert_eq!((handle.statistics().calls, Arc::strong_count(&inbox)), (backlog.into(), 1));
    }
}

#[test]
fn a_stale_handle_cannot_remove_a_later_callback() {
    let executor = Executor::new();
    let stale = executor.on(Inbox::new(), drop);
    stale.remove();
    executor.on(Inbox::holding(Kind::Subscription, 1), drop);
    stale.remove();
    assert_eq!(executor.spin_ready().unwrap(), 1);
}

#[test]
fn removing_the_first_in_line_of_a_busy_group_leaves_the_rest_their_turns() {
    let (executor, trace) = (Executor::with_threads(2).unwrap(), Trace::default());
    let inboxes = [(); 3].map(|()| Inbox::new());
    let doomed = executor.on(inboxes[0].clone(), trace.noting('x'));
    executor.on(inboxes[1].clone(), trace.noting('a'));
    executor.on(inboxes[2].clone(), trace.noting('b'));
    executor.on(Inbox::holding(Kind::Timer, 1), move |item| inboxes.iter().for_each(|inbox| inbox.post(item)));
    executor.spin_once(PATIENCE).unwrap();
    doomed.remove();
    executor.spin_until_idle(PATIENCE).unwrap();
    assert_eq!(trace.text(), "ab");
}

#[test]
fn a_call_in_flight_can_be_waited_for_and_is_the_last() {
    let (executor, (gate, blocker)) = (Executor::new(), Gate::new());
    let handle = executor.on(Inbox::holding(Kind::Subscription, 5), blocker);
    while_spinning(&executor, || {
        gate.await_entry();
        assert!(matches!(handle.remove_and_wait(millis(1)), Err(Error::Timeout { .. })));
        gate.open();
        handle.remove_and_wait(PATIENCE).unwrap();
    });
    assert_eq!(handle.statistics().calls, 1);
}

#[test]
fn a_callback_may_remove_itself_but_not_wait_for_itself() {
    let (executor, own, (send, next)) = (Executor::new(), Arc::new(OnceLock::<Handle>::new()), relay());
    let inner = own.clone();
    let remove = move |_| send(inner.get().unwrap().remove_and_wait(Duration::MAX));
    let handle = own.get_or_init(|| executor.on(Inbox::holding(Kind::Subscription, 2), remove));
    executor.spin_until_idle(PATIENCE).unwrap();
    assert!(next().unwrap_err().to_string().contains("its own end"));
    assert_eq!((handle.is_finished(), handle.statistics().calls), (true, 1));
}

#[test]
fn a_destructor_may_use_the_group_that_is_dropping_it() {
    let executor = Executor::new();
    let inner = executor.on(Inbox::new(), drop);
    let guard = inner.remove_on_drop();
    executor.on(Inbox::new(), move |_| drop(guard.label())).remove();
    assert!(inner.is_finished());
}

#[test]
fn entities_and_groups_come_and_go_from_threads_and_callbacks_while_data_flows() {
    let executor = Executor::with_threads(4).unwrap();
    let churn = || {
        for round in 0..150 {
            let (group, inbox, gone) = (ReentrantGroup::new(), Inbox::new(), Arc::new(AtomicBool::new(false)));
            let (seen_gone, spawner, (send, next)) = (gone.clone(), group.spawner(), relay());
            let handle = group.on(inbox.clone(), move |item| {
                assert!(!seen_gone.load(SeqCst));
                let send = send.clone();
                spawner.spawn(async move { send(item) });
            });
            group.timer(Duration::ZERO, || ());
            executor.add(&group).unwrap();
            (0..20).for_each(|item| inbox.post(item));
            next();
            match round % 3 {
                0 => drop(group),
                1 => assert!(executor.remove(&group)),
                _ => drop(executor.after(Duration::ZERO, move || drop(group))),
            }
            handle.remove_and_wait(PATIENCE).unwrap();
            gone.store(true, SeqCst);
            inbox.post(0);
            executor.statistics();
        }
    };
    while_spinning(&executor, || thread::scope(|scope| drop([scope.spawn(churn), scope.spawn(churn)])));
    executor.resume();
    executor.spin_until_idle(PATIENCE).unwrap();
    assert_eq!(executor.statistics(), []);
}
