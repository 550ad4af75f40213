//! The context: one participant, the command line, and the end of both.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::AcqRel};
use std::sync::{Arc, Weak};
use std::{env, fmt};

use super::arguments::Arguments;
use super::graph::Directory;
use super::node::NodeOwner;
use super::service::LocalServers;
use super::{Node, NodeBuilder, environment, logging, signals, user_data};
use crate::Result;
use crate::console;
use crate::dds::environment::joiner;
use crate::dds::{Config, EntityId, Guid, Participant};
use crate::sync::Mutex;
use crate::waitset::{Signal, Waitable, runtime};

/// A program's place in a ROS 2 domain: one DDS participant, shared by all its nodes. Clones share it.
///
/// It shuts down on request, or when it and everything made from it have been dropped.
/// As a [`Waitable`] it is ready once it has shut down.
///
/// ```
/// use spindle::prelude::*;
///
/// let context = Context::builder().arguments(["map.pgm", "--ros-args", "-r", "__ns:=/robot"]).build()?;
/// assert_eq!(context.node("base")?.name().to_string(), "/robot/base");
/// assert_eq!(context.arguments(), ["map.pgm"]);
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub participant: Participant,
    pub arguments: Arguments,
    pub directory: Arc<Directory>,
    pub servers: LocalServers,
    nodes: Mutex<Vec<Weak<NodeOwner>>>,
    ending: AtomicBool,
    handles_signals: bool,
    ids_issued: AtomicU32,
}

impl Context {
    /// The context of a ROS 2 program. It follows the `ROS_*` variables and the `--ros-args` on the command line,
    /// and shuts down on Ctrl-C or SIGTERM.
    pub fn from_env() -> Result<Self> {
        Self::builder().arguments(runtime::current().arguments()).handle_signals(true).build()
    }

    /// A context that leaves the command line and signals alone unless told otherwise.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    /// Makes a node called `name` or `namespace/name`, unless the command line renames it.
    pub fn node(&self, name: &str) -> Result<Node> {
        self.node_builder(name).build()
    }

    /// Starts on a node with settings of its own.
    pub fn node_builder(&self, name: &str) -> NodeBuilder {
        NodeBuilder::new(self.clone(), name)
    }

    /// The arguments that were not for ROS. After [`from_env`](Self::from_env) the first is the program's name.
    pub fn arguments(&self) -> &[OsString] {
        &self.0.arguments.rest
    }

    /// The participant, for plain DDS topics beside the ROS ones.
    pub fn participant(&self) -> &Participant {
        &self.0.participant
    }

    /// Frees every callback, sends what is unsent, says goodbye to peers, and ends every spin, wait and call.
    pub fn shutdown(&self) {
        drop(self.wind_up());
    }

    pub(crate) fn downgrade(&self) -> WeakContext {
        WeakContext(Arc::downgrade(&self.0))
    }

    /// Does all of a shutdown but the goodbye, unless one has begun already.
    pub(super) fn wind_up(&self) -> Option<Goodbye<'_>> {
        if self.0.ending.swap(true, AcqRel) {
            return None;
        }
        if self.0.handles_signals {
            signals::forget(&self.0);
        }
        // The goodbye comes last, because it ends `spin` and so lets the program exit. A panic must not prevent it.
        let goodbye = Goodbye(&self.0.participant);
        let nodes = std::mem::take(&mut *self.0.nodes.lock());
        nodes.iter().filter_map(Weak::upgrade).for_each(|node| node.close());
        Some(goodbye)
    }

    /// Whether the context has shut down.
    pub fn is_shut_down(&self) -> bool {
        self.signal().is_raised()
    }

    /// Sixteen bytes that no other call, in any context, gives.
    pub(crate) fn unique_id(&self) -> Guid {
        self.0.participant.guid().prefix.with(EntityId(self.0.ids_issued.fetch_add(1, AcqRel).wrapping_add(1)))
    }

    pub(super) fn adopt(&self, node: &Arc<NodeOwner>) {
        let mut nodes = self.0.nodes.lock();
        nodes.retain(|node| node.strong_count() > 0);
        nodes.push(Arc::downgrade(node));
    }
}

/// Does not keep the context alive.
pub(crate) struct WeakContext(Weak<Shared>);

impl WeakContext {
    pub(crate) fn upgrade(&self) -> Option<Context> {
        self.0.upgrade().map(Context)
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

pub(super) struct Goodbye<'a>(&'a Participant);

impl Drop for Goodbye<'_> {
    fn drop(&mut self) {
        self.0.shutdown();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.handles_signals {
            signals::forget(self);
        }
    }
}

impl Waitable for Context {
    fn signal(&self) -> &Signal {
        self.0.participant.shutdown_signal()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.0.participant.guid()).finish()
    }
}

/// The settings of a [`Context`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ContextBuilder {
    config: Option<Config>,
    arguments: Vec<OsString>,
    handle_signals: bool,
}

impl ContextBuilder {
    /// The domain, discovery range and peers, in place of those from the `ROS_*` variables.
    pub fn config(self, config: Config) -> Self {
        Self { config: Some(config), ..self }
    }

    /// The command line, with its `--ros-args`.
    pub fn arguments(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether Ctrl-C and SIGTERM shut the context down. A second signal then terminates the program.
    pub fn handle_signals(self, handle_signals: bool) -> Self {
        Self { handle_signals, ..self }
    }

    /// Joins the domain on the real network or, in a program that a simulation runs, on its host's.
    pub fn build(mut self) -> Result<Context> {
        if joiner().is_some() {
            return self.handle_signals(false).build_on(Participant::with_config);
        }
        let warnings = environment::check(|name| Some(env::var_os(name)?.to_string_lossy().into_owned()))?;
        self.config = Some(self.config.map_or_else(Config::from_env, Ok)?);
        let context = self.build_on(Participant::with_config)?;
        warnings.iter().for_each(|warning| console::warn!("{warning}"));
        Ok(context)
    }

    /// Builds the context on the participant that `join` makes, such as a simulated host's. It reads no variable.
    pub fn build_on(self, join: impl FnOnce(Config) -> Result<Participant>) -> Result<Context> {
        let arguments = Arguments::parse(self.arguments)?;
        logging::start(&arguments);
        let mut config = self.config.unwrap_or_default();
        config.user_data.extend(user_data::pair("enclave", arguments.enclave.as_deref().unwrap_or("/")));
        let participant = join(config)?;
        let context = Context(Arc::new(Shared {
            directory: Directory::new(&participant)?,
            participant,
            arguments,
            servers: LocalServers::default(),
            nodes: Mutex::default(),
            ending: AtomicBool::new(false),
            handles_signals: self.handle_signals,
            ids_issued: AtomicU32::new(0),
        }));
        if self.handle_signals {
            signals::watch(&context)?;
        }
        Ok(context)
    }
}
