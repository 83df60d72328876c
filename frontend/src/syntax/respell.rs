//! Respells a phrase in the part of C that lang-c reads correctly.
//!
//! Each [`Slot`] of the result is one token for lang-c, and stands for a run of real tokens:
//!
//! | Real tokens | Spelled |
//! |---|---|
//! | a name, a literal, `&&label`, `(group)`, `({ block })`, `(type){ list }`, `_Generic(…)`, `__builtin_…(…)` | `x` |
//! | an argument, a subscript, an initializer; the missing operand of `a ?: b` | `x` |
//! | all the specifiers of a declaration, even none (implicit `int`); the type in a cast | `int` |
//! | `_Alignof`, `__alignof__` | `sizeof` |
//! | `__real__`, `__imag__` | `~` |
//! | `*` with its qualifiers; `[` with the array's size | `*`, `[` |
//! | the `: width` of a bit-field; its missing name | `= x`, `x` |
//! | `(...)` as a parameter list | `(int, ...)` |
//! | attributes, assembler names, `__extension__` | nothing |
//!
//! So lang-c never meets a typedef name, whose scope it gets wrong, nor nested expressions, on which its time grows
//! faster than their size. And since names are gone, most phrases come out like an earlier one.

use smallvec::SmallVec;

use super::Grammar;
use crate::lex::Kind;
use crate::lex::stream::Run;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Category {
    Expression,
    /// Without its semicolon. Also a member declaration, and the head of a function definition.
    Declaration,
    TypeName,
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub spelled: Kind,
    pub run: Run,
}

pub(super) type Slots = SmallVec<[Slot; 12]>;

pub(super) fn respell<'a>(grammar: &impl Grammar<'a>, category: Category, run: Run) -> Slots {
    let mut respeller = Respeller { grammar, slots: Slots::new(), position: run.start, end: run.end };
    match category {
        Category::Expression => respeller.expression(),
        Category::Declaration | Category::TypeName => respeller.declaration(category),
    }
    respeller.slots
}

struct Respeller<'g, G> {
    grammar: &'g G,
    slots: Slots,
    position: u32,
    end: u32,
}

