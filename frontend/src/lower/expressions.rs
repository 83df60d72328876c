//! Expressions: as values, as conditions, and for their effects alone.

use pefacts_ir::fold::{self, Rules};
use pefacts_ir::{
    Block, CompareOp, Edge, Expression, ExpressionData, Op, Span, Terminator, TypeId, TypeKind, UnaryOp, Value,
};

use super::Lowerer;
use super::objects::Place;
use crate::tree::{Call, ExprId, ExprKind, Opaque};

/// An expression whose lowering has begun.
#[derive(Clone, Copy)]
pub(super) struct Opened {
    pub span: Span,
    /// Absent if no text spells it.
    record: Option<Expression>,
}

impl Lowerer<'_> {
    pub(super) fn open(&mut self, expr: ExprId) -> Opened {
        let span = self.span(self.tree[expr].run);
        if self.tree[expr].is_implicit {
            return Opened { span, record: None };
        }
        let record = self.builder.body.expressions.push(ExpressionData {
            span,
            value: None,
            block: Block::ENTRY,
            parent: self.parent,
        });
        self.parent = Some(record);
        Opened { span, record: Some(record) }
    }

    /// An assignment has already recorded its store, which stays.
    pub(super) fn close(&mut self, opened: Opened, value: Option<Value>) {
        if let Some(record) = opened.record {
            let block = self.builder.current();
            let data = &mut self.builder.body.expressions[record];
            (data.value, data.block, self.parent) = (data.value.or(value), block, data.parent);
        }
    }

    pub(super) fn value(&mut self, expr: ExprId) -> Value {
        self.optional_value(expr).unwrap_or_else(|| self.builder.floating(Op::Undefined, self.tree[expr].ty))
    }

    /// `None` for `void`.
    fn optional_value(&mut self, expr: ExprId) -> Option<Value> {
        let opened = self.open(expr);
        let value = self.unrecorded_value(expr, opened.span);
        self.close(opened, value);
        self.end_if_final(expr, opened.span);
        value.filter(|_| !self.types.is_void(self.tree[expr].ty))
    }

    pub(super) fn discard(&mut self, expr: ExprId) {
        let opened = self.open(expr);
        let value = match self.tree[expr].kind {
            _ if self.tree.constant(expr).is_some() => self.unrecorded_value(expr, opened.span),
            ExprKind::Assign { target, value } => Some(self.assign(target, value, false, opened.span)),
            ExprKind::Update { target, value, .. } => Some(self.update(target, value, None, opened.span)),
            ExprKind::Save { saved, body } => {
                self.save(saved, opened.span);
                self.discard(body);
                None
            }
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.discard(second);
                None
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.choose(condition, [then, otherwise], None, opened.span, |this, arm| {
                    this.discard(arm);
                    None
                })
            }
            ExprKind::Logical { is_and, left, right } => {
                let (second, end) =
                    (self.builder.block(self.span(self.tree[right].run)), self.builder.block(opened.span));
                self.branch(left, if is_and { [second, end] } else { [end, second] }, None);
                self.builder.enter(second);
                self.discard(right);
                self.builder.enter(end);
                None
            }
            ExprKind::Load(object) if self.types.is_aggregate(self.tree[expr].ty) => {
                self.place(object);
                None
            }
            ExprKind::Literal { .. } => {
                self.unrecorded_place(expr, opened.span);
                None
            }
            _ => self.unrecorded_value(expr, opened.span),
        };
        self.close(opened, value);
        self.end_if_final(expr, opened.span);
    }

    /// Ends the block after a call that never returns.
    fn end_if_final(&mut self, expr: ExprId, span: Span) {
        if matches!(&self.tree[expr].kind, ExprKind::Call(call) if call.never_returns) {
            self.builder.terminate(Terminator::Unreachable, span);
        }
    }

    pub(super) fn unrecorded_value(&mut self, expr: ExprId, span: Span) -> Option<Value> {
        let ty = self.tree[expr].ty;
        if let Some(constant) = self.tree.constant(expr) {
            return Some(self.constant(expr, constant));
        }
        let op = match self.tree[expr].kind {
            ExprKind::Load(object) => return self.read(object, ty),
            ExprKind::Address { of, decays } => return Some(self.address(of, decays, ty, span)),
            ExprKind::Call(ref call) => return Some(self.call(call, ty, span)),
            ExprKind::Convert(operand) if self.types.is_void(ty) => {
                self.discard(operand);
                return None;
            }
            ExprKind::Convert(operand) => {
                let operand = self.value(operand);
                return Some(self.convert(operand, ty, span));
            }
            ExprKind::Unary(op, operand) => Op::Unary(op, self.value(operand)),
            ExprKind::Binary(op, left, right) => Op::Binary(op, self.value(left), self.value(right)),
            ExprKind::Compare(op, left, right) => Op::Compare(op, self.value(left), self.value(right)),
            ExprKind::Offset { pointer, index, element } => {
                Op::Offset { base: self.value(pointer), index: self.value(index), element }
            }
            ExprKind::Difference { left, right, element } => {
                Op::Difference { left: self.value(left), right: self.value(right), element }
            }
            ExprKind::StackAllocate { size, align } => {
                Op::StackAllocate { size: self.value(size), align, is_scoped: false }
            }
            ExprKind::VaStart(list) => Op::VaStart { list: self.value(list) },
            ExprKind::VaArg(list) => Op::VaArg { list: self.value(list) },
            ExprKind::VaCopy(to, from) => Op::VaCopy { to: self.value(to), from: self.value(from) },
            ExprKind::VaEnd(list) => Op::VaEnd { list: self.value(list) },
            ExprKind::Opaque(ref code) => self.opaque(code, false),
            _ if self.types.is_aggregate(ty) => {
                let place = self.unrecorded_place(expr, span);
                return Some(self.load(place, span));
            }
            _ => return self.composite_value(expr, ty, span),
        };
        Some(self.builder.instruction(op, ty, span))
    }

    /// The value of what is not one instruction.
    fn composite_value(&mut self, expr: ExprId, ty: TypeId, span: Span) -> Option<Value> {
        match self.tree[expr].kind {
            ExprKind::Assign { target, value } => Some(self.assign(target, value, true, span)),
            ExprKind::Update { target, value, yields_old } => Some(self.update(target, value, Some(yields_old), span)),
            ExprKind::Logical { is_and, left, right } => Some(self.logical(is_and, left, right, span)),
            ExprKind::Conditional { condition, then, otherwise } => {
                let ty = Some(ty).filter(|&ty| !self.types.is_void(ty));
                self.choose(condition, [then, otherwise], ty, span, Self::optional_value)
            }
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.optional_value(second)
            }
            ExprKind::Save { saved, body } => {
                self.save(saved, span);
                self.optional_value(body)
            }
            ExprKind::Saved(saved) => Some(self.saved[&saved]),
            ExprKind::Expect { value, .. } => self.optional_value(value),
            ExprKind::Block { ref statements, value } => self.block(statements, |this| this.optional_value(value?)),
            ExprKind::LabelAddress(label) => {
                let block = self.label_address(label);
                Some(self.builder.floating(Op::LabelAddress(block), ty))
            }
            ExprKind::Complex(real, imaginary) => {
                let address = self.temporary(ty);
                let place = self.whole(address, ty);
                for (index, part) in (0..).zip([real, imaginary]) {
                    let (value, index) = (self.value(part), self.builder.floating(Op::Constant(index), TypeId::INT));
                    let lane = self.element(place, index, self.tree[part].ty, span);
                    self.store(lane, value, span);
                }
                Some(self.load(place, span))
            }
            ExprKind::Unreachable => {
                self.builder.terminate(Terminator::Unreachable, span);
                None
            }
            _ => {
                let place = self.unrecorded_place(expr, span);
                Some(self.load(place, span))
            }
        }
    }

    /// Where a constant is only the conversion of one in the source, records that too.
    fn constant(&mut self, expr: ExprId, constant: u128) -> Value {
        if let ExprKind::Convert(operand) = self.tree[expr].kind
            && self.tree[expr].is_implicit
        {
            self.value(operand);
        }
        self.builder.floating(Op::Constant(constant), self.tree[expr].ty)
    }

    fn save(&mut self, saved: ExprId, span: Span) {
        let value = match self.types.is_aggregate(self.tree[saved].ty) {
            true => {
                let place = self.place(saved);
                self.in_memory(place, span).0
            }
            false => self.value(saved),
        };
        self.saved.insert(saved, value);
    }

    fn read(&mut self, object: ExprId, ty: TypeId) -> Option<Value> {
        let opened = self.open(object);
        let place = self.unrecorded_place(object, opened.span);
        let value = (!self.types.is_void(ty)).then(|| self.load(place, opened.span));
        self.close(opened, value);
        value
    }

    fn address(&mut self, object: ExprId, decays: bool, ty: TypeId, span: Span) -> Value {
        let place = self.place(object);
        let (base, array, _) = self.in_memory(place, span);
        if !decays {
            return base;
        }
        if !matches!(*self.types.kind(array), TypeKind::Array { element, .. } if self.types.layout(element).is_some()) {
            return self.builder.instruction(Op::Convert(base), ty, span);
        }
        let index = self.builder.floating(Op::Constant(0), TypeId::INT);
        self.builder.instruction(Op::Element { base, array, index }, ty, span)
    }

    pub(super) fn convert(&mut self, value: Value, ty: TypeId, span: Span) -> Value {
        let from = self.builder.body.ty(value);
        if self.types.canonical(from) == self.types.canonical(ty) {
            return value;
        }
        if let (&Op::Constant(bits), Some((from, to))) =
            (self.builder.body.op(value), self.types.scalar(from).zip(self.types.scalar(ty)))
            && let Some(converted) = fold::convert(from, to, bits, Rules::Initializer)
        {
            return self.builder.floating(Op::Constant(converted), ty);
        }
        self.builder.instruction(Op::Convert(value), ty, span)
    }

    fn assign(&mut self, target: ExprId, value: ExprId, is_used: bool, span: Span) -> Value {
        if self.types.is_aggregate(self.tree[value].ty) {
            return self.assign_aggregate(target, value, span).1;
        }
        let value = self.value(value);
        let opened = self.open(target);
        let place = self.unrecorded_place(target, opened.span);
        let effect = self.store(place, value, span);
        self.finish_assignment(opened, place, effect, is_used.then_some(value), span)
    }

    /// `yields_old` is absent if the value is not used.
    fn update(&mut self, target: ExprId, value: ExprId, yields_old: Option<bool>, span: Span) -> Value {
        let opened = self.open(target);
        let place = self.unrecorded_place(target, opened.span);
        let old = self.load(place, opened.span);
        self.close(opened, Some(old));
        self.saved.insert(target, old);
        let new = self.value(value);
        let effect = self.store(place, new, span);
        let result = self.finish_assignment(
            Opened { record: None, ..opened },
            place,
            effect,
            (yields_old == Some(false)).then_some(new),
            span,
        );
        if yields_old == Some(true) { old } else { result }
    }

    /// Records the target and the assignment, and gives the value that was stored if that is `wanted`.
    fn finish_assignment(
        &mut self,
        target: Opened,
        place: Place,
        effect: Value,
        wanted: Option<Value>,
        span: Span,
    ) -> Value {
        self.close(target, Some(if let Place::Memory { address, .. } = place { address } else { effect }));
        if let Some(data) =
            self.parent.map(|record| &mut self.builder.body.expressions[record]).filter(|data| data.span == span)
        {
            data.value = Some(effect);
        }
        match (place, wanted) {
            (Place::Memory { .. }, Some(value)) => self.as_stored(place, value, span),
            _ => effect,
        }
    }

    fn call(&mut self, call: &Call, ty: TypeId, span: Span) -> Value {
        let callee = self.value(call.callee);
        let mut arguments = vec![callee; call.arguments.len()];
        for step in 0..arguments.len() {
            let index = if self.arguments_right_to_left { arguments.len() - 1 - step } else { step };
            arguments[index] = self.value(call.arguments[index]);
        }
        self.builder.instruction(
            Op::Call(Box::new(pefacts_ir::Call { callee, signature: call.signature, arguments })),
            ty,
            span,
        )
    }

    pub(super) fn opaque(&mut self, code: &Opaque, is_assembly: bool) -> Op {
        let operands = code.operands.iter().map(|&operand| self.value(operand)).collect();
        Op::Opaque(Box::new(pefacts_ir::Opaque {
            pieces: code.pieces.clone(),
            operands,
            effect: code.effect,
            is_assembly,
        }))
    }

    /// Lowers one of two arms, and merges their values if they have a type.
    pub(super) fn choose(
        &mut self,
        condition: ExprId,
        arms: [ExprId; 2],
        ty: Option<TypeId>,
        span: Span,
        mut lower: impl FnMut(&mut Self, ExprId) -> Option<Value>,
    ) -> Option<Value> {
        let blocks = arms.map(|arm| self.builder.block(self.span(self.tree[arm].run)));
        let end = self.builder.block(span);
        self.branch(condition, blocks, None);
        for (arm, block) in arms.into_iter().zip(blocks) {
            self.builder.enter(block);
            let value = lower(self, arm);
            let value = ty.map(|ty| value.unwrap_or_else(|| self.builder.floating(Op::Undefined, ty)));
            self.builder.jump_with(end, value, span);
        }
        self.builder.enter(end);
        ty.map(|ty| self.builder.parameter(end, ty, span))
    }

    fn logical(&mut self, is_and: bool, left: ExprId, right: ExprId, span: Span) -> Value {
        let [second, decided, end] = [self.span(self.tree[right].run), span, span].map(|span| self.builder.block(span));
        self.branch(left, if is_and { [second, decided] } else { [decided, second] }, None);
        self.builder.enter(decided);
        let outcome = self.builder.floating(Op::Constant((!is_and).into()), TypeId::INT);
        self.builder.jump_with(end, Some(outcome), span);
        self.builder.enter(second);
        let mut outcome = self.value(right);
        if !matches!(
            self.tree[right].kind,
            ExprKind::Compare(..) | ExprKind::Logical { .. } | ExprKind::Unary(UnaryOp::Not, _)
        ) {
            let ty = self.builder.body.ty(outcome);
            let zero = self.builder.floating(Op::Constant(0), ty);
            outcome = self.builder.instruction(Op::Compare(CompareOp::NotEqual, outcome, zero), TypeId::INT, span);
        }
        self.builder.jump_with(end, Some(outcome), span);
        self.builder.enter(end);
        self.builder.parameter(end, TypeId::INT, span)
    }

    /// Whether a condition is better lowered as jumps than as a value.
    fn is_control(&self, expr: ExprId) -> bool {
        match self.tree[expr].kind {
            ExprKind::Logical { .. } | ExprKind::Expect { .. } => true,
            ExprKind::Unary(UnaryOp::Not, operand) => self.is_control(operand),
            _ => false,
        }
    }

    /// Goes to `targets[0]` if the condition holds, and else to `targets[1]`.
    pub(super) fn branch(&mut self, condition: ExprId, targets: [Block; 2], expected: Option<bool>) {
        self.branch_within(condition, targets, expected, false);
    }

    fn branch_within(&mut self, condition: ExprId, targets: [Block; 2], expected: Option<bool>, is_control: bool) {
        let expr = &self.tree[condition];
        let is_control = expr.constant.is_none() && (is_control || expected.is_some() || self.is_control(condition));
        let widens = |operand: ExprId| {
            self.types.is_integer(self.tree[operand].ty)
                && self.types.size(self.tree[operand].ty) <= self.types.size(expr.ty)
        };
        let opened;
        match expr.kind {
            ExprKind::Logical { is_and, left, right } if is_control => {
                opened = self.open(condition);
                let second = self.builder.block(self.span(self.tree[right].run));
                self.branch(
                    left,
                    if is_and { [second, targets[1]] } else { [targets[0], second] },
                    expected.filter(|&it| it == is_and),
                );
                self.builder.enter(second);
                self.close_on_entry(opened);
                self.branch(right, targets, expected);
            }
            ExprKind::Unary(UnaryOp::Not, operand) if is_control => {
                opened = self.open(condition);
                self.close_on_entry(opened);
                self.branch_within(operand, [targets[1], targets[0]], expected.map(|it| !it), true);
            }
            ExprKind::Expect { value, expected } if is_control => {
                opened = self.open(condition);
                self.close_on_entry(opened);
                self.branch(value, targets, Some(expected));
            }
            ExprKind::Convert(operand) if is_control && expr.is_implicit && widens(operand) => {
                return self.branch(operand, targets, expected);
            }
            _ => return self.branch_on_value(condition, targets, expected),
        }
        self.parent = opened.record.map_or(self.parent, |record| self.builder.body.expressions[record].parent);
    }

    /// Gives a condition that has no value the block of its last test, but leaves it the parent of what follows.
    fn close_on_entry(&mut self, opened: Opened) {
        let parent = self.parent;
        self.close(opened, None);
        self.parent = parent;
    }

    fn branch_on_value(&mut self, condition: ExprId, targets: [Block; 2], expected: Option<bool>) {
        let (value, span) = (self.value(condition), self.span(self.tree[condition].run));
        let scalar = self.types.scalar(self.builder.body.ty(value));
        match (self.builder.body.op(value), scalar) {
            (&Op::Constant(bits), Some(scalar)) => self.builder.jump(targets[usize::from(!scalar.is_true(bits))], span),
            _ => self
                .builder
                .terminate(Terminator::Branch { condition: value, edges: targets.map(Edge::to), expected }, span),
        }
    }
}
