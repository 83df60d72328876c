//! The source as it was written, and the code that it repeats.

use super::program::*;
use crate::column::{choices, ids};
use crate::relation::relations;
use crate::{Name, Relation, Tables, Text};

ids! {
    StatementId in statements;
    WordingId in wordings;
    CloneClassId in clone_classes;
    CloneMemberId in clone_members;
    CloneGenericId in clone_generics;
}

choices! {
    pub enum CloneType {
        /// The same tokens; only layout, comments, optional braces and a function's own name may differ.
        Exact = "1",
        /// The same statements, with other names, types or literals.
        Renamed = "2",
        /// Statements were added, removed, changed or moved.
        Edited = "3",
    }

    pub enum FragmentKind {
        Function = "function",
        /// One statement with all that it holds, such as a loop.
        Block = "block",
        /// Statements that follow each other in one block.
        Run = "run",
    }

    pub enum CloneParameterKind {
        /// A literal, or a name in capitals.
        Constant = "constant",
        Callee = "callee",
    }
}

relations! {
    /// Statements. `extract` writes these beside the facts, and clone detection starts from them. They describe the
    /// source before preprocessing, so they include code that `#if` leaves out.
    pub struct Statements {
        /// A function, or a statement of one. They are numbered in source order.
        statements: StatementRow by StatementId {
            id: StatementId,
            /// 0 for a function. A statement belongs to the last row before it that is less deep.
            depth: u32,
            wording: WordingId,
            file: FileId,
            line: u32,
            column: u32,
            /// Of all that it holds.
            end_line: u32,
            end_column: u32,
        }

        /// The tokens of a statement, less those of the statements that it holds and the braces around them.
        wordings: WordingRow by WordingId {
            id: WordingId,
            /// A letter for each token: `n` a name, `t` a type's keyword, `d` a number, `q` a quoted literal, `i` a
            /// long initializer, `.` any other.
            roles: Name,
            /// One space parts the tokens. A long initializer is one token that holds a hash of it.
            text: Text,
        }
    }
}

relations! {
    /// Clones. `analyze --clones` writes these.
    pub struct Clones {
        /// Two fragments of which one is a copy of the other, and which lie in no larger such pair.
        clone_pairs: ClonePairRow {
            file_a: Name,
            /// A line.
            start_a: u32,
            /// The last line.
            end_a: u32,
            file_b: Name,
            /// A line.
            start_b: u32,
            /// The last line.
            end_b: u32,
            ty: CloneType,
            /// In percent. It is 100 for types 1 and 2, and only for them.
            similarity: u32,
            class: CloneClassId,
            member_a: CloneMemberId,
            member_b: CloneMemberId,
        }

        /// Fragments that pairs connect. Those that repeat the most tokens come first.
        clone_classes: CloneClassRow by CloneClassId {
            id: CloneClassId,
            /// The highest of its pairs.
            ty: CloneType,
            /// The lowest of its pairs.
            similarity: u32,
            /// How many it has.
            members: u32,
            /// The tokens of all members but the largest.
            repeated_tokens: u32,
            /// Whether `clone_pairs` has only a few pairs for each member, because the class is large.
            is_abridged: bool,
        }

        /// A fragment in a class. Those of one class are numbered together.
        clone_members: CloneMemberRow by CloneMemberId {
            id: CloneMemberId,
            class: CloneClassId,
            kind: FragmentKind,
            /// The function that it is, or lies in.
            function: Name,
            file: FileId,
            line: u32,
            column: u32,
            end_line: u32,
            end_column: u32,
            /// How many it has, not counting the braces of blocks.
            tokens: u32,
            first_statement: StatementId,
            last_statement: StatementId,
        }

        /// A generic function of which some members of a class are specializations.
        clone_generics: CloneGenericRow by CloneGenericId {
            id: CloneGenericId,
            class: CloneClassId,
            /// The member whose text, with the parameters in their holes, is the generic function.
            model: CloneMemberId,
        }

        /// A token of a generic function's model that a parameter replaces.
        clone_holes: CloneHoleRow {
            generic: CloneGenericId,
            statement: StatementId,
            /// Its index in the statement's wording.
            token: u32,
            /// They count from 0.
            parameter: u32,
            kind: CloneParameterKind,
        }

        /// The value that a parameter of a generic function has in a member.
        clone_arguments: CloneArgumentRow {
            generic: CloneGenericId,
            member: CloneMemberId,
            parameter: u32,
            value: Text,
        }
    }
}

/// The two relations of the [`Facts`] that hold the source text, which clone detection needs without the others.
#[derive(Default)]
pub struct SourceText {
    pub files: Vec<FileRow>,
    pub source_lines: Vec<SourceLineRow>,
}

impl Tables for SourceText {
    fn description(&self) -> &'static str {
        Facts::default().description()
    }

    fn relations(&self) -> Vec<&dyn Relation> {
        vec![&self.files, &self.source_lines]
    }

    fn relations_mut(&mut self) -> Vec<&mut dyn Relation> {
        vec![&mut self.files, &mut self.source_lines]
    }

    fn append(&mut self, other: &mut Self) {
        self.files.append(&mut other.files);
        self.source_lines.append(&mut other.source_lines);
    }
}

impl WordingRow {
    /// Each token with the letter of its role.
    pub fn tokens(&self) -> impl Iterator<Item = (u8, &[u8])> {
        let mut rest = &self.text.0[..];
        self.roles.bytes().map(move |role| {
            let quoted = if role == b'q' { quoted_length(rest) } else { 0 };
            let length = quoted + rest[quoted..].iter().take_while(|&&byte| byte != b' ').count();
            let token = &rest[..length];
            rest = rest.get(length + 1..).unwrap_or_default();
            (role, token)
        })
    }
}

/// The length of the literal that `text` starts with, which may hold spaces.
fn quoted_length(text: &[u8]) -> usize {
    let open = memchr::memchr2(b'"', b'\'', text).unwrap_or(text.len());
    let mut position = open + 1;
    while position < text.len() && text[position] != text[open] {
        position += if text[position] == b'\\' { 2 } else { 1 };
    }
    text.len().min(position + 1)
}
