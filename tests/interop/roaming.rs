//! Partitions, changed addresses, several interfaces, IPv6 and networks without multicast, between real hosts.
//!
//! With `--nocapture` each test prints how long data took to resume.

use std::net::IpAddr;
use std::process::Command;
use std::time::Instant;
use std::{env, fs, io, thread};

use serde_json::Value;
use spindle::dds::IpVersion;
use spindle::msgs::std_msgs::String as Text;
use spindle::prelude::*;

use crate::harness::{Host, PATIENCE, Peer, Process, Switch, isolated, shell};

const SPINDLE: Peer = Peer("spindle");
const RELAY: &str = "SPINDLE_INTEROP_RELAY";
/// That of our participants here, so that a partition which outlasts it is short.
const LEASE: Duration = Duration::from_secs(6);
const CYCLONE_IPV6: &str = "<General><Transport>udp6</Transport></General>";
const CYCLONE_BOTH_INTERFACES: &str = "<General><Interfaces><NetworkInterface name=\"eth0\"/>\
    <NetworkInterface name=\"wlan0\"/></Interfaces></General>";
/// A plain Cyclone DDS program takes any free ports, where under ROS 2 it takes the standard ones.
const CYCLONE_STANDARD_PORTS: &str = "<Discovery><ParticipantIndex>auto</ParticipantIndex></Discovery>";

/// Like `against!`, and against another process of ours too.
macro_rules! against_us_and {
    ($check:ident: $($peer:ident),*) => {
        mod $check {
            #[test]
            fn spindle() {
                super::relay_or(|| super::$check(super::SPINDLE));
            }
            $(#[test]
            fn $peer() {
                $crate::harness::isolated(|| super::$check($crate::harness::Peer(stringify!($peer))));
            })*
        }
    };
}

/// Runs `test`, unless this process was started to answer `out` on `back` in capitals, as the peers' programs do.
fn relay_or(test: impl FnOnce()) {
    if env::var_os(RELAY).is_none() {
        return isolated(test);
    }
    let node =
        Context::builder().config(Config::from_env().unwrap().lease(LEASE)).build().unwrap().node("peer").unwrap();
    let back = node.publisher::<Text>("back".keep_last(100)).unwrap();
    node.subscribe("out".keep_last(100), move |text: Text| back.publish(Text { data: text.data.to_uppercase() }))
        .unwrap();
    thread::spawn(move || node.spin());
    println!("ready");
    io::read_to_string(io::stdin()).unwrap();
}

fn start_relay(peer: Peer, host: &Host, variables: &[(&str, &str)]) -> Process {
    let mut command = match peer.0 {
        "spindle" => Command::new(env::current_exe().unwrap()),
        "cyclone" => peer.command("cyclone_topics.py"),
        _ => peer.command("ros_topics.py"),
    };
    if peer == SPINDLE {
        command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(RELAY, "1");
    }
    let mut relay = Process::start(&mut host.command(command.envs(variables.iter().copied())));
    relay.expect("ready");
    relay
}

/// This host and another on one switch.
struct Lan {
    here: Host,
    far: Host,
    switch: Switch,
}

impl Lan {
    fn new() -> Self {
        Self::with(["198.18.0.1/24", "198.18.0.2/24"])
    }

    fn with(addresses: [&str; 2]) -> Self {
        let lan = Self { here: Host::this(), far: Host::new(), switch: Switch::new() };
        lan.switch.plug(&lan.here, "eth0", addresses[0]);
        lan.switch.plug(&lan.far, "eth0", addresses[1]);
        lan
    }
}

fn change_address(host: &Host, address: &str) {
    host.shell(&format!("ip address flush dev eth0; ip address add {address} dev eth0"));
}

/// Our end of a conversation with a relay.
struct Caller {
    node: Node,
    out: Publisher<Text>,
    back: Subscription<Text>,
    sent: u32,
    last_answer: u32,
}

impl Caller {
    fn new(config: Config) -> Self {
        let node = Context::builder().config(config.lease(LEASE)).build().unwrap().node("caller").unwrap();
        let (out, back) =
            (node.publisher("out".keep_last(100)).unwrap(), node.subscription("back".keep_last(100)).unwrap());
        Self { node, out, back, sent: 0, last_answer: 0 }
    }

    fn participant(&self) -> &Participant {
        self.node.context().participant()
    }

