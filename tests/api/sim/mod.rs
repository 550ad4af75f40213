//! The simulation and the private networks, as users' tests use them.

mod determinism;
mod faults;
mod private;
mod programs;
mod random;
mod records;
mod roaming;

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, thread};

use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;
use spindle::sim::{Host, Simulation};

const MINUTE: Duration = Duration::from_secs(60);
const SECOND: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
const CHILD: &str = "SPINDLE_TEST_CHILD";

/// Publishes 1, 2, 3 and so on on `count`, every [`TICK`].
fn counter(context: Context) -> spindle::Result<()> {
    let node = context.node("counter")?;
    let (count, mut data) = (node.publisher::<Int32>("count".keep_all())?, 0);
    node.timer(TICK, move || {
        data += 1;
        count.publish(Int32 { data })
    });
    node.spin()
}

fn robot_and_desk(seed: u64) -> (Simulation, Host, Host) {
    let sim = Simulation::with_seed(seed);
    let (robot, desk) = (sim.host("robot"), sim.host("desk"));
    (sim, robot, desk)
}

/// The command that runs the calling test again, in a process in which [`child_role`] is `role`.
fn child(role: &str) -> Command {
    let mut command = crate::built_program(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(CHILD, role);
    command.env_remove("SPINDLE_SEED").env("RUST_BACKTRACE", "0");
    command
}

fn child_role() -> Option<String> {
    env::var(CHILD).ok()
}

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}
