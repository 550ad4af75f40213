//! What the parsers yield: types, with the comments and constants that only generated code needs.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use super::printable::printable;
use crate::Error;
use crate::cdr::types::Literal;
use crate::cdr::{StructType, Type};

/// Something that a file gives a name to: `package/msg/Name` in ROS 2's scheme, or else `module::Name`.
#[derive(Clone)]
pub(super) struct Definition {
    pub(super) item: Item,
    pub(super) place: Place,
    pub(super) docs: String,
    /// One for each member, variant or case.
    pub(super) member_docs: Vec<String>,
    pub(super) constants: Vec<Constant>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Item {
    /// A struct, enum or union.
    Type(Type),
    Alias(Type),
    Constant(Type, Literal),
    Enumerator(i32),
    Service(Arc<StructType>),
    Action(Arc<StructType>),
    /// A type that ROS 2 derives from a service or action, for which no code is generated.
    Derived(Arc<StructType>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Constant {
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) value: Literal,
    pub(super) docs: String,
}

impl Definition {
    pub(super) fn new(item: Item, place: Place) -> Self {
        Self { item, place, docs: String::new(), member_docs: Vec::new(), constants: Vec::new() }
    }

    pub(super) fn struct_type(&self) -> Option<&Arc<StructType>> {
        match &self.item {
            Item::Type(Type::Struct(ty))
            | Item::Alias(Type::Struct(ty))
            | Item::Service(ty)
            | Item::Action(ty)
            | Item::Derived(ty) => Some(ty),
            _ => None,
        }
    }
}

/// What a file can define, and so which folder of a package it belongs in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Message,
    Service,
    Action,
}

impl Kind {
    pub(super) const ALL: [Self; 3] = [Self::Message, Self::Service, Self::Action];

    /// The name of the folder, the file extension and the middle of the type's name.
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Message => "msg",
            Self::Service => "srv",
            Self::Action => "action",
        }
    }

    pub(super) fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.word() == word)
    }

    /// What the names of its messages end with.
    pub(super) fn suffixes(self) -> &'static [&'static str] {
        match self {
            Self::Message => &[""],
            Self::Service => &["_Request", "_Response"],
            Self::Action => &["_Goal", "_Result", "_Feedback"],
        }
    }
}

/// `package/msg/Name` for `package::msg::Name`, and for `package::msg::dds_::Name_` as it is announced.
pub(super) fn ros_name(scoped: &str) -> Option<String> {
    let (package, kind, name) = match *scoped.split("::").collect::<Vec<_>>() {
        [package, kind, name] => (package, kind, name),
        [package, kind, "dds_", name] => (package, kind, name.strip_suffix('_')?),
        _ => return None,
    };
    Kind::from_word(kind).map(|_| format!("{package}/{kind}/{name}"))
}

/// A line of a file.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) file: Arc<Path>,
    pub(super) line: usize,
}

impl Place {
    pub(super) fn start_of(file: &Path) -> Self {
        Self { file: file.into(), line: 1 }
    }

    pub(super) fn at_line(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line }
    }

    pub(super) fn error(&self, reason: impl Display) -> Error {
        Error::invalid(format!("definition at {self}"), printable(&reason.to_string()))
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", printable(&self.file.to_string_lossy()), self.line)
    }
}
