//! Many participants, many comings and goings, and more of either than the limits allow.

use std::collections::BTreeSet;
use std::ops::Range;

use super::*;
use crate::dds::{EndpointInfo, GuidPrefix};
use crate::payload::Payload;
use crate::rtps::wire::{ByteOrder, Emitter};
use crate::rtps::{Change, EntityId};

const SECOND: Duration = Duration::from_secs(1);

/// Participants on one host, each with a writer that the next one reads.
fn crowd(sim: &Simulation, size: usize) -> Vec<(Participant, Writer<Blob>, Reader<Blob>)> {
    let member = |index: usize| {
        let participant = sim.host("robot").participant(Config::default()).unwrap();
        let writer = participant.writer(&format!("{}", (index + 1) % size), Qos::reliable()).unwrap();
        let reader = participant.reader(&format!("{index}"), Qos::reliable()).unwrap();
        (participant, writer, reader)
    };
    (0..size).map(member).collect()
}

/// Counts the submessages of `writer` that are DATA, and returns the way to read the count.
fn count_changes(sim: &Simulation, writer: EntityId) -> impl Fn() -> usize + use<> {
    let count = Arc::new(Mutex::new(0));
    let shared = count.clone();
    filter(sim, move |packet| {
        let mut message = Interpreter::new(&packet.bytes).unwrap();
        let submessages = std::iter::from_fn(|| message.next(&packet.bytes).unwrap());
        *shared.lock().unwrap() +=
            submessages.filter(|it| matches!(it, Submessage::Data(data) if data.writer == writer)).count();
        true
    });
    move || *count.lock().unwrap()
}

#[test]
fn a_crowd_that_starts_together_meets_with_a_few_datagrams_for_each_pair_and_then_falls_quiet() {
    start_together(20);
}

#[test]
#[ignore = "slow; CI runs it"]
fn so_does_a_crowd_of_a_hundred_and_ten() {
    start_together(110);
}

fn start_together(size: usize) {
    let sim = Simulation::with_seed(1);
    let members = crowd(&sim, size);
    pass(&sim, 50 * MILLISECOND);
    assert!(members.iter().all(|(participant, ..)| participant.endpoints().len() == 2 * size));
    let per_peer = |packets| packets as f64 / (size * (size - 1)) as f64;
    let meeting = per_peer(sim.traffic().packets);
    assert!(meeting < 6.0, "{meeting}");

    pass(&sim, 20 * SECOND);
    let before = sim.traffic().packets;
    pass(&sim, 30 * SECOND);
    let idle = per_peer(sim.traffic().packets - before);
    let rounds = 30.0 / (size as f64 * 0.15).clamp(3.0, 20.0 * 2.0 / 3.0);
    assert!((rounds - 0.5..rounds * 1.25 + 0.5).contains(&idle), "{idle}");
    assert!(members.iter().all(|(participant, ..)| participant.statistics().expired_peers == 0));
}

#[test]
fn a_crowd_meets_and_stays_together_through_loss_and_with_no_multicast() {
    for multicast in [true, false] {
        let (sim, size) = (Simulation::with_seed(2), 19);
        sim.link(&sim.host("robot"), &sim.host("robot")).loss(0.2).multicast(multicast);
        let members = crowd(&sim, size);
        pass(&sim, 10 * SECOND);
        assert!(members.iter().all(|(participant, ..)| participant.endpoints().len() == 2 * size));
        pass(&sim, 40 * SECOND);
        assert!(members.iter().all(|(participant, ..)| participant.statistics().expired_peers == 0));
    }
}

#[test]
fn a_newcomer_takes_the_lowest_free_index_and_meets_those_far_above_it_with_no_multicast() {
    let (sim, size) = (Simulation::with_seed(3), 35);
    sim.link(&sim.host("robot"), &sim.host("robot")).multicast(false);
    let mut members = crowd(&sim, size);
    pass(&sim, 8 * SECOND);
    let freed = members.remove(3).0.info().discovery_addresses.clone();
    let newcomer = sim.host("robot").participant(Config::default()).unwrap();
    assert_eq!(newcomer.info().discovery_addresses, freed);
    pass(&sim, SECOND);
    assert_eq!(newcomer.peers().len(), size - 1);
}

