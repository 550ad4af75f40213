//! What every contender does, and the one loop that measures them all.
//!
//! A contender is a program whose last argument is a [`Job`] in JSON. It opens the job's topics, calls
//! [`Job::await_matches`], and hands [`play`] its ways to send and to listen. The program then prints `ready`, and later
//! one [`Report`], and carries on until it is killed. A side that sends first waits for a line of input.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

pub const READY: &str = "ready";
/// How many instances a keyed topic has.
pub const KEYS: u64 = 100;
/// What a probe has before its bytes: a number, a key and a length.
pub const PROBE_HEADER: usize = 16;
pub const JOINTS: usize = 7;
/// The history of all but a flood, which is ROS 2's default.
const DEPTH: usize = 10;
/// Ends a publisher that nobody stops.
const LIFETIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// Sends a message whenever the last has come back.
    #[default]
    Ping,
    Pong,
    /// Publishes at the job's rate, or as fast as it can.
    Pub,
    Sub,
    /// Prints a line for each message from the start.
    Newcomer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Route {
    /// Whatever the contender uses between processes on one host.
    #[default]
    Host,
    /// UDP over loopback.
    Udp,
    /// UDP between two network namespaces, over a veth pair with an MTU of 1,500.
    Veth,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[repr(C)]
pub enum Shape {
    /// A number, a key that is not marked as one, and bytes.
    #[default]
    Probe,
    Keyed,
    JointState,
    Image,
}

/// How a peer is configured. Each peer's program says what these mean for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[repr(C)]
pub enum Setup {
    #[default]
    Default,
    Tuned,
    Batching,
    SharedMemory,
}

/// The interface through which messages are sent and received.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Via {
    /// An application thread that sleeps between messages: for Spindle, an executor's callback.
    #[default]
    Usual,
    /// A callback on the thread that receives, which Spindle's usual callback already is.
    Listener,
    BusyPoll,
    /// Buffers that are neither filled nor copied.
    Loan,
    WaitSet,
    TwoThreads,
    Task,
    Tokio,
    RunTimeType,
    Service,
    ServiceAwaited,
    Action,
    GetParameter,
    SetParameter,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub role: Role,
    pub route: Route,
    pub shape: Shape,
    pub setup: Setup,
    pub via: Via,
    /// The serialized size of a probe, or the size of an image's data.
    pub size: usize,
    pub best_effort: bool,
    /// Messages per second, if they are paced.
    pub rate: Option<u32>,
    pub subscribers: usize,
    /// How long to measure, after warming up for a quarter as long.
    pub millis: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// In µs: a round trip, or a paced message's way from before its write to its callback.
    pub p50: f64,
    pub p99: f64,
    pub per_second: f64,
    /// The share of a flood that never arrived.
    pub lost: f64,
    /// The processor time of all threads for each message, in µs.
    pub cpu: f64,
}

impl Job {
    pub fn from_arguments() -> Self {
        serde_json::from_str(&std::env::args().next_back().unwrap()).expect("the last argument is a job")
    }

