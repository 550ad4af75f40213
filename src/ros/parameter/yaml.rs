//! YAML as a tree that keeps what parameter files need: line numbers, quoting and the order of keys.

use std::collections::BTreeMap;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle};

const MAX_DEPTH: usize = 64;
/// A document weighs the bytes of its text and this much for each node, with its aliases expanded.
const NODE_WEIGHT: usize = 16;
/// It may weigh this much, plus a multiple of its size that only aliases can pass.
const WEIGHT_ALLOWANCE: usize = 1 << 20;
const WEIGHT_PER_BYTE: usize = 64;
const MAX_WEIGHT: usize = 64 << 20;

/// What is wrong, and on which line.
pub(super) type Mistake = (usize, String);

pub(super) struct Node {
    pub line: usize,
    pub kind: Kind,
    weight: usize,
    height: usize,
}

pub(super) enum Kind {
    /// `literal` text is a string whatever it looks like.
    Scalar {
        text: String,
        literal: bool,
    },
    Sequence(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Mapping(Vec<Rc<Node>>),
}

impl Node {
    fn new(line: usize, kind: Kind, max_weight: usize) -> Result<Rc<Self>, Mistake> {
        let (length, children) = match &kind {
            Kind::Scalar { text, .. } => (text.len(), &[][..]),
            Kind::Sequence(children) | Kind::Mapping(children) => (0, &children[..]),
        };
        let weight = children.iter().fold(NODE_WEIGHT + length, |sum, child| sum.saturating_add(child.weight));
        let height = children.iter().map(|child| child.height + 1).max().unwrap_or(0);
        if weight > max_weight || height > MAX_DEPTH {
            return Err((line, format!("it expands past {} MiB or {MAX_DEPTH} levels", max_weight >> 20)));
        }
        Ok(Rc::new(Self { line, kind, weight, height }))
    }

    /// Whether nothing was written here.
    pub(super) fn is_blank(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, literal: false } if text.is_empty())
    }
}

/// The documents in `text`.
pub(super) fn parse(text: &str) -> Result<Vec<Rc<Node>>, Mistake> {
    if let Some((before, _)) = text.split_once('\0') {
        return Err((before.split('\n').count(), "it has a NUL character: save it as UTF-8".into()));
    }
    // As libyaml, which rcl uses, has it.
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    let max_weight = MAX_WEIGHT.min(WEIGHT_ALLOWANCE + WEIGHT_PER_BYTE * text.len());
    let new_node = |line, kind| Node::new(line, kind, max_weight);
    let mut anchors = BTreeMap::new();
    let mut open = Vec::new();
    let mut children = Vec::new();
    for parsed in Parser::new_from_str_with_options(text, options) {
        let (event, span) = parsed.map_err(|error| (error.marker().line(), error.info()))?;
        let at = span.start;
        let (anchor, node) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let quoted = matches!(style, ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. });
                let literal = quoted || tag.is_some_and(|tag| tag.suffix() == "str");
                // The parser spells a missing value as `~`, which to rcl is text.
                let text = if matches!(style, ScalarStyle::Plain { implicit: true, .. }) {
                    String::new()
                } else {
                    value.into()
                };
                (anchor_id, new_node(at.line(), Kind::Scalar { text, literal })?)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. }
                if open.len() < MAX_DEPTH =>
            {
                open.push((anchor_id, at.line(), std::mem::take(&mut children)));
                continue;
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                return Err((at.line(), format!("it is nested more than {MAX_DEPTH} deep")));
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let (anchor, line, siblings) = open.pop().expect("the parser pairs each end with a start");
                let kind = if matches!(event, Event::SequenceEnd { .. }) { Kind::Sequence } else { Kind::Mapping };
                (anchor, new_node(line, kind(std::mem::replace(&mut children, siblings)))?)
            }
            Event::Alias { anchor_id, .. } => {
                (0, anchors.get(&anchor_id).cloned().ok_or((at.line(), "an alias is inside its own anchor".into()))?)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        children.push(node);
    }
    // The limit holds for all documents together.
    new_node(1, Kind::Sequence(children.clone())).map(|_| children)
}

/// A mapping's keys and values, with those that `<<` merges in first, so that its own come later and win.
pub(super) fn entries(mapping: &[Rc<Node>]) -> Result<Vec<(&str, usize, &Node)>, Mistake> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for [key, value] in mapping.as_chunks().0 {
        match &key.kind {
            Kind::Scalar { text, literal: false } if text == "<<" => {
                let sources = if let Kind::Sequence(list) = &value.kind { list } else { std::slice::from_ref(value) };
                for source in sources.iter().rev() {
                    let Kind::Mapping(source) = &source.kind else {
                        return Err((key.line, "<< must be followed by a mapping or a list of them".into()));
                    };
                    merged.extend(entries(source)?);
                }
            }
            Kind::Scalar { text, .. } if !text.is_empty() => own.push((text.as_str(), key.line, &**value)),
            _ => return Err((key.line, "a key must be a name".into())),
        }
    }
    // A merge is shallow: a later key hides the whole value of an earlier one.
    let last: BTreeMap<_, _> = merged.iter().chain(&own).enumerate().map(|(index, entry)| (entry.0, index)).collect();
    let visible = merged.into_iter().enumerate().filter(|(index, entry)| last[entry.0] == *index);
    Ok(visible.map(|(_, entry)| entry).chain(own).collect())
}
