//! A real node in a process with little memory, flooded over loopback while a good peer goes on using it.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use rustix::process::{Resource, Rlimit, setrlimit};

use super::{Config, EndpointInfo, ParticipantInfo};
use crate::payload::Payload;
use crate::qos::Qos;
use crate::ros::{Context, IntoTopic};
use crate::rtps::wire::{ByteOrder, Emitter, Fragments};
use crate::rtps::{Change, EntityId, Guid, GuidPrefix, MAX_SAMPLE_SIZE};
use crate::sim::LoopbackGroup;
use crate::transport::group;

const IS_THE_NODE: &str = "SPINDLE_FLOODED_NODE";
const MEMORY_CAP: u64 = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(60);
const FALSE_PEERS: u64 = 200;
/// A round fits the smallest socket buffer, and ends with an echo. So the node takes in every datagram.
const MALFORMED_PER_ROUND: usize = 50;
const CLAIMS_PER_ROUND: usize = 6;
const FRAGMENT_SIZE: usize = 16 << 10;

crate::message! {
    #[cdr(ros = "flood/msg/Echo")]
    struct Echo {
        /// In a reply, what the node has counted so far.
        malformed: u64,
        /// In a reply to an empty request, the writers of requests that it knows.
        writers: u64,
        bytes: Vec<u8>,
    }
}

/// Echoes until its standard input ends.
fn be_the_node() {
    setrlimit(Resource::Data, Rlimit { current: Some(MEMORY_CAP), maximum: Some(MEMORY_CAP) }).unwrap();
    let context = Context::builder().config(Config::from_env().unwrap()).build().unwrap();
    let (node, participant) = (context.node("echo").unwrap(), context.participant().clone());
    let replies = node.publisher::<Echo>("replies").unwrap();
    let echo = move |Echo { bytes, .. }| {
        let endpoints = if bytes.is_empty() { participant.endpoints() } else { Vec::new() };
        let writers = endpoints.iter().filter(|it| it.topic == "rt/requests" && !it.is_reader()).count() as u64;
        replies.publish(Echo { malformed: participant.statistics().malformed, writers, bytes })
    };
    node.subscribe("requests".keep_all(), echo).unwrap();
    thread::spawn(move || io::read_to_string(io::stdin()).map(|_| context.shutdown()));
    node.spin().unwrap();
}

/// Sends in the names of peers that do not exist, each with a writer that the node's subscription matches.
struct Flooder {
    socket: UdpSocket,
    node: SocketAddr,
    writers: Vec<Guid>,
    random: fastrand::Rng,
}

