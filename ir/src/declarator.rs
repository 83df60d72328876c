//! Types as C spells them.

use crate::{DecimalFormat, FloatKind, IntKind, Qualifiers, Signature, TypeId, TypeKind, Types};

/// Spells the records, typedefs, enums and `va_list` states that a declaration mentions.
pub(crate) type Namer<'a> = dyn FnMut(TypeId) -> String + 'a;

impl Types {
    /// The type as a reader knows it, such as `const struct node *`.
    pub fn display(&self, ty: TypeId) -> String {
        self.declare(ty, "", &mut |ty| match self.spelling(ty) {
            TypeKind::Record(record) => {
                let record = self.record(*record);
                let keyword = if record.is_union { "union" } else { "struct" };
                format!("{keyword} {}", record.tag.as_deref().unwrap_or("<anonymous>"))
            }
            TypeKind::Typedef { name, .. } => name.to_string(),
            TypeKind::Enum { tag, .. } => format!("enum {}", tag.as_deref().unwrap_or("<anonymous>")),
            _ => "__va_list_tag".to_owned(),
        })
    }

    /// Declares `name`, which may be empty or a function's name with its parameters, to have type `ty`.
    pub(crate) fn declare(&self, mut ty: TypeId, name: &str, namer: &mut Namer) -> String {
        let mut declarator = name.to_owned();
        let mut qualifiers = Qualifiers::NONE;
        let bind =
            |declarator: String| if declarator.starts_with('*') { format!("({declarator})") } else { declarator };
        let base = loop {
            ty = match *self.spelling(ty) {
                TypeKind::Qualified(inner, more) => {
                    qualifiers = qualifiers.union(more);
                    inner
                }
                TypeKind::Pointer(pointee) => {
                    let own = qualifier_words(std::mem::take(&mut qualifiers));
                    declarator = format!("*{}", format!("{own}{declarator}").trim_end());
                    pointee
                }
                // C has no arrays of arrays of unknown length, and nothing indexes one by its type.
                TypeKind::Array { element, .. } if self.is_open_array(element) => element,
                TypeKind::Array { element, length } => {
                    declarator = format!("{}[{}]", bind(declarator), length.map_or(String::new(), |it| it.to_string()));
                    element
                }
                TypeKind::Function(ref signature) => {
                    let parameters = signature.parameters.iter().map(|&it| self.declare(it, "", namer)).collect();
                    declarator = format!("{}({})", bind(declarator), parameter_list(signature, parameters));
                    qualifiers = Qualifiers::NONE;
                    signature.result
                }
                TypeKind::Void => break "void".to_owned(),
                TypeKind::Int(kind) => break int_name(kind),
                TypeKind::Float(kind) => break self.float_name(kind).to_owned(),
                TypeKind::Complex(part) => break format!("_Complex {}", self.declare(self.canonical(part), "", namer)),
                TypeKind::Vector { element, .. } => {
                    let element = self.declare(self.canonical(element), "", namer);
                    break format!("{element} __attribute__((vector_size({})))", self.size(ty).unwrap_or(0));
                }
                TypeKind::Record(_) | TypeKind::Typedef { .. } | TypeKind::Enum { .. } | TypeKind::VaListState => {
                    break namer(ty);
                }
            };
        };
        let space = if declarator.is_empty() || declarator.starts_with('[') { "" } else { " " };
        format!("{}{base}{space}{declarator}", qualifier_words(qualifiers))
    }

    /// Whether it is an array whose size is unknown or variable.
    pub(crate) fn is_open_array(&self, ty: TypeId) -> bool {
        matches!(*self.kind(ty), TypeKind::Array { element, length } if length.is_none() || self.is_open_array(element))
    }

    fn float_name(&self, kind: FloatKind) -> &'static str {
        match kind {
            FloatKind::Float => "float",
            FloatKind::Double => "double",
            FloatKind::LongDouble => "long double",
            FloatKind::BFloat16 => "__bf16",
            FloatKind::Float16 => "_Float16",
            FloatKind::Float32 => "_Float32",
            FloatKind::Float64 => "_Float64",
            FloatKind::Float128 if self.target.is_clang => "__float128",
            FloatKind::Float128 => "_Float128",
            FloatKind::Float32x => "_Float32x",
            FloatKind::Float64x => "_Float64x",
            FloatKind::Decimal(DecimalFormat::Bits32) => "_Decimal32",
            FloatKind::Decimal(DecimalFormat::Bits64) => "_Decimal64",
            FloatKind::Decimal(DecimalFormat::Bits128) => "_Decimal128",
        }
    }
}

/// What stands between a function's parentheses, given each parameter's declaration.
pub(crate) fn parameter_list(signature: &Signature, mut parameters: Vec<String>) -> String {
    if signature.is_variadic && signature.has_prototype {
        parameters.push("...".to_owned());
    }
    if parameters.is_empty() && signature.has_prototype { "void".to_owned() } else { parameters.join(", ") }
}

/// Each word has a space after it.
fn qualifier_words(qualifiers: Qualifiers) -> String {
    let words = [
        (qualifiers.is_const, "const "),
        (qualifiers.is_volatile, "volatile "),
        (qualifiers.is_atomic, "_Atomic "),
        (qualifiers.is_restrict, "__restrict "),
    ];
    words.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| *word).collect()
}

fn int_name(kind: IntKind) -> String {
    let name = match kind {
        IntKind::Bool => "_Bool",
        IntKind::Char => "char",
        IntKind::SignedChar => "signed char",
        IntKind::UnsignedChar => "unsigned char",
        IntKind::Short => "short",
        IntKind::UnsignedShort => "unsigned short",
        IntKind::Int => "int",
        IntKind::UnsignedInt => "unsigned int",
        IntKind::Long => "long",
        IntKind::UnsignedLong => "unsigned long",
        IntKind::LongLong => "long long",
        IntKind::UnsignedLongLong => "unsigned long long",
        IntKind::Int128 => "__int128",
        IntKind::UnsignedInt128 => "unsigned __int128",
        IntKind::BitInt { bits, signed } => return format!("{}_BitInt({bits})", if signed { "" } else { "unsigned " }),
    };
    name.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    #[test]
    fn declarators_nest_as_in_c() {
        let types = Types::new(Target::X86_64_LINUX);
        let text = types.pointer_to(types.qualified(TypeId::CHAR, Qualifiers::CONST));
        let signature =
            Signature { result: text, parameters: vec![TypeId::INT], is_variadic: true, has_prototype: true };
        let callback = types.pointer_to(types.intern(TypeKind::Function(signature)));
        let table = types.qualified(types.array_of(callback, Some(3)), Qualifiers::CONST);
        assert_eq!(types.display(table), "const char *(*const [3])(int, ...)");
        assert_eq!(types.display(types.pointer_to(types.array_of(TypeId::INT, Some(2)))), "int (*)[2]");
    }
}
