//! Similar functions, and similar blocks.
//!
//! A fragment is a bag of features, one for each statement. Put all features in one order, the rarest first. Two bags
//! of which the larger has `n` features and that share `k` must then share one of their first `n - k + 1`. So the join
//! looks at those alone, and they are rare.

use std::cmp::Ordering;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::code::{Code, Fragment, Wording, hash_of};
use super::pages::{self, Page};
use super::{Pair, Search};

/// A way to turn a statement into a feature.
struct View {
    key: fn(&Wording) -> u64,
    /// By how many points the share of common features may fall short of the least similarity. An edited statement
    /// is another feature, though most of its tokens remain.
    slack: u32,
}

/// Shapes survive renaming. Texts are so much rarer that they can be allowed more edits.
const VIEWS: [View; 2] =
    [View { key: |wording| wording.shape, slack: 10 }, View { key: |wording| wording.text, slack: 40 }];

/// Blocks below this depth are found as runs only, since a statement is a feature of each block around it.
const DEEPEST_BLOCK: u32 = 16;

/// An index into the fragments of one join.
type Item = u32;

pub fn similar_functions(search: &Search) -> Vec<Pair> {
    similar(search, &search.copies.searched)
}

pub fn similar_blocks(search: &Search) -> Vec<Pair> {
    let code = search.code;
    let statements = search.copies.searched.par_iter().flat_map_iter(|function| function.statements().skip(1));
    let blocks = statements.filter(|&statement| code[statement].depth <= DEEPEST_BLOCK).map(|it| code.tree(it));
    similar(search, &blocks.filter(|&block| search.settings.admits(code, block)).collect::<Vec<_>>())
}

fn similar(search: &Search, fragments: &[Fragment]) -> Vec<Pair> {
    let mut proposed: Vec<(Item, Item)> = VIEWS.par_iter().flat_map(|view| propose(search, fragments, view)).collect();
    proposed.par_sort_unstable();
    proposed.dedup();
    proposed.into_par_iter().filter_map(|(a, b)| search.judge(fragments[a as usize], fragments[b as usize])).collect()
}

fn propose(search: &Search, fragments: &[Fragment], view: &View) -> Vec<(Item, Item)> {
    let code = search.code;
    let percent = search.settings.min_similarity.saturating_sub(view.slack).max(1) as usize;
    let needed = |features: usize| (features * percent).div_ceil(100);
    let bags = bags(code, fragments, view);
    let rarest = (0..).zip(fragments).zip(&bags).flat_map(|((item, &fragment), bag)| {
        let node = &code[fragment.start];
        let order = [u64::from(code.size(fragment)) << 32 | node.tree_shape >> 32, node.tree_text];
        bag[..=bag.len() - needed(bag.len())].iter().map(move |&feature| (feature, order, item))
    });
    let rarest = pages::paginate(rarest.collect());
    let fit = |a: Item, b: Item| {
        let (a, b) = (fragments[a as usize], fragments[b as usize]);
        a.len().min(b.len()) >= needed(a.len().max(b.len())) && search.may_pair(a.start, b.start)
    };
    let overlap = |a: Item, b: Item| {
        let (a, b) = (&bags[a as usize], &bags[b as usize]);
        common_count(a, b) >= needed(a.len().max(b.len()))
    };
    pages::in_shares(&rarest, hash_of, |probes| {
        let rules = ascent::ascent_run! {
            /// `(page, fragment)`: one of the fragment's rarest features is the page's.
            relation rare(Page, Item) = rarest.clone();
            /// This thread's share of `rare`.
            relation probe(Page, Item) = probes;
            relation meets(Item, Item);
            relation proposed(Item, Item);

            // CF1. They share a rare feature, and are near enough in size.
            meets(a, b) <-- probe(page, a), rare(page, b), if a < b && fit(*a, *b);
            // CF2. They share enough features.
            proposed(a, b) <-- meets(a, b), if overlap(*a, *b);
        };
        rules.proposed
    })
}

/// The features of each fragment, the rarest first. A key's second occurrence is another feature than its first.
fn bags(code: &Code, fragments: &[Fragment], view: &View) -> Vec<Vec<u64>> {
    let keys = |fragment: &Fragment| fragment.statements().map(|statement| (view.key)(code.wording(statement)));
    // A count in the high half, and in the low half a number that tells the keys apart.
    let mut rarity = FxHashMap::<u64, u64>::default();
    for key in fragments.iter().flat_map(keys) {
        let number = rarity.len() as u64;
        *rarity.entry(key).or_insert(number) += 1 << 32;
    }
    let mut ordered: Vec<&mut u64> = rarity.values_mut().collect();
    ordered.sort_unstable();
    ordered.into_iter().zip(0..).for_each(|(rarity, rank)| *rarity = rank << 32);
    let bag = |fragment| {
        let mut bag: Vec<u64> = keys(fragment).map(|key| rarity[&key]).collect();
        bag.sort_unstable();
        for repeats in bag.chunk_by_mut(|a, b| a == b) {
            repeats.iter_mut().rev().zip(0..).for_each(|(feature, nth)| *feature |= u64::from(u32::MAX - nth));
        }
        bag
    };
    fragments.par_iter().map(bag).collect()
}

/// How many items two sorted bags share.
pub fn common_count(a: &[u64], b: &[u64]) -> usize {
    let (mut in_a, mut in_b, mut common) = (0, 0, 0);
    while in_a < a.len() && in_b < b.len() {
        let order = a[in_a].cmp(&b[in_b]);
        common += usize::from(order == Ordering::Equal);
        in_a += usize::from(order != Ordering::Greater);
        in_b += usize::from(order != Ordering::Less);
    }
    common
}
