//! One suite for every route and every way to write.

use std::sync::Arc;
use std::thread;

use spindle::dds::{InstanceState, SampleState, Status};

use super::*;

type Write = fn(&Writer<Image>, u32, usize);

const WRITES: [Write; 4] = [
    |writer, number, len| writer.write(&image(number, len)).unwrap(),
    |writer, number, len| writer.write_owned(image(number, len)).unwrap(),
    |writer, number, len| writer.write_shared(Arc::new(image(number, len))).unwrap(),
    write_by_loan,
];

fn write(writer: &Writer<Image>, number: u32, len: usize) {
    WRITES[number as usize % WRITES.len()](writer, number, len);
}

macro_rules! on_every_route {
    ($(fn $name:ident($pair:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            for &way in WAYS {
                println!("{way:?}");
                let $pair = Pair::new(way);
                $body
            }
        }
    )*};
}

spindle::message! {
    struct Tile {
        #[cdr(key)]
        id: u32,
        heights: Vec<f64>,
        name: String,
        marks: Vec<u8>,
        last: u64,
    }

    #[cdr(appendable)]
    struct Growing {
        bytes: Vec<u8>,
        note: Option<String>,
    }
}

on_every_route! {
    fn every_size_arrives_once_and_in_order(pair) {
        let (writer, reader) = pair.matched::<Image>(keep_all());
        let sizes = [(0, 8), (64, 12_000), (1023, 2000), (32_700, 8), (65_401, 80), (1 << 20, 8), (9 << 20, 4), (7, 4)];
        let samples = || (0..).zip(sizes.into_iter().flat_map(|(len, count)| std::iter::repeat_n(len, count)));
        thread::scope(|scope| {
            scope.spawn(|| samples().for_each(|(number, len)| write(&writer, number, len)));
            assert!(samples().all(|(number, len)| ready(&reader).take_next().unwrap().data == image(number, len)));
        });
        writer.wait_for_acknowledgments(PATIENCE).unwrap();
        assert_eq!((reader.take_next(), reader.losses()), (None, Default::default()));
    }

    fn best_effort_loses_nothing_from_the_first_sample_on(pair) {
        let reader = pair.far.reader::<Image>(&pair.topic, Qos::best_effort().keep_all()).unwrap();
        let writer = pair.near.writer(&pair.topic, Qos::best_effort().keep_all()).unwrap();
        writer.wait_for_readers(1, PATIENCE).unwrap();
        (0..200).for_each(|number| write(&writer, number, 100));
        assert!((0..200).all(|number| ready(&reader).take_next().unwrap().data == image(number, 100)));
    }

    fn sample_info_and_statuses_are_the_same(pair) {
        let (writer, reader) = pair.matched::<Image>(Qos::reliable().keep_last(4));
        for number in 0..6 {
            write(&writer, number, LARGE);
            writer.wait_for_acknowledgments(PATIENCE).unwrap();
        }
        assert!(reader.read().map(|sample| sample.data).eq((2..6).map(|number| image(number, LARGE))));
        for (sequence, sample) in (3..).zip(reader.take()) {
            let info = sample.info;
            assert_eq!((info.writer, info.sequence, info.sample_state), (writer.guid(), sequence, SampleState::Read));
            assert!(info.valid_data && info.source_time <= info.reception_time);
        }
        assert_eq!((reader.losses().evicted, reader.status(Status::SampleLost)), (2, None));
    }

    fn a_late_filtered_reader_gets_its_part_of_the_history(pair) {
        let qos = Qos::reliable().transient_local().keep_last(8);
        let writer = pair.near.writer(&pair.topic, qos.clone()).unwrap();
        (0..10).for_each(|number| write(&writer, number, LARGE));
        let reader = pair.far.filtered_reader(&pair.topic, qos, |image: &Image| image.width != 5).unwrap();
        for number in [2, 3, 4, 6, 7, 8, 9] {
            assert_eq!(ready(&reader).take_view().unwrap().data(), pattern(number, LARGE));
        }
    }

    fn instances_with_several_large_arrays_live_and_end(pair) {
        let (writer, reader) = pair.matched::<Tile>(keep_all());
        let tile = |id: u32| {
            let (heights, marks) = (vec![f64::from(id); 5000 * id as usize], pattern(id, 90_000 + id as usize));
            Tile { id, heights, name: "x".repeat(id as usize), marks, last: u64::MAX - u64::from(id) }
        };
        for id in 0..9 {
            if id % 3 == 2 { writer.write_owned(tile(id)) } else { writer.write(&tile(id)) }.unwrap();
            assert!(ready(&reader).take_next().unwrap().data == tile(id));
        }
        writer.dispose(&tile(2)).unwrap();
        let notice = ready(&reader).take_next().unwrap();
        assert_eq!((notice.data.id, notice.info.instance_state), (2, InstanceState::Disposed));
    }

    fn a_large_sample_with_length_headers_is_whole(pair) {
        let (writer, reader) = pair.matched::<Growing>(keep_all());
        let sample = Growing { bytes: pattern(1, LARGE + 1), note: Some("end".into()) };
        writer.write(&sample).unwrap();
        assert!(ready(&reader).take_next().unwrap().data == sample);
    }

    fn a_full_reader_holds_the_writer_back_and_loses_nothing(pair) {
        let mut qos = keep_all();
        qos.limits.max_bytes = Some(3 * LARGE);
        let (writer, reader) = pair.matched::<Image>(qos);
        thread::scope(|scope| {
            scope.spawn(|| (0..40).for_each(|number| write(&writer, number, LARGE)));
            for number in 0..40 {
                assert!(ready(&reader).read().count() <= 3);
                assert!(reader.take_next().unwrap().data == image(number, LARGE));
            }
        });
    }
}

