//! Finds the expressions and statements of a pattern.
//!
//! The front end cannot do this: a pattern has variables for statements and types, and stands in no scope, so only
//! its shape can tell a type from a value.

use pefacts_frontend::Kind;
use pefacts_frontend::tree::Run;

use super::Fault;
use super::pattern::{Sort, Token, Variables};
use crate::syntax::{Form, is_assignment, precedence};

const MOST_TOKENS: usize = 2_000;

type Runs = Vec<(Run, Option<Form>, ())>;
type Parsed = Result<(), Fault>;

/// The runs for [`crate::syntax::Syntax::new`].
pub(super) fn runs(text: &[u8], tokens: &[Token], variables: &Variables) -> Result<Runs, Fault> {
    if let Some(token) = tokens.get(MOST_TOKENS) {
        return Err(Fault::new(token.bytes.clone(), format!("a pattern can have at most {MOST_TOKENS} tokens")));
    }
    let mut parser = Parser { text, tokens, variables, position: 0, runs: Vec::new() };
    let ends_statement =
        |last| matches!(parser.kind(last), Kind::Semicolon | Kind::Colon) || parser.is_statement_hole(last);
    let starts_statement = (Kind::Break as u8..=Kind::While as u8).contains(&(parser.kind(0) as u8))
        || parser.kind(0) == Kind::LeftBrace
        || parser.starts_declaration();
    let has_semicolon = parser.outermost(0).any(|token| parser.kind(token) == Kind::Semicolon);
    if starts_statement || has_semicolon || tokens.len().checked_sub(1).is_none_or(ends_statement) {
        while parser.peek() != Kind::End {
            parser.statement()?;
        }
    } else {
        parser.expression()?;
        parser.expect(Kind::End, "an operator, or the end of the pattern")?;
    }
    parser.runs.push((Run { start: 0, end: tokens.len() as u32 }, Some(Form::Top), ()));
    parser.runs.reverse();
    Ok(parser.runs)
}

struct Parser<'a> {
    text: &'a [u8],
    tokens: &'a [Token],
    variables: &'a Variables,
    position: usize,
    runs: Runs,
}

