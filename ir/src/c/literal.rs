//! Numbers, characters and strings, spelled exactly.

use std::fmt::Write;

use super::speller::Speller;
use super::syntax::{Expr, Precedence};
use crate::fold::{self, Rules, Scalar};
use crate::{BinaryOp, DecimalFormat, FloatFormat, FloatKind, TypeId, TypeKind};

/// What an integer constant means to a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Number,
    Mask,
    Character,
}

pub fn suffix(canonical: TypeId) -> Option<&'static str> {
    Some(match canonical {
        TypeId::INT => "",
        TypeId::UNSIGNED_INT => "U",
        TypeId::LONG => "L",
        TypeId::UNSIGNED_LONG => "UL",
        TypeId::LONG_LONG => "LL",
        TypeId::UNSIGNED_LONG_LONG => "ULL",
        _ => return None,
    })
}

impl Speller<'_> {
    /// An expression with the constant's value. An integer that fits is a plain `int`, and so is a null pointer.
    pub fn constant(&self, ty: TypeId, bits: u128, notation: Notation) -> Expr {
        match self.types.scalar(ty) {
            Some(scalar) if !has_literal(scalar, bits) => {
                let size = scalar.bits() as usize / 8;
                let bytes = string(bits.to_le_bytes()[..size].iter().map(|&byte| byte.into()));
                let value = self.declare(ty, "value");
                Expr::atom(format!("(union {{ char bytes[{}]; {value}; }}){{ {bytes} }}.value", size + 1), ty)
            }
            Some(Scalar::Float(format)) => self.cast(self.float(format, bits), ty),
            Some(scalar) if self.types.is_pointer(ty) && bits != 0 => {
                let signed = Scalar::Int { bits: scalar.bits() as u8, signed: true };
                let number = self.integer(self.types.difference_type(), signed, bits, Notation::Number);
                self.cast(number, ty)
            }
            Some(scalar) => {
                let is_char = self.types.canonical(ty) == TypeId::CHAR && notation == Notation::Number;
                self.integer(ty, scalar, bits, if is_char { Notation::Character } else { notation })
            }
            None => Expr::atom(format!("({}){{}}", self.declare(ty, "")), ty),
        }
    }

    fn integer(&self, ty: TypeId, scalar: Scalar, bits: u128, notation: Notation) -> Expr {
        let number = scalar.extend(bits);
        let is_negative = scalar.is_signed() && number < 0;
        let size = if is_negative { number.unsigned_abs() } else { bits };
        let magnitude = (!is_negative).then(|| 128 - bits.leading_zeros());
        if notation == Notation::Character && matches!(number, 0 | 9 | 10 | 13 | 32..=126) {
            return Expr { magnitude, ..Expr::atom(format!("'{}'", escaped(number as u8, b'\'')), TypeId::INT) };
        }
        let fits_int = size <= i32::MAX as u128;
        let Some(suffix) = suffix(if fits_int { TypeId::INT } else { self.types.canonical(ty) }) else {
            return self.wide_integer(ty, scalar, bits);
        };
        let ty = if fits_int { TypeId::INT } else { ty };
        let is_round = size > 0xfffe && (size % 0x10000 == 0 && size % 1000 != 0 || (size + 1).is_power_of_two());
        let is_hex = notation == Notation::Mask && size > 9 || is_round || !scalar.is_signed() && !fits_int;
        let digits = |size: u128| if is_hex { format!("{size:#x}{suffix}") } else { format!("{size}{suffix}") };
        let (text, precedence) = match notation {
            _ if !is_negative => (digits(size), Precedence::Postfix),
            Notation::Mask if size > 1 => (format!("~{}", digits(size - 1)), Precedence::Unary),
            // The most negative number has no positive counterpart to negate.
            _ if size == 1 << (scalar.bits() - 1) && !fits_int => {
                (format!("-{} - 1", digits(size - 1)), Precedence::Additive)
            }
            _ => (format!("-{}", digits(size)), Precedence::Unary),
        };
        Expr { text, precedence, ty, magnitude, takes_suffix: fits_int }
    }

    /// A constant of a type that has no suffix.
    fn wide_integer(&self, ty: TypeId, scalar: Scalar, bits: u128) -> Expr {
        let half = |bits: u128| self.constant(TypeId::UNSIGNED_LONG_LONG, bits & u128::from(u64::MAX), Notation::Mask);
        let number = if bits >> 64 == 0 {
            half(bits)
        } else if scalar.is_signed() && i64::try_from(scalar.extend(bits)).is_ok() {
            self.constant(TypeId::LONG_LONG, u128::from(scalar.extend(bits) as u64), Notation::Number)
        } else {
            let wide = TypeId::UNSIGNED_INT128;
            let high =
                self.cast(half(bits >> 64), wide).binary(BinaryOp::ShiftLeft, &Expr::atom("64", TypeId::INT), wide);
            high.binary(BinaryOp::Or, &half(bits), wide)
        };
        self.cast(number, ty)
    }

    fn float(&self, format: FloatFormat, bits: u128) -> Expr {
        let target = &self.types.target;
        let (ty, suffix, builtin_suffix, fraction_bits) = match format {
            FloatFormat::Half | FloatFormat::BFloat => {
                let (from, to) = (Scalar::Float(format), Scalar::Float(FloatFormat::Single));
                return self.float(FloatFormat::Single, fold::convert(from, to, bits, Rules::Initializer).unwrap_or(0));
            }
            FloatFormat::Decimal(format) => return self.decimal(format, bits),
            FloatFormat::Single => (TypeId::FLOAT, "f", "f", 23),
            FloatFormat::Double => (TypeId::DOUBLE, "", "", 52),
            FloatFormat::X87 => (TypeId::LONG_DOUBLE, "L", "l", 63),
            FloatFormat::Quad if target.long_double_format == format => (TypeId::LONG_DOUBLE, "L", "l", 112),
            FloatFormat::Quad => {
                let ty = self.types.intern(TypeKind::Float(FloatKind::Float128));
                (ty, if target.is_clang { "Q" } else { "f128" }, "f128", 112)
            }
        };
        let sign = 1 << (Scalar::Float(format).bits() - 1);
        let quiet: u128 = 1 << (fraction_bits - 1);
        let text = match fold::format_float(format, bits & !sign).as_str() {
            "inf" => format!("__builtin_inf{builtin_suffix}()"),
            "NaN" => {
                let payload =
                    if bits & (quiet - 1) == 0 { String::new() } else { format!("{:#x}", bits & (quiet - 1)) };
                format!("__builtin_nan{}{builtin_suffix}(\"{payload}\")", if bits & quiet == 0 { "s" } else { "" })
            }
            digits => format!("{digits}{suffix}"),
        };
        if bits & sign == 0 { Expr::atom(text, ty) } else { Expr::atom(text, ty).prefix("-", ty) }
    }

    fn decimal(&self, decimal: DecimalFormat, bits: u128) -> Expr {
        let (format, width) = (FloatFormat::Decimal(decimal), decimal as u32);
        let (ty, sign) = (self.types.intern(TypeKind::Float(FloatKind::Decimal(decimal))), 1 << (width - 1));
        let text = match fold::format_float(format, bits & !sign).as_str() {
            "inf" => format!("__builtin_infd{width}()"),
            "NaN" if fold::parse_float(format, "nan") == Some(bits & !sign) => format!("__builtin_nand{width}(\"\")"),
            "NaN" => format!("__builtin_nansd{width}(\"\")"),
            digits => format!("{digits}{}", decimal.suffix()),
        };
        if bits & sign == 0 { Expr::atom(text, ty) } else { Expr::atom(text, ty).prefix("-", ty) }
    }
}

