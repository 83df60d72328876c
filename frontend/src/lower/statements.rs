//! Statements as blocks and jumps.

use pefacts_ir::{Block, Case, Edge, Op, Span, Terminator, TypeId, Value};

use super::Lowerer;
use super::objects::Place;
use crate::tree::{ExprId, LabelId, Opaque, Run, Statement, StatementKind};

/// Where `break` or `continue` goes, and how many cleanups are in force there.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    block: Block,
    cleanups: usize,
}

#[derive(Default)]
pub(super) struct OpenSwitch {
    cases: Vec<Case>,
    targets: Vec<Block>,
    default: Option<Block>,
    /// How many cleanups are in force around it.
    cleanups: usize,
}

/// The one block through which all computed jumps go, so that the edges do not grow with their product.
#[derive(Clone, Copy)]
pub(super) struct Dispatch {
    block: Block,
    address: Value,
}

impl Lowerer<'_> {
    /// Lowers a scope. `last` runs at its end, ahead of its cleanups.
    pub(super) fn block<T>(&mut self, statements: &[Statement], last: impl FnOnce(&mut Self) -> T) -> T {
        let cleanups = self.cleanups.len();
        statements.iter().for_each(|statement| self.statement(statement));
        let result = last(self);
        self.clean_up_to(cleanups);
        self.cleanups.truncate(cleanups);
        result
    }

    /// The span of a statement's first token.
    fn keyword(&self, statement: &Statement) -> Span {
        self.span(Run::single(statement.run.start))
    }

    /// The span of the token after a statement, where the code that follows it starts.
    fn sequel(&self, statement: &Statement) -> Span {
        self.span(Run::single(statement.run.end.min(self.function.body.run.end - 1)))
    }

    pub(super) fn statement(&mut self, statement: &Statement) {
        match statement.kind {
            StatementKind::Empty | StatementKind::Introduce { .. } | StatementKind::DefineType(_) => {}
            StatementKind::Expression(expr) => self.discard(expr),
            StatementKind::Declare { local, ref initializer } => match (self.local_place(local), initializer) {
                (place, Some(initializer)) => self.initialize(place, initializer, self.span(statement.run)),
                // Its value from an earlier turn of a loop is gone.
                (Place::Local(_), None) => {
                    let undefined =
                        self.builder.floating(Op::Undefined, self.types.unqualified(self.tree.locals[local].ty));
                    self.builder.write(local, undefined);
                }
                _ => {}
            },
            StatementKind::DeclareDynamic { local, size, align } => {
                let (size, ty, span) =
                    (self.value(size), self.pointer_to(self.tree.locals[local].ty), self.span(statement.run));
                let address = self.builder.instruction(Op::StackAllocate { size, align, is_scoped: true }, ty, span);
                let place = self.local_place(local);
                self.store(place, address, span);
            }
            StatementKind::Cleanup(call) => self.defer(call),
            StatementKind::Block(ref statements) => self.block(statements, |_| ()),
            StatementKind::Sequence(ref statements) => self.sequence(statements),
            StatementKind::If { condition, ref then, ref otherwise } => {
                self.if_statement(statement, condition, then, otherwise.as_deref())
            }
            StatementKind::Loop { condition, step, ref body, tests_first } => {
                self.repeat(statement, condition, step, body, tests_first)
            }
            StatementKind::Switch { value, ref body } => self.switch(statement, value, body),
            StatementKind::Case { .. } | StatementKind::Default => self.sequence(std::slice::from_ref(statement)),
            StatementKind::Label(label) => {
                let block = self.label_block(label);
                self.builder.enter(block);
            }
            StatementKind::Assembly { ref code, ref labels } => self.assembly(statement, code, labels),
            _ => self.jump(statement),
        }
    }

    /// Cases that stand together share a block.
    fn sequence(&mut self, statements: &[Statement]) {
        let mut shared = None;
        for statement in statements {
            if !matches!(statement.kind, StatementKind::Case { .. } | StatementKind::Default) {
                shared = None;
                self.statement(statement);
                continue;
            }
            let block = *shared.get_or_insert_with(|| {
                let block = self.builder.block(self.origins.span(statement.run));
                self.builder.enter(block);
                self.enlist_skipped(&self.cleanups.clone(), self.switches.last().map_or(0, |switch| switch.cleanups));
                block
            });
            let Some(switch) = self.switches.last_mut() else { continue };
            let StatementKind::Case { low, high } = statement.kind else {
                switch.default = Some(block);
                continue;
            };
            let bounds = self.tree.constant(low).zip(self.tree.constant(high));
            let is_ordered = |&(first, last): &(u128, u128)| {
                self.types.scalar(self.tree[low].ty).and_then(|it| it.order(first, last)).is_some_and(|it| it.is_le())
            };
            if let Some((low, high)) = bounds.filter(is_ordered) {
                if switch.targets.last() != Some(&block) {
                    switch.targets.push(block);
                }
                switch.cases.push(Case { low, high, edge: switch.targets.len() as u32 });
            }
        }
    }

    fn if_statement(
        &mut self,
        statement: &Statement,
        condition: ExprId,
        then: &Statement,
        otherwise: Option<&Statement>,
    ) {
        let (first, end) = (self.builder.block(self.keyword(then)), self.builder.block(self.sequel(statement)));
        let second = otherwise.map_or(end, |otherwise| self.builder.block(self.keyword(otherwise)));
        self.branch(condition, [first, second], None);
        self.builder.enter(first);
        self.statement(then);
        if let Some(otherwise) = otherwise {
            self.builder.jump(end, self.span(Run::single(then.run.end)));
            self.builder.enter(second);
            self.statement(otherwise);
        }
        self.builder.enter(end);
    }

    fn repeat(
        &mut self,
        statement: &Statement,
        condition: Option<ExprId>,
        step: Option<ExprId>,
        body: &Statement,
        tests_first: bool,
    ) {
        let (header, end) = (self.builder.block(self.keyword(statement)), self.builder.block(self.sequel(statement)));
        let closing = if tests_first { step } else { condition };
        let latch = closing.map_or(header, |expr| self.builder.block(self.span(self.tree[expr].run)));
        self.builder.enter(header);
        if let Some(condition) = condition.filter(|_| tests_first) {
            let first = self.builder.block(self.keyword(body));
            self.branch(condition, [first, end], None);
            self.builder.enter(first);
        }
        self.breaks.push(Exit { block: end, cleanups: self.cleanups.len() });
        self.continues.push(Exit { block: latch, cleanups: self.cleanups.len() });
        self.statement(body);
        self.breaks.pop();
        self.continues.pop();
        if let Some(closing) = closing {
            self.builder.enter(latch);
            if tests_first { self.discard(closing) } else { self.branch(closing, [header, end], None) }
        }
        self.builder.jump(header, self.keyword(statement));
        self.builder.enter(end);
    }

    fn switch(&mut self, statement: &Statement, switched: ExprId, body: &Statement) {
        let (value, span) = (self.value(switched), self.span(self.tree[switched].run));
        let (start, end) = (self.builder.current(), self.builder.block(self.sequel(statement)));
        self.builder.terminate(Terminator::Unreachable, span);
        self.breaks.push(Exit { block: end, cleanups: self.cleanups.len() });
        self.switches.push(OpenSwitch { cleanups: self.cleanups.len(), ..OpenSwitch::default() });
        self.statement(body);
        self.breaks.pop();
        let OpenSwitch { cases, targets, default, .. } = self.switches.pop().unwrap_or_default();
        let edges: Vec<Edge> = std::iter::once(default.unwrap_or(end)).chain(targets).map(Edge::to).collect();
        self.builder.body.blocks[start].terminator =
            match (self.tree.constant(switched), self.types.scalar(self.tree[switched].ty)) {
                (Some(constant), Some(scalar)) => {
                    let is_at_most = |left, right| scalar.order(left, right).is_some_and(|order| order.is_le());
                    let taken =
                        cases.iter().find(|case| is_at_most(case.low, constant) && is_at_most(constant, case.high));
                    Terminator::Jump(edges[taken.map_or(0, |case| case.edge as usize)].clone())
                }
                _ => Terminator::Switch { value, cases, edges },
            };
        self.builder.enter(end);
    }

    fn label_block(&mut self, label: LabelId) -> Block {
        *self.labels[label].get_or_insert_with(|| {
            let block = self.builder.block(self.origins.span(self.tree.labels[label].run));
            self.builder.body.blocks[block].label = Some(self.tree.labels[label].name.clone());
            block
        })
    }

    /// A new block that only goes on to the label, for jumps that cannot pass arguments.
    fn detour(&mut self, label: LabelId) -> Block {
        let target = self.label_block(label);
        let span = self.builder.body.blocks[target].span;
        let block = self.builder.block(span);
        let data = &mut self.builder.body.blocks[block];
        (data.terminator, data.terminator_span) = (Terminator::Jump(Edge::to(target)), span);
        block
    }

    pub(super) fn label_address(&mut self, label: LabelId) -> Block {
        let block = self.label_addresses[label].unwrap_or_else(|| self.detour(label));
        self.label_addresses[label] = Some(block);
        block
    }

    pub(super) fn finish_dispatch(&mut self) {
        let addressed = self.tree.labels.iter().filter(|(_, label)| label.is_addressed);
        let edges: Vec<Edge> = addressed.map(|(label, _)| Edge::to(self.label_address(label))).collect();
        if let Some(Dispatch { block, address }) = self.dispatch {
            self.builder.enter(block);
            self.builder.terminate(Terminator::IndirectJump { address, edges }, self.builder.body.blocks[block].span);
        }
    }

    fn assembly(&mut self, statement: &Statement, code: &Opaque, labels: &[LabelId]) {
        let (op, span) = (self.opaque(code, true), self.span(statement.run));
        self.builder.instruction(op, TypeId::VOID, span);
        if !labels.is_empty() {
            let next = self.builder.block(self.sequel(statement));
            let edges =
                std::iter::once(next).chain(labels.iter().map(|&label| self.detour(label))).map(Edge::to).collect();
            self.builder.terminate(Terminator::AssemblyJump { edges }, span);
            self.builder.enter(next);
        }
    }

    fn jump(&mut self, statement: &Statement) {
        let span = self.span(statement.run);
        let exit = match statement.kind {
            StatementKind::Break => self.breaks.last().copied(),
            StatementKind::Continue => self.continues.last().copied(),
            StatementKind::Goto(label) => return self.goto(label, span),
            StatementKind::ComputedGoto(address) => return self.computed_goto(address, span),
            StatementKind::Return(value) => return self.return_statement(value, span),
            _ => None,
        };
        if let Some(Exit { block, cleanups }) = exit {
            self.clean_up_to(cleanups);
            self.builder.jump(block, span);
        }
    }

    fn goto(&mut self, label: LabelId, span: Span) {
        let (block, cleanups) = (self.label_block(label), &self.tree.labels[label].cleanups);
        let kept = self.cleanups.iter().zip(cleanups).take_while(|(here, there)| here == there).count();
        self.clean_up_to(kept);
        self.enlist_skipped(cleanups, kept);
        self.builder.jump(block, span);
    }

    fn computed_goto(&mut self, address: ExprId, span: Span) {
        let address = self.value(address);
        let dispatch = *self.dispatch.get_or_insert_with(|| {
            let block = self.builder.block(span);
            Dispatch { block, address: self.builder.parameter(block, TypeId::VOID_POINTER, span) }
        });
        self.builder.jump_with(dispatch.block, Some(address), span);
    }

    fn return_statement(&mut self, expr: Option<ExprId>, span: Span) {
        let value = match expr {
            Some(expr) if !self.types.is_void(self.function.result) => Some(self.value(expr)),
            _ => {
                expr.inspect(|&expr| self.discard(expr));
                self.default_result()
            }
        };
        self.clean_up_to(0);
        self.builder.terminate(Terminator::Return(value), span);
    }
}
