//! A network namespace per test, and further hosts joined to it by bridges.

use std::process::Command;
use std::{env, thread};

use super::Process;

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
    output_of(Command::new("sh").args(["-ec", script]), script)
}

fn output_of(command: &mut Command, script: &str) -> String {
    assert_isolated();
    let output = command.output().unwrap();
    assert!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(super) fn assert_isolated() {
    assert!(env::var_os(INSIDE).is_some(), "this would touch the real network: wrap the test in `isolated`");
}

/// An Ethernet switch at MTU 1500. It has a namespace of its own, so it leads nowhere but to what is plugged in.
pub struct Switch(Host);

impl Switch {
    pub fn new() -> Self {
        let host = Host::new();
        // With snooping, a group would be heard only some time after it was joined.
        host.shell("ip link add bridge type bridge mcast_snooping 0; ip link set bridge up");
        Self(host)
    }

    /// Gives `host` an interface on this switch, with an address such as `198.18.0.1/24`, and waits for its carrier.
    pub fn plug(&self, host: &Host, interface: &str, address: &str) {
        let (port, pid) = (format!("{interface}-{}", host.pid), &host.pid);
        self.0.shell(&format!(
            "ip link add {port} type veth peer name {interface} netns {pid}; ip link set {port} master bridge up"
        ));
        let at_once = if address.contains(':') { "nodad" } else { "" };
        host.shell(&format!("ip address add {address} dev {interface} {at_once}; ip link set {interface} up"));
        let until = |shown: &str, state: &str| format!("until {shown} | grep -q 'state {state}'; do sleep 0.02; done");
        host.shell(&until(&format!("ip link show {interface}"), "UP"));
        self.0.shell(&until(&format!("bridge link show dev {port}"), "forwarding"));
    }

    /// Drops the frames that match an nftables `condition`, such as `numgen random mod 10 0`, until [`Self::heal`].
    pub fn drop_frames(&self, condition: &str) {
        let chain = format!("chain forward {{ type filter hook forward priority 0; {condition} drop; }}");
        self.0.shell(&format!("nft 'table bridge faults {{ {chain}; }}'"));
    }

    /// Drops every frame. The hosts keep their carrier, so they are not told.
    pub fn partition(&self) {
        self.drop_frames("");
    }

    pub fn heal(&self) {
        self.0.shell("nft flush ruleset");
    }
}

/// A network namespace. Hosts share their files, `/dev/shm` included.
pub struct Host {
    pid: String,
    _holder: Option<Process>,
}

impl Host {
    /// The test's own namespace, which from now on routes no multicast to its loopback.
    pub fn this() -> Self {
        shell("ip route flush 224.0.0.0/4");
        Self { pid: std::process::id().to_string(), _holder: None }
    }

    /// A host with only a loopback.
    pub fn new() -> Self {
        let script = "ip link set lo up; echo $$; exec cat";
        let mut holder = Process::start(Command::new("unshare").args(["--net", "sh", "-ec", script]));
        Self { pid: holder.line(), _holder: Some(holder) }
    }

    /// `command`, with its arguments and variables, to be run on this host.
    pub fn command(&self, command: &Command) -> Command {
        let mut entered = Command::new("nsenter");
        entered.args(["--target", &self.pid, "--net"]).arg(command.get_program()).args(command.get_args());
        entered.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        entered
    }

    /// Like [`shell`], on this host.
    pub fn shell(&self, script: &str) -> String {
        output_of(&mut self.command(Command::new("sh").args(["-ec", script])), script)
    }
}
