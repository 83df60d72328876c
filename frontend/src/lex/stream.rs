//! The preprocessor's output for one unit: tokens with paired brackets, and what its directives said.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::kind::Dialect;
use super::macros::Macros;
use super::{Kind, Lexeme, Scanner, literal};

/// An interned word of one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub(crate) struct Names<'a> {
    symbols: FxHashMap<&'a [u8], Symbol>,
    words: Vec<(&'a [u8], Kind)>,
}

impl<'a> Names<'a> {
    fn intern(&mut self, word: &'a [u8]) -> Symbol {
        *self.symbols.entry(word).or_insert_with(|| {
            self.words.push((word, Kind::Identifier));
            Symbol(self.words.len() as u32 - 1)
        })
    }

    pub fn get(&self, word: &[u8]) -> Option<Symbol> {
        self.symbols.get(word).copied()
    }

    pub fn text(&self, symbol: Symbol) -> &'a [u8] {
        self.words[symbol.index()].0
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.words.len() as u32).map(Symbol)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    /// A word's symbol, or the index of a bracket's partner.
    link: u32,
}

/// The tokens from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: u32,
    pub end: u32,
}

impl Run {
    pub(crate) fn new(start: u32, end: u32) -> Run {
        Run { start, end }
    }

    pub(crate) fn single(position: u32) -> Run {
        Run { start: position, end: position + 1 }
    }

    pub(crate) fn len(self) -> u32 {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn is_empty(self) -> bool {
        self.start >= self.end
    }
}

/// A line of output that holds tokens, and the line of source that the line markers attribute it to.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub first_token: u32,
    pub file: u32,
    pub number: u32,
}

/// A file that a line marker names.
pub(crate) struct MarkedFile {
    pub name: Vec<u8>,
    pub system: bool,
}

/// A `#pragma`: the index of the token after it, and its text.
pub(crate) struct Pragma<'a> {
    pub position: u32,
    pub text: &'a [u8],
}

/// A bracket that does not pair up, or one that is nested too deeply.
#[derive(Clone, Copy)]
pub(crate) enum BracketFault {
    Unclosed(u32),
    Unopened(u32),
    TooDeep(u32),
}

#[derive(Default)]
pub(crate) struct Stream<'a> {
    pub text: &'a [u8],
    /// Ends with one [`Kind::End`].
    tokens: Vec<Token>,
    pub names: Names<'a>,
    pub macros: Macros,
    pub lines: Vec<Line>,
    /// The unit's own file comes first.
    pub files: Vec<MarkedFile>,
    pub pragmas: Vec<Pragma<'a>>,
    pub dialect: Dialect,
    /// If there is one, the brackets' partners mean nothing.
    pub fault: Option<BracketFault>,
}

impl Index<u32> for Stream<'_> {
    type Output = Token;

    fn index(&self, position: u32) -> &Token {
        &self.tokens[position as usize]
    }
}

impl<'a> Stream<'a> {
    pub fn new(text: &'a [u8]) -> Stream<'a> {
        let stream = Stream { text, tokens: Vec::with_capacity(text.len() / 8), ..Stream::default() };
        let mut reader =
            Reader { stream, file: 0, line_offset: 1, file_indices: FxHashMap::default(), open: Vec::new() };
        reader.read();
        reader.stream
    }

    /// The index of the [`Kind::End`] token.
    pub fn end(&self) -> u32 {
        self.tokens.len() as u32 - 1
    }

    pub fn kind(&self, position: u32) -> Kind {
        self.tokens.get(position as usize).map_or(Kind::End, |token| token.kind)
    }

    pub fn spelling(&self, position: u32) -> &'a [u8] {
        &self.text[self[position].start as usize..self[position].end as usize]
    }

    /// The symbol of the word at `position`.
    pub fn symbol(&self, position: u32) -> Symbol {
        Symbol(self[position].link)
    }

    /// The index of the bracket that pairs with the one at `position`.
    pub fn partner(&self, position: u32) -> u32 {
        self[position].link
    }

