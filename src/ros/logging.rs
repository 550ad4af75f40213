//! A node's logger, which sends each message to `/rosout` and to the console or the program's `tracing` subscriber.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use tracing::Metadata;

use super::arguments::Arguments;
use super::endpoint::Identity;
use super::{Clock, IntoTopic, Publisher};
use crate::Result;
use crate::cdr::codec_of;
use crate::console::{self, NODE_TARGET, NodeLogger};
pub use crate::console::{Console, LogLevel};
use crate::executor::GroupSet;
use crate::msgs::rcl_interfaces::Log;
use crate::qos::Qos;
use crate::sync::Mutex;

/// Logs for one node, through [`info!`](crate::info) and its kin. Clones share it, and unlike a clone of the node,
/// one in a callback does not keep that callback alive.
///
/// ```
/// use spindle::prelude::*;
///
/// let node = Context::builder().build()?.node("robot/base")?;
/// spindle::info!(node, "{} wheels", 4);
///
/// let log = node.logger();
/// assert_eq!((log.name(), log.level()), ("robot.base", LogLevel::Info));
/// node.timer(Duration::from_secs(1), move || spindle::debug!(log, "still here"));
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Logger(Arc<Shared>);

struct Shared {
    name: String,
    level: AtomicU8,
    to_console: bool,
    rosout: Option<(Publisher<Log>, Clock)>,
}

type Entry = (Weak<GroupSet>, Weak<Shared>);

/// Every node's groups and logger, to find the node whose callback emitted a plain `tracing` event.
static NODES: LazyLock<Mutex<Vec<Entry>>> = LazyLock::new(Mutex::default);

/// Applies the command line to the events of no node, which all contexts share.
pub(super) fn start(arguments: &Arguments) {
    console::CURRENT_NODE.get_or_init(|| current_node);
    if let Some(level) = level_for("spindle", [arguments]) {
        console::LEVEL.store(level as u8, Relaxed);
    }
    console::SILENT.fetch_or(arguments.no_console, Relaxed);
}

fn current_node() -> Option<Arc<dyn NodeLogger>> {
    // Copied, because letting go of a node here may run the user's destructors.
    let nodes = NODES.lock().clone();
    let running = nodes.iter().find(|(groups, _)| groups.upgrade().is_some_and(|set| set.is_running_on_this_thread()));
    Some(running?.1.upgrade()?)
}

