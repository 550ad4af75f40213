//! The [`Message`] trait. The macro supplies a table of members and a way to visit them; the rest is written once here.

use std::marker::PhantomData;
use std::sync::Arc;

use super::decoder::Decoder;
use super::encoder::{Encoder, Scope};
use super::fault::Outcome;
use super::field::{Field, Flat, Shape};
use super::framing::{Members, Role, Slots};
use super::options::{Declaration, Member, Spec};
use super::topic::{Format, TopicCodec, Values};
use super::types::{Extensibility, StructType, Type};
use super::{Codec, DecodeError, EncodeError, PayloadKind, Representation, TypeDescription, TypeHash, weight};

/// A struct that can be the type of a topic. Declare one with [`message!`](crate::message).
#[diagnostic::on_unimplemented(note = "declare the struct inside `spindle::message!`")]
pub trait Message: Clone + Default + Send + Sync + 'static {
    #[doc(hidden)]
    const DECLARATION: Declaration;

    #[doc(hidden)]
    const MEMBERS: &'static [Member];

    #[doc(hidden)]
    fn visit<V: Visit>(&self, visitor: &mut V);

    #[doc(hidden)]
    fn visit_mut<V: VisitMut>(&mut self, visitor: &mut V);

    /// The ROS name, such as `std_msgs/msg/String`, or else the DDS name.
    fn type_name() -> String {
        Self::DECLARATION.full_name()
    }

    /// The type's members and theirs.
    fn struct_type() -> StructType {
        StructType {
            name: Self::type_name(),
            is_ros: Self::DECLARATION.is_ros,
            extensibility: Self::DECLARATION.extensibility,
            members: Self::MEMBERS.iter().map(Member::describe).collect(),
        }
    }

    /// ROS 2's description of the type, if it is a ROS type.
    fn type_description() -> Option<TypeDescription> {
        Self::struct_type().description()
    }

    /// The hash that ROS 2 computes for the type, if it is a ROS type.
    fn type_hash() -> Option<TypeHash> {
        Self::struct_type().type_hash()
    }

    /// The value in XCDR1, encapsulation header included, as ROS 2 sends and records it.
    fn to_payload(&self) -> Result<Vec<u8>, EncodeError> {
        let mut out = Vec::with_capacity(size_of::<Self>() + 256);
        Static::<Self>::FORMAT
            .encode(PayloadKind::Sample, Representation::Xcdr1, &mut out, |encoder| encode(self, encoder))
            .map_err(|fault| fault.encoding(&Self::type_name()))?;
        Ok(out)
    }

    /// Reads a payload in either representation and byte order.
    fn from_payload(payload: &[u8]) -> Result<Self, DecodeError> {
        let mut value = Self::default();
        Static::<Self>::FORMAT
            .open(payload, PayloadKind::Sample)
            .and_then(|mut decoder| decode(&mut value, &mut decoder))
            .map_err(|fault| fault.decoding(&Self::type_name()))?;
        Ok(value)
    }
}

/// The codec that readers and writers of `T` use.
pub fn codec_of<T: Message>() -> Arc<dyn Codec<T>> {
    Arc::new(TopicCodec::new(&T::struct_type(), Static::<T>(PhantomData)))
}

/// Is shown each member of a struct in turn.
#[doc(hidden)]
pub trait Visit {
    fn member<F: Field>(&mut self, value: &F);
}

/// Is handed each member of a struct in turn.
#[doc(hidden)]
pub trait VisitMut {
    fn member<F: Field>(&mut self, value: &mut F);
}

/// What follows from the table of `T`'s members.
struct Static<T>(PhantomData<fn() -> T>);

impl<T: Message> Static<T> {
    const FORMAT: Format = Format { extensibility: T::DECLARATION.extensibility, is_ros: T::DECLARATION.is_ros };
    const SUMMARY: Summary = Summary::of(T::DECLARATION.extensibility, T::MEMBERS);
}

struct Summary {
    shape: Shape,
    /// A sample is its members in order, with nothing around them.
    unframed: bool,
    keyed: bool,
    has_defaults: bool,
}

impl Summary {
    const fn of(extensibility: Extensibility, mut members: &[Member]) -> Self {
        let is_final = matches!(extensibility, Extensibility::Final);
        let mut unframed = is_final && !members.is_empty();
        let (mut keyed, mut has_defaults, mut flat, mut unit, mut size) = (false, false, true, 0, 0);
        while let [member, rest @ ..] = members {
            unframed &= !member.role.optional;
            keyed |= member.role.key;
            has_defaults |= member.has_default;
            size += member.shape.min_size;
            match member.shape.flat {
                Some(run) if unit == 0 || unit == run.unit => unit = run.unit,
                _ => flat = false,
            }
            members = rest;
        }
        // A key may hold few of the members, and another version of an extensible type may have fewer.
        let mut shape = Shape::composite(if unframed && !keyed { size } else { 1 });
        if flat && unframed && !keyed {
            shape.flat = Some(Flat { unit, size });
        }
        Self { shape, unframed, keyed, has_defaults }
    }
}

