//! The options of `#[cdr(...)]`: each is a method here, which the macro calls at compile time.

use super::field::{Field, Shape};
use super::framing::{MAX_MEMBER_ID, Role};
use super::types::{Extensibility, MemberType, Primitive, Type};

/// What the Rust type of a member leaves unsaid.
#[derive(Clone, Copy)]
pub struct Spec {
    /// The bounds of nested sequences and strings, outermost first. Zero is no bound.
    bounds: [u32; 4],
    pub(super) wide: bool,
    /// The IDL type that a `u8` stands for.
    pub(super) byte: Primitive,
}

impl Spec {
    pub(crate) const PLAIN: Self = Self { bounds: [0; 4], wide: false, byte: Primitive::U8 };

    #[inline]
    pub(super) fn bound(self) -> Option<usize> {
        (self.bounds[0] != 0).then_some(self.bounds[0] as usize)
    }

    #[inline]
    pub(super) fn of_elements(self) -> Self {
        let [_, second, third, fourth] = self.bounds;
        Self { bounds: [second, third, fourth, 0], ..self }
    }
}

/// One member of a struct or union.
#[derive(Clone, Copy)]
pub struct Member {
    pub(super) name: &'static str,
    pub(super) role: Role,
    pub(super) spec: Spec,
    pub(super) shape: Shape,
    pub(super) has_default: bool,
    has_id: bool,
    innermost_bound: usize,
    describe: fn(Spec) -> Type,
}

/// Drops the `r#` that lets a keyword be a name.
pub const fn unraw(name: &'static str) -> &'static str {
    if let [b'r', b'#', ..] = name.as_bytes() { name.split_at(2).1 } else { name }
}

impl Member {
    pub const fn of<F: Field>(name: &'static str) -> Self {
        Self {
            name: unraw(name),
            role: Role { id: 0, key: false, optional: F::SHAPE.optional, must_understand: false },
            spec: Spec::PLAIN,
            shape: F::SHAPE,
            has_default: false,
            has_id: false,
            innermost_bound: 0,
            describe: F::describe,
        }
    }

    pub const fn name(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    pub const fn key(mut self) -> Self {
        assert!(!self.role.optional, "a key cannot be optional");
        self.role.key = true;
        self
    }

    pub const fn id(mut self, id: u32) -> Self {
        assert!(id <= MAX_MEMBER_ID, "a member id has at most 28 bits");
        (self.role.id, self.has_id) = (id, true);
        self
    }

    pub const fn must_understand(mut self) -> Self {
        self.role.must_understand = true;
        self
    }

    pub const fn bound(mut self, bound: u32) -> Self {
        assert!(self.shape.lengths > 0, "only a string or a sequence has a bound");
        self.spec.bounds[0] = bound;
        self
    }

    pub const fn element_bound(mut self, bound: u32) -> Self {
        self.innermost_bound += 1;
        assert!(self.shape.lengths > self.innermost_bound, "`element_bound` needs a sequence of strings or sequences");
        self.spec.bounds[self.innermost_bound] = bound;
        self
    }

    pub const fn wide(mut self) -> Self {
        (self.spec.wide, self.shape.flat) = (true, None);
        self
    }

    pub const fn octet(mut self) -> Self {
        self.spec.byte = Primitive::Octet;
        self
    }

    pub const fn char(mut self) -> Self {
        self.spec.byte = Primitive::Char;
        self
    }

    /// Takes the text of the default only because a macro must use what it repeats over.
    pub const fn defaults_to(mut self, _: &str) -> Self {
        self.has_default = true;
        self
    }

    pub(super) fn describe(&self) -> MemberType {
        let Role { id, key, optional, must_understand } = self.role;
        MemberType { id, key, optional, must_understand, ..MemberType::new(self.name, (self.describe)(self.spec)) }
    }
}

/// Gives each member without an id the one after its predecessor's.
pub const fn numbered<const N: usize>(mut members: [Member; N]) -> [Member; N] {
    let (mut index, mut next_id, mut ascending) = (0, 0, true);
    while index < N {
        if !members[index].has_id {
            members[index].role.id = next_id;
        }
        let id = members[index].role.id;
        ascending &= id >= next_id;
        let mut earlier = if ascending { index } else { 0 };
        while earlier < index {
            assert!(members[earlier].role.id != id, "two members have the same id");
            earlier += 1;
        }
        (index, next_id) = (index + 1, id + 1);
    }
    members
}

/// A struct, enum or union as a whole.
#[derive(Clone, Copy)]
pub struct Declaration {
    name: &'static str,
    suffix: &'static str,
    pub(super) is_ros: bool,
    pub(super) extensibility: Extensibility,
    pub(super) bit_bound: u8,
}

impl Declaration {
    pub const fn new(name: &'static str) -> Self {
        Self { name: unraw(name), suffix: "", is_ros: false, extensibility: Extensibility::Final, bit_bound: 32 }
    }

    pub const fn name(mut self, name: &'static str) -> Self {
        self.name = name;
        self
    }

    pub const fn ros(mut self, name: &'static str) -> Self {
        (self.name, self.is_ros) = (name, true);
        self
    }

    pub const fn suffix(mut self, suffix: &'static str) -> Self {
        self.suffix = suffix;
        self
    }

    pub const fn appendable(mut self) -> Self {
        self.extensibility = Extensibility::Appendable;
        self
    }

    pub const fn mutable(mut self) -> Self {
        self.extensibility = Extensibility::Mutable;
        self
    }

    pub const fn bit_bound(mut self, bits: u8) -> Self {
        assert!(matches!(bits, 1..=32), "an enum has 1 to 32 bits");
        self.bit_bound = bits;
        self
    }

    pub(super) fn full_name(&self) -> String {
        [self.name, self.suffix].concat()
    }
}
