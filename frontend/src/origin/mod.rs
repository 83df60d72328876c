//! Where each token of the preprocessor's output was written.
//!
//! Compilers report only a line for each token. To get columns, and to tell a macro's arguments from its body, we
//! walk the original tokens beside the output and replay each macro use. Where the two disagree, as after `#line`,
//! the rest of that line is matched up by spelling alone.

mod exact;
mod expand;
mod sources;

use std::sync::{Arc, OnceLock};

pub use exact::{Exact, Quoted};
use expand::{Cursor, Expander, Input, Piece};
use pefacts_ir::{FileId, Position, Span};
use smallvec::SmallVec;
pub(crate) use sources::{Original, Sources, Written};

use crate::input::Job;
use crate::lex::Kind;
use crate::lex::stream::{Line, Run, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    File,
    MacroArgument,
    /// Made by a macro, whose whole use is the token's span.
    MacroBody,
    /// The original line does not explain the token; only the line of its span is reliable.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub span: Span,
    pub provenance: Provenance,
    /// The innermost macro argument in which the span was written.
    argument: Option<u32>,
}

#[derive(Clone, Copy)]
struct Argument {
    parent: Option<u32>,
    macro_use: Span,
}

/// The original files of one unit, by the index of their line marker, opened on first use.
pub(crate) struct Files<'a> {
    pub job: &'a Job,
    pub sources: &'a Sources,
    pub opened: Vec<OnceLock<Arc<Original>>>,
}

impl<'a> Files<'a> {
    /// `pseudo` gives those files that exist only in memory.
    pub fn new(
        stream: &Stream,
        job: &'a Job,
        sources: &'a Sources,
        pseudo: impl Fn(&[u8]) -> Option<Original>,
    ) -> Self {
        let opened =
            stream.files.iter().map(|file| pseudo(&file.name).map_or_else(OnceLock::new, |it| Arc::new(it).into()));
        Files { job, sources, opened: opened.collect() }
    }

    fn get(&self, stream: &Stream, file: u32) -> &Original {
        self.opened[file as usize].get_or_init(|| {
            let found = self.sources.open(self.job, &stream.files[file as usize].name);
            found.unwrap_or_else(|| Arc::new(Original::reconstruct(stream, file)))
        })
    }
}

const PAGE: usize = 1024;

/// The origins of those tokens of a unit that were asked for. Their spans name files by the index of the line marker.
pub struct Origins {
    /// For each token, one more than its index in `origins`, or zero. Pages are made when they are first written.
    indices: Vec<Option<Box<[u32; PAGE]>>>,
    origins: Vec<Origin>,
    /// A macro may use an argument many times; each copy has its own entry here.
    copies: Vec<Argument>,
}

impl Origins {
    pub fn of(&self, token: u32) -> Option<&Origin> {
        let page = self.indices.get(token as usize / PAGE)?.as_ref()?;
        self.origins.get((page[token as usize % PAGE] as usize).checked_sub(1)?)
    }

    /// The least source text that holds these tokens and cuts through no macro use.
    pub fn span(&self, run: Run) -> Span {
        let (Some(&(mut first)), Some(&(mut last))) = (self.of(run.start), self.of(run.end.max(run.start + 1) - 1))
        else {
            return Span::NONE;
        };
        while first.argument != last.argument {
            // A copy is numbered after the one that encloses it.
            let inner = if first.argument > last.argument { &mut first } else { &mut last };
            let copy = self.copies[inner.argument.unwrap_or_default() as usize];
            (inner.span, inner.argument) = (copy.macro_use, copy.parent);
        }
        if first.span.file != last.span.file {
            return first.span;
        }
        Span { start: first.span.start.min(last.span.start), end: first.span.end.max(last.span.end), ..first.span }
    }
}

pub(crate) struct Aligner<'a> {
    pub origins: Origins,
    stream: &'a Stream<'a>,
    files: &'a Files<'a>,
    expander: Expander<'a>,
    input: Input<'a>,
    /// The line of output that `input` stands before.
    next_line: usize,
    /// The arguments that hold the last token, outermost first, each with its copy.
    open_copies: Vec<(u32, u32)>,
}

impl<'a> Aligner<'a> {
    pub fn new(stream: &'a Stream<'a>, files: &'a Files<'a>) -> Self {
        let origins =
            Origins { indices: vec![None; stream.end() as usize / PAGE + 1], origins: Vec::new(), copies: Vec::new() };
        let expander = Expander::new(stream);
        Aligner {
            origins,
            stream,
            files,
            expander,
            input: Input::default(),
            next_line: usize::MAX,
            open_copies: Vec::new(),
        }
    }

    /// What `#` and `##` have used in the lines that were aligned.
    pub fn take_quoted(&mut self) -> Vec<Quoted> {
        std::mem::take(&mut self.expander.quoted)
    }

    /// The span of tokens that need not have been aligned.
    pub fn span(&mut self, run: Run) -> Span {
        for position in [run.start, run.end.saturating_sub(1).max(run.start)] {
            if self.origins.of(position).is_none() {
                self.align(Run::single(position));
            }
        }
        self.origins.span(run)
    }

    /// Finds the origins of these tokens.
    pub fn align(&mut self, run: Run) {
        let lines = &self.stream.lines;
        let mut index = self.stream.line_index(run.start);
        // GCC breaks a line wherever a macro from a system header begins or ends.
        let continues =
            |index: usize| (lines[index - 1].file, lines[index - 1].number) == (lines[index].file, lines[index].number);
        while index > 0 && continues(index) && self.origins.of(lines[index - 1].first_token).is_none() {
            index -= 1;
        }
        while let Some(&line) = lines.get(index).filter(|line| line.first_token < run.end) {
            if self.origins.of(line.first_token).is_none() {
                let end = lines.get(index + 1).map_or(self.stream.end(), |next| next.first_token);
                self.align_line(line, end, index == self.next_line);
                self.next_line = index + 1;
            }
            index += 1;
        }
    }

