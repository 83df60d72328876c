//! The facts: what `extract` says of a program.

use std::ops::Range;

use pefacts_ir::libc::Behaviour;
pub use pefacts_ir::{FileId, FunctionId, GlobalId};

use super::words::*;
use crate::column::{id_column, ids};
use crate::relation::relations;
use crate::{Name, Text};

id_column!(FileId, files);
id_column!(FunctionId, functions);
id_column!(GlobalId, globals);

ids! {
    TypeId in types;
    FieldId in fields;
    /// Its function's `first_value` plus its index in the IR.
    ValueId in values;
    /// Its function's `first_block` plus its index in the IR.
    BlockId in blocks;
    /// Its function's `first_slot` plus its index in the IR.
    SlotId in slots;
    /// Its function's `first_variable` plus its index in the IR.
    VariableId in variables;
    /// Its function's `first_expression` plus its index in the IR.
    ExpressionId in expressions;
}

relations! {
    /// Facts. `extract` writes these. Lines and columns are those of the original files and count from 1; a column
    /// counts bytes, an end is just past the last byte, and line 0 stands for no place.
    pub struct Facts {
        /// The machine that the program is compiled for. It has one row.
        target: TargetRow {
            /// In bytes.
            pointer_size: u32,
            /// Whether `-fwrapv` is in force.
            signed_overflow_wraps: bool,
        }

        /// A source file or header.
        files: FileRow by FileId {
            id: FileId,
            /// As the user named it, or relative to the compilation database, or absolute.
            path: Name,
            is_system_header: bool,
        }

        /// A line that is not empty. Of a system header there are only the lines of the functions that it defines.
        source_lines: SourceLineRow {
            file: FileId,
            line: u32,
            /// Without the line end.
            text: Text,
        }

        /// What the front end reported, such as a declaration that it left out.
        diagnostics: DiagnosticRow {
            file: FileId,
            line: u32,
            column: u32,
            severity: Severity,
            message: Name,
        }

        /// A type without typedefs or qualifiers at any depth. An enum is its integer type.
        types: TypeRow by TypeId {
            id: TypeId,
            kind: TypeKind,
            /// As C spells it.
            name: Name,
            /// In bytes; none if the type is incomplete.
            size: Option<u64>,
            /// What it points to, its element, or a function's result.
            inner: Option<TypeId>,
            /// The number of elements, if that is constant.
            length: Option<u64>,
        }

        /// A parameter of a function type.
        type_parameters: TypeParameterRow {
            function_type: TypeId,
            position: u32,
            ty: TypeId,
        }

        /// A member of a struct or union. Those of one record are numbered together, in source order.
        fields: FieldRow by FieldId {
            id: FieldId,
            record: TypeId,
            /// `(anonymous)` if it has none.
            name: Name,
            ty: TypeId,
            /// The byte that holds its first bit.
            offset: u64,
            /// The bytes that it touches; 0 for a flexible array.
            size: u64,
            /// Set for a bit-field.
            bit_width: Option<u32>,
        }

        /// An object of static storage.
        globals: GlobalRow by GlobalId {
            id: GlobalId,
            name: Name,
            kind: GlobalKind,
            ty: TypeId,
            /// Its type as it was written.
            declared_type: Name,
            /// In bytes, with any initialized flexible array.
            size: Option<u64>,
            /// The function that declares a static local.
            function: Option<FunctionId>,
            linkage: Linkage,
            is_defined: bool,
            /// Whether writing it is undefined.
            is_read_only: bool,
            is_volatile: bool,
            is_thread_local: bool,
            /// Whether an attribute lets unseen code refer to it.
            is_retained: bool,
            file: FileId,
            line: u32,
            column: u32,
        }

        /// An address in a global's initial data. At most one of the three targets is set; with none, it is a number.
        initial_addresses: InitialAddressRow {
            global: GlobalId,
            /// Where the address is stored.
            offset: u64,
            target_global: Option<GlobalId>,
            target_function: Option<FunctionId>,
            target_label: Option<BlockId>,
            /// Bytes past the start of the target, or the number.
            addend: i64,
        }

        /// The contents of a string literal of `char` that is not empty.
        strings: StringRow {
            global: GlobalId,
            /// Without the final zero.
            text: Text,
        }

        /// A function that is defined or referred to. Its values, blocks, slots, variables and expressions are
        /// numbered together, from its `first_` column up to that of the next function.
        functions: FunctionRow by FunctionId {
            id: FunctionId,
            name: Name,
            ty: TypeId,
            linkage: Linkage,
            /// Whether it has a body. If so, `first_block` is the entry.
            is_defined: bool,
            /// Whether it has a definition that the front end left out.
            is_skipped: bool,
            /// Whether an attribute lets unseen code refer to it.
            is_retained: bool,
            /// Whether the compiler knows it without a declaration.
            is_builtin: bool,
            never_returns: bool,
            /// Like `setjmp`.
            returns_twice: bool,
            /// Whether it runs before `main`.
            is_constructor: bool,
            /// Whether it runs at exit.
            is_destructor: bool,
            /// The place of its name.
            file: FileId,
            line: u32,
            column: u32,
            /// The lines of the whole definition.
            start_line: u32,
            end_line: u32,
            first_value: u32,
            first_block: u32,
            first_slot: u32,
            first_variable: u32,
            first_expression: u32,
        }

        /// What a function without a body does. One that is not here is unknown code.
        library_functions: LibraryFunctionRow {
            function: FunctionId,
            /// In the notation of the library table.
            behaviour: Behaviour,
        }

        /// A parameter or automatic variable. A function's parameters come first, in their order.
        variables: VariableRow by VariableId {
            id: VariableId,
            function: FunctionId,
            /// `(anonymous)` if it has none.
            name: Name,
            ty: TypeId,
            /// Its type as it was written.
            declared_type: Name,
            is_parameter: bool,
            file: FileId,
            line: u32,
            column: u32,
        }

        /// Stack memory: an aggregate, a local whose address is taken or that is `volatile`, any local of a function
        /// that calls `setjmp`, or a temporary.
        slots: SlotRow by SlotId {
            id: SlotId,
            function: FunctionId,
            ty: TypeId,
            /// None for a temporary.
            variable: Option<VariableId>,
        }

        /// A basic block.
        blocks: BlockRow by BlockId {
            id: BlockId,
            function: FunctionId,
            /// Its place among its function's blocks. An edge leads forward, or to the header of a loop that it is in.
            order: u32,
            terminator: Terminator,
            /// What the terminator tests or returns.
            operand: Option<ValueId>,
            /// Its immediate dominator; none for the entry.
            dominator: Option<BlockId>,
            /// The header of the innermost loop that holds it. A header is in its own loop.
            innermost_loop: Option<BlockId>,
            /// The place of the terminator.
            file: FileId,
            line: u32,
            column: u32,
        }

        /// The source label that a block starts at.
        labels: LabelRow {
            block: BlockId,
            name: Name,
        }

        /// A loop, which may be irreducible. Every cycle passes through the header of a loop that holds all of it.
        loops: LoopRow {
            header: BlockId,
            /// The header of the loop around it.
            parent: Option<BlockId>,
            /// It holds the blocks whose `order` is from that of the header up to, but not including, this.
            end_order: u32,
            /// The place of its keyword or label.
            file: FileId,
            line: u32,
            column: u32,
        }

        /// A transfer of control.
        edges: EdgeRow {
            block: BlockId,
            /// Its place among the terminator's edges.
            position: u32,
            target: BlockId,
        }

        /// The value that an edge gives to a parameter of its target.
        edge_arguments: EdgeArgumentRow {
            block: BlockId,
            /// The edge's `position`.
            edge: u32,
            parameter: ValueId,
            argument: ValueId,
        }

        /// `case low ... high:`. The numbers are as in `constants`.
        switch_cases: SwitchCaseRow {
            block: BlockId,
            low: i64,
            high: i64,
            /// The edge's `position`.
            edge: u32,
        }

        /// An instruction, a block's parameter, or a constant or address that stands in no block.
        values: ValueRow by ValueId {
            id: ValueId,
            op: Op,
            /// `void` if it has no result.
            ty: TypeId,
            block: Option<BlockId>,
            /// Its place in its block, where the parameters come before the instructions.
            position: u32,
            /// The variable that is assigned this value, or that this parameter merges.
            variable: Option<VariableId>,
            file: FileId,
            line: u32,
            column: u32,
        }

        /// An operand of an instruction.
        operands: OperandRow {
            value: ValueId,
            position: u32,
            operand: ValueId,
        }

        /// An integer, pointer or floating constant.
        constants: ConstantRow {
            value: ValueId,
            /// An integer's value, wrapped to 64 signed bits, or the low 64 bits of a floating encoding.
            number: i64,
            /// The bits above those; 0 in a type of at most 64.
            upper_bits: i64,
        }

        /// A value that is the address of a slot.
        slot_addresses: SlotAddressRow {
            value: ValueId,
            slot: SlotId,
        }

        /// A value that is the address of a global.
        global_addresses: GlobalAddressRow {
            value: ValueId,
            global: GlobalId,
        }

        /// A value that is the address of a function.
        function_addresses: FunctionAddressRow {
            value: ValueId,
            function: FunctionId,
        }

        /// A value that is `&&label`.
        label_addresses: LabelAddressRow {
            value: ValueId,
            block: BlockId,
        }

        /// The field that a `member` selects, or the bit-field that a load or store touches. The address of such a
        /// load or store is that of the record.
        members: MemberRow {
            value: ValueId,
            field: FieldId,
        }

        /// The arithmetic of an `element`, `offset` or `difference`.
        indexings: IndexingRow {
            value: ValueId,
            /// The array of an `element`, and else the type of the elements.
            ty: TypeId,
            /// The size of an element.
            stride: u64,
        }

        /// How a load, store, copy or clear touches memory.
        accesses: AccessRow {
            value: ValueId,
            ty: TypeId,
            /// In bytes.
            size: u64,
            is_volatile: bool,
            is_atomic: bool,
            /// Whether it goes through a union member or a `may_alias` type.
            may_alias: bool,
        }

        /// A call.
        call_sites: CallSiteRow {
            value: ValueId,
            /// The function type that the call goes by.
            signature: TypeId,
            /// Set for a direct call.
            callee: Option<FunctionId>,
        }

        /// An instruction that is not looked into, such as inline assembly or an atomic exchange.
        opaques: OpaqueRow {
            value: ValueId,
            effect: OpaqueEffect,
            is_assembly: bool,
            /// Its C, with `$0` for operand 0 and `*$0` for what that points to.
            text: Name,
        }

        /// An expression of the source that is evaluated at run time.
        expressions: ExpressionRow by ExpressionId {
            id: ExpressionId,
            /// Its value; the store, for an assignment to memory; the address, for an lvalue that is not loaded; none
            /// where it only steers control.
            value: Option<ValueId>,
            /// The block in which its evaluation ends.
            block: BlockId,
            parent: Option<ExpressionId>,
            file: FileId,
            line: u32,
            column: u32,
            end_line: u32,
            end_column: u32,
        }
    }
}

