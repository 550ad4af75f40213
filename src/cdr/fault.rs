//! A failure inside a value, which gathers the path to the member on its way out.

use std::fmt;

use super::{DecodeError, EncodeError};

/// The result of encoding or decoding part of a value.
pub type Outcome<T = ()> = Result<T, Fault>;

/// What went wrong and where. Boxed, so that success travels in a register.
#[derive(Debug)]
pub struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    path: String,
    reason: String,
}

impl Fault {
    #[cold]
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self(Box::new(Details { path: String::new(), reason: reason.to_string() }))
    }

    #[cold]
    pub(crate) fn in_member(mut self, name: &str) -> Self {
        self.0.path.insert_str(0, &format!(".{name}"));
        self
    }

    #[cold]
    pub(crate) fn at_index(mut self, index: usize) -> Self {
        self.0.path.insert_str(0, &format!("[{index}]"));
        self
    }

    pub(crate) fn encoding(self, type_name: &str) -> EncodeError {
        EncodeError(format!("cannot encode {type_name}: {self}"))
    }

    pub(crate) fn decoding(self, type_name: &str) -> DecodeError {
        DecodeError(format!("cannot decode {type_name}: {self}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.path.trim_start_matches('.') {
            "" => f.write_str(&self.0.reason),
            path => write!(f, "{path}: {}", self.0.reason),
        }
    }
}

/// Refuses a string or sequence that is longer than its declared bound.
#[inline]
pub(crate) fn check_bound(length: usize, bound: Option<usize>) -> Outcome {
    #[cold]
    fn too_long(length: usize, bound: usize) -> Fault {
        Fault::new(format_args!("its length, {length}, exceeds the bound of {bound}"))
    }
    let bound = bound.unwrap_or(u32::MAX as usize - 1);
    if length <= bound { Ok(()) } else { Err(too_long(length, bound)) }
}
