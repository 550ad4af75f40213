//! Instances, encodings and the timed policies against Cyclone DDS, and QoS events against rclpy.

use spindle::cdr::Message;
use spindle::dds::{Event, InstanceState, Participant, Reader, Sample, Status, StatusCondition, Writer};
use spindle::msgs::std_msgs::String as Text;
use spindle::prelude::*;
use spindle::qos::{Liveliness, Policy, Representation};
use spindle::waitset::{Source, WaitResult, WaitSet};

use crate::harness::{PATIENCE, Peer, Process, example, isolated};

/// The peers' deadline and lease.
const PERIOD: Duration = Duration::from_secs(1);

/// The type of `cyclone_instances.py`, whose key members are neither first nor adjacent.
macro_rules! probes {
    ($($name:ident($($extensibility:ident)?)),*) => {$(
        spindle::message! {
            #[cdr(name = "Probe" $(, $extensibility)?)]
            struct $name {
                trace: Vec<i16>,
                #[cdr(key)]
                site: String,
                value: f64,
                #[cdr(key)]
                id: u32,
                note: Option<String>,
            }
        }

        impl Probe for $name {
            fn new(id: u32, value: u32) -> Self {
                let note = (value % 2 == 1).then(|| "odd".into());
                Self { trace: vec![1, -2, 3], value: value.into(), note, ..Self::key(id) }
            }

            fn key(id: u32) -> Self {
                Self { site: "north".into(), id, ..Self::default() }
            }
        }
    )*};
}
probes!(Final(), Appendable(appendable), Mutable(mutable));

trait Probe: Message + PartialEq + std::fmt::Debug {
    fn new(id: u32, value: u32) -> Self;
    fn key(id: u32) -> Self;
}

#[track_caller]
fn next<S: Source>(source: &S) -> S::Item {
    let waitset = WaitSet::new();
    waitset.attach(source).unwrap();
    assert!(matches!(waitset.wait(PATIENCE), WaitResult::Ready(_)), "nothing came from {}", source.describe());
    source.take_one().expect("a ready source has an item")
}

#[track_caller]
fn await_liveliness(changes: &StatusCondition, expected: (usize, usize)) {
    while !matches!(next(changes), Event::LivelinessChanged { alive, not_alive, .. } if (alive.current, not_alive.current) == expected)
    {
    }
}

struct Exchange<T> {
    cyclone: Process,
    participant: Participant,
    writer: Writer<T>,
    reader: Reader<T>,
}

impl<T: Probe> Exchange<T> {
    fn start(peer: Peer, arguments: &[&str], qos: Qos) -> Self {
        let (cyclone, participant) = (peer.start("cyclone_instances.py", arguments), Participant::new(0).unwrap());
        let qos = qos.keep_all().autodispose(false);
        let (writer, reader) =
            (participant.writer("ours", qos.clone()).unwrap(), participant.reader("theirs", qos).unwrap());
        writer.wait_for_readers(1, PATIENCE).unwrap();
        reader.wait_for_writers(1, PATIENCE).unwrap();
        reader.wait_for_historical_data(PATIENCE).unwrap();
        Self { cyclone, participant, writer, reader }
    }

    #[track_caller]
    fn cyclone_gets(&mut self, id: u32, value: u32) {
        assert_eq!(self.cyclone.expect("sample"), format!("sample {id} {value}"));
    }

    #[track_caller]
    fn we_get(&self, id: u32, value: u32) {
        let sample = std::iter::repeat_with(|| next(&self.reader)).find(|sample| sample.info.valid_data).unwrap();
        assert_eq!(sample.data, T::new(id, value));
    }
}

fn xcdr2() -> Qos {
    Qos::reliable().representations([Representation::Xcdr2])
}

fn instances_live_and_end<T: Probe>(peer: Peer, extensibility: &str) {
    for (version, representation) in [("1", Representation::Xcdr1), ("2", Representation::Xcdr2)] {
        let qos = Qos::reliable().representations([representation]);
        let mut exchange = Exchange::<T>::start(peer, &[extensibility, version], qos);
        for (id, value) in [(1, 10), (2, 21)] {
            exchange.writer.write(&T::new(id, value)).unwrap();
            exchange.cyclone_gets(id, value);
            exchange.cyclone.send(&format!("write {id} {value}"));
            exchange.we_get(id, value);
        }
        exchange.writer.dispose(&T::key(1)).unwrap();
        assert_eq!(exchange.cyclone.expect("notice"), "notice north 1 Disposed");
        exchange.writer.unregister(&T::key(2)).unwrap();
        assert_eq!(exchange.cyclone.expect("notice"), "notice north 2 NoWriters");

        for (command, id, state) in
            [("dispose 1", 1, InstanceState::Disposed), ("unregister 2", 2, InstanceState::NoWriters)]
        {
            exchange.cyclone.send(command);
            let Sample { data, info, .. } = next(&exchange.reader);
            assert_eq!((data, info.valid_data, info.instance_state), (T::key(id), false, state));
            assert_eq!(info.view_state, spindle::dds::ViewState::NotNew, "the key is of the instance that was written");
        }
        exchange.cyclone.finish();
    }
}

