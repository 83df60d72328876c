//! Replays the expansion of one macro use, to learn where each resulting token was written.
//!
//! The real preprocessor has the last word on what the tokens are: the aligner checks each one against its output.

use std::borrow::Cow;

use pefacts_ir::{FileId, Span};

use super::sources::{Original, Written};
use super::{Argument, Origin, Provenance, Quoted};
use crate::lex::macros::{BodyToken, Macro};
use crate::lex::stream::{Stream, Symbol};
use crate::lex::{Kind, Scanner};

/// A token on its way through expansion.
#[derive(Clone)]
pub(super) struct Piece<'a> {
    pub kind: Kind,
    pub text: Cow<'a, [u8]>,
    /// Set while the token may still be replaced.
    symbol: Option<Symbol>,
    pub origin: Origin,
}

enum Item<'a> {
    Piece(Piece<'a>),
    /// The replacement of the innermost active macro ends here.
    Leave,
}

/// The tokens of an original file, from some point on.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub file: u32,
    pub original: &'a Original,
    pub rest: &'a [Written],
}

impl<'a> Cursor<'a> {
    pub fn text(&self, token: Written) -> &'a [u8] {
        &self.original.text[token.lexeme.range()]
    }

    pub fn origin(&self, token: Written) -> Origin {
        let (start, end) = self.original.extent(token);
        let span = Span { file: FileId::from_u32(self.file), start, end };
        Origin { span, argument: None, provenance: Provenance::File }
    }
}

/// What is still to be scanned: the pending replacements, last first, and then the file.
#[derive(Default)]
pub(super) struct Input<'a> {
    pending: Vec<Item<'a>>,
    pub cursor: Option<Cursor<'a>>,
}

impl Input<'_> {
    pub fn is_in_macro(&self) -> bool {
        self.pending.iter().any(|item| matches!(item, Item::Piece(_)))
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    fn next_kind(&self) -> Option<Kind> {
        let pending = self.pending.iter().rev().find_map(|item| match item {
            Item::Piece(piece) => Some(piece.kind),
            Item::Leave => None,
        });
        pending.or_else(|| Some(self.cursor?.rest.first()?.lexeme.kind))
    }
}

pub(super) struct Expander<'a> {
    stream: &'a Stream<'a>,
    /// Macros are looked up as they were defined at this token of the output.
    pub position: u32,
    active: Vec<Symbol>,
    /// The arguments, as written in files, that the origins of the pieces refer to.
    pub arguments: Vec<Argument>,
    pub quoted: Vec<Quoted>,
    /// Bounds the work on text that the real preprocessor never expanded.
    fuel: usize,
}

impl<'a> Expander<'a> {
    pub fn new(stream: &'a Stream<'a>) -> Self {
        let fuel = 1_000_000 + 100 * stream.end() as usize;
        Expander { stream, position: 0, active: Vec::new(), arguments: Vec::new(), quoted: Vec::new(), fuel }
    }

    /// Forgets the expansion in progress.
    pub fn reset(&mut self, input: &mut Input<'a>) {
        input.pending.clear();
        self.active.clear();
    }

