//! Functions that are the same up to renaming. A crowd of them takes part in the other joins through its first alone.

use ascent::aggregators::{count, min};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, Fragment, Statement, hash_of, renaming_hash};
use super::{LARGE_CLASS, Pair, Settings, similarity};

pub struct Copies {
    /// The functions that have a copy before them.
    pub later: FxHashSet<Statement>,
    /// The functions that the other joins look at.
    pub searched: Vec<Fragment>,
}

ascent::ascent! {
    struct Rules;
    /// `(renamed, exact, function)`: hashes that the function shares with its renamed copies, and with its exact ones.
    relation hashes(u64, u64, Statement);
    /// `(renamed, first, is_crowded)`
    relation family(u64, Statement, bool);
    /// `(exact, first)`
    relation first_exact(u64, Statement);
    relation renamed_hash(u64);
    relation exact_hash(u64);
    relation later(Statement);
    /// `(earlier, function)`: the one pair that ties a function to its crowd.
    relation stands_for(Statement, Statement);

    renamed_hash(renamed), exact_hash(exact) <-- hashes(renamed, exact, _);
    // CP1. A family is known by its first function.
    family(renamed, first, size > LARGE_CLASS) <--
        renamed_hash(renamed),
        agg first = min(function) in hashes(renamed, _, function),
        agg size = count() in hashes(renamed, _, _);
    first_exact(exact, first) <-- exact_hash(exact), agg first = min(function) in hashes(_, exact, function);
    later(function) <-- hashes(renamed, _, function), family(renamed, first, _), if first != function;
    // CP2. In a crowd, an exact copy is paired with the first of its kind, and that with the first of all.
    stands_for(if twin == function { *first } else { *twin }, function) <--
        family(renamed, first, true), hashes(renamed, exact, function), if first != function, first_exact(exact, twin);
}

/// Also returns the pairs of the functions that are not searched.
pub fn find(code: &Code, settings: Settings) -> (Copies, Vec<Pair>) {
    let functions: Vec<Fragment> = code.functions().filter(|&function| settings.admits(code, function)).collect();
    let hashes = functions.par_iter().map(|&function| {
        let renamed =
            hash_of((code[function.start].tree_shape, renaming_hash(code.tokens(function), &mut FxHashMap::default())));
        (renamed, hash_of((renamed, code.exact_hash(function))), function.start)
    });
    let mut rules = Rules { hashes: hashes.collect(), ..Rules::default() };
    rules.run();

    let crowded: FxHashSet<Statement> = rules.stands_for.iter().map(|&(_, function)| function).collect();
    let searched = functions.into_iter().filter(|function| !crowded.contains(&function.start)).collect();
    let pairs = rules.stands_for.par_iter().map(|&(a, b)| similarity::of_one_shape(code, code.tree(a), code.tree(b)));
    (Copies { later: rules.later.into_iter().map(|(function,)| function).collect(), searched }, pairs.collect())
}
