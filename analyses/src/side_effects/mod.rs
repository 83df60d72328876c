//! What each instruction and function may read and write, what it must write, and what else it does.

mod actors;
mod must_write;
mod names;
mod objects;
mod rules;
mod tables;

pub use names::NamedEffects;
use pefacts_facts::SideEffects;

use crate::points_to::Solution;

/// All relations but `effects`, for which there is [`NamedEffects`].
pub fn analyze(solution: &Solution) -> SideEffects {
    let (summaries, must_write) = rayon::join(|| rules::summarize(solution), || must_write::find(solution));
    tables::export(solution, summaries, &must_write)
}
