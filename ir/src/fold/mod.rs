//! The one constant folder: the target's arithmetic, bit for bit.
//!
//! A constant is a `u128` that holds the value's bits, zero-extended. `None` means that the operation must be left to
//! run time.

mod decimal;

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use self::decimal::Decimal;
use crate::{BinaryOp, CompareOp, DecimalFormat, FloatFormat, UnaryOp};

/// Far beyond every format, and far from overflowing.
const HUGE_EXPONENT: i64 = 1 << 40;
/// More than any number has that lies halfway between two of a format. The time to read digits grows as their square.
const MOST_DIGITS: usize = 12_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int { bits: u8, signed: bool },
    Float(FloatFormat),
}

/// What to do where C does not say what the result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// As compilers fold an initializer: overflow wraps or saturates, and an invalid operation gives a NaN.
    Initializer,
    /// Only what the running program is sure to compute. Which NaN it would get is the hardware's choice.
    RunTime { signed_overflow_wraps: bool },
}

/// A `match` on a format: `$body` with `$float` naming the software type of a binary one, or else the last arm.
macro_rules! with_format {
    ($format:expr, $float:ident => $body:expr, $decimal:pat => $other:expr $(,)?) => {
        with_format!($format, $float => $body, $decimal => $other;
            Half Half, BFloat BFloat, Single Single, Double Double, X87 X87DoubleExtended, Quad Quad)
    };
    ($format:expr, $float:ident => $body:expr, $decimal:pat => $other:expr; $($variant:ident $software:ident),*) => {
        match $format {
            $(FloatFormat::$variant => {
                type $float = $software;
                $body
            })*
            FloatFormat::Decimal($decimal) => $other,
        }
    };
}

impl Scalar {
    /// How many bits carry the value.
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 1,
            Scalar::Int { bits, .. } => bits.into(),
            Scalar::Float(format) => with_format!(format, F => F::BITS as u32, decimal => decimal.bits()),
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::Int { signed: true, .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float(_))
    }

    pub fn is_decimal(self) -> bool {
        matches!(self, Scalar::Float(FloatFormat::Decimal(_)))
    }

    /// The constant that has the low bits of `value`.
    pub fn truncate(self, value: u128) -> u128 {
        value & (u128::MAX >> (128 - self.bits()))
    }

    /// An integer constant as a number. The top half of `unsigned __int128` comes out negative.
    pub fn extend(self, constant: u128) -> i128 {
        let spare = 128 - self.bits();
        if self.is_signed() { (constant << spare) as i128 >> spare } else { constant as i128 }
    }

    /// Whether `if (constant)` is taken.
    pub fn is_true(self, constant: u128) -> bool {
        match self {
            Scalar::Float(format) => !with_format!(format,
                F => F::from_bits(constant).is_zero(),
                decimal => Decimal::decode(decimal, constant).is_zero(),
            ),
            _ => constant != 0,
        }
    }

    pub fn is_nan(self, constant: u128) -> bool {
        self.order(constant, constant).is_none()
    }

    pub fn order(self, left: u128, right: u128) -> Option<Ordering> {
        match self {
            Scalar::Float(format) => with_format!(format,
                F => F::from_bits(left).partial_cmp(&F::from_bits(right)),
                decimal => Decimal::decode(decimal, left).order(&Decimal::decode(decimal, right)),
            ),
            _ if self.is_signed() => Some(self.extend(left).cmp(&self.extend(right))),
            _ => Some(left.cmp(&right)),
        }
    }
}

impl CompareOp {
    /// Whether it holds of operands in this order; `None` is unordered.
    pub fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            CompareOp::Equal => order.is_some_and(Ordering::is_eq),
            CompareOp::NotEqual => order.is_none_or(Ordering::is_ne),
            CompareOp::Less => order.is_some_and(Ordering::is_lt),
            CompareOp::LessOrEqual => order.is_some_and(Ordering::is_le),
            CompareOp::Greater => order.is_some_and(Ordering::is_gt),
            CompareOp::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        }
    }
}

