//! Constants and defaults: reading the pieces that the formats share, and checking a value against its type.

use std::ops::RangeInclusive;

use super::show::type_text;
use crate::cdr::types::Literal;
use crate::cdr::{Primitive, Type};

pub(super) fn integer_range(primitive: Primitive) -> Option<RangeInclusive<i128>> {
    let bits = 8 * primitive.size();
    match primitive {
        Primitive::Bool | Primitive::F32 | Primitive::F64 | Primitive::LongDouble => None,
        Primitive::I8 | Primitive::I16 | Primitive::I32 | Primitive::I64 => {
            Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1)
        }
        _ => Some(0..=(1 << bits) - 1),
    }
}

/// An integer as Python reads it, since that is what rosidl does.
pub(super) fn parse_integer(text: &str) -> Option<i128> {
    let (sign, unsigned) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    let digits = unsigned.replace('_', "").to_ascii_lowercase();
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, digits.as_str()),
    };
    let well_formed = !unsigned.starts_with('_') && !digits.starts_with(['+', '-']);
    i128::from_str_radix(digits, radix).ok().filter(|_| well_formed).map(|value| sign * value)
}

/// Replaces C's and Python's escape sequences. A backslash that starts none stands for itself.
pub(super) fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, length) = escape_at(after).unwrap_or(('\\', 0));
        plain.push_str(before);
        plain.push(character);
        rest = &after[length..];
    }
    plain + rest
}

/// The character that `text` stands for after a backslash, and how much of it that takes.
fn escape_at(text: &str) -> Option<(char, usize)> {
    let code = |start: usize, most: usize, radix: u32| {
        let end = start + text[start..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        Some((char::from_u32(u32::from_str_radix(&text[start..end], radix).ok()?)?, end))
    };
    let character = match text.chars().next()? {
        '0'..='7' => return code(0, 3, 8),
        'x' => return code(1, 2, 16),
        'u' => return code(1, 4, 16),
        'U' => return code(1, 8, 16),
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        itself @ ('\\' | '?' | '\'' | '"') => itself,
        _ => return None,
    };
    Some((character, 1))
}

/// Splits a list at the commas that are outside quotes. A comma may follow the last element.
pub(super) fn split_list(mut text: &str) -> Result<Vec<&str>, String> {
    let mut elements = Vec::new();
    loop {
        text = text.trim_start();
        let quoted = match text.chars().next() {
            None => return Ok(elements),
            Some(quote @ ('"' | '\'')) => end_of_quoted(text, quote).ok_or("a quote is not closed")?,
            Some(',') => return Err("the list has an empty element".into()),
            Some(_) => 0,
        };
        let end = text[quoted..].find(',').map_or(text.len(), |comma| quoted + comma);
        elements.push(text[..end].trim_end());
        text = text.get(end + 1..).unwrap_or_default();
    }
}

/// The position after the quote that closes the one which `text` starts with.
pub(super) fn end_of_quoted(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    while let Some((position, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => break,
            _ if character == quote => return Some(position + 1),
            _ => {}
        }
    }
    None
}

/// A number or boolean as rosidl reads it.
pub(super) fn parse_primitive(text: &str, primitive: Primitive) -> Result<Literal, String> {
    let (value, expected) = match primitive {
        Primitive::Bool => match text.to_ascii_lowercase().as_str() {
            "true" | "1" => (Some(Literal::Bool(true)), ""),
            "false" | "0" => (Some(Literal::Bool(false)), ""),
            _ => (None, "true or false"),
        },
        Primitive::F32 | Primitive::F64 | Primitive::LongDouble => {
            (text.replace('_', "").parse().ok().map(Literal::Float), "a number with '.' as its decimal point")
        }
        _ => (parse_integer(text).map(Literal::Integer), "an integer"),
    };
    value.ok_or_else(|| format!("{text:?} is not {expected}"))
}

/// The literal as a value of `ty`, if it is one.
pub(super) fn checked(literal: Literal, ty: &Type) -> Result<Literal, String> {
    let elements = |values: Vec<Literal>, element| values.into_iter().map(|value| checked(value, element)).collect();
    let fits = match (ty, &literal) {
        (Type::Primitive(Primitive::Bool), Literal::Bool(_)) => true,
        (Type::Primitive(Primitive::F32 | Primitive::F64), Literal::Float(_)) => true,
        (Type::Primitive(Primitive::F32 | Primitive::F64), &Literal::Integer(value)) => {
            return Ok(Literal::Float(value as f64));
        }
        (&Type::Primitive(primitive), Literal::Integer(value)) => match integer_range(primitive) {
            Some(range) if !range.contains(value) => {
                let (least, most) = range.into_inner();
                return Err(format!("{value} is outside the range of {}, {least} to {most}", type_text(ty)));
            }
            range => range.is_some(),
        },
        (Type::Enum(ty), &Literal::Integer(value)) => ty.variants.iter().any(|variant| value == variant.1.into()),
        (Type::String { .. }, Literal::Text(text)) if text.contains(char::REPLACEMENT_CHARACTER) => {
            return Err("the text is not UTF-8; save the file in that encoding".into());
        }
        (&Type::String { bound: Some(bound), .. }, Literal::Text(text)) if text.chars().count() > bound => {
            return Err(format!("the text is longer than its bound of {bound}"));
        }
        (Type::String { .. }, Literal::Text(_)) => true,
        (&Type::Array(_, length), Literal::List(values)) if values.len() != length => {
            return Err(format!("the array has {length} elements, but {} are given", values.len()));
        }
        (&Type::Sequence(_, Some(bound)), Literal::List(values)) if values.len() > bound => {
            return Err(format!("the sequence holds at most {bound} elements, but {} are given", values.len()));
        }
        (Type::Array(element, _) | Type::Sequence(element, _), Literal::List(values)) => {
            let values: Result<_, _> = elements(values.clone(), element);
            return values.map(Literal::List);
        }
        _ => false,
    };
    if fits { Ok(literal) } else { Err(format!("{literal} is not a value of {}", type_text(ty))) }
}
