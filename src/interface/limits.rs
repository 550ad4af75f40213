//! Limits on a type, set well above real use, so that everything that walks one is quick and cannot overflow.

use std::collections::BTreeMap;

use crate::cdr::Type;

/// Levels of structs, unions, arrays and sequences; also of modules, includes and parentheses.
pub(super) const MAX_DEPTH: usize = 32;
/// Members in one struct, variants in one enum, cases in one union.
pub(super) const MAX_MEMBERS: usize = 10_000;
pub(super) const MAX_FILE_SIZE: u64 = 16 << 20;
/// Members of a type and of the types in it, counted at each use.
const MAX_TOTAL_MEMBERS: usize = 1_000_000;
/// The memory that a value takes when its strings and sequences are empty.
const MAX_FIXED_SIZE: usize = 128 << 20;
/// What anything but an array of primitives is counted as, for each element.
const SLOT_SIZE: usize = 32;

#[derive(Clone, Copy, Default)]
struct Measure {
    depth: usize,
    members: usize,
    size: usize,
}

/// Checks types, and remembers the named ones so that each is walked once.
#[derive(Clone, Default)]
pub(super) struct Limits(BTreeMap<String, Measure>);

impl Limits {
    pub(super) fn check(&mut self, ty: &Type) -> Result<(), String> {
        self.measure(ty).map(drop)
    }

    fn measure(&mut self, ty: &Type) -> Result<Measure, String> {
        let measure = match ty {
            Type::Primitive(_) | Type::String { .. } | Type::Enum(_) => {
                Measure { depth: 0, members: 1, size: SLOT_SIZE }
            }
            Type::Array(element, length) => {
                let inner = self.measure(element)?;
                let each = if let Type::Primitive(primitive) = **element { primitive.size() } else { inner.size };
                Measure { depth: inner.depth + 1, size: each.saturating_mul(*length).max(SLOT_SIZE), ..inner }
            }
            Type::Sequence(element, _) => {
                let inner = self.measure(element)?;
                Measure { depth: inner.depth + 1, size: SLOT_SIZE, ..inner }
            }
            Type::Struct(ty) => self.named(&ty.name, ty.members.iter().map(|member| &member.ty))?,
            Type::Union(ty) => self.named(&ty.name, ty.cases.iter().filter_map(|case| case.ty.as_ref()))?,
        };
        if measure.depth > MAX_DEPTH {
            Err(too_deep())
        } else if measure.members > MAX_TOTAL_MEMBERS {
            Err(format!("with its nested types it has more than the limit of {MAX_TOTAL_MEMBERS} members"))
        } else if measure.size > MAX_FIXED_SIZE {
            Err(format!("its fixed arrays take more than the limit of {} MiB; use a sequence", MAX_FIXED_SIZE >> 20))
        } else {
            Ok(measure)
        }
    }

    fn named<'a>(&mut self, name: &str, members: impl Iterator<Item = &'a Type>) -> Result<Measure, String> {
        if let Some(&known) = self.0.get(name) {
            return Ok(known);
        }
        let mut total = Measure { depth: 1, members: 1, size: SLOT_SIZE };
        for member in members {
            let member = self.measure(member)?;
            total.depth = total.depth.max(member.depth + 1);
            total.members = total.members.saturating_add(member.members);
            total.size = total.size.saturating_add(member.size);
        }
        self.0.insert(name.into(), total);
        Ok(total)
    }
}

pub(super) fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

pub(super) fn contains_itself(name: &str) -> String {
    format!("{name} contains itself, and recursive types are not supported")
}

pub(super) fn check_member_count(count: usize) -> Result<(), String> {
    if count <= MAX_MEMBERS { Ok(()) } else { Err(format!("it has more than the limit of {MAX_MEMBERS} members")) }
}

/// An array's length, or the bound of a string or sequence.
pub(super) fn length(value: i128) -> Result<usize, String> {
    match u32::try_from(value) {
        Ok(length @ 1..) => Ok(length as usize),
        _ => Err(format!("a size or bound must be from 1 to {}, not {value}", u32::MAX)),
    }
}
