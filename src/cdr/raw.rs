//! Samples that stay serialized, for bridges and recorders.

use std::sync::Arc;

use super::fault::Fault;
use super::topic::{HEADER_SIZE, PADDING_MASK};
use super::types::dds_name_of;
use super::{Codec, DecodeError, EncodeError, KeyHash, PayloadKind, Representation, TopicType, TypeHash};

/// A serialized sample, encapsulation header included, as rosbag2 stores it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RawMessage(pub Vec<u8>);

/// A codec that passes payloads through unread, for a keyless type of which only the name is known.
///
/// The name is a ROS name, such as `std_msgs/msg/String`, or a DDS name. With the type's definition at hand, use
/// [`DynamicType::raw_codec`](crate::interface::DynamicType::raw_codec), which also handles keys.
pub fn raw_codec(type_name: &str, type_hash: Option<TypeHash>) -> Arc<dyn Codec<RawMessage>> {
    Arc::new(RawCodec::<()> { dds_name: dds_name_of(type_name), type_hash, typed: None })
}

/// A raw codec that turns to `typed` for keys, and for a payload in another representation than the writer's.
pub(crate) fn raw_codec_over<T: 'static>(typed: Arc<dyn Codec<T>>) -> Arc<dyn Codec<RawMessage>> {
    Arc::new(RawCodec { dds_name: typed.dds_name().into(), type_hash: typed.type_hash(), typed: Some(typed) })
}

struct RawCodec<T> {
    dds_name: String,
    type_hash: Option<TypeHash>,
    typed: Option<Arc<dyn Codec<T>>>,
}

fn representation_of(payload: &[u8]) -> Option<Representation> {
    match payload.first_chunk::<HEADER_SIZE>()? {
        [0, 0x00..=0x03, ..] => Some(Representation::Xcdr1),
        [0, 0x06..=0x0b, ..] => Some(Representation::Xcdr2),
        _ => None,
    }
}

impl<T: 'static> TopicType for RawCodec<T> {
    fn dds_name(&self) -> &str {
        &self.dds_name
    }

    fn type_hash(&self) -> Option<TypeHash> {
        self.type_hash
    }

    fn type_description(&self) -> Option<super::TypeDescription> {
        self.typed.as_ref()?.type_description()
    }

    fn is_keyed(&self) -> bool {
        self.typed.as_ref().is_some_and(|typed| typed.is_keyed())
    }

    fn default_representation(&self) -> Representation {
        self.typed.as_ref().map_or(Representation::Xcdr1, |typed| typed.default_representation())
    }

    fn key_hash_of_payload(&self, payload: &[u8], kind: PayloadKind) -> Result<KeyHash, DecodeError> {
        self.typed.as_ref().map_or(Ok(KeyHash::default()), |typed| typed.key_hash_of_payload(payload, kind))
    }
}

impl<T: 'static> Codec<RawMessage> for RawCodec<T> {
    fn encode(
        &self,
        RawMessage(payload): &RawMessage,
        kind: PayloadKind,
        representation: Representation,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        let refusal = |reason: &str| Fault::new(reason).encoding(&self.dds_name);
        let unreadable = |DecodeError(reason)| EncodeError(reason);
        let given = representation_of(payload).ok_or_else(|| refusal("the payload has no CDR encapsulation header"))?;
        if given != representation || kind == PayloadKind::Key {
            let typed = self.typed.as_ref();
            let typed = typed.ok_or_else(|| refusal("the payload is not in the representation of the writer's QoS"))?;
            return typed.encode(
                &typed.decode(payload, PayloadKind::Sample).map_err(unreadable)?,
                kind,
                representation,
                out,
            );
        }
        self.key_hash_of_payload(payload, kind).map_err(unreadable)?;
        let padded = payload.len().next_multiple_of(4);
        out.reserve(padded);
        out.extend_from_slice(payload);
        if padded > payload.len() {
            out.resize(padded, 0);
            out[HEADER_SIZE - 1] = out[HEADER_SIZE - 1] & !PADDING_MASK | (padded - payload.len()) as u8;
        }
        Ok(())
    }

    fn decode(&self, payload: &[u8], kind: PayloadKind) -> Result<RawMessage, DecodeError> {
        let Some(typed) = self.typed.as_ref().filter(|_| kind == PayloadKind::Key) else {
            return Ok(RawMessage(payload.into()));
        };
        // A key becomes a whole sample, so that every raw message can be written again.
        let mut sample = Vec::new();
        let outcome = typed.encode(
            &typed.decode(payload, kind)?,
            PayloadKind::Sample,
            typed.default_representation(),
            &mut sample,
        );
        outcome.map(|()| RawMessage(sample)).map_err(|EncodeError(reason)| DecodeError(reason))
    }

    fn decode_into(&self, payload: &[u8], value: &mut RawMessage) -> Result<(), DecodeError> {
        payload.clone_into(&mut value.0);
        Ok(())
    }

    /// A payload whose key cannot be read is refused when it is encoded.
    fn key_hash(&self, value: &RawMessage) -> KeyHash {
        self.key_hash_of_payload(&value.0, PayloadKind::Sample).unwrap_or_default()
    }
}
