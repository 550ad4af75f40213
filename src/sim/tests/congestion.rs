//! Slow, shallow, long and lossy paths.

use super::*;
use crate::rtps::EntityId;

const SECOND: Duration = Duration::from_secs(1);
const MEGABIT: u64 = 1_000_000;
const IMAGE: usize = 100_000;

fn keep_all() -> Qos {
    Qos::reliable().keep_all().max_blocking_time(PATIENCE)
}

/// Two hosts that take each other for another vendor's, and so use nothing beyond the standard.
fn strangers(seed: u64) -> Pair {
    let pair = Pair::new(seed);
    let mut state = pair.sim.world.state.lock();
    let wires = &mut state.wires;
    wires.in_flight.values_mut().for_each(disguise);
    wires.tap = Some(Box::new(|packet| {
        disguise(packet);
        let is_ours = |it: Submessage<'_>| match it {
            Submessage::AckNack(acknack) => acknack.echo.is_some() || acknack.continues,
            other => other.endpoints().1 == EntityId::PROBE_WRITER,
        };
        assert!(!submessages(packet).any(is_ours));
        true
    }));
    drop(state);
    return pair;

    fn disguise(packet: &mut Packet) {
        let is_announcement = submessages(packet).any(|it| it.endpoints().1 == EntityId::SPDP_WRITER);
        if is_announcement && let Some(at) = packet.bytes.windows(15).position(|name| name == b"spindle.version") {
            packet.bytes = [&packet.bytes[..at], b"another", &packet.bytes[at + 7..]].concat().into();
        }
    }
}

fn pair_of(are_ours: bool, seed: u64) -> Pair {
    if are_ours { Pair::new(seed) } else { strangers(seed) }
}

/// A 20 Hz camera and a 100 Hz sensor, with a viewer of both across the link.
struct Robot {
    images: (Writer<Blob>, Reader<Blob>),
    readings: (Writer<Blob>, Reader<Blob>),
    tick: u32,
}

/// What reached the viewer. Ages are in ticks of 10 ms.
#[derive(Debug, Default)]
struct Seen {
    images: usize,
    oldest_image: u32,
    readings: usize,
    oldest_reading: u32,
}

impl Robot {
    fn new(pair: &Pair, qos: Qos) -> Self {
        let writer = pair.near.writer("readings", Qos::best_effort().keep_last(1)).unwrap();
        let readings = (writer, pair.far.reader("readings", Qos::best_effort().keep_all()).unwrap());
        readings.0.wait_for_readers(1, PATIENCE).unwrap();
        Self { images: pair.matched(qos.clone(), qos.keep_all()), readings, tick: 0 }
    }

    fn run(&mut self, pair: &Pair, seconds: u32) -> Seen {
        let mut seen = Seen::default();
        for _ in 0..100 * seconds {
            let before = pair.sim.elapsed();
            if self.tick.is_multiple_of(5) {
                self.images.0.write(&blob(self.tick, IMAGE)).unwrap();
            }
            self.readings.0.write(&blob(self.tick, 100)).unwrap();
            assert_eq!(pair.sim.elapsed(), before, "a write has blocked");
            pass(&pair.sim, 10 * MILLISECOND);
            self.tick += 1;
            for image in self.images.1.take().map(|sample| sample.data) {
                assert!(image == blob(image.number, IMAGE));
                (seen.images, seen.oldest_image) = (seen.images + 1, seen.oldest_image.max(self.tick - image.number));
            }
            for number in numbers(&self.readings.1) {
                (seen.readings, seen.oldest_reading) = (seen.readings + 1, seen.oldest_reading.max(self.tick - number));
            }
        }
        eprintln!("{seen:?} {:?} {}", pair.link().traffic(), pair.near.statistics().slowdowns);
        seen
    }
}

#[test]
fn a_slow_viewer_gets_whole_fresh_images_and_slows_nothing_else() {
    for (are_ours, qos) in [true, false].into_iter().flat_map(|it| [(it, Qos::best_effort()), (it, Qos::reliable())]) {
        let pair = pair_of(are_ours, 1);
        // Room for five of the twenty images a second.
        pair.link().bandwidth(4_400_000).delay(2 * MILLISECOND);
        let mut robot = Robot::new(&pair, qos.clone().keep_last(10));
        let neighbour = pair.near_host.participant(Config::default()).unwrap();
        let local = neighbour.reader::<Blob>("topic", qos.keep_all()).unwrap();
        robot.images.0.wait_for_readers(2, PATIENCE).unwrap();
        robot.run(&pair, 4);

        let late = pair.near.writer::<Blob>("late", Qos::reliable()).unwrap();
        let _reader = pair.far.reader::<Blob>("late", Qos::reliable()).unwrap();
        late.wait_for_readers(1, 150 * MILLISECOND).unwrap();
        let seen = robot.run(&pair, 4);
        assert!(seen.images >= 15 && seen.oldest_image <= 50, "{seen:?}");
        assert!(seen.readings >= 390 && seen.oldest_reading <= 12, "{seen:?}");
        assert_eq!(numbers(&local).len(), 8 * 20);
        let counts = pair.near.statistics();
        assert!(counts.slowdowns > 0 && counts.skipped > 50, "{counts:?}");
    }
}

