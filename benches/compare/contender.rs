//! Who takes part, and in which set-ups.

use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::contract::{Job, Route, Setup, Shape, Via};
use crate::support;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Contender {
    Spindle,
    Cyclone,
    FastDds,
    RustDds,
    Iceoryx2,
    Bare,
}

use Contender::*;

impl Contender {
    pub const ALL: [Self; 6] = [Spindle, Cyclone, FastDds, RustDds, Iceoryx2, Bare];

    pub fn name(self) -> &'static str {
        ["Spindle", "Cyclone DDS", "Fast DDS", "RustDDS", "iceoryx2", "Bare"][self as usize]
    }

    pub fn is_dds_peer(self) -> bool {
        matches!(self, Cyclone | FastDds | RustDds)
    }

    pub fn is_peer(self) -> bool {
        self.is_dds_peer() || self == Iceoryx2
    }

    pub fn can_do(self, job: &Job) -> bool {
        let is_plain = job.shape == Shape::Probe;
        match self {
            Spindle => true,
            Cyclone | FastDds => matches!(job.via, Via::Usual | Via::Listener),
            RustDds => job.via == Via::Usual,
            Iceoryx2 => is_plain && job.route == Route::Host && job.via != Via::Listener,
            Bare => is_plain && job.subscribers == 1 && matches!(job.via, Via::Usual | Via::Listener),
        }
    }

    /// The set-ups that may serve `job` better than the defaults.
    pub fn tunings(self, job: &Job) -> Vec<Setup> {
        let configurable = matches!(self, Cyclone | FastDds);
        let tunings = [
            (Setup::Tuned, configurable || self.is_peer() && job.is_flood()),
            (Setup::Batching, job.is_flood() && (self == FastDds || self == Cyclone && job.size < 16 << 10)),
            (Setup::SharedMemory, configurable && job.route == Route::Host && job.shape != Shape::Keyed),
        ];
        tunings.into_iter().filter_map(|(setup, applies)| applies.then_some(setup)).collect()
    }

    pub fn command(self, job: &Job) -> Command {
        let name = format!("{self:?}").to_lowercase();
        let mut command = if self.is_peer() {
            let folder = std::env::var("SPINDLE_PEER_PROGRAMS").expect("benches/compare/run builds the peers");
            Command::new(Path::new(&folder).join(name))
        } else {
            let mut myself = support::myself();
            myself.arg(format!("--play-{name}"));
            myself
        };
        command.arg(serde_json::to_string(job).unwrap());
        command
    }
}