/// `ty` is the operand's type.
pub fn unary(op: UnaryOp, ty: Scalar, operand: u128, rules: Rules) -> Option<u128> {
    match (op, ty) {
        (UnaryOp::Not, _) => Some(u128::from(!ty.is_true(operand))),
        (UnaryOp::Negate, Scalar::Float(_)) => Some(operand ^ 1 << (ty.bits() - 1)),
        (UnaryOp::Negate, _) => binary(BinaryOp::Subtract, ty, 0, operand, rules),
        (UnaryOp::Complement, Scalar::Float(_)) => None,
        (UnaryOp::Complement, _) => Some(ty.truncate(!operand)),
    }
}

/// A shift's count may be of any integer type: a negative one is too large as it stands.
pub fn binary(op: BinaryOp, ty: Scalar, left: u128, right: u128, rules: Rules) -> Option<u128> {
    if let Scalar::Float(format) = ty {
        let result = with_format!(format,
            F => float_binary(op, F::from_bits(left), F::from_bits(right))?,
            decimal => Decimal::decode(decimal, left).binary(op, Decimal::decode(decimal, right))?.encode(decimal),
        );
        return (rules == Rules::Initializer || !ty.is_nan(result)).then_some(result);
    }
    let (signed_left, signed_right) = (ty.extend(left), ty.extend(right));
    let must_fit = ty.is_signed() && rules == Rules::RunTime { signed_overflow_wraps: false };
    let fitting = |(result, overflowed): (i128, bool), must_fit: bool| {
        let fits = !overflowed && ty.extend(ty.truncate(result as u128)) == result;
        (fits || !must_fit).then_some(result as u128)
    };
    let result = match op {
        BinaryOp::Add => fitting(signed_left.overflowing_add(signed_right), must_fit)?,
        BinaryOp::Subtract => fitting(signed_left.overflowing_sub(signed_right), must_fit)?,
        BinaryOp::Multiply => fitting(signed_left.overflowing_mul(signed_right), must_fit)?,
        BinaryOp::Divide | BinaryOp::Remainder if right == 0 => return None,
        BinaryOp::Divide | BinaryOp::Remainder if ty.is_signed() => {
            // The most negative number divided by -1 traps, even under `-fwrapv`.
            let quotient = fitting(signed_left.overflowing_div(signed_right), rules != Rules::Initializer)?;
            if op == BinaryOp::Divide { quotient } else { signed_left.wrapping_rem(signed_right) as u128 }
        }
        BinaryOp::Divide => left / right,
        BinaryOp::Remainder => left % right,
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight if right >= ty.bits().into() => return None,
        // GNU C defines a left shift of a signed number by its bits.
        BinaryOp::ShiftLeft => left << right,
        BinaryOp::ShiftRight if ty.is_signed() => (signed_left >> right) as u128,
        BinaryOp::ShiftRight => left >> right,
    };
    Some(ty.truncate(result))
}

fn float_binary<F: Float>(op: BinaryOp, left: F, right: F) -> Option<u128> {
    let result = match op {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        BinaryOp::Divide => left / right,
        _ => return None,
    };
    Some(result.value.to_bits())
}

pub fn compare(op: CompareOp, ty: Scalar, left: u128, right: u128) -> bool {
    op.holds(ty.order(left, right))
}

pub fn convert(from: Scalar, to: Scalar, operand: u128, rules: Rules) -> Option<u128> {
    match (from, to) {
        _ if from == to => Some(operand),
        (_, Scalar::Bool) => Some(from.is_true(operand).into()),
        (Scalar::Float(_), _) if rules != Rules::Initializer && from.is_nan(operand) => None,
        // How many zeros end the decimal number is the library's choice.
        (Scalar::Float(_), _) if rules != Rules::Initializer && to.is_decimal() && !from.is_decimal() => None,
        (Scalar::Float(from), Scalar::Float(to)) => convert_float(from, to, operand),
        (Scalar::Float(format), Scalar::Int { bits, signed }) => {
            let (result, is_defined) = truncate_float(format, operand, bits.into(), signed);
            (is_defined || rules == Rules::Initializer).then(|| to.truncate(result))
        }
        // GCC's library rounds twice.
        (_, Scalar::Float(FloatFormat::Decimal(DecimalFormat::Bits32))) if rules != Rules::Initializer => {
            let wider = Scalar::Float(FloatFormat::Decimal(DecimalFormat::Bits64));
            convert(wider, to, convert(from, wider, operand, rules)?, rules)
        }
        (_, Scalar::Float(format)) => {
            let is_negative = from.is_signed() && from.extend(operand) < 0;
            let size = if is_negative { from.extend(operand).unsigned_abs() } else { operand };
            Some(with_format!(format,
                F => if is_negative { -F::from_u128(size).value } else { F::from_u128(size).value }.to_bits(),
                decimal => Decimal::from_integer(is_negative, size).encode(decimal),
            ))
        }
        (_, Scalar::Int { .. }) => Some(to.truncate(from.extend(operand) as u128)),
    }
}

