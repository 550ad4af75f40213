//! serde for generated code: arrays of any length, and the bundled types' implementations.
//!
//! These behave like derives with `#[serde(default)]`. Real derives for hundreds of types would dominate the build.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::cdr::LongDouble;

/// A type that serde handles by itself.
pub trait Element: Serialize + DeserializeOwned {}

macro_rules! elements {
    ($($element:ty)*) => { $(impl Element for $element {})* };
}

elements!(bool u8 i8 u16 i16 u32 i32 u64 i64 f32 f64 String LongDouble);

impl Serialize for LongDouble {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LongDouble {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self)
    }
}

/// An [`Element`], or arrays, sequences and options of one.
pub trait Member: Sized {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

/// For `#[serde(with = ...)]`.
pub fn serialize<M: Member, S: Serializer>(member: &M, serializer: S) -> Result<S::Ok, S::Error> {
    member.write(serializer)
}

/// For `#[serde(with = ...)]`.
pub fn deserialize<'de, M: Member, D: Deserializer<'de>>(deserializer: D) -> Result<M, D::Error> {
    M::read(deserializer)
}

/// Lets serde's own containers hold a [`Member`].
pub(super) struct Adapted<M>(pub(super) M);

impl<M: Member> Serialize for Adapted<&M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

impl<'de, M: Member> Deserialize<'de> for Adapted<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        M::read(deserializer).map(Self)
    }
}

impl<E: Element> Member for E {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize(serializer)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl<M: Member> Member for Option<M> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Adapted).serialize(serializer)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(|Adapted(member)| member))
    }
}

impl<M: Member> Member for Vec<M> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Adapted))
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Adapted(member)| member).collect())
    }
}

impl<M: Member, const N: usize> Member for [M; N] {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tuple = serializer.serialize_tuple(N)?;
        self.iter().try_for_each(|member| tuple.serialize_element(&Adapted(member)))?;
        tuple.end()
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(N, ArrayVisitor(PhantomData))
    }
}

struct ArrayVisitor<M, const N: usize>(PhantomData<M>);

impl<'de, M: Member, const N: usize> Visitor<'de> for ArrayVisitor<M, N> {
    type Value = [M; N];

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an array of length {N}")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<[M; N], A::Error> {
        let mut members = Vec::with_capacity(N);
        while let Some(Adapted(member)) = sequence.next_element()? {
            members.push(member);
        }
        members.try_into().map_err(|members: Vec<M>| Error::invalid_length(members.len(), &self))
    }
}

/// A bundled struct.
pub(super) trait Fields: Default {
    const NAMES: &'static [&'static str];
    fn read_field<'de, D: Deserializer<'de>>(&mut self, name: &str, deserializer: D) -> Result<(), D::Error>;
}

macro_rules! serde_by_fields {
    ($name:ident: $($field:ident)*) => {
        impl $crate::msgs::serde::Element for $name {}

        impl $crate::msgs::serde::Fields for $name {
            const NAMES: &'static [&'static str] = &[$($crate::cdr::__private::unraw(stringify!($field))),*];

            fn read_field<'de, D: ::serde::Deserializer<'de>>(&mut self, _name: &str, from: D) -> ::core::result::Result<(), D::Error> {
                $(if _name == $crate::cdr::__private::unraw(stringify!($field)) {
                    return $crate::msgs::serde::read_over(&mut self.$field, from);
                })*
                $crate::msgs::serde::skip(from)
            }
        }

        impl ::serde::Serialize for $name {
            fn serialize<S: ::serde::Serializer>(&self, to: S) -> ::core::result::Result<S::Ok, S::Error> {
                $crate::msgs::serde::StructWriter::new::<Self>(stringify!($name), to)$(.field(&self.$field))*.end()
            }
        }

        impl<'de> ::serde::Deserialize<'de> for $name {
            fn deserialize<D: ::serde::Deserializer<'de>>(from: D) -> ::core::result::Result<Self, D::Error> {
                $crate::msgs::serde::read_struct(stringify!($name), from)
            }
        }
    };
}

pub(super) struct StructWriter<S: Serializer> {
    state: Result<S::SerializeStruct, S::Error>,
    names: std::slice::Iter<'static, &'static str>,
}

impl<S: Serializer> StructWriter<S> {
    pub(super) fn new<T: Fields>(name: &'static str, serializer: S) -> Self {
        Self { state: serializer.serialize_struct(name, T::NAMES.len()), names: T::NAMES.iter() }
    }

    pub(super) fn field(mut self, member: &impl Member) -> Self {
        if let (Ok(state), Some(name)) = (&mut self.state, self.names.next())
            && let Err(error) = serde::ser::SerializeStruct::serialize_field(state, name, &Adapted(member))
        {
            self.state = Err(error);
        }
        self
    }

    pub(super) fn end(self) -> Result<S::Ok, S::Error> {
        serde::ser::SerializeStruct::end(self.state?)
    }
}

pub(super) fn read_over<'de, M: Member, D: Deserializer<'de>>(member: &mut M, deserializer: D) -> Result<(), D::Error> {
    M::read(deserializer).map(|read| *member = read)
}

pub(super) fn skip<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    IgnoredAny::deserialize(deserializer).map(drop)
}

pub(super) fn read_struct<'de, T: Fields, D: Deserializer<'de>>(name: &'static str, from: D) -> Result<T, D::Error> {
    from.deserialize_struct(name, T::NAMES, StructVisitor(T::default()))
}

struct StructVisitor<T>(T);

impl<'de, T: Fields> Visitor<'de> for StructVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a struct with the fields {:?}", T::NAMES)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut sequence: A) -> Result<T, A::Error> {
        T::NAMES.iter().try_for_each(|name| sequence.next_element_seed(FieldSeed(&mut self.0, name)).map(drop))?;
        Ok(self.0)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<T, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            map.next_value_seed(FieldSeed(&mut self.0, &name))?;
        }
        Ok(self.0)
    }
}

struct FieldSeed<'a, T>(&'a mut T, &'a str);

impl<'de, T: Fields> DeserializeSeed<'de> for FieldSeed<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.read_field(self.1, deserializer)
    }
}