#[test]
#[cfg_attr(spindle_portable, ignore = "needs shared memory")]
fn one_writer_serves_all_routes_at_once_and_says_which_is_which() {
    let Pair { near, topic, .. } = Pair::new(Way::InProcess);
    let peers = [Way::InProcess, Way::SharedMemory, Way::Udp].map(|way| Pair::reached_from(&near, way));
    let readers = peers.each_ref().map(|peer| peer.reader::<Image>(&topic, keep_all()).unwrap());
    let writer = near.writer(&topic, keep_all()).unwrap();
    writer.wait_for_readers(3, PATIENCE).unwrap();
    (0..8).for_each(|number| write(&writer, number, LARGE));
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    for reader in &readers {
        assert!(reader.take().map(|sample| sample.data).eq((0..8).map(|number| image(number, LARGE))));
    }

    let route = |from: &Participant, to: &Participant| from.route_to(to.guid()).unwrap().to_string();
    until(|| route(&near, &peers[1]) == "shared memory");
    assert_eq!(route(&near, &peers[0]), "in process");
    assert_eq!(route(&near, &peers[2]), "UDP, because it offers no shared memory in this network namespace");
    assert_eq!(route(&peers[2], &near), "UDP, because shared memory is turned off");
    peers[1].shutdown();
    until(|| near.route_to(peers[1].guid()).is_none());
}

#[test]
#[cfg_attr(spindle_portable, ignore = "needs shared memory")]
fn a_busy_callback_delays_no_acknowledgment_of_what_is_still_in_the_ring() {
    let (writer, reader) = Pair::new(Way::SharedMemory).matched::<Image>(keep_all());
    let (executor, writer) = (spindle::executor::Executor::new(), Arc::new(writer));
    (0..5).for_each(|number| write(&writer, number, LARGE));
    executor.on(reader, move |_| {
        let wait = || writer.write(&image(0, 1)).and_then(|()| writer.wait_for_acknowledgments(PATIENCE));
        thread::scope(|scope| scope.spawn(wait).join().unwrap())
    });
    assert!(executor.spin_once(PATIENCE).unwrap());
}
