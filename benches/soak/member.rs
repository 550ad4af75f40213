//! A node that publishes, subscribes, serves, calls and makes short-lived nodes. It ends at the first thing amiss.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;
use std::{io, process, thread};

use spindle::Result;
use spindle::msgs::example_interfaces::{AddTwoInts, AddTwoIntsRequest, AddTwoIntsResponse};
use spindle::prelude::*;

/// The members with a lower number stay for the whole run. The others are visitors.
pub const STEADY: usize = 3;

/// Asks for the bytes of heap in use, in small blocks and in large ones.
pub const HEAP: &str = "heap";
/// Has it say goodbye.
pub const LEAVE: &str = "leave";
/// Ends its work, and asks how many reliable samples it has written.
pub const STOP: &str = "stop";
/// With a number of reliable samples to wait for, asks for its counts.
pub const EXPECT: &str = "expect";

const TICK: Duration = Duration::from_millis(40);
pub const PATIENCE: Duration = Duration::from_secs(60);
const VISITOR_LEASE: Duration = Duration::from_secs(2);

spindle::message! {
    pub struct Parcel {
        pub sender: u32,
        pub number: u64,
        pub bytes: Vec<u8>,
    }
}

/// The reliable samples of the steady members, and the best-effort ones of all.
static RELIABLE: AtomicU64 = AtomicU64::new(0);
static BEST_EFFORT: AtomicU64 = AtomicU64::new(0);

/// Mostly small. Some fill a ring or take a datagram, and some take a shared buffer or many fragments.
fn contents(number: u64) -> Vec<u8> {
    let len = match number % 25 {
        0 => 300_000,
        place if place % 4 == 0 => 24_000,
        place => 8 * place as usize,
    };
    vec![number as u8; len]
}

/// A short-lived node, and what it holds.
type PassingNode = (Node, Publisher<Parcel>, Subscription<Parcel>, Client<AddTwoInts>);

struct Member {
    number: usize,
    node: Node,
    reliable: Publisher<Parcel>,
    best_effort: Publisher<Parcel>,
    adders: Vec<Client<AddTwoInts>>,
    written: u64,
    calls: u64,
    nodes: u64,
    passing: Option<PassingNode>,
}

pub fn run(number: usize) -> Result<()> {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1)
    }));
    let config = Config::from_env()?;
    let context =
        Context::builder().config(if number < STEADY { config } else { config.lease(VISITOR_LEASE) }).build()?;
    let (mut member, questions, mut is_working) = (Member::join(&context, number)?, questions(), true);
    loop {
        let question = match questions.recv_timeout(TICK) {
            Ok(question) => question,
            Err(RecvTimeoutError::Timeout) if is_working => {
                member.work()?;
                continue;
            }
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        match question.split_once(' ').unwrap_or((&question, "")) {
            (HEAP, _) => {
                let [small, large] = crate::heap::in_use();
                println!("{small} {large}");
            }
            (LEAVE, _) => {
                is_working = false;
                context.shutdown();
                println!();
            }
            (STOP, _) => {
                is_working = false;
                println!("{}", member.written);
            }
            (EXPECT, count) => {
                let (count, start) = (count.parse().unwrap(), Instant::now());
                while RELIABLE.load(Relaxed) < count && start.elapsed() < PATIENCE {
                    thread::sleep(TICK);
                }
                assert_eq!(context.participant().statistics().malformed, 0);
                println!("{} {} {} {}", RELIABLE.load(Relaxed), BEST_EFFORT.load(Relaxed), member.calls, member.nodes);
            }
            _ => panic!("unknown question {question:?}"),
        }
    }
}

fn questions() -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().try_for_each(|line| sender.send(line.unwrap())));
    receiver
}

impl Member {
    fn join(context: &Context, number: usize) -> Result<Self> {
        let node = context.node(&format!("member_{number}"))?;
        let lossless = || "reliable".qos(Qos::reliable().keep_all().max_blocking_time(PATIENCE));
        let mut expected = [0; STEADY];
        node.subscribe(lossless(), move |parcel: Parcel| {
            assert!(parcel.bytes == contents(parcel.number), "a reliable sample is corrupt");
            if let Some(expected) = expected.get_mut(parcel.sender as usize).filter(|_| number < STEADY) {
                assert_eq!(parcel.number, *expected, "member {number} missed a sample of member {}", parcel.sender);
                *expected += 1;
                RELIABLE.fetch_add(1, Relaxed);
            }
        })?;
        node.subscribe("best_effort".best_effort(), |parcel: Parcel| {
            assert!(parcel.bytes == contents(parcel.number), "a best-effort sample is corrupt");
            BEST_EFFORT.fetch_add(1, Relaxed);
        })?;
        node.serve::<AddTwoInts>("~/add", |request| AddTwoIntsResponse { sum: request.a + request.b })?;
        let (reliable, best_effort) = (node.publisher(lossless())?, node.publisher("best_effort".best_effort())?);
        let adders = (0..STEADY).map(|member| node.client(&format!("member_{member}/add"))).collect::<Result<_>>()?;
        let spun = node.clone();
        thread::spawn(move || spun.spin().unwrap());
        reliable.wait_for_subscriptions(STEADY, PATIENCE)?;
        Ok(Self { number, node, reliable, best_effort, adders, written: 0, calls: 0, nodes: 0, passing: None })
    }

    fn work(&mut self) -> Result<()> {
        let parcel = Parcel { sender: self.number as u32, number: self.written, bytes: contents(self.written) };
        self.reliable.publish(&parcel)?;
        self.written += 1;
        if self.written.is_multiple_of(3) {
            self.best_effort.publish(parcel)?;
        }
        if self.written.is_multiple_of(4) {
            let (adder, a) = (&self.adders[self.calls as usize % STEADY], self.calls.cast_signed());
            match adder.call(AddTwoIntsRequest { a, b: 1 }, PATIENCE).wait() {
                Ok(reply) => assert_eq!(reply.sum, a + 1),
                // On a loaded machine a visitor can outstay its short lease, and then lose a call.
                Err(_) if self.number >= STEADY => {}
                Err(error) => return Err(error),
            }
            self.calls += 1;
        }
        if self.written.is_multiple_of(8) && self.number < STEADY {
            self.replace_passing_node()?;
        }
        Ok(())
    }

    /// Its endpoints match others', or have a name that is never used again.
    fn replace_passing_node(&mut self) -> Result<()> {
        self.nodes += 1;
        let builder = self.node.context().node_builder(&format!("passing_{}_{}", self.number, self.nodes));
        let node = builder.standard_endpoints(self.nodes.is_multiple_of(8)).build()?;
        let (publisher, subscription) =
            (node.publisher("~/latched".transient_local())?, node.subscription("reliable")?);
        publisher.publish(Parcel::default())?;
        let client = node.client(&format!("member_{}/add", (self.number + 1) % STEADY))?;
        // Nobody waits for the reply.
        drop(client.call(AddTwoIntsRequest::default(), PATIENCE));
        self.passing = Some((node, publisher, subscription, client));
        Ok(())
    }
}