/// Some bit patterns of the odd floating formats are no number that C can write.
pub fn has_literal(scalar: Scalar, bits: u128) -> bool {
    let Scalar::Float(format) = scalar else { return true };
    let unsigned = bits & !(1 << (scalar.bits() - 1));
    let is_spelled = |text: &str| fold::parse_float(format, text) == Some(unsigned);
    match format {
        FloatFormat::X87 => (bits >> 63 & 1 == 1) == (bits >> 64 & 0x7fff != 0),
        FloatFormat::Half | FloatFormat::BFloat => !scalar.is_nan(bits) || bits == unsigned && is_spelled("nan"),
        FloatFormat::Decimal(_) => ["nan", "snan", &fold::format_float(format, unsigned)].into_iter().any(is_spelled),
        FloatFormat::Single | FloatFormat::Double | FloatFormat::Quad => true,
    }
}

fn escaped(byte: u8, quote: u8) -> String {
    match byte {
        b'\n' => "\\n".to_owned(),
        b'\t' => "\\t".to_owned(),
        b'\r' => "\\r".to_owned(),
        _ if byte == quote || byte == b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:o}"),
    }
}

/// A string literal of these code units, in ASCII.
pub fn string(units: impl IntoIterator<Item = u32>) -> String {
    let mut text = String::from('"');
    let mut units = units.into_iter().peekable();
    while let Some(unit) = units.next() {
        let next = units.peek().and_then(|&it| char::from_u32(it)).unwrap_or(' ');
        let _ = match u8::try_from(unit) {
            // Two question marks may start a trigraph.
            Ok(b'?') if text.ends_with('?') => write!(text, "\\?"),
            Ok(byte @ (b'\n' | b'\t' | b'\r' | b' '..=b'~')) => write!(text, "{}", escaped(byte, b'"')),
            Ok(byte) if next.is_ascii_digit() => write!(text, "\\{byte:03o}"),
            Ok(byte) => write!(text, "\\{byte:o}"),
            Err(_) => write!(text, "\\x{unit:x}{}", if next.is_ascii_hexdigit() { "\" \"" } else { "" }),
        };
    }
    text + "\""
}

/// A comment that no text can end early, extend or hide in.
pub fn comment(text: &str) -> String {
    let is_bidirectional = |it: char| matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut comment = "/*\n".to_owned();
    for line in text.lines() {
        let line = line.replace(|it: char| it.is_control() || is_bidirectional(it), " ");
        let line = line.replace("*/", "*\\/").replace("/*", "/\\*").replace("??/", "?\\?/");
        let line = format!(" * {line}");
        let line = line.trim_end();
        // A backslash at the end would join the next line to this one.
        let _ = writeln!(comment, "{line}{}", if line.ends_with('\\') { " ." } else { "" });
    }
    comment + " */\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escape_never_swallows_what_follows() {
        assert_eq!(string(b"\x001\0\"??/\xff".map(u32::from)), r#""\0001\0\"?\?/\377""#);
        assert_eq!(string([0x3bb, 'a'.into(), 0x3bb]), r#""\x3bb" "a\x3bb""#);
    }

    #[test]
    fn text_cannot_leave_a_comment() {
        assert_eq!(comment("a */*/ b\r*\\\n/ c"), "/*\n * a *\\/\\*\\/ b *\\ .\n * / c\n */\n");
    }
}
