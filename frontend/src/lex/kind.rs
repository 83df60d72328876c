//! The kinds of token, and the spellings of the keywords.

/// What a token is. All spellings of one keyword or bracket share a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Kind {
    Identifier, Number, Character, String,
    /// A whole preprocessor line, with its continuations.
    Directive,
    /// A byte that starts no token, or a quote that nothing closes.
    Stray,
    /// Stands after the last token of a unit.
    End,

    LeftParen, RightParen, LeftBracket, RightBracket, LeftBrace, RightBrace,
    Semicolon, Comma, Colon, Question, Ellipsis, Dot, Arrow, Hash, HashHash,
    Plus, Minus, Star, Slash, Percent, Ampersand, Bar, Caret, Tilde, Bang, PlusPlus, MinusMinus,
    ShiftLeft, ShiftRight, Less, Greater, LessEqual, GreaterEqual, EqualEqual, NotEqual, AndAnd, BarBar,
    Assign, PlusAssign, MinusAssign, StarAssign, SlashAssign, PercentAssign,
    AmpersandAssign, BarAssign, CaretAssign, ShiftLeftAssign, ShiftRightAssign,

    // The scanner calls every word an identifier: which words are keywords depends on the dialect.
    Break, Case, Continue, Default, Do, Else, For, Goto, If, Return, Switch, While,
    Typedef, Extern, Static, Auto, Register, ThreadLocal, Constexpr, Inline, Noreturn,
    Const, Volatile, Restrict, Atomic, Nullability,
    Void, Bool, Char, Short, Int, Long, Signed, Unsigned, Int128, BitInt, Complex, AutoType,
    Float, Double, Float16, BFloat16, Float32, Float64, Float32x, Float64x, Float80, Float128,
    Decimal32, Decimal64, Decimal128,
    Struct, Union, Enum, Typeof, TypeofUnqual,
    Sizeof, Alignof, GnuAlignof, Alignas, Generic, StaticAssert,
    Asm, Attribute, Extension, Label, Real, Imag,
}

impl Kind {
    pub fn is_word(self) -> bool {
        self == Kind::Identifier || self as u8 >= Kind::Break as u8
    }

    pub fn opens(self) -> bool {
        matches!(self, Kind::LeftParen | Kind::LeftBracket | Kind::LeftBrace)
    }

    pub fn closes(self) -> bool {
        matches!(self, Kind::RightParen | Kind::RightBracket | Kind::RightBrace)
    }

    /// A keyword that starts or continues a statement.
    pub(crate) fn is_control(self) -> bool {
        (Kind::Break as u8..=Kind::While as u8).contains(&(self as u8))
    }

    /// A storage class or function specifier.
    pub(crate) fn is_storage(self) -> bool {
        (Kind::Typedef as u8..=Kind::Noreturn as u8).contains(&(self as u8))
    }

    pub(crate) fn is_qualifier(self) -> bool {
        (Kind::Const as u8..=Kind::Nullability as u8).contains(&(self as u8))
    }

    /// A keyword that is, or starts, a type specifier.
    pub(crate) fn is_type(self) -> bool {
        (Kind::Void as u8..=Kind::TypeofUnqual as u8).contains(&(self as u8))
    }

    pub(crate) fn is_tag(self) -> bool {
        matches!(self, Kind::Struct | Kind::Union | Kind::Enum)
    }
}

/// The version of C that a unit is written in, as far as it changes what words and declarations mean.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dialect {
    pub c99: bool,
    pub c23: bool,
    pub gnu: bool,
}

