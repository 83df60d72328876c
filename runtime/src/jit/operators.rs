//! Arithmetic, comparisons, conversions and addresses.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, types};
use pefacts_image::{Class, Operation};
use pefacts_ir::{BinaryOp, CompareOp, Op, TypeId, UnaryOp, Value};

use super::access::Place;
use super::lowering::{Frame, Held, Lowering, WORD, machine_type};
use crate::Result;

impl Lowering<'_, '_> {
    fn class_of(&self, frame: &Frame, value: Value) -> Class {
        self.class(frame.body.ty(value))
    }

    pub fn is_signed(&self, frame: &Frame, value: Value) -> bool {
        matches!(self.class_of(frame, value), Class::Int { is_signed: true, .. })
    }

    /// A byte that tells whether a scalar is not zero.
    pub fn truth(&mut self, frame: &Frame, value: Value) -> Result<ir::Value> {
        if let Some(Held::Truth(truth)) = frame.values[value] {
            return Ok(truth);
        }
        let class = self.class_of(frame, value);
        if class == Class::Memory {
            let negation = self.call_thunk(frame, &Operation::test(self.types, frame.body.ty(value)), &[value])?;
            return Ok(self.builder.ins().icmp_imm_u(IntCC::Equal, negation.ok_or("a test has a result")?, 0));
        }
        let value = self.value(frame, value);
        let zero = match class {
            Class::Float { bits: 32 } => self.builder.ins().f32const(0.0),
            Class::Float { .. } => self.builder.ins().f64const(0.0),
            _ => self.integer(machine_type(class), 0),
        };
        Ok(self.compare_values(CompareOp::NotEqual, class, value, zero))
    }

    pub fn unary(&mut self, frame: &Frame, op: UnaryOp, operand: Value) -> Result<Held> {
        if op == UnaryOp::Not {
            let truth = self.truth(frame, operand)?;
            return Ok(Held::Truth(self.builder.ins().icmp_imm_u(IntCC::Equal, truth, 0)));
        }
        let value = self.value(frame, operand);
        Ok(Held::Plain(match op {
            UnaryOp::Negate if self.type_of(value).is_float() => self.builder.ins().fneg(value),
            UnaryOp::Negate => self.builder.ins().ineg(value),
            _ => self.builder.ins().bnot(value),
        }))
    }

    pub fn binary(&mut self, frame: &Frame, op: BinaryOp, left: Value, right: Value) -> ir::Value {
        let is_signed = self.is_signed(frame, left);
        let (left, right) = (self.value(frame, left), self.value(frame, right));
        let is_float = self.type_of(left).is_float();
        let emit = self.builder.ins();
        match op {
            BinaryOp::Add if is_float => emit.fadd(left, right),
            BinaryOp::Subtract if is_float => emit.fsub(left, right),
            BinaryOp::Multiply if is_float => emit.fmul(left, right),
            BinaryOp::Divide if is_float => emit.fdiv(left, right),
            BinaryOp::Add => emit.iadd(left, right),
            BinaryOp::Subtract => emit.isub(left, right),
            BinaryOp::Multiply => emit.imul(left, right),
            BinaryOp::Divide if is_signed => emit.sdiv(left, right),
            BinaryOp::Divide => emit.udiv(left, right),
            BinaryOp::Remainder if is_signed => emit.srem(left, right),
            BinaryOp::Remainder => emit.urem(left, right),
            BinaryOp::And => emit.band(left, right),
            BinaryOp::Or => emit.bor(left, right),
            BinaryOp::Xor => emit.bxor(left, right),
            BinaryOp::ShiftLeft => emit.ishl(left, right),
            BinaryOp::ShiftRight if is_signed => emit.sshr(left, right),
            BinaryOp::ShiftRight => emit.ushr(left, right),
        }
    }

    pub fn compare(&mut self, frame: &Frame, op: CompareOp, left: Value, right: Value) -> ir::Value {
        let class = self.class_of(frame, left);
        let (left, right) = (self.value(frame, left), self.value(frame, right));
        self.compare_values(op, class, left, right)
    }

