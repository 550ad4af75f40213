//! The shape application that the OMG's interoperability suite (github.com/omg-dds/dds-rtps) drives.
//!
//! ```text
//! cargo run --features cli --example shape_main -- -P -t Square -c RED
//! cargo run --features cli --example shape_main -- -S -t Square
//! ```

mod filter;
mod options;
mod publish;
mod subscribe;

use std::fmt;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};

use spindle::dds::{Event, Participant, StatusCondition};
use spindle::executor::Executor;

use options::Options;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

spindle::message! {
    #[cdr(name = "ShapeType", appendable)]
    struct Shape {
        #[cdr(key, bound = 128)]
        color: String,
        x: i32,
        y: i32,
        shapesize: i32,
        additional_payload_size: Vec<u8>,
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let color = self.color.escape_debug().to_string();
        write!(f, "{color:<10} {:03} {:03} [{}]", self.x, self.y, self.shapesize)?;
        self.additional_payload_size.last().map_or(Ok(()), |last| write!(f, " {{{last}}}"))
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => {
            println!("Done.");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result {
    let executor = Executor::new();

    let participant = Participant::new(options.domain)?;
    options.topics().for_each(|topic| println!("Create topic: {topic}"));
    if options.publish {
        publish::run(options, &participant, &executor)
    } else {
        subscribe::run(options, &participant, &executor)
    }
}

/// Runs `step` every `period` and the listeners in between, until the iterations are done or a signal comes.
fn repeat(executor: &Executor, options: &Options, period: Duration, mut step: impl FnMut(u64) -> Result) -> Result {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let mut due = Instant::now();
    for iteration in (0..).take_while(|&done| options.num_iterations == 0 || done < options.num_iterations) {
        step(iteration)?;
        // A fixed rate, so that a publisher and a subscriber with equal periods do not drift through each other.
        due = (due + period).max(Instant::now());
        executor.spin_for(due.saturating_duration_since(Instant::now()))?;
        if stop.load(Relaxed) {
            break;
        }
    }
    Ok(())
}

/// Prints each event under the name of the DDS listener's method, which is what the suite looks for.
fn listen(executor: &Executor, statuses: StatusCondition, topic: &str, is_writer: bool) {
    let (entity, side, peers_are) =
        if is_writer { ("publication", "offered", "readers") } else { ("subscription", "requested", "writers") };
    let subject = format!("topic: '{topic}'  type: 'ShapeType'");
    executor.on(statuses, move |event| match event {
        Event::Matched { peers, .. } => {
            println!(
                "on_{entity}_matched() {subject} : matched {peers_are} {} (change = {})",
                peers.current, peers.change
            );
        }
        Event::IncompatibleQos { mismatches, .. } => {
            let policy = mismatches[0].policy;
            println!("on_{side}_incompatible_qos() {subject} : {} ({policy})", policy.id());
        }
        Event::IncompatibleType { .. } => println!("on_inconsistent_topic() {subject}"),
        Event::DeadlineMissed { count, .. } => {
            println!("on_{side}_deadline_missed() {subject} : (total = {}, change = {})", count.total, count.change);
        }
        Event::LivelinessLost { count, .. } => {
            println!("on_liveliness_lost() {subject} : (total = {}, change = {})", count.total, count.change);
        }
        Event::LivelinessChanged { alive, not_alive, .. } => {
            println!(
                "on_liveliness_changed() {subject} : (alive = {}, not_alive = {})",
                alive.current, not_alive.current
            );
        }
        _ => {}
    });
}
