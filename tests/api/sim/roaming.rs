//! Interfaces and addresses that come and go, peers with several addresses, and networks without multicast.

use std::net::IpAddr;

use spindle::dds::{Config, Contact, Participant, Reach, Reader, SurveyedPeer, Writer};
use spindle::ros::Cause;
use spindle::sim::for_seeds;

use super::*;

/// How soon data is to flow again.
const RECOVERY: Duration = Duration::from_secs(2);

/// A writer that writes 1, 2, 3 and so on, one for each [`TICK`] that it is run for, and its reader.
struct Stream<'a> {
    sim: &'a Simulation,
    writer: Writer<Int32>,
    reader: Reader<Int32>,
    ends: [Participant; 2],
    written: i32,
    received: Vec<i32>,
}

impl<'a> Stream<'a> {
    fn with(sim: &'a Simulation, ends: [(&Host, Config); 2], qos: Qos) -> Self {
        let ends = ends.map(|(host, config)| host.participant(config).unwrap());
        let (writer, reader) = (ends[0].writer("count", qos.clone()).unwrap(), ends[1].reader("count", qos).unwrap());
        Self { sim, writer, reader, ends, written: 0, received: Vec::new() }
    }

    fn reliable(sim: &'a Simulation, from: &Host, to: &Host) -> Self {
        Self::with(sim, [(from, Config::default()), (to, Config::default())], Qos::reliable().keep_all())
    }

    fn matched(self) -> Self {
        self.writer.wait_for_readers(1, SECOND).unwrap();
        self
    }

    /// Says whether this tick's sample arrived within it.
    fn tick(&mut self) -> bool {
        self.written += 1;
        self.writer.write(&Int32 { data: self.written }).unwrap();
        self.sim.run_for(TICK).unwrap();
        self.received.extend(self.reader.take().map(|sample| sample.data.data));
        self.received.last() == Some(&self.written)
    }

    /// How many samples arrived on time.
    fn run_for(&mut self, duration: Duration) -> u128 {
        (0..duration.as_millis() / TICK.as_millis()).map(|_| u128::from(self.tick())).sum()
    }

    #[track_caller]
    fn assert_resumes_within(&mut self, limit: Duration) {
        let start = self.sim.elapsed();
        while !self.tick() {
            assert!(self.sim.elapsed() - start < limit, "no data after {limit:?}");
        }
        assert_eq!(self.run_for(5 * SECOND), 50);
        assert!(self.received.is_sorted_by(|earlier, later| earlier < later), "{:?}", self.received);
    }

    #[track_caller]
    fn assert_all_came_once(&self) {
        assert_eq!(self.received, Vec::from_iter(1..=self.written));
    }

    /// The reader's participant, as the writer's sees it.
    fn far_end(&self) -> SurveyedPeer {
        let mut peers = self.ends[0].survey().peers.into_iter();
        peers.find(|peer| peer.info.guid == self.ends[1].guid()).unwrap()
    }
}

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

/// Two hosts that share Ethernet and Wi-Fi.
fn twice_connected(sim: &Simulation) -> (Host, Host) {
    let (robot, desk) = (sim.host("robot"), sim.host("desk"));
    robot.interface("wlan0").set_address("10.1.0.1/24");
    desk.interface("wlan0").set_address("10.1.0.2/24");
    (robot, desk)
}

#[test]
fn a_node_that_starts_before_its_network_meets_its_peers_when_that_comes_up() {
    let (sim, robot, desk) = robot_and_desk(1);
    robot.interface("eth0").down().remove_addresses();
    let mut stream = Stream::reliable(&sim, &robot, &desk);
    assert_eq!(stream.run_for(MINUTE), 0);
    robot.interface("eth0").set_address("198.18.0.77/15");
    assert_eq!(stream.ends[0].info().data_addresses[0].ip(), ip("127.0.0.1"), "an interface that is down is announced");
    robot.interface("eth0").up();
    stream.assert_resumes_within(2 * TICK);
    assert_eq!(stream.ends[0].info().data_addresses[0].ip(), ip("198.18.0.77"));
}

