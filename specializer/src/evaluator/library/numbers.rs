//! Functions on integers, and those that read a number from text.

use pefacts_ir::fold::{self, Scalar};
use pefacts_ir::{Access, TypeId};

use super::LibraryCall;
use super::characters::is_space;
use crate::datum::Datum;
use crate::evaluator::Evaluator;

impl Evaluator<'_> {
    pub(super) fn run_on_numbers(&mut self, call: &LibraryCall) -> Option<Datum> {
        match call.name {
            "atoi" | "atol" | "atoll" | "atof" => self.read_number(call, 10, Datum::NULL),
            "strtod" | "strtof" | "strtold" => self.read_number(call, 10, call.argument(1)?),
            "strtol" | "strtoll" | "strtoul" | "strtoull" => {
                self.read_number(call, call.size(2)?.try_into().ok()?, call.argument(1)?)
            }
            _ => self.run_on_integer(call),
        }
    }

    /// The C library's headers make `htonl` and its like inline, but only for a preprocessor that was told to optimize.
    pub(super) fn swap_bytes(&mut self, call: &LibraryCall) -> Option<Datum> {
        let (name, ty) = match call.name {
            // A back end that runs in the program can call only what the program does.
            _ if self.live.is_some() => return None,
            "htonl" | "ntohl" => ("__builtin_bswap32", TypeId::UNSIGNED_INT),
            "htons" | "ntohs" => ("__builtin_bswap16", TypeId::UNSIGNED_SHORT),
            _ => return None,
        };
        let fits = |&other: &TypeId| self.types.canonical(other) == ty;
        let [argument] = *call.arguments else { return None };
        (call.types.iter().all(fits) && fits(&call.result)).then(|| {
            let argument = self.lift(argument, ty);
            Datum::Residual(self.call_library(name, ty, vec![argument]))
        })
    }

    fn run_on_integer(&self, call: &LibraryCall) -> Option<Datum> {
        let (bits, scalar) =
            (call.argument(0)?.bits()?, self.types.scalar(call.types[0]).filter(|scalar| !scalar.is_float())?);
        let swapped = |width: u32| bits.swap_bytes() >> (128 - width);
        let result = match call.name.trim_end_matches('l') {
            "abs" | "labs" | "llabs" | "imaxabs" => {
                Some(scalar.extend(bits).unsigned_abs()).filter(|&it| scalar.extend(it) >= 0)?
            }
            "ffs" if bits == 0 => 0,
            "ffs" => (bits.trailing_zeros() + 1).into(),
            "ctz" if bits != 0 => bits.trailing_zeros().into(),
            "clz" if bits != 0 => (bits.leading_zeros() - (128 - scalar.bits())).into(),
            "popcount" => bits.count_ones().into(),
            "parity" => (bits.count_ones() & 1).into(),
            "bswap16" | "htons" | "ntohs" => swapped(16),
            "bswap32" | "hton" | "ntoh" => swapped(32),
            "bswap64" => swapped(64),
            _ => return None,
        };
        self.integer_result(call, result as i128)
    }

    /// What would set `errno` is left to the library.
    fn read_number(&mut self, call: &LibraryCall, base: u32, end: Datum) -> Option<Datum> {
        let start = call.argument(0)?;
        let text = self.string_at(start)?;
        self.steps += text.len() as u64;
        let blanks = text.iter().take_while(|byte| is_space(byte)).count();
        let sign = text.get(blanks).filter(|byte| b"+-".contains(byte));
        let (is_negative, skipped) = (sign == Some(&b'-'), blanks + usize::from(sign.is_some()));

        let scalar = self.types.scalar(call.result)?;
        let (bits, length) = match scalar {
            Scalar::Float(format) if self.is_in_c_locale() => {
                let (magnitude, length) = read_float(&text[skipped..], format)?;
                (magnitude | u128::from(is_negative && length > 0) << (scalar.bits() - 1), length)
            }
            Scalar::Int { .. } => {
                let (magnitude, length) = read_integer(&text[skipped..], base)?;
                let number = if is_negative { -i128::from(magnitude) } else { magnitude.into() };
                let bits = scalar.truncate(number as u128);
                let fits = if scalar.is_signed() {
                    scalar.extend(bits) == number
                } else {
                    scalar.truncate(magnitude.into()) == magnitude.into()
                };
                fits.then_some((bits, length))?
            }
            _ => return None,
        };
        if end != Datum::NULL {
            let rest = self.moved(start, if length == 0 { 0 } else { (skipped + length) as i64 })?;
            self.locate(end, self.types.target.pointer_size)?;
            self.store(call.site, end, rest, TypeId::CHAR_POINTER, Access::default());
        }
        Some(Datum::Bits(bits))
    }
}

