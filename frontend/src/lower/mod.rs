//! From the typed tree of a function to its body in SSA form.

mod builder;
mod cleanups;
mod expressions;
mod objects;
mod ssa;
mod statements;
mod tidy;

use cranelift_entity::SecondaryMap;
use pefacts_ir::{
    Block, Body, Expression, Op, Slot, SlotData, Span, Terminator, TypeId, Types, Value, Variable, VariableData,
};
use rustc_hash::FxHashMap;

use self::builder::Builder;
use self::objects::Place;
use self::statements::{Dispatch, Exit, OpenSwitch};
use crate::origin::Origins;
use crate::tree::{ExprId, FunctionTree, LabelId, LocalId, Run, Tree};

pub(crate) struct Lowered {
    pub body: Body,
    /// The block that `&&label` stands for.
    pub label_addresses: SecondaryMap<LabelId, Option<Block>>,
}

#[derive(Clone, Copy, Default)]
struct LocalInfo {
    variable: Option<Variable>,
    /// Absent while the local has not been mentioned, and for one that lives in SSA values.
    slot: Option<Slot>,
}

struct Lowerer<'a> {
    function: &'a FunctionTree,
    tree: &'a Tree,
    types: &'a Types,
    origins: &'a Origins,
    arguments_right_to_left: bool,
    builder: Builder,
    locals: SecondaryMap<LocalId, LocalInfo>,
    labels: SecondaryMap<LabelId, Option<Block>>,
    label_addresses: SecondaryMap<LabelId, Option<Block>>,
    dispatch: Option<Dispatch>,
    breaks: Vec<Exit>,
    continues: Vec<Exit>,
    switches: Vec<OpenSwitch>,
    cleanups: Vec<ExprId>,
    /// The address and the type of the slot that lists them.
    cleanup_list: Option<(Value, TypeId)>,
    /// What [`crate::tree::ExprKind::Saved`] refers to: a value, or the address of a record.
    saved: FxHashMap<ExprId, Value>,
    pointers: FxHashMap<TypeId, TypeId>,
    /// The innermost source expression being lowered.
    parent: Option<Expression>,
}

pub(crate) fn lower(
    function: &FunctionTree,
    types: &Types,
    origins: &Origins,
    arguments_right_to_left: bool,
) -> Lowered {
    let mut lowerer = Lowerer {
        function,
        tree: &function.tree,
        types,
        origins,
        arguments_right_to_left,
        builder: Builder::new(function.tree.expressions.len(), origins.span(Run::single(function.body.run.start))),
        locals: SecondaryMap::new(),
        labels: SecondaryMap::new(),
        label_addresses: SecondaryMap::new(),
        dispatch: None,
        breaks: Vec::new(),
        continues: Vec::new(),
        switches: Vec::new(),
        cleanups: Vec::new(),
        cleanup_list: None,
        saved: FxHashMap::default(),
        pointers: FxHashMap::default(),
        parent: None,
    };
    lowerer.function();
    let Lowerer { builder, mut label_addresses, labels, locals, tree, .. } = lowerer;
    let describe = |local: LocalId| (types.unqualified(stored_type(tree, types, local)), locals[local].variable);
    let (body, blocks) = ssa::construct(builder, tree.locals.len(), describe, |block| {
        // With no computed jump to reach it, a label's address only needs to be some block's.
        let label = label_addresses.iter().find(|&(_, &address)| address == Some(block));
        label.and_then(|(label, _)| labels[label])
    });
    for address in label_addresses.values_mut().flatten() {
        *address = blocks[*address].unwrap_or(Block::ENTRY);
    }
    Lowered { body, label_addresses }
}

/// What the local holds: for a variable-length array, its address.
fn stored_type(tree: &Tree, types: &Types, local: LocalId) -> TypeId {
    let local = &tree.locals[local];
    if local.is_dynamic { types.pointer_to(local.ty) } else { local.ty }
}

impl Lowerer<'_> {
    fn function(&mut self) {
        let function = self.function;
        let parameters = function.parameters.iter().map(|&(local, _)| local);
        for local in parameters.chain(self.tree.locals.keys()) {
            if let (Some(name), None) = (&self.tree.locals[local].name, self.locals[local].variable) {
                let (ty, span) = (stored_type(self.tree, self.types, local), self.span(self.tree.locals[local].run));
                self.locals[local].variable =
                    Some(self.builder.body.variables.push(VariableData { name: name.clone(), ty, span }));
            }
        }
        let arrive = |&(local, ty): &(LocalId, TypeId)| {
            self.builder.parameter(Block::ENTRY, ty, self.origins.span(self.tree.locals[local].run))
        };
        let arguments: Vec<Value> = function.parameters.iter().map(arrive).collect();
        for (&(local, passed), argument) in function.parameters.iter().zip(arguments) {
            let span = self.builder.body.values[argument].span;
            let place = self.local_place(local);
            let value = match place {
                // A transparent union arrives as its first member.
                Place::Memory { address, ty, access } if self.types.is_aggregate(ty) => {
                    self.builder.instruction(Op::Store { address, value: argument, access }, TypeId::VOID, span);
                    self.builder.body.values[argument].variable =
                        self.locals[local].variable.filter(|_| self.types.is_aggregate(passed));
                    continue;
                }
                _ => self.convert(argument, self.types.unqualified(self.tree.locals[local].ty), span),
            };
            self.store(place, value, span);
            self.builder.body.values[argument].variable = self.locals[local].variable;
        }
        self.start_cleanup_list(self.span(Run::single(function.body.run.start)));
        self.statement(&function.body);
        let end = self.span(Run::single(function.body.run.end - 1));
        let result = self.default_result();
        self.builder.terminate(Terminator::Return(result), end);
        self.finish_dispatch();
    }

    /// What a function returns that does not say.
    fn default_result(&mut self) -> Option<Value> {
        let ty = self.function.result;
        let op = if self.function.is_main && self.types.is_integer(ty) { Op::Constant(0) } else { Op::Undefined };
        (!self.types.is_void(ty)).then(|| self.builder.floating(op, ty))
    }

    fn span(&self, run: Run) -> Span {
        self.origins.span(run)
    }

    fn pointer_to(&mut self, ty: TypeId) -> TypeId {
        *self.pointers.entry(ty).or_insert_with(|| self.types.pointer_to(ty))
    }

    fn slot_address(&mut self, slot: Slot) -> Value {
        let pointer = self.pointer_to(self.builder.body.slots[slot].ty);
        self.builder.floating(Op::SlotAddress(slot), pointer)
    }

    /// The address of a new slot.
    fn temporary(&mut self, ty: TypeId) -> Value {
        let slot = self.builder.body.slots.push(SlotData::temporary(ty));
        self.slot_address(slot)
    }
}