#[test]
fn a_changed_address_on_either_end_or_both_loses_no_reliable_sample() {
    for_seeds(0..12, |sim| {
        let (robot, desk) = (sim.host("robot"), sim.host("desk"));
        let mut stream = Stream::reliable(sim, &robot, &desk).matched();
        stream.run_for(10 * SECOND + TICK * sim.seed() as u32);
        let moving = &[&robot, &desk][[0..1, 1..2, 0..2][sim.seed() as usize % 3].clone()];
        for (host, address) in moving.iter().zip(["198.18.5.1/15", "198.18.5.2/15"]) {
            host.interface("eth0").set_address(address);
        }
        stream.assert_resumes_within(RECOVERY);
        stream.assert_all_came_once();
        assert_eq!(stream.far_end().address, Some(desk.interface("eth0").addresses()[0]));
        let changes = stream.ends.each_ref().map(|end| end.statistics().address_changes);
        assert_eq!(changes.iter().sum::<u64>(), 2 * moving.len() as u64);
        Ok(())
    });
}

#[test]
fn a_changed_address_is_followed_without_multicast() {
    let (sim, robot, desk) = robot_and_desk(2);
    sim.links().multicast(false);
    let ends = [(&robot, Config::default()), (&desk, Config::default().static_peer(robot.address().to_string()))];
    let mut stream = Stream::with(&sim, ends, Qos::reliable().keep_all()).matched();
    for (host, address) in [(&desk, "198.18.5.2/15"), (&robot, "198.18.5.1/15")] {
        host.interface("eth0").set_address(address);
        stream.assert_resumes_within(RECOVERY);
    }
    stream.assert_all_came_once();
}

#[test]
fn an_interface_that_goes_and_returns_never_disturbs_the_same_host() {
    let (sim, robot, desk) = robot_and_desk(3);
    let mut near = Stream::with(&sim, [(&robot, Config::default()), (&robot, Config::default())], Qos::best_effort());
    near = near.matched();
    let watcher = desk.participant(Config::default()).unwrap();
    let ethernet = robot.interface("eth0");
    let changes: [&dyn Fn() -> _; 4] =
        [&|| ethernet.down(), &|| ethernet.remove_addresses(), &|| ethernet.up(), &|| {
            ethernet.set_address("198.18.9.9/15")
        }];
    for change in changes {
        assert_eq!(near.run_for(10 * SECOND), 100);
        change();
    }
    assert_eq!((watcher.peers().len(), near.run_for(2 * TICK), watcher.peers().len()), (0, 2, 2));
    assert_eq!(near.far_end().address, Some(ip("127.0.0.1")));
}

#[test]
fn data_resumes_within_two_seconds_of_a_healed_partition() {
    // Short, around the end of the lease, and long.
    let lengths = [3, 12, 18, 19, 21, 25, 45];
    for_seeds(0..24, |sim| {
        let (robot, desk, seed) = (sim.host("robot"), sim.host("desk"), sim.seed() as usize);
        let (is_reliable, has_multicast) = (seed.is_multiple_of(2), (seed / 2).is_multiple_of(2));
        sim.links().multicast(has_multicast);
        let seeking = if has_multicast { Config::default() } else { Config::default().static_peer("robot") };
        let qos = if is_reliable { Qos::reliable() } else { Qos::best_effort() };
        let mut stream = Stream::with(sim, [(&robot, Config::default()), (&desk, seeking)], qos).matched();
        stream.run_for(8 * SECOND);
        let cut = [sim.links(), sim.one_way(&robot, &desk), sim.one_way(&desk, &robot)];
        cut[seed / 4 % 3].partition();
        stream.run_for(lengths[seed % 7] * SECOND + TICK * (seed % 10) as u32);
        sim.links().heal();
        sim.run_for(RECOVERY - TICK)?;
        stream.assert_resumes_within(TICK);
        Ok(())
    });
}

#[test]
fn a_peer_is_reached_at_the_one_address_that_works_among_many() {
    let (sim, robot, desk) = robot_and_desk(4);
    for host in [&robot, &desk] {
        host.interface("eth0").remove_addresses();
        host.interface("docker0").set_address("172.17.0.1/16").cut();
    }
    (1..=6).for_each(|n| _ = desk.interface(&format!("eth{n}")).set_address(&format!("10.{n}.9.2/24")).cut());
    robot.interface("eth1").set_address("10.1.9.1/24").cut();
    robot.interface("wlan0").set_address("10.20.0.1/24");
    desk.interface("wlan0").set_address("10.20.0.2/24");
    let mut stream = Stream::reliable(&sim, &robot, &desk).matched();
    assert_eq!(stream.run_for(MINUTE), 600);
    let desk = stream.far_end();
    assert_eq!((desk.address, desk.addresses.len()), (Some(ip("10.20.0.2")), 7));
    assert_eq!(desk.addresses[0], ((ip("10.20.0.2"), 7410).into(), Reach::Answers));
    stream.assert_all_came_once();
}

