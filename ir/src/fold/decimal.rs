//! Decimal floating numbers of IEEE 754, in the encoding with a binary coefficient.
//!
//! `1.0` and `1.00` are equal but have different bits, so each operation keeps the exponent that the standard prefers.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint, Sign};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use super::{HUGE_EXPONENT, digits_and_exponent};
use crate::{BinaryOp, DecimalFormat};

/// A number of any precision, before it is rounded to a format.
#[derive(Clone, Debug)]
pub(super) struct Decimal {
    is_negative: bool,
    magnitude: Magnitude,
}

#[derive(Clone, Debug)]
enum Magnitude {
    /// The coefficient, and the power of ten that it is multiplied by.
    Finite(BigUint, i64),
    Infinite,
    NotANumber {
        is_signaling: bool,
    },
}

use Magnitude::{Finite, Infinite, NotANumber};

const NAN: Decimal = Decimal { is_negative: false, magnitude: NotANumber { is_signaling: false } };

fn power_of_ten(exponent: i64) -> BigUint {
    BigUint::from(10u8).pow(exponent as u32)
}

fn digit_count(coefficient: &BigUint) -> i64 {
    coefficient.to_radix_le(10).len() as i64
}

impl DecimalFormat {
    pub(super) fn bits(self) -> u32 {
        self as u32
    }

    fn precision(self) -> i64 {
        i64::from(9 * self.bits() / 32 - 2)
    }

    fn exponent_bits(self) -> u32 {
        self.bits() / 16 + 6
    }

    /// The least and the greatest power of ten that a coefficient is multiplied by.
    fn exponents(self) -> (i64, i64) {
        let greatest = (3 << (self.exponent_bits() - 3)) + 1 - self.precision();
        (greatest + 1 - (3 << (self.exponent_bits() - 2)), greatest)
    }
}

impl Decimal {
    pub fn decode(format: DecimalFormat, bits: u128) -> Decimal {
        let field = |start: u32, width: u32| bits >> start & ((1 << width) - 1);
        let (sign_at, exponent_bits) = (format.bits() - 1, format.exponent_bits());
        let magnitude = match field(sign_at - 6, 6) {
            leading @ 0b111110.. => NotANumber { is_signaling: leading & 1 == 1 },
            0b111100.. => Infinite,
            leading => {
                // A large coefficient starts with the bits 100, which are left out.
                let is_large = leading >= 0b110000;
                let width = sign_at - exponent_bits - if is_large { 2 } else { 0 };
                let coefficient = field(0, width) | u128::from(is_large) << (width + 2);
                let is_canonical = coefficient < 10u128.pow(format.precision() as u32);
                let exponent = field(width, exponent_bits) as i64 + format.exponents().0;
                Finite(if is_canonical { coefficient } else { 0 }.into(), exponent)
            }
        };
        Decimal { is_negative: field(sign_at, 1) == 1, magnitude }
    }

    /// Rounds to nearest, ties to even.
    pub fn encode(&self, format: DecimalFormat) -> u128 {
        let sign_at = format.bits() - 1;
        let sign = u128::from(self.is_negative) << sign_at;
        let rounded = match self.magnitude {
            Finite(ref coefficient, exponent) => round(format, coefficient, exponent),
            Infinite => None,
            NotANumber { is_signaling } => return sign | (0b111110 | u128::from(is_signaling)) << (sign_at - 6),
        };
        let Some((coefficient, exponent)) = rounded else { return sign | 0b11110 << (sign_at - 5) };
        let (biased, width) = ((exponent - format.exponents().0) as u128, sign_at - format.exponent_bits());
        sign | match coefficient >> width {
            0 => biased << width | coefficient,
            _ => 0b11 << (sign_at - 2) | biased << (width - 2) | coefficient & ((1 << (width - 2)) - 1),
        }
    }

    /// Reads a constant without its suffix, `inf`, `nan` or `snan`.
    pub fn parse(text: &str) -> Option<Decimal> {
        let magnitude = match text {
            "inf" => Infinite,
            "nan" | "snan" => NotANumber { is_signaling: text == "snan" },
            _ => {
                let (digits, exponent) = digits_and_exponent(text)?;
                Finite(digits.parse().ok()?, exponent)
            }
        };
        Some(Decimal { is_negative: false, magnitude })
    }

    pub fn from_integer(is_negative: bool, size: u128) -> Decimal {
        Decimal { is_negative, magnitude: Finite(size.into(), 0) }
    }

    /// The exact value with as few digits as GCC gives a converted constant, which is at least two.
    pub fn from_binary(number: Quad) -> Decimal {
        let magnitude = if number.is_nan() {
            NAN.magnitude
        } else if number.is_infinite() {
            Infinite
        } else if number.is_zero() {
            Finite(BigUint::ZERO, -1)
        } else {
            let twos = number.ilogb() + 1 - Quad::PRECISION as i32;
            let integer = BigUint::from(number.abs().scalbn(-twos).to_u128(128).value);
            let (coefficient, exponent) = match twos {
                0.. => (integer << twos, 0),
                _ => (integer * BigUint::from(5u8).pow(twos.unsigned_abs()), i64::from(twos)),
            };
            let digits = (coefficient.clone() * 10u8).to_radix_le(10);
            let zeros = digits.iter().take_while(|&&digit| digit == 0).count().min(digits.len() - 2) as i64;
            Finite(coefficient * 10u8 / power_of_ten(zeros), exponent - 1 + zeros)
        };
        Decimal { is_negative: number.is_negative(), magnitude }
    }

    pub fn without_fraction(self) -> Decimal {
        let whole = self.in_units_of(0).map(|whole| Finite(whole.into_parts().1, 0));
        Decimal { magnitude: whole.unwrap_or(self.magnitude), ..self }
    }