fn count_digits(text: &[u8], base: u32) -> usize {
    text.iter().take_while(|&&byte| char::from(byte).is_digit(base)).count()
}

fn has_prefix(text: &[u8], prefix: &[u8]) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// The magnitude at the start of `text`, and how many bytes it takes.
fn read_integer(text: &[u8], base: u32) -> Option<(u64, usize)> {
    let (base, skipped) = match base {
        0 | 16 if has_prefix(text, b"0x") && count_digits(&text[2..], 16) > 0 => (16, 2),
        // Libraries differ on this prefix of C23.
        0 | 2 if has_prefix(text, b"0b") => return None,
        0 => (if has_prefix(text, b"0") { 8 } else { 10 }, 0),
        2..=36 => (base, 0),
        _ => return None,
    };
    let digits = &text[skipped..][..count_digits(&text[skipped..], base)];
    let magnitude = if digits.is_empty() { 0 } else { u64::from_str_radix(str::from_utf8(digits).ok()?, base).ok()? };
    Some((magnitude, skipped + digits.len()))
}

/// The same for a decimal fraction well within the range of every format.
fn read_float(text: &[u8], format: pefacts_ir::FloatFormat) -> Option<(u128, usize)> {
    if [&b"0x"[..], b"inf", b"nan"].into_iter().any(|prefix| has_prefix(text, prefix)) {
        return None;
    }
    let whole = count_digits(text, 10);
    let fraction = (text.get(whole) == Some(&b'.')).then(|| count_digits(&text[whole + 1..], 10));
    if whole + fraction.unwrap_or(0) == 0 {
        return Some((0, 0));
    }
    let mantissa = whole + fraction.map_or(0, |digits| 1 + digits);
    let marker = [&b"e+"[..], b"e-", b"e"].into_iter().find(|marker| has_prefix(&text[mantissa..], marker));
    let exponent = marker.map(|marker| (marker.len(), count_digits(&text[mantissa + marker.len()..], 10)));
    let length = mantissa + exponent.filter(|&(_, digits)| digits > 0).map_or(0, |(marker, digits)| marker + digits);

    let number = str::from_utf8(&text[..length]).ok()?;
    let is_zero = text[..mantissa].iter().all(|byte| b"0.".contains(byte));
    let is_normal = match format {
        pefacts_ir::FloatFormat::Single => number.parse::<f32>().ok()?.is_normal(),
        _ => number.parse::<f64>().ok()?.is_normal(),
    };
    Some((fold::parse_float(format, number).filter(|_| is_zero || is_normal)?, length))
}

#[cfg(test)]
mod tests {
    use pefacts_ir::FloatFormat;

    use super::*;

    #[test]
    fn numbers_end_where_the_library_stops_reading() {
        let double = |text: &str| {
            read_float(text.as_bytes(), FloatFormat::Double).map(|(bits, length)| (f64::from_bits(bits as u64), length))
        };
        assert_eq!(double("1.5e3x"), Some((1500.0, 5)));
        assert_eq!(double("2e+"), Some((2.0, 1)));
        assert_eq!(double("3.)"), Some((3.0, 2)));
        assert_eq!(double(".25"), Some((0.25, 3)));
        assert_eq!(double(".e1"), Some((0.0, 0)));
        assert_eq!(double("1e999"), None);
        assert_eq!(read_integer(b"0x1Fg", 0), Some((31, 4)));
        assert_eq!(read_integer(b"0xg", 16), Some((0, 1)));
        assert_eq!(read_integer(b"0178", 0), Some((15, 3)));
        assert_eq!(read_integer(b"99999999999999999999", 10), None);
    }
}
