//! Questions about C text as it was written.

use std::ops::Range;

use pefacts_frontend::{Kind, Lexeme, Scanner};

pub(crate) type Bytes = Range<usize>;

/// The tokens and directives of a part of a text. A directive ends before the `\r` of its line end.
pub(crate) fn tokens(text: &[u8], part: Bytes) -> impl Iterator<Item = Lexeme> {
    let offset = part.start as u32;
    Scanner::new(&text[part]).map(move |token| {
        let (start, end) = (token.start + offset, token.end + offset);
        Lexeme { start, end: end - u32::from(text[..end as usize].ends_with(b"\r")), ..token }
    })
}

pub(crate) fn spellings(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    Scanner::new(text).map(|token| &text[token.range()])
}

/// The comments of a part of a text that starts between tokens.
pub(crate) fn comments(text: &[u8], part: Bytes) -> Vec<Bytes> {
    let (mut found, mut position) = (Vec::new(), part.start);
    for token in tokens(text, part.clone()).map(Lexeme::range).chain(std::iter::once(part.end..part.end)) {
        while let Some(distance) = memchr::memchr(b'/', &text[position..token.start]) {
            let rest = &text[position + distance..token.start];
            let length = if rest.starts_with(b"/*") {
                memchr::memmem::find(&rest[2..], b"*/").map(|at| at + 4)
            } else {
                let line = |end: usize| rest[..end].strip_suffix(b"\r").unwrap_or(&rest[..end]);
                memchr::memchr_iter(b'\n', rest).map(line).find(|line| !line.ends_with(b"\\")).map(<[u8]>::len)
            };
            let start = position + distance;
            position = start + length.unwrap_or(rest.len());
            found.push(start..position);
        }
        position = token.end;
    }
    found
}

pub(crate) fn line_start(text: &[u8], offset: usize) -> usize {
    memchr::memrchr(b'\n', &text[..offset]).map_or(0, |at| at + 1)
}

/// As compilers count lines: a carriage return alone also ends one.
pub(crate) fn line_starts(text: &[u8]) -> Vec<usize> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
    std::iter::once(0).chain(ends.map(|at| at + 1)).collect()
}

/// The blanks that start the line of `offset`.
pub(crate) fn indentation(text: &[u8], offset: usize) -> &[u8] {
    let line = &text[line_start(text, offset)..];
    &line[..line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()]
}

/// How the line of `offset` ends, or else the one before.
pub(crate) fn line_end(text: &[u8], offset: usize) -> &'static [u8] {
    let end = memchr::memchr(b'\n', &text[offset..]).map(|at| offset + at).or_else(|| memchr::memrchr(b'\n', text));
    if end.is_some_and(|end| text[..end].ends_with(b"\r")) { b"\r\n" } else { b"\n" }
}

/// The word after a directive's `#`.
pub(crate) fn directive_name(directive: &[u8]) -> &[u8] {
    Scanner::within_line(directive, 0..directive.len()).nth(1).map_or(b"", |name| &directive[name.range()])
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conditional {
    Opens,
    Continues,
    Closes,
}

/// What a token has to do with `#if`.
pub(crate) fn conditional(text: &[u8], token: Lexeme) -> Option<Conditional> {
    match directive_name(Some(&text[token.range()]).filter(|_| token.kind == Kind::Directive)?) {
        b"if" | b"ifdef" | b"ifndef" => Some(Conditional::Opens),
        b"else" | b"elif" | b"elifdef" | b"elifndef" => Some(Conditional::Continues),
        b"endif" => Some(Conditional::Closes),
        _ => None,
    }
}

pub(crate) fn has_directive(text: &[u8]) -> bool {
    text.contains(&b'#') && Scanner::new(text).any(|token| token.kind == Kind::Directive)
}

/// Whether every `#if` that the text touches lies wholly within it.
pub(crate) fn is_balanced(text: &[u8]) -> bool {
    let step = |depth: u32, directive| match directive {
        Conditional::Opens => Some(depth + 1),
        Conditional::Continues => (depth > 0).then_some(depth),
        Conditional::Closes => depth.checked_sub(1),
    };
    Scanner::new(text).filter_map(|token| conditional(text, token)).try_fold(0, step) == Some(0)
}

/// Whether two tokens that end and start with these bytes might be read otherwise with nothing between them.
pub(crate) fn would_fuse(last: u8, first: u8) -> bool {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let pair = [last, first];
    is_word(last) && (is_word(first) || matches!(first, b'"' | b'\''))
        || last.is_ascii_punctuation()
            && !is_word(last)
            && !matches!(last, b'"' | b'\'')
            && first.is_ascii_graphic()
            && {
                Scanner::within_line(&pair, 0..2)
                    .next()
                    .is_none_or(|token| token.end == 2 && token.kind != Kind::Number)
            }
}

/// Code on one short line, for a message.
pub(crate) fn excerpt(text: &[u8]) -> String {
    const MOST_BYTES: usize = 160;
    let shown = String::from_utf8_lossy(&text[..text.len().min(MOST_BYTES)]).replace(char::is_control, " ");
    shown.split_whitespace().collect::<Vec<_>>().join(" ") + if text.len() > MOST_BYTES { " ..." } else { "" }
}
