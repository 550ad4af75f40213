use spindle::Error;
use spindle::dds::{Incompatibility, Status};
use spindle::qos::{Policy, Representation};

use super::warnings::Warnings;
use super::*;

fn policies(event: Option<Event>) -> Vec<Policy> {
    let Some(Event::IncompatibleQos { mismatches, .. }) = event else { panic!("{event:?}") };
    mismatches.iter().map(|mismatch| mismatch.policy).collect()
}

#[test]
fn a_mismatch_is_one_warning_an_event_and_an_answer_and_spares_other_pairs() {
    near_and_far(|net| {
        let warnings = Warnings::default();
        let _guard = tracing::subscriber::set_default(warnings.clone());
        let (good, reader) = net.pair(Qos::reliable().transient_local());
        let events = reader.status_condition(Status::IncompatibleQos);
        let bad = net.writer(Qos::best_effort());
        net.write(&bad, [(1, 10)]);
        net.write(&good, [(1, 11)]);
        net.sim.run_for(PATIENCE).unwrap();
        assert_eq!(values(reader.take()), [11]);

        let said = warnings.take();
        assert_eq!(
            said.len(),
            if net.near.guid() == net.far.guid() { 1 } else { 2 },
            "one in each participant: {said:?}"
        );
        let (writer_name, reader_name) = (bad.guid().to_string(), reader.guid().to_string());
        for part in [
            "tracks",
            &writer_name,
            &reader_name,
            "reliability",
            "BestEffort",
            "Reliable",
            "Volatile",
            "TransientLocal",
        ] {
            assert!(said[0].contains(part), "{said:?}");
        }
        for event in [events.take_event(), bad.status(Status::IncompatibleQos)] {
            assert_eq!(count_of(event.clone()).total, 1);
            assert_eq!(policies(event), [Policy::Reliability, Policy::Durability]);
        }
        let [(peer, Incompatibility::Qos(mismatches))] = &reader.incompatible_writers()[..] else { panic!() };
        assert_eq!((peer.guid, mismatches.len()), (bad.guid(), 2));
        assert_eq!((bad.incompatible_readers().len(), good.incompatible_readers().len()), (1, 0));
        drop(bad);
        net.settle();
        assert_eq!(reader.incompatible_writers(), []);
    });
}

#[test]
fn a_reader_announces_the_representations_it_reads_and_a_mismatch_shows_at_once() {
    use Representation::{Xcdr1, Xcdr2};
    near_and_far(|net| {
        let (both, only_first) = (net.reader(Qos::reliable()), net.reader(Qos::reliable().representations([Xcdr1])));
        let announced = net.near.wait_for_endpoint(PATIENCE, |endpoint| endpoint.guid == both.guid()).unwrap();
        assert_eq!(announced.qos.representations, Some(vec![Xcdr1, Xcdr2]));
        let writers =
            [Xcdr1, Xcdr2].map(|representation| net.writer(Qos::reliable().representations([representation])));
        assert_eq!(policies(only_first.status(Status::IncompatibleQos)), [Policy::Representation]);
        net.write(&writers[0], [(1, 1)]);
        net.write(&writers[1], [(1, 2)]);
        assert_eq!(both.select().read_loans().map(|loan| loan.bytes()[1] & !1).collect::<Vec<_>>(), [0, 6]);
        assert_eq!((values(both.take()), values(only_first.take())), (vec![1, 2], vec![1]));
        assert_eq!(only_first.losses().undecodable, 0);
    });
}

#[test]
fn another_type_on_the_topic_is_reported() {
    spindle::message! { struct Other { value: u32 } }
    near_and_far(|net| {
        let writer = net.near.writer::<Other>("tracks", Qos::reliable()).unwrap();
        let reader = net.reader(Qos::reliable());
        for event in [reader.status(Status::IncompatibleType), writer.status(Status::IncompatibleType)] {
            let Some(Event::IncompatibleType { reason, .. }) = event else { panic!("{event:?}") };
            assert!(reason.contains("Other") && reason.contains("Track"), "{reason}");
        }
        assert_eq!(reader.matched_writers(), []);
    });
}

#[test]
fn other_partitions_are_neither_matched_nor_reported() {
    near_and_far(|net| {
        let reader = net.reader(Qos::reliable().partition("arm/*"));
        let writers = ["arm/left", "base"].map(|name| net.writer(Qos::reliable().partition(name)));
        let _unfit_but_apart = net.writer(Qos::best_effort());
        assert_eq!(writers.each_ref().map(|writer| writer.matched_readers().len()), [1, 0]);
        assert_eq!(reader.status(Status::IncompatibleQos), None);
    });
}

#[test]
fn peers_and_their_data_can_be_waited_for() {
    let net = Net::apart(1);
    let third = net.sim.host("third").participant(Config::default().user_data("camera")).unwrap();
    let publisher = third.publisher(Qos::default().group_data("g").partition("p")).unwrap();
    let _writer = publisher
        .writer::<Track>("tracks", Qos::reliable().user_data("u").topic_data("t").latency_budget(millis(3)))
        .unwrap();

    assert_eq!(net.far.wait_for_peer(PATIENCE, |peer| peer.user_data == b"camera").unwrap().guid, third.guid());
    let found = net.far.wait_for_endpoint(PATIENCE, |endpoint| endpoint.topic == "tracks").unwrap();
    assert_eq!([&found.qos.user_data, &found.qos.topic_data, &found.qos.group_data], [b"u", b"t", b"g"]);
    assert_eq!(
        (found.group, &found.qos.partitions[0][..], found.qos.latency_budget),
        (Some(publisher.guid()), "p", millis(3))
    );
    assert!(matches!(net.far.wait_for_endpoint(millis(10), |it| it.is_reader()), Err(Error::Timeout { .. })));
    net.far.shutdown();
    assert!(matches!(net.far.wait_for_peer(PATIENCE, |_| true), Err(Error::Shutdown)));
}

#[test]
fn a_contradictory_qos_is_refused_at_creation() {
    let net = Net::apart(1);
    let publisher = net.near.publisher(Qos::default().partition("a")).unwrap();
    let errors = [
        (net.near.writer::<Track>("t", Qos::reliable().keep_last(5).max_samples(4)).unwrap_err(), "max_samples"),
        (
            net.near.reader::<Track>("t", Qos::reliable().deadline(millis(1)).time_filter(millis(2))).unwrap_err(),
            "time_filter",
        ),
        (publisher.writer::<Track>("t", Qos::reliable().partition("b")).unwrap_err(), "partitions"),
        (publisher.begin_coherent().unwrap_err(), ".coherent(scope)"),
    ];
    for (error, cause) in errors {
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(net.near.endpoints(), []);
}
