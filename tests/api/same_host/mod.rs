//! Hand-over within a participant, shared memory between participants, and loans.

mod handover;
#[cfg(not(spindle_portable))]
mod loans;
#[cfg(not(spindle_portable))]
mod processes;
mod routes;

use std::time::{Duration, Instant};

use spindle::cdr::Message;
use spindle::dds::{Config, DiscoveryRange, Participant, Reader, Route, Writer};
use spindle::msgs::sensor_msgs::Image;
use spindle::qos::Qos;
use spindle::waitset::{WaitResult, WaitSet, Waitable};

const PATIENCE: Duration = Duration::from_secs(60);
const LARGE: usize = 200_000;

fn config() -> Config {
    Config::default().range(DiscoveryRange::Localhost).domain(98)
}

fn participant(config: Config) -> Participant {
    Participant::with_config(config).unwrap()
}

fn keep_all() -> Qos {
    Qos::reliable().keep_all().max_blocking_time(PATIENCE)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    InProcess,
    SharedMemory,
    Udp,
}

const WAYS: &[Way] =
    if cfg!(spindle_portable) { &[Way::InProcess, Way::Udp] } else { &[Way::InProcess, Way::SharedMemory, Way::Udp] };

/// A writing participant, a reading one, and a topic that no other test has.
struct Pair {
    near: Participant,
    far: Participant,
    topic: String,
    way: Way,
}

impl Pair {
    fn new(way: Way) -> Self {
        let near = participant(config());
        Self { far: Self::reached_from(&near, way), topic: near.guid().to_string(), near, way }
    }

    fn reached_from(near: &Participant, way: Way) -> Participant {
        if way == Way::InProcess { near.clone() } else { participant(config().shared_memory(way != Way::Udp)) }
    }

    fn matched<T: Message>(&self, qos: Qos) -> (Writer<T>, Reader<T>) {
        let reader = self.far.reader(&self.topic, qos.clone()).unwrap();
        let writer = self.near.writer(&self.topic, qos).unwrap();
        writer.wait_for_readers(1, PATIENCE).unwrap();
        until(|| match self.near.route_to(reader.guid()).unwrap() {
            Route::InProcess => self.way == Way::InProcess,
            Route::SharedMemory => self.way == Way::SharedMemory,
            _ => self.way == Way::Udp,
        });
        (writer, reader)
    }
}

/// Does the process's I/O until `condition`, which has no signal of its own, holds.
#[track_caller]
fn until(mut condition: impl FnMut() -> bool) {
    let (start, executor) = (Instant::now(), spindle::executor::Executor::new());
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        executor.spin_for(Duration::from_millis(1)).unwrap();
    }
}

#[track_caller]
fn ready<W: Waitable>(waitable: &W) -> &W {
    let waitset = WaitSet::new();
    waitset.attach(waitable).unwrap();
    assert!(matches!(waitset.wait(PATIENCE), WaitResult::Ready(_)));
    waitable
}

/// Bytes that differ from one number, and from one place, to the next.
fn pattern(number: u32, len: usize) -> Vec<u8> {
    let mut bytes = [&number.to_le_bytes()[..], b"odd"].concat().repeat(len / 7 + 1);
    bytes.truncate(len);
    bytes
}

fn image(number: u32, len: usize) -> Image {
    Image { width: number, encoding: "mono8".into(), data: pattern(number, len), ..Image::default() }
}

fn write_by_loan(writer: &Writer<Image>, number: u32, len: usize) {
    let mut pixels = writer.loan(len).unwrap();
    pixels.copy_from_slice(&pattern(number, len));
    writer.write_loan(&image(number, 0), pixels).unwrap();
}

/// Whether `bytes` lie in a publisher's buffer.
#[cfg(not(spindle_portable))]
fn is_in_shared_memory(bytes: &[u8]) -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().filter(|line| line.contains("spindle-buffer")).any(|line| {
        let mut bounds = line.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16).unwrap());
        (bounds.next().unwrap()..bounds.next().unwrap()).contains(&bytes.as_ptr().addr())
    })
}
