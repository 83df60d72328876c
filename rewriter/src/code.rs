//! A top-level declaration as [`Syntax`], made from the runs of its typed tree.

use std::cell::RefCell;
use std::ops::Deref;

use pefacts_frontend::tree::{Expr, ExprId, ExprKind, Run, Statement, StatementKind, TopLevel, Tree};
use pefacts_frontend::{Kind, Provenance};
use pefacts_ir::TypeId;
use rustc_hash::FxHashSet;

use crate::syntax::{Form, NodeId, Syntax};
use crate::text;
use crate::unit::Unit;

#[derive(Clone, Copy)]
pub(crate) enum Meaning<'a> {
    /// Parentheses, and what the type checker has replaced by one of its operands.
    None,
    Expr(ExprId),
    /// That of a `for` is the loop without its first clause.
    Statement(&'a StatementKind),
    /// The parts of a declaration.
    Parts(&'a [Statement]),
}

pub(crate) struct Code<'a> {
    pub unit: &'a Unit<'a>,
    pub declaration: &'a TopLevel,
    pub tree: &'a Tree,
    syntax: Syntax<Meaning<'a>>,
    /// The words of the declaration, and the fresh names so far.
    names: RefCell<FxHashSet<Vec<u8>>>,
}

impl<'a> Deref for Code<'a> {
    type Target = Syntax<Meaning<'a>>;

    fn deref(&self) -> &Self::Target {
        &self.syntax
    }
}

impl<'a> Code<'a> {
    pub fn new(unit: &'a Unit<'a>, declaration: &'a TopLevel) -> Self {
        let mut runs = Runs { unit, found: Vec::new() };
        match declaration {
            TopLevel::Function(function) => {
                runs.found.push((function.run, Some(Form::Top), Meaning::None));
                runs.statement(&function.body, false);
            }
            TopLevel::Declaration { run, parts, .. } => {
                runs.found.push((*run, Some(Form::Top), Meaning::None));
                runs.found.push((*run, Some(Form::Declaration), Meaning::Parts(parts)));
            }
        }
        runs.expressions(declaration);
        let syntax = Syntax::new(runs.found, |token| unit.reading.kind(token));
        Code { unit, declaration, tree: declaration.tree(), syntax, names: RefCell::default() }
    }

    pub fn kind(&self, token: u32) -> Kind {
        self.unit.reading.kind(token)
    }

