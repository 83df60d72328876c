//! C types, interned in one table that many threads can add to.
//!
//! The number of a [`TypeId`] or [`RecordId`] depends on timing, so neither is ordered: whoever exports or prints types
//! numbers them in order of first use.

use std::sync::{OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::fold::Scalar;
use crate::{DecimalFormat, FloatFormat, Layout, Name, Span, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RecordId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntKind {
    Bool,
    Char,
    SignedChar,
    UnsignedChar,
    Short,
    UnsignedShort,
    Int,
    UnsignedInt,
    Long,
    UnsignedLong,
    LongLong,
    UnsignedLongLong,
    Int128,
    UnsignedInt128,
    /// At most 128 bits.
    BitInt {
        bits: u8,
        signed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatKind {
    Float,
    Double,
    LongDouble,
    BFloat16,
    Float16,
    Float32,
    Float64,
    Float128,
    Float32x,
    Float64x,
    Decimal(DecimalFormat),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_atomic: bool,
    pub is_restrict: bool,
}

impl Qualifiers {
    pub const NONE: Qualifiers =
        Qualifiers { is_const: false, is_volatile: false, is_atomic: false, is_restrict: false };
    pub const CONST: Qualifiers = Qualifiers { is_const: true, ..Qualifiers::NONE };

    pub fn union(self, other: Qualifiers) -> Qualifiers {
        Qualifiers {
            is_const: self.is_const || other.is_const,
            is_volatile: self.is_volatile || other.is_volatile,
            is_atomic: self.is_atomic || other.is_atomic,
            is_restrict: self.is_restrict || other.is_restrict,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    pub result: TypeId,
    /// Already adjusted: none is an array or a function.
    pub parameters: Vec<TypeId>,
    pub is_variadic: bool,
    /// False for `int f()`, whose `parameters` are empty.
    pub has_prototype: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeKind {
    Void,
    Int(IntKind),
    Float(FloatKind),
    Complex(TypeId),
    Vector {
        element: TypeId,
        length: u64,
    },
    Pointer(TypeId),
    /// `length` is `None` if it is unknown or variable. The front end spells out the arithmetic on such arrays.
    Array {
        element: TypeId,
        length: Option<u64>,
    },
    Function(Signature),
    Record(RecordId),
    /// The compiler's own struct behind `__builtin_va_list`, on targets that have one.
    VaListState,

    // The rest is sugar, kept for readers. `Types::kind` sees through it.
    Typedef {
        name: Name,
        of: TypeId,
        align: Option<u64>,
        may_alias: bool,
    },
    Enum {
        tag: Option<Name>,
        underlying: TypeId,
    },
    Qualified(TypeId, Qualifiers),
}

/// A struct or union.
#[derive(Debug)]
pub struct Record {
    pub tag: Option<Name>,
    pub is_union: bool,
    /// Unset while the type is incomplete.
    pub definition: OnceLock<RecordDefinition>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordDefinition {
    /// In source order, with unnamed bit-fields and anonymous members.
    pub fields: Vec<Field>,
    pub layout: Layout,
    pub packing: Packing,
    /// The `#pragma pack` in force.
    pub pragma_pack: Option<u64>,
    pub span: Span,
}

/// The attributes that moved a record or a field away from its natural layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Packing {
    pub is_packed: bool,
    pub align: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: Option<Name>,
    pub ty: TypeId,
    pub bit_offset: u128,
    /// Set for a bit-field.
    pub bit_width: Option<u32>,
    pub packing: Packing,
}

impl Field {
    /// The offset of the byte that holds its first bit.
    pub fn offset(&self) -> u64 {
        (self.bit_offset / 8) as u64
    }

    /// How many bits of that byte come before it.
    pub fn first_bit(&self) -> u32 {
        (self.bit_offset % 8) as u32
    }
}

struct Entry {
    spelling: TypeKind,
    bare: TypeId,
    canonical: TypeId,
    /// Set when it is first asked for and the type is complete.
    layout: OnceLock<Layout>,
}

pub struct Types {
    pub target: Target,
    entries: boxcar::Vec<Entry>,
    ids: RwLock<FxHashMap<TypeKind, TypeId>>,
    records: boxcar::Vec<Record>,
}

macro_rules! predefined_types {
    ($($name:ident = $kind:expr,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Predefined { $($name),* }
        impl TypeId { $(pub const $name: TypeId = TypeId(Predefined::$name as u32);)* }
        const PREDEFINED: &[TypeKind] = &[$($kind),*];
    };
}

predefined_types! {
    VOID = TypeKind::Void,
    BOOL = TypeKind::Int(IntKind::Bool),
    CHAR = TypeKind::Int(IntKind::Char),
    SIGNED_CHAR = TypeKind::Int(IntKind::SignedChar),
    UNSIGNED_CHAR = TypeKind::Int(IntKind::UnsignedChar),
    SHORT = TypeKind::Int(IntKind::Short),
    UNSIGNED_SHORT = TypeKind::Int(IntKind::UnsignedShort),
    INT = TypeKind::Int(IntKind::Int),
    UNSIGNED_INT = TypeKind::Int(IntKind::UnsignedInt),
    LONG = TypeKind::Int(IntKind::Long),
    UNSIGNED_LONG = TypeKind::Int(IntKind::UnsignedLong),
    LONG_LONG = TypeKind::Int(IntKind::LongLong),
    UNSIGNED_LONG_LONG = TypeKind::Int(IntKind::UnsignedLongLong),
    INT128 = TypeKind::Int(IntKind::Int128),
    UNSIGNED_INT128 = TypeKind::Int(IntKind::UnsignedInt128),
    FLOAT = TypeKind::Float(FloatKind::Float),
    DOUBLE = TypeKind::Float(FloatKind::Double),
    LONG_DOUBLE = TypeKind::Float(FloatKind::LongDouble),
    VOID_POINTER = TypeKind::Pointer(TypeId::VOID),
    CHAR_POINTER = TypeKind::Pointer(TypeId::CHAR),
}

impl Types {
    pub fn new(target: Target) -> Types {
        let types = Types { target, entries: boxcar::Vec::new(), ids: RwLock::default(), records: boxcar::Vec::new() };
        for kind in PREDEFINED {
            types.intern(kind.clone());
        }
        types
    }

    pub fn intern(&self, spelling: TypeKind) -> TypeId {
        if let Some(&ty) = self.ids.read().unwrap_or_else(PoisonError::into_inner).get(&spelling) {
            return ty;
        }
        let bare = spelling.sugared().map(|inner| self.bare(inner));
        let canonical = bare.map(|bare| self.canonical(bare)).or_else(|| {
            let plain = spelling.map_parts(|part| self.canonical(part));
            (plain != spelling).then(|| self.intern(plain))
        });
        let mut ids = self.ids.write().unwrap_or_else(PoisonError::into_inner);
        *ids.entry(spelling.clone()).or_insert_with(|| {
            let id = TypeId(self.entries.count() as u32);
            self.entries.push(Entry {
                spelling,
                bare: bare.unwrap_or(id),
                canonical: canonical.unwrap_or(id),
                layout: OnceLock::new(),
            });
            id
        })
    }

    /// The spelling of every type. Interning them in this order gives another table the same ids.
    pub fn spellings(&self) -> impl Iterator<Item = &TypeKind> {
        self.entries.iter().map(|(_, entry)| &entry.spelling)
    }

    /// The type as it was written, which may be sugar.
    pub fn spelling(&self, ty: TypeId) -> &TypeKind {
        &self.entries[ty.0 as usize].spelling
    }

    /// The type without its outermost sugar.
    pub fn bare(&self, ty: TypeId) -> TypeId {
        self.entries[ty.0 as usize].bare
    }

    /// The type without sugar or qualifiers at any depth.
    pub fn canonical(&self, ty: TypeId) -> TypeId {
        self.entries[ty.0 as usize].canonical
    }

    /// What the type is; never sugar.
    pub fn kind(&self, ty: TypeId) -> &TypeKind {
        self.spelling(self.bare(ty))
    }

    /// The qualifiers of an object of this type. An array has those of its elements.
    pub fn qualifiers(&self, ty: TypeId) -> Qualifiers {
        match *self.spelling(ty) {
            TypeKind::Qualified(inner, qualifiers) => qualifiers.union(self.qualifiers(inner)),
            TypeKind::Typedef { of: inner, .. } | TypeKind::Array { element: inner, .. } => self.qualifiers(inner),
            _ => Qualifiers::NONE,
        }
    }

    pub fn qualified(&self, ty: TypeId, qualifiers: Qualifiers) -> TypeId {
        match *self.spelling(ty) {
            _ if qualifiers == Qualifiers::NONE => ty,
            TypeKind::Qualified(inner, present) => self.intern(TypeKind::Qualified(inner, present.union(qualifiers))),
            _ => self.intern(TypeKind::Qualified(ty, qualifiers)),
        }
    }

    /// The type without its own qualifiers, under its typedef name if that does not bring them back.
    pub fn unqualified(&self, ty: TypeId) -> TypeId {
        if self.qualifiers(ty) == Qualifiers::NONE {
            return ty;
        }
        match *self.spelling(ty) {
            TypeKind::Qualified(inner, _) | TypeKind::Typedef { of: inner, .. } => self.unqualified(inner),
            TypeKind::Array { element, length } => self.array_of(self.unqualified(element), length),
            _ => ty,
        }
    }

    pub fn pointer_to(&self, ty: TypeId) -> TypeId {
        self.intern(TypeKind::Pointer(ty))
    }

    pub fn array_of(&self, element: TypeId, length: Option<u64>) -> TypeId {
        self.intern(TypeKind::Array { element, length })
    }

    /// Declares a new, incomplete struct or union.
    pub fn declare_record(&self, tag: Option<Name>, is_union: bool) -> RecordId {
        RecordId(self.records.push(Record { tag, is_union, definition: OnceLock::new() }) as u32)
    }

    /// Every record, in the order of their declaration.
    pub fn records(&self) -> impl Iterator<Item = RecordId> + use<> {
        (0..self.records.count() as u32).map(RecordId)
    }

    pub fn record(&self, record: RecordId) -> &Record {
        &self.records[record.0 as usize]
    }

    /// The fields of a struct or union; none for an incomplete one or any other type.
    pub fn fields(&self, ty: TypeId) -> &[Field] {
        match *self.kind(ty) {
            TypeKind::Record(record) => self.record(record).definition.get().map_or(&[], |it| &it.fields),
            _ => &[],
        }
    }

    pub fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        match *self.kind(ty) {
            TypeKind::Pointer(pointee) => Some(pointee),
            _ => None,
        }
    }

    pub fn signature(&self, ty: TypeId) -> Option<&Signature> {
        match self.kind(ty) {
            TypeKind::Function(signature) => Some(signature),
            _ => None,
        }
    }

    pub fn is_void(&self, ty: TypeId) -> bool {
        self.bare(ty) == TypeId::VOID
    }

    pub fn is_integer(&self, ty: TypeId) -> bool {
        matches!(self.kind(ty), TypeKind::Int(_))
    }

    pub fn is_pointer(&self, ty: TypeId) -> bool {
        matches!(self.kind(ty), TypeKind::Pointer(_))
    }

    pub fn is_aggregate(&self, ty: TypeId) -> bool {
        matches!(self.kind(ty), TypeKind::Record(_) | TypeKind::Array { .. } | TypeKind::VaListState)
    }

    /// The canonical type after the integer promotions.
    pub fn promoted(&self, ty: TypeId) -> TypeId {
        use IntKind::{Bool, Char, Short, SignedChar, UnsignedChar, UnsignedShort};
        match self.kind(ty) {
            TypeKind::Int(Bool | Char | SignedChar | UnsignedChar | Short | UnsignedShort) => TypeId::INT,
            _ => self.canonical(ty),
        }
    }

    /// Whether converting between the two changes no bit: they are one type, or integers or pointers of one width.
    pub fn have_same_bits(&self, left: TypeId, right: TypeId) -> bool {
        let width = |ty| self.scalar(ty).filter(|scalar| !scalar.is_float()).map(Scalar::bits);
        left == right
            || self.canonical(left) == self.canonical(right)
            || width(left).is_some_and(|it| width(right) == Some(it))
    }

    /// Whether both are decimal floating types, and the second is the wider.
    pub fn widens_decimal(&self, from: TypeId, to: TypeId) -> bool {
        let width = |ty| match *self.kind(ty) {
            TypeKind::Float(FloatKind::Decimal(format)) => Some(format as u32),
            _ => None,
        };
        width(from).is_some_and(|from| Some(from) < width(to))
    }

    pub fn size_type(&self) -> TypeId {
        if self.target.pointer_size == 4 { TypeId::UNSIGNED_INT } else { TypeId::UNSIGNED_LONG }
    }

    pub fn difference_type(&self) -> TypeId {
        if self.target.pointer_size == 4 { TypeId::INT } else { TypeId::LONG }
    }

    /// How the constant folder sees an integer, real floating or pointer type.
    pub fn scalar(&self, ty: TypeId) -> Option<Scalar> {
        let target = &self.target;
        let int = |bytes: u64, signed| Scalar::Int { bits: bytes as u8 * 8, signed };
        Some(match *self.kind(ty) {
            TypeKind::Pointer(_) => int(target.pointer_size, false),
            TypeKind::Int(kind) => match kind {
                IntKind::Bool => Scalar::Bool,
                IntKind::Char => int(1, target.char_is_signed),
                IntKind::SignedChar | IntKind::UnsignedChar => int(1, kind == IntKind::SignedChar),
                IntKind::Short | IntKind::UnsignedShort => int(2, kind == IntKind::Short),
                IntKind::Int | IntKind::UnsignedInt => int(4, kind == IntKind::Int),
                IntKind::Long | IntKind::UnsignedLong => int(target.long_size, kind == IntKind::Long),
                IntKind::LongLong | IntKind::UnsignedLongLong => int(8, kind == IntKind::LongLong),
                IntKind::Int128 | IntKind::UnsignedInt128 => int(16, kind == IntKind::Int128),
                IntKind::BitInt { bits, signed } => Scalar::Int { bits, signed },
            },
            TypeKind::Float(kind) => Scalar::Float(match kind {
                FloatKind::Float16 => FloatFormat::Half,
                FloatKind::BFloat16 => FloatFormat::BFloat,
                FloatKind::Float | FloatKind::Float32 => FloatFormat::Single,
                FloatKind::Double | FloatKind::Float64 | FloatKind::Float32x => FloatFormat::Double,
                FloatKind::LongDouble | FloatKind::Float64x => target.long_double_format,
                FloatKind::Float128 => FloatFormat::Quad,
                FloatKind::Decimal(format) => FloatFormat::Decimal(format),
            }),
            _ => return None,
        })
    }

    /// `None` for an incomplete type. `void` and functions take one byte, as in GNU C.
    pub fn layout(&self, ty: TypeId) -> Option<Layout> {
        let known = &self.entries[ty.0 as usize].layout;
        known.get().copied().or_else(|| self.compute_layout(ty).inspect(|&layout| _ = known.set(layout)))
    }

    fn compute_layout(&self, ty: TypeId) -> Option<Layout> {
        let target = &self.target;
        Some(match *self.spelling(ty) {
            TypeKind::Void | TypeKind::Function(_) => Layout::natural(1),
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_) => self.scalar_layout(ty)?,
            TypeKind::Complex(part) => self.layout(part).map(|part| Layout { size: part.size * 2, ..part })?,
            TypeKind::Vector { element, length } => Layout::natural(self.size(element)?.checked_mul(length)?),
            TypeKind::Array { element, length } => {
                let element = self.layout(element)?;
                Layout { size: element.size.checked_mul(length?)?, ..element }
            }
            TypeKind::Record(record) => self.record(record).definition.get()?.layout,
            TypeKind::VaListState => target.va_list_state,
            TypeKind::Typedef { of, align, .. } => {
                self.layout(of).map(|layout| Layout { align: align.unwrap_or(layout.align), ..layout })?
            }
            TypeKind::Enum { underlying, .. } => self.layout(underlying)?,
            TypeKind::Qualified(inner, qualifiers) => match self.layout(inner)? {
                Layout { size: size @ (2 | 4 | 8 | 16), align } if qualifiers.is_atomic => {
                    Layout { size, align: align.max(size) }
                }
                layout => layout,
            },
        })
    }

    pub fn size(&self, ty: TypeId) -> Option<u64> {
        self.layout(ty).map(|layout| layout.size)
    }

    fn scalar_layout(&self, ty: TypeId) -> Option<Layout> {
        let size = u64::from(self.scalar(ty)?.bits()).div_ceil(8).next_power_of_two();
        Some(match self.kind(ty) {
            TypeKind::Float(FloatKind::LongDouble | FloatKind::Float64x) => self.target.long_double,
            TypeKind::Float(FloatKind::Decimal(_)) => Layout::natural(size),
            TypeKind::Int(IntKind::BitInt { .. }) => Layout { size, align: size.min(self.target.eight_byte_align) },
            _ if size == 8 => Layout { size, align: self.target.eight_byte_align },
            _ => Layout::natural(size),
        })
    }
}

impl TypeKind {
    /// The type under this sugar.
    pub fn sugared(&self) -> Option<TypeId> {
        match *self {
            TypeKind::Typedef { of: inner, .. }
            | TypeKind::Enum { underlying: inner, .. }
            | TypeKind::Qualified(inner, _) => Some(inner),
            _ => None,
        }
    }

    /// The same kind, built from other types. A record's fields are not its parts.
    pub fn map_parts(&self, mut map: impl FnMut(TypeId) -> TypeId) -> TypeKind {
        let mut kind = self.clone();
        match &mut kind {
            TypeKind::Void | TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Record(_) | TypeKind::VaListState => {}
            TypeKind::Complex(part)
            | TypeKind::Vector { element: part, .. }
            | TypeKind::Pointer(part)
            | TypeKind::Array { element: part, .. }
            | TypeKind::Typedef { of: part, .. }
            | TypeKind::Enum { underlying: part, .. }
            | TypeKind::Qualified(part, _) => *part = map(*part),
            TypeKind::Function(signature) => {
                for part in std::iter::once(&mut signature.result).chain(&mut signature.parameters) {
                    *part = map(*part);
                }
            }
        }
        kind
    }
}
