//! The sections in which one way of using Spindle is set against another, or against a limit.

use std::process::Command;

use crate::against_peers::{flood, round_trip};
use crate::contender::Contender::{self, Bare, Spindle};
use crate::contract::{Job, Route, Shape, Via};
use crate::race::medians;
use crate::report::{Goal, Section, show};
use crate::support::{Process, show_size};
use crate::{Options, ours, turn};

const SMALL: usize = 64;
const SIZES: [usize; 3] = [SMALL, 64 << 10, 1 << 20];
/// How much slower than callbacks any other interface may be.
const ALLOWANCE: f64 = 1.3;
/// Besides its goal and result, a goal takes an acceptance, a request for the result and two status messages.
const SMALL_ROUND_TRIPS_OF_A_GOAL: f64 = 2.0;

/// Each interface with its name, and whether it is measured at every size. `None` is the command.
const INTERFACES: [(&str, Option<Via>, bool); 11] = [
    ("DDS reader and WaitSet", Some(Via::WaitSet), true),
    ("Callbacks on two threads", Some(Via::TwoThreads), true),
    ("Task on the executor", Some(Via::Task), true),
    ("Task on tokio", Some(Via::Tokio), true),
    ("Run-time type", Some(Via::RunTimeType), true),
    ("Service, blocking", Some(Via::Service), true),
    ("Service, awaited", Some(Via::ServiceAwaited), true),
    ("Action, goal to result", Some(Via::Action), true),
    ("Getting a parameter", Some(Via::GetParameter), false),
    ("Setting a parameter", Some(Via::SetParameter), false),
    ("`spindle perf`", None, true),
];

fn p50(contender: Contender, job: Job) -> f64 {
    turn::take(contender, job).map_or(f64::INFINITY, |report| report.p50)
}

fn ratio_table() -> Section {
    Section::new(["Case", "Spindle", "Against", "Its figure", "Ratio", "Goal"])
}

fn ratio_row(section: &mut Section, case: String, ours: f64, (against, theirs): (&str, f64), goal: Goal) {
    section.row(vec![case, show(ours), against.into(), show(theirs), show(ours / theirs)], Some(goal));
}

pub fn interfaces(options: &Options) -> Section {
    let mut section = ratio_table();
    let job = |route, size| Job { millis: options.millis.unwrap_or(40), ..round_trip(route, size) };
    let joints = Job { shape: Shape::JointState, ..job(Route::Host, 364) };
    for job in SIZES.map(|size| job(Route::Host, size)).into_iter().chain([joints, job(Route::Udp, SMALL)]) {
        let case = |name| match (job.route, job.shape) {
            (_, Shape::JointState) => format!("{name}, JointState"),
            (Route::Udp, _) => format!("{name}, {} over UDP", show_size(job.size)),
            _ => format!("{name}, {}", show_size(job.size)),
        };
        let applies = |&(name, via, any_size): &(&'static str, Option<Via>, bool)| {
            let fits =
                if job.shape == Shape::Probe { any_size || job.size == SMALL } else { via == Some(Via::RunTimeType) };
            fits && options.wants(&case(name))
        };
        let interfaces: Vec<_> = INTERFACES.into_iter().filter(applies).collect();
        if interfaces.is_empty() {
            continue;
        }
        let small = Job { size: SMALL, shape: Shape::Probe, ..job };
        let figures = medians(options.turns.unwrap_or(9), || {
            let yardsticks = [(Spindle, job), (Spindle, small), (Bare, Job { route: Route::Host, ..small })];
            let measure =
                |&(_, via, _)| Option::map_or_else(via, || command(&job), |via| p50(Spindle, Job { via, ..job }));
            yardsticks.into_iter().map(|(who, job)| p50(who, job)).chain(interfaces.iter().map(measure)).collect()
        });
        let (&[callbacks, small, two_wake_ups], figures) = figures.split_first_chunk().unwrap();
        for (&(name, via, _), &ours) in interfaces.iter().zip(figures) {
            let against = match via {
                Some(Via::Action) => {
                    ("callbacks, for its six messages", callbacks + SMALL_ROUND_TRIPS_OF_A_GOAL * small)
                }
                _ => ("callbacks", callbacks),
            };
            let wake_ups = if via == Some(Via::Tokio) { two_wake_ups / callbacks } else { 0.0 };
            let goal = Goal::at_most(ALLOWANCE + wake_ups, ours / against.1);
            ratio_row(&mut section, case(name), ours, against, goal);
        }
    }
    section
}

