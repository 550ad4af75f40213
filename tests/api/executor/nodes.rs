//! The executor and the WaitSet with real entities: on a simulated network, or on loopback where threads matter.

use std::future::pending;
use std::sync::{Arc, Barrier};
use std::thread;

use spindle::Error;
use spindle::dds::DiscoveryRange;
use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;
use spindle::sim::Simulation;
use spindle::waitset::{WaitResult, WaitSet};

use super::{Gate, PATIENCE, millis, relay, while_spinning};

fn simulated(sim: &Simulation, name: &str) -> Node {
    Context::builder().build_on(|config| sim.host(name).participant(config)).unwrap().node(name).unwrap()
}

/// A node in a context that meets no other.
fn lone(name: &str) -> Node {
    Context::builder().config(Config::default().range(DiscoveryRange::Off)).build().unwrap().node(name).unwrap()
}

fn matched_publisher(node: &Node, topic: impl IntoTopic) -> Publisher<Int32> {
    let publisher = node.publisher(topic).unwrap();
    publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
    publisher
}

#[test]
fn one_spin_delivers_one_message_whatever_discovery_is_doing() {
    let sim = Simulation::with_seed(1);
    let (near, far, executor) = (simulated(&sim, "near"), simulated(&sim, "far"), Executor::new());
    let (send, next) = relay();
    near.subscribe("x", move |message: Int32| send(message.data)).unwrap();
    executor.add(&near).unwrap();
    for (data, node) in (0..).zip([&near, &far]) {
        let publisher = matched_publisher(node, "x");
        let _newcomer = simulated(&sim, "newcomer");
        publisher.publish(Int32 { data }).unwrap();
        assert!(executor.spin_once(PATIENCE).unwrap());
        assert_eq!(next(), data);
    }
    assert!(!executor.spin_once(PATIENCE).unwrap());
}

#[test]
fn pending_work_is_bounded_by_the_history_and_drops_are_counted() {
    let (node, executor) = (lone("slow"), Executor::new());
    let (subscription, seen) =
        (node.subscription::<Int32>("x".keep_last(3)).unwrap(), node.exclusive_group(Vec::new()));
    seen.on(subscription.clone(), |seen, message| seen.push(message.data));
    executor.add(&node).unwrap();
    let publisher = matched_publisher(&node, "x");
    (0..100).for_each(|data| publisher.publish(Int32 { data }).unwrap());
    executor.spin_until_idle(PATIENCE).unwrap();
    assert_eq!(seen.with_state(std::mem::take).unwrap(), [97, 98, 99]);
    assert_eq!(subscription.reader().losses().evicted, 97);
}

#[test]
fn a_failure_names_the_node_and_the_entity() {
    let node = lone("arm/wrist");
    node.subscribe("angle", |_: Int32| Err("too far")).unwrap();
    matched_publisher(&node, "angle").publish(Int32::default()).unwrap();
    assert_eq!(node.spin().unwrap_err().to_string(), "subscription /arm/angle of node /arm/wrist failed: too far");
}

#[test]
fn a_node_is_in_one_executor_but_a_group_of_it_may_be_in_another() {
    let (node, main, side) = (lone("split"), Executor::new(), Executor::new());
    let apart = node.reentrant_group();
    apart.after(Duration::ZERO, || ());
    side.add(&apart).unwrap();
    main.add(&node).unwrap();
    assert!(side.add(&node).unwrap_err().to_string().contains("node /split: it already belongs to another executor"));
    (0..2).for_each(|_| drop(node.exclusive_group(()).after(Duration::ZERO, |()| ())));
    assert_eq!((main.spin_ready().unwrap(), side.spin_ready().unwrap()), (2, 1));
    assert!(main.remove(&node));
    side.add(&node).unwrap();
}

#[test]
fn a_waitset_spans_contexts_and_ends_when_they_have_shut_down() {
    let (nodes, waitset) = ([lone("a"), lone("b")], WaitSet::new());
    let subscriptions = nodes.each_ref().map(|node| node.subscription::<Int32>("x").unwrap());
    for (node, subscription) in nodes.iter().zip(&subscriptions) {
        waitset.attach(subscription).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| matched_publisher(node, "x").publish(Int32::default()).unwrap());
            assert!(waitset.wait(PATIENCE).contains(subscription));
        });
        subscription.take().unwrap();
    }
    thread::scope(|scope| {
        scope.spawn(|| nodes.iter().for_each(|node| node.context().shutdown()));
        assert!(matches!(waitset.wait(PATIENCE), WaitResult::Empty));
    });
}

