//! Reads `.msg`, `.srv` and `.action` files as `rosidl_adapter` does, and forgives spacing that it refuses.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Catalog;
use super::definition::{Constant, Definition, Item, Kind, Place};
use super::show::PRIMITIVES;
use super::{limits, literal};
use crate::Result;
use crate::cdr::types::Literal;
use crate::cdr::{Extensibility, MemberType, StructType, Type};

/// Adds to the catalog what `text` defines under `name`, which is `package/kind/Name`.
pub(super) fn parse(catalog: &mut Catalog, name: &str, kind: Kind, text: &str, start: &Place) -> Result<()> {
    let (package, _) = name.split_once('/').unwrap_or_default();
    let (_, own_name) = name.rsplit_once('/').unwrap_or_default();
    check_package_name(package).and_then(|()| check_type_name(own_name)).map_err(|reason| start.error(reason))?;

    let text = text.replace('\t', " ");
    let lines: Vec<_> = (1..).zip(text.lines()).collect();
    let is_separator = |(_, line): &(usize, &str)| line.split('#').next().is_some_and(|code| code.trim() == "---");
    let (wanted, separators): (_, Vec<_>) =
        (kind.suffixes().len() - 1, lines.iter().filter(|line| is_separator(line)).collect());
    if separators.len() != wanted {
        let line = separators.get(wanted).copied().or(lines.last()).map_or(1, |line| line.0);
        let reason = format!("a .{} file needs {wanted} `---` lines, but this has {}", kind.word(), separators.len());
        return Err(start.at_line(line).error(reason));
    }
    for (section, suffix) in lines.split(is_separator).zip(kind.suffixes()) {
        parse_message(catalog, package, format!("{name}{suffix}"), section, start)?;
    }
    catalog.define_group(name, kind, start)
}

fn parse_message(
    catalog: &mut Catalog,
    package: &str,
    name: String,
    lines: &[(usize, &str)],
    start: &Place,
) -> Result<()> {
    let comment_of = |text: &str| format!("{}\n", text.trim_start_matches('#').trim());
    let heading = lines.iter().take_while(|(_, line)| line.starts_with('#')).count();
    let docs = lines[..heading].iter().map(|(_, line)| comment_of(line)).collect();

    let (mut members, mut member_docs, mut constants) = (Vec::new(), Vec::<String>::new(), Vec::<Constant>::new());
    let (mut names, mut comments, mut last_is_constant) = (BTreeSet::new(), String::new(), false);
    for &(number, line) in &lines[heading..] {
        let place = start.at_line(number);
        let (code, comment) =
            line.split_once('#').map_or((line, None), |(code, comment)| (code, Some(comment_of(comment))));
        if code.trim().is_empty() {
            // An indented comment continues the one on the line above.
            let above =
                if last_is_constant { constants.last_mut().map(|last| &mut last.docs) } else { member_docs.last_mut() };
            above.filter(|_| !code.is_empty()).unwrap_or(&mut comments).extend(comment);
            continue;
        }
        comments.extend(comment);
        let docs = std::mem::take(&mut comments);
        let Declaration { type_text, name, value, is_constant } =
            split_declaration(code.trim()).map_err(|why| place.error(why))?;
        let ty = parse_type(catalog, package, type_text, &place)?;
        let value = value
            .map(|text| parse_value(text, &ty))
            .transpose()
            .map_err(|why| place.error(format!("{name}: {why}")))?;
        if !names.insert(name) {
            return Err(place.error(format!("{name} is declared twice")));
        }
        limits::check_member_count(names.len()).map_err(|why| place.error(why))?;
        last_is_constant = is_constant;
        match value {
            Some(Literal::List(_)) if is_constant => return Err(place.error("a constant cannot be an array")),
            Some(value) if is_constant => constants.push(Constant { name: name.into(), ty, value, docs }),
            default => {
                members.push(MemberType { id: members.len() as u32, default, ..MemberType::new(name, ty) });
                member_docs.push(docs);
            }
        }
    }
    let ty = StructType { name: name.clone(), is_ros: true, extensibility: Extensibility::Final, members };
    let place = start.at_line(lines.first().map_or(1, |line| line.0));
    catalog
        .define(name, Definition { item: Item::Type(Type::Struct(Arc::new(ty))), place, docs, member_docs, constants })
}

struct Declaration<'a> {
    type_text: &'a str,
    name: &'a str,
    value: Option<&'a str>,
    is_constant: bool,
}

/// `type name`, `type name default` or `type NAME=value`.
fn split_declaration(code: &str) -> Result<Declaration<'_>, String> {
    let (type_text, rest) = code
        .split_once(char::is_whitespace)
        .ok_or_else(|| format!("{code:?} needs a type and a name, with a space between them"))?;
    let rest = rest.trim_start();
    let (name, rest) = rest.split_at(rest.find(|end: char| end.is_whitespace() || end == '=').unwrap_or(rest.len()));
    let (value, is_constant) = match rest.trim_start().strip_prefix('=') {
        Some(value) => (Some(value.trim_start()), true),
        None => (Some(rest.trim_start()).filter(|value| !value.is_empty()), false),
    };
    if is_constant && !is_snake_case(name, char::is_ascii_uppercase) {
        return Err(format!("the constant {name:?} must be in UPPER_CASE; a field's default has no `=` before it"));
    }
    if !is_constant && !is_snake_case(name, char::is_ascii_lowercase) {
        return Err(format!("the field {name:?} must be in lower_case, with single underscores between its words"));
    }
    Ok(Declaration { type_text, name, value, is_constant })
}

