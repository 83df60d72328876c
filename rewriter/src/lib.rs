//! Rewrites C where it was written: matches on the typed tree, and edits the original bytes.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax`, `code` | A declaration as nested runs of tokens, each with its type and the text that stands for it |
//! | `effects`, `jumps`, `knowledge` | What code may do, by its tree and by the analyses |
//! | `rules`, `passes` | What to change. Each makes proposals for one unit |
//! | `proposal`, `edit` | The proposals on which all units agree, applied to the text |
//! | `session` | Rounds of reading and editing, until nothing changes |
//!
//! Nothing here writes to the user's files.

mod code;
mod diff;
mod documents;
mod edit;
mod effects;
mod jumps;
mod knowledge;
mod passes;
mod proposal;
mod rules;
mod session;
mod syntax;
mod text;
mod unit;

pub use documents::{Change, Place};
pub use knowledge::{Analyses, expose_unused_functions};
pub use passes::Pass;
pub use rules::Rules;
pub use session::{Event, Outcome, Request, Task, rewrite};
