//! What the benchmarks of several processes share: private namespaces, child processes and medians.
#![allow(dead_code, reason = "no one benchmark uses all of it")]

use std::env;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use rustix::process::{Signal, set_parent_process_death_signal};

const ISOLATED: &str = "SPINDLE_BENCH_ISOLATED";

/// Starts this program anew in namespaces of its own, with default DDS settings, and returns in that copy and in its
/// children. Its only interface is loopback, and what it makes with `ip netns add` or `mount` ends with it.
pub fn isolate() {
    const PREPARE: &str = r#"ip link set lo up multicast on; ip route add 224.0.0.0/4 dev lo
        mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /dev/shm; exec "$@""#;
    if env::var_os(ISOLATED).is_some() {
        return;
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net", "--mount", "--ipc", "sh", "-ec", PREPARE, "sh"]);
    unshare.arg(env::current_exe().unwrap()).args(env::args_os().skip(1));
    for (name, _) in env::vars() {
        if ["ROS_", "SPINDLE_SHARED_MEMORY", "CYCLONEDDS_", "FASTDDS_"].iter().any(|prefix| name.starts_with(prefix)) {
            unshare.env_remove(name);
        }
    }
    unshare.env(ISOLATED, "1").env("PATH", env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin");
    panic!("cannot run unshare: {}", unshare.exec());
}

/// Runs a shell script, all of which must succeed.
pub fn shell(script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).status().unwrap().success(), "failed: {script}");
}

/// This benchmark, to be started in another role.
pub fn myself() -> Command {
    Command::new(env::current_exe().unwrap())
}

/// `command`, to be run in a namespace that `ip netns add` made.
pub fn on_host(host: &str, command: &Command) -> Command {
    let mut entering = Command::new("nsenter");
    entering.arg(format!("--net=/run/netns/{host}")).arg(command.get_program()).args(command.get_args());
    entering.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    entering
}

/// A running program. It is killed when this is dropped, or when the thread that started it ends.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
}

impl Process {
    #[allow(unsafe_code)]
    pub fn start(command: &mut Command) -> Self {
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let lines = lines_of(child.stdout.take().unwrap());
        Self { child, lines }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The next line that it prints, or `None` once it has ended or `deadline` has passed.
    pub fn line(&self, deadline: Instant) -> Option<String> {
        self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
    }

    /// Gives it a line of input, unless it has ended.
    pub fn tell(&mut self, line: &str) {
        _ = writeln!(self.child.stdin.as_mut().unwrap(), "{line}");
    }

    /// Closes its input, waits for it to succeed, and gives the lines that are still unread.
    pub fn output(mut self) -> Vec<String> {
        let (status, output) = (self.child.wait().unwrap(), self.lines.iter().collect());
        assert!(status.success(), "a process ended with {status} after printing {output:#?}");
        output
    }

    /// The processor time that its living threads have used, in µs.
    pub fn cpu_micros(&self) -> f64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.id())).unwrap();
        let accounts = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
        accounts.map(|account| account.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e3).sum()
    }

    /// The number after `field` in its `/proc/PID/status`, such as `VmRSS` in KiB or `Threads`.
    pub fn status(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
        value.split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended by itself.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Reads on a thread, so that a wait for a line can time out.
fn lines_of(output: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it)));
    lines
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// A size in the largest binary unit that divides it.
pub fn show_size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} B"),
    }
}
