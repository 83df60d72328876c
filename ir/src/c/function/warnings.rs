//! What compilers warn of once constants and addresses stand where the source had variables, as in a residual.
//!
//! An expression whose outcome is evident is folded. Any other suspect operand gets a variable back.

use cranelift_entity::SecondaryMap;

use super::tree::Trees;
use crate::fold::{self, Rules, Scalar};
use crate::libc::{Action, Library, arguments_formatted};
use crate::{BinaryOp, Call, CompareOp, GlobalKind, Linkage, Op, Terminator, TypeId, UnaryOp, Value};

/// How deep two operands are compared for being the same text.
const LIKENESS_DEPTH: u32 = 4;

/// The bits of an integer that are sure to be set, and those that may be.
#[derive(Clone, Copy)]
struct Bits {
    must: u128,
    may: u128,
}

impl Bits {
    fn exactly(bits: u128) -> Bits {
        Bits { must: bits, may: bits }
    }

    fn constant(self) -> Option<u128> {
        (self.must == self.may).then_some(self.must)
    }
}

/// What a compiler sees of each integer without looking into a variable.
#[derive(Default)]
pub struct Evident(SecondaryMap<Value, Option<Bits>>);

fn integer(trees: &Trees, value: Value) -> Option<Scalar> {
    let ty = trees.body.ty(value);
    trees.types.scalar(ty).filter(|_| trees.types.is_integer(ty))
}

impl Evident {
    fn bits(&self, trees: &Trees, value: Value) -> Option<Bits> {
        let unknown = Bits { must: 0, may: integer(trees, value)?.truncate(u128::MAX) };
        Some(match *trees.body.op(value) {
            Op::Constant(bits) => Bits::exactly(bits),
            _ => self.0[value].filter(|_| trees.is_anonymous(value)).unwrap_or(unknown),
        })
    }

    fn constant(&self, trees: &Trees, value: Value) -> Option<u128> {
        self.bits(trees, value)?.constant()
    }

    /// A block's parameter may become a `?:`, `&&` or `||` of its arguments.
    pub fn join(&mut self, trees: &Trees, parameter: Value, arguments: &[Value]) {
        let each = arguments.iter().filter_map(|&it| self.bits(trees, it));
        self.0[parameter] = each.reduce(|all, it| Bits { must: all.must & it.must, may: all.may | it.may });
    }

    /// Operands must be visited before their users.
    pub fn visit(&mut self, trees: &mut Trees, value: Value) {
        self.narrow_stored_bits(trees, value);
        self.0[value] = self.compute(trees, value);
        if let Some(bits) = self.0[value].and_then(Bits::constant).filter(|_| self.is_suspect(trees, value)) {
            trees.make_constant(value, bits);
        }
    }

    fn compute(&self, trees: &Trees, value: Value) -> Option<Bits> {
        const TRUTH: Bits = Bits { must: 0, may: 1 };
        let scalar = integer(trees, value)?;
        let wrapping = Rules::RunTime { signed_overflow_wraps: true };
        Some(match *trees.body.op(value) {
            Op::Move(operand) => self.bits(trees, operand)?,
            Op::Convert(operand) if scalar != Scalar::Bool => {
                let (from, Bits { must, may }) = (integer(trees, operand)?, self.bits(trees, operand)?);
                let [must, may] = [must, may].map(|it| scalar.truncate(from.extend(it) as u128));
                Bits { must, may }
            }
            Op::Unary(UnaryOp::Not, _) => TRUTH,
            Op::Unary(op, operand) => Bits::exactly(fold::unary(op, scalar, self.constant(trees, operand)?, wrapping)?),
            Op::Binary(op, left, right) => {
                let (left, right) = (self.bits(trees, left)?, self.bits(trees, right)?);
                match op {
                    BinaryOp::And => Bits { must: left.must & right.must, may: left.may & right.may },
                    BinaryOp::Or => Bits { must: left.must | right.must, may: left.may | right.may },
                    _ => Bits::exactly(fold::binary(op, scalar, left.constant()?, right.constant()?, wrapping)?),
                }
            }
            Op::Compare(op, left, right) => {
                self.outcome(trees, op, left, right).map_or(TRUTH, |holds| Bits::exactly(holds.into()))
            }
            _ => return None,
        })
    }

