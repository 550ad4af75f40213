//! Waiting for the whole graph, and finding out why nothing arrives.

use spindle::msgs::std_msgs::{Bool, Int32};
use spindle::prelude::*;
use spindle::ros::{Cause, Severity};

use super::{LONG, SECOND, World};

fn findings(node: &Node, topic: Option<&str>) -> Vec<(Severity, Cause)> {
    let causes = node.diagnose(topic, SECOND).unwrap().findings.into_iter().map(|it| (it.severity, it.cause));
    causes.filter(|&(_, cause)| cause != Cause::SmallBuffers).collect()
}

#[test]
fn discovery_is_waited_for_until_a_slow_peer_has_told_everything() {
    let world = World::new();
    let far = world.node("far");
    let _publishers: Vec<_> = (0..300).map(|n| far.publisher::<Bool>(format!("t{n}")).unwrap()).collect();
    world.run_for(LONG);
    world.link("far", "probe").delay(SECOND / 20);
    let graph = world.idle_node("probe").wait_for_discovery(LONG).unwrap();
    assert_eq!(graph.endpoints().iter().filter(|it| it.name.starts_with("/t") && it.node.is_some()).count(), 300);
}

#[test]
fn a_healthy_system_has_no_findings() {
    let world = World::new();
    let (lamp, probe) = (world.node("lamp"), world.idle_node("probe"));
    let lit = lamp.publisher::<Bool>("camera1".transient_local()).unwrap();
    lit.publish(Bool { data: true }).unwrap();
    let _other_camera = probe.subscription::<Bool>("camera2").unwrap();
    assert_eq!(findings(&probe, None), []);
    assert_eq!(findings(&probe, Some("camera1")), []);
    assert_eq!(findings(&probe, Some("camera2")), [(Severity::Fault, Cause::NoPublisher)]);
}

#[test]
fn solitude_silence_namespaces_types_and_namesakes_are_found() {
    let world = World::new();
    let probe = world.idle_node("probe");
    assert_eq!(findings(&probe, None), [(Severity::Warning, Cause::NoPeers)]);

    let base = world.node("base");
    let _speed = base.publisher::<Int32>("/robot/speed").unwrap();
    assert_eq!(findings(&probe, Some("/robot/speed")), [(Severity::Warning, Cause::Silent)]);

    let _without_namespace = probe.subscription::<Int32>("/speed").unwrap();
    assert_eq!(findings(&probe, None), [(Severity::Fault, Cause::NearMiss)]);

    let _of_another_type = probe.subscription::<Bool>("/robot/speed").unwrap();
    let _twin = base.context().node("probe").unwrap();
    // Now that the published name has a subscription, the other may be a topic of its own.
    let severities = [Severity::Fault, Severity::Fault, Severity::Warning];
    let causes = [Cause::TypeMismatch, Cause::DuplicateNode, Cause::NearMiss];
    assert_eq!(findings(&probe, None), Vec::from_iter(severities.into_iter().zip(causes)));
}

#[test]
fn a_peer_that_cannot_hear_us_is_reported() {
    let world = World::new();
    world.sim.one_way(&world.sim.host("probe"), &world.sim.host("deaf")).loss(1.0);
    let (probe, _deaf) = (world.idle_node("probe"), world.node("deaf"));
    assert!(probe.wait_for_discovery(SECOND).is_err());
    assert_eq!(findings(&probe, None), [(Severity::Fault, Cause::Unreachable)]);
}
