//! Making nodes, and the conversions that C applies to operands.

use pefacts_ir::{BinaryOp, OpaqueEffect, Piece, TypeId, TypeKind};

use super::typing::Mark;
use super::{Checked, Checker, fault};
use crate::lex::stream::Run;
use crate::tree::{Expr, ExprId, ExprKind, LocalId, Opaque};

impl Checker<'_> {
    /// A node that the text spells.
    pub(super) fn node(&mut self, kind: ExprKind, ty: TypeId, run: Run) -> ExprId {
        let folded = self.fold(&kind, ty);
        let tree = &mut self.context.tree;
        let constant = folded.map(|value| tree.constants.push(value)).into();
        tree.expressions.push(Expr { kind, ty, run, constant, is_implicit: false })
    }

    pub(super) fn implied(&mut self, kind: ExprKind, ty: TypeId, run: Run) -> ExprId {
        let expr = self.node(kind, ty, run);
        self.implicit(expr)
    }

    pub(super) fn implicit(&mut self, expr: ExprId) -> ExprId {
        self.context.tree.expressions[expr].is_implicit = true;
        expr
    }

    /// Makes a node that was built for the text at `run` stand for that text.
    pub(super) fn spelled(&mut self, expr: ExprId, run: Run) -> ExprId {
        let node = &mut self.context.tree.expressions[expr];
        (node.is_implicit, node.run) = (false, run);
        expr
    }

    pub(super) fn constant(&mut self, value: u128, ty: TypeId, run: Run) -> ExprId {
        let value = self.types.scalar(ty).map_or(value, |scalar| scalar.truncate(value));
        let tree = &mut self.context.tree;
        let constant = tree.constants.push(value).into();
        tree.expressions.push(Expr { kind: ExprKind::Constant, ty, run, constant, is_implicit: false })
    }

    pub(super) fn implicit_constant(&mut self, value: u128, ty: TypeId, run: Run) -> ExprId {
        let expr = self.constant(value, ty, run);
        self.implicit(expr)
    }

    pub(super) fn local_expression(&mut self, local: LocalId, run: Run) -> ExprId {
        self.implied(ExprKind::Local(local), self.context.tree.locals[local].ty, run)
    }

    pub(super) fn ty(&self, expr: ExprId) -> TypeId {
        self.context.tree[expr].ty
    }

    pub(super) fn run(&self, expr: ExprId) -> Run {
        self.context.tree[expr].run
    }

    pub(super) fn kind(&self, expr: ExprId) -> &ExprKind {
        &self.context.tree[expr].kind
    }

    /// The type of an expression, unless it is that of an unknown built-in.
    pub(super) fn type_known(&self, expr: ExprId) -> Checked<TypeId> {
        if self.has_unknown_type(expr) {
            return fault(self.run(expr), "the type of this built-in's result is not known");
        }
        Ok(self.ty(expr))
    }

    pub(super) fn has_unknown_type(&self, expr: ExprId) -> bool {
        matches!(self.kind(expr), ExprKind::Opaque(_)) && self.mark_of(self.ty(expr)) == Some(Mark::Unknown)
    }

    /// Whether it names an object, which may be a temporary one.
    fn designates(&self, expr: ExprId) -> bool {
        use ExprKind::*;
        matches!(
            self.kind(expr),
            Local(_) | Global(_) | Dereference(_) | Member { .. } | Element { .. } | Lane { .. } | Literal { .. }
        )
    }

    pub(super) fn is_lvalue(&self, expr: ExprId) -> bool {
        match *self.kind(expr) {
            ExprKind::Member { record: whole, .. } | ExprKind::Lane { whole, .. } => self.is_lvalue(whole),
            _ => self.designates(expr),
        }
    }

    /// The value of an operand: an object is read, and an array or a function stands for its address.
    pub(super) fn rvalue(&mut self, expr: ExprId) -> Checked<ExprId> {
        let (ty, run) = (self.ty(expr), self.run(expr));
        match self.types.kind(ty) {
            kind @ (TypeKind::Array { .. } | TypeKind::Function(_)) => {
                let (pointer, decays) = (self.decayed(ty), matches!(kind, TypeKind::Array { .. }));
                Ok(self.implied(ExprKind::Address { of: expr, decays }, pointer, run))
            }
            _ if !self.designates(expr) => Ok(expr),
            TypeKind::Record(_) if !self.is_complete(ty) => fault(run, "this expression has an incomplete type"),
            _ => Ok(self.implied(ExprKind::Load(expr), self.types.unqualified(ty), run)),
        }
    }

    pub(super) fn address_of(&mut self, expr: ExprId, run: Run) -> ExprId {
        self.keep_in_memory(expr);
        let pointer = self.pointer_to(self.ty(expr));
        self.implied(ExprKind::Address { of: expr, decays: false }, pointer, run)
    }

    pub(super) fn keep_in_memory(&mut self, expr: ExprId) {
        match *self.kind(expr) {
            ExprKind::Local(local) => self.context.tree.locals[local].is_addressed = true,
            ExprKind::Literal { object, .. } => self.keep_in_memory(object),
            _ => {}
        }
    }

    /// The width of the bit-field that gives the expression its value.
    pub(super) fn bit_field_width(&self, expr: ExprId) -> Option<u32> {
        match *self.kind(expr) {
            ExprKind::Member { record, field } => self.types.fields(self.ty(record))[field as usize].bit_width,
            ExprKind::Load(inner)
            | ExprKind::Saved(inner)
            | ExprKind::Comma(_, inner)
            | ExprKind::Save { body: inner, .. } => self.bit_field_width(inner),
            ExprKind::Assign { target, .. } | ExprKind::Update { target, .. } => self.bit_field_width(target),
            _ => None,
        }
    }

    /// Applies the integer promotions to a value.
    pub(super) fn promote(&mut self, expr: ExprId) -> ExprId {
        let ty = self.ty(expr);
        let promoted = match self.bit_field_width(expr) {
            Some(width) if width < 32 || width == 32 && self.is_signed(ty) => TypeId::INT,
            Some(32) => TypeId::UNSIGNED_INT,
            Some(width) if width < self.bits(ty) && !self.types.target.is_clang => {
                self.marked(self.types.bare(ty), Mark::Width(width))
            }
            _ => self.promoted(ty),
        };
        if promoted == ty { expr } else { self.implied(ExprKind::Convert(expr), promoted, self.run(expr)) }
    }

    /// Cuts the result of an operation to the width of the bit-field whose type it has.
    pub(super) fn wrap_to_width(&mut self, expr: ExprId) -> ExprId {
        let (ty, run) = (self.ty(expr), self.run(expr));
        match self.mark_of(ty) {
            Some(Mark::Width(width)) if !self.is_signed(ty) => {
                let mask = self.implicit_constant((1 << width) - 1, ty, run);
                self.implied(ExprKind::Binary(BinaryOp::And, expr, mask), ty, run)
            }
            _ => expr,
        }
    }

    /// Converts a value to a type that the caller knows it can have.
    pub(super) fn convert(&mut self, expr: ExprId, to: TypeId) -> ExprId {
        let expr = self.widen_decimal_operation(expr, to);
        self.convert_result(expr, to)
    }

    /// GCC does decimal arithmetic in the type that its result is converted to, if that is wider.
    pub(super) fn widen_decimal_operation(&mut self, expr: ExprId, to: TypeId) -> ExprId {
        if !self.types.widens_decimal(self.ty(expr), to) {
            return expr;
        }
        let is_same_type = |inner| self.types.canonical(self.ty(inner)) == self.types.canonical(self.ty(expr));
        let kind = match *self.kind(expr) {
            ExprKind::Binary(op, left, right) => ExprKind::Binary(op, self.convert(left, to), self.convert(right, to)),
            ExprKind::Convert(inner) if is_same_type(inner) => ExprKind::Convert(self.convert(inner, to)),
            ExprKind::Comma(first, last) if self.only_reads(first) => ExprKind::Comma(first, self.convert(last, to)),
            ExprKind::Conditional { condition, then, otherwise } => ExprKind::Conditional {
                condition,
                then: self.convert(then, to),
                otherwise: self.convert(otherwise, to),
            },
            _ => return expr,
        };
        let is_implicit = self.context.tree[expr].is_implicit;
        let widened = self.node(kind, self.types.unqualified(to), self.run(expr));
        if is_implicit { self.implicit(widened) } else { widened }
    }

    fn convert_result(&mut self, expr: ExprId, to: TypeId) -> ExprId {
        let from = self.ty(expr);
        if from == to {
            return expr;
        }
        let to = self.types.unqualified(to);
        if self.has_unknown_type(expr) {
            return self.give_type(expr, to);
        }
        let is_narrow = matches!(self.mark_of(to), Some(Mark::Width(_)));
        if self.types.canonical(from) == self.types.canonical(to) && !is_narrow {
            return expr;
        }
        let converted = self.implied(ExprKind::Convert(expr), to, self.run(expr));
        self.wrap_to_width(converted)
    }

    /// Has the compiler convert the result of a built-in that we do not know.
    fn give_type(&mut self, expr: ExprId, ty: TypeId) -> ExprId {
        let node = &mut self.context.tree.expressions[expr];
        if let ExprKind::Opaque(opaque) = &mut node.kind {
            if self.types.is_void(ty) && opaque.effect == OpaqueEffect::None {
                opaque.effect = OpaqueEffect::Unknown;
            }
            opaque.pieces.splice(0..0, [Piece::Text("((".into()), Piece::Type(ty), Piece::Text(")".into())]);
            opaque.pieces.push(Piece::Text(")".into()));
        }
        node.ty = ty;
        expr
    }

    /// Converts a value as assignment does. Like GCC before version 14, it lets integers and pointers mix.
    pub(super) fn convert_for_assignment(&mut self, expr: ExprId, to: TypeId) -> Checked<ExprId> {
        let (types, from) = (self.types, self.ty(expr));
        let is_strict = self.context.function.as_ref().is_some_and(|state| state.is_setup);
        let is_allowed = match (types.kind(from), types.kind(to)) {
            _ if self.is_arithmetic(from) && self.is_arithmetic(to) || self.has_unknown_type(expr) => true,
            (&TypeKind::Pointer(from), &TypeKind::Pointer(to)) => !is_strict || self.pointees_agree(from, to),
            (TypeKind::Pointer(_), TypeKind::Int(_)) => !is_strict || types.bare(to) == TypeId::BOOL,
            (TypeKind::Int(_), TypeKind::Pointer(_)) => !is_strict || self.is_null_constant(expr),
            (TypeKind::Vector { .. }, TypeKind::Vector { .. }) => types.size(from) == types.size(to),
            (TypeKind::Void, _) => false,
            _ => types.canonical(from) == types.canonical(to),
        };
        if !is_allowed {
            let message = format!("{} cannot be converted to {}", self.describe(from), self.describe(to));
            return fault(self.run(expr), message);
        }
        // Here GCC folds a constant before it looks at the type.
        Ok(if self.context.tree.constant(expr).is_some() {
            self.convert_result(expr, to)
        } else {
            self.convert(expr, to)
        })
    }

    fn pointees_agree(&self, from: TypeId, to: TypeId) -> bool {
        let signless = |ty| self.types.canonical(self.unsigned_of(ty));
        self.types.is_void(from)
            || self.types.is_void(to)
            || signless(from) == signless(to)
            || self.are_compatible_unqualified(from, to)
    }

    /// A type in words, for messages.
    pub(super) fn describe(&self, ty: TypeId) -> String {
        match *self.types.kind(ty) {
            TypeKind::Void => "`void`".into(),
            TypeKind::Int(_) => "an integer".into(),
            TypeKind::Float(_) => "a floating number".into(),
            TypeKind::Complex(_) => "a complex number".into(),
            TypeKind::Vector { .. } => "a vector".into(),
            TypeKind::Pointer(pointee) => format!("a pointer to {}", self.describe(pointee)),
            TypeKind::Array { .. } => "an array".into(),
            TypeKind::Function(_) => "a function".into(),
            TypeKind::Record(id) => {
                let record = self.types.record(id);
                let keyword = if record.is_union { "union" } else { "struct" };
                match (&record.tag, self.record_names.get(&id)) {
                    (Some(tag), _) => format!("a `{keyword} {tag}`"),
                    (None, Some(name)) => format!("a `{name}`"),
                    (None, None) => format!("a {keyword}"),
                }
            }
            _ => "a `va_list`".into(),
        }
    }

    pub(super) fn is_null_constant(&self, expr: ExprId) -> bool {
        let ty = self.ty(expr);
        self.context.tree.constant(expr) == Some(0)
            && (self.types.is_integer(ty) || self.types.bare(ty) == TypeId::VOID_POINTER)
    }

    /// An operand that is tested against zero.
    pub(super) fn truth(&mut self, expr: ExprId) -> Checked<ExprId> {
        let value = self.rvalue(expr)?;
        let value = if self.has_unknown_type(value) { self.convert(value, TypeId::BOOL) } else { value };
        match self.types.kind(self.ty(value)) {
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_) => Ok(value),
            TypeKind::Complex(_) => Ok(self.convert(value, TypeId::BOOL)),
            _ => fault(self.run(expr), format!("{} cannot be a condition", self.describe(self.ty(value)))),
        }
    }

    /// An expression that is evaluated only for its effects.
    pub(super) fn discarded(&mut self, expr: ExprId) -> Checked<ExprId> {
        let value = self.rvalue(expr)?;
        Ok(if self.has_unknown_type(value) { self.convert(value, TypeId::VOID) } else { value })
    }

    /// Code without effects that only the compiler understands.
    pub(super) fn opaque(&mut self, pieces: Vec<Piece>, operands: Vec<ExprId>, ty: TypeId, run: Run) -> ExprId {
        let opaque = Opaque { pieces, operands, effect: OpaqueEffect::None };
        self.implied(ExprKind::Opaque(Box::new(opaque)), ty, run)
    }

    /// Evaluates the lengths that the types in an expression asked for, from `first` on, ahead of it.
    pub(super) fn after_lengths(&mut self, first: usize, mut expr: ExprId) -> ExprId {
        while self.context.pending_lengths.len() > first
            && let Some(length) = self.context.pending_lengths.pop()
        {
            expr = self.implied(ExprKind::Comma(length, expr), self.ty(expr), self.run(expr));
        }
        expr
    }
}
