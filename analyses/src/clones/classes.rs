//! The maximal pairs, and the classes that they connect.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ascent::Dual;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, Fragment, Statement};
use super::{LARGE_CLASS, Pair};

pub struct Class {
    /// In source order.
    pub members: Vec<Fragment>,
    pub pairs: Vec<Pair>,
}

impl Class {
    pub fn is_abridged(&self) -> bool {
        self.members.len() > LARGE_CLASS
    }

    pub fn repeated_tokens(&self, code: &Code) -> u32 {
        let sizes = self.members.iter().map(|&member| code.size(member));
        sizes.clone().fold(0, u32::saturating_add) - sizes.max().unwrap_or(0)
    }
}

/// Those that repeat the most come first.
pub fn group(code: &Code, pairs: Vec<Pair>) -> Vec<Class> {
    let pairs = maximal(code, pairs);
    let rules = ascent::ascent_run! {
        relation pair(Fragment, Fragment) = pairs.iter().map(|pair| (pair.a, pair.b)).collect();
        /// The first member of the fragment's class.
        lattice first(Fragment, Dual<(Statement, Statement)>);

        // CC1. A class is what pairs connect.
        first(a, Dual((a.start, a.end))), first(b, Dual((a.start, a.end))) <-- pair(a, b);
        first(b, *known) <-- first(a, known), pair(a, b);
        first(a, *known) <-- first(b, known), pair(a, b);
        // CC2. This follows from CC1, but halves a long chain of pairs in each round.
        first(a, *further) <-- first(a, ?Dual((start, end))), first(Fragment { start: *start, end: *end }, further);
    };
    let firsts: FxHashMap<Fragment, _> = rules.first.into_iter().map(|(member, first)| (member, first.0)).collect();
    let mut by_first: BTreeMap<_, Vec<Pair>> = BTreeMap::new();
    pairs.into_iter().for_each(|pair| by_first.entry(firsts[&pair.a]).or_default().push(pair));
    let mut classes: Vec<Class> = by_first.into_values().map(class).collect();
    classes.sort_by_cached_key(|class| Reverse(class.repeated_tokens(code)));
    classes
}

fn class(pairs: Vec<Pair>) -> Class {
    const PAIRS_FOR_EACH_MEMBER: usize = 4;
    let mut members: Vec<Fragment> = pairs.iter().flat_map(|pair| [pair.a, pair.b]).collect();
    members.sort_unstable();
    members.dedup();
    let mut class = Class { members, pairs };
    if class.is_abridged() {
        class.pairs.sort_by_key(|pair| (pair.ty, Reverse(pair.similarity)));
        let mut counts = FxHashMap::<Fragment, usize>::default();
        class.pairs.retain(|pair| {
            let seen =
                [pair.a, pair.b].map(|member| *counts.entry(member).and_modify(|count| *count += 1).or_insert(1));
            seen[0].min(seen[1]) <= PAIRS_FOR_EACH_MEMBER
        });
    }
    class
}

/// Drops each pair of which a larger one holds most of both sides.
fn maximal(code: &Code, pairs: Vec<Pair>) -> Vec<Pair> {
    let function = |fragment: Fragment| code[fragment.start].function;
    let mostly_holds = |outer: Fragment, inner: Fragment| {
        let (start, end) = (outer.start.max(inner.start), outer.end.min(inner.end));
        start < end && code.size(Fragment { start, end }) as usize * 4 >= code.size(inner) as usize * 3
    };
    let outdoes = |outer: usize, inner: usize| {
        let rank = |index: usize| (code.size(pairs[index].a) + code.size(pairs[index].b), index);
        rank(outer) > rank(inner)
            && mostly_holds(pairs[outer].a, pairs[inner].a)
            && mostly_holds(pairs[outer].b, pairs[inner].b)
    };
    let around_middle =
        |it: Fragment| std::iter::successors(Some(it.start.midpoint(it.end - 1)), |&it| code[it].parent);
    let rules = ascent::ascent_run! {
        /// `(index, a, b)`
        relation pair(usize, Fragment, Fragment) = pairs.iter().enumerate().map(|(index, it)| (index, it.a, it.b)).collect();
        /// `(statement, function, pair)`: the pair's first side has the statement, and its second lies in the function.
        relation spans(Statement, Statement, usize);
        relation outdone(usize);

        spans(statement, function(*b), index) <-- pair(index, a, b), for statement in code.outermost(*a);
        // CM1. What holds most of a fragment holds its middle.
        outdone(inner) <--
            pair(inner, a, b),
            for statement in around_middle(*a),
            spans(statement, function(*b), outer),
            if outdoes(*outer, *inner);
    };
    let outdone: FxHashSet<usize> = rules.outdone.into_iter().map(|(index,)| index).collect();
    pairs.iter().enumerate().filter(|(index, _)| !outdone.contains(index)).map(|(_, &pair)| pair).collect()
}
