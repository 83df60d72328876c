//! Declaration specifiers: the base type, its qualifiers and the storage class.

use pefacts_ir::{DecimalFormat, FloatKind, IntKind, Qualifiers, TypeId, TypeKind};
use smallvec::SmallVec;

use super::attributes::Attributes;
use super::scopes::Binding;
use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::syntax::Grammar;

pub(super) struct Specifiers {
    pub ty: TypeId,
    /// `typedef`, `extern`, `static` or `register`.
    pub storage: Option<Kind>,
    pub is_thread_local: bool,
    pub is_constexpr: bool,
    pub is_inline: bool,
    /// The type is that of the initializer, with the qualifiers of `ty`.
    pub is_inferred: bool,
    pub attributes: Attributes,
}

pub(super) fn qualifier(kind: Kind) -> Qualifiers {
    Qualifiers {
        is_const: matches!(kind, Kind::Const | Kind::Constexpr),
        is_volatile: kind == Kind::Volatile,
        is_atomic: kind == Kind::Atomic,
        is_restrict: kind == Kind::Restrict,
    }
}

impl Checker<'_> {
    pub(super) fn specifiers(&mut self, run: Run) -> Checked<Specifiers> {
        let stream = self.stream;
        let mut found = Specifiers {
            ty: TypeId::INT,
            storage: None,
            is_thread_local: false,
            is_constexpr: false,
            is_inline: false,
            is_inferred: false,
            attributes: Attributes::default(),
        };
        let (mut named, mut keywords, mut qualifiers) = (None, SmallVec::<[Kind; 4]>::new(), Qualifiers::NONE);
        let mut has_auto = false;
        let mut position = self.read_attributes(run.start, &mut found.attributes)?;
        while position < run.end {
            let (kind, mut end) = (stream.kind(position), position + 1);
            let has_operand = stream.kind(end) == Kind::LeftParen;
            match kind {
                Kind::Typedef | Kind::Extern | Kind::Static | Kind::Register if found.storage.is_none() => {
                    found.storage = Some(kind)
                }
                Kind::Auto => has_auto = true,
                Kind::AutoType => found.is_inferred = true,
                Kind::ThreadLocal => found.is_thread_local = true,
                Kind::Constexpr => (found.is_constexpr, qualifiers.is_const) = (true, true),
                Kind::Inline => found.is_inline = true,
                Kind::Noreturn => found.attributes.never_returns = true,
                _ if kind.is_qualifier() && !(kind == Kind::Atomic && has_operand) => {
                    qualifiers = qualifiers.union(qualifier(kind))
                }
                Kind::Identifier
                | Kind::Struct
                | Kind::Union
                | Kind::Enum
                | Kind::Typeof
                | Kind::TypeofUnqual
                | Kind::Atomic
                | Kind::BitInt
                    if named.is_none() =>
                {
                    let (ty, after) = self.named_type(position, run)?;
                    (named, end) = (Some(ty), after);
                }
                _ if kind.is_type() => keywords.push(kind),
                _ => return self.unexpected(position),
            }
            position = self.read_attributes(end, &mut found.attributes)?;
        }
        // Before C23, `auto x = 1.5` declares an `int`, and GCC 12 keeps to that in its C23 mode.
        let infers = stream.dialect.c23 && (self.types.target.is_clang || stream.predefined("__GNUC__") != Some("12"));
        found.is_inferred |= has_auto && infers && named.is_none() && keywords.is_empty();
        let ty = self.base_type(named, &keywords, run)?;
        found.ty = self.apply_type_attributes(self.qualify(ty, qualifiers), &mut found.attributes, run)?;
        Ok(found)
    }

    /// A type that is not spelled by keywords alone, and the position after it.
    fn named_type(&mut self, position: u32, specifiers: Run) -> Checked<(TypeId, u32)> {
        let kind = self.stream.kind(position);
        if kind == Kind::Identifier {
            return match self.lookup(position) {
                Some(Binding::Typedef(ty)) => Ok((ty, position + 1)),
                other => self.unknown_name(position, other),
            };
        }
        if kind.is_tag() {
            return self.nested(specifiers, |this| this.tag_specifier(position, specifiers));
        }
        let operand = self.parenthesized(position + 1)?;
        let ty = self.nested(operand, |this| match kind {
            Kind::BitInt => match this.integer_constant(operand)? {
                bits @ 1..=128 => {
                    Ok(this.types.intern(TypeKind::Int(IntKind::BitInt { bits: bits as u8, signed: true })))
                }
                _ => fault(operand, "a `_BitInt` of more than 128 bits is not supported"),
            },
            Kind::Atomic => this.type_name(operand).map(|ty| this.types.qualified(ty, qualifier(kind))),
            Kind::Typeof => this.type_of(operand),
            _ => this.type_of(operand).map(|ty| this.types.unqualified(ty)),
        })?;
        Ok((ty, operand.end + 1))
    }

    fn type_of(&mut self, operand: Run) -> Checked<TypeId> {
        if self.starts_specifiers(operand.start) {
            return self.type_name(operand);
        }
        let expr = self.expression(operand)?;
        let ty = self.type_known(expr)?;
        if self.is_variably_modified(ty) {
            let evaluated = self.rvalue(expr)?;
            self.context.pending_lengths.push(evaluated);
        }
        Ok(ty)
    }

    pub(super) fn decimal_type(&self, format: DecimalFormat, run: Run) -> Checked<TypeId> {
        match self.stream.predefined("__DECIMAL_BID_FORMAT__") {
            Some(_) => Ok(self.types.intern(TypeKind::Float(FloatKind::Decimal(format)))),
            None => fault(run, "decimal floating types are supported only where they have a binary coefficient"),
        }
    }

    fn base_type(&self, named: Option<TypeId>, keywords: &[Kind], run: Run) -> Checked<TypeId> {
        let count = |kind| keywords.iter().filter(|&&keyword| keyword == kind).count();
        let (is_signed, is_unsigned, is_complex) =
            (count(Kind::Signed) > 0, count(Kind::Unsigned) > 0, count(Kind::Complex) > 0);
        let is_modifier =
            |kind| matches!(kind, Kind::Signed | Kind::Unsigned | Kind::Complex | Kind::Long | Kind::Short);
        let main: SmallVec<[Kind; 2]> = keywords.iter().copied().filter(|&kind| !is_modifier(kind)).collect();
        let invalid = || fault(run, "these type specifiers do not make a type");
        let float = |kind| self.types.intern(TypeKind::Float(kind));
        let mut ty = match (named, &main[..], count(Kind::Short), count(Kind::Long)) {
            (Some(ty), [], 0, 0) => ty,
            (Some(_), ..) => return invalid(),
            (None, [], 0, 0) if is_complex && !is_signed && !is_unsigned => TypeId::DOUBLE,
            (None, [] | [Kind::Int], 0, longs @ 0..=2) => [TypeId::INT, TypeId::LONG, TypeId::LONG_LONG][longs],
            (None, [] | [Kind::Int], 1, 0) => TypeId::SHORT,
            (None, [Kind::Double], 0, 1) => TypeId::LONG_DOUBLE,
            (None, [only], 0, 0) => match only {
                Kind::Void => TypeId::VOID,
                Kind::Bool => TypeId::BOOL,
                Kind::Char if is_signed => TypeId::SIGNED_CHAR,
                Kind::Char => TypeId::CHAR,
                Kind::Int128 => TypeId::INT128,
                Kind::Float => TypeId::FLOAT,
                Kind::Double => TypeId::DOUBLE,
                Kind::Float80 => TypeId::LONG_DOUBLE,
                Kind::Float16 => float(FloatKind::Float16),
                Kind::BFloat16 => float(FloatKind::BFloat16),
                // For Clang these are only the C library's names for the standard types.
                Kind::Float32 if self.types.target.is_clang => TypeId::FLOAT,
                Kind::Float64 | Kind::Float32x if self.types.target.is_clang => TypeId::DOUBLE,
                Kind::Float64x if self.types.target.is_clang => TypeId::LONG_DOUBLE,
                Kind::Float32 => float(FloatKind::Float32),
                Kind::Float64 => float(FloatKind::Float64),
                Kind::Float32x => float(FloatKind::Float32x),
                Kind::Float64x => float(FloatKind::Float64x),
                Kind::Float128 => float(FloatKind::Float128),
                Kind::Decimal32 => self.decimal_type(DecimalFormat::Bits32, run)?,
                Kind::Decimal64 => self.decimal_type(DecimalFormat::Bits64, run)?,
                Kind::Decimal128 => self.decimal_type(DecimalFormat::Bits128, run)?,
                _ => return invalid(),
            },
            _ => return invalid(),
        };
        if (is_signed || is_unsigned) && (!self.types.is_integer(ty) || is_signed == is_unsigned) {
            return invalid();
        }
        if is_unsigned {
            ty = self.unsigned_of(ty);
        }
        Ok(if is_complex { self.types.intern(TypeKind::Complex(ty)) } else { ty })
    }
}
