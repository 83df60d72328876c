//! What the C compiler and its flags decide. Nothing here comes from the machine that pefacts runs on.

use serde::{Deserialize, Serialize};

/// Size and alignment in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

impl Layout {
    pub const fn natural(size: u64) -> Layout {
        Layout { size, align: size }
    }
}

/// The encoding of a floating type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatFormat {
    Half,
    BFloat,
    Single,
    Double,
    X87,
    Quad,
    Decimal(DecimalFormat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DecimalFormat {
    Bits32 = 32,
    Bits64 = 64,
    Bits128 = 128,
}

impl DecimalFormat {
    /// What ends a constant of this type.
    pub fn suffix(self) -> &'static str {
        match self {
            DecimalFormat::Bits32 => "DF",
            DecimalFormat::Bits64 => "DD",
            DecimalFormat::Bits128 => "DL",
        }
    }
}

/// A little-endian target with 8-bit bytes, 16-bit `short` and 32-bit `int`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub pointer_size: u64,
    pub long_size: u64,
    /// The alignment of `long long` and `double` as members.
    pub eight_byte_align: u64,
    pub long_double: Layout,
    pub long_double_format: FloatFormat,
    /// The layout of [`crate::TypeKind::VaListState`].
    pub va_list_state: Layout,
    pub biggest_align: u64,
    pub char_is_signed: bool,
    /// `-fwrapv`.
    pub signed_overflow_wraps: bool,
    /// `FLT_EVAL_METHOD` is not 0, so the result of float arithmetic depends on register allocation.
    pub has_excess_precision: bool,
    pub is_clang: bool,
}

impl Target {
    pub const X86_64_LINUX: Target = Target {
        pointer_size: 8,
        long_size: 8,
        eight_byte_align: 8,
        long_double: Layout::natural(16),
        long_double_format: FloatFormat::X87,
        va_list_state: Layout { size: 24, align: 8 },
        biggest_align: 16,
        char_is_signed: true,
        signed_overflow_wraps: false,
        has_excess_precision: false,
        is_clang: false,
    };
}
