//! GNU and standard attributes, `_Alignas` and assembler names.

use pefacts_ir::{DecimalFormat, FloatKind, Name, Packing, TypeId, TypeKind};

use super::{Checked, Checker, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::syntax::Grammar;

#[derive(Clone, Default)]
pub(super) struct Attributes {
    pub packing: Packing,
    pub vector_size: Option<u64>,
    /// Clang's `ext_vector_type`.
    pub vector_length: Option<u64>,
    /// The token that names a machine mode.
    pub mode: Option<u32>,
    pub may_alias: bool,
    pub is_transparent_union: bool,
    /// The token that names the function.
    pub cleanup: Option<u32>,
    pub constructor: Option<u16>,
    pub destructor: Option<u16>,
    pub is_weak: bool,
    /// `alias` names a symbol that need not exist.
    pub is_weak_reference: bool,
    pub is_overloadable: bool,
    pub alias: Option<Name>,
    /// The function that `ifunc` names.
    pub resolver: Option<Name>,
    pub assembly_name: Option<Name>,
    pub never_returns: bool,
    pub returns_twice: bool,
    pub is_gnu_inline: bool,
    pub is_retained: bool,
    /// Those that the printed program needs too.
    pub kept: Vec<Run>,
}

#[rustfmt::skip]
const KEPT: &[&[u8]] = &[
    b"always_inline", b"cold", b"const", b"flatten", b"hot", b"naked", b"no_instrument_function", b"no_sanitize",
    b"no_sanitize_address", b"no_stack_protector", b"noclone", b"noinline", b"noipa", b"optimize", b"pure", b"retain",
    b"section", b"target", b"target_clones", b"tls_model", b"used", b"visibility",
];

/// They change layout, calls or linking in a way that the IR cannot express.
const UNSUPPORTED: &[&[u8]] = &[b"scalar_storage_order", b"ms_struct", b"ms_abi", b"hardbool", b"address_space"];
const UNSUPPORTED_ON_32_BITS: &[&[u8]] = &[b"regparm", b"stdcall", b"fastcall", b"thiscall"];

/// GCC's limit.
const MAX_ALIGN: u64 = 1 << 28;

fn without_underscores(word: &[u8]) -> &[u8] {
    word.strip_prefix(b"__").and_then(|word| word.strip_suffix(b"__")).unwrap_or(word)
}

impl Checker<'_> {
    /// Adds the attributes that stand at `position` to `found`, and returns the position after them.
    pub(super) fn read_attributes(&mut self, mut position: u32, found: &mut Attributes) -> Checked<u32> {
        while let Some(end) = self.attribute_end(position) {
            let inside = Run::new(position + 2, end - 1);
            match self.stream.kind(position) {
                Kind::Attribute => self.attribute_list(self.parenthesized(inside.start)?, found)?,
                Kind::LeftBracket => self.attribute_list(self.stream.inside(position + 1), found)?,
                Kind::Asm => found.assembly_name = Some(self.string_argument(inside)?),
                Kind::Alignas if self.starts_specifiers(inside.start) => {
                    let ty = self.type_name(inside)?;
                    found.packing.align = found.packing.align.max(Some(self.align_of(ty, inside)?));
                }
                Kind::Alignas => found.packing.align = found.packing.align.max(self.alignment(inside)?),
                _ => {}
            }
            position = end;
        }
        Ok(position)
    }

    fn attribute_list(&mut self, list: Run, found: &mut Attributes) -> Checked<()> {
        let stream = self.stream;
        for mut run in stream.separated(list, Kind::Comma).filter(|run| !run.is_empty()) {
            if stream.kind(run.start + 1) == Kind::Colon && run.len() > 3 {
                run.start += 3;
            }
            let has_arguments = stream.kind(run.start + 1) == Kind::LeftParen;
            let arguments = if has_arguments { stream.inside(run.start + 1) } else { Run::new(run.end, run.end) };
            self.attribute(run, arguments, found)?;
        }
        Ok(())
    }

    fn attribute(&mut self, run: Run, arguments: Run, found: &mut Attributes) -> Checked<()> {
        let name = without_underscores(self.stream.spelling(run.start));
        let priority = |this: &mut Self| match arguments.is_empty() {
            true => Ok(Some(u16::MAX)),
            false => this.integer_constant(arguments).map(|priority| u16::try_from(priority).ok()),
        };
        match name {
            b"packed" => found.packing.is_packed = true,
            b"aligned" if arguments.is_empty() => {
                found.packing.align = found.packing.align.max(Some(self.types.target.biggest_align))
            }
            b"aligned" => found.packing.align = found.packing.align.max(self.alignment(arguments)?),
            b"vector_size" => found.vector_size = Some(self.integer_constant(arguments)? as u64),
            b"ext_vector_type" | b"neon_vector_type" => {
                found.vector_length = Some(self.integer_constant(arguments)? as u64)
            }
            b"mode" => found.mode = Some(arguments.start),
            b"may_alias" => found.may_alias = true,
            b"transparent_union" => found.is_transparent_union = true,
            b"cleanup" => found.cleanup = Some(self.expect(arguments.start, Kind::Identifier)? - 1),
            b"constructor" => found.constructor = priority(self)?,
            b"destructor" => found.destructor = priority(self)?,
            b"weak" => found.is_weak = true,
            b"alias" => found.alias = Some(self.string_argument(arguments)?),
            b"weakref" if arguments.is_empty() => found.is_weak_reference = true,
            b"weakref" => (found.is_weak_reference, found.alias) = (true, Some(self.string_argument(arguments)?)),
            b"ifunc" => found.resolver = Some(self.string_argument(arguments)?),
            b"overloadable" => found.is_overloadable = true,
            b"noreturn" | b"_Noreturn" => found.never_returns = true,
            b"returns_twice" => found.returns_twice = true,
            b"gnu_inline" => found.is_gnu_inline = true,
            b"used" | b"section" | b"retain" => found.is_retained = true,
            _ if UNSUPPORTED.contains(&name)
                || self.types.target.pointer_size == 4 && UNSUPPORTED_ON_32_BITS.contains(&name) =>
            {
                return fault(run, format!("the attribute `{}` is not supported", String::from_utf8_lossy(name)));
            }
            _ => {}
        }
        if KEPT.contains(&name) {
            found.kept.push(run);
        }
        Ok(())
    }

    /// An alignment of zero has no effect.
    fn alignment(&mut self, run: Run) -> Checked<Option<u64>> {
        match u64::try_from(self.integer_constant(run)?) {
            Ok(0) => Ok(None),
            Ok(align) if align.is_power_of_two() && align <= MAX_ALIGN => Ok(Some(align)),
            _ => fault(run, "an alignment must be a power of two"),
        }
    }

    fn string_argument(&self, run: Run) -> Checked<Name> {
        let (_, bytes) = self.string_bytes(run)?;
        Ok(String::from_utf8_lossy(&bytes).as_ref().into())
    }

    /// Applies the attributes that make another type of an arithmetic one.
    pub(super) fn apply_type_attributes(
        &mut self,
        mut ty: TypeId,
        attributes: &mut Attributes,
        run: Run,
    ) -> Checked<TypeId> {
        if let Some(mode) = attributes.mode.take() {
            ty = self.types.qualified(self.with_mode(ty, mode)?, self.types.qualifiers(ty));
        }
        match (attributes.vector_size.take(), attributes.vector_length.take()) {
            (None, None) => Ok(ty),
            (size, length) => self.vectorized(ty, size, length, run),
        }
    }

    /// `vector_size` goes to the innermost type of a declarator.
    fn vectorized(&mut self, ty: TypeId, size: Option<u64>, length: Option<u64>, run: Run) -> Checked<TypeId> {
        let types = self.types;
        let kind = match types.kind(ty).clone() {
            TypeKind::Pointer(pointee) => TypeKind::Pointer(self.vectorized(pointee, size, length, run)?),
            TypeKind::Array { element, length: count } => {
                return Ok(types.array_of(self.vectorized(element, size, length, run)?, count));
            }
            TypeKind::Function(mut signature) => {
                signature.result = self.vectorized(signature.result, size, length, run)?;
                TypeKind::Function(signature)
            }
            TypeKind::Int(_) | TypeKind::Float(_) => {
                let length = length.or(size.zip(types.size(ty)).map(|(size, element)| size / element));
                let Some(length) = length.filter(|&length| length.is_power_of_two() && length <= 1 << 16) else {
                    return fault(run, "the length of a vector must be a power of two");
                };
                TypeKind::Vector { element: types.canonical(ty), length }
            }
            _ => return fault(run, "a vector must hold integers or floating numbers"),
        };
        Ok(types.qualified(types.intern(kind), types.qualifiers(ty)))
    }

    fn with_mode(&self, ty: TypeId, mode: u32) -> Checked<TypeId> {
        let types = self.types;
        let name = without_underscores(self.stream.spelling(mode));
        let digits = name.iter().skip(1).take_while(|byte| byte.is_ascii_digit()).count();
        let length =
            name.strip_prefix(b"V").and_then(|rest| std::str::from_utf8(&rest[..digits]).ok()?.parse::<u64>().ok());
        let integer = |size| self.integer_of_size(size, self.is_signed(ty));
        let float = |kind| types.intern(TypeKind::Float(kind));
        let complex = |part| types.intern(TypeKind::Complex(part));
        let scalar = match if length.is_some() { &name[1 + digits..] } else { name } {
            b"pointer" | b"word" | b"DI" if types.is_pointer(ty) => ty,
            b"QI" | b"byte" => integer(1),
            b"HI" => integer(2),
            b"SI" => integer(4),
            b"DI" => integer(8),
            b"TI" => integer(16),
            b"word" | b"pointer" | b"unwind_word" | b"libgcc_cmp_return" => integer(types.target.pointer_size),
            b"HF" => float(FloatKind::Float16),
            b"SF" => TypeId::FLOAT,
            b"DF" => TypeId::DOUBLE,
            b"XF" => TypeId::LONG_DOUBLE,
            b"TF" => float(FloatKind::Float128),
            b"SD" => self.decimal_type(DecimalFormat::Bits32, Run::single(mode))?,
            b"DD" => self.decimal_type(DecimalFormat::Bits64, Run::single(mode))?,
            b"TD" => self.decimal_type(DecimalFormat::Bits128, Run::single(mode))?,
            b"SC" => complex(TypeId::FLOAT),
            b"DC" => complex(TypeId::DOUBLE),
            b"XC" => complex(TypeId::LONG_DOUBLE),
            b"TC" => complex(float(FloatKind::Float128)),
            _ => return fault(Run::single(mode), format!("the machine mode `{}` is not supported", self.name(mode))),
        };
        Ok(length.map_or(scalar, |length| types.intern(TypeKind::Vector { element: scalar, length })))
    }
}
