//! The capture and the timeline.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use spindle::executor::Timeline;

use super::*;

fn scratch(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{name}", std::process::id()))
}

fn read_once(path: PathBuf) -> Vec<u8> {
    let bytes = fs::read(&path).unwrap();
    fs::remove_file(path).unwrap();
    bytes
}

fn events(timeline: &Timeline, name: &str) -> Vec<Value> {
    timeline.save(scratch(name)).unwrap();
    serde_json::from_slice(&read_once(scratch(name))).unwrap()
}

#[test]
fn a_capture_holds_each_datagram_as_an_ip_packet() -> spindle::Result<()> {
    let (sim, robot, desk) = robot_and_desk(1);
    assert_says(sim.capture(scratch("no/such/folder")).unwrap_err(), &["cannot write the capture", "no/such/folder"]);
    sim.capture(scratch("traffic.pcap"))?;
    robot.spawn(counter);
    let _count = desk.probe::<Int32>("count")?;
    sim.run_for(SECOND)?;

    let file = read_once(scratch("traffic.pcap"));
    assert_eq!((&file[..8], file[20]), (&[0x4d, 0x3c, 0xb2, 0xa1, 2, 0, 4, 0][..], 101));
    let (mut rest, mut to_desk) = (&file[24..], 0);
    while let Some((head, tail)) = rest.split_at_checked(16) {
        let packet;
        (packet, rest) = tail.split_at(u32::from_le_bytes(head[8..12].try_into().unwrap()) as usize);
        let word = |at: usize| usize::from(u16::from_be_bytes([packet[at], packet[at + 1]]));
        assert_eq!((0..20).step_by(2).map(word).sum::<usize>() % 0xffff, 0);
        assert_eq!((word(2), word(24), &packet[28..32]), (packet.len(), packet.len() - 20, &b"RTPS"[..]));
        to_desk += u64::from(packet[12..16] == robot.address().octets());
    }
    assert_eq!((to_desk, rest.len()), (sim.one_way(&robot, &desk).traffic().packets, 0));
    Ok(())
}

#[test]
fn a_timeline_has_each_callback_under_its_host_and_node() -> spindle::Result<()> {
    let (sim, timeline) = (Simulation::with_seed(2), Timeline::record());
    sim.host("robot \"one\"\n").spawn(counter);
    sim.run_for(SECOND)?;
    let events = events(&timeline, "simulated.json");
    let names: Vec<_> = events.iter().filter(|event| event["ph"] == "M").map(|event| &event["args"]["name"]).collect();
    assert_eq!(names, ["robot \"one\"\n", "/counter"]);
    let ticks = events.iter().filter(|event| event["name"].as_str().unwrap().contains("timer"));
    let starts: Vec<_> = ticks.map(|event| event["ts"].as_f64().unwrap()).collect();
    assert_eq!(starts, Vec::from_iter((1..=10).map(|tick| f64::from(tick) * 1e5)));
    Ok(())
}

#[test]
fn a_timeline_records_a_real_run() -> spindle::Result<()> {
    let (executor, timeline) = (Executor::new(), Timeline::record());
    executor.spawn(async { Clock::steady().sleep_blocking(Duration::from_millis(2)) }).set_name("a real nap");
    assert!(executor.spin_once(MINUTE)?);
    let nap = events(&timeline, "real.json").into_iter().find(|event| event["name"] == "a real nap").unwrap();
    assert!(nap["dur"].as_f64().unwrap() > 1500.0, "{nap}");
    Ok(())
}
