//! Messages whose type is known only at run time.

mod convert;
mod data;
mod description;
mod json;
mod path;
mod value;
mod wire;
mod yaml;

use std::fmt;
use std::sync::Arc;

pub use value::Value;

use self::data::Data;
use super::printable::printable;
use crate::cdr::decoder::Decoder;
use crate::cdr::encoder::Encoder;
use crate::cdr::fault::{Fault, Outcome};
use crate::cdr::raw::raw_codec_over;
use crate::cdr::topic::{Format, TopicCodec, Values};
use crate::cdr::{
    Codec, DecodeError, EncodeError, Message, PayloadKind, RawMessage, Representation, StructType, Type,
    TypeDescription, TypeHash,
};
use crate::{Error, Result};

/// The type of a [`DynamicMessage`], from a [`Catalog`](super::Catalog) or a description. Clones are cheap.
///
/// ```
/// use spindle::cdr::Message;
/// use spindle::interface::DynamicType;
/// use spindle::msgs::builtin_interfaces::Time;
///
/// let payload = Time { sec: 3, nanosec: 0 }.to_payload()?;
/// let message = DynamicType::of::<Time>().parse_payload(&payload)?;
/// assert_eq!(message.to_yaml(), "sec: 3\nnanosec: 0\n");
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DynamicType(Arc<StructType>);

/// A message whose fields are read and written by name.
///
/// ```
/// use spindle::interface::{Catalog, Value};
///
/// let twist = Catalog::new().message("geometry_msgs/msg/Twist")?;
/// let mut command = twist.parse_yaml("linear: {x: 0.5}")?;
/// command.set("angular.z", -1.0)?;
/// assert_eq!(command.get("linear.x")?, Value::Float(0.5));
/// assert_eq!(command.get("angular")?.to_json(), r#"{"x":0.0,"y":0.0,"z":-1.0}"#);
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct DynamicMessage {
    ty: DynamicType,
    data: Data,
}

impl PartialEq for DynamicType {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl DynamicType {
    pub(super) fn new(ty: Arc<StructType>) -> Self {
        Self(ty)
    }

    /// The run-time form of a compiled type. Its declared defaults do not carry over.
    pub fn of<T: Message>() -> Self {
        Self(Arc::new(T::struct_type()))
    }

    /// The type that a ROS 2 node describes, as in its answer to `~/get_type_description`. A description does not
    /// say which members are keys, and its defaults are not read.
    pub fn from_description(description: &TypeDescription) -> Result<Self> {
        let what = || format!("description of {:?}", description.type_description.type_name);
        description::build(description).map(Self).map_err(|reason| Error::invalid(what(), reason))
    }

    /// The ROS name, such as `std_msgs/msg/String`, or else the DDS name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The members and their types.
    pub fn struct_type(&self) -> &StructType {
        &self.0
    }

    /// The hash that ROS 2 computes for the type, if it is a ROS type.
    pub fn type_hash(&self) -> Option<TypeHash> {
        self.0.type_hash()
    }

    /// The codec for readers, writers, publishers and subscriptions of [`DynamicMessage`]s of this type.
    pub fn codec(&self) -> Arc<dyn Codec<DynamicMessage>> {
        Arc::new(TopicCodec::new(&self.0, self.clone()))
    }

    /// The codec for endpoints of this type whose samples stay serialized.
    pub fn raw_codec(&self) -> Arc<dyn Codec<RawMessage>> {
        raw_codec_over(self.codec())
    }

    /// A message with every field at its default.
    pub fn new_message(&self) -> DynamicMessage {
        DynamicMessage { ty: self.clone(), data: Data::initial(&self.as_type()) }
    }

    /// Reads a payload in either representation and byte order.
    pub fn parse_payload(&self, payload: &[u8]) -> Result<DynamicMessage, DecodeError> {
        let mut message = self.initial();
        let decoder = Format::of(&self.0).open(payload, PayloadKind::Sample);
        decoder
            .and_then(|mut decoder| self.decode(&mut message, &mut decoder))
            .map_err(|fault| fault.decoding(self.name()))?;
        Ok(message)
    }

