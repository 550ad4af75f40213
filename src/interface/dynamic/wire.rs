//! Walks a run-time type over the encoder and decoder that compiled types use.

use super::data::{Data, Scalar, integer_of, length, scalar_of};
use crate::cdr::choice::{case_for, label_for};
use crate::cdr::decoder::Decoder;
use crate::cdr::encoder::Encoder;
use crate::cdr::fault::{Fault, Outcome};
use crate::cdr::framing::Slots;
use crate::cdr::{Primitive, StructType, Type, UnionType};
use crate::interface::literal::integer_range;

pub(super) fn encode_struct(ty: &StructType, data: &Data, encoder: &mut Encoder<'_>) -> Outcome {
    let member = |index: usize| if let Data::List(members) = data { &members[index] } else { &Data::Unset };
    let encode_member = |index: usize, encoder: &mut Encoder<'_>| match (&ty.members[index], member(index)) {
        (declared, unset @ Data::Unset) if declared.optional || declared.default.is_some() => {
            unset.of_member(declared).map_or(Ok(()), |data| encode(&declared.ty, &data, encoder))
        }
        (declared, data) => encode(&declared.ty, data, encoder),
    };
    if encoder.is_unframed(ty) {
        return each_member(ty, |index| encode_member(index, encoder));
    }
    encoder.structure(ty, &|index| !matches!(member(index), Data::Unset), &encode_member)
}

fn each_member(ty: &StructType, mut code: impl FnMut(usize) -> Outcome) -> Outcome {
    ty.members
        .iter()
        .enumerate()
        .try_for_each(|(index, member)| code(index).map_err(|fault| fault.in_member(&member.name)))
}

fn encode(ty: &Type, data: &Data, encoder: &mut Encoder<'_>) -> Outcome {
    match (ty, data) {
        (Type::Struct(ty), data) => encode_struct(ty, data, encoder)?,
        (_, Data::Unset) => encode(ty, &Data::initial(ty), encoder)?,
        (&Type::Primitive(primitive), Data::Scalar(bytes)) => encode_scalar(primitive, bytes, encoder),
        (&Type::String { bound, wide: false }, Data::Text(text)) => encoder.string(text, bound)?,
        (&Type::String { bound, wide: true }, Data::Text(text)) => encoder.wide_string(text, bound)?,
        (Type::Array(element, _), data) => {
            encoder
                .delimited(!ty.innermost().is_primitive(), |encoder| encode_elements(element, data, true, encoder))?;
        }
        (Type::Sequence(element, bound), data) => encoder.delimited(!element.is_primitive(), |encoder| {
            encoder.count(length(element, data), *bound)?;
            encode_elements(element, data, false, encoder)
        })?,
        (Type::Enum(ty), &Data::Variant(index)) => encoder.enumerator(ty.bit_bound, ty.variants[index].1),
        (Type::Union(ty), Data::Case(index, member)) => encode_union(ty, *index, member, encoder)?,
        _ => unreachable!("data is only ever made from its type"),
    }
    Ok(())
}

fn encode_scalar(primitive: Primitive, bytes: &Scalar, encoder: &mut Encoder<'_>) {
    // A copy of a known width is a single move.
    match primitive.size() {
        8 => encoder.number::<u64>(bytemuck::pod_read_unaligned(&bytes[..8])),
        4 => encoder.number::<u32>(bytemuck::pod_read_unaligned(&bytes[..4])),
        size => encode_scalars(primitive, &bytes[..size], encoder),
    }
}

fn encode_scalars(primitive: Primitive, bytes: &[u8], encoder: &mut Encoder<'_>) {
    match primitive {
        Primitive::WideChar => bytes.as_chunks().0.iter().for_each(|&unit| encoder.wide_char(u16::from_ne_bytes(unit))),
        _ => encoder.units(primitive.size(), bytes),
    }
}

/// An array in an array is one more dimension, with no header of its own.
fn encode_elements(element: &Type, data: &Data, in_array: bool, encoder: &mut Encoder<'_>) -> Outcome {
    match (element, data) {
        (&Type::Primitive(primitive), Data::Scalars(bytes)) => encode_scalars(primitive, bytes, encoder),
        (_, Data::List(elements)) => elements.iter().enumerate().try_for_each(|(index, data)| {
            let outcome = match (element, data) {
                (&Type::String { bound, wide: false }, Data::Text(text)) => encoder.string(text, bound),
                (Type::Array(inner, _), _) if in_array => {
                    encode_elements(inner, &data.or_initial(element), true, encoder)
                }
                _ => encode(element, data, encoder),
            };
            outcome.map_err(|fault| fault.at_index(index))
        })?,
        _ => unreachable!("data is only ever made from its type"),
    }
    Ok(())
}

fn labels(ty: &UnionType) -> impl Iterator<Item = &[i64]> + Clone {
    ty.cases.iter().map(|case| case.labels.as_slice())
}

fn encode_union(ty: &UnionType, index: usize, member: &Data, encoder: &mut Encoder<'_>) -> Outcome {
    let case = &ty.cases[index];
    let mut discriminator = |encoder: &mut Encoder<'_>| {
        match &ty.discriminator {
            Type::Enum(names) => {
                let label = label_for(&case.labels, labels(ty), names.variants.iter().map(|variant| variant.1.into()))?;
                encoder.enumerator(names.bit_bound, label as i32);
            }
            &Type::Primitive(primitive) => {
                let (least, most) = integer_range(primitive).map_or((0, 1), |range| range.into_inner());
                let label = label_for(&case.labels, labels(ty), (0..=most).chain(least..0).map(|label| label as i64))?;
                encode_scalar(primitive, &scalar_of(label.into(), primitive), encoder);
            }
            _ => unreachable!("a union switches on an enum or a primitive"),
        }
        Ok(())
    };
    let mut member = case.ty.as_ref().map(|ty| {
        move |encoder: &mut Encoder<'_>| encode(ty, member, encoder).map_err(|fault| fault.in_member(&case.name))
    });
    encoder.union(ty.extensibility, &mut discriminator, index, member.as_mut().map(|member| member as _))
}

