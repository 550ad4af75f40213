//! What SEDP says about a writer or reader (RTPS 2.5, 8.5.4).

use std::net::SocketAddr;

use super::participant_info::{push_group, push_locator};
use super::{pid, policies};
use crate::qos::Qos;
use crate::rtps::Guid;
use crate::rtps::wire::{Malformed, PROTOCOL_VERSION, ParameterList, VendorId};

/// A writer or reader, as it announces itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EndpointInfo {
    /// Its identity.
    pub guid: Guid,
    /// The DDS name of its topic.
    pub topic: String,
    /// The DDS name of its type.
    pub type_name: String,
    /// What it offers or requests. Policies that a peer does not announce have their DDS defaults.
    pub qos: Qos,
    /// Who made its participant.
    pub vendor: VendorId,
    /// Its publisher or subscriber, if it names one.
    pub group: Option<Guid>,
    /// Where it listens, if not where its participant does.
    pub(crate) locators: Vec<SocketAddr>,
    pub(crate) groups: Vec<SocketAddr>,
}

impl EndpointInfo {
    pub(crate) fn new(guid: Guid, topic: String, type_name: String, qos: Qos) -> Self {
        Self {
            guid,
            topic,
            type_name,
            qos,
            vendor: VendorId::UNKNOWN,
            group: None,
            locators: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// Whether this is a reader and not a writer.
    pub fn is_reader(&self) -> bool {
        self.guid.entity.is_reader()
    }

    /// Whether its type has a key.
    #[inline]
    pub fn is_keyed(&self) -> bool {
        self.guid.entity.is_keyed()
    }

    pub(crate) fn parse(payload: &[u8], vendor: VendorId) -> Result<Self, Malformed> {
        let list = ParameterList::from_payload(payload)?;
        let guid = guid_in(list, pid::ENDPOINT_GUID)?;
        let qos = if guid.entity.is_reader() { Qos::dds_reader_default() } else { Qos::dds_writer_default() };
        let mut info = Self { vendor, ..Self::new(guid, String::new(), String::new(), qos) };
        for (id, mut value) in list {
            match id {
                pid::TOPIC_NAME => info.topic = value.string()?,
                pid::TYPE_NAME => info.type_name = value.string()?,
                pid::GROUP_GUID => info.group = Some(value.guid()?),
                pid::UNICAST_LOCATOR => push_locator(&mut info.locators, &mut value)?,
                pid::MULTICAST_LOCATOR => push_group(&mut info.groups, &mut value)?,
                _ => policies::read(&mut info.qos, guid.entity.is_reader(), id, &mut value)?,
            }
        }
        if info.topic.is_empty() || info.type_name.is_empty() {
            return Err(Malformed("an endpoint names no topic or no type"));
        }
        Ok(info)
    }

    pub(crate) fn to_payload(&self) -> Vec<u8> {
        ParameterList::to_payload(|out| {
            out.parameter(pid::ENDPOINT_GUID, |out| out.guid(self.guid));
            // Optional, but without it Fast DDS 3 attributes the endpoint to no node.
            out.parameter(pid::PARTICIPANT_GUID, |out| out.guid(self.guid.prefix.participant()));
            out.parameter(pid::TOPIC_NAME, |out| out.string(&self.topic));
            out.parameter(pid::TYPE_NAME, |out| out.string(&self.type_name));
            out.parameter(pid::PROTOCOL_VERSION, |out| out.bytes(&PROTOCOL_VERSION));
            out.parameter(pid::VENDOR_ID, |out| out.bytes(&self.vendor.0));
            if let Some(group) = self.group {
                out.parameter(pid::GROUP_GUID, |out| out.guid(group));
            }
            policies::emit(&self.qos, out);
        })
    }
}

pub(super) fn guid_in(mut list: ParameterList<'_>, wanted: u16) -> Result<Guid, Malformed> {
    list.find(|(id, _)| *id == wanted).ok_or(Malformed("discovery data without a GUID"))?.1.guid()
}
