//! The sections that set Spindle against the peers, with their goals. Each varies one thing from the goals' cases.

use crate::Options;
use crate::contender::Contender;
use crate::contract::{Job, Role, Route, Setup, Shape, Via};
use crate::race::{Entry, Metric, Share, best, race};
use crate::report::{Goal, Section, Standing, show};
use crate::support::show_size;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// About what it serializes to, for the peers that size their buffers.
pub const JOINT_STATE_SIZE: usize = 364;
/// Coming this close to the bare limit meets any goal.
const NEAR_THE_LIMIT: f64 = 1.2;
const TURNS_WITH_GOAL: usize = 5;
const TURNS_WITHOUT: usize = 3;
const ROUTES: [Route; 2] = [Route::Udp, Route::Host];

pub fn round_trip(route: Route, size: usize) -> Job {
    Job { role: Role::Ping, route, size, subscribers: 1, millis: 120, ..Job::default() }
}

pub fn flood(route: Route, size: usize) -> Job {
    Job { role: Role::Pub, millis: 160, ..round_trip(route, size) }
}

fn paced(route: Route, rate: u32) -> Job {
    Job { rate: Some(rate), millis: if rate < 1000 { 300 } else { 160 }, ..flood(route, 64) }
}

pub fn round_trips(table: &mut Table) {
    for size in [64, 64 * KIB, MIB] {
        table.case(round_trip(Route::Udp, size), &[(Metric::P50, Some(Share::OfBest(0.5)))]);
    }
    for size in [64, 64 * KIB, MIB] {
        let goals = [(Metric::P50, Some(Share::OfDefaults(0.4))), (Metric::P99, Some(Share::OfDefaults(0.5)))];
        table.case(round_trip(Route::Host, size), &goals);
    }
}

pub fn throughput(table: &mut Table) {
    for (route, times) in [(Route::Udp, 2.0), (Route::Host, 5.0)] {
        for size in [64, KIB, MIB] {
            table.case(flood(route, size), &[(Metric::Rate, Some(Share::OfBest(1.0 / times)))]);
        }
    }
}

pub fn pacing(table: &mut Table) {
    for route in ROUTES {
        table.case(paced(route, 1000), &[Metric::P50, Metric::Cpu].map(|metric| (metric, Some(Share::OfBest(0.5)))));
        table.case(paced(route, 100), &[(Metric::P50, None), (Metric::Cpu, None)]);
    }
}

pub fn sizes(table: &mut Table) {
    for route in ROUTES {
        [16, 3000, 20_000, 300_000].into_iter().for_each(|size| table.plain(round_trip(route, size)));
        table.plain(flood(route, 20_000));
    }
}

pub fn largest(table: &mut Table) {
    for route in ROUTES {
        table.plain(round_trip(route, 16 * MIB));
        table.plain(flood(route, 16 * MIB));
    }
}

pub fn kinds(table: &mut Table) {
    for route in ROUTES {
        table.plain(Job { shape: Shape::JointState, ..round_trip(route, JOINT_STATE_SIZE) });
        table.plain(Job { shape: Shape::Image, ..round_trip(route, 640 * 480 * 3) });
        for job in [round_trip(route, 64), flood(route, 64)] {
            table.plain(Job { shape: Shape::Keyed, ..job });
            table.plain(Job { best_effort: true, ..job });
        }
        table.plain(Job { via: Via::Listener, ..round_trip(route, 64) });
    }
    table.plain(Job { via: Via::BusyPoll, ..round_trip(Route::Host, 64) });
    table.plain(Job { via: Via::Loan, ..round_trip(Route::Host, 8 * MIB) });
}

pub fn subscribers(table: &mut Table) {
    for route in ROUTES {
        for subscribers in [4, 16] {
            table.case(Job { subscribers, ..paced(route, 1000) }, &[(Metric::P50, None), (Metric::Cpu, None)]);
        }
        table.plain(Job { subscribers: 4, ..flood(route, KIB) });
    }
}

pub fn veth(table: &mut Table) {
    crate::turn::make_veth_hosts();
    [64, 64 * KIB, MIB].into_iter().for_each(|size| table.plain(round_trip(Route::Veth, size)));
    [64, KIB, MIB].into_iter().for_each(|size| table.plain(flood(Route::Veth, size)));
}

pub fn section(options: &Options, cases: fn(&mut Table)) -> Section {
    let head = ["Case"].into_iter().chain(Contender::ALL.map(Contender::name)).chain(["Ratio", "Goal"]);
    let mut table = Table { options, section: Section::new(head) };
    cases(&mut table);
    table.section
}

pub struct Table<'a> {
    options: &'a Options,
    section: Section,
}

