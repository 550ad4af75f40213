use super::*;
use crate::rtps::wire::{ByteOrder, Emitter, Fragments, Gap, Heartbeat, NumberSet};
use crate::rtps::{Change, EntityId};

/// A matched pair, and the means to send the reader forged submessages in the writer's name.
struct Forger {
    writer: Writer<Blob>,
    reader: Reader<Blob>,
    pair: Pair,
}

impl Forger {
    fn new() -> Self {
        let pair = Pair::new(1);
        let (writer, reader) = pair.matched(Qos::reliable(), Qos::reliable().keep_all());
        Self { writer, reader, pair }
    }

    fn send(&self, fill: impl FnOnce(&mut Emitter<'_>, EntityId)) {
        let mut bytes = Vec::new();
        let mut out = Emitter::new(&mut bytes, ByteOrder::Big);
        out.header(self.writer.guid().prefix);
        fill(&mut out, self.writer.guid().entity);
        inject(&self.pair.sim, self.pair.near_host.address(), &self.pair.far_host, &bytes);
    }

    fn send_fragment(&self, sequence: i64, sample_size: usize, number: u32) {
        self.send(|out, writer| {
            let change = Change { sequence, ..Change::default() };
            out.fragment_head(EntityId::UNKNOWN, writer, &change, Fragments { sample_size, fragment_size: 64 }, number);
            out.bytes(&[0; 64]);
        });
    }

    /// Sends a DATA with `parameters` as its inline QoS, whose sample has its sequence number.
    fn send_with_parameters(&self, sequence: u32, parameters: &[(u16, &[u8])]) {
        self.send(|out, writer| {
            // With a length of zero, it runs to the end of the datagram.
            out.bytes(&[0x15, 0x06, 0, 0]).u16(0).u16(16).entity(EntityId::UNKNOWN).entity(writer);
            out.sequence(sequence.into());
            parameters.iter().for_each(|&(id, value)| _ = out.parameter(id, |out| out.bytes(value)));
            out.u16(1).u16(0).bytes(&[0; 4]).u32(sequence).u32(0);
        });
    }

    fn malformed(&self) -> u64 {
        self.pair.far.statistics().malformed
    }

    /// Shows that another writer of the same peer is still served.
    fn assert_still_serves(&self) {
        let other = self.pair.near.writer("topic", Qos::reliable()).unwrap();
        other.wait_for_readers(1, PATIENCE).unwrap();
        other.write(&blob(7, 100_000)).unwrap();
        other.wait_for_acknowledgments(PATIENCE).unwrap();
        assert_eq!(numbers(&self.reader), [7]);
    }
}

#[test]
fn a_malformed_datagram_is_dropped_and_counted() {
    let forger = Forger::new();
    for bytes in [&b""[..], b"R", b"RTPS\x02\x05", b"RTPS\x09\x00 a future version"] {
        inject(&forger.pair.sim, forger.pair.near_host.address(), &forger.pair.far_host, bytes);
    }
    forger.send(|out, writer| {
        out.data_head(EntityId::UNKNOWN, writer, &Change { sequence: 1, ..Change::default() }, 400)
    });
    assert_eq!(forger.malformed(), 5);
    forger.assert_still_serves();
}

#[test]
fn a_sample_that_claims_billions_of_elements_is_refused_alone() {
    let forger = Forger::new();
    forger.send(|out, writer| {
        out.data_head(EntityId::UNKNOWN, writer, &Change { sequence: 1, ..Change::default() }, 12);
        out.bytes(&[0, 1, 0, 0]).u32(1).u32(u32::MAX);
    });
    forger.assert_still_serves();
    assert_eq!(forger.reader.losses().undecodable, 1);
}

#[test]
fn unknown_vendor_specific_and_security_submessages_are_skipped() {
    let forger = Forger::new();
    let known = [0x06, 0x07, 0x08, 0x09, 0x0c, 0x0d, 0x0e, 0x0f, 0x12, 0x13, 0x15, 0x16];
    forger.send(|out, writer| {
        for id in (0..=u8::MAX).filter(|id| !known.contains(id)) {
            out.bytes(&[id, 0xfe]).u16(8).bytes(&[0x15; 8]);
        }
        out.data_head(EntityId::UNKNOWN, writer, &Change { sequence: 1, ..Change::default() }, 12);
        out.bytes(&[0; 4]).u32(1).u32(0);
    });
    assert_eq!((numbers(&forger.reader), forger.malformed()), (vec![1], 0));
}

#[test]
fn an_unknown_parameter_is_skipped_unless_it_must_be_understood() {
    let forger = Forger::new();
    for (sequence, id) in (1..).zip([0x0777, 0x4777, 0x8777, 0xc777, 0x0000]) {
        forger.send_with_parameters(sequence, &[(id, &[9; 12])]);
    }
    assert_eq!((numbers(&forger.reader), forger.malformed()), (vec![1, 3, 5], 2));
}

#[test]
fn a_built_in_topic_in_an_unexpected_encoding_is_refused_alone() {
    let forger = Forger::new();
    // Plain CDR, XCDR2's parameter list, XML, and a payload with no header.
    let payloads = [&[0, 1, 0, 0, 1, 0, 0, 0][..], &[0, 0x0b, 0, 0, 1, 0, 0, 0], &[0, 4, 0, 0], &[]];
    for (sequence, payload) in (1..).zip(payloads) {
        forger.send(|out, _| {
            for writer in [EntityId::SPDP_WRITER, EntityId::SUBSCRIPTIONS_WRITER, EntityId::LIVELINESS_WRITER] {
                out.data_head(EntityId::UNKNOWN, writer, &Change { sequence, ..Change::default() }, payload.len());
                out.bytes(payload);
            }
        });
    }
    assert_eq!(forger.malformed(), 12);
    forger.assert_still_serves();
}

#[test]
fn a_directed_write_reaches_only_the_readers_that_it_names() {
    let (forger, directed_write) = (Forger::new(), 0x0057);
    let (ours, another) = (forger.reader.guid().to_bytes(), [7; 16]);
    forger.send_with_parameters(1, &[(directed_write, &another)]);
    forger.send_with_parameters(2, &[(directed_write, &ours), (directed_write, &another)]);
    forger.send_with_parameters(3, &[]);
    assert_eq!((numbers(&forger.reader), forger.reader.losses().lost), (vec![2, 3], 0));
}

#[test]
fn enormous_ranges_cost_no_more_than_small_ones() {
    let forger = Forger::new();
    let (reader, far_away) = (EntityId::UNKNOWN, 1 << 61);
    forger.send(|out, writer| {
        Heartbeat { reader, writer, first: 1, last: far_away, count: 100, is_final: false, liveliness: false }
            .emit(out);
        Gap { reader, writer, start: 5, further: NumberSet::new(far_away / 2, [far_away / 2 + 255]) }.emit(out);
        Heartbeat { reader, writer, first: far_away, last: far_away, count: 101, is_final: false, liveliness: false }
            .emit(out);
    });
    assert_eq!(forger.malformed(), 0);
    forger.assert_still_serves();
}

#[test]
fn fragments_that_announce_gigabytes_or_change_size_are_refused() {
    let forger = Forger::new();
    forger.send_fragment(1, u32::MAX as usize, 1);
    forger.send_fragment(2, 1000, 1);
    forger.send_fragment(2, 2000, 2);
    assert_eq!((forger.malformed(), forger.reader.losses().lost), (2, 1));
    // Only what fits the peer's budget is begun.
    (3..1000).for_each(|sequence| forger.send_fragment(sequence, 200 << 20, 3_000_000));
    forger.assert_still_serves();
}

#[test]
fn damaged_copies_of_real_traffic_harm_no_other_peer() {
    let pair = Pair::new(2);
    let recorded = Arc::new(Mutex::new(Vec::new()));
    let (shared, near) = (recorded.clone(), pair.near_host.address());
    filter(&pair.sim, move |packet| {
        shared.lock().unwrap().extend((packet.from.ip() == near).then(|| packet.bytes.to_vec()));
        true
    });
    let (writer, _reader) = pair.matched(Qos::reliable(), Qos::reliable());
    let _others = (
        pair.far.writer::<Blob>("back", Qos::reliable()).unwrap(),
        pair.near.reader::<Blob>("back", Qos::reliable()).unwrap(),
    );
    [8, 3000].into_iter().for_each(|len| writer.write(&blob(1, len)).unwrap());
    pass(&pair.sim, 200 * MILLISECOND);
    filter(&pair.sim, |_| true);

    let (recorded, mut random) = (recorded.lock().unwrap(), fastrand::Rng::with_seed(3));
    for _ in 0..5000 {
        let mut bytes = random.choice(recorded.iter()).unwrap().clone();
        for _ in 0..random.usize(1..4) {
            let index = random.usize(20..bytes.len().min(300));
            bytes[index] = random.choice([0, 1, 0x7f, 0xff, random.clone().u8(..)]).unwrap();
        }
        inject(&pair.sim, near, &pair.far_host, &bytes);
    }
    assert!(pair.far.statistics().malformed > 0);
    let good = pair.sim.host("third").participant(Config::default()).unwrap().writer("fresh", Qos::reliable()).unwrap();
    let reader = pair.far.reader("fresh", Qos::reliable()).unwrap();
    good.wait_for_readers(1, PATIENCE).unwrap();
    good.write(&blob(5, 8)).unwrap();
    good.wait_for_acknowledgments(PATIENCE).unwrap();
    assert_eq!(numbers(&reader), [5]);
}
