//! Between a message's data and [`Value`]s, with the checks that keep the data true to its type.

use std::borrow::Cow;

use super::Value;
use super::data::{Data, Scalar, integer_of, scalar_of};
use crate::cdr::fault::{Fault, Outcome, check_bound};
use crate::cdr::types::Literal;
use crate::cdr::{MemberType, Primitive, StructType, Type};
use crate::interface::literal;
use crate::interface::show::type_text;

impl Data {
    /// The value of a struct's member, or `None` if it is absent.
    pub(super) fn of_member(&self, member: &MemberType) -> Option<Cow<'_, Self>> {
        match (self, &member.default) {
            (Self::Unset, _) if member.optional => None,
            (Self::Unset, Some(default)) => from_value(&member.ty, default.into()).ok().map(Cow::Owned),
            _ => Some(self.or_initial(&member.ty)),
        }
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

pub(super) fn to_value(ty: &Type, data: &Data) -> Value {
    match (ty, &*data.or_initial(ty)) {
        (&Type::Primitive(primitive), Data::Scalar(bytes)) => scalar_value(primitive, bytes),
        (_, Data::Text(text)) => Value::String(text.clone()),
        (Type::Array(element, _) | Type::Sequence(element, _), data) => match (&**element, data) {
            (Type::Primitive(Primitive::U8 | Primitive::Octet | Primitive::Char), Data::Scalars(bytes)) => {
                Value::Bytes(bytes.clone())
            }
            (&Type::Primitive(primitive), Data::Scalars(bytes)) => {
                Value::List(bytes.chunks_exact(primitive.size()).map(|bytes| scalar_value(primitive, bytes)).collect())
            }
            (_, Data::List(elements)) => Value::List(elements.iter().map(|data| to_value(element, data)).collect()),
            _ => unreachable!("data is only ever made from its type"),
        },
        (Type::Struct(ty), Data::List(members)) => {
            let entry = |(member, data): (&MemberType, &Data)| {
                (member.name.clone(), data.of_member(member).map_or(Value::Null, |data| to_value(&member.ty, &data)))
            };
            Value::Map(ty.members.iter().zip(members).map(entry).collect())
        }
        (Type::Enum(ty), &Data::Variant(index)) => Value::String(ty.variants[index].0.clone()),
        (Type::Union(ty), Data::Case(index, member)) => {
            let case = &ty.cases[*index];
            Value::Map(vec![(case.name.clone(), case.ty.as_ref().map_or(Value::Null, |ty| to_value(ty, member)))])
        }
        _ => unreachable!("data is only ever made from its type"),
    }
}

/// Reads the primitive that `bytes` starts with.
pub(super) fn scalar_value(primitive: Primitive, bytes: &[u8]) -> Value {
    let bytes = &bytes[..primitive.size()];
    match primitive {
        Primitive::Bool => Value::Bool(bytes[0] != 0),
        Primitive::F32 => {
            let exact: f32 = bytemuck::pod_read_unaligned(bytes);
            let shortest = format!("{exact:e}").parse().ok().filter(|&wide: &f64| wide as f32 == exact);
            Value::Float(shortest.unwrap_or(exact.into()))
        }
        Primitive::F64 => Value::Float(bytemuck::pod_read_unaligned(bytes)),
        Primitive::LongDouble => Value::Bytes(bytes.into()),
        _ => Value::Integer(integer_of(bytes, primitive)),
    }
}

pub(super) fn from_value(ty: &Type, value: Value) -> Outcome<Data> {
    match (ty, value) {
        (&Type::Primitive(primitive), value) => scalar_from(primitive, value).map(Data::Scalar),
        (Type::String { bound, .. }, Value::String(text)) => {
            check_bound(text.chars().count(), *bound).map(|()| Data::Text(text))
        }
        (Type::Array(element, _) | Type::Sequence(element, _), Value::Bytes(bytes)) => match **element {
            Type::Primitive(Primitive::U8 | Primitive::Octet | Primitive::Char) => {
                check_length(ty, bytes.len()).map(|()| Data::Scalars(bytes))
            }
            _ => from_value(ty, bytes.into()),
        },
        (Type::Array(element, _) | Type::Sequence(element, _), Value::List(values)) => {
            check_length(ty, values.len())?;
            elements_from(element, values)
        }
        (Type::Struct(_), Value::Null) => Ok(Data::initial(ty)),
        (Type::Struct(ty), Value::Map(entries)) => struct_from(ty, entries),
        (Type::Enum(names), value) => {
            let number = value.as_str().map_or(value.as_i64().map(i128::from), literal::parse_integer);
            let is_it = |(name, own): &(String, i32)| value.as_str() == Some(name) || number == Some((*own).into());
            names.variants.iter().position(is_it).map(Data::Variant).ok_or_else(|| unsuitable(&value, ty))
        }
        (Type::Union(union), Value::Map(mut entries)) if entries.len() == 1 => {
            let (name, value) = entries.remove(0);
            let index = position_of(&name, &union.name, union.cases.iter().map(|case| &case.name))?;
            let member = match (&union.cases[index].ty, value) {
                (Some(ty), value) => from_value(ty, value).map_err(|fault| fault.in_member(&name))?,
                (None, Value::Null) => Data::Unset,
                (None, _) => return Err(Fault::new("this case holds no value").in_member(&name)),
            };
            Ok(Data::Case(index, Box::new(member)))
        }
        (_, value) => Err(unsuitable(&value, ty)),
    }
}

pub(super) fn check_length(ty: &Type, given: usize) -> Outcome {
    match *ty {
        Type::Array(_, length) if given != length => {
            Err(Fault::new(format_args!("it has {length} elements, not {given}")))
        }
        Type::Sequence(_, bound) => check_bound(given, bound),
        _ => Ok(()),
    }
}

fn elements_from(element: &Type, values: Vec<Value>) -> Outcome<Data> {
    let values = values.into_iter().enumerate();
    let Type::Primitive(primitive) = *element else {
        let elements = values.map(|(index, value)| from_value(element, value).map_err(|fault| fault.at_index(index)));
        return elements.collect::<Outcome<_>>().map(Data::List);
    };
    let mut bytes = Vec::with_capacity(values.len() * primitive.size());
    for (index, value) in values {
        bytes.extend_from_slice(
            &scalar_from(primitive, value).map_err(|fault| fault.at_index(index))?[..primitive.size()],
        );
    }
    Ok(Data::Scalars(bytes))
}

fn struct_from(ty: &StructType, entries: Vec<(String, Value)>) -> Outcome<Data> {
    let mut members = vec![None; ty.members.len()];
    for (name, value) in entries {
        let index = position_of(&name, &ty.name, ty.members.iter().map(|member| &member.name))?;
        let data = member_from(&ty.members[index], value).map_err(|fault| fault.in_member(&name))?;
        if members[index].replace(data).is_some() {
            return Err(Fault::new("it is given twice").in_member(&name));
        }
    }
    Ok(Data::List(members.into_iter().map(Option::unwrap_or_default).collect()))
}

pub(super) fn member_from(member: &MemberType, value: Value) -> Outcome<Data> {
    if member.optional && value == Value::Null { Ok(Data::Unset) } else { from_value(&member.ty, value) }
}

pub(super) fn position_of<'a>(
    name: &str,
    owner: &str,
    names: impl Iterator<Item = &'a String> + Clone,
) -> Outcome<usize> {
    names.clone().position(|known| known == name).ok_or_else(|| {
        let names: Vec<_> = names.map(String::as_str).collect();
        let meant = crate::spelling::near_miss(name, names.iter().copied());
        let hint = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        Fault::new(format_args!("{owner} has no field {name:?}; it has [{}]{hint}", names.join(", ")))
    })
}