against!(final_instances_live_and_end_in_both_encodings: cyclone);
fn final_instances_live_and_end_in_both_encodings(peer: Peer) {
    instances_live_and_end::<Final>(peer, "final");
}

against!(appendable_instances_live_and_end_in_both_encodings: cyclone);
fn appendable_instances_live_and_end_in_both_encodings(peer: Peer) {
    instances_live_and_end::<Appendable>(peer, "appendable");
}

against!(mutable_instances_live_and_end_in_both_encodings: cyclone);
fn mutable_instances_live_and_end_in_both_encodings(peer: Peer) {
    instances_live_and_end::<Mutable>(peer, "mutable");
}

against!(both_sides_give_an_instance_to_its_strongest_writer: cyclone);
fn both_sides_give_an_instance_to_its_strongest_writer(peer: Peer) {
    let mut exchange = Exchange::<Final>::start(peer, &["final", "2", "exclusive"], xcdr2().exclusive(1));
    let rival =
        |topic, strength| exchange.participant.writer(topic, xcdr2().exclusive(strength).autodispose(false)).unwrap();
    let (strong, weaker_than_cyclone) = (rival("ours", 2), rival("theirs", 4));
    strong.wait_for_readers(1, PATIENCE).unwrap();

    strong.write(&Final::new(1, 10)).unwrap();
    exchange.cyclone_gets(1, 10);
    exchange.writer.write(&Final::new(1, 11)).unwrap();
    exchange.writer.write(&Final::new(2, 20)).unwrap();
    exchange.cyclone_gets(2, 20);
    strong.unregister(&Final::key(1)).unwrap();
    strong.wait_for_acknowledgments(PATIENCE).unwrap();
    exchange.writer.write(&Final::new(1, 12)).unwrap();
    exchange.cyclone_gets(1, 12);

    exchange.cyclone.send("write 1 30");
    exchange.we_get(1, 30);
    weaker_than_cyclone.write(&Final::new(1, 31)).unwrap();
    exchange.cyclone.send("unregister 1");
    exchange.cyclone.send("write 2 40");
    exchange.we_get(2, 40);
    weaker_than_cyclone.write(&Final::new(1, 32)).unwrap();
    exchange.we_get(1, 32);
}

against!(both_sides_notice_a_missed_deadline: cyclone);
fn both_sides_notice_a_missed_deadline(peer: Peer) {
    let mut exchange = Exchange::<Final>::start(peer, &["final", "2", "deadline"], xcdr2().deadline(PERIOD));
    exchange.writer.write(&Final::new(1, 10)).unwrap();
    exchange.cyclone.send("write 2 20");
    exchange.cyclone.expect("deadline missed");
    for (missed, id) in [
        (exchange.writer.status_condition(Status::DeadlineMissed), 1),
        (exchange.reader.status_condition(Status::DeadlineMissed), 2),
    ] {
        let expected = exchange.reader.instance_of(&Final::key(id));
        assert!(matches!(next(&missed), Event::DeadlineMissed { instance, .. } if instance == expected));
    }
}

against!(manual_liveliness_is_lost_and_regained_on_both_sides: cyclone);
fn manual_liveliness_is_lost_and_regained_on_both_sides(peer: Peer) {
    for kind in [Liveliness::ManualByTopic, Liveliness::ManualByParticipant] {
        let mut exchange =
            Exchange::<Final>::start(peer, &["final", "2", &format!("{kind:?}")], xcdr2().liveliness(kind, PERIOD));
        let changes = exchange.reader.status_condition(Status::LivelinessChanged);
        exchange.cyclone.expect("liveliness 0 1");
        await_liveliness(&changes, (0, 1));
        assert!(exchange.writer.status(Status::LivelinessLost).is_some());

        exchange.cyclone.send("write 1 10");
        await_liveliness(&changes, (1, 0));
        // For Cyclone an assertion keeps a writer alive, but only a sample brings one back.
        exchange.writer.write(&Final::new(1, 10)).unwrap();
        let mut lines = [exchange.cyclone.line(), exchange.cyclone.line()];
        lines.sort();
        assert_eq!(lines, ["liveliness 1 0", "sample 1 10"]);
        for _ in 0..20 {
            match kind {
                Liveliness::ManualByTopic => exchange.writer.assert_liveliness().unwrap(),
                _ => exchange.participant.assert_liveliness(),
            }
            std::thread::sleep(PERIOD / 10);
        }
        exchange.writer.write(&Final::new(1, 11)).unwrap();
        assert_eq!(exchange.cyclone.line(), "sample 1 11");
    }
}