    pub fn spelling(&self, token: u32) -> &'a [u8] {
        self.unit.reading.spelling(token)
    }

    pub fn provenance(&self, token: u32) -> Provenance {
        self.unit.reading.unit.origins.of(token).map_or(Provenance::Unknown, |origin| origin.provenance)
    }

    /// The typed expression of a node, within any parentheses.
    pub fn expr(&self, node: NodeId) -> Option<&'a Expr> {
        let Meaning::Expr(expr) = self[self.bare(node)].meaning else { return None };
        Some(&self.tree[expr])
    }

    pub fn ty(&self, node: NodeId) -> Option<TypeId> {
        self.expr(node).map(|expr| expr.ty)
    }

    pub fn constant(&self, node: NodeId) -> Option<u128> {
        self.expr(node)?.constant.expand().map(|constant| self.tree.constants[constant])
    }

    pub fn integer(&self, node: NodeId) -> Option<i128> {
        let ty = self.ty(node).filter(|&ty| self.unit.types.is_integer(ty))?;
        Some(self.unit.types.scalar(ty)?.extend(self.constant(node)?))
    }

    pub fn is_lvalue(&self, node: NodeId) -> bool {
        use ExprKind::*;
        match self.expr(node).map(|expr| &expr.kind) {
            Some(Member { .. }) if self.kind(self[self.bare(node)].run.end - 2) == Kind::Dot => {
                self.children(self.bare(node)).next().is_some_and(|record| self.is_lvalue(record))
            }
            kind => matches!(kind, Some(Local(_) | Global(_) | Dereference(_) | Member { .. } | Element { .. })),
        }
    }

    /// Set if the node is a bit-field.
    pub fn bit_width(&self, node: NodeId) -> Option<u32> {
        let ExprKind::Member { record, field } = self.expr(node)?.kind else { return None };
        self.unit.types.fields(self.tree[record].ty)[field as usize].bit_width
    }

    /// The type after the integer promotions.
    pub fn promoted_type(&self, node: NodeId) -> Option<TypeId> {
        let is_narrow = self.bit_width(node).is_some_and(|width| width < 32);
        if is_narrow { Some(TypeId::INT) } else { Some(self.unit.types.promoted(self.ty(node)?)) }
    }

    /// Whether only its type counts, or chooses among alternatives.
    pub fn is_in_type_operand(&self, node: NodeId) -> bool {
        let reading = self.unit.reading;
        std::iter::once(node).chain(self.ancestors(node)).any(|node| {
            let start = self[node].run.start;
            let keyword = (start >= 2 && reading.kind(start - 1) == Kind::LeftParen).then(|| reading.kind(start - 2));
            let outer = &self[self[node].parent];
            matches!(keyword, Some(Kind::Typeof | Kind::TypeofUnqual | Kind::Generic))
                || outer.form == Form::Sizeof
                || reading.spelling(outer.run.start) == b"__builtin_classify_type"
        })
    }

    /// Whether the node is a declaration whose variable takes the type of its initializer.
    pub fn infers_type(&self, node: NodeId) -> bool {
        let end = self.children(node).next().map_or(0, |first| self[first].run.start);
        self[node].form == Form::Declaration
            && (self[node].run.start..end).any(|token| matches!(self.kind(token), Kind::AutoType | Kind::Auto))
    }

    /// The names that a declaration brings into scope. Of a type's definition, all its words are taken for such.
    pub fn declared_names(&self, node: NodeId) -> Vec<&'a [u8]> {
        let Meaning::Parts(parts) = self[node].meaning else { return Vec::new() };
        let names = |part: &'a Statement| match &part.kind {
            StatementKind::Declare { local, .. } | StatementKind::DeclareDynamic { local, .. } => {
                vec![self.spelling(self.tree.locals[*local].run.start)]
            }
            StatementKind::Introduce { name, .. } => vec![name.as_bytes()],
            StatementKind::DefineType(_) => {
                let words = (part.run.start..part.run.end).filter(|&token| self.kind(token) == Kind::Identifier);
                words.map(|token| self.spelling(token)).collect()
            }
            _ => Vec::new(),
        };
        parts.iter().flat_map(names).collect()
    }

    /// A name like `base` that hides nothing the declaration refers to, in any branch of an `#if`.
    pub fn fresh_name(&self, base: &str) -> String {
        let (mut names, run) = (self.names.borrow_mut(), self.declaration.run());
        if names.is_empty() {
            names.extend((run.start..run.end).map(|token| self.spelling(token).to_vec()));
            names.extend(text::spellings(self.unit.text(self.unit.around(run))).map(<[u8]>::to_vec));
        }
        // All units that read a header must choose alike, so there the rest of the unit has no say.
        let (reading, is_in_header) = (self.unit.reading, !self.unit.place(run).0.ends_with(".c"));
        let is_used =
            |name: &[u8]| if is_in_header { reading.is_macro(name, run.start) } else { reading.mentions(name) };
        let is_taken = |name: &[u8]| Kind::of_word(name) != Kind::Identifier || is_used(name);
        let numbered = |number| if number == 1 { base.to_owned() } else { format!("{base}_{number}") };
        let is_fresh = |name: &String| !names.contains(name.as_bytes()) && !is_taken(name.as_bytes());
        let name = (1..).map(numbered).find(is_fresh).unwrap_or_default();
        names.insert(name.clone().into_bytes());
        name
    }
}

struct Runs<'a> {
    unit: &'a Unit<'a>,
    found: Vec<(Run, Option<Form>, Meaning<'a>)>,
}

