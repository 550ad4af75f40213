//! One member's writers and readers, with what each has written, is owed and has received.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use spindle::dds::{EndpointInfo, Guid, Reader, Writer};
use spindle::prelude::*;
use spindle::qos::{Durability, History, Reliability};
use spindle::{Error, message};

message! {
    pub struct Parcel {
        #[cdr(key)]
        pub key: u8,
        pub writer: u32,
        pub number: u32,
        pub len: u32,
        pub bytes: Vec<u8>,
    }
}

fn parcel(writer: u32, number: u32, len: u32) -> Parcel {
    let mut bytes = vec![0; len as usize];
    Rng::with_seed(u64::from(writer) << 32 | u64::from(number)).fill(&mut bytes);
    Parcel { key: (number % 3) as u8, writer, number, len, bytes }
}

struct Sender {
    writer: Writer<Parcel>,
    id: u32,
    written: u32,
    /// For each reader, the first number written after the writer said that they had matched.
    promised: BTreeMap<Guid, u32>,
    /// Whether its last sample was written in calm, and so reaches even a best-effort reader.
    wrote_in_calm: bool,
}

impl Sender {
    fn write(&mut self, len: u32) -> spindle::Result<()> {
        for reader in self.writer.matched_readers() {
            self.promised.entry(reader.guid).or_insert(self.written);
        }
        self.writer.write(&parcel(self.id, self.written, len))?;
        self.written += 1;
        Ok(())
    }

    /// The numbers that must reach `reader`.
    fn owed_to(&self, reader: &EndpointInfo) -> std::ops::Range<u32> {
        let (offered, requested) = (&self.writer.info().qos, &reader.qos);
        let newest = self.written.saturating_sub(1);
        let first = match self.promised.get(&reader.guid) {
            _ if requested.history != History::KeepAll => self.written,
            _ if self.wrote_in_calm => newest,
            _ if requested.reliability == Reliability::BestEffort => self.written,
            _ if requested.durability == Durability::TransientLocal => 0,
            promised => promised.copied().unwrap_or(self.written),
        };
        (if offered.history == History::KeepAll { first } else { first.max(newest) })..self.written
    }
}

struct Receiver {
    reader: Reader<Parcel>,
    /// The numbers from each writer, in the order of their arrival.
    received: BTreeMap<u32, Vec<u32>>,
}

#[derive(Default)]
pub struct Topics {
    senders: Vec<Sender>,
    receivers: Vec<Receiver>,
}

fn topic_and_qos(random: &mut Rng) -> (&'static str, Qos) {
    let qos = if random.u32(..6) == 0 { Qos::best_effort() } else { Qos::reliable() };
    let qos = if random.u32(..3) == 0 { qos.keep_last(random.usize(1..8)) } else { qos.keep_all() };
    let qos = if random.u32(..3) == 0 { qos.transient_local() } else { qos };
    (if random.u32(..5) == 0 { "quiet" } else { "busy" }, qos.max_blocking_time(Duration::from_millis(100)))
}

impl Topics {
    pub fn add_writer(&mut self, participant: &Participant, id: u32, random: &mut Rng) -> spindle::Result<()> {
        let (topic, mut qos) = topic_and_qos(random);
        // A small history makes writes wait, and time out.
        if (qos.history, qos.durability) == (History::KeepAll, Durability::Volatile) && random.bool() {
            qos = qos.max_samples(random.usize(1..20));
        }
        let writer = participant.writer(topic, qos)?;
        self.senders.push(Sender { writer, id, written: 0, promised: BTreeMap::new(), wrote_in_calm: false });
        Ok(())
    }

    pub fn add_reader(&mut self, participant: &Participant, random: &mut Rng) -> spindle::Result<()> {
        let (topic, qos) = topic_and_qos(random);
        self.receivers.push(Receiver { reader: participant.reader(topic, qos)?, received: BTreeMap::new() });
        Ok(())
    }

    pub fn remove_one(&mut self, random: &mut Rng) {
        match random.choice(0..self.senders.len() + self.receivers.len()) {
            Some(index) if index < self.senders.len() => drop(self.senders.remove(index)),
            Some(index) => drop(self.receivers.remove(index - self.senders.len())),
            None => {}
        }
    }

    pub fn write_some(&mut self, random: &mut Rng) -> spindle::Result<()> {
        let Some(index) = random.choice(0..self.senders.len()) else { return Ok(()) };
        let (most, longest) = match random.u32(..50) {
            0 => (1, 80_000),
            1 => (300, 8),
            2..10 => (4, 5000),
            _ => (10, 100),
        };
        match (0..random.u32(1..=most)).try_for_each(|_| self.senders[index].write(random.u32(..longest))) {
            Err(Error::Timeout { .. }) => Ok(()),
            outcome => outcome,
        }
    }

