//! Lossy, slow and shared Ethernet between hosts, with ROS 2, Cyclone DDS or ourselves at the far end.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use serde_json::Value;
use spindle::msgs::std_msgs::{String as Text, UInt8MultiArray};
use spindle::prelude::*;

use crate::harness::{Host, PATIENCE, Peer, Process, Switch, isolated, shell};

/// All that an untuned Linux grants.
const UNTUNED_BUFFER: usize = 212_992;
/// By default Fast DDS sends datagrams of 45 frames, of which one in a hundred gets through 10% loss.
const FAST_DDS_WITHIN_THE_MTU: &str = "UDPv4?max_msg_size=1472B";

/// This host and `others` on one switch. Each datagram is a frame of its own, as on a cable.
fn network<const OTHERS: usize>() -> (Switch, [Host; OTHERS]) {
    let (switch, this, others) = (Switch::new(), Host::this(), [(); OTHERS].map(|()| Host::new()));
    for (host, number) in [&this].into_iter().chain(&others).zip(1..) {
        switch.plug(host, "eth0", &format!("198.18.0.{number}/24"));
        host.shell("ip link set eth0 gso_max_segs 1");
    }
    (switch, others)
}

/// Starts the peer that answers `out` on `back` in capitals, and prints what comes on `lossy`.
fn start_on(host: &Host, peer: Peer) -> Process {
    let mut command = peer.command(if peer.0 == "cyclone" { "cyclone_topics.py" } else { "ros_topics.py" });
    let mut program =
        Process::start(&mut host.command(command.env("FASTDDS_BUILTIN_TRANSPORTS", FAST_DDS_WITHIN_THE_MTU)));
    program.expect("ready");
    program
}

fn node_with(config: Config) -> Node {
    Context::builder().config(config).build().unwrap().node("spindle").unwrap()
}

/// Counts the frames at this host's `hook` that are for the multicast group of samples.
fn count_multicast(hook: &str) -> impl Fn() -> u64 {
    shell(&format!(
        "nft 'table ip {hook}s {{ chain c {{ type filter hook {hook} priority 0; udp dport 7401 counter; }}; }}'"
    ));
    move || {
        let listing = shell(&format!("nft list table ip {hook}s"));
        listing.split_whitespace().skip_while(|word| *word != "packets").nth(1).unwrap().parse().unwrap()
    }
}

against!(four_mebibytes_go_both_ways_through_a_tenth_lost: jazzy, kilted, cyclone);
fn four_mebibytes_go_both_ways_through_a_tenth_lost(peer: Peer) {
    let (switch, [far]) = network();
    let (_program, node) = (start_on(&far, peer), node_with(Config::default().socket_buffer(UNTUNED_BUFFER)));
    let (out, back) = (node.publisher::<Text>("out").unwrap(), node.subscription::<Text>("back").unwrap());
    out.wait_for_subscriptions(1, PATIENCE).unwrap();
    back.wait_for_publishers(1, PATIENCE).unwrap();
    switch.drop_frames("ip protocol udp numgen random mod 10 0");
    let (text, start): (String, _) = ((0..1 << 19).map(|index| format!("{index:07x}.")).collect(), Instant::now());
    out.publish(Text { data: text.clone() }).unwrap();
    out.wait_for_acknowledgments(PATIENCE).unwrap();
    let there = start.elapsed();
    assert!(back.receive(PATIENCE).unwrap().data == text.to_uppercase());
    let counts = node.context().participant().statistics();
    println!("there in {there:?}, back in {:?}: {counts:?}", start.elapsed() - there);
    assert!(counts.resent > 200 && counts.requested > 200, "{counts:?}");
}

#[test]
fn four_mebibytes_cross_a_tenth_lost_between_our_own_on_untuned_buffers() {
    isolated(|| {
        let (switch, [far]) = network();
        switch.drop_frames("ip protocol udp numgen random mod 10 0");
        let node = node_with(Config::default().socket_buffer(UNTUNED_BUFFER));
        let publisher = node.publisher::<UInt8MultiArray>("large").unwrap();
        let mut echo = Command::new(env!("CARGO_BIN_EXE_spindle"));
        echo.args(["topic", "echo", "/large"]).env("SPINDLE_SOCKET_BUFFER", UNTUNED_BUFFER.to_string());
        let mut listener = Process::start(&mut far.command(&echo));
        publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
        let mut sample = UInt8MultiArray { data: vec![7; 4 << 20], ..Default::default() };
        for number in 1..=2 {
            sample.layout.data_offset = number;
            publisher.publish(&sample).unwrap();
            publisher.wait_for_acknowledgments(PATIENCE).unwrap();
            listener.expect(&format!("data_offset: {number}"));
        }
        assert_eq!(far.shell("nstat --ignore --zeros --noupdate IpReasmReqds").split_whitespace().nth(2), Some("0"));
    });
}

