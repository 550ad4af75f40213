//! One contender does one job once, in new processes.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::contender::Contender;
use crate::contract::{Job, READY, Report, Role, Route, Setup};
use crate::support::{Process, on_host, shell};

/// The namespace and address of the side that sends first, and of the others.
pub const VETH_HOSTS: [(&str, &str); 2] = [("first", "198.18.0.1"), ("second", "198.18.0.2")];
pub const DISCOVERY_PATIENCE: Duration = Duration::from_secs(5);
/// A contender has stalled if its report is this late, and as much again for each 16 MiB of a message.
const REPORT_PATIENCE: Duration = Duration::from_secs(1);

pub fn make_veth_hosts() {
    let [(first, _), (second, _)] = VETH_HOSTS;
    shell(&format!(
        "ip netns add {first}; ip netns add {second}
         ip link add eth0 netns {first} mtu 1500 type veth peer name eth0 netns {second} mtu 1500"
    ));
    for (host, address) in VETH_HOSTS {
        shell(&format!(
            "ip -n {host} link set eth0 addrgenmode none; ip -n {host} address add {address}/24 dev eth0
             ip -n {host} link set lo up; ip -n {host} link set eth0 up; ip -n {host} route add 224.0.0.0/4 dev eth0"
        ));
    }
}

/// Empty folders in place of those where killed contenders leave files, until this is dropped.
pub struct Scratch(&'static str);

impl Scratch {
    pub fn new(contender: Contender) -> Self {
        let folders = if contender.is_peer() { "/dev/shm /tmp" } else { "/dev/shm" };
        shell(&format!("for folder in {folders}; do mount -t tmpfs tmpfs $folder; done"));
        Self(folders)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        shell(&format!("umount {}", self.0));
    }
}

/// Gives what the slowest receiver saw, with the processor time of all sides, or `None` if the contender stalls.
/// The job's role is `Ping` or `Pub`.
pub fn take(contender: Contender, job: Job) -> Option<Report> {
    let _scratch = Scratch::new(contender);
    let _daemon = (contender == Contender::Cyclone && job.setup == Setup::SharedMemory).then(|| iceoryx_daemon(&job));
    let start = |role, host: usize| {
        let command = contender.command(&Job { role, ..job });
        Process::start(&mut if job.route == Route::Veth { on_host(VETH_HOSTS[host].0, &command) } else { command })
    };
    let other_role = if job.role == Role::Ping { Role::Pong } else { Role::Sub };
    let others: Vec<_> = (0..job.subscribers).map(|_| start(other_role, 1)).collect();
    let mut first = start(job.role, 0);
    let deadline = Instant::now() + DISCOVERY_PATIENCE;
    if !others.iter().chain([&first]).all(|side| next(side, deadline, |line| (line == READY).then_some(())).is_some()) {
        assert!(Instant::now() >= deadline, "{contender:?} failed to start {job:?}");
        return None;
    }
    first.tell("go");

    let patience = REPORT_PATIENCE * (1 + (job.size >> 24) as u32);
    let deadline = Instant::now() + Duration::from_millis(job.millis * 5 / 4) + patience;
    let report = |side| next(side, deadline, |line| serde_json::from_str::<Report>(line).ok());
    if job.role == Role::Ping {
        return report(&first);
    }
    let publisher = if job.is_flood() { Report::default() } else { report(&first)? };
    others.iter().try_fold(Report { per_second: f64::INFINITY, ..publisher }, |all, subscriber| {
        report(subscriber).map(|one| Report {
            p50: all.p50.max(one.p50),
            p99: all.p99.max(one.p99),
            per_second: all.per_second.min(one.per_second),
            lost: all.lost.max(one.lost),
            cpu: all.cpu + one.cpu,
        })
    })
}

/// Passes over what the peers' libraries log.
fn next<T>(process: &Process, deadline: Instant, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    std::iter::from_fn(|| process.line(deadline)).find_map(|line| parse(&line))
}

fn iceoryx_daemon(job: &Job) -> Process {
    const CONFIG: &str = "/tmp/roudi.toml";
    let size = job.size.next_multiple_of(8) + 1024;
    let count = ((32 << 20) / size).clamp(6, 2048);
    let config = format!("[general]\nversion = 1\n[[segment]]\n[[segment.mempool]]\nsize = {size}\ncount = {count}\n");
    std::fs::write(CONFIG, config).unwrap();
    let daemon = Process::start(Command::new("iox-roudi").stderr(Stdio::null()).args([
        "--log-level",
        "off",
        "--config-file",
        CONFIG,
    ]));
    next(&daemon, Instant::now() + DISCOVERY_PATIENCE, |line| line.contains(READY).then_some(())).unwrap();
    daemon
}