impl<T: Message> Values<T> for Static<T> {
    fn description(&self) -> Option<TypeDescription> {
        T::type_description()
    }

    fn initial(&self) -> T {
        T::default()
    }

    #[inline]
    fn encode(&self, value: &T, encoder: &mut Encoder<'_>) -> Outcome {
        encode(value, encoder)
    }

    #[inline]
    fn decode(&self, value: &mut T, decoder: &mut Decoder<'_>) -> Outcome {
        decode(value, decoder)
    }

    #[inline]
    fn weigh(&self, value: &T) -> Option<usize> {
        weight::of_struct(value)
    }
}

impl<T: Message> Field for T {
    const SHAPE: Shape = Static::<T>::SUMMARY.shape;

    #[inline]
    fn initial() -> Self {
        Self::default()
    }

    fn describe(_: Spec) -> Type {
        Type::Struct(Arc::new(Self::struct_type()))
    }

    #[inline]
    fn encode_field(&self, encoder: &mut Encoder<'_>, _: Spec) -> Outcome {
        encode(self, encoder)
    }

    #[inline]
    fn decode_field(&mut self, decoder: &mut Decoder<'_>, _: Spec) -> Outcome {
        decode(self, decoder)
    }

    #[inline]
    fn weigh(&self, _: Spec) -> Option<usize> {
        weight::of_struct(self)
    }

    #[inline]
    fn write_flat(&self, bytes: &mut [u8]) {
        self.visit(&mut WriteFlat(bytes));
    }

    #[inline]
    fn read_flat(&mut self, bytes: &[u8]) {
        self.visit_mut(&mut ReadFlat(bytes));
    }
}

/// The conditions in `const` blocks keep the paths that a type cannot take from being compiled for it.
#[inline(always)]
fn encode<T: Message>(value: &T, encoder: &mut Encoder<'_>) -> Outcome {
    if const { T::SHAPE.flat.is_some() }
        && let Some(Flat { unit, size }) = T::SHAPE.flat
        && size <= LARGEST_FLAT_RUN
        && !encoder.rules.swap
    {
        value.write_flat(encoder.zeros(unit, size));
        return Ok(());
    }
    if const { !Static::<T>::SUMMARY.unframed || Static::<T>::SUMMARY.keyed || has_own_ids(T::MEMBERS) }
        && (!Static::<T>::SUMMARY.unframed || encoder.rules.scope != Scope::Sample)
    {
        return encode_framed(value, encoder);
    }
    let mut visitor = InOrder { coder: encoder, members: T::MEMBERS, outcome: Ok(()) };
    value.visit(&mut visitor);
    visitor.outcome
}

#[inline]
fn decode<T: Message>(value: &mut T, decoder: &mut Decoder<'_>) -> Outcome {
    if const { T::SHAPE.flat.is_some() }
        && let Some(Flat { unit, size }) = T::SHAPE.flat
        && size <= LARGEST_FLAT_RUN
        && !decoder.rules.swap
    {
        value.read_flat(decoder.take(unit, size)?);
        return Ok(());
    }
    if const { !Static::<T>::SUMMARY.unframed || Static::<T>::SUMMARY.keyed }
        && (!Static::<T>::SUMMARY.unframed || decoder.rules.scope != Scope::Sample || decoder.stop_after_key)
    {
        return decode_framed(value, decoder);
    }
    let mut visitor = InOrder { coder: decoder, members: T::MEMBERS, outcome: Ok(()) };
    value.visit_mut(&mut visitor);
    visitor.outcome
}

/// Above this size a struct is mostly arrays, which are better copied whole.
const LARGEST_FLAT_RUN: usize = 128;

/// Whether the order of the ids, which key hashes follow, may differ from the order of the members.
const fn has_own_ids(members: &[Member]) -> bool {
    let mut index = 0;
    while index < members.len() && members[index].role.id as usize == index {
        index += 1;
    }
    index < members.len()
}

fn encode_framed<T: Message>(value: &T, encoder: &mut Encoder<'_>) -> Outcome {
    let is_present = |index| {
        let mut present = true;
        value.visit(&mut Nth(index, |member: &dyn AnyField| present = member.is_present()));
        present
    };
    encoder.structure(&Static::<T>(PhantomData), &is_present, &|index, encoder| {
        let mut outcome = Ok(());
        value.visit(&mut Nth(index, |member: &dyn AnyField| outcome = member.encode(encoder, T::MEMBERS[index].spec)));
        outcome
    })
}

