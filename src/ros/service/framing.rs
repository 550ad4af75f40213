//! The two ways in which ROS 2 ties a reply to its request.
//!
//! rmw_fastrtps names the request in inline QoS and leaves the payload bare. rmw_cyclonedds puts a client id and a
//! call number in front of the message. Their endpoints match all the same, and each reads the other's as garbage.

use crate::dds::{EndpointInfo, VendorId};
use crate::payload::{Payload, PayloadBuffer};
use crate::qos::Qos;
use crate::ros::user_data;
use crate::rtps::{Change, Guid};

pub(super) const CLIENT_ID: &str = "clientid";
pub(super) const SERVICE_ID: &str = "serviceid";
/// Our endpoints have ids too, for Cyclone's sake, so they also say that they need no header.
const FRAMING: &str = "framing";
const INLINE: &str = "inline";

/// Why a sample is refused.
pub(super) const UNKNOWN: &str = "it is framed neither as rmw_fastrtps nor as rmw_cyclonedds does it";

const ENCAPSULATION: usize = 4;

/// The QoS of a client's or server's two endpoints. `id` need only be unique.
/// Their writes never wait, so the writer gets as much room as the reader.
pub(super) fn qos(key: &str, id: Guid) -> Qos {
    let user_data = [user_data::pair(key, id), user_data::pair(FRAMING, INLINE)].concat();
    Qos::services().max_samples(1 << 16).max_bytes(64 << 20).user_data(user_data)
}

/// The id that ties the two endpoints of a client or server together, if they have one.
pub(super) fn pair_id(endpoint: &EndpointInfo) -> Option<&[u8]> {
    [CLIENT_ID, SERVICE_ID].into_iter().find_map(|key| user_data::find(&endpoint.qos.user_data, key))
}

/// Whether a peer's endpoint speaks with a [`Header`].
pub(super) fn uses_header(endpoint: &EndpointInfo) -> bool {
    let says_inline = user_data::find(&endpoint.qos.user_data, FRAMING) == Some(INLINE.as_bytes());
    endpoint.vendor == VendorId::CYCLONE || (pair_id(endpoint).is_some() && !says_inline)
}

/// What rmw_cyclonedds puts before a request, and its servers echo before the reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Header {
    pub client: u64,
    pub number: i64,
}

impl Header {
    const LEN: usize = 16;

    pub(super) fn client_id(reply_reader: Guid) -> u64 {
        let bits = u128::from_le_bytes(reply_reader.to_bytes());
        bits as u64 ^ (bits >> 64) as u64
    }

    /// Says in a header what a request of ours says in inline QoS.
    pub(super) fn frame_request(request: &Change) -> Payload {
        let reply_reader = request.extras.as_ref().and_then(|extras| extras.related).map(|related| related.guid);
        Self { client: reply_reader.map_or(0, Self::client_id), number: request.sequence }.frame(&request.payload)
    }

    /// `message` with this header in it. The length is a multiple of eight, so nothing has to be realigned.
    pub(super) fn frame(self, message: &[u8]) -> Payload {
        let (encapsulation, body) = message.split_at(ENCAPSULATION.min(message.len()));
        let order = if is_little_endian(message) { u64::to_le_bytes } else { u64::to_be_bytes };
        joined(&[encapsulation, &order(self.client), &order(self.number.cast_unsigned()), body])
    }

    /// Splits a framed payload into the header and the bare message.
    pub(super) fn unframe(payload: &[u8]) -> Option<(Self, Payload)> {
        let (encapsulation, rest) = payload.split_at_checked(ENCAPSULATION)?;
        let (header, body) = rest.split_at_checked(Self::LEN)?;
        let order = if is_little_endian(payload) { u64::from_le_bytes } else { u64::from_be_bytes };
        let header = Self { client: order(*header.first_chunk()?), number: order(*header.last_chunk()?).cast_signed() };
        Some((header, joined(&[encapsulation, body])))
    }
}

fn is_little_endian(payload: &[u8]) -> bool {
    payload.get(1).is_some_and(|identifier| identifier & 1 == 1)
}

fn joined(parts: &[&[u8]]) -> Payload {
    let mut buffer = PayloadBuffer::with_capacity(parts.iter().map(|part| part.len()).sum());
    parts.iter().for_each(|part| buffer.extend_from_slice(part));
    buffer.freeze()
}
