//! What the compiler and its flags decide, read from the macros that it predefines.

use pefacts_ir::{Diagnostic, FloatFormat, Layout, Target, TypeId};

use crate::input::Job;
use crate::lex::stream::Stream;

/// How the names start of the encodings that keep ASCII as it is, in lowercase and without dashes.
const ASCII_FAMILIES: &[&str] = &[
    "utf8",
    "ascii",
    "usascii",
    "iso8859",
    "latin",
    "cp125",
    "windows125",
    "cp437",
    "cp850",
    "cp866",
    "cp932",
    "cp936",
    "cp949",
    "cp950",
    "koi8r",
    "koi8u",
    "gbk",
    "gb2312",
    "gb18030",
    "big5",
    "euc",
    "sjis",
    "shiftjis",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum VaList {
    /// An array of one struct, as on x86-64.
    Array,
    Struct,
    Pointer,
}

/// The [`Target`], and the choices that no longer matter once a unit is lowered.
#[derive(Clone)]
pub(crate) struct Platform {
    pub target: Target,
    pub wide_character: TypeId,
    pub va_list: VaList,
    pub short_enums: bool,
    pub unsigned_bit_fields: bool,
    pub unnamed_bit_fields_align: bool,
    pub pack_all: bool,
    /// `-fpack-struct=N`.
    pub default_pack: Option<u64>,
    /// `-fms-extensions`: a struct's name alone declares an anonymous member.
    pub named_anonymous_members: bool,
    pub gnu89_inline: bool,
    pub single_precision_constants: bool,
    /// `-fexec-charset` names another encoding than UTF-8.
    pub recodes_text: bool,
    /// C leaves the order open, but programs come to depend on their compiler's.
    pub arguments_right_to_left: bool,
}

impl Platform {
    pub fn new(stream: &Stream, job: &Job) -> Result<Platform, Diagnostic> {
        let defined = |name| stream.predefined(name).is_some();
        let number = |name| stream.predefined(name).and_then(|text| text.parse::<u64>().ok());
        let unsupported = |what: &str| Diagnostic::error(format!("`{}` compiles for {what}", job.compiler.join(" ")));
        let (Some(pointer_size @ (4 | 8)), Some(long_size), Some(4)) =
            (number("__SIZEOF_POINTER__"), number("__SIZEOF_LONG__"), number("__SIZEOF_INT__"))
        else {
            return Err(unsupported("a target without 32-bit `int` and 32- or 64-bit pointers, or does not say"));
        };
        if stream.predefined("__BYTE_ORDER__") == Some("__ORDER_BIG_ENDIAN__") {
            return Err(unsupported("a big-endian target, which is not supported"));
        }
        if defined("_WIN32") || job.all_flags().any(|flag| flag == "-mms-bitfields") {
            return Err(unsupported("Microsoft's struct layout, which is not supported"));
        }
        let is_x86 = defined("__x86_64__") || defined("__i386__");
        let is_arm = (defined("__aarch64__") || defined("__arm__")) && !defined("__APPLE__");
        let is_clang = defined("__clang__");
        let eight_byte_align =
            if defined("__i386__") && !job.all_flags().any(|flag| flag == "-malign-double") { 4 } else { 8 };
        let long_double_size = number("__SIZEOF_LONG_DOUBLE__").unwrap_or(8);
        let long_double_align = match long_double_size {
            12 => 4,
            8 => eight_byte_align,
            size => size,
        };
        let (va_list, state_size) = match () {
            () if defined("__x86_64__") => (VaList::Array, 8 + 2 * pointer_size),
            () if is_arm => (VaList::Struct, if pointer_size == 8 { 32 } else { 4 }),
            () => (VaList::Pointer, pointer_size),
        };
        let target = Target {
            pointer_size,
            long_size,
            eight_byte_align,
            long_double: Layout { size: long_double_size, align: long_double_align },
            long_double_format: match number("__LDBL_MANT_DIG__") {
                Some(64) => FloatFormat::X87,
                Some(113) => FloatFormat::Quad,
                Some(106) => return Err(unsupported("a double-double `long double`, which is not supported")),
                _ => FloatFormat::Double,
            },
            va_list_state: Layout { size: state_size, align: pointer_size },
            biggest_align: number("__BIGGEST_ALIGNMENT__").unwrap_or(16).min(16),
            char_is_signed: !defined("__CHAR_UNSIGNED__"),
            signed_overflow_wraps: job.feature("wrapv").unwrap_or(job.feature("strict-overflow") == Some(false)),
            has_excess_precision: matches!(number("__FLT_EVAL_METHOD__"), Some(1 | 2)),
            is_clang,
        };
        let packs = job.feature("pack-struct") == Some(true);
        let pack_limit =
            job.all_flags().rev().find_map(|flag| flag.strip_prefix("-fpack-struct=")?.parse::<u64>().ok());
        let charset = |flag_name| {
            let name = job.all_flags().rev().find_map(|flag| flag.strip_prefix(flag_name))?;
            Some(name.replace(['-', '_'], "").to_ascii_lowercase())
        };
        let (narrow, wide) = (charset("-fexec-charset="), charset("-fwide-exec-charset="));
        let extends_ascii =
            |name: &str| ASCII_FAMILIES.iter().any(|it| name.starts_with(it)) && !name.contains("greek");
        if narrow.as_ref().is_some_and(|name| !extends_ascii(name)) {
            return Err(unsupported("an `-fexec-charset` that is not known to extend ASCII"));
        }
        let wide_bits = 8 * number("__SIZEOF_WCHAR_T__").unwrap_or(4);
        if wide.is_some_and(|name| name != format!("utf{wide_bits}le")) {
            return Err(unsupported("a `-fwide-exec-charset` other than the default, which is not supported"));
        }
        Ok(Platform {
            target,
            wide_character: match stream.predefined("__WCHAR_TYPE__").unwrap_or("int") {
                "unsigned int" => TypeId::UNSIGNED_INT,
                "long int" => TypeId::LONG,
                name if name.contains("short") => TypeId::UNSIGNED_SHORT,
                _ => TypeId::INT,
            },
            va_list,
            short_enums: job.feature("short-enums").unwrap_or(number("__ARM_SIZEOF_MINIMAL_ENUM") == Some(1)),
            unsigned_bit_fields: !is_clang && job.feature("unsigned-bitfields") == Some(true),
            unnamed_bit_fields_align: is_arm,
            pack_all: packs && !is_clang,
            default_pack: pack_limit.filter(|it| it.is_power_of_two()).or((packs && is_clang).then_some(1)),
            named_anonymous_members: job.feature("ms-extensions").or(job.feature("plan9-extensions")) == Some(true),
            gnu89_inline: defined("__GNUC_GNU_INLINE__"),
            single_precision_constants: !is_clang && job.feature("single-precision-constant") == Some(true),
            recodes_text: narrow.is_some_and(|name| name != "utf8"),
            arguments_right_to_left: is_x86 && !is_clang,
        })
    }
}
