//! Constant-time access to the rows that belong to an id.

use std::marker::PhantomData;

use cranelift_entity::EntityRef;

use crate::libc::Behaviour;
use crate::schema::*;

/// Rows that are sorted by an id, with the start of each id's rows.
pub struct Grouped<'a, Id, Row> {
    rows: &'a [Row],
    starts: Vec<u32>,
    id: PhantomData<Id>,
}

impl<'a, Id: EntityRef, Row> Grouped<'a, Id, Row> {
    pub fn new(rows: &'a [Row], id: impl Fn(&Row) -> Id) -> Self {
        let mut starts = Vec::with_capacity(rows.last().map_or(0, |row| id(row).index()) + 2);
        for (index, row) in rows.iter().enumerate() {
            starts.resize(id(row).index() + 1, index as u32);
        }
        starts.push(rows.len() as u32);
        Grouped { rows, starts, id: PhantomData }
    }

    pub fn of(&self, id: Id) -> &'a [Row] {
        match self.starts.get(id.index()..id.index() + 2) {
            Some(&[start, end]) => &self.rows[start as usize..end as usize],
            _ => &[],
        }
    }

    /// For a relation with at most one row for each id.
    pub fn get(&self, id: Id) -> Option<&'a Row> {
        self.of(id).first()
    }
}

/// The facts, indexed by the first column of each relation that is not numbered.
pub struct Lookup<'a> {
    pub facts: &'a Facts,
    pub type_parameters: Grouped<'a, TypeId, TypeParameterRow>,
    pub fields: Grouped<'a, TypeId, FieldRow>,
    pub initial_addresses: Grouped<'a, GlobalId, InitialAddressRow>,
    pub strings: Grouped<'a, GlobalId, StringRow>,
    library_functions: Grouped<'a, FunctionId, LibraryFunctionRow>,
    pub loops: Grouped<'a, BlockId, LoopRow>,
    pub edges: Grouped<'a, BlockId, EdgeRow>,
    pub edge_arguments: Grouped<'a, BlockId, EdgeArgumentRow>,
    pub operands: Grouped<'a, ValueId, OperandRow>,
    pub constants: Grouped<'a, ValueId, ConstantRow>,
    pub slot_addresses: Grouped<'a, ValueId, SlotAddressRow>,
    pub global_addresses: Grouped<'a, ValueId, GlobalAddressRow>,
    pub function_addresses: Grouped<'a, ValueId, FunctionAddressRow>,
    pub members: Grouped<'a, ValueId, MemberRow>,
    pub indexings: Grouped<'a, ValueId, IndexingRow>,
    pub accesses: Grouped<'a, ValueId, AccessRow>,
    pub call_sites: Grouped<'a, ValueId, CallSiteRow>,
    pub opaques: Grouped<'a, ValueId, OpaqueRow>,
    /// The values that stand in a block, by block and position.
    placed: Vec<ValueId>,
    block_starts: Vec<u32>,
}

impl<'a> Lookup<'a> {
    pub fn new(facts: &'a Facts) -> Lookup<'a> {
        let mut block_starts = vec![0; facts.blocks.len() + 1];
        for block in facts.values.iter().filter_map(|row| row.block) {
            block_starts[block.index() + 1] += 1;
        }
        for index in 1..block_starts.len() {
            block_starts[index] += block_starts[index - 1];
        }
        let mut placed = vec![ValueId::new(0); block_starts[facts.blocks.len()] as usize];
        for row in &facts.values {
            if let Some(block) = row.block {
                placed[(block_starts[block.index()] + row.position) as usize] = row.id;
            }
        }
        Lookup {
            facts,
            type_parameters: Grouped::new(&facts.type_parameters, |row| row.function_type),
            fields: Grouped::new(&facts.fields, |row| row.record),
            initial_addresses: Grouped::new(&facts.initial_addresses, |row| row.global),
            strings: Grouped::new(&facts.strings, |row| row.global),
            library_functions: Grouped::new(&facts.library_functions, |row| row.function),
            loops: Grouped::new(&facts.loops, |row| row.header),
            edges: Grouped::new(&facts.edges, |row| row.block),
            edge_arguments: Grouped::new(&facts.edge_arguments, |row| row.block),
            operands: Grouped::new(&facts.operands, |row| row.value),
            constants: Grouped::new(&facts.constants, |row| row.value),
            slot_addresses: Grouped::new(&facts.slot_addresses, |row| row.value),
            global_addresses: Grouped::new(&facts.global_addresses, |row| row.value),
            function_addresses: Grouped::new(&facts.function_addresses, |row| row.value),
            members: Grouped::new(&facts.members, |row| row.value),
            indexings: Grouped::new(&facts.indexings, |row| row.value),
            accesses: Grouped::new(&facts.accesses, |row| row.value),
            call_sites: Grouped::new(&facts.call_sites, |row| row.value),
            opaques: Grouped::new(&facts.opaques, |row| row.value),
            placed,
            block_starts,
        }
    }

    /// `None` for a function with a body, and for unknown code.
    pub fn behaviour(&self, function: FunctionId) -> Option<&'a Behaviour> {
        self.library_functions.get(function).map(|row| &row.behaviour)
    }

    /// A block's parameters, then its instructions.
    pub fn values_in(&self, block: BlockId) -> &[ValueId] {
        &self.placed[self.block_starts[block.index()] as usize..self.block_starts[block.index() + 1] as usize]
    }

    pub fn block_parameters(&self, block: BlockId) -> &[ValueId] {
        let values = self.values_in(block);
        &values[..values.iter().take_while(|&&value| self.facts[value].op == Op::Parameter).count()]
    }

    pub fn instructions(&self, block: BlockId) -> &[ValueId] {
        &self.values_in(block)[self.block_parameters(block).len()..]
    }

    /// Empty if the function has no body.
    pub fn parameters(&self, function: FunctionId) -> &[ValueId] {
        self.facts.entry_block(function).map_or(&[], |entry| self.block_parameters(entry))
    }

    pub fn operands_of(&self, value: ValueId) -> impl ExactSizeIterator<Item = ValueId> + Clone + use<'a> {
        self.operands.of(value).iter().map(|row| row.operand)
    }

    /// The instruction must have an operand at this position.
    pub fn operand(&self, value: ValueId, position: usize) -> ValueId {
        self.operands.of(value)[position].operand
    }

    /// What a value was before any casts and assignments.
    pub fn uncast(&self, value: ValueId) -> ValueId {
        self.derivation(value, |op| matches!(op, Op::Convert | Op::Move)).last().unwrap_or(value)
    }

    /// A value, and those that it comes from through the first operands of such operations.
    pub fn derivation(&self, value: ValueId, is_passed: impl Fn(Op) -> bool) -> impl Iterator<Item = ValueId> {
        /// Keeps long chains from taking quadratic time.
        const LONGEST: usize = 12;
        let earlier = move |&value: &ValueId| is_passed(self.facts[value].op).then(|| self.operand(value, 0));
        std::iter::successors(Some(value), earlier).take(LONGEST)
    }

    /// A function's blocks by their `order`, so that each comes after its dominator.
    pub fn ordered_blocks(&self, function: FunctionId) -> Vec<BlockId> {
        let mut blocks: Vec<BlockId> = self.facts.blocks_of(function).collect();
        blocks.sort_unstable_by_key(|&block| self.facts[block].order);
        blocks
    }
}
