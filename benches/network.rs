//! Goodput between two hosts on lossy Ethernet, ours and `ddsperf`'s. Needs `ddsperf`, `nft` and `ip`.
//!
//! `cargo bench --bench network [-- PERCENT_LOST...]`

#[path = "support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use spindle::msgs::std_msgs::UInt8MultiArray;
use spindle::prelude::*;
use support::{Process, isolate, myself, on_host, shell, show_size};

const HOSTS: [&str; 2] = ["sender", "receiver"];
const SIZES: [usize; 2] = [1 << 10, 1 << 20];
const PATIENCE: Duration = Duration::from_secs(6);
/// `ddsperf` reports once a second.
const SECONDS: u32 = 2;
/// By default Cyclone DDS sends datagrams of ten frames, each of which is lost with any of its frames.
const WITHIN_THE_MTU: &str = "<General><MaxMessageSize>1456B</MaxMessageSize></General>";

fn main() {
    isolate();
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.first().map(String::as_str) {
        Some("publish") => publish(arguments[1].parse().unwrap()),
        Some("subscribe") => subscribe(),
        Some(_) => table(arguments.iter().map(|percent| percent.parse().expect("a percentage of frames to lose"))),
        None => table([0, 1, 10].into_iter()),
    }
}

fn table(losses: impl Iterator<Item = u32>) {
    // Without `gso_max_segs 1`, veth passes a train of datagrams as one frame, which would be lost or spared whole.
    shell(
        "ip netns add sender; ip netns add receiver
         ip link add eth0 netns sender gso_max_segs 1 type veth peer name eth0 netns receiver gso_max_segs 1
         ip -n sender address add 198.18.0.1/24 dev eth0; ip -n receiver address add 198.18.0.2/24 dev eth0
         for host in sender receiver; do ip -n $host link set lo up; ip -n $host link set eth0 up; done
         until ip -n sender link show eth0 | grep -q 'state UP'; do sleep 0.05; done",
    );
    println!("Reliable keep-all at MTU 1500, MB/s received\n");
    println!("| Frames lost | Size | Spindle | ddsperf | ddsperf within the MTU | Spindle to the better |");
    println!("|---|---|---|---|---|---|");
    for percent in losses {
        // Before reassembly, so that an IP fragment is a frame like any other.
        let rule = format!("iifname eth0 ip protocol udp numgen random mod 100 < {percent} drop");
        let table = format!("table ip lossy {{ chain c {{ type filter hook prerouting priority -500; {rule}; }}; }}");
        for host in HOSTS {
            shell(&format!("nsenter --net=/run/netns/{host} nft 'flush ruleset; {table}'"));
        }
        for size in SIZES {
            let rates = [spindle(size), ddsperf(size, ""), ddsperf(size, WITHIN_THE_MTU)];
            let [ours, default, tuned] = rates.map(|samples| samples * size as f64 / 1e6);
            let ratio = ours / default.max(tuned);
            println!("| {percent}% | {} | {ours:.0} | {default:.1} | {tuned:.1} | {ratio:.1} |", show_size(size));
        }
    }
}

/// Samples a second.
fn spindle(size: usize) -> f64 {
    let _publisher = Process::start(&mut on_host(HOSTS[0], myself().args(["publish", &size.to_string()])));
    Process::start(&mut on_host(HOSTS[1], myself().arg("subscribe"))).output()[0].parse().unwrap()
}

/// Samples a second, from its first report of any. It makes no report of a second in which nothing arrived.
fn ddsperf(size: usize, settings: &str) -> f64 {
    let start = |host, arguments: &[&str]| {
        let mut command = Command::new("ddsperf");
        Process::start(&mut on_host(host, command.args(["-D", "20"]).args(arguments).env("CYCLONEDDS_URI", settings)))
    };
    let (subscriber, _publisher) = (start(HOSTS[1], &["sub"]), start(HOSTS[0], &["pub", "size", &size.to_string()]));
    let total = |line: String| line.split_whitespace().skip_while(|word| *word != "total").nth(1)?.parse::<f64>().ok();
    let subscriber = &subscriber;
    let totals = |deadline| std::iter::from_fn(move || subscriber.line(deadline)).filter_map(total);
    let Some(first) = totals(Instant::now() + PATIENCE / 2).next() else { return 0.0 };
    let last = totals(Instant::now() + Duration::from_secs(SECONDS.into()) + Duration::from_millis(200)).last();
    (last.unwrap_or(first) - first) / f64::from(SECONDS)
}

fn node() -> Node {
    Context::from_env().unwrap().node("network").unwrap()
}

fn publish(size: usize) {
    let publisher = node().publisher::<UInt8MultiArray>("goodput".keep_all()).unwrap();
    publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
    let mut message = UInt8MultiArray { data: vec![1; size], ..Default::default() };
    while publisher.publish(&message).is_ok() && publisher.subscription_count() > 0 {
        message.layout.data_offset += 1;
    }
}

/// Fails unless every sample arrives, in order.
fn subscribe() {
    let subscription = node().subscription::<UInt8MultiArray>("goodput".keep_all()).unwrap();
    let receive = |number| assert_eq!(subscription.receive(PATIENCE).unwrap().layout.data_offset, number);
    receive(0);
    let start = Instant::now();
    let count = (1..).take_while(|_| start.elapsed().as_secs() < SECONDS.into()).map(receive).count();
    println!("{}", count as f64 / start.elapsed().as_secs_f64());
}
