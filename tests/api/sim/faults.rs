//! Each fault of a link or a host does what it says.

use spindle::Error;
use spindle::msgs::std_msgs::UInt8MultiArray;
use spindle::sim::{Link, Recorded, Traffic};

use super::*;

const SENT: usize = 1000;

/// Sends best-effort samples of `len` bytes, one every millisecond. Gives what arrived, and the link's counts of them.
fn stream(len: usize, fault: impl FnOnce(&Link) -> &Link) -> (Vec<Recorded<UInt8MultiArray>>, Traffic) {
    let (sim, robot, desk) = robot_and_desk(1);
    let publisher = robot.node("source").unwrap().publisher::<UInt8MultiArray>("bytes".best_effort()).unwrap();
    let probe = desk.probe("bytes".best_effort()).unwrap();
    sim.run_until_idle(MINUTE).unwrap();
    let link = sim.one_way(&robot, &desk);
    let mut traffic = fault(&link).traffic();
    for _ in 0..SENT {
        publisher.publish(UInt8MultiArray { data: vec![0; len], ..Default::default() }).unwrap();
        sim.run_for(SECOND / 1000).unwrap();
    }
    let after = link.traffic();
    (traffic.packets, traffic.bytes, traffic.dropped) =
        (after.packets - traffic.packets, after.bytes - traffic.bytes, after.dropped);
    sim.run_for(SECOND).unwrap();
    (probe.take(), traffic)
}

fn latency<T>(record: &Recorded<T>) -> Duration {
    let start = std::time::UNIX_EPOCH + 1_893_456_000 * SECOND;
    (start + record.at).duration_since(record.info.source_time.into()).unwrap()
}

#[test]
fn loss_drops_its_share_singly_and_burst_loss_in_runs() {
    let gaps =
        |records: &[Recorded<_>]| records.windows(2).filter(|it| it[1].info.sequence > it[0].info.sequence + 1).count();
    let (records, traffic) = stream(100, |link| link.loss(0.3));
    assert!((650..750).contains(&records.len()) && gaps(&records) > 150, "{}", records.len());
    // A probe of the path follows each 16 KiB.
    let probes = traffic.bytes >> 14;
    assert!((SENT as u64..SENT as u64 + probes + 10).contains(&traffic.packets), "{traffic:?}");
    assert!(traffic.dropped.abs_diff((SENT - records.len()) as u64) < 10 && traffic.bytes > 100_000, "{traffic:?}");
    let (records, _) = stream(100, |link| link.burst_loss(0.3, 10));
    assert!((550..850).contains(&records.len()) && (15..50).contains(&gaps(&records)), "{}", records.len());
}

#[test]
fn delay_keeps_the_order_and_jitter_and_reordering_do_not() {
    let (records, _) = stream(8, |link| link.delay(TICK));
    assert_eq!(records.len(), SENT);
    assert!(records.iter().all(|record| (TICK..TICK + TICK / 1000).contains(&latency(record))));
    // A best-effort reader drops what has been overtaken.
    assert!((700..900).contains(&stream(8, |link| link.reordering(0.2)).0.len()));
    let (records, _) = stream(8, |link| link.jitter(TICK / 10));
    assert!(records.len() < 700 && records.iter().any(|record| latency(record) > TICK / 25));
}

#[test]
fn duplication_gives_a_lost_datagram_no_second_chance_and_a_reader_no_second_sample() {
    assert_eq!(stream(8, |link| link.duplication(1.0)).0.len(), SENT);
    assert!(stream(8, |link| link.duplication(1.0).loss(0.5)).0.len() < 570);
}

#[test]
fn a_slow_link_queues_and_then_drops() {
    // A datagram of about 1,100 bytes takes 8.8 ms, and 1.2 s of them get through.
    let (records, _) = stream(1000, |link| link.bandwidth(1_000_000));
    assert!((125..145).contains(&records.len()), "{}", records.len());
    assert!((2 * TICK..3 * TICK).contains(&latency(records.last().unwrap())));
}

#[test]
fn a_narrow_path_multiplies_loss_or_swallows_large_datagrams() {
    assert_eq!(stream(1200, |link| link.mtu(576)).0.len(), SENT);
    assert!((450..570).contains(&stream(1200, |link| link.mtu(576).loss(0.2)).0.len()));
    assert_eq!(stream(1200, |link| link.mtu(576).drop_fragments(true)).0.len(), 0);
    assert_eq!(stream(400, |link| link.mtu(576).drop_fragments(true)).0.len(), SENT);
}

