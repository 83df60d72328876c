//! The calls that the `cleanup` attribute asks for: where a scope is left, and where the stack is unwound.

use pefacts_ir::{Access, Edge, Op, SlotData, Span, Terminator, TypeId, Value};

use super::Lowerer;
use crate::tree::{ExprId, ExprKind};

impl Lowerer<'_> {
    /// Makes the function's [list of pending cleanups](SlotData::lists_cleanups), if it needs one.
    pub(super) fn start_cleanup_list(&mut self, span: Span) {
        let Some(most) = self.function.most_unwound_cleanups else { return };
        let ty = self.types.array_of(TypeId::VOID_POINTER, Some(2 * most.get() as u64 + 1));
        let slot = self.builder.body.slots.push(SlotData { lists_cleanups: true, ..SlotData::temporary(ty) });
        let to = self.slot_address(slot);
        self.builder.instruction(Op::Clear { to, ty }, TypeId::VOID, span);
        self.cleanup_list = Some((to, ty));
    }

    pub(super) fn defer(&mut self, cleanup: ExprId) {
        self.enlist(self.cleanups.len(), cleanup);
        self.cleanups.push(cleanup);
    }

    /// Lists the cleanups in force at a label whose declarations a jump passes over: all but the `kept` first.
    pub(super) fn enlist_skipped(&mut self, cleanups: &[ExprId], kept: usize) {
        for (depth, &cleanup) in cleanups.iter().enumerate().skip(kept) {
            self.delist(depth, cleanup);
            self.enlist(depth, cleanup);
        }
    }

    fn enlist(&mut self, depth: usize, cleanup: ExprId) {
        let (index, span) = (2 * depth, self.span(self.tree[cleanup].run));
        let (Some(address), ExprKind::Call(call)) = (self.list_entry(index, span), &self.tree[cleanup].kind) else {
            return;
        };
        // The entry is null here. The call shows the analyses what unwinding does to a scope that has no other exit.
        let load = Op::Load { address, access: Access::default() };
        let condition = self.builder.instruction(load, TypeId::VOID_POINTER, span);
        let [unwound, next] = [(); 2].map(|()| self.builder.block(span));
        let edges = [unwound, next].map(Edge::to);
        self.builder.terminate(Terminator::Branch { condition, edges, expected: None }, span);
        self.builder.enter(unwound);
        self.discard(cleanup);
        self.builder.enter(next);
        for (index, expr) in [(index + 1, call.arguments[0]), (index, call.callee)] {
            let value = self.value(expr);
            let value = self.convert(value, TypeId::VOID_POINTER, span);
            self.set_list_entry(index, value, span);
        }
    }

    pub(super) fn clean_up_to(&mut self, kept: usize) {
        for index in (kept..self.cleanups.len()).rev() {
            let cleanup = self.cleanups[index];
            self.delist(index, cleanup);
            self.discard(cleanup);
        }
    }

    fn delist(&mut self, depth: usize, cleanup: ExprId) {
        if self.cleanup_list.is_some() {
            let null = self.builder.floating(Op::Constant(0), TypeId::VOID_POINTER);
            self.set_list_entry(2 * depth, null, self.span(self.tree[cleanup].run));
        }
    }

    fn list_entry(&mut self, index: usize, span: Span) -> Option<Value> {
        let (base, array) = self.cleanup_list?;
        let index = self.builder.floating(Op::Constant(index as u128), TypeId::INT);
        let ty = self.pointer_to(TypeId::VOID_POINTER);
        Some(self.builder.instruction(Op::Element { base, array, index }, ty, span))
    }

    fn set_list_entry(&mut self, index: usize, value: Value, span: Span) {
        if let Some(address) = self.list_entry(index, span) {
            self.builder.instruction(Op::Store { address, value, access: Access::default() }, TypeId::VOID, span);
        }
    }
}
