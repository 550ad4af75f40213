use spindle::dds::{InstanceState, Status};
use spindle::qos::Liveliness::{self, Automatic, ManualByParticipant, ManualByTopic};
use spindle::waitset::Waitable;

use super::*;

fn leased(kind: Liveliness) -> Qos {
    Qos::reliable().liveliness(kind, millis(100))
}

/// How many of its writers a reader takes for alive, and how many not.
fn liveliness(reader: &Reader<Track>) -> (usize, usize) {
    let Some(Event::LivelinessChanged { alive, not_alive, .. }) = reader.status(Status::LivelinessChanged) else {
        panic!()
    };
    (alive.current, not_alive.current)
}

/// Does `sign_of_life` just inside each of ten leases, and checks that the reader never doubted the writer.
fn stays_alive(net: &Net, reader: &Reader<Track>, sign_of_life: impl Fn()) {
    sign_of_life();
    net.settle();
    assert_eq!(liveliness(reader), (1, 0));
    let changes = reader.status_condition(Status::LivelinessChanged);
    changes.take_event();
    for _ in 0..10 {
        sign_of_life();
        net.sim.run_for(millis(95)).unwrap();
    }
    assert_eq!(changes.take_event(), None);
}

#[test]
fn both_sides_count_the_silent_periods_of_each_instance() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable().deadline(millis(100)));
        net.sim.run_for(millis(500)).unwrap();
        net.write(&writer, [(2, 0), (3, 0)]);
        writer.unregister(&track(3, 0)).unwrap();
        for value in 0..5 {
            net.write(&writer, [(1, value)]);
            net.sim.run_for(millis(65)).unwrap();
        }
        for event in [writer.status(Status::DeadlineMissed), reader.status(Status::DeadlineMissed)] {
            let Some(Event::DeadlineMissed { count, instance, .. }) = event else { panic!() };
            assert_eq!((count.total, instance), (3, reader.instance_of(&track(2, 0))));
        }
    });
}

#[test]
fn expired_samples_leave_both_histories() {
    near_and_far(|net| {
        let qos = Qos::reliable().transient_local().keep_all().max_samples(2).lifespan(millis(100));
        let (writer, reader) = net.pair(qos.clone());
        net.write(&writer, [(1, 10)]);
        net.sim.run_for(millis(50)).unwrap();
        net.write(&writer, [(1, 11)]);
        // The history is full until the first sample expires.
        net.write(&writer, [(1, 12)]);
        assert_eq!(values(reader.read()), [11, 12]);
        assert_eq!(values(net.reader(qos).take()), [11, 12]);
        net.sim.run_for(millis(100)).unwrap();
        assert!(!reader.signal().is_raised());
    });
}

#[test]
fn the_time_filter_thins_each_instance_and_ends_on_the_last_value() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable().time_filter(millis(98)));
        for value in 0..45 {
            net.write(&writer, [(1, value), (2, 100 + value)]);
        }
        net.sim.run_for(millis(100)).unwrap();
        assert_eq!(values(reader.take()), [0, 20, 40, 44, 100, 120, 140, 144]);
    });
}

#[test]
fn a_disposed_instance_is_purged() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable().autopurge_disposed(millis(100)));
        net.write(&writer, [(1, 10), (2, 20)]);
        writer.dispose(&track(1, 0)).unwrap();
        net.sim.run_for(millis(90)).unwrap();
        assert_eq!(reader.read().count(), 3);
        net.sim.run_for(millis(20)).unwrap();
        assert_eq!(reader.take().map(|sample| sample.data).collect::<Vec<_>>(), [track(2, 20)]);
    });
}

#[test]
fn an_idle_automatic_writer_stays_alive() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(leased(Automatic));
        stays_alive(net, &reader, || {});
        assert_eq!(writer.status(Status::LivelinessLost), None);
    });
}

#[test]
fn an_automatic_writer_that_is_cut_off_ends_its_instances_and_comes_back() {
    let net = Net::apart(1);
    let (writer, reader) = net.pair(leased(Automatic));
    net.write(&writer, [(1, 10)]);
    net.link().loss(1.0);
    net.sim.run_for(millis(110)).unwrap();
    assert_eq!(liveliness(&reader), (0, 1));
    assert_eq!(reader.take_next().unwrap().info.instance_state, InstanceState::NoWriters);
    net.link().loss(0.0);
    net.sim.run_for(millis(100)).unwrap();
    assert_eq!(liveliness(&reader), (1, 0));
    drop(writer);
    net.settle();
    assert_eq!(liveliness(&reader), (0, 0));
}

#[test]
fn a_manual_by_topic_writer_lives_by_its_own_writes_and_assertions() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(leased(ManualByTopic));
        stays_alive(net, &reader, || writer.assert_liveliness().unwrap());
        stays_alive(net, &reader, || writer.write(&track(1, 0)).unwrap());
        assert_eq!(writer.status(Status::LivelinessLost), None);
        for lost in 1..=2 {
            net.near.assert_liveliness();
            net.sim.run_for(millis(300)).unwrap();
            assert_eq!((liveliness(&reader), count_of(writer.status(Status::LivelinessLost)).total), ((0, 1), lost));
            stays_alive(net, &reader, || writer.assert_liveliness().unwrap());
        }
    });
}

#[test]
fn a_manual_by_participant_writer_lives_by_any_write_or_assertion() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(leased(ManualByParticipant));
        let other = net.near.writer("unheard", Qos::reliable()).unwrap();
        stays_alive(net, &reader, || net.near.assert_liveliness());
        stays_alive(net, &reader, || other.write(&track(1, 0)).unwrap());
        assert_eq!(writer.status(Status::LivelinessLost), None);
        net.sim.run_for(millis(300)).unwrap();
        assert_eq!((liveliness(&reader), count_of(writer.status(Status::LivelinessLost)).total), ((0, 1), 1));
        stays_alive(net, &reader, || other.assert_liveliness().unwrap());
    });
}

#[test]
fn ownership_passes_on_when_the_owner_falls_silent() {
    for qos in [leased(ManualByTopic), Qos::reliable().deadline(millis(100))] {
        near_and_far(|net| {
            let (backup, reader) = net.pair(qos.clone().exclusive(1));
            let owner = net.writer(qos.clone().exclusive(2));
            net.write(&owner, [(1, 100)]);
            for value in 1..=3 {
                net.sim.run_for(millis(35)).unwrap();
                net.write(&backup, [(1, value)]);
            }
            net.write(&owner, [(1, 101)]);
            net.write(&backup, [(1, 4)]);
            assert_eq!(values(reader.take()), [100, 3, 101]);
        });
    }
}
