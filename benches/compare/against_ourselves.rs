//! The sections in which one way of using Spindle is set against another, or against a limit.

use std::process::Command;

use crate::against_peers::{JOINT_STATE_SIZE, flood, round_trip};
use crate::contender::Contender::{self, Bare, Spindle};
use crate::contract::{Job, Route, Shape, Via};
use crate::programs::{cpu_per_line, ddsperf, listener, spindle, spindle_perf};
use crate::race::median_pair;
use crate::report::{Goal, Section, show};
use crate::support::show_size;
use crate::{Options, ours, turn};

const TURNS: usize = 7;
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

/// Rows that each set one figure against another, measured right after it.
struct Pairs<'a> {
    options: &'a Options,
    section: Section,
}

impl<'a> Pairs<'a> {
    fn new(options: &'a Options) -> Self {
        Self { options, section: Section::new(["Case", "Spindle", "Against", "Its figure", "Ratio", "Goal"]) }
    }

    fn row(
        &mut self,
        case: &str,
        against: &str,
        turns: usize,
        turn: impl FnMut() -> [f64; 2],
        goal: impl Fn(f64) -> Goal,
    ) {
        if self.options.wants(case) {
            let [ours, theirs] = median_pair(self.options.turns.unwrap_or(turns), turn);
            let cells = vec![case.into(), show(ours), against.into(), show(theirs), show(ours / theirs)];
            self.section.row(cells, Some(goal(ours / theirs)));
        }
    }
}

fn at_most(bound: f64) -> impl Fn(f64) -> Goal {
    move |ratio| Goal::at_most(bound, ratio)
}

pub fn interfaces(options: &Options) -> Section {
    let mut pairs = Pairs::new(options);
    let job = |route, size| Job { millis: options.millis.unwrap_or(30), ..round_trip(route, size) };
    for job in SIZES.map(|size| job(Route::Host, size)).into_iter().chain([job(Route::Udp, SMALL)]) {
        let small = Job { size: SMALL, ..job };
        for (name, via, _) in INTERFACES.into_iter().filter(|(.., any_size)| *any_size || job.size == SMALL) {
            let case =
                format!("{name}, {}{}", show_size(job.size), if job.route == Route::Udp { " over UDP" } else { "" });
            let (against, further): (_, &dyn Fn() -> f64) = match via {
                Some(Via::Action) => ("callbacks, six messages", &|| SMALL_ROUND_TRIPS_OF_A_GOAL * p50(Spindle, small)),
                // The allowance does not apply to the wake-ups.
                Some(Via::Tokio) => {
                    ("callbacks and two wake-ups", &|| p50(Bare, Job { route: Route::Host, ..small }) / ALLOWANCE)
                }
                _ => ("callbacks", &|| 0.0),
            };
            // A server's memory grows with its first results, which the warm-up must outlast.
            let job = if via == Some(Via::Action) && job.size >= 1 << 20 { Job { millis: 200, ..job } } else { job };
            let ours = || via.map_or_else(|| spindle_perf(&job), |via| p50(Spindle, Job { via, ..job }));
            pairs.row(&case, against, TURNS, || [ours(), p50(Spindle, job) + further()], at_most(ALLOWANCE));
        }
    }
    let joints = Job { shape: Shape::JointState, ..job(Route::Host, JOINT_STATE_SIZE) };
    let turn = || [Via::RunTimeType, Via::Usual].map(|via| p50(Spindle, Job { via, ..joints }));
    pairs.row("Run-time type, JointState", "callbacks", TURNS, turn, at_most(ALLOWANCE));
    let turn = || [spindle("topic echo --json /chatter"), Command::new(listener())].map(cpu_per_line);
    pairs.row("`spindle topic echo --json`, CPU at 1 kHz", "a callback that prints", TURNS, turn, at_most(ALLOWANCE));
    pairs.section
}

pub fn same_host(options: &Options) -> Section {
    /// A turn of `ddsperf` takes two seconds.
    const LONG_TURNS: usize = 3;
    let mut pairs = Pairs::new(options);
    let trip = |contender, size, via| p50(contender, Job { via, ..round_trip(Route::Host, size) });
    let futex = || trip(Bare, SMALL, Via::Usual);

    // It prints half the round trip, and thousands of samples.
    let turn = || [trip(Spindle, SMALL, Via::Usual), 2.0 * ddsperf("pong waitset", "ping size 64 waitset", "50%")];
    pairs.row("64 B: round trip", "`ddsperf`", LONG_TURNS, turn, at_most(0.4));
    let rate =
        || turn::take(Spindle, flood(Route::Host, SMALL)).filter(|it| it.lost == 0.0).map_or(0.0, |it| it.per_second);
    let goal = |ratio| Goal { bound: "≥ 5".into(), is_met: ratio >= 5.0, is_at_limit: false };
    pairs.row(
        "64 B: per second",
        "`ddsperf`",
        LONG_TURNS,
        || [rate(), 1e3 * ddsperf("pub size 64", "sub", "rate")],
        goal,
    );

    let turn = || [trip(Spindle, SMALL, Via::BusyPoll), futex()];
    pairs.row("64 B, busy-polling: round trip", "bare futex", TURNS, turn, at_most(0.2));
    let turn = || [8 << 20, SMALL].map(|size| trip(Spindle, size, Via::Loan));
    pairs.row("8 MiB, by loan: round trip", "64 B by loan", TURNS, turn, at_most(1.5));
    let turn = || [Spindle, Bare].map(|contender| trip(contender, 1 << 20, Via::Usual));
    pairs.row("1 MiB: round trip", "bare copy in and out", TURNS, turn, at_most(1.3));
    let turn = || [ours::in_one_context().unwrap(), futex()];
    pairs.row("Publish plus callback in one context", "bare futex round trip", TURNS, turn, at_most(1.0 / 60.0));
    pairs.section
}
