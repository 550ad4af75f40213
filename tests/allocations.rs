//! Once warm, waiting, dispatching, publishing and taking allocate nothing. A binary of its own, for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use spindle::dds::DiscoveryRange::Localhost;
use spindle::executor::Timer;
use spindle::msgs::std_msgs::{ColorRGBA, UInt8MultiArray};
use spindle::prelude::*;
use spindle::waitset::{GuardCondition, WaitSet};

const PATIENCE: Duration = Duration::from_secs(30);

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });
thread_local!(static LIVE_BYTES: Cell<isize> = const { Cell::new(0) });

// SAFETY: every call is passed to the system's allocator unchanged. The provided `realloc` goes through `alloc`.
#[expect(unsafe_code, reason = "an allocator cannot be written without")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size().cast_signed());
        // SAFETY: the caller's promises are the ones that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size().cast_signed());
        // SAFETY: the pointer came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How often this thread allocates during `work`.
fn allocations(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

/// Buffers grow to their working size, and a waiting thread also does discovery's work, so this looks for a long run
/// of steps with no allocation. Even one allocation in every thousand steps fails it.
#[track_caller]
fn assert_settles(mut step: impl FnMut()) {
    let mut counts = Vec::new();
    while counts.last() != Some(&0) {
        assert!(counts.len() < 20, "allocations in each thousand steps: {counts:?}");
        counts.push(allocations(|| (0..1000).for_each(|_| step())));
    }
}

#[test]
fn the_allocator_counts() {
    assert_eq!(allocations(|| drop(std::hint::black_box(Box::new(1)))), 1);
}

#[test]
fn a_fixed_waitset_allocates_nothing_from_its_first_use() {
    let guards = [(); 50].map(|()| GuardCondition::new());
    let (waitset, timer) = (WaitSet::with_fixed_capacity(51), Timer::once(Duration::from_secs(3600)));
    let count = allocations(|| {
        waitset.attach(&timer).unwrap();
        for guard in &guards {
            waitset.attach(guard).unwrap();
            guard.trigger();
            assert!(waitset.wait(PATIENCE).contains(guard));
        }
        assert!(guards.iter().all(|guard| waitset.detach(guard)));
    });
    assert_eq!(count, 0);
}

#[test]
fn a_trigger_never_allocates() {
    let (executor, waitset, guards) = (Executor::new(), WaitSet::new(), [(); 50].map(|()| GuardCondition::new()));
    for guard in &guards {
        executor.on(guard.clone(), drop);
        waitset.attach(guard).unwrap();
    }
    assert_eq!(allocations(|| guards.iter().for_each(GuardCondition::trigger)), 0);
}

#[test]
fn sleeping_scanning_and_dispatching_allocate_nothing() {
    let (executor, guard, for_task) = (Executor::new(), GuardCondition::new(), GuardCondition::new());
    let (first, second) = (guard.clone(), for_task.clone());
    executor.timer(Duration::from_micros(50), move || first.trigger());
    executor.reentrant_group().on(guard, move |()| second.trigger());
    let task = executor.spawn(async move { while for_task.next_item().await.is_some() {} });
    assert_settles(|| assert!(executor.spin_once(PATIENCE).unwrap()));
    assert!(task.statistics().calls > 100);
}

/// Runs `check` with a publisher and another node that is in the same context, and then with one that is not.
fn near_and_far(name: &str, check: impl Fn(Publisher<ColorRGBA>, Node, &str)) {
    for same_context in [true, false] {
        let join = || Context::builder().config(Config::default().range(Localhost).domain(63)).build().unwrap();
        let context = join();
        let other = if same_context { context.clone() } else { join() };
        let topic = format!("{name}_{same_context}_{}", std::process::id());
        check(context.node("source").unwrap().publisher(&topic).unwrap(), other.node("sink").unwrap(), &topic);
    }
}

#[test]
fn publishing_waiting_and_taking_allocate_nothing() {
    near_and_far("taken", |publisher, node, topic| {
        let (subscription, waitset) = (node.subscription::<ColorRGBA>(topic).unwrap(), WaitSet::new());
        waitset.attach(&subscription).unwrap();
        publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
        assert_settles(|| {
            publisher.publish(ColorRGBA::default()).unwrap();
            assert!(waitset.wait(PATIENCE).contains(&subscription));
            subscription.take().unwrap();
        });
    });
}

#[test]
fn publishing_to_a_callback_allocates_nothing() {
    near_and_far("called", |publisher, node, topic| {
        let executor = Executor::new();
        node.subscribe(topic, |_: ColorRGBA| ()).unwrap();
        executor.add(&node).unwrap();
        publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
        assert_settles(|| {
            publisher.publish(ColorRGBA::default()).unwrap();
            assert!(executor.spin_once(PATIENCE).unwrap());
        });
    });
}

#[test]
fn a_fast_depth_one_topic_holds_and_allocates_no_more_as_time_passes_on_a_faulty_link() {
    for qos in [Qos::best_effort().keep_last(1), Qos::reliable().keep_last(1)] {
        let sim = spindle::sim::Simulation::with_seed(1);
        let hosts = ["near", "far"].map(|name| sim.host(name));
        let [near, far] = hosts.each_ref().map(|host| host.participant(Config::default()).unwrap());
        let writers = ["heard", "unheard"].map(|topic| near.writer(topic, qos.clone()).unwrap());
        let reader = far.reader::<UInt8MultiArray>("heard", qos).unwrap();
        writers[0].wait_for_readers(1, PATIENCE).unwrap();
        sim.link(&hosts[0], &hosts[1]).loss(0.1).duplication(0.2).jitter(Duration::from_millis(8));
        let sample = UInt8MultiArray { data: vec![1; 2000], ..Default::default() };
        let run = |samples: u32| {
            let step = |_| {
                writers.iter().for_each(|writer| writer.write(&sample).unwrap());
                sim.run_for(Duration::from_millis(5)).unwrap();
            };
            (allocations(|| (0..samples).for_each(step)) / u64::from(samples), LIVE_BYTES.get())
        };
        let (early, late) = (run(1000), run(2000));
        // One buffer kept for each sample that lost a fragment would be a megabyte.
        assert!(late.1 - early.1 < 200_000 && late.0 <= early.0 * 3 / 2, "{early:?} {late:?}");
        assert!(reader.take_next().is_some() && far.statistics().duplicates > 100);
    }
}
