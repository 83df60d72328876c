//! Operators and conversions. Integer identities fold; floats get no algebra.

use std::cmp::Ordering;

use pefacts_ir::fold::{self, Rules, Scalar};
use pefacts_ir::{BinaryOp, CompareOp, Op, Opaque, OpaqueEffect, Piece, Qualifiers, TypeId, UnaryOp, Value};

use super::Evaluator;
use super::address::{Typed, with_extent};
use super::lift::derived;
use crate::datum::{Address, Datum, Extent};
use crate::memory::Identity;

impl Evaluator<'_> {
    /// `None` if the result depends on how the residual is compiled.
    pub(super) fn rules(&self, scalar: Scalar) -> Option<Rules> {
        let target = &self.types.target;
        match scalar {
            // A static expression is meant to run, so it gets what the hardware would give it.
            Scalar::Float(_) if self.is_setting_up => Some(Rules::Initializer),
            Scalar::Float(_) if target.has_excess_precision || self.changes_rounding => None,
            _ => Some(Rules::RunTime { signed_overflow_wraps: target.signed_overflow_wraps || self.is_setting_up }),
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, (operand, from): Typed, ty: TypeId) -> Datum {
        let known = match op {
            UnaryOp::Not => self.truth(operand, from).map(|truth| u128::from(!truth)),
            _ => {
                self.types.scalar(from).and_then(|scalar| fold::unary(op, scalar, operand.bits()?, self.rules(scalar)?))
            }
        };
        known.map(Datum::Bits).unwrap_or_else(|| {
            let operand = if op == UnaryOp::Not { self.peek(operand, from) } else { self.lift(operand, from) };
            Datum::Residual(self.out.emit(Op::Unary(op, operand), ty))
        })
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Typed, right: Typed, ty: TypeId) -> Datum {
        let known = self.types.scalar(ty).and_then(|scalar| match (left.0.bits(), right.0.bits()) {
            (Some(left), Some(right)) => fold::binary(op, scalar, left, right, self.rules(scalar)?).map(Datum::Bits),
            _ if scalar.is_float() => None,
            _ => self.identity(op, scalar, left.0, right.0),
        });
        known.unwrap_or_else(|| {
            let operands = [left, right].map(|(datum, ty)| self.lift(datum, ty));
            if self.live.is_some() || !self.is_surely_undefined(op, left.0, right.0, ty) {
                return Datum::Residual(self.out.emit(Op::Binary(op, operands[0], operands[1]), ty));
            }
            // Compilers warn of this between constants, even on a path that never runs, and reason from it where
            // they would have left it to the machine.
            let (left, right) = (self.hide(operands[0], left.1), self.hide(operands[1], right.1));
            let result = self.out.emit(Op::Binary(op, left, right), ty);
            Datum::Residual(self.hide(result, ty))
        })
    }

    /// `(volatile ty){ value }`, of which a compiler assumes nothing.
    pub(super) fn hide(&mut self, value: Value, ty: TypeId) -> Value {
        let text = |text: &str| Piece::Text(text.to_owned());
        let pieces = vec![
            text("("),
            Piece::Type(self.types.qualified(ty, Qualifiers { is_volatile: true, ..Qualifiers::NONE })),
            text("){ "),
            Piece::Operand(0, ty),
            text(" }"),
        ];
        let opaque = Opaque { pieces, operands: vec![value], effect: OpaqueEffect::None, is_assembly: false };
        self.out.emit(Op::Opaque(Box::new(opaque)), ty)
    }

    fn is_surely_undefined(&self, op: BinaryOp, left: Datum, right: Datum, ty: TypeId) -> bool {
        let integer = self.types.scalar(ty).filter(|scalar| !scalar.is_float());
        integer.zip(right.bits()).is_some_and(|(scalar, right)| match op {
            _ if left.bits().is_some() => true,
            BinaryOp::Divide | BinaryOp::Remainder => right == 0,
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => right >= scalar.bits().into(),
            _ => false,
        })
    }

    fn identity(&self, op: BinaryOp, scalar: Scalar, left: Datum, right: Datum) -> Option<Datum> {
        use BinaryOp::{Add, And, Divide, Multiply, Or, Remainder, ShiftLeft, ShiftRight, Subtract, Xor};
        let ones = scalar.truncate(u128::MAX);
        let integer_address =
            |address: Datum, bytes: i128| self.moved(with_extent(address, |_| Extent::WHOLE), bytes as i64);
        match (op, left, right) {
            (And | Or | Xor | Remainder, Datum::Address(address), Datum::Bits(bits))
            | (And | Or | Xor, Datum::Bits(bits), Datum::Address(address))
                if let Some(result) = self.tag_bits(op, address, bits, ones) =>
            {
                Some(result)
            }
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight, other, Datum::Bits(0))
            | (Add | Or | Xor, Datum::Bits(0), other)
            | (Multiply | Divide, other, Datum::Bits(1))
            | (Multiply, Datum::Bits(1), other) => Some(other),
            (Multiply | And, _, Datum::Bits(0))
            | (Multiply | And, Datum::Bits(0), _)
            | (Remainder, _, Datum::Bits(1)) => Some(Datum::NULL),
            (And, other, Datum::Bits(mask)) | (And, Datum::Bits(mask), other) if mask == ones => Some(other),
            (Add, address @ Datum::Address(_), Datum::Bits(bytes))
            | (Add, Datum::Bits(bytes), address @ Datum::Address(_)) => integer_address(address, scalar.extend(bytes)),
            (Subtract, Datum::Address(_), Datum::Bits(bytes)) => {
                integer_address(left, scalar.extend(bytes).wrapping_neg())
            }
            (Subtract, Datum::Address(left), Datum::Address(right)) if left.object == right.object => {
                Some(Datum::Bits(scalar.truncate(left.offset.wrapping_sub(right.offset) as u128)))
            }
            _ => None,
        }
    }

    /// An operation on just the low bits of an address, which its object's alignment makes known.
    fn tag_bits(&self, op: BinaryOp, address: Address, bits: u128, ones: u128) -> Option<Datum> {
        let object = &self.objects[address.object];
        let align = match object.identity {
            Identity::Heap(_) if !self.is_provided(address.object) => self.types.target.pointer_size,
            Identity::Global(_) | Identity::Slot { .. } => {
                object.align.or(self.types.layout(object.ty?).map(|it| it.align))?
            }
            _ => return None,
        };
        let (low, tag) = (u128::from(align) - 1, address.offset & (align as i64 - 1));
        let retagged =
            |new: i64| Datum::Address(Address { offset: address.offset - tag + new, extent: Extent::WHOLE, ..address });
        match op {
            BinaryOp::And if bits <= low => Some(Datum::Bits(tag as u128 & bits)),
            BinaryOp::And if bits | low == ones => Some(retagged(tag & bits as i64)),
            BinaryOp::Or if bits <= low => Some(retagged(tag | bits as i64)),
            BinaryOp::Xor if bits <= low => Some(retagged(tag ^ bits as i64)),
            BinaryOp::Remainder if bits.is_power_of_two() && bits <= low + 1 => Some(Datum::Bits(tag as u128 % bits)),
            _ => None,
        }
    }

    pub(super) fn compare(&mut self, op: CompareOp, left: Typed, right: Typed, ty: TypeId) -> Datum {
        let known = self.types.scalar(left.1).and_then(|scalar| match (left.0.bits(), right.0.bits()) {
            (Some(left), Some(right)) => self.rules(scalar).map(|_| fold::compare(op, scalar, left, right)),
            _ => self.compare_addresses(op, left, right),
        });
        if let (Some(_), Some((left, right))) = (known, left.0.address().zip(right.0.address()))
            && left.object != right.object
            && self.request.is_guarded
        {
            self.told_apart.insert((left.object, right.object));
        }
        known.map(Datum::truth).unwrap_or_else(|| {
            for (own, other) in [(left.0, right.0), (right.0, left.0)] {
                let is_pointee = |(object, _)| matches!(self.objects[object].identity, Identity::Pointee(_));
                if matches!(other, Datum::Residual(_)) || other.provenance().is_some_and(is_pointee) {
                    self.compared.extend(own.provenance().map(|(object, _)| object));
                }
            }
            let operands = (self.peek(left.0, left.1), self.peek(right.0, right.1));
            Datum::Residual(self.out.emit(Op::Compare(op, operands.0, operands.1), ty))
        })
    }

    fn compare_addresses(&self, op: CompareOp, (left, ty): Typed, (right, _): Typed) -> Option<bool> {
        let are_different = match (left, right) {
            (Datum::Address(left), Datum::Address(right)) if left.object == right.object => {
                return Some(op.holds(Some(left.offset.cmp(&right.offset))));
            }
            (Datum::Address(left), Datum::Address(right))
                if self.is_live(left.object) || self.is_live(right.object) =>
            {
                return self.compare_live(op, left, right);
            }
            (Datum::Function(left), Datum::Function(right)) if left == right => {
                return Some(op.holds(Some(Ordering::Equal)));
            }
            (Datum::Bits(0), other) | (other, Datum::Bits(0)) => self.truth(other, ty)?,
            (Datum::Address(left), Datum::Address(right)) => {
                // The compiler may merge equal constants.
                self.is_apart(left) && self.is_apart(right) && !(self.is_literal(left) && self.is_literal(right))
            }
            (Datum::Function(left), Datum::Function(right)) => {
                self.has_own_address(left) && self.has_own_address(right)
            }
            _ => false,
        };
        (are_different && matches!(op, CompareOp::Equal | CompareOp::NotEqual)).then_some(op == CompareOp::NotEqual)
    }

    /// Whether no other object can have this address.
    pub(super) fn is_apart(&self, address: Address) -> bool {
        let object = &self.objects[address.object];
        let is_foreign = matches!(object.identity, Identity::Pointee(_) | Identity::Locale { .. });
        !is_foreign && !object.may_be_null && self.locate(Datum::Address(address), 1).is_some()
    }

    fn is_literal(&self, address: Address) -> bool {
        let Identity::Global(global) = self.objects[address.object].identity else { return false };
        !self.is_setting_up && self.program.globals[global].kind == pefacts_ir::GlobalKind::StringLiteral
    }

    /// `is_named` says that the result is assigned to a variable.
    pub(super) fn convert(&mut self, (operand, from): Typed, ty: TypeId, is_named: bool) -> Datum {
        if self.types.is_void(ty) {
            return Datum::Undefined;
        }
        let (Some(source), Some(target)) = (self.types.scalar(from), self.types.scalar(ty)) else {
            let value = self.lift(operand, from);
            return Datum::Residual(self.convert_residual(value, ty));
        };
        if let Some(bits) = operand.bits() {
            let rules = self.rules(if source.is_float() { source } else { target });
            if let Some(converted) = rules.and_then(|rules| fold::convert(source, target, bits, rules)) {
                return Datum::Bits(converted);
            }
        } else if target == Scalar::Bool {
            if let Some(truth) = self.truth(operand, from) {
                return Datum::truth(truth);
            }
        } else if !source.is_float() && !target.is_float() && source.bits() == target.bits() {
            // The datum can stand for the new type as it is. A variable of that type still reads better than casts.
            if operand.is_known() || !is_named || self.silent.is_some() {
                return operand;
            }
            let value = self.peek(operand, from);
            return derived(self.convert_residual(value, ty), operand);
        }
        let value = if target == Scalar::Bool { self.peek(operand, from) } else { self.lift(operand, from) };
        Datum::Residual(self.out.emit(Op::Convert(value), ty))
    }
}
