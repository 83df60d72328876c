//! Arithmetic, comparisons, conversions and addresses.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, types};
use pefacts_image::{Class, Operation};
use pefacts_ir::{BinaryOp, Body, CompareOp, Op, TypeId, UnaryOp, Value};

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

    pub fn negate(&mut self, truth: ir::Value) -> ir::Value {
        let graph = &self.builder.func.dfg;
        match graph.value_def(truth).inst().map(|instruction| graph.insts[instruction]) {
            Some(ir::InstructionData::IntCompare { cond, args, .. }) => {
                self.builder.ins().icmp(cond.complement(), args[0], args[1])
            }
            Some(ir::InstructionData::FloatCompare { cond, args, .. }) => {
                self.builder.ins().fcmp(cond.complement(), args[0], args[1])
            }
            _ => self.builder.ins().icmp_imm_u(IntCC::Equal, truth, 0),
        }
    }

    pub fn unary(&mut self, frame: &Frame, op: UnaryOp, operand: Value) -> Result<Held> {
        if op == UnaryOp::Not {
            let truth = self.truth(frame, operand)?;
            return Ok(Held::Truth(self.negate(truth)));
        }
        let value = self.value(frame, operand);
        Ok(Held::Plain(match op {
            UnaryOp::Negate if self.type_of(value).is_float() => self.builder.ins().fneg(value),
            UnaryOp::Negate => self.builder.ins().ineg(value),
            _ => self.builder.ins().bnot(value),
        }))
    }

    pub fn binary(&mut self, frame: &Frame, op: BinaryOp, left: Value, right: Value) -> Held {
        // An instruction takes a constant as its second operand. Which of two NaNs results does depend on the order.
        let commutes = matches!(op, BinaryOp::Add | BinaryOp::Multiply | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor);
        let is_constant = matches!(frame.body.op(left), Op::Constant(_));
        let (left, right) = if commutes && is_constant { (right, left) } else { (left, right) };
        let is_signed = self.is_signed(frame, left);
        let known =
            self.known_integer(frame.body, right).filter(|_| !self.class_of(frame, left).is_passed_by_address());
        if let (Some(known), BinaryOp::Add | BinaryOp::Subtract) = (known, op) {
            let (base, offset) = self.address(frame, left);
            return Held::Displaced(
                base,
                if op == BinaryOp::Add { offset.wrapping_add(known) } else { offset.wrapping_sub(known) },
            );
        }
        let left = self.value(frame, left);
        Held::Plain(known.and_then(|known| self.with_constant(op, is_signed, left, known)).unwrap_or_else(|| {
            let right = self.value(frame, right);
            self.arithmetic(op, is_signed, left, right)
        }))
    }

    /// `None` if the constant is no help.
    fn with_constant(&mut self, op: BinaryOp, is_signed: bool, left: ir::Value, right: i64) -> Option<ir::Value> {
        let is_power_of_two = right > 0 && right.count_ones() == 1;
        Some(match op {
            BinaryOp::Multiply if right == -1 => self.builder.ins().ineg(left),
            BinaryOp::Multiply if is_power_of_two => self.builder.ins().ishl_imm_u(left, i64::from(right.ilog2())),
            BinaryOp::Divide => self.quotient(left, right, is_signed)?,
            BinaryOp::Remainder if is_power_of_two && !is_signed => self.builder.ins().band_imm_u(left, right - 1),
            BinaryOp::Remainder => {
                let (quotient, divisor) =
                    (self.quotient(left, right, is_signed)?, self.integer(self.type_of(left), right as u128));
                let multiple = self.builder.ins().imul(quotient, divisor);
                self.builder.ins().isub(left, multiple)
            }
            _ => return None,
        })
    }

    fn arithmetic(&mut self, op: BinaryOp, is_signed: bool, left: ir::Value, right: ir::Value) -> ir::Value {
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
        match (frame.values[left], op, frame.body.op(right)) {
            (Some(Held::Truth(truth)), CompareOp::NotEqual, Op::Constant(0)) => return truth,
            (Some(Held::Truth(truth)), CompareOp::Equal, Op::Constant(0)) => return self.negate(truth),
            _ => {}
        }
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
        }
        match (self.held(frame, operand), to) {
            (held @ Held::Truth(_), _) => return Ok(held),
            (Held::Extended(word), Class::Int { bits: 64, .. }) => return Ok(Held::Plain(word)),
            // Only if the new type holds every value of the old.
            (held @ Held::Extended(_), Class::Int { bits: bits @ ..64, is_signed: stays_signed })
                if from == to || u32::from(bits) > machine_type(from).bits() && (stays_signed || !is_signed) =>
            {
                return Ok(held);
            }
            (held @ (Held::Plain(_) | Held::Displaced(..)), _) if machine_type(from) == target => return Ok(held),
            _ => {}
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

    pub fn known_integer(&self, body: &Body, value: Value) -> Option<i64> {
        let Op::Constant(bits) = *body.op(value) else { return None };
        Some(self.types.scalar(body.ty(value)).filter(|scalar| !scalar.is_float())?.extend(bits) as i64)
    }

    pub fn offset(&mut self, frame: &Frame, base: Value, element: TypeId, index: Value) -> Held {
        let ((base, offset), stride) = (self.address(frame, base), self.size(element) as i64);
        if let Some(index) = self.known_integer(frame.body, index) {
            return Held::Displaced(base, offset.wrapping_add(index.wrapping_mul(stride)));
        }
        let (index, offset) = match self.held(frame, index) {
            Held::Extended(word) => (word, offset),
            Held::Displaced(word, more) if self.type_of(word) == WORD => {
                (word, offset.wrapping_add(more.wrapping_mul(stride)))
            }
            held => {
                let value = self.plain(held, frame.body.ty(index));
                (self.resize(value, WORD, self.is_signed(frame, index)), offset)
            }
        };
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
            false => self.quotient(bytes, stride as i64, true).unwrap_or(bytes),
        };
        self.resize(count, machine_type(self.class(ty)), true)
    }
}
