//! The findings that a simulated network cannot be made to cause, from surveys and counters altered to show them.

use std::time::Duration;

use super::Severity::{Fault, Warning};
use super::{Cause, Severity, network};
use crate::dds::{Contact, Survey};
use crate::sim::Simulation;
use crate::statistics::Counters;

/// The one finding about a healthy pair of nodes once `alter` has been at the survey.
#[track_caller]
fn assert_finds(alter: impl FnOnce(&mut Survey), severity: Severity, cause: Cause, text: &str) {
    assert_finds_with_counters(|survey, _| alter(survey), severity, cause, text);
}

#[track_caller]
fn assert_finds_with_counters(
    alter: impl FnOnce(&mut Survey, &Counters),
    severity: Severity,
    cause: Cause,
    text: &str,
) {
    let sim = Simulation::with_seed(1);
    let [near, _far] = ["near", "far"].map(|name| sim.host(name).node(name).unwrap());
    let (graph, participant) =
        (near.wait_for_discovery(Duration::from_secs(10)).unwrap(), near.context().participant());
    let mut survey = participant.survey();
    alter(&mut survey, &participant.shared().counters);
    let findings = network::examine(&survey, participant, &[], &graph);
    let [finding] = &findings[..] else { panic!("{findings:#?}") };
    assert_eq!((finding.severity, finding.cause), (severity, cause));
    assert!(finding.to_string().contains(text), "{finding}");
}

#[test]
fn each_unfinished_stage_of_discovery_is_told_apart() {
    let stages = [
        (Contact::NoAddress, "announces no address that can be used"),
        (Contact::Heard, "never answered"),
        (Contact::Lost, "has stopped answering"),
        (Contact::Answered, "its list of endpoints does not arrive"),
    ];
    for (contact, text) in stages {
        assert_finds(|survey| survey.peers[0].contact = contact, Fault, Cause::Unreachable, text);
    }
}

#[test]
fn small_buffers_are_found_with_the_setting_that_raises_them() {
    for text in ["208 KiB", "net.core.rmem_max"] {
        assert_finds(|survey| survey.receive_buffer = 208 << 10, Warning, Cause::SmallBuffers, text);
    }
}

#[test]
fn overflowing_sockets_are_found_on_either_side() {
    assert_finds(|survey| survey.dropped = 7, Warning, Cause::DroppedPackets, "7 datagrams found this program's");
    assert_finds(|survey| survey.peers[0].dropped = Some(9), Warning, Cause::DroppedPackets, "has dropped 9");
}

#[test]
fn malformed_and_unsendable_datagrams_are_found_with_where_to_look() {
    let finds = |count: fn(&Counters), text| {
        assert_finds_with_counters(|_, counters| count(counters), Warning, Cause::DroppedPackets, text);
    };
    finds(|counters| counters.malformed.add(3), "3 datagrams were malformed; find what else sends");
    finds(|counters| counters.send_errors.add(5), "5 datagrams could not be sent; check this host's routes");
}
