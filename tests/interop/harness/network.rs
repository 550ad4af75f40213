//! A network namespace per test.

use std::process::Command;
use std::{env, thread};

const INSIDE: &str = "SPINDLE_INTEROP_INSIDE";
const TIME_LIMIT: &str = "240s";

/// Runs the calling test again in a new process, and there calls `test`.
///
/// That process has its own `/dev/shm`, none of the caller's ROS or DDS settings, and a network of one
/// multicast-capable loopback interface, which it may change. Whatever it starts ends with it.
pub fn isolated(test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        shell("ip link set lo up multicast on; ip route add 224.0.0.0/4 dev lo; mount -t tmpfs tmpfs /dev/shm");
        return test();
    }
    let mut command = Command::new("timeout");
    command.args(["--verbose", "--foreground", "--signal=KILL", TIME_LIMIT]);
    command.args(["unshare", "--map-root-user", "--net", "--ipc", "--pid", "--mount-proc", "--kill-child"]);
    command.arg(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(INSIDE, "1");
    for (name, _) in env::vars_os() {
        let prefixes = ["ROS_", "ROS2_", "RMW_", "AMENT_", "FASTDDS_", "FASTRTPS_", "CYCLONEDDS_", "PYTHONPATH"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    let output = command.output().expect("timeout and unshare are installed");
    let stdout = String::from_utf8_lossy(&output.stdout);
    println!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stdout.contains(" 1 passed;"), "the isolated run ended with {}", output.status);
}

/// Runs shell commands that must succeed, such as `ip` or `nft`, and returns what they print.
pub fn shell(script: &str) -> String {
    assert_isolated();
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(super) fn assert_isolated() {
    assert!(env::var_os(INSIDE).is_some(), "this would touch the real network: wrap the test in `isolated`");
}
