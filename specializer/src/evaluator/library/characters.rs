//! `<ctype.h>`, as functions and as the tables that glibc's macros index.

use std::rc::Rc;

use pefacts_ir::TypeId;

use super::LibraryCall;
use crate::datum::{Address, Datum};
use crate::evaluator::Evaluator;
use crate::memory::{Cell, Cells, Content, Identity, Object};

type Class = (&'static str, fn(&u8) -> bool);

/// In the order of their bits in glibc's table, whose entries are big-endian.
const CLASSES: [Class; 12] = [
    ("isupper", u8::is_ascii_uppercase),
    ("islower", u8::is_ascii_lowercase),
    ("isalpha", u8::is_ascii_alphabetic),
    ("isdigit", u8::is_ascii_digit),
    ("isxdigit", u8::is_ascii_hexdigit),
    ("isspace", is_space),
    ("isprint", |&byte| byte == b' ' || byte.is_ascii_graphic()),
    ("isgraph", u8::is_ascii_graphic),
    ("isblank", |byte| b" \t".contains(byte)),
    ("iscntrl", u8::is_ascii_control),
    ("ispunct", u8::is_ascii_punctuation),
    ("isalnum", u8::is_ascii_alphanumeric),
];

pub fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn class_bits(byte: u8) -> u16 {
    CLASSES.iter().zip(0..).map(|((_, holds), bit)| u16::from(holds(&byte)) << bit).sum::<u16>().swap_bytes()
}

impl Evaluator<'_> {
    /// Every locale agrees on the classes of ASCII characters, but not on case mapping or on the decimal point.
    pub(super) fn is_in_c_locale(&self) -> bool {
        self.is_setting_up || self.keeps_c_locale
    }

    pub(super) fn run_on_characters(&mut self, call: &LibraryCall) -> Option<Datum> {
        let mapping = |map: fn(&u8) -> u8| (0..=u8::MAX).flat_map(|byte| i32::from(map(&byte)).to_le_bytes()).collect();
        let table: Vec<u8> = match call.name {
            "__ctype_b_loc" => (0..=if self.is_in_c_locale() { u8::MAX } else { 127 })
                .flat_map(|it| class_bits(it).to_le_bytes())
                .collect(),
            "__ctype_tolower_loc" if self.is_in_c_locale() => mapping(u8::to_ascii_lowercase),
            "__ctype_toupper_loc" if self.is_in_c_locale() => mapping(u8::to_ascii_uppercase),
            _ => return self.classify(call),
        };
        Some(self.locale_table(call, table.into()))
    }

    fn classify(&self, call: &LibraryCall) -> Option<Datum> {
        let byte =
            u8::try_from(call.argument(0)?.bits()?).ok().filter(|byte| byte.is_ascii() || self.is_in_c_locale())?;
        let result = match call.name {
            // In any locale, these change only a letter of the other case.
            "tolower" if self.is_in_c_locale() || !byte.is_ascii_uppercase() => byte.to_ascii_lowercase(),
            "toupper" if self.is_in_c_locale() || !byte.is_ascii_lowercase() => byte.to_ascii_uppercase(),
            name => CLASSES.iter().find(|(class, _)| *class == name).map(|(_, holds)| holds(&byte).into())?,
        };
        self.integer_result(call, result.into())
    }

    /// The address of a cell that points to `table`. Entries that it lacks are left to the real one.
    fn locale_table(&mut self, call: &LibraryCall, table: Rc<[u8]>) -> Datum {
        let mut define = |is_table, size, content| {
            let identity = Identity::Locale { finder: call.function, is_table };
            let object = self.objects.define(Object { is_persistent: true, ..Object::new(identity, size, None) });
            self.statics.fixed[object] = Cells::of(Cell::stored(size, content));
            Datum::Address(Address::of(object))
        };
        let table = define(true, table.len() as u64, Content::Bytes { blob: table, start: 0 });
        define(false, self.types.target.pointer_size, Content::Scalar(table, TypeId::VOID_POINTER))
    }
}
