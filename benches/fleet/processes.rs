//! Fleets of real processes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::Process;
use crate::{kib_in, member, this_program};

/// Spindle's figures are those of the median of this many turns.
const TURNS: usize = 3;
/// A fleet that takes longer is given up on.
const PATIENCE: Duration = Duration::from_secs(90);
/// In the benchmark's own mount namespace.
const GATE: &str = "/run/gate";
/// Announcements slow down during the first seconds.
const SETTLING_TIME: Duration = Duration::from_secs(12);
/// Two rounds of announcements.
const IDLE_TIME: Duration = Duration::from_secs(24);

/// Its processes are killed when this is dropped.
struct Fleet {
    members: Vec<Process>,
    /// Until all had discovered each other, or [`PATIENCE`] if they had not by then.
    took: Duration,
}

impl Fleet {
    /// The time runs from when all are loaded and are told to start, until the last has all its matches.
    fn start(program: &Command, size: usize) -> Self {
        let gate = fs::File::create(GATE).unwrap();
        gate.lock().unwrap();
        let spawn = |index: usize| {
            let mut command = Command::new(program.get_program());
            command.args(program.get_args()).args([index.to_string(), size.to_string()]);
            Process::start(command.env(member::GATE, GATE))
        };
        let mut fleet = Self { members: (0..size).map(spawn).collect(), took: Duration::ZERO };
        assert!(fleet.all_say("ready"));
        let start = Instant::now();
        gate.unlock().unwrap();
        fleet.took = if fleet.all_say("discovered") { start.elapsed() } else { PATIENCE };
        fleet
    }

    /// Whether they do so in time.
    fn all_say(&self, word: &str) -> bool {
        let deadline = Instant::now() + PATIENCE;
        let all_did = self.members.iter().all(|member| member.line(deadline).is_some_and(|line| line == word));
        assert!(all_did || Instant::now() >= deadline, "a member has failed");
        all_did
    }

    /// `figure` of each member's directory in `/proc`.
    fn each(&self, figure: impl Fn(&str) -> f64) -> Vec<f64> {
        self.members.iter().map(|member| figure(&format!("/proc/{}", member.id()))).collect()
    }

    fn mean(&self, figure: impl Fn(&str) -> f64) -> f64 {
        self.each(figure).iter().sum::<f64>() / self.members.len() as f64
    }
}

/// The time for which all the threads of a process have run.
fn cpu_seconds(process: &str) -> f64 {
    let threads = fs::read_dir(format!("{process}/task")).unwrap();
    let figures = threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("schedstat")).unwrap());
    figures.map(|figures| figures.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9).sum()
}

fn build_cyclone_member() -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/fleet");
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fleet");
    fs::create_dir_all(&output).unwrap();
    let build = r#"idlc "$0/count.idl" && cc -O2 -I. -o cyclone "$0/cyclone.c" count.c -lddsc"#;
    let status = Command::new("sh").args(["-c", build]).arg(source).current_dir(&output).status().unwrap();
    assert!(status.success(), "cannot build the peer, which needs cc, idlc and Cyclone DDS's headers");
    output.join("cyclone")
}

fn our_members() -> [(&'static str, Command); 2] {
    [("Spindle", this_program(member::DDS)), ("Spindle, ROS 2 nodes", this_program(member::ROS))]
}

/// Seconds, and for each member its milliseconds of CPU, MiB of memory and descriptors.
fn measure_start(program: &Command, size: usize) -> [f64; 4] {
    let fleet = Fleet::start(program, size);
    [
        fleet.took.as_secs_f64(),
        fleet.mean(cpu_seconds) * 1e3,
        fleet.mean(|process| kib_in(&format!("{process}/smaps_rollup"), "Pss:")) / 1024.0,
        fleet.mean(|process| fs::read_dir(format!("{process}/fd")).unwrap().count() as f64),
    ]
}

pub fn start_table(size: usize) {
    println!(
        "\n| {size} processes, started together | All discovered | CPU, each | Memory, each | Descriptors, each |"
    );
    println!("|---|---|---|---|---|");
    let row = |name: &str, program: &Command, turns: usize| {
        let mut turns = Vec::from_iter((0..turns).map(|_| measure_start(program, size)));
        turns.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let [seconds, cpu, memory, descriptors] = turns[turns.len() / 2];
        let over = if seconds >= PATIENCE.as_secs_f64() { "over " } else { "" };
        println!("| {name} | {over}{seconds:.2} s | {cpu:.0} ms | {memory:.1} MiB | {descriptors:.0} |");
        seconds
    };
    let ours = our_members().map(|(name, program)| row(name, &program, TURNS));
    let theirs = row("Cyclone DDS", &Command::new(build_cyclone_member()), 1);
    assert!(ours.iter().all(|&seconds| seconds < PATIENCE.as_secs_f64()), "discovery did not end");
    println!("\nSpindle takes {:.2} of Cyclone's time.", ours[0] / theirs);
}

pub fn idle_table(size: usize) {
    println!("\n| {size} idle processes, share of a core each | Mean | Highest |\n|---|---|---|");
    for (name, program) in our_members() {
        let fleet = Fleet::start(&program, size);
        assert!(fleet.took < PATIENCE, "discovery did not end");
        thread::sleep(SETTLING_TIME);
        let (before, start) = (fleet.each(cpu_seconds), Instant::now());
        thread::sleep(IDLE_TIME);
        let (after, seconds) = (fleet.each(cpu_seconds), start.elapsed().as_secs_f64());
        let percents = after.iter().zip(before).map(|(after, before)| 100.0 * (after - before) / seconds);
        let (mean, highest) = (percents.clone().sum::<f64>() / size as f64, percents.fold(0.0, f64::max));
        println!("| {name} | {mean:.3}% | {highest:.3}% |");
    }
}