#[test]
fn traffic_leaves_a_path_that_fails_unnoticed_and_returns_to_the_wire_with_no_duplicate() {
    for_seeds(0..12, |sim| {
        let (robot, desk) = twice_connected(sim);
        let (has_multicast, is_slow) = (sim.seed().is_multiple_of(2), sim.seed().is_multiple_of(3));
        sim.links().multicast(has_multicast).delay(if is_slow { TICK / 2 } else { TICK / 100 });
        let ends = [(&robot, Config::default()), (&desk, Config::default().static_peer("robot"))];
        let mut stream = Stream::with(sim, ends, Qos::reliable().keep_all()).matched();
        stream.run_for(10 * SECOND);
        assert_eq!(stream.far_end().address, Some(desk.address().into()));

        robot.interface("eth0").cut();
        stream.assert_resumes_within(if has_multicast { 5 * SECOND } else { 8 * SECOND });
        assert_eq!(stream.far_end().address, Some(ip("10.1.0.2")));
        assert!(stream.far_end().addresses.contains(&((desk.address(), 7410).into(), Reach::Silent)));

        robot.interface("eth0").mend();
        assert_eq!(stream.run_for(10 * SECOND), 100);
        assert!(!has_multicast || stream.far_end().address == Some(desk.address().into()));
        stream.assert_all_came_once();
        Ok(())
    });
}

#[test]
fn a_pulled_cable_moves_best_effort_traffic_to_the_radio_at_once() {
    for pulled in 0..2 {
        let sim = Simulation::with_seed(5);
        let (robot, desk) = twice_connected(&sim);
        let ends = [(&robot, Config::default()), (&desk, Config::default())];
        let mut stream = Stream::with(&sim, ends, Qos::best_effort()).matched();
        stream.run_for(10 * SECOND);
        [&robot, &desk][pulled].interface("eth0").down();
        stream.assert_resumes_within(SECOND);
    }
}

#[test]
fn answers_that_take_longer_than_a_call_waits_still_find_the_right_address() {
    let sim = Simulation::with_seed(6);
    let (robot, desk) = twice_connected(&sim);
    (1..=2).for_each(|n| _ = desk.interface(&format!("wlan{n}")).set_address(&format!("10.1.0.1{n}/32")).cut());
    sim.links().delay(3 * TICK / 2);
    let mut stream = Stream::reliable(&sim, &robot, &desk);
    stream.writer.wait_for_readers(1, MINUTE).unwrap();
    stream.run_for(10 * SECOND);
    desk.interface("eth0").cut();
    stream.run_for(15 * SECOND);
    stream.writer.wait_for_acknowledgments(SECOND).unwrap();
    assert_eq!(stream.far_end().address, Some(ip("10.1.0.2")));
}

#[test]
fn chosen_interfaces_alone_are_announced_and_heard() -> spindle::Result<()> {
    for choice in ["wlan0", "wl*", "10.1.0.0/16", "!eth0"] {
        let sim = Simulation::with_seed(7);
        let ((robot, desk), stranger) = (twice_connected(&sim), sim.host("stranger"));
        let _stranger = stranger.participant(Config::default().static_peer("robot"))?;
        let ends = [(&robot, Config::default().interface(choice)), (&desk, Config::default())];
        let mut stream = Stream::with(&sim, ends, Qos::reliable()).matched();
        let neighbour = robot.participant(Config::default().interface("absent"))?;
        assert_eq!(stream.run_for(10 * SECOND), 100);
        assert_eq!(stream.ends[0].info().data_addresses, [(ip("10.1.0.1"), 7411).into()]);
        assert_eq!(stream.far_end().addresses, [((ip("10.1.0.2"), 7410).into(), Reach::Answers)]);
        assert_eq!((stream.ends[0].peers().len(), neighbour.peers().len()), (2, 1));
        assert_eq!(sim.one_way(&robot, &stranger).traffic().packets, 0);
        assert!(stream.ends[0].statistics().out_of_range > 0);
    }
    Ok(())
}

