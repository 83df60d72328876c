//! Constant expressions. Arithmetic on constants is folded as each node is made; addresses and the rest of what an
//! initializer may hold are worked out on demand.

use cranelift_entity::EntityRef;
use pefacts_ir::fold::{self, Rules, Scalar};
use pefacts_ir::{Address, BinaryOp, Block, CompareOp, GlobalId, GlobalKind, Linkage, TypeId, UnaryOp};

use super::{Checked, Checker, fault};
use crate::lex::literal::little_endian;
use crate::lex::stream::Run;
use crate::tree::{ExprId, ExprKind};

/// A value that is known when the program is linked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Static {
    Bits(u128),
    Complex(u128, u128),
    /// Until the function is lowered, a label's block is the number of the label.
    Address(Address, i64),
}

impl Static {
    fn bits(self) -> Option<u128> {
        match self {
            Static::Bits(bits) => Some(bits),
            _ => None,
        }
    }
}

impl Checker<'_> {
    fn scalar_of(&self, expr: ExprId) -> Option<Scalar> {
        self.types.scalar(self.ty(expr))
    }

    /// The value of a new node whose operands are constants. Which NaN an operation gives is left to run time.
    pub(super) fn fold(&self, kind: &ExprKind, ty: TypeId) -> Option<u128> {
        let tree = &self.context.tree;
        let value = match *kind {
            ExprKind::Load(object) => match *self.kind(object) {
                ExprKind::Global(_) | ExprKind::Member { .. } if self.is_constexpr(object) => self.read(object)?.bits(),
                ExprKind::Local(local) => {
                    self.context.constant_locals.get(&local).filter(|(_, is_constexpr)| *is_constexpr).map(|it| it.0)
                }
                _ => None,
            },
            ExprKind::Saved(saved) => tree.constant(saved),
            ExprKind::Save { saved, body } => tree.constant(saved).and(tree.constant(body)),
            // The classic `offsetof`.
            ExprKind::Address { of, .. } if self.starts_from_constant(of) => self.address(of)?.bits(),
            _ => self.fold_operator(kind, ty, &|operand| tree.constant(operand)),
        }?;
        let is_nan = self.types.scalar(ty)?.is_nan(value);
        (!is_nan || !matches!(kind, ExprKind::Binary(..))).then_some(value)
    }

    fn is_constexpr(&self, object: ExprId) -> bool {
        match *self.kind(object) {
            _ if self.constexpr_globals.is_empty() => false,
            ExprKind::Global(global) => self.constexpr_globals.contains(&global),
            ExprKind::Member { record, .. } => self.is_constexpr(record),
            _ => false,
        }
    }

    fn starts_from_constant(&self, object: ExprId) -> bool {
        match *self.kind(object) {
            ExprKind::Member { record, .. } => self.starts_from_constant(record),
            ExprKind::Element { array, index } => {
                self.context.tree.constant(index).is_some() && self.starts_from_constant(array)
            }
            ExprKind::Dereference(pointer) => self.context.tree.constant(pointer).is_some(),
            _ => false,
        }
    }

    fn fold_operator(&self, kind: &ExprKind, ty: TypeId, known: &impl Fn(ExprId) -> Option<u128>) -> Option<u128> {
        let operand = |expr| Some((known(expr)?, self.scalar_of(expr)?));
        let truth = |expr| operand(expr).map(|(value, scalar)| scalar.is_true(value));
        let rules = Rules::Initializer;
        match *kind {
            ExprKind::Convert(inner) => {
                operand(inner).and_then(|(value, from)| fold::convert(from, self.types.scalar(ty)?, value, rules))
            }
            ExprKind::Unary(op, inner) => {
                operand(inner).and_then(|(value, scalar)| fold::unary(op, scalar, value, rules))
            }
            ExprKind::Binary(op, left, right) => {
                operand(left).and_then(|(left, scalar)| fold::binary(op, scalar, left, known(right)?, rules))
            }
            ExprKind::Compare(op, left, right) => {
                operand(left).and_then(|(left, scalar)| Some(fold::compare(op, scalar, left, known(right)?).into()))
            }
            ExprKind::Logical { is_and, left, right } => {
                Some(if truth(left)? == is_and { truth(right)? } else { !is_and }.into())
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                known(if truth(condition)? { then } else { otherwise })
            }
            ExprKind::Expect { value, .. } => known(value),
            ExprKind::Offset { pointer, index, element } => {
                let (base, scalar) = operand(pointer)?;
                Some(scalar.truncate(base.wrapping_add(self.scaled(operand(index)?, element)? as u128)))
            }
            ExprKind::Difference { left, right, element } => {
                self.quotient(known(left)?.wrapping_sub(known(right)?), element)
            }
            _ => None,
        }
    }

    fn scaled(&self, (index, scalar): (u128, Scalar), element: TypeId) -> Option<i64> {
        Some((scalar.extend(index) as i64).wrapping_mul(self.types.size(element)? as i64))
    }

    fn quotient(&self, bytes: u128, element: TypeId) -> Option<u128> {
        let scalar = self.types.scalar(self.types.difference_type())?;
        fold::binary(
            BinaryOp::Divide,
            scalar,
            scalar.truncate(bytes),
            self.types.size(element)?.into(),
            Rules::Initializer,
        )
    }

    /// The value of an integer constant expression.
    pub(super) fn integer(&self, expr: ExprId) -> Option<i128> {
        Some(self.scalar_of(expr)?.extend(self.context.tree.constant(expr)?))
            .filter(|_| self.types.is_integer(self.ty(expr)))
    }

    /// The value of an integer that compilers fold although C does not ask them to.
    pub(super) fn folded_integer(&self, expr: ExprId) -> Option<i128> {
        Some(self.scalar_of(expr)?.extend(self.evaluate(expr)?.bits()?))
            .filter(|_| self.types.is_integer(self.ty(expr)))
    }

    pub(super) fn required_integer(&self, expr: ExprId) -> Checked<i128> {
        self.folded_integer(expr).map_or_else(|| fault(self.run(expr), "an integer constant is needed here"), Ok)
    }

    pub(super) fn integer_constant(&mut self, run: Run) -> Checked<i128> {
        let expr = self.value(run)?;
        self.required_integer(expr)
    }

    pub(super) fn evaluate(&self, expr: ExprId) -> Option<Static> {
        if let Some(bits) = self.context.tree.constant(expr) {
            return Some(Static::Bits(bits));
        }
        let (kind, ty) = (self.kind(expr), self.ty(expr));
        match *kind {
            ExprKind::Address { of, .. } => self.address(of),
            ExprKind::LabelAddress(label) => {
                Some(Static::Address(Address::Label(self.context.function.as_ref()?.id, Block::new(label.index())), 0))
            }
            ExprKind::Load(object) => self.read(object),
            ExprKind::Saved(inner) | ExprKind::Expect { value: inner, .. } => self.evaluate(inner),
            ExprKind::Save { saved: first, body: second } | ExprKind::Comma(first, second) => {
                self.evaluate(first).and(self.evaluate(second))
            }
            ExprKind::Complex(real, imaginary) => {
                Some(Static::Complex(self.evaluate(real)?.bits()?, self.evaluate(imaginary)?.bits()?))
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.evaluate(if self.static_truth(condition)? { then } else { otherwise })
            }
            ExprKind::Logical { is_and, left, right } => Some(Static::Bits(
                if self.static_truth(left)? == is_and { self.static_truth(right)? } else { !is_and }.into(),
            )),
            ExprKind::Unary(UnaryOp::Not, operand) => Some(Static::Bits((!self.static_truth(operand)?).into())),
            ExprKind::Convert(operand) if self.types.bare(ty) == TypeId::BOOL => {
                Some(Static::Bits(self.static_truth(operand)?.into()))
            }
            ExprKind::Convert(operand) | ExprKind::Unary(_, operand) => self.evaluate_unary(kind, ty, operand),
            ExprKind::Binary(_, left, right)
            | ExprKind::Compare(_, left, right)
            | ExprKind::Offset { pointer: left, index: right, .. }
            | ExprKind::Difference { left, right, .. } => self.evaluate_binary(kind, ty, left, right),
            _ => None,
        }
    }

    fn static_truth(&self, expr: ExprId) -> Option<bool> {
        match self.evaluate(expr)? {
            Static::Bits(bits) => Some(self.scalar_of(expr)?.is_true(bits)),
            Static::Complex(real, imaginary) => {
                let scalar = self.types.scalar(self.complex_part(self.ty(expr))?)?;
                Some(scalar.is_true(real) || scalar.is_true(imaginary))
            }
            Static::Address(address, _) => self.is_never_null(address).then_some(true),
        }
    }

    fn is_never_null(&self, address: Address) -> bool {
        match address {
            Address::Global(global) => self.symbols.globals[global].0.symbol.linkage != Linkage::Weak,
            Address::Function(function) => self.symbols.functions[function].0.symbol.linkage != Linkage::Weak,
            Address::Label(..) => true,
            Address::LabelDifference(..) => false,
        }
    }

    fn evaluate_unary(&self, kind: &ExprKind, ty: TypeId, operand: ExprId) -> Option<Static> {
        let part = |ty| self.types.scalar(self.complex_part(ty).unwrap_or(ty));
        let (from, to, rules) = (part(self.ty(operand))?, part(ty)?, Rules::Initializer);
        let convert = |value| fold::convert(from, to, value, rules);
        let negate = |value| fold::unary(UnaryOp::Negate, to, value, rules);
        let is_complex = self.complex_part(ty).is_some();
        match (kind, self.evaluate(operand)?) {
            (ExprKind::Convert(_), value @ Static::Address(address, _)) => {
                let fits = u64::from(to.bits()) >= self.types.target.pointer_size * 8
                    || matches!(address, Address::LabelDifference(..));
                (fits && !to.is_float()).then_some(value)
            }
            (ExprKind::Convert(_), Static::Bits(real)) if is_complex => Some(Static::Complex(convert(real)?, 0)),
            (ExprKind::Convert(_), Static::Complex(real, imaginary)) if is_complex => {
                Some(Static::Complex(convert(real)?, convert(imaginary)?))
            }
            (ExprKind::Convert(_), Static::Complex(real, _)) => convert(real).map(Static::Bits),
            (ExprKind::Unary(op, _), Static::Complex(real, imaginary)) => {
                Some(Static::Complex(if *op == UnaryOp::Negate { negate(real)? } else { real }, negate(imaginary)?))
            }
            (_, value) => self.fold_operator(kind, ty, &|_| value.bits()).map(Static::Bits),
        }
    }

    fn evaluate_binary(&self, kind: &ExprKind, ty: TypeId, left: ExprId, right: ExprId) -> Option<Static> {
        use Static::{Address as At, Bits, Complex};
        let (first, second) = (self.evaluate(left)?, self.evaluate(right)?);
        let number = |bits, expr| self.scalar_of(expr).map(|scalar| scalar.extend(bits) as i64);
        let subtracts = matches!(kind, ExprKind::Difference { .. } | ExprKind::Binary(BinaryOp::Subtract, ..));
        Some(match (kind, first, second) {
            (_, Bits(first), Bits(second)) => {
                Bits(self.fold_operator(kind, ty, &|expr| Some(if expr == left { first } else { second }))?)
            }
            (&ExprKind::Offset { element, .. }, At(base, addend), Bits(index)) => {
                At(base, addend.wrapping_add(self.scaled((index, self.scalar_of(right)?), element)?))
            }
            (ExprKind::Binary(BinaryOp::Add, ..), At(base, addend), Bits(bits)) => {
                At(base, addend.wrapping_add(number(bits, right)?))
            }
            (ExprKind::Binary(BinaryOp::Add, ..), Bits(bits), At(base, addend)) => {
                At(base, addend.wrapping_add(number(bits, left)?))
            }
            (ExprKind::Binary(BinaryOp::Subtract, ..), At(base, addend), Bits(bits)) => {
                At(base, addend.wrapping_sub(number(bits, right)?))
            }
            (_, At(base, addend), At(other, other_addend)) if subtracts && base == other => {
                let element = if let ExprKind::Difference { element, .. } = *kind { element } else { TypeId::CHAR };
                Bits(
                    self.types.scalar(ty)?.truncate(self.quotient(addend.wrapping_sub(other_addend) as u128, element)?),
                )
            }
            (_, At(Address::Label(function, first), 0), At(Address::Label(_, second), 0)) if subtracts => {
                At(Address::LabelDifference(function, first, second), 0)
            }
            (ExprKind::Compare(op, ..), At(base, addend), At(other, other_addend)) if base == other => {
                Bits(op.holds(Some(addend.cmp(&other_addend))).into())
            }
            (ExprKind::Compare(op @ (CompareOp::Equal | CompareOp::NotEqual), ..), At(base, _), Bits(0) | At(..))
            | (ExprKind::Compare(op @ (CompareOp::Equal | CompareOp::NotEqual), ..), Bits(0), At(base, _))
                if self.is_never_null(base) =>
            {
                Bits(op.holds(None).into())
            }
            (&ExprKind::Binary(op, ..), Complex(a, b), Complex(c, d)) => {
                self.complex_constant(op, self.complex_part(ty)?, [a, b, c, d])?
            }
            _ => return None,
        })
    }

    /// `(a + bi) op (c + di)`.
    fn complex_constant(&self, op: BinaryOp, part: TypeId, [a, b, c, d]: [u128; 4]) -> Option<Static> {
        use BinaryOp::{Add, Divide, Multiply, Subtract};
        let scalar = self.types.scalar(part)?;
        let apply = |op, left, right| fold::binary(op, scalar, left, right, Rules::Initializer);
        let products = |op, [a, b, c, d]: [u128; 4]| apply(op, apply(Multiply, a, b)?, apply(Multiply, c, d)?);
        Some(match op {
            Multiply => Static::Complex(products(Subtract, [a, c, b, d])?, products(Add, [a, d, b, c])?),
            Divide => {
                let norm = products(Add, [c, c, d, d])?;
                Static::Complex(
                    apply(Divide, products(Add, [a, c, b, d])?, norm)?,
                    apply(Divide, products(Subtract, [b, c, a, d])?, norm)?,
                )
            }
            _ => Static::Complex(apply(op, a, c)?, apply(op, b, d)?),
        })
    }

    /// The address of an object or a function.
    pub(super) fn address(&self, object: ExprId) -> Option<Static> {
        let (base, offset) = match *self.kind(object) {
            ExprKind::Global(global) => return Some(Static::Address(Address::Global(global), 0)),
            ExprKind::Function(function) => return Some(Static::Address(Address::Function(function), 0)),
            ExprKind::Dereference(pointer) => return self.evaluate(pointer),
            ExprKind::Member { record, field } => {
                (record, self.types.fields(self.ty(record))[field as usize].offset() as i64)
            }
            ExprKind::Element { array: whole, index } | ExprKind::Lane { whole, index } => {
                (whole, self.scaled((self.evaluate(index)?.bits()?, self.scalar_of(index)?), self.ty(object))?)
            }
            _ => return None,
        };
        match self.address(base)? {
            Static::Bits(bits) => {
                Some(Static::Bits(self.types.scalar(TypeId::VOID_POINTER)?.truncate(bits.wrapping_add(offset as u128))))
            }
            Static::Address(address, addend) => Some(Static::Address(address, addend.wrapping_add(offset))),
            Static::Complex(..) => None,
        }
    }

    /// The global and the offset in it of an object whose initial value compilers take for a constant.
    pub(super) fn constant_storage(&self, object: ExprId) -> Option<(GlobalId, u64)> {
        let Static::Address(Address::Global(id), offset) = self.address(object)? else { return None };
        let global = &self.symbols.globals[id].0;
        let is_literal = matches!(global.kind, GlobalKind::StringLiteral | GlobalKind::CompoundLiteral);
        let is_fixed = is_literal || self.types.qualifiers(global.symbol.ty).is_const;
        (is_fixed && global.data.is_some() && self.bit_field_width(object).is_none())
            .then_some((id, u64::try_from(offset).ok()?))
    }

    fn read(&self, object: ExprId) -> Option<Static> {
        match *self.kind(object) {
            ExprKind::Local(local) => {
                return self.context.constant_locals.get(&local).map(|&(value, _)| Static::Bits(value));
            }
            ExprKind::Lane { whole, index } if let Some(Static::Complex(real, imaginary)) = self.evaluate(whole) => {
                return Some(Static::Bits(if self.integer(index)? == 0 { real } else { imaginary }));
            }
            _ => {}
        }
        let (global, offset) = self.constant_storage(object)?;
        let data = self.symbols.globals[global].0.data.as_ref()?;
        if let Ok(index) = data.relocations.binary_search_by_key(&offset, |relocation| relocation.offset) {
            return Some(Static::Address(data.relocations[index].target, data.relocations[index].addend));
        }
        let part = self.complex_part(self.ty(object));
        let (scalar, size) =
            part.or(Some(self.ty(object))).and_then(|ty| self.types.scalar(ty).zip(self.types.size(ty)))?;
        let bits = |offset: u64| {
            let bytes = data.bytes.get(offset as usize..).unwrap_or_default();
            scalar.truncate(little_endian(&bytes[..bytes.len().min(size as usize)]))
        };
        Some(if part.is_some() {
            Static::Complex(bits(offset), bits(offset + size))
        } else {
            Static::Bits(bits(offset))
        })
    }
}