#[test]
fn a_deep_queue_that_has_drained_is_not_filled_again() {
    for (are_ours, seed) in [(true, 1), (false, 1), (false, 2), (false, 3)] {
        let pair = pair_of(are_ours, seed);
        let mut robot = Robot::new(&pair, Qos::best_effort().keep_last(1));
        pair.link().bandwidth((2 + seed) * MEGABIT).queue(2 * SECOND);
        robot.run(&pair, 7);
        let seen = robot.run(&pair, 7);
        assert!(seen.images >= 12 && seen.oldest_image <= 80, "{seen:?}");
    }
}

#[test]
fn a_path_that_drops_before_it_queues_still_carries_whole_images() {
    let pair = Pair::new(2);
    pair.link().bandwidth(10 * MEGABIT).queue(6 * MILLISECOND);
    let mut robot = Robot::new(&pair, Qos::best_effort().keep_last(1));
    robot.run(&pair, 3);
    let seen = robot.run(&pair, 4);
    assert!(seen.images >= 32, "{seen:?}");
}

#[test]
fn images_that_are_replaced_before_their_repair_still_arrive_through_loss() {
    for are_ours in [true, false] {
        let pair = pair_of(are_ours, 3);
        let mut robot = Robot::new(&pair, Qos::reliable().keep_last(1));
        pair.link().bandwidth(8 * MEGABIT).delay(15 * MILLISECOND).loss(0.1);
        robot.run(&pair, 4);
        let seen = robot.run(&pair, 4);
        assert!(seen.images >= 18 && seen.oldest_image <= 120, "{seen:?}");
    }
}

#[test]
fn the_rate_follows_a_path_that_changes() {
    for are_ours in [true, false] {
        let pair = pair_of(are_ours, 4);
        let mut robot = Robot::new(&pair, Qos::best_effort().keep_last(1));
        assert_eq!((robot.run(&pair, 1).images, pair.near.statistics().slowdowns), (20, 0));
        pair.link().bandwidth(2 * MEGABIT);
        robot.run(&pair, 3);
        assert!(robot.run(&pair, 2).images >= 3);
        pair.link().reset();
        robot.run(&pair, 1);
        assert!(robot.run(&pair, 1).images >= 20);
        pair.link().partition();
        robot.run(&pair, 3);
        pair.link().heal();
        assert!(robot.run(&pair, 1).images > 0);
        assert!(robot.run(&pair, 1).images >= 20);
    }
}

#[test]
fn delay_that_is_not_our_doing_does_not_starve_us() {
    for are_ours in [true, false] {
        let pair = pair_of(are_ours, 5);
        let mut robot = Robot::new(&pair, Qos::best_effort().keep_last(1));
        robot.run(&pair, 1);
        pair.link().delay(40 * MILLISECOND);
        robot.run(&pair, 5);
        assert!(robot.run(&pair, 2).images >= 36);
    }
}

/// The share of a link's rate that reliable samples of `len` bytes get, and how many bytes are sent for each of them.
fn saturate(pair: &Pair, megabits: u64, len: usize, count: u32) -> (f64, f64) {
    let (writer, reader) = pair.matched(keep_all(), keep_all());
    let (start, sent) = (pair.sim.elapsed(), pair.link().traffic().bytes);
    let mut received = Vec::new();
    for number in 0..count {
        writer.write(&blob(number, len)).unwrap();
        received.extend(numbers(&reader));
    }
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    received.extend(numbers(&reader));
    assert!(received.into_iter().eq(0..count));
    let bytes = len as f64 * f64::from(count);
    let share = 8.0 * bytes / (pair.sim.elapsed() - start).as_secs_f64() / (megabits * MEGABIT) as f64;
    let cost = (pair.link().traffic().bytes - sent) as f64 / bytes;
    eprintln!("share {share} cost {cost} {:?} {:?}", pair.near.statistics(), pair.far.statistics());
    (share, cost)
}

