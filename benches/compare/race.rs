//! The contenders take turns at one job, because the machine's speed drifts.

use std::time::Instant;

use crate::contender::Contender;
use crate::contract::{Job, Report, Setup};
use crate::support::median;
use crate::{Options, turn};

/// A peer that costs this many times more than the best is not second only by chance.
const CLOSE: f64 = 1.5;

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    P50,
    P99,
    Rate,
    Cpu,
}

impl Metric {
    fn of(self, report: &Report) -> f64 {
        match self {
            Self::P50 => report.p50,
            Self::P99 => report.p99,
            Self::Rate => report.per_second,
            Self::Cpu => report.cpu,
        }
    }

    /// Turns a figure into one of which less is better, and back.
    pub fn cost(self, figure: f64) -> f64 {
        if self == Self::Rate { figure.recip() } else { figure }
    }
}

/// The most that Spindle may cost, as a share of the best DDS peer's cost.
#[derive(Clone, Copy)]
pub enum Share {
    OfBest(f64),
    OfDefaults(f64),
}

impl Share {
    fn counts(self, entry: &Entry) -> bool {
        entry.contender.is_dds_peer() && (matches!(self, Self::OfBest(_)) || entry.setup == Setup::Default)
    }

    pub fn peer(self, entries: &[Entry], metric: Metric) -> Option<&Entry> {
        best(entries, metric, |entry| self.counts(entry))
    }
}

pub fn best(entries: &[Entry], metric: Metric, counts: impl Fn(&Entry) -> bool) -> Option<&Entry> {
    entries.iter().filter(|entry| counts(entry)).min_by(|a, b| a.cost(metric).total_cmp(&b.cost(metric)))
}

/// The turns of one contender in one set-up. A turn in which it stalled is `None`.
pub struct Entry {
    pub contender: Contender,
    pub setup: Setup,
    turns: Vec<Option<Report>>,
}

impl Entry {
    /// The median cost, which is infinite if it mostly stalled.
    pub fn cost(&self, metric: Metric) -> f64 {
        median(self.turns.iter().map(|turn| turn.map_or(f64::INFINITY, |it| metric.cost(metric.of(&it)))).collect())
    }

    pub fn lost(&self) -> f64 {
        self.turns.iter().flatten().map(|report| report.lost).fold(0.0, f64::max)
    }
}

/// Every set-up has the first turn. The further ones, up to `turns`, go to Spindle, the limit, and the peers that are
/// close enough to decide one of `goals`.
pub fn race(job: Job, turns: usize, goals: &[(Metric, Share)], options: &Options) -> Vec<Entry> {
    let (job, turns) = (Job { millis: options.millis.unwrap_or(job.millis), ..job }, options.turns.unwrap_or(turns));
    let mut entries = Vec::new();
    for contender in Contender::ALL.into_iter().filter(|it| it.can_do(&job) && options.includes(*it)) {
        let setups = [Setup::Default].into_iter().chain(contender.tunings(&job));
        entries.extend(setups.map(|setup| Entry { contender, setup, turns: Vec::new() }));
    }
    for _ in 0..turns {
        for index in 0..entries.len() {
            let entry = &entries[index];
            let is_close = |&(metric, share): &(Metric, Share)| {
                let best = share.peer(&entries, metric).map_or(0.0, |best| best.cost(metric));
                share.counts(entry) && entry.cost(metric) <= CLOSE * best
            };
            if entry.turns.is_empty() || !entry.contender.is_peer() || goals.is_empty() || goals.iter().any(is_close) {
                let (start, report) = (Instant::now(), turn::take(entry.contender, Job { setup: entry.setup, ..job }));
                if options.verbose {
                    eprintln!("{:?}, {:?}, {:.2?}: {report:.2?}", entry.contender, entry.setup, start.elapsed());
                }
                entries[index].turns.push(report);
            }
        }
    }
    entries
}

/// The median of each figure over several turns.
pub fn medians(turns: usize, mut turn: impl FnMut() -> Vec<f64>) -> Vec<f64> {
    let turns: Vec<_> = (0..turns).map(|_| turn()).collect();
    (0..turns[0].len()).map(|index| median(turns.iter().map(|figures| figures[index]).collect())).collect()
}
