//! What each instruction and function may read and write.

use pefacts_facts::SideEffects;

use crate::points_to::Solution;

pub fn analyze(_solution: &Solution) -> SideEffects {
    SideEffects::default()
}
