//! The relations that describe a C program, in memory and as TSV.
//!
//! [`schema`] declares each relation once. Its Rust rows, its TSV form, its entry in `schema.json`, the checks on a
//! loaded folder and the reference page all come from that declaration.

mod column;
mod extract;
pub mod folder;
mod lookup;
mod place;
mod reference;
mod relation;
pub mod schema;

pub use column::{Column, ColumnType, Text};
pub use extract::{describe_library, extract};
pub use lookup::{Grouped, Lookup};
pub use pefacts_ir::{Diagnostic, Name, Position, Span, libc};
pub use place::{Distance, Place, Step};
pub use reference::reference;
pub use relation::{ColumnInfo, Relation, RelationInfo, Row, Sheet, Tables};
pub use schema::*;