#[test]
fn random_loss_does_not_collapse_the_rate_and_only_what_is_lost_is_sent_again() {
    for (len, count) in [(1024, 12_000), (1 << 20, 12)] {
        let pair = Pair::new(6);
        pair.link().bandwidth(1000 * MEGABIT).delay(MILLISECOND / 5).loss(0.1);
        let (share, cost) = saturate(&pair, 1000, len, count);
        assert!(share > 0.65 && cost < 1.3, "{share} {cost}");
        let (near, far) = (pair.near.statistics(), pair.far.statistics());
        assert!(near.resent > 900 && far.requested >= near.resent && far.duplicates == 0, "{near:?} {far:?}");
    }
}

#[test]
fn keep_all_fills_a_bottleneck_without_flooding_it() {
    for (are_ours, queue) in [(true, 200), (true, 5), (false, 200)] {
        let pair = pair_of(are_ours, 7);
        pair.link().bandwidth(20 * MEGABIT).delay(2 * MILLISECOND).queue(queue * MILLISECOND);
        // The first window is sent before anything is known of the path.
        saturate(&pair, 20, 100_000, 30);
        let (share, cost) = saturate(&pair, 20, 100_000, 60);
        assert!(share > 0.75 && cost < 1.2, "{share} {cost}");
    }
}

#[test]
fn a_closing_writer_finishes_a_sample_that_takes_seconds() {
    let pair = Pair::new(10);
    let (writer, reader) = pair.matched(keep_all(), keep_all());
    pair.link().bandwidth(2 * MEGABIT).loss(0.05);
    writer.write(&blob(1, 500_000)).unwrap();
    drop(writer);
    assert_eq!(numbers(&reader), [1]);
}

#[test]
fn writers_share_a_slow_path_evenly() {
    let pair = Pair::new(8);
    pair.link().bandwidth(8 * MEGABIT);
    let qos = Qos::best_effort();
    let writers = ["a", "b", "c"].map(|topic| pair.near.writer(topic, qos.clone().keep_last(1)).unwrap());
    let readers = ["a", "b", "c"].map(|topic| pair.far.reader(topic, qos.clone().keep_all()).unwrap());
    pass(&pair.sim, SECOND);
    for number in 0..100 {
        writers.iter().for_each(|writer| writer.write(&blob(number, 50_000)).unwrap());
        pass(&pair.sim, 50 * MILLISECOND);
    }
    let counts = readers.each_ref().map(|reader| numbers(reader).len());
    assert!(counts.iter().all(|count| (20..40).contains(count)), "{counts:?}");
}

#[test]
fn partial_samples_are_capped_and_expire_and_late_fragments_start_none() {
    let pair = Pair::new(9);
    let (writer, reader) = pair.matched(Qos::best_effort(), Qos::best_effort().keep_all());
    pair.link().duplication(1.0).jitter(MILLISECOND);
    writer.write(&blob(0, 5000)).unwrap();
    pass(&pair.sim, 3 * SECOND);
    let counts = pair.far.statistics();
    assert_eq!((numbers(&reader), counts.duplicates, counts.incomplete), (vec![0], 4, 0));

    filter(&pair.sim, |packet| {
        !user_submessages(packet).any(|it| matches!(it, Submessage::DataFrag(it) if it.offset == 0))
    });
    pair.link().reset();
    for number in 1..=10 {
        writer.write(&blob(number, 2000)).unwrap();
        pass(&pair.sim, 5 * MILLISECOND);
    }
    assert_eq!(pair.far.statistics().incomplete, 7);
    pass(&pair.sim, 2 * SECOND);
    assert_eq!((numbers(&reader), pair.far.statistics().incomplete), (vec![], 10));
}

#[test]
fn a_huge_sample_that_awaits_repair_leaves_room_for_the_one_behind_it() {
    let pair = Pair::new(10);
    let (writer, reader) = pair.matched(Qos::reliable().keep_all(), Qos::reliable().keep_all());
    let mut second_has_come = false;
    filter(&pair.sim, move |packet| {
        user_submessages(packet).all(|submessage| {
            let Submessage::DataFrag(frag) = submessage else { return true };
            let is_last = frag.offset + frag.data.payload.len() >= frag.fragments.sample_size;
            second_has_come |= is_last && frag.data.sequence == 2;
            second_has_come || !is_last
        })
    });
    (0..2).for_each(|number| writer.write(&blob(number, 17 << 20)).unwrap());
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    assert_eq!((numbers(&reader), pair.far.statistics().unbuffered), (vec![0, 1], 0));
}