    /// The next token that is no macro use. Stops at a directive.
    pub fn next(&mut self, input: &mut Input<'a>) -> Option<Piece<'a>> {
        loop {
            let mut piece = self.next_unexpanded(input)?;
            if *piece.text == *b"_Pragma" && input.cursor.is_some() {
                self.gather(input, 1, &mut piece.origin)?;
                continue;
            }
            let Some(symbol) = piece.symbol else { return Some(piece) };
            let stream = self.stream;
            let Some(definition) = stream.macros.get(symbol, self.position, stream) else { return Some(piece) };
            if self.active.contains(&symbol) {
                piece.symbol = None;
                return Some(piece);
            }
            let mut site = Origin { provenance: Provenance::MacroBody, ..piece.origin };
            let arguments = match definition.arity {
                Some(_) if input.next_kind() != Some(Kind::LeftParen) => return Some(piece),
                Some(arity) => self.gather(input, arity, &mut site)?,
                None => Vec::new(),
            };
            let replacement = self.substitute(definition, &definition.body, &mut Actuals::new(arguments), site)?;
            self.fuel = self.fuel.checked_sub(replacement.len() + 1)?;
            self.active.push(symbol);
            input.pending.push(Item::Leave);
            input.pending.extend(replacement.into_iter().rev().map(Item::Piece));
        }
    }

    fn next_unexpanded(&mut self, input: &mut Input<'a>) -> Option<Piece<'a>> {
        while let Some(item) = input.pending.pop() {
            match item {
                Item::Piece(piece) => return Some(piece),
                Item::Leave => _ = self.active.pop(),
            }
        }
        let cursor = input.cursor.as_mut()?;
        let (&token, rest) = cursor.rest.split_first().filter(|(first, _)| first.lexeme.kind != Kind::Directive)?;
        cursor.rest = rest;
        Some(self.piece(token.lexeme.kind, cursor.text(token).into(), cursor.origin(token)))
    }

    fn piece(&self, kind: Kind, text: Cow<'a, [u8]>, origin: Origin) -> Piece<'a> {
        let symbol = if kind == Kind::Identifier { self.stream.names.get(&text) } else { None };
        Piece { kind, text, symbol, origin }
    }

    /// Reads a parenthesized argument list, and extends `site` over it.
    fn gather(&mut self, input: &mut Input<'a>, arity: usize, site: &mut Origin) -> Option<Vec<Vec<Piece<'a>>>> {
        let open = self.next_unexpanded(input)?.origin;
        let mut arguments = vec![Vec::new()];
        let mut depth = 0;
        let close = loop {
            let piece = self.next_unexpanded(input)?;
            self.fuel = self.fuel.checked_sub(1)?;
            match piece.kind {
                Kind::RightParen if depth == 0 => break piece.origin,
                Kind::Comma if depth == 0 && arguments.len() < arity => {
                    arguments.push(Vec::new());
                    continue;
                }
                Kind::LeftParen => depth += 1,
                Kind::RightParen => depth -= 1,
                _ => {}
            }
            arguments.last_mut()?.push(piece);
        };
        arguments.resize(arity.max(1), Vec::new());
        // A use that a macro's body spells belongs to that macro's use, and its arguments are where they were.
        if open.provenance != Provenance::MacroBody {
            if site.argument == open.argument {
                site.span.end = site.span.end.max(close.span.end);
            } else {
                (site.span, site.argument) = (Span { end: close.span.end, ..open.span }, open.argument);
            }
            for pieces in &mut arguments {
                let argument = Some(self.arguments.len() as u32);
                self.arguments.push(Argument { parent: open.argument, macro_use: site.span });
                for origin in pieces.iter_mut().map(|piece| &mut piece.origin).filter(|at| at.argument == open.argument)
                {
                    origin.argument = argument;
                    if origin.provenance == Provenance::File {
                        origin.provenance = Provenance::MacroArgument;
                    }
                }
            }
        }
        Some(arguments)
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        body: &[BodyToken],
        actuals: &mut Actuals<'a>,
        site: Origin,
    ) -> Option<Vec<Piece<'a>>> {
        let mut result: Vec<Piece<'a>> = Vec::with_capacity(body.len() + 8);
        let variadic = definition.arity.filter(|_| definition.variadic).map(|arity| arity.saturating_sub(1));
        let mut rest = body;
        // Where the left operand of a pending `##` starts in `result`.
        let mut left_operand = None;
        while let Some((token, tail)) = rest.split_first() {
            rest = tail;
            let (start, spelled) = (result.len(), &self.stream.text[token.range.clone()]);
            let pastes_next = |rest: &[BodyToken]| rest.first().is_some_and(|next| next.kind == Kind::HashHash);
            match token.parameter {
                _ if token.kind == Kind::Hash && definition.arity.is_some() => {
                    self.quote(rest.first()?.parameter.and_then(|index| actuals.written.get(index)));
                    rest = rest.get(1..)?;
                    result.push(Piece { kind: Kind::String, text: Cow::Borrowed(b"\"\""), symbol: None, origin: site });
                }
                // GNU: `, ## __VA_ARGS__` loses its comma when there are no arguments.
                Some(index) if Some(index) == variadic && left_operand.is_some() && ends_in_comma(&result) => {
                    left_operand = None;
                    result.truncate(start - usize::from(actuals.written[index].is_empty()));
                    result.extend_from_slice(&actuals.written[index]);
                }
                Some(index) if left_operand.is_some() || pastes_next(rest) => {
                    self.quote(actuals.written.get(index));
                    result.extend_from_slice(actuals.written.get(index)?)
                }
                Some(index) => result.extend_from_slice(self.expanded(actuals, index)?),
                None if spelled == b"__VA_OPT__" => {
                    let close = closing_paren(rest)?;
                    if !self.expanded(actuals, variadic?)?.is_empty() {
                        result.extend(self.substitute(definition, rest.get(1..close)?, actuals, site)?);
                    }
                    rest = &rest[close + 1..];
                }
                None => {
                    result.push(Piece { kind: token.kind, text: spelled.into(), symbol: token.symbol, origin: site })
                }
            }
            let operand_start = left_operand.take().unwrap_or(start);
            if operand_start < start && start < result.len() {
                let right = result.remove(start);
                let text = [&result[start - 1].text[..], &right.text[..]].concat();
                let kind = Scanner::within_line(&text, 0..text.len()).next()?.kind;
                result[start - 1] = self.piece(kind, text.into(), site);
            }
            if pastes_next(rest) {
                (rest, left_operand) = (&rest[1..], Some(operand_start));
            }
        }
        Some(result)
    }

    fn quote(&mut self, argument: Option<&Vec<Piece>>) {
        for Piece { origin, .. } in argument.into_iter().flatten() {
            let Some(argument) = origin.argument else { continue };
            self.quoted.push(Quoted { token: origin.span, macro_use: self.arguments[argument as usize].macro_use });
        }
    }

    fn expanded<'b>(&mut self, actuals: &'b mut Actuals<'a>, index: usize) -> Option<&'b [Piece<'a>]> {
        let written = actuals.written.get(index)?;
        let is_macro = |symbol| self.stream.macros.definition(symbol, self.position).is_some();
        if !written.iter().any(|piece| piece.symbol.is_some_and(is_macro)) {
            return Some(written);
        }
        if let Some(at) = actuals.expanded.iter().position(|(known, _)| *known == index) {
            return Some(&actuals.expanded[at].1);
        }
        let mut input = Input { pending: written.iter().rev().cloned().map(Item::Piece).collect(), ..Input::default() };
        actuals.expanded.push((index, std::iter::from_fn(|| self.next(&mut input)).collect()));
        actuals.expanded.last().map(|(_, pieces)| &pieces[..])
    }
}

/// The arguments of one use; each is expanded when first needed.
struct Actuals<'a> {
    written: Vec<Vec<Piece<'a>>>,
    expanded: Vec<(usize, Vec<Piece<'a>>)>,
}

impl<'a> Actuals<'a> {
    fn new(written: Vec<Vec<Piece<'a>>>) -> Self {
        Actuals { written, expanded: Vec::new() }
    }
}

fn ends_in_comma(pieces: &[Piece]) -> bool {
    pieces.last().is_some_and(|piece| piece.kind == Kind::Comma)
}

/// The index of the parenthesis that closes the one that `tokens` starts with.
fn closing_paren(tokens: &[BodyToken]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().position(|token| {
        depth += i32::from(token.kind == Kind::LeftParen) - i32::from(token.kind == Kind::RightParen);
        depth == 0
    })
}
