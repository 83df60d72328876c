//! Appending code to the body of a residual function.

use pefacts_ir::{
    Block, BlockData, Body, Edge, FunctionId, Name, Op, Slot, SlotData, Span, Terminator, TypeId, Value, ValueData,
    Variable, VariableData,
};
use rustc_hash::FxHashMap;

use crate::memory::ObjectId;

/// Code that the evaluator abandons stays in the body, unreachable, until the clean-up.
pub struct Builder {
    pub body: Body,
    /// The block that is being filled.
    pub block: Block,
    /// The source that new code stands for.
    pub span: Span,
    /// How many instructions and branches have been made and not abandoned.
    pub size: usize,
    /// Pointers that cannot be null.
    pub not_null: cranelift_entity::EntitySet<Value>,
    floating: FxHashMap<(Op, TypeId), Value>,
    slots: FxHashMap<ObjectId, Slot>,
    /// Unfolded copies of a function share its variables.
    variables: FxHashMap<(FunctionId, Variable), Variable>,
}

/// How far a block had been filled.
#[derive(Clone, Copy)]
pub struct Mark {
    block: Block,
    length: usize,
}

impl Builder {
    pub fn new() -> Builder {
        let mut body = Body::default();
        let block = body.blocks.push(BlockData::default());
        let (not_null, floating, slots, variables) = Default::default();
        Builder { body, block, span: Span::NONE, size: 0, not_null, floating, slots, variables }
    }

    fn value(&mut self, op: Op, ty: TypeId) -> Value {
        self.body.values.push(ValueData { op, ty, span: self.span, variable: None })
    }

    pub fn emit(&mut self, op: Op, ty: TypeId) -> Value {
        if op.is_floating() {
            let next = self.body.values.next_key();
            let value = *self.floating.entry((op.clone(), ty)).or_insert(next);
            return if value == next { self.value(op, ty) } else { value };
        }
        let value = self.value(op, ty);
        self.body.blocks[self.block].instructions.push(value);
        self.size += 1;
        value
    }

    pub fn constant(&mut self, bits: u128, ty: TypeId) -> Value {
        self.emit(Op::Constant(bits), ty)
    }

    pub fn new_block(&mut self) -> Block {
        self.body.blocks.push(BlockData { span: self.span, ..BlockData::default() })
    }

    pub fn parameter(&mut self, block: Block, ty: TypeId) -> Value {
        let parameter = self.value(Op::Parameter, ty);
        self.body.blocks[block].parameters.push(parameter);
        parameter
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.size += usize::from(!matches!(terminator, Terminator::Jump(_)));
        let block = &mut self.body.blocks[self.block];
        (block.terminator, block.terminator_span) = (terminator, self.span);
    }

    pub fn jump(&mut self, target: Block, arguments: Vec<Value>) {
        self.terminate(Terminator::Jump(Edge { target, arguments }));
    }

    pub fn slot(&mut self, object: ObjectId, describe: impl FnOnce(&mut Builder) -> SlotData) -> Slot {
        if let Some(&slot) = self.slots.get(&object) {
            return slot;
        }
        let slot = describe(self);
        *self.slots.entry(object).or_insert(self.body.slots.push(slot))
    }

    /// The residual's counterpart of a variable of `function`, whose body is `source`.
    pub fn variable(&mut self, function: FunctionId, source: &Body, variable: Variable) -> Variable {
        let variables = &mut self.body.variables;
        *self
            .variables
            .entry((function, variable))
            .or_insert_with(|| variables.push(source.variables[variable].clone()))
    }

    pub fn new_variable(&mut self, name: Name, ty: TypeId) -> Variable {
        self.body.variables.push(VariableData { name, ty, span: self.span })
    }

    /// Names a value, unless it has a name or can have none.
    pub fn name(&mut self, value: Value, variable: Variable) {
        let data = &mut self.body.values[value];
        if !data.op.is_floating() {
            data.variable.get_or_insert(variable);
        }
    }

    pub fn mark(&self, block: Block) -> Mark {
        Mark { block, length: self.body.blocks[block].instructions.len() }
    }

    /// Abandons what was added to the block since the mark, and so all that followed from it.
    pub fn rewind(&mut self, mark: Mark) {
        let block = &mut self.body.blocks[mark.block];
        block.instructions.truncate(mark.length);
        block.terminator = Terminator::Unreachable;
    }
}
