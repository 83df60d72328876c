//! Cuts any bytes into preprocessing tokens. It never fails: what is not C comes out as [`Kind::Stray`].

use std::ops::Range;

use memchr::{memchr, memmem};

use super::Kind;

/// A token's kind and its bytes in the scanned text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lexeme {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

impl Lexeme {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Iterates over the tokens of a text of less than 4 GiB, skipping blanks, comments and line splices.
pub struct Scanner<'a> {
    text: &'a [u8],
    position: usize,
    at_line_start: bool,
    newlines: u32,
}

const WORD_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || matches!(byte as u8, b'_' | b'$' | 0x80..);
        byte += 1;
    }
    table
};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let position = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Scanner { text, position, at_line_start: true, newlines: 0 }
    }

    /// Scans a part of one line, where `#` is an operator.
    pub fn within_line(text: &'a [u8], part: Range<usize>) -> Self {
        Scanner { text: &text[..part.end], position: part.start, at_line_start: false, newlines: 0 }
    }

    /// How many line ends lie before the end of the last token, apart from those that are spliced into a token.
    pub(crate) fn newlines(&self) -> u32 {
        self.newlines
    }

    fn byte(&self, position: usize) -> u8 {
        self.text.get(position).copied().unwrap_or(0)
    }

    /// The end of the backslash-newline at `position`, if there is one.
    fn splice_end(&self, position: usize) -> Option<usize> {
        let blanks = self.text[position + 1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
        (self.byte(position + 1 + blanks) == b'\n').then_some(position + blanks + 2)
    }

    fn line_comment_end(&self, mut position: usize) -> usize {
        while let Some(distance) = memchr(b'\n', &self.text[position..]) {
            let line = &self.text[position..position + distance];
            if !line.trim_ascii_end().ends_with(b"\\") {
                return position + distance;
            }
            position += distance + 1;
        }
        self.text.len()
    }

    fn comment_end(&self, position: usize) -> Option<usize> {
        match self.byte(position + 1) {
            b'/' => Some(self.line_comment_end(position)),
            b'*' => {
                Some(memmem::find(&self.text[position + 2..], b"*/").map_or(self.text.len(), |at| position + at + 4))
            }
            _ => None,
        }
    }

    /// Moves to the next token and returns its first byte.
    fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.position)?;
            let end = match byte {
                b' ' | b'\t' | b'\r' | 0x0B | 0x0C | 0 => Some(self.position + 1),
                b'\n' => {
                    self.at_line_start = true;
                    self.newlines += 1;
                    Some(self.position + 1)
                }
                b'\\' => self.splice_end(self.position).inspect(|_| self.newlines += 1),
                b'/' => self.comment_end(self.position).inspect(|&end| {
                    self.newlines += memchr::memchr_iter(b'\n', &self.text[self.position..end]).count() as u32;
                }),
                _ => None,
            };
            match end {
                Some(end) => self.position = end,
                None => return Some(byte),
            }
        }
    }

    fn directive_end(&self, mut position: usize) -> usize {
        let line_end = memchr(b'\n', &self.text[position..]).map_or(self.text.len(), |distance| position + distance);
        if memchr::memchr2(b'*', b'\\', &self.text[position..line_end]).is_none() {
            return line_end;
        }
        while let Some(&byte) = self.text.get(position) {
            let end = match byte {
                b'\n' => break,
                b'\\' => self.splice_end(position),
                b'/' => self.comment_end(position),
                b'"' | b'\'' => self.quoted_end(position),
                _ => None,
            };
            position = end.unwrap_or(position + 1);
        }
        position
    }

    /// The end of the literal whose opening quote is at `start`, if the line closes it.
    fn quoted_end(&self, start: usize) -> Option<usize> {
        let mut position = start + 1;
        loop {
            position = match *self.text.get(position)? {
                b'\n' => return None,
                b'\\' => self.splice_end(position).unwrap_or(position + 2),
                byte if byte == self.text[start] => return Some(position + 1),
                _ => position + 1,
            };
        }
    }

    fn quoted(&self, quote: usize) -> (Kind, usize) {
        match self.quoted_end(quote) {
            Some(end) if self.text[quote] == b'"' => (Kind::String, end),
            Some(end) => (Kind::Character, end),
            None => (Kind::Stray, quote + 1),
        }
    }

    fn is_universal_character(&self, position: usize) -> bool {
        self.byte(position) == b'\\' && matches!(self.byte(position + 1), b'u' | b'U')
    }

    fn word(&mut self, start: usize) -> (Kind, usize) {
        let mut end = start;
        loop {
            end += self.text[end..].iter().take_while(|&&byte| WORD_BYTES[byte as usize]).count();
            if !self.is_universal_character(end) {
                break;
            }
            end += 2;
        }
        match (self.byte(end), &self.text[start..end]) {
            (b'"' | b'\'', b"L" | b"u" | b"U" | b"u8") => self.quoted(end),
            (b'"', b"R" | b"LR" | b"uR" | b"UR" | b"u8R") => self.raw_string(end).unwrap_or((Kind::Identifier, end)),
            _ => (Kind::Identifier, end),
        }
    }

    /// GNU C's `R"delimiter(text)delimiter"`, whose opening quote is at `quote`.
    #[cold]
    fn raw_string(&mut self, quote: usize) -> Option<(Kind, usize)> {
        const LONGEST_DELIMITER: usize = 16;
        let rest = &self.text[quote + 1..];
        let length = rest.iter().take(LONGEST_DELIMITER + 1).position(|byte| b"()\\\" \t\n".contains(byte))?;
        let closing = (rest[length] == b'(').then(|| [b")", &rest[..length], b"\""].concat())?;
        let found = memmem::find(rest, &closing).map(|at| (Kind::String, quote + 1 + at + closing.len()));
        let (kind, end) = found.unwrap_or((Kind::Stray, self.text.len()));
        self.newlines += memchr::memchr_iter(b'\n', &self.text[quote..end]).count() as u32;
        Some((kind, end))
    }

    fn number_end(&self, mut position: usize) -> usize {
        loop {
            position += match (self.byte(position), self.byte(position + 1)) {
                (b'e' | b'E' | b'p' | b'P', b'+' | b'-') => 2,
                (b'\'', next) if next.is_ascii_alphanumeric() => 2,
                (byte, _) if byte == b'.' || WORD_BYTES[byte as usize] => 1,
                _ => return position,
            };
        }
    }

    #[rustfmt::skip]
    fn punctuator(&self, start: usize) -> (Kind, usize) {
        use Kind::*;
        let (kind, length) = match (self.byte(start), self.byte(start + 1), self.byte(start + 2)) {
            (b'(', ..) => (LeftParen, 1), (b')', ..) => (RightParen, 1),
            (b'[', ..) => (LeftBracket, 1), (b']', ..) => (RightBracket, 1),
            (b'{', ..) => (LeftBrace, 1), (b'}', ..) => (RightBrace, 1),
            (b'<', b':', _) => (LeftBracket, 2), (b':', b'>', _) => (RightBracket, 2),
            (b'<', b'%', _) => (LeftBrace, 2), (b'%', b'>', _) => (RightBrace, 2),
            (b';', ..) => (Semicolon, 1), (b',', ..) => (Comma, 1), (b':', ..) => (Colon, 1),
            (b'?', ..) => (Question, 1), (b'~', ..) => (Tilde, 1),
            (b'.', b'.', b'.') => (Ellipsis, 3), (b'.', ..) => (Dot, 1),
            (b'#', b'#', _) => (HashHash, 2), (b'#', ..) => (Hash, 1),
            (b'+', b'+', _) => (PlusPlus, 2), (b'+', b'=', _) => (PlusAssign, 2), (b'+', ..) => (Plus, 1),
            (b'-', b'>', _) => (Arrow, 2),
            (b'-', b'-', _) => (MinusMinus, 2), (b'-', b'=', _) => (MinusAssign, 2), (b'-', ..) => (Minus, 1),
            (b'*', b'=', _) => (StarAssign, 2), (b'*', ..) => (Star, 1),
            (b'/', b'=', _) => (SlashAssign, 2), (b'/', ..) => (Slash, 1),
            (b'%', b':', _) => (Hash, 2), (b'%', b'=', _) => (PercentAssign, 2), (b'%', ..) => (Percent, 1),
            (b'&', b'&', _) => (AndAnd, 2), (b'&', b'=', _) => (AmpersandAssign, 2), (b'&', ..) => (Ampersand, 1),
            (b'|', b'|', _) => (BarBar, 2), (b'|', b'=', _) => (BarAssign, 2), (b'|', ..) => (Bar, 1),
            (b'^', b'=', _) => (CaretAssign, 2), (b'^', ..) => (Caret, 1),
            (b'!', b'=', _) => (NotEqual, 2), (b'!', ..) => (Bang, 1),
            (b'=', b'=', _) => (EqualEqual, 2), (b'=', ..) => (Assign, 1),
            (b'<', b'<', b'=') => (ShiftLeftAssign, 3), (b'<', b'<', _) => (ShiftLeft, 2),
            (b'<', b'=', _) => (LessEqual, 2), (b'<', ..) => (Less, 1),
            (b'>', b'>', b'=') => (ShiftRightAssign, 3), (b'>', b'>', _) => (ShiftRight, 2),
            (b'>', b'=', _) => (GreaterEqual, 2), (b'>', ..) => (Greater, 1),
            _ => (Stray, 1),
        };
        (kind, start + length)
    }
}

impl Iterator for Scanner<'_> {
    type Item = Lexeme;

    #[inline]
    fn next(&mut self) -> Option<Lexeme> {
        let byte = self.skip_blanks()?;
        let start = self.position;
        let (mut kind, mut end) = match byte {
            b'0'..=b'9' => (Kind::Number, self.number_end(start)),
            _ if WORD_BYTES[byte as usize] => self.word(start),
            b'.' if self.byte(start + 1).is_ascii_digit() => (Kind::Number, self.number_end(start)),
            b'"' | b'\'' => self.quoted(start),
            b'\\' if self.is_universal_character(start) => self.word(start),
            _ => self.punctuator(start),
        };
        if kind == Kind::Hash && self.at_line_start {
            (kind, end) = (Kind::Directive, self.directive_end(start));
        }
        self.at_line_start = false;
        self.position = end;
        Some(Lexeme { kind, start: start as u32, end: end as u32 })
    }
}
