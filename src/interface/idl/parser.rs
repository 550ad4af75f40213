//! The parser's state, its steps over tokens, and how names and types are resolved.

use std::fmt::Display;

use super::lexer::{Located, Token};
use crate::cdr::types::Literal;
use crate::cdr::{Primitive, Type};
use crate::interface::definition::{Constant, Item, Place, ros_name};
use crate::interface::{Catalog, limits};
use crate::{Error, Result};

/// Longer spellings come before their prefixes.
const PRIMITIVES: [(&[&str], Primitive); 21] = [
    (&["unsigned", "long", "long"], Primitive::U64),
    (&["unsigned", "long"], Primitive::U32),
    (&["unsigned", "short"], Primitive::U16),
    (&["long", "long"], Primitive::I64),
    (&["long", "double"], Primitive::LongDouble),
    (&["long"], Primitive::I32),
    (&["short"], Primitive::I16),
    (&["boolean"], Primitive::Bool),
    (&["octet"], Primitive::Octet),
    (&["char"], Primitive::Char),
    (&["wchar"], Primitive::WideChar),
    (&["float"], Primitive::F32),
    (&["double"], Primitive::F64),
    (&["int8"], Primitive::I8),
    (&["uint8"], Primitive::U8),
    (&["int16"], Primitive::I16),
    (&["uint16"], Primitive::U16),
    (&["int32"], Primitive::I32),
    (&["uint32"], Primitive::U32),
    (&["int64"], Primitive::I64),
    (&["uint64"], Primitive::U64),
];

