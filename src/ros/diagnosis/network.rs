//! Findings about peers, firewalls and socket buffers.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use super::Severity::{Fault, Warning};
use super::{Cause, Finding, escaped};
use crate::dds::{Contact, DiscoveryRange, GuidPrefix, Participant, Survey, SurveyedPeer};
use crate::ros::Graph;
use crate::transport::WANTED_SOCKET_BUFFER;

/// `blocked` are the peers whose list of nodes, which travels as any sample does, has not come.
pub(super) fn examine(survey: &Survey, ours: &Participant, blocked: &[GuidPrefix], graph: &Graph) -> Vec<Finding> {
    let raise_limit = format!("run `sysctl -w net.core.rmem_max={WANTED_SOCKET_BUFFER}` and restart the nodes");
    let mut findings = Vec::from_iter(survey.peers.is_empty().then(|| alone(survey)));
    findings.extend(survey.unresolved_peers.iter().map(|name| {
        let problem = format!("the static peer {} does not resolve", escaped(name));
        Cause::UnresolvedPeer.finding(Warning, problem, "check its spelling and the name server, or give its address")
    }));
    let is_heard = |host: IpAddr| {
        let mut addresses = survey.peers.iter().flat_map(|peer| &peer.addresses);
        host.is_loopback()
            || survey.interfaces.iter().any(|interface| interface.address == host)
            || addresses.any(|(address, _)| address.ip() == host)
    };
    findings.extend(survey.static_peers.iter().filter(|&&host| !is_heard(host)).map(|host| {
        let problem = format!("nobody was heard on the static peer {host}");
        let fix = "check that it runs nodes in this domain, that its range takes in this host, and the firewalls";
        Cause::NoPeers.finding(Warning, problem, fix)
    }));
    for peer in &survey.peers {
        let is_blocked = blocked.contains(&peer.info.guid.prefix);
        if peer.contact != Contact::Complete || is_blocked {
            findings.push(out_of_reach(peer, &describe(peer, graph), ours));
        }
        if let Some(dropped @ 1..) = peer.dropped {
            let problem = format!("{} has dropped {dropped} datagrams with full buffers", describe(peer, graph));
            findings.push(Cause::DroppedPackets.finding(Warning, problem, &raise_limit));
        }
    }
    if survey.range != DiscoveryRange::Off && survey.receive_buffer < WANTED_SOCKET_BUFFER {
        let kib = survey.receive_buffer >> 10;
        let problem = format!("the system clamps socket buffers to {kib} KiB, which a burst or an image overflows");
        findings.push(Cause::SmallBuffers.finding(Warning, problem, &raise_limit));
    }
    let counts = ours.statistics();
    let drops = [
        (survey.dropped, "found this program's socket buffers full", &*raise_limit),
        (counts.malformed, "were malformed", "find what else sends to this domain's ports"),
        (counts.out_of_range, "came from hosts outside the range", "add those hosts to ROS_STATIC_PEERS"),
        (counts.send_errors, "could not be sent", "check this host's routes and its firewall's outgoing rules"),
    ];
    let drops = drops.into_iter().filter(|&(count, ..)| count > 0);
    findings
        .extend(drops.map(|(count, what, fix)| {
            Cause::DroppedPackets.finding(Warning, format!("{count} datagrams {what}"), fix)
        }));
    findings
}

fn alone(survey: &Survey) -> Finding {
    let is_connected = survey.interfaces.iter().any(|interface| interface.in_use && !interface.address.is_loopback());
    let fix = match survey.range {
        DiscoveryRange::Subnet if !is_connected => {
            "use the nodes' ROS_DOMAIN_ID; for other hosts, bring up an interface that SPINDLE_INTERFACES allows"
        }
        DiscoveryRange::Off => "set ROS_AUTOMATIC_DISCOVERY_RANGE to SUBNET or LOCALHOST, since it is OFF",
        DiscoveryRange::Localhost => {
            "use the nodes' ROS_DOMAIN_ID; for other hosts, set ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET or ROS_STATIC_PEERS"
        }
        DiscoveryRange::Subnet => {
            "use the nodes' ROS_DOMAIN_ID; if multicast does not reach their host, name it in ROS_STATIC_PEERS"
        }
    };
    Cause::NoPeers.finding(Warning, format!("nobody else was heard in domain {}", survey.domain), fix)
}

fn out_of_reach(peer: &SurveyedPeer, who: &str, ours: &Participant) -> Finding {
    let (theirs, ours) = (&peer.info, ours.info());
    let open = |there, here| format!("let UDP through the firewalls to {} and back to {}", list(there), list(here));
    let tried: Vec<_> = peer.addresses.iter().map(|&(address, _)| address).collect();
    let discovery = open(&tried, &ours.discovery_addresses);
    let (cause, problem, fix) = match peer.contact {
        Contact::NoAddress => (
            Cause::Unreachable,
            format!("announces no address that can be used from here: {}", list(&theirs.discovery_addresses)),
            "have it use UDP and the same IP version, on a network that this host is on and has chosen".into(),
        ),
        Contact::Heard => (
            Cause::Unreachable,
            "was heard but never answered".into(),
            format!("{discovery}, and check that its discovery range takes in this host"),
        ),
        Contact::Lost => (
            Cause::Unreachable,
            "has stopped answering".into(),
            format!("check that it still runs and that the link is up, and {discovery}"),
        ),
        Contact::Answered => (
            Cause::Unreachable,
            "answers, but its list of endpoints does not arrive".into(),
            format!("{discovery}, and check the link for loss and for a small MTU"),
        ),
        Contact::Complete => (
            Cause::DataBlocked,
            "is discovered, but its data does not arrive".into(),
            format!("{}: data has other ports than discovery", open(&theirs.data_addresses, &ours.data_addresses)),
        ),
    };
    cause.finding(Fault, format!("{who} {problem}"), fix)
}

fn describe(peer: &SurveyedPeer, graph: &Graph) -> String {
    let prefix = peer.info.guid.prefix;
    let its_own = graph.endpoints().iter().filter(|endpoint| endpoint.dds.guid.prefix == prefix);
    let nodes: BTreeSet<_> = its_own.filter_map(|endpoint| endpoint.node.as_ref()).collect();
    let name = nodes.first().map_or_else(|| format!("participant {prefix}"), escaped);
    format!("{name} ({} at {})", escaped(peer.info.implementation()), peer.heard_from)
}

fn list(addresses: &[SocketAddr]) -> String {
    let all = addresses.iter().map(SocketAddr::to_string).reduce(|all, next| format!("{all}, {next}"));
    all.unwrap_or_else(|| "none".into())
}
