//! The hidden node through which a verb sees the system.

use std::time::Instant;

use spindle::prelude::*;
use spindle::ros::{Call, Graph, NodeName};
use spindle::waitset::{WaitSet, Waitable};

use crate::failure::{Outcome, not_found};
use crate::options::{FOREVER, Options};
use crate::output::{waiting_for, warn};

/// How long a peer that does not describe itself holds a verb up, unless `--timeout` says otherwise.
pub const DISCOVERY_PATIENCE: Duration = Duration::from_secs(3);
/// A node that is being started alongside the command may be this late, before its absence is an error.
const GRACE: Duration = Duration::from_secs(1);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Session {
    pub node: Node,
    pub options: Options,
    start: Instant,
}

impl Session {
    pub fn open(options: Options) -> Outcome<Self> {
        let context = Context::builder().config(options.config()?).handle_signals(true).build()?;
        let name = format!("_spindle_{}", context.participant().guid().prefix);
        let node = context.node_builder(&name).standard_endpoints(false).build()?;
        Ok(Self { node, options, start: Instant::now() })
    }

    /// The whole graph, or with a warning as much as peers have told.
    pub fn graph(&self) -> Outcome<Graph> {
        let patience = self.options.timeout.unwrap_or(DISCOVERY_PATIENCE);
        match waiting_for("peers", || self.node.wait_for_discovery(patience)) {
            Err(error @ spindle::Error::Timeout { .. }) => {
                warn(format_args!("{error}; `spindle doctor` says why"));
                Ok(self.node.graph())
            }
            outcome => Ok(outcome?),
        }
    }

    /// The graph once `name` is among the `names` of its `kind`.
    pub fn graph_with(&self, kind: &str, name: &str, names: impl Fn(&Graph) -> Vec<String>) -> Outcome<Graph> {
        let (graph, has_it) = (self.graph()?, |graph: &Graph| names(graph).iter().any(|known| known == name));
        if has_it(&graph) {
            return Ok(graph);
        }
        let patience = self.options.timeout.map_or(GRACE, |_| self.time_left());
        match waiting_for(format_args!("{kind} {name}"), || self.node.wait_for_graph(patience, has_it)) {
            Ok(_) => self.graph(),
            Err(spindle::Error::Timeout { .. }) => Err(not_found(kind, name, names(&graph).iter().map(String::as_str))),
            Err(error) => Err(error.into()),
        }
    }

    /// The node that the user calls `name`, with or without the leading slash.
    pub fn find_node(&self, name: &str) -> Outcome<(NodeName, Graph)> {
        let name = format!("/{}", name.trim_start_matches('/'));
        let graph = self.graph_with("node", &name, |graph| graph.nodes().iter().map(NodeName::to_string).collect())?;
        let found: Vec<_> = graph.nodes().iter().filter(|node| node.to_string() == name).cloned().collect();
        if found.len() > 1 {
            warn(format_args!("{} nodes are named {name}", found.len()));
        }
        Ok((found.into_iter().next().ok_or_else(|| not_found("node", &name, []))?, graph))
    }

    /// Makes a call with the user's timeout, and waits for its end.
    pub fn ask<T: 'static>(&self, whom: &str, call: impl FnOnce(Duration) -> Call<T>) -> spindle::Result<T> {
        waiting_for(format_args!("an answer from {whom}"), || call(self.options.patience()).wait())
    }

    /// What remains of `--timeout`, for a verb that otherwise runs until it is interrupted.
    pub fn time_left(&self) -> Duration {
        self.options.timeout.map_or(FOREVER, |timeout| timeout.saturating_sub(self.start.elapsed()))
    }

    /// A set of `waitables`, for [`Self::wait`].
    pub fn watch(&self, waitables: &[&dyn Waitable]) -> spindle::Result<WaitSet> {
        let set = WaitSet::new();
        set.attach(self.node.context())?;
        waitables.iter().try_for_each(|waitable| set.attach(*waitable).map(drop))?;
        Ok(set)
    }

    /// Blocks until something in `set` is ready or `limit` has passed. Ctrl-C makes it an error.
    pub fn wait(&self, set: &WaitSet, limit: Duration) -> spindle::Result<()> {
        _ = set.wait(limit);
        if self.node.context().is_shut_down() { Err(spindle::Error::Shutdown) } else { Ok(()) }
    }

    pub fn pause(&self, duration: Duration) -> spindle::Result<()> {
        self.wait(&self.watch(&[])?, duration)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.node.context().shutdown();
        // After Ctrl-C another thread is saying goodbye.
        _ = self.pause(GOODBYE_PATIENCE);
    }
}
