//! Removing what the evaluator made in case it was needed: dead code, needless block parameters and empty blocks.

mod blocks;
mod dead_code;
mod parameters;

use cranelift_entity::SecondaryMap;
pub use dead_code::{base_of, observed_globals};
use pefacts_ir::flow::reverse_postorder;
use pefacts_ir::{Block, BlockData, Body, FunctionId, GlobalId, Op, Slot, Types, Value};

/// `is_idle` tells the functions whose call does nothing but give a result, and `is_unobserved` the globals that
/// nothing reads.
pub fn clean(
    body: &mut Body,
    types: &Types,
    is_idle: &dyn Fn(FunctionId) -> bool,
    is_unobserved: &dyn Fn(GlobalId) -> bool,
) {
    loop {
        compact(body);
        let has_changed = parameters::remove_trivial(body, types) | dead_code::remove(body, is_idle, is_unobserved);
        if !blocks::simplify(body, types) && !has_changed {
            return;
        }
    }
}

/// Keeps only the blocks that can be reached and what they use, numbered in order.
fn compact(body: &mut Body) {
    let order = reverse_postorder(body);
    let mut old = std::mem::take(body);
    body.variables = std::mem::take(&mut old.variables);
    let mut blocks = SecondaryMap::<Block, Block>::with_default(Block::ENTRY);
    let mut values = SecondaryMap::<Value, Option<Value>>::with_capacity(old.values.len());
    let mut slots = SecondaryMap::<Slot, Option<Slot>>::new();
    for &block in &order {
        blocks[block] = body.blocks.push(BlockData::default());
    }

    // Definitions dominate their uses, so in this order an operand is either copied already or floating.
    let mut copy = |value: Value, body: &mut Body| {
        *values[value].get_or_insert_with(|| {
            let mut data = old.values[value].clone();
            if let Op::SlotAddress(slot) = &mut data.op {
                *slot = *slots[*slot].get_or_insert_with(|| body.slots.push(old.slots[*slot].clone()));
            }
            body.values.push(data)
        })
    };
    for &block in &order {
        let mut data = std::mem::take(&mut old.blocks[block]);
        for value in data.parameters.iter_mut().chain(&mut data.instructions) {
            *value = copy(*value, body);
            let mut op = std::mem::replace(&mut body.values[*value].op, Op::Undefined);
            op.operands_mut().into_iter().for_each(|operand| *operand = copy(*operand, body));
            body.values[*value].op = op;
        }
        data.terminator.map_uses(|value| copy(value, body));
        data.terminator.edges_mut().iter_mut().for_each(|edge| edge.target = blocks[edge.target]);
        body.blocks[blocks[block]] = data;
    }
}

/// Removes the parameters, other than the function's, that `is_kept` rejects, and their arguments.
fn retain_parameters(body: &mut Body, is_kept: impl Fn(Value) -> bool) -> bool {
    let kept: Vec<Vec<bool>> =
        body.blocks.values().map(|block| block.parameters.iter().map(|&it| is_kept(it)).collect()).collect();
    let retain = |values: &mut Vec<Value>, block: Block| {
        let mut kept = kept[block.as_u32() as usize].iter();
        values.retain(|_| kept.next() == Some(&true));
    };
    for (block, data) in body.blocks.iter_mut() {
        if block != Block::ENTRY {
            retain(&mut data.parameters, block);
        }
        data.terminator.edges_mut().iter_mut().for_each(|edge| retain(&mut edge.arguments, edge.target));
    }
    kept[1..].iter().flatten().any(|is_kept| !is_kept)
}
