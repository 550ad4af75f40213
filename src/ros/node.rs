//! The node: a name in the graph, its standard endpoints, and the groups that hold its callbacks.

use std::ffi::OsString;
use std::fmt;
use std::sync::{Arc, Once};
use std::time::Duration;

use super::arguments::Arguments;
use super::endpoint::Identity;
use super::parameter::Parameters;
use super::remap::{self, NameKind};
use super::{Clock, Context, Events, Graph, Logger, NodeName, ParameterValue, type_description};
use crate::executor::{self, Executor, GroupSet, Member};
use crate::sync::Mutex;
use crate::time::Timestamp;
use crate::waitset::Waitable;
use crate::{Error, Result};

/// A ROS 2 node. Clones share it.
///
/// Its callbacks live until the last clone is dropped or the context shuts down. Those added to the node itself take
/// turns; [`exclusive_group`](Self::exclusive_group) and [`reentrant_group`](Self::reentrant_group) make other groups.
///
/// ```
/// use spindle::msgs::std_msgs::Int32;
/// use spindle::prelude::*;
///
/// let context = Context::from_env()?;
/// let node = context.node("counter")?;
/// let (count, mut data) = (node.publisher::<Int32>("~/count")?, 0);
/// node.timer(Duration::from_millis(1), move || {
///     data += 1;
///     count.publish(Int32 { data })
/// });
/// node.subscribe("~/count", move |count: Int32| {
///     if count.data >= 3 {
///         context.shutdown();
///     }
/// })?;
/// node.spin()?;
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Node(pub(super) Arc<NodeOwner>);

/// Publishers and the like hold only the identity, so a callback that owns one does not keep itself alive.
pub(super) struct NodeOwner {
    pub groups: Arc<GroupSet>,
    pub default_group: executor::ExclusiveGroup,
    pub identity: Arc<Identity>,
    pub parameters: Arc<Parameters>,
    clock: Clock,
    logger: Logger,
    /// `None` once they have run.
    last_words: Mutex<Option<Vec<LastWord>>>,
    first_spin: Once,
    _descriptions: Option<type_description::Service>,
}

type LastWord = Box<dyn FnOnce() + Send>;

impl NodeOwner {
    /// Drops all of the user's closures, even those that hold this node.
    pub(super) fn close(&self) {
        self.groups.close();
        let last_words = self.last_words.lock().take();
        if !self.identity.participant().runtime().has_crashed() {
            last_words.into_iter().flatten().for_each(|callback| callback());
        }
        self.parameters.close();
    }
}

impl Drop for NodeOwner {
    fn drop(&mut self) {
        self.close();
    }
}

impl Node {
    /// The name and namespace, after remapping.
    pub fn name(&self) -> &NodeName {
        &self.0.identity.name
    }

    /// The context that made the node.
    pub fn context(&self) -> &Context {
        &self.0.identity.context
    }

    /// The ROS clock: the system's, or `/clock` while the parameter `use_sim_time` is true.
    pub fn clock(&self) -> Clock {
        self.0.clock.clone()
    }

    /// The time on the ROS clock. It converts to a message's stamp with `into`.
    pub fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// The logger that [`info!`](crate::info) and its kin use for this node.
    pub fn logger(&self) -> Logger {
        self.as_logger().clone()
    }

    /// What the logging macros call, on a node or a logger.
    #[doc(hidden)]
    pub fn as_logger(&self) -> &Logger {
        &self.0.logger
    }

    /// The full name that a topic or action name stands for, after remapping.
    pub fn resolve_topic(&self, name: &str) -> Result<String> {
        self.0.identity.resolve(NameKind::Topic, name)
    }

    /// The full name that a service name stands for, after remapping.
    pub fn resolve_service(&self, name: &str) -> Result<String> {
        self.0.identity.resolve(NameKind::Service, name)
    }

    /// The nodes, topics, services and actions that are known now.
    pub fn graph(&self) -> Graph {
        self.context().0.directory.snapshot()
    }

    /// Has an event whenever the graph has changed. Changes that come together give one.
    pub fn graph_changes(&self) -> Events<()> {
        self.context().0.directory.changes()
    }

    /// Blocks until `condition` holds for the graph, and returns that graph.
    pub fn wait_for_graph(&self, timeout: Duration, mut condition: impl FnMut(&Graph) -> bool) -> Result<Graph> {
        let changes = self.graph_changes();
        self.0.identity.wait("a change in the graph", timeout, |context| {
            changes.take();
            let graph = Some(self.graph()).filter(&mut condition);
            if graph.is_none() && changes.signal().poll_raised(context).is_ready() {
                context.waker().wake_by_ref();
            }
            graph
        })
    }

