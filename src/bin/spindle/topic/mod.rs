//! `spindle topic`.

mod echo;
mod info;
mod measure;
mod publish;
mod qos;
mod tap;

pub use tap::serialized;

use crate::failure::{Outcome, until_interrupted};
use crate::listing::{self, TOPICS};
use crate::options::Options;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print the name of every topic
    List(listing::Arguments),
    Info(info::Arguments),
    /// Print a topic's type
    Type {
        /// A name such as /chatter
        topic: String,
    },
    Echo(echo::Arguments),
    Pub(publish::Arguments),
    /// Print the rate at which messages arrive
    #[command(after_help = "Example:\n  spindle topic hz /scan --window 50")]
    Hz(measure::Arguments),
    /// Print the bandwidth that a topic takes
    #[command(after_help = "Example:\n  spindle topic bw /camera/image_raw")]
    Bw(measure::Arguments),
}

pub fn run(verb: Verb, options: Options) -> Outcome {
    match verb {
        Verb::List(arguments) => TOPICS.list(&Session::open(options)?, &arguments),
        Verb::Info(arguments) => info::run(&Session::open(options)?, &arguments),
        Verb::Type { topic } => TOPICS.print_type(&Session::open(options)?, &topic),
        Verb::Echo(arguments) => echo::run(&Session::open(options)?, &arguments),
        Verb::Pub(arguments) => publish::run(&arguments, options),
        Verb::Hz(arguments) => until_interrupted(measure::rate(&Session::open(options)?, &arguments)),
        Verb::Bw(arguments) => until_interrupted(measure::bandwidth(&Session::open(options)?, &arguments)),
    }
}