/// The level given for the logger, or else for its nearest ancestor or as the default. The last one given wins.
fn level_for<const N: usize>(logger: &str, arguments: [&Arguments; N]) -> Option<LogLevel> {
    let covers = |name: &str| {
        name.is_empty() || logger.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let given = arguments.iter().flat_map(|arguments| &arguments.log_levels).filter(|(name, _)| covers(name));
    given.max_by_key(|(name, _)| name.len()).map(|(_, level)| *level)
}

impl Logger {
    pub(super) fn new(
        node: &Arc<Identity>,
        groups: &Arc<GroupSet>,
        arguments: [&Arguments; 2],
        to_rosout: bool,
    ) -> Result<Self> {
        let name = node.name.logger();
        let to_rosout = to_rosout && !arguments.iter().any(|arguments| arguments.no_rosout);
        let rosout = to_rosout.then(|| Publisher::new(node, "/rosout".qos(Qos::rosout()), codec_of())).transpose()?;
        let shared = Arc::new(Shared {
            level: AtomicU8::new(level_for(&name, arguments).unwrap_or(LogLevel::Info) as u8),
            to_console: !arguments.iter().any(|arguments| arguments.no_console),
            // As in ROS 2, logs carry the time of day even under simulated time.
            rosout: rosout.map(|publisher| (publisher, Clock::ros(node))),
            name,
        });
        let mut nodes = NODES.lock();
        nodes.retain(|(groups, _)| groups.strong_count() > 0);
        nodes.push((Arc::downgrade(groups), Arc::downgrade(&shared)));
        Ok(Self(shared))
    }

    /// The node's full name, with dots for slashes.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The least severe level that is logged.
    pub fn level(&self) -> LogLevel {
        LogLevel::ALL.into_iter().find(|&level| self.0.is_enabled(level)).unwrap_or(LogLevel::Fatal)
    }

    /// Sets the least severe level that is logged.
    pub fn set_level(&self, level: LogLevel) {
        self.0.level.store(level as u8, Relaxed);
    }

    /// Itself, so that the macros take a node or a logger.
    #[doc(hidden)]
    pub fn as_logger(&self) -> &Self {
        self
    }

    /// Whether a message of this level would be logged.
    #[inline]
    pub fn is_enabled(&self, level: LogLevel) -> bool {
        self.0.is_enabled(level)
    }

    /// What the macros expand to.
    #[doc(hidden)]
    pub fn log(&self, level: LogLevel, message: fmt::Arguments<'_>, file: &str, module: &str, line: u32) {
        let (message, logger) = (message.to_string(), self.name());
        self.0.publish(level, &message, file, module, line);
        match level {
            _ if !self.0.to_console => {}
            _ if !console::has_subscriber() => console::print(level, logger, &message),
            LogLevel::Debug => tracing::debug!(target: NODE_TARGET, %logger, "{message}"),
            LogLevel::Info => tracing::info!(target: NODE_TARGET, %logger, "{message}"),
            LogLevel::Warn => tracing::warn!(target: NODE_TARGET, %logger, "{message}"),
            LogLevel::Error => tracing::error!(target: NODE_TARGET, %logger, "{message}"),
            LogLevel::Fatal => tracing::error!(target: NODE_TARGET, %logger, fatal = true, "{message}"),
        }
    }
}

impl Shared {
    fn publish(&self, level: LogLevel, message: &str, file: &str, module: &str, line: u32) {
        if let Some((rosout, clock)) = &self.rosout {
            let (stamp, level, name) = (clock.now().into(), level as u8, self.name.clone());
            // A NUL would cut the text short in a C reader.
            let (msg, file, function) = (message.replace('\0', "\\0"), file.into(), module.into());
            // A keep-last write fails only after shutdown, and the console still has the message.
            _ = rosout.publish(Log { stamp, level, name, msg, file, function, line });
        }
    }
}

impl NodeLogger for Shared {
    #[inline]
    fn is_enabled(&self, level: LogLevel) -> bool {
        level as u8 >= self.level.load(Relaxed)
    }

    fn record(&self, level: LogLevel, message: &str, origin: &Metadata<'_>) -> Option<&str> {
        self.publish(level, message, origin.file().unwrap_or_default(), origin.target(), origin.line().unwrap_or(0));
        self.to_console.then_some(&self.name)
    }
}

impl fmt::Debug for Logger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Logger({}, {})", self.name(), self.level())
    }
}

/// Logs for a node or a [`Logger`](crate::ros::Logger) at a given [`LogLevel`](crate::ros::LogLevel).
/// The message is formatted only if that level is enabled.
#[macro_export]
macro_rules! log {
    ($node:expr, $level:expr, $($message:tt)+) => {
        match ($node.as_logger(), $level) {
            (logger, level) if logger.is_enabled(level) => {
                logger.log(level, format_args!($($message)+), file!(), module_path!(), line!());
            }
            _ => {}
        }
    };
}

/// [`log!`] at the level `Debug`: `debug!(node, "format", arguments)`.
#[macro_export]
macro_rules! debug {
    ($node:expr, $($message:tt)+) => { $crate::log!($node, $crate::ros::LogLevel::Debug, $($message)+) };
}

/// [`log!`] at the level `Info`: `info!(node, "format", arguments)`.
#[macro_export]
macro_rules! info {
    ($node:expr, $($message:tt)+) => { $crate::log!($node, $crate::ros::LogLevel::Info, $($message)+) };
}

/// [`log!`] at the level `Warn`: `warn!(node, "format", arguments)`.
#[macro_export]
macro_rules! warn {
    ($node:expr, $($message:tt)+) => { $crate::log!($node, $crate::ros::LogLevel::Warn, $($message)+) };
}

/// [`log!`] at the level `Error`: `error!(node, "format", arguments)`.
#[macro_export]
macro_rules! error {
    ($node:expr, $($message:tt)+) => { $crate::log!($node, $crate::ros::LogLevel::Error, $($message)+) };
}

/// [`log!`] at the level `Fatal`: `fatal!(node, "format", arguments)`.
#[macro_export]
macro_rules! fatal {
    ($node:expr, $($message:tt)+) => { $crate::log!($node, $crate::ros::LogLevel::Fatal, $($message)+) };
}
