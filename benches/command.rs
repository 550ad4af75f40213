//! Times the `spindle` command as its users run it: `topic list` on twenty nodes, and `topic hz` on fast topics.
//!
//! `cargo bench --features cli --bench command` stays on this host, in a domain of its own.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Instant;
use std::{env, iter};

use spindle::msgs::{sensor_msgs::Image, std_msgs::Bool};
use spindle::prelude::*;

const NODES: usize = 20;
const TOPICS_PER_NODE: usize = 5;
const RUNS: usize = 9;

fn main() -> spindle::Result<()> {
    match env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [role, name] if role == "node" => return node(name),
        [role, rate, bytes] if role == "camera" => return camera(rate.parse().unwrap(), bytes.parse().unwrap()),
        _ => {}
    }
    list();
    for (rate, bytes) in [("10000", "64"), ("30", "6220800")] {
        for (shared_memory, route) in [("1", "shared memory"), ("0", "UDP")] {
            let camera = start(&["camera", rate, bytes]);
            let mut hz = spindle(&["topic", "hz", "/image", "--json", "--window", "1000000", "--timeout", "4"]);
            let output = hz.env("SPINDLE_SHARED_MEMORY", shared_memory).output().unwrap();
            let reports = output.stdout.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
            let reports: Vec<serde_json::Value> = reports.collect();
            let missed: u64 = reports.iter().map(|report| report["missed"].as_u64().unwrap()).sum();
            let measured = reports.last().expect("hz heard the topic")["rate"].as_f64().unwrap();
            println!("topic hz, {bytes} B at {rate} Hz over {route}: {measured:.1} Hz, {missed} missed");
            stop(camera);
        }
    }
    Ok(())
}

fn list() {
    let nodes: Vec<_> = (0..NODES).map(|number| start(&["node", &format!("node{number}")])).collect();
    let run = || {
        let start = Instant::now();
        let listed = spindle(&["topic", "list"]).output().unwrap().stdout;
        let elapsed = start.elapsed();
        // With /rosout and /parameter_events.
        assert_eq!(listed.lines().count(), NODES * TOPICS_PER_NODE + 2, "the list is incomplete");
        elapsed
    };
    let mut times: Vec<_> = iter::repeat_with(run).take(RUNS).collect();
    times.sort();
    println!("topic list, {NODES} processes: median {:.0?}, slowest {:.0?}", times[RUNS / 2], times[RUNS - 1]);
    nodes.into_iter().for_each(stop);
}

fn on_this_host(mut command: Command, arguments: &[&str]) -> Command {
    command.args(arguments).env("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST").env("ROS_DOMAIN_ID", "87");
    command.env_remove("ROS_STATIC_PEERS");
    command
}

fn spindle(arguments: &[&str]) -> Command {
    on_this_host(Command::new(env!("CARGO_BIN_EXE_spindle")), arguments)
}

/// This program in another role, once it is ready.
fn start(arguments: &[&str]) -> Child {
    let mut command = on_this_host(Command::new(env::current_exe().unwrap()), arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

fn stop(mut child: Child) {
    assert!(child.wait().unwrap().success());
}

/// Spins until standard input is closed.
fn serve(node: &Node) -> spindle::Result<()> {
    let context = node.context().clone();
    std::thread::spawn(move || {
        io::stdin().lines().count();
        context.shutdown();
    });
    println!("ready");
    node.spin()
}

fn node(name: &str) -> spindle::Result<()> {
    let node = Context::builder().build()?.node(name)?;
    let publishers = (0..TOPICS_PER_NODE).map(|number| node.publisher::<Bool>(format!("~/topic{number}")));
    let _publishers = publishers.collect::<spindle::Result<Vec<_>>>()?;
    serve(&node)
}

fn camera(rate: f64, bytes: usize) -> spindle::Result<()> {
    let node = Context::builder().build()?.node("camera")?;
    let (publisher, image) =
        (node.publisher::<Image>("image".keep_all())?, Image { data: vec![7; bytes], ..Image::default() });
    // By the clock and not by the tick, so that a late wake-up does not lower the rate.
    let (start, mut sent) = (Instant::now(), 0.0);
    node.timer(Duration::from_secs_f64(rate.recip()), move || {
        while sent < start.elapsed().as_secs_f64() * rate {
            publisher.publish(&image)?;
            sent += 1.0;
        }
        spindle::Result::<()>::Ok(())
    });
    serve(&node)
}
