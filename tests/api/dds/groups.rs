use spindle::dds::{Publisher, Subscriber};
use spindle::qos::AccessScope::{Group, Instance, Topic};

use super::*;

/// A publisher and a subscriber with the same three topics.
struct Linked {
    publisher: Publisher,
    subscriber: Subscriber,
    writers: [Writer<Track>; 3],
    readers: [Reader<Track>; 3],
}

const TOPICS: [&str; 3] = ["a", "b", "c"];

impl Linked {
    fn new(net: &Net, qos: Qos) -> Self {
        let (publisher, subscriber) =
            (net.near.publisher(qos.clone()).unwrap(), net.far.subscriber(qos.clone()).unwrap());
        let writers = TOPICS.map(|topic| publisher.writer(topic, qos.clone()).unwrap());
        let readers = TOPICS.map(|topic| subscriber.reader(topic, qos.clone()).unwrap());
        writers.iter().for_each(|writer| writer.wait_for_readers(1, PATIENCE).unwrap());
        Self { publisher, subscriber, writers, readers }
    }

    fn write_set(&self, value: u32, writers: &[Writer<Track>]) {
        let set = self.publisher.begin_coherent().unwrap();
        writers.iter().for_each(|writer| (0..2).for_each(|id| writer.write(&track(id, value)).unwrap()));
        set.end().unwrap();
    }

    fn take(&self) -> [Vec<u32>; 3] {
        let _access = self.subscriber.begin_access();
        self.readers.each_ref().map(|reader| values(std::iter::from_fn(|| reader.take_next())))
    }
}

fn twice(values: impl IntoIterator<Item = u32>) -> Vec<u32> {
    values.into_iter().flat_map(|value| [value; 2]).collect()
}

#[test]
fn a_set_appears_when_it_ends_and_never_if_it_is_abandoned() {
    for scope in [Instance, Topic, Group] {
        near_and_far(|net| {
            let plain = net.reader(Qos::reliable());
            let reader = net.reader(Qos::reliable().coherent(scope));
            let writer = net.writer(Qos::reliable().coherent(scope));
            let set = writer.begin_coherent().unwrap();
            net.write(&writer, [(1, 10), (2, 20)]);
            assert!(writer.begin_coherent().is_err());
            assert_eq!(reader.take_next(), None);
            set.end().unwrap();
            net.settle();
            assert_eq!(values(reader.take()), [10, 20]);

            let abandoned = writer.begin_coherent().unwrap();
            net.write(&writer, [(1, 11)]);
            drop(abandoned);
            net.write(&writer, [(1, 12)]);
            assert_eq!((values(reader.take()), reader.losses().lost), (vec![12], 1));
            assert_eq!(plain.take().map(|sample| sample.data.value).collect::<Vec<_>>(), [10, 11, 12, 20]);
        });
    }
}

#[test]
fn a_reader_that_joins_in_the_middle_gets_none_of_that_set() {
    for scope in [Topic, Group] {
        near_and_far(|net| {
            let qos = Qos::reliable().coherent(scope);
            let writer = net.writer(qos.clone());
            let set = writer.begin_coherent().unwrap();
            net.write(&writer, [(1, 10)]);
            let reader = net.reader(qos);
            net.write(&writer, [(2, 20)]);
            set.end().unwrap();
            let set = writer.begin_coherent().unwrap();
            net.write(&writer, [(1, 11), (2, 21)]);
            set.end().unwrap();
            net.settle();
            assert_eq!(values(reader.take()), [11, 21]);
        });
    }
}

#[test]
fn the_end_of_a_set_does_not_push_a_latched_sample_out() {
    spindle::message! { struct Mode { value: u32 } }
    near_and_far(|net| {
        let qos = Qos::latched().coherent(Topic);
        let writer = net.near.writer("mode", qos.clone()).unwrap();
        for value in [1, 2] {
            let set = writer.begin_coherent().unwrap();
            writer.write(&Mode { value }).unwrap();
            set.end().unwrap();
        }
        let reader = net.far.reader::<Mode>("mode", qos).unwrap();
        net.settle();
        assert_eq!(reader.take().map(|sample| sample.data.value).collect::<Vec<_>>(), [2]);
    });
}

#[test]
fn a_set_beyond_the_readers_limit_is_lost_and_later_ones_arrive() {
    near_and_far(|net| {
        let qos = Qos::reliable().keep_all().coherent(Topic);
        let (reader, writer) = (net.reader(qos.clone().max_samples(3)), net.writer(qos));
        for size in [5, 3] {
            let set = writer.begin_coherent().unwrap();
            net.write(&writer, (0..size).map(|id| (id, size)));
            set.end().unwrap();
        }
        net.settle();
        assert_eq!((values(reader.take()), reader.losses().lost), (vec![3; 3], 5));
    });
}

#[test]
fn a_full_reader_holds_its_group_back_and_no_set_is_lost() {
    near_and_far(|net| {
        let qos = Qos::reliable().keep_all().coherent(Group);
        let subscriber = net.far.subscriber(qos.clone()).unwrap();
        let readers = TOPICS.map(|topic| subscriber.reader(topic, qos.clone().max_samples(4)).unwrap());
        let linked = Linked { subscriber, readers, ..Linked::new(net, qos) };
        let mut got = [Vec::new(), Vec::new(), Vec::new()];
        for step in 0..200 {
            if step < 20 {
                linked.write_set(step, &linked.writers);
            }
            net.settle();
            let attended = if step < 30 { 1 } else { 3 };
            for (reader, got) in linked.readers.iter().zip(&mut got).take(attended) {
                got.extend(values(std::iter::from_fn(|| reader.take_next())));
            }
        }
        assert_eq!(got, [twice(0..20), twice(0..20), twice(0..20)]);
    });
}

