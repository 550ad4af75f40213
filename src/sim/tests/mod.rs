//! The protocol, tested between real participants on virtual time.

mod addresses;
mod batching;
mod congestion;
mod discovery;
mod fleet;
mod malformed;
mod multicast;
mod reliability;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::wires::Packet;
use super::{Host, Link, Simulation};
use crate::dds::{Config, Participant, Reader, Writer};
use crate::qos::Qos;
use crate::rtps::wire::{Interpreter, Submessage};

const PATIENCE: Duration = Duration::from_secs(120);
const MILLISECOND: Duration = Duration::from_millis(1);

crate::message! {
    pub struct Blob {
        pub number: u32,
        pub bytes: Vec<u8>,
    }
}

fn blob(number: u32, len: usize) -> Blob {
    Blob { number, bytes: [number as u8, 1, 2, 3, 4, 5, 6].repeat(len / 7 + 1)[..len].to_vec() }
}

fn numbers(reader: &Reader<Blob>) -> Vec<u32> {
    reader.take().map(|sample| sample.data.number).collect()
}

/// Two hosts with a participant each. The simulation is last, so that it outlives them.
struct Pair {
    near: Participant,
    far: Participant,
    near_host: Host,
    far_host: Host,
    sim: Simulation,
}

impl Pair {
    fn new(seed: u64) -> Self {
        let sim = Simulation::with_seed(seed);
        let (near_host, far_host) = (sim.host("near"), sim.host("far"));
        let [near, far] = [&near_host, &far_host].map(|host| host.participant(Config::default()).unwrap());
        Self { near, far, near_host, far_host, sim }
    }

    fn link(&self) -> Link {
        self.sim.link(&self.near_host, &self.far_host)
    }

    /// A near writer and a far reader that have matched.
    fn matched(&self, writer_qos: Qos, reader_qos: Qos) -> (Writer<Blob>, Reader<Blob>) {
        let (writer, reader) =
            (self.near.writer("topic", writer_qos).unwrap(), self.far.reader("topic", reader_qos).unwrap());
        writer.wait_for_readers(1, PATIENCE).unwrap();
        (writer, reader)
    }
}

fn pass(sim: &Simulation, duration: Duration) {
    sim.run_for(duration).unwrap();
}

/// Shows `keep` each packet as it is sent, and drops those that it refuses.
fn filter(sim: &Simulation, mut keep: impl FnMut(&Packet) -> bool + Send + 'static) {
    sim.world.state.lock().wires.tap = Some(Box::new(move |packet| keep(packet)));
}

/// Delivers `bytes` to the first participant on `to`, as if from `from`.
fn inject(sim: &Simulation, from: Ipv4Addr, to: &Host, bytes: &[u8]) {
    let packet = Packet {
        from: (from, 7411).into(),
        to: (to.address(), 7411),
        bytes: bytes.into(),
        bookmark: Default::default(),
    };
    sim.world.state.lock().wires.launch(from, packet, false, sim.world.now.get());
    pass(sim, MILLISECOND);
}

fn submessages(packet: &Packet) -> impl Iterator<Item = Submessage<'_>> {
    let mut message = Interpreter::new(&packet.bytes).unwrap();
    std::iter::from_fn(move || message.next(&packet.bytes).unwrap())
}

/// The submessages of `packet` between the applications' endpoints.
fn user_submessages(packet: &Packet) -> impl Iterator<Item = Submessage<'_>> {
    submessages(packet).filter(|it| !it.endpoints().1.is_builtin())
}

/// Counts of the applications' traffic.
#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    datagrams: usize,
    largest: usize,
    data: usize,
    heartbeats: usize,
    acknacks: usize,
}

/// Starts counting, and returns the way to read the counts.
fn count_traffic(sim: &Simulation) -> impl Fn() -> Traffic + use<> {
    let counts = Arc::new(Mutex::new(Traffic::default()));
    let shared = counts.clone();
    filter(sim, move |packet| {
        let counts = &mut *shared.lock().unwrap();
        counts.datagrams += user_submessages(packet).take(1).count();
        counts.largest = counts.largest.max(packet.bytes.len());
        user_submessages(packet).for_each(|submessage| match submessage {
            Submessage::Data(_) | Submessage::DataFrag(_) => counts.data += 1,
            Submessage::Heartbeat(_) => counts.heartbeats += 1,
            Submessage::AckNack(_) => counts.acknacks += 1,
            _ => {}
        });
        true
    });
    move || *counts.lock().unwrap()
}