impl<'a> Runs<'a> {
    fn statement(&mut self, statement: &'a Statement, is_in_block: bool) {
        use StatementKind::*;
        let is_label = |part: &Statement| matches!(part.kind, Label(_) | Case { .. } | Default);
        let keyword = |keyword| Form::Statement(keyword);
        let (mut kind, mut parts) = (&statement.kind, Vec::<&Statement>::new());
        let form = match &statement.kind {
            Sequence(labeled) if labeled.first().is_some_and(is_label) => {
                if !is_in_block {
                    self.found.push((statement.run, Some(Form::Labeled), Meaning::None));
                }
                return labeled.iter().for_each(|part| self.statement(part, true));
            }
            Sequence(parts) => return self.found.push((statement.run, Some(Form::Declaration), Meaning::Parts(parts))),
            Block(block) => match &block[..] {
                [first, Statement { kind: repetition @ Loop { body, .. }, run }] if run.start < first.run.start => {
                    (kind, parts) = (repetition, vec![first, body]);
                    keyword(Kind::For)
                }
                _ => {
                    parts.extend(block.iter().filter(|item| item.run.start > statement.run.start));
                    Form::Block
                }
            },
            If { then, otherwise, .. } => {
                parts.extend([&**then].into_iter().chain(otherwise.as_deref()));
                keyword(Kind::If)
            }
            Loop { body, tests_first, .. } => {
                parts.push(body);
                keyword(if *tests_first { Kind::While } else { Kind::Do })
            }
            Switch { body, .. } => {
                parts.push(body);
                keyword(Kind::Switch)
            }
            Label(_) | Case { .. } | Default => Form::Label,
            Expression(_) => Form::Effect,
            Goto(_) | ComputedGoto(_) => keyword(Kind::Goto),
            Break => keyword(Kind::Break),
            Continue => keyword(Kind::Continue),
            Return(_) => keyword(Kind::Return),
            _ => keyword(self.unit.reading.kind(statement.run.start)),
        };
        self.found.push((statement.run, Some(form), Meaning::Statement(kind)));
        parts.into_iter().for_each(|part| self.statement(part, form == Form::Block));
    }

    fn expressions(&mut self, declaration: &'a TopLevel) {
        let (reading, tree, whole) = (self.unit.reading, declaration.tree(), declaration.run());
        let mut spelled: Vec<(Run, Meaning)> = Vec::with_capacity(tree.expressions.len());
        let mut ends_of_calls = FxHashSet::default();
        // A later expression is made from earlier ones, so of those with one run it says most.
        for (id, expr) in tree.expressions.iter().rev().filter(|(_, it)| !it.is_implicit && it.run.start < it.run.end) {
            spelled.push((expr.run, Meaning::Expr(id)));
            match &expr.kind {
                ExprKind::Block { statements, .. } => statements.iter().for_each(|it| self.statement(it, true)),
                ExprKind::Call(_) => _ = ends_of_calls.insert(expr.run.end),
                _ => {}
            }
        }
        for token in (whole.start + 1..whole.end).filter(|&token| reading.kind(token) == Kind::LeftParen) {
            if reading.kind(token - 1) == Kind::Generic || reading.spelling(token - 1).starts_with(b"__builtin_") {
                spelled.push((Run { start: token - 1, end: reading.partner(token) + 1 }, Meaning::None));
            }
        }
        for (mut run, meaning) in spelled {
            self.found.push((run, None, meaning));
            while run.start >= 2
                && reading.kind(run.start - 1) == Kind::LeftParen
                && reading.partner(run.start - 1) == run.end
                && can_precede_operand(reading.kind(run.start - 2))
                && !ends_of_calls.contains(&(run.end + 1))
            {
                run = Run { start: run.start - 1, end: run.end + 1 };
                self.found.push((run, Some(Form::Parentheses), Meaning::None));
            }
        }
    }
}

/// Whether a `(` after this token can group an expression.
fn can_precede_operand(kind: Kind) -> bool {
    use Kind::*;
    !kind.is_word() && kind != String
        || matches!(kind, Return | Sizeof | Alignof | GnuAlignof | Case | Else | Do | Extension | Real | Imag)
}
