//! The types of C's operators.

use lang_c::ast::BinaryOperator;
use pefacts_ir::{BinaryOp, CompareOp, OpaqueEffect, Piece, TypeId, TypeKind, UnaryOp};

use super::{Checked, Checker, fault};
use crate::lex::stream::Run;
use crate::tree::{ExprId, ExprKind, Opaque};

enum Infix {
    Index,
    Arithmetic(BinaryOp),
    Compare(CompareOp),
    Logical { is_and: bool },
    Assign,
    Update(BinaryOp),
}

fn classify(operator: &BinaryOperator) -> Infix {
    use BinaryOperator as C;
    match operator {
        C::Index => Infix::Index,
        C::Multiply => Infix::Arithmetic(BinaryOp::Multiply),
        C::Divide => Infix::Arithmetic(BinaryOp::Divide),
        C::Modulo => Infix::Arithmetic(BinaryOp::Remainder),
        C::Plus => Infix::Arithmetic(BinaryOp::Add),
        C::Minus => Infix::Arithmetic(BinaryOp::Subtract),
        C::ShiftLeft => Infix::Arithmetic(BinaryOp::ShiftLeft),
        C::ShiftRight => Infix::Arithmetic(BinaryOp::ShiftRight),
        C::BitwiseAnd => Infix::Arithmetic(BinaryOp::And),
        C::BitwiseXor => Infix::Arithmetic(BinaryOp::Xor),
        C::BitwiseOr => Infix::Arithmetic(BinaryOp::Or),
        C::Less => Infix::Compare(CompareOp::Less),
        C::Greater => Infix::Compare(CompareOp::Greater),
        C::LessOrEqual => Infix::Compare(CompareOp::LessOrEqual),
        C::GreaterOrEqual => Infix::Compare(CompareOp::GreaterOrEqual),
        C::Equals => Infix::Compare(CompareOp::Equal),
        C::NotEquals => Infix::Compare(CompareOp::NotEqual),
        C::LogicalAnd => Infix::Logical { is_and: true },
        C::LogicalOr => Infix::Logical { is_and: false },
        C::Assign => Infix::Assign,
        C::AssignMultiply => Infix::Update(BinaryOp::Multiply),
        C::AssignDivide => Infix::Update(BinaryOp::Divide),
        C::AssignModulo => Infix::Update(BinaryOp::Remainder),
        C::AssignPlus => Infix::Update(BinaryOp::Add),
        C::AssignMinus => Infix::Update(BinaryOp::Subtract),
        C::AssignShiftLeft => Infix::Update(BinaryOp::ShiftLeft),
        C::AssignShiftRight => Infix::Update(BinaryOp::ShiftRight),
        C::AssignBitwiseAnd => Infix::Update(BinaryOp::And),
        C::AssignBitwiseXor => Infix::Update(BinaryOp::Xor),
        C::AssignBitwiseOr => Infix::Update(BinaryOp::Or),
    }
}

pub(super) fn text(text: impl Into<String>) -> Piece {
    Piece::Text(text.into())
}