pub(super) fn decode_struct(ty: &StructType, data: &mut Data, decoder: &mut Decoder<'_>) -> Outcome {
    decoder.spend_memory(ty.members.len() * size_of::<Data>())?;
    let members = data.list_mut();
    set_length(members, ty.members.len());
    let mut slots = Members(ty, members);
    if decoder.is_unframed(ty) {
        each_member(ty, |index| slots.decode(index, decoder))
    } else {
        decoder.structure(ty, &mut slots)
    }
}

#[inline]
fn set_length(list: &mut Vec<Data>, length: usize) {
    if list.capacity() == 0 {
        // Growing from nothing takes the allocator's slower route.
        *list = Vec::with_capacity(length);
    }
    if list.len() != length {
        list.resize_with(length, Data::default);
    }
}

struct Members<'a>(&'a StructType, &'a mut [Data]);

impl Slots for Members<'_> {
    fn decode(&mut self, index: usize, decoder: &mut Decoder<'_>) -> Outcome {
        // A member that fails halfway, such as a short array, must not be left in the message.
        decode(&self.0.members[index].ty, &mut self.1[index], decoder).inspect_err(|_| self.reset(index))
    }

    fn reset(&mut self, index: usize) {
        self.1[index] = Data::Unset;
    }
}

fn decode(ty: &Type, data: &mut Data, decoder: &mut Decoder<'_>) -> Outcome {
    match ty {
        &Type::Primitive(primitive) => *data.scalar_mut() = decode_scalar(primitive, decoder)?,
        &Type::String { bound, wide: true } => *data = Data::Text(decoder.wide_string(bound)?),
        &Type::String { bound, wide: false } => decoder.string_into(bound, data.text_mut())?,
        Type::Array(element, length) => decoder.delimited(!ty.innermost().is_primitive(), |decoder| {
            decode_elements(element, *length, data, true, decoder)
        })?,
        Type::Sequence(element, bound) => decoder.delimited(!element.is_primitive(), |decoder| {
            decode_elements(element, decoder.count(*bound, 1, 0)?, data, false, decoder)
        })?,
        Type::Struct(ty) => decode_struct(ty, data, decoder)?,
        Type::Enum(ty) => {
            *data = Data::Variant(decoder.enumerator(ty.bit_bound, ty.variants.iter().map(|variant| variant.1))?)
        }
        Type::Union(ty) => decode_union(ty, data, decoder)?,
    }
    Ok(())
}

fn decode_scalar(primitive: Primitive, decoder: &mut Decoder<'_>) -> Outcome<Scalar> {
    let mut bytes = Scalar::default();
    match primitive {
        Primitive::Bool => bytes[0] = decoder.boolean()?.into(),
        Primitive::WideChar => bytes = scalar_of(decoder.wide_char()?.into(), primitive),
        // A copy of a known width is a single move.
        _ if primitive.size() == 8 => bytes[..8].copy_from_slice(&decoder.number::<u64>()?.to_ne_bytes()),
        _ if primitive.size() == 4 => bytes[..4].copy_from_slice(&decoder.number::<u32>()?.to_ne_bytes()),
        _ => decoder.unit_over(&mut bytes[..primitive.size()])?,
    }
    Ok(bytes)
}

fn decode_elements(
    element: &Type,
    count: usize,
    data: &mut Data,
    in_array: bool,
    decoder: &mut Decoder<'_>,
) -> Outcome {
    if let Type::Primitive(primitive) = *element {
        let bytes = data.scalars_mut();
        if let Primitive::Bool | Primitive::WideChar = primitive {
            bytes.clear();
            for _ in 0..count {
                bytes.extend_from_slice(&decode_scalar(primitive, decoder)?[..primitive.size()]);
            }
        } else {
            decoder.units_into(primitive.size(), count, bytes)?;
        }
        return Ok(());
    }
    decoder.spend_memory(count.saturating_mul(size_of::<Data>()))?;
    let elements = data.list_mut();
    set_length(elements, count);
    elements.iter_mut().enumerate().try_for_each(|(index, data)| {
        let outcome = match element {
            &Type::String { bound, wide: false } => decoder.string_into(bound, data.text_mut()),
            Type::Array(inner, length) if in_array => decode_elements(inner, *length, data, true, decoder),
            _ => decode(element, data, decoder),
        };
        outcome.map_err(|fault: Fault| fault.at_index(index))
    })
}

fn decode_union(ty: &UnionType, data: &mut Data, decoder: &mut Decoder<'_>) -> Outcome {
    let select = |decoder: &mut Decoder<'_>| {
        let mut discriminator = Data::Unset;
        decode(&ty.discriminator, &mut discriminator, decoder)?;
        let label = match (&ty.discriminator, discriminator) {
            (Type::Enum(names), Data::Variant(index)) => names.variants[index].1.into(),
            (&Type::Primitive(primitive), Data::Scalar(bytes)) => integer_of(&bytes, primitive) as i64,
            _ => unreachable!("a union switches on an enum or a primitive"),
        };
        case_for(label, labels(ty))
    };
    decoder.union(ty.extensibility, select, |index, decoder| {
        let (case, mut member) = (&ty.cases[index], Data::Unset);
        if let Some(ty) = &case.ty {
            decode(ty, &mut member, decoder).map_err(|fault| fault.in_member(&case.name))?;
        }
        *data = Data::Case(index, Box::new(member));
        Ok(())
    })
}
