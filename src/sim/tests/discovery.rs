use super::*;
use crate::Error;
use crate::dds::DiscoveryRange::{Localhost, Off, Subnet};

#[test]
fn range_domain_and_static_peers_decide_who_meets() {
    let in_range = |range| Config::default().range(range);
    let cases = [
        (in_range(Subnet), "b", in_range(Subnet), true),
        (in_range(Subnet), "b", in_range(Subnet).domain(1), false),
        (in_range(Localhost), "a", in_range(Localhost), true),
        (in_range(Localhost), "a", in_range(Subnet), true),
        (in_range(Localhost), "b", in_range(Subnet), false),
        (in_range(Localhost), "b", in_range(Subnet).static_peer("a"), false),
        (in_range(Localhost).static_peer("b"), "b", in_range(Subnet), true),
        (in_range(Localhost).static_peer("b"), "b", in_range(Localhost).static_peer("a"), true),
        (in_range(Off), "a", in_range(Subnet), false),
    ];
    for (index, (first, second_host, second, meet)) in cases.into_iter().enumerate() {
        let sim = Simulation::with_seed(1);
        let (a, _b) = (sim.host("a"), sim.host("b"));
        let participants = [a.participant(first).unwrap(), sim.host(second_host).participant(second).unwrap()];
        pass(&sim, Duration::from_secs(5));
        assert_eq!(participants.each_ref().map(|it| it.peers().len()), [usize::from(meet); 2], "case {index}");
    }
}

#[test]
fn the_localhost_range_sends_nothing_to_another_host_and_counts_what_it_refuses() {
    let sim = Simulation::with_seed(2);
    let (a, b) = (sim.host("a"), sim.host("b"));
    let (from_a, to_b) = (a.address(), b.address());
    filter(&sim, move |packet| {
        assert!(packet.from.ip() != from_a || packet.to.0 != to_b);
        true
    });
    let private = a.participant(Config::default().range(Localhost)).unwrap();
    let _prober = b.participant(Config::default().static_peer("a")).unwrap();
    pass(&sim, Duration::from_secs(10));
    assert!(private.statistics().out_of_range > 0);
}

#[test]
fn participants_beyond_the_probed_indices_still_meet_and_the_port_range_ends_in_an_error() {
    let sim = Simulation::with_seed(3);
    let config = Config::default().range(Localhost).domain(232);
    let participants: Vec<_> = (0..63).map(|_| sim.host("a").participant(config.clone()).unwrap()).collect();
    pass(&sim, 10 * MILLISECOND);
    assert!(participants.iter().all(|participant| participant.peers().len() == 62));
    assert!(matches!(sim.host("a").participant(config), Err(Error::Limit(text)) if text.contains("63 participants")));
}

#[test]
fn we_announce_the_unknown_vendor_and_know_our_own_by_a_property() {
    let pair = Pair::new(4);
    pass(&pair.sim, MILLISECOND);
    let peer = &pair.near.peers()[0];
    assert_eq!((peer.vendor.0, peer.spindle_version()), ([0, 0], Some(env!("CARGO_PKG_VERSION"))));
    assert_eq!(**peer, pair.far.info());
}

#[test]
fn a_goodbye_removes_endpoints_at_once_and_ends_waits() {
    let pair = Pair::new(5);
    let (writer, reader) = pair.matched(Qos::reliable(), Qos::reliable());
    drop(reader);
    pass(&pair.sim, MILLISECOND);
    assert_eq!((writer.matched_readers().len(), pair.near.endpoints().len()), (0, 1));
    pair.near.shutdown();
    pass(&pair.sim, MILLISECOND);
    assert_eq!((pair.far.peers().len(), pair.far.endpoints().len()), (0, 0));
    assert!(matches!(writer.write(&blob(1, 8)), Err(Error::Shutdown)));
    assert!(matches!(writer.wait_for_readers(1, PATIENCE), Err(Error::Shutdown)));
}

