//! Where log messages go: to the program's `tracing` subscriber or, while it has none, to standard error.
//!
//! The global subscriber is the program's to set, so the library logs through this module's macros and sets none.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::{Interest, NoSubscriber};
use tracing::{Event, Level, Metadata, Subscriber};

use crate::waitset::runtime;

/// The target of the events that a node's logger emits, which has already judged their level.
pub(crate) const NODE_TARGET: &str = "ros";

/// How severe a log message is, with ROS 2's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    /// Detail for finding faults.
    Debug = 10,
    /// Normal progress. The default threshold.
    Info = 20,
    /// Something unexpected that the program can live with.
    Warn = 30,
    /// Something failed.
    Error = 40,
    /// The program cannot go on.
    Fatal = 50,
}

impl LogLevel {
    pub(crate) const ALL: [Self; 5] = [Self::Debug, Self::Info, Self::Warn, Self::Error, Self::Fatal];

    pub(crate) fn from_name(name: &str) -> Result<Self, String> {
        let level = Self::ALL.into_iter().find(|level| level.to_string().eq_ignore_ascii_case(name));
        level.ok_or_else(|| "the levels are debug, info, warn, error and fatal".into())
    }

    fn of(metadata: &Metadata<'_>) -> Self {
        match *metadata.level() {
            Level::ERROR => Self::Error,
            Level::WARN => Self::Warn,
            Level::INFO => Self::Info,
            _ => Self::Debug,
        }
    }
}

impl fmt::Display for LogLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// The logger of the node whose callback this thread is in, which takes the program's plain `tracing` events.
pub(crate) trait NodeLogger {
    fn is_enabled(&self, level: LogLevel) -> bool;

    /// Passes a message on, and gives the name to print it under, if it is to be printed.
    fn record(&self, level: LogLevel, message: &str, origin: &Metadata<'_>) -> Option<&str>;
}

type FindNode = fn() -> Option<Arc<dyn NodeLogger>>;

pub(crate) static CURRENT_NODE: OnceLock<FindNode> = OnceLock::new();
/// The threshold for events of no node.
pub(crate) static LEVEL: AtomicU8 = AtomicU8::new(LogLevel::Info as u8);
/// Whether events of no node are printed.
pub(crate) static SILENT: AtomicBool = AtomicBool::new(false);

/// Logs for the library itself.
macro_rules! report {
    ($level:ident, $tracing:ident, $($message:tt)+) => {
        if $crate::console::has_subscriber() {
            tracing::$tracing!($($message)+)
        } else {
            $crate::console::print_own($crate::console::LogLevel::$level, format_args!($($message)+))
        }
    };
}

macro_rules! report_debug {
    ($($message:tt)+) => { $crate::console::report!(Debug, debug, $($message)+) };
}

macro_rules! report_info {
    ($($message:tt)+) => { $crate::console::report!(Info, info, $($message)+) };
}

macro_rules! report_warn {
    ($($message:tt)+) => { $crate::console::report!(Warn, warn, $($message)+) };
}

macro_rules! report_error {
    ($($message:tt)+) => { $crate::console::report!(Error, error, $($message)+) };
}

pub(crate) use {report, report_debug as debug, report_error as error, report_info as info, report_warn as warn};

/// Whether a `tracing` event of this thread would reach a subscriber.
pub(crate) fn has_subscriber() -> bool {
    tracing::dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

/// Whether a message of no node is printed.
fn is_shown(level: LogLevel) -> bool {
    level as u8 >= LEVEL.load(Relaxed) && !SILENT.load(Relaxed)
}

#[cold]
pub(crate) fn print_own(level: LogLevel, message: fmt::Arguments<'_>) {
    if is_shown(level) {
        print(level, "spindle", &message);
    }
}

/// Writes one line to standard error, as ROS 2 does.
pub(crate) fn print(level: LogLevel, logger: &str, message: &dyn fmt::Display) {
    let runtime = runtime::current();
    let nanos = runtime.wall_time().as_nanos();
    let (seconds, nanos) = (nanos / 1_000_000_000, nanos % 1_000_000_000);
    let text = printable(&format!("[{level}] [{seconds}.{nanos:09}] [{logger}]: {message}\n"));
    if runtime.simulated_host().is_some() {
        // `cargo test` holds this back unless the test fails.
        eprint!("{text}");
    } else {
        // With standard error closed there is nobody to tell.
        _ = io::stderr().write_all(text.as_bytes());
    }
}

/// `text` with the characters that could drive a terminal spelled out.
pub(crate) fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => out.push(character),
            _ if character.is_control() => out.extend(character.escape_default()),
            _ => out.push(character),
        }
    }
    out
}

/// A `tracing` subscriber that prints events as ROS 2 does, and ignores spans.
///
/// Nodes' messages and Spindle's warnings are printed without it. It is for the events of the program and of other
/// libraries: one that comes from a node's callback counts as that node's message, and so reaches `/rosout`.
///
/// ```
/// tracing::subscriber::set_global_default(spindle::ros::Console)?;
/// tracing::info!(wheels = 4, "ready");
/// # Ok::<(), tracing::subscriber::SetGlobalDefaultError>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Console;

impl Console {
    /// Our own events stay off `/rosout`, since they may come from under the locks that publishing takes.
    fn node(metadata: &Metadata<'_>) -> Option<Arc<dyn NodeLogger>> {
        let ours = matches!(metadata.target().split("::").next(), Some(NODE_TARGET | "spindle"));
        CURRENT_NODE.get().filter(|_| !ours).and_then(|current| current())
    }
}

impl Subscriber for Console {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if metadata.is_event() && *metadata.level() != Level::TRACE { Interest::sometimes() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let level = LogLevel::of(metadata);
        let by_default = metadata.target() == NODE_TARGET || is_shown(level);
        let wanted = metadata.is_event() && *metadata.level() != Level::TRACE;
        wanted && Self::node(metadata).map_or(by_default, |node| node.is_enabled(level))
    }

    fn event(&self, event: &Event<'_>) {
        let (metadata, mut line) = (event.metadata(), Line::default());
        event.record(&mut line);
        let level = if line.fatal { LogLevel::Fatal } else { LogLevel::of(metadata) };
        let (message, node) = (line.message + &line.fields, Self::node(metadata));
        let logger = match &node {
            Some(node) => node.record(level, &message, metadata),
            None => line.logger.as_deref().or(metadata.target().split("::").next()),
        };
        if let Some(logger) = logger {
            print(level, logger, &message);
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
    logger: Option<String>,
    fatal: bool,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => _ = write!(self.message, "{value:?}"),
            "logger" => self.logger = Some(format!("{value:?}")),
            "fatal" => self.fatal = true,
            name => _ = write!(self.fields, " {name}={value:?}"),
        }
    }
}
