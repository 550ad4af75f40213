//! Reading and writing one field, found by a path such as `poses[2].position.x`.

use std::borrow::Cow;

use super::Value;
use super::convert::{check_length, from_value, member_from, position_of, scalar_from, scalar_value, to_value};
use super::data::{Data, length};
use crate::cdr::Type;
use crate::cdr::fault::{Fault, Outcome};
use crate::interface::show::type_text;

#[derive(Clone, Copy)]
enum Step<'a> {
    Member(&'a str),
    Index(usize),
}

impl Step<'_> {
    fn locate(self, fault: Fault) -> Fault {
        match self {
            Self::Member(name) => fault.in_member(name),
            Self::Index(index) => fault.at_index(index),
        }
    }

    fn unsuitable(self, ty: &Type) -> Fault {
        let lacks = if let Self::Member(_) = self { "fields" } else { "elements" };
        Fault::new(format_args!("it is a {}, which has no {lacks}", type_text(ty)))
    }
}

/// The first step and the rest, or `None` at the end of the path.
fn split(path: &str) -> Outcome<Option<(Step<'_>, &str)>> {
    if let Some(rest) = path.strip_prefix('[') {
        let index = rest.split_once(']').and_then(|(index, rest)| Some((Step::Index(index.parse().ok()?), rest)));
        return index
            .map(Some)
            .ok_or_else(|| Fault::new(format_args!("{path:?} does not start with an index such as [0]")));
    }
    let name = path.strip_prefix('.').unwrap_or(path);
    let (name, rest) = name.split_at(name.bytes().position(|byte| matches!(byte, b'.' | b'[')).unwrap_or(name.len()));
    Ok((!path.is_empty()).then_some((Step::Member(name), rest)))
}

fn past_the_end(index: usize, length: usize) -> Fault {
    Fault::new(format_args!("index {index} is past its {length} elements"))
}

pub(super) fn get(ty: &Type, data: &Data, path: &str) -> Outcome<Value> {
    let Some((step, rest)) = split(path)? else { return Ok(to_value(ty, data)) };
    let data = data.or_initial(ty);
    let found = match (ty, &*data, step) {
        (Type::Struct(ty), Data::List(members), Step::Member(name)) => {
            let index = position_of(name, &ty.name, ty.members.iter().map(|member| &member.name))?;
            members[index].of_member(&ty.members[index]).map(|data| (&ty.members[index].ty, data))
        }
        (Type::Union(ty), Data::Case(selected, member), Step::Member(name)) => {
            let index = position_of(name, &ty.name, ty.cases.iter().map(|case| &case.name))?;
            ty.cases[index].ty.as_ref().filter(|_| index == *selected).map(|ty| (ty, Cow::Borrowed(&**member)))
        }
        (Type::Array(element, _) | Type::Sequence(element, _), data, Step::Index(index)) => match (&**element, data) {
            _ if index >= length(element, data) => return Err(past_the_end(index, length(element, data))),
            (_, Data::List(elements)) => Some((&**element, Cow::Borrowed(&elements[index]))),
            (&Type::Primitive(primitive), Data::Scalars(bytes)) if rest.is_empty() => {
                return Ok(scalar_value(primitive, &bytes[index * primitive.size()..]));
            }
            _ => Some((&**element, Cow::Owned(Data::Unset))),
        },
        _ => return Err(step.unsuitable(ty)),
    };
    found.map_or(Ok(Value::Null), |(ty, data)| get(ty, &data, rest)).map_err(|fault| step.locate(fault))
}

/// What does not exist yet is built apart and put in place last, so that a failure changes nothing.
pub(super) fn set(ty: &Type, data: &mut Data, path: &str, value: Value) -> Outcome {
    let Some((step, rest)) = split(path)? else { return from_value(ty, value).map(|new| *data = new) };
    let built = |ty: &Type, mut new: Data, value| set(ty, &mut new, rest, value).map(|()| new);
    let outcome = match (ty, &mut *data, step) {
        (Type::Struct(_) | Type::Union(_) | Type::Array(..) | Type::Sequence(..), Data::Unset, _) => {
            let mut new = Data::initial(ty);
            return set(ty, &mut new, path, value).map(|()| *data = new);
        }
        (Type::Struct(ty), Data::List(members), Step::Member(name)) => {
            let index = position_of(name, &ty.name, ty.members.iter().map(|member| &member.name))?;
            let (member, slot) = (&ty.members[index], &mut members[index]);
            match slot {
                _ if rest.is_empty() => member_from(member, value).map(|new| *slot = new),
                Data::Unset => {
                    let default = slot.of_member(member).unwrap_or_default().into_owned();
                    built(&member.ty, default, value).map(|new| *slot = new)
                }
                _ => set(&member.ty, slot, rest, value),
            }
        }
        (Type::Union(union), Data::Case(selected, member), Step::Member(name)) => {
            let index = position_of(name, &union.name, union.cases.iter().map(|case| &case.name))?;
            match &union.cases[index].ty {
                Some(ty) if index == *selected => set(ty, member, rest, value),
                Some(ty) => built(ty, Data::Unset, value).map(|new| (*selected, **member) = (index, new)),
                None => return set(ty, data, "", Value::Map(vec![(path.trim_start_matches('.').into(), value)])),
            }
        }
        (Type::Array(element, _) | Type::Sequence(element, _), data, Step::Index(index)) => {
            let length = length(element, data);
            if index > length || index == length && matches!(ty, Type::Array(..)) {
                return Err(past_the_end(index, length));
            }
            check_length(ty, length.max(index + 1))?;
            match (&**element, data) {
                (_, Data::List(elements)) if index < length => set(element, &mut elements[index], rest, value),
                (_, Data::List(elements)) => built(element, Data::Unset, value).map(|new| elements.push(new)),
                (&Type::Primitive(primitive), Data::Scalars(bytes)) if rest.is_empty() => scalar_from(primitive, value)
                    .map(|scalar| {
                        let size = primitive.size();
                        bytes.resize(length.max(index + 1) * size, 0);
                        bytes[index * size..][..size].copy_from_slice(&scalar[..size]);
                    }),
                _ => built(element, Data::Unset, value).map(drop),
            }
        }
        _ => return Err(step.unsuitable(ty)),
    };
    outcome.map_err(|fault| step.locate(fault))
}
