//! `spindle action`.

use std::sync::Arc;
use std::time::Duration;

use spindle::interface::DynamicMessage;
use spindle::ros::{GoalStatus, Role};
use spindle::waitset::Source;

use crate::failure::{Failure, Outcome};
use crate::listing::{self, ACTIONS, node_of};
use crate::options::Options;
use crate::output::{lines, list, object, shown, waiting_for, warn};
use crate::session::Session;
use crate::types::{MessageType, Values, check_served, full_name};

const CANCEL_PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print the name of every action
    List(listing::Arguments),
    /// Print an action's clients and servers
    Info {
        /// A name such as /fibonacci
        action: String,
        /// Show the types too
        #[arg(long, short = 't')]
        show_types: bool,
    },
    #[command(name = "send_goal", alias = "send-goal")]
    SendGoal(SendGoal),
}

/// Send a goal and print its result; Ctrl-C cancels it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  spindle action send_goal -f /fibonacci example_interfaces/action/Fibonacci 'order: 5'"
)]
pub struct SendGoal {
    /// A name such as /fibonacci
    action: String,

    /// A name such as example_interfaces/action/Fibonacci
    #[arg(value_name = "TYPE")]
    type_name: String,

    #[command(flatten)]
    values: Values,

    /// Print the feedback too
    #[arg(long, short)]
    feedback: bool,
}

pub fn run(verb: Verb, options: Options) -> Outcome {
    match verb {
        Verb::List(arguments) => ACTIONS.list(&Session::open(options)?, &arguments),
        Verb::Info { action, show_types } => info(&Session::open(options)?, &action, show_types),
        Verb::SendGoal(arguments) => send_goal(&arguments, options),
    }
}

fn info(session: &Session, action: &str, show_types: bool) -> Outcome {
    let (name, graph) = ACTIONS.find(session, action)?;
    let mut json = vec![("name", name.as_str().into()), ("types", list(ACTIONS.types_of(&graph, &name)))];
    let mut text = format!("Action: {}\n", shown(&name));
    for (role, key) in [(Role::ActionClient, "clients"), (Role::ActionServer, "servers")] {
        let found = || graph.find(role, &name);
        let described =
            found().map(|it| if show_types { format!("{} [{}]", node_of(it), it.type_name) } else { node_of(it) });
        text += &format!("Action {key}: {}\n{}", found().count(), lines("    ", described));
        json.push((key, list(found().map(node_of))));
    }
    session.options.print(object(json), &text)
}

fn send_goal(arguments: &SendGoal, options: Options) -> Outcome {
    let (mut catalog, type_name) = (options.catalog()?, full_name(&arguments.type_name, "action"));
    let goal_type = MessageType::from(catalog.message(&format!("{type_name}_Goal"))?);
    let mut draft = goal_type.draft(arguments.values.read()?)?;
    let session = Session::open(options)?;
    let (name, graph) = ACTIONS.find(&session, &arguments.action)?;
    check_served(&graph, Role::ActionServer, &name, &type_name)?;
    let client = session.node.dynamic_action_client(&name, &type_name, |part| catalog.message(part))?;
    let goal = draft.stamped(&session.node)?.clone();
    let goal = Arc::new(session.ask(&name, |timeout| client.send_goal(goal, timeout))?);

    // However the command ends, it leaves no robot pursuing a goal that nobody watches.
    let abandoned = goal.clone();
    session.node.on_shutdown(move || {
        if !abandoned.status().is_final() {
            match abandoned.cancel(CANCEL_PATIENCE).wait() {
                Ok(()) => drop(abandoned.result(CANCEL_PATIENCE).wait()),
                Err(error) => warn(error),
            }
        }
    });

    let (id, options) = (goal.id().to_string(), &session.options);
    options.print(object([("goal_id", id.as_str().into())]), &format!("Goal accepted with ID: {id}\n\n"))?;
    let indented = |message: &DynamicMessage| lines("    ", message.to_yaml().lines());
    let (feedback, result) = (goal.feedback(), goal.result(options.timeout.unwrap_or(Duration::MAX)));
    let outcome = loop {
        if !arguments.feedback {
            break waiting_for("the result", || result.wait())?;
        }
        session.wait(&session.watch(&[&feedback, &result])?, Duration::MAX)?;
        let outcome = result.take_one();
        while let Some(step) = feedback.take() {
            options.print(object([("feedback", step.to_value())]), &format!("Feedback:\n{}\n", indented(&step)))?;
        }
        if let Some(outcome) = outcome {
            break outcome?;
        }
    };
    let status = format!("{:?}", outcome.status).to_uppercase();
    let text = format!("Result:\n{}\nGoal finished with status: {status}\n", indented(&outcome.result));
    options.print(object([("status", status.as_str().into()), ("result", outcome.result.to_value())]), &text)?;
    match outcome.status {
        GoalStatus::Succeeded => Ok(()),
        _ => Err(Failure::Failed(format!("the goal was {}", status.to_lowercase())).into()),
    }
}