impl Checker<'_> {
    pub(super) fn infix(
        &mut self,
        operator: &BinaryOperator,
        left: ExprId,
        right: ExprId,
        run: Run,
    ) -> Checked<ExprId> {
        match classify(operator) {
            Infix::Index => self.subscript(left, right, run),
            Infix::Arithmetic(op) => self.arithmetic(op, left, right, run),
            Infix::Compare(op) => self.compare(op, left, right, run),
            Infix::Logical { is_and } => {
                let (left, right) = (self.truth(left)?, self.truth(right)?);
                Ok(self.node(ExprKind::Logical { is_and, left, right }, TypeId::INT, run))
            }
            Infix::Assign => self.require_modifiable(left).and_then(|()| self.assign(left, right, run)),
            Infix::Update(op) => self.update(op, left, right, false, run),
        }
    }

    fn promoted_value(&mut self, expr: ExprId) -> Checked<ExprId> {
        self.type_known(expr)?;
        self.rvalue(expr).map(|value| self.promote(value))
    }

    /// `None` is the operator `+`.
    pub(super) fn unary(&mut self, op: Option<UnaryOp>, operand: ExprId, run: Run) -> Checked<ExprId> {
        let operand = self.promoted_value(operand)?;
        let ty = self.ty(operand);
        let is_float = matches!(self.types.kind(ty), TypeKind::Float(_));
        if !self.is_arithmetic(ty) && self.lanes(ty).is_none() || is_float && op == Some(UnaryOp::Complement) {
            return fault(run, format!("this operator cannot take {}", self.describe(ty)));
        }
        let result = self.node(op.map_or(ExprKind::Convert(operand), |op| ExprKind::Unary(op, operand)), ty, run);
        Ok(self.wrap_to_width(result))
    }

    fn mismatch<T>(&self, left: ExprId, right: ExprId, run: Run) -> Checked<T> {
        fault(
            run,
            format!("this operator cannot take {} and {}", self.describe(self.ty(left)), self.describe(self.ty(right))),
        )
    }

    /// The type that two promoted operands are converted to, if they are numbers or vectors.
    fn common_type(&self, left: TypeId, right: TypeId) -> Option<TypeId> {
        match (self.types.kind(left), self.types.kind(right)) {
            (TypeKind::Int(_) | TypeKind::Float(_), TypeKind::Int(_) | TypeKind::Float(_)) => {
                Some(self.common_real(left, right))
            }
            (TypeKind::Vector { .. }, TypeKind::Vector { .. }) => {
                (self.types.size(left) == self.types.size(right)).then_some(left)
            }
            (TypeKind::Vector { .. }, _) => self.is_real(right).then_some(left),
            (_, TypeKind::Vector { .. }) => self.is_real(left).then_some(right),
            _ if self.is_arithmetic(left) && self.is_arithmetic(right) => {
                let part = |ty| self.complex_part(ty).unwrap_or(ty);
                Some(
                    self.types
                        .intern(TypeKind::Complex(self.types.canonical(self.common_real(part(left), part(right))))),
                )
            }
            _ => None,
        }
    }

    /// Converts an operand to the common type. A number beside a vector goes into each of its lanes.
    fn convert_operand(&mut self, operand: ExprId, ty: TypeId) -> ExprId {
        let Some((element, length)) = self.lanes(ty).filter(|_| self.is_real(self.ty(operand))) else {
            return self.convert(operand, ty);
        };
        let lane = self.convert(operand, element);
        let mut pieces = vec![text("(("), Piece::Type(ty), text("){")];
        pieces.extend((0..length).flat_map(|_| [Piece::Operand(0, element), text(", ")]));
        pieces.pop();
        pieces.push(text("})"));
        self.opaque(pieces, vec![lane], ty, self.run(operand))
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: ExprId, right: ExprId, run: Run) -> Checked<ExprId> {
        let (left, right) = (self.promoted_value(left)?, self.promoted_value(right)?);
        let (types, left_type, right_type) = (self.types, self.ty(left), self.ty(right));
        match (op, types.kind(left_type), types.kind(right_type)) {
            (BinaryOp::Add | BinaryOp::Subtract, TypeKind::Pointer(_), TypeKind::Int(_)) => {
                return self.offset(left, right, op == BinaryOp::Subtract, run);
            }
            (BinaryOp::Add, TypeKind::Int(_), TypeKind::Pointer(_)) => {
                // The operands keep their order of evaluation.
                let index = self.implied(ExprKind::Saved(left), left_type, run);
                let body = self.offset(right, index, false, run)?;
                return Ok(self.saving(left, body));
            }
            (BinaryOp::Subtract, &TypeKind::Pointer(pointee), TypeKind::Pointer(_)) => {
                return self.difference(left, right, pointee, run);
            }
            (BinaryOp::ShiftLeft | BinaryOp::ShiftRight, TypeKind::Int(_), TypeKind::Int(_)) => {
                let shifted = self.node(ExprKind::Binary(op, left, right), left_type, run);
                return Ok(self.wrap_to_width(shifted));
            }
            _ => {}
        }
        let takes_floats = matches!(op, BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::Divide);
        let is_integral = |ty| types.is_integer(self.lanes(ty).map_or(ty, |(element, _)| element));
        let Some(ty) = self.common_type(left_type, right_type).filter(|&ty| takes_floats || is_integral(ty)) else {
            return self.mismatch(left, right, run);
        };
        if let Some(part) = self.complex_part(ty).filter(|&part| !types.is_integer(part)) {
            return self.complex_arithmetic(op, left, right, ty, part, run);
        }
        let (left, right) = (self.convert_operand(left, ty), self.convert_operand(right, ty));
        let result = self.node(ExprKind::Binary(op, left, right), ty, run);
        Ok(self.wrap_to_width(result))
    }

    /// A real operand does not become complex, since its zero would change the signs of zeros and make NaNs.
    fn complex_arithmetic(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
        ty: TypeId,
        part: TypeId,
        run: Run,
    ) -> Checked<ExprId> {
        let is_complex = [left, right].map(|operand| self.complex_part(self.ty(operand)).is_some());
        if is_complex[1] && (is_complex[0] || op == BinaryOp::Divide) {
            let (left, right) = (self.convert(left, ty), self.convert(right, ty));
            return Ok(self.node(ExprKind::Binary(op, left, right), ty, run));
        }
        let left = self.convert(left, if is_complex[0] { ty } else { part });
        let right = self.convert(right, if is_complex[1] { ty } else { part });
        let mut component = |is_imaginary: bool| -> Checked<ExprId> {
            let mut of = |operand: ExprId, is_complex: bool| {
                let saved = self.implied(ExprKind::Saved(operand), self.ty(operand), run);
                if !is_complex {
                    return Ok(saved);
                }
                self.complex_component(saved, is_imaginary, run).and_then(|lane| {
                    let lane = self.implicit(lane);
                    self.rvalue(lane)
                })
            };
            let (left, right) = (of(left, is_complex[0])?, of(right, is_complex[1])?);
            Ok(match op {
                BinaryOp::Add | BinaryOp::Subtract if is_imaginary && is_complex[0] => left,
                BinaryOp::Add if is_imaginary => right,
                BinaryOp::Subtract if is_imaginary => self.implied(ExprKind::Unary(UnaryOp::Negate, right), part, run),
                _ => self.implied(ExprKind::Binary(op, left, right), part, run),
            })
        };
        let parts = ExprKind::Complex(component(false)?, component(true)?);
        let body = self.node(parts, ty, run);
        let body = self.saving(right, body);
        Ok(self.saving(left, body))
    }

    /// Evaluates `saved` ahead of `body`, and takes over the text that `body` stands for.
    pub(super) fn saving(&mut self, saved: ExprId, body: ExprId) -> ExprId {
        let body = self.implicit(body);
        self.node(ExprKind::Save { saved, body }, self.ty(body), self.run(body))
    }

    /// What pointer arithmetic counts in, and how many of those one step of the pointer is if not one.
    fn stride(&mut self, pointee: TypeId, run: Run) -> Checked<(TypeId, Option<ExprId>)> {
        match self.types.kind(pointee) {
            TypeKind::Void | TypeKind::Function(_) => Ok((TypeId::CHAR, None)),
            _ if self.types.layout(pointee).is_some() => Ok((pointee, None)),
            _ => {
                let (count, element) = self.element_count(pointee, run)?;
                Ok((element, Some(self.convert(count, self.types.difference_type()))))
            }
        }
    }

    pub(super) fn offset(
        &mut self,
        pointer: ExprId,
        mut index: ExprId,
        is_backward: bool,
        run: Run,
    ) -> Checked<ExprId> {
        let (ty, signed) = (self.ty(pointer), self.types.difference_type());
        let (element, count) = self.stride(self.types.pointee(ty).unwrap_or(TypeId::VOID), run)?;
        if is_backward || count.is_some() {
            index = self.convert(index, signed);
        }
        if let Some(count) = count {
            index = self.implied(ExprKind::Binary(BinaryOp::Multiply, index, count), signed, run);
        }
        if is_backward {
            index = self.implied(ExprKind::Unary(UnaryOp::Negate, index), signed, run);
        }
        Ok(self.node(ExprKind::Offset { pointer, index, element }, ty, run))
    }

    fn difference(&mut self, left: ExprId, right: ExprId, pointee: TypeId, run: Run) -> Checked<ExprId> {
        let ty = self.types.difference_type();
        let (element, count) = self.stride(pointee, run)?;
        let difference = self.node(ExprKind::Difference { left, right, element }, ty, run);
        let Some(count) = count else { return Ok(difference) };
        let difference = self.implicit(difference);
        Ok(self.node(ExprKind::Binary(BinaryOp::Divide, difference, count), ty, run))
    }

    pub(super) fn compare(&mut self, op: CompareOp, left: ExprId, right: ExprId, run: Run) -> Checked<ExprId> {
        let (left, right) = (self.promoted_value(left)?, self.promoted_value(right)?);
        let (types, left_type, right_type) = (self.types, self.ty(left), self.ty(right));
        let ty = match (types.kind(left_type), types.kind(right_type)) {
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) => {
                return Ok(self.node(ExprKind::Compare(op, left, right), TypeId::INT, run));
            }
            (TypeKind::Pointer(_), TypeKind::Int(_)) => Some(left_type),
            (TypeKind::Int(_), TypeKind::Pointer(_)) => Some(right_type),
            _ => self.common_type(left_type, right_type),
        };
        let is_equality = matches!(op, CompareOp::Equal | CompareOp::NotEqual);
        let Some(ty) = ty.filter(|&ty| is_equality || self.complex_part(ty).is_none()) else {
            return self.mismatch(left, right, run);
        };
        let result = self.lanes(ty).map_or(TypeId::INT, |(element, length)| {
            types.intern(TypeKind::Vector {
                element: self.integer_of_size(types.size(element).unwrap_or(4), true),
                length,
            })
        });
        let (left, right) = (self.convert_operand(left, ty), self.convert_operand(right, ty));
        Ok(self.node(ExprKind::Compare(op, left, right), result, run))
    }

    fn require_modifiable(&self, target: ExprId) -> Checked<()> {
        let ty = self.ty(target);
        if !self.is_lvalue(target) || !self.is_complete(ty) || self.element_of(ty).is_some() {
            return fault(self.run(target), "this expression cannot be assigned to");
        }
        if self.types.qualifiers(ty).is_const {
            return fault(self.run(target), "this object is read-only");
        }
        Ok(())
    }

    pub(super) fn assign(&mut self, target: ExprId, value: ExprId, run: Run) -> Checked<ExprId> {
        let ty = self.types.unqualified(self.ty(target));
        let value = self.rvalue(value)?;
        let value = self.convert_for_assignment(value, ty)?;
        Ok(self.node(ExprKind::Assign { target, value }, ty, run))
    }

    pub(super) fn update(
        &mut self,
        op: BinaryOp,
        target: ExprId,
        operand: ExprId,
        yields_old: bool,
        run: Run,
    ) -> Checked<ExprId> {
        self.require_modifiable(target)?;
        let ty = self.types.unqualified(self.ty(target));
        let operand = self.rvalue(operand)?;
        let is_constant = self.context.tree.constant(operand).is_some();
        // GCC sets an operand with side effects aside before it looks at the types.
        let is_widened = self.types.widens_decimal(self.ty(operand), ty) && !is_constant && self.only_reads(operand);
        let operand = if is_widened { self.widen_decimal_operation(operand, ty) } else { operand };
        let right =
            if is_constant { operand } else { self.implied(ExprKind::Saved(operand), self.type_known(operand)?, run) };
        let old = self.implied(ExprKind::Saved(target), ty, run);
        let value = self.arithmetic(op, old, right, run)?;
        if self.types.qualifiers(self.ty(target)).is_atomic {
            return Ok(self.atomic_update(op, target, operand, yields_old, run));
        }
        self.hide_operator(value);
        let value = self.convert_for_assignment(value, ty)?;
        let update = self.node(ExprKind::Update { target, value, yields_old }, ty, run);
        // Compilers evaluate the right operand before they read the left one.
        Ok(if is_constant { update } else { self.saving(operand, update) })
    }

    /// Whether it surely has no side effect.
    pub(super) fn only_reads(&self, expr: ExprId) -> bool {
        use ExprKind::*;
        let all = |parts: &[ExprId]| parts.iter().all(|&part| self.only_reads(part));
        match *self.kind(expr) {
            Constant | Local(_) | Global(_) => true,
            Load(object) => !self.types.qualifiers(self.ty(object)).is_volatile && all(&[object]),
            Dereference(it) | Member { record: it, .. } | Address { of: it, .. } | Convert(it) | Unary(_, it) => {
                all(&[it])
            }
            Element { array: left, index: right }
            | Offset { pointer: left, index: right, .. }
            | Binary(_, left, right)
            | Compare(_, left, right)
            | Logical { left, right, .. } => all(&[left, right]),
            Conditional { condition, then, otherwise } => all(&[condition, then, otherwise]),
            _ => false,
        }
    }

    /// Makes the operation within an update implicit, also where it is cut to a bit-field's width.
    fn hide_operator(&mut self, value: ExprId) {
        if let ExprKind::Binary(_, inner, _) = *self.kind(value)
            && self.context.tree[value].is_implicit
        {
            self.implicit(inner);
        }
        self.implicit(value);
    }

    fn atomic_update(&mut self, op: BinaryOp, target: ExprId, operand: ExprId, yields_old: bool, run: Run) -> ExprId {
        let (ty, operator) = (self.ty(target), op.symbol());
        let mut pieces = vec![text("("), Piece::Place(0, ty)];
        let mut operands = vec![self.address_of(target, run)];
        if yields_old {
            pieces.push(text(format!("{operator}{operator})")));
        } else {
            pieces.extend([text(format!(" {operator}= ")), Piece::Operand(1, self.ty(operand)), text(")")]);
            operands.push(operand);
        }
        let opaque = Opaque { pieces, operands, effect: OpaqueEffect::Operands };
        self.node(ExprKind::Opaque(Box::new(opaque)), self.types.unqualified(ty), run)
    }

    /// `then` is absent in `condition ?: otherwise`. The operands are values.
    pub(super) fn conditional(
        &mut self,
        condition: ExprId,
        then: Option<ExprId>,
        otherwise: ExprId,
        run: Run,
    ) -> Checked<ExprId> {
        let Some(then) = then else {
            let [test, then] = [(); 2].map(|()| self.implied(ExprKind::Saved(condition), self.ty(condition), run));
            let body = self.conditional(test, Some(then), otherwise, run)?;
            return Ok(self.saving(condition, body));
        };
        let condition = self.truth(condition)?;
        let (then, otherwise) = (self.promote(then), self.promote(otherwise));
        let (types, first, second) = (self.types, self.ty(then), self.ty(otherwise));
        let ty = match (types.kind(first), types.kind(second)) {
            _ if self.has_unknown_type(then) => self.type_known(otherwise)?,
            _ if self.has_unknown_type(otherwise) => first,
            (TypeKind::Void, _) | (_, TypeKind::Void) => TypeId::VOID,
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) if self.is_null_constant(otherwise) => first,
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) if self.is_null_constant(then) => second,
            (&TypeKind::Pointer(one), &TypeKind::Pointer(other)) => {
                let pointee =
                    if self.are_compatible_unqualified(one, other) { self.composite(other, one) } else { TypeId::VOID };
                self.pointer_to(self.qualify_like(self.qualify_like(pointee, one), other))
            }
            (TypeKind::Pointer(_), TypeKind::Int(_)) => first,
            (TypeKind::Int(_), TypeKind::Pointer(_)) => second,
            _ if types.is_aggregate(first) && types.bare(first) == types.bare(second) => first,
            _ => self.common_type(first, second).map_or_else(|| self.mismatch(then, otherwise, run), Ok)?,
        };
        let (then, otherwise) = (self.convert_operand(then, ty), self.convert_operand(otherwise, ty));
        Ok(self.node(ExprKind::Conditional { condition, then, otherwise }, ty, run))
    }
}
