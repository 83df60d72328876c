//! The words that columns of the facts choose from.

use crate::column::choices;

choices! {
    pub enum Op {
        /// See `constants`.
        Constant = "constant",
        /// A variable that was never assigned.
        Undefined = "undefined",
        /// See `slot_addresses`.
        SlotAddress = "slot_address",
        /// See `global_addresses`.
        GlobalAddress = "global_address",
        /// See `function_addresses`.
        FunctionAddress = "function_address",
        /// See `label_addresses`.
        LabelAddress = "label_address",
        /// A parameter of its block; those of an entry block are the function's.
        Parameter = "parameter",
        /// Its operand again.
        Move = "move",
        Negate = "negate",
        Complement = "complement",
        Not = "not",
        Add = "add",
        Subtract = "subtract",
        Multiply = "multiply",
        Divide = "divide",
        Remainder = "remainder",
        And = "and",
        Or = "or",
        Xor = "xor",
        ShiftLeft = "shift_left",
        ShiftRight = "shift_right",
        Equal = "equal",
        NotEqual = "not_equal",
        Less = "less",
        LessOrEqual = "less_or_equal",
        Greater = "greater",
        GreaterOrEqual = "greater_or_equal",
        /// A cast.
        Convert = "convert",
        /// `&base->field`; see `members`.
        Member = "member",
        /// `&(*base)[index]`, where the base points to an array; see `indexings`.
        Element = "element",
        /// `base + index`; see `indexings`.
        Offset = "offset",
        /// `left - right`, of pointers; see `indexings`.
        Difference = "difference",
        /// Operand: the address.
        Load = "load",
        /// Operands: the address, the value.
        Store = "store",
        /// Copies a record or an array. Operands: to, from.
        Copy = "copy",
        /// Zeroes an object. Operand: its address.
        Clear = "clear",
        /// `alloca` or a variable-length array. Operand: the size.
        StackAllocate = "stack_allocate",
        /// Operands: the callee, then the arguments.
        Call = "call",
        /// Operand: the address of the list.
        VaStart = "va_start",
        /// Operand: the address of the list.
        VaArg = "va_arg",
        /// Operands: the addresses of the new list and of the old.
        VaCopy = "va_copy",
        /// Operand: the address of the list.
        VaEnd = "va_end",
        /// See `opaques`.
        Opaque = "opaque",
        /// Fills a gap in the numbering.
        Unused = "unused",
    }

    pub enum Terminator {
        Jump = "jump",
        /// Takes edge 0 if its operand is not zero, and else edge 1.
        Branch = "branch",
        /// Edge 0 is the default; see `switch_cases`.
        Switch = "switch",
        /// `goto *operand`.
        IndirectJump = "indirect_jump",
        /// Follows an `asm goto`; edge 0 falls through.
        AssemblyJump = "assembly_jump",
        Return = "return",
        Unreachable = "unreachable",
    }

    pub enum TypeKind {
        Void = "void",
        Bool = "bool",
        Signed = "signed",
        Unsigned = "unsigned",
        Float = "float",
        Complex = "complex",
        Vector = "vector",
        Pointer = "pointer",
        Array = "array",
        /// A function with a prototype and a fixed number of parameters.
        Function = "function",
        VariadicFunction = "variadic_function",
        /// `int f()`.
        UnprototypedFunction = "unprototyped_function",
        Struct = "struct",
        Union = "union",
        /// The compiler's own struct behind `va_list`.
        VaList = "va_list",
    }

    pub enum Linkage {
        External = "external",
        /// Its definition may be missing or replaced.
        Weak = "weak",
        Internal = "internal",
    }

    pub enum GlobalKind {
        Variable = "variable",
        StaticLocal = "static_local",
        StringLiteral = "string_literal",
        CompoundLiteral = "compound_literal",
    }

    pub enum OpaqueEffect {
        /// The result depends on the operands alone.
        None = "none",
        /// It may read and write what its operands point to, and synchronize with other threads.
        Operands = "operands",
        /// Whatever an unknown function may do.
        Unknown = "unknown",
    }

    pub enum Severity {
        Note = "note",
        Warning = "warning",
        Error = "error",
    }
}

impl TypeKind {
    pub fn is_function(self) -> bool {
        matches!(self, TypeKind::Function | TypeKind::VariadicFunction | TypeKind::UnprototypedFunction)
    }

    pub fn is_record(self) -> bool {
        matches!(self, TypeKind::Struct | TypeKind::Union)
    }
}
