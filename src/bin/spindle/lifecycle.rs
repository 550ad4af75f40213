//! `spindle lifecycle`.

use spindle::cdr::Service;
use spindle::interface::Value;
use spindle::msgs::lifecycle_msgs::{ChangeState, ChangeStateRequest, GetAvailableTransitions, GetState, State};
use spindle::ros::{Graph, Role};

use crate::failure::{Failure, Outcome, hint};
use crate::options::Options;
use crate::output::{lines, list, object};
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print the state of a managed node, or of all
    Get {
        /// A name such as /camera
        node: Option<String>,
    },
    /// Have a managed node make a transition
    #[command(after_help = "Example:\n  spindle lifecycle set /camera configure")]
    Set {
        /// A name such as /camera
        node: String,
        /// configure, activate, deactivate, cleanup, shutdown, or a transition's number
        transition: String,
    },
}

pub fn run(verb: Verb, options: Options) -> Outcome {
    let session = Session::open(options)?;
    match verb {
        Verb::Get { node: Some(node) } => {
            let node = find(&session, &node)?;
            let state = state_of(&session, &node)?;
            session.options.print(to_json(&node, &state), &lines("", [format!("{} [{}]", state.label, state.id)]))
        }
        Verb::Get { node: None } => {
            let graph = session.graph()?;
            let nodes = graph.nodes().iter().map(ToString::to_string).filter(|node| is_managed(&graph, node));
            let states = nodes.map(|node| Ok((state_of(&session, &node)?, node))).collect::<Outcome<Vec<_>>>()?;
            let text = states.iter().map(|(state, node)| format!("{node}: {} [{}]", state.label, state.id));
            session.options.print(list(states.iter().map(|(state, node)| to_json(node, state))), &lines("", text))
        }
        Verb::Set { node, transition } => set(&session, &find(&session, &node)?, &transition),
    }
}

fn set(session: &Session, node: &str, wanted: &str) -> Outcome {
    let available = call::<GetAvailableTransitions>(session, node, "get_available_transitions", Default::default())?;
    let available: Vec<_> = available.available_transitions.into_iter().map(|it| it.transition).collect();
    let Some(transition) = available.iter().find(|it| it.label == wanted || it.id.to_string() == wanted).cloned()
    else {
        let labels: Vec<_> = available.iter().map(|it| &*it.label).collect();
        let (state, all, hint) = (state_of(session, node)?.label, labels.join(", "), hint(wanted, labels));
        return Err(Failure::BadInput(format!("{node} is {state} and can make [{all}], not {wanted:?}{hint}")).into());
    };
    let succeeded = call::<ChangeState>(session, node, "change_state", ChangeStateRequest { transition })?.success;
    let state = state_of(session, node)?;
    if !succeeded {
        return Err(Failure::Failed(format!("transitioning failed; {node} is {}", state.label)).into());
    }
    session.options.print(to_json(node, &state), "Transitioning successful\n")
}

fn is_managed(graph: &Graph, node: &str) -> bool {
    graph.find(Role::Server, &format!("{node}/get_state")).any(|it| it.type_name == "lifecycle_msgs/srv/GetState")
}

fn find(session: &Session, node: &str) -> Outcome<String> {
    let (node, graph) = session.find_node(node)?;
    let managed = Some(node.to_string()).filter(|node| is_managed(&graph, node));
    Ok(managed.ok_or_else(|| Failure::NotFound(format!("{node} is not a managed node")))?)
}

fn state_of(session: &Session, node: &str) -> Outcome<State> {
    Ok(call::<GetState>(session, node, "get_state", Default::default())?.current_state)
}

fn call<S: Service>(session: &Session, node: &str, service: &str, request: S::Request) -> Outcome<S::Response> {
    let client = session.node.client::<S>(&format!("{node}/{service}"))?;
    Ok(session.ask(node, |timeout| client.call(request, timeout))?)
}

fn to_json(node: &str, state: &State) -> Value {
    object([("node", node.into()), ("state", state.label.as_str().into()), ("id", state.id.into())])
}
