//! A long run with traffic, service calls, entity churn and killed peers. It fails unless memory, descriptors and
//! threads stay flat and every reliable sample arrives.
//!
//! `cargo bench --bench soak [-- SECONDS]` runs on a private part of loopback, for half an hour unless told otherwise.

mod heap;
mod member;
#[path = "../support/mod.rs"]
mod support;

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use member::STEADY;
use spindle::sim::LoopbackGroup;
use support::Process;

const MEMBER: &str = "member";
/// In each round the steady members are measured, a visitor starts and the oldest one ends.
const ROUND: Duration = Duration::from_millis(700);
const VISITORS: usize = 2;

/// What is measured, and by how much its floor may rise in a short run and in a long one. A stall can fill the spare
/// buffers of the three large sizes in use, and only a long run outlasts them.
const GAUGES: [(&str, [u64; 2]); 6] = [
    ("Heap in small blocks, KiB", [1 << 10, 256]),
    ("Heap in large blocks, KiB", [24 << 10, 2 << 10]),
    ("Resident, KiB", [32 << 10, 4 << 10]),
    ("Shared mappings", [24, 8]),
    ("Descriptors", [24, 8]),
    ("Threads", [0, 0]),
];
const LONG_RUN: Duration = Duration::from_secs(5 * 60);
type Reading = [u64; GAUGES.len()];

/// Every third member keeps to UDP.
fn start(group: &LoopbackGroup, number: usize) -> Process {
    let mut command = support::myself();
    command.args([MEMBER, &number.to_string()]).envs(group.variables());
    Process::start(command.env("SPINDLE_SHARED_MEMORY", if number % 3 == 2 { "0" } else { "1" }))
}

fn ask(member: &mut Process, question: &str) -> Vec<u64> {
    member.tell(question);
    let answer = member.line(Instant::now() + 2 * member::PATIENCE).expect("a member has failed");
    answer.split_whitespace().map(|number| number.parse().unwrap()).collect()
}

fn read_gauges(member: &mut Process) -> Reading {
    let (heap, process) = (ask(member, member::HEAP), format!("/proc/{}", member.id()));
    let mappings = fs::read_to_string(format!("{process}/maps")).unwrap().matches("memfd:").count() as u64;
    let descriptors = fs::read_dir(format!("{process}/fd")).unwrap().count() as u64;
    [
        heap[0] >> 10,
        heap[1] >> 10,
        member.status("VmRSS") as u64,
        mappings,
        descriptors,
        member.status("Threads") as u64,
    ]
}

fn main() -> spindle::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [MEMBER, number] => member::run(number.parse().unwrap()),
        [] => soak(Duration::from_secs(30 * 60)),
        [seconds] => soak(Duration::from_secs(seconds.parse().expect("the argument is a number of seconds"))),
        _ => panic!("the only argument is a number of seconds"),
    }
}

fn soak(length: Duration) -> spindle::Result<()> {
    let group = LoopbackGroup::new()?;
    let mut steady = Vec::from_iter((0..STEADY).map(|number| start(&group, number)));
    // They answer once they have all matched.
    steady.iter_mut().for_each(|member| drop(ask(member, member::HEAP)));
    let (began, mut readings, mut visitors) = (Instant::now(), Vec::new(), VecDeque::new());
    let mut random = fastrand::Rng::with_seed(1);
    while began.elapsed() < length || readings.len() < 16 {
        readings.push(Vec::from_iter(steady.iter_mut().map(read_gauges)));
        visitors.push_back(start(&group, STEADY + readings.len()));
        // A few die in the midst of discovery or of the shared-memory handshake.
        if random.usize(..5) == 0 {
            thread::sleep(Duration::from_micros(random.u64(..30_000)));
            visitors.pop_back();
        }
        thread::sleep(ROUND);
        if visitors.len() > VISITORS
            && let Some(mut oldest) = visitors.pop_front()
        {
            // Most are killed, and none has failed before that.
            ask(&mut oldest, if random.usize(..4) == 0 { member::LEAVE } else { member::HEAP });
        }
    }
    drop(visitors);

    let written: u64 = steady.iter_mut().map(|member| ask(member, member::STOP)[0]).sum();
    println!("{:.0?}, {} visitors, {written} reliable samples written", began.elapsed(), readings.len());
    for (number, member) in steady.iter_mut().enumerate() {
        let [reliable, best_effort, calls, nodes] = ask(member, &format!("{} {written}", member::EXPECT))[..] else {
            panic!("a member's answer has four numbers")
        };
        println!(
            "member {number} got {reliable} reliable and {best_effort} best-effort samples and {calls} replies, \
             and made {nodes} nodes"
        );
        assert_eq!(reliable, written, "reliable samples were lost");
        assert!(best_effort > 0 && calls > 0 && nodes > 0, "part of the work was never done");
    }
    assert!(is_flat(&readings, length >= LONG_RUN), "something has grown");
    Ok(())
}

/// Compares the second quarter of the run with the last. Visitors make each gauge swing, and a leak lifts its floor.
fn is_flat(readings: &[Vec<Reading>], is_long: bool) -> bool {
    println!("\n| Floor in each quarter of the run | Member | 1st | 2nd | 3rd | 4th |\n|---|---|---|---|---|---|");
    let mut is_flat = true;
    for (gauge, (name, allowance)) in GAUGES.into_iter().enumerate() {
        for member in 0..STEADY {
            let floor = |quarter: usize| {
                let part = &readings[quarter * readings.len() / 4..(quarter + 1) * readings.len() / 4];
                part.iter().map(|reading| reading[member][gauge]).min().unwrap()
            };
            let [first, second, third, fourth] = [0, 1, 2, 3].map(floor);
            let has_grown = fourth > second + allowance[usize::from(is_long)];
            let verdict = if has_grown { ", which is too much" } else { "" };
            println!("| {name} | {member} | {first} | {second} | {third} | {fourth}{verdict} |");
            is_flat &= !has_grown;
        }
    }
    is_flat
}
