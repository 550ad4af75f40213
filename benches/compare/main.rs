//! Runs Spindle, its peers and the bare limits in turn on the same work, and says which goals are met.
//!
//! `benches/compare/run --help` builds all of them and lists the options. docs/performance.md has the method.

mod against_ourselves;
mod against_peers;
mod bare;
mod contender;
mod contract;
mod footprint;
mod ours;
mod plot;
mod programs;
mod race;
mod report;
#[path = "../support/mod.rs"]
mod support;
mod turn;

use std::time::Instant;

use clap::Parser;

use contender::Contender;
use contract::Job;
use report::Section;

type Measure = fn(&Options) -> Section;

const SECTIONS: [(&str, Measure); 11] = [
    ("round-trips", |options| against_peers::section(options, against_peers::round_trips)),
    ("throughput", |options| against_peers::section(options, against_peers::throughput)),
    ("paced", |options| against_peers::section(options, against_peers::pacing)),
    ("other-sizes", |options| against_peers::section(options, against_peers::sizes)),
    ("largest-size", |options| against_peers::section(options, against_peers::largest)),
    ("other-kinds", |options| against_peers::section(options, against_peers::kinds)),
    ("subscribers", |options| against_peers::section(options, against_peers::subscribers)),
    ("ethernet-frames", |options| against_peers::section(options, against_peers::veth)),
    ("interfaces", against_ourselves::interfaces),
    ("on-one-computer", against_ourselves::same_host),
    ("footprint", footprint::section),
];

/// Compare Spindle with its peers, in private network namespaces
#[derive(Parser)]
#[command(bin_name = "benches/compare/run")]
struct Options {
    /// The sections to measure [default: all]
    #[arg(value_parser = SECTIONS.map(|(name, _)| name))]
    sections: Vec<String>,
    /// Then put the latest whole run of every section in docs/performance.md, and draw its plot
    #[arg(long)]
    write: bool,
    /// Measure only the cases whose names contain this, in the sections that have many
    #[arg(long, value_name = "TEXT")]
    case: Option<String>,
    /// Leave out all other peers and limits
    #[arg(long, value_name = "CONTENDER", value_delimiter = ',')]
    against: Vec<Contender>,
    /// How many turns each contender gets
    #[arg(long, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    turns: Option<usize>,
    /// How long a turn is, to give a profiler time
    #[arg(long)]
    millis: Option<u64>,
    /// Show each turn
    #[arg(long)]
    verbose: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn wants(&self, case: &str) -> bool {
        self.case.as_ref().is_none_or(|text| case.contains(text))
    }

    fn includes(&self, contender: Contender) -> bool {
        contender == Contender::Spindle || self.against.is_empty() || self.against.contains(&contender)
    }

    fn is_whole(&self) -> bool {
        self.case.is_none() && self.against.is_empty() && self.turns.is_none() && self.millis.is_none()
    }
}

fn main() {
    support::isolate();
    match std::env::args().nth(1).as_deref() {
        Some("--play-spindle") => return ours::play(Job::from_arguments()).unwrap(),
        Some("--play-bare") => return bare::play(Job::from_arguments()),
        _ => {}
    }
    let options = Options::parse();
    for (name, measure) in SECTIONS {
        if options.sections.is_empty() || options.sections.iter().any(|wanted| wanted == name) {
            println!("\n{name}\n");
            let (start, section) = (Instant::now(), measure(&options));
            println!("\n({:.0?})", start.elapsed());
            if options.is_whole() {
                section.save(name);
            }
        }
    }
    if options.write {
        report::write_manual(&SECTIONS.map(|(name, _)| name));
    }
}
