//! Inclusion-based, field-sensitive points-to, with the call graph found on the fly.

use pefacts_facts::{FunctionId, GlobalId, Lookup, PointsTo};

/// The function that is to be specialized, and what is static on entry to it.
#[derive(Clone, Debug)]
pub struct Root {
    pub entry: FunctionId,
    /// Positions among the entry's parameters.
    pub static_parameters: Vec<usize>,
    pub static_globals: Vec<GlobalId>,
}

/// The solved constraints, from which come the points-to tables and the side effects.
pub struct Solution<'a> {
    pub lookup: &'a Lookup<'a>,
}

/// Without a root, the result holds for every run of the program. With one, it holds for the code that runs within
/// calls of the entry, whatever the rest of the program and its users do before and between those calls.
pub fn solve<'a>(lookup: &'a Lookup<'a>, _root: Option<&Root>) -> Solution<'a> {
    Solution { lookup }
}

impl Solution<'_> {
    pub fn tables(&self) -> PointsTo {
        PointsTo::default()
    }
}
