//! Parameters: their values, their rules, where their first values come from, and their services.

mod client;
mod file;
mod handle;
mod overrides;
mod rules;
mod scalar;
mod services;
mod store;
mod value;
mod yaml;

pub use client::ParameterClient;
pub use file::read_parameter_file;
pub use handle::{Declaration, Parameter};
pub(super) use overrides::Overrides;
pub(super) use store::Parameters;
pub use value::{ParameterDefault, ParameterType, ParameterValue};

/// Reads a value as `-p name:=value` does: `1` is an integer, `1.0` a double, `'1'` a string, `[1, 2]` an array.
impl std::str::FromStr for ParameterValue {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        overrides::parse_value(text)
            .map_err(|reason| crate::Error::invalid(format!("parameter value {text:?}"), reason))
    }
}
