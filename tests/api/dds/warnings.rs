//! How often a fault that goes on is warned of.

use std::sync::{Arc, Mutex};

use spindle::cdr::{RawMessage, raw_codec};
use spindle::msgs::std_msgs::Bool;
use tracing::span::{Attributes, Id, Record};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

/// Collects the messages of one thread's warnings.
#[derive(Clone, Default)]
pub(super) struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    pub(super) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl tracing::Subscriber for Warnings {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        *metadata.level() == tracing::Level::WARN
    }

    fn event(&self, event: &tracing::Event<'_>) {
        event.record(&mut |_: &tracing::field::Field, text: &dyn std::fmt::Debug| {
            self.0.lock().unwrap().push(format!("{text:?}"))
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn a_counter_warns_at_once_and_then_once_a_minute_with_its_total() {
    let (net, warnings) = (Net::apart(1), Warnings::default());
    let _guard = tracing::subscriber::set_default(warnings.clone());
    let reader = net.far.reader::<Bool>("lit", Qos::reliable()).unwrap();
    let writer = net.far.writer_with_codec("lit", Qos::reliable(), raw_codec("std_msgs/msg/Bool", None)).unwrap();
    let total_warned_of = |pause| {
        net.sim.run_for(pause).unwrap();
        writer.write(&RawMessage(vec![0, 1, 0, 0, 7, 0, 0, 0])).unwrap();
        assert!(reader.take_next().is_none());
        warnings.take().pop().map(|warning| warning.rsplit_once('(').unwrap().1.to_owned())
    };
    let pauses = [millis(0), millis(0), MINUTE - millis(1), millis(1), millis(0), 10 * MINUTE, millis(0)];
    assert_eq!(
        pauses.map(total_warned_of).each_ref().map(Option::as_deref),
        [Some("1 so far)"), None, None, Some("4 so far)"), None, Some("6 so far)"), None]
    );
}

#[test]
fn distinct_faults_get_100_warnings_at_once_and_earn_one_more_a_minute() {
    let (net, warnings) = (Net::apart(1), Warnings::default());
    let _guard = tracing::subscriber::set_default(warnings.clone());
    let _reader = net.reader(Qos::reliable());
    let warnings_for_110_mismatches = |minutes| {
        net.sim.run_for(MINUTE * minutes).unwrap();
        (0..110).for_each(|_| drop(net.far.writer::<Track>("tracks", Qos::best_effort()).unwrap()));
        warnings.take().len()
    };
    assert_eq!([0, 0, 3, 105].map(warnings_for_110_mismatches), [100, 0, 3, 100]);
    assert_eq!(net.far.statistics().incompatible_pairs, 440);
}
