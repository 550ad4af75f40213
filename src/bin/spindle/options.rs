//! The flags that every verb takes.

use std::path::PathBuf;
use std::time::Duration;

use spindle::dds::Config;
use spindle::interface::{Catalog, Value};

use crate::failure::Outcome;
use crate::output;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Ten years, so that adding it to a time cannot overflow.
pub const FOREVER: Duration = Duration::from_secs(10 * 365 * 86_400);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The domain to join [default: ROS_DOMAIN_ID, or 0]
    #[arg(long, value_name = "ID", global = true, value_parser = clap::value_parser!(u32).range(..=232))]
    domain: Option<u32>,

    /// How long to wait for an answer [default: 10], or to run echo, hz, bw and top
    #[arg(long, value_name = "SECONDS", global = true, value_parser = seconds, alias = "max-wait-time-secs")]
    pub timeout: Option<Duration>,

    /// Print JSON, one value to a line
    #[arg(long, global = true)]
    pub json: bool,

    /// A folder of packages laid out as pkg/msg/Name.msg, searched before AMENT_PREFIX_PATH and the bundled types
    #[arg(long, value_name = "DIR", global = true)]
    interfaces: Vec<PathBuf>,
}

impl Options {
    pub fn config(&self) -> spindle::Result<Config> {
        let config = Config::from_env()?;
        let domain = self.domain.unwrap_or(config.domain);
        Ok(config.domain(domain))
    }

    pub fn catalog(&self) -> spindle::Result<Catalog> {
        let mut catalog = Catalog::from_env();
        for path in &self.interfaces {
            catalog.add_path(path)?;
        }
        Ok(catalog)
    }

    /// How long a peer has to answer.
    pub fn patience(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// Prints one result, as `json` or as `text`.
    pub fn print(&self, json: impl Into<Value>, text: &str) -> Outcome {
        if self.json { output::print(&(json.into().to_json() + "\n")) } else { output::print(text) }
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.map(|duration| duration.min(FOREVER)).ok_or("give a number of seconds, such as 2.5")
}

/// The period of a rate in hertz.
pub fn period(text: &str) -> Result<Duration, &'static str> {
    let period = text.parse().ok().and_then(|rate: f64| Duration::try_from_secs_f64(rate.recip()).ok());
    period.filter(|period| !period.is_zero() && *period < FOREVER).ok_or("give a rate above zero, such as 10")
}
