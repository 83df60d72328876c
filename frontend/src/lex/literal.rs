//! The values of numbers, characters and strings.

use pefacts_ir::{DecimalFormat, FloatKind};

#[derive(Debug, PartialEq)]
pub(crate) enum Number {
    Integer {
        value: u128,
        is_decimal: bool,
        is_unsigned: bool,
        size: IntegerSize,
    },
    /// The digits without their suffix.
    Float {
        digits: String,
        kind: FloatKind,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum IntegerSize {
    /// How many `l`s the suffix has.
    Longs(usize),
    BitPrecise,
}

/// A number, and whether it is imaginary.
pub(crate) fn number(spelling: &[u8]) -> Option<(Number, bool)> {
    let text: String =
        spelling.iter().filter(|&&byte| byte != b'\'').map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    let (radix, prefix) = match text.as_bytes() {
        [b'0', b'x', ..] => (16, 2),
        [b'0', b'b', ..] => (2, 2),
        [b'0', b'o', ..] => (8, 2),
        _ => (10, 0),
    };
    let digits_end =
        |from: usize, radix| text[from..].find(|c: char| !c.is_digit(radix)).map_or(text.len(), |at| from + at);
    let integer_end = digits_end(prefix, radix);
    let mut end = integer_end;
    if text[end..].starts_with('.') {
        end = digits_end(end + 1, radix);
    }
    if text[end..].starts_with(if radix == 16 { 'p' } else { 'e' }) {
        end = digits_end(end + 1 + usize::from(text[end + 1..].starts_with(['+', '-'])), 10);
    }
    let is_imaginary = text[end..].contains(['i', 'j']);
    let suffix = text[end..].replacen(['i', 'j'], "", 1);
    if end > integer_end {
        return Some((Number::Float { digits: text[..end].to_owned(), kind: float_kind(&suffix)? }, is_imaginary));
    }
    let radix = if radix == 10 && text.starts_with('0') { 8 } else { radix };
    let value = u128::from_str_radix(&text[prefix..end], radix).ok()?;
    let size = match suffix.strip_prefix('u').or(suffix.strip_suffix('u')).unwrap_or(&suffix) {
        longs @ ("" | "l" | "ll") => IntegerSize::Longs(longs.len()),
        "wb" => IntegerSize::BitPrecise,
        _ => return None,
    };
    Some((Number::Integer { value, is_decimal: radix == 10, is_unsigned: suffix.contains('u'), size }, is_imaginary))
}

/// The type that a lowercase suffix of a number or of a math function's name selects.
pub(crate) fn float_kind(suffix: &str) -> Option<FloatKind> {
    Some(match suffix {
        "" | "d" => FloatKind::Double,
        "f" => FloatKind::Float,
        "l" | "w" => FloatKind::LongDouble,
        "q" | "f128" => FloatKind::Float128,
        "f16" => FloatKind::Float16,
        "bf16" => FloatKind::BFloat16,
        "f32" => FloatKind::Float32,
        "f64" => FloatKind::Float64,
        "f32x" => FloatKind::Float32x,
        "f64x" => FloatKind::Float64x,
        "df" | "d32" => FloatKind::Decimal(DecimalFormat::Bits32),
        "dd" | "d64" => FloatKind::Decimal(DecimalFormat::Bits64),
        "dl" | "d128" => FloatKind::Decimal(DecimalFormat::Bits128),
        _ => return None,
    })
}

/// A string or character literal.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'a> {
    /// `L`, `u`, `U`, `u8` or nothing.
    pub prefix: &'a [u8],
    text: &'a [u8],
    is_raw: bool,
}

impl<'a> Quoted<'a> {
    pub fn new(spelling: &'a [u8]) -> Self {
        let quote = spelling.iter().position(|byte| matches!(byte, b'"' | b'\'')).unwrap_or(0);
        let raw_prefix = spelling[..quote].strip_suffix(b"R");
        let margin = raw_prefix.and_then(|_| memchr::memchr(b'(', &spelling[quote..])).unwrap_or(0) + 1;
        let text = spelling.get(quote + margin..spelling.len().saturating_sub(margin)).unwrap_or_default();
        Quoted { prefix: raw_prefix.unwrap_or(&spelling[..quote]), text, is_raw: raw_prefix.is_some() }
    }

    /// Whether it has characters beyond ASCII, as opposed to escapes for bytes.
    pub fn has_foreign_characters(self) -> bool {
        !self.text.is_ascii() || self.text.windows(2).any(|pair| pair.eq_ignore_ascii_case(b"\\u"))
    }

    /// Appends its code units, `width` bytes each and little-endian.
    pub fn decode(self, width: usize, bytes: &mut Vec<u8>) {
        if self.is_raw { push_text(self.text, width, bytes) } else { decode(self.text, width, bytes) }
    }
}

fn decode(mut text: &[u8], width: usize, bytes: &mut Vec<u8>) {
    while !text.is_empty() {
        let (plain, rest) = text.split_at(memchr::memchr(b'\\', text).unwrap_or(text.len()));
        push_text(plain, width, bytes);
        text = rest.get(1..).map_or(&[], |escape| &escape[decode_escape(escape, width, bytes)..]);
    }
}

fn push_text(text: &[u8], width: usize, bytes: &mut Vec<u8>) {
    if width == 1 {
        return bytes.extend_from_slice(text);
    }
    for chunk in text.utf8_chunks() {
        chunk.valid().chars().for_each(|character| push_character(character, width, bytes));
        chunk.invalid().iter().for_each(|&byte| push_unit(byte.into(), width, bytes));
    }
}

/// Decodes what follows a backslash, and returns its length.
fn decode_escape(text: &[u8], width: usize, bytes: &mut Vec<u8>) -> usize {
    let digits = |skip: usize, radix: u32, most: usize| {
        // As in `\x{41}`.
        let is_delimited = skip == 1 && text.get(1) == Some(&b'{');
        let (skip, most) = if is_delimited { (2, usize::MAX) } else { (skip, most) };
        let values = text[skip..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (value, length) = values
            .fold((0u32, skip), |(value, length), digit| (value.wrapping_mul(radix).wrapping_add(digit), length + 1));
        (value, text.len().min(length + usize::from(is_delimited)))
    };
    let Some(&first) = text.first() else { return 0 };
    let (unit, length) = match first {
        b'0'..=b'7' => digits(0, 8, 3),
        b'o' if text.get(1) == Some(&b'{') => digits(1, 8, 0),
        b'x' => digits(1, 16, usize::MAX),
        b'u' | b'U' => {
            let (code, length) = digits(1, 16, if first == b'u' { 4 } else { 8 });
            push_character(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), width, bytes);
            return length;
        }
        b'a' => (7, 1),
        b'b' => (8, 1),
        b't' => (9, 1),
        b'n' => (10, 1),
        b'v' => (11, 1),
        b'f' => (12, 1),
        b'r' => (13, 1),
        b'e' | b'E' => (27, 1),
        other => (other.into(), 1),
    };
    push_unit(unit, width, bytes);
    length
}

fn push_unit(unit: u32, width: usize, bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(&unit.to_le_bytes()[..width]);
}

fn push_character(character: char, width: usize, bytes: &mut Vec<u8>) {
    match width {
        1 => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        2 => bytes.extend(character.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_le_bytes())),
        _ => push_unit(character.into(), width, bytes),
    }
}

/// The bytes that the inside of a narrow string stands for. This also undoes `\u00e9` in an identifier.
pub(crate) fn unescape(text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    decode(text, 1, &mut bytes);
    bytes
}

/// The number that at most 16 little-endian bytes hold.
pub(crate) fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
}
