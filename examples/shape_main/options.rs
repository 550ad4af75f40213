//! The suite's command line.

use std::time::Duration;

use clap::{ArgGroup, Parser, ValueEnum};
use spindle::qos::{AccessScope, Durability, Presentation, Qos, Representation};

use crate::filter::Filter;

/// Publishes or subscribes to shapes. Times are in milliseconds.
#[derive(Parser)]
#[command(args_override_self = true, allow_negative_numbers = true)]
#[command(group = ArgGroup::new("role").required(true).args(["publish", "subscribe"]))]
pub struct Options {
    /// Publish
    #[arg(short = 'P')]
    pub publish: bool,
    /// Subscribe
    #[arg(short = 'S')]
    subscribe: bool,
    /// The domain
    #[arg(short, default_value_t = 0)]
    pub domain: u32,
    /// The topic
    #[arg(short)]
    topic: String,
    /// The color to publish [default: BLUE], or the only one to receive
    #[arg(short, conflicts_with = "cft")]
    pub color: Option<String>,
    /// Receive only the shapes that pass, as in "shapesize <= 20 AND color = 'RED'"
    #[arg(long, value_name = "EXPRESSION")]
    pub cft: Option<Filter>,
    /// Best effort
    #[arg(short, overrides_with = "reliable")]
    best_effort: bool,
    /// Reliable, which is the default
    #[arg(short)]
    reliable: bool,
    /// The history's depth, or 0 to keep all
    #[arg(short = 'k', default_value_t = 1)]
    depth: usize,
    /// The deadline, or 0 for none
    #[arg(short = 'f', default_value = "0", value_parser = millis)]
    deadline: Duration,
    /// Exclusive ownership with this strength, or -1 for shared
    #[arg(short, default_value_t = -1)]
    strength: i32,
    /// The partition
    #[arg(short)]
    partition: Option<String>,
    /// Volatile, transient local, transient or persistent
    #[arg(short = 'D', default_value = "v")]
    durability: DurabilityLetter,
    /// The version of XCDR
    #[arg(short = 'x', default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2))]
    representation: u8,
    /// The shortest time between two samples of an instance
    #[arg(long, default_value = "0", value_parser = millis)]
    time_filter: Duration,
    /// How long a sample lasts, or 0 for ever
    #[arg(long, default_value = "0", value_parser = millis)]
    lifespan: Duration,
    /// Instance, topic or group scope
    #[arg(long, default_value = "i")]
    access_scope: ScopeLetter,
    /// Coherent access
    #[arg(long)]
    pub coherent: bool,
    /// Ordered access
    #[arg(long)]
    pub ordered: bool,
    /// How many iterations make one coherent set
    #[arg(long, default_value_t = 0)]
    pub coherent_sample_count: u64,
    /// Print what is written
    #[arg(short = 'w')]
    pub print_written: bool,
    /// The shape's size, or 0 to count up from 1
    #[arg(short = 'z', default_value_t = 20)]
    pub size: i32,
    /// With -z 0, start again at 1 after this size
    #[arg(long, default_value_t = i32::MAX, value_parser = clap::value_parser!(i32).range(1..))]
    pub size_modulo: i32,
    /// Bytes to add to each shape
    #[arg(long, default_value_t = 0)]
    pub additional_payload_size: usize,
    /// Read, and do not take
    #[arg(short = 'R')]
    pub read: bool,
    /// Read or take all instances at once, and not one by one
    #[arg(long)]
    pub take_read: bool,
    /// The time between writes
    #[arg(long, default_value = "33", value_parser = millis)]
    pub write_period: Duration,
    /// The time between reads
    #[arg(long, default_value = "100", value_parser = millis)]
    pub read_period: Duration,
    /// Stop after so many periods, or with 0 at Ctrl-C
    #[arg(long, default_value_t = 0)]
    pub num_iterations: u64,
    /// Publish BLUE, BLUE1, BLUE2 and so on
    #[arg(long, default_value_t = 1)]
    num_instances: usize,
    /// Use Square, Square1, Square2 and so on
    #[arg(long, default_value_t = 1)]
    num_topics: usize,
    /// Unregister or dispose of the instances at the end
    #[arg(long)]
    pub final_instance_state: Option<Ending>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DurabilityLetter {
    V,
    L,
    T,
    P,
}

#[derive(Clone, Copy, ValueEnum)]
enum ScopeLetter {
    I,
    T,
    G,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Ending {
    #[value(name = "u")]
    Unregister,
    #[value(name = "d")]
    Dispose,
}

fn millis(text: &str) -> Result<Duration, std::num::ParseIntError> {
    text.parse::<u32>().map(|count| Duration::from_millis(count.into()))
}

fn numbered(name: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |index| if index == 0 { name.into() } else { format!("{name}{index}") })
}

impl Options {
    pub fn topics(&self) -> impl Iterator<Item = String> {
        numbered(&self.topic, self.num_topics)
    }

    pub fn first_color(&self) -> &str {
        self.color.as_deref().unwrap_or("BLUE")
    }

    pub fn colors(&self) -> impl Iterator<Item = String> {
        numbered(self.first_color(), self.num_instances)
    }

    pub fn qos(&self) -> Qos {
        let unless_zero = |period: Duration| if period.is_zero() { Duration::MAX } else { period };
        let durability = match self.durability {
            DurabilityLetter::V => Durability::Volatile,
            DurabilityLetter::L => Durability::TransientLocal,
            DurabilityLetter::T => Durability::Transient,
            DurabilityLetter::P => Durability::Persistent,
        };
        let scope = match self.access_scope {
            ScopeLetter::I => AccessScope::Instance,
            ScopeLetter::T => AccessScope::Topic,
            ScopeLetter::G => AccessScope::Group,
        };
        let qos = if self.best_effort { Qos::best_effort() } else { Qos::reliable() };
        let qos = if self.depth == 0 { qos.keep_all() } else { qos.keep_last(self.depth) };
        let qos = if self.strength == -1 { qos } else { qos.exclusive(self.strength) };
        self.partition
            .iter()
            .fold(qos, Qos::partition)
            .durability(durability)
            .deadline(unless_zero(self.deadline))
            .lifespan(unless_zero(self.lifespan))
            .time_filter(self.time_filter)
            .presentation(Presentation { scope, coherent: self.coherent, ordered: self.ordered })
            .representations([if self.representation == 1 { Representation::Xcdr1 } else { Representation::Xcdr2 }])
            .autodispose(false)
    }
}
