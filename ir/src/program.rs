//! A linked program: its functions, its objects of static storage, and their initial data.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};

use crate::{Block, Body, Diagnostic, Name, SourceMap, Span, TypeId, Types};

crate::entity!(pub FunctionId, "function");
crate::entity!(pub GlobalId, "global");

/// Ids follow the order of the units and of the source, so they do not depend on the number of threads. A type that
/// several units declare alike has one id.
#[derive(Clone)]
pub struct Program {
    pub types: Arc<Types>,
    pub sources: Arc<SourceMap>,
    /// All that is defined in the units' own files or has external linkage, and what that refers to.
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// For code outside the program. Its own code refers to their targets.
    pub aliases: Vec<Alias>,
    /// Each `asm("...")` at file scope, as written.
    pub assembly: Vec<String>,
    /// Empty for a program that was not read from C.
    pub units: Vec<TranslationUnit>,
    /// The function that assigns the `--static` values. It has the entry's parameters, each in the slot with its own
    /// index. It is no part of the user's program: facts leave it out, and so does the printer.
    pub setup: Option<FunctionId>,
    /// What was left out, and why.
    pub diagnostics: Vec<Diagnostic>,
}

/// Another external name of a function or a global that the program defines.
#[derive(Clone, Debug)]
pub struct Alias {
    /// As in the object file.
    pub name: Name,
    pub is_weak: bool,
    /// See [`Symbol::attributes`].
    pub attributes: Vec<String>,
    pub target: Address,
}

/// One file of the program, and how its build compiles it.
#[derive(Clone, Debug, Default)]
pub struct TranslationUnit {
    /// Absolute.
    pub file: PathBuf,
    pub directory: PathBuf,
    /// The program and any words that belong to it.
    pub compiler: Vec<String>,
    pub flags: Vec<String>,
    /// The numbers of what it defines, or is the first to declare.
    pub functions: Range<u32>,
    pub globals: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Linkage {
    External,
    /// If it has no definition its address may be null; if it has one, that may be replaced.
    Weak,
    /// Names with this linkage may repeat within a program.
    Internal,
}

/// What functions and globals have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symbol {
    pub name: Name,
    pub ty: TypeId,
    pub linkage: Linkage,
    /// Its name in the definition, or else in the first declaration.
    pub span: Span,
    /// The name that `asm("name")` gives it in the object file.
    pub assembly_name: Option<Name>,
    pub align: Option<u64>,
    /// Attributes that mean nothing to us but something to the compiler, each as written: `target("avx2")`.
    pub attributes: Vec<String>,
    /// `used` or `section`: code that we cannot see may refer to it.
    pub is_retained: bool,
    /// It has a definition that the front end could not handle, so it counts as an unknown external.
    pub is_skipped: bool,
}

impl Symbol {
    pub fn new(name: Name, ty: TypeId, linkage: Linkage, span: Span) -> Symbol {
        let attributes = Vec::new();
        Symbol {
            name,
            ty,
            linkage,
            span,
            assembly_name: None,
            align: None,
            attributes,
            is_retained: false,
            is_skipped: false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// With a body, the type has a prototype; that of a K&R definition lists the promoted types.
    pub symbol: Symbol,
    pub body: Option<Body>,
    pub traits: FunctionTraits,
    /// The whole definition.
    pub extent: Span,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FunctionTraits {
    pub is_inline: bool,
    /// The compiler knows it without a declaration, as with `__builtin_memcpy`.
    pub is_builtin: bool,
    pub never_returns: bool,
    /// Like `setjmp`.
    pub returns_twice: bool,
    /// The priority with which it runs before `main`; 65535 if none is given.
    pub constructor: Option<u16>,
    pub destructor: Option<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Global {
    pub symbol: Symbol,
    pub kind: GlobalKind,
    /// `None` if it is defined outside the program.
    pub data: Option<Data>,
    pub is_thread_local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GlobalKind {
    Variable,
    StaticLocal(FunctionId),
    /// Read-only whatever its type says. Equal strings may or may not share an address.
    StringLiteral,
    CompoundLiteral,
}

/// The initial contents of an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Data {
    /// Bytes past these are zero. There are more than the type has only if a flexible array member is initialized.
    pub bytes: Vec<u8>,
    /// Sorted by offset. The bytes under each are zero.
    pub relocations: Vec<Relocation>,
}

/// An address within initial data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u64,
    /// A pointer's size, except for a difference of labels.
    pub size: u8,
    pub target: Address,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Address {
    Global(GlobalId),
    Function(FunctionId),
    Label(FunctionId, Block),
    /// `&&first - &&second`.
    LabelDifference(FunctionId, Block, Block),
}

impl Program {
    pub fn empty(types: Arc<Types>) -> Program {
        let (sources, functions, globals, aliases, assembly, units, diagnostics) = Default::default();
        Program { types, sources, functions, globals, aliases, assembly, units, setup: None, diagnostics }
    }

    /// The functions of this name that have a body. Several units may each have a `static` one.
    pub fn definitions(&self, name: &str) -> impl Iterator<Item = FunctionId> {
        let is_named = move |function: &Function| function.symbol.name == name && function.body.is_some();
        self.functions.iter().filter(move |(_, function)| is_named(function)).map(|(id, _)| id)
    }

    /// Whether writing this global is undefined.
    pub fn is_read_only(&self, global: GlobalId) -> bool {
        let global = &self.globals[global];
        let qualifiers = self.types.qualifiers(global.symbol.ty);
        global.kind == GlobalKind::StringLiteral || qualifiers.is_const && !qualifiers.is_volatile
    }
}
