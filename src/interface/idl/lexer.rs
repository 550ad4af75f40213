//! Splits IDL into tokens, and does the little preprocessing that IDL files use.

use std::collections::BTreeMap;

use crate::Result;
use crate::cdr::types::Literal;
use crate::interface::definition::Place;
use crate::interface::literal::{end_of_quoted, parse_integer, unescape};

/// Keeps macros that repeat one another from multiplying a small file.
const MAX_MACRO_TOKENS: usize = 64;

#[derive(Clone, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Symbol(&'a str),
    Value(Literal),
    Include(&'a str),
    End,
}

#[derive(Clone)]
pub(super) struct Located<'a> {
    pub(super) token: Token<'a>,
    pub(super) line: usize,
    /// The comments on the lines above.
    pub(super) comments: String,
    /// A comment after it, on the same line.
    pub(super) trailing: String,
}

#[derive(Default)]
struct Lexer<'a> {
    rest: &'a str,
    line: usize,
    tokens: Vec<Located<'a>>,
    comments: String,
    macros: BTreeMap<&'a str, Vec<Token<'a>>>,
    /// Whether each open `#ifdef` holds.
    conditions: Vec<bool>,
}

/// The last token is [`Token::End`].
pub(super) fn tokenize<'a>(text: &'a str, start: &Place) -> Result<Vec<Located<'a>>> {
    let mut lexer = Lexer { rest: text, line: 1, ..Lexer::default() };
    lexer.run().map_err(|reason| start.at_line(lexer.line).error(reason))?;
    Ok(lexer.tokens)
}

impl<'a> Lexer<'a> {
    fn run(&mut self) -> Result<(), String> {
        loop {
            let space = self.advance(self.rest.len() - self.rest.trim_start().len());
            if space.matches('\n').nth(1).is_some() {
                self.comments.clear();
            }
            if self.rest.is_empty() {
                break;
            } else if self.rest.starts_with("//") {
                let comment = self.rest_of_line();
                self.comment(comment, self.line)?;
            } else if self.rest.starts_with("/*") {
                let (line, end) = (self.line, self.rest[2..].find("*/").ok_or("this comment is not closed")?);
                let comment = self.advance(end + 4);
                self.comment(&comment[..end + 2], line)?;
            } else if self.rest.starts_with('#') {
                self.directive()?;
            } else if self.conditions.last() == Some(&false) {
                self.rest_of_line();
            } else {
                let (token, length) = first_token(self.rest)?;
                self.expand(token).into_iter().for_each(|token| self.push(token));
                self.advance(length);
            }
        }
        if !self.conditions.is_empty() {
            return Err("an #endif is missing".into());
        }
        self.push(Token::End);
        Ok(())
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.line += passed.matches('\n').count();
        passed
    }

