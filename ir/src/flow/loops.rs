//! Loops, irreducible ones included, as nested strongly connected components.
//!
//! A loop's header is its first block in reverse postorder. Its inner loops are the components that remain without
//! the header. So every cycle passes through the header of a loop that holds the whole cycle.

use cranelift_entity::SecondaryMap;

use super::{Predecessors, reverse_postorder};
use crate::{Block, Body};

#[derive(Clone, Debug)]
pub struct Loop {
    /// Its blocks' positions in [`LoopNest::order`]; the first is the header's.
    pub positions: std::ops::Range<usize>,
    /// The header of the loop around it.
    pub parent: Option<Block>,
}

#[derive(Default)]
pub struct LoopNest {
    /// The reachable blocks, with each loop's together. An edge leads forward, or to the header of a loop that it is in.
    pub order: Vec<Block>,
    pub position: SecondaryMap<Block, usize>,
    /// The loop that each header starts.
    pub loops: SecondaryMap<Block, Option<Loop>>,
    /// The header of the innermost loop that holds each block. A header is in its own loop.
    pub innermost: SecondaryMap<Block, Option<Block>>,
}

enum Step {
    /// Place this component, which lies in the loop with this header.
    Place(Vec<Block>, Option<Block>),
    Close(Block),
}

impl LoopNest {
    pub fn new(body: &Body, predecessors: &Predecessors) -> LoopNest {
        let order = reverse_postorder(body);
        let mut rank = SecondaryMap::<Block, usize>::with_capacity(body.blocks.len());
        for (index, &block) in order.iter().enumerate() {
            rank[block] = index;
        }
        let mut nest = LoopNest::default();
        let mut unplaced = SecondaryMap::with_capacity(body.blocks.len());
        let mut steps: Vec<Step> = Vec::new();
        let mut split = |blocks: &[Block], header: Option<Block>, steps: &mut Vec<Step>| {
            let found = components(blocks, predecessors, &mut unplaced);
            steps.extend(found.into_iter().rev().map(|component| Step::Place(component, header)));
        };
        split(&order, None, &mut steps);
        while let Some(step) = steps.pop() {
            match step {
                Step::Place(mut component, parent) => {
                    let (first, position) = (component[0], nest.order.len());
                    nest.position[first] = position;
                    nest.order.push(first);
                    nest.innermost[first] = parent;
                    if component.len() > 1 || predecessors[first].contains(&first) {
                        nest.innermost[first] = Some(first);
                        nest.loops[first] = Some(Loop { positions: position..position, parent });
                        steps.push(Step::Close(first));
                        component.sort_unstable_by_key(|&block| rank[block]);
                        split(&component[1..], Some(first), &mut steps);
                    }
                }
                Step::Close(header) => {
                    if let Some(closed) = &mut nest.loops[header] {
                        closed.positions.end = nest.order.len();
                    }
                }
            }
        }
        nest
    }

    /// Whether the loop with this header holds `block`.
    pub fn contains(&self, header: Block, block: Block) -> bool {
        self.loops[header].as_ref().is_some_and(|it| it.positions.contains(&self.position[block]))
    }
}

/// The second pass of Kosaraju's algorithm, on blocks in reverse postorder. The components come in topological order,
/// each with its first block first. `unplaced` is all false before and after.
fn components(
    blocks: &[Block],
    predecessors: &Predecessors,
    unplaced: &mut SecondaryMap<Block, bool>,
) -> Vec<Vec<Block>> {
    for &block in blocks {
        unplaced[block] = true;
    }
    let mut components = Vec::new();
    for &first in blocks {
        if !std::mem::take(&mut unplaced[first]) {
            continue;
        }
        let mut component = vec![first];
        let mut visited = 0;
        while let Some(&block) = component.get(visited) {
            component.extend(predecessors[block].iter().filter(|&&it| std::mem::take(&mut unplaced[it])));
            visited += 1;
        }
        components.push(component);
    }
    components
}
