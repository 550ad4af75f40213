//! What a participant can tell of its place on the network, for finding out why peers are silent.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use super::matching::{self, Verdict};
use super::{DiscoveryRange, EndpointInfo, Incompatibility, IpVersion, Participant, ParticipantInfo, Reach};

/// A participant's view of the network at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The domain that it has joined.
    pub domain: u32,
    /// How far it looks for others.
    pub range: DiscoveryRange,
    /// The version of IP that it speaks.
    pub ip_version: IpVersion,
    /// The hosts that it looks on whatever the range.
    pub static_peers: Vec<IpAddr>,
    /// The names of static peers that have yet to resolve.
    pub unresolved_peers: Vec<String>,
    /// This host's addresses of that version.
    pub interfaces: Vec<SurveyedInterface>,
    /// The bytes of receive buffer that the system granted each socket.
    pub receive_buffer: usize,
    /// Datagrams that the system dropped because those buffers were full.
    pub dropped: u64,
    /// The other participants that it has heard.
    pub peers: Vec<SurveyedPeer>,
}

/// One address of this host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SurveyedInterface {
    /// The name of the interface that has it.
    pub name: String,
    /// The address.
    pub address: IpAddr,
    /// How many of its leading bits its subnet shares.
    pub prefix_len: u8,
    /// The largest packet that it carries.
    pub mtu: usize,
    /// Whether it is switched on and has a carrier.
    pub is_up: bool,
    /// Whether it is up, within the range and among the chosen interfaces.
    pub in_use: bool,
}

/// A participant whose announcement has arrived.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SurveyedPeer {
    /// What it announced.
    pub info: Arc<ParticipantInfo>,
    /// Where its latest announcement came from.
    pub heard_from: IpAddr,
    /// The address that its traffic goes to. There is none until one has answered.
    pub address: Option<IpAddr>,
    /// Its discovery port at each address that could be used from here, best first, with what is known of it.
    pub addresses: Vec<(SocketAddr, Reach)>,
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
    /// It has answered before, but now does so at none of its addresses.
    Lost,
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
            Self::Lost => "stopped answering",
            Self::Answered => "unfinished",
            Self::Complete => "complete",
        })
    }
}

impl Participant {
    /// Its interfaces, its buffers, and how far it has come with each peer.
    pub fn survey(&self) -> Survey {
        let network = self.shared().network.get();
        let drops = self.shared().port.drops_by_port(network.ip_version);
        let dropped = |info: &ParticipantInfo| {
            let is_its = |port| info.data_addresses.iter().chain(&info.discovery_addresses).any(|at| at.port() == port);
            drops.iter().filter(|&&(port, _)| is_its(port)).map(|(_, count)| count).sum()
        };
        let interfaces = network.interfaces.iter().map(|interface| SurveyedInterface {
            name: interface.name.clone(),
            address: interface.address(),
            prefix_len: interface.subnet.prefix_len,
            mtu: interface.mtu,
            is_up: interface.is_up,
            in_use: network.interfaces_in_use().any(|used| used == interface),
        });
        let peers = self.contacts().into_iter().map(|mut peer| {
            peer.dropped = network.is_this_host(peer.heard_from).then(|| dropped(&peer.info));
            peer
        });
        let unresolved = network.static_peers.iter().filter(|peer| peer.addresses.is_empty());
        Survey {
            domain: network.ports.domain,
            range: network.range,
            ip_version: network.ip_version,
            static_peers: network.static_addresses().collect(),
            unresolved_peers: unresolved.filter_map(|peer| peer.name.clone()).collect(),
            interfaces: interfaces.collect(),
            receive_buffer: network.receive_buffer,
            dropped: dropped(&self.core().info),
            peers: peers.collect(),
        }
    }

    /// The peers of a survey, without what must be asked of the system.
    pub(crate) fn contacts(&self) -> Vec<SurveyedPeer> {
        let surveyed = |info: &Arc<_>, heard_from, contact| SurveyedPeer {
            info: Arc::clone(info),
            heard_from,
            address: None,
            addresses: Vec::new(),
            contact,
            dropped: None,
        };
        let peers = self.core().inspect(|directory| {
            let discovery = &directory.discovery;
            let known = discovery.sorted_peers().map(|peer| {
                let contact = match (peer.has_answered, discovery.knows_endpoints_of(peer)) {
                    _ if !peer.path.is_proven() => Contact::Heard,
                    _ if peer.path.is_cut_off() => Contact::Lost,
                    (_, true) => Contact::Complete,
                    (true, false) => Contact::Answered,
                    (false, false) => Contact::Heard,
                };
                SurveyedPeer {
                    address: peer.path.is_proven().then(|| peer.path.current().ip()),
                    addresses: peer.path.addresses().collect(),
                    ..surveyed(&peer.info, peer.heard_from, contact)
                }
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
