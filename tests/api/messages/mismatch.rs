//! Endpoints that give one name to different types, and run-time and raw endpoints among compiled ones.

use std::time::Duration;

use spindle::cdr::{Message, RawMessage, raw_codec};
use spindle::dds::{Config, Event, Incompatibility, Participant, Status};
use spindle::interface::Catalog;
use spindle::msgs::sensor_msgs::Range;
use spindle::msgs::std_msgs::Header;
use spindle::qos::Qos;
use spindle::sim::Simulation;

const LONG: Duration = Duration::from_secs(30);

spindle::message! {
    /// As Humble defines it, without `variance`.
    #[cdr(ros = "sensor_msgs/msg/Range")]
    struct OldRange { header: Header, radiation_type: u8, field_of_view: f32, min_range: f32, max_range: f32, range: f32 }
}

/// Runs `check` with two participants, and then with one on both sides.
fn apart_and_together(check: impl Fn(&Simulation, &Participant, &Participant)) {
    for names in [&["a", "b"][..], &["a"]] {
        let sim = Simulation::with_seed(1);
        let all: Vec<_> = names.iter().map(|name| sim.host(name).participant(Config::default()).unwrap()).collect();
        check(&sim, &all[0], all.last().unwrap());
    }
}

#[test]
fn differing_hashes_do_not_match_and_are_reported_once_with_both() {
    apart_and_together(|sim, a, b| {
        let writer = a.writer::<Range>("range", Qos::reliable().keep_all()).unwrap();
        let reader = b.reader::<OldRange>("range", Qos::reliable()).unwrap();
        sim.run_for(LONG).unwrap();
        writer.write(&Range::default()).unwrap();
        writer.wait_for_acknowledgments(LONG).unwrap();
        sim.run_for(LONG).unwrap();
        assert!(
            reader.take_next().is_none() && reader.matched_writers().is_empty() && writer.matched_readers().is_empty()
        );

        let (new, old) = (Range::type_hash().unwrap(), OldRange::type_hash().unwrap());
        assert_eq!(reader.incompatible_writers()[0].1, Incompatibility::TypeHash { writer: new, reader: old });
        for event in [reader.status(Status::IncompatibleType), writer.status(Status::IncompatibleType)] {
            let Some(Event::IncompatibleType { count, reason, .. }) = event else { panic!("{event:?}") };
            assert!(count.total == 1 && reason.contains(&new.to_string()) && reason.contains(&old.to_string()));
        }
    });
}

#[test]
fn either_side_can_opt_out_and_still_announces_its_hash() {
    for writer_checks in [true, false] {
        apart_and_together(|sim, a, b| {
            let writer = a.writer::<Range>("range", Qos::latched().check_type_hash(writer_checks)).unwrap();
            let reader = b.reader::<OldRange>("range", Qos::latched().check_type_hash(!writer_checks)).unwrap();
            writer.write(&Range { range: 2.0, ..Range::default() }).unwrap();
            sim.run_for(LONG).unwrap();
            assert_eq!(reader.take_next().unwrap().data.range, 2.0);
            assert_eq!(reader.matched_writers()[0].type_hash(), Range::type_hash());
            assert_eq!(writer.matched_readers()[0].type_hash(), OldRange::type_hash());
        });
    }
}

#[test]
fn a_missing_hash_matches_and_an_undecodable_sample_is_counted_and_passed_over() {
    apart_and_together(|sim, a, b| {
        let writer = a.writer_with_codec("range", Qos::reliable(), raw_codec("sensor_msgs/msg/Range", None)).unwrap();
        let reader = b.reader::<Range>("range", Qos::reliable()).unwrap();
        writer.wait_for_readers(1, LONG).unwrap();
        let good = Range { variance: 0.5, ..Range::default() };
        writer.write(&RawMessage(OldRange::default().to_payload().unwrap())).unwrap();
        writer.write(&RawMessage(good.to_payload().unwrap())).unwrap();
        sim.run_for(LONG).unwrap();
        assert_eq!((reader.take_next().unwrap().data, reader.losses().undecodable), (good, 1));
    });
}

#[test]
fn a_run_time_writer_reaches_compiled_run_time_and_raw_readers() {
    apart_and_together(|sim, a, b| {
        let ty = Catalog::new().message("sensor_msgs/Range").unwrap();
        let (message, expected) = (ty.parse_yaml("range: 1.5").unwrap(), Range { range: 1.5, ..Range::default() });
        let writer = a.writer_with_codec("range", Qos::latched(), ty.codec()).unwrap();
        writer.write(&message).unwrap();
        let compiled = b.reader::<Range>("range", Qos::latched()).unwrap();
        let dynamic = b.reader_with_codec("range", Qos::latched(), ty.codec()).unwrap();
        let raw = b.reader_with_codec("range", Qos::latched(), ty.raw_codec()).unwrap();
        sim.run_for(LONG).unwrap();
        assert_eq!(raw.take_next().unwrap().data.0, expected.to_payload().unwrap());
        assert_eq!((compiled.take_next().unwrap().data, dynamic.take_next().unwrap().data), (expected, message));
    });
}

#[test]
fn a_qos_copied_from_another_endpoint_announces_only_its_own_hash() {
    let sim = Simulation::with_seed(1);
    let participant = sim.host("a").participant(Config::default()).unwrap();
    let first = participant.writer::<Range>("a", Qos::reliable().user_data("site=lab;")).unwrap();
    let second = participant.writer::<Header>("b", first.info().qos.clone()).unwrap();
    assert_eq!(second.info().qos.user_data, format!("site=lab;typehash={};", Header::type_hash().unwrap()).as_bytes());
    let opaque = participant.writer::<Header>("c", Qos::reliable().user_data("opaque")).unwrap();
    assert_eq!(opaque.info().qos.user_data, b"opaque");
}
