//! One member of a fleet. `cyclone.c` is the same member on Cyclone DDS.

use std::fs::File;

use spindle::Result;
use spindle::dds::{Reader, Writer};
use spindle::msgs::std_msgs::UInt32;
use spindle::prelude::*;

pub const GATE: &str = "FLEET_GATE";
pub const DDS: &str = "dds-member";
pub const ROS: &str = "ros-member";
/// With the topic that all share, a member has 20 endpoints.
pub const OWN_TOPICS: usize = 9;
const PATIENCE: Duration = Duration::from_secs(120);

spindle::message! {
    pub struct Count {
        pub value: u32,
    }
}

/// A writer and a reader, and how many matches each is to have.
pub type Endpoints = (Writer<Count>, Reader<Count>, usize);

/// A member's topic `number` is read by the member that is `number + 1` places before it.
fn written_and_read(index: usize, size: usize, number: usize) -> [String; 2] {
    [index, (index + number + 1) % size].map(|owner| format!("topic_{owner}_{number}"))
}

pub fn own_endpoints(participant: &Participant, index: usize, size: usize, number: usize) -> Result<Endpoints> {
    let [written, read] = written_and_read(index, size, number);
    Ok((participant.writer(&written, Qos::reliable())?, participant.reader(&read, Qos::reliable())?, 1))
}

pub fn shared_endpoints(participant: &Participant, size: usize) -> Result<Endpoints> {
    Ok((participant.writer("shared", Qos::reliable())?, participant.reader("shared", Qos::reliable())?, size))
}

pub fn wait_for_matches((writer, reader, count): &Endpoints) -> Result<()> {
    writer.wait_for_readers(*count, PATIENCE).and_then(|()| reader.wait_for_writers(*count, PATIENCE))
}

/// Endpoints are announced in order, so whoever has matched a member's last two knows all of its endpoints.
pub fn run_dds(index: usize, size: usize) -> Result<()> {
    wait_for_start();
    let participant = Participant::new(0)?;
    let own = (0..OWN_TOPICS).map(|number| own_endpoints(&participant, index, size, number));
    let mut endpoints = own.collect::<Result<Vec<_>>>()?;
    endpoints.push(shared_endpoints(&participant, size)?);
    endpoints.iter().try_for_each(wait_for_matches)?;
    println!("discovered");
    loop {
        std::thread::park();
    }
}

/// A node with its standard endpoints and two topics each way, which waits until the graph is whole.
pub fn run_ros(index: usize, size: usize) -> Result<()> {
    wait_for_start();
    let node = Context::from_env()?.node(&format!("node_{index}"))?;
    let topics = [0, 1].map(|number| written_and_read(index, size, number));
    let pair =
        |[written, read]: &[String; 2]| Ok((node.publisher::<UInt32>(written)?, node.subscription::<UInt32>(read)?));
    let pairs = topics.iter().map(pair).collect::<Result<Vec<_>>>()?;
    let each = node.graph().of_node(node.name()).count();
    for (publisher, subscription) in &pairs {
        publisher.wait_for_subscriptions(1, PATIENCE)?;
        subscription.wait_for_publishers(1, PATIENCE)?;
    }
    node.wait_for_graph(PATIENCE, |graph| {
        graph.endpoints().iter().filter(|it| it.node.is_some()).count() == each * size
    })?;
    println!("discovered");
    node.spin()
}

/// All start when the benchmark lets go of its lock on the file that this names.
fn wait_for_start() {
    let gate = File::open(std::env::var_os(GATE).unwrap()).unwrap();
    println!("ready");
    gate.lock_shared().unwrap();
}
