//! `spindle service`.

use std::time::{Duration, Instant};

use spindle::ros::Role;

use crate::failure::{Outcome, until_interrupted};
use crate::listing::{self, SERVICES};
use crate::options::{Options, period};
use crate::session::Session;
use crate::types::{MessageType, Values, check_served, full_name};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print the name of every service
    List(listing::Arguments),
    /// Print a service's type
    Type {
        /// A name such as /enable
        service: String,
    },
    Call(Call),
}

/// Call a service and print its response
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spindle service call /enable std_srvs/srv/SetBool '{data: true}'")]
pub struct Call {
    /// A name such as /enable
    service: String,

    /// A name such as std_srvs/srv/SetBool
    #[arg(value_name = "TYPE")]
    type_name: String,

    #[command(flatten)]
    values: Values,

    /// Call again and again, this many times a second
    #[arg(long = "rate", short = 'r', value_name = "HZ", value_parser = period)]
    period: Option<Duration>,
}

pub fn run(verb: Verb, options: Options) -> Outcome {
    match verb {
        Verb::List(arguments) => SERVICES.list(&Session::open(options)?, &arguments),
        Verb::Type { service } => SERVICES.print_type(&Session::open(options)?, &service),
        Verb::Call(arguments) if arguments.period.is_some() => until_interrupted(call(&arguments, options)),
        Verb::Call(arguments) => call(&arguments, options),
    }
}

fn call(arguments: &Call, options: Options) -> Outcome {
    let (values, type_name) = (arguments.values.read()?, full_name(&arguments.type_name, "srv"));
    let session = Session::open(options)?;
    let (name, graph) = SERVICES.find(&session, &arguments.service)?;
    check_served(&graph, Role::Server, &name, &type_name)?;
    let request =
        MessageType::find(&session, &graph, &format!("{type_name}_Request"), &format!("rq{name}Request"), false)?;
    let response =
        MessageType::find(&session, &graph, &format!("{type_name}_Response"), &format!("rr{name}Reply"), true)?;
    let mut draft = request.draft(values)?;
    let client = session.node.client_with_codecs(&name, request.dynamic.codec(), response.dynamic.codec())?;
    loop {
        let (start, request) = (Instant::now(), draft.stamped(&session.node)?);
        let response = session.ask(&name, |timeout| client.call(request, timeout))?;
        session.options.print(response.to_value(), &response.to_yaml())?;
        let Some(period) = arguments.period else { return Ok(()) };
        if !session.options.json {
            crate::output::print("---\n")?;
        }
        session.pause(period.saturating_sub(start.elapsed()))?;
    }
}
