//! Builds a type from ROS 2's description of it, which may come from a peer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cdr::{FieldDescription as Field, IndividualTypeDescription, StructType, Type, TypeDescription};
use crate::interface::limits::{self, Limits};

pub(super) fn build(description: &TypeDescription) -> Result<Arc<StructType>, String> {
    let all = description.referenced_type_descriptions.iter().chain([&description.type_description]);
    let described = all.map(|ty| (ty.type_name.as_str(), ty)).collect();
    let mut builder = Builder { described, built: BTreeMap::new(), enclosing: Vec::new(), limits: Limits::default() };
    builder.structure(&description.type_description.type_name)
}

struct Builder<'a> {
    described: BTreeMap<&'a str, &'a IndividualTypeDescription>,
    built: BTreeMap<&'a str, Arc<StructType>>,
    enclosing: Vec<&'a str>,
    limits: Limits,
}

fn check_name(name: &str) -> Result<(), String> {
    let is_name = !name.is_empty() && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_');
    if is_name { Ok(()) } else { Err(format!("{name:?} is not a name")) }
}

impl<'a> Builder<'a> {
    fn structure(&mut self, name: &'a str) -> Result<Arc<StructType>, String> {
        if let Some(built) = self.built.get(name) {
            return Ok(built.clone());
        }
        name.split('/').try_for_each(check_name)?;
        if self.enclosing.contains(&name) {
            return Err(limits::contains_itself(name));
        }
        if self.enclosing.len() >= limits::MAX_DEPTH {
            return Err(limits::too_deep());
        }
        let fields = match self.described.get(name).ok_or_else(|| format!("{name} is not described"))?.fields.as_slice()
        {
            [only] if only.name == Field::PLACEHOLDER => &[],
            fields => fields,
        };
        limits::check_member_count(fields.len())?;
        self.enclosing.push(name);
        let (mut members, mut names) = (Vec::new(), BTreeSet::new());
        for field in fields {
            check_name(&field.name)?;
            if !names.insert(&field.name) {
                return Err(format!("{name} has two fields named {}", field.name));
            }
            members.push((field.name.as_str(), self.field_type(field)?));
        }
        self.enclosing.pop();
        let ty = StructType::ros(name, members);
        self.limits.check(&Type::Struct(ty.clone()))?;
        self.built.insert(name, ty.clone());
        Ok(ty)
    }

    fn field_type(&mut self, field: &'a Field) -> Result<Type, String> {
        let unknown = || format!("{} has the unknown type id {}", field.name, field.type_id);
        let length = |value: u64| limits::length(value.into());
        let id = field.type_id % Field::ARRAY;
        let element = if id == Field::NESTED {
            Type::Struct(self.structure(&field.nested_type_name)?)
        } else if let Some(wide @ (0 | 1)) = id.checked_sub(Field::BOUNDED_STRING) {
            Type::String { bound: Some(length(field.string_capacity)?), wide: wide == 1 }
        } else if let Some(wide @ (0 | 1)) = id.checked_sub(Field::STRING) {
            Type::String { bound: None, wide: wide == 1 }
        } else {
            Type::Primitive(
                *Field::PRIMITIVES.get(usize::from(id.wrapping_sub(Field::FIRST_PRIMITIVE))).ok_or_else(unknown)?,
            )
        };
        match field.type_id - id {
            0 => Ok(element),
            Field::ARRAY => Ok(Type::Array(Box::new(element), length(field.capacity)?)),
            Field::BOUNDED_SEQUENCE => Ok(Type::Sequence(Box::new(element), Some(length(field.capacity)?))),
            Field::SEQUENCE => Ok(Type::Sequence(Box::new(element), None)),
            _ => Err(unknown()),
        }
    }
}