    pub fn compare_values(&mut self, op: CompareOp, class: Class, left: ir::Value, right: ir::Value) -> ir::Value {
        let (signed, float) = match op {
            CompareOp::Equal => (IntCC::Equal, FloatCC::Equal),
            CompareOp::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
            CompareOp::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            CompareOp::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            CompareOp::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
            CompareOp::GreaterOrEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        };
        match class {
            Class::Float { .. } => self.builder.ins().fcmp(float, left, right),
            Class::Int { is_signed: true, .. } => self.builder.ins().icmp(signed, left, right),
            _ => self.builder.ins().icmp(signed.unsigned(), left, right),
        }
    }

    pub fn convert(&mut self, frame: &Frame, operand: Value, ty: TypeId) -> Result<Held> {
        let (from, to) = (self.class_of(frame, operand), self.class(ty));
        let (target, is_signed) = (machine_type(to), self.is_signed(frame, operand));
        if self.types.canonical(ty) == TypeId::BOOL {
            return self.truth(frame, operand).map(Held::Truth);
        } else if machine_type(from) == target
            || target.is_int() && matches!(frame.values[operand], Some(Held::Truth(_)))
        {
            return Ok(self.held(frame, operand));
        }
        let value = self.value(frame, operand);
        Ok(Held::Plain(match (from, to) {
            (Class::Float { .. }, Class::Float { bits: 32 }) => self.builder.ins().fdemote(target, value),
            (Class::Float { .. }, Class::Float { .. }) => self.builder.ins().fpromote(target, value),
            (Class::Float { .. }, Class::Int { bits: 64, is_signed: false }) => {
                self.builder.ins().fcvt_to_uint_sat(target, value)
            }
            (Class::Float { .. }, _) => {
                let wide = self.builder.ins().fcvt_to_sint_sat(WORD, value);
                self.resize(wide, target, true)
            }
            (Class::Int { bits: 64, is_signed: false }, Class::Float { .. }) => {
                self.builder.ins().fcvt_from_uint(target, value)
            }
            (_, Class::Float { .. }) => {
                let wide = self.resize(
                    value,
                    if is_signed && self.type_of(value) != WORD { types::I32 } else { WORD },
                    is_signed,
                );
                self.builder.ins().fcvt_from_sint(target, wide)
            }
            _ => self.resize(value, target, is_signed),
        }))
    }

    pub fn address(&mut self, frame: &Frame, pointer: Value) -> Place {
        match frame.values[pointer] {
            Some(Held::Displaced(base, offset)) => (base, offset),
            _ => (self.value(frame, pointer), 0),
        }
    }

    pub fn known_integer(&self, frame: &Frame, value: Value) -> Option<i64> {
        let Op::Constant(bits) = *frame.body.op(value) else { return None };
        Some(self.types.scalar(frame.body.ty(value)).filter(|scalar| !scalar.is_float())?.extend(bits) as i64)
    }

    pub fn offset(&mut self, frame: &Frame, base: Value, element: TypeId, index: Value) -> Held {
        let ((base, offset), stride) = (self.address(frame, base), self.size(element) as i64);
        if let Some(index) = self.known_integer(frame, index) {
            return Held::Displaced(base, offset.wrapping_add(index.wrapping_mul(stride)));
        }
        let (is_signed, index) = (self.is_signed(frame, index), self.value(frame, index));
        let index = self.resize(index, WORD, is_signed);
        let distance = match stride {
            1 => index,
            _ if stride.count_ones() == 1 => self.builder.ins().ishl_imm_u(index, i64::from(stride.ilog2())),
            _ => self.builder.ins().imul_imm_s(index, stride),
        };
        Held::Displaced(self.builder.ins().iadd(base, distance), offset)
    }

    pub fn difference(&mut self, frame: &Frame, pointers: [Value; 2], element: TypeId, ty: TypeId) -> ir::Value {
        let ([left, right], stride) = (pointers.map(|pointer| self.value(frame, pointer)), self.size(element).max(1));
        let bytes = self.builder.ins().isub(left, right);
        let count = match stride.is_power_of_two() {
            true => self.builder.ins().sshr_imm_u(bytes, i64::from(stride.ilog2())),
            false => self.builder.ins().sdiv_imm_s(bytes, stride as i64),
        };
        self.resize(count, machine_type(self.class(ty)), true)
    }
}
