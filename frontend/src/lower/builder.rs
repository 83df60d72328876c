//! Appends instructions and blocks to a body, and notes the reads and writes that SSA construction resolves.

use cranelift_entity::SecondaryMap;
use pefacts_ir::{Block, BlockData, Body, Edge, Op, Span, Terminator, TypeId, Value, ValueData};
use rustc_hash::FxHashMap;

use crate::tree::LocalId;

/// A local's value in one block.
#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    pub local: LocalId,
    pub block: Block,
    pub value: Value,
}

pub(super) struct Builder {
    pub body: Body,
    /// After a jump there is none until a block is entered. Code there goes to a block that nothing leads to.
    current: Option<Block>,
    floating: FxHashMap<(Op, TypeId), Value>,
    /// The last read or write of each local. A block is never entered twice, so older ones do not matter.
    latest: SecondaryMap<LocalId, Option<(Block, Value)>>,
    /// Reads that come before any write in their block, each with a placeholder for its value.
    pub reads: Vec<Occurrence>,
    pub writes: Vec<Occurrence>,
}

impl Builder {
    pub fn new(expected_size: usize, span: Span) -> Builder {
        let mut body = Body::default();
        body.values.reserve(expected_size / 2);
        body.expressions.reserve(expected_size);
        let entry = body.blocks.push(BlockData { span, ..BlockData::default() });
        Builder {
            body,
            current: Some(entry),
            floating: FxHashMap::default(),
            latest: SecondaryMap::new(),
            reads: Vec::new(),
            writes: Vec::new(),
        }
    }

    pub fn block(&mut self, span: Span) -> Block {
        self.body.blocks.push(BlockData { span, ..BlockData::default() })
    }

    pub fn current(&mut self) -> Block {
        *self.current.get_or_insert_with(|| self.body.blocks.push(BlockData::default()))
    }

    /// Continues in `block`, into which the code so far falls.
    pub fn enter(&mut self, block: Block) {
        self.jump(block, self.body.blocks[block].span);
        self.current = Some(block);
    }

    pub fn terminate(&mut self, terminator: Terminator, span: Span) {
        if let Some(block) = self.current.take() {
            (self.body.blocks[block].terminator, self.body.blocks[block].terminator_span) = (terminator, span);
        }
    }

    pub fn jump(&mut self, target: Block, span: Span) {
        self.terminate(Terminator::Jump(Edge::to(target)), span);
    }

    pub fn jump_with(&mut self, target: Block, argument: Option<Value>, span: Span) {
        self.terminate(Terminator::Jump(Edge { target, arguments: argument.into_iter().collect() }), span);
    }

    fn value(&mut self, op: Op, ty: TypeId, span: Span) -> Value {
        self.body.values.push(ValueData { op, ty, span, variable: None })
    }

    pub fn floating(&mut self, op: Op, ty: TypeId) -> Value {
        let values = &mut self.body.values;
        *self.floating.entry((op, ty)).or_insert_with_key(|(op, _)| {
            values.push(ValueData { op: op.clone(), ty, span: Span::NONE, variable: None })
        })
    }

    pub fn instruction(&mut self, op: Op, ty: TypeId, span: Span) -> Value {
        let (block, value) = (self.current(), self.value(op, ty, span));
        self.body.blocks[block].instructions.push(value);
        value
    }

    pub fn parameter(&mut self, block: Block, ty: TypeId, span: Span) -> Value {
        let value = self.value(Op::Parameter, ty, span);
        self.body.blocks[block].parameters.push(value);
        value
    }

    pub fn read(&mut self, local: LocalId, ty: TypeId) -> Value {
        let block = self.current();
        if let Some((_, value)) = self.latest[local].filter(|&(last, _)| last == block) {
            return value;
        }
        let value = self.value(Op::Undefined, ty, Span::NONE);
        self.reads.push(Occurrence { local, block, value });
        self.latest[local] = Some((block, value));
        value
    }

    pub fn write(&mut self, local: LocalId, value: Value) {
        let block = self.current();
        self.writes.push(Occurrence { local, block, value });
        self.latest[local] = Some((block, value));
    }
}