    /// The tokens between the bracket at `open` and its partner.
    pub fn inside(&self, open: u32) -> Run {
        Run::new(open + 1, self.partner(open))
    }

    /// The index after the token at `position`, or after the whole group that it opens.
    pub fn after(&self, position: u32) -> u32 {
        if self.kind(position).opens() { self.partner(position) + 1 } else { position + 1 }
    }

    /// The tokens of `run` that lie in none of its groups; a group is represented by its opening bracket.
    pub fn outermost(&self, run: Run) -> impl Iterator<Item = u32> + Clone {
        std::iter::successors(Some(run.start), |&position| Some(self.after(position)))
            .take_while(move |&position| position < run.end)
    }

    /// The first outermost token of that kind.
    pub fn find(&self, run: Run, kind: Kind) -> Option<u32> {
        self.outermost(run).find(|&position| self[position].kind == kind)
    }

    /// The parts of `run` between its outermost separators. An empty run has none.
    pub fn separated(&self, run: Run, separator: Kind) -> impl Iterator<Item = Run> {
        let part = move |start| Run::new(start, self.find(Run::new(start, run.end), separator).unwrap_or(run.end));
        let first = (!run.is_empty()).then(|| part(run.start));
        std::iter::successors(first, move |last| (last.end < run.end).then(|| part(last.end + 1)))
    }

    /// The index in `lines` of the line that holds the token at `position`.
    pub fn line_index(&self, position: u32) -> usize {
        self.lines.partition_point(|line| line.first_token <= position).saturating_sub(1)
    }

    /// Whether the token at `position` comes from the same line of source as the one before it.
    pub fn continues_line(&self, position: u32) -> bool {
        let [before, own] = [position - 1, position].map(|at| self.lines[self.line_index(at)]);
        (before.file, before.number) == (own.file, own.number)
    }

    /// The offset in `text` of the line that holds the token at `position`.
    pub fn line_start(&self, position: u32) -> usize {
        memchr::memrchr(b'\n', &self.text[..self[position].start as usize]).map_or(0, |at| at + 1)
    }

    pub fn file_of(&self, position: u32) -> u32 {
        self.lines.get(self.line_index(position)).map_or(0, |line| line.file)
    }

    /// Whether the token stands in the unit's own file, or in a `.c` file that it includes.
    pub fn in_own_file(&self, position: u32) -> bool {
        let file = self.file_of(position);
        file == 0 || self.files[file as usize].name.ends_with(b".c")
    }

    pub fn in_system_header(&self, position: u32) -> bool {
        self.files.get(self.file_of(position) as usize).is_some_and(|file| file.system)
    }

    /// The replacement of a macro that the compiler or the command line defines.
    pub fn predefined(&self, name: &str) -> Option<&'a str> {
        let text = &self.text[self.macros.definition(self.names.get(name.as_bytes())?, 0)?];
        std::str::from_utf8(text).ok().map(str::trim)
    }
}

struct Reader<'a> {
    stream: Stream<'a>,
    file: u32,
    /// What to add to the count of newlines to get the current line of `file`.
    line_offset: u32,
    file_indices: FxHashMap<&'a [u8], u32>,
    open: Vec<u32>,
}

impl<'a> Reader<'a> {
    fn read(&mut self) {
        let mut scanner = Scanner::new(self.stream.text);
        let mut last_line = None;
        while let Some(lexeme) = scanner.next() {
            if lexeme.kind == Kind::Directive {
                self.directive(lexeme, scanner.newlines());
                continue;
            }
            if last_line != Some(scanner.newlines()) {
                if last_line.is_none() {
                    self.choose_dialect();
                }
                last_line = Some(scanner.newlines());
                let number = scanner.newlines().wrapping_add(self.line_offset);
                self.stream.lines.push(Line { first_token: self.position(), file: self.file, number });
            }
            self.token(lexeme);
        }
        if let Some(&open) = self.open.last() {
            self.stream.fault.get_or_insert(BracketFault::Unclosed(open));
        }
        let end = self.stream.text.len() as u32;
        self.stream.tokens.push(Token { kind: Kind::End, start: end, end, link: 0 });
    }