    fn outcome(&self, trees: &Trees, op: CompareOp, left: Value, right: Value) -> Option<bool> {
        let (scalar, left, right) = (integer(trees, left)?, self.bits(trees, left)?, self.bits(trees, right)?);
        if matches!(op, CompareOp::Equal | CompareOp::NotEqual) {
            let differ = left.must & !right.may != 0 || right.must & !left.may != 0;
            return differ.then_some(op == CompareOp::NotEqual);
        }
        let sign = u128::from(scalar.is_signed()) << (scalar.bits() - 1);
        let ends = |it: Bits| (it.must | it.may & sign, it.may & !sign | it.must & sign);
        let (left, right) = (ends(left), ends(right));
        let holds = fold::compare(op, scalar, left.0, right.1);
        (holds == fold::compare(op, scalar, left.1, right.0)).then_some(holds)
    }

    /// Whether a value that is evidently constant would draw a warning. `1 << 4` reads better as it is.
    fn is_suspect(&self, trees: &Trees, value: Value) -> bool {
        let Some(scalar) = integer(trees, value) else { return false };
        match *trees.body.op(value) {
            Op::Compare(..) => true,
            Op::Convert(operand) => self.constant(trees, operand) != self.0[value].and_then(Bits::constant),
            Op::Unary(op, operand) => self.constant(trees, operand).is_some_and(|operand| {
                fold::unary(op, scalar, operand, Rules::RunTime { signed_overflow_wraps: false }).is_none()
            }),
            Op::Binary(op, left, right) => match (self.constant(trees, left), self.constant(trees, right)) {
                (Some(left), Some(count)) if op == BinaryOp::ShiftLeft => {
                    scalar.is_signed() && scalar.truncate(left << count) >> count != left
                }
                (Some(left), Some(right)) => {
                    fold::binary(op, scalar, left, right, Rules::RunTime { signed_overflow_wraps: false }).is_none()
                }
                _ => false,
            },
            _ => false,
        }
    }

    /// Stores into a bit-field only the bits that it has, if they are evident.
    fn narrow_stored_bits(&self, trees: &mut Trees, store: Value) -> Option<()> {
        let Op::Store { address, value, access } = *trees.body.op(store) else { return None };
        let field = access.bit_field?;
        let width = trees.types.fields(field.record)[field.field as usize].bit_width?;
        let (scalar, Bits { must, may }) = (integer(trees, value)?, self.bits(trees, value)?);
        let narrow = Scalar::Int { bits: width as u8, signed: scalar.is_signed() };
        let bits = Bits { must: narrow.truncate(must), may: narrow.truncate(may) }.constant()?;
        let value = trees.add(Op::Constant(scalar.truncate(narrow.extend(bits) as u128)), trees.body.ty(value));
        trees.body.values[store].op = Op::Store { address, value, access };
        Some(())
    }

    /// Copies each suspect operand to a variable of its own.
    pub fn set_apart(&self, trees: &mut Trees) {
        let copy = |trees: &mut Trees, operand: Value, instructions: &mut Vec<Value>| {
            let copy = trees.add(Op::Move(operand), trees.body.ty(operand));
            trees.apart.insert(copy);
            instructions.push(copy);
            copy
        };
        for block in trees.body.blocks.keys() {
            let mut instructions = Vec::new();
            for instruction in std::mem::take(&mut trees.body.blocks[block].instructions) {
                if let Some(operand) = self.suspect_operand(trees, instruction) {
                    let copy = copy(trees, operand, &mut instructions);
                    let operands = trees.body.values[instruction].op.operands_mut();
                    operands.into_iter().rfind(|it| **it == operand).into_iter().for_each(|it| *it = copy);
                }
                instructions.push(instruction);
            }
            if let Terminator::Branch { condition: operand, .. } = trees.body.blocks[block].terminator
                && is_never_null(trees, operand)
            {
                let copy = copy(trees, operand, &mut instructions);
                trees.body.blocks[block].terminator.map_uses(|it| if it == operand { copy } else { it });
            }
            trees.body.blocks[block].instructions = instructions;
        }
    }

