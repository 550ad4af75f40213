//! Plain DDS on the simulated network. Most tests run twice: between two hosts, and within one participant.

mod conditions;
mod groups;
mod instances;
mod matching;
mod timing;
mod warnings;

use std::time::Duration;

use spindle::dds::{Config, Count, Event, Participant, Reader, Sample, Writer};
use spindle::qos::Qos;
use spindle::sim::{Link, Simulation};

const PATIENCE: Duration = Duration::from_secs(60);

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

spindle::message! {
    pub struct Track {
        #[cdr(key)]
        pub id: u32,
        pub value: u32,
    }
}

fn track(id: u32, value: u32) -> Track {
    Track { id, value }
}

/// Writers go in `near` and readers in `far`.
struct Net {
    near: Participant,
    far: Participant,
    sim: Simulation,
}

impl Net {
    fn apart(seed: u64) -> Self {
        let sim = Simulation::with_seed(seed);
        let [near, far] = ["near", "far"].map(|host| sim.host(host).participant(Config::default()).unwrap());
        Self { near, far, sim }
    }

    fn link(&self) -> Link {
        self.sim.link(&self.sim.host("near"), &self.sim.host("far"))
    }

    fn writer(&self, qos: Qos) -> Writer<Track> {
        let writer = self.near.writer("tracks", qos).unwrap();
        self.settle();
        writer
    }

    fn reader(&self, qos: Qos) -> Reader<Track> {
        let reader = self.far.reader("tracks", qos).unwrap();
        self.settle();
        reader
    }

    fn pair(&self, qos: Qos) -> (Writer<Track>, Reader<Track>) {
        let (reader, writer) = (self.reader(qos.clone()), self.writer(qos));
        assert_eq!(writer.matched_readers().len(), 1);
        (writer, reader)
    }

    /// Long enough for everything to arrive over a healthy link.
    fn settle(&self) {
        self.sim.run_for(millis(5)).unwrap();
    }

    fn write(&self, writer: &Writer<Track>, tracks: impl IntoIterator<Item = (u32, u32)>) {
        tracks.into_iter().for_each(|(id, value)| writer.write(&track(id, value)).unwrap());
        self.settle();
    }
}

fn near_and_far(test: impl Fn(&Net)) {
    test(&Net::apart(1));
    let sim = Simulation::with_seed(1);
    let near = sim.host("near").participant(Config::default()).unwrap();
    test(&Net { far: near.clone(), near, sim });
}

/// The values of the samples that have data.
fn values(samples: impl Iterator<Item = Sample<Track>>) -> Vec<u32> {
    samples.filter(|sample| sample.info.valid_data).map(|sample| sample.data.value).collect()
}

fn count_of(event: Option<Event>) -> Count {
    match event {
        None => Count::default(),
        Some(
            Event::Matched { count, .. }
            | Event::IncompatibleQos { count, .. }
            | Event::IncompatibleType { count, .. }
            | Event::DeadlineMissed { count, .. }
            | Event::LivelinessLost { count, .. }
            | Event::SampleLost { count, .. }
            | Event::SampleRejected { count, .. },
        ) => count,
        Some(other) => panic!("{other:?} has no count"),
    }
}
