//! Prints the shapes that arrive.

use spindle::dds::{InstanceState, KeyHash, Participant, Reader, Sample, Selection, Status, StatusMask};
use spindle::executor::Executor;

use crate::filter::Filter;
use crate::options::Options;
use crate::{Result, Shape, listen, repeat};

pub fn run(options: &Options, participant: &Participant, executor: &Executor) -> Result {
    let subscriber = participant.subscriber(options.qos())?;
    let mut readers = Vec::new();
    // No coherent set is let in before all the readers exist.
    let access = subscriber.begin_access();
    for topic in options.topics() {
        println!("Create reader for topic: {topic}");
        let reader = match options.cft.clone().or(options.color.clone().map(Filter::of_color)) {
            Some(filter) => subscriber.filtered_reader(&topic, options.qos(), move |shape| filter.passes(shape))?,
            None => subscriber.reader(&topic, options.qos())?,
        };
        listen(executor, reader.status_condition(StatusMask::ALL.without(Status::DataAvailable)), &topic, false);
        readers.push(reader);
    }
    drop(access);

    repeat(executor, options, options.read_period, |iteration| {
        if options.coherent {
            println!("Reading coherent sets, iteration {iteration}");
        }
        if options.ordered {
            println!("Reading with ordered access, iteration {iteration}");
        }
        let access = subscriber.begin_access();
        let samples: Vec<_> = readers.iter().map(|reader| collect(options, reader)).collect();
        drop(access);
        for (reader, samples) in readers.iter().zip(samples) {
            samples.iter().for_each(|sample| print(&reader.info().topic, sample));
        }
        Ok(())
    })
}

fn collect(options: &Options, reader: &Reader<Shape>) -> Vec<Sample<Shape>> {
    let get = |selection: Selection<'_, Shape>| -> Vec<_> {
        if options.read { selection.read().collect() } else { selection.take().collect() }
    };
    if options.take_read {
        return get(reader.select());
    }
    let mut previous: Option<KeyHash> = None;
    let next_instance = || {
        let samples = get(reader.select().next_instance(previous));
        previous = Some(samples.first()?.info.instance);
        Some(samples)
    };
    std::iter::from_fn(next_instance).flatten().collect()
}

fn print(topic: &str, Sample { data, info, .. }: &Sample<Shape>) {
    if info.valid_data {
        println!("{topic:<10} {data}");
    } else {
        let state = if info.instance_state == InstanceState::Disposed { "DISPOSED" } else { "NO_WRITERS" };
        println!("{topic:<10} {:<10} NOT_ALIVE_{state}_INSTANCE_STATE", data.color.escape_debug().to_string());
    }
}
