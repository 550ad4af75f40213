//! A node that has been sent any sequence of datagrams still serves a good peer.
//!
//! An input is the datagrams one after another, each starting at an `RTPS`. A header's minor version, which no
//! receiver acts on, says how long to wait afterwards and whether the datagram comes from the node's own host.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::IoSlice;
use std::net::Ipv4Addr;
use std::time::Duration;

use super::{Host, Simulation, machine};
use crate::dds::{Config, Participant, Reader, Writer};
use crate::fuzzing::{silence, traffic};
use crate::msgs::std_msgs;
use crate::qos::{AccessScope, DestinationOrder, Liveliness, Qos};
use crate::ros::Node;
use crate::rtps::wire::Interpreter;

const MAGIC: &[u8] = b"RTPS";
const MINOR_VERSION: usize = 5;
const FROM_OWN_HOST: u8 = 0x80;
/// The rest of that byte is the pause, as a power of two of microseconds, below this one.
const PAUSES: u8 = 25;
const LONGEST_RUN: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(10);
const SECOND: Duration = Duration::from_secs(1);

crate::message! {
    struct Reading {
        #[cdr(key)]
        sensor: u8,
        values: Vec<u8>,
    }
}

/// A writer and a reader on each of four topics, whose QoS between them reach most of the protocol.
struct Endpoints(Vec<(Writer<Reading>, Reader<Reading>)>);

impl Endpoints {
    fn new(participant: &Participant, topics: usize) -> Self {
        let qualities = [
            Qos::reliable(),
            Qos::best_effort().exclusive(1).deadline(SECOND).liveliness(Liveliness::ManualByParticipant, SECOND),
            Qos::latched().keep_all().max_samples(4).lifespan(SECOND).destination_order(DestinationOrder::BySource),
            Qos::reliable().coherent(AccessScope::Group).ordered(AccessScope::Group),
        ];
        let pair = |(index, qos): (usize, Qos)| {
            let (topic, qos) = (index.to_string(), qos.max_blocking_time(Duration::ZERO));
            let (publisher, subscriber) = (participant.publisher(qos.clone()), participant.subscriber(qos.clone()));
            let writer = publisher.unwrap().writer(&topic, qos.clone()).unwrap();
            (writer, subscriber.unwrap().reader(&topic, qos).unwrap())
        };
        Self(qualities.into_iter().take(topics).enumerate().map(pair).collect())
    }

    /// A write may fail, since a peer's reader that never acknowledges can fill a keep-all history.
    fn exercise(&self, len: usize) {
        for (writer, reader) in &self.0 {
            let set = writer.begin_coherent();
            let _ = writer.write(&Reading { sensor: 1, values: vec![7; len] });
            let _ = writer.dispose(&Reading { sensor: 1, values: Vec::new() });
            drop(set);
            reader.take().for_each(drop);
        }
    }
}

/// The simulation is last, so that it outlives the rest.
struct Victim {
    endpoints: Endpoints,
    node: Node,
    host: Host,
    sim: Simulation,
}

impl Victim {
    /// It has the same identity each time, so recorded traffic is addressed to it.
    fn new() -> Self {
        let sim = Simulation::with_seed(1);
        let host = sim.host("victim");
        let node = host.node("victim").unwrap();
        node.subscribe("chatter", |_: std_msgs::String| ()).unwrap();
        Self { endpoints: Endpoints::new(node.context().participant(), usize::MAX), node, host, sim }
    }

    fn assert_serves_a_newcomer(&self) {
        let host = self.sim.host("good");
        let node = host.context().node_builder("good").standard_endpoints(false).build().unwrap();
        let theirs = Endpoints::new(node.context().participant(), 1);
        let (ours, theirs) = (&self.endpoints.0[0], &theirs.0[0]);
        for ((writer, _), (_, reader)) in [(ours, theirs), (theirs, ours)] {
            let is_matched = || writer.matched_readers().iter().any(|matched| matched.guid == reader.guid());
            self.sim.run_until(PATIENCE, is_matched).unwrap();
            writer.write(&Reading { sensor: 2, values: vec![9; 3000] }).unwrap();
            let has_arrived = || reader.take().any(|it| it.info.writer == writer.guid() && it.data.sensor == 2);
            self.sim.run_until(PATIENCE, has_arrived).unwrap();
        }
        assert!(self.node.graph().has_node("/victim"));
    }
}

