use spindle::cdr::{RawMessage, raw_codec};
use spindle::msgs::example_interfaces::Fibonacci;
use spindle::msgs::std_msgs::Int32;
use spindle::msgs::std_srvs::SetBool;
use spindle::msgs::type_description_interfaces::{GetTypeDescription, GetTypeDescriptionRequest};
use spindle::ros::Role;

use super::*;

const GRAPH_TYPE: &str = "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_";

#[test]
fn the_graph_lists_each_nodes_endpoints_and_forgets_them_when_they_go() {
    let world = World::new();
    let (robot, desk) = (world.idle_node("robot/base"), world.idle_node("desk"));
    let count = robot.publisher::<Int32>("count").unwrap();
    let servers = (robot.server::<SetBool>("~/enable").unwrap(), robot.action_server::<Fibonacci>("/count").unwrap());
    let owned = |graph: &spindle::ros::Graph| graph.of_node(robot.name()).count();
    let graph = desk.wait_for_graph(LONG, |graph| owned(graph) == owned(&robot.graph())).unwrap();

    assert_eq!(graph.nodes(), [desk.name().clone(), robot.name().clone()]);
    assert!(graph.services()["/robot/base/enable"].contains("std_srvs/srv/SetBool"));
    assert!(graph.actions()["/count"].contains("example_interfaces/action/Fibonacci"));
    let publisher = graph.find(Role::Publisher, "/robot/count").next().unwrap();
    assert_eq!((publisher.node.as_ref(), publisher.type_hash()), (Some(robot.name()), Int32::type_hash()));

    let changes = desk.graph_changes();
    world.sim.run_for(LONG).unwrap();
    changes.take();
    world.sim.run_for(LONG).unwrap();
    assert_eq!(changes.take(), None);
    drop(count);
    world.finish(changes.next_item());
    assert!(!desk.graph().topics().contains_key("/robot/count"));
    drop((servers, robot));
    desk.wait_for_graph(SECOND, |graph| !graph.has_node("/robot/base") && graph.actions().is_empty()).unwrap();
}

#[test]
fn a_node_that_falls_silent_leaves_the_graph_at_the_end_of_its_lease() {
    let world = World::new();
    let (_robot, desk) = (world.idle_node("robot"), world.idle_node("desk"));
    desk.wait_for_graph(LONG, |graph| graph.has_node("/robot")).unwrap();
    world.link("robot", "desk").loss(1.0);
    desk.wait_for_graph(LONG, |graph| !graph.has_node("/robot")).unwrap();
    world.link("robot", "desk").loss(0.0);
    desk.wait_for_graph(LONG, |graph| graph.has_node("/robot")).unwrap();
}

/// A graph sample with one node in the root namespace and no endpoints, as the message's definition lays it out.
fn announcement(participant: &Participant, padding: &[u8], name: &[u8; 3]) -> Vec<u8> {
    let node: &[u8] = b"\x01\0\0\0\x02\0\0\0/\0\0\0\x04\0\0\0";
    [b"\0\x01\0\0", &participant.guid().to_bytes()[..], padding, node, name, &[0; 9]].concat()
}

#[test]
fn humble_and_later_releases_each_get_the_graph_layout_that_they_can_read() {
    let world = World::new();
    let node = world.context("ours", &[]).unwrap().node_builder("our").standard_endpoints(false).build().unwrap();
    let hash = "typehash=RIHS01_91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e;";
    let peers = [(b"old", "", &[0; 8][..]), (b"new", hash, &[])].map(|(name, user_data, padding)| {
        let peer = world.sim.host(&name.escape_ascii().to_string()).participant(Config::default()).unwrap();
        let (qos, codec) = (Qos::latched().user_data(user_data), raw_codec(GRAPH_TYPE, None));
        let reader = peer.reader_with_codec("ros_discovery_info", qos.clone().keep_all(), codec.clone()).unwrap();
        let writer = peer.writer_with_codec("ros_discovery_info", qos, codec).unwrap();
        writer.write(&RawMessage(announcement(&peer, padding, name))).unwrap();
        (reader, writer, padding)
    });
    node.wait_for_graph(LONG, |graph| graph.has_node("/old") && graph.has_node("/new")).unwrap();
    world.sim.run_for(SECOND).unwrap();
    let ours = node.context().participant();
    for (reader, _, padding) in &peers {
        let sample = reader.take().filter(|sample| sample.info.writer.prefix == ours.guid().prefix).last().unwrap();
        assert_eq!(sample.data.0, announcement(ours, padding, b"our"));
    }
}

