//! The conversions that a C compiler makes by itself, and that the printer therefore leaves out.

use super::syntax::Expr;
use crate::fold::Scalar;
use crate::{FloatKind, IntKind, Qualifiers, TypeId, TypeKind, Types};

/// The standard types that arithmetic is done in, by rank. Each unsigned type follows its signed one.
const ARITHMETIC: [TypeId; 11] = [
    TypeId::INT,
    TypeId::UNSIGNED_INT,
    TypeId::LONG,
    TypeId::UNSIGNED_LONG,
    TypeId::LONG_LONG,
    TypeId::UNSIGNED_LONG_LONG,
    TypeId::INT128,
    TypeId::UNSIGNED_INT128,
    TypeId::FLOAT,
    TypeId::DOUBLE,
    TypeId::LONG_DOUBLE,
];

/// The result of the usual arithmetic conversions. `None` for a mix of types that compilers do not agree on.
pub fn common(types: &Types, left: TypeId, right: TypeId) -> Option<TypeId> {
    let (left, right) = (types.promoted(left), types.promoted(right));
    if left == right {
        return Some(left);
    }
    let rank = |ty| ARITHMETIC.iter().position(|&it| it == ty);
    let (low, high) = (rank(left)?.min(rank(right)?), rank(left)?.max(rank(right)?));
    let (lower, higher) = (types.scalar(ARITHMETIC[low])?, types.scalar(ARITHMETIC[high])?);
    let is_too_narrow = higher.is_signed() && !lower.is_signed() && higher.bits() == lower.bits();
    Some(ARITHMETIC[high + usize::from(is_too_narrow)])
}

/// Whether converting the expression to `to` leaves its value as it is.
pub fn keeps_value(types: &Types, from: &Expr, to: TypeId) -> bool {
    if types.canonical(from.ty) == types.canonical(to) {
        return true;
    }
    let (Some(source), Some(target)) = (types.scalar(from.ty), types.scalar(to)) else { return false };
    if source.is_float() || target.is_float() {
        return false;
    }
    let room = |scalar: Scalar| scalar.bits() - u32::from(scalar.is_signed());
    match from.magnitude {
        Some(bits) => bits <= room(target),
        None => room(source) <= room(target) && (target.is_signed() || !source.is_signed()),
    }
}

/// Whether C converts this type to others of its kind with no cast.
pub fn is_real(types: &Types, ty: TypeId) -> bool {
    !matches!(types.kind(ty), TypeKind::Float(FloatKind::BFloat16))
        && matches!(types.kind(ty), TypeKind::Int(_) | TypeKind::Float(_))
}

/// Whether it is one of the three types that may alias anything.
pub fn is_character(types: &Types, ty: TypeId) -> bool {
    matches!(types.kind(ty), TypeKind::Int(IntKind::Char | IntKind::SignedChar | IntKind::UnsignedChar))
}

/// Whether C takes the two for one type, but for their own qualifiers.
pub fn is_compatible(types: &Types, left: TypeId, right: TypeId) -> bool {
    let identical =
        |left, right| types.qualifiers(left) == types.qualifiers(right) && is_compatible(types, left, right);
    if left == right || types.canonical(left) != types.canonical(right) {
        return left == right;
    }
    match (types.kind(left), types.kind(right)) {
        (&TypeKind::Pointer(left), &TypeKind::Pointer(right)) => identical(left, right),
        (&TypeKind::Array { element: left, .. }, &TypeKind::Array { element: right, .. }) => {
            is_compatible(types, left, right)
        }
        (TypeKind::Function(left), TypeKind::Function(right)) => {
            let mut parameters = left.parameters.iter().zip(&right.parameters);
            identical(left.result, right.result) && parameters.all(|(&left, &right)| is_compatible(types, left, right))
        }
        _ => true,
    }
}

/// Whether one pointer type can be assigned to another with no cast.
pub fn is_assignable(types: &Types, from: TypeId, to: TypeId) -> bool {
    let (Some(from), Some(to)) = (types.pointee(from), types.pointee(to)) else { return false };
    let (had, has) = (types.qualifiers(from), types.qualifiers(to));
    let is_generic = |one, other| types.is_void(one) && types.signature(other).is_none();
    if is_generic(from, to) || is_generic(to, from) {
        return keeps_qualifiers(Qualifiers { is_atomic: false, ..had }, Qualifiers { is_atomic: false, ..has });
    }
    let is_array = matches!(types.kind(to), TypeKind::Array { .. });
    is_compatible(types, from, to) && if is_array { had == has } else { keeps_qualifiers(had, has) }
}

pub fn keeps_qualifiers(from: Qualifiers, to: Qualifiers) -> bool {
    from.union(to) == to && from.is_atomic == to.is_atomic
}

/// The type that a local or a field is declared with: the printer initializes both by assignment.
pub fn writable(types: &Types, ty: TypeId) -> TypeId {
    let qualifiers = types.qualifiers(ty);
    if !qualifiers.is_const && !qualifiers.is_restrict {
        return ty;
    }
    types.qualified(types.unqualified(ty), Qualifiers { is_const: false, is_restrict: false, ..qualifiers })
}
