//! Our own processes on one host and on two, where the kernel's interfaces, multicast and offloads take part.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Host, Process, Switch, isolated, shell};

const SPINDLE: &str = env!("CARGO_BIN_EXE_spindle");

/// A second host, joined to this one by Ethernet at MTU 1500.
struct OtherHost {
    host: Host,
    switch: Switch,
}

impl OtherHost {
    fn new() -> Self {
        let (host, switch) = (Host::new(), Switch::new());
        switch.plug(&Host::this(), "near", "198.18.0.1/24");
        switch.plug(&host, "far", "198.18.0.2/24");
        Self { host, switch }
    }

    fn spindle(&self) -> Command {
        self.host.command(&Command::new(SPINDLE))
    }
}

fn perf(command: &mut Command, arguments: &str) -> Process {
    Process::start(command.args(["perf", "--json"]).args(arguments.split(' ')))
}

fn report(process: Process) -> Value {
    serde_json::from_str(process.finish().last().unwrap()).unwrap()
}

fn assert_round_trips(pong: &mut Command, ping: &mut Command) {
    let _pong = perf(pong, "pong --transport udp");
    let report = report(perf(ping, "ping --transport udp --seconds 1"));
    assert!(report["rtt_p50_us"].as_f64().unwrap() <= report["rtt_p99_us"].as_f64().unwrap());
}

#[test]
fn two_processes_meet_with_no_configuration_on_a_loopback_that_lacks_multicast() {
    isolated(|| {
        shell("ip route delete 224.0.0.0/4; ip link set lo multicast off");
        assert_round_trips(&mut Command::new(SPINDLE), &mut Command::new(SPINDLE));
    });
}

#[test]
fn keep_all_crosses_a_lossy_ethernet_without_ip_fragments_or_loss() {
    isolated(|| {
        let other = OtherHost::new();
        shell(
            "nft 'table ip lossy { chain input { type filter hook input priority 0; meta l4proto udp numgen random mod 10 0 drop; }; }'",
        );
        for size in [1000, 1 << 20] {
            let subscriber = perf(&mut Command::new(SPINDLE), "sub");
            let sent = report(perf(&mut other.spindle(), &format!("pub --size {size} --seconds 0.3")));
            let received = report(subscriber);
            assert_eq!((&received["received"], &received["lost"]), (&sent["published"], &Value::from(0)));
        }
        assert_eq!(shell("nstat --ignore --zeros --noupdate IpReasmReqds").split_whitespace().nth(2), Some("0"));
    });
}

#[test]
fn a_switch_that_drops_everything_keeps_hosts_apart_until_it_is_healed() {
    isolated(|| {
        let other = OtherHost::new();
        other.switch.partition();
        let _pong = perf(&mut other.spindle(), "pong --transport udp");
        assert!(shell(&format!("{SPINDLE} doctor")).contains("nobody else was heard"));
        other.switch.heal();
        report(perf(&mut Command::new(SPINDLE), "ping --transport udp --seconds 1"));
    });
}

#[test]
fn the_localhost_range_sends_nothing_on_ethernet_until_a_static_peer_is_listed() {
    isolated(|| {
        let other = OtherHost::new();
        let in_localhost_range = || {
            let mut command = Command::new(SPINDLE);
            command.env("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST");
            command
        };
        shell(
            "nft 'table ip watch { chain out { type filter hook postrouting priority 0; oifname near meta l4proto { udp, igmp } counter; }; }'",
        );
        let prober = perf(other.spindle().env("ROS_STATIC_PEERS", "198.18.0.1"), "pong");
        assert_round_trips(&mut in_localhost_range(), &mut in_localhost_range());
        assert!(shell("nft list table ip watch").contains("packets 0 "));
        drop(prober);
        assert_round_trips(&mut other.spindle(), in_localhost_range().env("ROS_STATIC_PEERS", "198.18.0.2"));
    });
}
