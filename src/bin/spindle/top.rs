//! `spindle top`: a live table of topics. It listens with best effort, so it never holds a publisher back.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::time::Instant;

use spindle::cdr::RawMessage;
use spindle::interface::Value;
use spindle::prelude::*;
use spindle::ros::{Graph, Role};
use terminal_size::{Height, Width, terminal_size};

use crate::failure::{Outcome, until_interrupted};
use crate::listing::is_hidden;
use crate::options::{Options, seconds};
use crate::output::{BOLD, count, lines, list, object, paint, print, size, table};
use crate::session::Session;
use crate::topic::serialized;

/// Messages wait this long to be counted, which spares a wake-up for each.
const DRAIN_PERIOD: Duration = Duration::from_millis(20);
const DEPTH: usize = 10_000;

/// Show every topic's rate, bandwidth and loss, live
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  spindle top --sort bandwidth\n  spindle top /camera --json --timeout 10")]
pub struct Arguments {
    /// Only the topics whose names contain one of these
    filters: Vec<String>,

    /// The time between two tables
    #[arg(long, short, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    interval: Duration,

    /// The order of the rows
    #[arg(long, short, default_value = "name")]
    sort: Order,

    /// Include hidden topics
    #[arg(long, short)]
    all: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Name,
    Rate,
    Bandwidth,
    Loss,
}

#[derive(Default)]
struct Meter {
    /// `None` for a topic that cannot be subscribed to, such as one with keys whose type is unknown.
    subscription: Option<Subscription<RawMessage>>,
    messages: u64,
    bytes: usize,
    missed_before: u64,
}

struct Row {
    name: String,
    type_name: String,
    publishers: usize,
    subscriptions: usize,
    /// Messages per second, bytes per second, and the share that was lost.
    figures: Option<[f64; 3]>,
}

pub fn run(arguments: Arguments, options: Options) -> Outcome {
    until_interrupted(watch(&Session::open(options)?, &arguments))
}

fn watch(session: &Session, arguments: &Arguments) -> Outcome {
    let is_wanted = |name: &str| {
        let passes = arguments.filters.is_empty() || arguments.filters.iter().any(|filter| name.contains(filter));
        passes && (arguments.all || !is_hidden(name))
    };
    let (mut graph, mut meters) = (session.graph()?, BTreeMap::<String, Meter>::new());
    while !session.time_left().is_zero() {
        meters.retain(|name, _| graph.find(Role::Publisher, name).next().is_some());
        for publisher in graph.endpoints().iter().filter(|it| it.role == Role::Publisher && is_wanted(&it.name)) {
            meters.entry(publisher.name.clone()).or_insert_with(|| {
                let topic = publisher.name.as_str().qos(Qos::best_effort().keep_last(DEPTH).check_type_hash(false));
                let codec = serialized(session, publisher).ok();
                let subscription = codec.and_then(|codec| session.node.subscription_with_codec(topic, codec).ok());
                Meter { subscription, ..Meter::default() }
            });
        }
        let start = Instant::now();
        while start.elapsed() < arguments.interval.max(DRAIN_PERIOD) {
            session.pause(DRAIN_PERIOD)?;
            meters.values_mut().for_each(Meter::drain);
        }
        let (elapsed, own) = (start.elapsed(), Some(session.node.name()));
        graph = session.node.graph();
        let row = |graph: &Graph, name: &str, meter: &mut Meter| {
            Some(Row {
                name: name.into(),
                figures: meter.read(elapsed),
                type_name: graph.find(Role::Publisher, name).next()?.type_name.clone(),
                publishers: graph.find(Role::Publisher, name).count(),
                subscriptions: graph.find(Role::Subscription, name).filter(|it| it.node.as_ref() != own).count(),
            })
        };
        let mut rows: Vec<_> = meters.iter_mut().filter_map(|(name, meter)| row(&graph, name, meter)).collect();
        rows.sort_by(|a, b| b.rank(arguments.sort).total_cmp(&a.rank(arguments.sort)));
        show(&session.options, &rows)?;
    }
    Ok(())
}

impl Meter {
    fn drain(&mut self) {
        for loan in self.subscription.iter().flat_map(|subscription| subscription.reader().select().take_loans()) {
            self.messages += 1;
            self.bytes += loan.bytes().len();
        }
    }

    /// The figures since the last reading.
    fn read(&mut self, elapsed: Duration) -> Option<[f64; 3]> {
        use std::mem::{replace, take};
        let losses = self.subscription.as_ref()?.reader().losses();
        let total = losses.lost + losses.evicted;
        let missed = (total - replace(&mut self.missed_before, total)) as f64;
        let (messages, bytes) = (take(&mut self.messages) as f64, take(&mut self.bytes) as f64);
        let seconds = elapsed.as_secs_f64();
        Some([messages / seconds, bytes / seconds, missed / (messages + missed).max(1.0)])
    }
}

impl Row {
    fn rank(&self, order: Order) -> f64 {
        let [rate, bandwidth, loss] = self.figures.unwrap_or_default();
        match order {
            Order::Name => 0.0,
            Order::Rate => rate,
            Order::Bandwidth => bandwidth,
            Order::Loss => loss,
        }
    }

    fn cells(&self) -> [String; 7] {
        let [rate, bandwidth, loss] = self.figures.map_or(["?"; 3].map(String::from), |[rate, bandwidth, loss]| {
            [format!("{rate:.1}"), size(bandwidth) + "/s", format!("{:.1}%", 100.0 * loss)]
        });
        let [publishers, subscriptions] = [self.publishers, self.subscriptions].map(|count| count.to_string());
        [self.name.clone(), self.type_name.replace("/msg/", "/"), publishers, subscriptions, rate, bandwidth, loss]
    }

    fn to_json(&self) -> Value {
        let figure = |index: usize| self.figures.map(|figures| figures[index]).into();
        object([
            ("name", self.name.as_str().into()),
            ("type", self.type_name.as_str().into()),
            ("publishers", count(self.publishers)),
            ("subscriptions", count(self.subscriptions)),
            ("rate", figure(0)),
            ("bytes_per_second", figure(1)),
            ("loss", figure(2)),
        ])
    }
}

fn show(options: &Options, rows: &[Row]) -> Outcome {
    let mut cells: Vec<_> = rows.iter().map(Row::cells).collect();
    let lay_out = |cells: &[_]| table(["TOPIC", "TYPE", "PUBS", "SUBS", "HZ", "BANDWIDTH", "LOSS"], cells, 5);
    let screen = terminal_size().filter(|_| io::stdout().is_terminal() && !options.json);
    let Some((Width(width), Height(height))) = screen else {
        return options.print(list(rows.iter().map(Row::to_json)), &(lines("", lay_out(&cells)) + "\n"));
    };
    cells.truncate(usize::from(height).saturating_sub(3));
    // On a narrow screen the types give way first and then the names, since the figures are the point.
    for column in [1, 0] {
        let excess = lay_out(&cells)[0].len().saturating_sub(width.into());
        let longest = cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let room = longest.saturating_sub(excess).max(8);
        for cell in cells.iter_mut().map(|row| &mut row[column]).filter(|cell| cell.chars().count() > room) {
            *cell = ['…'].into_iter().chain(cell.chars().skip(cell.chars().count() + 1 - room)).collect();
        }
    }
    let laid_out = lay_out(&cells);
    let more = Some(rows.len() - cells.len()).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    print(&format!("\x1b[H\x1b[J{}\n{}{}", paint(BOLD, &laid_out[0]), lines("", &laid_out[1..]), lines("", more)))
}
