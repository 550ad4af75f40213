use spindle::Error;
use spindle::cdr::Message;
use spindle::dds::InstanceState::{Alive, Disposed, NoWriters};
use spindle::dds::{InstanceState, Limit, SampleState, Status, ViewState};
use spindle::qos::DestinationOrder;
use spindle::time::Timestamp;

use super::*;

fn notices(reader: &Reader<Track>) -> Vec<(Track, InstanceState)> {
    reader.take().filter(|sample| !sample.info.valid_data).map(|it| (it.data, it.info.instance_state)).collect()
}

#[test]
fn the_end_of_an_instance_is_a_notice_with_its_key() {
    near_and_far(|net| {
        let (disposing, reader) = net.pair(Qos::reliable());
        let keeping = net.writer(Qos::reliable().autodispose(false));
        net.write(&disposing, [(1, 10), (2, 20), (4, 40)]);
        net.write(&keeping, [(3, 30)]);
        assert_eq!(notices(&reader), []);

        disposing.dispose(&track(1, 99)).unwrap();
        disposing.unregister(&track(2, 99)).unwrap();
        net.settle();
        keeping.unregister(&track(3, 99)).unwrap();
        net.settle();
        assert_eq!(notices(&reader), [(track(1, 0), Disposed), (track(2, 0), Disposed), (track(3, 0), NoWriters)]);
        let states = [1, 2, 3, 4].map(|id| reader.instance_state(reader.instance_of(&track(id, 0))));
        assert_eq!(states, [Some(Disposed), None, None, Some(Alive)]);

        drop(disposing);
        net.settle();
        assert_eq!(notices(&reader), [(track(4, 0), NoWriters)]);
    });
}

#[test]
fn an_instance_that_comes_back_is_new_and_a_generation_on() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable());
        net.write(&writer, [(1, 10)]);
        assert_eq!(values(reader.read()), [10]);
        writer.dispose(&track(1, 0)).unwrap();
        net.write(&writer, [(1, 11)]);
        let infos: Vec<_> = reader.take().map(|sample| sample.info).collect();
        let numbers: Vec<_> =
            infos.iter().map(|it| (it.disposed_generation_count, it.sample_rank, it.generation_rank)).collect();
        assert_eq!(numbers, [(0, 1, 1), (1, 0, 0)]);
        assert_eq!((infos[0].sample_state, infos[1].sample_state), (SampleState::Read, SampleState::NotRead));
        assert_eq!((infos[1].view_state, infos[1].writer, infos[1].sequence), (ViewState::New, writer.guid(), 3));
    });
}

#[test]
fn depth_counts_per_instance_also_for_a_late_reader() {
    near_and_far(|net| {
        let qos = Qos::reliable().transient_local().keep_last(2);
        let writer = net.writer(qos.clone());
        net.write(&writer, [(1, 10), (2, 20), (1, 11), (1, 12), (3, 30)]);
        writer.unregister(&track(3, 0)).unwrap();
        let reader = net.far.reader::<Track>("tracks", qos).unwrap();
        reader.wait_for_writers(1, PATIENCE).unwrap();
        reader.wait_for_historical_data(PATIENCE).unwrap();
        assert_eq!(values(reader.take()), [20, 11, 12]);
    });
}

#[test]
fn next_instance_visits_each_instance_once() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable());
        net.write(&writer, [(3, 30), (1, 10), (2, 20), (1, 11)]);
        let mut previous = None;
        let visit = || {
            let samples: Vec<_> = reader.select().next_instance(previous).take().collect();
            previous = Some(samples.first()?.info.instance);
            Some(values(samples.into_iter()))
        };
        assert_eq!(std::iter::from_fn(visit).collect::<Vec<_>>(), [vec![10, 11], vec![20], vec![30]]);
    });
}

#[test]
fn a_loan_outlives_eviction_and_its_reader() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable().keep_last(1));
        net.write(&writer, [(1, 10)]);
        let read = reader.select().read_loans().next().unwrap();
        net.write(&writer, (11..200).map(|value| (1, value)));
        let taken = reader.take_loan().unwrap();
        drop(reader);
        net.write(&writer, (0..200).map(|value| (1, value)));
        assert_eq!(read.bytes(), track(1, 10).to_payload().unwrap());
        assert_eq!((taken.decode().unwrap(), taken.info().sequence), (track(1, 199), 190));
    });
}

