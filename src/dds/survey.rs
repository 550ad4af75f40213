//! What a participant can tell of its place on the network, for finding out why peers are silent.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use super::matching::{self, Verdict};
use super::{DiscoveryRange, EndpointInfo, Incompatibility, Participant, ParticipantInfo};

/// A participant's view of the network at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The domain that it has joined.
    pub domain: u32,
    /// How far it looks for others.
    pub range: DiscoveryRange,
    /// The hosts that it looks on whatever the range.
    pub static_peers: Vec<IpAddr>,
    /// This host's addresses.
    pub interfaces: Vec<SurveyedInterface>,
    /// The bytes of receive buffer that the system granted each socket.
    pub receive_buffer: usize,
    /// Datagrams that the system dropped because those buffers were full.
    pub dropped: u64,
    /// The other participants that it has heard.
    pub peers: Vec<SurveyedPeer>,
}

/// One IPv4 address of this host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SurveyedInterface {
    /// The address.
    pub address: Ipv4Addr,
    /// The mask of its subnet.
    pub netmask: Ipv4Addr,
    /// The largest packet that it carries.
    pub mtu: usize,
    /// Whether the range has the participant announce itself here.
    pub in_range: bool,
}

/// A participant whose announcement has arrived.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SurveyedPeer {
    /// What it announced.
    pub info: Arc<ParticipantInfo>,
    /// Where the announcement came from.
    pub heard_from: IpAddr,
    /// How far discovery has come with it.
    pub contact: Contact,
    /// Datagrams that its sockets have dropped since they were opened. They are known only for a peer on this host.
    pub dropped: Option<u64>,
}

/// How far discovery has come with a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Contact {
    /// It announces no address that can be used from here.
    NoAddress,
    /// It has not shown that it hears us.
    Heard,
    /// It has answered, but has not yet listed all its writers and readers.
    Answered,
    /// All its writers and readers are known.
    Complete,
}

impl fmt::Display for Contact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoAddress => "no usable address",
            Self::Heard => "no answer",
            Self::Answered => "unfinished",
            Self::Complete => "complete",
        })
    }
}

impl Participant {
    /// Its interfaces, its buffers, and how far it has come with each peer.
    pub fn survey(&self) -> Survey {
        let (network, drops) = (&self.shared().network, self.shared().port.drops_by_port());
        let dropped = |info: &ParticipantInfo| {
            let is_its = |port| info.data_addresses.iter().chain(&info.discovery_addresses).any(|at| at.port() == port);
            drops.iter().filter(|&&(port, _)| is_its(port)).map(|(_, count)| count).sum()
        };
        let interfaces = network.interfaces.iter().map(|interface| SurveyedInterface {
            address: interface.address,
            netmask: interface.netmask,
            mtu: interface.mtu,
            in_range: network.multicast_interfaces().any(|address| address == interface.address),
        });
        let peers = self.contacts().into_iter().map(|mut peer| {
            peer.dropped = network.is_this_host(peer.heard_from).then(|| dropped(&peer.info));
            peer
        });
        Survey {
            domain: network.ports.domain,
            range: network.range,
            static_peers: network.static_peers.clone(),
            interfaces: interfaces.collect(),
            receive_buffer: network.receive_buffer,
            dropped: dropped(self.info()),
            peers: peers.collect(),
        }
    }

    /// The peers of a survey, without what must be asked of the system.
    pub(crate) fn contacts(&self) -> Vec<SurveyedPeer> {
        let surveyed = |info: &Arc<_>, heard_from, contact| SurveyedPeer {
            info: Arc::clone(info),
            heard_from,
            contact,
            dropped: None,
        };
        let peers = self.core().inspect(|directory| {
            let discovery = &directory.discovery;
            let known = discovery.peers().values().map(|peer| {
                let contact = match (peer.has_answered, discovery.knows_endpoints_of(peer)) {
                    (_, true) => Contact::Complete,
                    (true, false) => Contact::Answered,
                    (false, false) => Contact::Heard,
                };
                surveyed(&peer.info, peer.heard_from, contact)
            });
            let strangers = discovery.without_address().map(|(info, from)| surveyed(info, *from, Contact::NoAddress));
            known.chain(strangers).collect()
        });
        peers.unwrap_or_default()
    }
}

impl EndpointInfo {
    /// Why this writer cannot serve `reader`, if they share a partition and it cannot.
    pub fn incompatibility_with(&self, reader: &Self) -> Option<Incompatibility> {
        if let Verdict::Incompatible(reason) = matching::judge(self, reader) { Some(reason) } else { None }
    }
}

impl ParticipantInfo {
    /// The name of its DDS implementation, with the release if it announces one, such as `Cyclone DDS 0.10.5`.
    pub fn implementation(&self) -> String {
        let vendor = match self.vendor.0 {
            _ if self.spindle_version().is_some() => "Spindle".into(),
            [1, 0x01] => "RTI Connext DDS".into(),
            [1, 0x03] => "OpenDDS".into(),
            [1, 0x0f] => "Fast DDS".into(),
            [1, 0x10] => "Cyclone DDS".into(),
            [1, 0x11] => "GurumDDS".into(),
            [1, 0x12] => "RustDDS".into(),
            [1, 0x14] => "Dust DDS".into(),
            [high, low] => format!("vendor {high:02x}.{low:02x}"),
        };
        match self.spindle_version().or(self.release.as_deref()) {
            Some(release) => format!("{vendor} {release}"),
            None => vendor,
        }
    }
}