#[test]
fn hosts_that_know_the_mtu_get_through_a_narrow_path() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(2);
    sim.link(robot.mtu(800), desk.mtu(800)).mtu(800).drop_fragments(true);
    let publisher = robot.node("source")?.publisher::<UInt8MultiArray>("bytes".transient_local())?;
    publisher.publish(UInt8MultiArray { data: vec![0; 10_000], ..Default::default() })?;
    let probe = desk.probe::<UInt8MultiArray>("bytes".transient_local())?;
    sim.run_until(MINUTE, || !probe.is_empty())
}

#[test]
#[should_panic(expected = "a share from 0.0 to 1.0, not 30")]
fn a_percentage_is_refused() {
    Simulation::with_seed(0).links().loss(30.0);
}

#[test]
fn without_multicast_only_a_static_peer_is_found() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(3);
    sim.links().multicast(false);
    let (_robot, blind) = (robot.participant(Config::default())?, desk.participant(Config::default())?);
    sim.run_for(MINUTE)?;
    assert!(blind.peers().is_empty());
    drop(blind);
    let told = desk.participant(Config::default().static_peer("robot"))?;
    sim.run_until(SECOND, || told.peers().len() == 1)
}

#[test]
fn a_partition_or_a_pause_holds_reliable_samples_up_and_loses_none() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(4);
    robot.spawn(counter);
    let (far, near) = (desk.probe::<Int32>("count")?, robot.probe::<Int32>("count")?);
    sim.run_for(SECOND + TICK / 2)?;
    sim.links_around(&[&robot]).partition();
    sim.run_for(5 * SECOND)?;
    assert_eq!((far.len(), near.len()), (10, 60));
    sim.links().heal();
    sim.run_until(5 * SECOND, || far.len() == near.len())?;
    assert!(far.longest_gap() >= 5 * SECOND);

    desk.pause();
    let before = far.len();
    sim.run_for(5 * SECOND)?;
    assert_eq!(far.len(), before);
    desk.resume();
    sim.run_for(TICK / 10)?;
    assert_eq!(far.messages(), near.messages());

    robot.pause();
    let before = near.len();
    sim.run_for(5 * SECOND)?;
    assert_eq!((far.len(), near.len()), (before, before));
    Ok(())
}

#[test]
fn a_crash_says_no_goodbye_and_a_restart_begins_afresh() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(5);
    robot.autostart(|context| {
        let brake = context.node("brake")?;
        brake.on_shutdown(|| panic!("a crash runs no shutdown callback"));
        counter(context)?;
        panic!("nor what follows the spin")
    });
    let (count, once) = (desk.probe::<Int32>("count")?, robot.spawn(|context| context.node("once")?.spin()));
    let (peers, left_over) =
        (|| desk.context().participant().peers().len(), robot.node("own")?.publisher::<Int32>("other")?);
    sim.run_for(SECOND + TICK / 2)?;
    robot.crash();
    assert_eq!(sim.elapsed(), SECOND + TICK / 2);
    assert!(matches!(left_over.publish(Int32::default()), Err(Error::Shutdown)));
    assert_says(once.join(SECOND).unwrap_err(), &["without a result"]);
    sim.run_for(15 * SECOND)?;
    assert_eq!((peers(), count.take().len()), (3, 10));
    sim.run_until(10 * SECOND, || peers() == 0)?;
    robot.restart();
    sim.run_until(SECOND, || count.last() == Some(Int32 { data: 1 }))
}

#[test]
fn a_step_of_the_wall_clock_moves_stamps_and_nothing_else() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(6);
    robot.spawn(counter);
    let (count, node, year) = (desk.probe::<Int32>("count")?, robot.node("watch")?, 365 * 24 * 60 * MINUTE);
    sim.run_for(SECOND)?;
    robot.step_clock_back(year);
    assert_eq!(desk.wall_time() - node.now(), year);
    sim.run_for(SECOND)?;
    robot.step_clock_forward(2 * year);
    assert_eq!(node.now() - desk.wall_time(), year);
    sim.run_for(SECOND + TICK / 2)?;
    assert_eq!(count.len(), 30);
    assert!(count.longest_gap() < TICK + TICK / 100);
    Ok(())
}
