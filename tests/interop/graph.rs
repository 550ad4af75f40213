//! How our nodes look to ROS 2's tools and to Wireshark, and theirs to us.

use std::process::Command;
use std::time::Instant;

use spindle::msgs::rcl_interfaces::{Log, ParameterEvent};
use spindle::msgs::std_msgs::String as Text;
use spindle::msgs::std_srvs::{SetBool, SetBoolRequest};
use spindle::prelude::*;
use spindle::ros::Role;

use crate::harness::{PATIENCE, Peer, Process, example, node, shell};

against!(rclpy_lists_our_node_and_drops_it_within_a_second_of_ctrl_c: jazzy, kilted);
fn rclpy_lists_our_node_and_drops_it_within_a_second_of_ctrl_c(peer: Peer) {
    let talker = Process::start(example("talker").args(["--ros-args", "-e", "/robot"]));
    let mut observer = peer.start("ros_graph.py", &[]);
    let their_hash = |name: &str| {
        let description = std::fs::read(peer.prefix().join(format!("share/{name}.json"))).unwrap();
        let description: serde_json::Value = serde_json::from_slice(&description).unwrap();
        description["type_hashes"][0]["hash_string"].as_str().unwrap().to_owned()
    };
    let topics = [
        ("chatter", Text::type_name()),
        ("parameter_events", ParameterEvent::type_name()),
        ("rosout", Log::type_name()),
    ];
    for (topic, name) in topics {
        assert_eq!(observer.line(), format!("publisher /{topic} {name} {}", their_hash(&name)));
    }
    assert_eq!(observer.line(), "service /talker/describe_parameters rcl_interfaces/srv/DescribeParameters");
    assert_eq!(observer.expect("enclave"), "enclave /robot");
    assert!(observer.line().starts_with("heard Hello World: "));

    let interrupted = Instant::now();
    talker.interrupt();
    observer.expect("gone");
    eprintln!("dropped after {:?}", interrupted.elapsed());
    assert!(interrupted.elapsed() < Duration::from_secs(1));
    talker.finish();
}

against!(we_list_an_rclpy_node_and_drop_it_when_it_leaves: jazzy, kilted);
fn we_list_an_rclpy_node_and_drop_it_when_it_leaves(peer: Peer) {
    let (node, program) = (node("observer"), peer.serve("ros_topics.py", &[]));
    let owned = |graph: &spindle::ros::Graph| graph.find(Role::Subscription, "/our_latch").any(|it| it.node.is_some());
    let graph = node
        .wait_for_graph(PATIENCE, |graph| owned(graph) && graph.services().contains_key("/peer/get_parameters"))
        .unwrap();
    let latch = graph.find(Role::Subscription, "/our_latch").next().unwrap();
    assert_eq!((latch.node.as_ref().unwrap().to_string(), latch.type_hash()), ("/peer".into(), Text::type_hash()));
    program.finish();
    node.wait_for_graph(PATIENCE, |graph| !graph.has_node("/peer") && !graph.topics().contains_key("/out")).unwrap();
}

against!(wireshark_finds_nothing_malformed_in_our_traffic: kilted);
fn wireshark_finds_nothing_malformed_in_our_traffic(peer: Peer) {
    // Loss brings out the repairs. A capture sees a packet before the firewall drops it.
    shell(
        "nft add table ip test; nft add chain ip test input '{ type filter hook input priority 0; }'
         nft add rule ip test input udp dport != 9 numgen inc mod 13 == 0 drop",
    );
    let live = "exec tshark -q -i lo -B 64 -f udp -w /dev/shm/all.pcap -P -l -T fields -e udp.dstport 2>&1";
    let mut capture = Process::start(Command::new("sh").args(["-c", live]));
    capture.expect("Capture started");

    let (ours, theirs) = (node("ours"), peer.serve("ros_topics.py", &[]));
    let over_udp = Context::builder().config(Config::default().shared_memory(false));
    let other = over_udp.build().unwrap().node("other").unwrap();
    let (out, back) = (ours.publisher::<Text>("out").unwrap(), other.subscription::<Text>("back").unwrap());
    let _overhearing = other.subscription::<Text>("out").unwrap();
    out.wait_for_subscriptions(2, PATIENCE).unwrap();
    for length in [1, 2, 3, 4, 1 << 20] {
        out.publish(Text { data: "x".repeat(length) }).unwrap();
        back.receive(PATIENCE).unwrap();
    }
    ours.serve::<SetBool>("set_bool", |_| Default::default()).unwrap();
    let clients = [(); 2].map(|()| other.client::<SetBool>("set_bool").unwrap());
    for client in clients.iter().cycle().take(20) {
        ours.spin_until(client.call(SetBoolRequest::default(), PATIENCE), PATIENCE).unwrap().unwrap();
    }
    drop(out);
    [ours, other].iter().for_each(|node| node.context().shutdown());
    drop(theirs);

    // Once the capture shows this marker, it has all that came before.
    std::net::UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"end", "127.0.0.1:9").unwrap();
    while capture.line() != "9" {}
    capture.interrupt();
    capture.finish();

    let our_packets = |filter: &str, field: &str| {
        shell(&format!("tshark -r /dev/shm/all.pcap -Y 'rtps.vendorId == 0 && ({filter})' -T fields -e {field}"))
    };
    let submessages = our_packets("rtps", "rtps.sm.id");
    for (name, id) in
        [("ACKNACK", "0x06"), ("HEARTBEAT", "0x07"), ("GAP", "0x08"), ("DATA", "0x15"), ("DATA_FRAG", "0x16")]
    {
        assert!(submessages.contains(id), "the capture has no {name} of ours");
    }
    assert_eq!(
        our_packets("_ws.malformed || _ws.expert.severity >= warning", "frame.number -e _ws.expert.message"),
        ""
    );
}