pub fn same_host(options: &Options) -> Section {
    let trip = |contender, size, via| p50(contender, Job { via, ..round_trip(Route::Host, size) });
    let figures = medians(options.turns.unwrap_or(3), || {
        vec![
            trip(Spindle, SMALL, Via::Usual),
            // It prints half the round trip.
            2.0 * ddsperf("pong waitset", "ping size 64 waitset", "50%"),
            turn::take(Spindle, flood(Route::Host, SMALL)).filter(|it| it.lost == 0.0).map_or(0.0, |it| it.per_second),
            1e3 * ddsperf("pub size 64", "sub", "rate"),
            trip(Spindle, SMALL, Via::BusyPoll),
            trip(Bare, SMALL, Via::Usual),
            ours::in_one_context().unwrap(),
            trip(Spindle, 8 << 20, Via::Loan),
            trip(Spindle, SMALL, Via::Loan),
            trip(Spindle, 1 << 20, Via::Usual),
            trip(Bare, 1 << 20, Via::Usual),
        ]
    });
    let [small, their_trip, rate, their_rate, spinning, futex, in_context, large_loan, small_loan, large, copies] =
        figures.try_into().unwrap();
    let mut section = ratio_table();
    let goal = Goal { bound: "≥ 5".into(), is_met: rate >= 5.0 * their_rate, is_at_limit: false };
    ratio_row(&mut section, "64 B: per second".into(), rate, ("`ddsperf`", their_rate), goal);
    for (case, ours, against, bound) in [
        ("64 B: round trip", small, ("`ddsperf`", their_trip), 0.4),
        ("64 B, busy-polling: round trip", spinning, ("bare futex", futex), 0.2),
        ("8 MiB, by loan: round trip", large_loan, ("64 B by loan", small_loan), 1.5),
        ("1 MiB: round trip", large, ("bare copy in and out", copies), 1.3),
        ("Publish plus callback in one context", in_context, ("bare futex round trip", futex), 1.0 / 60.0),
    ] {
        ratio_row(&mut section, case.into(), ours, against, Goal::at_most(bound, ours / against.1));
    }
    section
}

/// The round trip that the `spindle` command reports.
fn command(job: &Job) -> f64 {
    let transport = if job.route == Route::Host { "auto" } else { "udp" };
    let perf = |arguments: String| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spindle"));
        Process::start(command.args(["perf", "--json", "--transport", transport]).args(arguments.split(' ')))
    };
    let _pong = perf("pong".into());
    let output = perf(format!("ping --size {} --seconds {}", job.size, job.millis as f64 * 1.25e-3)).output();
    serde_json::from_str::<serde_json::Value>(output.last().unwrap()).unwrap()["rtt_p50_us"].as_f64().unwrap()
}

/// The number after `label` in the last report of Cyclone DDS's own benchmark. It reports once a second, and the first
/// report can include its start.
fn ddsperf(partner: &str, reporter: &str, label: &str) -> f64 {
    let start =
        |seconds, mode: &str| Process::start(Command::new("ddsperf").args(["-D", seconds]).args(mode.split(' ')));
    let _partner = start("10", partner);
    let report = start("2.1", reporter).output().into_iter().rfind(|line| line.contains(label)).unwrap();
    report.split_whitespace().skip_while(|word| *word != label).nth(1).unwrap().trim_end_matches("us").parse().unwrap()
}
