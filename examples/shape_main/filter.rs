//! The part of DDS's filter language that suits shapes: comparisons, joined by `AND` and `OR`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::str::FromStr;

use crate::Shape;

/// The longer ones come first, since they contain the shorter.
const OPERATORS: [(&str, &[Ordering]); 6] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("<>", &[Less, Greater]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

/// Passes a shape if all the comparisons of one alternative hold.
#[derive(Clone)]
pub struct Filter(Vec<Vec<Comparison>>);

#[derive(Clone)]
struct Comparison(Operands, &'static [Ordering]);

#[derive(Clone)]
enum Operands {
    Color(String),
    Number(fn(&Shape) -> i32, i32),
}

impl Filter {
    pub fn of_color(color: String) -> Self {
        Self(vec![vec![Comparison(Operands::Color(color), &[Equal])]])
    }

    pub fn passes(&self, shape: &Shape) -> bool {
        let holds = |Comparison(operands, accepted): &Comparison| {
            accepted.contains(&match operands {
                Operands::Color(color) => shape.color.cmp(color),
                Operands::Number(member, number) => member(shape).cmp(number),
            })
        };
        self.0.iter().any(|alternative| alternative.iter().all(holds))
    }
}

impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let alternatives = text.split(" OR ").map(|alternative| alternative.split(" AND ").map(comparison).collect());
        alternatives.collect::<Result<_, _>>().map(Self)
    }
}

fn comparison(text: &str) -> Result<Comparison, String> {
    let split = OPERATORS.iter().find_map(|&(sign, accepted)| Some((text.split_once(sign)?, accepted)));
    let ((member, value), accepted) = split.ok_or(format!("{text:?} is not a comparison"))?;
    let value = value.trim();
    let number = || value.parse().map_err(|_| format!("{value:?} is not a whole number"));
    let word = || value.strip_prefix('\'')?.strip_suffix('\'').filter(|word| !word.contains('\''));
    let operands = match member.trim() {
        "color" => Operands::Color(word().ok_or(format!("{value:?} is not one color in single quotes"))?.into()),
        "x" => Operands::Number(|shape| shape.x, number()?),
        "y" => Operands::Number(|shape| shape.y, number()?),
        "shapesize" => Operands::Number(|shape| shape.shapesize, number()?),
        other => return Err(format!("{other:?} is not color, x, y or shapesize")),
    };
    Ok(Comparison(operands, accepted))
}