pub(super) struct Parser<'a> {
    pub(super) catalog: &'a mut Catalog,
    tokens: Vec<Located<'a>>,
    position: usize,
    start: Place,
    /// The enclosing modules.
    pub(super) modules: Vec<&'a str>,
    /// The struct or union being read, and those that are declared but not yet defined.
    pub(super) incomplete: Vec<String>,
    /// What rosidl puts in a module `Name_Constants`, with the name of the message that it belongs to.
    pub(super) message_constants: Vec<(String, Constant)>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(catalog: &'a mut Catalog, tokens: Vec<Located<'a>>, start: &Place) -> Self {
        let (modules, incomplete, message_constants) = Default::default();
        Self { catalog, tokens, position: 0, start: start.clone(), modules, incomplete, message_constants, depth: 0 }
    }

    pub(super) fn current(&self) -> &Located<'a> {
        &self.tokens[self.position]
    }

    pub(super) fn previous(&self) -> &Located<'a> {
        &self.tokens[self.position.saturating_sub(1)]
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token<'a> {
        self.tokens.get(self.position + ahead).map_or(&Token::End, |located| &located.token)
    }

    pub(super) fn skip(&mut self, count: usize) {
        self.position = (self.position + count).min(self.tokens.len() - 1);
    }

    pub(super) fn place(&self) -> Place {
        self.start.at_line(self.current().line)
    }

    /// An error in what has just been read.
    pub(super) fn error(&self, reason: impl Display) -> Error {
        self.start.at_line(self.previous().line).error(reason)
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Error {
        let found = match self.peek(0) {
            Token::Word(text) | Token::Symbol(text) => format!("`{text}`"),
            Token::Value(value) => value.to_string(),
            Token::Include(_) => "#include, which belongs outside any module".into(),
            Token::End => "the end of the file".into(),
        };
        let reason = format!("expected {wanted}, but found {found}");
        if wanted == "`;`" { self.error(reason) } else { self.place().error(reason) }
    }

    pub(super) fn is_at(&self, ahead: usize, text: &str) -> bool {
        matches!(self.peek(ahead), Token::Word(found) | Token::Symbol(found) if *found == text)
    }

    /// Steps over `text` if it comes next.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.is_at(0, text);
        self.skip(found.into());
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// A leading underscore only escapes a keyword (IDL 4.2, 7.2.3.2).
    pub(super) fn identifier(&mut self) -> Result<&'a str> {
        let &Token::Word(word) = self.peek(0) else { return Err(self.unexpected("a name")) };
        self.skip(1);
        Ok(word.strip_prefix('_').filter(|rest| !rest.is_empty()).unwrap_or(word))
    }

    /// Reads something that can contain more of its kind.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::MAX_DEPTH {
            return Err(self.error(limits::too_deep()));
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    /// The full name of something that is declared here.
    pub(super) fn scoped(&self, name: &str) -> String {
        [self.modules.as_slice(), &[name]].concat().join("::")
    }

    /// Reads a name and finds what it refers to, from the innermost module outwards.
    pub(super) fn reference(&mut self) -> Result<Item> {
        let (place, is_absolute) = (self.place(), self.eat("::"));
        let mut parts = vec![self.identifier()?];
        while self.eat("::") {
            parts.push(self.identifier()?);
        }
        let innermost = if is_absolute { 0 } else { self.modules.len() };
        for depth in (0..=innermost).rev() {
            let scoped = [&self.modules[..depth], &parts].concat().join("::");
            for name in [ros_name(&scoped), Some(scoped.clone())].into_iter().flatten() {
                if let Some(definition) = self.catalog.load(&name)? {
                    return Ok(definition.item.clone());
                }
            }
            if self.incomplete.contains(&scoped) {
                return Err(place
                    .error(format!("{}; a type must be defined before it is used", limits::contains_itself(&scoped))));
            }
        }
        let written = parts.join("::");
        // rosidl lets a message use its own constants without naming their module.
        let own_constant = self.incomplete.last().map(|message| format!("{message}_Constants::{written}"));
        if let Some(definition) = own_constant.and_then(|name| self.catalog.definitions().get(&name)) {
            return Ok(definition.item.clone());
        }
        match ros_name(&written) {
            Some(name) => self.catalog.nested(&name, &place).map(Item::Type),
            None => {
                Err(place.error(format!("{written} is not defined; define it or #include its file before this line")))
            }
        }
    }

    pub(super) fn type_spec(&mut self) -> Result<Type> {
        let spelled = |words: &[&str]| words.iter().enumerate().all(|(ahead, word)| self.is_at(ahead, word));
        if let Some(&(words, primitive)) = PRIMITIVES.iter().find(|(words, _)| spelled(words)) {
            self.skip(words.len());
            return Ok(Type::Primitive(primitive));
        }
        match *self.peek(0) {
            Token::Word(word @ ("string" | "wstring")) => {
                self.skip(1);
                let bound = self.eat("<").then(|| self.length_before(">")).transpose()?;
                Ok(Type::String { bound, wide: word == "wstring" })
            }
            Token::Word("sequence") => {
                self.skip(1);
                self.expect("<")?;
                self.annotations()?;
                let element = self.nested(Self::type_spec)?;
                let bound =
                    if self.eat(",") { Some(self.length_before(">")?) } else { self.expect(">").map(|()| None)? };
                Ok(Type::Sequence(Box::new(element), bound))
            }
            Token::Word(word @ ("map" | "fixed")) if self.is_at(1, "<") => {
                Err(self.place().error(format!("{word} types are not supported")))
            }
            Token::Word(_) | Token::Symbol("::") => match self.reference()? {
                Item::Type(ty) | Item::Alias(ty) => Ok(ty),
                _ => Err(self.error("this name is not a struct, enum, union or typedef")),
            },
            _ => Err(self.unexpected("a type")),
        }
    }

    /// A name, and the type that any dimensions after it make of `ty`.
    pub(super) fn declarator(&mut self, ty: &Type) -> Result<(&'a str, Type)> {
        let (place, name) = (self.place(), self.identifier()?);
        let mut lengths = Vec::new();
        while lengths.len() <= limits::MAX_DEPTH && self.eat("[") {
            lengths.push(self.length_before("]")?);
        }
        let ty = lengths.into_iter().rfold(ty.clone(), |element, length| Type::Array(Box::new(element), length));
        self.catalog.check_limits(&ty, &place)?;
        Ok((name, ty))
    }

    fn length_before(&mut self, end: &str) -> Result<usize> {
        let Literal::Integer(value) = self.expression(end != ">")? else {
            return Err(self.error("a size or bound must be an integer"));
        };
        self.expect(end)?;
        limits::length(value).map_err(|reason| self.error(reason))
    }
}
