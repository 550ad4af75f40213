//! `spindle topic pub`.

use std::time::Instant;

use spindle::interface::DynamicMessage;
use spindle::prelude::*;
use spindle::ros::{Graph, Role};

use super::qos::Flags;
use crate::failure::{Outcome, hint, until_interrupted};
use crate::options::{Options, period, seconds};
use crate::output::{object, waiting_for, warn};
use crate::session::Session;
use crate::types::{MessageType, Values, full_name};

/// How long the subscriptions that are known get to match, once there are enough.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(1);
/// After a pause longer than this, the messages that were due are not made up for.
const LONGEST_CATCH_UP: Duration = Duration::from_millis(100);
const EXAMPLES: &str = "Examples:
  spindle topic pub -r 10 /cmd_vel geometry_msgs/msg/Twist '{linear: {x: 0.2}}'
  spindle topic pub -1 /goal geometry_msgs/msg/PoseStamped '{header: {stamp: now, frame_id: map}}'
  spindle topic echo -1 -f /goal | spindle topic pub -1 /copy geometry_msgs/msg/PoseStamped --stdin";

/// Publish a message
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A name such as /chatter
    topic: String,

    /// A name such as std_msgs/msg/String
    #[arg(value_name = "TYPE")]
    type_name: String,

    #[command(flatten)]
    values: Values,

    /// Messages per second
    #[arg(long = "rate", short = 'r', value_name = "HZ", default_value = "1", value_parser = period)]
    period: Duration,

    /// Wait for a subscription, publish once, and wait for the acknowledgement
    #[arg(long, short = '1', conflicts_with = "times")]
    once: bool,

    /// Like --once, this many times
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    times: Option<u64>,

    /// Wait for this many subscriptions first [default: 1 with --once or --times, else 0]
    #[arg(long, short, value_name = "N")]
    wait_matching_subscriptions: Option<usize>,

    /// Print every Nth message, or none with 0
    #[arg(long, short, value_name = "N", default_value_t = 1)]
    print: u64,

    /// Stay this long after the last message, for late subscriptions
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    keep_alive: Duration,

    #[command(flatten)]
    qos: Flags,
}

pub fn run(arguments: &Arguments, options: Options) -> Outcome {
    let times = arguments.times.or(arguments.once.then_some(1));
    let outcome = publish(arguments, options, times);
    if times.is_some() { outcome } else { until_interrupted(outcome) }
}

fn publish(arguments: &Arguments, options: Options, times: Option<u64>) -> Outcome {
    let (values, type_name) = (arguments.values.read()?, full_name(&arguments.type_name, "msg"));
    let session = Session::open(options)?;
    let (topic, graph) = (session.node.resolve_topic(&arguments.topic)?, session.graph()?);
    let message_type = MessageType::find(&session, &graph, &type_name, &format!("rt{topic}"), false)?;
    let mut draft = message_type.draft(values)?;

    // Reliable suits every subscription, and is what brings acknowledgements.
    let best = Qos::best_available_for_readers(graph.find(Role::Subscription, &topic).map(|it| &it.dds.qos));
    let depth = times.map_or(10, |times| times.min(10_000)) as usize;
    let adapted = Qos::reliable().durability(best.durability).deadline(best.deadline).keep_last(depth);
    let qos = arguments.qos.apply(adapted.liveliness(best.liveliness, best.lease_duration));
    let publisher = session.node.publisher_with_codec(topic.qos(qos), message_type.dynamic.codec())?;
    let wanted = arguments.wait_matching_subscriptions.unwrap_or(times.is_some().into());
    meet(&session, &graph, &publisher, wanted)?;

    let mut due = Instant::now();
    for number in 1..=times.unwrap_or(u64::MAX) {
        session.pause(due.saturating_duration_since(Instant::now()))?;
        due = if due.elapsed() > LONGEST_CATCH_UP { Instant::now() } else { due } + arguments.period;
        let message = draft.stamped(&session.node)?;
        publisher.publish(message)?;
        if number.is_multiple_of(arguments.print) {
            let text = format!("publishing #{number}: {}\n", message.to_json());
            session.options.print(object([("number", number.into()), ("message", message.to_value())]), &text)?;
        }
    }
    waiting_for("acknowledgements", || publisher.wait_for_acknowledgments(session.options.patience()))?;
    Ok(session.pause(arguments.keep_alive)?)
}

/// Waits for `wanted` subscriptions, and briefly for any others that are known, so that all get the first message.
fn meet(session: &Session, graph: &Graph, publisher: &Publisher<DynamicMessage>, wanted: usize) -> Outcome {
    let (topic, refused) = (publisher.topic(), publisher.writer().incompatible_readers());
    let known = graph.find(Role::Subscription, topic).count();
    if known == 0 && wanted > 0 {
        warn(format_args!("nobody subscribes to {topic} yet{}", hint(topic, graph.topics().into_keys())));
    }
    let patience = session.options.timeout.unwrap_or(Duration::MAX);
    waiting_for(format_args!("{wanted} subscription(s)"), || publisher.wait_for_subscriptions(wanted, patience))?;
    match publisher.wait_for_subscriptions(known.saturating_sub(refused.len()), STRAGGLER_PATIENCE) {
        Err(spindle::Error::Timeout { .. }) => warn("some subscriptions have not answered"),
        outcome => outcome?,
    }
    Ok(())
}