fn convert_float(from: FloatFormat, to: FloatFormat, operand: u128) -> Option<u128> {
    // Every binary format fits in a quad, so this rounds once.
    let exact: Quad = with_format!(from,
        F => F::from_bits(operand).convert(&mut false).value,
        decimal => {
            let number = Decimal::decode(decimal, operand);
            return with_format!(to, F => parse_binary::<F>(&number.to_string()), to => Some(number.encode(to)));
        },
    );
    Some(with_format!(to,
        F => FloatConvert::<F>::convert(exact, &mut false).value.to_bits(),
        decimal => encode_as_gcc(&Decimal::from_binary(exact), decimal),
    ))
}

/// The nearest integer of this width to the number without its fraction, and whether it is that number.
fn truncate_float(format: FloatFormat, operand: u128, width: usize, is_signed: bool) -> (u128, bool) {
    with_format!(format,
        F => {
            let (number, exact) = (F::from_bits(operand), &mut false);
            let result = match is_signed {
                true => number.to_i128_r(width, Round::TowardZero, exact).map(|number| number as u128),
                false => number.to_u128_r(width, Round::TowardZero, exact),
            };
            (result.value, !result.status.contains(Status::INVALID_OP))
        },
        decimal => {
            // A quad is near enough to tell whether it fits.
            let whole = Decimal::decode(decimal, operand).without_fraction();
            let bits = parse_binary::<Quad>(&whole.to_string()).unwrap_or_default();
            let (result, is_defined) = truncate_float(FloatFormat::Quad, bits, width, is_signed);
            (whole.low_bits().filter(|_| is_defined).unwrap_or(result), is_defined)
        },
    )
}

/// GCC holds each decimal constant in the widest format first.
fn encode_as_gcc(number: &Decimal, format: DecimalFormat) -> u128 {
    Decimal::decode(DecimalFormat::Bits128, number.encode(DecimalFormat::Bits128)).encode(format)
}

/// The digits of a number in base ten, and the power of ten that they are multiplied by. Past [`MOST_DIGITS`], one
/// digit tells whether the rest are all zero.
fn digits_and_exponent(text: &str) -> Option<(String, i64)> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = exponent.parse::<f64>().ok()?.clamp(-HUGE_EXPONENT as f64, HUGE_EXPONENT as f64) as i64;
    let digits = [whole, fraction].concat();
    let digits = digits.trim_start_matches('0');
    let (kept, rest) = digits.split_at_checked(digits.len().min(MOST_DIGITS))?;
    let last = if rest.bytes().all(|digit| digit == b'0') { &rest[..rest.len().min(1)] } else { "1" };
    Some((format!("0{kept}{last}"), exponent - fraction.len() as i64 + (rest.len() - last.len()) as i64))
}

fn parse_binary<F: Float>(text: &str) -> Option<u128> {
    let is_long = text.len() > MOST_DIGITS && !text.contains(['x', 'X']);
    let shortened;
    let text = if is_long {
        let (digits, exponent) = digits_and_exponent(text)?;
        shortened = format!("{digits}e{exponent}");
        &shortened
    } else {
        text
    };
    F::from_str_r(text, Round::NearestTiesToEven).ok().map(|parsed| parsed.value.to_bits())
}

/// Reads a floating constant without its suffix, or `inf`, `nan` or `snan`, rounding to nearest.
pub fn parse_float(format: FloatFormat, text: &str) -> Option<u128> {
    with_format!(format, F => parse_binary::<F>(text), decimal => Some(encode_as_gcc(&Decimal::parse(text)?, decimal)))
}

