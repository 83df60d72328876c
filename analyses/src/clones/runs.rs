//! Similar runs of statements. A short match is grown both ways, over small gaps, as far as it goes.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::code::{Code, Fragment, Statement, hash_of, renaming_hash};
use super::pages::{self, Page};
use super::{Pair, Search, similarity};

/// Two statements that correspond; the first ends before the second starts.
type Link = (Statement, Statement);

/// How many statements may be passed over on each side, in the order of preference.
const GAPS: [(usize, usize); 9] = [(0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (1, 2), (2, 1), (2, 2)];

pub fn similar_runs(search: &Search) -> Vec<Pair> {
    let code = search.code;
    let windows = pages::paginate(windows(search));
    let is_seed = |a: Statement, b: Statement| {
        // If the statements around them match, the run is found there.
        let around = |statement: Statement| code[statement].parent.filter(|&it| !code.is_function(it));
        let is_inside_match =
            around(a).zip(around(b)).is_some_and(|(a, b)| a != b && code[a].tree_text == code[b].tree_text);
        search.may_pair(a, b) && !is_inside_match && resemble(code, (a, b))
    };
    // The order of the cases of one `switch` means nothing, so each is a clone by itself.
    let may_grow = |(a, b): Link| code[a].parent != code[b].parent || !code.is_case(a);
    let backward = |link| may_grow(link).then(|| step(code, link, |statement| code[statement].previous))?;
    let forward = |link| may_grow(link).then(|| step(code, link, |statement| code.next(statement)))?;
    let function = |statement: Statement| hash_of(code[statement].function);
    let runs = pages::in_shares(&windows, function, |probes| {
        let rules = ascent::ascent_run! {
            /// `(page, statement)`: up to renaming, the tokens from the statement on start as the page's do.
            relation window(Page, Statement) = windows.clone();
            /// This thread's share of `window`.
            relation probe(Page, Statement) = probes;
            relation linked(Link);
            /// `(link, earlier)`
            relation follows(Link, Option<Link>);
            relation first(Link);
            /// `(first, last, next)`: a run reaches from `first` at least to `last`.
            relation reaches(Link, Link, Option<Link>);
            /// `(first, last)`
            relation run(Link, Link);

            // CR1. Two statements start the same window.
            linked((*a, *b)) <-- probe(page, a), window(page, b), if a < b && is_seed(*a, *b);
            // CR2. Go back to where the likeness starts.
            follows(link, backward(*link)) <-- linked(link);
            linked(earlier) <-- follows(_, ?Some(earlier));
            first(link) <-- follows(link, ?None);
            // CR3. Go forward from there, until the likeness ends or the first side would run into the second.
            reaches(link, link, forward(*link)) <-- first(link);
            reaches(start, next, forward(*next)) <-- reaches(start, _, ?Some(next)), if code[next.0].end <= start.1;
            run(start, last) <-- reaches(start, last, next), if next.is_none_or(|next| code[next.0].end > start.1);
            // CR4. In the latter case the code repeats once more, and another run starts.
            first(next) <-- reaches(start, _, ?Some(next)), if code[next.0].end > start.1;
        };
        rules.run
    });
    let side = |start: Statement, last: Statement| Fragment { start, end: code[last].end };
    runs.into_par_iter()
        .filter_map(|(first, last)| judge(search, side(first.0, last.0), side(first.1, last.1)))
        .collect()
}

fn judge(search: &Search, a: Fragment, b: Fragment) -> Option<Pair> {
    let code = search.code;
    if !search.settings.admits(code, a) || !search.settings.admits(code, b) {
        return None;
    }
    let functions = [a, b].map(|run| code.tree(code[run.start].function));
    // Four repeats in a row are four clones, and not also two of two.
    if code[a.start].parent == code[b.start].parent && is_periodic(code, a) {
        return None;
    }
    let fills = |run, function| code.size(run) * 2 > code.size(function);
    let whole = (fills(a, functions[0]) && fills(b, functions[1])).then(|| search.judge(functions[0], functions[1]));
    whole.flatten().or_else(|| search.judge(a, b))
}

/// Whether most of a run is statements whose like it has had before.
fn is_periodic(code: &Code, run: Fragment) -> bool {
    let sizes: FxHashMap<u64, u32> =
        code.outermost(run).map(|statement| (code[statement].tree_shape, code.size(code.tree(statement)))).collect();
    sizes.values().sum::<u32>() * 5 < code.size(run) * 3
}

/// For each statement, a hash of the few tokens that start with it.
fn windows(search: &Search) -> Vec<(u64, [u64; 2], Statement)> {
    const LONGEST_WINDOW: u32 = 20;
    let code = search.code;
    let length = (search.settings.min_tokens / 2).clamp(1, LONGEST_WINDOW);
    let window = |seen: &mut FxHashMap<u64, u64>, start: Statement| {
        let block_end = code[code[start].parent?].end;
        let window = (start + 1..=block_end).map(|end| Fragment { start, end }).find(|&it| code.size(it) >= length)?;
        let texts = window.statements().fold(0, |hash, statement| hash_of((hash, code.wording(statement).text)));
        Some((renaming_hash(code.tokens(window).take(2 * length as usize), seen), [texts, 0], start))
    };
    let statements = search.copies.searched.par_iter().flat_map_iter(|function| function.statements());
    statements.map_init(FxHashMap::default, window).flatten_iter().collect()
}

/// The nearest statements in one direction that resemble each other. After a gap, the likeness must make up for it.
fn step(code: &Code, (a, b): Link, onward: impl Fn(Statement) -> Option<Statement> + Copy) -> Option<Link> {
    const LEAST_AFTER_GAP: u32 = 8;
    let size = |statement| code.size(code.tree(statement));
    let beyond = |from: Statement| std::iter::successors(onward(from), move |&statement| onward(statement));
    GAPS.into_iter().find_map(|(skipped_a, skipped_b)| {
        let link = (beyond(a).nth(skipped_a)?, beyond(b).nth(skipped_b)?);
        let gap: u32 = beyond(a).take(skipped_a).chain(beyond(b).take(skipped_b)).map(size).sum();
        let needed = if gap == 0 { 0 } else { LEAST_AFTER_GAP.max(gap / 2) };
        let mut gained = 0;
        let mut alike = beyond(a).skip(skipped_a).zip(beyond(b).skip(skipped_b)).take_while(|&it| resemble(code, it));
        let makes_up = alike.any(|(statement, _)| {
            gained += size(statement);
            gained >= needed
        });
        makes_up.then_some(link)
    })
}

fn resemble(code: &Code, (a, b): Link) -> bool {
    code[a].end <= b
        && (code[a].tree_shape == code[b].tree_shape || similarity::is_edit(code, code.tree(a), code.tree(b)))
}