    fn rest_of_line(&mut self) -> &'a str {
        self.advance(self.rest.find('\n').unwrap_or(self.rest.len()))
    }

    fn push(&mut self, token: Token<'a>) {
        let comments = std::mem::take(&mut self.comments);
        self.tokens.push(Located { token, line: self.line, comments, trailing: String::new() });
    }

    fn expand(&self, token: Token<'a>) -> Vec<Token<'a>> {
        match token {
            Token::Word(word) if self.macros.contains_key(word) => self.macros[word].clone(),
            _ => vec![token],
        }
    }

    fn comment(&mut self, comment: &str, line: usize) -> Result<(), String> {
        // Ignoring these would give a type that silently differs from the peer's.
        let lowercase = comment.to_ascii_lowercase();
        if let Some(old) =
            ["key", "id ", "optional", "extensibility"].iter().find(|old| lowercase.starts_with(&format!("//@{old}")))
        {
            return Err(format!(
                "an annotation in a comment is not read; write @{} before the declaration",
                old.trim()
            ));
        }
        let target = match self.tokens.last_mut() {
            Some(last) if last.line == line => &mut last.trailing,
            _ => &mut self.comments,
        };
        comment.lines().for_each(|line| target.extend([line.trim().trim_start_matches(['/', '*', '!']), "\n"]));
        Ok(())
    }

    fn directive(&mut self) -> Result<(), String> {
        let line = &self.rest[1..self.rest.find('\n').unwrap_or(self.rest.len())];
        let line = &line[..["//", "/*"].iter().filter_map(|comment| line.find(comment)).min().unwrap_or(line.len())];
        self.advance(1 + line.len());
        let (directive, argument) = split_word(line);
        let (name, body) = split_word(argument);
        let active = self.conditions.last() != Some(&false);
        let unsupported = || format!("#{} is not supported; run the file through a C preprocessor", line.trim());
        match directive {
            "ifdef" | "ifndef" => {
                self.conditions.push(active && self.macros.contains_key(name) == (directive == "ifdef"))
            }
            "if" if !active => self.conditions.push(false),
            "if" => self.conditions.push(self.evaluate(argument).ok_or_else(unsupported)?),
            "else" => {
                let held = self.conditions.pop().ok_or("#else has no #ifdef")?;
                self.conditions.push(!held && self.conditions.last() != Some(&false));
            }
            "endif" => drop(self.conditions.pop().ok_or("#endif has no #ifdef")?),
            _ if !active && directive != "elif" => {}
            "include" => self.push(Token::Include(argument.trim_matches(['"', '<', '>']))),
            "define" if !argument[name.len()..].starts_with('(') => self.define(name, body)?,
            "undef" => drop(self.macros.remove(name)),
            "pragma" if name == "keylist" || name == "DCPS_DATA_KEY" => {
                return Err(format!("#pragma {name} is not read; write @key before each key member"));
            }
            "pragma" => {}
            _ => return Err(unsupported()),
        }
        Ok(())
    }

    /// The simplest conditions: `0`, `1`, `defined(NAME)` and `!defined(NAME)`.
    fn evaluate(&self, condition: &str) -> Option<bool> {
        let (negated, condition) = condition.strip_prefix('!').map_or((false, condition), |rest| (true, rest));
        let holds = match split_word(condition) {
            (digit @ ("0" | "1"), "") => digit == "1",
            ("defined", name) => match split_word(name.trim_matches(['(', ')'])) {
                (name, "") => self.macros.contains_key(name),
                _ => return None,
            },
            _ => return None,
        };
        Some(holds != negated)
    }

    fn define(&mut self, name: &'a str, mut body: &'a str) -> Result<(), String> {
        let mut tokens = Vec::new();
        while !body.is_empty() {
            let (token, length) = first_token(body)?;
            tokens.extend(self.expand(token));
            if tokens.len() > MAX_MACRO_TOKENS {
                return Err(format!("{name} is longer than the limit of {MAX_MACRO_TOKENS} tokens"));
            }
            body = body[length..].trim_start();
        }
        self.macros.insert(name, tokens);
        Ok(())
    }
}

fn word_length(text: &str) -> usize {
    text.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(text.len())
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_at(word_length(text));
    (word, rest.trim_start())
}

/// The token that `text` starts with, and its length.
fn first_token(text: &str) -> Result<(Token<'_>, usize), String> {
    let symbol = |length| Ok((Token::Symbol(&text[..length]), length));
    match text.as_bytes() {
        [b'L', b'"' | b'\'', ..] => first_token(&text[1..]).map(|(token, length)| (token, length + 1)),
        &[quote @ (b'"' | b'\''), ..] => {
            let length = end_of_quoted(text, quote.into()).ok_or("a quote is not closed")?;
            let contents = unescape(&text[1..length - 1]);
            let value = match (quote, contents.parse::<char>()) {
                (b'"', _) => Literal::Text(contents),
                (_, Ok(character)) => Literal::Integer(u32::from(character).into()),
                _ => return Err(format!("{} is not one character", &text[..length])),
            };
            Ok((Token::Value(value), length))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(text),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => Ok((Token::Word(&text[..word_length(text)]), word_length(text))),
        [b':', b':', ..] => symbol(2),
        [first, ..] if b"{}()[]<>;:,=@+-*/%|&^~".contains(first) => symbol(1),
        _ => Err(format!("{:?} cannot be used here", text.chars().next().unwrap_or_default())),
    }
}

fn number(text: &str) -> Result<(Token<'_>, usize), String> {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let continues = |position: usize, next: char| {
        next.is_ascii_alphanumeric()
            || next == '.'
            || !is_hex && "+-".contains(next) && text[..position].ends_with(['e', 'E'])
    };
    let length =
        text.char_indices().find(|&(position, next)| !continues(position, next)).map_or(text.len(), |end| end.0);
    let digits = &text[..length];
    let value = if !is_hex && digits.contains(['.', 'e', 'E', 'd', 'D']) {
        digits.trim_end_matches(['d', 'D', 'f', 'F']).parse().ok().map(Literal::Float)
    } else if digits.starts_with('0') && !is_hex {
        i128::from_str_radix(digits, 8).ok().map(Literal::Integer)
    } else {
        parse_integer(digits).map(Literal::Integer)
    };
    Ok((Token::Value(value.ok_or_else(|| format!("{digits} is not a number"))?), length))
}