    fn suspect_operand(&self, trees: &Trees, value: Value) -> Option<Value> {
        let is_null = |it| matches!(trees.body.op(it), Op::Constant(0) | Op::Undefined);
        match *trees.body.op(value) {
            Op::Binary(op, left, right) => {
                let (scalar, constant) = (integer(trees, value)?, self.constant(trees, right)?);
                let left = self.constant(trees, left).unwrap_or(0);
                let result = fold::binary(op, scalar, left, constant, Rules::RunTime { signed_overflow_wraps: true });
                result.is_none().then_some(right)
            }
            Op::Compare(_, left, right) => [(right, left), (left, right)].into_iter().find_map(|(it, other)| {
                let is_suspect = is_null(other) && is_never_null(trees, it)
                    || string(trees, it).is_some()
                    || trees.types.scalar(trees.body.ty(it)).is_some_and(|it| !it.is_float())
                        && is_alike(trees, it, other, LIKENESS_DEPTH);
                is_suspect.then_some(it)
            }),
            Op::Unary(UnaryOp::Not, operand) => is_never_null(trees, operand).then_some(operand),
            Op::Convert(operand) if trees.types.canonical(trees.body.ty(value)) == TypeId::BOOL => {
                is_never_null(trees, operand).then_some(operand)
            }
            Op::Call(ref call) => unmatched_format(trees, call),
            _ => None,
        }
    }
}

/// The instruction that a pointer is written as, under its casts. `None` if it is written as a variable.
fn written<'a>(trees: &'a Trees, mut value: Value) -> Option<&'a Op> {
    while trees.is_anonymous(value) && trees.types.is_pointer(trees.body.ty(value)) {
        match trees.body.op(value) {
            &(Op::Convert(inner) | Op::Move(inner)) => value = inner,
            op => return Some(op),
        }
    }
    None
}

fn is_never_null(trees: &Trees, value: Value) -> bool {
    match written(trees, value) {
        Some(&Op::GlobalAddress(id)) => trees.program.globals[id].symbol.linkage != Linkage::Weak,
        Some(&Op::FunctionAddress(id)) => trees.program.functions[id].symbol.linkage != Linkage::Weak,
        op => matches!(op, Some(Op::SlotAddress(_) | Op::Member { .. } | Op::Element { .. } | Op::Offset { .. })),
    }
}

/// The text of the literal that a pointer is written as.
fn string<'a>(trees: &'a Trees, value: Value) -> Option<&'a [u8]> {
    match *written(trees, value)? {
        Op::Element { base, index, .. } if *trees.body.op(index) == Op::Constant(0) => string(trees, base),
        Op::GlobalAddress(id) => {
            let global = Some(&trees.program.globals[id]).filter(|it| it.kind == GlobalKind::StringLiteral)?;
            global.data.as_ref()?.bytes.split(|&byte| byte == 0).next()
        }
        _ => None,
    }
}

/// A literal `printf` format that is empty, or that leaves arguments over.
fn unmatched_format(trees: &Trees, call: &Call) -> Option<Value> {
    let Op::FunctionAddress(function) = *trees.body.op(call.callee) else { return None };
    let position = Library::standard().of(&trees.program.functions[function])?.position(Action::Prints)?;
    let (&format, rest) = call.arguments.get(position..)?.split_first()?;
    let text = string(trees, format)?;
    let is_narrow = trees.types.size(trees.types.pointee(trees.body.ty(format))?) == Some(1);
    (is_narrow && (text.is_empty() || arguments_formatted(text) < rest.len())).then_some(format)
}

/// Whether two values are written alike, as in `*p == *p`.
fn is_alike(trees: &Trees, left: Value, right: Value, depth: u32) -> bool {
    let shape = |value: Value| {
        let mut op = trees.body.op(value).clone();
        op.operands_mut().into_iter().for_each(|it| *it = left);
        op
    };
    let is_written_out = |it| trees.is_anonymous(it) && *trees.body.op(it) != Op::Parameter;
    let mut operands = trees.body.op(left).operands().zip(trees.body.op(right).operands());
    trees.is_same(left, right)
        || depth > 0
            && [left, right].into_iter().all(|it| is_written_out(it) && !trees.body.op(it).has_effect())
            && shape(left) == shape(right)
            && operands.all(|(left, right)| is_alike(trees, left, right, depth - 1))
}
