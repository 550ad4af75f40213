//! Types as values: the one model behind hashes, keys, generated code and messages typed at run time.

use std::fmt;
use std::sync::Arc;

use super::framing::{Members, Role};
use super::{TypeDescription, TypeHash};

/// The type of a member.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Type {
    /// A number, character or boolean.
    Primitive(Primitive),
    /// Text.
    String {
        /// Its greatest length: in characters for a ROS type, and otherwise in bytes or UTF-16 code units.
        bound: Option<usize>,
        /// Whether it is a `wstring`.
        wide: bool,
    },
    /// A fixed number of elements.
    Array(Box<Type>, usize),
    /// Any number of elements, up to the bound if there is one.
    Sequence(Box<Type>, Option<usize>),
    /// A nested message.
    Struct(Arc<StructType>),
    /// One of several names.
    Enum(Arc<EnumType>),
    /// One of several members.
    Union(Arc<UnionType>),
}

/// A number, character or boolean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the rest are named after their Rust types")]
pub enum Primitive {
    Bool,
    /// IDL's `octet` and ROS 2's `byte`, held in a `u8`.
    Octet,
    /// IDL's `char`, held in a `u8`.
    Char,
    /// IDL's `wchar`, held in a `u16`.
    WideChar,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    LongDouble,
}

impl Primitive {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bool | Self::Octet | Self::Char | Self::I8 | Self::U8 => 1,
            Self::WideChar | Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::LongDouble => 16,
        }
    }
}

/// How a type may change while old and new versions still understand each other (XTypes 1.3, 7.2.2.4.4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extensibility {
    /// Not at all, as in ROS 2.
    #[default]
    Final,
    /// Members may be added at the end.
    Appendable,
    /// Members may be added, removed and reordered.
    Mutable,
}

impl fmt::Display for Extensibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Final => "final",
            Self::Appendable => "appendable",
            Self::Mutable => "mutable",
        })
    }
}

/// A message type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StructType {
    /// `package/msg/Name` for a ROS type, or else the DDS name.
    pub name: String,
    /// Whether the name is a ROS name.
    pub is_ros: bool,
    /// How the type may change.
    pub extensibility: Extensibility,
    /// The members, in the order of their declaration.
    pub members: Vec<MemberType>,
}

/// A member of a struct or union.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MemberType {
    /// The member's name.
    pub name: String,
    /// The member's type.
    pub ty: Type,
    /// What identifies the member in a mutable type.
    pub id: u32,
    /// Whether it is part of the key.
    pub key: bool,
    /// Whether it may be absent.
    pub optional: bool,
    /// Whether a reader that does not know it must refuse the sample.
    pub must_understand: bool,
    /// The default that a definition file declares.
    pub(crate) default: Option<Literal>,
}

/// A constant or default, checked against its type. An enumerator is its value, and a character its code.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Literal>),
}

/// An enumeration.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EnumType {
    /// The DDS name.
    pub name: String,
    /// How many bits its values may need.
    pub bit_bound: u8,
    /// Each name with its value. The first is the default.
    pub variants: Vec<(String, i32)>,
}

/// A discriminated union.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UnionType {
    /// The DDS name.
    pub name: String,
    /// How the type may change.
    pub extensibility: Extensibility,
    /// The type of the value that selects a case.
    pub discriminator: Type,
    /// The cases. The first is the default value.
    pub cases: Vec<CaseType>,
}

/// One alternative of a union.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CaseType {
    /// The case's name.
    pub name: String,
    /// The discriminators that select it. A case with none takes all that no other lists.
    pub labels: Vec<i64>,
    /// What it holds, if anything.
    pub ty: Option<Type>,
}

impl MemberType {
    pub(crate) fn new(name: &str, ty: Type) -> Self {
        Self { name: name.into(), ty, id: 0, key: false, optional: false, must_understand: false, default: None }
    }
}

