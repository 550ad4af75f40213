//! Private networks, and the programs that run in them.

mod network;
mod process;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use network::{isolated, shell};
pub use process::Process;

/// How long a test waits for anything that should happen. Generous, because peers start slowly on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// `against!(check: jazzy, kilted)` makes the tests `check::jazzy` and `check::kilted`, each in its own network.
macro_rules! against {
    ($check:ident: $($peer:ident),+) => {
        mod $check {$(
            #[test]
            fn $peer() {
                $crate::harness::isolated(|| super::$check($crate::harness::Peer(stringify!($peer))));
            }
        )+}
    };
}

/// An installed peer: `jazzy`, `kilted` or `cyclone`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer(pub &'static str);

impl Peer {
    /// Where it is installed. A ROS 2 peer's definitions and their hashes are in `share/`.
    pub fn prefix(self) -> PathBuf {
        let peers = env::var_os("SPINDLE_PEERS").expect("start these tests with tests/interop/run");
        Path::new(&peers).join(self.0)
    }

    /// The command that runs `peers/<script>` in this peer's Python.
    pub fn command(self, script: &str) -> Command {
        let mut command = Command::new(self.prefix().join("bin/python"));
        command.arg("-uB").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop/peers").join(script));
        command.env("ROS_LOG_DIR", "/dev/shm/log").env("OPENBLAS_NUM_THREADS", "1");
        command
    }

    /// Starts `peers/<script>`.
    pub fn start(self, script: &str, arguments: &[&str]) -> Process {
        Process::start(self.command(script).args(arguments))
    }
}
