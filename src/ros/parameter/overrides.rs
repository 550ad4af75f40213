//! The values that `-p` and `--params-file` give to parameters, read as rcl reads them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::yaml::{self, Kind, Mistake, Node};
use super::{ParameterType, ParameterValue, scalar};
use crate::ros::names::{NodeName, absolute, check_node_name, check_token};
use crate::{Error, Result};

const PARAMETERS_KEY: &str = "ros__parameters";
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_NAME_BYTES: usize = 1024;

/// A value, and where it was given.
#[derive(Clone, Debug)]
pub(in crate::ros) struct Override {
    pub value: ParameterValue,
    source: Arc<str>,
    line: Option<usize>,
}

impl From<ParameterValue> for Override {
    fn from(value: ParameterValue) -> Self {
        Self { value, source: "the node's builder".into(), line: None }
    }
}

impl Override {
    pub(super) fn origin(&self) -> String {
        self.line.map_or_else(|| self.source.to_string(), |line| format!("{}, line {line}", self.source))
    }
}

#[derive(Clone, Debug, Default)]
pub(in crate::ros) struct Overrides {
    /// By node pattern, each with the rank of its first appearance: rcl applies them in that order.
    sections: BTreeMap<String, (usize, BTreeMap<String, Override>)>,
}

impl Overrides {
    /// The values for one node.
    pub(in crate::ros) fn for_node(&self, node: &NodeName) -> BTreeMap<String, Override> {
        let name = node.to_string();
        let mut matching: Vec<_> = self.sections.iter().filter(|(pattern, _)| matches(pattern, &name)).collect();
        matching.sort_by_key(|(_, (rank, _))| rank);
        matching.into_iter().flat_map(|(_, (_, values))| values.clone()).collect()
    }

    /// Reads `[node:]name:=value`.
    pub(in crate::ros) fn read_assignment(&mut self, text: &str) -> Result<(), String> {
        let (name, value) = text.split_once(":=").ok_or("write it as name:=value")?;
        let (pattern, name) = match name.split_once(':') {
            Some((node, name)) => (check_node_name(node).map(|()| node)?, name),
            None => ("/**", name),
        };
        if name.is_empty() {
            return Err("the name is missing".into());
        }
        let value = Override { value: parse_value(value)?, source: format!("-p {text:?}").into(), line: None };
        self.section(pattern).insert(name.to_owned(), value);
        Ok(())
    }

