//! Enums and unions. The macro supplies a table of the variants; the rest is written once here.

use std::sync::Arc;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::fault::{Fault, Outcome};
use super::field::{Field, Shape};
use super::message::AnyField;
use super::options::{Declaration, Member, Spec, unraw};
use super::types::{CaseType, EnumType, Type, UnionType, enum_size};

impl Encoder<'_> {
    pub(crate) fn enumerator(&mut self, bit_bound: u8, value: i32) {
        match enum_size(bit_bound) {
            1 => self.number(value as i8),
            2 => self.number(value as i16),
            _ => self.number(value),
        }
    }
}

impl Decoder<'_> {
    /// The position among `values` of the one that comes next.
    pub(crate) fn enumerator(&mut self, bit_bound: u8, mut values: impl Iterator<Item = i32>) -> Outcome<usize> {
        let (read, mask) = match enum_size(bit_bound) {
            1 => (self.number::<u8>()?.into(), 0xff),
            2 => (self.number::<u16>()?.into(), 0xffff),
            _ => (self.number::<i32>()?, -1),
        };
        values
            .position(|value| value & mask == read)
            .ok_or_else(|| Fault::new(format_args!("{read} is not in the enum")))
    }
}

/// The position of the case that `label` selects, given each case's labels.
pub(crate) fn case_for<'a>(label: i64, mut cases: impl Iterator<Item = &'a [i64]> + Clone) -> Outcome<usize> {
    let listed = cases.clone().position(|labels| labels.contains(&label));
    listed
        .or_else(|| cases.position(<[i64]>::is_empty))
        .ok_or_else(|| Fault::new(format_args!("the union has no case {label}")))
}

/// The discriminator to write for a case: its first label, or for the default case one that no case lists.
pub(crate) fn label_for<'a>(
    labels: &[i64],
    cases: impl Iterator<Item = &'a [i64]> + Clone,
    mut possible: impl Iterator<Item = i64>,
) -> Outcome<i64> {
    let unlisted = || possible.find(|label| !cases.clone().any(|labels| labels.contains(label)));
    labels.first().copied().or_else(unlisted).ok_or_else(|| Fault::new("no discriminator selects the default case"))
}

/// An enum without data.
pub trait Enumeration: Copy + 'static {
    const DECLARATION: Declaration;
    const VARIANTS: &'static [(&'static str, i32, Self)];
    const ENUM_SHAPE: Shape = {
        let (bits, mut rest) = (Self::DECLARATION.bit_bound, Self::VARIANTS);
        while let [(_, value, _), others @ ..] = rest {
            assert!(
                bits == 32 || (*value as i64) < 1 << bits && *value as i64 >= -(1 << (bits - 1)),
                "a value exceeds the bit bound"
            );
            rest = others;
        }
        Shape::composite(enum_size(bits))
    };

    fn describe_enum() -> Type {
        Type::Enum(Arc::new(EnumType {
            name: Self::DECLARATION.full_name(),
            bit_bound: Self::DECLARATION.bit_bound,
            variants: Self::VARIANTS.iter().map(|&(name, value, _)| (unraw(name).into(), value)).collect(),
        }))
    }

    fn encode_enum(value: i32, encoder: &mut Encoder<'_>) -> Outcome {
        encoder.enumerator(Self::DECLARATION.bit_bound, value);
        Ok(())
    }

    fn decode_enum(&mut self, decoder: &mut Decoder<'_>) -> Outcome {
        let values = Self::VARIANTS.iter().map(|&(_, value, _)| value);
        *self = Self::VARIANTS[decoder.enumerator(Self::DECLARATION.bit_bound, values)?].2;
        Ok(())
    }
}

/// A type that can select the case of a union.
pub trait Discriminator: Field {
    fn label(&self) -> i64;
    fn from_label(label: i64) -> Self;
    fn labels() -> impl Iterator<Item = i64>;
}

