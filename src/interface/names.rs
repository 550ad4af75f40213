//! Rust names for the names in definitions.

use std::collections::BTreeSet;

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};

use super::definition::Kind;

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final \
    fn for gen if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try \
    type typeof unsafe unsized use virtual where while yield";
/// These cannot be raw identifiers.
const RESERVED: [&str; 4] = ["crate", "self", "Self", "super"];

/// The names that are taken in one module, struct or enum.
#[derive(Default)]
pub(super) struct Scope(BTreeSet<String>);

impl Scope {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// `name` as an identifier, with underscores after it until it is free.
    pub(super) fn claim(&mut self, name: &str) -> String {
        let mut name = identifier(name);
        while !self.0.insert(name.clone()) {
            name = format!("{}_", name.trim_start_matches("r#"));
        }
        name
    }
}

pub(super) fn identifier(name: &str) -> String {
    match name {
        _ if !name.starts_with(|first: char| first.is_ascii_alphabetic()) => format!("_{name}_"),
        _ if RESERVED.contains(&name) => format!("{name}_"),
        _ if KEYWORDS.split(' ').any(|keyword| keyword == name) => format!("r#{name}"),
        _ => name.into(),
    }
}

/// Names that are already in the right case are kept letter for letter.
pub(super) fn snake_case(name: &str) -> String {
    if name.contains(char::is_uppercase) { name.to_snake_case() } else { name.into() }
}

pub(super) fn upper_case(name: &str) -> String {
    if name.contains(char::is_lowercase) { name.to_shouty_snake_case() } else { name.into() }
}

pub(super) fn type_case(name: &str) -> String {
    if name.starts_with(char::is_uppercase) && !name.contains('_') { name.into() } else { name.to_upper_camel_case() }
}

pub(super) fn variant_case(name: &str) -> String {
    name.to_upper_camel_case()
}

/// The modules that hold a definition, and its own name. A package's `msg`, `srv` and `action` share one module.
pub(super) fn split(name: &str) -> (Vec<String>, &str) {
    let mut parts: Vec<_> = name.split(['/', ':']).filter(|part| !part.is_empty()).collect();
    let own = parts.pop().unwrap_or_default();
    if parts.len() == 2 && Kind::from_word(parts[1]).is_some() {
        parts.pop();
    }
    (parts.into_iter().map(|module| identifier(&snake_case(module))).collect(), own)
}
