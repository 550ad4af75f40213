//! Waiting for the whole graph, and finding out why nothing arrives.

use spindle::dds::DiscoveryRange;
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

#[test]
fn a_peer_outside_the_range_is_reported_with_the_setting_that_admits_it() {
    let world = World::new();
    let private = Context::builder().config(Config::default().range(DiscoveryRange::Localhost));
    let probe = world.sim.host("probe").context_with(private).unwrap().node("probe").unwrap();
    let _stranger = world.sim.host("stranger").participant(Config::default().static_peer("probe")).unwrap();
    world.sim.run_for(SECOND).unwrap();
    let finding = probe.diagnose(None, SECOND).unwrap().findings.pop().unwrap();
    let count = probe.context().participant().statistics().out_of_range;
    assert_eq!(finding.problem, format!("{count} datagrams came from hosts outside the range"));
    assert!(finding.fix.contains("ROS_STATIC_PEERS"), "{finding}");
}

#[test]
fn a_publisher_whose_heartbeats_do_not_arrive_is_blocked_and_not_silent() {
    let world = World::new();
    let (lamp, probe) = (world.node("lamp"), world.idle_node("probe"));
    let _lit = lamp.publisher::<Bool>("lit").unwrap();
    probe.wait_for_discovery(LONG).unwrap();
    world.link("lamp", "probe").partition();
    assert_eq!(findings(&probe, Some("lit")), [(Severity::Fault, Cause::DataBlocked)]);
}

#[test]
fn policies_partitions_and_definitions_that_differ_are_found() {
    spindle::message! {
        #[cdr(ros = "std_msgs/msg/Bool")]
        struct OtherBool {
            value: bool,
        }
    }
    let world = World::new();
    let (lamp, probe) = (world.node("lamp"), world.idle_node("probe"));
    let lit = lamp.publisher::<Bool>("lit").unwrap();
    lamp.timer(SECOND, move || lit.publish(Bool { data: true }));

    let late = probe.subscription::<Bool>("lit".transient_local()).unwrap();
    let finding = probe.diagnose(None, SECOND).unwrap().findings.remove(0);
    assert_eq!((finding.severity, finding.cause), (Severity::Fault, Cause::QosMismatch));
    assert!(finding.fix.contains("to TransientLocal, or the subscription's to Volatile"), "{finding}");
    drop(late);

    let apart = probe.subscription::<Bool>("lit".qos(Qos::default().partition("attic"))).unwrap();
    assert_eq!(findings(&probe, None), [(Severity::Warning, Cause::QosMismatch)]);
    drop(apart);

    let _other = probe.subscription::<OtherBool>("lit").unwrap();
    assert_eq!(findings(&probe, None), [(Severity::Fault, Cause::TypeHashMismatch)]);
}

#[test]
fn a_client_of_another_type_than_its_server_is_found() {
    use spindle::msgs::std_srvs::{SetBool, Trigger};
    let world = World::new();
    let (lamp, probe) = (world.node("lamp"), world.idle_node("probe"));
    let _ends = (lamp.server::<SetBool>("switch").unwrap(), probe.client::<Trigger>("switch").unwrap());
    let finding = probe.diagnose(None, SECOND).unwrap().findings.remove(0);
    assert_eq!((finding.severity, finding.cause), (Severity::Fault, Cause::TypeMismatch));
    assert!(finding.problem.contains("the client in /probe has std_srvs/srv/Trigger"), "{finding}");
}
