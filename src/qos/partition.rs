//! Partition names and their POSIX `fnmatch` patterns (DDS 1.4, 2.2.3.13).

use std::slice;

use super::Qos;

impl Qos {
    /// Whether endpoints with these two QoS are in a common partition. Two patterns never match each other.
    pub fn shares_partition(&self, other: &Qos) -> bool {
        static DEFAULT: String = String::new();
        let [ours, theirs] = [self, other]
            .map(|qos| if qos.partitions.is_empty() { slice::from_ref(&DEFAULT) } else { &qos.partitions[..] });
        ours.iter().any(|ours| theirs.iter().any(|theirs| meet(ours, theirs)))
    }
}

fn meet(a: &str, b: &str) -> bool {
    let is_pattern = |name: &str| name.contains(['*', '?', '[']);
    match (is_pattern(a), is_pattern(b)) {
        (false, false) => a == b,
        (true, false) => matches(a, b),
        (false, true) => matches(b, a),
        (true, true) => false,
    }
}

/// Backtracks to the last `*` only, so a peer's pattern cannot cost exponential time.
fn matches(mut pattern: &str, name: &str) -> bool {
    let mut name = name.chars();
    let mut last_star = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            last_star = Some((rest, name.clone()));
            continue;
        }
        let Some(next) = name.next() else { return pattern.is_empty() };
        if let Some(rest) = consume(pattern, next) {
            pattern = rest;
        } else if let Some((after_star, swallowed)) = &mut last_star {
            swallowed.next();
            (pattern, name) = (after_star, swallowed.clone());
        } else {
            return false;
        }
    }
}

/// The rest of `pattern`, if its first element stands for `wanted`.
fn consume(pattern: &str, wanted: char) -> Option<&str> {
    let mut rest = pattern.chars();
    let accepted = match rest.next()? {
        '?' => true,
        '\\' => rest.next()? == wanted,
        '[' => match bracket(rest.as_str(), wanted) {
            Some((in_set, after)) => return in_set.then_some(after),
            None => wanted == '[',
        },
        literal => literal == wanted,
    };
    accepted.then_some(rest.as_str())
}

/// Whether the set that begins `pattern` holds `wanted`, and what follows the set. `None` if it is never closed.
fn bracket(pattern: &str, wanted: char) -> Option<(bool, &str)> {
    let negated = pattern.strip_prefix(['!', '^']);
    let mut rest = negated.unwrap_or(pattern).chars();
    let (mut found, mut is_first) = (false, true);
    loop {
        if let Some((is_member, after)) = class(rest.as_str(), wanted) {
            (found, rest) = (found | is_member, after.chars());
        } else {
            let low = match rest.next()? {
                // A `]` in the first place is a member.
                ']' if !is_first => return Some((found != negated.is_some(), rest.as_str())),
                '\\' => rest.next()?,
                low => low,
            };
            let is_range = rest.as_str().starts_with('-') && !rest.as_str().starts_with("-]");
            let high = if is_range { rest.nth(1)? } else { low };
            found |= (low..=high).contains(&wanted);
        }
        is_first = false;
    }
}

/// If `pattern` begins with a class such as `[:digit:]`, whether that holds `wanted`, and what follows it.
fn class(pattern: &str, wanted: char) -> Option<(bool, &str)> {
    let rest = pattern.strip_prefix("[:")?;
    let classes = [
        ("alnum:]", wanted.is_ascii_alphanumeric()),
        ("alpha:]", wanted.is_ascii_alphabetic()),
        ("blank:]", matches!(wanted, ' ' | '\t')),
        ("cntrl:]", wanted.is_ascii_control()),
        ("digit:]", wanted.is_ascii_digit()),
        ("graph:]", wanted.is_ascii_graphic()),
        ("lower:]", wanted.is_ascii_lowercase()),
        ("print:]", matches!(wanted, ' '..='~')),
        ("punct:]", wanted.is_ascii_punctuation()),
        ("space:]", matches!(wanted, ' ' | '\t'..='\r')),
        ("upper:]", wanted.is_ascii_uppercase()),
        ("xdigit:]", wanted.is_ascii_hexdigit()),
    ];
    classes.into_iter().find_map(|(name, is_member)| Some((is_member, rest.strip_prefix(name)?)))
}
