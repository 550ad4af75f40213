use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Error;
use crate::cdr::{PayloadKind, codec_of};
use crate::rtps::Change;
use crate::rtps::writer::{Entry, Tailoring};

fn keep_all() -> Qos {
    Qos::reliable().keep_all().max_blocking_time(PATIENCE)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn keep_all_delivers_each_sample_once_and_in_order_through_any_faults(
        seed: u64,
        (loss, duplication, jitter_micros) in (0.0..0.4, 0.0..0.3, 0..5000_u64),
        window in 1..64_usize,
        sizes in prop::collection::vec(prop_oneof![4 => 0..100_usize, 2 => 1300..1500_usize, 1 => 0..40_000_usize], 1..80),
    ) {
        let pair = Pair::new(seed);
        pair.link().loss(loss).duplication(duplication).jitter(Duration::from_micros(jitter_micros));
        let (writer, reader) = pair.matched(keep_all().max_samples(window), keep_all());
        let written: Vec<_> = (0..).zip(sizes).map(|(number, len)| blob(number, len)).collect();
        written.iter().for_each(|sample| writer.write(sample).unwrap());
        writer.wait_for_acknowledgments(PATIENCE).unwrap();
        prop_assert!(reader.take().map(|sample| sample.data).eq(written));
        prop_assert_eq!((reader.losses().lost, pair.far.statistics().malformed), (0, 0));
    }

    #[test]
    fn keep_last_and_best_effort_keep_the_order_and_account_for_what_they_skip(seed: u64, reliable: bool, len in 0..4000_usize) {
        let pair = Pair::new(seed);
        let qos = if reliable { Qos::reliable() } else { Qos::best_effort() };
        let (writer, reader) = pair.matched(qos.clone().keep_last(2), qos.keep_all());
        for number in 0..60 {
            let faulty = f64::from((1..59).contains(&number));
            pair.link().loss(0.3 * faulty).duplication(0.2).jitter(MILLISECOND.mul_f64(faulty));
            writer.write(&blob(number, len)).unwrap();
            pass(&pair.sim, MILLISECOND / 3);
        }
        writer.wait_for_acknowledgments(PATIENCE).unwrap();
        let received = numbers(&reader);
        prop_assert!(received.is_sorted_by(|a, b| a < b) && received.last() == Some(&59));
        prop_assert_eq!(received.len() as u64 + reader.losses().lost, 60);
    }
}

#[test]
fn only_the_lost_fragments_of_a_large_sample_are_sent_again() {
    let pair = Pair::new(1);
    let (writer, reader) = pair.matched(keep_all(), keep_all());
    let traffic = count_traffic(&pair.sim);
    pair.link().loss(0.1);
    let sample = blob(1, 4 << 20);
    writer.write(&sample).unwrap();
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    assert!(reader.take_next().unwrap().data == sample);
    let fragments = (4 << 20) / 1356;
    assert!(traffic().data < fragments * 5 / 4 && traffic().largest <= 1472, "{:?}", traffic());
}

#[test]
fn a_frozen_reader_never_holds_up_a_keep_last_writer() {
    let pair = Pair::new(2);
    let (writer, _frozen) = pair.matched(Qos::reliable(), Qos::reliable());
    let healthy = pair.sim.host("third").participant(Config::default()).unwrap().reader("topic", keep_all()).unwrap();
    writer.wait_for_readers(2, PATIENCE).unwrap();
    pair.link().loss(1.0);
    let start = pair.sim.elapsed();
    (0..1000).for_each(|number| writer.write(&blob(number, 8)).unwrap());
    assert_eq!(pair.sim.elapsed(), start);
    pass(&pair.sim, MILLISECOND);
    assert_eq!(numbers(&healthy), Vec::from_iter(0..1000));

    assert!(matches!(writer.wait_for_acknowledgments(Duration::from_secs(1)), Err(Error::Timeout { .. })));
    writer.wait_for_acknowledgments(Config::default().lease).unwrap();
    assert_eq!(writer.matched_readers().len(), 1);
}

#[test]
fn a_full_keep_all_writer_blocks_for_its_limit_and_stays_usable() {
    let pair = Pair::new(3);
    let (writer, reader) = pair.matched(keep_all().max_samples(2).max_blocking_time(100 * MILLISECOND), keep_all());
    pair.link().loss(1.0);
    (0..2).for_each(|number| writer.write(&blob(number, 8)).unwrap());
    let start = pair.sim.elapsed();
    assert!(matches!(writer.write(&blob(99, 8)), Err(Error::Timeout { .. })));
    assert_eq!(pair.sim.elapsed() - start, 100 * MILLISECOND);
    pair.link().loss(0.0);
    pass(&pair.sim, Duration::from_secs(1));
    writer.write(&blob(2, 8)).unwrap();
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    assert_eq!(numbers(&reader), [0, 1, 2]);
}

