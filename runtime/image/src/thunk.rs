//! The instructions that Cranelift cannot compile. The generated file holds a C function, a *thunk*, for each.
//!
//! A residual instruction has the types of the source instruction that it came from, so all the thunks that can be
//! needed are known before the program runs. A thunk takes the operands that are not constant. Values that
//! [are passed by address](Class::is_passed_by_address) come as pointers, and for such a result a pointer comes first.

use cranelift_entity::EntityRef;
use pefacts_ir::fold::Scalar;
use pefacts_ir::{Access, BinaryOp, Body, FloatFormat, Name, Op, Program, TypeId, Types, UnaryOp, Value};
use serde::{Deserialize, Serialize};

/// How generated code holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Void,
    Int {
        bits: u16,
        is_signed: bool,
    },
    Float {
        bits: u16,
    },
    /// A record, a vector, a complex number, `long double` and the like: bytes that only thunks compute with.
    Memory,
}

impl Class {
    pub fn of(types: &Types, ty: TypeId) -> Class {
        match types.scalar(ty) {
            Some(Scalar::Bool) => Class::Int { bits: 8, is_signed: false },
            Some(Scalar::Int { bits: bits @ (8 | 16 | 32 | 64 | 128), signed }) => {
                Class::Int { bits: bits.into(), is_signed: signed }
            }
            Some(Scalar::Float(FloatFormat::Single)) => Class::Float { bits: 32 },
            Some(Scalar::Float(FloatFormat::Double)) => Class::Float { bits: 64 },
            None if types.is_void(ty) => Class::Void,
            _ => Class::Memory,
        }
    }

    pub fn is_passed_by_address(self) -> bool {
        matches!(self, Class::Memory | Class::Int { bits: 128, .. })
    }
}

/// An instruction apart from its operands, which it numbers from 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operation {
    pub op: Op,
    pub operands: Vec<TypeId>,
    pub result: TypeId,
    /// The callee, if it is a built-in function. Such a function has no address.
    pub builtin: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Thunk {
    pub operation: Operation,
    /// For each operand, its value if the thunk has that built in, because the compiler may insist on a constant.
    pub constants: Vec<Option<u128>>,
}

impl Operation {
    pub fn new(types: &Types, mut op: Op, operands: impl IntoIterator<Item = TypeId>, result: TypeId) -> Operation {
        op.operands_mut().into_iter().enumerate().for_each(|(index, operand)| *operand = Value::new(index));
        let plain = |ty| if types.is_pointer(ty) { TypeId::VOID_POINTER } else { types.canonical(ty) };
        if let Op::Load { access, .. } | Op::Store { access, .. } = &mut op {
            access.may_alias = true;
        }
        Operation { op, operands: operands.into_iter().map(plain).collect(), result: plain(result), builtin: None }
    }

    /// `!value`, by which a branch tests a value of [`Class::Memory`].
    pub fn test(types: &Types, ty: TypeId) -> Operation {
        Operation::new(types, Op::Unary(UnaryOp::Not, Value::new(0)), [ty], TypeId::INT)
    }

    /// `None` if the instruction needs no thunk.
    pub fn of(program: &Program, body: &Body, instruction: Value) -> Option<Operation> {
        let (types, op, result) = (&*program.types, body.op(instruction), body.ty(instruction));
        let classes = || op.operands().chain([instruction]).map(|value| Class::of(types, body.ty(value)));
        let has_memory = || classes().any(|class| class == Class::Memory);
        let is_wide = || classes().any(Class::is_passed_by_address);
        let mut builtin = None;
        let is_needed = match *op {
            Op::Binary(BinaryOp::Divide | BinaryOp::Remainder, ..) => is_wide(),
            Op::Convert(_) if types.is_void(result) => false,
            Op::Convert(_) => has_memory() || is_wide() && classes().any(|class| matches!(class, Class::Float { .. })),
            Op::Unary(..) | Op::Binary(..) | Op::Compare(..) | Op::Element { .. } | Op::Offset { .. } => has_memory(),
            Op::Load { access, .. } | Op::Store { access, .. } => {
                let is_ordered = access.is_volatile || access.is_atomic;
                match bit_field_end(types, access) {
                    Some(end) => is_ordered || end > 64 || is_wide(),
                    None => is_ordered && is_wide(),
                }
            }
            Op::Copy { is_volatile, .. } => is_volatile,
            Op::Call(ref call) => {
                if let Op::FunctionAddress(callee) = *body.op(call.callee) {
                    let callee = &program.functions[callee];
                    builtin = (callee.traits.is_builtin && callee.body.is_none()).then(|| callee.symbol.name.clone());
                }
                builtin.is_some() || !types.signature(call.signature).is_some_and(|it| crate::is_plain(types, it))
            }
            Op::VaArg { .. } | Op::VaCopy { .. } | Op::Opaque(_) => true,
            _ => false,
        };
        let operands = op.operands().map(|operand| body.ty(operand));
        is_needed.then(|| Operation { builtin, ..Operation::new(types, op.clone(), operands, result) })
    }

    /// Whether its thunk has a parameter for this operand.
    pub fn takes(&self, constants: &[Option<u128>], operand: usize) -> bool {
        constants[operand].is_none() && !(operand == 0 && self.builtin.is_some())
    }
}

/// How many bits a bit-field's end lies past the start of its first byte.
fn bit_field_end(types: &Types, access: Access) -> Option<u32> {
    let place = access.bit_field?;
    let field = &types.fields(place.record)[place.field as usize];
    Some(field.first_bit() + field.bit_width?)
}