impl Flooder {
    fn send(&self, source: GuidPrefix, fill: impl FnOnce(&mut Emitter<'_>)) {
        self.socket.send_to(&datagram(source, fill), self.node).unwrap();
    }

    fn invent_a_peer(&mut self, mut participant: ParticipantInfo, mut writer: EndpointInfo) {
        let prefix = GuidPrefix(std::array::from_fn(|_| self.random.u8(..)));
        (participant.guid.prefix, writer.guid.prefix, participant.lease) = (prefix, prefix, Duration::MAX);
        participant.properties.clear();
        participant.discovery_addresses = vec![self.socket.local_addr().unwrap()];
        participant.data_addresses.clear();
        self.send(prefix, |out| {
            whole_change(out, EntityId::SPDP_WRITER, &participant.to_payload());
            whole_change(out, EntityId::PUBLICATIONS_WRITER, &writer.to_payload());
        });
        self.writers.push(writer.guid);
    }

    /// Each kind breaks a different rule.
    fn send_malformed(&mut self) {
        let writer = self.writers[self.random.usize(..self.writers.len())];
        let mut bytes = datagram(writer.prefix, |out| whole_change(out, writer.entity, &[0; 40]));
        match self.random.u8(..6) {
            0 => self.random.fill(&mut bytes),
            1 => bytes.truncate(self.random.usize(1..20)),
            2 => bytes.truncate(self.random.usize(21..bytes.len())),
            3 => bytes[22..24].copy_from_slice(&self.random.u16(100..).to_le_bytes()),
            4 => bytes[26..28].copy_from_slice(&self.random.u16(100..).to_le_bytes()),
            _ => bytes[36..40].copy_from_slice(&self.random.i32(..0).to_le_bytes()),
        }
        self.socket.send_to(&bytes, self.node).unwrap();
    }

    /// A fragment of a sample that is never finished: one of 4 GiB, or one just within the limit.
    fn send_claim(&mut self, round: usize, sample_size: usize) {
        let writer = self.writers[self.random.usize(..self.writers.len())];
        let fragments = Fragments { sample_size, fragment_size: FRAGMENT_SIZE };
        let number = if self.random.bool() { 1 } else { self.random.u32(1..fragments.count()) };
        // Only the odd changes are too large, so that a change's size is always the same.
        let sequence = 2 * self.random.i64(1..2 + round as i64 / 50) - i64::from(sample_size > MAX_SAMPLE_SIZE);
        let change = Change { sequence, ..Change::default() };
        self.send(writer.prefix, |out| {
            out.fragment_head(EntityId::UNKNOWN, writer.entity, &change, fragments, number);
            out.bytes(&[1; FRAGMENT_SIZE]);
        });
    }
}

fn datagram(source: GuidPrefix, fill: impl FnOnce(&mut Emitter<'_>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut out = Emitter::new(&mut bytes, ByteOrder::Little);
    out.header(source);
    fill(&mut out);
    bytes
}

fn whole_change(out: &mut Emitter<'_>, writer: EntityId, payload: &[u8]) {
    let change = Change { sequence: 1, payload: Payload::copy_of(payload), ..Change::default() };
    out.data_head(EntityId::UNKNOWN, writer, &change, payload.len());
    out.bytes(payload);
}

fn flood(malformed: usize) {
    if env::var_os(IS_THE_NODE).is_some() {
        return be_the_node();
    }
    let (group, mut command) = (LoopbackGroup::new().unwrap(), Command::new(env::current_exe().unwrap()));
    command.args(["--exact", thread::current().name().unwrap(), "--include-ignored"]).env(IS_THE_NODE, "1");
    let mut child = command.envs(group.variables()).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();

    // Over UDP, the good peer shares the node's socket and its memory for fragments with the flood.
    let context = Context::builder().config(group.config().shared_memory(false)).build().unwrap();
    let good = context.participant();
    let requests = good.writer::<Echo>("rt/requests", Qos::reliable()).unwrap();
    let replies = context.node("good").unwrap().subscription::<Echo>("replies").unwrap();
    requests.wait_for_readers(1, PATIENCE).unwrap();
    replies.reader().wait_for_writers(1, PATIENCE).unwrap();
    replies.reader().wait_for_historical_data(PATIENCE).unwrap();
    let echo = |bytes: Vec<u8>| {
        requests.write(&Echo { bytes: bytes.clone(), ..Echo::default() }).unwrap();
        let reply = replies.receive(PATIENCE).unwrap();
        assert!(reply.bytes == bytes);
        reply
    };

    // The announced address is not the real one in a group, and may be another program's.
    let node = group::member(group.config().loopback_group.unwrap(), good.peers()[0].data_addresses[0].port()).into();
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let mut flooder = Flooder { socket, node, writers: Vec::new(), random: fastrand::Rng::with_seed(4) };
    for count in 1..=FALSE_PEERS {
        flooder.invent_a_peer(good.info().clone(), requests.info().clone());
        assert_eq!(echo(Vec::new()).writers, 1 + count);
    }
    let rounds = malformed / MALFORMED_PER_ROUND;
    for round in 0..rounds {
        (0..MALFORMED_PER_ROUND).for_each(|_| flooder.send_malformed());
        flooder.send_claim(round, u32::MAX as usize);
        (1..CLAIMS_PER_ROUND).for_each(|_| flooder.send_claim(round, MAX_SAMPLE_SIZE - 4));
        echo(vec![round as u8; if round % 200 == 199 { 1 << 20 } else { 64 }]);
    }
    let counted = echo(vec![7; 4 << 20]).malformed as usize;
    assert!(counted > malformed, "only {counted} were counted");

    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10;
    println!("{malformed} malformed datagrams and {} false claims; peak {} MiB", rounds * CLAIMS_PER_ROUND, peak >> 20);
    assert!(peak < MEMORY_CAP / 2);
    assert!(child.wait().unwrap().success());
}

/// Its fragments alone come to more than half the cap.
#[test]
fn a_node_with_little_memory_serves_a_good_peer_through_a_flood() {
    flood(100_000);
}

#[test]
#[ignore = "the long form of the test above"]
fn a_node_with_little_memory_serves_a_good_peer_through_a_million_malformed_datagrams() {
    flood(1_000_000);
}