macro_rules! integer_discriminators {
    ($($integer:ty),*) => {$(
        impl Discriminator for $integer {
            fn label(&self) -> i64 {
                *self as i64
            }

            fn from_label(label: i64) -> Self {
                label as Self
            }

            fn labels() -> impl Iterator<Item = i64> {
                (0..=Self::MAX).chain(Self::MIN..0).map(|value| value.label())
            }
        }
    )*};
}

integer_discriminators!(u8, i8, u16, i16, u32, i32, u64, i64);

impl Discriminator for bool {
    fn label(&self) -> i64 {
        (*self).into()
    }

    fn from_label(label: i64) -> Self {
        label != 0
    }

    fn labels() -> impl Iterator<Item = i64> {
        0..=1
    }
}

impl<E: Enumeration + Field + PartialEq> Discriminator for E {
    fn label(&self) -> i64 {
        Self::VARIANTS.iter().find(|variant| variant.2 == *self).map_or(0, |variant| variant.1.into())
    }

    fn from_label(label: i64) -> Self {
        Self::VARIANTS.iter().find(|variant| label == variant.1.into()).unwrap_or(&Self::VARIANTS[0]).2
    }

    fn labels() -> impl Iterator<Item = i64> {
        Self::VARIANTS.iter().map(|variant| variant.1.into())
    }
}

/// One variant of a union.
pub struct Case<U> {
    pub name: &'static str,
    pub labels: &'static [i64],
    /// The member that the variant holds, if any.
    pub member: &'static [Member],
    pub initial: fn() -> U,
    pub is: fn(&U) -> bool,
}

/// An enum with data.
pub trait Union: Sized + 'static {
    type Discriminator: Discriminator;
    const DECLARATION: Declaration;
    const CASES: &'static [Case<Self>];
    /// Naming the members makes a recursive union a compile error.
    const UNION_SHAPE: Shape = Shape::composite(if Self::CASES.is_empty() { 0 } else { 1 });

    fn member(&self) -> Option<&dyn AnyField>;
    fn member_mut(&mut self) -> Option<&mut dyn AnyField>;

    fn describe_union() -> Type {
        let describe = |case: &Case<Self>| {
            let member = case.member.first().map(Member::describe);
            let name = member.as_ref().map_or(case.name, |member| &member.name).into();
            CaseType { name, labels: case.labels.into(), ty: member.map(|member| member.ty) }
        };
        Type::Union(Arc::new(UnionType {
            name: Self::DECLARATION.full_name(),
            extensibility: Self::DECLARATION.extensibility,
            discriminator: Self::Discriminator::describe(Spec::PLAIN),
            cases: Self::CASES.iter().map(describe).collect(),
        }))
    }

    fn encode_union(&self, encoder: &mut Encoder<'_>) -> Outcome {
        let index = Self::CASES.iter().position(|case| (case.is)(self)).expect("every variant has a case");
        let case = &Self::CASES[index];
        let label = label_for(case.labels, Self::CASES.iter().map(|case| case.labels), Self::Discriminator::labels())?;
        let mut member = self.member().zip(case.member.first()).map(|(value, member)| {
            |encoder: &mut Encoder<'_>| value.encode(encoder, member.spec).map_err(|fault| fault.in_member(member.name))
        });
        encoder.union(
            Self::DECLARATION.extensibility,
            &mut |encoder| Self::Discriminator::from_label(label).encode_field(encoder, Spec::PLAIN),
            index,
            member.as_mut().map(|member| member as _),
        )
    }

    fn decode_union(&mut self, decoder: &mut Decoder<'_>) -> Outcome {
        let select = |decoder: &mut Decoder<'_>| {
            let mut discriminator = Self::Discriminator::initial();
            discriminator.decode_field(decoder, Spec::PLAIN)?;
            Ok(&Self::CASES[case_for(discriminator.label(), Self::CASES.iter().map(|case| case.labels))?])
        };
        decoder.union(Self::DECLARATION.extensibility, select, |case, decoder| {
            if !(case.is)(self) {
                *self = (case.initial)();
            }
            self.member_mut().zip(case.member.first()).map_or(Ok(()), |(value, member)| {
                value.decode(decoder, member.spec).map_err(|fault| fault.in_member(member.name))
            })
        })
    }
}
