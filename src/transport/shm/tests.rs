//! Links whose other end misbehaves.

use std::io::IoSlice;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::Arc;

use super::control::{self, Connection, Message, VERSION};
use super::ring::{Memory, Producer};
use super::segment::{OwnBuffer, RingSegment};
use super::*;
use crate::rtps::GuidPrefix;
use crate::sync::atomic::Ordering::Relaxed;
use crate::time::Instant;

const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7411);

fn fresh_prefix() -> GuidPrefix {
    GuidPrefix(std::array::from_fn(|_| fastrand::u8(..)))
}

fn open() -> (Receiver, GuidPrefix) {
    let prefix = fresh_prefix();
    (Receiver::open(prefix, Arc::default()).unwrap(), prefix)
}

fn drain(receiver: &mut Receiver) -> Vec<(Vec<u8>, Option<Payload>)> {
    let mut buffer = vec![0; 1 << 16];
    let mut records = Vec::new();
    while let Some(arrival) = receiver.receive(&mut buffer) {
        if let Arrival::Record(Record { len, attachment, .. }) = arrival {
            records.push((buffer[..len].to_vec(), attachment));
        }
    }
    records
}

fn send(sender: &Sender, bytes: &[u8], now: Instant) -> Option<io::Result<()>> {
    sender.send(ADDRESS, (&[IoSlice::new(bytes)], bytes.len()), None, || now)
}

/// A sender's link, whose receiving end the test plays.
fn offered() -> (Receiver, GuidPrefix, Connection, RingSegment) {
    let ((ours, _), peer) = (open(), fresh_prefix());
    let listener = control::listen(peer).unwrap();
    ours.sender().meet(peer, ADDRESS);
    let connection = Connection::accept(&listener).unwrap();
    let Ok(Some(Message::Offer { ring })) = connection.receive() else { panic!("no offer") };
    (ours, peer, connection, RingSegment::open(&ring).unwrap())
}

fn accept(ours: &mut Receiver, connection: &Connection, proof: u32) {
    let doorbell = rustix::event::eventfd(0, rustix::event::EventfdFlags::CLOEXEC).unwrap();
    connection.send(Message::Accept { proof, doorbell: doorbell.as_fd() }).unwrap();
    ours.attend();
}

fn reason(ours: &Receiver, peer: GuidPrefix) -> String {
    assert!(send(ours.sender(), b"left to UDP", Instant::ZERO).is_none());
    ours.sender().status(peer).unwrap().unwrap_err()
}

#[test]
fn a_ring_is_used_only_once_the_peer_has_proved_that_it_sees_it_in_our_layout() {
    let (mut ours, peer, connection, segment) = offered();
    assert!(reason(&ours, peer).contains("yet to answer"));
    accept(&mut ours, &connection, segment.header().proof.load(Relaxed) ^ 1);
    assert!(reason(&ours, peer).contains("broke"));

    let (mut ours, peer, connection, _) = offered();
    connection.send_words([VERSION + 1, 2, 0, 0], None).unwrap();
    ours.attend();
    assert!(reason(&ours, peer).contains("version 2"));

    let (mut ours, peer, connection, segment) = offered();
    accept(&mut ours, &connection, segment.header().proof.load(Relaxed));
    assert_eq!(ours.sender().status(peer), Some(Ok(())));
    connection.send(Message::Refuse).unwrap();
    ours.attend();
    assert!(reason(&ours, peer).contains("cannot use the ring"));
}

#[test]
fn a_segment_that_could_shrink_or_is_of_another_size_or_version_is_refused() {
    let (mut receiver, prefix) = open();
    let unsealed = rustix::fs::memfd_create("unsealed", rustix::fs::MemfdFlags::CLOEXEC).unwrap();
    let (small, (_, ring)) = (OwnBuffer::create(4096).unwrap(), RingSegment::create().unwrap());
    rustix::fs::ftruncate(&unsealed, rustix::fs::fstat(&ring).unwrap().st_size as u64).unwrap();
    for (version, file) in [(VERSION, &unsealed), (VERSION, &small.file), (VERSION + 1, &ring)] {
        let connection = Connection::to(prefix).unwrap();
        connection.send_words([version, 0, 0, 0], Some(file.as_fd())).unwrap();
        receiver.attend();
        assert!(matches!(connection.receive(), Ok(Some(Message::Refuse))));
    }
}