#[test]
fn a_graph_sample_that_claims_billions_of_nodes_is_the_only_one_refused() {
    let world = World::new();
    let node = world.idle_node("ours");
    let peer = world.sim.host("peer").participant(Config::default()).unwrap();
    let writer = peer.writer_with_codec("ros_discovery_info", Qos::latched(), raw_codec(GRAPH_TYPE, None)).unwrap();
    let mut absurd = announcement(&peer, &[], b"bad");
    absurd[20..24].fill(0xff);
    writer.write(&RawMessage(absurd)).unwrap();
    world.sim.run_for(SECOND).unwrap();
    assert_eq!(node.graph().nodes().len(), 1);
    writer.write(&RawMessage(announcement(&peer, &[], b"fit"))).unwrap();
    node.wait_for_graph(LONG, |graph| graph.has_node("/fit")).unwrap();
}

#[test]
fn once_the_peers_lists_of_nodes_fill_32_mib_only_those_of_an_ordinary_length_are_taken() {
    let world = World::new();
    let node = world.idle_node("ours");
    let [huge, last, late] = [(); 3].map(|()| {
        let peer = world.sim.host("ours").participant(Config::default()).unwrap();
        let writer = peer.writer_with_codec("ros_discovery_info", Qos::latched(), raw_codec(GRAPH_TYPE, None)).unwrap();
        writer.wait_for_readers(1, LONG).unwrap();
        let node = &node;
        move |name: &[u8; 3], len: usize| {
            let mut list = announcement(&peer, &[], name);
            list.append(&mut vec![0; len - list.len()]);
            writer.write(&RawMessage(list)).unwrap();
            writer.wait_for_acknowledgments(LONG).unwrap();
            node.graph().has_node(&format!("/{}", name.escape_ascii()))
        }
    });
    assert!(huge(b"big", (32 << 20) - (16 << 10)));
    assert!(last(b"fit", 16 << 10));
    assert!(last(b"new", 16 << 10), "a list takes the room of the one that it replaces");
    assert!(!late(b"far", (8 << 10) + 4));
    assert!(late(b"few", 8 << 10));
    assert_eq!(node.context().participant().statistics().refused_node_lists, 1);

    drop(huge);
    node.wait_for_graph(LONG, |graph| !graph.has_node("/big")).unwrap();
    assert!(late(b"now", 64 << 10));
}

#[test]
fn a_node_describes_its_types_without_spinning() {
    let world = World::new();
    let (robot, desk) = (world.idle_node("robot"), world.idle_node("desk"));
    let _count = robot.publisher::<Int32>("count").unwrap();
    let client = desk.client::<GetTypeDescription>("robot/get_type_description").unwrap();
    let ask =
        |type_hash: String| client.call(GetTypeDescriptionRequest { type_hash, ..Default::default() }, LONG).wait();

    let known = ask(Int32::type_hash().unwrap().to_string()).unwrap();
    assert_eq!((known.successful, known.type_description), (true, Int32::type_description().unwrap().into()));
    assert!(ask(format!("RIHS01_{}", "0".repeat(64))).unwrap().failure_reason.contains("not currently in use"));
    assert!(!ask("nonsense".into()).unwrap().successful);
}
