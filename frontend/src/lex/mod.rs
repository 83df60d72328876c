//! From bytes to tokens, for original source text and for the preprocessor's output alike.

pub(crate) mod kind;
pub(crate) mod literal;
pub(crate) mod macros;
mod scanner;
pub(crate) mod stream;

pub(crate) use kind::Dialect;
pub use kind::Kind;
pub use scanner::{Lexeme, Scanner};
