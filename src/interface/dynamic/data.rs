//! How a run-time message is held: without names, and with arrays of primitives as plain bytes.

use std::borrow::Cow;

use super::{Value, convert};
use crate::cdr::types::Literal;
use crate::cdr::{MemberType, Type};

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

    /// The value of a struct's member, or `None` if it is absent.
    pub(super) fn of_member(&self, member: &MemberType) -> Option<Cow<'_, Self>> {
        match (self, &member.default) {
            (Self::Unset, _) if member.optional => None,
            (Self::Unset, Some(default)) => convert::from_value(&member.ty, default.into()).ok().map(Cow::Owned),
            _ => Some(self.or_initial(&member.ty)),
        }
    }

    pub(super) fn list_mut(&mut self) -> &mut Vec<Self> {
        if !matches!(self, Self::List(_)) {
            *self = Self::List(Vec::new());
        }
        let Self::List(list) = self else { unreachable!("it has just been made a list") };
        list
    }
}

impl From<&Literal> for Value {
    fn from(literal: &Literal) -> Self {
        match literal {
            &Literal::Bool(value) => Self::Bool(value),
            &Literal::Integer(value) => Self::Integer(value),
            &Literal::Float(value) => Self::Float(value),
            Literal::Text(text) => Self::String(text.clone()),
            Literal::List(values) => Self::List(values.iter().map(Self::from).collect()),
        }
    }
}
