//! Writers and readers of ready payloads, for the parts of ROS 2 that frame samples for each peer or read them on
//! the receiving thread. One copy of that code then serves every type.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use crate::cdr::{Codec, DecodeError, EncodeError, KeyHash, Message, PayloadKind, Representation};
use crate::cdr::{TopicType, TypeHash};
use crate::dds::hooks::Hook;
use crate::dds::writer_core::WantsVariant;
use crate::dds::{Guid, Participant, Reader, SampleIdentity, SampleInfo, Writer};
use crate::payload::Payload;
use crate::qos::Qos;
use crate::rtps::writer::{Entry, Tailoring, Variant};
use crate::rtps::{Change, Extras};
use crate::{Error, Result};

pub(super) type RawWriter = Writer<Payload>;
pub(super) type RawReader = Reader<Payload>;

/// A sample with what differs from one reader to the next.
pub(super) struct Outgoing {
    pub payload: Payload,
    /// For the readers that the writer picks out.
    pub variant: Option<Variant>,
    pub related: Option<SampleIdentity>,
    /// The one reader that is to have it.
    pub only: Option<Guid>,
}

impl RawWriter {
    pub(super) fn raw(
        participant: &Participant,
        topic: &str,
        qos: Qos,
        of_type: Arc<dyn TopicType>,
        wants_variant: WantsVariant,
    ) -> Result<Self> {
        participant.tailored_writer(topic, qos, Arc::new(Opaque(of_type)), wants_variant)
    }

    /// Writes without waiting for room.
    pub(super) fn try_write(&self, Outgoing { payload, variant, related, only }: Outgoing) -> Result<()> {
        let extras = related.map(|related| Box::new(Extras { related: Some(related), ..Extras::default() }));
        let (change, tailoring) =
            (Change { payload, extras, ..Change::default() }, Box::new(Tailoring { variant, only }));
        match self.core().write(Entry { change, tailoring: Some(tailoring), ..Entry::default() }, Duration::ZERO) {
            Err(Error::Timeout { .. }) => Err(Error::Limit(format!(
                "the queue of {:?} is full, because a peer is not keeping up",
                self.info().topic
            ))),
            written => written.map(drop),
        }
    }
}

impl RawReader {
    pub(super) fn raw(participant: &Participant, topic: &str, qos: Qos, of_type: Arc<dyn TopicType>) -> Result<Self> {
        participant.reader_with_codec(topic, qos, Arc::new(Opaque(of_type)))
    }

    pub(super) fn take_payload(&self) -> Option<(Payload, SampleInfo)> {
        self.core().take_next().map(|sample| (sample.payload, sample.info))
    }
}

/// A hook that does not keep `target` alive.
pub(super) fn hook<T: Send + Sync + 'static>(target: &Arc<T>, run: impl Fn(&T) + Send + Sync + 'static) -> Hook {
    let target = Arc::downgrade(target);
    Arc::new(move || target.upgrade().into_iter().for_each(|target| run(&target)))
}

/// Turns the values of one type into payloads and back.
pub(super) struct Coder<T> {
    codec: Arc<dyn Codec<T>>,
    /// The size of the last payload, which is the best guess at the next.
    size_hint: AtomicUsize,
}

impl<T: 'static> Coder<T> {
    pub(super) fn new(codec: Arc<dyn Codec<T>>) -> Self {
        Self { codec, size_hint: AtomicUsize::new(0) }
    }

    pub(super) fn topic_type(&self) -> Arc<dyn TopicType> {
        self.codec.clone()
    }

    /// In shared memory, if the payload is large and `writer` has a reader that can use it there.
    pub(super) fn encode_for(&self, writer: &RawWriter, value: &T) -> Result<Payload> {
        writer.encode_with(&*self.codec, value, PayloadKind::Sample, &self.size_hint)
    }

    pub(super) fn decode(&self, payload: &[u8]) -> Result<T> {
        Ok(self.codec.decode(payload, PayloadKind::Sample)?)
    }
}

pub(super) fn payload_of(message: &impl Message) -> Result<Payload> {
    Ok(Payload::copy_of(&message.to_payload()?))
}

pub(super) fn message_of<T: Message>(payload: &[u8]) -> Result<T> {
    Ok(T::from_payload(payload)?)
}

/// Announces a type, and leaves its payloads as they are. ROS 2's services and actions have no keys.
struct Opaque(Arc<dyn TopicType>);

impl TopicType for Opaque {
    fn dds_name(&self) -> &str {
        self.0.dds_name()
    }

    fn type_hash(&self) -> Option<TypeHash> {
        self.0.type_hash()
    }

    fn is_keyed(&self) -> bool {
        false
    }

    fn default_representation(&self) -> Representation {
        Representation::Xcdr1
    }

    fn key_hash_of_payload(&self, _: &[u8], _: PayloadKind) -> Result<KeyHash, DecodeError> {
        Ok(KeyHash::default())
    }
}

impl Codec<Payload> for Opaque {
    fn encode(&self, value: &Payload, _: PayloadKind, _: Representation, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        out.extend_from_slice(value);
        Ok(())
    }

    fn decode(&self, payload: &[u8], _: PayloadKind) -> Result<Payload, DecodeError> {
        Ok(Payload::copy_of(payload))
    }

    fn decode_into(&self, payload: &[u8], value: &mut Payload) -> Result<(), DecodeError> {
        *value = Payload::copy_of(payload);
        Ok(())
    }

    fn key_hash(&self, _: &Payload) -> KeyHash {
        KeyHash::default()
    }
}
