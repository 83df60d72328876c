//! Puts a function's new body together from old and new text, and indents what new braces enclose.

use pefacts_frontend::{Kind, Scanner};

use super::Reason;
use super::source::Source;
use crate::text::{self, Conditional};

/// Deeper code is not indented further, so that the text grows no faster than the code.
const MOST_LEVELS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Open { indents: bool },
    Close,
}

pub(super) struct Layout {
    text: Vec<u8>,
    /// Where each new block starts and ends.
    marks: Vec<(usize, Mark)>,
    line_end: &'static [u8],
    /// One level of indentation, as the function has it.
    step: Vec<u8>,
    is_in_line_comment: bool,
}

impl Layout {
    pub fn new(source: &Source) -> Layout {
        let body = source.code.unit.around(source.code[source.body].run);
        let lines = source.text[body.bytes()].split(|&byte| byte == b'\n').skip(1);
        let is_code =
            |line: &&[u8]| matches!(line.trim_ascii(), [b'a'..=b'z' | b'A'..=b'Z' | b'_', .., b';' | b'{' | b')']);
        let margins = lines.filter(is_code).map(|line| text::indentation(line, 0)).filter(|blanks| !blanks.is_empty());
        let step = margins.min_by_key(|blanks| blanks.len());
        let (step, line_end) = (step.unwrap_or(b"    ").to_vec(), text::line_end(source.text, body.start));
        Layout { text: Vec::new(), marks: Vec::new(), line_end, step, is_in_line_comment: false }
    }

    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        let Some(&first) = text.first() else { return };
        if std::mem::take(&mut self.is_in_line_comment) && !matches!(first, b'\r' | b'\n') {
            self.text.extend_from_slice(self.line_end);
        } else if self.text.last().is_some_and(|&last| text::would_fuse(last, first)) && !self.text.ends_with(b"*/") {
            self.text.push(b' ');
        }
        self.text.extend_from_slice(text);
    }

    /// Blanks, comments and directives, of which the last may run to the end of its line.
    pub fn trivia(&mut self, trivia: &[u8]) {
        self.push(trivia);
        let ends_in_directive =
            Scanner::new(trivia).last().is_some_and(|it| it.kind == Kind::Directive && it.end as usize == trivia.len());
        let last_comment = text::comments(trivia, 0..trivia.len()).pop();
        self.is_in_line_comment |=
            ends_in_directive || last_comment.is_some_and(|it| it.end == trivia.len() && trivia[it].starts_with(b"//"));
    }

    pub fn space(&mut self) {
        if !self.text.last().is_some_and(u8::is_ascii_whitespace) {
            self.push(" ");
        }
    }

    /// Starts a line. `indentation` is that of the old code there.
    pub fn line(&mut self, indentation: &[u8]) {
        self.push([self.line_end, indentation].concat());
    }

    /// Writes a new `{`.
    pub fn open(&mut self, indents: bool) {
        self.push("{");
        self.marks.push((self.text.len(), Mark::Open { indents }));
    }

    /// Writes the `}` of the last [`Layout::open`], on a line of its own if it has an indentation.
    pub fn close(&mut self, indentation: Option<&[u8]>) {
        self.marks.push((self.text.len(), Mark::Close));
        match indentation {
            Some(indentation) => self.line(indentation),
            None => self.push(" "),
        }
        self.push("}");
    }

    /// Lines under an `#if` keep their indentation, since they may not be code at all.
    pub fn finish(self) -> Result<Vec<u8>, Reason> {
        let (text, mut marks) = (&self.text, self.marks.iter().peekable());
        let (mut result, mut copied) = (Vec::with_capacity(text.len() * 5 / 4), 0);
        // The open branches of `#if`, each known by its place, and the new blocks with the branch that each is in.
        let (mut branches, mut blocks) = (Vec::new(), Vec::new());
        let comments = text::comments(text, 0..text.len()).into_iter().map(|comment| (comment.start, None));
        let mut starts: Vec<_> = Scanner::new(text).map(|it| (it.start as usize, Some(it))).chain(comments).collect();
        starts.sort_by_key(|it| it.0);
        for (start, token) in starts {
            while let Some(&(_, mark)) = marks.next_if(|(offset, _)| *offset <= start) {
                match mark {
                    Mark::Open { indents } => blocks.push((indents, branches.last().copied())),
                    Mark::Close if blocks.pop().is_some_and(|block| block.1 == branches.last().copied()) => {}
                    Mark::Close => return Err("a new block would cross an `#if`"),
                }
            }
            let conditional = token.and_then(|token| text::conditional(text, token));
            if matches!(conditional, Some(Conditional::Continues | Conditional::Closes)) {
                branches.pop();
            }
            branches.extend(matches!(conditional, Some(Conditional::Opens | Conditional::Continues)).then_some(start));
            let line = start - text[..start].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            let starts_line = text[..line].ends_with(b"\n") && !text[..line].trim_ascii_end().ends_with(b"\\");
            if starts_line && token.is_none_or(|token| token.kind != Kind::Directive) {
                let levels = blocks.iter().filter(|block| block.0 && block.1 == branches.last().copied()).count();
                result.extend_from_slice(&text[copied..start]);
                result.extend(self.step.repeat(levels.min(MOST_LEVELS)));
                copied = start;
            }
        }
        result.extend_from_slice(&text[copied..]);
        Ok(result)
    }
}
