//! Statements. Each function here takes the tokens up to the end of the block, and the run of its result says how
//! many of them it used.

use pefacts_ir::TypeId;

use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::syntax::Grammar;
use crate::tree::{ExprId, ExprKind, Label, LabelId, Statement, StatementKind};

pub(super) struct Switch {
    ty: TypeId,
    /// The least and the greatest value of each case.
    cases: Vec<(i128, i128, Run)>,
    has_default: bool,
}

fn statement(kind: StatementKind, start: u32, end: u32) -> Checked<Statement> {
    Ok(Statement { kind, run: Run::new(start, end) })
}

impl Checker<'_> {
    pub(super) fn block_items(&mut self, mut rest: Run) -> Checked<Vec<Statement>> {
        let cleanups = self.state(rest)?.cleanups.len();
        let mut statements = Vec::new();
        while !rest.is_empty() {
            let item = self.statement(rest, true)?;
            rest.start = item.run.end;
            statements.push(item);
        }
        self.state(rest)?.cleanups.truncate(cleanups);
        Ok(statements)
    }

    pub(super) fn statement_expression(&mut self, inside: Run, run: Run) -> Checked<ExprId> {
        let outer = std::mem::replace(&mut self.context.is_static_initializer, false);
        let statements = self.scoped(|this| this.block_items(inside));
        self.context.is_static_initializer = outer;
        let mut statements = statements?;
        let mut last = statements.last_mut();
        while let Some(Statement { kind: StatementKind::Sequence(parts), run }) = last {
            last = parts.last_mut().filter(|part| part.run.end == run.end);
        }
        let value = last.and_then(|last| match last.kind {
            StatementKind::Expression(value) => {
                last.kind = StatementKind::Empty;
                Some(value)
            }
            _ => None,
        });
        let ty = value.map_or(TypeId::VOID, |value| self.ty(value));
        Ok(self.node(ExprKind::Block { statements: statements.into(), value }, ty, run))
    }

    /// A statement with its labels, or in a block also a declaration.
    fn statement(&mut self, mut rest: Run, in_block: bool) -> Checked<Statement> {
        let start = rest.start;
        let mut parts = Vec::new();
        while let Some(label) = self.label_at(rest)? {
            rest.start = label.run.end;
            parts.push(label);
        }
        if parts.is_empty() {
            return self.nested(rest, |this| this.unlabeled(rest, in_block));
        }
        if !rest.is_empty() {
            parts.push(self.nested(rest, |this| this.unlabeled(rest, in_block))?);
        }
        let end = parts.last().map_or(start, |last| last.run.end);
        statement(StatementKind::Sequence(parts), start, end)
    }

    /// The body of an `if`, a loop or a `switch`.
    fn substatement(&mut self, start: u32, rest: Run) -> Checked<Box<Statement>> {
        self.scoped(|this| this.statement(Run::new(start, rest.end), false)).map(Box::new)
    }

    fn label_at(&mut self, rest: Run) -> Checked<Option<Statement>> {
        let start = if self.stream.kind(rest.start) == Kind::LeftBracket {
            self.skip_attributes(rest.start)
        } else {
            rest.start
        };
        let (kind, colon) = match self.stream.kind(start) {
            Kind::Identifier if self.stream.kind(start + 1) == Kind::Colon => (self.define_label(start)?, start + 1),
            Kind::Default => {
                if std::mem::replace(&mut self.enclosing_switch(start)?.has_default, true) {
                    return fault(Run::single(start), "this `switch` already has a `default`");
                }
                (StatementKind::Default, start + 1)
            }
            Kind::Case => {
                let colon =
                    self.expression_end(Run::new(start, rest.end), Kind::Colon).unwrap_or(start + 2).min(rest.end);
                (self.case(Run::new(start + 1, colon))?, colon)
            }
            _ => return Ok(None),
        };
        statement(kind, rest.start, self.expect(colon, Kind::Colon)?).map(Some)
    }

    fn enclosing_switch(&mut self, keyword: u32) -> Checked<&mut Switch> {
        let run = Run::single(keyword);
        self.state(run)?.switches.last_mut().map_or_else(|| fault(run, "this label stands in no `switch`"), Ok)
    }

    fn case(&mut self, run: Run) -> Checked<StatementKind> {
        let ty = self.enclosing_switch(run.start - 1)?.ty;
        let (low, high) = self.constant_range(run)?;
        let mut bound = |expr| -> Checked<(ExprId, i128)> {
            let value = self.required_integer(expr)?;
            let constant = self.constant(value as u128, ty, self.run(expr));
            Ok((constant, self.required_integer(constant)?))
        };
        let ((low, least), (high, greatest)) = (bound(low)?, bound(high)?);
        self.enclosing_switch(run.start - 1)?.cases.push((least, greatest, run));
        Ok(StatementKind::Case { low, high })
    }

    fn new_label(&mut self, name: u32) -> LabelId {
        let label = Label {
            name: self.name(name),
            run: Run::single(name),
            is_defined: false,
            is_addressed: false,
            cleanups: Vec::new(),
        };
        self.context.tree.labels.push(label)
    }

    pub(super) fn label(&mut self, name: u32) -> Checked<LabelId> {
        self.expect(name, Kind::Identifier)?;
        let symbol = self.stream.symbol(name);
        if let Some(label) =
            self.context.scopes.labels.get(symbol).or(self.state(Run::single(name))?.labels.get(&symbol).copied())
        {
            return Ok(label);
        }
        let label = self.new_label(name);
        self.state(Run::single(name))?.labels.insert(symbol, label);
        Ok(label)
    }

    fn define_label(&mut self, name: u32) -> Checked<StatementKind> {
        let (id, run) = (self.label(name)?, Run::single(name));
        let cleanups = self.state(run)?.cleanups.clone();
        let label = &mut self.context.tree.labels[id];
        if std::mem::replace(&mut label.is_defined, true) {
            return fault(run, format!("the label `{}` is already defined", label.name));
        }
        (label.run, label.cleanups) = (run, cleanups);
        Ok(StatementKind::Label(id))
    }

    /// The tokens from `start` to the next semicolon.
    fn up_to_semicolon(&self, start: u32, rest: Run) -> Checked<Run> {
        match self.stream.find(Run::new(start, rest.end), Kind::Semicolon) {
            Some(semicolon) => Ok(Run::new(start, semicolon)),
            None => fault(Run::single(rest.end - 1), "a `;` is missing after this"),
        }
    }

    fn unlabeled(&mut self, rest: Run, in_block: bool) -> Checked<Statement> {
        let stream = self.stream;
        let start = if stream.kind(rest.start) == Kind::Asm { rest.start } else { self.skip_attributes(rest.start) };
        let (kind, end) = match stream.kind(start) {
            _ if start >= rest.end => return self.unexpected(rest.end),
            Kind::Semicolon => (StatementKind::Empty, start + 1),
            Kind::LeftBrace => {
                (StatementKind::Block(self.scoped(|this| this.block_items(stream.inside(start)))?), stream.after(start))
            }
            Kind::If => self.scoped(|this| this.if_statement(start, rest))?,
            Kind::While | Kind::Do => self.scoped(|this| this.while_statement(start, rest))?,
            Kind::For => self.scoped(|this| this.for_statement(start, rest))?,
            Kind::Switch => self.scoped(|this| this.switch_statement(start, rest))?,
            Kind::StaticAssert => {
                (StatementKind::Empty, self.static_assertion(start).and_then(|end| self.expect(end, Kind::Semicolon))?)
            }
            _ if self.starts_specifiers(start) => {
                let extent = self.declaration_extent(rest).filter(|_| in_block);
                let Some(extent) = extent else { return self.unexpected(start) };
                if extent.body.is_some() {
                    return fault(extent.declarators, "nested functions are not supported");
                }
                let mut parts = Vec::new();
                self.declaration(extent, &mut parts)?;
                (StatementKind::Sequence(parts), extent.end)
            }
            _ => {
                let run = self.up_to_semicolon(start, rest)?;
                (self.simple_statement(run)?, run.end + 1)
            }
        };
        statement(kind, rest.start, end)
    }

    /// A statement that holds no other, without its semicolon.
    fn simple_statement(&mut self, run: Run) -> Checked<StatementKind> {
        let operand = Run::new(run.start + 1, run.end);
        match self.stream.kind(run.start) {
            Kind::Return => self.return_statement(operand),
            Kind::Goto if self.stream.kind(operand.start) == Kind::Star => {
                let address = self.value(Run::new(operand.start + 1, run.end))?;
                self.convert_for_assignment(address, TypeId::VOID_POINTER).map(StatementKind::ComputedGoto)
            }
            Kind::Goto => self
                .label(operand.start)
                .and_then(|label| self.expect(operand.start + 1, Kind::Semicolon).map(|_| StatementKind::Goto(label))),
            keyword @ (Kind::Break | Kind::Continue) => {
                self.expect(operand.start, Kind::Semicolon)?;
                let state = self.state(run)?;
                match keyword {
                    Kind::Continue if state.loops > 0 => Ok(StatementKind::Continue),
                    Kind::Break if state.loops > 0 || !state.switches.is_empty() => Ok(StatementKind::Break),
                    _ => fault(run, "this stands in no loop"),
                }
            }
            Kind::Label => {
                for name in self.parts(operand) {
                    self.expect(name.start, Kind::Identifier)?;
                    let (label, depth) = (self.new_label(name.start), self.context.scopes.depth);
                    self.context.scopes.labels.declare(self.stream.symbol(name.start), label, depth);
                }
                Ok(StatementKind::Empty)
            }
            Kind::Asm => self.assembly_statement(run),
            _ => self.effects(run).map(StatementKind::Expression),
        }
    }

    fn effects(&mut self, run: Run) -> Checked<ExprId> {
        let expr = self.expression(run)?;
        self.discarded(expr)
    }

    fn condition(&mut self, run: Run) -> Checked<ExprId> {
        let expr = self.expression(run)?;
        self.truth(expr)
    }

    fn return_statement(&mut self, operand: Run) -> Checked<StatementKind> {
        let result = self.state(operand)?.result;
        if operand.is_empty() {
            return Ok(StatementKind::Return(None));
        }
        let value = self.value(operand)?;
        let value = if self.types.is_void(result) {
            self.discarded(value)?
        } else {
            self.convert_for_assignment(value, result)?
        };
        Ok(StatementKind::Return(Some(value)))
    }

    fn if_statement(&mut self, keyword: u32, rest: Run) -> Checked<(StatementKind, u32)> {
        let test = self.parenthesized(keyword + 1)?;
        let (condition, then) = (self.condition(test)?, self.substatement(test.end + 1, rest)?);
        let has_else = self.stream.kind(then.run.end) == Kind::Else;
        let otherwise = has_else.then(|| self.substatement(then.run.end + 1, rest)).transpose()?;
        let end = otherwise.as_ref().unwrap_or(&then).run.end;
        Ok((StatementKind::If { condition, then, otherwise }, end))
    }

    fn loop_body(&mut self, start: u32, rest: Run) -> Checked<Box<Statement>> {
        self.state(rest)?.loops += 1;
        let body = self.substatement(start, rest)?;
        self.state(rest)?.loops -= 1;
        Ok(body)
    }

    fn while_statement(&mut self, keyword: u32, rest: Run) -> Checked<(StatementKind, u32)> {
        let tests_first = self.stream.kind(keyword) == Kind::While;
        let (condition, body, end) = if tests_first {
            let test = self.parenthesized(keyword + 1)?;
            let (condition, body) = (self.condition(test)?, self.loop_body(test.end + 1, rest)?);
            let end = body.run.end;
            (condition, body, end)
        } else {
            let body = self.loop_body(keyword + 1, rest)?;
            let test = self.parenthesized(self.expect(body.run.end, Kind::While)?)?;
            (self.condition(test)?, body, self.expect(test.end + 1, Kind::Semicolon)?)
        };
        Ok((StatementKind::Loop { condition: Some(condition), step: None, body, tests_first }, end))
    }

    fn for_statement(&mut self, keyword: u32, rest: Run) -> Checked<(StatementKind, u32)> {
        let clauses = self.parenthesized(keyword + 1)?;
        let cleanups = self.state(rest)?.cleanups.len();
        let first =
            self.unlabeled(Run::new(clauses.start, self.up_to_semicolon(clauses.start, clauses)?.end + 1), true)?;
        let test = self.up_to_semicolon(first.run.end, clauses)?;
        let condition = (!test.is_empty()).then(|| self.condition(test)).transpose()?;
        let last = Run::new(test.end + 1, clauses.end);
        let step = (!last.is_empty()).then(|| self.effects(last)).transpose()?;
        let body = self.loop_body(clauses.end + 1, rest)?;
        self.state(rest)?.cleanups.truncate(cleanups);
        let end = body.run.end;
        let repetition = statement(StatementKind::Loop { condition, step, body, tests_first: true }, keyword, end)?;
        Ok((StatementKind::Block(vec![first, repetition]), end))
    }

    fn switch_statement(&mut self, keyword: u32, rest: Run) -> Checked<(StatementKind, u32)> {
        let test = self.parenthesized(keyword + 1)?;
        let value = self.value(test)?;
        if !self.types.is_integer(self.type_known(value)?) {
            return fault(test, "only an integer can be switched on");
        }
        let value = self.promote(value);
        let ty = self.ty(value);
        self.state(rest)?.switches.push(Switch { ty, cases: Vec::new(), has_default: false });
        let body = self.substatement(test.end + 1, rest)?;
        let mut cases = self.state(rest)?.switches.pop().map_or_else(Vec::new, |switch| switch.cases);
        cases.retain(|(low, high, _)| low <= high);
        cases.sort_by_key(|&(low, ..)| low);
        if let Some(pair) = cases.windows(2).find(|pair| pair[0].1 >= pair[1].0) {
            return fault(pair[1].2, "another case has this value too");
        }
        let end = body.run.end;
        Ok((StatementKind::Switch { value, body }, end))
    }
}
