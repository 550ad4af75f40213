use spindle::msgs::rosgraph_msgs;
use spindle::time::Timestamp;

use super::*;

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_nanos(seconds * 1_000_000_000)
}

/// A node on simulated time, and a way to tell it the time from another host.
fn replay(world: &World) -> (Node, impl Fn(i64) + use<>) {
    let node = world.context("robot", &["--ros-args", "-p", "use_sim_time:=true"]).unwrap().node("robot").unwrap();
    world.executor.add(&node).unwrap();
    let clock = world.idle_node("simulator").publisher::<rosgraph_msgs::Clock>("/clock").unwrap();
    clock.wait_for_subscriptions(1, LONG).unwrap();
    (node, move |seconds| clock.publish(rosgraph_msgs::Clock { clock: at(seconds).into() }).unwrap())
}

#[test]
fn timers_follow_simulated_time_through_pauses_and_jumps_without_a_burst() {
    let world = World::new();
    let ((node, publish), fired) = (replay(&world), Seen::new());
    let (clock, record, jumps) = (node.clock(), fired.recorder(), node.clock().jumps());
    node.timer(10 * SECOND, move || record(clock.now()));
    world.run_for(LONG);
    assert_eq!((node.clock().try_now(), node.now(), fired.take()), (None, at(0), vec![]));

    // It starts, runs, pauses, leaps ahead, and loops back.
    for seconds in [1000, 1009, 1010, 1010, 1015, 2005, 2006, 100, 103, 104] {
        publish(seconds);
        world.run_for(30 * SECOND);
    }
    assert_eq!(fired.take(), [at(1010), at(2005), at(104)]);
    let jump = jumps.take().unwrap();
    assert_eq!((jump.from, jump.to, jumps.take()), (Some(at(2006)), Some(at(100)), None));
}

#[test]
fn simulated_time_advances_while_a_callback_waits_for_it() {
    let world = World::new();
    let ((node, publish), woke) = (replay(&world), Seen::new());
    publish(0);
    world.run_for(SECOND);
    assert_eq!(node.clock().try_now(), Some(at(0)));
    let (clock, record) = (node.clock(), woke.recorder());
    node.on(Clock::steady().once(SECOND), move |_| {
        publish(5);
        clock.sleep_blocking(5 * SECOND).map(|()| record(clock.now()))
    });
    world.run_for(2 * SECOND);
    assert_eq!(woke.take(), [at(5)]);
}

#[test]
fn a_sleep_until_a_time_ends_when_its_clock_shows_it() {
    let world = World::new();
    let (node, publish) = replay(&world);
    let clock = node.clock();
    let sleeper = node.spawn(async move { clock.sleep_until(at(50)).await });
    for seconds in [49, 10, 49, 50] {
        assert!(!sleeper.is_finished());
        publish(seconds);
        world.run_for(LONG);
    }
    assert!(sleeper.is_finished());
    for clock in [Clock::steady(), Clock::system()] {
        let time = clock.now() + LONG;
        world.finish(clock.sleep_until(time));
        assert_eq!(clock.now(), time);
    }
}

#[test]
fn use_sim_time_can_be_switched_while_the_node_runs() {
    let world = World::new();
    let (node, publish) = replay(&world);
    publish(7);
    world.run_for(SECOND);
    let jumps = node.clock().jumps();
    node.set_parameters([("use_sim_time", false.into())]).unwrap();
    assert_eq!((node.clock().is_simulated(), node.now()), (false, Clock::system().now()));
    assert_eq!(jumps.take().unwrap().from, Some(at(7)));
    assert_eq!(node.graph().find(spindle::ros::Role::Subscription, "/clock").count(), 0);
}