#[test]
fn a_peer_cannot_write_to_a_buffer_that_it_was_sent() {
    assert!(rustix::io::write(&OwnBuffer::create(4096).unwrap().file, b"x").is_err());
}

#[test]
fn a_full_ring_holds_the_sender_back_only_for_a_while() {
    let (mut ours, _, connection, segment) = offered();
    accept(&mut ours, &connection, segment.header().proof.load(Relaxed));
    let send = |now| send(ours.sender(), &[0; 60_000], now).unwrap();
    assert_eq!((0..).take_while(|_| send(Instant::ZERO).is_ok()).count(), RingSegment::CAPACITY / 60_000);
    assert!(send(Instant::ZERO + std::time::Duration::from_secs(1)).is_ok());
}

#[test]
fn a_peer_that_returns_no_buffer_is_lent_twice_its_quota_and_more_once_it_does() {
    let (mut ours, _, connection, segment) = offered();
    accept(&mut ours, &connection, segment.header().proof.load(Relaxed));
    let lend = || {
        let buffer = SharedBuffer::new(1).unwrap();
        let (slot, payload) = (buffer.block().slot, buffer.freeze(0..1));
        ours.sender().can_attach(ADDRESS, &payload).then(|| {
            ours.sender().send(ADDRESS, (&[IoSlice::new(b"DATA")], 4), Some(&payload), || Instant::ZERO);
            slot
        })
    };
    let lent: Vec<_> = std::iter::from_fn(lend).collect();
    assert_eq!(lent.len(), 64);
    segment.header().returned[lent[0] as usize].store(1, Relaxed);
    assert_eq!(std::iter::from_fn(lend).count(), 1);
}

#[test]
fn a_receiver_that_scribbles_on_its_position_ends_the_link() {
    let (mut ours, peer, connection, segment) = offered();
    accept(&mut ours, &connection, segment.header().proof.load(Relaxed));
    segment.control().words()[1].store(3 << 20, Relaxed);
    assert!((0..20).any(|_| send(ours.sender(), &[0; 60_000], Instant::ZERO).is_none()));
    assert!(reason(&ours, peer).contains("corrupted"));
}

#[test]
fn a_sender_that_scribbles_on_the_ring_and_its_references_harms_only_its_own_link() {
    let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
    let ((mut receiver, prefix), (mut honest, _)) = (open(), open());
    honest.sender().meet(prefix, ADDRESS);
    receiver.attend();
    honest.attend();
    let (buffer, mut random, mut borrowed) = (OwnBuffer::create(4096).unwrap(), fastrand::Rng::with_seed(8), 0);
    for _ in 0..2000 {
        let (connection, (segment, file)) = (Connection::to(prefix).unwrap(), RingSegment::create().unwrap());
        connection.send(Message::Offer { ring: file.as_fd() }).unwrap();
        connection.send(Message::Share { slot: 1, serial: 1, buffer: buffer.file.as_fd() }).unwrap();
        receiver.attend();
        let mut word =
            || random.choice([0, 1, 1, 1, 24, 4096, 4097, 1 << 20, u32::MAX, random.clone().u32(..)]).unwrap();
        let segment = Arc::new(segment);
        let mut ring = Producer::new(segment.clone());
        for _ in 0..4 {
            ring.push(std::array::from_fn(|_| word()), &[IoSlice::new(b"datagram")], 8);
        }
        match word() {
            0 => segment.control().words()[0].store(word(), Relaxed),
            24 => segment.write(0, &word().to_ne_bytes()),
            4096 => connection.send_words([VERSION, word() % 6, word(), word()], Some(file.as_fd())).unwrap(),
            _ => {}
        }
        send(honest.sender(), b"honest", Instant::ZERO).unwrap().unwrap();
        let records = drain(&mut receiver);
        assert_eq!(records.iter().filter(|(bytes, _)| bytes == b"honest").count(), 1);
        borrowed +=
            records.iter().filter_map(|(_, it)| it.as_ref()).filter(|it| it.iter().all(|&byte| byte == 0)).count();
    }
    assert!(borrowed > 0, "no reference was ever valid");
}

#[test]
fn the_id_that_stands_for_all_unmapped_users_proves_nothing() {
    let pairs = [(1000, 1000), (0, 1000), (65534, 1000), (65534, 65534)];
    assert_eq!(pairs.map(|(theirs, ours)| control::check_same_user(theirs, ours).is_ok()), [true, false, false, false]);
}
