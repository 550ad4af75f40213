//! What a program with one subscription costs. Spindle's is the `listener` example, a whole ROS 2 node with its standard
//! services. A peer's is a participant with one reader.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::Options;
use crate::against_peers::flood;
use crate::contender::Contender;
use crate::contract::{Job, Role, Route};
use crate::programs::{listener, talker};
use crate::race::medians;
use crate::report::{Goal, Section, show};
use crate::support::Process;
use crate::turn::{DISCOVERY_PATIENCE, Scratch};

const TURNS: usize = 7;
/// Lets the publisher's own start pass.
const SETTLING: Duration = Duration::from_millis(50);

pub fn section(options: &Options) -> Section {
    let contenders = Contender::ALL.into_iter().filter(|it| *it != Contender::Bare && options.includes(*it));
    let contenders: Vec<_> = contenders.collect();
    let figures = medians(options.turns.unwrap_or(TURNS), || contenders.iter().flat_map(|it| newcomer(*it)).collect());
    let mut section = Section::new(["Case"].into_iter().chain(contenders.iter().map(|it| it.name())).chain(["Goal"]));
    let rows = [("Start to first message, ms", 10.0), ("Resident memory, MiB", 5.0), ("Threads", 2.0)];
    for (index, (case, bound)) in rows.into_iter().enumerate() {
        let cells = figures.iter().skip(index).step_by(rows.len()).map(|figure| show(*figure));
        section.row([case.into()].into_iter().chain(cells).collect(), Some(Goal::at_most(bound, figures[index])));
    }
    let (size, mut cells) = (stripped_mebibytes(), vec![String::new(); contenders.len() + 1]);
    (cells[0], cells[1]) = ("Stripped program, MiB".into(), show(size));
    section.row(cells, Some(Goal::at_most(2.0, size)));
    section
}

/// Starts a subscriber beside a publisher that is already sending at 1 kHz.
fn newcomer(contender: Contender) -> [f64; 3] {
    let _scratch = Scratch::new(contender);
    let job = Job { rate: Some(1000), subscribers: 0, ..flood(Route::Host, 64) };
    let (mut publisher, mut subscriber) = if contender == Contender::Spindle {
        (talker(), Command::new(listener()))
    } else {
        (contender.command(&job), contender.command(&Job { role: Role::Newcomer, ..job }))
    };
    let mut publisher = Process::start(&mut publisher);
    publisher.line(Instant::now() + DISCOVERY_PATIENCE).expect("the publisher starts");
    publisher.tell("go");
    std::thread::sleep(SETTLING);
    let start = Instant::now();
    let subscriber = Process::start(&mut subscriber);
    subscriber.line(start + DISCOVERY_PATIENCE).expect("the newcomer hears the publisher");
    [start.elapsed().as_secs_f64() * 1e3, subscriber.status("VmRSS") / 1024.0, subscriber.status("Threads")]
}

fn stripped_mebibytes() -> f64 {
    let stripped = listener().with_extension("stripped");
    Process::start(Command::new("strip").arg(listener()).arg("-o").arg(&stripped)).output();
    stripped.metadata().unwrap().len() as f64 / f64::from(1 << 20)
}