#[test]
fn data_renews_a_lease_and_silence_ends_it() {
    let pair = Pair::new(6);
    let (writer, reader) = pair.matched(Qos::best_effort(), Qos::best_effort());
    let near = pair.near_host.address();
    filter(&pair.sim, move |packet| packet.from.ip() != near || user_submessages(packet).next().is_some());
    for number in 0..60 {
        writer.write(&blob(number, 8)).unwrap();
        pass(&pair.sim, Duration::from_secs(1));
        assert_eq!(numbers(&reader), [number]);
    }
    pass(&pair.sim, Duration::from_secs(18));
    assert_eq!(reader.matched_writers().len(), 1);
    pass(&pair.sim, Duration::from_secs(2));
    assert_eq!((reader.matched_writers().len(), pair.far.peers().len()), (0, 0));
}

#[test]
fn data_flows_again_whichever_side_forgot_the_other() {
    for writer_forgets in [false, true] {
        let pair = Pair::new(7);
        let (writer, reader) = pair.matched(Qos::reliable(), Qos::reliable());
        writer.write(&blob(1, 8)).unwrap();
        writer.wait_for_acknowledgments(PATIENCE).unwrap();
        let (from, to) =
            if writer_forgets { (&pair.far_host, &pair.near_host) } else { (&pair.near_host, &pair.far_host) };
        pair.sim.one_way(from, to).loss(1.0);
        pass(&pair.sim, Duration::from_secs(30));
        assert_eq!(pair.near.peers().len() + pair.far.peers().len(), 1);
        pair.link().loss(0.0);
        pass(&pair.sim, Duration::from_secs(4));
        writer.write(&blob(2, 8)).unwrap();
        writer.wait_for_acknowledgments(PATIENCE).unwrap();
        assert_eq!(numbers(&reader), [1, 2]);
    }
}

#[test]
fn a_program_restarted_within_its_lease_is_a_new_participant() {
    let pair = Pair::new(8);
    let (writer, reader) = pair.matched(Qos::reliable(), Qos::reliable());
    (1..=3).for_each(|number| writer.write(&blob(number, 8)).unwrap());
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    pair.link().loss(1.0);
    pair.near.shutdown();
    pair.link().loss(0.0);
    let restarted = pair.near_host.participant(Config::default()).unwrap();
    assert_eq!(restarted.info().data_addresses, pair.near.info().data_addresses);
    let writer = restarted.writer("topic", Qos::reliable()).unwrap();
    writer.wait_for_readers(1, PATIENCE).unwrap();
    writer.write(&blob(4, 8)).unwrap();
    writer.wait_for_acknowledgments(PATIENCE).unwrap();
    assert_eq!(numbers(&reader), [1, 2, 3, 4]);
}

#[test]
fn a_cut_that_outlasts_only_one_lease_is_mended_with_all_that_changed_meanwhile() {
    for leases in [[10, 60], [60, 10]] {
        let sim = Simulation::with_seed(9);
        let hosts = [sim.host("near"), sim.host("far")];
        let config = |side: usize| Config::default().lease(Duration::from_secs(leases[side]));
        let [near, far] = [0, 1].map(|side| hosts[side].participant(config(side)).unwrap());
        let qos = Qos::reliable().keep_all().transient_local();
        let (writer, reader) = (near.writer("topic", qos.clone()).unwrap(), far.reader("topic", qos.clone()).unwrap());
        let passing = [&near, &far].map(|side| side.writer::<Blob>("gone", qos.clone()).unwrap());
        writer.wait_for_readers(1, PATIENCE).unwrap();
        writer.write(&blob(1, 8)).unwrap();
        writer.wait_for_acknowledgments(PATIENCE).unwrap();
        assert_eq!(numbers(&reader), [1]);

        sim.links().partition();
        pass(&sim, Duration::from_secs(30));
        assert_eq!(near.peers().len() + far.peers().len(), 1);
        assert_eq!(near.statistics().expired_peers + far.statistics().expired_peers, 1);
        drop(passing);
        let _new = [&near, &far].map(|side| side.writer::<Blob>("new", qos.clone()).unwrap());
        writer.write(&blob(2, 8)).unwrap();
        sim.links().heal();
        pass(&sim, Duration::from_secs(4));

        for side in [&near, &far] {
            let topics = Vec::from_iter(side.endpoints().iter().map(|endpoint| endpoint.topic.clone()));
            assert_eq!(topics, ["new", "new", "topic", "topic"]);
        }
        // A reader that forgot the writer asks again for what it had acknowledged.
        let reader_forgot = leases[0] == 10;
        assert_eq!(numbers(&reader), if reader_forgot { &[1, 2][..] } else { &[2] });
    }
}