    pub(in crate::ros) fn read_file(&mut self, path: &Path) -> Result<()> {
        let source = format!("parameter file {path:?}");
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_string(&mut text));
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::InvalidData => Error::invalid(&source, "it is not UTF-8; save it in that encoding"),
            _ => Error::system(format!("read {source}"), error),
        };
        if read.map_err(unreadable)? > MAX_FILE_BYTES {
            return Err(Error::invalid(source, format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        self.read_text(&text, &source.into())
    }

    pub(in crate::ros) fn read_text(&mut self, text: &str, source: &Arc<str>) -> Result<()> {
        let read = yaml::parse(text.trim_start_matches('\u{feff}')).and_then(|documents| {
            documents.iter().filter(|root| !root.is_blank()).try_for_each(|root| self.read_nodes("", root, source))
        });
        read.map_err(|(line, reason)| Error::invalid(format!("{source}, line {line}"), reason))
    }

    /// Reads the levels above `ros__parameters`, whose keys join to a node pattern.
    fn read_nodes(&mut self, pattern: &str, node: &Node, source: &Arc<str>) -> Result<(), Mistake> {
        let misplaced = |line| {
            (line, format!("values belong under a node's name and then `{PARAMETERS_KEY}:`, not under {pattern:?}"))
        };
        let Kind::Mapping(mapping) = &node.kind else { return Err(misplaced(node.line)) };
        for (key, line, value) in yaml::entries(mapping)? {
            match &value.kind {
                _ if key == PARAMETERS_KEY && pattern.is_empty() => {
                    return Err((
                        line,
                        format!("put `{PARAMETERS_KEY}:` under a node's name, or under `/**:` for all"),
                    ));
                }
                Kind::Mapping(_) if key == PARAMETERS_KEY => {
                    check_pattern(pattern).map_err(|reason| (line, format!("the node name {pattern:?}: {reason}")))?;
                    read_parameters("", value, source, self.section(pattern))?;
                }
                _ if key == PARAMETERS_KEY && value.is_blank() => {}
                Kind::Mapping(_) => self.read_nodes(&join(pattern, '/', key, line)?, value, source)?,
                _ => return Err(misplaced(line)),
            }
        }
        Ok(())
    }

    fn section(&mut self, pattern: &str) -> &mut BTreeMap<String, Override> {
        let rank = self.sections.len();
        &mut self.sections.entry(pattern.to_owned()).or_insert_with(|| (rank, BTreeMap::new())).1
    }
}

fn join(prefix: &str, separator: char, key: &str, line: usize) -> Result<String, Mistake> {
    if prefix.len() + key.len() >= MAX_NAME_BYTES {
        return Err((line, format!("a name is longer than {MAX_NAME_BYTES} bytes")));
    }
    let separated = prefix.is_empty() || (separator == '/' && prefix.ends_with('/'));
    Ok(if separated { format!("{prefix}{key}") } else { format!("{prefix}{separator}{key}") })
}

fn read_parameters(
    prefix: &str,
    node: &Node,
    source: &Arc<str>,
    values: &mut BTreeMap<String, Override>,
) -> Result<(), Mistake> {
    let Kind::Mapping(mapping) = &node.kind else { return Ok(()) };
    for (key, line, node) in yaml::entries(mapping)? {
        let name = join(prefix, '.', key, line)?;
        if let Kind::Mapping(_) = node.kind {
            read_parameters(&name, node, source, values)?;
        } else {
            let value = value_of(node).map_err(|reason| (line, format!("{name:?}: {reason}")))?;
            values.insert(name, Override { value, source: source.clone(), line: Some(line) });
        }
    }
    Ok(())
}

/// Reads a value as `-p` takes it.
pub(super) fn parse_value(text: &str) -> Result<ParameterValue, String> {
    match &yaml::parse(text).map_err(|(_, reason)| reason)?[..] {
        [node] => value_of(node),
        _ => Err("expected one value; write '' for an empty string".into()),
    }
}

fn value_of(node: &Node) -> Result<ParameterValue, String> {
    match &node.kind {
        _ if node.is_blank() => Err("the value is missing; write '' for an empty string".into()),
        Kind::Scalar { text, literal: true } => Ok(text.as_str().into()),
        Kind::Scalar { text, literal: false } => Ok(scalar::infer(text)),
        Kind::Mapping(_) => Err("a mapping cannot be a value; quote text that has a colon".into()),
        Kind::Sequence(items) if items.iter().any(|item| matches!(item.kind, Kind::Sequence(_))) => {
            Err("an array cannot hold arrays".into())
        }
        Kind::Sequence(items) => {
            let items = items.iter().map(|item| value_of(item)).collect::<Result<Vec<_>, _>>()?;
            match items.first() {
                // It has no type until the parameter is declared.
                None => Ok(ParameterValue::Unset),
                Some(ParameterValue::Bool(_)) => array(&items).map(ParameterValue::BoolArray),
                Some(ParameterValue::Integer(_)) => array(&items).map(ParameterValue::IntegerArray),
                Some(ParameterValue::Double(_)) => array(&items).map(ParameterValue::DoubleArray),
                Some(_) => array(&items).map(ParameterValue::StringArray),
            }
        }
    }
}

fn array<T: ParameterType>(items: &[ParameterValue]) -> Result<Vec<T>, String> {
    let first = &items[0];
    let mixed = |item: &ParameterValue| {
        format!("an array has one type, but {first} is {} and {item} is {}", first.type_name(), item.type_name())
    };
    items.iter().map(|item| T::from_value(item).ok_or_else(|| mixed(item))).collect()
}

fn check_pattern(pattern: &str) -> Result<(), String> {
    absolute(pattern)[1..].split('/').filter(|part| !matches!(*part, "*" | "**")).try_for_each(check_token)
}

/// Whether a node's full name fits a pattern in which `*` is one part and `**` is any number of them.
fn matches(pattern: &str, name: &str) -> bool {
    let parts: Vec<_> = name[1..].split('/').collect();
    // Whether the pattern so far can cover exactly the first `n` parts.
    let mut covers: Vec<_> = (0..=parts.len()).map(|n| n == 0).collect();
    for wanted in absolute(pattern)[1..].split('/') {
        let next = |n: usize| match wanted {
            "**" => covers[..=n].contains(&true),
            _ => n > 0 && covers[n - 1] && (wanted == "*" || wanted == parts[n - 1]),
        };
        covers = (0..=parts.len()).map(next).collect();
    }
    covers[parts.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let mut overrides = Overrides::default();
        overrides.read_text(text, &"p.yaml".into())?;
        let values = overrides.for_node(&NodeName::parse("/a/b/n").unwrap());
        Ok(values.iter().map(|(name, given)| format!("{name}={}", given.value)).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        let tidy = "a/b:\n  n:\n    ros__parameters:\n      pid:\n        p: 1.5\n      ids: [1, 2]\n      s: '1'\n";
        let variants = [
            tidy.to_owned(),
            tidy.replace('\n', "\r\n"),
            tidy.replace('\n', "  \n\n").replace(": ", ":\t"),
            tidy.replace("[1, 2]", "[1,\n  2\n]"),
            format!("\u{feff}%YAML 1.1\n---\n# é\n{tidy}...\n---\n"),
            tidy.trim_end().replace("[1, 2]", "\n      - 1\n      - 2"),
            r#"{"/a/b/n": {"ros__parameters": {"pid": {"p": 1.5}, "ids": [1, 2], "s": "1"}}}"#.to_owned(),
            "x: {ros__parameters: &all {pid: {i: 9}, s: !!str 1, ids: [&one 1, 2]}}\n\
             /**: {ros__parameters: {pid: {p: 1.5}, <<: *all, ids: [*one, 2]}}"
                .to_owned(),
        ];
        for text in variants {
            assert_eq!(read(&text).unwrap(), r#"ids=[1, 2] pid.p=1.5 s="1""#, "{text}");
        }
    }

    #[test]
    fn wildcards_stand_for_whole_parts() {
        for pattern in ["/**", "**", "/**/n", "/a/**", "/*/*/n", "a/b/*", "/a/b/n/**", "/**/b/**"] {
            assert!(matches(pattern, "/a/b/n"), "{pattern}");
        }
        for pattern in ["n", "/*", "/a/*", "/*/n", "/a/b", "/**/b"] {
            assert!(!matches(pattern, "/a/b/n"), "{pattern}");
        }
    }

    #[test]
    fn a_mistake_names_the_file_and_line() {
        let under = |text: &str| format!("n:\n  ros__parameters:\n    {text}\n    z: 1\n");
        let cases = [
            (under("x:"), "line 3: \"x\": the value is missing"),
            (under("x: [1, 2.5]"), "line 3: \"x\": an array has one type, but 1 is integer and 2.5 is double"),
            (under("x: [[1]]"), "line 3: \"x\": an array cannot hold arrays"),
            (under("x: [{a: 1}]"), "line 3: \"x\": a mapping cannot be a value"),
            (under("x: *nowhere"), "line 3"),
            (under("x: &x [*x]"), "line 3: an alias is inside its own anchor"),
            (under("x: 1\0"), "line 3: it has a NUL"),
            (under(&format!("x: {}", "[".repeat(100) + &"]".repeat(100))), "line 3: it is nested"),
            ("n:\n  ros_parameters:\n    x: 1".into(), "line 3: values belong under"),
            ("ros__parameters:\n  x: 1".into(), "line 1: put `ros__parameters:` under a node's name"),
            ("my-node:\n  ros__parameters:\n    x: 1".into(), "line 2: the node name \"my-node\""),
        ];
        for (text, message) in cases {
            let error = read(&text).unwrap_err().to_string();
            assert!(error.contains(&format!("p.yaml, {message}")), "{error}");
        }
    }

    #[test]
    fn aliases_cannot_blow_a_file_up() {
        for levels in [18, 60] {
            let doubling = (1..levels).map(|n| format!("a{n}: &a{n} {{x: *a{0}, y: *a{0}}}\n", n - 1));
            let text: String = ["a0: &a0 {}\n".to_owned()].into_iter().chain(doubling).collect();
            assert!(read(&text).unwrap_err().to_string().contains("expands past"));
        }
    }
}
