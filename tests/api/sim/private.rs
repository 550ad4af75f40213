//! Tests that run side by side, with the same names, and hear only themselves.

use std::sync::Barrier;

use spindle::dds::DiscoveryRange;
use spindle::sim::{LoopbackGroup, PrivateNetwork};

use super::*;

const TESTS: usize = 64;
/// Real time, on a machine that may be loaded.
const PATIENCE: Duration = Duration::from_secs(300);

/// Sends `data` from one context to another. With a barrier, all tests are up when they send and when they look.
fn exchange(data: i32, [talker, listener]: [Context; 2], all_there: Option<&Barrier>) -> spindle::Result<()> {
    let node = |context: &Context| context.node_builder("node").standard_endpoints(false).build();
    let (publisher, subscription) = (node(&talker)?.publisher("count")?, node(&listener)?.subscription("count")?);
    let matched = publisher.wait_for_subscriptions(1, PATIENCE);
    all_there.map(Barrier::wait);
    let sent = matched.and_then(|()| publisher.publish(Int32 { data }));
    let acknowledged = sent.and_then(|()| publisher.wait_for_acknowledgments(PATIENCE));
    all_there.map(Barrier::wait);
    let (heard, peers) =
        (Vec::<Int32>::from_iter(std::iter::from_fn(|| subscription.take())), listener.participant().peers());
    acknowledged?;
    assert_eq!(heard, [Int32 { data }]);
    assert_eq!(Vec::from_iter(peers.iter().map(|peer| peer.guid)), [talker.participant().guid()]);
    Ok(())
}

fn side_by_side(rounds: u32, test: impl Fn(i32, &Barrier) -> spindle::Result<()> + Sync) {
    let (all_there, test) = (&Barrier::new(TESTS), &test);
    for _ in 0..rounds {
        thread::scope(|scope| (0..TESTS as i32).for_each(|id| _ = scope.spawn(move || test(id, all_there).unwrap())));
    }
}

/// Fifty rounds take too long for every run.
fn rounds() -> u32 {
    env::var("SPINDLE_TEST_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap())
}

#[test]
fn sixty_four_simulations_hear_only_themselves() {
    side_by_side(rounds(), |id, all_there| {
        // One seed for all, so that even their identities are the same.
        let (_sim, robot, desk) = robot_and_desk(1);
        exchange(id, [robot.context(), desk.context()], Some(all_there))
    });
}

#[test]
fn sixty_four_private_networks_hear_only_themselves() {
    side_by_side(rounds(), |id, all_there| {
        let network = PrivateNetwork::new()?;
        exchange(id, [network.context()?, network.context()?], Some(all_there))
    });
}

#[test]
fn sixty_four_loopback_groups_hear_only_themselves() {
    side_by_side(rounds(), |id, all_there| {
        let group = LoopbackGroup::new()?;
        exchange(id, [group.context()?, group.context()?], Some(all_there))
    });
}

#[test]
fn private_tests_and_a_robot_on_the_same_machine_never_meet() -> spindle::Result<()> {
    let domain = 97;
    let settings = |config: Config| Context::builder().config(config.domain(domain).range(DiscoveryRange::Localhost));
    let robot = settings(Config::default()).build()?.node("robot")?;
    let (orders, news) = (robot.subscription::<Int32>("count")?, robot.publisher::<Int32>("count".transient_local())?);
    news.publish(Int32 { data: 0 })?;
    let (network, group) = (PrivateNetwork::new()?, LoopbackGroup::new()?);
    let on_network = || network.context_with(settings(Config::default()));
    exchange(-1, [on_network()?, on_network()?], None)?;
    exchange(-2, [settings(group.config()).build()?, settings(group.config()).build()?], None)?;
    // Another run of this test may have a robot of its own here, which sends zeros too.
    assert!(std::iter::from_fn(|| orders.take()).all(|order| order.data == 0));
    assert!(!robot.graph().nodes().iter().any(|node| node.to_string() == "/node"));
    Ok(())
}

#[test]
fn a_loopback_group_spans_processes() -> spindle::Result<()> {
    if child_role().is_some() {
        let publisher = Context::builder().build()?.node("child")?.publisher::<Int32>("count")?;
        publisher.wait_for_subscriptions(1, PATIENCE)?;
        publisher.publish(Int32 { data: 7 })?;
        return publisher.wait_for_acknowledgments(PATIENCE);
    }
    let group = LoopbackGroup::new()?;
    let subscription = group.context()?.node("parent")?.subscription::<Int32>("count")?;
    assert!(child("talker").envs(group.variables()).output().unwrap().status.success());
    assert_eq!(subscription.take(), Some(Int32 { data: 7 }));

    let output = child("lost").env("SPINDLE_LOOPBACK_GROUP", "127.0.0.1:7400").output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stderr), &["invalid SPINDLE_LOOPBACK_GROUP"]);
    Ok(())
}

#[test]
fn the_localhost_range_sends_nothing_off_its_host_and_takes_nothing_in() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(2);
    let local = || robot.context_with(Context::builder().config(Config::default().range(DiscoveryRange::Localhost)));
    let intruder = desk.context_with(Context::builder().config(Config::default().static_peer("robot")))?;
    let (contexts, noise) = ([local()?, local()?], intruder.node("intruder")?.publisher::<Int32>("count")?);
    sim.run_for(MINUTE)?;
    noise.publish(Int32 { data: 13 })?;
    exchange(1, contexts, None)?;
    assert!(sim.one_way(&desk, &robot).traffic().packets > 0 && intruder.participant().peers().is_empty());
    assert_eq!(sim.one_way(&robot, &desk).traffic().packets, 0);
    Ok(())
}
