//! Inclusion-based, field-sensitive points-to, with the call graph found on the fly.
//!
//! Each function's facts become a [`template`] of constraints. The [`solver`] puts instances of those into the
//! [`graph`] as calls reach them, and the [`rules`] solve the graph in rounds. `docs/points-to.md` gives the model and
//! its assumptions.

mod calls;
mod catalog;
mod disguises;
mod graph;
mod memory;
#[cfg(test)]
mod oracle;
mod rules;
mod signatures;
mod solution;
mod solver;
mod static_data;
mod tables;
mod targets;
mod template;
mod world;
mod wrappers;

pub(crate) use calls::{Activation, Runs};
pub(crate) use memory::Mode;
use pefacts_facts::{FunctionId, GlobalId, Lookup};
use rayon::prelude::*;
pub use solution::Solution;
pub(crate) use solution::sorted;
pub(crate) use solver::Phase;
pub(crate) use template::{Referent, Timing};

/// The function that is to be specialized, and what is static on entry to it.
#[derive(Clone, Debug)]
pub struct Root {
    pub entry: FunctionId,
    /// Positions among the entry's parameters.
    pub static_parameters: Vec<usize>,
    pub static_globals: Vec<GlobalId>,
}

/// Without a root, the result holds for every run of the program. With one, it holds for the code that runs within
/// calls of the entry, whatever the rest of the program and its users do before and between those calls.
pub fn solve<'a>(lookup: &'a Lookup<'a>, root: Option<&Root>) -> Solution<'a> {
    let functions = &lookup.facts.functions;
    let (templates, signatures): (Vec<_>, _) = rayon::join(
        || functions.par_iter().map(|function| template::of_function(lookup, function.id).into()).collect(),
        || signatures::Signatures::new(lookup),
    );
    let mut solver = solver::Solver::new(lookup, templates, signatures, root);
    solver.run();
    Solution::new(solver)
}

/// Whether a function is one of those by which alias tests ask their questions.
fn is_alias_check(name: &str) -> bool {
    matches!(name, "MAYALIAS" | "MUSTALIAS" | "NOALIAS")
}
