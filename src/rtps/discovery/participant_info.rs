//! What SPDP says about a participant (RTPS 2.5, 8.5.3.2), and what follows from who made it.

use std::net::SocketAddr;
use std::time::Duration;

use super::endpoint_info::guid_in;
use super::pid;
use crate::rtps::Guid;
use crate::rtps::wire::{Cursor, Malformed, PROTOCOL_VERSION, ParameterList, VendorId};

/// With no vendor id of our own, this property is how we know our peers. Its value is the crate's version.
const SPINDLE_VERSION: &str = "spindle.version";
const SPINDLE_RECEIVE_BUFFER: &str = "spindle.receive_buffer";

/// SPDP, SEDP and the liveliness protocol, both ways (9.3.2.12).
const OUR_BUILTIN_ENDPOINTS: u32 = 0x0c3f;
const DEFAULT_LEASE: Duration = Duration::from_secs(100);
/// What Linux gives a socket that does not ask for more.
const DEFAULT_RECEIVE_BUFFER: usize = 212_992;
pub(super) const MAX_LOCATORS: usize = 16;

/// A participant, as it announces itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ParticipantInfo {
    /// Its identity.
    pub guid: Guid,
    /// Who made it.
    pub vendor: VendorId,
    /// The RTPS version that it speaks, major and minor.
    pub protocol_version: [u8; 2],
    /// How long it may be silent before it counts as gone.
    pub lease: Duration,
    /// What its application attached to it.
    pub user_data: Vec<u8>,
    /// Names and values that its implementation attached to it.
    pub properties: Vec<(String, String)>,
    /// Where it receives discovery traffic.
    pub discovery_addresses: Vec<SocketAddr>,
    /// Where it receives samples.
    pub data_addresses: Vec<SocketAddr>,
    /// The release of another vendor's implementation.
    pub(crate) release: Option<String>,
    pub(super) domain: Option<u32>,
    pub(super) domain_tag: String,
    pub(super) builtin_endpoints: u32,
    /// The size of its sockets' receive buffers.
    pub(super) receive_buffer: usize,
    /// The multicast groups on which it receives samples too.
    pub(super) data_groups: Vec<SocketAddr>,
}

impl ParticipantInfo {
    fn blank(guid: Guid, vendor: VendorId) -> Self {
        Self {
            guid,
            vendor,
            protocol_version: PROTOCOL_VERSION,
            lease: DEFAULT_LEASE,
            user_data: Vec::new(),
            properties: Vec::new(),
            discovery_addresses: Vec::new(),
            data_addresses: Vec::new(),
            release: None,
            domain: None,
            domain_tag: String::new(),
            builtin_endpoints: 0,
            receive_buffer: DEFAULT_RECEIVE_BUFFER,
            data_groups: Vec::new(),
        }
    }

    /// One of our own participants.
    pub(crate) fn local(guid: Guid, network: &super::Network, lease: Duration, user_data: Vec<u8>) -> Self {
        let properties = [
            (SPINDLE_VERSION, env!("CARGO_PKG_VERSION").to_owned()),
            (SPINDLE_RECEIVE_BUFFER, network.receive_buffer.to_string()),
        ];
        Self {
            lease,
            user_data,
            properties: properties.map(|(name, value)| (name.to_owned(), value)).into(),
            domain: Some(network.ports.domain),
            builtin_endpoints: OUR_BUILTIN_ENDPOINTS,
            receive_buffer: network.receive_buffer,
            data_groups: Vec::from_iter(network.data_group()),
            ..Self::blank(guid, VendorId::UNKNOWN)
        }
        .at(network)
    }

    /// The same participant of ours, with the addresses that `network` gives it.
    pub(crate) fn at(&self, network: &super::Network) -> Self {
        let own = network.own_addresses();
        let with_port = |port| own.iter().map(|&ip| SocketAddr::new(ip, port)).collect();
        let (discovery_addresses, data_addresses) =
            (with_port(network.ports.discovery()), with_port(network.ports.data()));
        Self { discovery_addresses, data_addresses, ..self.clone() }
    }

    /// The version of Spindle that it runs, if it is one of ours.
    pub fn spindle_version(&self) -> Option<&str> {
        self.property(SPINDLE_VERSION)
    }

