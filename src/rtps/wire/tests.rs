use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cdr::KeyHash;
use crate::payload::Payload;
use crate::qos::{AccessScope, Liveliness, Policy, Qos};
use crate::rtps::discovery::{EndpointInfo, ParticipantInfo};
use crate::rtps::{Change, ChangeKind, EntityId, Extras, Guid, GuidPrefix, SampleIdentity};
use crate::time::Timestamp;

const READER: EntityId = EntityId::reader(1, false);
const WRITER: EntityId = EntityId::writer(2, false);
const HEARTBEAT: Heartbeat =
    Heartbeat { reader: READER, writer: WRITER, first: 1, last: 9, count: 1, is_final: true, liveliness: false };

fn datagram(order: ByteOrder, fill: impl FnOnce(&mut Emitter<'_>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut out = Emitter::new(&mut bytes, order);
    out.header(GuidPrefix([7; 12]));
    fill(&mut out);
    bytes
}

/// A datagram with one submessage, whose body is `words` after the reader and writer.
fn control(id: u8, words: &[u32]) -> Vec<u8> {
    datagram(ByteOrder::Little, |out| {
        out.submessage(id, 0, 0, |out| {
            _ = words.iter().fold(out.entity(READER).entity(WRITER), |out, &word| out.u32(word))
        });
    })
}

fn fragment(first: u32, count: u16, fragment_size: u16, sample_size: u32, len: usize) -> Vec<u8> {
    datagram(ByteOrder::Little, |out| {
        out.submessage(id::DATA_FRAG, 0, 0, |out| {
            out.u16(0).u16(28).entity(READER).entity(WRITER).sequence(1);
            out.u32(first).u16(count).u16(fragment_size).u32(sample_size).bytes(&vec![1; len]);
        });
    })
}

fn parse(datagram: &[u8]) -> Result<Vec<(Interpreter, Submessage<'_>)>, Malformed> {
    let mut message = Interpreter::new(datagram)?;
    std::iter::from_fn(|| message.next(datagram).transpose().map(|next| Ok((message, next?)))).collect()
}

fn submessages(datagram: &[u8]) -> Vec<Submessage<'_>> {
    parse(datagram).unwrap().into_iter().map(|(_, submessage)| submessage).collect()
}

fn order() -> impl Strategy<Value = ByteOrder> {
    prop_oneof![Just(ByteOrder::Big), Just(ByteOrder::Little)]
}

fn number_set(bases: std::ops::Range<i64>) -> impl Strategy<Value = NumberSet> {
    (bases, prop::collection::vec(0..NumberSet::SPAN, 0..40))
        .prop_map(|(base, offsets)| NumberSet::new(base, offsets.iter().map(|it| base + it)))
}

prop_compose! {
    fn change()(
        sequence in 1..1_i64 << 40,
        kind in prop::sample::select(vec![ChangeKind::Alive, ChangeKind::Disposed, ChangeKind::Unregistered, ChangeKind::DisposedAndUnregistered]),
        nanos in prop::option::of(0..4_000_000_000_000_000_000_i64),
        key_hash in any::<Option<[u8; 16]>>(),
        related in any::<Option<([u8; 16], i64)>>(),
        words in prop::collection::vec(any::<[u8; 4]>(), 1..40),
        key_only: bool,
    ) -> Change {
        let related = related.map(|(guid, sequence)| SampleIdentity { guid: Guid::from_bytes(guid), sequence });
        let extras = related.map(|related| {
            let mut extras = Box::<Extras>::default();
            extras.related = Some(related);
            extras
        });
        let (source_time, key_hash) = (nanos.map(Timestamp::from_nanos), key_hash.map(KeyHash));
        Change { sequence, kind, source_time, key_hash, payload: Payload::copy_of(&words.concat()), key_only, extras }
    }
}

