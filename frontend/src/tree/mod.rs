//! The typed tree of one top-level declaration: names resolved, every expression typed, every conversion explicit.
//!
//! Each node knows its [`Run`] of tokens, from which [`crate::Origins`] gives its place in the original text.

mod outline;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use pefacts_ir::{
    BinaryOp, CompareOp, Diagnostic, Function, FunctionId, Global, GlobalId, Name, OpaqueEffect, Piece, SourceMap,
    TypeId, Types, UnaryOp, entity,
};

pub use crate::lex::stream::Run;
use crate::{Origins, Quoted};

entity!(pub ExprId, "expr");
entity!(pub LocalId, "local");
entity!(pub LabelId, "label");
entity!(pub ConstantId, "constant");

/// A unit as the type checker sees it. Its types, files and symbols are numbered within it.
pub struct TypedUnit {
    pub path: String,
    pub types: Types,
    /// A file in which no declaration was read is empty.
    pub sources: SourceMap,
    pub origins: Origins,
    pub quoted: Vec<Quoted>,
    /// They have no bodies.
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// In the order of the source. Those from headers are here only if something refers to them.
    pub declarations: Vec<TopLevel>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug)]
pub enum TopLevel {
    Function(FunctionTree),
    Declaration { run: Run, tree: Tree, parts: Vec<Statement> },
}

impl TopLevel {
    pub fn run(&self) -> Run {
        let (TopLevel::Function(FunctionTree { run, .. }) | TopLevel::Declaration { run, .. }) = self;
        *run
    }

    pub fn tree(&self) -> &Tree {
        let (TopLevel::Function(FunctionTree { tree, .. }) | TopLevel::Declaration { tree, .. }) = self;
        tree
    }
}

#[derive(Debug, Default)]
pub struct Tree {
    pub expressions: PrimaryMap<ExprId, Expr>,
    pub constants: PrimaryMap<ConstantId, u128>,
    pub locals: PrimaryMap<LocalId, Local>,
    pub labels: PrimaryMap<LabelId, Label>,
}

impl std::ops::Index<ExprId> for Tree {
    type Output = Expr;

    fn index(&self, expr: ExprId) -> &Expr {
        &self.expressions[expr]
    }
}

impl Tree {
    /// The value of an expression that needs no evaluation.
    pub fn constant(&self, expr: ExprId) -> Option<u128> {
        self[expr].constant.expand().map(|constant| self.constants[constant])
    }
}

#[derive(Debug)]
pub struct FunctionTree {
    pub id: FunctionId,
    /// The whole definition.
    pub run: Run,
    pub tree: Tree,
    /// Each with the type in which its argument arrives.
    pub parameters: Vec<(LocalId, TypeId)>,
    pub result: TypeId,
    pub body: Statement,
    /// It calls `setjmp`, so no local can live in a register.
    pub is_reentered: bool,
    /// Under `-fexceptions`, how many cleanups are in force at once.
    pub most_unwound_cleanups: Option<std::num::NonZeroUsize>,
    /// It is `main`, which returns 0 when it reaches its end.
    pub is_main: bool,
}

#[derive(Debug)]
pub struct Local {
    /// `None` for a temporary, such as the length of an array.
    pub name: Option<Name>,
    pub ty: TypeId,
    pub run: Run,
    pub align: Option<u64>,
    pub is_addressed: bool,
    /// A variable-length array, of which the local holds the address.
    pub is_dynamic: bool,
}

#[derive(Debug)]
pub struct Label {
    pub name: Name,
    /// Where it is defined, or until then where it was first used.
    pub run: Run,
    pub is_defined: bool,
    pub is_addressed: bool,
    /// The [`StatementKind::Cleanup`]s in force there.
    pub cleanups: Vec<ExprId>,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: TypeId,
    /// Without enclosing parentheses.
    pub run: Run,
    pub constant: PackedOption<ConstantId>,
    /// The language implies it, and no text spells it.
    pub is_implicit: bool,
}

#[derive(Debug)]
pub enum ExprKind {
    /// A literal, an enumerator, `sizeof` or the like.
    Constant,

    // These designate an object or a function.
    Local(LocalId),
    /// Also a string literal.
    Global(GlobalId),
    Function(FunctionId),
    Dereference(ExprId),
    Member {
        record: ExprId,
        field: u32,
    },
    /// A subscript of an array. That of a pointer is a [`ExprKind::Dereference`] of an [`ExprKind::Offset`].
    Element {
        array: ExprId,
        index: ExprId,
    },
    /// An element of a vector, or a part of a complex number.
    Lane {
        whole: ExprId,
        index: ExprId,
    },
    /// A compound literal: initializes `object`, and then designates it.
    Literal {
        object: ExprId,
        initializer: Box<Initializer>,
    },