#[rustfmt::skip]
const ALWAYS: &[(&str, Kind)] = &[
    ("break", Kind::Break), ("case", Kind::Case), ("continue", Kind::Continue), ("default", Kind::Default),
    ("do", Kind::Do), ("else", Kind::Else), ("for", Kind::For), ("goto", Kind::Goto), ("if", Kind::If),
    ("return", Kind::Return), ("switch", Kind::Switch), ("while", Kind::While),
    ("typedef", Kind::Typedef), ("extern", Kind::Extern), ("static", Kind::Static), ("auto", Kind::Auto),
    ("register", Kind::Register), ("_Thread_local", Kind::ThreadLocal), ("__thread", Kind::ThreadLocal),
    ("__inline", Kind::Inline), ("__inline__", Kind::Inline), ("_Noreturn", Kind::Noreturn),
    ("const", Kind::Const), ("__const", Kind::Const), ("__const__", Kind::Const),
    ("volatile", Kind::Volatile), ("__volatile", Kind::Volatile), ("__volatile__", Kind::Volatile),
    ("__restrict", Kind::Restrict), ("__restrict__", Kind::Restrict), ("_Atomic", Kind::Atomic),
    ("_Nonnull", Kind::Nullability), ("_Nullable", Kind::Nullability), ("_Null_unspecified", Kind::Nullability),
    ("void", Kind::Void), ("_Bool", Kind::Bool), ("char", Kind::Char), ("short", Kind::Short), ("int", Kind::Int),
    ("long", Kind::Long), ("unsigned", Kind::Unsigned),
    ("signed", Kind::Signed), ("__signed", Kind::Signed), ("__signed__", Kind::Signed),
    ("__int128", Kind::Int128), ("__int128__", Kind::Int128), ("_BitInt", Kind::BitInt), ("_ExtInt", Kind::BitInt),
    ("_Complex", Kind::Complex), ("__complex", Kind::Complex), ("__complex__", Kind::Complex),
    ("__auto_type", Kind::AutoType), ("float", Kind::Float), ("double", Kind::Double),
    ("_Float16", Kind::Float16), ("__fp16", Kind::Float16), ("__bf16", Kind::BFloat16),
    ("_Float32", Kind::Float32), ("_Float64", Kind::Float64), ("_Float32x", Kind::Float32x),
    ("_Float64x", Kind::Float64x), ("__float80", Kind::Float80),
    ("_Float128", Kind::Float128), ("__float128", Kind::Float128),
    ("_Decimal32", Kind::Decimal32), ("_Decimal64", Kind::Decimal64), ("_Decimal128", Kind::Decimal128),
    ("struct", Kind::Struct), ("union", Kind::Union), ("enum", Kind::Enum),
    ("__typeof", Kind::Typeof), ("__typeof__", Kind::Typeof),
    ("__typeof_unqual", Kind::TypeofUnqual), ("__typeof_unqual__", Kind::TypeofUnqual),
    ("sizeof", Kind::Sizeof), ("_Alignof", Kind::Alignof), ("__alignof", Kind::GnuAlignof),
    ("__alignof__", Kind::GnuAlignof), ("_Alignas", Kind::Alignas), ("_Generic", Kind::Generic),
    ("_Static_assert", Kind::StaticAssert), ("__asm", Kind::Asm), ("__asm__", Kind::Asm),
    ("__attribute", Kind::Attribute), ("__attribute__", Kind::Attribute), ("__extension__", Kind::Extension),
    ("__label__", Kind::Label), ("__real", Kind::Real), ("__real__", Kind::Real),
    ("__imag", Kind::Imag), ("__imag__", Kind::Imag),
];

impl Dialect {
    /// The keywords of this dialect. C23's `bool`, `true`, `false` and `nullptr` are not among them: compilers
    /// adopted them at different times, so they are names with a meaning that any declaration overrides.
    pub fn keywords(self) -> impl Iterator<Item = (&'static str, Kind)> {
        let optional = [
            ("inline", Kind::Inline, self.c99 || self.gnu),
            ("restrict", Kind::Restrict, self.c99),
            ("asm", Kind::Asm, self.gnu),
            ("typeof", Kind::Typeof, self.gnu || self.c23),
            ("typeof_unqual", Kind::TypeofUnqual, self.c23),
            ("alignas", Kind::Alignas, self.c23),
            ("alignof", Kind::Alignof, self.c23),
            ("constexpr", Kind::Constexpr, self.c23),
            ("static_assert", Kind::StaticAssert, self.c23),
            ("thread_local", Kind::ThreadLocal, self.c23),
        ];
        let enabled = optional.into_iter().filter_map(|(word, kind, enabled)| enabled.then_some((word, kind)));
        ALWAYS.iter().copied().chain(enabled)
    }
}