fn with_change(order: ByteOrder, change: &Change) -> Vec<u8> {
    datagram(order, |out| {
        out.source_time(change.source_time);
        out.data_head(READER, WRITER, change, change.payload.len());
        out.bytes(&change.payload);
        HEARTBEAT.emit(out);
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(25), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn control_submessages_survive_in_both_byte_orders(
        order in order(), sequences in number_set(1..1 << 50), fragments in number_set(1..1 << 31), count: u32, flag: bool,
    ) {
        let (reader, writer, base) = (READER, WRITER, sequences.base());
        let heartbeat = Heartbeat { reader, writer, first: base, last: base + fragments.base() - 2, count, is_final: flag, liveliness: !flag };
        let acknack = AckNack { reader, writer, missing: sequences, count, is_final: flag, echo: flag.then_some(!count), continues: flag && count.is_multiple_of(2) };
        let nack_frag = NackFrag { reader, writer, sequence: base, missing: fragments, count };
        let gap = Gap { reader, writer, start: base / 2 + 1, further: sequences };
        let bytes = datagram(order, |out| {
            heartbeat.emit(out);
            acknack.emit(out);
            nack_frag.emit(out);
            gap.emit(out);
        });
        let expected = [Submessage::Heartbeat(heartbeat), Submessage::AckNack(acknack), Submessage::NackFrag(nack_frag), Submessage::Gap(gap)];
        prop_assert_eq!(submessages(&bytes), expected);
    }

    #[test]
    fn a_change_survives_in_both_byte_orders(order in order(), change in change()) {
        let bytes = with_change(order, &change);
        let [(message, Submessage::Data(data)), (_, after)] = parse(&bytes).unwrap()[..] else { panic!("not a DATA and one more") };
        prop_assert_eq!((data.to_change(message.timestamp).unwrap(), after), (change.clone(), Submessage::Heartbeat(HEARTBEAT)));
        prop_assert!(bytes.len() <= HEADER_LEN + Emitter::TIME_LEN + Emitter::head_room(&change) + change.payload.len() + Heartbeat::LEN);
    }

    #[test]
    fn fragments_cover_their_sample_exactly(order in order(), change in change(), fragment_size in 1..50_usize) {
        let fragments = Fragments { sample_size: change.payload.len(), fragment_size };
        let bytes = datagram(order, |out| for number in 1..=fragments.count() {
            out.fragment_head(READER, WRITER, &change, fragments, number);
            out.bytes(&change.payload[fragments.bytes_of(number)]).pad_after(fragments.bytes_of(number).len());
        });
        let mut joined = Vec::<u8>::new();
        for submessage in submessages(&bytes) {
            let Submessage::DataFrag(frag) = submessage else { panic!("not a fragment") };
            prop_assert_eq!(frag.offset, joined.len());
            joined.extend(frag.data.payload);
        }
        prop_assert_eq!(joined, &*change.payload);
    }

    #[test]
    fn a_damaged_datagram_never_yields_more_than_it_holds(
        order in order(), change in change(), cut in 0..400_usize, damage in prop::collection::vec((0..400_usize, any::<u8>()), 0..6),
    ) {
        let mut bytes = with_change(order, &change);
        for (index, byte) in damage {
            let len = bytes.len();
            bytes[index % len] = byte;
        }
        bytes.truncate(cut);
        for (_, submessage) in parse(&bytes).unwrap_or_default() {
            if let Submessage::Data(data) = submessage && let Ok(change) = data.to_change(None) {
                prop_assert!(change.payload.len() < bytes.len());
            }
        }
    }

    #[test]
    fn an_endpoints_announcement_survives(nanos in 1..1_u64 << 60, name in "\\PC{1,20}", data: Vec<u8>, strength: i32) {
        let duration = Duration::from_nanos(nanos);
        let qos = Qos::dds_writer_default().transient_local().keep_all().deadline(duration).lifespan(duration).latency_budget(duration);
        let qos = qos.liveliness(Liveliness::ManualByTopic, duration).exclusive(strength).ordered(AccessScope::Group);
        let qos = qos.partition(&name).partition("").user_data(data.clone()).group_data(data);
        let info = EndpointInfo::new(GuidPrefix([3; 12]).with(WRITER), name.clone(), name, qos);
        prop_assert_eq!(EndpointInfo::parse(&info.to_payload(), VendorId::UNKNOWN), Ok(info));
    }
}

#[test]
fn lengths_that_contradict_the_datagram_are_refused() {
    let valid =
        with_change(ByteOrder::Little, &Change { sequence: 1, kind: ChangeKind::Disposed, ..Change::default() });
    // After the header and an empty INFO_TS: the DATA's length, its offset to the inline QoS, and the first parameter's length.
    let (length, qos_offset, parameter_length, sentinel) = (26, 30, 50, 56);
    assert_eq!(submessages(&valid).len(), 2);
    for (at, value) in
        [(length, 4000_u16), (length, 8), (qos_offset, 12), (qos_offset, 4000), (parameter_length, 4000), (sentinel, 0)]
    {
        let mut bytes = valid.clone();
        bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
        assert!(parse(&bytes).is_err(), "{value} at {at}");
    }
    for cut in [0, 3, HEADER_LEN - 1, HEADER_LEN + 2, valid.len() - 1] {
        assert!(parse(&valid[..cut]).is_err(), "cut at {cut}");
    }
}

#[test]
fn legal_oddities_pass() {
    let mut bytes = datagram(ByteOrder::Big, |out| {
        out.submessage(id::PAD, 0, 0, |_| {});
        out.source_time(None);
        out.submessage(0x80, 0, 0, |out| _ = out.bytes(&[9; 52]));
        out.submessage(id::INFO_REPLY, 0, 0, |out| _ = out.u32(1).locator(([127, 0, 0, 1], 9).into()));
        out.submessage(id::INFO_REPLY_IP4, 0, 0, |out| _ = out.u32(1).u32(9));
        out.submessage(id::INFO_SRC, 0, 0, |out| _ = out.u32(0).bytes(&[2, 1, 1, 16]).bytes(&[5; 12]));
        out.destination(GuidPrefix([6; 12]));
        out.submessage(id::HEARTBEAT_FRAG, 0, 0, |out| _ = out.entity(READER).entity(WRITER).sequence(4).u32(3).u32(1));
    });
    let last = bytes.len();
    HEARTBEAT.emit(&mut Emitter::new(&mut bytes, ByteOrder::Little));
    bytes[last + 2..last + 4].fill(0);
    let [(message, first), (_, second)] = parse(&bytes).unwrap()[..] else { panic!("not two submessages") };
    assert_eq!(
        first,
        Submessage::HeartbeatFrag(HeartbeatFrag { reader: READER, writer: WRITER, sequence: 4, last_fragment: 3 })
    );
    assert_eq!(second, Submessage::Heartbeat(HEARTBEAT));
    assert_eq!(
        (message.source, message.vendor, message.destination),
        (GuidPrefix([5; 12]), VendorId::CYCLONE, GuidPrefix([6; 12]))
    );
}

#[test]
fn invalid_ranges_bitmaps_and_fragments_are_refused() {
    let refused = [
        control(id::HEARTBEAT, &[0, 9, 0, 7, 1]),
        control(id::HEARTBEAT, &[0, 1, 0x7fff_ffff, u32::MAX, 1]),
        control(id::GAP, &[0, 9, 0, 0, 0]),
        control(id::GAP, &[u32::MAX, 0, 0, 8, 0]),
        control(id::ACKNACK, &[0, 1, 257, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]),
        control(id::NACK_FRAG, &[0, 1, 0, 0, 1]),
        fragment(0, 1, 8, 16, 8),
        fragment(1, 0, 8, 16, 8),
        fragment(1, 1, 0, 16, 8),
        fragment(3, 1, 8, 16, 8),
        fragment(u32::MAX, 2, 1, u32::MAX, 8),
        fragment(1, 2, 8, 16, 12),
    ];
    for (index, bytes) in refused.iter().enumerate() {
        assert!(parse(bytes).is_err(), "case {index}");
    }
    let several_with_a_short_last = fragment(2, 2, 8, 19, 11);
    assert!(
        matches!(submessages(&several_with_a_short_last)[..], [Submessage::DataFrag(frag)] if (frag.offset, frag.data.payload.len()) == (8, 11))
    );
}

#[test]
fn false_counts_in_discovery_data_are_refused() {
    let (participant_guid, endpoint_guid) = (0x0050, 0x005a);
    let with = |guid_parameter, id, count| {
        ParameterList::to_payload(|out| {
            out.parameter(guid_parameter, |out| out.guid(GuidPrefix([1; 12]).with(WRITER)));
            out.parameter(0x0005, |out| out.string("topic")).parameter(0x0007, |out| out.string("type"));
            out.parameter(id, |out| out.u32(count));
        })
    };
    let (user_data, properties, partitions, representations) = (0x002c, 0x0059, 0x0029, 0x0073);
    for count in [0, 1 << 30, u32::MAX] {
        for id in [user_data, properties] {
            assert_eq!(
                ParticipantInfo::parse(&with(participant_guid, id, count), VendorId::UNKNOWN).is_ok(),
                count == 0
            );
        }
        for id in [user_data, partitions, representations] {
            assert_eq!(EndpointInfo::parse(&with(endpoint_guid, id, count), VendorId::UNKNOWN).is_ok(), count == 0);
        }
    }
    let is_accepted = |id| EndpointInfo::parse(&with(endpoint_guid, id, 0), VendorId::UNKNOWN).is_ok();
    assert_eq!(
        [0x0777, 0x8777, 0x4777, 0xc777].map(is_accepted),
        [true, true, false, false],
        "only a must-understand id refuses"
    );
}

#[test]
fn a_gap_whose_base_is_below_its_start_has_only_its_members() {
    let expected = Gap { reader: READER, writer: WRITER, start: 7, further: NumberSet::new(7, [8]) };
    assert_eq!(submessages(&control(id::GAP, &[0, 9, 0, 7, 2, 1 << 30])), [Submessage::Gap(expected)]);
}

#[test]
fn a_writer_uses_the_first_representation_that_it_lists_even_if_we_do_not_know_it() {
    let (xml, xcdr1) = (1, 0);
    let announced = |entity| {
        let payload = ParameterList::to_payload(|out| {
            out.parameter(0x005a, |out| out.guid(GuidPrefix([1; 12]).with(entity)));
            out.parameter(0x0005, |out| out.string("topic")).parameter(0x0007, |out| out.string("type"));
            out.parameter(0x0073, |out| out.u32(2).u16(xml).u16(xcdr1));
        });
        EndpointInfo::parse(&payload, VendorId::UNKNOWN).unwrap().qos
    };
    assert_eq!(announced(WRITER).mismatches(&Qos::dds_reader_default())[0].policy, Policy::Representation);
    assert_eq!(Qos::dds_writer_default().mismatches(&announced(READER)), []);
}

#[test]
fn the_last_finite_time_and_duration_do_not_round_up_to_infinity() {
    let last_of = |seconds: u32| [seconds, u32::MAX].map(u32::to_be_bytes).concat();
    let duration = Cursor::new(&last_of(0x7fff_fffe), ByteOrder::Big).duration();
    assert_eq!(duration, Ok(Duration::new(0x7fff_fffe, 999_999_999)));
    let time = Cursor::new(&last_of(0xffff_fffe), ByteOrder::Big).timestamp();
    assert_eq!(time, Ok(Some(Timestamp::from_nanos(0xffff_ffff * 1_000_000_000 - 1))));
}
