//! The types that a member can have, and how each is encoded.

use bytemuck::Pod;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::fault::Outcome;
use super::options::Spec;
use super::types::{Primitive, Type};
use super::weight;

/// A type that a member of a [`Message`](super::Message) can have.
///
/// These are `bool`, the integers up to 64 bits, `f32`, `f64`, [`LongDouble`], `String`, whatever
/// [`message!`](crate::message) declares, arrays and `Vec`s of these, and an `Option` of any of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a member of a message",
    note = "use a number, bool, String, array, Vec or Option, or declare the type with `message!`"
)]
pub trait Field: Sized + Send + Sync + 'static {
    #[doc(hidden)]
    const SHAPE: Shape;

    /// The default, which the standard library lacks for long arrays.
    #[doc(hidden)]
    fn initial() -> Self;

    #[doc(hidden)]
    fn describe(spec: Spec) -> Type;

    #[doc(hidden)]
    fn encode_field(&self, encoder: &mut Encoder<'_>, spec: Spec) -> Outcome;

    #[doc(hidden)]
    fn decode_field(&mut self, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome;

    #[doc(hidden)]
    fn is_present(&self) -> bool {
        true
    }

    /// The size of its data, unless it may break a bound.
    #[doc(hidden)]
    #[inline]
    fn weigh(&self, _spec: Spec) -> Option<usize> {
        Self::SHAPE.fixed_size()
    }

    /// Fills `bytes`, which has the flat size. Called only on flat types.
    #[doc(hidden)]
    fn write_flat(&self, _bytes: &mut [u8]) {}

    #[doc(hidden)]
    fn read_flat(&mut self, _bytes: &[u8]) {}

    /// Writes several values. Arrays are written as further dimensions, with no header of their own.
    #[doc(hidden)]
    #[inline]
    fn encode_run(values: &[Self], encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        encode_each(values, encoder, spec)
    }

    #[doc(hidden)]
    #[inline]
    fn decode_run(values: &mut [Self], decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        decode_each(values, decoder, spec)
    }

    /// Replaces `values` with `count` decoded ones, reusing the allocations of those it has.
    #[doc(hidden)]
    #[inline]
    fn decode_sequence(values: &mut Vec<Self>, count: usize, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        decode_each_into(values, count, decoder, spec)
    }
}

#[inline]
fn encode_each<F: Field>(values: &[F], encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
    for (index, value) in values.iter().enumerate() {
        value.encode_field(encoder, spec).map_err(|fault| fault.at_index(index))?;
    }
    Ok(())
}

#[inline]
fn decode_each<F: Field>(values: &mut [F], decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
    for (index, value) in values.iter_mut().enumerate() {
        value.decode_field(decoder, spec).map_err(|fault| fault.at_index(index))?;
    }
    Ok(())
}

#[inline]
fn decode_each_into<F: Field>(values: &mut Vec<F>, count: usize, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
    if values.capacity() == 0 {
        *values = Vec::with_capacity(count);
    }
    values.resize_with(count, F::initial);
    decode_each(values, decoder, spec)
}

/// What is known at compile time about a type's encoding.
#[derive(Clone, Copy)]
pub struct Shape {
    pub(super) flat: Option<Flat>,
    /// The fewest bytes that a value takes.
    pub(super) min_size: usize,
    /// A sequence of it needs no length header under XCDR2.
    primitive: bool,
    /// The same for an array of it, in which nested arrays are just more dimensions.
    primitive_in_array: bool,
    array: bool,
    pub(super) optional: bool,
    /// How many nested sequences and strings can be given a bound.
    pub(super) lengths: usize,
}

/// A run of numbers of one size, which has no padding inside, so that one check covers it all.
#[derive(Clone, Copy)]
pub(super) struct Flat {
    pub(super) unit: usize,
    pub(super) size: usize,
}

impl Shape {
    pub(super) const fn composite(min_size: usize) -> Self {
        Self {
            flat: None,
            min_size,
            primitive: false,
            primitive_in_array: false,
            array: false,
            optional: false,
            lengths: 0,
        }
    }

    pub(super) const fn fixed_size(&self) -> Option<usize> {
        if self.primitive || self.flat.is_some() { Some(self.min_size) } else { None }
    }

    const fn primitive(size: usize) -> Self {
        Self { primitive: true, primitive_in_array: true, ..Self::composite(size) }
    }

    const fn of_element<F: Field>() -> Self {
        assert!(!F::SHAPE.optional, "only a member of a struct can be optional");
        F::SHAPE
    }
}

/// A primitive for which every bit pattern is a value.
pub(crate) trait Number: Pod {
    fn swapped(self) -> Self;
    fn extend_from_bytes(values: &mut Vec<Self>, bytes: &[u8]);
}

macro_rules! numbers {
    ($($number:ty: |$spec:pat_param| $primitive:expr $(, if wide $wide:ident)?;)*) => {$(
        impl Number for $number {
            #[inline]
            fn swapped(self) -> Self {
                Self::from_be_bytes(self.to_le_bytes())
            }

            #[inline]
            fn extend_from_bytes(values: &mut Vec<Self>, bytes: &[u8]) {
                values.extend(bytes.as_chunks().0.iter().map(|&chunk| Self::from_ne_bytes(chunk)));
            }
        }

        impl Field for $number {
            const SHAPE: Shape = Shape {
                flat: Some(Flat { unit: size_of::<Self>(), size: size_of::<Self>() }),
                ..Shape::primitive(size_of::<Self>())
            };

            #[inline]
            fn initial() -> Self {
                Self::default()
            }

            fn describe($spec: Spec) -> Type {
                Type::Primitive($primitive)
            }

            #[inline]
            fn encode_field(&self, encoder: &mut Encoder<'_>, _spec: Spec) -> Outcome {
                $(if _spec.wide {
                    encoder.$wide(*self);
                    return Ok(());
                })?
                encoder.number(*self);
                Ok(())
            }

            #[inline]
            fn decode_field(&mut self, decoder: &mut Decoder<'_>, _spec: Spec) -> Outcome {
                *self = $(if _spec.wide { decoder.$wide()? } else)? { decoder.number()? };
                Ok(())
            }

            #[inline]
            fn write_flat(&self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_ne_bytes());
            }

            #[inline]
            fn read_flat(&mut self, bytes: &[u8]) {
                *self = bytemuck::pod_read_unaligned(bytes);
            }

            #[inline]
            fn encode_run(values: &[Self], encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
                if spec.wide {
                    return encode_each(values, encoder, spec);
                }
                encoder.numbers(values);
                Ok(())
            }

            #[inline]
            fn decode_run(values: &mut [Self], decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
                if spec.wide { decode_each(values, decoder, spec) } else { decoder.numbers_over(values) }
            }

            #[inline]
            fn decode_sequence(values: &mut Vec<Self>, count: usize, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
                if spec.wide { decode_each_into(values, count, decoder, spec) } else { decoder.numbers_into(count, values) }
            }
        }
    )*};
}