pub(super) fn scalar_from(primitive: Primitive, value: Value) -> Outcome<Scalar> {
    let ty = Type::Primitive(primitive);
    let literal = match (primitive, value) {
        (Primitive::LongDouble, value) => {
            let bytes = Type::Array(Box::new(Type::Primitive(Primitive::U8)), size_of::<Scalar>());
            let Data::Scalars(bytes) = from_value(&bytes, value)? else { unreachable!("bytes are held as scalars") };
            return Ok(bytemuck::pod_read_unaligned(&bytes));
        }
        (_, Value::Bool(value)) => Literal::Bool(value),
        (_, Value::Integer(value)) => Literal::Integer(value),
        (_, Value::Float(value)) => Literal::Float(value),
        (_, Value::String(text)) => parse_scalar(&text, primitive).map_err(Fault::new)?,
        (_, value) => return Err(unsuitable(&value, &ty)),
    };
    // JSON writers do not always keep 2 and 2.0 apart. Above 2^53 a float may already have lost digits.
    let literal = match literal {
        Literal::Float(whole)
            if literal::integer_range(primitive).is_some() && whole.fract() == 0.0 && whole.abs() < 2_f64.powi(53) =>
        {
            Literal::Integer(whole as i128)
        }
        other => other,
    };
    let bits = match literal::checked(literal, &ty).map_err(Fault::new)? {
        Literal::Float(value) if primitive == Primitive::F64 => value.to_bits().into(),
        Literal::Float(value) if value.is_finite() && (value as f32).is_infinite() => {
            return Err(Fault::new(format_args!("{value:e} is outside the range of float32")));
        }
        Literal::Float(value) => (value as f32).to_bits().into(),
        Literal::Integer(value) => value,
        other => (other == Literal::Bool(true)).into(),
    };
    Ok(scalar_of(bits, primitive))
}

/// What a definition file may say, and YAML's spellings besides.
fn parse_scalar(text: &str, primitive: Primitive) -> Result<Literal, String> {
    literal::parse_primitive(text, primitive).or_else(|reason| match (primitive, text.to_ascii_lowercase().as_str()) {
        (Primitive::Bool, "yes" | "on") => Ok(Literal::Bool(true)),
        (Primitive::Bool, "no" | "off") => Ok(Literal::Bool(false)),
        (_, ".nan") => Ok(Literal::Float(f64::NAN)),
        (_, ".inf" | "+.inf") => Ok(Literal::Float(f64::INFINITY)),
        (_, "-.inf") => Ok(Literal::Float(f64::NEG_INFINITY)),
        (_, number) => number.parse().map(Literal::Float).map_err(|_| reason),
    })
}

fn unsuitable(value: &Value, ty: &Type) -> Fault {
    let given = match value {
        Value::Bytes(_) | Value::List(_) => "a list".into(),
        Value::Map(entries) => format!("a map of {} entries", entries.len()),
        scalar => scalar.to_json(),
    };
    let advice = match ty {
        Type::Struct(_) => "; write a map such as {field: value}",
        Type::String { .. } => "; put a string in quotes",
        _ => "",
    };
    Fault::new(format_args!("{given} is not a value of {}{advice}", type_text(ty)))
}
