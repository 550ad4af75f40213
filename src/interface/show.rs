//! Definitions as text for people, in the syntax of `.msg` files.

use std::collections::BTreeMap;
use std::fmt;

use super::definition::{Definition, Item, Kind};
use crate::cdr::types::Literal;
use crate::cdr::{Extensibility, Primitive, Type};

/// The words for primitives. Where two mean the same, the first is shown.
pub(super) const PRIMITIVES: [(&str, Primitive); 13] = [
    ("bool", Primitive::Bool),
    ("byte", Primitive::Octet),
    ("int8", Primitive::I8),
    ("uint8", Primitive::U8),
    ("char", Primitive::U8),
    ("int16", Primitive::I16),
    ("uint16", Primitive::U16),
    ("int32", Primitive::I32),
    ("uint32", Primitive::U32),
    ("int64", Primitive::I64),
    ("uint64", Primitive::U64),
    ("float32", Primitive::F32),
    ("float64", Primitive::F64),
];

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(value) => write!(f, "{value:?}"),
            Self::List(values) => write!(f, "[{}]", values.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}

pub(super) fn type_text(ty: &Type) -> String {
    let at_most = |bound: &Option<usize>| bound.map_or_else(String::new, |bound| format!("<={bound}"));
    match ty {
        Type::Primitive(Primitive::Char) => "char8".into(),
        Type::Primitive(Primitive::WideChar) => "char16".into(),
        Type::Primitive(primitive) => {
            PRIMITIVES.iter().find(|listed| listed.1 == *primitive).map_or("float128", |listed| listed.0).into()
        }
        Type::String { bound, wide } => format!("{}{}", if *wide { "wstring" } else { "string" }, at_most(bound)),
        Type::Array(element, length) => format!("{}[{length}]", type_text(element)),
        Type::Sequence(element, bound) => format!("{}[{}]", type_text(element), at_most(bound)),
        Type::Struct(ty) => ty.name.replacen("/msg/", "/", 1),
        Type::Enum(ty) => ty.name.clone(),
        Type::Union(ty) => ty.name.clone(),
    }
}

pub(super) fn definition_text(name: &str, definitions: &BTreeMap<String, Definition>) -> String {
    let mut page = Page { text: String::new(), definitions };
    let mut sections = |kind: Kind| {
        for (index, suffix) in kind.suffixes().iter().enumerate() {
            page.text += if index == 0 { "" } else { "---\n" };
            let part = definitions.get(&format!("{name}{suffix}")).and_then(Definition::struct_type);
            part.into_iter().for_each(|part| page.contents(&Type::Struct(part.clone()), 0));
        }
    };
    match &definitions[name].item {
        Item::Service(_) => sections(Kind::Service),
        Item::Action(_) => sections(Kind::Action),
        Item::Derived(_) => sections(Kind::Message),
        Item::Type(ty) => page.contents(ty, 0),
        Item::Alias(ty) => page.member("", ty, "", 0),
        Item::Constant(ty, value) => page.member("", ty, &format!(" {name}={value}"), 0),
        Item::Enumerator(value) => page.line(&format!("{name}={value}"), 0),
    }
    page.text
}

struct Page<'a> {
    text: String,
    definitions: &'a BTreeMap<String, Definition>,
}

impl Page<'_> {
    fn line(&mut self, line: &str, depth: usize) {
        self.text.extend(["    ".repeat(depth).as_str(), line, "\n"]);
    }

    fn member(&mut self, before: &str, ty: &Type, after: &str, depth: usize) {
        self.line(&format!("{before}{}{after}", type_text(ty)), depth);
        self.contents(ty, depth + 1);
    }

    fn extensibility(&mut self, extensibility: Extensibility, depth: usize) {
        if extensibility != Extensibility::Final {
            self.line(&format!("@{extensibility}"), depth);
        }
    }

    fn contents(&mut self, ty: &Type, depth: usize) {
        match ty {
            Type::Primitive(_) | Type::String { .. } => {}
            Type::Array(element, _) | Type::Sequence(element, _) => self.contents(element, depth),
            Type::Enum(ty) => ty.variants.iter().for_each(|(name, value)| self.line(&format!("{name}={value}"), depth)),
            Type::Struct(ty) => {
                self.extensibility(ty.extensibility, depth);
                for constant in self.definitions.get(&ty.name).iter().flat_map(|definition| &definition.constants) {
                    self.line(&format!("{} {}={}", type_text(&constant.ty), constant.name, constant.value), depth);
                }
                for member in &ty.members {
                    let id = (ty.extensibility == Extensibility::Mutable).then(|| format!("@id({}) ", member.id));
                    let marks = [id.as_deref(), member.key.then_some("@key "), member.optional.then_some("@optional ")];
                    let default = member.default.as_ref().map_or_else(String::new, |value| format!(" {value}"));
                    let marks: String = marks.into_iter().flatten().collect();
                    self.member(&marks, &member.ty, &format!(" {}{default}", member.name), depth);
                }
            }
            Type::Union(ty) => {
                self.extensibility(ty.extensibility, depth);
                self.line(&format!("switch {}", type_text(&ty.discriminator)), depth);
                for case in &ty.cases {
                    let labels: String = case.labels.iter().map(|label| format!("case {label}: ")).collect();
                    let labels = if labels.is_empty() { "default: " } else { &labels };
                    case.ty.iter().for_each(|ty| self.member(labels, ty, &format!(" {}", case.name), depth));
                }
            }
        }
    }
}
