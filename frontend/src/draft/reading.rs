//! A unit's typed tree together with its tokens and macros.

use std::path::PathBuf;

use pefacts_ir::FloatKind;

use crate::lex::literal::{self, IntegerSize, Number};
use crate::lex::stream::Stream;
use crate::lex::{Dialect, Kind};
use crate::tree::TypedUnit;

pub struct Reading<'a> {
    /// It has every function that is defined outside system headers.
    pub unit: TypedUnit,
    /// For each of the unit's files, the canonical path; none for a system header.
    pub paths: Vec<Option<PathBuf>>,
    pub(super) stream: &'a Stream<'a>,
}

impl Reading<'_> {
    pub fn kind(&self, token: u32) -> Kind {
        self.stream.kind(token)
    }

    pub fn spelling(&self, token: u32) -> &[u8] {
        self.stream.spelling(token)
    }

    /// The bracket that pairs with this one.
    pub fn partner(&self, bracket: u32) -> u32 {
        self.stream.partner(bracket)
    }

    /// Whether the word is a macro where that token stands.
    pub fn is_macro(&self, word: &[u8], token: u32) -> bool {
        self.stream.names.get(word).is_some_and(|name| self.stream.macros.definition(name, token).is_some())
    }

    /// Whether the word stands anywhere in the unit, or names a macro.
    pub fn mentions(&self, word: &[u8]) -> bool {
        self.stream.names.get(word).is_some()
    }

    /// Whether a `#pragma` stands before any token from `first` to `last`.
    pub fn has_pragma(&self, first: u32, last: u32) -> bool {
        let pragmas = &self.stream.pragmas;
        pragmas.get(pragmas.partition_point(|it| it.position < first)).is_some_and(|it| it.position <= last)
    }
}

impl Kind {
    /// The keyword that a word is in GNU C17, or else [`Kind::Identifier`].
    pub fn of_word(word: &[u8]) -> Kind {
        let mut keywords = Dialect { c99: true, c23: false, gnu: true }.keywords();
        keywords.find(|(keyword, _)| keyword.as_bytes() == word).map_or(Kind::Identifier, |(_, kind)| kind)
    }

    /// A keyword that can stand in the name of a type.
    pub fn is_part_of_type(self) -> bool {
        self.is_type() || self.is_qualifier()
    }

    /// A keyword that only a declaration can start with.
    pub fn starts_declaration(self) -> bool {
        self.is_part_of_type() || self.is_storage()
    }
}

/// A number or a character, apart from any unit.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// `longs` counts the `l`s of its suffix.
    Integer {
        value: i128,
        is_unsigned: bool,
        longs: usize,
    },
    Float {
        digits: String,
        kind: FloatKind,
    },
}

impl Constant {
    pub fn read(spelling: &[u8]) -> Option<Constant> {
        if let [b'\'', character @ .., b'\''] = spelling {
            let [byte @ ..0x80] = literal::unescape(character)[..] else { return None };
            return Some(Constant::Integer { value: byte.into(), is_unsigned: false, longs: 0 });
        }
        match literal::number(spelling)? {
            (Number::Integer { value, is_unsigned, size: IntegerSize::Longs(longs), .. }, false) => {
                Some(Constant::Integer { value: value.try_into().ok()?, is_unsigned, longs })
            }
            (Number::Float { digits, kind }, false) => Some(Constant::Float { digits, kind }),
            _ => None,
        }
    }
}
