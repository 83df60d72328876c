//! Finds the functions among a file's tokens and cuts them into statements, by brackets and keywords alone.

use std::hash::Hasher;
use std::io::Write;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use super::tokens::Tokens;
use super::{Statement, Wording};
use crate::MAX_NESTING;
use crate::lex::Kind;
use crate::origin::Original;

/// An initializer of more tokens than this is a table, and stands as one token.
const LONGEST_INITIALIZER: usize = 16;

pub(super) fn outline(original: &Original) -> (Vec<Statement>, Vec<Wording>) {
    let mut outline = Outline {
        original,
        tokens: Tokens::new(original),
        statements: Vec::new(),
        known: FxHashMap::default(),
        current: Wording::default(),
    };
    outline.file();
    let mut wordings: Vec<_> = outline.known.into_iter().collect();
    wordings.sort_unstable_by_key(|&(_, (index, _))| index);
    (outline.statements, wordings.into_iter().map(|(text, (_, roles))| Wording { text, roles }).collect())
}

struct Outline<'a> {
    original: &'a Original,
    tokens: Tokens,
    statements: Vec<Statement>,
    /// The index and roles of each wording, by its text.
    known: FxHashMap<Vec<u8>, (u32, Vec<u8>)>,
    current: Wording,
}

impl Outline<'_> {
    fn kind(&self, position: usize) -> Kind {
        self.tokens.written.get(position).map_or(Kind::End, |token| token.lexeme.kind)
    }

    fn spelling(&self, position: usize) -> &[u8] {
        &self.original.text[self.tokens.written[position].lexeme.range()]
    }

    /// The position after a token, or after the whole group that it opens.
    fn after(&self, position: usize) -> usize {
        self.tokens.closers[position] as usize + 1
    }

    fn file(&mut self) {
        let (mut start, mut position) = (0, 0);
        // Where the head began that declarations of old-style parameters may be following.
        let mut old_style_start = None;
        let mut last_call_end = 0;
        let mut is_initializer = false;
        while position < self.tokens.written.len() {
            let mut next = self.after(position);
            let mut ends_declaration = false;
            match self.kind(position) {
                Kind::Semicolon | Kind::RightBrace => ends_declaration = true,
                Kind::Assign => is_initializer = true,
                Kind::LeftParen if self.kind(next).is_word() && !is_initializer => {
                    if self.holds_only_names(position) {
                        old_style_start = Some(start);
                    }
                    // Uses of macros need no semicolon. Only the last can be a part of the function that follows.
                    match self.tokens.written[next].line - self.tokens.written[next - 1].line {
                        0 => {}
                        1 => start = start.max(std::mem::replace(&mut last_call_end, next)),
                        _ => start = next,
                    }
                }
                Kind::LeftBrace if position > 0 && self.kind(position - 1) == Kind::String => {
                    // `extern "C" {`
                    (next, ends_declaration) = (position + 1, true);
                }
                Kind::LeftBrace if !is_initializer => {
                    let head = match old_style_start.take() {
                        old if position == start => old,
                        _ => self.is_function_head(start..position).then_some(start),
                    };
                    if let Some(head) = head {
                        (next, ends_declaration) = (self.function(head, position), true);
                    }
                }
                _ => {}
            }
            if ends_declaration {
                (start, is_initializer) = (next, false);
            }
            position = next;
        }
    }

    fn holds_only_names(&self, open: usize) -> bool {
        let inside = open + 1..self.after(open) - 1;
        !inside.is_empty()
            && inside.zip([Kind::Identifier, Kind::Comma].iter().cycle()).all(|(at, &it)| self.kind(at) == it)
    }

    /// Whether it ends with parameters and perhaps words, and is not `struct ALIGNED(8) name`.
    fn is_function_head(&self, mut head: Range<usize>) -> bool {
        let Some(close) = head.clone().rfind(|&at| self.kind(at) != Kind::Identifier) else { return false };
        self.kind(close) == Kind::RightParen
            && head
                .rfind(|&at| self.after(at) == close + 1 && at < close)
                .is_some_and(|open| open < 2 || !self.kind(open - 2).is_tag())
    }

    /// Returns the position after it.
    fn function(&mut self, start: usize, brace: usize) -> usize {
        let mut end = self.after(brace);
        if end == brace + 1 {
            // The braces do not balance. Most styles close a function, and nothing else, in the first column.
            let closes = |&at: &usize| {
                self.kind(at) == Kind::RightBrace && self.original.extent(self.tokens.written[at]).0.column == 1
            };
            end = (brace..self.tokens.written.len()).find(closes).map_or(self.tokens.written.len(), |at| at + 1);
        }
        let function = self.push(start..brace, 0);
        self.block(brace + 1..end, 1);
        self.extend(function, end);
        end
    }

    fn block(&mut self, inside: Range<usize>, depth: u32) {
        // A `case` holds the statements up to the next.
        let mut case = None;
        let mut position = inside.start;
        while position < inside.end {
            let labels_end = self.case_labels_end(position..inside.end);
            if labels_end > position {
                case = Some(self.push(position..labels_end, depth));
                position = labels_end;
            } else if self.kind(position).closes() {
                position += 1;
            } else {
                position = self.statement(position..inside.end, depth + u32::from(case.is_some()));
                if let Some(case) = case {
                    self.extend(case, position);
                }
            }
        }
    }

    fn case_labels_end(&self, rest: Range<usize>) -> usize {
        let mut end = rest.start;
        while end < rest.end && matches!(self.kind(end), Kind::Case | Kind::Default) {
            let stop = (end..rest.end).find(|&at| matches!(self.kind(at), Kind::Colon | Kind::Semicolon));
            end = stop.map_or(rest.end, |at| at + 1);
        }
        end
    }

    /// Adds the first statement of `rest`, and returns the position after it. An `else`, and the `while` of a `do`,
    /// stand beside the statement that they continue.
    fn statement(&mut self, rest: Range<usize>, depth: u32) -> usize {
        if depth as usize >= MAX_NESTING {
            self.push(rest.clone(), depth);
            return rest.end;
        }
        let mut start = rest.start;
        loop {
            let end = self.clause(start..rest.end, depth);
            let has_if =
                self.kind(start) == Kind::If || (self.kind(start), self.kind(start + 1)) == (Kind::Else, Kind::If);
            let continues = match self.kind(end) {
                Kind::Else => has_if,
                Kind::While => self.kind(start) == Kind::Do,
                _ => false,
            };
            if !continues || end >= rest.end {
                return end;
            }
            start = end;
        }
    }

    fn clause(&mut self, rest: Range<usize>, depth: u32) -> usize {
        let start = rest.start;
        let keyword = start + usize::from((self.kind(start), self.kind(start + 1)) == (Kind::Else, Kind::If));
        let (head_end, has_body) = match (self.kind(keyword), self.kind(keyword + 1)) {
            (Kind::Semicolon, _) => return start + 1,
            (Kind::If | Kind::While | Kind::For | Kind::Switch, Kind::LeftParen) => (self.after(keyword + 1), true),
            (Kind::Else | Kind::Do | Kind::LeftBrace, _) => (start + 1, true),
            (Kind::Identifier, Kind::Colon) => (start + 2, false),
            _ => self.simple_end(rest.clone()),
        };
        let head_end = head_end.min(rest.end);
        let statement = self.push(start..head_end, depth);
        let body = if self.kind(start) == Kind::LeftBrace { start } else { head_end };
        if !has_body || body == rest.end || self.kind(body).closes() {
            return head_end;
        }
        let end = if self.kind(body) == Kind::LeftBrace {
            let end = self.after(body).min(rest.end);
            self.block(body + 1..end, depth + 1);
            end
        } else {
            self.statement(body..rest.end, depth + 1)
        };
        self.extend(statement, end);
        end
    }

    /// Where a statement with no keyword of its own ends, and whether a body follows, as it does `FOR_EACH(x)`.
    fn simple_end(&self, rest: Range<usize>) -> (usize, bool) {
        let mut owns_braces = self.kind(rest.start) == Kind::Return;
        let mut position = rest.start;
        while position < rest.end {
            match self.kind(position) {
                Kind::Semicolon => return (position + 1, false),
                Kind::LeftBrace if !owns_braces => return (position, true),
                kind if kind == Kind::Assign || kind.is_tag() => owns_braces = true,
                // A macro's use without a semicolon.
                kind if position > rest.start && (kind.is_control() || kind == Kind::RightBrace) => break,
                _ => {}
            }
            position = self.after(position);
        }
        (position, false)
    }

    /// Adds a statement with these tokens of its own, and returns its index.
    fn push(&mut self, own: Range<usize>, depth: u32) -> usize {
        self.spell(own.clone());
        let wording = match self.known.get(&self.current.text) {
            Some(&(index, _)) => index,
            None => {
                let index = self.known.len() as u32;
                self.known.insert(self.current.text.clone(), (index, self.current.roles.clone()));
                index
            }
        };
        let (start, end) = self.original.extent(self.tokens.written[own.start]);
        self.statements.push(Statement { depth, start, end, wording });
        self.extend(self.statements.len() - 1, own.end);
        self.statements.len() - 1
    }

    fn extend(&mut self, statement: usize, end: usize) {
        self.statements[statement].end = self.original.extent(self.tokens.written[end - 1]).1;
    }

    fn spell(&mut self, own: Range<usize>) {
        let Wording { mut text, mut roles } = std::mem::take(&mut self.current);
        text.clear();
        roles.clear();
        let mut position = own.start;
        while position < own.end {
            let group = position..self.after(position);
            let role = match self.kind(position) {
                Kind::LeftBrace if group.len() > LONGEST_INITIALIZER && self.is_initializer(position, &own) => b'i',
                Kind::Identifier => b'n',
                Kind::Number => b'd',
                Kind::Character | Kind::String => b'q',
                kind if kind.is_type() && !kind.is_tag() => b't',
                _ => b'.',
            };
            roles.push(role);
            if role == b'i' {
                let mut hasher = FxHasher::default();
                group.clone().for_each(|at| hasher.write(self.spelling(at)));
                let _ = write!(text, "{{{:016x}}} ", hasher.finish());
                position = group.end;
            } else {
                text.extend_from_slice(self.spelling(position));
                text.push(b' ');
                position += 1;
            }
        }
        text.pop();
        self.current = Wording { text, roles };
    }

    fn is_initializer(&self, brace: usize, statement: &Range<usize>) -> bool {
        brace > statement.start && matches!(self.kind(brace - 1), Kind::Assign | Kind::RightParen)
    }
}
