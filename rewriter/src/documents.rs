//! The files that have been edited or reported on, each as it was and as it now stands.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use pefacts_frontend::{Draft, Kind, Scanner};
use pefacts_ir::Diagnostic;
use rustc_hash::FxHashSet;

use crate::edit::{Edited, Segment};
use crate::text::{self, Bytes};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// A place in a file as it was before any edit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A file whose contents are to change.
pub struct Change {
    /// Canonical.
    pub path: PathBuf,
    /// What users call it.
    pub name: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

pub(crate) struct Document {
    name: String,
    /// Any byte-order mark, which is no part of the texts.
    mark: &'static [u8],
    /// `\r` if all lines end in just that. The texts have `\n` for it.
    newline: u8,
    original: Vec<u8>,
    line_starts: Vec<usize>,
    pub text: Vec<u8>,
    /// How each round made its text from the last.
    history: Vec<Vec<Segment>>,
}

impl Document {
    /// Where the byte at this offset, or else the code that it replaced, stood at first.
    pub fn place(&self, offset: usize) -> Place {
        let earlier = |offset: usize, segments: &Vec<Segment>| {
            let segment = segments[..segments.partition_point(|it| it.start <= offset)].last();
            segment.map_or(0, |it| it.source + if it.is_copy { offset - it.start } else { 0 })
        };
        let offset = self.history.iter().rev().fold(offset, earlier);
        let line = self.line_starts.partition_point(|&start| start <= offset);
        Place { file: self.name.clone(), line, column: offset - self.line_starts[line - 1] + 1 }
    }

    /// Only rules that feed themselves make a file longer than this.
    pub fn size_limit(&self) -> usize {
        16 * self.original.len() + (1 << 17)
    }

    pub fn update(&mut self, edited: Edited) {
        self.text = edited.text;
        self.history.push(edited.segments);
    }

    /// The text for the compiler to read.
    pub fn draft(&self) -> Vec<u8> {
        without_line_directives(&self.text).unwrap_or_else(|| self.text.clone())
    }
}

fn replacing(text: Vec<u8>, old: u8, new: u8) -> Vec<u8> {
    text.into_iter().map(|byte| if byte == old { new } else { byte }).collect()
}

/// A `#line` makes the compiler say that code is where it is not, so they are blanked. `None` if there is none.
pub(crate) fn without_line_directives(text: &[u8]) -> Option<Vec<u8>> {
    let renumbers = |directive: &[u8]| matches!(text::directive_name(directive), b"line" | [b'0'..=b'9', ..]);
    let line_at = |at: usize| &text[at..memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length)];
    memchr::memchr_iter(b'#', text).find(|&at| renumbers(line_at(at)))?;
    let mut blanked = text.to_vec();
    for token in Scanner::new(text).filter(|it| it.kind == Kind::Directive && renumbers(&text[it.range()])) {
        blanked[token.range()].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    (blanked != text).then_some(blanked)
}

/// The parts of preprocessed text that its line markers give to system headers.
pub(crate) fn system_parts(text: &[u8]) -> Vec<Bytes> {
    let (mut headers, mut parts, mut open) = (FxHashSet::default(), Vec::new(), None);
    for marker in Scanner::new(text).filter(|token| token.kind == Kind::Directive).map(|token| token.range()) {
        let words: Vec<&[u8]> = Scanner::within_line(text, marker.clone()).map(|word| &text[word.range()]).collect();
        let [_, [b'0'..=b'9', ..], file, ref flags @ ..] = words[..] else { continue };
        // 1 enters a file, and 3 alone also marks the expansion of a system header's macro.
        headers.extend(matches!(flags, [b"1", b"3", ..]).then_some(file));
        parts.extend(open.take().map(|start| start..marker.start));
        open = headers.contains(file).then_some(marker.end);
    }
    parts.extend(open.map(|start| start..text.len()));
    parts
}

#[derive(Default)]
pub(crate) struct Documents(BTreeMap<PathBuf, Document>);

impl Documents {
    pub fn text(&self, path: &Path) -> Option<&[u8]> {
        self.0.get(path).map(|document| &document.text[..])
    }

    pub fn open(&mut self, path: &Path, draft: &Draft) -> Result<&mut Document, Diagnostic> {
        use std::collections::btree_map::Entry;
        let vacant = match self.0.entry(path.to_owned()) {
            Entry::Occupied(open) => return Ok(open.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let name = draft.name(path);
        let mut original =
            fs::read(path).map_err(|error| Diagnostic::error(format!("cannot read `{name}`: {error}")))?;
        let mark = if original.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { b"" };
        original.drain(..mark.len());
        let newline = if original.contains(&b'\r') && !original.contains(&b'\n') { b'\r' } else { b'\n' };
        let original = replacing(original, newline, b'\n');
        let (line_starts, text) = (text::line_starts(&original), original.clone());
        Ok(vacant.insert(Document { name, mark, newline, original, line_starts, text, history: Vec::new() }))
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for (path, document) in self.0.iter().filter(|(_, it)| it.text != it.original) {
            (path, &document.text).hash(&mut hasher);
        }
        hasher.finish()
    }

    pub fn into_changes(self) -> Vec<Change> {
        let change = |(path, Document { name, mark, newline, original, text, .. })| Change {
            path,
            name,
            before: [mark, &replacing(original, b'\n', newline)].concat(),
            after: [mark, &replacing(text, b'\n', newline)].concat(),
        };
        self.0.into_iter().filter(|(_, it)| it.text != it.original).map(change).collect()
    }
}
