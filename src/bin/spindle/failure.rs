//! How a verb ends, and the exit code that says so.

use std::error::Error;
use std::io;
use std::process::ExitCode;

use crate::output::{self, RED};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A peer refused, or a fault was found.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    NotFound(String),
}

/// `; did you mean …?`, if `name` misspells one of `known`.
pub fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    spindle::ros::near_miss(name, known).map(|meant| format!("; did you mean {meant}?")).unwrap_or_default()
}

pub fn not_found<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Box<dyn Error> {
    Failure::NotFound(format!("there is no {kind} {name}{}", hint(name, known))).into()
}

/// Ctrl-C is the usual end of a verb that runs until then.
pub fn until_interrupted(outcome: Outcome) -> Outcome {
    outcome.or_else(|error| if let Some(spindle::Error::Shutdown) = error.downcast_ref() { Ok(()) } else { Err(error) })
}

pub fn report(outcome: Outcome) -> ExitCode {
    use spindle::Error::{Encode, Invalid, Shutdown, Timeout};
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // A reader such as `head` has seen enough.
    if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let code = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Shutdown), _) => return 130.into(),
        (Some(Invalid { .. } | Encode(_)), _) | (_, Some(Failure::BadInput(_))) => 2,
        (Some(Timeout { .. }), _) | (_, Some(Failure::NotFound(_))) => 3,
        _ => 1,
    };
    output::remark(RED, "error", error);
    code.into()
}