impl Parser<'_> {
    fn kind(&self, token: usize) -> Kind {
        self.tokens.get(token).map_or(Kind::End, |token| token.kind)
    }

    fn sort(&self, token: usize) -> Option<Sort> {
        Some(self.variables.sort(self.tokens.get(token)?.variable?))
    }

    fn is_statement_hole(&self, token: usize) -> bool {
        matches!(self.sort(token), Some(Sort::Statement | Sort::Statements))
    }

    fn peek(&self) -> Kind {
        self.kind(self.position)
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let is_there = self.peek() == kind;
        self.position += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, kind: Kind, what: &str) -> Parsed {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(what)) }
    }

    fn expected(&self, what: &str) -> Fault {
        let shown = &self.tokens[self.position.min(self.tokens.len() - 1)].bytes;
        let (word, found) = (if self.peek() == Kind::End { "after" } else { "in place of" }, &self.text[shown.clone()]);
        Fault::new(shown.clone(), format!("expected {what} {word} `{}`", String::from_utf8_lossy(found)))
    }

    fn finish(&mut self, start: usize, form: Option<Form>) {
        let run = Run { start: start as u32, end: self.position as u32 };
        if form.is_some() || self.runs.last().is_none_or(|last| last.0 != run) {
            self.runs.push((run, form, ()));
        }
    }

    /// The tokens from `start` on that lie in no bracket that opens there or later.
    fn outermost(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut depth = 0;
        (start..self.tokens.len()).filter(move |&token| {
            depth -= i32::from(self.kind(token).closes());
            let is_outermost = depth <= 0;
            depth += i32::from(self.kind(token).opens());
            is_outermost
        })
    }

    fn surely_starts_type(&self, token: usize) -> bool {
        self.kind(token).is_part_of_type() || self.sort(token) == Some(Sort::Type)
    }

    /// If a plain name stands at `token`, the first token after it that is no `*` or qualifier.
    fn after_possible_type(&self, token: usize) -> Option<usize> {
        let is_name = self.kind(token) == Kind::Identifier && self.sort(token).is_none();
        is_name
            .then(|| (token + 1..).find(|&next| self.kind(next) != Kind::Star && !self.kind(next).is_part_of_type()))?
    }

    fn starts_declaration(&self) -> bool {
        let is_declared = |name: usize| {
            self.kind(name) == Kind::Identifier
                && matches!(self.sort(name), None | Some(Sort::Name))
                && matches!(self.kind(name + 1), Kind::Assign | Kind::Semicolon)
        };
        self.peek().starts_declaration()
            || self.surely_starts_type(self.position)
            || self.after_possible_type(self.position).is_some_and(is_declared)
    }

    /// Whether the `(` in hand holds a type.
    fn opens_type(&self) -> bool {
        let name = self.position + 1;
        let is_cast = |close: usize| {
            let starts_operand = matches!(
                self.kind(close + 1),
                Kind::Identifier
                    | Kind::Number
                    | Kind::Character
                    | Kind::String
                    | Kind::Tilde
                    | Kind::Bang
                    | Kind::Sizeof
                    | Kind::LeftParen
                    | Kind::LeftBrace
            );
            let is_conventional = self.text[self.tokens[name].bytes.clone()].ends_with(b"_t");
            self.kind(close) == Kind::RightParen && (close > name + 1 || starts_operand || is_conventional)
        };
        self.peek() == Kind::LeftParen
            && (self.surely_starts_type(name) || self.after_possible_type(name).is_some_and(is_cast))
    }

    /// Specifiers and a declarator, up to the first token that can be part of neither.
    fn type_words(&mut self) -> Parsed {
        loop {
            match self.peek() {
                Kind::Typeof if self.kind(self.position + 1) == Kind::LeftParen => {
                    self.position += 1;
                    if self.opens_type() { self.enclosed_type() } else { self.parenthesized() }?;
                }
                Kind::LeftParen => self.enclosed_type()?,
                Kind::LeftBracket => {
                    self.position += 1;
                    self.optional_expression(Kind::RightBracket, "`]`")?;
                }
                _ if !matches!(self.sort(self.position), None | Some(Sort::Type | Sort::Name)) => {
                    return Err(self.expected("a type or a name"));
                }
                kind if kind == Kind::Identifier || kind == Kind::Star || kind.starts_declaration() => {
                    self.position += 1
                }
                _ => return Ok(()),
            }
        }
    }

    fn enclosed_type(&mut self) -> Parsed {
        self.position += 1;
        self.type_words()?;
        while self.eat(Kind::Comma) || self.eat(Kind::Ellipsis) {
            self.type_words()?;
        }
        self.expect(Kind::RightParen, "`)`")
    }

    fn initializer(&mut self) -> Parsed {
        if !self.eat(Kind::LeftBrace) {
            return self.assignment();
        }
        while !self.eat(Kind::RightBrace) {
            if self.eat(Kind::Dot) {
                self.name()?;
                self.expect(Kind::Assign, "`=`")?;
            }
            self.initializer()?;
            if self.peek() != Kind::RightBrace {
                self.expect(Kind::Comma, "`,` or `}`")?;
            }
        }
        Ok(())
    }

    fn name(&mut self) -> Parsed {
        match self.sort(self.position) {
            None | Some(Sort::Name) => self.expect(Kind::Identifier, "a name"),
            _ => Err(self.expected("a name")),
        }
    }

    fn parenthesized(&mut self) -> Parsed {
        self.expect(Kind::LeftParen, "`(`")?;
        self.expression()?;
        self.expect(Kind::RightParen, "`)`")
    }

    fn optional_expression(&mut self, end: Kind, what: &str) -> Parsed {
        if self.peek() != end {
            self.expression()?;
        }
        self.expect(end, what)
    }

    fn statement(&mut self) -> Parsed {
        let (start, first) = (self.position, self.peek());
        let mut form = Form::Statement(first);
        match first {
            _ if self.is_statement_hole(start) => self.position += 1,
            _ if self.starts_declaration() => {
                form = Form::Declaration;
                self.declaration()?;
            }
            Kind::Identifier | Kind::Default if self.kind(start + 1) == Kind::Colon => {
                (form, self.position) = (Form::Label, start + 2);
            }
            Kind::Case => {
                (form, self.position) = (Form::Label, start + 1);
                self.conditional()?;
                self.expect(Kind::Colon, "`:`")?;
            }
            Kind::LeftBrace => {
                (form, self.position) = (Form::Block, start + 1);
                while !self.eat(Kind::RightBrace) {
                    if self.peek() == Kind::End { Err(self.expected("`}`")) } else { self.statement() }?;
                }
            }
            Kind::If
            | Kind::While
            | Kind::Switch
            | Kind::Do
            | Kind::For
            | Kind::Return
            | Kind::Goto
            | Kind::Break
            | Kind::Continue
            | Kind::Semicolon => {
                self.position += 1;
                self.after_keyword(first)?;
            }
            _ => {
                form = Form::Effect;
                self.expression()?;
                self.expect(Kind::Semicolon, "`;`")?;
            }
        }
        self.finish(start, Some(form));
        Ok(())
    }

    fn declaration(&mut self) -> Parsed {
        loop {
            self.type_words()?;
            if self.eat(Kind::Assign) {
                self.initializer()?;
            }
            if !self.eat(Kind::Comma) {
                return self.expect(Kind::Semicolon, "`;`");
            }
        }
    }

    fn after_keyword(&mut self, keyword: Kind) -> Parsed {
        match keyword {
            Kind::If | Kind::While | Kind::Switch => {
                self.parenthesized()?;
                self.statement()?;
                if keyword == Kind::If && self.eat(Kind::Else) { self.statement() } else { Ok(()) }
            }
            Kind::Do => {
                self.statement()?;
                self.expect(Kind::While, "`while`")?;
                self.parenthesized()?;
                self.expect(Kind::Semicolon, "`;`")
            }
            Kind::For => {
                self.expect(Kind::LeftParen, "`(`")?;
                self.statement()?;
                self.optional_expression(Kind::Semicolon, "`;`")?;
                self.optional_expression(Kind::RightParen, "`)`")?;
                self.statement()
            }
            Kind::Return => self.optional_expression(Kind::Semicolon, "`;`"),
            Kind::Goto => self.name().and_then(|()| self.expect(Kind::Semicolon, "`;`")),
            Kind::Semicolon => Ok(()),
            _ => self.expect(Kind::Semicolon, "`;`"),
        }
    }

    fn expression(&mut self) -> Parsed {
        let start = self.position;
        self.assignment()?;
        while self.eat(Kind::Comma) {
            self.assignment()?;
        }
        self.finish(start, None);
        Ok(())
    }

    fn assignment(&mut self) -> Parsed {
        let start = self.position;
        self.conditional()?;
        if is_assignment(self.peek()) {
            self.position += 1;
            self.assignment()?;
            self.finish(start, None);
        }
        Ok(())
    }

    fn conditional(&mut self) -> Parsed {
        let start = self.position;
        self.binary(1)?;
        if self.eat(Kind::Question) {
            self.optional_expression(Kind::Colon, "`:`")?;
            self.conditional()?;
            self.finish(start, None);
        }
        Ok(())
    }

    fn binary(&mut self, least: u8) -> Parsed {
        let start = self.position;
        self.unary()?;
        while let Some(level) = precedence(self.peek()).filter(|&level| level >= least) {
            self.position += 1;
            self.binary(level + 1)?;
            self.finish(start, None);
        }
        Ok(())
    }

    fn unary(&mut self) -> Parsed {
        use Kind::*;
        let start = self.position;
        match self.peek() {
            Sizeof | Alignof | GnuAlignof => {
                self.position += 1;
                if self.opens_type() { self.enclosed_type() } else { self.unary() }?;
            }
            Plus | Minus | Star | Ampersand | Tilde | Bang | PlusPlus | MinusMinus => {
                self.position += 1;
                self.unary()?;
            }
            LeftParen if self.opens_type() => {
                self.enclosed_type()?;
                if self.peek() == LeftBrace { self.initializer() } else { self.unary() }?;
            }
            _ => return self.postfix(),
        }
        self.finish(start, None);
        Ok(())
    }

    fn postfix(&mut self) -> Parsed {
        let start = self.position;
        self.primary()?;
        loop {
            if self.eat(Kind::LeftParen) {
                self.arguments()?;
            } else if self.eat(Kind::LeftBracket) {
                self.expression()?;
                self.expect(Kind::RightBracket, "`]`")?;
            } else if self.eat(Kind::Dot) || self.eat(Kind::Arrow) {
                self.name()?;
            } else if !self.eat(Kind::PlusPlus) && !self.eat(Kind::MinusMinus) {
                return Ok(());
            }
            self.finish(start, None);
        }
    }

    fn arguments(&mut self) -> Parsed {
        let first = self.position;
        while !self.eat(Kind::RightParen) {
            if self.position > first {
                self.expect(Kind::Comma, "`,` or `)`")?;
            }
            let start = self.position;
            match self.sort(start) {
                Some(Sort::Arguments) => self.position += 1,
                // A macro can take a type.
                _ if self.surely_starts_type(start) => self.type_words()?,
                _ => self.assignment()?,
            }
            self.finish(start, None);
        }
        Ok(())
    }

    fn primary(&mut self) -> Parsed {
        let (start, mut form) = (self.position, None);
        match self.peek() {
            Kind::Identifier if matches!(self.sort(start), None | Some(Sort::Expression | Sort::Name)) => {
                self.position += 1
            }
            Kind::Number | Kind::Character => self.position += 1,
            Kind::String => while self.eat(Kind::String) {},
            Kind::LeftParen => {
                form = Some(Form::Parentheses);
                self.parenthesized()?;
            }
            _ => return Err(self.expected("an expression")),
        }
        self.finish(start, form);
        Ok(())
    }
}