    /// Publishes, and listens for 20 ms. No answer may come twice or out of order.
    fn call(&mut self) {
        self.sent += 1;
        self.out.publish(Text { data: self.sent.to_string() }).unwrap();
        while let Ok(answer) = self.back.receive(Duration::from_millis(20)) {
            let number = answer.data.parse().unwrap();
            assert!(number > self.last_answer, "{number} came after {}", self.last_answer);
            self.last_answer = number;
        }
    }

    fn call_for(&mut self, duration: Duration) {
        let start = Instant::now();
        while start.elapsed() < duration {
            self.call();
        }
    }

    /// Calls until something that is published from now on is answered.
    #[track_caller]
    fn assert_resumes(&mut self, after: &str) {
        let (start, before) = (Instant::now(), self.sent);
        while self.last_answer <= before {
            assert!(start.elapsed() < PATIENCE, "no data after {after}: {:#?}", self.participant().survey());
            self.call();
        }
        println!("{}: {:.2} s after {after}", thread::current().name().unwrap(), start.elapsed().as_secs_f64());
    }

    fn peer_address(&self) -> Option<IpAddr> {
        self.participant().survey().peers[0].address
    }
}

fn spindle(host: &Host, arguments: &str) -> Command {
    host.command(Command::new(env!("CARGO_BIN_EXE_spindle")).args(arguments.split(' ')))
}

against_us_and!(data_resumes_after_a_partition_shorter_or_longer_than_the_lease: jazzy, cyclone);
fn data_resumes_after_a_partition_shorter_or_longer_than_the_lease(peer: Peer) {
    let lan = Lan::new();
    let (_relay, mut caller) = (start_relay(peer, &lan.far, &[]), Caller::new(Config::default()));
    caller.assert_resumes("the start");
    // An address that the peer does not need is no reason to match afresh, and so to lose samples.
    shell("ip address add 198.18.7.1/24 dev eth0");
    caller.call_for(LEASE / 3);
    lan.switch.partition();
    caller.call_for(LEASE / 2);
    lan.switch.heal();
    caller.assert_resumes("a short partition");
    assert_eq!(caller.participant().statistics().reintroductions, 0);

    lan.switch.partition();
    while !caller.participant().peers().is_empty() {
        caller.call();
    }
    caller.call_for(LEASE / 4);
    lan.switch.heal();
    caller.assert_resumes("a partition that outlasted both leases");
}

against_us_and!(data_resumes_after_our_address_has_changed_or_our_interface_was_replaced: jazzy, kilted, cyclone);
fn data_resumes_after_our_address_has_changed_or_our_interface_was_replaced(peer: Peer) {
    let lan = Lan::new();
    let (_relay, mut caller) = (start_relay(peer, &lan.far, &[]), Caller::new(Config::default()));
    caller.assert_resumes("the start");
    change_address(&lan.here, "198.18.0.11/24");
    caller.assert_resumes("our address changed");

    shell("ip link delete eth0");
    caller.call_for(Duration::from_millis(500));
    lan.switch.plug(&lan.here, "eth0", "198.18.0.21/24");
    caller.assert_resumes("our interface was replaced");
    assert_eq!(caller.participant().statistics().address_changes, 4);

    // By the time that we are back we have forgotten the peer, but it may not have forgotten us.
    if peer.0 == "cyclone" {
        lan.switch.drop_frames("ip saddr 198.18.0.2");
        while !caller.participant().peers().is_empty() {
            caller.call();
        }
        change_address(&lan.here, "198.18.0.31/24");
        lan.switch.heal();
        caller.assert_resumes("we forgot it and moved");
    }

    // A newcomer that is deaf to multicast can be found only by hearing its own.
    lan.far
        .shell("nft 'table ip deaf { chain in { type filter hook input priority 0; ip daddr 224.0.0.0/4 drop; }; }'");
    let _newcomer = Process::start(&mut spindle(&lan.far, "topic pub /new std_msgs/msg/Empty"));
    caller.participant().wait_for_endpoint(PATIENCE, |endpoint| endpoint.topic == "rt/new").unwrap();
}

// Cyclone DDS binds its sending socket to the address that it started with.
against_us_and!(a_peer_s_changed_address_is_followed: jazzy);
fn a_peer_s_changed_address_is_followed(peer: Peer) {
    let lan = Lan::new();
    let (_relay, mut caller) = (start_relay(peer, &lan.far, &[]), Caller::new(Config::default()));
    caller.assert_resumes("the start");
    change_address(&lan.far, "198.18.0.12/24");
    caller.assert_resumes("its address changed");
    assert_eq!(caller.peer_address(), "198.18.0.12".parse().ok());
}

