//! `spindle topic echo`.

use spindle::interface::Value;
use spindle::prelude::*;

use super::qos::Flags;
use super::tap::{Tap, first_endpoint, serialized};
use crate::failure::{Outcome, until_interrupted};
use crate::output::{object, print, shown, waiting_for, warn};
use crate::session::Session;
use crate::types::{MessageType, SHORTENED, full_name};

const DEFAULT_LENGTH: usize = 128;
const EXAMPLES: &str = "Examples:
  spindle topic echo /chatter
  spindle topic echo /odom --once --field pose.pose.position
  spindle topic echo /scan --json | jq '.ranges | min'";

/// Print the messages on a topic
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A name such as /chatter
    topic: String,

    /// A name such as std_msgs/msg/String [default: the publishers' type]
    #[arg(value_name = "TYPE")]
    type_name: Option<String>,

    /// Print only this field, such as pose.position or ranges[0]
    #[arg(long, value_name = "PATH")]
    field: Option<String>,

    /// Print one message and end
    #[arg(long, short = '1', conflicts_with = "times")]
    once: bool,

    /// Print this many messages and end
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    times: Option<u64>,

    /// Print long arrays whole
    #[arg(long, short, conflicts_with = "truncate_length")]
    full_length: bool,

    /// Shorten arrays to this many elements [default: 128, and whole in JSON and CSV]
    #[arg(long, short = 'l', value_name = "N")]
    truncate_length: Option<usize>,

    /// Print only the length of arrays
    #[arg(long)]
    no_arr: bool,

    /// Print only the length of strings
    #[arg(long)]
    no_str: bool,

    /// Print each message as one line of comma-separated values
    #[arg(long)]
    csv: bool,

    /// Print the serialized bytes, which needs no definition of the type
    #[arg(long, conflicts_with_all = ["field", "type_name"])]
    raw: bool,

    #[command(flatten)]
    qos: Flags,
}

pub fn run(session: &Session, arguments: &Arguments) -> Outcome {
    let times = arguments.times.or(arguments.once.then_some(1));
    let outcome = echo(session, arguments, times);
    if times.is_some() { outcome } else { until_interrupted(outcome) }
}

fn echo(session: &Session, arguments: &Arguments, times: Option<u64>) -> Outcome {
    let topic = session.node.resolve_topic(&arguments.topic)?;
    let find = |graph, name: &str| MessageType::find(session, &graph, name, &format!("rt{topic}"), true);
    let (codec, message_type) = match &arguments.type_name {
        None if arguments.raw => (serialized(session, &first_endpoint(session, &topic)?.0)?, None),
        given => {
            let found = match given {
                Some(name) => find(session.graph()?, &full_name(name, "msg"))?,
                None => first_endpoint(session, &topic).and_then(|(first, graph)| find(graph, &first.type_name))?,
            };
            (found.dynamic.raw_codec(), Some(found.dynamic))
        }
    };
    let field = arguments.field.as_deref().unwrap_or_default().replace(".[", "[");
    // An index can only be checked against a message, but what comes before it can be checked now.
    if let Some(message_type) = &message_type {
        message_type.new_message().get(field.split('[').next().unwrap_or_default())?;
    }
    let is_whole = arguments.full_length || arguments.csv || session.options.json;
    let length = arguments.truncate_length.unwrap_or(if is_whole { usize::MAX } else { DEFAULT_LENGTH });

    let mut tap = Tap::open(session, &topic, codec, &arguments.qos)?;
    let mut printed = 0;
    while Some(printed) != times && tap.is_open()? {
        let mut next = || tap.next(Duration::MAX);
        let loan = if printed == 0 { waiting_for(format_args!("a message on {topic}"), next) } else { next() };
        let Some(loan) = loan? else { continue };
        if let missed @ 1.. = tap.newly_missed() {
            warn(format_args!("{missed} messages were missed"));
        }
        let value = match &message_type {
            Some(ty) => ty.parse_payload(loan.bytes()).map_err(Into::into).and_then(|message| message.get(&field)),
            None => Ok(loan.bytes().into()),
        };
        let Ok(mut value) = value.inspect_err(|error| warn(error)) else { continue };
        abridge(&mut value, length, arguments);
        print(&match (session.options.json, arguments.csv) {
            (true, _) => value.to_json() + "\n",
            (_, true) => cells(&value).join(",") + "\n",
            _ => value.to_yaml() + "---\n",
        })?;
        printed += 1;
    }
    match times {
        Some(times) if printed < times => {
            let (waiting_for, after) = (format!("message {} of {times}", printed + 1), session.options.patience());
            Err(spindle::Error::Timeout { waiting_for, after }.into())
        }
        _ => Ok(()),
    }
}

fn abridge(value: &mut Value, length: usize, arguments: &Arguments) {
    let summary = |kind, length: usize| object([(kind, (length as u64).into())]);
    let rest = |total: usize| Value::from(format!("... {}{SHORTENED}", total - length));
    match value {
        Value::String(text) if arguments.no_str => *value = summary("string_length", text.chars().count()),
        Value::Bytes(items) if arguments.no_arr => *value = summary("array_length", items.len()),
        Value::List(items) if arguments.no_arr => *value = summary("array_length", items.len()),
        Value::Bytes(items) if items.len() > length => {
            *value = Value::List(items[..length].iter().map(|&byte| byte.into()).chain([rest(items.len())]).collect());
        }
        Value::List(items) => {
            let total = items.len();
            items.truncate(length);
            items.iter_mut().for_each(|item| abridge(item, length, arguments));
            items.extend((total > length).then(|| rest(total)));
        }
        Value::Map(entries) => entries.iter_mut().for_each(|(_, value)| abridge(value, length, arguments)),
        _ => {}
    }
}

fn cells(value: &Value) -> Vec<String> {
    match value {
        Value::Map(entries) => entries.iter().flat_map(|(_, value)| cells(value)).collect(),
        Value::List(items) => items.iter().flat_map(cells).collect(),
        Value::Bytes(bytes) => bytes.iter().map(u8::to_string).collect(),
        Value::String(text) => {
            // A spreadsheet would run it as a formula.
            let guard = if text.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
            vec![format!("\"{guard}{}\"", shown(text).replace('"', "\"\""))]
        }
        Value::Float(number) => vec![format!("{number:?}")],
        other => vec![other.to_json()],
    }
}