#[test]
fn a_full_keep_all_reader_pushes_back_and_loses_nothing() {
    for is_local in [false, true] {
        let pair = Pair::new(4);
        let writer = pair.near.writer("topic", keep_all().max_samples(4).max_blocking_time(50 * MILLISECOND)).unwrap();
        let reader = if is_local { &pair.near } else { &pair.far }.reader("topic", keep_all().max_samples(3)).unwrap();
        writer.wait_for_readers(1, PATIENCE).unwrap();
        let (mut next, mut received) = (0, Vec::new());
        for _ in 0..5 {
            while writer.write(&blob(next, 8)).is_ok() {
                next += 1;
            }
            assert_eq!(next as usize - received.len(), 3 + 4);
            received.extend(
                std::iter::from_fn(|| reader.take_next()).map(|sample: crate::dds::Sample<Blob>| sample.data.number),
            );
        }
        assert_eq!(received, Vec::from_iter(0..next));
    }
}

#[test]
fn what_a_full_reader_has_received_outlives_the_writer() {
    let pair = Pair::new(5);
    let (writer, reader) = pair.matched(keep_all(), keep_all().max_samples(2));
    (0..6).for_each(|number| writer.write(&blob(number, 8)).unwrap());
    drop(writer);
    pass(&pair.sim, MILLISECOND);
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| reader.take_next()).map(|it| it.data.number)), [0, 1, 2, 3, 4, 5]);
    assert_eq!(reader.matched_writers(), []);
}

#[test]
fn a_program_that_writes_at_the_match_and_exits_loses_nothing() {
    for seed in 0..60 {
        let Pair { near, far, near_host, far_host, sim } = Pair::new(seed);
        sim.link(&near_host, &far_host).loss(0.3).jitter(MILLISECOND);
        let reader = far.reader("topic", Qos::reliable()).unwrap();
        let writer = near.writer("topic", Qos::reliable()).unwrap();
        writer.wait_for_readers(1, PATIENCE).unwrap();
        sim.link(&near_host, &far_host).loss(0.1);
        writer.write(&blob(1, 8)).unwrap();
        drop((writer, near));
        assert_eq!(numbers(&reader), [1], "seed {seed}");
        drop((reader, far));
    }
}

#[test]
fn a_best_effort_match_is_reported_only_once_the_reader_knows_the_writer() {
    let pair = Pair::new(6);
    let reader = pair.far.reader("topic", Qos::best_effort()).unwrap();
    pass(&pair.sim, Duration::from_secs(1));
    pair.link().loss(1.0);
    let writer = pair.near.writer("topic", Qos::best_effort()).unwrap();
    assert!(writer.wait_for_readers(1, Duration::from_secs(1)).is_err());
    pair.link().loss(0.0);
    writer.wait_for_readers(1, PATIENCE).unwrap();
    writer.write(&blob(1, 8)).unwrap();
    pass(&pair.sim, MILLISECOND);
    assert_eq!(numbers(&reader), [1]);
}

#[test]
fn a_late_best_effort_reader_gets_the_history_and_its_volatile_neighbour_does_not() {
    for seed in 0..20 {
        let pair = Pair::new(seed);
        pair.link().jitter(MILLISECOND);
        let writer = pair.near.writer("topic", Qos::latched()).unwrap();
        writer.write(&blob(1, 8)).unwrap();
        let readers = [Qos::best_effort(), Qos::best_effort().transient_local()]
            .map(|qos| pair.far.reader("topic", qos).unwrap());
        pass(&pair.sim, Duration::from_secs(1));
        assert_eq!(readers.each_ref().map(numbers), [vec![], vec![1]], "seed {seed}");
    }
}

#[test]
fn waiting_for_acknowledgment_takes_one_round_trip_and_closing_a_bounded_time() {
    let pair = Pair::new(7);
    let (writer, _reader) = pair.matched(Qos::reliable(), Qos::reliable());
    for number in 0..3 {
        writer.write(&blob(number, 8)).unwrap();
        writer.wait_for_acknowledgments(Duration::from_micros(101)).unwrap();
    }
    pair.link().loss(1.0);
    writer.write(&blob(3, 8)).unwrap();
    let start = pair.sim.elapsed();
    drop(writer);
    assert_eq!(pair.sim.elapsed() - start, 500 * MILLISECOND);
}

