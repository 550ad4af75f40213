//! The `--qos-*` flags, and QoS as `ros2` prints it.

use std::time::Duration;

use heck::ToShoutySnakeCase;
use spindle::qos::{Durability, History, Liveliness, Qos, Reliability};

#[derive(clap::Args)]
#[command(next_help_heading = "QoS (by default, what suits the other side)")]
pub struct Flags {
    /// Start from this profile
    #[arg(long, value_name = "PROFILE")]
    qos_profile: Option<Profile>,

    /// Whether lost messages are sent again
    #[arg(long, value_name = "KIND", value_parser = ["reliable", "best_effort"])]
    qos_reliability: Option<String>,

    /// Whether late subscriptions get earlier messages
    #[arg(long, value_name = "KIND", value_parser = ["volatile", "transient_local"])]
    qos_durability: Option<String>,

    /// Whether old messages make way for new ones
    #[arg(long, value_name = "KIND", value_parser = ["keep_last", "keep_all"])]
    qos_history: Option<String>,

    /// How many messages keep_last keeps
    #[arg(long, value_name = "N")]
    qos_depth: Option<usize>,

    /// What shows that a publisher is alive
    #[arg(long, value_name = "KIND", value_parser = ["automatic", "manual_by_topic"])]
    qos_liveliness: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Profile {
    #[value(aliases = ["system_default", "services_default"])]
    Default,
    SensorData,
    #[value(alias = "parameters")]
    ParameterEvents,
    #[value(alias = "action_status_default")]
    Latched,
    BestAvailable,
}

impl Flags {
    /// `adapted`, with the changes that the user asked for.
    pub fn apply(&self, adapted: Qos) -> Qos {
        let mut qos = match self.qos_profile {
            None | Some(Profile::BestAvailable) => adapted,
            Some(Profile::Default) => Qos::default(),
            Some(Profile::SensorData) => Qos::sensor_data(),
            Some(Profile::ParameterEvents) => Qos::parameter_events(),
            Some(Profile::Latched) => Qos::latched(),
        };
        qos.history = self.qos_depth.map_or(qos.history, History::KeepLast);
        let kinds = [&self.qos_reliability, &self.qos_durability, &self.qos_history, &self.qos_liveliness];
        for kind in kinds.into_iter().flatten() {
            match kind.as_str() {
                "reliable" => qos.reliability = Reliability::Reliable,
                "best_effort" => qos.reliability = Reliability::BestEffort,
                "volatile" => qos.durability = Durability::Volatile,
                "transient_local" => qos.durability = Durability::TransientLocal,
                "automatic" => qos.liveliness = Liveliness::Automatic,
                "manual_by_topic" => qos.liveliness = Liveliness::ManualByTopic,
                "keep_all" => qos.history = History::KeepAll,
                _keep_last => {}
            }
        }
        qos
    }
}

/// The label, the JSON key and the value of each policy. History is left out, because not every peer announces it.
pub fn policies(qos: &Qos) -> [(&'static str, &'static str, String); 6] {
    let word = |kind: &dyn std::fmt::Debug| format!("{kind:?}").to_shouty_snake_case();
    let span = |span: Duration| {
        if span == Duration::MAX { "Infinite".into() } else { format!("{} nanoseconds", span.as_nanos()) }
    };
    [
        ("Reliability", "reliability", word(&qos.reliability)),
        ("Durability", "durability", word(&qos.durability)),
        ("Lifespan", "lifespan", span(qos.lifespan)),
        ("Deadline", "deadline", span(qos.deadline)),
        ("Liveliness", "liveliness", word(&qos.liveliness)),
        ("Liveliness lease duration", "lease_duration", span(qos.lease_duration)),
    ]
}