against_us_and!(the_same_host_goes_on_while_the_network_comes_and_goes: jazzy);
fn the_same_host_goes_on_while_the_network_comes_and_goes(peer: Peer) {
    let lan = Lan::new();
    let _relay = start_relay(peer, &lan.here, &[]);
    let mut caller = Caller::new(Config::default().shared_memory(false));
    caller.assert_resumes("the start");
    for change in ["ip address flush dev eth0", "ip address add 198.18.0.11/24 dev eth0", "ip link delete eth0"] {
        shell(change);
        caller.call_for(Duration::from_secs(2));
        caller.assert_resumes(change);
    }
    let counts = caller.participant().statistics();
    assert_eq!((counts.address_changes, counts.expired_peers, counts.failovers), (3, 0, 0));
    // Fast DDS sends to the address that we announced, even on one host.
    assert_eq!(counts.reintroductions, u64::from(peer != SPINDLE));
    assert_eq!(caller.peer_address(), "127.0.0.1".parse().ok());
}

against_us_and!(a_node_that_starts_before_its_network_needs_no_restart: jazzy);
fn a_node_that_starts_before_its_network_needs_no_restart(peer: Peer) {
    let (here, far, switch) = (Host::this(), Host::new(), Switch::new());
    switch.plug(&far, "eth0", "198.18.0.2/24");
    let (_relay, mut caller) = (start_relay(peer, &far, &[]), Caller::new(Config::default().interface("wl*")));
    switch.plug(&here, "wlan0", "198.18.0.1/24");
    caller.assert_resumes("the network came up");
}

#[test]
fn each_change_of_address_is_logged_once_and_an_interface_that_is_down_is_not_announced() {
    isolated(|| {
        let lan = Lan::new();
        lan.far.shell(
            "ip link add eth1 type veth peer name loose; ip address add 198.18.1.2/24 dev eth1; ip link set eth1 up",
        );
        let script = format!("exec {} topic pub /beat std_msgs/msg/Empty 2>&1", env!("CARGO_BIN_EXE_spindle"));
        let mut talker = Process::start(&mut lan.far.command(Command::new("sh").args(["-c", &script])));
        let participant = Participant::with_config(Config::default()).unwrap();
        let peer = participant.wait_for_peer(PATIENCE, |_| true).unwrap();
        assert_eq!(peer.data_addresses, ["198.18.0.2:7411".parse().unwrap()]);

        change_address(&lan.far, "198.18.0.12/24");
        assert!(talker.expect("the address").contains("lost the address 198.18.0.2/24 on eth0"));
        assert!(talker.expect("the address").contains("gained the address 198.18.0.12/24 on eth0"));
        lan.far.shell("ip link set eth0 alias uplink; ip link set loose up");
        assert!(talker.expect("the address").contains("gained the address 198.18.1.2/24 on eth1"));
        talker.interrupt();
        assert!(talker.finish().iter().all(|line| !line.contains("the address")));
    });
}

against_us_and!(a_peer_with_several_addresses_is_reached_at_one_that_works_and_then_at_another: kilted, cyclone);
fn a_peer_with_several_addresses_is_reached_at_one_that_works_and_then_at_another(peer: Peer) {
    let (here, far) = (Host::this(), Host::new());
    // The first of its interfaces leads nowhere, and one has the same address on both hosts.
    let [nowhere, containers, other_containers, wire, radio] = [(); 5].map(|()| Switch::new());
    nowhere.plug(&far, "vpn0", "198.18.9.2/24");
    for (host, number, containers) in [(&here, 1, &containers), (&far, 2, &other_containers)] {
        containers.plug(host, "docker0", "198.18.8.1/24");
        radio.plug(host, "wlan0", &format!("198.18.1.{number}/24"));
        wire.plug(host, "eth0", &format!("198.18.0.{number}/24"));
    }
    let _relay = start_relay(peer, &far, &[("CYCLONEDDS_URI", CYCLONE_BOTH_INTERFACES)]);
    let mut caller = Caller::new(Config::default());
    caller.assert_resumes("the start");
    let start = Instant::now();
    while caller.peer_address() != "198.18.0.2".parse().ok() {
        assert!(start.elapsed() < PATIENCE, "the wire is not preferred: {:#?}", caller.participant().survey());
        caller.call();
    }

    let report = Process::start(&mut spindle(&here, "doctor --json --timeout 30")).finish();
    let report: Value = serde_json::from_str(&report[0]).unwrap();
    let mut peers = report["peers"].as_array().unwrap().iter();
    let relay = peers.find(|peer| peer["address"] != "127.0.0.1").unwrap().to_string();
    assert!(relay.contains("198.18.1.2:") && relay.contains("answers") && !relay.contains("198.18.8.1"), "{relay}");

    shell("ip link set eth0 down");
    caller.assert_resumes("our cable was pulled");
    assert_eq!(caller.peer_address(), "198.18.1.2".parse().ok());
    // Cyclone DDS sends by one path, and never leaves one that we still announce.
    if peer.0 != "cyclone" {
        shell("ip link set eth0 up");
        while caller.peer_address() != "198.18.0.2".parse().ok() {
            assert!(start.elapsed() < PATIENCE, "the wire is not returned to: {:#?}", caller.participant().survey());
            caller.call();
        }
        wire.partition();
        caller.assert_resumes("a switch failed unnoticed");
        assert_eq!(caller.peer_address(), "198.18.1.2".parse().ok());
    }
}

