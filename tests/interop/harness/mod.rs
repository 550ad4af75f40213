//! Private networks, and the programs that run in them.

mod network;
mod process;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use network::{Host, Switch, isolated, shell};
pub use process::Process;
use spindle::ros::{Context, Node};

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

/// The command that runs one of our examples.
pub fn example(name: &str) -> Command {
    Command::new(env::current_exe().unwrap().with_file_name(format!("../examples/{name}")))
}

/// A node of ours in a context of its own, with default settings.
pub fn node(name: &str) -> Node {
    Context::builder().build().unwrap().node(name).unwrap()
}

/// Spins `node` on another thread for the rest of the test.
pub fn spin_in_background(node: &Node) {
    let node = node.clone();
    std::thread::spawn(move || node.spin().unwrap());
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

    /// Starts `peers/<script>` and waits for it to say that it is ready.
    pub fn serve(self, script: &str, arguments: &[&str]) -> Process {
        let mut server = self.start(script, arguments);
        server.expect("ready");
        server
    }

    /// Starts `peers/<script>`.
    pub fn start(self, script: &str, arguments: &[&str]) -> Process {
        Process::start(self.command(script).args(arguments))
    }
}