    fn align_line(&mut self, line: Line, end: u32, follows_last: bool) {
        let is_same_file = self.input.cursor.is_some_and(|cursor| cursor.file == line.file);
        let is_in_macro = self.input.is_in_macro();
        let mut first = if follows_last && is_same_file { self.predict(line.first_token) } else { None };
        if !first.is_some_and(|origin| is_in_macro || self.touches(&origin, line.number)) {
            self.seek(line);
            first = self.predict(line.first_token);
        }
        let mut predicted = first;
        for position in line.first_token..end {
            let Some(origin) = predicted else { return self.match_by_spelling(line, Run::new(position, end)) };
            self.record(position, origin);
            predicted = if position + 1 < end { self.predict(position + 1) } else { None };
        }
    }

    /// Whether the outermost macro use around `origin`, or else the token itself, lies partly on that line.
    fn touches(&self, origin: &Origin, line: u32) -> bool {
        let arguments = &self.expander.arguments;
        let enclosing = std::iter::successors(origin.argument, |&argument| arguments[argument as usize].parent);
        let span = enclosing.last().map_or(origin.span, |outermost| arguments[outermost as usize].macro_use);
        (span.start.line..=span.end.line).contains(&line)
    }

    fn seek(&mut self, line: Line) -> Cursor<'a> {
        let original = self.files.get(self.stream, line.file);
        self.expander.reset(&mut self.input);
        *self.input.cursor.insert(Cursor { file: line.file, original, rest: original.tokens_from(line.number) })
    }

    /// The origin of the next token of the input, if that is the token at `position`.
    fn predict(&mut self, position: u32) -> Option<Origin> {
        let (stream, is_idle) = (self.stream, self.input.is_idle());
        let (kind, text) = (stream.kind(position), stream.spelling(position));
        let cursor = self.input.cursor.as_mut()?;
        if is_idle
            && let Some((&token, rest)) = cursor.rest.split_first()
            && cursor.text(token) == text
            && !(kind.is_word() && stream.macros.definition(stream.symbol(position), position).is_some())
        {
            cursor.rest = rest;
            return Some(cursor.origin(token));
        }
        self.expander.position = position;
        let Piece { kind: expected, text: spelled, origin, .. } = self.expander.next(&mut self.input)?;
        let same_kind = expected == kind || expected == Kind::Identifier && kind.is_word();
        // What `#`, `##` and universal character names spell is not worth working out.
        if *spelled == *text || same_kind && (origin.provenance == Provenance::MacroBody || !spelled.is_ascii()) {
            return Some(origin);
        }
        let is_builtin_macro = spelled.starts_with(b"__") && matches!(kind, Kind::Number | Kind::String);
        is_builtin_macro.then_some(Origin { provenance: Provenance::MacroBody, ..origin })
    }

    fn match_by_spelling(&mut self, line: Line, run: Run) {
        const MOST_SKIPPED: usize = 64;
        let mut cursor = self.seek(line);
        self.input.cursor = None;
        if run.start > line.first_token
            && let Some(last) = self.origins.of(run.start - 1)
        {
            cursor.rest = &cursor.rest
                [cursor.rest.partition_point(|&token| cursor.origin(token).span.start <= last.span.start)..];
        }
        let line_start = self.stream.line_start(line.first_token) as u32;
        for position in run.start..run.end {
            let ahead = cursor.rest.iter().take(MOST_SKIPPED).take_while(|token| token.line == line.number);
            let found = ahead.clone().position(|&token| cursor.text(token) == self.stream.spelling(position));
            let span = match ahead.clone().nth(found.unwrap_or(0)) {
                Some(&token) => cursor.origin(token).span,
                None => {
                    let place = |offset: u32| Position { line: line.number.max(1), column: offset - line_start + 1 };
                    let token = self.stream[position];
                    Span { file: FileId::from_u32(line.file), start: place(token.start), end: place(token.end) }
                }
            };
            cursor.rest = &cursor.rest[found.map_or(0, |skipped| skipped + 1)..];
            self.record(position, Origin { span, provenance: Provenance::Unknown, argument: None });
        }
    }

    /// Replaces the argument as written by the copy of it that this token lies in.
    fn record(&mut self, position: u32, mut origin: Origin) {
        let arguments = &self.expander.arguments;
        let enclosing: SmallVec<[u32; 4]> =
            std::iter::successors(origin.argument, |&argument| arguments[argument as usize].parent).collect();
        let still_open =
            self.open_copies.iter().zip(enclosing.iter().rev()).take_while(|((open, _), new)| open == *new).count();
        self.open_copies.truncate(still_open);
        for &argument in enclosing.iter().rev().skip(still_open) {
            let parent = self.open_copies.last().map(|&(_, copy)| copy);
            self.open_copies.push((argument, self.origins.copies.len() as u32));
            self.origins.copies.push(Argument { parent, ..arguments[argument as usize] });
        }
        origin.argument = self.open_copies.last().map(|&(_, copy)| copy);
        self.origins.origins.push(origin);
        let page = self.origins.indices[position as usize / PAGE].get_or_insert_with(|| Box::new([0; PAGE]));
        page[position as usize % PAGE] = self.origins.origins.len() as u32;
    }
}