    pub fn outbound(&self) -> Option<&'static str> {
        match self.role {
            Role::Ping | Role::Pub => Some("there"),
            Role::Pong => Some("back"),
            Role::Sub | Role::Newcomer => None,
        }
    }

    pub fn inbound(&self) -> Option<&'static str> {
        match self.role {
            Role::Pong | Role::Sub | Role::Newcomer => Some("there"),
            Role::Ping => Some("back"),
            Role::Pub => None,
        }
    }

    pub fn is_flood(&self) -> bool {
        matches!(self.role, Role::Pub | Role::Sub) && self.rate.is_none()
    }

    /// How many messages to keep, or `None` for all.
    pub fn depth(&self) -> Option<usize> {
        (!self.is_flood()).then_some(DEPTH)
    }

    /// Waits until the writer's readers and the reader's writers, as `matched` counts them, are all there.
    pub fn await_matches(&self, mut matched: impl FnMut() -> (usize, usize)) {
        let wanted = match self.role {
            Role::Ping | Role::Pong => (1, 1),
            Role::Pub => (self.subscribers, 0),
            Role::Sub => (0, 1),
            Role::Newcomer => return,
        };
        while matched() != wanted {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

/// Plays the job's role. `send` writes one message that carries a number, and `listen` gives the number of each
/// message that it has decoded to [`Side::hear`], for good.
pub fn play<S: FnMut(u64)>(job: Job, send: S, listen: impl FnOnce(Side<S>)) {
    // One reading of the clock for each small message would be a good part of a flood's work.
    let stride = ((16 << 10) / job.size.max(64) as u64).max(1);
    let mut side = Side { job, send, window: Window::new(job.millis), stride, next: [0; _], unnoted: 0, sent_at: 0 };
    if job.role != Role::Newcomer {
        println!("{READY}");
    }
    if matches!(job.role, Role::Ping | Role::Pub) {
        std::io::stdin().read_line(&mut String::new()).unwrap();
    }
    match job.role {
        Role::Pub => return side.publish(),
        Role::Ping => side.ping(now()),
        _ => {}
    }
    listen(side);
}

pub struct Side<S> {
    job: Job,
    send: S,
    window: Window,
    stride: u64,
    /// How many messages have been sent, for each instance of a flood or in all.
    next: [u64; KEYS as usize],
    /// Messages that the window has not been told of.
    unnoted: u64,
    sent_at: u64,
}

impl<S: FnMut(u64)> Side<S> {
    #[inline]
    pub fn hear(&mut self, number: u64) {
        match self.job.role {
            Role::Pong => (self.send)(number),
            Role::Ping => {
                assert_eq!(number, self.next[0], "the answer is not to the last ping");
                let now = now();
                self.window.note(now, 1, now - self.sent_at);
                self.next[0] += 1;
                self.ping(now);
            }
            // A paced message's number is the time of its sending.
            Role::Sub if self.job.rate.is_some() => {
                let now = now();
                self.window.note(now, 1, now - number);
            }
            Role::Sub => {
                // Only each instance's messages need come in order.
                let (key, count) =
                    if self.job.shape == Shape::Keyed { (number % KEYS, number / KEYS) } else { (0, number) };
                self.window.sent += count + 1 - std::mem::replace(&mut self.next[key as usize], count + 1);
                self.unnoted += 1;
                if self.unnoted == self.stride {
                    self.window.note(now(), std::mem::take(&mut self.unnoted), 0);
                }
            }
            Role::Newcomer | Role::Pub => println!("{number}"),
        }
    }

    fn ping(&mut self, now: u64) {
        self.sent_at = now;
        (self.send)(self.next[0]);
    }

    fn publish(mut self) {
        let (start, mut sent) = (now(), 0);
        while now() - start < LIFETIME.as_nanos() as u64 + 2 * self.window.length {
            if let Some(rate) = self.job.rate {
                sent += 1;
                let due = start + sent * 1_000_000_000 / u64::from(rate);
                std::thread::sleep(Duration::from_nanos(due.saturating_sub(now())));
                let now = now();
                (self.send)(now);
                self.window.note(now, 1, 0);
            } else {
                (sent..sent + self.stride).for_each(&mut self.send);
                sent += self.stride;
            }
        }
    }
}

/// The stretch of time that is measured. It opens and closes at the arrival of a message.
#[derive(Default)]
struct Window {
    length: u64,
    first_message: Option<u64>,
    /// The time, the processor time and `received` when it opened.
    opened: Option<(u64, u64, u64)>,
    is_reported: bool,
    sent: u64,
    received: u64,
    delays: Vec<u64>,
}

impl Window {
    fn new(millis: u64) -> Self {
        Self { length: millis * 1_000_000, ..Self::default() }
    }

    fn note(&mut self, now: u64, messages: u64, delay: u64) {
        self.received += messages;
        match self.opened {
            _ if self.is_reported => {}
            None if now - *self.first_message.get_or_insert(now) > self.length / 4 => {
                self.opened = Some((now, nanos(ClockId::ProcessCPUTime), self.received));
            }
            None => {}
            Some((start, cpu, received)) => {
                self.delays.push(delay);
                if now - start >= self.length && self.delays.len() >= 3 {
                    self.report(now - start, nanos(ClockId::ProcessCPUTime) - cpu, self.received - received);
                }
            }
        }
    }

    fn report(&mut self, elapsed: u64, cpu: u64, messages: u64) {
        self.delays.sort_unstable();
        let percentile = |percent: usize| self.delays[self.delays.len() * percent / 100] as f64 / 1e3;
        let report = Report {
            p50: percentile(50),
            p99: percentile(99),
            per_second: messages as f64 * 1e9 / elapsed as f64,
            lost: self.sent.saturating_sub(self.received) as f64 / self.sent.max(1) as f64,
            cpu: cpu as f64 / 1e3 / messages as f64,
        };
        println!("{}", serde_json::to_string(&report).unwrap());
        self.is_reported = true;
    }
}

/// The same in every process of the machine.
fn now() -> u64 {
    nanos(ClockId::Monotonic)
}

fn nanos(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
