//! From tokens to lang-c's trees.
//!
//! A unit is cut into declarations, and those into *phrases*: a declaration, a type name or one bracket level of an
//! expression. Each phrase is respelled in the C that lang-c reads correctly, and parsed when the type checker
//! reaches it, at which point it is known which names are types.

mod extent;
mod phrase;
mod respell;
mod split;

pub(crate) use extent::{DeclarationExtent, Grammar, TagHead};
pub(crate) use phrase::{Phrase, SyntaxError};
pub(crate) use respell::Category;
pub(crate) use split::{Item, Items};