    /// Has `callback` run when the node ends, by a signal, a shutdown or being dropped: the place to stop the motors.
    /// No other callback starts after it, and publishing still works. If the node has ended, it runs now.
    pub fn on_shutdown(&self, callback: impl FnOnce() + Send + 'static) {
        let mut last_words = self.0.last_words.lock();
        if let Some(callbacks) = &mut *last_words {
            return callbacks.push(Box::new(callback));
        }
        drop(last_words);
        callback();
    }

    /// Runs the node's callbacks on this thread until the context shuts down or one of them fails.
    /// For several nodes or threads, add the node to an [`Executor`].
    pub fn spin(&self) -> Result<()> {
        self.executor()?.spin()
    }

    /// Like [`spin`](Self::spin), but only until `future` completes or `timeout` passes.
    pub fn spin_until<F: IntoFuture>(&self, future: F, timeout: Duration) -> Result<F::Output> {
        self.executor()?.spin_until(future, timeout)
    }

    fn executor(&self) -> Result<Executor> {
        let executor = Executor::new();
        executor.add(self).map(|()| executor)
    }
}

impl Member for Node {
    fn add_to(&self, executor: &Executor) -> Result<()> {
        self.0.first_spin.call_once(|| self.0.parameters.warn_of_misspellings());
        executor.add(&*self.0.groups).map(|()| executor.stop_on(self.context()))
    }

    fn remove_from(&self, executor: &Executor) -> bool {
        executor.remove(&*self.0.groups)
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.name())
    }
}

/// The settings of a [`Node`].
///
/// ```
/// use spindle::prelude::*;
///
/// let context = Context::builder().build()?;
/// let node = context.node_builder("left").arguments(["--ros-args", "-r", "image:=left/image"]).parameter("fps", 60).build()?;
/// assert_eq!(node.resolve_topic("image")?, "/left/image");
/// assert_eq!(node.parameter("fps", 30)?.get(), 60);
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct NodeBuilder {
    context: Context,
    name: String,
    arguments: Vec<OsString>,
    parameters: Vec<(String, ParameterValue)>,
    global_arguments: bool,
    standard_endpoints: bool,
}

impl NodeBuilder {
    pub(super) fn new(context: Context, name: &str) -> Self {
        let (arguments, parameters) = Default::default();
        Self { context, name: name.into(), arguments, parameters, global_arguments: true, standard_endpoints: true }
    }

    /// `--ros-args` for this node alone, which win over the context's.
    pub fn arguments(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..self }
    }

    /// The value that a parameter gets when it is declared, whatever the arguments say.
    pub fn parameter(mut self, name: &str, value: impl Into<ParameterValue>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }

    /// Whether the context's remapping rules and parameters apply to this node. By default they do.
    pub fn global_arguments(self, global_arguments: bool) -> Self {
        Self { global_arguments, ..self }
    }

    /// Whether the node has `/rosout`, `/parameter_events`, the parameter services and `~/get_type_description`.
    /// By default it does.
    pub fn standard_endpoints(self, standard_endpoints: bool) -> Self {
        Self { standard_endpoints, ..self }
    }

    /// Makes the node and announces it.
    pub fn build(self) -> Result<Node> {
        let Self { context, standard_endpoints, .. } = self;
        if context.is_shut_down() {
            return Err(Error::Shutdown);
        }
        let (own, global) = (Arguments::parse(self.arguments)?, &context.0.arguments);
        let by_precedence = if self.global_arguments { &[&own, global][..] } else { &[&own] };
        let rules: Vec<_> = by_precedence.iter().flat_map(|arguments| arguments.rules.iter().cloned()).collect();
        let name = remap::remap_node(&rules, NodeName::parse(&self.name)?);
        let given = by_precedence.iter().rev().flat_map(|arguments| arguments.overrides.for_node(&name));
        let overrides = given.chain(self.parameters.into_iter().map(|(name, value)| (name, value.into()))).collect();

        let groups = Arc::new(GroupSet::new(Some(&name.to_string())));
        let identity = Identity::new(context.clone(), name, rules);
        let clock = Clock::ros(&identity);
        let node = Node(Arc::new(NodeOwner {
            default_group: groups.exclusive_group(()),
            logger: Logger::new(&identity, &groups, [global, &own], standard_endpoints)?,
            parameters: Parameters::new(&identity, &clock, overrides, standard_endpoints)?,
            _descriptions: standard_endpoints.then(|| type_description::Service::new(&identity)).transpose()?,
            last_words: Mutex::new(Some(Vec::new())),
            first_spin: Once::new(),
            groups,
            identity,
            clock,
        }));
        context.adopt(&node.0);
        node.follow_use_sim_time()?;
        if standard_endpoints {
            node.serve_parameters()?;
        }
        Ok(node)
    }
}