impl Table<'_> {
    /// A case that has no goal.
    fn plain(&mut self, job: Job) {
        self.case(job, &[(if job.is_flood() { Metric::Rate } else { Metric::P50 }, None)]);
    }

    fn case(&mut self, job: Job, rows: &[(Metric, Option<Share>)]) {
        if !rows.iter().any(|(metric, _)| self.options.wants(&name(&job, *metric))) {
            return;
        }
        let turns = if rows.iter().any(|(_, share)| share.is_some()) { TURNS_WITH_GOAL } else { TURNS_WITHOUT };
        let ratios: Vec<_> =
            rows.iter().map(|&(metric, share)| (metric, share.unwrap_or(Share::OfBest(1.0)))).collect();
        let entries = race(job, turns, &ratios, self.options);
        rows.iter().for_each(|&(metric, share)| self.row(&job, &entries, metric, share));
    }

    fn row(&mut self, job: &Job, entries: &[Entry], metric: Metric, share: Option<Share>) {
        let times =
            |one: Option<&Entry>, other| one.zip(other).map_or(f64::NAN, |(one, other)| one.against(other, metric));
        let [ours, bare] =
            [Contender::Spindle, Contender::Bare].map(|who| best(entries, metric, |entry| entry.contender == who));
        let (mut cells, mut standings) = (vec![name(job, metric)], Vec::new());
        for contender in Contender::ALL {
            let on_defaults =
                best(entries, metric, |entry| entry.contender == contender && entry.setup == Setup::Default);
            let at_best = best(entries, metric, |entry| entry.contender == contender);
            let tuned = at_best.filter(|entry| entry.setup != Setup::Default);
            let shown: Vec<_> = on_defaults.into_iter().chain(tuned).map(|entry| cell(entry, metric)).collect();
            cells.push(shown.join(" → "));
            let [on_defaults, at_best] = [on_defaults, at_best].map(|entry| times(entry, ours));
            if contender != Contender::Spindle && at_best.is_finite() {
                standings.push(Standing { contender, on_defaults: on_defaults.min(f64::MAX), at_best });
            }
        }

        let peer = share.unwrap_or(Share::OfBest(1.0)).peer(entries, metric);
        let ratio = times(ours, peer);
        cells.push(if ratio.is_normal() { show(metric.cost(ratio)) } else { String::new() });
        let goal = share.filter(|_| peer.is_some()).map(|(Share::OfBest(share) | Share::OfDefaults(share))| {
            let is_whole = ours.is_some_and(|ours| ours.lost() == 0.0);
            Goal {
                bound: format!("{} {}", if metric == Metric::Rate { '≥' } else { '≤' }, metric.cost(share)),
                is_met: is_whole && ratio <= share,
                is_at_limit: is_whole && times(ours, bare) <= NEAR_THE_LIMIT,
            }
        });
        if goal.is_some() {
            self.section.standings.push((name(job, metric), standings));
        }
        self.section.row(cells, goal);
    }
}

fn cell(entry: &Entry, metric: Metric) -> String {
    let mark = ["", "ᵗ", "ᵇ", "ˢ"][entry.setup as usize];
    match (entry.cost(metric), 100.0 * entry.lost()) {
        (f64::INFINITY, _) => "stalls".into(),
        (cost, 0.0) => show(metric.cost(cost)) + mark,
        (cost, lost) => format!("{}{mark} ({}% lost)", show(metric.cost(cost)), lost.ceil()),
    }
}

fn name(job: &Job, metric: Metric) -> String {
    let route = ["Same host", "UDP", "MTU 1500"][job.route as usize];
    let message = match job.shape {
        Shape::Probe => show_size(job.size),
        Shape::Keyed => show_size(job.size) + " keyed",
        Shape::JointState => "JointState".into(),
        Shape::Image => "VGA Image".into(),
    };
    let figure = match (metric, job.role) {
        (Metric::P50, Role::Ping) => "round trip",
        (Metric::P50, _) => "latency",
        (Metric::P99, _) => "round trip p99",
        (Metric::Rate, _) => "per second",
        (Metric::Cpu, _) => "CPU",
    };
    let details = [
        job.rate.map(|rate| format!("{rate} Hz")),
        (job.subscribers > 1).then(|| format!("{} subscribers", job.subscribers)),
        job.best_effort.then(|| "best effort".into()),
        (job.via == Via::Listener).then(|| "peers' listeners".into()),
        (job.via == Via::BusyPoll).then(|| "busy-polling".into()),
        (job.via == Via::Loan).then(|| "by loan".into()),
    ];
    let parts: Vec<_> = [route.into(), message].into_iter().chain(details.into_iter().flatten()).collect();
    format!("{}: {figure}", parts.join(", "))
}
