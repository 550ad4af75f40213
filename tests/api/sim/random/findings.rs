//! Each fault that random scenarios have led to, in its smallest form.

use spindle::msgs::std_msgs::Int32;
use spindle::prelude::*;
use spindle::sim::{Link, Simulation};

const BEYOND_THE_LEASE: Duration = Duration::from_secs(30);
const A_WHILE: Duration = Duration::from_secs(10);

/// A participant on each of two hosts, and the directions from the first and to the first.
fn pair(sim: &Simulation) -> spindle::Result<([Participant; 2], [Link; 2])> {
    let (near, far) = (sim.host("near"), sim.host("far"));
    let participants = [near.participant(Config::default())?, far.participant(Config::default())?];
    Ok((participants, [sim.one_way(&near, &far), sim.one_way(&far, &near)]))
}

#[test]
fn a_peer_that_we_forgot_and_that_never_forgot_us_learns_which_endpoints_have_gone() -> spindle::Result<()> {
    let sim = Simulation::with_seed(1);
    let ([near, far], [_, inbound]) = pair(&sim)?;
    let writer = near.writer::<Int32>("topic", Qos::reliable())?;
    sim.run_until(A_WHILE, || far.endpoints().len() == 1)?;
    inbound.partition();
    sim.run_for(BEYOND_THE_LEASE)?;
    assert_eq!((near.peers().len(), far.peers().len()), (0, 1));
    drop(writer);
    inbound.heal();
    sim.run_until(A_WHILE, || far.endpoints().is_empty())
}

#[test]
fn a_peer_whose_first_acknowledgments_were_lost_learns_which_endpoints_have_gone() -> spindle::Result<()> {
    let sim = Simulation::with_seed(2);
    let ([near, far], [_, inbound]) = pair(&sim)?;
    sim.run_until(A_WHILE, || near.peers().len() == 1)?;
    inbound.partition();
    sim.run_until(A_WHILE, || far.peers().len() == 1)?;
    let writer = near.writer::<Int32>("topic", Qos::reliable())?;
    sim.run_for(A_WHILE / 2)?;
    sim.links().partition();
    drop(writer);
    sim.run_for(A_WHILE / 2)?;
    sim.links().heal();
    let writer = near.writer::<Int32>("other", Qos::reliable())?;
    sim.run_until(A_WHILE, || far.endpoints().iter().map(|endpoint| endpoint.guid).eq([writer.guid()]))
}

#[test]
fn a_reader_that_forgot_a_writer_does_not_get_its_unacknowledged_samples_twice() -> spindle::Result<()> {
    let sim = Simulation::with_seed(3);
    let (near_host, far_host) = (sim.host("near"), sim.host("far"));
    // Only the writer's lease runs out, so only the reader forgets.
    let near = near_host.participant(Config::default())?;
    let far = far_host.participant(Config::default().lease(10 * BEYOND_THE_LEASE))?;
    let (writer, reader) = (near.writer("topic", Qos::reliable())?, far.reader::<Int32>("topic", Qos::reliable())?);
    writer.wait_for_readers(1, A_WHILE)?;
    writer.write(&Int32 { data: 1 })?;
    sim.links().partition();
    sim.run_for(BEYOND_THE_LEASE)?;
    assert!(reader.matched_writers().is_empty());
    writer.write(&Int32 { data: 2 })?;
    sim.links().heal();
    writer.wait_for_acknowledgments(BEYOND_THE_LEASE)?;
    assert_eq!(Vec::from_iter(reader.take().map(|sample| sample.data.data)), [1, 2]);
    Ok(())
}
