//! The maximal pairs, and the classes that they connect.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ascent::Dual;
use pefacts_facts::CloneType;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, Fragment, Statement};
use super::{LARGE_CLASS, Pair};

pub struct Class {
    /// In source order.
    pub members: Vec<Fragment>,
    /// Each with the members that stand for its sides.
    pub pairs: Vec<(Pair, [Fragment; 2])>,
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
    let members = members(code, &pairs);
    let firsts = connect(pairs.iter().map(|pair| (members[&pair.a], members[&pair.b])).collect());
    let mut by_first: BTreeMap<Fragment, Vec<_>> = BTreeMap::new();
    for pair in pairs {
        let sides = [members[&pair.a], members[&pair.b]];
        by_first.entry(firsts[&sides[0]]).or_default().push((pair, sides));
    }
    let mut classes: Vec<Class> = by_first.into_values().map(class).collect();
    classes.sort_by_cached_key(|class| Reverse(class.repeated_tokens(code)));
    classes
}

/// For each function that these pairs put in a large class, the first of that class.
pub fn crowds(pairs: &[Pair]) -> FxHashMap<Statement, Statement> {
    let firsts = connect(pairs.iter().map(|pair| (pair.a, pair.b)).collect());
    let mut sizes = FxHashMap::<Fragment, usize>::default();
    firsts.values().for_each(|&first| *sizes.entry(first).or_default() += 1);
    firsts.iter().filter(|(_, first)| sizes[*first] > LARGE_CLASS).map(|(it, first)| (it.start, first.start)).collect()
}

/// For each fragment, one that is the same for all that the pairs connect it with.
pub fn connect(pairs: Vec<(Fragment, Fragment)>) -> FxHashMap<Fragment, Fragment> {
    let rules = ascent::ascent_run! {
        relation pair(Fragment, Fragment) = pairs;
        /// The first member of the fragment's class.
        lattice first(Fragment, Dual<(Statement, Statement)>);

        // CC1. A class is what pairs connect.
        first(a, Dual((a.start, a.end))), first(b, Dual((a.start, a.end))) <-- pair(a, b);
        first(b, *known) <-- first(a, known), pair(a, b);
        first(a, *known) <-- first(b, known), pair(a, b);
        // CC2. This follows from CC1, but halves a long chain of pairs in each round.
        first(a, *further) <-- first(a, ?Dual((start, end))), first(Fragment { start: *start, end: *end }, further);
    };
    rules.first.into_iter().map(|(member, Dual((start, end)))| (member, Fragment { start, end })).collect()
}

/// The member that stands for each side. A place that several pairs cut a little differently is one member.
fn members(code: &Code, pairs: &[Pair]) -> FxHashMap<Fragment, Fragment> {
    // The cut that is chosen is the one with the most unedited copies, or else with the most copies.
    let mut uses = FxHashMap::<Fragment, [usize; 2]>::default();
    for (side, ty) in pairs.iter().flat_map(|pair| [(pair.a, pair.ty), (pair.b, pair.ty)]) {
        uses.entry(side).or_default()[usize::from(ty == CloneType::Edited)] += 1;
    }
    let mut sides: Vec<Fragment> = uses.keys().copied().collect();
    sides.sort_by_cached_key(|&side| (Reverse((uses[&side], code.size(side))), side));
    let mut chosen = BTreeSet::<(Statement, Fragment)>::new();
    let member = |side: Fragment| {
        let lowest = Fragment { start: 0, end: 0 };
        let mut near = chosen.range((side.start, lowest)..(side.end, lowest)).map(|&(_, member)| member);
        let member = near.find(|&it| mostly_holds(code, it, side) && mostly_holds(code, side, it)).unwrap_or(side);
        chosen.insert((member.middle(), member));
        (side, member)
    };
    sides.into_iter().map(member).collect()
}

fn mostly_holds(code: &Code, outer: Fragment, inner: Fragment) -> bool {
    code.overlap(outer, inner) as usize * 4 >= code.size(inner) as usize * 3
}

fn class(pairs: Vec<(Pair, [Fragment; 2])>) -> Class {
    const PAIRS_FOR_EACH_MEMBER: usize = 4;
    let mut members: Vec<Fragment> = pairs.iter().flat_map(|&(_, sides)| sides).collect();
    members.sort_unstable();
    members.dedup();
    let mut class = Class { members, pairs };
    if class.is_abridged() {
        class.pairs.sort_by_key(|(pair, _)| (pair.ty, Reverse(pair.similarity)));
        let mut counts = FxHashMap::<Fragment, usize>::default();
        class.pairs.retain(|(_, sides)| {
            let seen = sides.map(|member| *counts.entry(member).and_modify(|count| *count += 1).or_insert(1));
            seen[0].min(seen[1]) <= PAIRS_FOR_EACH_MEMBER
        });
    }
    class
}

/// Drops each pair of which a larger one holds most of both sides.
fn maximal(code: &Code, pairs: Vec<Pair>) -> Vec<Pair> {
    let function = |fragment: Fragment| code[fragment.start].function;
    let outdoes = |outer: usize, inner: usize| {
        let rank = |index: usize| (code.size(pairs[index].a) + code.size(pairs[index].b), index);
        rank(outer) > rank(inner)
            && mostly_holds(code, pairs[outer].a, pairs[inner].a)
            && mostly_holds(code, pairs[outer].b, pairs[inner].b)
    };
    let around_middle = |it: Fragment| std::iter::successors(Some(it.middle()), |&it| code[it].parent);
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
