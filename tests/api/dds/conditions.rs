use std::sync::{Arc, OnceLock, mpsc};

use spindle::dds::{InstanceState, SampleState, States, Status, StatusMask, ViewState};
use spindle::executor::Executor;
use spindle::waitset::{WaitResult, WaitSet, Waitable};

use super::*;

fn is_ready(condition: &impl Waitable) -> bool {
    condition.signal().is_raised()
}

#[test]
fn read_conditions_follow_all_three_states() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable());
        let states: [States; 4] = [
            SampleState::NotRead.into(),
            SampleState::Read.into(),
            ViewState::New.into(),
            SampleState::NotRead | InstanceState::Disposed | InstanceState::NoWriters,
        ];
        let conditions = states.map(|states| reader.read_condition(states));
        let ready = || conditions.each_ref().map(|condition| u8::from(is_ready(condition)));
        assert_eq!(ready(), [0, 0, 0, 0]);
        net.write(&writer, [(1, 10)]);
        assert_eq!(ready(), [1, 0, 1, 0]);
        assert_eq!(values(conditions[0].read()), [10]);
        assert_eq!(ready(), [0, 1, 0, 0]);
        writer.dispose(&track(1, 0)).unwrap();
        net.settle();
        assert_eq!(ready(), [1, 1, 0, 1]);
        assert_eq!(conditions[3].take().count(), 1);
        assert_eq!(ready(), [0, 1, 0, 0]);
    });
}

#[test]
fn under_a_backlog_data_available_falls_and_a_read_condition_stays() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable());
        let (unread, available) =
            (reader.read_condition(SampleState::NotRead), reader.status_condition(Status::DataAvailable));
        net.write(&writer, [(1, 10), (1, 11)]);
        assert!(is_ready(&unread) && is_ready(&available));
        reader.take_next().unwrap();
        assert!(is_ready(&unread) && !is_ready(&available));
    });
}

#[test]
fn conditions_wake_a_waitset_and_leave_it_with_their_reader() {
    let net = Net::apart(1);
    let (writer, reader) = net.pair(Qos::reliable());
    let (large, lost) =
        (reader.query_condition(States::ANY, |it| it.value > 5), reader.status_condition(Status::SampleLost));
    let waitset = WaitSet::new();
    waitset.attach(&large).unwrap();
    waitset.attach(&lost).unwrap();
    writer.write(&track(1, 1)).unwrap();
    assert!(matches!(waitset.wait(millis(100)), WaitResult::Timeout));
    writer.write(&track(1, 9)).unwrap();
    assert!(matches!(waitset.wait(PATIENCE), WaitResult::Ready(_)));
    drop(reader);
    assert!(matches!(waitset.wait(PATIENCE), WaitResult::Empty));
}

#[test]
fn a_query_sees_earlier_samples_and_takes_only_its_own() {
    near_and_far(|net| {
        let (writer, reader) = net.pair(Qos::reliable().keep_last(2));
        net.write(&writer, [(1, 10), (1, 11)]);
        let even = reader.query_condition(States::ANY, |it| it.value % 2 == 0);
        assert!(is_ready(&even));
        net.write(&writer, [(1, 13)]);
        assert!(!is_ready(&even), "its only sample has been evicted");

        net.write(&writer, [(2, 20), (2, 21), (3, 30)]);
        let (executor, (sender, received)) = (Executor::new(), mpsc::channel());
        executor.on(even, move |sample| sender.send(sample.data.value).unwrap());
        executor.spin_for(millis(1)).unwrap();
        assert_eq!(received.try_iter().collect::<Vec<_>>(), [20, 30]);
        assert_eq!(values(reader.take()), [11, 13, 21]);
    });
}

#[test]
fn filtered_samples_take_no_place_and_their_instances_stay_unknown() {
    near_and_far(|net| {
        let wanted = |it: &Track| it.value < 20;
        let reader = net.far.filtered_reader("tracks", Qos::reliable().keep_last(1), wanted).unwrap();
        let writer = net.writer(Qos::reliable());
        net.write(&writer, [(1, 10), (1, 50), (2, 60)]);
        writer.dispose(&track(2, 0)).unwrap();
        drop(writer);
        net.settle();
        let got: Vec<_> = reader.take().map(|it| (it.data, it.info.instance_state)).collect();
        assert_eq!(got, [(track(1, 10), InstanceState::NoWriters), (track(1, 0), InstanceState::NoWriters)]);
    });
}

