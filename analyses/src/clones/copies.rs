//! Functions that are the same up to renaming. A family of more than a few takes part in the other joins through its
//! first alone. What is found for that is then tried on the others, unless they are a crowd.

use ascent::aggregators::{count, min};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, Fragment, Statement, hash_of, renaming_hash};
use super::{LARGE_CLASS, Pair, Search, Settings, classes, similarity};

/// The functions of a family of up to this many are each searched, since other code may be nearer to one of them.
const FEW: usize = 4;

pub struct Copies {
    /// The functions that have a copy before them.
    pub later: FxHashSet<Statement>,
    /// The functions that the other joins look at.
    pub searched: Vec<Fragment>,
    /// For a function that is searched in the place of some copies, itself and those.
    families: FxHashMap<Statement, Vec<Statement>>,
}

ascent::ascent! {
    struct Rules;
    /// `(renamed, exact, function)`: hashes that the function shares with its renamed copies, and with its exact ones.
    relation hashes(u64, u64, Statement);
    /// `(renamed, first, size)`
    relation family(u64, Statement, usize);
    /// `(exact, first)`
    relation first_exact(u64, Statement);
    relation renamed_hash(u64);
    relation exact_hash(u64);
    relation later(Statement);
    /// `(earlier, function)`: the one pair that ties a function to its crowd.
    relation stands_for(Statement, Statement);
    /// `(first, function)`
    relation echoes(Statement, Statement);

    renamed_hash(renamed), exact_hash(exact) <-- hashes(renamed, exact, _);
    // CP1. A family is known by its first function.
    family(renamed, first, size) <--
        renamed_hash(renamed),
        agg first = min(function) in hashes(renamed, _, function),
        agg size = count() in hashes(renamed, _, _);
    first_exact(exact, first) <-- exact_hash(exact), agg first = min(function) in hashes(_, exact, function);
    later(function) <-- hashes(renamed, _, function), family(renamed, first, _), if first != function;
    // CP2. In a crowd, an exact copy is paired with the first of its kind, and that with the first of all.
    stands_for(if twin == function { *first } else { *twin }, function) <--
        family(renamed, first, size), if *size > LARGE_CLASS,
        hashes(renamed, exact, function), if first != function, first_exact(exact, twin);
    // CP3. In a smaller family, the first is searched for all.
    echoes(first, function) <--
        family(renamed, first, size), if (FEW + 1..=LARGE_CLASS).contains(size),
        hashes(renamed, _, function), if first != function;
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

    // Short functions have one shape by chance.
    let is_clone =
        |&(a, b): &(Statement, Statement)| super::judge(code, settings, code.tree(a), code.tree(b)).is_some();
    let mut echoes: Vec<_> = rules.echoes.into_par_iter().filter(is_clone).collect();
    echoes.sort_unstable();
    let mut families = FxHashMap::<Statement, Vec<Statement>>::default();
    echoes.iter().for_each(|&(first, function)| families.entry(first).or_insert_with(|| vec![first]).push(function));

    let left_out: FxHashSet<Statement> =
        rules.stands_for.iter().chain(&echoes).map(|&(_, function)| function).collect();
    let searched = functions.into_iter().filter(|function| !left_out.contains(&function.start)).collect();
    let crowds = rules.stands_for.par_iter().map(|&(a, b)| similarity::of_one_shape(code, code.tree(a), code.tree(b)));
    let later = rules.later.into_iter().map(|(function,)| function).collect();
    (Copies { later, searched, families }, crowds.collect())
}

impl Search<'_> {
    /// The pairs among the functions of each family that is searched through its first.
    pub(super) fn pairs_within_families(&self) -> Vec<Pair> {
        let pairs = self.copies.families.par_iter().flat_map_iter(|(_, family)| {
            (1..family.len()).flat_map(move |later| family[..later].iter().map(move |&a| (a, family[later])))
        });
        pairs.filter_map(|(a, b)| self.judge(self.code.tree(a), self.code.tree(b))).collect()
    }

    /// The pairs, and those that their likes make in the copies that were not searched.
    pub(super) fn with_echoes(&self, mut pairs: Vec<Pair>) -> Vec<Pair> {
        let code = self.code;
        let likes = |side: Fragment| -> Vec<Fragment> {
            let first = code[side.start].function;
            let moved = |&copy: &Statement| Fragment { start: side.start - first + copy, end: side.end - first + copy };
            self.copies.families.get(&first).map_or(vec![side], |family| family.iter().map(moved).collect())
        };
        let firsts = classes::connect(pairs.iter().map(|pair| (pair.a, pair.b)).collect());
        let mut sizes = FxHashMap::<Fragment, usize>::default();
        firsts.iter().for_each(|(&member, &first)| *sizes.entry(first).or_default() += likes(member).len());

        let between_functions =
            pairs.par_iter().filter(|pair| code[pair.a.start].function != code[pair.b.start].function);
        let proposed = between_functions.flat_map_iter(|pair| {
            let (of_a, of_b, is_large) = (likes(pair.a), likes(pair.b), sizes[&firsts[&pair.a]] > LARGE_CLASS);
            let width = of_b.len();
            let all = (1..of_a.len() * width).map(move |index| (index / width, index % width));
            // A large class needs only a few pairs for each member.
            let needed = all.filter(move |&(a, b)| !is_large || a == 0 || b == 0 || a == b);
            needed.map(move |(a, b)| (of_a[a].min(of_b[b]), of_a[a].max(of_b[b])))
        });
        let admits = |side| self.settings.admits(code, side);
        let echoes: Vec<Pair> = proposed
            .filter(|&(a, b)| self.may_pair(a.start, b.start) && admits(a) && admits(b))
            .filter_map(|(a, b)| self.judge(a, b))
            .collect();
        pairs.extend(echoes);
        pairs
    }
}
