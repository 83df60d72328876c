//! The structure of a body's control flow: dominators, loops and liveness.

mod dominators;
mod liveness;
mod loops;

use cranelift_entity::{EntitySet, SecondaryMap};
pub use dominators::Dominators;
pub use liveness::live_values;
pub use loops::{Loop, LoopNest};

use crate::{Block, Body};

/// For each block, the source of each edge that leads to it.
pub type Predecessors = SecondaryMap<Block, Vec<Block>>;

pub fn predecessors(body: &Body) -> Predecessors {
    let mut predecessors = Predecessors::with_capacity(body.blocks.len());
    for block in body.blocks.keys() {
        for successor in body.successors(block) {
            predecessors[successor].push(block);
        }
    }
    predecessors
}

/// The reachable blocks. Where there is a choice, the target of an earlier edge comes first.
pub fn reverse_postorder(body: &Body) -> Vec<Block> {
    let mut order = Vec::with_capacity(body.blocks.len());
    let mut seen = EntitySet::new();
    let mut stack = vec![(Block::ENTRY, body.successors(Block::ENTRY).rev())];
    while let Some((block, successors)) = stack.last_mut() {
        match successors.find(|&successor| seen.insert(successor)) {
            Some(successor) => stack.push((successor, body.successors(successor).rev())),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