#[test]
fn a_writer_whose_samples_are_filtered_out_still_owns_their_instance() {
    near_and_far(|net| {
        let reader =
            net.far.filtered_reader("tracks", Qos::reliable().exclusive(0), |it: &Track| it.value < 20).unwrap();
        let [weak, strong] = [1, 2].map(|strength| net.writer(Qos::reliable().exclusive(strength)));
        for (writer, value) in [(&weak, 10), (&strong, 50), (&weak, 11)] {
            net.write(writer, [(1, value)]);
        }
        assert_eq!(values(reader.take()), [10]);
    });
}

#[test]
fn a_full_filtered_reader_pushes_back_and_loses_nothing() {
    near_and_far(|net| {
        let qos = Qos::reliable().keep_all().transient_local();
        let writer = net.writer(qos.clone());
        net.write(&writer, (0..3000).map(|value| (1, value)));
        let reader =
            net.far.filtered_reader("tracks", qos.max_samples(3), |it: &Track| it.value.is_multiple_of(300)).unwrap();
        let mut got = Vec::new();
        for _ in 0..10 {
            net.sim.run_for(millis(200)).unwrap();
            let batch = values(reader.take());
            assert!(batch.len() <= 3);
            got.extend(batch);
        }
        assert_eq!(got, (0..3000).step_by(300).collect::<Vec<_>>());
    });
}

#[test]
fn a_filter_may_use_its_own_reader_and_may_panic() {
    near_and_far(|net| {
        let this = Arc::new(OnceLock::<Reader<Track>>::new());
        let weak = Arc::downgrade(&this);
        let is_new = move |it: &Track| {
            assert_ne!(it.value, 13, "a deliberate panic");
            weak.upgrade().unwrap().get().unwrap().read().all(|earlier| earlier.data != *it)
        };
        this.set(net.far.filtered_reader("tracks", Qos::reliable(), is_new).unwrap()).unwrap();
        let writer = net.writer(Qos::reliable());
        for value in [10, 10, 13, 11] {
            net.write(&writer, [(1, value)]);
        }
        assert_eq!(values(this.get().unwrap().take()), [10, 11]);
    });
}

#[test]
fn each_status_condition_keeps_its_own_account() {
    near_and_far(|net| {
        let writer = net.writer(Qos::reliable());
        let (eager, disabled) = (writer.status_condition(Status::Matched), writer.status_condition(StatusMask::NONE));
        let matched = |event| match event {
            Some(Event::Matched { count, peers, peer, .. }) => {
                (count.total, count.change, peers.current, peers.change, peer)
            }
            other => panic!("{other:?}"),
        };
        let first = net.reader(Qos::reliable());
        assert_eq!(matched(eager.take_event()), (1, 1, 1, 1, first.guid()));
        assert!(!is_ready(&eager) && !is_ready(&disabled));

        let second = net.reader(Qos::best_effort()).guid();
        net.settle();
        assert_eq!(matched(eager.take_event()), (2, 1, 1, 0, second));
        disabled.set_enabled(StatusMask::ALL);
        assert_eq!(disabled.changes(), Status::Matched.into());
        assert_eq!(matched(disabled.take_event()), (2, 2, 1, 1, second));
        assert_eq!(matched(first.status(Status::Matched)), (1, 1, 1, 1, writer.guid()));
    });
}

#[test]
fn a_listener_hears_of_lost_samples() {
    let net = Net::apart(1);
    let (writer, reader) = net.pair(Qos::best_effort());
    let (executor, (sender, heard)) = (Executor::new(), mpsc::channel());
    executor.on(reader.status_condition(Status::SampleLost), move |event| sender.send(event).unwrap());
    for (loss, value) in [(0.0, 1), (1.0, 2), (1.0, 3), (0.0, 4)] {
        net.link().loss(loss);
        net.write(&writer, [(1, value)]);
    }
    assert_eq!(executor.spin_ready().unwrap(), 1);
    assert_eq!(count_of(heard.try_recv().ok()), Count { total: 2, change: 2 });
}