/// The shortest decimal that [`parse_float`] reads back as the same number, always with a point or an exponent; or
/// `inf` or `NaN`.
pub fn format_float(format: FloatFormat, bits: u128) -> String {
    match format {
        FloatFormat::Single => format!("{:?}", f32::from_bits(bits as u32)),
        FloatFormat::Double => format!("{:?}", f64::from_bits(bits as u64)),
        _ => with_format!(format, F => {
            let number = F::from_bits(bits);
            let mut candidates = (1..40).map(|digits| format!("{number:.digits$}").replace('E', "e"));
            match candidates.find(|text| parse_float(format, text) == Some(bits)) {
                Some(text) if number.is_finite() && !text.contains(['.', 'e']) => text + ".0",
                Some(text) if number.is_finite() => text,
                _ => format!("{:?}", f64::from_bits(FloatConvert::<Double>::convert(number, &mut false).value.to_bits() as u64)),
            }
        }, decimal => Decimal::decode(decimal, bits).to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRICT: Rules = Rules::RunTime { signed_overflow_wraps: false };
    const INT: Scalar = Scalar::Int { bits: 32, signed: true };
    const DOUBLE: Scalar = Scalar::Float(FloatFormat::Double);

    #[test]
    fn int_arithmetic_is_folded_exactly_where_it_is_defined() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut number = || match random.u8(..4) {
            0 => [0, 1, -1, i32::MIN, i32::MAX][random.usize(..5)],
            1 => random.i32(-40..40),
            _ => random.i32(..),
        };
        for _ in 0..20_000 {
            let (left, right) = (number(), number());
            for (op, expected) in [
                (BinaryOp::Add, left.checked_add(right)),
                (BinaryOp::Subtract, left.checked_sub(right)),
                (BinaryOp::Multiply, left.checked_mul(right)),
                (BinaryOp::Divide, left.checked_div(right)),
                (BinaryOp::Remainder, left.checked_rem(right)),
                (BinaryOp::ShiftLeft, left.checked_shl(right as u32)),
                (BinaryOp::ShiftRight, left.checked_shr(right as u32)),
            ] {
                let folded = binary(op, INT, (left as u32).into(), (right as u32).into(), STRICT);
                assert_eq!(folded, expected.map(|it| u128::from(it as u32)), "{left} {op:?} {right}");
            }
        }
    }

    #[test]
    fn the_last_of_a_million_digits_breaks_a_tie() {
        let zeros = "0".repeat(1_000_000);
        for (format, tie, below, above) in [
            (FloatFormat::Single, "16777217", "16777216.", "16777218."),
            (FloatFormat::Decimal(DecimalFormat::Bits128), &format!("1{}5", &zeros[..33]), "0e1", "1e1"),
        ] {
            let start = if format == FloatFormat::Single { "" } else { &tie[..33] };
            for (last, expected) in [(0, below), (1, above)] {
                let expected = parse_float(format, &format!("{start}{expected}"));
                assert!(expected.is_some());
                assert_eq!(parse_float(format, &format!("{zeros}{tie}.{zeros}{last}")), expected);
                assert_eq!(parse_float(format, &format!("{tie}{zeros}{last}e-1000001")), expected);
            }
        }
    }

    #[test]
    fn double_arithmetic_matches_the_hardware_and_leaves_nans_to_it() {
        let mut random = fastrand::Rng::with_seed(2);
        let bits = |number: f64| u128::from(number.to_bits());
        for _ in 0..20_000 {
            let (left, right) = (f64::from_bits(random.u64(..)), f64::from_bits(random.u64(..)));
            for (op, expected) in [(BinaryOp::Add, left + right), (BinaryOp::Divide, left / right)] {
                let folded = binary(op, DOUBLE, bits(left), bits(right), STRICT);
                assert_eq!(folded, (!expected.is_nan()).then(|| bits(expected)));
            }
            let narrowed = convert(DOUBLE, Scalar::Float(FloatFormat::Single), bits(left), STRICT);
            assert_eq!(narrowed, (!left.is_nan()).then(|| (left as f32).to_bits().into()));
        }
        assert_eq!(convert(DOUBLE, INT, bits(-2.9), STRICT), Some((-2i32 as u32).into()));
        assert_eq!(convert(DOUBLE, INT, bits(3e9), STRICT), None);
    }
}
