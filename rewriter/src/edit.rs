//! Changes to a text, and how they are applied, one within another, with the brackets that each place needs.

use crate::syntax::Level;
use crate::text::{self, Bytes};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Text(Vec<u8>),
    /// Original text that stays as it is.
    Kept(Bytes),
    /// Original code, to which other edits apply.
    Capture {
        bytes: Bytes,
        level: Level,
        needs: Level,
    },
    /// What follows must start a line, after this line end and indentation if it does not.
    Break(Vec<u8>),
}

#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub bytes: Bytes,
    pub pieces: Vec<Piece>,
    /// None if it is that of its one capture.
    pub level: Option<Level>,
    pub needs: Level,
}

impl Edit {
    pub fn changes_no_token(&self, original: &[u8]) -> bool {
        let mut writer = Writer::new(original, &[], usize::MAX);
        writer.pieces(self, 0, self.needs);
        text::spellings(&writer.result.text).eq(text::spellings(&original[self.bytes.clone()]))
    }
}

/// From `start` on, the new text is a copy of the old from `source` on, or else replaces what stood there.
pub(crate) struct Segment {
    pub start: usize,
    pub source: usize,
    pub is_copy: bool,
}

#[derive(Default)]
pub(crate) struct Edited {
    pub text: Vec<u8>,
    pub segments: Vec<Segment>,
    /// What each edit became. One that overlaps another, other than within a capture, is not applied.
    pub results: Vec<Option<Bytes>>,
}

/// `edits` are in the order of their starts, outer ones first. Gives up once the result is longer than `limit`.
pub(crate) fn apply(original: &[u8], edits: &[&Edit], limit: usize) -> Edited {
    let mut writer = Writer::new(original, edits, limit);
    writer.code(0..original.len(), 0);
    writer.result
}

struct Writer<'a> {
    original: &'a [u8],
    edits: &'a [&'a Edit],
    limit: usize,
    result: Edited,
    pending_break: Option<&'a [u8]>,
}

impl<'a> Writer<'a> {
    fn new(original: &'a [u8], edits: &'a [&'a Edit], limit: usize) -> Self {
        let result = Edited { results: vec![None; edits.len()], ..Edited::default() };
        Writer { original, edits, limit, result, pending_break: None }
    }

    fn write(&mut self, bytes: &[u8], source: usize, is_copy: bool) {
        let (Edited { text, segments, .. }, Some(&first)) = (&mut self.result, bytes.first()) else { return };
        let continues = segments.last().is_some_and(|it| it.is_copy && it.source + text.len() - it.start == source);
        match self.pending_break.take() {
            Some(line_end) if !matches!(first, b'\r' | b'\n') => text.extend_from_slice(line_end),
            _ if is_copy && continues || text.ends_with(b"*/") => {}
            _ => text.extend(text.last().is_some_and(|&last| text::would_fuse(last, first)).then_some(b' ')),
        }
        segments.push(Segment { start: text.len(), source, is_copy });
        text.extend_from_slice(bytes);
    }

    fn copy(&mut self, bytes: Bytes) {
        self.write(&self.original[bytes.clone()], bytes.start, true);
    }

    /// The first edit from `first` on that lies within these bytes.
    fn next_within(&self, bytes: &Bytes, first: usize) -> Option<usize> {
        let first = first.max(self.edits.partition_point(|edit| edit.bytes.start < bytes.start));
        let starting_within = (first..self.edits.len()).take_while(|&index| self.edits[index].bytes.start < bytes.end);
        starting_within.into_iter().find(|&index| self.edits[index].bytes.end <= bytes.end)
    }

    fn code(&mut self, mut bytes: Bytes, first_edit: usize) {
        while let Some(index) = self.next_within(&bytes, first_edit) {
            self.copy(bytes.start..self.edits[index].bytes.start);
            self.edit(index, self.edits[index].needs);
            bytes.start = self.edits[index].bytes.end;
        }
        self.copy(bytes);
    }

    fn edit(&mut self, index: usize, needs: Level) {
        let start = self.result.text.len();
        if start <= self.limit {
            self.pieces(self.edits[index], index + 1, needs);
        }
        self.result.results[index].get_or_insert(start..self.result.text.len());
    }

    fn pieces(&mut self, edit: &'a Edit, first_inner: usize, outer_needs: Level) {
        self.bracketed(edit.level.unwrap_or(outer_needs), outer_needs, edit.bytes.start, |this| {
            for piece in &edit.pieces {
                match piece {
                    Piece::Text(text) => this.write(text, edit.bytes.start, false),
                    Piece::Kept(bytes) => this.copy(bytes.clone()),
                    Piece::Break(line_end) => this.pending_break = Some(line_end),
                    Piece::Capture { bytes, level, needs } => {
                        let needs = if edit.level.is_some() { *needs } else { outer_needs };
                        match this.next_within(bytes, first_inner).filter(|&inner| this.edits[inner].bytes == *bytes) {
                            Some(inner) => this.edit(inner, needs),
                            None => {
                                this.bracketed(*level, needs, bytes.start, |it| it.code(bytes.clone(), first_inner))
                            }
                        }
                    }
                }
            }
        });
    }

    fn bracketed(&mut self, level: Level, needs: Level, source: usize, inside: impl FnOnce(&mut Self)) {
        let (open, close) = match needs {
            _ if level >= needs => ("", ""),
            Level::Statements | Level::OpenStatement | Level::Statement => ("{ ", " }"),
            _ => ("(", ")"),
        };
        self.write(open.as_bytes(), source, false);
        inside(self);
        self.write(close.as_bytes(), source, false);
    }
}