macro_rules! parts_of_functions {
    ($($method:ident: $id:ident from $first:ident in $relation:ident;)*) => {
        impl Facts {$(
            pub fn $method(&self, function: FunctionId) -> impl ExactSizeIterator<Item = $id> + Clone + use<> {
                self.range(function, |row| row.$first, self.$relation.len()).map($id::from_u32)
            }
        )*}
    };
}

parts_of_functions! {
    values_of: ValueId from first_value in values;
    blocks_of: BlockId from first_block in blocks;
    slots_of: SlotId from first_slot in slots;
    variables_of: VariableId from first_variable in variables;
    expressions_of: ExpressionId from first_expression in expressions;
}

impl Facts {
    fn range(&self, function: FunctionId, first: fn(&FunctionRow) -> u32, total: usize) -> Range<u32> {
        first(&self[function])..self.functions.get(function.as_u32() as usize + 1).map_or(total as u32, first)
    }

    pub fn pointer_size(&self) -> u32 {
        self.target[0].pointer_size
    }

    pub fn entry_block(&self, function: FunctionId) -> Option<BlockId> {
        self.blocks_of(function).next()
    }

    pub fn function_of(&self, value: ValueId) -> FunctionId {
        match self[value].block {
            Some(block) => self[block].function,
            None => self.functions[self.functions.partition_point(|row| row.first_value <= value.as_u32()) - 1].id,
        }
    }

    pub fn type_of(&self, value: ValueId) -> &TypeRow {
        &self[self[value].ty]
    }

    /// The files as far as the facts hold their lines, for showing a diagnostic.
    pub fn sources(&self) -> pefacts_ir::SourceMap {
        let file = |row: &FileRow| {
            let (mut text, mut number) = (Vec::new(), 1);
            for line in super::rows_of(&self.source_lines, row.id, |line| line.file) {
                text.extend((number..line.line).map(|_| b'\n'));
                text.extend_from_slice(&line.text.0);
                number = line.line;
            }
            pefacts_ir::SourceFile { path: row.path.to_string(), is_system_header: row.is_system_header, text }
        };
        self.files.iter().map(file).collect()
    }

    /// Empty if the facts do not hold that line.
    pub fn source_line(&self, file: FileId, line: u32) -> &[u8] {
        let found = self.source_lines.binary_search_by_key(&(file, line), |row| (row.file, row.line));
        found.map_or(&[], |index| &self.source_lines[index].text.0)
    }
}