    Load(ExprId),
    /// Of an array, the address of its first element if `decays`.
    Address {
        of: ExprId,
        decays: bool,
    },
    LabelAddress(LabelId),
    Convert(ExprId),
    Unary(UnaryOp, ExprId),
    Binary(BinaryOp, ExprId, ExprId),
    Compare(CompareOp, ExprId, ExprId),
    Offset {
        pointer: ExprId,
        index: ExprId,
        element: TypeId,
    },
    Difference {
        left: ExprId,
        right: ExprId,
        element: TypeId,
    },
    /// `&&` or `||`.
    Logical {
        is_and: bool,
        left: ExprId,
        right: ExprId,
    },
    Conditional {
        condition: ExprId,
        then: ExprId,
        otherwise: ExprId,
    },
    Comma(ExprId, ExprId),
    /// A complex number from its parts.
    Complex(ExprId, ExprId),
    Assign {
        target: ExprId,
        value: ExprId,
    },
    /// `+=`, `++` and their kin. `value` refers to the target's old value as [`ExprKind::Saved`].
    Update {
        target: ExprId,
        value: ExprId,
        yields_old: bool,
    },
    /// Evaluates `saved` once, for `body` to refer to.
    Save {
        saved: ExprId,
        body: ExprId,
    },
    Saved(ExprId),
    Call(Box<Call>),
    /// `({ statements; value; })`.
    Block {
        statements: Box<[Statement]>,
        value: Option<ExprId>,
    },
    Expect {
        value: ExprId,
        expected: bool,
    },
    Unreachable,
    StackAllocate {
        size: ExprId,
        align: u64,
    },
    VaStart(ExprId),
    VaArg(ExprId),
    VaCopy(ExprId, ExprId),
    VaEnd(ExprId),
    Opaque(Box<Opaque>),
}

#[derive(Debug)]
pub struct Call {
    pub callee: ExprId,
    pub signature: TypeId,
    pub arguments: Vec<ExprId>,
    pub never_returns: bool,
}

/// See [`pefacts_ir::Opaque`].
#[derive(Debug)]
pub struct Opaque {
    pub pieces: Vec<Piece>,
    pub operands: Vec<ExprId>,
    pub effect: OpaqueEffect,
}

#[derive(Clone, Debug)]
pub enum Initializer {
    /// Converted to the type of the object.
    Value(ExprId),
    /// A string literal for an array, which may be longer or shorter.
    Text(ExprId),
    /// By index of element or field, ascending. The rest is zero.
    List(Vec<(u64, Initializer)>),
}

#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub run: Run,
}

#[derive(Debug)]
pub enum StatementKind {
    Empty,
    Expression(ExprId),
    Declare {
        local: LocalId,
        initializer: Option<Initializer>,
    },
    DeclareDynamic {
        local: LocalId,
        size: ExprId,
        align: u64,
    },
    /// Declares a typedef name, a function or an object of static storage, which takes no time.
    Introduce {
        name: Name,
        ty: TypeId,
        is_typedef: bool,
        initializer: Option<Initializer>,
    },
    /// The specifiers of a declaration define this struct, union or enum.
    DefineType(TypeId),
    /// From here on, this call is made wherever control leaves the enclosing block.
    Cleanup(ExprId),
    Block(Vec<Statement>),
    /// Statements that open no scope: one with its labels, or the parts of a declaration.
    Sequence(Vec<Statement>),
    If {
        condition: ExprId,
        then: Box<Statement>,
        otherwise: Option<Box<Statement>>,
    },
    /// A `for` stands in a block with its first clause.
    Loop {
        condition: Option<ExprId>,
        step: Option<ExprId>,
        body: Box<Statement>,
        tests_first: bool,
    },
    Switch {
        value: ExprId,
        body: Box<Statement>,
    },
    /// The bounds are constants of the switched type.
    Case {
        low: ExprId,
        high: ExprId,
    },
    Default,
    Label(LabelId),
    Goto(LabelId),
    ComputedGoto(ExprId),
    Break,
    Continue,
    Return(Option<ExprId>),
    Assembly {
        code: Box<Opaque>,
        labels: Vec<LabelId>,
    },
}
