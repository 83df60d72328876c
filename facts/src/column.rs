//! The types that a column can have, and how each is spelled in a cell.

use std::borrow::Cow;
use std::fmt;
use std::hash::Hash;

use crate::Name;
use crate::libc::Behaviour;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Integer,
    /// `yes` or `no`.
    Boolean,
    Text,
    /// One of these words, each with its meaning.
    Choice(&'static [(&'static str, &'static str)]),
    /// What the first column of this relation holds.
    Id(&'static str),
}

pub trait Column: Clone + Ord + Hash + Send + Sync {
    const TYPE: ColumnType;
    /// Whether `-1` stands for none.
    const IS_OPTIONAL: bool = false;

    /// Appends the cell, escaped.
    fn write(&self, cell: &mut Vec<u8>);

    fn parse(cell: &[u8]) -> Option<Self>;

    /// The row that it refers to, if it is an id.
    fn referent(&self) -> Option<usize> {
        None
    }
}

macro_rules! integer_columns {
    ($($integer:ty),*) => {$(
        impl Column for $integer {
            const TYPE: ColumnType = ColumnType::Integer;

            #[inline]
            fn write(&self, cell: &mut Vec<u8>) {
                cell.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
            }

            fn parse(cell: &[u8]) -> Option<Self> {
                str::from_utf8(cell).ok()?.parse().ok()
            }
        }
    )*};
}

integer_columns!(u32, u64, i64);

impl Column for bool {
    const TYPE: ColumnType = ColumnType::Boolean;

    fn write(&self, cell: &mut Vec<u8>) {
        cell.extend_from_slice(if *self { b"yes" } else { b"no" });
    }

    fn parse(cell: &[u8]) -> Option<bool> {
        match cell {
            b"yes" => Some(true),
            b"no" => Some(false),
            _ => None,
        }
    }
}

/// For ids and unsigned numbers.
impl<T: Column + Copy> Column for Option<T> {
    const TYPE: ColumnType = T::TYPE;
    const IS_OPTIONAL: bool = true;

    fn write(&self, cell: &mut Vec<u8>) {
        match self {
            Some(present) => present.write(cell),
            None => cell.extend_from_slice(b"-1"),
        }
    }

    fn parse(cell: &[u8]) -> Option<Self> {
        if cell == b"-1" { Some(None) } else { T::parse(cell).map(Some) }
    }

    fn referent(&self) -> Option<usize> {
        self.as_ref()?.referent()
    }
}

/// Source text, which need not be UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(pub Box<[u8]>);

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Text {
        Text(bytes.into())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(formatter)
    }
}

impl Column for Text {
    const TYPE: ColumnType = ColumnType::Text;

    fn write(&self, cell: &mut Vec<u8>) {
        escape(&self.0, cell);
    }

    fn parse(cell: &[u8]) -> Option<Text> {
        unescape(cell).map(|bytes| Text(bytes.into()))
    }
}

impl Column for Name {
    const TYPE: ColumnType = ColumnType::Text;

    fn write(&self, cell: &mut Vec<u8>) {
        escape(self.as_bytes(), cell);
    }

    fn parse(cell: &[u8]) -> Option<Name> {
        Some(Name::new(String::from_utf8_lossy(&unescape(cell)?)))
    }
}

impl Column for Behaviour {
    const TYPE: ColumnType = ColumnType::Text;

    fn write(&self, cell: &mut Vec<u8>) {
        escape(self.to_string().as_bytes(), cell);
    }

    fn parse(cell: &[u8]) -> Option<Behaviour> {
        Name::parse(cell)?.parse().ok()
    }
}

/// pandas and DuckDB merge rows at a stray quote, and a spreadsheet runs a cell that starts like a formula.
fn escape(mut text: &[u8], cell: &mut Vec<u8>) {
    if let [first @ (b'=' | b'+' | b'-' | b'@'), rest @ ..] = text {
        escape_byte(*first, cell);
        text = rest;
    }
    for chunk in text.utf8_chunks() {
        let mut valid = chunk.valid().as_bytes();
        while let Some(at) = valid.iter().position(|&byte| byte.is_ascii_control() || matches!(byte, b'"' | b'\\')) {
            cell.extend_from_slice(&valid[..at]);
            escape_byte(valid[at], cell);
            valid = &valid[at + 1..];
        }
        cell.extend_from_slice(valid);
        chunk.invalid().iter().for_each(|&byte| escape_byte(byte, cell));
    }
}

fn escape_byte(byte: u8, cell: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    match byte {
        b'\t' | b'\n' | b'\r' | b'\\' => cell.extend(byte.escape_ascii()),
        _ => cell.extend([b'\\', b'x', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]),
    }
}

fn unescape(mut cell: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !cell.contains(&b'\\') {
        return Some(Cow::Borrowed(cell));
    }
    let mut text = Vec::with_capacity(cell.len());
    let digit = |digit: u8| char::from(digit).to_digit(16);
    while let Some(at) = memchr::memchr(b'\\', cell) {
        text.extend_from_slice(&cell[..at]);
        let (byte, rest) = match &cell[at + 1..] {
            [b't', rest @ ..] => (b'\t', rest),
            [b'n', rest @ ..] => (b'\n', rest),
            [b'r', rest @ ..] => (b'\r', rest),
            [b'\\', rest @ ..] => (b'\\', rest),
            [b'x', high, low, rest @ ..] => ((digit(*high)? * 16 + digit(*low)?) as u8, rest),
            _ => return None,
        };
        text.push(byte);
        cell = rest;
    }
    text.extend_from_slice(cell);
    Some(Cow::Owned(text))
}

/// Makes an existing `u32` entity a column that refers to the first column of a relation.
macro_rules! id_column {
    ($name:ty, $relation:ident) => {
        impl $crate::Column for $name {
            const TYPE: $crate::ColumnType = $crate::ColumnType::Id(stringify!($relation));

            #[inline]
            fn write(&self, cell: &mut Vec<u8>) {
                $crate::Column::write(&self.as_u32(), cell);
            }

            fn parse(cell: &[u8]) -> Option<Self> {
                <u32 as $crate::Column>::parse(cell).filter(|&number| number != u32::MAX).map(Self::from_u32)
            }

            fn referent(&self) -> Option<usize> {
                Some(self.as_u32() as usize)
            }
        }
    };
}

/// Declares id types: `ValueId in values;` is a column that refers to the first column of `values`.
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident in $relation:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, "#");
        $crate::column::id_column!($name, $relation);
    )*};
}

/// Declares enums whose variants are words in a cell: `pub enum Time { Static = "static", }`.
macro_rules! choices {
    ($($(#[$doc:meta])* pub enum $name:ident {
        $($(#[doc = $meaning:literal])* $variant:ident = $word:literal,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[doc = $meaning])* $variant,)*
        }

        impl $name {
            pub fn word(self) -> &'static str {
                match self {
                    $($name::$variant => $word,)*
                }
            }
        }

        impl $crate::Column for $name {
            const TYPE: $crate::ColumnType = $crate::ColumnType::Choice(&[$(($word, concat!($($meaning),*))),*]);

            fn write(&self, cell: &mut Vec<u8>) {
                cell.extend_from_slice(self.word().as_bytes());
            }

            fn parse(cell: &[u8]) -> Option<Self> {
                match str::from_utf8(cell).ok()? {
                    $($word => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    )*};
}

pub(crate) use {choices, id_column, ids};