impl<'a, G: Grammar<'a>> Respeller<'_, G> {
    /// Spells the tokens from the current one up to `end` as one token.
    fn emit(&mut self, spelled: Kind, end: u32) {
        self.slots.push(Slot { spelled, run: Run::new(self.position, end) });
        self.position = end;
    }

    fn emit_one(&mut self, spelled: Kind) {
        self.emit(spelled, self.position + 1);
    }

    fn emit_nothing_as(&mut self, spelled: Kind) {
        self.emit(spelled, self.position);
    }

    /// Leaves the place empty if there are no tokens, so that lang-c reports it.
    fn emit_operand(&mut self, end: u32) {
        if self.position < end {
            self.emit(Kind::Identifier, end);
        }
    }

    fn last(&self) -> Option<Kind> {
        self.slots.last().map(|slot| slot.spelled)
    }

    fn expression(&mut self) {
        let stream = self.grammar.stream();
        let mut after_operand = false;
        while self.position < self.end {
            let kind = stream.kind(self.position);
            if !after_operand && let Some(end) = self.grammar.operand_end(self.position) {
                self.emit(Kind::Identifier, end);
                after_operand = true;
                continue;
            }
            after_operand = match kind {
                Kind::LeftParen | Kind::LeftBracket => self.group(kind, after_operand),
                Kind::Dot | Kind::Arrow if stream.kind(self.position + 1) == Kind::Identifier => {
                    self.emit_one(kind);
                    self.emit_one(Kind::Identifier);
                    true
                }
                _ => {
                    self.operator(kind);
                    after_operand && matches!(kind, Kind::PlusPlus | Kind::MinusMinus)
                }
            };
        }
    }

    fn operator(&mut self, kind: Kind) {
        match kind {
            Kind::Extension => self.position += 1,
            Kind::Alignof | Kind::GnuAlignof | Kind::Sizeof => self.emit_one(Kind::Sizeof),
            Kind::Real | Kind::Imag => self.emit_one(Kind::Tilde),
            Kind::Colon if self.last() == Some(Kind::Question) => {
                self.emit_nothing_as(Kind::Identifier);
                self.emit_one(kind);
            }
            _ if kind.is_word() => self.emit_one(Kind::Stray),
            _ => self.emit_one(kind),
        }
    }

    /// Spells a subscript, an argument list or a type in parentheses, and says whether that ends an operand.
    fn group(&mut self, open: Kind, after_operand: bool) -> bool {
        let inside = self.grammar.stream().inside(self.position);
        let is_measured = self.last() == Some(Kind::Sizeof);
        self.emit_one(open);
        if open == Kind::LeftBracket {
            self.emit_operand(inside.end);
        } else if after_operand {
            let mut arguments = self.grammar.list(inside);
            while let Some(argument) = arguments.next(self.grammar) {
                self.emit_operand(argument.end);
                if argument.end < inside.end {
                    self.emit_one(Kind::Comma);
                }
            }
        } else {
            self.emit(Kind::Int, inside.end);
        }
        self.emit_one(self.grammar.stream().kind(inside.end));
        after_operand || is_measured
    }

    fn specifiers(&mut self) {
        self.emit(Kind::Int, self.grammar.specifiers_end(self.position).min(self.end));
    }

    fn declaration(&mut self, category: Category) {
        let stream = self.grammar.stream();
        let mut depth = 0u32;
        // Until the declarator has its name, a typedef name in parentheses is that name.
        let mut is_named = category == Category::TypeName;
        self.specifiers();
        loop {
            self.position = self.grammar.skip_attributes(self.position);
            if self.position >= self.end {
                return;
            }
            match stream.kind(self.position) {
                Kind::Star => self.pointer(),
                Kind::LeftBracket => {
                    self.emit(Kind::LeftBracket, stream.partner(self.position));
                    self.emit_one(Kind::RightBracket);
                }
                Kind::Assign | Kind::Colon if depth == 0 => self.initializer(is_named),
                Kind::Identifier => {
                    is_named = true;
                    self.emit_one(Kind::Identifier);
                }
                kind @ (Kind::LeftParen | Kind::Comma) => {
                    depth += u32::from(kind == Kind::LeftParen);
                    is_named &= depth > 0;
                    self.emit_one(kind);
                    if is_named && self.grammar.starts_specifiers(self.position) {
                        self.specifiers();
                    } else if kind == Kind::LeftParen && stream.kind(self.position) == Kind::Ellipsis {
                        self.emit_nothing_as(Kind::Int);
                        self.emit_nothing_as(Kind::Comma);
                    }
                }
                Kind::RightParen => {
                    depth = depth.saturating_sub(1);
                    self.emit_one(Kind::RightParen);
                }
                Kind::Ellipsis => self.emit_one(Kind::Ellipsis),
                _ => self.emit_one(Kind::Stray),
            }
        }
    }

    fn pointer(&mut self) {
        let mut end = self.grammar.skip_attributes(self.position + 1);
        while self.grammar.stream().kind(end).is_qualifier() {
            end = self.grammar.skip_attributes(end + 1);
        }
        self.emit(Kind::Star, end);
    }

    fn initializer(&mut self, is_named: bool) {
        if !is_named && self.grammar.stream().kind(self.position) == Kind::Colon {
            self.emit_nothing_as(Kind::Identifier);
        }
        self.emit_one(Kind::Assign);
        self.emit_operand(
            self.grammar.expression_end(Run::new(self.position, self.end), Kind::Comma).unwrap_or(self.end),
        );
    }
}

/// The text that lang-c gets for a slot.
#[rustfmt::skip]
pub(super) fn spelling(kind: Kind) -> &'static str {
    use Kind::*;
    match kind {
        Identifier => "x", Int => "int", Sizeof => "sizeof",
        LeftParen => "(", RightParen => ")", LeftBracket => "[", RightBracket => "]",
        Comma => ",", Colon => ":", Question => "?", Ellipsis => "...", Dot => ".", Arrow => "->",
        Plus => "+", Minus => "-", Star => "*", Slash => "/", Percent => "%", Ampersand => "&", Bar => "|",
        Caret => "^", Tilde => "~", Bang => "!", PlusPlus => "++", MinusMinus => "--",
        ShiftLeft => "<<", ShiftRight => ">>", Less => "<", Greater => ">", LessEqual => "<=", GreaterEqual => ">=",
        EqualEqual => "==", NotEqual => "!=", AndAnd => "&&", BarBar => "||",
        Assign => "=", PlusAssign => "+=", MinusAssign => "-=", StarAssign => "*=", SlashAssign => "/=",
        PercentAssign => "%=", AmpersandAssign => "&=", BarAssign => "|=", CaretAssign => "^=",
        ShiftLeftAssign => "<<=", ShiftRightAssign => ">>=",
        _ => "@",
    }
}
