//! Waitables from which items can be taken: what callbacks and streams are fed by.

use std::sync::Arc;
use std::time::Duration;

use super::{Items, Next, Waitable};

/// What sort of entity a [`Source`] is. An executor scans the kinds in this order unless told otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A timer.
    Timer,
    /// A subscription or reader.
    Subscription,
    /// A service server.
    Service,
    /// A service client.
    Client,
    /// Anything else: guard conditions, status events, tasks and the program's own sources.
    Waitable,
}

impl Kind {
    pub(crate) const ALL: [Self; 5] = [Self::Timer, Self::Subscription, Self::Service, Self::Client, Self::Waitable];
}

/// A [`Waitable`] that holds items. Its signal is raised for as long as it has one to take.
///
/// ```
/// use spindle::waitset::{Signal, Source, Waitable};
/// use std::{collections::VecDeque, sync::Mutex};
///
/// #[derive(Default)]
/// struct Inbox {
///     lines: Mutex<VecDeque<String>>,
///     signal: Signal,
/// }
///
/// impl Inbox {
///     fn post(&self, line: &str) {
///         let mut lines = self.lines.lock().unwrap();
///         lines.push_back(line.into());
///         self.signal.set(true);
///     }
/// }
///
/// impl Waitable for Inbox {
///     fn signal(&self) -> &Signal {
///         &self.signal
///     }
/// }
///
/// impl Source for Inbox {
///     type Item = String;
///
///     fn take_one(&self) -> Option<String> {
///         let mut lines = self.lines.lock().unwrap();
///         let line = lines.pop_front();
///         self.signal.set(!lines.is_empty());
///         line
///     }
/// }
///
/// let inbox = Inbox::default();
/// inbox.post("hello");
/// let executor = spindle::executor::Executor::new();
/// executor.on(inbox, |line| assert_eq!(line, "hello"));
/// assert_eq!(executor.spin_ready()?, 1);
/// # Ok::<(), spindle::Error>(())
/// ```
pub trait Source: Waitable {
    /// What a callback is given.
    type Item;

    /// Takes the next item without blocking, and lowers the signal if that was the last.
    fn take_one(&self) -> Option<Self::Item>;

    /// Where it comes in an executor's scan.
    fn kind(&self) -> Kind {
        Kind::Waitable
    }

    /// How errors and traces name it, such as `subscription /odom`.
    fn describe(&self) -> String {
        std::any::type_name::<Self>().into()
    }

    /// How long a callback may run before that counts as an overrun.
    fn budget(&self) -> Option<Duration> {
        None
    }

    /// Waits for the next item, under any async runtime. Gives `None` once the source is closed and empty.
    /// Dropping the future loses nothing.
    fn next_item(&self) -> Next<'_, Self> {
        Next::new(self)
    }

    /// The items as a `Stream`, under any async runtime.
    fn into_stream(self) -> Items<Self>
    where
        Self: Sized,
    {
        Items::new(self)
    }
}

impl<S: Source + ?Sized> Source for Arc<S> {
    type Item = S::Item;

    #[inline]
    fn take_one(&self) -> Option<S::Item> {
        S::take_one(self)
    }

    fn kind(&self) -> Kind {
        S::kind(self)
    }

    fn describe(&self) -> String {
        S::describe(self)
    }

    fn budget(&self) -> Option<Duration> {
        S::budget(self)
    }
}
