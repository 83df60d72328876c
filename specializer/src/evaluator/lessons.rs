//! What failed guesses have taught. It only grows, but for a fresh start with each new key, which is why the passes end.

use std::collections::{BTreeMap, BTreeSet};

use pefacts_ir::{Diagnostic, FunctionId};
use rangemap::RangeSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::guesses::Member;
use super::join::Widening;
use super::key::{Key, KeyPart};
use super::pattern::{Family, Pattern};
use super::variant::Usage;
use crate::memory::ObjectId;

#[derive(Default)]
pub struct Lessons {
    pub dropped_keys: FxHashSet<KeyPart>,
    /// Keys beyond the strategy's.
    pub found_keys: FxHashSet<KeyPart>,
    /// What was learned of the loops before is about other copies of them.
    pub has_new_keys: bool,
    /// The positions of the entry's dynamic pointers through which stores are followed.
    pub followed_pointers: BTreeSet<u32>,
    /// The members of structs that hold a program counter, behind pointers that are not known.
    pub guessed: Vec<Member>,
    pub guesses_nothing: bool,
    /// For each copy of a loop, by the name of its place.
    pub widenings: FxHashMap<u64, Widening>,
    /// The places of loops and calls that are not worth trying to run to their end.
    pub not_static: FxHashSet<u64>,
    /// The allocations, by their chain of calls, that the residual has to make.
    pub real_allocations: FxHashSet<u64>,
    /// Learning them one by one has taken too many passes.
    pub are_all_allocations_real: bool,
    /// The objects that no constant can stand for.
    pub changing_tables: FxHashSet<ObjectId>,
    /// The objects that a residual function cannot take as static data.
    pub thawed: FxHashSet<ObjectId>,
    /// Learning them one by one has taken too many passes.
    pub freezes_nothing: bool,
    /// The parts of static data that the entry may write.
    pub written: BTreeMap<ObjectId, RangeSet<u64>>,
    /// The persistent objects that an unknown pointer may point to.
    pub escaped: BTreeSet<ObjectId>,
    /// The functions whose addresses the residual may load from static data.
    pub escaped_functions: BTreeSet<FunctionId>,
    /// Calls that become residual functions.
    pub shared: FxHashSet<(FunctionId, Key)>,
    /// Functions that gain too little from being specialized to their arguments.
    pub unprofitable: FxHashSet<FunctionId>,
    /// The calls of variadic functions, by their chain, whose `va_list` the residual needs.
    pub real_variadic_calls: FxHashSet<u64>,
    /// Patterns that several calls share, most general first.
    pub patterns: FxHashMap<Family, Vec<Pattern>>,
    /// What each residual function does to the objects that are lent to it.
    pub usages: FxHashMap<Pattern, BTreeMap<u32, Usage>>,
    /// Generic code looks at where it was called from, which any copying changes.
    pub keeps_entry_generic: bool,
    /// What made parts of static data dynamic.
    pub static_writes: BTreeSet<crate::Barrier>,
    pub notes: Vec<Diagnostic>,
    /// The current pass relied on something that has turned out false.
    pub is_pass_void: bool,
    /// The current pass is right, but the next would be better.
    pub is_pass_stale: bool,
}

impl Lessons {
    pub fn note(&mut self, note: Diagnostic) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