#[test]
fn a_static_peer_listed_on_one_side_has_every_port_found_however_late_it_starts() -> spindle::Result<()> {
    let sim = Simulation::with_seed(8);
    let desk = sim.host("desk");
    let seeker = desk.participant(Config::default().static_peer("robot"))?;
    sim.run_for(MINUTE)?;
    assert_eq!(seeker.survey().unresolved_peers, ["robot"]);

    let robot = sim.host("robot");
    sim.links().multicast(false);
    sim.run_for(MINUTE)?;
    let probes = sim.link(&desk, &robot).traffic().packets;
    sim.run_for(10 * MINUTE)?;
    let per_second = (sim.link(&desk, &robot).traffic().packets - probes) / 600;
    assert!((1..=10).contains(&per_second), "{per_second}");

    // All the ports are taken, and then given up but for a few, far apart.
    robot.pause();
    let mut processes: Vec<_> = (0..120).map(|_| robot.participant(Config::default())).collect::<Result<_, _>>()?;
    let mut index = 0..;
    processes.retain(|_| [2, 40, 41, 119].contains(&index.next().unwrap()));
    robot.resume();
    let is_complete = |peer: &SurveyedPeer| peer.contact == Contact::Complete;
    sim.run_until(3 * SECOND, || seeker.survey().peers.iter().filter(|peer| is_complete(peer)).count() == 4)?;
    let newcomer = robot.participant(Config::default())?;
    sim.run_until(3 * SECOND, || newcomer.peers().iter().any(|peer| peer.guid == seeker.guid()))
}

#[test]
fn nobody_heard_is_told_from_heard_but_unreachable() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(9);
    sim.links().multicast(false).partition();
    let config = Config::default().static_peer("robot").static_peer("typo");
    let doctor = desk.context_with(Context::builder().config(config))?.node("doctor")?;
    let _robot = robot.context_with(Context::builder().config(Config::default().static_peer("desk")))?.node("robot")?;
    let findings = || doctor.diagnose(None, 3 * SECOND).unwrap().findings;
    let causes = || Vec::from_iter(findings().into_iter().map(|finding| finding.cause));
    assert_eq!(causes(), [Cause::NoPeers, Cause::NoPeers, Cause::UnresolvedPeer]);
    assert_says(
        format!("{:?}", findings()),
        &["nobody was heard on the static peer 198.18.0.1", "typo does not resolve"],
    );

    sim.one_way(&robot, &desk).heal();
    sim.run_for(10 * SECOND)?;
    assert_eq!(causes(), [Cause::Unreachable, Cause::UnresolvedPeer]);
    assert_says(&findings()[0], &["was heard but never answered", "198.18.0.1:7410"]);
    assert_eq!(doctor.context().participant().statistics().unreachable_peers, 1);

    sim.links().heal();
    sim.run_for(3 * SECOND)?;
    assert_eq!(causes(), [Cause::UnresolvedPeer]);

    sim.links().partition();
    sim.run_for(10 * SECOND)?;
    assert_says(&findings()[0], &["has stopped answering"]);
    Ok(())
}

#[test]
fn steps_of_the_wall_clock_end_no_lease_drop_no_sample_and_hold_up_no_repair() {
    let (sim, robot, desk) = robot_and_desk(10);
    let mut stream = Stream::reliable(&sim, &robot, &desk).matched();
    sim.links().loss(0.2);
    for step in [60 * MINUTE, 20 * 365 * 24 * 60 * MINUTE] {
        for host in [&robot, &desk] {
            for turn in [Host::step_clock_back, Host::step_clock_forward, Host::step_clock_forward] {
                turn(host, step);
                assert!(stream.run_for(5 * SECOND) >= 45);
            }
        }
    }
    sim.links().reset();
    stream.assert_resumes_within(SECOND);
    stream.assert_all_came_once();

    // Nor does a step keep a peer that has gone.
    desk.crash();
    robot.step_clock_back(60 * MINUTE);
    assert_eq!(stream.ends[0].statistics().expired_peers, 0);
    sim.run_until(21 * SECOND, || stream.ends[0].peers().is_empty()).unwrap();
}