    pub fn write_afresh(&mut self) -> spindle::Result<()> {
        self.senders.iter_mut().try_for_each(|sender| {
            sender.writer.wait_for_acknowledgments(super::RECOVERY)?;
            sender.wrote_in_calm = true;
            sender.write(2000)
        })
    }

    /// Checks that each sample is intact, and comes once and in order.
    pub fn take_all(&mut self, may_lose_matches: bool) {
        for Receiver { reader, received } in &mut self.receivers {
            for sample in std::iter::from_fn(|| reader.take_next()).filter(|sample| sample.info.valid_data) {
                let Parcel { writer, number, len, .. } = sample.data;
                assert!(sample.data == parcel(writer, number, len), "damaged: sample {number} of writer {writer}");
                let numbers = received.entry(writer).or_default();
                // A durable reader gets the history with each match, a second one with the same writer included.
                if may_lose_matches && reader.info().qos.durability == Durability::TransientLocal {
                    numbers.retain(|&earlier| earlier < number);
                }
                assert!(
                    numbers.last() < Some(&number),
                    "repeated or out of order: sample {number} of writer {writer} follows {:?} at {}",
                    numbers.last(),
                    describe(reader.info())
                );
                numbers.push(number);
            }
            assert_eq!(reader.losses().undecodable, 0);
        }
    }

    pub fn assert_nothing_is_unacknowledged(&self) -> spindle::Result<()> {
        self.senders.iter().try_for_each(|sender| sender.writer.wait_for_acknowledgments(Duration::ZERO))
    }
}

fn describe(endpoint: &EndpointInfo) -> String {
    let Qos { reliability, durability, history, .. } = &endpoint.qos;
    format!("{} ({reliability:?}, {durability:?}, {history:?})", endpoint.guid)
}

/// The rule, stated apart from the library's.
fn belong_together(writer: &EndpointInfo, reader: &EndpointInfo) -> bool {
    let (offered, requested) = (&writer.qos, &reader.qos);
    writer.topic == reader.topic
        && (offered.reliability == Reliability::Reliable || requested.reliability == Reliability::BestEffort)
        && (offered.durability == Durability::TransientLocal || requested.durability == Durability::Volatile)
}

fn pairs<'a>(all: &'a [&Topics]) -> impl Iterator<Item = (&'a Sender, &'a Receiver)> {
    let receivers = || all.iter().flat_map(|topics| &topics.receivers);
    let pairs = all.iter().flat_map(|topics| &topics.senders).flat_map(move |it| receivers().map(move |to| (it, to)));
    pairs.filter(|(sender, receiver)| belong_together(sender.writer.info(), receiver.reader.info()))
}

pub fn flaw_in_matching(all: &[&Topics]) -> Option<String> {
    let expected: BTreeSet<_> = pairs(all).map(|(from, to)| (from.writer.guid(), to.reader.guid())).collect();
    let (mut by_writers, mut by_readers) = (BTreeSet::new(), BTreeSet::new());
    for Sender { writer, .. } in all.iter().flat_map(|topics| &topics.senders) {
        by_writers.extend(writer.matched_readers().iter().map(|reader| (writer.guid(), reader.guid)));
    }
    for Receiver { reader, .. } in all.iter().flat_map(|topics| &topics.receivers) {
        by_readers.extend(reader.matched_writers().iter().map(|writer| (writer.guid, reader.guid())));
    }
    [("writers", by_writers), ("readers", by_readers)].into_iter().find_map(|(side, pairs)| {
        let (pair, is_due) = pairs.symmetric_difference(&expected).next().map(|it| (it, expected.contains(it)))?;
        Some(format!("matches differ: the {side} {} {pair:?}", if is_due { "lack" } else { "still have" }))
    })
}

pub fn flaw_in_delivery(all: &[&Topics]) -> Option<String> {
    pairs(all).find_map(|(sender, Receiver { reader, received })| {
        let received = received.get(&sender.id).map_or(&[][..], Vec::as_slice);
        let missing = sender.owed_to(reader.info()).find(|number| received.binary_search(number).is_err())?;
        let (from, to, count) = (describe(sender.writer.info()), describe(reader.info()), sender.written);
        Some(format!("never delivered: sample {missing} of the {count} from {from} to {to}"))
    })
}