numbers! {
    u8: |spec| spec.byte;
    i8: |_| Primitive::I8;
    u16: |spec| if spec.wide { Primitive::WideChar } else { Primitive::U16 }, if wide wide_char;
    i16: |_| Primitive::I16;
    u32: |_| Primitive::U32;
    i32: |_| Primitive::I32;
    u64: |_| Primitive::U64;
    i64: |_| Primitive::I64;
    f32: |_| Primitive::F32;
    f64: |_| Primitive::F64;
}

impl Field for bool {
    const SHAPE: Shape = Shape::primitive(1);

    fn initial() -> Self {
        false
    }

    fn describe(_: Spec) -> Type {
        Type::Primitive(Primitive::Bool)
    }

    #[inline]
    fn encode_field(&self, encoder: &mut Encoder<'_>, _: Spec) -> Outcome {
        encoder.number(u8::from(*self));
        Ok(())
    }

    #[inline]
    fn decode_field(&mut self, decoder: &mut Decoder<'_>, _: Spec) -> Outcome {
        *self = decoder.boolean()?;
        Ok(())
    }

    #[inline]
    fn encode_run(values: &[Self], encoder: &mut Encoder<'_>, _: Spec) -> Outcome {
        encoder.numbers::<u8>(bytemuck::cast_slice(values));
        Ok(())
    }
}

/// The 16 bytes of an IDL `long double`. Senders use their machine's own format, so it is not interpreted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LongDouble(pub [u8; 16]);

impl Field for LongDouble {
    const SHAPE: Shape = Shape::primitive(16);

    fn initial() -> Self {
        Self::default()
    }

    fn describe(_: Spec) -> Type {
        Type::Primitive(Primitive::LongDouble)
    }

    fn encode_field(&self, encoder: &mut Encoder<'_>, _: Spec) -> Outcome {
        encoder.units(self.0.len(), &self.0);
        Ok(())
    }

    fn decode_field(&mut self, decoder: &mut Decoder<'_>, _: Spec) -> Outcome {
        decoder.unit_over(&mut self.0)
    }
}

impl Field for String {
    const SHAPE: Shape = Shape { lengths: 1, ..Shape::composite(4) };

    #[inline]
    fn initial() -> Self {
        Self::new()
    }

    fn describe(spec: Spec) -> Type {
        Type::String { bound: spec.bound(), wide: spec.wide }
    }

    #[inline(always)]
    fn encode_field(&self, encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        if spec.wide { encoder.wide_string(self, spec.bound()) } else { encoder.string(self, spec.bound()) }
    }