#[test]
fn shutdown_wakes_every_worker_and_stream_and_frees_the_callbacks() {
    let (node, executor, token) = (lone("doomed"), Executor::with_threads(4).unwrap(), Arc::new(()));
    let (subscription, held) = (node.subscription::<Int32>("x").unwrap(), (node.clone(), token.clone()));
    node.subscribe("x", move |_: Int32| drop(held.clone())).unwrap();
    executor.add(&node).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| executor.spin().unwrap());
        scope.spawn(|| assert_eq!(Executor::new().spin_until(subscription.next_item(), PATIENCE).unwrap(), None));
        node.context().shutdown();
    });
    assert!(matches!(executor.spin_until(pending::<()>(), PATIENCE), Err(Error::Shutdown)));
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn an_executor_stops_with_the_last_of_its_contexts() {
    let (node, executor) = (lone("first"), Executor::new());
    let participants =
        [(); 2].map(|()| Participant::with_config(Config::default().range(DiscoveryRange::Off)).unwrap());
    executor.add(&node).unwrap();
    participants.iter().for_each(|participant| executor.add(participant).unwrap());
    assert!(executor.remove(&participants[1]));
    node.context().shutdown();
    assert!(!executor.is_stopped());
    executor.after(millis(1), move || participants[0].shutdown());
    executor.spin().unwrap();
}

#[test]
fn a_publish_that_loses_the_race_with_shutdown_is_a_clean_exit() {
    let node = lone("late");
    let (context, publisher) = (node.context().clone(), node.publisher::<Int32>("x").unwrap());
    node.after(Duration::ZERO, move || {
        context.shutdown();
        publisher.publish(Int32::default())
    });
    node.spin().unwrap();
}

#[test]
fn nodes_come_and_go_while_data_flows_and_the_graph_is_queried() {
    let (home, executor) = (lone("home"), Executor::with_threads(3).unwrap());
    let publisher = home.publisher::<Int32>("x").unwrap();
    let observer = home.clone();
    home.timer(Duration::from_micros(200), move || publisher.publish(Int32::default()));
    home.reentrant_group().timer(millis(1), move || drop(observer.graph()));
    executor.add(&home).unwrap();
    let churn = |name: &str| {
        for round in 0..20 {
            let (node, (send, next)) = (home.context().node(name).unwrap(), relay());
            // In even rounds the node's last owner is its own callback.
            let mut own = (round % 2 == 0).then(|| node.clone());
            let released = Arc::new(Barrier::new(2));
            let (wait, mut first) = (released.clone(), true);
            let callback = move |_: Int32| {
                if std::mem::take(&mut first) {
                    send(());
                    wait.wait();
                    drop(own.take());
                }
            };
            let handle = node.subscribe("x", callback).unwrap();
            executor.add(&node).unwrap();
            next();
            drop(node);
            released.wait();
            Executor::new().spin_until(handle.finished(), PATIENCE).unwrap();
        }
    };
    while_spinning(&executor, || thread::scope(|scope| drop([scope.spawn(|| churn("a")), scope.spawn(|| churn("b"))])));
    home.context().shutdown();
}

#[test]
fn a_callback_that_blocks_beyond_the_lease_loses_no_peer_and_delays_no_acknowledgment() {
    const LEASE: Duration = Duration::from_millis(1500);
    let join = |name| {
        let config = Config::default().range(DiscoveryRange::Localhost).domain(64).lease(LEASE);
        Context::builder().config(config).build().unwrap().node(name).unwrap()
    };
    let (blocked, peer, executor, (gate, blocker)) = (join("blocked"), join("peer"), Executor::new(), Gate::new());
    let topic = format!("lease_{}", std::process::id());
    blocked.subscribe::<Int32, _>(&topic, blocker).unwrap();
    executor.add(&blocked).unwrap();
    let publisher = matched_publisher(&peer, &topic);
    // A reader that was lost and found again would have a new record.
    let record = publisher.writer().matched_readers().remove(0);
    while_spinning(&executor, || {
        publisher.publish(Int32::default()).unwrap();
        gate.await_entry();
        thread::sleep(LEASE * 3 / 2);
        assert!(Arc::ptr_eq(&record, &publisher.writer().matched_readers()[0]));
        publisher.publish(Int32::default()).unwrap();
        publisher.wait_for_acknowledgments(PATIENCE).unwrap();
        executor.cancel();
        gate.open();
    });
}
