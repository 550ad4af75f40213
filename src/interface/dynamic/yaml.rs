//! Values as YAML. A scalar is read as text, because the field's type says what it is better than its looks do.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use granit_parser::{Event, Parser, ScalarStyle};

use super::Value;
use super::json::{Quoted, separated};
use crate::interface::limits;

/// What anchors and aliases may copy, in values and bytes of text: this much, plus a multiple of the document's size.
const COPY_ALLOWANCE: usize = 1 << 20;
const COPIES_PER_BYTE: usize = 4;

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let parser = Parser::new_from_str(text.trim_start_matches('\u{feff}'));
    let copies_left = COPY_ALLOWANCE + COPIES_PER_BYTE * text.len();
    let mut reader = Reader { parser, line: 1, anchors: BTreeMap::new(), weight: 0, copies_left };
    let mut document = Value::Null;
    loop {
        match reader.next().map_err(|reason| format!("line {}: {reason}", reader.line))? {
            Event::StreamEnd { .. } => return Ok(document),
            Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {}
            // `ros2 topic echo` ends a message with `---`, which starts an empty document.
            event => match reader.value(event, 0).map_err(|reason| format!("line {}: {reason}", reader.line))? {
                Value::Null => {}
                value if document == Value::Null => document = value,
                _ => return Err("it holds more than one document".into()),
            },
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, granit_parser::StrInput<'a>>,
    line: usize,
    /// Each anchored value, with its weight.
    anchors: BTreeMap<usize, (Value, usize)>,
    /// The values and bytes of text made so far.
    weight: usize,
    copies_left: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, String> {
        let outcome = self.parser.next_event().ok_or("it ends too soon")?;
        self.line = outcome.as_ref().map_or_else(|error| error.marker().line(), |(_, span)| span.start.line());
        outcome.map(|(event, _)| event).map_err(|error| error.info())
    }

    fn value(&mut self, first: Event<'a>, depth: usize) -> Result<Value, String> {
        if depth > limits::MAX_DEPTH {
            return Err(limits::too_deep());
        }
        let weight_before = self.weight;
        self.weight += 1;
        let (value, anchor) = match first {
            Event::Scalar { tag: Some(tag), .. } if tag.suffix() == "binary" => {
                return Err("!!binary is not read; write the bytes as a list of numbers".into());
            }
            Event::Scalar { value: text, style, anchor_id: anchor, tag, .. } => {
                self.weight += text.len();
                let is_bare = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none_or(|tag| tag.suffix() != "str");
                let is_null = is_bare && ["", "~", "null", "Null", "NULL"].contains(&&*text);
                (if is_null { Value::Null } else { Value::String(text.into()) }, anchor)
            }
            Event::SequenceStart { anchor_id: anchor, .. } => (Value::List(self.children(depth)?), anchor),
            Event::MappingStart { anchor_id: anchor, .. } => (Value::Map(entries(self.children(depth)?)?), anchor),
            Event::Alias { anchor_id: anchor, .. } => {
                let &(_, weight) = self.anchors.get(&anchor).ok_or("an alias is inside its own anchor")?;
                self.pay_for_copy(weight)?;
                self.weight += weight;
                let (value, _) = &self.anchors[&anchor];
                return if depth + height(value) > limits::MAX_DEPTH {
                    Err(limits::too_deep())
                } else {
                    Ok(value.clone())
                };
            }
            _ => return Err("a value is missing".into()),
        };
        if anchor != 0 {
            let weight = self.weight - weight_before;
            self.pay_for_copy(weight)?;
            self.anchors.insert(anchor, (value.clone(), weight));
        }
        Ok(value)
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Value>, String> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(children),
                event => children.push(self.value(event, depth + 1)?),
            }
        }
    }

    fn pay_for_copy(&mut self, weight: usize) -> Result<(), String> {
        self.copies_left = self.copies_left.checked_sub(weight).ok_or("its aliases expand past the limit")?;
        Ok(())
    }
}

/// The levels below a value.
fn height(value: &Value) -> usize {
    let tallest = match value {
        Value::List(values) => values.iter().map(height).max(),
        Value::Map(entries) => entries.iter().map(|(_, value)| height(value)).max(),
        _ => None,
    };
    tallest.map_or(0, |height| height + 1)
}

fn entries(keys_and_values: Vec<Value>) -> Result<Vec<(String, Value)>, String> {
    let (mut rest, mut entries) = (keys_and_values.into_iter(), Vec::new());
    while let (Some(key), Some(value)) = (rest.next(), rest.next()) {
        match key {
            Value::String(name) if name.contains(':') => return Err(format!("{name:?} needs a space after its colon")),
            Value::String(name) => entries.push((name, value)),
            _ => return Err("a key must be the name of a field".into()),
        }
    }
    Ok(entries)
}

pub(super) fn write(value: &Value) -> String {
    Block { value, indent: 0 }.to_string()
}

/// A value whose first line continues the current one, and whose other lines are indented.
struct Block<'a> {
    value: &'a Value,
    indent: usize,
}

fn takes_lines(value: &Value) -> bool {
    match value {
        Value::Map(entries) => !entries.is_empty(),
        Value::List(values) => {
            values.iter().any(|value| matches!(value, Value::Map(_) | Value::List(_) | Value::Bytes(_)))
        }
        _ => false,
    }
}

impl Display for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = |index: usize| if index == 0 { 0 } else { self.indent };
        match self.value {
            value if !takes_lines(value) => writeln!(f, "{}", Inline(value)),
            Value::List(values) => values.iter().enumerate().try_for_each(|(index, value)| {
                write!(f, "{:1$}- {2}", "", margin(index), Block { value, indent: self.indent + 2 })
            }),
            Value::Map(entries) => entries.iter().enumerate().try_for_each(|(index, (name, value))| {
                write!(f, "{:1$}", "", margin(index))?;
                if is_bare_key(name) { write!(f, "{name}:") } else { write!(f, "{}:", Quoted(name)) }?;
                let indent = self.indent + if matches!(value, Value::Map(_)) { 2 } else { 0 };
                if takes_lines(value) { write!(f, "\n{:indent$}", "") } else { f.write_str(" ") }?;
                Block { value, indent }.fmt(f)
            }),
            _ => unreachable!("only lists and maps take lines"),
        }
    }
}

fn is_bare_key(name: &str) -> bool {
    const NOT_TEXT: [&str; 7] = ["true", "false", "yes", "no", "on", "off", "null"];
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
        && !NOT_TEXT.iter().any(|word| name.eq_ignore_ascii_case(word))
}

struct Inline<'a>(&'a Value);

impl Display for Inline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("null"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Integer(value) => write!(f, "{value}"),
            Value::Float(f64::INFINITY) => f.write_str(".inf"),
            Value::Float(f64::NEG_INFINITY) => f.write_str("-.inf"),
            Value::Float(value) if value.is_nan() => f.write_str(".nan"),
            // YAML 1.1, which Python reads, takes an exponent only after a decimal point and with a sign.
            Value::Float(value) => match format!("{value:?}").split_once('e') {
                None => write!(f, "{value:?}"),
                Some((digits, exponent)) => {
                    let point = if digits.contains('.') { "" } else { ".0" };
                    write!(f, "{digits}{point}e{}{exponent}", if exponent.starts_with('-') { "" } else { "+" })
                }
            },
            Value::String(text) => write!(f, "{}", Quoted(text)),
            Value::Bytes(bytes) => write!(f, "{bytes:?}"),
            Value::List(values) => separated(f, ["[", ", ", "]"], values, |f, value| Inline(value).fmt(f)),
            Value::Map(_) => f.write_str("{}"),
        }
    }
}