    fn property(&self, wanted: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    /// Whether its durable writers leave it to a volatile reader to pass over their history.
    pub(crate) fn offers_history_to_all(&self) -> bool {
        self.vendor == VendorId::CYCLONE
    }

    /// Whether its writers, while they have nothing to send, answer only a greeting with the base 0 that RTPS forbids.
    pub(crate) fn wants_zero_greeting(&self) -> bool {
        self.vendor == VendorId::FAST_DDS
    }

    /// Whether its built-in readers are known to hear what comes to its port for samples. Those of Fast DDS do not.
    pub(crate) fn hears_discovery_on_any_port(&self) -> bool {
        self.vendor == VendorId::CYCLONE || self.spindle_version().is_some()
    }

    /// Reads an announcement whose message header named `vendor`.
    pub(crate) fn parse(payload: &[u8], vendor: VendorId) -> Result<Self, Malformed> {
        let list = ParameterList::from_payload(payload)?;
        let mut info = Self::blank(guid_in(list, pid::PARTICIPANT_GUID)?, vendor);
        for (id, mut value) in list {
            match id {
                pid::PROTOCOL_VERSION => info.protocol_version = value.array()?,
                pid::PARTICIPANT_LEASE => info.lease = value.duration()?,
                pid::USER_DATA => info.user_data = value.octets()?.to_vec(),
                pid::PROPERTIES => info.properties = value.list(|value| Ok((value.string()?, value.string()?)))?,
                pid::METATRAFFIC_UNICAST_LOCATOR => push_locator(&mut info.discovery_addresses, &mut value)?,
                pid::DEFAULT_UNICAST_LOCATOR => push_locator(&mut info.data_addresses, &mut value)?,
                pid::DEFAULT_MULTICAST_LOCATOR => push_group(&mut info.data_groups, &mut value)?,
                pid::DOMAIN_ID => info.domain = Some(value.u32()?),
                pid::DOMAIN_TAG => info.domain_tag = value.string()?,
                pid::BUILTIN_ENDPOINTS => info.builtin_endpoints = value.u32()?,
                pid::CYCLONE_RECEIVE_BUFFER if vendor == VendorId::CYCLONE => {
                    info.receive_buffer = value.u32()? as usize
                }
                pid::FAST_DDS_VERSION if vendor == VendorId::FAST_DDS => {
                    info.release = value.array().ok().map(|[major, minor, patch]| format!("{major}.{minor}.{patch}"))
                }
                pid::CYCLONE_VERSION if vendor == VendorId::CYCLONE => {
                    // Five words of flags, then `host/release/system/system`.
                    let text = value.array::<20>().and_then(|_| value.string()).unwrap_or_default();
                    info.release = text.split('/').nth(1).map(String::from)
                }
                _ => ParameterList::skip_unknown(id)?,
            }
        }
        if let Some(size) = info.property(SPINDLE_RECEIVE_BUFFER).and_then(|size| size.parse().ok()) {
            info.receive_buffer = size;
        }
        Ok(info)
    }

    pub(crate) fn to_payload(&self) -> Vec<u8> {
        ParameterList::to_payload(|out| {
            out.parameter(pid::PROTOCOL_VERSION, |out| out.bytes(&self.protocol_version));
            out.parameter(pid::VENDOR_ID, |out| out.bytes(&self.vendor.0));
            out.parameter(pid::PARTICIPANT_GUID, |out| out.guid(self.guid));
            out.parameter(pid::BUILTIN_ENDPOINTS, |out| out.u32(self.builtin_endpoints));
            out.parameter(pid::PARTICIPANT_LEASE, |out| out.duration(self.lease));
            if let Some(domain) = self.domain {
                out.parameter(pid::DOMAIN_ID, |out| out.u32(domain));
            }
            for &address in &self.discovery_addresses {
                out.parameter(pid::METATRAFFIC_UNICAST_LOCATOR, |out| out.locator(address));
            }
            for &address in &self.data_addresses {
                out.parameter(pid::DEFAULT_UNICAST_LOCATOR, |out| out.locator(address));
            }
            for &group in &self.data_groups {
                out.parameter(pid::DEFAULT_MULTICAST_LOCATOR, |out| out.locator(group));
            }
            if !self.user_data.is_empty() {
                out.parameter(pid::USER_DATA, |out| out.octets(&self.user_data));
            }
            out.parameter(pid::PROPERTIES, |out| {
                let count = out.u32(self.properties.len() as u32);
                self.properties.iter().fold(count, |out, (name, value)| out.string(name).string(value))
            });
        })
    }
}

pub(super) fn push_group(list: &mut Vec<SocketAddr>, value: &mut Cursor<'_>) -> Result<(), Malformed> {
    list.extend(value.locator()?.filter(|group| list.len() < MAX_LOCATORS && group.ip().is_multicast()));
    Ok(())
}

/// Keeps a locator if it is one that we can send to. Shared-memory kinds and the like are passed over.
pub(super) fn push_locator(list: &mut Vec<SocketAddr>, value: &mut Cursor<'_>) -> Result<(), Malformed> {
    list.extend(value.locator()?.filter(|address| list.len() < MAX_LOCATORS && !address.ip().is_multicast()));
    Ok(())
}