    #[inline(always)]
    fn decode_field(&mut self, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        if spec.wide {
            *self = decoder.wide_string(spec.bound())?;
        } else {
            decoder.string_into(spec.bound(), self)?;
        }
        Ok(())
    }

    #[inline]
    fn encode_run(values: &[Self], encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        if spec.wide || spec.bound().is_some() { encode_each(values, encoder, spec) } else { encoder.strings(values) }
    }

    #[inline]
    fn weigh(&self, spec: Spec) -> Option<usize> {
        Some(weight::of_length(self.len(), spec)? + self.len() + 1)
    }
}

impl<F: Field, const N: usize> Field for [F; N] {
    const SHAPE: Shape = {
        let element = Shape::of_element::<F>();
        let flat = match element.flat {
            Some(Flat { unit, size }) if element.primitive_in_array && N > 0 => Some(Flat { unit, size: N * size }),
            _ => None,
        };
        Shape { flat, min_size: N * element.min_size, primitive: false, array: true, ..element }
    };

    #[inline]
    fn initial() -> Self {
        std::array::from_fn(|_| F::initial())
    }

    fn describe(spec: Spec) -> Type {
        Type::Array(Box::new(F::describe(spec)), N)
    }

    #[inline]
    fn encode_field(&self, encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        encoder.delimited(!F::SHAPE.primitive_in_array, |encoder| F::encode_run(self, encoder, spec))
    }

    #[inline]
    fn decode_field(&mut self, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        decoder.delimited(!F::SHAPE.primitive_in_array, |decoder| F::decode_run(self, decoder, spec))
    }

    #[inline]
    fn write_flat(&self, bytes: &mut [u8]) {
        self.iter().zip(bytes.chunks_exact_mut(F::SHAPE.min_size)).for_each(|(value, bytes)| value.write_flat(bytes));
    }

    #[inline]
    fn read_flat(&mut self, bytes: &[u8]) {
        self.iter_mut().zip(bytes.chunks_exact(F::SHAPE.min_size)).for_each(|(value, bytes)| value.read_flat(bytes));
    }

    #[inline]
    fn encode_run(values: &[Self], encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        F::encode_run(values.as_flattened(), encoder, spec)
    }

    #[inline]
    fn decode_run(values: &mut [Self], decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        F::decode_run(values.as_flattened_mut(), decoder, spec)
    }

    #[inline]
    fn weigh(&self, spec: Spec) -> Option<usize> {
        weight::of_run(self, spec)
    }
}

impl<F: Field> Field for Vec<F> {
    // Naming the element's shape makes a recursive type a compile error, so nesting has a fixed depth.
    const SHAPE: Shape = Shape { lengths: Shape::of_element::<F>().lengths + 1, ..Shape::composite(4) };

    #[inline]
    fn initial() -> Self {
        Self::new()
    }

    fn describe(spec: Spec) -> Type {
        Type::Sequence(Box::new(F::describe(spec.of_elements())), spec.bound())
    }

    #[inline]
    fn encode_field(&self, encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        encoder.delimited(!F::SHAPE.primitive, |encoder| {
            encoder.count(self.len(), spec.bound())?;
            let spec = spec.of_elements();
            if !F::SHAPE.array { F::encode_run(self, encoder, spec) } else { encode_each(self, encoder, spec) }
        })
    }

    #[inline]
    fn decode_field(&mut self, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        decoder.delimited(!F::SHAPE.primitive, |decoder| {
            let count = decoder.count(spec.bound(), F::SHAPE.min_size, size_of::<F>())?;
            F::decode_sequence(self, count, decoder, spec.of_elements())
        })
    }

    #[inline]
    fn weigh(&self, spec: Spec) -> Option<usize> {
        Some(weight::of_length(self.len(), spec)? + weight::of_run(self, spec.of_elements())?)
    }
}

/// The struct around an optional member says whether it is present; this encodes the value alone.
impl<F: Field> Field for Option<F> {
    const SHAPE: Shape = Shape { optional: true, lengths: Shape::of_element::<F>().lengths, ..Shape::composite(1) };

    fn initial() -> Self {
        None
    }

    fn describe(spec: Spec) -> Type {
        F::describe(spec)
    }

    fn encode_field(&self, encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        self.as_ref().map_or(Ok(()), |value| value.encode_field(encoder, spec))
    }

    fn decode_field(&mut self, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        self.get_or_insert_with(F::initial).decode_field(decoder, spec)
    }

    fn is_present(&self) -> bool {
        self.is_some()
    }

    fn weigh(&self, spec: Spec) -> Option<usize> {
        self.as_ref().map_or(Some(1), |value| value.weigh(spec))
    }
}
