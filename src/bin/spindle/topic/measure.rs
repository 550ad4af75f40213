//! `spindle topic hz` and `bw`. Neither copies or decodes a message.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use spindle::interface::Value;

use super::qos::Flags;
use super::tap::{Tap, first_endpoint, serialized};
use crate::failure::Outcome;
use crate::output::{count, object, size, warn};
use crate::session::Session;

const REPORT_PERIOD: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// A name such as /scan
    topic: String,

    /// How many of the latest messages to count [default: 10000 for hz, 100 for bw]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=10_000_000))]
    window: Option<u32>,

    #[command(flatten)]
    qos: Flags,
}

struct Arrival {
    nanos: i64,
    bytes: usize,
}

/// The figures of a window, for programs and for people.
type Report = (Vec<(&'static str, Value)>, String);

pub fn rate(session: &Session, arguments: &Arguments) -> Outcome {
    measure(session, arguments, 10_000, |window, rate| {
        let gaps = || window.windows(2).map(|pair| (pair[1].nanos - pair[0].nanos) as f64 / 1e9);
        let (min, max) = (gaps().fold(f64::MAX, f64::min), gaps().fold(0.0, f64::max));
        let deviation = (gaps().map(|gap| (gap - rate.recip()).powi(2)).sum::<f64>() / gaps().len() as f64).sqrt();
        let (figures, count) = ([("rate", rate), ("min", min), ("max", max), ("std_dev", deviation)], window.len());
        let text = format!("average rate: {rate:.3}\n\tmin: {min:.3}s max: {max:.3}s std dev: {deviation:.5}s");
        (figures.map(|(key, figure)| (key, figure.into())).into(), format!("{text} window: {count}\n"))
    })
}

pub fn bandwidth(session: &Session, arguments: &Arguments) -> Outcome {
    measure(session, arguments, 100, |window, rate| {
        let sizes = || window.iter().map(|arrival| arrival.bytes as f64);
        let (min, max) = (sizes().fold(f64::MAX, f64::min), sizes().fold(0.0, f64::max));
        let (mean, count) = (sizes().sum::<f64>() / window.len() as f64, window.len());
        let figures = [("bytes_per_second", mean * rate), ("mean", mean), ("min", min), ("max", max)];
        let [flow, mean, min, max] = figures.map(|(_, bytes)| size(bytes));
        let text = format!("{flow}/s from {count} messages\n\tMessage size mean: {mean} min: {min} max: {max}\n");
        (figures.map(|(key, figure)| (key, figure.into())).into(), text)
    })
}

fn measure(session: &Session, arguments: &Arguments, usual: u32, report: fn(&[Arrival], f64) -> Report) -> Outcome {
    let topic = session.node.resolve_topic(&arguments.topic)?;
    let codec = serialized(session, &first_endpoint(session, &topic)?.0)?;
    let mut tap = Tap::open(session, &topic, codec, &arguments.qos)?;
    let (capacity, mut window) = (arguments.window.unwrap_or(usual) as usize, VecDeque::new());
    let mut was_flowing = true;
    while tap.is_open()? {
        let (start, mut arrived) = (Instant::now(), 0);
        while start.elapsed() < REPORT_PERIOD && !session.time_left().is_zero() {
            let Some(loan) = tap.next(REPORT_PERIOD.saturating_sub(start.elapsed()))? else { continue };
            if window.len() == capacity {
                window.pop_front();
            }
            window.push_back(Arrival { nanos: loan.info().reception_time.as_nanos(), bytes: loan.bytes().len() });
            arrived += 1;
        }
        match &*window.make_contiguous() {
            window @ [first, .., last] if arrived > 0 && last.nanos > first.nanos => {
                let rate = (window.len() - 1) as f64 * 1e9 / (last.nanos - first.nanos) as f64;
                let ((mut json, mut text), missed) = (report(window, rate), tap.newly_missed());
                json.extend([("window", count(window.len())), ("missed", missed.into())]);
                text.extend((missed > 0).then(|| format!("\tmissed: {missed}\n")));
                session.options.print(object(json), &text)?;
            }
            _ if arrived == 0 && was_flowing && start.elapsed() >= REPORT_PERIOD => warn("no new messages"),
            _ => {}
        }
        was_flowing = arrived > 0;
    }
    Ok(())
}