against!(idle_automatic_writers_stay_alive_until_their_process_dies: cyclone);
fn idle_automatic_writers_stay_alive_until_their_process_dies(peer: Peer) {
    let qos = xcdr2().liveliness(Liveliness::Automatic, PERIOD);
    let mut exchange = Exchange::<Final>::start(peer, &["final", "2", "Automatic"], qos);
    let (changes, waitset) = (exchange.reader.status_condition(Status::LivelinessChanged), WaitSet::new());
    exchange.cyclone.expect("liveliness 1 0");
    await_liveliness(&changes, (1, 0));
    waitset.attach(&changes).unwrap();
    assert!(matches!(waitset.wait(3 * PERIOD), WaitResult::Timeout));
    exchange.writer.write(&Final::new(1, 10)).unwrap();
    assert_eq!(exchange.cyclone.line(), "sample 1 10");
    drop(exchange.cyclone);
    await_liveliness(&changes, (0, 1));
}

#[test]
fn the_shape_application_prints_what_the_omg_suite_looks_for() {
    isolated(|| {
        let start = |arguments: &str, more: &[&str]| {
            Process::start(example("shape_main").args(arguments.split(' ')).args(more))
        };
        let common = "-t Square -k 0 -D l -x 2 --coherent --access-scope g --num-topics 2";
        let mut subscriber = start(common, &["-S", "--cft", "shapesize > 1 AND color = 'BLUE1'"]);
        let mut publisher = start(common, &["-P", "-z", "0", "--num-instances", "2", "--coherent-sample-count", "3"]);
        publisher.expect("on_publication_matched()");
        assert_eq!(subscriber.expect("BLUE"), "Square     BLUE1      237 265 [2]");
        assert_eq!(subscriber.expect("Square1    "), "Square1    BLUE1      237 265 [2]");
    });
}

against!(qos_events_are_raised_on_both_sides: jazzy, kilted);
fn qos_events_are_raised_on_both_sides(peer: Peer) {
    let mut rclpy = peer.start("ros_events.py", &[]);
    let node = Context::builder().build().unwrap().node("events").unwrap();
    let timed = Qos::reliable().deadline(PERIOD).liveliness(Liveliness::ManualByTopic, PERIOD);
    let is_about =
        |policy, event| matches!(event, Event::IncompatibleQos { mismatches, .. } if mismatches[0].policy == policy);

    let unfit = node.subscription::<Text>("unfit").unwrap();
    assert!(is_about(Policy::Reliability, next(&unfit.reader().status_condition(Status::IncompatibleQos))));
    rclpy.expect("incompatible RMW_QOS_POLICY_RELIABILITY");
    let slow = node.publisher::<Text>("ours".qos(timed.clone().deadline(2 * PERIOD))).unwrap();
    assert!(is_about(Policy::Deadline, next(&slow.writer().status_condition(Status::IncompatibleQos))));
    rclpy.expect("incompatible RMW_QOS_POLICY_DEADLINE");

    let subscription = node.subscription::<Text>("theirs".qos(timed.clone())).unwrap();
    let changes = subscription.reader().status_condition(Status::LivelinessChanged);
    subscription.wait_for_publishers(1, PATIENCE).unwrap();
    subscription.reader().wait_for_historical_data(PATIENCE).unwrap();
    rclpy.send("once");
    assert_eq!(subscription.receive(PATIENCE).unwrap().data, "once");
    next(&subscription.reader().status_condition(Status::DeadlineMissed));
    await_liveliness(&changes, (0, 1));
    rclpy.send("assert");
    await_liveliness(&changes, (1, 0));

    let publisher = node.publisher::<Text>("ours".qos(timed)).unwrap();
    publisher.wait_for_subscriptions(1, PATIENCE).unwrap();
    publisher.publish(Text { data: "once".into() }).unwrap();
    rclpy.expect("heard once");
    let mut awaited = vec!["liveliness 0 1", "deadline missed"];
    while !awaited.is_empty() {
        let line = rclpy.line();
        awaited.retain(|&text| text != line);
    }
    next(&publisher.writer().status_condition(Status::LivelinessLost));
    publisher.writer().assert_liveliness().unwrap();
    rclpy.expect("liveliness 1 0");
}
