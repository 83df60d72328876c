//! Which values each block still needs.

use cranelift_entity::SecondaryMap;

use super::Predecessors;
use crate::{Block, Body, Value};

/// For each block, in ascending order, the values of other blocks that it or a block after it uses. Its own
/// parameters and floating values are not among them.
pub fn live_values(body: &Body, predecessors: &Predecessors) -> SecondaryMap<Block, Vec<Value>> {
    let mut home = SecondaryMap::<Value, Option<Block>>::with_capacity(body.values.len());
    for (block, data) in body.blocks.iter() {
        for &value in data.parameters.iter().chain(&data.instructions) {
            home[value] = Some(block);
        }
    }
    let mut uses = Vec::new();
    for (block, data) in body.blocks.iter() {
        let operands = data.instructions.iter().flat_map(|&instruction| body.op(instruction).operands());
        let foreign = operands.chain(data.terminator.uses()).filter(|&it| home[it].is_some_and(|home| home != block));
        uses.extend(foreign.map(|value| (value, block)));
    }
    uses.sort_unstable();

    let mut live = SecondaryMap::<Block, Vec<Value>>::with_capacity(body.blocks.len());
    let mut stack = Vec::new();
    for (value, user) in uses {
        stack.push(user);
        while let Some(block) = stack.pop() {
            if home[value] != Some(block) && live[block].last() != Some(&value) {
                live[block].push(value);
                stack.extend(&predecessors[block]);
            }
        }
    }
    live
}