against!(a_best_effort_viewer_on_a_slow_link_gets_whole_fresh_images: jazzy, kilted, cyclone);
fn a_best_effort_viewer_on_a_slow_link_gets_whole_fresh_images(peer: Peer) {
    const IMAGE: usize = 50_000;
    let (_switch, [far]) = network();
    let (mut viewer, node) = (start_on(&far, peer), node_with(Config::default()));
    let camera = node.publisher::<Text>("lossy".qos(Qos::best_effort())).unwrap();
    let local = node_with(Config::default()).subscription::<Text>("lossy".qos(Qos::best_effort().keep_all())).unwrap();
    camera.wait_for_subscriptions(2, PATIENCE).unwrap();
    // A quarter of what the camera needs, behind a queue that would make every image stale.
    shell("tc qdisc add dev eth0 root tbf rate 2mbit burst 4k latency 2s");
    let (start, is_over) = (Instant::now(), AtomicBool::new(false));
    let published = thread::scope(|scope| {
        let publisher = scope.spawn(|| {
            let frames = (0..).take_while(|_| !is_over.load(Relaxed) && start.elapsed() < PATIENCE);
            frames.fold(0, |count, _: u32| {
                let data = format!("{} {}", start.elapsed().as_millis(), "x".repeat(IMAGE));
                camera.publish(Text { data }).unwrap();
                thread::sleep(Duration::from_millis(50));
                count + 1
            })
        });
        let mut fresh_in_a_row = 0;
        while fresh_in_a_row < 12 {
            let line = viewer.expect("lossy");
            let [_, taken_at, pixels] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("a broken image") };
            assert_eq!(pixels.len(), IMAGE);
            let age = start.elapsed() - Duration::from_millis(taken_at.parse().unwrap());
            fresh_in_a_row = if age < Duration::from_secs(1) { fresh_in_a_row + 1 } else { 0 };
        }
        is_over.store(true, Relaxed);
        publisher.join().unwrap()
    });
    (0..published).for_each(|_| drop(local.receive(PATIENCE).unwrap()));
    let counts = node.context().participant().statistics();
    assert!(counts.slowdowns > 0 && counts.skipped > 0, "{counts:?}");
}

against!(multicast_carries_samples_to_and_from_peers_that_listen: cyclone);
fn multicast_carries_samples_to_and_from_peers_that_listen(peer: Peer) {
    const COUNT: usize = 40;
    let (switch, hosts) = network::<2>();
    let _programs = hosts.each_ref().map(|host| start_on(host, peer));
    let (sent, heard) = (count_multicast("output"), count_multicast("input"));
    let nodes = [(); 2].map(|()| node_with(Config::default().multicast_data(true)));
    let out = nodes[0].publisher::<Text>("out".keep_last(100)).unwrap();
    let backs = nodes.each_ref().map(|node| node.subscription::<Text>("back".keep_last(100)).unwrap());
    out.wait_for_subscriptions(2, PATIENCE).unwrap();
    backs.iter().for_each(|back| back.wait_for_publishers(2, PATIENCE).unwrap());
    switch.drop_frames("udp dport 7401 numgen inc mod 10 0");
    for number in 0..COUNT {
        out.publish(Text { data: format!("sample {number}") }).unwrap();
        for back in backs.iter().chain(&backs) {
            assert_eq!(back.receive(PATIENCE).unwrap().data, format!("SAMPLE {number}"));
        }
    }
    let counts = nodes[0].context().participant().statistics();
    assert!(sent() > COUNT as u64 / 2 && sent() <= COUNT as u64 && heard() > COUNT as u64, "{} {}", sent(), heard());
    assert!((1..COUNT as u64).contains(&counts.resent) && counts.malformed == 0, "{counts:?}");
}

#[test]
fn multicast_carries_large_samples_once_to_our_own_on_several_hosts() {
    isolated(|| {
        let (_switch, hosts) = network::<3>();
        let mut echo = Command::new(env!("CARGO_BIN_EXE_spindle"));
        echo.args(["topic", "echo", "/many", "std_msgs/msg/String"]).env("SPINDLE_MULTICAST_DATA", "1");
        let (node, sent) = (node_with(Config::default().multicast_data(true)), count_multicast("output"));
        let publisher = node.publisher::<Text>("many").unwrap();
        let listeners = hosts.each_ref().map(|host| Process::start(&mut host.command(&echo)));
        publisher.wait_for_subscriptions(3, PATIENCE).unwrap();
        let frames =
            || shell("ip -json -statistics link show eth0").parse::<Value>().unwrap()[0]["stats64"]["tx"].clone();
        let before = frames()["bytes"].as_u64().unwrap();
        publisher.publish(Text { data: format!("start{}", "x".repeat(100_000)) }).unwrap();
        listeners.into_iter().for_each(|mut listener| drop(listener.expect("startxxx")));
        assert!(sent() > 0 && frames()["bytes"].as_u64().unwrap() - before < 190_000);
    });
}

#[test]
fn a_clamped_buffer_and_its_overflows_are_reported() {
    isolated(|| {
        let mut echo = Command::new("sh");
        let script = "exec \"$0\" topic echo /flood std_msgs/msg/String 2>&1";
        echo.args(["-c", script, env!("CARGO_BIN_EXE_spindle")]).env("SPINDLE_SHARED_MEMORY", "0");
        Process::start(echo.env("SPINDLE_SOCKET_BUFFER", "1073741824")).expect("the system clamps socket buffers");

        let node = node_with(Config::default());
        let publisher = node.publisher::<Text>("flood").unwrap();
        echo.env("SPINDLE_SOCKET_BUFFER", "65536");
        let mut listener = Process::start(&mut echo);
        publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
        let signal = |name: &str| shell(&format!("kill -{name} {}", listener.id()));
        signal("STOP");
        publisher.publish(Text { data: format!("start{}", "x".repeat(1 << 20)) }).unwrap();
        thread::sleep(Duration::from_millis(200));
        signal("CONT");
        listener.expect("found a socket's buffer of 128 KiB full");
        publisher.wait_for_acknowledgments(PATIENCE).unwrap();
    });
}