against_us_and!(ipv6_carries_discovery_and_large_samples_without_ip_fragments: cyclone);
fn ipv6_carries_discovery_and_large_samples_without_ip_fragments(peer: Peer) {
    let lan = Lan::with(["fd00::1/64", "fd00::2/64"]);
    let variables = [("SPINDLE_IP_VERSION", "6"), ("CYCLONEDDS_URI", CYCLONE_IPV6)];
    let relay = start_relay(peer, &lan.far, &variables);
    let mut caller = Caller::new(Config::default().ip_version(IpVersion::V6));
    caller.assert_resumes("the start");
    assert_eq!(caller.peer_address(), "fd00::2".parse().ok());
    // The system takes a second or two to check that the new address is unique.
    shell("ip address delete fd00::1/64 dev eth0; ip address add fd00::11/64 dev eth0");
    caller.assert_resumes("our address changed");

    caller.out.publish(Text { data: "a".repeat(1 << 20) }).unwrap();
    while caller.back.receive(PATIENCE).unwrap().data != "A".repeat(1 << 20) {}
    assert_eq!(shell("nstat --ignore --zeros --noupdate Ip6FragCreates").split_whitespace().nth(2), Some("0"));

    drop((relay, caller));
    let _neighbour = start_relay(peer, &lan.here, &variables);
    Caller::new(Config::default().ip_version(IpVersion::V6)).assert_resumes("a start on the same host");
}

against_us_and!(without_multicast_a_static_peer_is_found_once_its_name_resolves: jazzy, cyclone);
fn without_multicast_a_static_peer_is_found_once_its_name_resolves(peer: Peer) {
    let lan = Lan::new();
    lan.switch.drop_frames("ip daddr 224.0.0.0/4");
    // Names come from this file alone, which only this test's mount namespace sees.
    shell(
        "touch /dev/shm/hosts; mount --bind /dev/shm/hosts /etc/hosts
         echo 'hosts: files' > /dev/shm/nsswitch; mount --bind /dev/shm/nsswitch /etc/nsswitch.conf",
    );
    let _relay = start_relay(peer, &lan.far, &[("CYCLONEDDS_URI", CYCLONE_STANDARD_PORTS)]);
    let mut caller = Caller::new(Config::default().static_peer("robot"));
    caller.call_for(Duration::from_secs(1));
    let survey = caller.participant().survey();
    assert_eq!((survey.unresolved_peers, survey.peers.len()), (vec!["robot".to_owned()], 0));
    fs::write("/dev/shm/hosts", "198.18.0.2 robot\n").unwrap();
    caller.assert_resumes("the name resolved");
}

#[test]
fn a_static_peer_s_processes_are_all_found_by_a_host_that_only_lists_it() {
    isolated(|| {
        let lan = Lan::new();
        lan.switch.drop_frames("ip daddr 224.0.0.0/4");
        let mut participants: Vec<_> =
            (0..50).map(|_| Participant::with_config(Config::default().shared_memory(false)).unwrap()).collect();
        participants.drain(1..45);
        let mut watcher = spindle(&lan.far, "topic echo /silence std_msgs/msg/Empty");
        let _watcher = Process::start(watcher.env("ROS_STATIC_PEERS", "198.18.0.1"));
        for participant in &participants {
            participant.wait_for_endpoint(PATIENCE, |endpoint| endpoint.topic == "rt/silence").unwrap();
        }
        let mut doctor = spindle(&lan.far, "doctor --json --timeout 30");
        let report = Process::start(doctor.env("ROS_STATIC_PEERS", "198.18.0.3")).finish();
        assert!(report[0].contains("nobody was heard on the static peer 198.18.0.3"), "{report:?}");
    });
}
