//! The code of one function.

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

use crate::{Name, Op, Span, Terminator, TypeId};

crate::entity!(
    /// An instruction, a block's parameter or a constant. One with no result has type `void`.
    pub Value, "v"
);
crate::entity!(pub Block, "block");
crate::entity!(
    /// Stack memory that lasts for a whole activation: an aggregate, a local whose address is taken or that is
    /// `volatile`, any local of a function that calls `setjmp`, or a temporary.
    pub Slot, "slot"
);
crate::entity!(
    /// A parameter or automatic variable of the source.
    pub Variable, "variable"
);
crate::entity!(
    /// An expression of the source that is evaluated at run time.
    pub Expression, "expression"
);

impl Block {
    /// No edge leads here. Its parameters are those of the function.
    pub const ENTRY: Block = Block(0);
}

/// Every block can be reached from the entry, and every definition dominates its uses. A value that is not floating
/// and that no block lists is left over from building the body, and means nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    #[serde(with = "crate::serial")]
    pub blocks: PrimaryMap<Block, BlockData>,
    #[serde(with = "crate::serial")]
    pub values: PrimaryMap<Value, ValueData>,
    #[serde(with = "crate::serial")]
    pub slots: PrimaryMap<Slot, SlotData>,
    /// The function's parameters come first, in their order.
    #[serde(with = "crate::serial")]
    pub variables: PrimaryMap<Variable, VariableData>,
    #[serde(with = "crate::serial")]
    pub expressions: PrimaryMap<Expression, ExpressionData>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockData {
    pub parameters: Vec<Value>,
    pub instructions: Vec<Value>,
    pub terminator: Terminator,
    /// The source label that it starts at.
    pub label: Option<Name>,
    /// Where it starts. For the header of a loop, the loop's keyword or label.
    pub span: Span,
    pub terminator_span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ValueData {
    pub op: Op,
    /// Has no qualifiers of its own, and is not an array or a function.
    pub ty: TypeId,
    pub span: Span,
    /// The variable that is assigned this value, or that this block parameter merges. Never set on a floating value.
    pub variable: Option<Variable>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlotData {
    pub ty: TypeId,
    /// Set if the declaration asks for more than the type's own alignment.
    pub align: Option<u64>,
    /// `None` for a temporary.
    pub variable: Option<Variable>,
    /// It holds pairs of a function and its argument, up to a null function. If an exception or `pthread_exit` unwinds
    /// the stack, they are called, the last first.
    pub lists_cleanups: bool,
}

impl SlotData {
    pub fn temporary(ty: TypeId) -> SlotData {
        SlotData { ty, align: None, variable: None, lists_cleanups: false }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VariableData {
    pub name: Name,
    pub ty: TypeId,
    pub span: Span,
}

/// Ties source text to the code made for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpressionData {
    /// Without enclosing parentheses.
    pub span: Span,
    /// Its value before any implicit conversion. For an assignment, `++` or `--` it is the store, or the new value of
    /// a variable that has no slot. For an lvalue that is not loaded it is the address. It is `None` where only
    /// control flow was made, as for `a && b` in a condition.
    pub value: Option<Value>,
    /// The block in which its evaluation ends.
    pub block: Block,
    pub parent: Option<Expression>,
}

impl Body {
    pub fn parameters(&self) -> &[Value] {
        &self.blocks[Block::ENTRY].parameters
    }

    pub fn op(&self, value: Value) -> &Op {
        &self.values[value].op
    }

    pub fn ty(&self, value: Value) -> TypeId {
        self.values[value].ty
    }

    /// Every instruction, block by block.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.instructions.iter().copied())
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> {
        self.blocks[block].terminator.edges().iter().map(|edge| edge.target)
    }

    /// Whether it has cleanups to run if the stack is unwound.
    pub fn lists_cleanups(&self) -> bool {
        self.slots.values().any(|slot| slot.lists_cleanups)
    }

    pub fn name_of(&self, value: Value) -> Option<&Name> {
        self.values[value].variable.map(|variable| &self.variables[variable].name)
    }
}
