//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy.

use cranelift_entity::SecondaryMap;

use super::{Predecessors, reverse_postorder};
use crate::{Block, Body};

pub struct Dominators {
    parent: SecondaryMap<Block, Option<Block>>,
    /// Each block's number in a preorder walk of the tree, and how many blocks it dominates.
    subtree: SecondaryMap<Block, (u32, u32)>,
}

impl Dominators {
    pub fn new(body: &Body, predecessors: &Predecessors) -> Dominators {
        let order = reverse_postorder(body);
        let mut rank = SecondaryMap::<Block, usize>::with_capacity(body.blocks.len());
        for (index, &block) in order.iter().enumerate() {
            rank[block] = index;
        }

        let mut parent = SecondaryMap::<Block, Option<Block>>::with_capacity(body.blocks.len());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &order[1..] {
                let up = |block: Block| parent[block].unwrap_or(Block::ENTRY);
                // Last first: the exits of a long chain of tests then each take one step.
                let placed = predecessors[block].iter().rev().filter(|&&it| it == Block::ENTRY || parent[it].is_some());
                let common = placed.copied().reduce(|mut left, mut right| {
                    while left != right {
                        if rank[left] > rank[right] { left = up(left) } else { right = up(right) }
                    }
                    left
                });
                changed |= std::mem::replace(&mut parent[block], common) != common;
            }
        }

        let mut subtree = SecondaryMap::<Block, (u32, u32)>::with_default((0, 1));
        for &block in order.iter().rev() {
            if let Some(parent) = parent[block] {
                subtree[block].0 = subtree[parent].1;
                subtree[parent].1 += subtree[block].1;
            }
        }
        for &block in &order {
            subtree[block].0 += parent[block].map_or(0, |parent| subtree[parent].0);
        }
        Dominators { parent, subtree }
    }

    /// `None` for the entry and for blocks that cannot be reached.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (first, count) = self.subtree[dominator];
        (first..first + count).contains(&self.subtree[block].0)
    }
}
