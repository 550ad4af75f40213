//! Whole payloads: the encapsulation header, trailing padding and key hashes.

use std::cell::RefCell;

use md5::{Digest, Md5};

use super::codec::Apart;
use super::decoder::Decoder;
use super::encoder::{Encoder, Rules, Scope};
use super::fault::{Fault, Outcome};
use super::types::{Extensibility, StructType};
use super::{Codec, DecodeError, EncodeError, KeyHash, PayloadKind, Representation, TopicType, TypeHash};

pub(super) const HEADER_SIZE: usize = 4;
const LITTLE_ENDIAN: u8 = 1;
const NATIVE_ORDER: u8 = if cfg!(target_endian = "little") { LITTLE_ENDIAN } else { 0 };
/// The header's last two bits count the padding at the end of the payload (XTypes 1.3, 7.6.3.1.2).
pub(super) const PADDING_MASK: u8 = 3;

/// What the outermost type decides for the whole payload.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(super) extensibility: Extensibility,
    pub(super) is_ros: bool,
}

impl Format {
    pub(crate) fn of(ty: &StructType) -> Self {
        Self { extensibility: ty.extensibility, is_ros: ty.is_ros }
    }

    /// The encapsulation identifier for big-endian data (7.6.3.1.2, as corrected by RTPS 2.5, 10.5).
    #[inline]
    fn identifier(self, xcdr2: bool) -> u8 {
        match (xcdr2, self.extensibility) {
            (false, Extensibility::Final | Extensibility::Appendable) => 0x00,
            (false, Extensibility::Mutable) => 0x02,
            (true, Extensibility::Final) => 0x06,
            (true, Extensibility::Appendable) => 0x08,
            (true, Extensibility::Mutable) => 0x0a,
        }
    }

    #[inline]
    fn rules(self, xcdr2: bool, swap: bool, kind: PayloadKind) -> Rules {
        let scope = if kind == PayloadKind::Key { Scope::Key } else { Scope::Sample };
        Rules { xcdr2, swap, ros: self.is_ros && !xcdr2, scope }
    }

    #[inline]
    pub(crate) fn encode(
        self,
        kind: PayloadKind,
        representation: Representation,
        out: &mut Vec<u8>,
        body: impl FnOnce(&mut Encoder<'_>) -> Outcome,
    ) -> Outcome {
        self.encode_apart(kind, representation, out, None, body)
    }

    #[inline]
    fn encode_apart<'a>(
        self,
        kind: PayloadKind,
        representation: Representation,
        out: &'a mut Vec<u8>,
        apart: Option<Apart<'a>>,
        body: impl FnOnce(&mut Encoder<'_>) -> Outcome,
    ) -> Outcome {
        let xcdr2 = representation == Representation::Xcdr2;
        out.extend_from_slice(&[0, self.identifier(xcdr2) | NATIVE_ORDER, 0, 0]);
        let mut encoder = Encoder::new(out, self.rules(xcdr2, false, kind));
        encoder.apart = apart;
        body(&mut encoder)?;
        let unpadded = encoder.end();
        encoder.align(4);
        encoder.replace(encoder.origin - 1..encoder.origin, &[(encoder.end() - unpadded) as u8]);
        Ok(())
    }

    #[inline]
    pub(crate) fn open(self, payload: &[u8], kind: PayloadKind) -> Outcome<Decoder<'_>> {
        let Some((&[high, low, _, options], body)) = payload.split_first_chunk::<HEADER_SIZE>() else {
            return Err(Fault::new("the payload is shorter than its encapsulation header"));
        };
        let identifier = low & !LITTLE_ENDIAN;
        let xcdr2 = identifier == self.identifier(true);
        if high != 0 || !(xcdr2 || identifier == self.identifier(false)) {
            return Err(self.unsuitable(high, low));
        }
        let body = &body[..body.len().saturating_sub((options & PADDING_MASK).into())];
        Ok(Decoder::new(body, self.rules(xcdr2, low & LITTLE_ENDIAN != NATIVE_ORDER, kind)))
    }

    #[cold]
    fn unsuitable(self, high: u8, low: u8) -> Fault {
        let kind = self.extensibility;
        Fault::new(format_args!("encapsulation 0x{high:02x}{low:02x} is not XCDR1 or XCDR2 for a type that is {kind}"))
    }
}

