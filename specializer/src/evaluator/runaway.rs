//! Noticing early that a part of a loop's key only counts.
//!
//! A program counter leads to static data that has not been read yet. A value that keeps changing without doing so,
//! in a loop whose way depends on dynamic data, would only use up the budget.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::key::{Key, KeyPart};
use crate::datum::Datum;
use crate::memory::ObjectId;

/// What a new value costs its part if its copy may leave the loop, or else has any dynamic branch.
const COST_WITH_EXIT: u32 = 10;
const COST_WITH_BRANCH: u32 = 1;
const MOST_COST: u32 = 160;

#[derive(Default)]
pub struct Runaways {
    cells_read: FxHashSet<(ObjectId, u64)>,
    values: FxHashSet<(KeyPart, Datum)>,
    costs: BTreeMap<KeyPart, u32>,
    /// How many of each part's values led to cells that had not been read: of the user's static data, and of any.
    finds: BTreeMap<KeyPart, (u32, u32)>,
}

/// What evaluating one copy of the loop's body did.
pub struct CopyReport<'r> {
    pub reads: &'r [(ObjectId, u64)],
    pub is_promised: &'r dyn Fn(ObjectId) -> bool,
    pub has_branch: bool,
    pub has_exit: bool,
}

impl Runaways {
    /// The part that is most like a program counter.
    pub fn best_guide(&self) -> Option<KeyPart> {
        self.finds.iter().max_by_key(|&(_, finds)| finds).map(|(&part, _)| part)
    }

    /// Returns the parts of `key` that have cost too much.
    pub fn note(&mut self, key: &Key, copy: CopyReport) -> Vec<KeyPart> {
        let known = self.cells_read.len();
        let is_promised = copy.reads.iter().any(|cell| !self.cells_read.contains(cell) && (copy.is_promised)(cell.0));
        self.cells_read.extend(copy.reads);
        let has_found = self.cells_read.len() > known;
        let cost = match copy {
            _ if has_found => 0,
            CopyReport { has_branch: true, has_exit: true, .. } => COST_WITH_EXIT,
            CopyReport { has_branch: true, .. } => COST_WITH_BRANCH,
            _ => 0,
        };
        for &(part, datum) in key {
            if self.values.insert((part, datum)) {
                *self.costs.entry(part).or_default() += cost;
                let finds = self.finds.entry(part).or_default();
                *finds = (finds.0 + u32::from(is_promised), finds.1 + u32::from(has_found));
            }
        }
        self.costs.iter().filter(|&(_, &cost)| cost > MOST_COST).map(|(&part, _)| part).collect()
    }
}