    /// Reads YAML, as `ros2 topic pub` takes it and `ros2 topic echo` prints it. Omitted fields get their defaults.
    pub fn parse_yaml(&self, text: &str) -> Result<DynamicMessage> {
        self.message_from(Value::from_yaml(text)?)
    }

    /// Reads a JSON object. Omitted fields get their defaults.
    pub fn parse_json(&self, text: &str) -> Result<DynamicMessage> {
        self.message_from(json::parse(text).map_err(|reason| Error::invalid("JSON", printable(&reason)))?)
    }

    fn message_from(&self, value: Value) -> Result<DynamicMessage> {
        let data = convert::from_value(&self.as_type(), value).map_err(|fault| self.invalid(&fault))?;
        Ok(DynamicMessage { ty: self.clone(), data })
    }

    fn as_type(&self) -> Type {
        Type::Struct(self.0.clone())
    }

    fn invalid(&self, fault: &Fault) -> Error {
        Error::invalid(self.name(), printable(&fault.to_string()))
    }
}

impl Values<DynamicMessage> for DynamicType {
    fn description(&self) -> Option<TypeDescription> {
        self.0.description()
    }

    /// Decoding makes the members as it meets them, so a large default is not built only to be replaced.
    fn initial(&self) -> DynamicMessage {
        DynamicMessage { ty: self.clone(), data: Data::Unset }
    }

    fn encode(&self, message: &DynamicMessage, encoder: &mut Encoder<'_>) -> Outcome {
        if message.ty != *self {
            return Err(Fault::new(format_args!("the message has another type, named {}", message.ty.name())));
        }
        wire::encode_struct(&self.0, &message.data, encoder)
    }

    fn decode(&self, message: &mut DynamicMessage, decoder: &mut Decoder<'_>) -> Outcome {
        if !Arc::ptr_eq(&message.ty.0, &self.0) {
            *message = self.initial();
        }
        wire::decode_struct(&self.0, &mut message.data, decoder)
    }
}

impl DynamicMessage {
    /// Its type.
    pub fn dynamic_type(&self) -> &DynamicType {
        &self.ty
    }

    /// The value at a path such as `poses[2].position.x`. The empty path gives the whole message.
    pub fn get(&self, path: &str) -> Result<Value> {
        path::get(&self.ty.as_type(), &self.data, path).map_err(|fault| self.ty.invalid(&fault))
    }

    /// Replaces the value at a path, after checking it against the field's type, range and bound. On an error
    /// nothing changes.
    ///
    /// The index just past the end of a sequence appends to it. A map's omitted fields get their defaults.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> Result<()> {
        path::set(&self.ty.as_type(), &mut self.data, path, value.into()).map_err(|fault| self.ty.invalid(&fault))
    }

    /// The whole message, as a map.
    pub fn to_value(&self) -> Value {
        convert::to_value(&self.ty.as_type(), &self.data)
    }

    /// The message as YAML; see [`Value::to_yaml`].
    pub fn to_yaml(&self) -> String {
        self.to_value().to_yaml()
    }

    /// The message as JSON; see [`Value::to_json`].
    pub fn to_json(&self) -> String {
        self.to_value().to_json()
    }

    /// The message in XCDR1, encapsulation header included, as ROS 2 sends and records it.
    pub fn to_payload(&self) -> Result<Vec<u8>, EncodeError> {
        let mut out = Vec::new();
        Format::of(&self.ty.0)
            .encode(PayloadKind::Sample, Representation::Xcdr1, &mut out, |encoder| self.ty.encode(self, encoder))
            .map_err(|fault| fault.encoding(self.ty.name()))?;
        Ok(out)
    }
}

impl PartialEq for DynamicMessage {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.to_value() == other.to_value()
    }
}

impl fmt::Debug for DynamicMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty.name(), self.to_json())
    }
}
