//! What a value computes, and how a block ends.
//!
//! Arithmetic conversions are explicit: where an operand's type is prescribed, its canonical type is that one.
//! Pointers are the exception. Any pointer is accepted where a pointer is expected, so an instruction that depends on
//! a pointee's type names that type itself.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Block, FunctionId, GlobalId, Slot, TypeId, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    // These stand in no block and can be used anywhere in their function.
    /// The bits of an integer, real floating or pointer constant, zero-extended from the width of its type.
    Constant(u128),
    /// The value of a variable that was never assigned.
    Undefined,
    SlotAddress(Slot),
    GlobalAddress(GlobalId),
    FunctionAddress(FunctionId),
    /// `&&label`.
    LabelAddress(Block),

    /// Stands in the `parameters` of one block.
    Parameter,

    /// The operand again, for `x = y` or `x = 1`, so that each value belongs to at most one variable.
    Move(Value),
    /// The operand has the result's type, except that of [`UnaryOp::Not`].
    Unary(UnaryOp, Value),
    /// Both operands have the result's type, except a shift's count. That is a promoted integer type, or a floating,
    /// complex or vector type. Signed overflow is undefined unless the target says that it wraps.
    Binary(BinaryOp, Value, Value),
    /// Compares two pointers, or two numbers of one type. The result is an `int`, or a vector for vectors.
    Compare(CompareOp, Value, Value),
    /// A C cast between scalar, complex or vector types.
    Convert(Value),

    /// `&base->field`, where `field` indexes the fields of `record`. Never a bit-field.
    Member {
        base: Value,
        record: TypeId,
        field: u32,
    },
    /// `&(*base)[index]`, where `base` points to an `array`. An array decays to its element 0.
    Element {
        base: Value,
        array: TypeId,
        index: Value,
    },
    /// `(element *)base + index`. Here and in `Element` the index has any integer type.
    Offset {
        base: Value,
        element: TypeId,
        index: Value,
    },
    /// `(element *)left - (element *)right`.
    Difference {
        left: Value,
        right: Value,
        element: TypeId,
    },

    /// A record is loaded or stored whole only to pass it to or from a function, or to an opaque instruction.
    Load {
        address: Value,
        access: Access,
    },
    Store {
        address: Value,
        value: Value,
        access: Access,
    },
    /// Copies a record or an array. The two places are the same or disjoint.
    Copy {
        to: Value,
        from: Value,
        ty: TypeId,
        is_volatile: bool,
    },
    /// Sets every byte of an object of type `ty` to zero.
    Clear {
        to: Value,
        ty: TypeId,
    },
    /// `size` bytes on the stack, until the function returns. A variable-length array `is_scoped`: it also ends when
    /// this instruction next runs in the same activation.
    StackAllocate {
        size: Value,
        align: u64,
        is_scoped: bool,
    },

    Call(Box<Call>),

    // Each `list` is the address of a `va_list` object.
    VaStart {
        list: Value,
    },
    VaArg {
        list: Value,
    },
    VaCopy {
        to: Value,
        from: Value,
    },
    VaEnd {
        list: Value,
    },

    Opaque(Box<Opaque>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Negate,
    Complement,
    /// `!`, on any scalar. The result is an `int`.
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CompareOp {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// How a load or store touches memory. The type accessed is that of the value loaded or stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub is_volatile: bool,
    /// Sequentially consistent. Other atomic operations are opaque.
    pub is_atomic: bool,
    /// The address may be less aligned than the type, as for a member of a packed struct.
    pub is_unaligned: bool,
    /// The memory may hold another type: the access goes through a union member or a `may_alias` type.
    pub may_alias: bool,
    /// If set, the address is that of the record, and the value has the bit-field's declared type.
    pub bit_field: Option<BitField>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BitField {
    pub record: TypeId,
    pub field: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    /// A [`Op::FunctionAddress`] for a direct call.
    pub callee: Value,
    /// The function type that the call goes by, which in old or sloppy C is not the callee's own.
    pub signature: TypeId,
    /// Converted to the parameters' types, or promoted where there is no parameter.
    pub arguments: Vec<Value>,
}

/// C that we do not look into, such as inline assembly, a vector shuffle or an atomic exchange. It prints back as
/// its pieces, which make a statement if it is assembly and else an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Opaque {
    pub pieces: Vec<Piece>,
    pub operands: Vec<Value>,
    pub effect: OpaqueEffect,
    pub is_assembly: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    Type(TypeId),
    /// The operand with this index, as an expression of exactly this type.
    Operand(u32, TypeId),
    /// The lvalue of this type at the address that the operand with this index holds.
    Place(u32, TypeId),
    /// The label with this index in the [`Terminator::AssemblyJump`] that ends the block.
    Label(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum OpaqueEffect {
    /// The result depends on the operands alone.
    None,
    /// May read and write what its operands point to, and move values between those cells, the operands and the
    /// result. It keeps no pointer. It may synchronize with other threads.
    Operands,
    /// Whatever a call of an unknown function may do.
    Unknown,
}

/// A transfer of control, with a value for each parameter of the target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub target: Block,
    pub arguments: Vec<Value>,
}

impl Edge {
    pub fn to(target: Block) -> Edge {
        Edge { target, arguments: Vec::new() }
    }
}

/// `case low ... high:`, as constants of the switched value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Case {
    pub low: u128,
    pub high: u128,
    /// An index into the switch's edges.
    pub edge: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Terminator {
    Jump(Edge),
    /// Takes `edges[0]` if the condition, a scalar, is not zero. `expected` is what `__builtin_expect` said.
    Branch {
        condition: Value,
        edges: [Edge; 2],
        expected: Option<bool>,
    },
    /// `edges[0]` is the default.
    Switch {
        value: Value,
        cases: Vec<Case>,
        edges: Vec<Edge>,
    },
    /// `goto *address`, with an edge to each block whose address is taken. No edge has arguments.
    IndirectJump {
        address: Value,
        edges: Vec<Edge>,
    },
    /// Follows the `asm goto` that is the block's last instruction. `edges[0]` falls through, and label `n` is
    /// `edges[n + 1]`. No edge has arguments.
    AssemblyJump {
        edges: Vec<Edge>,
    },
    /// Has a value, perhaps [`Op::Undefined`], unless the function returns `void`.
    Return(Option<Value>),
    /// Follows a call that does not return, or stands for `__builtin_unreachable()`.
    #[default]
    Unreachable,
}

/// Lists an op's operands by shared or by mutable reference.
macro_rules! operands {
    ($op:expr, $iter:ident, $($reference:tt)+) => {
        match $op {
            Op::Constant(_)
            | Op::Undefined
            | Op::SlotAddress(_)
            | Op::GlobalAddress(_)
            | Op::FunctionAddress(_)
            | Op::LabelAddress(_)
            | Op::Parameter => SmallVec::new(),
            Op::Move(only)
            | Op::Unary(_, only)
            | Op::Convert(only)
            | Op::Member { base: only, .. }
            | Op::Load { address: only, .. }
            | Op::Clear { to: only, .. }
            | Op::StackAllocate { size: only, .. }
            | Op::VaStart { list: only }
            | Op::VaArg { list: only }
            | Op::VaEnd { list: only } => smallvec::smallvec![only],
            Op::Binary(_, first, second)
            | Op::Compare(_, first, second)
            | Op::Element { base: first, index: second, .. }
            | Op::Offset { base: first, index: second, .. }
            | Op::Difference { left: first, right: second, .. }
            | Op::Store { address: first, value: second, .. }
            | Op::Copy { to: first, from: second, .. }
            | Op::VaCopy { to: first, from: second } => smallvec::smallvec![first, second],
            Op::Call(call) => std::iter::once($($reference)+ call.callee).chain(call.arguments.$iter()).collect(),
            Op::Opaque(opaque) => opaque.operands.$iter().collect(),
        }
    };
}

impl Op {
    /// In the order of the variant's fields; a call's callee comes first.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        let operands: SmallVec<[&Value; 4]> = operands!(self, iter, &);
        operands.into_iter().copied()
    }

    pub fn operands_mut(&mut self) -> SmallVec<[&mut Value; 4]> {
        operands!(self, iter_mut, &mut)
    }

    /// The types that it names, apart from that of its result.
    pub fn types_mut(&mut self) -> SmallVec<[&mut TypeId; 1]> {
        match self {
            Op::Member { record: ty, .. }
            | Op::Element { array: ty, .. }
            | Op::Offset { element: ty, .. }
            | Op::Difference { element: ty, .. }
            | Op::Copy { ty, .. }
            | Op::Clear { ty, .. } => smallvec::smallvec![ty],
            Op::Load { access, .. } | Op::Store { access, .. } => {
                access.bit_field.iter_mut().map(|field| &mut field.record).collect()
            }
            Op::Call(call) => smallvec::smallvec![&mut call.signature],
            Op::Opaque(opaque) => (opaque.pieces.iter_mut())
                .filter_map(|piece| match piece {
                    Piece::Type(ty) | Piece::Operand(_, ty) | Piece::Place(_, ty) => Some(ty),
                    Piece::Text(_) | Piece::Label(_) => None,
                })
                .collect(),
            _ => SmallVec::new(),
        }
    }

    /// Whether it stands in no block.
    pub fn is_floating(&self) -> bool {
        matches!(
            self,
            Op::Constant(_)
                | Op::Undefined
                | Op::SlotAddress(_)
                | Op::GlobalAddress(_)
                | Op::FunctionAddress(_)
                | Op::LabelAddress(_)
        )
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        match self {
            Op::Load { access, .. } => access.is_volatile || access.is_atomic,
            Op::Opaque(opaque) => opaque.effect != OpaqueEffect::None,
            Op::Store { .. } | Op::Copy { .. } | Op::Clear { .. } | Op::Call(_) => true,
            Op::VaStart { .. } | Op::VaArg { .. } | Op::VaCopy { .. } | Op::VaEnd { .. } => true,
            _ => false,
        }
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. }
            | Terminator::IndirectJump { edges, .. }
            | Terminator::AssemblyJump { edges } => edges,
            Terminator::Return(_) | Terminator::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. }
            | Terminator::IndirectJump { edges, .. }
            | Terminator::AssemblyJump { edges } => edges,
            Terminator::Return(_) | Terminator::Unreachable => &mut [],
        }
    }

    /// The value that it tests or returns.
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Terminator::Branch { condition: value, .. }
            | Terminator::Switch { value, .. }
            | Terminator::IndirectJump { address: value, .. } => Some(value),
            Terminator::Return(value) => value,
            _ => None,
        }
    }

    /// Its operand and the arguments of its edges.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand().into_iter().chain(self.edges().iter().flat_map(|edge| edge.arguments.iter().copied()))
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Terminator::Branch { condition: value, .. }
        | Terminator::Switch { value, .. }
        | Terminator::IndirectJump { address: value, .. }
        | Terminator::Return(Some(value)) = self
        {
            *value = map(*value);
        }
        for argument in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.arguments) {
            *argument = map(*argument);
        }
    }
}