#[test]
fn taking_into_a_value_reuses_its_allocation() {
    spindle::message! { struct Blob { bytes: Vec<u8> } }
    near_and_far(|net| {
        let reader = net.far.reader("blob", Qos::reliable()).unwrap();
        let writer = net.near.writer("blob", Qos::reliable()).unwrap();
        writer.wait_for_readers(1, PATIENCE).unwrap();
        writer.write(&Blob { bytes: vec![7; 100] }).unwrap();
        net.settle();
        let mut blob = Blob { bytes: vec![0; 500] };
        let address = blob.bytes.as_ptr();
        assert!(reader.take_into(&mut blob).is_some() && reader.take_into(&mut blob).is_none());
        assert_eq!((&blob.bytes[..], blob.bytes.as_ptr()), (&[7; 100][..], address));
        assert!(writer.dispose(&blob).unwrap_err().to_string().contains("has no key"));
    });
}

#[test]
fn the_strongest_writer_owns_each_instance_until_it_lets_go() {
    near_and_far(|net| {
        let (weak, reader) = net.pair(Qos::reliable().exclusive(1));
        let strong = net.writer(Qos::reliable().exclusive(2).autodispose(false));
        net.write(&weak, [(1, 10)]);
        net.write(&strong, [(1, 11), (3, 30)]);
        net.write(&weak, [(1, 12), (2, 20), (3, 31)]);
        weak.dispose(&track(1, 0)).unwrap();
        net.settle();
        assert!(reader.read().all(|sample| sample.info.instance_state == Alive));
        assert_eq!(values(reader.take()), [10, 11, 30, 20]);

        strong.unregister(&track(1, 0)).unwrap();
        net.settle();
        net.write(&weak, [(1, 13), (3, 32)]);
        drop(strong);
        net.settle();
        net.write(&weak, [(3, 33)]);
        assert_eq!(values(reader.take()), [13, 33]);
    });
}

#[test]
fn ordered_by_source_a_late_sample_is_lost() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable().destination_order(DestinationOrder::BySource));
        for second in [2, 1, 3] {
            writer.write_at(&track(1, second), Timestamp::default() + Duration::from_secs(second.into())).unwrap();
        }
        net.settle();
        assert_eq!((values(reader.take()), reader.losses().lost), (vec![2, 3], 1));
    });
}

#[test]
fn a_full_reader_reports_the_rejection_and_a_reliable_one_loses_nothing() {
    near_and_far(|net| {
        let reliable = net.reader(Qos::reliable().keep_all().max_samples_per_instance(2));
        let best_effort = net.reader(Qos::best_effort().keep_all().max_samples(2));
        let writer = net.writer(Qos::reliable().keep_all());
        net.write(&writer, [(1, 10), (1, 11), (1, 12)]);
        net.sim.run_for(millis(500)).unwrap();
        for (reader, expected) in [(&reliable, Limit::SamplesPerInstance), (&best_effort, Limit::Samples)] {
            let Some(Event::SampleRejected { count, limit, instance, .. }) = reader.status(Status::SampleRejected)
            else {
                panic!()
            };
            assert_eq!((count.total, limit, instance), (1, expected, reader.instance_of(&track(1, 0))));
            assert_eq!(values(reader.take()), [10, 11]);
        }
        assert_eq!((values(reliable.take()), values(best_effort.take())), (vec![12], vec![]));
        assert_eq!([&reliable, &best_effort].map(|reader| count_of(reader.status(Status::SampleLost)).total), [0, 1]);
    });
}

#[test]
fn instance_limits_hold_on_both_sides_and_free_up() {
    near_and_far(|net| {
        let reader = net.reader(Qos::reliable().max_instances(1));
        let writer = net.writer(Qos::reliable().max_instances(2));
        assert_eq!(writer.register(&track(1, 0)).unwrap(), reader.instance_of(&track(1, 0)));
        net.write(&writer, [(2, 20)]);
        assert!(matches!(writer.write(&track(3, 30)), Err(Error::Limit(_))));
        net.write(&writer, [(1, 10)]);
        writer.unregister(&track(2, 0)).unwrap();
        net.write(&writer, [(3, 30)]);
        assert_eq!((values(reader.take()), values(reader.take())), (vec![20], vec![30]));
        assert_eq!(reader.losses().lost, 1);
    });
}

#[test]
fn a_keep_all_writer_waits_at_its_limit_per_instance() {
    let net = Net::apart(1);
    let (writer, _reader) =
        net.pair(Qos::reliable().keep_all().max_samples_per_instance(1).max_blocking_time(millis(50)));
    net.link().loss(1.0);
    net.write(&writer, [(1, 10), (2, 20)]);
    assert!(matches!(writer.write(&track(1, 11)), Err(Error::Timeout { .. })));
}