pub(crate) fn run(input: &[u8]) {
    let (_silence, victim) = (silence(), Victim::new());
    let open = |host: &Host| machine::open(host, &Config::default()).unwrap().port;
    let (far, near) = (open(&victim.sim.host("peer")), open(&victim.host));
    let port = victim.node.context().participant().info().data_addresses[0].port();
    let starts: Vec<_> = (0..input.len()).filter(|&at| input[at..].starts_with(MAGIC)).chain([input.len()]).collect();
    for (index, datagram) in starts.windows(2).map(|pair| &input[pair[0]..pair[1]]).enumerate() {
        let manner = datagram.get(MINOR_VERSION).copied().unwrap_or_default();
        let (from, to) =
            if manner & FROM_OWN_HOST == 0 { (&far, victim.host.address()) } else { (&near, Ipv4Addr::LOCALHOST) };
        let _ = from.send((to, port).into(), &[IoSlice::new(datagram)], datagram.len());
        let pause = Duration::from_micros(1 << ((manner & !FROM_OWN_HOST) % PAUSES));
        victim.sim.run_for(pause.min(LONGEST_RUN.saturating_sub(victim.sim.elapsed()))).unwrap();
        if index % 16 == 15 {
            victim.endpoints.exercise(index % 32 * 100);
        }
    }
    // An unsecured domain cannot stop impersonation, so the newcomer has an identity that the input cannot name.
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    victim.sim.world.state.lock().random = fastrand::Rng::with_seed(hasher.finish());
    victim.assert_serves_a_newcomer();
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let _silence = silence();
    let topics = |count| {
        record(move |victim, host| {
            let participant = host.participant(Config::default()).unwrap();
            let endpoints = Endpoints::new(&participant, count);
            for len in [8, 1600] {
                victim.sim.run_for(SECOND / 10).unwrap();
                victim.endpoints.exercise(len);
                endpoints.exercise(len);
                participant.assert_liveliness();
            }
            victim.sim.run_for(SECOND / 10).unwrap();
        })
    };
    let calls = record(|_, host| {
        let node = host.context().node_builder("peer").standard_endpoints(false).build().unwrap();
        let parameters = node.parameter_client("/victim").unwrap();
        parameters.list(&[], PATIENCE).wait().unwrap();
        parameters.set("use_sim_time", false, PATIENCE).wait().unwrap();
    });
    [topics(1), topics(4), calls].into_iter().chain(traffic::captures().into_iter().map(readdressed)).collect()
}

/// What a peer sends the victim while `act` runs, with about a millisecond after each datagram.
fn record(act: impl FnOnce(&Victim, &Host)) -> Vec<u8> {
    let path = std::env::temp_dir().join(format!("spindle-seed-{:x}.pcap", fastrand::u64(..)));
    let victim = Victim::new();
    let own = victim.node.context().participant().guid().prefix;
    victim.sim.capture(&path).unwrap();
    act(&victim, &victim.sim.host("peer"));
    drop(victim);
    let mut datagrams = traffic::datagrams_in(&path);
    std::fs::remove_file(path).unwrap();
    datagrams.retain(|datagram| Interpreter::new(datagram).is_ok_and(|message| message.source != own));
    datagrams.dedup();
    datagrams.iter_mut().for_each(|datagram| datagram[MINOR_VERSION] = 10);
    datagrams.concat()
}

/// The start of a recording made on loopback, with each INFO_DST changed to mean everyone.
fn readdressed(mut datagrams: Vec<Vec<u8>>) -> Vec<u8> {
    const INFO_DST: &[u8] = &[0x0e, 0x01, 0x0c, 0x00];
    datagrams.retain(|datagram| Interpreter::new(datagram).is_ok());
    datagrams.dedup();
    datagrams.iter_mut().for_each(|datagram| datagram[MINOR_VERSION] = FROM_OWN_HOST | 10);
    let mut input = datagrams.concat();
    input.truncate(16 << 10);
    for at in 0..input.len() - 16 {
        if input[at..].starts_with(INFO_DST) {
            input[at + 4..at + 16].fill(0);
        }
    }
    input
}
