//! `pub` and `sub`.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;
use spindle::prelude::*;
use spindle::ros::Role;
use spindle::time::Timestamp;

use super::{Arguments, DEFAULT_SECONDS, PEER_PATIENCE, PROBE_OVERHEAD, Probe, Report, executor_for};

const DATA: &str = "/spindle_perf/data";

pub fn publish(node: &Node, arguments: &Arguments) -> Result<Report, Box<dyn Error>> {
    let publisher = node.publisher::<Probe>(DATA.keep_all())?;
    publisher.wait_for_subscriptions(1, PEER_PATIENCE)?;
    let (start, seconds) = (Instant::now(), arguments.seconds.unwrap_or(DEFAULT_SECONDS));
    let mut prober = arguments.prober(publisher.clone());
    let mut send = move || {
        prober.probe.number += 1;
        prober.send()
    };
    let count = if let Some(period) = arguments.period {
        let timer = node.timer(period, send);
        executor_for(node, move || publisher.subscription_count() == 0)?.spin_for(seconds)?;
        timer.statistics().calls
    } else {
        // Looking at the clock after each small message would be a good part of the work.
        let per_round = ((64 << 10) / arguments.size.max(64)).max(1);
        let mut count = 0;
        while start.elapsed() < seconds && publisher.subscription_count() > 0 {
            match (0..per_round).try_for_each(|_| send().map(|()| count += 1)) {
                Err(spindle::Error::Shutdown) => break,
                outcome => outcome?,
            }
        }
        count
    };
    let rate = count as f64 / start.elapsed().as_secs_f64();
    Ok(Report {
        text: format!("{count} messages of {} bytes published, {rate:.0} per second", arguments.size),
        json: json!({ "size": arguments.size, "published": count, "msgs_per_s": rate }),
    })
}

#[derive(Default)]
struct Tally {
    count: u64,
    size: usize,
    /// The number and time of arrival of the first message and of the latest.
    first: Option<(u64, Timestamp)>,
    last: (u64, Timestamp),
}

pub fn subscribe(node: &Node, arguments: &Arguments) -> Result<Report, Box<dyn Error>> {
    let tally = Arc::new(Mutex::new(Tally::default()));
    let (counted, checked) = (tally.clone(), tally.clone());
    arguments.on_probe(node, node.subscription(DATA.keep_all())?, move |number, filler_len, info| {
        let mut tally = counted.lock().expect("no callback panics");
        (tally.count, tally.size) = (tally.count + 1, filler_len + PROBE_OVERHEAD);
        tally.last = (number, info.reception_time);
        tally.first = tally.first.or(Some(tally.last));
    });
    let (observer, mut count_before) = (node.clone(), 0);
    let publisher_has_left = move || {
        let count = checked.lock().expect("no callback panics").count;
        let is_drained = count > 0 && count == std::mem::replace(&mut count_before, count);
        is_drained && observer.graph().find(Role::Publisher, DATA).next().is_none()
    };
    executor_for(node, publisher_has_left)?.spin_for(arguments.seconds.unwrap_or(Duration::MAX))?;

    let Tally { count, size, first, last } = *tally.lock().expect("no callback panics");
    let first = first.ok_or("no message arrived; run `spindle perf pub` in the same domain")?;
    let lost = (last.0 + 1).saturating_sub(first.0 + count);
    let rate = (count - 1) as f64 / (last.1 - first.1).as_secs_f64().max(1e-6);
    let megabytes = rate * size as f64 / 1e6;
    Ok(Report {
        text: format!("{count} messages of {size} bytes, {lost} lost: {rate:.0} per second, {megabytes:.1} MB/s"),
        json: json!({ "size": size, "received": count, "lost": lost, "msgs_per_s": rate, "mb_per_s": megabytes }),
    })
}
