//! Constant expressions (IDL 4.2, 7.4.1.4.3).

use super::lexer::Token;
use super::parser::Parser;
use crate::Result;
use crate::cdr::types::Literal::{self, Bool, Float, Integer, Text};
use crate::interface::definition::Item;

/// From the loosest binding to the tightest. The lexer leaves a shift as two symbols, as `>>` can end two sequences.
const OPERATORS: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

impl Parser<'_> {
    /// Between `<` and `>`, a right shift needs parentheses.
    pub(super) fn expression(&mut self, right_shifts: bool) -> Result<Literal> {
        self.binary(0, right_shifts)
    }

    fn binary(&mut self, level: usize, right_shifts: bool) -> Result<Literal> {
        let Some(operators) = OPERATORS.get(level) else { return self.nested(Self::unary) };
        let mut left = self.binary(level + 1, right_shifts)?;
        while let Some(operator) = operators.iter().find(|&&operator| {
            (right_shifts || operator != ">>") && (0..operator.len()).all(|ahead| self.is_at(ahead, &operator[..1]))
        }) {
            self.skip(operator.len());
            let right = self.binary(level + 1, right_shifts)?;
            left = apply(operator, &left, &right)
                .ok_or_else(|| self.error(format!("cannot compute {left} {operator} {right}")))?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Literal> {
        match self.peek(0).clone() {
            Token::Symbol(operator @ ("-" | "+" | "~")) => {
                self.skip(1);
                match (operator, self.nested(Self::unary)?) {
                    ("+", number @ (Integer(_) | Float(_))) => Ok(number),
                    ("-", Integer(value)) => Ok(Integer(value.saturating_neg())),
                    ("-", Float(value)) => Ok(Float(-value)),
                    ("~", Integer(value)) => Ok(Integer(!value)),
                    (_, value) => Err(self.error(format!("cannot compute {operator}{value}"))),
                }
            }
            Token::Symbol("(") => {
                self.skip(1);
                let value = self.expression(true)?;
                self.expect(")").map(|()| value)
            }
            Token::Value(Text(_)) => {
                let mut joined = String::new();
                while let Token::Value(Text(piece)) = self.peek(0) {
                    joined += piece;
                    self.skip(1);
                }
                Ok(Text(joined))
            }
            Token::Value(value) => Ok(self.step_over(value)),
            Token::Word("TRUE" | "true") => Ok(self.step_over(Bool(true))),
            Token::Word("FALSE" | "false") => Ok(self.step_over(Bool(false))),
            // rosidl writes these as Python prints them.
            Token::Word("inf") => Ok(self.step_over(Float(f64::INFINITY))),
            Token::Word("nan") => Ok(self.step_over(Float(f64::NAN))),
            Token::Word(_) | Token::Symbol("::") => match self.reference()? {
                Item::Constant(_, value) => Ok(value),
                Item::Enumerator(value) => Ok(Integer(value.into())),
                _ => Err(self.error("this name is not a constant")),
            },
            _ => Err(self.unexpected("a value")),
        }
    }

    fn step_over(&mut self, value: Literal) -> Literal {
        self.skip(1);
        value
    }
}

fn apply(operator: &str, left: &Literal, right: &Literal) -> Option<Literal> {
    if let (&Integer(left), &Integer(right)) = (left, right) {
        let shift = u32::try_from(right).ok().filter(|&bits| bits < 64);
        return match operator {
            "|" => Some(left | right),
            "^" => Some(left ^ right),
            "&" => Some(left & right),
            "<<" => left.checked_mul(1 << shift?),
            ">>" => Some(left >> shift?),
            "+" => left.checked_add(right),
            "-" => left.checked_sub(right),
            "*" => left.checked_mul(right),
            "/" => left.checked_div(right),
            _ => left.checked_rem(right),
        }
        .map(Integer);
    }
    let float = |value: &Literal| match *value {
        Integer(value) => Some(value as f64),
        Float(value) => Some(value),
        _ => None,
    };
    let (left, right) = (float(left)?, float(right)?);
    match operator {
        "+" => Some(Float(left + right)),
        "-" => Some(Float(left - right)),
        "*" => Some(Float(left * right)),
        "/" => Some(Float(left / right)),
        _ => None,
    }
}