#[test]
fn announcements_repeat_for_ever_at_uneven_intervals() {
    let sim = Simulation::with_seed(4);
    let (_alone, _other) = (sim.host("a").participant(Config::default()).unwrap(), sim.host("b"));
    pass(&sim, 600 * SECOND);
    let gap = |_| {
        let (start, before) = (sim.elapsed(), sim.traffic().packets);
        sim.run_until(3 * SECOND, || sim.traffic().packets > before).unwrap();
        sim.elapsed() - start
    };
    assert_eq!((0..20).map(gap).collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn joins_and_leaves_leave_nothing_behind_in_us_or_in_what_we_publish() {
    join_and_leave(30);
}

#[test]
#[ignore = "slow; CI runs it"]
fn nor_do_a_thousand_of_them() {
    join_and_leave(1000);
}

fn join_and_leave(rounds: usize) {
    let sim = Simulation::with_seed(5);
    let (robot, desk) = (sim.host("robot"), sim.host("desk"));
    let node = robot.context().node_builder("steady").standard_endpoints(false).build().unwrap();
    let _publisher = node.publisher::<Blob>("topic").unwrap();
    let participant = node.context().participant();
    let look = || {
        let changes = count_changes(&sim, EntityId::SUBSCRIPTIONS_WRITER);
        let visitor = desk.context().node_builder("visitor").standard_endpoints(false).build().unwrap();
        pass(&sim, SECOND);
        let graph = visitor.graph();
        desk.context().shutdown();
        pass(&sim, MILLISECOND);
        (graph.nodes().len(), graph.endpoints().len(), changes(), participant.endpoints().len(), participant.peers())
    };
    let before = look();
    for round in 0..rounds {
        let visitor = desk.context().node_builder("visitor").standard_endpoints(false).build().unwrap();
        let _subscriptions = [&visitor, &node].map(|node| node.subscription::<Blob>("topic").unwrap());
        pass(&sim, 5 * MILLISECOND);
        assert!(node.graph().has_node("/visitor"));
        if round % (rounds / 10) == 0 { desk.crash() } else { desk.context().shutdown() }
    }
    pass(&sim, MILLISECOND);
    assert_eq!(node.graph().nodes().len(), 1 + 10, "only those that crashed are left");
    pass(&sim, 20 * SECOND);
    assert_eq!((node.graph().nodes().len(), participant.statistics().expired_peers), (1, 10));
    // Those that fell silent may come back, so the last farewells are kept until enough has changed.
    (0..520).for_each(|_| drop(participant.reader::<Blob>("other", Qos::reliable()).unwrap()));
    assert_eq!(look(), before);
}

/// Sends the far participant discovery data in made-up names.
struct Impostor(Pair);

impl Impostor {
    fn prefix(number: u32) -> GuidPrefix {
        let [a, b, c, d] = number.to_be_bytes();
        GuidPrefix([0, 0, 9, 9, 9, 9, 9, 9, a, b, c, d])
    }

    fn send(&self, number: u32, writer: EntityId, changes: impl Iterator<Item = (i64, Vec<u8>)>) {
        let mut bytes = Vec::new();
        let mut out = Emitter::new(&mut bytes, ByteOrder::Little);
        out.header(Self::prefix(number));
        for (sequence, payload) in changes {
            let change = Change { sequence, payload: Payload::copy_of(&payload), ..Change::default() };
            out.data_head(EntityId::UNKNOWN, writer, &change, payload.len());
            out.bytes(&payload);
        }
        let (from, to) = (self.0.near_host.address(), (self.0.far_host.address(), 7410));
        let packet = Packet { from: (from, 7411).into(), to, bytes: bytes.into(), bookmark: Default::default() };
        self.0.sim.world.state.lock().wires.launch(from, packet, false, self.0.sim.world.now.get());
    }

    fn announce(&self, numbers: Range<u32>, user_data: usize) {
        for number in numbers {
            let mut info = self.0.near.info();
            (info.guid, info.user_data) = (Self::prefix(number).participant(), vec![0; user_data]);
            info.discovery_addresses[0].set_port(9000);
            self.send(number, EntityId::SPDP_WRITER, [(1, info.to_payload())].into_iter());
        }
        pass(&self.0.sim, MILLISECOND);
    }

    /// Has participant `number` announce `count` writers, and returns how many of them are kept.
    fn add_writers(&self, number: u32, count: u32, user_data: usize) -> usize {
        let mut qos = Qos::reliable();
        qos.user_data = vec![0; user_data];
        let writer = |key: &u32| {
            let guid = Self::prefix(number).with(EntityId::writer(*key, false));
            (i64::from(*key), EndpointInfo::new(guid, "other".into(), "Other".into(), qos.clone()).to_payload())
        };
        for keys in Vec::from_iter(1..=count).chunks(60_000 / (user_data + 300)) {
            self.send(number, EntityId::PUBLICATIONS_WRITER, keys.iter().map(writer));
        }
        pass(&self.0.sim, MILLISECOND);
        self.0.far.endpoints().iter().filter(|endpoint| endpoint.guid.prefix == Self::prefix(number)).count()
    }

    fn assert_a_newcomer_is_served(&self) {
        let newcomer = self.0.sim.host("new").participant(Config::default()).unwrap();
        let writer = newcomer.writer("topic", Qos::reliable()).unwrap();
        let reader = self.0.far.reader("topic", Qos::reliable()).unwrap();
        writer.wait_for_readers(1, 5 * SECOND).unwrap();
        writer.write(&blob(1, 8)).unwrap();
        writer.wait_for_acknowledgments(SECOND).unwrap();
        assert_eq!(numbers(&reader), [1]);
    }
}

#[test]
#[ignore = "slow; CI runs it"]
fn past_the_limit_on_peers_those_that_never_answered_make_room_and_greetings_take_turns() {
    let impostor = Impostor(Pair::new(6));
    let Pair { far, near, sim, .. } = &impostor.0;
    pass(sim, 10 * MILLISECOND);
    let greetings = count_changes(sim, EntityId::SPDP_WRITER);
    impostor.announce(0..4200, 0);
    assert_eq!((far.peers().len(), far.statistics().refused_peers), (4096, 4201 - 4096));
    assert!(far.peers().iter().any(|peer| peer.guid == near.guid()));
    assert!(greetings() - 4200 < 140, "{}", greetings());
    impostor.assert_a_newcomer_is_served();
}

#[test]
fn large_announcements_have_a_limit_that_shuts_out_no_ordinary_one() {
    let impostor = Impostor(Pair::new(7));
    impostor.announce(0..300, 60_000);
    let (kept, refused) = (impostor.0.far.peers().len() - 1, impostor.0.far.statistics().refused_peers as usize);
    assert!((270..280).contains(&kept) && kept + refused == 300, "{kept}, {refused}");
    impostor.assert_a_newcomer_is_served();
}

#[test]
#[ignore = "slow; CI runs it"]
fn the_endpoints_of_a_peer_are_limited_in_number() {
    let impostor = Impostor(Pair::new(8));
    impostor.announce(0..1, 0);
    assert_eq!(impostor.add_writers(0, 65_540, 0), 65_536);
    assert_eq!(impostor.0.far.statistics().refused_endpoints, 4);
    impostor.assert_a_newcomer_is_served();
}

#[test]
fn the_memory_for_endpoints_is_limited_for_each_peer_and_for_all_and_comes_back() {
    let impostor = Impostor(Pair::new(9));
    for _ in 0..2 {
        impostor.announce(0..3, 0);
        let kept = [0, 1, 2].map(|number| impostor.add_writers(number, 1400, 50_000));
        assert!(kept[0] == kept[1] && (1300..1343).contains(&kept[0]) && kept[2] <= 2, "{kept:?}");
        impostor.assert_a_newcomer_is_served();
        pass(&impostor.0.sim, 21 * SECOND);
    }
}

#[test]
fn with_little_memory_the_limits_on_peers_and_endpoints_shrink() {
    let mut pair = Pair::new(10);
    pair.sim.world.state.lock().hosts[pair.far_host.id].memory_limit = Some(64 << 20);
    pair.far.shutdown();
    pair.far = pair.far_host.participant(Config::default()).unwrap();
    let impostor = Impostor(pair);
    impostor.announce(0..3, 0);
    let kept = [0, 1, 2].map(|number| impostor.add_writers(number, 100, 50_000));
    assert!(kept[0] == kept[1] && (80..84).contains(&kept[0]) && kept[2] <= 2, "{kept:?}");
    impostor.announce(3..300, 0);
    assert_eq!(impostor.0.far.peers().len(), 256);
    impostor.assert_a_newcomer_is_served();
}
