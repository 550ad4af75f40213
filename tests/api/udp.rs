//! Participants on real sockets, over loopback.

use std::collections::BTreeSet;
use std::net::UdpSocket;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use spindle::dds::{Config, DiscoveryRange, Participant, Reader, Writer};
use spindle::executor::Executor;
use spindle::msgs::std_msgs::UInt8MultiArray as Bytes;
use spindle::qos::Qos;
use spindle::waitset::{WaitResult, WaitSet};

const PATIENCE: Duration = Duration::from_secs(60);

fn participant() -> Participant {
    Participant::with_config(Config::default().range(DiscoveryRange::Localhost).domain(99).shared_memory(false))
        .unwrap()
}

/// A writer and a reader in participants of their own, on a topic that no other test has.
fn matched(qos: Qos) -> (Writer<Bytes>, Reader<Bytes>) {
    let (near, far) = (participant(), participant());
    let topic = near.guid().to_string();
    let (writer, reader) = (near.writer(&topic, qos.clone()).unwrap(), far.reader(&topic, qos).unwrap());
    writer.wait_for_readers(1, PATIENCE).unwrap();
    (writer, reader)
}

fn bytes(number: usize, len: usize) -> Bytes {
    Bytes { data: number.to_le_bytes().repeat(len / 8), ..Bytes::default() }
}

fn wait_and_take(reader: &Reader<Bytes>) -> Bytes {
    let waitset = WaitSet::new();
    waitset.attach(reader).unwrap();
    assert!(matches!(waitset.wait(PATIENCE), WaitResult::Ready(_)));
    reader.take_next().unwrap().data
}

#[test]
fn keep_all_carries_every_size_in_order_to_a_waiting_thread() {
    let (writer, reader) = matched(Qos::reliable().keep_all().max_blocking_time(PATIENCE));
    let sizes = [(0, 10), (64, 20_000), (1024, 2000), (65_400, 20), (1 << 20, 12), (9 << 20, 1)];
    let samples = || sizes.into_iter().flat_map(|(len, count)| (0..count).map(move |number| bytes(number, len)));
    thread::scope(|scope| {
        scope.spawn(|| samples().for_each(|sample| writer.write(&sample).unwrap()));
        assert!(samples().all(|sample| wait_and_take(&reader) == sample));
    });
}

#[test]
fn the_tail_of_a_burst_leaves_although_the_writing_thread_never_waits() {
    let (writer, reader) = matched(Qos::best_effort().keep_all());
    thread::scope(|scope| _ = scope.spawn(|| (0..100).for_each(|number| writer.write(&bytes(number, 8)).unwrap())));
    assert!((0..100).all(|number| wait_and_take(&reader) == bytes(number, 8)));
}

#[test]
fn a_blocked_callback_delays_no_acknowledgment_even_in_the_middle_of_a_batch() {
    let (near, far) = (participant(), participant());
    let topic = near.guid().to_string();
    let writer = Arc::new(near.writer(&topic, Qos::reliable().keep_all()).unwrap());
    let executor = Executor::new();
    let shared = writer.clone();
    let reader = far.reader::<Bytes>(&topic, Qos::reliable().keep_last(1)).unwrap();
    executor.on(reader, move |_| {
        thread::scope(|scope| scope.spawn(|| shared.wait_for_acknowledgments(PATIENCE)).join().unwrap())
    });
    writer.wait_for_readers(1, PATIENCE).unwrap();
    (0..100).for_each(|number| writer.write(&bytes(number, 8)).unwrap());
    assert!(executor.spin_once(PATIENCE).unwrap());
}

#[test]
fn a_blocked_callback_keeps_no_other_thread_from_the_datagram_behind_its_own() {
    let ((first_writer, first), (second_writer, second)) = (matched(Qos::best_effort()), matched(Qos::best_effort()));
    let (executor, (done, finished)) = (Executor::new(), mpsc::sync_channel(0));
    executor.on(first, move |_| finished.recv_timeout(PATIENCE));
    thread::scope(|scope| {
        scope.spawn(|| (0..200).for_each(|_| assert!(executor.spin_once(PATIENCE).unwrap())));
        for number in 0..200 {
            [&first_writer, &second_writer].into_iter().for_each(|writer| writer.write(&bytes(number, 8)).unwrap());
            assert_eq!(wait_and_take(&second), bytes(number, 8));
            done.send(()).unwrap();
        }
    });
}

#[test]
fn every_participant_gets_a_fresh_identity() {
    assert_eq!((0..20).map(|_| participant().guid()).collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn the_localhost_range_listens_on_loopback_alone_and_counts_junk() {
    let (near, far) = (participant(), participant());
    let [address] = far.info().data_addresses[..] else { panic!("not one address") };
    assert!(address.ip().is_loopback());
    UdpSocket::bind(("127.0.0.2", address.port())).expect("the port is bound on 127.0.0.1 only");

    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"RTPS", address).unwrap();
    let topic = near.guid().to_string();
    let (writer, reader) =
        (near.writer(&topic, Qos::reliable()).unwrap(), far.reader(&topic, Qos::reliable()).unwrap());
    writer.wait_for_readers(1, PATIENCE).unwrap();
    writer.write(&bytes(1, 8)).unwrap();
    assert_eq!((wait_and_take(&reader), far.statistics().malformed), (bytes(1, 8), 1));
}

#[test]
fn with_discovery_off_a_participants_own_endpoints_still_meet() {
    let alone = Participant::with_config(Config::default().range(DiscoveryRange::Off)).unwrap();
    let writer = alone.writer("topic", Qos::latched()).unwrap();
    writer.write(&bytes(1, 8)).unwrap();
    assert_eq!(alone.reader::<Bytes>("topic", Qos::latched()).unwrap().take_next().unwrap().data, bytes(1, 8));
    assert!(alone.writer::<Bytes>("", Qos::default()).unwrap_err().to_string().contains("use 1 to 255 bytes"));
}
