//! How long reliable keep-all takes through a loopback that drops a tenth of all datagrams.

use std::time::Instant;

use spindle::msgs::std_msgs::UInt8MultiArray;
use spindle::prelude::*;

use crate::process::Process;
use crate::{median, show_size};

pub const RECEIVE: &str = "loss-receive";
const PATIENCE: Duration = Duration::from_secs(30);
const RUNS: usize = 9;
const DROP_A_TENTH: &str = "table ip lossy { chain input { type filter hook input priority 0; meta l4proto udp numgen random mod 10 0 drop; }; }";

fn node(name: &str) -> Node {
    Context::builder().config(Config::default().shared_memory(false)).build().unwrap().node(name).unwrap()
}

pub fn table() {
    println!("\nReliable keep-all over UDP through 10% loss, ms from the first write to the last acknowledgement\n");
    println!("| Samples | Median of {RUNS} | Slowest |\n|---|---|---|");
    Process::start("nft", &[DROP_A_TENTH]).output();
    for (count, size) in [(2000, 1 << 10), (20, 1 << 20)] {
        let millis: Vec<_> = (0..RUNS).map(|_| send(count, size)).collect();
        let slowest = millis.iter().copied().fold(0.0, f64::max);
        println!("| {count} of {} | {:.1} | {slowest:.1} |", show_size(size), median(millis));
    }
    Process::start("nft", &["delete table ip lossy"]).output();
}

fn send(count: u32, size: usize) -> f64 {
    let receiver = Process::of_self(&[RECEIVE, &count.to_string()]);
    let node = node("sender");
    let publisher = node.publisher::<UInt8MultiArray>("lossy".keep_all()).unwrap();
    publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
    let (mut message, start) = (UInt8MultiArray { data: vec![1; size], ..Default::default() }, Instant::now());
    for number in 0..count {
        message.layout.data_offset = number;
        publisher.publish(&message).unwrap();
    }
    publisher.wait_for_acknowledgments(PATIENCE).unwrap();
    let millis = start.elapsed().as_secs_f64() * 1e3;
    // One more message lets the receiver go, so that it stays to acknowledge.
    publisher.publish(UInt8MultiArray::default()).unwrap();
    receiver.output();
    millis
}

/// Fails unless all `count` messages arrive in order.
pub fn receive(count: u32) {
    let node = node("receiver");
    let subscription = node.subscription::<UInt8MultiArray>("lossy".keep_all()).unwrap();
    for number in (0..count).chain([0]) {
        assert_eq!(subscription.receive(PATIENCE).unwrap().layout.data_offset, number);
    }
}
