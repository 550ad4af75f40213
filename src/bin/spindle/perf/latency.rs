//! `ping` and `pong`.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hdrhistogram::Histogram;
use serde_json::json;
use spindle::prelude::*;

use super::{Arguments, CHECK_PERIOD, DEFAULT_SECONDS, PEER_PATIENCE, Probe, Prober, Report, executor_for};

const PING: &str = "/spindle_perf/ping";
const PONG: &str = "/spindle_perf/pong";

struct Pinger {
    /// Its probe's number is the time at which it was last sent, in nanoseconds since `start`.
    prober: Prober,
    start: Instant,
    round_trips: Histogram<u64>,
}

impl Pinger {
    fn now(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    fn send(&mut self) -> spindle::Result<()> {
        self.prober.probe.number = self.now();
        self.prober.send()
    }
}

pub fn ping(node: &Node, arguments: &Arguments) -> Result<Report, Box<dyn Error>> {
    let (replies, publisher) = (node.subscription::<Probe>(PONG)?, node.publisher(PING)?);
    publisher.wait_for_subscriptions(1, PEER_PATIENCE)?;
    replies.wait_for_publishers(1, PEER_PATIENCE)?;
    let round_trips = Histogram::new_with_max(3_600_000_000_000, 3)?;
    let pinger = Arc::new(Mutex::new(Pinger {
        prober: arguments.prober(publisher.clone()),
        start: Instant::now(),
        round_trips,
    }));

    let (answered, timed, back_to_back) = (pinger.clone(), pinger.clone(), arguments.period.is_none());
    arguments.on_probe(node, replies, move |number, _, _| {
        let mut pinger = answered.lock().expect("no callback panics");
        let nanos = pinger.now().saturating_sub(number);
        pinger.round_trips.saturating_record(nanos);
        if back_to_back && number == pinger.prober.probe.number { pinger.send() } else { Ok(()) }
    });
    // Back to back, this only starts the exchange, and starts it again if pong had not yet matched our subscription.
    node.timer(arguments.period.unwrap_or(CHECK_PERIOD), move || {
        let mut pinger = timed.lock().expect("no callback panics");
        if back_to_back && !pinger.round_trips.is_empty() { Ok(()) } else { pinger.send() }
    });
    executor_for(node, move || publisher.subscription_count() == 0)?
        .spin_for(arguments.seconds.unwrap_or(DEFAULT_SECONDS))?;

    let round_trips = &pinger.lock().expect("no callback panics").round_trips;
    if round_trips.is_empty() {
        return Err("no ping was answered".into());
    }
    let (size, count) = (arguments.size, round_trips.len());
    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|quantile| round_trips.value_at_quantile(quantile) as f64 / 1e3);
    Ok(Report {
        text: format!("{count} round trips of {size} bytes: p50 {p50:.1} µs, p99 {p99:.1} µs, max {max:.1} µs"),
        json: json!({ "size": size, "round_trips": count, "rtt_p50_us": p50, "rtt_p99_us": p99, "rtt_max_us": max }),
    })
}

pub fn pong(node: &Node, arguments: &Arguments) -> Result<Report, Box<dyn Error>> {
    let publisher = node.publisher::<Probe>(PONG)?;
    let echo = if arguments.loan {
        node.subscribe_view(PING, move |view| {
            publisher.publish_loan(view.message(), publisher.loan(view.data().len())?)
        })?
    } else {
        node.subscribe(PING, move |probe: Probe| publisher.publish(probe))?
    };
    let executor = Executor::new();
    executor.add(node)?;
    executor.spin_for(arguments.seconds.unwrap_or(Duration::MAX))?;
    let count = echo.statistics().calls;
    Ok(Report { text: format!("{count} pings answered"), json: json!({ "answered": count }) })
}
