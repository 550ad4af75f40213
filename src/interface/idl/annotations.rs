//! The annotations that change a type's encoding or its generated code. Others are skipped, as IDL allows.

use super::lexer::Token;
use super::parser::Parser;
use crate::Result;
use crate::cdr::Extensibility;
use crate::cdr::types::Literal;

/// What is said before a declaration.
#[derive(Default)]
pub(super) struct Annotations {
    pub(super) docs: String,
    pub(super) extensibility: Option<Extensibility>,
    pub(super) key: bool,
    pub(super) optional: bool,
    pub(super) must_understand: bool,
    pub(super) default_literal: bool,
    /// Members without an id get the hash of their name.
    pub(super) hashed_ids: bool,
    /// The id is the hash of this text, or of the member's name if it is empty.
    pub(super) hash_id: Option<String>,
    pub(super) id: Option<i128>,
    pub(super) value: Option<i128>,
    pub(super) bit_bound: Option<i128>,
    pub(super) default: Option<Literal>,
}

impl Parser<'_> {
    pub(super) fn annotations(&mut self) -> Result<Annotations> {
        let mut found = Annotations { docs: self.current().comments.clone(), ..Annotations::default() };
        while self.is_at(0, "@") && !self.is_at(1, "annotation") {
            self.skip(1);
            match self.identifier()?.to_ascii_lowercase().as_str() {
                "final" => found.extensibility = Some(Extensibility::Final),
                "appendable" => found.extensibility = Some(Extensibility::Appendable),
                "mutable" => found.extensibility = Some(Extensibility::Mutable),
                "extensibility" => found.extensibility = self.argument(Self::extensibility)?,
                "key" => found.key = self.flag()?,
                "optional" => found.optional = self.flag()?,
                "must_understand" => found.must_understand = self.flag()?,
                "default_literal" => found.default_literal = self.flag()?,
                "autoid" => found.hashed_ids = self.argument(Self::identifier)? != Some("SEQUENTIAL"),
                "hashid" => found.hash_id = Some(self.argument(Self::text)?.unwrap_or_default()),
                "id" => found.id = self.argument(Self::integer)?,
                "value" => found.value = self.argument(Self::integer)?,
                "bit_bound" => found.bit_bound = self.argument(Self::integer)?,
                "default" => found.default = self.argument(|parser| parser.expression(true))?,
                "verbatim" => found.docs += &self.verbatim_comment()?,
                "non_serialized" if self.flag()? => return Err(self.error("@non_serialized is not supported")),
                _ => self.skip_group("(", ")")?,
            }
            found.docs += &self.current().comments;
        }
        Ok(found)
    }

    /// `(X)` or `(value = X)`, if it is there.
    fn argument<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if !self.eat("(") {
            return Ok(None);
        }
        if self.is_at(1, "=") {
            self.skip(2);
        }
        let value = read(self)?;
        self.expect(")").map(|()| Some(value))
    }

    fn flag(&mut self) -> Result<bool> {
        match self.argument(|parser| parser.expression(true))? {
            None => Ok(true),
            Some(Literal::Bool(value)) => Ok(value),
            Some(other) => Err(self.error(format!("{other} is not TRUE or FALSE"))),
        }
    }

    pub(super) fn integer(&mut self) -> Result<i128> {
        match self.expression(true)? {
            Literal::Integer(value) => Ok(value),
            other => Err(self.error(format!("{other} is not an integer"))),
        }
    }

    fn text(&mut self) -> Result<String> {
        match self.expression(true)? {
            Literal::Text(text) => Ok(text),
            other => Err(self.error(format!("{other} is not a string"))),
        }
    }

    fn extensibility(&mut self) -> Result<Extensibility> {
        match self.identifier()?.trim_end_matches("_EXTENSIBILITY") {
            "FINAL" => Ok(Extensibility::Final),
            "APPENDABLE" | "EXTENSIBLE" => Ok(Extensibility::Appendable),
            "MUTABLE" => Ok(Extensibility::Mutable),
            other => Err(self.error(format!("{other} is not FINAL, APPENDABLE or MUTABLE"))),
        }
    }

    /// rosidl carries comments as `@verbatim (language="comment", text="...")`. Code for other languages is dropped.
    fn verbatim_comment(&mut self) -> Result<String> {
        self.expect("(")?;
        let (mut is_comment, mut text) = (false, String::new());
        while !self.eat(")") {
            let parameter = self.identifier()?;
            self.expect("=")?;
            match parameter {
                "language" => is_comment = self.text()? == "comment",
                "text" => text = self.text()? + "\n",
                _ => self.skip(1),
            }
            self.eat(",");
        }
        Ok(if is_comment { text } else { String::new() })
    }

    /// Steps over a bracketed group, if one comes next.
    pub(super) fn skip_group(&mut self, open: &str, close: &str) -> Result<()> {
        let mut depth = usize::from(self.eat(open));
        while depth > 0 {
            if *self.peek(0) == Token::End {
                return Err(self.unexpected(&format!("`{close}`")));
            }
            depth = depth + usize::from(self.is_at(0, open)) - usize::from(self.is_at(0, close));
            self.skip(1);
        }
        Ok(())
    }
}
