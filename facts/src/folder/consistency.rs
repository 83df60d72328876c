//! What the analyses take for granted in the facts, beyond each id having its row.

use cranelift_entity::EntityRef;

use super::tsv::Fault;
use crate::schema::*;
use crate::{Lookup, Row};

/// A fault comes with the name of its relation.
type Checked = Result<(), (&'static str, Fault)>;

fn require<R: Row>(rows: &[R], message: &str, mut holds: impl FnMut(usize, &R) -> bool) -> Checked {
    match rows.iter().enumerate().find(|(index, row)| !holds(*index, row)) {
        Some((index, _)) => Err((R::INFO.name, Fault { row: Some(index), message: message.to_owned() })),
        None => Ok(()),
    }
}

/// The rows with one key must have the positions 0, 1, 2 and so on.
fn require_positions<R: Row, Key: Eq>(rows: &[R], key_and_position: impl Fn(&R) -> (Key, u32)) -> Checked {
    require(rows, "the position does not follow that of the row before", |index, row| {
        let (key, position) = key_and_position(row);
        let before = index.checked_sub(1).map(|before| key_and_position(&rows[before]));
        position == before.filter(|before| before.0 == key).map_or(0, |before| before.1 + 1)
    })
}

/// Following `next` from row to row must come to an end.
fn require_acyclic<R: Row>(rows: &[R], next: impl Fn(&R) -> Vec<usize>) -> Checked {
    let mut incoming = vec![0usize; rows.len()];
    rows.iter().flat_map(&next).for_each(|target| incoming[target] += 1);
    let mut ready: Vec<usize> = (0..rows.len()).filter(|&index| incoming[index] == 0).collect();
    while let Some(index) = ready.pop() {
        for target in next(&rows[index]) {
            incoming[target] -= 1;
            ready.extend((incoming[target] == 0).then_some(target));
        }
    }
    require(rows, "the row is part of itself, or of another that is", |index, _| incoming[index] == 0)
}

pub fn check(facts: &Facts) -> Checked {
    if facts.target.len() != 1 {
        return Err((TargetRow::INFO.name, Fault { row: None, message: "expected one row".to_owned() }));
    }
    require(&facts.target, "the pointer size must be 4 or 8", |_, row| matches!(row.pointer_size, 4 | 8))?;
    check_numbering(facts)?;
    check_positions(facts)?;
    let lookup = Lookup::new(facts);
    check_types(&lookup)?;
    check_values(&lookup)?;
    check_blocks(&lookup)
}

fn check_numbering(facts: &Facts) -> Checked {
    let firsts = |row: &FunctionRow| {
        [row.first_value, row.first_block, row.first_slot, row.first_variable, row.first_expression]
            .map(|it| it as usize)
    };
    let totals =
        [facts.values.len(), facts.blocks.len(), facts.slots.len(), facts.variables.len(), facts.expressions.len()];
    require(&facts.functions, "the `first_` columns do not divide their tables among the functions", |index, row| {
        let ends = facts.functions.get(index + 1).map_or(totals, firsts);
        let has_blocks = (row.first_block as usize) < ends[1];
        (index > 0 || firsts(row) == [0; 5])
            && firsts(row).iter().zip(ends).all(|(&first, end)| first <= end)
            && has_blocks == row.is_defined
    })?;
    const FOREIGN: &str = "it lies outside its function's range of ids";
    require(&facts.blocks, FOREIGN, |_, row| holds(facts.blocks_of(row.function), row.id))?;
    require(&facts.slots, FOREIGN, |_, row| holds(facts.slots_of(row.function), row.id))?;
    require(&facts.variables, FOREIGN, |_, row| holds(facts.variables_of(row.function), row.id))?;
    require(&facts.expressions, FOREIGN, |_, row| holds(facts.expressions_of(facts[row.block].function), row.id))?;
    require(&facts.values, FOREIGN, |_, row| {
        !facts.functions.is_empty() && holds(facts.values_of(facts.function_of(row.id)), row.id)
    })
}

/// Whether a run of consecutive ids holds `id`.
fn holds<Id: EntityRef>(mut ids: impl ExactSizeIterator<Item = Id>, id: Id) -> bool {
    let count = ids.len();
    ids.next().is_some_and(|first| id.index().wrapping_sub(first.index()) < count)
}

fn check_positions(facts: &Facts) -> Checked {
    require_positions(&facts.type_parameters, |row| (row.function_type, row.position))?;
    require_positions(&facts.operands, |row| (row.value, row.position))?;
    require_positions(&facts.edges, |row| (row.block, row.position))?;
    require(&facts.fields, "the fields are not in the order of their records", |index, row| {
        index == 0 || facts.fields[index - 1].record <= row.record
    })?;

    let mut is_taken = vec![Vec::new(); facts.blocks.len()];
    facts.values.iter().filter_map(|row| row.block).for_each(|block| is_taken[block.index()].push(false));
    require(&facts.values, "the positions in its block do not count from 0", |_, row| {
        row.block.is_none_or(|block| take(&mut is_taken[block.index()], row.position as usize))
    })?;
    let mut is_taken = vec![false; facts.blocks.len()];
    require(&facts.blocks, "the orders in its function do not count from 0 at the entry", |_, row| {
        let first = facts[row.function].first_block as usize;
        let own = &mut is_taken[first..first + facts.blocks_of(row.function).len()];
        take(own, row.order as usize) && (row.order == 0) == (row.id.index() == first)
    })
}

fn take(is_taken: &mut [bool], index: usize) -> bool {
    is_taken.get_mut(index).is_some_and(|is_taken| !std::mem::replace(is_taken, true))
}

fn check_types(lookup: &Lookup) -> Checked {
    let facts = lookup.facts;
    require(&facts.types, "a type of this kind needs an inner type", |_, row| {
        row.inner.is_some() || !(row.kind.is_function() || matches!(row.kind, TypeKind::Pointer | TypeKind::Array))
    })?;
    require_acyclic(&facts.types, |row| {
        // A record may hold a pointer to itself, so pointers to records end the walk.
        let inner = row.inner.filter(|&inner| row.kind == TypeKind::Array || !facts[inner].kind.is_record());
        inner.into_iter().chain(lookup.fields.of(row.id).iter().map(|field| field.ty)).map(TypeId::index).collect()
    })
}

fn check_values(lookup: &Lookup) -> Checked {
    let facts = lookup.facts;
    require(&facts.values, "it has the wrong number of rows in operands.tsv", |_, row| {
        operand_counts(row.op).contains(&lookup.operands.of(row.id).len())
    })?;
    require(&facts.values, "the table that describes its op has no row for it", |_, row| match row.op {
        Op::Constant => lookup.constants.get(row.id).is_some(),
        Op::SlotAddress => lookup.slot_addresses.get(row.id).is_some(),
        Op::GlobalAddress => lookup.global_addresses.get(row.id).is_some(),
        Op::FunctionAddress => lookup.function_addresses.get(row.id).is_some(),
        Op::Member => lookup.members.get(row.id).is_some(),
        Op::Element | Op::Offset | Op::Difference => lookup.indexings.get(row.id).is_some(),
        Op::Load | Op::Store | Op::Copy | Op::Clear => lookup.accesses.get(row.id).is_some(),
        Op::Call => lookup.call_sites.get(row.id).is_some(),
        Op::Opaque => lookup.opaques.get(row.id).is_some(),
        _ => true,
    })?;
    require(&facts.values, "a value has a block unless it is a constant or an address", |_, row| {
        row.block.is_some() == (Op::Parameter..Op::Unused).contains(&row.op)
    })?;
    let is_value_of = |function, value| holds(facts.values_of(function), value);
    require(&facts.operands, ELSEWHERE, |_, row| is_value_of(facts.function_of(row.value), row.operand))?;
    require(&facts.slot_addresses, ELSEWHERE, |_, row| is_value_of(facts[row.slot].function, row.value))?;
    require(&facts.call_sites, "the value is not a call", |_, row| facts[row.value].op == Op::Call)?;
    require(&facts.library_functions, "the function has a body", |_, row| !facts[row.function].is_defined)?;
    require(&facts.expressions, ELSEWHERE, |_, row| {
        let function = facts[row.block].function;
        row.value.is_none_or(|value| is_value_of(function, value))
            && row.parent.is_none_or(|parent| holds(facts.expressions_of(function), parent))
    })?;
    require_acyclic(&facts.expressions, |row| row.parent.into_iter().map(ExpressionId::index).collect())
}

const ELSEWHERE: &str = "it refers to a part of another function";

fn operand_counts(op: Op) -> std::ops::RangeInclusive<usize> {
    use Op::*;
    match op {
        Constant | Undefined | SlotAddress | GlobalAddress | FunctionAddress | LabelAddress | Parameter | Unused => {
            0..=0
        }
        Move | Negate | Complement | Not | Convert | Member | Load | Clear | StackAllocate => 1..=1,
        VaStart | VaArg | VaEnd => 1..=1,
        Call => 1..=usize::MAX,
        Opaque => 0..=usize::MAX,
        _ => 2..=2,
    }
}

fn check_blocks(lookup: &Lookup) -> Checked {
    let facts = lookup.facts;
    let is_with = |block: BlockId, value| holds(facts.values_of(facts[block].function), value);
    let is_not_after = |early: BlockId, late: BlockId| {
        facts[early].function == facts[late].function && facts[early].order <= facts[late].order
    };
    let is_before = |early, late| early != late && is_not_after(early, late);
    require(&facts.edges, ELSEWHERE, |_, row| facts[row.block].function == facts[row.target].function)?;
    require(&facts.blocks, ELSEWHERE, |_, row| row.operand.is_none_or(|operand| is_with(row.id, operand)))?;
    require(&facts.blocks, "its edges or its operand do not suit its terminator", |_, row| {
        let (edges, has_operand) = (lookup.edges.of(row.id).len(), row.operand.is_some());
        match row.terminator {
            Terminator::Jump => edges == 1,
            Terminator::Branch => edges == 2 && has_operand,
            Terminator::Switch => edges >= 1 && has_operand,
            Terminator::IndirectJump => has_operand,
            Terminator::AssemblyJump => edges >= 1,
            Terminator::Return | Terminator::Unreachable => edges == 0,
        }
    })?;
    require(&facts.blocks, "its dominator and its loop's header must come before it", |_, row| {
        row.dominator.is_none_or(|dominator| is_before(dominator, row.id))
            && row
                .innermost_loop
                .is_none_or(|header| is_not_after(header, row.id) && lookup.loops.get(header).is_some())
    })?;
    require(&facts.loops, "it must lie within its function and its parent", |_, row| {
        let header = &facts[row.header];
        (header.order + 1..=facts.blocks_of(header.function).len() as u32).contains(&row.end_order)
            && row.parent.is_none_or(|parent| is_before(parent, row.header) && lookup.loops.get(parent).is_some())
    })?;
    let edge = |block, position: u32| lookup.edges.of(block).get(position as usize);
    require(&facts.switch_cases, "the block has no such edge", |_, row| edge(row.block, row.edge).is_some())?;
    require(
        &facts.edge_arguments,
        "it does not pass a value of its function to a parameter of the edge's target",
        |_, row| {
            let parameter = &facts[row.parameter];
            edge(row.block, row.edge).is_some_and(|edge| parameter.block == Some(edge.target))
                && parameter.op == Op::Parameter
                && is_with(row.block, row.argument)
        },
    )
}