#[test]
fn under_loss_group_sets_arrive_whole_or_not_at_all() {
    for (seed, reliable) in (0..16).map(|seed| (seed, seed % 2 == 0)) {
        let net = Net::apart(seed);
        let qos = if reliable { Qos::reliable() } else { Qos::best_effort() };
        let linked = Linked::new(&net, qos.keep_all().coherent(Group));
        net.link().loss(if reliable { 0.3 } else { 0.05 }).jitter(millis(u64::from(reliable) * 3));
        let mut sets = Vec::new();
        for step in 0..2000 {
            if step < 40 {
                linked.write_set(step, &linked.writers);
            }
            net.sim.run_for(millis(4)).unwrap();
            let [a, b, c] = linked.take();
            assert!(a == b && b == c && a == twice(a.iter().copied().step_by(2)), "seed {seed}: {a:?} {b:?} {c:?}");
            sets.extend(a.into_iter().step_by(2));
        }
        assert!(
            sets.is_sorted() && if reliable { sets.len() == 40 } else { (10..40).contains(&sets.len()) },
            "seed {seed}: {sets:?}"
        );
    }
}

#[test]
fn a_late_subscriber_gets_group_sets_whole_while_it_is_still_discovering() {
    for seed in 0..16 {
        let net = Net::apart(seed);
        let qos = Qos::reliable().keep_all().transient_local().coherent(Group);
        let linked = Linked::new(&net, qos.clone());
        (0..3).for_each(|value| linked.write_set(value, &linked.writers));
        let late = net.sim.host("late");
        net.sim.link(&net.sim.host("near"), &late).loss(0.3).jitter(millis(20));
        let subscriber = late.participant(Config::default()).unwrap().subscriber(qos.clone()).unwrap();
        let readers = TOPICS.map(|topic| subscriber.reader(topic, qos.clone()).unwrap());
        let (linked, mut got) = (Linked { subscriber, readers, ..linked }, Vec::new());
        while got.len() < 6 && net.sim.elapsed() < PATIENCE {
            net.settle();
            let [a, b, c] = linked.take();
            assert!(a == b && b == c, "seed {seed}: {a:?} {b:?} {c:?}");
            got.extend(a);
        }
        assert_eq!(got, twice(0..3), "seed {seed}");
    }
}

#[test]
fn idle_new_and_dropped_writers_hold_up_no_set() {
    near_and_far(|net| {
        let linked = Linked::new(net, Qos::reliable().coherent(Group));
        linked.write_set(1, &linked.writers[..1]);
        let extra = linked.publisher.writer::<Track>("a", Qos::reliable()).unwrap();
        net.settle();
        linked.write_set(2, std::slice::from_ref(&extra));
        drop(extra);
        linked.write_set(3, &linked.writers[..2]);
        net.settle();
        assert_eq!(linked.take(), [twice(1..=3), twice([3]), vec![]]);
    });
}

#[test]
fn a_publisher_that_vanishes_leaves_no_half_set() {
    let net = Net::apart(1);
    let linked = Linked::new(&net, Qos::reliable().coherent(Group));
    linked.write_set(1, &linked.writers);
    let _never_ended = linked.publisher.begin_coherent().unwrap();
    net.write(&linked.writers[1], [(0, 2)]);
    net.link().loss(1.0);
    net.sim.run_for(PATIENCE).unwrap();
    assert_eq!(linked.readers[1].matched_writers(), []);
    assert_eq!(linked.take(), [twice([1]), twice([1]), twice([1])]);
}

#[test]
fn nothing_enters_a_subscriber_during_an_access() {
    near_and_far(|net| {
        let linked = Linked::new(net, Qos::reliable().coherent(Group));
        let access = linked.subscriber.begin_access();
        linked.write_set(1, &linked.writers);
        net.settle();
        assert!(linked.take().iter().all(Vec::is_empty));
        drop(access);
        assert_eq!(linked.take(), [twice([1]), twice([1]), twice([1])]);
    });
}

#[test]
fn ordered_group_access_gives_the_order_of_writing_under_loss() {
    for seed in 0..8 {
        let net = Net::apart(seed);
        let linked = Linked::new(&net, Qos::reliable().keep_all().ordered(Group));
        net.link().loss(0.3).jitter(millis(3));
        let mut got = Vec::new();
        for step in 0..3000 {
            if step < 60 {
                linked.writers[(step * step / 3 % 3) as usize].write(&track(step % 2, step)).unwrap();
            }
            net.sim.run_for(millis(2)).unwrap();
            let access = linked.subscriber.begin_access();
            while let Some(next) = access.next_reader() {
                got.push(
                    linked.readers.iter().find(|reader| reader.guid() == next).unwrap().take_next().unwrap().data.value,
                );
            }
        }
        assert_eq!(got, (0..60).collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn ordered_topic_access_interleaves_instances_as_they_were_written() {
    near_and_far(|net| {
        let by_instance = net.reader(Qos::reliable().ordered(Instance));
        let (by_topic, writer) =
            (net.reader(Qos::reliable().ordered(Topic)), net.writer(Qos::reliable().ordered(Topic)));
        net.write(&writer, [(2, 1), (1, 2), (2, 3)]);
        assert_eq!((values(by_topic.take()), values(by_instance.take())), (vec![1, 2, 3], vec![1, 3, 2]));
    });
}
