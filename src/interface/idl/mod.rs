//! Reads the data types of OMG IDL 4.2, with the annotations of XTypes 1.3 and the conventions of rosidl.

mod annotations;
mod declarations;
mod expression;
mod lexer;
mod parser;

use super::Catalog;
use super::definition::Place;
use crate::Result;

/// Adds to the catalog what `text` defines.
pub(super) fn parse(catalog: &mut Catalog, text: &str, start: &Place) -> Result<()> {
    parser::Parser::new(catalog, lexer::tokenize(text, start)?, start).file()
}
