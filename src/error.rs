//! The error that Spindle's calls return.

use std::{fmt, io, time::Duration};

/// The result of a Spindle call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The message names the cause and, where there is one, the change that fixes it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, setting, QoS or other argument cannot be used.
    #[error("invalid {what}: {reason}")]
    Invalid {
        /// The kind of input and its value.
        what: String,
        /// What is wrong with it, and what to change.
        reason: String,
    },

    /// A wait ended before what it waited for happened.
    #[error("timed out after {after:?} waiting for {waiting_for}")]
    Timeout {
        /// What did not happen.
        waiting_for: String,
        /// How long the call waited.
        after: Duration,
    },

    /// The servers that had a request went away before any answered.
    #[error("the server of {0} has gone")]
    ServerGone(String),

    /// A node would not do what was asked, such as pursue a goal, set a parameter or make a transition.
    #[error("{what} was refused: {reason}")]
    Refused {
        /// What was asked.
        what: String,
        /// Why not.
        reason: String,
    },

    /// A stated limit was reached.
    #[error("{0}")]
    Limit(String),

    /// A value cannot be encoded, as when it exceeds a bound.
    #[error(transparent)]
    Encode(#[from] crate::cdr::EncodeError),

    /// A payload cannot be decoded.
    #[error(transparent)]
    Decode(#[from] crate::cdr::DecodeError),

    /// The context or participant has been shut down.
    #[error("the context has been shut down")]
    Shutdown,

    /// The executor was cancelled before what it was spinning for happened.
    #[error("the executor has been cancelled; call `resume` to spin it again")]
    Cancelled,

    /// A callback or task returned an error.
    #[error("{callback} failed: {source}")]
    Callback {
        /// The entity and its node.
        callback: String,
        /// What it returned.
        source: Box<dyn std::error::Error + Send + Sync>,
    },

    /// A callback or task panicked.
    #[error("{callback} panicked: {message}")]
    Panic {
        /// The entity and its node.
        callback: String,
        /// The panic's message.
        message: String,
    },

    /// A wait in a simulation cannot end. The text says who was waiting for what.
    #[error("{0}")]
    Deadlock(String),

    /// The operating system refused something.
    #[error("cannot {action}: {source}")]
    System {
        /// What was attempted.
        action: String,
        /// The system's answer.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn invalid(what: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Invalid { what: what.into(), reason: reason.into() }
    }

    pub(crate) fn refused(what: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Refused { what: what.into(), reason: reason.into() }
    }

    pub(crate) fn system(action: impl Into<String>, source: io::Error) -> Self {
        Self::System { action: action.into(), source }
    }
}

/// Shows the message, because `Debug` is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
