//! The contenders take turns at one job, because the machine's speed drifts.

use std::collections::BTreeMap;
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

    fn cost_of(self, turn: &Option<Report>) -> f64 {
        turn.map_or(f64::INFINITY, |report| self.cost(self.of(&report)))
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

/// The turns of one contender in one set-up, by round. A turn in which it stalled is `None`.
pub struct Entry {
    pub contender: Contender,
    pub setup: Setup,
    turns: BTreeMap<usize, Option<Report>>,
}

impl Entry {
    /// The median cost, which is infinite if it mostly stalled.
    pub fn cost(&self, metric: Metric) -> f64 {
        median(self.turns.values().map(|turn| metric.cost_of(turn)).collect())
    }

    /// Its cost as a multiple of `other`'s: the median over the rounds that both took part in, which cancels the drift.
    pub fn against(&self, other: &Self, metric: Metric) -> f64 {
        let both = self.turns.iter().filter_map(|(round, own)| Some((own, other.turns.get(round)?)));
        median(both.map(|(own, others)| metric.cost_of(own) / metric.cost_of(others)).collect())
    }

    pub fn lost(&self) -> f64 {
        self.turns.values().flatten().map(|report| report.lost).fold(0.0, f64::max)
    }
}

/// Every set-up has the first turn. The further ones, up to `turns`, go to Spindle, the limit, and the peers that are
/// close enough to decide one of `ratios`.
pub fn race(job: Job, turns: usize, ratios: &[(Metric, Share)], options: &Options) -> Vec<Entry> {
    let (job, turns) = (Job { millis: options.millis.unwrap_or(job.millis), ..job }, options.turns.unwrap_or(turns));
    let mut entries = Vec::new();
    for contender in Contender::ALL.into_iter().filter(|it| it.can_do(&job) && options.includes(*it)) {
        let setups = [Setup::Default].into_iter().chain(contender.tunings(&job));
        entries.extend(setups.map(|setup| Entry { contender, setup, turns: BTreeMap::new() }));
    }
    for round in 0..turns {
        for index in 0..entries.len() {
            let entry = &entries[index];
            let is_close = |&(metric, share): &(Metric, Share)| {
                let best = share.peer(&entries, metric).map_or(0.0, |best| best.cost(metric));
                share.counts(entry) && entry.cost(metric) <= CLOSE * best
            };
            if entry.turns.is_empty() || !entry.contender.is_peer() || ratios.iter().any(is_close) {
                let (start, report) = (Instant::now(), turn::take(entry.contender, Job { setup: entry.setup, ..job }));
                if options.verbose {
                    eprintln!("{:?}, {:?}, {:.2?}: {report:.2?}", entry.contender, entry.setup, start.elapsed());
                }
                entries[index].turns.insert(round, report);
            }
        }
    }
    entries
}

/// Of several turns at two figures, the one with the median ratio.
pub fn median_pair(turns: usize, turn: impl FnMut() -> [f64; 2]) -> [f64; 2] {
    let mut pairs: Vec<_> = std::iter::repeat_with(turn).take(turns).collect();
    pairs.sort_by(|[a, b], [c, d]| (a / b).total_cmp(&(c / d)));
    pairs[turns / 2]
}

/// The median of each figure over several turns.
pub fn medians(turns: usize, mut turn: impl FnMut() -> Vec<f64>) -> Vec<f64> {
    let turns: Vec<_> = (0..turns).map(|_| turn()).collect();
    (0..turns[0].len()).map(|index| median(turns.iter().map(|figures| figures[index]).collect())).collect()
}
