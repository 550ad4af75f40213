//! ROS 2's flat description of a type, and its RIHS01 hash (REP 2011).

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::TypeHash;
use super::types::{Primitive, StructType, Type};
use crate::Error;

/// A type and all that it refers to, as `type_description_interfaces` lays them out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeDescription {
    /// The type itself.
    pub type_description: IndividualTypeDescription,
    /// Every type nested in it, once each, sorted by name.
    pub referenced_type_descriptions: Vec<IndividualTypeDescription>,
}

/// One type, which refers to others by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndividualTypeDescription {
    /// The ROS name, such as `std_msgs/msg/String`.
    pub type_name: String,
    /// The fields. A type without any has one placeholder.
    pub fields: Vec<FieldDescription>,
}

/// One field of a type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldDescription {
    /// The field's name.
    pub name: String,
    /// One of the constants of `type_description_interfaces/msg/FieldType`.
    pub type_id: u8,
    /// The size of an array or the bound of a sequence, or else zero.
    pub capacity: u64,
    /// The bound of a string, or else zero.
    pub string_capacity: u64,
    /// The name of a nested type, or else empty.
    pub nested_type_name: String,
}

impl FieldDescription {
    pub(crate) const PLACEHOLDER: &str = "structure_needs_at_least_one_member";
    pub(crate) const NESTED: u8 = 1;
    /// The primitives, from id 2 on.
    pub(crate) const PRIMITIVES: [Primitive; 15] = {
        use Primitive::*;
        [I8, U8, I16, U16, I32, U32, I64, U64, F32, F64, LongDouble, Char, WideChar, Bool, Octet]
    };
    pub(crate) const FIRST_PRIMITIVE: u8 = 2;
    /// A wide string's id is one more.
    pub(crate) const STRING: u8 = 17;
    pub(crate) const BOUNDED_STRING: u8 = 21;
    /// These are added to the element's id.
    pub(crate) const ARRAY: u8 = 48;
    pub(crate) const BOUNDED_SEQUENCE: u8 = 96;
    pub(crate) const SEQUENCE: u8 = 144;
}

type Referenced = BTreeMap<String, IndividualTypeDescription>;

impl TypeDescription {
    pub(super) fn of(ty: &StructType) -> Option<Self> {
        let mut referenced = Referenced::new();
        let type_description = describe_struct(ty, &mut referenced)?;
        Some(Self { type_description, referenced_type_descriptions: referenced.into_values().collect() })
    }

    /// The SHA-256 of the description, written as JSON in the one way that rosidl does.
    pub fn hash(&self) -> TypeHash {
        let referenced: Vec<_> = self.referenced_type_descriptions.iter().map(individual_json).collect();
        let json = format!(
            r#"{{"type_description": {}, "referenced_type_descriptions": [{}]}}"#,
            individual_json(&self.type_description),
            referenced.join(", ")
        );
        TypeHash(Sha256::digest(json).into())
    }
}

fn describe_struct(ty: &StructType, referenced: &mut Referenced) -> Option<IndividualTypeDescription> {
    let mut fields = Vec::with_capacity(ty.members.len());
    for member in &ty.members {
        fields.push(describe_field(&member.name, &member.ty, referenced).filter(|_| !member.optional)?);
    }
    if fields.is_empty() {
        fields.extend(describe_field(FieldDescription::PLACEHOLDER, &Type::Primitive(Primitive::U8), referenced));
    }
    Some(IndividualTypeDescription { type_name: ty.name.clone(), fields })
}

fn describe_field(name: &str, ty: &Type, referenced: &mut Referenced) -> Option<FieldDescription> {
    let (element, container, capacity) = match ty {
        Type::Array(element, length) => (&**element, FieldDescription::ARRAY, *length),
        Type::Sequence(element, Some(bound)) => (&**element, FieldDescription::BOUNDED_SEQUENCE, *bound),
        Type::Sequence(element, None) => (&**element, FieldDescription::SEQUENCE, 0),
        _ => (ty, 0, 0),
    };
    let mut field = FieldDescription { name: name.into(), capacity: capacity as u64, ..FieldDescription::default() };
    let element_id = match element {
        Type::Primitive(primitive) => {
            let position = FieldDescription::PRIMITIVES.iter().position(|listed| listed == primitive)?;
            FieldDescription::FIRST_PRIMITIVE + position as u8
        }
        Type::String { bound, wide } => {
            field.string_capacity = bound.unwrap_or(0) as u64;
            bound.map_or(FieldDescription::STRING, |_| FieldDescription::BOUNDED_STRING) + u8::from(*wide)
        }
        Type::Struct(nested) => {
            if !referenced.contains_key(&nested.name) {
                let description = describe_struct(nested, referenced)?;
                referenced.insert(nested.name.clone(), description);
            }
            field.nested_type_name.clone_from(&nested.name);
            FieldDescription::NESTED
        }
        Type::Array(..) | Type::Sequence(..) | Type::Enum(_) | Type::Union(_) => return None,
    };
    field.type_id = container + element_id;
    Some(field)
}

/// Names are identifiers, which need no escaping.
fn individual_json(ty: &IndividualTypeDescription) -> String {
    let mut json = format!(r#"{{"type_name": "{}", "fields": ["#, ty.type_name);
    for (index, field) in ty.fields.iter().enumerate() {
        let FieldDescription { name, type_id, capacity, string_capacity, nested_type_name } = field;
        let separator = if index == 0 { "" } else { ", " };
        // Writing to a string cannot fail.
        _ = write!(json, r#"{separator}{{"name": "{name}", "type": {{"type_id": {type_id}, "capacity": {capacity}, "#);
        _ = write!(json, r#""string_capacity": {string_capacity}, "nested_type_name": "{nested_type_name}"}}}}"#);
    }
    json + "]}"
}

const HASH_PREFIX: &str = "RIHS01_";

impl fmt::Display for TypeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HASH_PREFIX)?;
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for TypeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for TypeHash {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = |digits: &str| {
            let digit = |byte: u8| char::from(byte).to_digit(16);
            let (pairs, []) = digits.as_bytes().as_chunks::<2>() else { return None };
            let bytes = pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8));
            bytes.collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        text.strip_prefix(HASH_PREFIX).and_then(parse).map(Self).ok_or_else(|| {
            Error::invalid(format!("type hash {text:?}"), "write RIHS01_ followed by 64 hexadecimal digits")
        })
    }
}