#[test]
fn a_reader_that_joins_a_depth_one_writer_late_neither_lags_nor_stalls() {
    for (reader_qos, retained) in [(keep_all(), vec![]), (keep_all().transient_local(), vec![8])] {
        let pair = Pair::new(8);
        let writer = pair.near.writer("topic", Qos::latched()).unwrap();
        (1..=8).for_each(|number| writer.write(&blob(number, 8)).unwrap());
        let reader = pair.far.reader("topic", reader_qos).unwrap();
        writer.wait_for_readers(1, PATIENCE).unwrap();
        pass(&pair.sim, MILLISECOND / 4);
        assert_eq!(numbers(&reader), retained);
        (9..=10).for_each(|number| writer.write(&blob(number, 8)).unwrap());
        pass(&pair.sim, Duration::from_micros(51));
        assert_eq!((numbers(&reader), reader.losses().lost), (vec![9, 10], 0));
    }
}

#[test]
fn a_heartbeat_that_closes_a_hole_releases_what_waited_behind_it() {
    let pair = Pair::new(9);
    let (writer, reader) = pair.matched(Qos::reliable().keep_last(2), keep_all());
    filter(&pair.sim, |packet| {
        !user_submessages(packet).any(|it| matches!(it, Submessage::Data(data) if data.sequence == 1))
    });
    for number in 1..=2 {
        writer.write(&blob(number, 8)).unwrap();
        pass(&pair.sim, MILLISECOND);
    }
    assert!(numbers(&reader).is_empty());
    writer.write(&blob(3, 8)).unwrap();
    pass(&pair.sim, Duration::from_micros(51));
    assert_eq!((numbers(&reader), reader.losses().lost), (vec![2, 3], 1));
}

#[test]
fn a_latched_sample_reaches_a_late_reader_through_heavy_loss_and_then_all_is_quiet() {
    for seed in 0..40 {
        let pair = Pair::new(seed);
        let writer = pair.near.writer("topic", Qos::latched()).unwrap();
        writer.write(&blob(1, 3000)).unwrap();
        pair.link().loss(0.3);
        pass(&pair.sim, Duration::from_secs(2));
        let reader = pair.far.reader("topic", Qos::latched()).unwrap();
        pass(&pair.sim, Duration::from_secs(10));
        assert_eq!(numbers(&reader), [1], "seed {seed}");
        let traffic = count_traffic(&pair.sim);
        pass(&pair.sim, Duration::from_secs(5));
        assert_eq!(traffic().datagrams, 0, "seed {seed}");
    }
}

#[test]
fn a_long_round_trip_causes_no_storm_of_repairs() {
    let pair = Pair::new(10);
    pair.link().delay(150 * MILLISECOND);
    let (writer, reader) = pair.matched(keep_all(), keep_all());
    pair.link().loss(0.1);
    let traffic = count_traffic(&pair.sim);
    for number in 0..500 {
        writer.write(&blob(number, 100)).unwrap();
        pass(&pair.sim, 10 * MILLISECOND);
    }
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    assert_eq!(numbers(&reader), Vec::from_iter(0..500));
    assert!(traffic().data < 650 && traffic().datagrams < 1500, "{:?}", traffic());
}

#[test]
fn heartbeats_to_a_silent_reader_back_off_but_go_on() {
    let pair = Pair::new(11);
    let (writer, _reader) = pair.matched(Qos::reliable(), Qos::reliable());
    pair.link().loss(1.0);
    writer.write(&blob(1, 8)).unwrap();
    pass(&pair.sim, Duration::from_secs(5));
    let traffic = count_traffic(&pair.sim);
    pass(&pair.sim, Duration::from_secs(10));
    assert!((5..=11).contains(&traffic().heartbeats), "{:?}", traffic());
}

#[test]
fn a_writer_gives_each_reader_its_own_payload_and_skips_the_others() {
    let pair = Pair::new(12);
    pair.link().loss(0.3);
    let writer = pair
        .near
        .tailored_writer::<Blob>("topic", keep_all(), codec_of(), |reader| !reader.qos.user_data.is_empty())
        .unwrap();
    let third = pair.sim.host("third").participant(Config::default()).unwrap();
    let readers = [(&pair.far, ""), (&pair.far, ""), (&third, "variant"), (&pair.near, "variant")]
        .map(|(participant, data)| participant.reader("topic", keep_all().user_data(data)).unwrap());
    writer.wait_for_readers(4, PATIENCE).unwrap();
    let encode = |number| writer.encode(&blob(number, 2000), PayloadKind::Sample).unwrap();
    for (number, only) in (0..).zip(readers.iter().map(|reader| Some(reader.guid())).chain([None])) {
        let tailoring =
            Some(Box::new(Tailoring { variant: Some(crate::rtps::writer::Variant::Given(encode(number + 10))), only }));
        let entry =
            Entry { change: Change { payload: encode(number), ..Change::default() }, tailoring, ..Entry::default() };
        writer.core().write(entry, PATIENCE).unwrap();
    }
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    assert_eq!(readers.each_ref().map(numbers), [[0, 4], [1, 4], [12, 14], [13, 14]]);
    assert!(readers.iter().all(|reader| reader.losses().lost == 0));
}
