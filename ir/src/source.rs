//! Positions in the files as the user wrote them, before preprocessing.

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

crate::entity!(
    /// A source file or header.
    pub FileId, "file"
);

/// Lines and columns count from 1. A column counts bytes, after any byte-order mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// A range of one file; `end` is just past its last byte. What a macro's body produced has the range of the macro's
/// use, and what came from a macro's argument has that argument's own range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: FileId,
    pub start: Position,
    pub end: Position,
}

impl Span {
    /// The span of code that no source text stands for.
    pub const NONE: Span = {
        let nowhere = Position { line: 0, column: 0 };
        Span { file: FileId(0), start: nowhere, end: nowhere }
    };

    pub fn is_none(self) -> bool {
        self.start.line == 0
    }
}

impl Default for Span {
    fn default() -> Span {
        Span::NONE
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceFile {
    /// As the user named it, or relative to the compilation database, or absolute.
    pub path: String,
    pub is_system_header: bool,
    /// The original bytes less any byte-order mark. Empty if the file could not be read or nothing refers to it.
    pub text: Vec<u8>,
}

impl SourceFile {
    /// The lines without their line ends.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split_inclusive(|&byte| byte == b'\n').map(|line| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            line.strip_suffix(b"\r").unwrap_or(line)
        })
    }
}

pub type SourceMap = PrimaryMap<FileId, SourceFile>;