    fn position(&self) -> u32 {
        self.stream.tokens.len() as u32
    }

    fn choose_dialect(&mut self) {
        let version = self.stream.predefined("__STDC_VERSION__").unwrap_or("0");
        let version: u32 = version.trim_end_matches('L').parse().unwrap_or(0);
        let gnu = self.stream.predefined("__STRICT_ANSI__").is_none();
        self.stream.dialect = Dialect { c99: version >= 199901, c23: version > 201710, gnu };
        for (word, kind) in self.stream.dialect.keywords() {
            let symbol = self.stream.names.intern(word.as_bytes());
            self.stream.names.words[symbol.index()].1 = kind;
        }
    }

    fn token(&mut self, lexeme: Lexeme) {
        let position = self.position();
        let mut token = Token { kind: lexeme.kind, start: lexeme.start, end: lexeme.end, link: position };
        if token.kind == Kind::Identifier {
            let symbol = self.stream.names.intern(&self.stream.text[lexeme.range()]);
            (token.kind, token.link) = (self.stream.names.words[symbol.index()].1, symbol.0);
        } else if token.kind.opens() {
            self.open.push(position);
            if self.open.len() > crate::MAX_NESTING {
                self.stream.fault.get_or_insert(BracketFault::TooDeep(position));
            }
        } else if token.kind.closes() {
            match self.open.pop() {
                // Each closing kind directly follows its opening kind.
                Some(open) if self.stream[open].kind as u8 + 1 == token.kind as u8 => {
                    token.link = open;
                    self.stream.tokens[open as usize].link = position;
                }
                Some(open) if self.stream[open].kind != Kind::LeftBrace => {
                    self.stream.fault.get_or_insert(BracketFault::Unclosed(open));
                }
                _ => _ = self.stream.fault.get_or_insert(BracketFault::Unopened(position)),
            }
        }
        self.stream.tokens.push(token);
    }

    fn directive(&mut self, lexeme: Lexeme, newlines: u32) {
        let line = self.stream.text[lexeme.start as usize + 1..lexeme.end as usize].trim_ascii();
        let position = self.position();
        if let Some(rest) = line.strip_prefix(b"define ") {
            let (name, definition) = rest.split_at(memchr::memchr2(b' ', b'(', rest).unwrap_or(rest.len()));
            let name = self.stream.names.intern(name);
            let end = lexeme.start as usize + self.stream.text[lexeme.range()].trim_ascii_end().len();
            self.stream.macros.record(name, position, Some(end - definition.len()..end));
        } else if let Some(name) = line.strip_prefix(b"undef ") {
            let name = self.stream.names.intern(name);
            self.stream.macros.record(name, position, None);
        } else if let Some(text) = line.strip_prefix(b"pragma") {
            self.stream.pragmas.push(Pragma { position, text: text.trim_ascii() });
        } else {
            self.line_marker(line.strip_prefix(b"line").unwrap_or(line).trim_ascii(), newlines);
        }
    }

    /// Reads `NUMBER "FILE" FLAGS`, where flag 3 marks a system header.
    fn line_marker(&mut self, marker: &'a [u8], newlines: u32) {
        let (digits, rest) = marker.split_at(marker.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let Some(number) = std::str::from_utf8(digits).ok().and_then(|digits| digits.parse::<u32>().ok()) else {
            return;
        };
        self.line_offset = number.wrapping_sub(newlines + 1);
        let Some(quoted) = rest.trim_ascii().strip_prefix(b"\"") else { return };
        let Some(close) = memchr::memrchr(b'"', quoted) else { return };
        let files = &mut self.stream.files;
        self.file = *self.file_indices.entry(&quoted[..close]).or_insert_with(|| {
            files.push(MarkedFile {
                name: literal::unescape(&quoted[..close]),
                system: quoted[close..].contains(&b'3'),
            });
            files.len() as u32 - 1
        });
    }
}
