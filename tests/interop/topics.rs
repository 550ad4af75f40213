//! Samples of every size in both directions, on each kind of network.

use spindle::dds::DiscoveryRange;
use spindle::msgs::std_msgs::String as Text;
use spindle::prelude::*;

use crate::harness::{PATIENCE, Peer, Process, shell, spin_in_background};

/// What rmw_cyclonedds makes of the localhost range.
const CYCLONE_LOCALHOST: &str = "<General><AllowMulticast>false</AllowMulticast></General><Discovery>\
    <ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>\
    <Peers><Peer address=\"localhost\"/></Peers></Discovery>";

/// An Ethernet interface whose cable ends in this same namespace, so that peers announce an address beside loopback's.
fn add_ethernet() {
    shell(
        "ip link add eth0 type veth peer name cable; ip address add 198.18.0.1/24 dev eth0
         ip link set cable up; ip link set eth0 up; ip route replace 224.0.0.0/4 dev eth0",
    );
}

against!(samples_arrive_intact_in_the_subnet_range: jazzy, kilted, cyclone);
fn samples_arrive_intact_in_the_subnet_range(peer: Peer) {
    add_ethernet();
    exchange(peer, DiscoveryRange::Subnet, DiscoveryRange::Subnet);
}

against!(samples_arrive_intact_in_the_localhost_range: jazzy, kilted, cyclone);
fn samples_arrive_intact_in_the_localhost_range(peer: Peer) {
    add_ethernet();
    exchange(peer, DiscoveryRange::Localhost, DiscoveryRange::Localhost);
}

against!(our_localhost_range_meets_a_peer_on_its_defaults: jazzy, kilted);
fn our_localhost_range_meets_a_peer_on_its_defaults(peer: Peer) {
    add_ethernet();
    exchange(peer, DiscoveryRange::Localhost, DiscoveryRange::Subnet);
}

against!(our_defaults_meet_a_peer_in_the_localhost_range: jazzy, kilted, cyclone);
fn our_defaults_meet_a_peer_in_the_localhost_range(peer: Peer) {
    add_ethernet();
    exchange(peer, DiscoveryRange::Subnet, DiscoveryRange::Localhost);
}

against!(defaults_work_with_only_a_loopback_that_lacks_multicast: jazzy, kilted, cyclone);
fn defaults_work_with_only_a_loopback_that_lacks_multicast(peer: Peer) {
    shell("ip route delete 224.0.0.0/4; ip link set lo multicast off");
    exchange(peer, DiscoveryRange::Subnet, DiscoveryRange::Subnet);
}

fn exchange(peer: Peer, ours: DiscoveryRange, theirs: DiscoveryRange) {
    let node = Context::builder().config(Config::default().range(ours)).build().unwrap().node("spindle").unwrap();
    let latch = node.publisher::<Text>("our_latch".qos(Qos::latched())).unwrap();
    ["one", "two", "three"].into_iter().for_each(|text| latch.publish(Text { data: text.into() }).unwrap());

    let mut command = peer.command(if peer.0 == "cyclone" { "cyclone_topics.py" } else { "ros_topics.py" });
    if theirs == DiscoveryRange::Localhost {
        command.env("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST").env("CYCLONEDDS_URI", CYCLONE_LOCALHOST);
    }
    let mut program = Process::start(&mut command);
    program.expect("ready");
    assert_eq!(program.line(), "latched three");
    let volatile = node.subscription::<Text>("their_latch").unwrap();
    volatile.wait_for_publishers(1, PATIENCE).unwrap();
    let their_latch = node.subscription::<Text>("their_latch".transient_local()).unwrap();
    assert_eq!(their_latch.receive(PATIENCE).unwrap().data, "third");

    let out = node.publisher::<Text>("out".keep_last(100)).unwrap();
    let back = node.subscription::<Text>("back".keep_last(100)).unwrap();
    out.wait_for_subscriptions(1, PATIENCE).unwrap();
    back.wait_for_publishers(1, PATIENCE).unwrap();
    let large: String = (0..1 << 19).map(|index| format!("{index:07x}.")).collect();
    let texts: Vec<_> = (0..50).map(|length| "abcé".repeat(length)).chain([large, "end".into()]).collect();
    texts.iter().for_each(|text| out.publish(Text { data: text.clone() }).unwrap());
    for text in texts {
        assert!(back.receive(PATIENCE).unwrap().data == text.to_uppercase(), "{} bytes changed", text.len());
    }
    assert_eq!(volatile.take(), None, "a volatile subscription was given the history");

    let lossy = node.publisher::<Text>("lossy".qos(Qos::best_effort())).unwrap();
    lossy.wait_for_subscriptions(1, PATIENCE).unwrap();
    // Cyclone acknowledges an announcement before it acts on it, and best effort does not repair a sample sent in between.
    node.timer(Duration::from_millis(100), move || lossy.publish(Text { data: "beat".into() }));
    spin_in_background(&node);
    assert_eq!(program.line(), "lossy beat");
    assert!(program.finish().iter().all(|line| line == "lossy beat"));
}
