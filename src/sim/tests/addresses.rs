//! Announcements whose addresses are invalid, somebody else's, or of no use.

use std::net::SocketAddr;

use super::*;
use crate::dds::Contact;
use crate::rtps::EntityId;

const SECOND: Duration = Duration::from_secs(1);

/// Whether `packet` is an announcement and nothing else.
fn is_announcement(packet: &Packet) -> bool {
    let mut message = Interpreter::new(&packet.bytes).unwrap();
    std::iter::from_fn(|| message.next(&packet.bytes).unwrap()).all(|it| it.endpoints().1 == EntityId::SPDP_WRITER)
}

/// The announcement of a participant that has since crashed, with `address` for each of its own.
fn announcement_of(sim: &Simulation, host: &Host, address: SocketAddr) -> Vec<u8> {
    let recorded = Arc::new(Mutex::new(Vec::new()));
    let shared = recorded.clone();
    filter(sim, move |packet| {
        *shared.lock().unwrap() = packet.bytes.to_vec();
        false
    });
    let participant = host.participant(Config::default().lease(3600 * SECOND)).unwrap();
    host.crash();
    drop(participant);
    let (mut bytes, SocketAddr::V4(address)) = (recorded.lock().unwrap().clone(), address) else { unreachable!() };
    // A locator ends with the port, twelve zeros and the address.
    let own = [&[0; 12][..], &host.address().octets()].concat();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(&own)).collect();
    assert_eq!(places.len(), 2);
    for at in places {
        bytes[at - 4..at].copy_from_slice(&u32::from(address.port()).to_le_bytes());
        bytes[at + 12..at + 16].copy_from_slice(&address.ip().octets());
    }
    bytes
}

/// Starts counting the datagrams for `host`, and drops those that are not `kept`.
fn count_sent_to(sim: &Simulation, host: &Host, kept: fn(&Packet) -> bool) -> impl Fn() -> Traffic + use<> {
    let (counts, host) = (Arc::new(Mutex::new(Traffic::default())), host.address());
    let shared = counts.clone();
    filter(sim, move |packet| {
        let (counts, is_counted) = (&mut *shared.lock().unwrap(), packet.to.0 == host && packet.from.ip() != host);
        counts.datagrams += usize::from(is_counted);
        counts.data += user_submessages(packet).filter(|_| is_counted).count();
        !is_counted || kept(packet)
    });
    move || std::mem::take(&mut *counts.lock().unwrap())
}

#[test]
fn addresses_that_cannot_be_one_other_host_are_ignored() {
    let unusable = ["198.18.0.3:0", "0.0.0.0:7410", "255.255.255.255:7410", "239.255.0.1:7410"];
    // For these the port is known, and so the address that the announcement came from can be tried.
    let misleading = ["127.0.0.1:7410", "198.18.0.1:7410", "198.19.255.255:7410", "0.1.2.3:7410", "240.0.0.1:7410"];
    for address in unusable.into_iter().chain(misleading) {
        let sim = Simulation::with_seed(1);
        let (near, far) = (sim.host("near"), sim.host("far"));
        let announcement = announcement_of(&sim, &far, address.parse().unwrap());
        let participant = near.participant(Config::default()).unwrap();
        filter(&sim, |_| true);
        inject(&sim, far.address(), &near, &announcement);
        let peer = participant.survey().peers.remove(0);
        let tried: Vec<_> = peer.addresses.iter().map(|&(address, _)| address).collect();
        let expected = match unusable.contains(&address) {
            true => (Contact::NoAddress, Vec::new()),
            false => (Contact::Heard, vec![(far.address(), 7410).into()]),
        };
        assert_eq!((peer.contact, tried), expected, "{address}");
    }
}

#[test]
fn an_address_that_never_answers_gets_a_few_datagrams_and_then_no_more_than_its_announcer_sends() {
    let sim = Simulation::with_seed(2);
    let (near, far, stranger) = (sim.host("near"), sim.host("far"), sim.host("stranger"));
    let announcement = announcement_of(&sim, &far, (stranger.address(), 7410).into());
    let sent = count_sent_to(&sim, &stranger, |_| true);
    let participant = near.participant(Config::default()).unwrap();
    let _writer = participant.writer::<Blob>("topic", Qos::reliable()).unwrap();
    inject(&sim, far.address(), &near, &announcement);
    pass(&sim, 10 * SECOND);
    assert!((1..=32).contains(&sent().datagrams));
    pass(&sim, 1000 * SECOND);
    assert_eq!((sent().datagrams, participant.peers().len(), participant.statistics().unreachable_peers), (0, 1, 1));

    for _ in 0..1000 {
        inject(&sim, far.address(), &near, &announcement);
        pass(&sim, 9 * MILLISECOND);
    }
    assert!((1..=22).contains(&sent().datagrams));
}

#[test]
fn no_sample_goes_to_a_reader_whose_address_has_never_answered() {
    let sim = Simulation::with_seed(3);
    let (near_host, far_host) = (sim.host("near"), sim.host("far"));
    let sent = count_sent_to(&sim, &far_host, is_announcement);
    let [near, far] = [&near_host, &far_host].map(|host| host.participant(Config::default()).unwrap());
    pass(&sim, SECOND / 5);
    let reader = far.reader::<Blob>("topic", Qos::best_effort()).unwrap();
    let writer = near.writer("topic", Qos::best_effort()).unwrap();
    near.wait_for_endpoint(PATIENCE, |endpoint| endpoint.is_reader()).unwrap();
    for number in 0..200 {
        writer.write(&blob(number, 1000)).unwrap();
        pass(&sim, SECOND / 10);
    }
    assert_eq!(sent().data, 0);

    filter(&sim, |_| true);
    writer.wait_for_readers(1, 5 * SECOND).unwrap();
    writer.write(&blob(200, 1000)).unwrap();
    pass(&sim, MILLISECOND);
    assert_eq!(numbers(&reader), [200]);
}

#[test]
fn an_address_that_is_heard_from_but_takes_nothing_in_is_passed_over() {
    let sim = Simulation::with_seed(4);
    let (near_host, far_host) = (sim.host("near"), sim.host("far"));
    near_host.interface("wlan0").set_address("10.1.0.1/24");
    far_host.interface("wlan0").set_address("10.1.0.2/24");
    let (ethernet, far_key) = (near_host.address(), far_host.address());
    filter(&sim, move |packet| packet.from.ip() != ethernet || packet.to.0 != far_key);
    let [near, far] = [&near_host, &far_host].map(|host| host.participant(Config::default()).unwrap());
    let (writer, reader) =
        (near.writer("topic", Qos::reliable()).unwrap(), far.reader("topic", Qos::reliable()).unwrap());
    writer.wait_for_readers(1, 2 * SECOND).unwrap();
    for number in 0..300 {
        writer.write(&blob(number, 8)).unwrap();
        pass(&sim, SECOND / 10);
        assert_eq!(numbers(&reader), [number]);
    }
    assert_eq!(near.survey().peers[0].address, "10.1.0.2".parse().ok());
}