impl StructType {
    /// A final ROS type with these members.
    pub(crate) fn ros<'a>(name: impl Into<String>, members: impl IntoIterator<Item = (&'a str, Type)>) -> Arc<Self> {
        let members =
            members.into_iter().zip(0..).map(|((name, ty), id)| MemberType { id, ..MemberType::new(name, ty) });
        let members = members.collect();
        Arc::new(Self { name: name.into(), is_ros: true, extensibility: Extensibility::Final, members })
    }

    /// The name announced in discovery: `package::msg::dds_::Name_` for a ROS type.
    pub fn dds_name(&self) -> String {
        if self.is_ros { dds_name_of(&self.name) } else { self.name.clone() }
    }

    /// ROS 2's description, if this is a ROS type and has nothing that ROS 2 cannot describe, such as a union.
    pub fn description(&self) -> Option<TypeDescription> {
        self.is_ros.then(|| TypeDescription::of(self))?
    }

    /// The hash of the [`description`](Self::description).
    pub fn type_hash(&self) -> Option<TypeHash> {
        self.description().map(|description| description.hash())
    }

    /// Whether any member is a key.
    pub fn is_keyed(&self) -> bool {
        self.members.iter().any(|member| member.key)
    }

    /// Whether the type predates XTypes: it is final throughout and has no optional member.
    pub(super) fn is_classic(&self) -> bool {
        self.extensibility == Extensibility::Final
            && self.members.iter().all(|member| !member.optional && member.ty.is_classic())
    }

    pub(super) fn key_fits_in(&self, limit: usize) -> bool {
        self.end_of_longest_key(0, limit).is_some()
    }

    fn end_of_longest_key(&self, start: usize, limit: usize) -> Option<usize> {
        let keyed = self.is_keyed();
        let mut keys: Vec<_> = self.members.iter().filter(|member| member.key || !keyed).collect();
        keys.sort_by_key(|member| member.id);
        let start = start + usize::from(keys.is_empty());
        keys.iter().try_fold(start, |end, key| key.ty.end_of_longest_key(end + usize::from(key.optional), limit))
    }
}

impl Members for StructType {
    fn extensibility(&self) -> Extensibility {
        self.extensibility
    }

    fn count(&self) -> usize {
        self.members.len()
    }

    fn name(&self, index: usize) -> &str {
        &self.members[index].name
    }

    fn role(&self, index: usize) -> Role {
        let MemberType { id, key, optional, must_understand, .. } = self.members[index];
        Role { id, key, optional, must_understand }
    }
}

impl Type {
    /// The element of an array of any number of dimensions.
    pub(crate) fn innermost(&self) -> &Self {
        self.flattened().0
    }

    /// The innermost element, and how many there are in all.
    fn flattened(&self) -> (&Self, usize) {
        let Self::Array(element, length) = self else { return (self, 1) };
        let (element, inner) = element.flattened();
        (element, inner.saturating_mul(*length))
    }

    pub(crate) fn is_primitive(&self) -> bool {
        matches!(self, Self::Primitive(_))
    }

    fn is_classic(&self) -> bool {
        match self {
            Self::Primitive(_) | Self::String { .. } | Self::Enum(_) => true,
            Self::Array(element, _) | Self::Sequence(element, _) => element.is_classic(),
            Self::Struct(nested) => nested.is_classic(),
            Self::Union(union) => {
                union.extensibility == Extensibility::Final
                    && union.cases.iter().filter_map(|case| case.ty.as_ref()).all(Self::is_classic)
            }
        }
    }

    /// Where the longest value ends in XCDR2 if it starts at `start`, unless that is past `limit`.
    fn end_of_longest_key(&self, start: usize, limit: usize) -> Option<usize> {
        let after = |start: usize, size: usize| start.next_multiple_of(size.min(4)) + size;
        let after_header = |element: &Self| if element.is_primitive() { start } else { after(start, 4) };
        let repeated = |element: &Self, count: usize, start| {
            (count <= limit).then(|| (0..count).try_fold(start, |end, _| element.end_of_longest_key(end, limit)))?
        };
        let end = match self {
            Self::Primitive(primitive) => after(start, primitive.size()),
            Self::Enum(enumeration) => after(start, enum_size(enumeration.bit_bound)),
            Self::String { bound, wide: false } => after(start, 4).checked_add((*bound)?)?.checked_add(1)?,
            Self::String { bound, wide: true } => after(start, 4).checked_add((*bound)?.checked_mul(2)?)?,
            Self::Array(..) => {
                let (element, count) = self.flattened();
                repeated(element, count, after_header(element))?
            }
            Self::Sequence(element, bound) => repeated(element, (*bound)?, after(after_header(element), 4))?,
            Self::Struct(nested) => nested.end_of_longest_key(start, limit)?,
            Self::Union(union) => {
                let start = union.discriminator.end_of_longest_key(start, limit)?;
                let mut members = union.cases.iter().filter_map(|case| case.ty.as_ref());
                members.try_fold(start, |end, member| Some(end.max(member.end_of_longest_key(start, limit)?)))?
            }
        };
        (end <= limit).then_some(end)
    }
}

/// How a ROS name is announced. `package/Name` is short for `package/msg/Name`.
pub(super) fn dds_name_of(name: &str) -> String {
    match name.rsplit_once('/') {
        Some((package, name)) if !package.contains('/') => format!("{package}::msg::dds_::{name}_"),
        Some((namespace, name)) => format!("{}::dds_::{name}_", namespace.replace('/', "::")),
        None => name.into(),
    }
}

/// The bytes that an enum of so many bits takes (7.4.3.5.3, rule 5).
pub(crate) const fn enum_size(bit_bound: u8) -> usize {
    (bit_bound as usize).div_ceil(8).next_power_of_two()
}