fn is_snake_case(name: &str, is_letter: fn(&char) -> bool) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|next| is_letter(&next) || next.is_ascii_digit());
    name.starts_with(|first| is_letter(&first)) && name.split('_').all(is_word)
}

fn check_package_name(name: &str) -> Result<(), String> {
    if is_snake_case(name, char::is_ascii_lowercase) {
        return Ok(());
    }
    Err(format!("the package {name:?} must be in lower_case; rename its folder, or name it in a package.xml"))
}

fn check_type_name(name: &str) -> Result<(), String> {
    let all_suffixes = Kind::ALL.into_iter().flat_map(Kind::suffixes);
    let stem = all_suffixes
        .fold(name.strip_prefix("Sample_").unwrap_or(name), |stem, end| stem.strip_suffix(end).unwrap_or(stem));
    if stem.starts_with(|first: char| first.is_ascii_uppercase())
        && stem.chars().all(|next| next.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    Err(format!("the type {name:?} must be in CamelCase, with only letters and digits"))
}

fn parse_type(catalog: &mut Catalog, package: &str, text: &str, place: &Place) -> Result<Type> {
    let length = |digits: &str| {
        let value = digits.parse().map_err(|_| format!("{digits:?} in {text:?} is not a size"));
        value.and_then(limits::length).map_err(|reason| place.error(reason))
    };
    let (base, size) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((base, size)) => (base, Some(size)),
        None => (text, None),
    };
    let element = match base.split_once("<=").map_or((base, None), |(word, bound)| (word, Some(bound))) {
        (word @ ("string" | "wstring"), bound) => {
            Type::String { bound: bound.map(length).transpose()?, wide: word == "wstring" }
        }
        _ => match PRIMITIVES.iter().find(|(word, _)| *word == base) {
            Some(&(_, primitive)) => Type::Primitive(primitive),
            None => catalog.nested(&full_name(package, base).map_err(|reason| place.error(reason))?, place)?,
        },
    };
    let ty = match size {
        None => element,
        Some("") => Type::Sequence(Box::new(element), None),
        Some(size) => match size.strip_prefix("<=") {
            Some(bound) => Type::Sequence(Box::new(element), Some(length(bound)?)),
            None => Type::Array(Box::new(element), length(size)?),
        },
    };
    catalog.check_limits(&ty, place)?;
    Ok(ty)
}

fn full_name(own_package: &str, text: &str) -> Result<String, String> {
    let (package, name) = match text.split_once('/') {
        Some((package, name)) => (package, name.strip_prefix("msg/").unwrap_or(name)),
        None => (own_package, text),
    };
    let advice = match text {
        "time" => "builtin_interfaces/Time",
        "duration" => "builtin_interfaces/Duration",
        "float" | "double" => "float32 or float64",
        _ if check_package_name(package).and(check_type_name(name)).is_ok() => {
            return Ok(format!("{package}/msg/{name}"));
        }
        _ => "a primitive such as int32, or a message as Name or package/Name",
    };
    Err(format!("{text:?} is not a type; write {advice}"))
}

fn parse_value(text: &str, ty: &Type) -> Result<Literal, String> {
    let value = match ty {
        Type::Array(element, _) | Type::Sequence(element, _) => {
            let list = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
            let list = literal::split_list(list.ok_or("an array's default goes between [ and ]")?)?;
            Literal::List(list.into_iter().map(|text| parse_scalar(text, element)).collect::<Result<_, _>>()?)
        }
        // rosidl expands the escapes of a lone string twice, on its way into IDL and out of it, but not those in a list.
        _ => match parse_scalar(text, ty)? {
            Literal::Text(text) => Literal::Text(literal::unescape(&literal::unescape(&text))),
            other => other,
        },
    };
    literal::checked(value, ty)
}

fn parse_scalar(text: &str, ty: &Type) -> Result<Literal, String> {
    match ty {
        &Type::Primitive(primitive) => literal::parse_primitive(text, primitive),
        Type::String { .. } => unquote(text).map(Literal::Text),
        _ => Err("only numbers, booleans and strings can be given a value".into()),
    }
}

fn unquote(text: &str) -> Result<String, String> {
    for quote in ["\"", "'"] {
        if let Some(inner) =
            text.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote).or(rest.is_empty().then_some("")))
        {
            if inner.match_indices(quote).any(|(position, _)| !inner[..position].ends_with('\\')) {
                return Err(format!("a {quote} inside the string needs a backslash before it"));
            }
            return Ok(inner.replace(&format!("\\{quote}"), quote));
        }
    }
    Ok(text.into())
}