/// Makes, writes and reads the values of one struct type.
pub(crate) trait Values<T>: Send + Sync + 'static {
    fn initial(&self) -> T;
    fn description(&self) -> Option<super::TypeDescription>;
    fn encode(&self, value: &T, encoder: &mut Encoder<'_>) -> Outcome;
    fn decode(&self, value: &mut T, decoder: &mut Decoder<'_>) -> Outcome;

    fn weigh(&self, _value: &T) -> Option<usize> {
        None
    }
}

/// The codec of a static or run-time type.
pub(crate) struct TopicCodec<T, V> {
    values: V,
    format: Format,
    name: String,
    dds_name: String,
    type_hash: Option<TypeHash>,
    key: Key,
    representation: Representation,
    /// Its XCDR1 encoding has no headers that count bytes.
    is_classic: bool,
    _value: std::marker::PhantomData<fn() -> T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    None,
    /// Every key fits in a key hash, and is used as it is.
    Short,
    Digested,
}

impl<T, V: Values<T>> TopicCodec<T, V> {
    pub(crate) fn new(ty: &StructType, values: V) -> Self {
        let key = match ty.is_keyed() {
            false => Key::None,
            true if ty.key_fits_in(size_of::<KeyHash>()) => Key::Short,
            true => Key::Digested,
        };
        // ROS 2 reads only XCDR1. Other peers expect XCDR2 as soon as a type uses what XTypes added.
        let representation = if ty.is_ros || ty.is_classic() { Representation::Xcdr1 } else { Representation::Xcdr2 };
        Self {
            values,
            format: Format::of(ty),
            name: ty.name.clone(),
            dds_name: ty.dds_name(),
            type_hash: ty.type_hash(),
            key,
            representation,
            is_classic: ty.is_classic(),
            _value: std::marker::PhantomData,
        }
    }

    fn write<'a>(
        &self,
        value: &T,
        kind: PayloadKind,
        representation: Representation,
        out: &'a mut Vec<u8>,
        apart: Option<Apart<'a>>,
    ) -> Result<(), EncodeError> {
        let outcome = self.format.encode_apart(kind, representation, out, apart, |encoder| {
            if self.is_empty_key(kind) { Ok(()) } else { self.values.encode(value, encoder) }
        });
        outcome.map_err(|fault| fault.encoding(&self.name))
    }

    #[inline]
    fn read(&self, payload: &[u8], kind: PayloadKind, only_key: bool, value: &mut T) -> Result<(), DecodeError> {
        let outcome = self.format.open(payload, kind).and_then(|mut decoder| {
            decoder.stop_after_key = only_key;
            self.values.decode(value, &mut decoder)
        });
        outcome.map_err(|fault| fault.decoding(&self.name))
    }

    /// The key of a type without one is empty, where the framing would take it for the whole struct.
    fn is_empty_key(&self, kind: PayloadKind) -> bool {
        kind == PayloadKind::Key && self.key == Key::None
    }
}

impl<T: 'static, V: Values<T>> TopicType for TopicCodec<T, V> {
    fn dds_name(&self) -> &str {
        &self.dds_name
    }

    fn type_hash(&self) -> Option<TypeHash> {
        self.type_hash
    }

    fn type_description(&self) -> Option<super::TypeDescription> {
        self.values.description()
    }

    fn is_keyed(&self) -> bool {
        self.key != Key::None
    }

    fn default_representation(&self) -> Representation {
        self.representation
    }

    fn key_hash_of_payload(&self, payload: &[u8], kind: PayloadKind) -> Result<KeyHash, DecodeError> {
        if self.key == Key::None {
            return Ok(KeyHash::default());
        }
        let mut value = self.values.initial();
        self.read(payload, kind, true, &mut value)?;
        Ok(self.key_hash(&value))
    }
}

impl<T: 'static, V: Values<T>> Codec<T> for TopicCodec<T, V> {
    fn encode(
        &self,
        value: &T,
        kind: PayloadKind,
        representation: Representation,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        self.write(value, kind, representation, out, None)
    }

    fn encode_apart(
        &self,
        value: &T,
        representation: Representation,
        out: &mut Vec<u8>,
        apart: Apart<'_>,
    ) -> Result<(), EncodeError> {
        let may = self.is_classic && representation == Representation::Xcdr1;
        self.write(value, PayloadKind::Sample, representation, out, if may { Some(&mut *apart) } else { None })
    }

    fn weigh(&self, value: &T) -> Option<usize> {
        self.values.weigh(value).map(|size| HEADER_SIZE + size)
    }

    fn decode(&self, payload: &[u8], kind: PayloadKind) -> Result<T, DecodeError> {
        let mut value = self.values.initial();
        if !self.is_empty_key(kind) {
            self.read(payload, kind, false, &mut value)?;
        }
        Ok(value)
    }

    fn decode_into(&self, payload: &[u8], value: &mut T) -> Result<(), DecodeError> {
        self.read(payload, PayloadKind::Sample, false, value)
    }

    fn key_hash(&self, value: &T) -> KeyHash {
        if self.key == Key::None {
            return KeyHash::default();
        }
        hash_key(self.key, &|encoder| self.values.encode(value, encoder))
    }
}

/// The key in big-endian XCDR2, digested if the type's longest key would not fit (7.6.8).
fn hash_key(key: Key, encode: &dyn Fn(&mut Encoder<'_>) -> Outcome) -> KeyHash {
    thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let hash_with = |out: &mut Vec<u8>| {
        let rules = Rules { xcdr2: true, swap: NATIVE_ORDER == LITTLE_ENDIAN, ros: false, scope: Scope::KeyHash };
        out.clear();
        // A key that cannot be encoded is reported when its sample is.
        drop(encode(&mut Encoder::new(out, rules)));
        let mut hash = KeyHash::default();
        match hash.0.get_mut(..out.len()) {
            Some(start) if key == Key::Short => start.copy_from_slice(out),
            _ => hash.0 = Md5::digest(&*out).into(),
        }
        hash
    };
    // The scratch space is gone while a thread's destructors run.
    SCRATCH.try_with(|scratch| hash_with(&mut scratch.borrow_mut())).unwrap_or_else(|_| hash_with(&mut Vec::new()))
}
