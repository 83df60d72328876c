//! The functions of a program as they were written, cut into statements without a preprocessor or a parser.
//!
//! Each file is read once, macros stay as they are used, and the branches of `#if` all count. So this also works on
//! code that does not compile here.

mod files;
mod outline;
mod tokens;

use pefacts_ir::{Diagnostic, Position, SourceFile};
use rayon::prelude::*;

use crate::Options;

/// A function, or a statement of one.
pub struct Statement {
    /// 0 for a function. Statements follow the one that holds them, one level deeper.
    pub depth: u32,
    pub start: Position,
    /// The end of all that it holds.
    pub end: Position,
    /// An index into the file's wordings.
    pub wording: u32,
}

/// The tokens of a statement, less those of the statements that it holds and the braces around them.
#[derive(Default)]
pub struct Wording {
    /// One space parts the tokens. A long initializer is one token that holds a hash of it.
    pub text: Vec<u8>,
    /// A letter for each token: `n`ame, `t`ype keyword, `d`igits, `q`uoted, long `i`nitializer, or `.` for the rest.
    pub roles: Vec<u8>,
}

pub struct File {
    pub source: SourceFile,
    pub statements: Vec<Statement>,
    /// No two are the same.
    pub wordings: Vec<Wording>,
}

/// The inputs and the project's headers that they include, in the order of their paths, and warnings about them.
pub fn read(options: &Options) -> Result<(Vec<File>, Vec<Diagnostic>), Diagnostic> {
    let (originals, warnings) = files::find(options)?;
    let files = originals.into_par_iter().map(|original| {
        let (statements, wordings) = outline::outline(&original);
        File { source: original.source_file(false), statements, wordings }
    });
    Ok((files.collect(), warnings))
}
