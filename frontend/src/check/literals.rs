//! Numbers, characters and strings as expressions.

use pefacts_ir::fold::{self, Scalar};
use pefacts_ir::{Data, FloatKind, GlobalKind, IntKind, TypeId, TypeKind};

use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::literal::{self, IntegerSize, Number, Quoted};
use crate::lex::stream::Run;
use crate::tree::{ExprId, ExprKind};

impl Checker<'_> {
    pub(super) fn number(&mut self, run: Run) -> Checked<ExprId> {
        let spelling = self.stream.spelling(run.start);
        if spelling.len() <= 9
            && (spelling[0] != b'0' || spelling.len() == 1)
            && spelling.iter().all(u8::is_ascii_digit)
        {
            let value = spelling.iter().fold(0u32, |value, digit| value * 10 + u32::from(digit - b'0'));
            return Ok(self.constant(value.into(), TypeId::INT, run));
        }
        let typed = literal::number(spelling)
            .and_then(|(number, is_imaginary)| Some((self.typed_number(number)?, is_imaginary)));
        let Some(((value, ty), is_imaginary)) = typed else {
            return fault(run, format!("cannot read the number `{}`", self.text(run)));
        };
        if !is_imaginary {
            return Ok(self.constant(value, ty, run));
        }
        let (real, imaginary) = (self.implicit_constant(0, ty, run), self.implicit_constant(value, ty, run));
        Ok(self.node(ExprKind::Complex(real, imaginary), self.types.intern(TypeKind::Complex(ty)), run))
    }

    fn typed_number(&self, number: Number) -> Option<(u128, TypeId)> {
        match number {
            Number::Float { digits, kind } => {
                let is_narrowed = kind == FloatKind::Double && self.platform.single_precision_constants;
                let kind = if is_narrowed { FloatKind::Float } else { kind };
                let ty = self.types.intern(TypeKind::Float(kind));
                let Scalar::Float(format) = self.types.scalar(ty)? else { return None };
                Some((fold::parse_float(format, &digits)?, ty))
            }
            Number::Integer { value, is_unsigned, size: IntegerSize::BitPrecise, .. } => {
                let bits = (128 - value.leading_zeros()).max(1) + u32::from(!is_unsigned);
                let kind = IntKind::BitInt {
                    bits: u8::try_from(bits).ok().filter(|&bits| bits <= 128)?,
                    signed: !is_unsigned,
                };
                Some((value, self.types.intern(TypeKind::Int(kind))))
            }
            Number::Integer { value, is_decimal, is_unsigned, size: IntegerSize::Longs(longs) } => {
                let value = value & u128::from(u64::MAX);
                let target = &self.types.target;
                let has_wider = target.pointer_size == 8 && !target.is_clang;
                let mut candidates =
                    [TypeId::INT, TypeId::LONG, TypeId::LONG_LONG][longs..].iter().flat_map(|&signed| {
                        [
                            (!is_unsigned).then_some(signed),
                            (is_unsigned || !is_decimal).then(|| self.unsigned_of(signed)),
                        ]
                    });
                let ty = candidates.find_map(|ty| ty.filter(|&ty| self.holds(ty, value as i128)));
                Some((value, ty.unwrap_or(if has_wider { TypeId::INT128 } else { TypeId::UNSIGNED_LONG_LONG })))
            }
        }
    }

    fn character_type(&self, prefix: &[u8]) -> (TypeId, usize) {
        let ty = match prefix {
            b"L" => self.platform.wide_character,
            b"u" => TypeId::UNSIGNED_SHORT,
            b"U" => TypeId::UNSIGNED_INT,
            b"u8" if self.stream.predefined("__CHAR8_TYPE__").is_some() && self.stream.dialect.c23 => {
                TypeId::UNSIGNED_CHAR
            }
            _ => TypeId::CHAR,
        };
        (ty, self.bits(ty) as usize / 8)
    }

    fn check_encoding(&self, prefix: &[u8], run: Run) -> Checked<()> {
        let is_foreign = |position| Quoted::new(self.stream.spelling(position)).has_foreign_characters();
        if self.platform.recodes_text && prefix.is_empty() && (run.start..run.end).any(is_foreign) {
            return fault(run, "text beyond ASCII is not supported under `-fexec-charset`");
        }
        Ok(())
    }

    pub(super) fn character(&mut self, run: Run) -> Checked<ExprId> {
        let quoted @ Quoted { prefix, .. } = Quoted::new(self.stream.spelling(run.start));
        self.check_encoding(prefix, run)?;
        let (ty, width) = self.character_type(prefix);
        let mut bytes = Vec::new();
        quoted.decode(width, &mut bytes);
        Ok(match (prefix, &bytes[..]) {
            (_, []) => return fault(run, "this character constant is empty"),
            (b"", &[byte]) if self.types.target.char_is_signed => self.constant(byte as i8 as u128, TypeId::INT, run),
            (b"", _) => {
                self.constant(bytes.iter().fold(0, |value, &byte| value << 8 | u128::from(byte)), TypeId::INT, run)
            }
            _ => {
                let ty = if prefix == b"u8" { TypeId::UNSIGNED_CHAR } else { ty };
                self.constant(literal::little_endian(&bytes[bytes.len() - width..]), ty, run)
            }
        })
    }

    /// The element type and the bytes, without the terminator, of adjacent string literals.
    pub(super) fn string_bytes(&self, run: Run) -> Checked<(TypeId, Vec<u8>)> {
        if let Some(other) = (run.start..run.end.max(run.start + 1)).find(|&at| self.stream.kind(at) != Kind::String) {
            return self.unexpected(other);
        }
        let literals = (run.start..run.end).map(|position| Quoted::new(self.stream.spelling(position)));
        let prefix = literals.clone().map(|quoted| quoted.prefix).max().unwrap_or_default();
        self.check_encoding(prefix, run)?;
        let (ty, width) = self.character_type(prefix);
        let mut bytes = Vec::new();
        literals.for_each(|quoted| quoted.decode(width, &mut bytes));
        Ok((ty, bytes))
    }

    pub(super) fn string(&mut self, element: TypeId, mut bytes: Vec<u8>, run: Run) -> ExprId {
        let width = self.bits(element) as usize / 8;
        bytes.resize(bytes.len() + width, 0);
        let ty = self.types.array_of(element, Some((bytes.len() / width) as u64));
        let key = (element, bytes);
        let global = self.strings.get(&key).copied().unwrap_or_else(|| {
            let global = self.anonymous_global("string".into(), ty, GlobalKind::StringLiteral, run);
            self.symbols.globals[global].0.data = Some(Data { bytes: key.1.clone(), relocations: Vec::new() });
            self.strings.insert(key, global);
            global
        });
        self.node(ExprKind::Global(global), ty, run)
    }

    /// The bytes of a string literal, with its terminator.
    pub(super) fn literal_bytes(&self, expr: ExprId) -> Option<&[u8]> {
        match *self.kind(expr) {
            ExprKind::Global(global) if self.symbols.globals[global].0.kind == GlobalKind::StringLiteral => {
                self.symbols.globals[global].0.data.as_ref().map(|data| &data.bytes[..])
            }
            ExprKind::Address { of: inner, decays: true } | ExprKind::Convert(inner) => self.literal_bytes(inner),
            _ => None,
        }
    }
}
