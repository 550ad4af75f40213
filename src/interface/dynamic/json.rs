//! Values as JSON.

use std::fmt::{self, Write};

use json_event_parser::{JsonEvent, SliceJsonParser};

use super::Value;
use crate::interface::limits;
use crate::interface::printable::is_unprintable;

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let mut parser = SliceJsonParser::new(text.as_bytes());
    let value = read(&mut parser, 0)?;
    if let Some(Err(trailing)) = parser.next() {
        return Err(trailing.to_string());
    }
    value.ok_or_else(|| "it is empty".into())
}

fn next<'a>(parser: &mut SliceJsonParser<'a>) -> Result<JsonEvent<'a>, String> {
    parser.next().ok_or("it ends too early")?.map_err(|error| error.to_string())
}

/// The next value, or `None` at the end of an array.
fn read(parser: &mut SliceJsonParser<'_>, depth: usize) -> Result<Option<Value>, String> {
    if depth > limits::MAX_DEPTH {
        return Err(limits::too_deep());
    }
    Ok(match next(parser)? {
        JsonEvent::Null => Some(Value::Null),
        JsonEvent::Boolean(value) => Some(Value::Bool(value)),
        JsonEvent::Number(text) => text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Float)).ok(),
        JsonEvent::String(text) => Some(Value::String(text.into())),
        JsonEvent::StartArray => {
            Some(Value::List(std::iter::from_fn(|| read(parser, depth + 1).transpose()).collect::<Result<_, _>>()?))
        }
        JsonEvent::StartObject => {
            let mut entries = Vec::new();
            while let JsonEvent::ObjectKey(name) = next(parser)? {
                entries.extend(read(parser, depth + 1)?.map(|value| (name.into(), value)));
            }
            Some(Value::Map(entries))
        }
        _ => None,
    })
}

pub(super) fn write(value: &Value) -> String {
    Text(value).to_string()
}

struct Text<'a>(&'a Value);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("null"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Integer(value) => write!(f, "{value}"),
            Value::Float(f64::INFINITY) => f.write_str("\"Infinity\""),
            Value::Float(f64::NEG_INFINITY) => f.write_str("\"-Infinity\""),
            Value::Float(value) if value.is_nan() => f.write_str("\"NaN\""),
            Value::Float(value) => write!(f, "{value:?}"),
            Value::String(text) => write!(f, "{}", Quoted(text)),
            Value::Bytes(bytes) => separated(f, ["[", ",", "]"], bytes, |f, byte| write!(f, "{byte}")),
            Value::List(values) => separated(f, ["[", ",", "]"], values, |f, value| Text(value).fmt(f)),
            Value::Map(entries) => {
                separated(f, ["{", ",", "}"], entries, |f, (name, value)| write!(f, "{}:{}", Quoted(name), Text(value)))
            }
        }
    }
}

pub(super) fn separated<T>(
    f: &mut fmt::Formatter<'_>,
    [open, separator, close]: [&str; 3],
    items: &[T],
    write: impl Fn(&mut fmt::Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (index, item) in items.iter().enumerate() {
        f.write_str(if index == 0 { "" } else { separator })?;
        write(f, item)?;
    }
    f.write_str(close)
}

/// A string that JSON and YAML read alike, and that is safe to print: it escapes more than JSON must.
pub(super) struct Quoted<'a>(pub(super) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' | '\n' | '\r' | '\t' => write!(f, "{}", character.escape_default())?,
                _ if is_unprintable(character) => write!(f, "\\u{:04x}", u32::from(character))?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}
