//! Questions about types that only C source raises: compatibility, promotion, variable length.

use pefacts_ir::{BinaryOp, FloatKind, IntKind, Name, Qualifiers, Signature, TypeId, TypeKind};

use super::{Checked, Checker, fault};
use crate::lex::stream::Run;
use crate::tree::{ExprId, ExprKind, LocalId};

/// What the checker knows of a type beyond what the IR can say. It rides on a typedef name that C cannot spell, and
/// that the linker drops.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    /// An array whose length this local holds.
    Length(LocalId),
    /// GCC computes with a bit-field that is wider than `int` in just its own width.
    Width(u32),
    /// An enum without a tag, which is compatible with no other enum.
    Enum,
    /// `nullptr_t`, which is compatible with no pointer.
    Null,
    /// The result of a built-in that we do not know. It takes the type that it is converted to.
    Unknown,
}

pub(crate) fn is_mark(name: &str) -> bool {
    name.starts_with('[')
}

impl Checker<'_> {
    pub(super) fn marked(&mut self, of: TypeId, mark: Mark) -> TypeId {
        let name = match mark {
            Mark::Width(width) => format!("[{width} bits]"),
            Mark::Null => "[null]".into(),
            _ => format!("[{}]", self.marks.len()),
        };
        let ty = self.types.intern(TypeKind::Typedef { name: name.into(), of, align: None, may_alias: false });
        self.marks.insert(ty, mark);
        ty
    }

    /// The type and each layer of its sugar, outermost first.
    fn layers(&self, ty: TypeId) -> impl Iterator<Item = TypeId> {
        std::iter::successors(Some(ty), |&ty| self.types.spelling(ty).sugared())
    }

    pub(super) fn mark_of(&self, ty: TypeId) -> Option<Mark> {
        self.layers(ty).find_map(|layer| self.marks.get(&layer).copied())
    }

    pub(super) fn distinct_enum(&mut self, ty: TypeId) -> TypeId {
        self.marked(ty, Mark::Enum)
    }

    /// The type with an alignment or `may_alias` of its own, which the IR keeps only on a typedef.
    pub(super) fn with_access(&self, of: TypeId, align: Option<u64>, may_alias: bool) -> TypeId {
        let name = Name::new_static(if may_alias { "aliasing_t" } else { "aligned_t" });
        self.types.intern(TypeKind::Typedef { name, of, align, may_alias })
    }

    pub(super) fn pointer_to(&mut self, ty: TypeId) -> TypeId {
        *self.pointers.entry(ty).or_insert_with(|| self.types.pointer_to(ty))
    }

    /// Qualifies an array through its elements.
    pub(super) fn qualify(&self, ty: TypeId, qualifiers: Qualifiers) -> TypeId {
        match *self.types.kind(ty) {
            _ if qualifiers == Qualifiers::NONE => ty,
            TypeKind::Function(_) => ty,
            TypeKind::Array { element, length } if self.mark_of(ty).is_none() => {
                self.types.array_of(self.qualify(element, qualifiers), length)
            }
            _ => self.types.qualified(ty, qualifiers),
        }
    }

    pub(super) fn element_of(&self, ty: TypeId) -> Option<TypeId> {
        match *self.types.kind(ty) {
            TypeKind::Array { element, .. } => Some(self.qualify_like(element, ty)),
            _ => None,
        }
    }

    /// The type of a part of an object of type `whole`.
    pub(super) fn qualify_like(&self, part: TypeId, whole: TypeId) -> TypeId {
        let Qualifiers { is_const, is_volatile, .. } = self.types.qualifiers(whole);
        let own = self.types.qualifiers(part);
        let inherited = Qualifiers { is_const, is_volatile, ..Qualifiers::NONE };
        if own.union(inherited) == own { part } else { self.qualify(part, inherited) }
    }

    /// An array or a function as a pointer, and any other type as it is.
    pub(super) fn decayed(&mut self, ty: TypeId) -> TypeId {
        match self.element_of(ty) {
            Some(element) => self.pointer_to(element),
            None if self.is_function(ty) => self.pointer_to(ty),
            None => ty,
        }
    }

    pub(super) fn is_function(&self, ty: TypeId) -> bool {
        self.types.signature(ty).is_some()
    }

    pub(super) fn is_real(&self, ty: TypeId) -> bool {
        matches!(self.types.kind(ty), TypeKind::Int(_) | TypeKind::Float(_))
    }

    pub(super) fn is_arithmetic(&self, ty: TypeId) -> bool {
        matches!(self.types.kind(ty), TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Complex(_))
    }

    pub(super) fn is_scalar(&self, ty: TypeId) -> bool {
        self.is_arithmetic(ty) || self.types.is_pointer(ty)
    }

    pub(super) fn complex_part(&self, ty: TypeId) -> Option<TypeId> {
        match *self.types.kind(ty) {
            TypeKind::Complex(part) => Some(part),
            _ => None,
        }
    }

    /// The element type and length of a vector.
    pub(super) fn lanes(&self, ty: TypeId) -> Option<(TypeId, u64)> {
        match *self.types.kind(ty) {
            TypeKind::Vector { element, length } => Some((element, length)),
            _ => None,
        }
    }

    pub(super) fn is_signed(&self, ty: TypeId) -> bool {
        self.types.scalar(ty).is_some_and(|scalar| scalar.is_signed())
    }

    pub(super) fn bits(&self, ty: TypeId) -> u32 {
        self.types.scalar(ty).map_or(0, |scalar| scalar.bits())
    }

    /// Whether the integer type can represent the value.
    pub(super) fn holds(&self, ty: TypeId, value: i128) -> bool {
        self.types.scalar(ty).is_some_and(|scalar| {
            scalar.extend(scalar.truncate(value as u128)) == value && (value >= 0 || scalar.is_signed())
        })
    }

    pub(super) fn integer_of_size(&self, size: u64, is_signed: bool) -> TypeId {
        let ty = match size {
            1 => TypeId::SIGNED_CHAR,
            2 => TypeId::SHORT,
            4 => TypeId::INT,
            8 if self.types.target.long_size == 8 => TypeId::LONG,
            8 => TypeId::LONG_LONG,
            _ => TypeId::INT128,
        };
        if is_signed { ty } else { self.unsigned_of(ty) }
    }

    pub(super) fn unsigned_of(&self, ty: TypeId) -> TypeId {
        match *self.types.kind(ty) {
            TypeKind::Int(IntKind::Char | IntKind::SignedChar) => TypeId::UNSIGNED_CHAR,
            TypeKind::Int(IntKind::Short) => TypeId::UNSIGNED_SHORT,
            TypeKind::Int(IntKind::Int) => TypeId::UNSIGNED_INT,
            TypeKind::Int(IntKind::Long) => TypeId::UNSIGNED_LONG,
            TypeKind::Int(IntKind::LongLong) => TypeId::UNSIGNED_LONG_LONG,
            TypeKind::Int(IntKind::Int128) => TypeId::UNSIGNED_INT128,
            TypeKind::Int(IntKind::BitInt { bits, .. }) => {
                self.types.intern(TypeKind::Int(IntKind::BitInt { bits, signed: false }))
            }
            _ => ty,
        }
    }

    /// Orders the real types for the usual arithmetic conversions.
    pub(super) fn rank(&self, ty: TypeId) -> (bool, u32, u8) {
        let tie = match *self.types.kind(ty) {
            TypeKind::Int(IntKind::BitInt { .. }) | TypeKind::Float(FloatKind::Float32x | FloatKind::Float64x) => 0,
            TypeKind::Int(IntKind::Long | IntKind::UnsignedLong) | TypeKind::Float(FloatKind::LongDouble) => 2,
            TypeKind::Int(IntKind::LongLong | IntKind::UnsignedLongLong) => 3,
            TypeKind::Float(FloatKind::Float32 | FloatKind::Float64 | FloatKind::Float128) => 3,
            _ => 1,
        };
        match self.mark_of(ty) {
            Some(Mark::Width(width)) => (false, width, 0),
            _ => (!self.types.is_integer(ty), self.bits(ty), tie),
        }
    }

    /// The integer promotions, apart from those of bit-fields.
    pub(super) fn promoted(&self, ty: TypeId) -> TypeId {
        match self.types.kind(ty) {
            TypeKind::Int(IntKind::BitInt { .. }) => ty,
            TypeKind::Int(_) if self.bits(ty) < 32 => TypeId::INT,
            TypeKind::Int(_) if self.enum_identity(ty).is_some() => self.types.bare(ty),
            _ => ty,
        }
    }

    /// What an argument becomes where no prototype speaks for it.
    pub(super) fn default_promoted(&self, ty: TypeId) -> TypeId {
        if self.types.bare(ty) == TypeId::FLOAT { TypeId::DOUBLE } else { self.promoted(ty) }
    }

    /// The usual arithmetic conversions of two promoted real types.
    pub(super) fn common_real(&self, left: TypeId, right: TypeId) -> TypeId {
        if left == right {
            return left;
        }
        let (low, high) = if self.rank(left) <= self.rank(right) { (left, right) } else { (right, left) };
        let same_width = self.rank(low).1 == self.rank(high).1;
        let is_unsigned = |ty| self.types.is_integer(ty) && !self.is_signed(ty);
        match () {
            () if self.rank(low) == self.rank(high) => {
                if is_unsigned(right) && !is_unsigned(left) {
                    right
                } else {
                    left
                }
            }
            () if same_width && is_unsigned(low) => self.unsigned_of(high),
            () => high,
        }
    }

    pub(super) fn is_complete(&self, ty: TypeId) -> bool {
        match *self.types.kind(ty) {
            TypeKind::Void | TypeKind::Function(_) => false,
            TypeKind::Array { length, .. } => length.is_some() || self.mark_of(ty).is_some(),
            _ => self.types.layout(ty).is_some(),
        }
    }

    pub(super) fn has_variable_size(&self, ty: TypeId) -> bool {
        match *self.types.kind(ty) {
            TypeKind::Array { element, length } => {
                length.is_none() && self.mark_of(ty).is_some() || self.has_variable_size(element)
            }
            _ => false,
        }
    }

    pub(super) fn is_variably_modified(&self, ty: TypeId) -> bool {
        match *self.types.kind(ty) {
            TypeKind::Pointer(inner) | TypeKind::Array { element: inner, .. } => {
                self.has_variable_size(ty) || self.is_variably_modified(inner)
            }
            _ => false,
        }
    }

    /// A new array type, and the local that is to hold its length.
    pub(super) fn variable_array(&mut self, element: TypeId, run: Run) -> (TypeId, LocalId) {
        let length = self.new_local(None, self.types.size_type(), run);
        (self.marked(self.types.array_of(element, None), Mark::Length(length)), length)
    }

    /// A type of variable size as a number of elements of the outermost type within it that has a fixed one.
    pub(super) fn element_count(&mut self, ty: TypeId, run: Run) -> Checked<(ExprId, TypeId)> {
        let size_type = self.types.size_type();
        let (count, element) = match (self.types.kind(ty), self.mark_of(ty)) {
            (&TypeKind::Array { element, length: Some(length) }, _) => {
                (self.implicit_constant(length.into(), size_type, run), element)
            }
            (&TypeKind::Array { element, .. }, Some(Mark::Length(local)))
                if self.context.tree.locals.is_valid(local) =>
            {
                let length = self.local_expression(local, run);
                (self.rvalue(length)?, element)
            }
            _ => return fault(run, "the size of this type is not known"),
        };
        if !self.has_variable_size(element) {
            return Ok((count, element));
        }
        let (inner, element) = self.element_count(element, run)?;
        Ok((self.implied(ExprKind::Binary(BinaryOp::Multiply, count, inner), size_type, run), element))
    }

    pub(super) fn size_of(&mut self, ty: TypeId, run: Run) -> Checked<ExprId> {
        let size_type = self.types.size_type();
        if let Some(size) = self.types.size(ty) {
            return Ok(self.implicit_constant(size.into(), size_type, run));
        }
        let (count, element) = self.element_count(ty, run)?;
        let element_size = self.size_of(element, run)?;
        Ok(self.implied(ExprKind::Binary(BinaryOp::Multiply, count, element_size), size_type, run))
    }

    pub(super) fn align_of(&self, ty: TypeId, run: Run) -> Checked<u64> {
        match (self.types.layout(ty), self.element_of(ty)) {
            (Some(layout), _) => Ok(layout.align),
            (None, Some(element)) => self.align_of(element, run),
            (None, None) => fault(run, "the alignment of this type is not known"),
        }
    }

    fn enum_identity(&self, ty: TypeId) -> Option<TypeId> {
        self.layers(ty).find(|layer| {
            matches!(self.types.spelling(*layer), TypeKind::Enum { .. }) || self.marks.get(layer) == Some(&Mark::Enum)
        })
    }

    pub(super) fn are_compatible(&self, left: TypeId, right: TypeId) -> bool {
        self.types.qualifiers(left) == self.types.qualifiers(right) && self.are_compatible_unqualified(left, right)
    }

    pub(super) fn are_compatible_unqualified(&self, left: TypeId, right: TypeId) -> bool {
        match (self.types.kind(left), self.types.kind(right)) {
            _ if left == right => true,
            (&TypeKind::Pointer(one), &TypeKind::Pointer(other)) => {
                self.are_compatible(one, other) && self.mark_of(left) == self.mark_of(right)
            }
            (&TypeKind::Array { element, length }, &TypeKind::Array { element: other, length: other_length }) => {
                self.are_compatible_unqualified(element, other)
                    && length.zip(other_length).is_none_or(|(one, other)| one == other)
            }
            (TypeKind::Function(left), TypeKind::Function(right)) => self.signatures_agree(left, right),
            _ => {
                let enums = self.enum_identity(left).zip(self.enum_identity(right));
                self.types.canonical(left) == self.types.canonical(right)
                    && enums.is_none_or(|(one, other)| one == other)
            }
        }
    }

    fn signatures_agree(&self, left: &Signature, right: &Signature) -> bool {
        let agree = |(&one, &other): (&TypeId, &TypeId)| self.are_compatible_unqualified(one, other);
        let same_parameters = left.is_variadic == right.is_variadic
            && left.parameters.len() == right.parameters.len()
            && left.parameters.iter().zip(&right.parameters).all(agree);
        agree((&left.result, &right.result)) && (!left.has_prototype || !right.has_prototype || same_parameters)
    }

    /// Of two compatible types, one that says all that either does. Where they say the same it is `new`.
    pub(super) fn composite(&self, old: TypeId, new: TypeId) -> TypeId {
        let types = self.types;
        let merged = match (types.kind(old), types.kind(new)) {
            _ if types.canonical(old) == types.canonical(new) || self.is_variably_modified(new) => return new,
            (&TypeKind::Pointer(old), &TypeKind::Pointer(new)) => TypeKind::Pointer(self.composite(old, new)),
            (&TypeKind::Array { element, length }, &TypeKind::Array { element: other, length: other_length }) => {
                return types.array_of(self.composite(element, other), other_length.or(length));
            }
            (TypeKind::Function(_), TypeKind::Function(signature)) if !signature.has_prototype => return old,
            _ => return new,
        };
        types.qualified(types.intern(merged), types.qualifiers(new))
    }
}