    /// Those of the whole part, in two's complement.
    pub fn low_bits(&self) -> Option<u128> {
        (self.in_units_of(0)? & BigInt::from(u128::MAX)).try_into().ok()
    }

    /// How many times ten to this power goes into a finite number.
    fn in_units_of(&self, unit: i64) -> Option<BigInt> {
        let Finite(coefficient, exponent) = &self.magnitude else { return None };
        let scale = power_of_ten((exponent - unit).abs());
        let size = if *exponent >= unit { coefficient * scale } else { coefficient / scale };
        Some(BigInt::from_biguint(if self.is_negative { Sign::Minus } else { Sign::Plus }, size))
    }

    pub fn is_zero(&self) -> bool {
        matches!(&self.magnitude, Finite(coefficient, _) if *coefficient == BigUint::ZERO)
    }

    pub fn order(&self, other: &Decimal) -> Option<Ordering> {
        let infinity = |it: &Decimal| i8::from(matches!(it.magnitude, Infinite)) * if it.is_negative { -1 } else { 1 };
        match (&self.magnitude, &other.magnitude) {
            (NotANumber { .. }, _) | (_, NotANumber { .. }) => None,
            (Finite(_, left), Finite(_, right)) => {
                Some(self.in_units_of(*left.min(right)).cmp(&other.in_units_of(*left.min(right))))
            }
            _ => Some(infinity(self).cmp(&infinity(other))),
        }
    }

    pub fn binary(self, op: BinaryOp, other: Decimal) -> Option<Decimal> {
        use BinaryOp::{Add, Divide, Multiply, Subtract};
        let is_negative = self.is_negative != other.is_negative;
        let magnitude = match (op, &self.magnitude, &other.magnitude) {
            (Add | Subtract | Multiply | Divide, NotANumber { .. }, _) => return Some(self),
            (Add | Subtract | Multiply | Divide, _, NotANumber { .. }) => return Some(other),
            (Subtract, ..) => return self.binary(Add, Decimal { is_negative: !other.is_negative, ..other }),
            (Add, Finite(_, left), Finite(_, right)) => {
                let unit = *left.min(right);
                let (sign, size) = (self.in_units_of(unit)? + other.in_units_of(unit)?).into_parts();
                let is_negative = sign == Sign::Minus || self.is_negative && other.is_negative;
                return Some(Decimal { is_negative, magnitude: Finite(size, unit) });
            }
            (Add, Infinite, Infinite) if is_negative => return Some(NAN),
            (Add, Infinite, _) => return Some(self),
            (Add, ..) => return Some(other),
            (Multiply, Finite(left, up), Finite(right, further)) => Finite(left * right, up + further),
            (Multiply, ..) if self.is_zero() || other.is_zero() => return Some(NAN),
            (Divide, Infinite, Infinite) => return Some(NAN),
            (Divide, ..) if self.is_zero() && other.is_zero() => return Some(NAN),
            (Divide, _, Infinite) => Finite(BigUint::ZERO, -HUGE_EXPONENT),
            (Divide, Finite(left, up), Finite(right, down)) if !other.is_zero() => quotient(left, right, up - down),
            (Multiply | Divide, ..) => Infinite,
            _ => return None,
        };
        Some(Decimal { is_negative, magnitude })
    }
}

/// Exact and as near to `exponent` as can be, or else with enough digits to round as the exact quotient would.
fn quotient(dividend: &BigUint, divisor: &BigUint, mut exponent: i64) -> Magnitude {
    let (mut digits, mut remainder) = (dividend / divisor, dividend % divisor);
    let enough = power_of_ten(DecimalFormat::Bits128.precision() + 1);
    while remainder != BigUint::ZERO {
        let is_last = digits >= enough;
        remainder *= 10u8;
        digits = digits * 10u8 + if is_last { 1u8.into() } else { &remainder / divisor };
        remainder = if is_last { BigUint::ZERO } else { remainder % divisor };
        exponent -= 1;
    }
    Finite(digits, exponent)
}

/// The nearest coefficient and exponent that the format has. `None` on overflow.
fn round(format: DecimalFormat, coefficient: &BigUint, exponent: i64) -> Option<(u128, i64)> {
    let ((least, greatest), digits) = (format.exponents(), digit_count(coefficient));
    let dropped = (digits - format.precision()).max(least - exponent).max(0);
    let unit = power_of_ten(dropped.min(digits + 1));
    let kept = u128::try_from(coefficient / &unit).ok()?;
    let is_nearer_above = (coefficient % &unit * 2u8).cmp(&unit).then((kept % 2).cmp(&0)).is_gt();
    let (kept, exponent) = (kept + u128::from(is_nearer_above), exponent + dropped);
    let limit = 10u128.pow(format.precision() as u32);
    match exponent - greatest {
        _ if kept == limit => round(format, &(kept / 10).into(), exponent + 1),
        ..=0 => Some((kept, exponent)),
        _ if kept == 0 => Some((0, greatest)),
        excess => Some((kept.checked_mul(10u128.checked_pow(excess.try_into().ok()?)?)?, greatest))
            .filter(|&(padded, _)| padded < limit),
    }
}

/// With every digit of the coefficient, so that it reads back as the same bits.
impl std::fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if self.is_negative { "-" } else { "" })?;
        match self.magnitude {
            Infinite => formatter.write_str("inf"),
            NotANumber { .. } => formatter.write_str("NaN"),
            Finite(ref coefficient, exponent) if (0..digit_count(coefficient) + 6).contains(&-exponent) => {
                let places = -exponent as usize;
                let digits = format!("{coefficient:0>width$}", width = places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(formatter, "{whole}.{fraction}")
            }
            Finite(ref coefficient, exponent) => write!(formatter, "{coefficient}e{exponent}"),
        }
    }
}
