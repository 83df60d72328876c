//! The tokens of a file as written, without directives, and with their brackets paired as well as can be.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::lex::kind::Dialect;
use crate::lex::{Kind, Lexeme, Scanner};
use crate::origin::{Original, Written};

static KEYWORDS: LazyLock<FxHashMap<&[u8], Kind>> = LazyLock::new(|| {
    Dialect { c99: true, c23: false, gnu: true }.keywords().map(|(word, kind)| (word.as_bytes(), kind)).collect()
});

pub(super) struct Tokens {
    pub written: Vec<Written>,
    /// The index of the bracket that closes each token, or the token's own.
    pub closers: Vec<u32>,
}

/// An `#if` that is still open.
struct Conditional {
    /// How many brackets were open before it.
    level: isize,
    is_in_skipped_code: bool,
    /// Whether a branch left other brackets open than it found, so that the next would do so twice.
    is_settled: bool,
}

impl Tokens {
    pub fn new(original: &Original) -> Tokens {
        let written = without_directives(original);
        Tokens { closers: pair_brackets(&written), written }
    }
}

/// The name of a directive, and the text after it.
pub(super) fn directive(text: &[u8], line: Lexeme) -> (&[u8], &[u8]) {
    let name = Scanner::within_line(text, line.range()).nth(1);
    name.map_or((b"", b""), |name| (&text[name.range()], text[name.end as usize..line.end as usize].trim_ascii_start()))
}

/// Keeps every branch of a conditional, apart from `#if 0` and those that would unbalance the brackets.
fn without_directives(original: &Original) -> Vec<Written> {
    let (all, keywords) = (original.tokens_from(1), &*KEYWORDS);
    let mut kept = Vec::with_capacity(all.len());
    let mut open: Vec<Conditional> = Vec::new();
    let (mut level, mut is_skipping) = (0, false);
    for &(mut token) in all {
        let kind = token.lexeme.kind;
        if kind == Kind::Directive {
            match (directive(&original.text, token.lexeme), open.last_mut()) {
                ((b"if" | b"ifdef" | b"ifndef", condition), _) => {
                    open.push(Conditional { level, is_in_skipped_code: is_skipping, is_settled: false });
                    is_skipping |= Scanner::new(condition).map(|it| &condition[it.range()]).eq([b"0"]);
                }
                ((b"else" | b"elif" | b"elifdef" | b"elifndef", _), Some(conditional)) => {
                    conditional.is_settled |= conditional.level != level;
                    is_skipping = conditional.is_in_skipped_code || conditional.is_settled;
                }
                ((b"endif", _), _) => is_skipping = open.pop().is_some_and(|it| it.is_in_skipped_code),
                _ => {}
            }
        } else if !is_skipping {
            level += isize::from(kind.opens()) - isize::from(kind.closes());
            if kind == Kind::Identifier {
                token.lexeme.kind = keywords.get(&original.text[token.lexeme.range()]).copied().unwrap_or(kind);
            }
            kept.push(token);
        }
    }
    kept
}

/// Braces are trusted over other brackets, and pairs never cross.
fn pair_brackets(tokens: &[Written]) -> Vec<u32> {
    let mut closers: Vec<u32> = (0..tokens.len() as u32).collect();
    let mut open: Vec<(usize, Kind)> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let opener = match token.lexeme.kind {
            Kind::RightParen => open.pop_if(|last| last.1 == Kind::LeftParen),
            Kind::RightBracket => open.pop_if(|last| last.1 == Kind::LeftBracket),
            Kind::RightBrace => std::iter::from_fn(|| open.pop()).find(|last| last.1 == Kind::LeftBrace),
            kind => {
                open.extend(kind.opens().then_some((index, kind)));
                None
            }
        };
        if let Some((opener, _)) = opener {
            closers[opener] = index as u32;
        }
    }
    closers
}