fn decode_framed<T: Message>(value: &mut T, decoder: &mut Decoder<'_>) -> Outcome {
    if Static::<T>::SUMMARY.has_defaults {
        *value = T::default();
    }
    decoder.structure(&Static::<T>(PhantomData), &mut SlotsOf(value))
}

impl<T: Message> Members for Static<T> {
    fn extensibility(&self) -> Extensibility {
        T::DECLARATION.extensibility
    }

    fn count(&self) -> usize {
        T::MEMBERS.len()
    }

    fn name(&self, index: usize) -> &str {
        T::MEMBERS[index].name
    }

    fn role(&self, index: usize) -> Role {
        T::MEMBERS[index].role
    }
}

struct SlotsOf<'a, T>(&'a mut T);

impl<T: Message> Slots for SlotsOf<'_, T> {
    fn decode(&mut self, index: usize, decoder: &mut Decoder<'_>) -> Outcome {
        let (mut outcome, spec) = (Ok(()), T::MEMBERS[index].spec);
        self.0.visit_mut(&mut Nth(index, |member: &mut dyn AnyField| outcome = member.decode(decoder, spec)));
        outcome
    }

    fn reset(&mut self, index: usize) {
        // Declared defaults were put in place before the struct was read.
        if !T::MEMBERS[index].has_default || T::MEMBERS[index].role.optional {
            self.0.visit_mut(&mut Nth(index, |member: &mut dyn AnyField| member.reset()));
        }
    }
}

/// Encodes or decodes one member after another, up to the first failure.
struct InOrder<'a, C> {
    coder: &'a mut C,
    members: &'static [Member],
    outcome: Outcome,
}

impl<C> InOrder<'_, C> {
    /// Once these are inlined, the members' options are constants.
    #[inline(always)]
    fn next(&mut self) -> Option<&'static Member> {
        self.members.split_off_first().filter(|_| self.outcome.is_ok())
    }
}

impl Visit for InOrder<'_, Encoder<'_>> {
    #[inline(always)]
    fn member<F: Field>(&mut self, value: &F) {
        if let Some(member) = self.next()
            && let Err(fault) = value.encode_field(self.coder, member.spec)
        {
            self.outcome = Err(fault.in_member(member.name));
        }
    }
}

impl VisitMut for InOrder<'_, Decoder<'_>> {
    #[inline(always)]
    fn member<F: Field>(&mut self, value: &mut F) {
        if let Some(member) = self.next()
            && let Err(fault) = value.decode_field(self.coder, member.spec)
        {
            self.outcome = Err(fault.in_member(member.name));
        }
    }
}

struct WriteFlat<'a>(&'a mut [u8]);

impl Visit for WriteFlat<'_> {
    #[inline(always)]
    fn member<F: Field>(&mut self, value: &F) {
        let (bytes, rest) = std::mem::take(&mut self.0).split_at_mut(F::SHAPE.min_size);
        value.write_flat(bytes);
        self.0 = rest;
    }
}

struct ReadFlat<'a>(&'a [u8]);

impl VisitMut for ReadFlat<'_> {
    #[inline(always)]
    fn member<F: Field>(&mut self, value: &mut F) {
        let (bytes, rest) = self.0.split_at(F::SHAPE.min_size);
        value.read_flat(bytes);
        self.0 = rest;
    }
}

/// Calls a function on the member at one position.
struct Nth<C>(usize, C);

impl<C: FnMut(&dyn AnyField)> Visit for Nth<C> {
    #[inline]
    fn member<F: Field>(&mut self, value: &F) {
        if self.0 == 0 {
            self.1(value);
        }
        self.0 = self.0.wrapping_sub(1);
    }
}

impl<C: FnMut(&mut dyn AnyField)> VisitMut for Nth<C> {
    #[inline]
    fn member<F: Field>(&mut self, value: &mut F) {
        if self.0 == 0 {
            self.1(value);
        }
        self.0 = self.0.wrapping_sub(1);
    }
}

/// A member whose type has been erased.
#[doc(hidden)]
pub trait AnyField {
    fn is_present(&self) -> bool;
    fn encode(&self, encoder: &mut Encoder<'_>, spec: Spec) -> Outcome;
    fn decode(&mut self, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome;
    fn reset(&mut self);
}

impl<F: Field> AnyField for F {
    fn is_present(&self) -> bool {
        Field::is_present(self)
    }

    fn encode(&self, encoder: &mut Encoder<'_>, spec: Spec) -> Outcome {
        self.encode_field(encoder, spec)
    }

    fn decode(&mut self, decoder: &mut Decoder<'_>, spec: Spec) -> Outcome {
        self.decode_field(decoder, spec)
    }

    fn reset(&mut self) {
        *self = F::initial();
    }
}
