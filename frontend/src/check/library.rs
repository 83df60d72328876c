//! The types of the functions that compilers know: with `__builtin_` in front, or called without a declaration.

use pefacts_ir::{Qualifiers, Signature, TypeId, TypeKind};

use super::Checker;
use crate::lex::literal;

/// Each entry is a signature and the names that have it. A signature is the result's letter and then the parameters':
///
/// `v`oid, `i`nt, `u`nsigned, `l`ong, `L` unsigned long, `q` long long, `Q` unsigned long long, `h` unsigned short,
/// `W` `uint64_t`, `j` `intmax_t`, `z` `size_t`, `p`ointer, `P` pointer to const, `s`tring, `S` const string,
/// `a` `va_list`, `I` pointer to int, and `.` for more arguments. A result of `!` means that it never returns.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str)] = &[
    ("!", "abort trap"), ("!i", "exit _exit _Exit"), ("v", "debugtrap cpu_init"),
    ("pz", "malloc"), ("pzz", "calloc aligned_alloc"), ("ppz", "realloc"), ("vp", "free"),
    ("ppPz", "memcpy memmove mempcpy"), ("ppiz", "memset"), ("iPPz", "memcmp bcmp"), ("pPiz", "memchr"),
    ("vpz", "bzero"), ("vPpz", "bcopy"), ("vpp", "__clear_cache"),
    ("zS", "strlen"), ("zSz", "strnlen"), ("zSS", "strspn strcspn"), ("iSS", "strcmp strcasecmp"),
    ("iSSz", "strncmp strncasecmp"), ("ssS", "strcpy strcat stpcpy"), ("ssSz", "strncpy strncat stpncpy"),
    ("sSi", "strchr strrchr index rindex"), ("sSS", "strstr strpbrk"), ("sS", "strdup"), ("sSz", "strndup"),
    ("iS.", "printf scanf"), ("ipS.", "fprintf fscanf"), ("isS.", "sprintf"), ("iszS.", "snprintf"), ("iSS.", "sscanf"),
    ("iSa", "vprintf"), ("ipSa", "vfprintf"), ("isSa", "vsprintf"), ("iszSa", "vsnprintf"),
    ("iS", "puts"), ("iSp", "fputs"), ("iip", "fputc putc"), ("zPzzp", "fwrite"),
    ("ii", "abs putchar ffs clrsb toupper tolower isalnum isalpha iscntrl isdigit isgraph islower isprint ispunct"),
    ("ii", "isspace isupper isxdigit isascii isblank toascii"),
    ("ll", "labs"), ("qq", "llabs"), ("jj", "imaxabs"), ("il", "ffsl clrsbl"), ("iq", "ffsll clrsbll"),
    ("iu", "clz ctz popcount parity"), ("iL", "clzl ctzl popcountl parityl"), ("iQ", "clzll ctzll popcountll parityll"),
    ("hh", "bswap16"), ("uu", "bswap32"), ("WW", "bswap64"),
    ("ppPzz", "__memcpy_chk __memmove_chk __mempcpy_chk"), ("ppizz", "__memset_chk"),
    ("ssSz", "__strcpy_chk __strcat_chk __stpcpy_chk"), ("ssSzz", "__strncpy_chk __strncat_chk __stpncpy_chk"),
    ("isizS.", "__sprintf_chk"), ("iszizS.", "__snprintf_chk"), ("isizSa", "__vsprintf_chk"), ("iszizSa", "__vsnprintf_chk"),
];

/// As above, for names that take a suffix such as `f` or `l`: `F` is the floating type that it selects, `G` a pointer
/// to that, and `C` its complex type.
#[rustfmt::skip]
const MATH: &[(&str, &str)] = &[
    ("FF", "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs floor lgamma log"),
    ("FF", "log10 log1p log2 logb nearbyint rint round roundeven sin sinh sqrt tan tanh tgamma trunc"),
    ("FFF", "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"), ("FFFF", "fma"),
    ("FFi", "ldexp scalbn powi"), ("FFl", "scalbln"), ("FFI", "frexp"), ("FFG", "modf"), ("FFFI", "remquo"),
    ("vFGG", "sincos"), ("iF", "ilogb finite"), ("lF", "lrint lround"), ("qF", "llrint llround"), ("FS", "nan nans"),
    ("FC", "cabs carg creal cimag"), ("CCC", "cpow"),
    ("CC", "conj cproj csqrt cexp clog csin ccos ctan casin cacos catan csinh ccosh ctanh casinh cacosh catanh"),
];

fn signature_in(table: &[(&'static str, &str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(_, names)| names.split(' ').any(|other| other == name)).map(|&(signature, _)| signature)
}

impl Checker<'_> {
    /// The floating type that a math function's name selects, if that is `stem` and a suffix.
    pub(super) fn suffix_type(&self, name: &str, stem: &str) -> Option<TypeId> {
        Some(self.types.intern(TypeKind::Float(literal::float_kind(
            name.strip_prefix(stem).filter(|it| !["d", "w", "df", "dd", "dl"].contains(it))?,
        )?)))
    }

    /// The function's type, and whether it never returns.
    pub(super) fn library_signature(&mut self, name: &str) -> Option<(TypeId, bool)> {
        let mut stems = (1..=name.len()).rev().filter_map(|length| name.get(..length));
        let (letters, float) = match signature_in(FUNCTIONS, name) {
            Some(letters) => (letters, TypeId::DOUBLE),
            None => stems.find_map(|stem| {
                self.suffix_type(name, stem).and_then(|float| Some((signature_in(MATH, stem)?, float)))
            })?,
        };
        let mut types: Vec<TypeId> =
            letters.trim_end_matches('.').chars().map(|letter| self.lettered_type(letter, float)).collect();
        let signature = Signature {
            result: types.remove(0),
            parameters: types,
            is_variadic: letters.ends_with('.'),
            has_prototype: true,
        };
        Some((self.types.intern(TypeKind::Function(signature)), letters.starts_with('!')))
    }

    fn lettered_type(&mut self, letter: char, float: TypeId) -> TypeId {
        match letter {
            'i' => TypeId::INT,
            'u' => TypeId::UNSIGNED_INT,
            'l' => TypeId::LONG,
            'L' => TypeId::UNSIGNED_LONG,
            'q' => TypeId::LONG_LONG,
            'Q' => TypeId::UNSIGNED_LONG_LONG,
            'h' => TypeId::UNSIGNED_SHORT,
            'W' | 'j' => self.integer_of_size(8, letter == 'j'),
            'z' => self.types.size_type(),
            'p' => TypeId::VOID_POINTER,
            'P' => self.pointer_to(self.types.qualified(TypeId::VOID, Qualifiers::CONST)),
            's' => TypeId::CHAR_POINTER,
            'S' => self.pointer_to(self.types.qualified(TypeId::CHAR, Qualifiers::CONST)),
            'a' => self.decayed(self.va_list_type()),
            'I' => self.pointer_to(TypeId::INT),
            'F' => float,
            'G' => self.pointer_to(float),
            'C' => self.types.intern(TypeKind::Complex(float)),
            _ => TypeId::VOID,
        }
    }
}
