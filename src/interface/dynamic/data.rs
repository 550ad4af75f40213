//! How a run-time message is held: without names, and with arrays of primitives as plain bytes.

use std::borrow::Cow;

use crate::cdr::{Primitive, Type};
use crate::interface::literal::integer_range;

/// The bytes of one primitive, in this machine's order, at the start of room for the widest.
pub(super) type Scalar = [u8; 16];

#[derive(Clone, Default)]
pub(super) enum Data {
    /// Absent if the member is optional, and otherwise its default.
    #[default]
    Unset,
    Scalar(Scalar),
    Text(String),
    /// An array or sequence of primitives.
    Scalars(Vec<u8>),
    /// The members of a struct, or the elements of any other array or sequence.
    List(Vec<Data>),
    /// The position of an enum's variant.
    Variant(usize),
    /// The position of a union's case, and its member.
    Case(usize, Box<Data>),
}

impl Data {
    /// The outermost level of a type's default. What it contains is left unset.
    pub(super) fn initial(ty: &Type) -> Self {
        match ty {
            Type::Primitive(_) => Self::Scalar(Scalar::default()),
            Type::String { .. } => Self::Text(String::new()),
            Type::Array(element, length) => Self::elements(element, *length),
            Type::Sequence(element, _) => Self::elements(element, 0),
            Type::Struct(ty) => Self::List(vec![Self::Unset; ty.members.len()]),
            Type::Enum(_) => Self::Variant(0),
            Type::Union(_) => Self::Case(0, Box::default()),
        }
    }

    fn elements(element: &Type, length: usize) -> Self {
        match element {
            Type::Primitive(primitive) => Self::Scalars(vec![0; length * primitive.size()]),
            _ => Self::List(vec![Self::Unset; length]),
        }
    }

    pub(super) fn or_initial(&self, ty: &Type) -> Cow<'_, Self> {
        if let Self::Unset = self { Cow::Owned(Self::initial(ty)) } else { Cow::Borrowed(self) }
    }
}

/// Lends what one variant holds, so that decoding reuses its memory. Any other variant is replaced by an empty one.
macro_rules! reusers {
    ($($name:ident: $variant:ident($contents:ty),)*) => {
        impl Data {$(
            #[inline]
            pub(super) fn $name(&mut self) -> &mut $contents {
                if !matches!(self, Self::$variant(_)) {
                    *self = Self::$variant(Default::default());
                }
                let Self::$variant(contents) = self else { unreachable!("it has just been made this variant") };
                contents
            }
        )*}
    };
}

reusers! {
    scalar_mut: Scalar(Scalar),
    text_mut: Text(String),
    scalars_mut: Scalars(Vec<u8>),
    list_mut: List(Vec<Data>),
}

/// The number of elements in an array or sequence.
pub(super) fn length(element: &Type, data: &Data) -> usize {
    match (element, data) {
        (Type::Primitive(primitive), Data::Scalars(bytes)) => bytes.len() / primitive.size(),
        (_, Data::List(elements)) => elements.len(),
        _ => 0,
    }
}

/// The low bytes of `value`.
pub(super) fn scalar_of(value: i128, primitive: Primitive) -> Scalar {
    let mut bytes = value.to_le_bytes();
    if cfg!(target_endian = "big") {
        bytes[..primitive.size()].reverse();
    }
    bytes
}

pub(super) fn integer_of(bytes: &[u8], primitive: Primitive) -> i128 {
    let (mut wide, size) = (Scalar::default(), primitive.size());
    wide[..size].copy_from_slice(&bytes[..size]);
    if cfg!(target_endian = "big") {
        wide[..size].reverse();
    }
    let value = i128::from_le_bytes(wide);
    let is_negative = integer_range(primitive).is_some_and(|range| value > *range.end());
    if is_negative { value - (1 << (8 * size)) } else { value }
}
