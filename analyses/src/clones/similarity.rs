//! How alike two fragments are: the share of their tokens that remain once their statements are aligned.

use pefacts_facts::CloneType;
use rustc_hash::FxHashMap;

use super::Pair;
use super::code::{Code, Fragment, Role, Token, Wording};
use super::fragments::common_count;

/// No statement counts for more tokens, so that one long call or message cannot decide the matter.
const HEAVIEST_STATEMENT: usize = 24;
/// What a statement is worth in another place.
const MOVED: f32 = 0.75;
/// What an edited statement is worth if it also calls something else.
const OTHER_CALL: f32 = 0.5;

/// What a differing token of otherwise equal statements costs, in tokens.
mod cost {
    pub const OTHER_LITERAL: f32 = 0.3;
    /// Tables are alike only by their contents, so the statement is lost.
    pub const OTHER_TABLE: f32 = f32::INFINITY;
    /// The same two names correspond elsewhere too, which chance rarely brings about.
    pub const RENAMING: f32 = 0.1;
    /// Neither name is seen again, so nothing shows that they correspond.
    pub const OTHER_NAME: f32 = 1.2;
    /// One of the names mostly corresponds to a third.
    pub const CONTRADICTION: f32 = 2.0;
}

/// The pair, if the fragments are clones.
pub fn judge(code: &Code, a: Fragment, b: Fragment, min_similarity: u32) -> Option<Pair> {
    /// Below this, fragments have one shape by chance.
    const LEAST_FOR_ONE_SHAPE: u32 = 70;
    if code.have_one_shape(a, b) {
        let aligned = a.statements().zip(b.statements()).map(|(a, b)| (code.wording(a), code.wording(b), 1.0));
        let is_clone = score(code, a, b, &aligned.collect::<Vec<_>>()) >= LEAST_FOR_ONE_SHAPE.min(min_similarity);
        return is_clone.then(|| of_one_shape(code, a, b));
    }
    if size_ratio(code, a, b) < least_size_ratio(code, a, b, min_similarity) {
        return None;
    }
    let similarity = measure(code, a, b).min(99);
    (similarity >= min_similarity).then_some(Pair { a, b, ty: CloneType::Edited, similarity })
}

fn least_size_ratio(code: &Code, a: Fragment, b: Fragment, min_similarity: u32) -> u32 {
    let (head, other) = (code.wording(a.start), code.wording(b.start));
    match code.is_function(a.start) {
        // Parts of functions are so many that more of them are alike by chance.
        false => min_similarity.min(66),
        // A block that was pasted into an unrelated function is the clone, even if it is most of both.
        true if head.shape != other.shape && shared_names(head, other) < 0.75 => (min_similarity + 10).min(80),
        true => 0,
    }
}

pub fn of_one_shape(code: &Code, a: Fragment, b: Fragment) -> Pair {
    let ty = if code.exact_hash(a) == code.exact_hash(b) { CloneType::Exact } else { CloneType::Renamed };
    Pair { a, b, ty, similarity: 100 }
}

/// Whether one statement, with all that it holds, could be the other after an edit.
pub fn is_edit(code: &Code, a: Fragment, b: Fragment) -> bool {
    const LEAST: u32 = 60;
    let (first, second) = (code.wording(a.start), code.wording(b.start));
    if a.len() == 1 && b.len() == 1 && shared_names(first, second) < 0.5 {
        return false;
    }
    (starts_alike(first, second) || shared_names(first, second) >= 0.5) && measure(code, a, b) >= LEAST
}

/// The smaller in percent of the larger.
fn size_ratio(code: &Code, a: Fragment, b: Fragment) -> u32 {
    let [a, b] = [a, b].map(|fragment| u64::from(code.size(fragment)));
    (100 * a.min(b) / a.max(b).max(1)) as u32
}

fn measure(code: &Code, a: Fragment, b: Fragment) -> u32 {
    if size_ratio(code, a, b) < 50 {
        return 0;
    }
    let [first, second] = [a, b].map(|it| it.statements().map(|it| code.wording(it)).collect::<Vec<_>>());
    score(code, a, b, &align(&first, &second))
}

fn weight(wording: &Wording) -> f32 {
    wording.tokens.len().min(HEAVIEST_STATEMENT) as f32
}

fn starts_alike(a: &Wording, b: &Wording) -> bool {
    a.tokens
        .first()
        .zip(b.tokens.first())
        .is_some_and(|(a, b)| a.role == b.role && (a.role != Role::Syntax || a.hash == b.hash))
}

/// A guess, from 0 to 1.
fn shared_names(a: &Wording, b: &Wording) -> f32 {
    2.0 * (a.names & b.names).count_ones() as f32 / (a.names.count_ones() + b.names.count_ones()).max(1) as f32
}

/// A guess at what aligning two statements gains.
fn gain(a: &Wording, b: &Wording) -> f32 {
    let share = if a.text == b.text {
        1.0
    } else if a.shape == b.shape {
        0.6 + 0.3 * shared_names(a, b)
    } else {
        0.5 * shared_names(a, b) + if starts_alike(a, b) { 0.05 } else { 0.0 }
    };
    share * weight(a).min(weight(b))
}

/// Two statements that correspond, and what that is worth for where they stand.
type Aligned<'a> = (&'a Wording, &'a Wording, f32);

/// The best alignment in order, and then the statements that were only moved.
fn align<'a>(a: &[&'a Wording], b: &[&'a Wording]) -> Vec<Aligned<'a>> {
    let mut partners = align_in_order(a, b);
    let mut is_kept = vec![false; b.len()];
    let is_same = |index: usize, partner: &usize| a[index].text == b[*partner].text;
    (0..a.len()).filter_map(|index| partners[index].filter(|it| is_same(index, it))).for_each(|it| is_kept[it] = true);
    let mut spare: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    (0..b.len()).filter(|&it| !is_kept[it]).for_each(|it| spare.entry(b[it].text).or_default().push(it));
    let mut aligned = Vec::with_capacity(a.len());
    for (index, partner) in partners.iter_mut().enumerate() {
        if !partner.is_some_and(|it| is_same(index, &it))
            && let Some(moved) = spare.get_mut(&a[index].text).and_then(Vec::pop)
        {
            (*partner, is_kept[moved]) = (None, true);
            aligned.push((a[index], b[moved], MOVED));
        }
    }
    let in_order = partners.iter().enumerate().filter_map(|(index, partner)| {
        let partner = partner.filter(|it| !is_kept[*it] || is_same(index, it))?;
        Some((a[index], b[partner], 1.0))
    });
    aligned.extend(in_order);
    aligned
}

/// The partner in `b` of each of `a`. Only a band around the diagonal is searched, which keeps the work linear.
fn align_in_order(a: &[&Wording], b: &[&Wording]) -> Vec<Option<usize>> {
    const WIDEST_BAND: usize = 256;
    let width = b.len().min(WIDEST_BAND);
    let band_start = |row: usize| (row * b.len() / a.len()).saturating_sub(width / 2).min(b.len() - width);
    // What the first `rows` of `a` and the first `columns` of `b` gain at best.
    let mut table = vec![0.0f32; a.len() * width];
    let best = |table: &[f32], rows: usize, columns: usize| match rows.checked_sub(1) {
        Some(row) if columns > band_start(row) => table[row * width + (columns - band_start(row)).min(width) - 1],
        _ => 0.0,
    };
    for (row, wording) in a.iter().enumerate() {
        let start = band_start(row);
        let (mut left, mut diagonal) = (0.0f32, best(&table, row, start));
        for column in start..start + width {
            let above = best(&table, row, column + 1);
            left = left.max(above).max(diagonal + gain(wording, b[column]));
            table[row * width + column - start] = left;
            diagonal = above;
        }
    }
    let mut partners = vec![None; a.len()];
    let (mut rows, mut columns) = (a.len(), b.len());
    while best(&table, rows, columns) > 0.0 {
        let here = best(&table, rows, columns);
        if here == best(&table, rows - 1, columns) {
            rows -= 1;
        } else if here == best(&table, rows, columns - 1) {
            columns -= 1;
        } else {
            (rows, columns) = (rows - 1, columns - 1);
            partners[rows] = Some(columns);
        }
    }
    partners
}

/// In percent.
fn score(code: &Code, a: Fragment, b: Fragment, aligned: &[Aligned]) -> u32 {
    let renaming = Renaming::new(aligned);
    let head = code.is_function(a.start).then(|| code.wording(a.start));
    let kept = |&(a, b, worth): &Aligned| {
        let share = if a.text == b.text {
            1.0
        } else if a.shape == b.shape {
            let cost: f32 = a.tokens.iter().zip(&b.tokens).map(|(&a, &b)| renaming.cost(a, b)).sum();
            (1.0 - cost / a.tokens.len() as f32).max(0.0)
        } else {
            renaming.share_of_edited(a, b, head.is_some_and(|head| std::ptr::eq(head, a)))
        };
        worth * share * (weight(a) + weight(b))
    };
    let total: f32 = a.statements().chain(b.statements()).map(|statement| weight(code.wording(statement))).sum();
    (100.0 * aligned.iter().map(kept).sum::<f32>() / total).round() as u32
}

/// For each name of either side, the name that most often stands in its place on the other, and how often.
struct Renaming([FxHashMap<u64, (u64, usize)>; 2]);

impl Renaming {
    fn new(aligned: &[Aligned]) -> Renaming {
        let alike =
            aligned.iter().filter(|(a, b, _)| a.shape == b.shape).flat_map(|(a, b, _)| a.tokens.iter().zip(&b.tokens));
        let mut names: Vec<[u64; 2]> =
            alike.filter(|(a, _)| a.role == Role::Name).map(|(a, b)| [a.hash, b.hash]).collect();
        names.sort_unstable();
        Renaming([0, 1].map(|side| {
            let mut usual = FxHashMap::with_capacity_and_hasher(names.len() / 2, Default::default());
            for same in names.chunk_by(|a, b| a == b) {
                let found = (same[0][1 - side], same.len());
                let known: &mut (u64, usize) = usual.entry(same[0][side]).or_insert(found);
                if found.1 > known.1 {
                    *known = found;
                }
            }
            usual
        }))
    }

    fn cost(&self, a: Token, b: Token) -> f32 {
        if a.hash == b.hash {
            return 0.0;
        }
        match (a.role, self.0[0].get(&a.hash), self.0[1].get(&b.hash)) {
            (Role::Literal, ..) => cost::OTHER_LITERAL,
            (Role::Table, ..) => cost::OTHER_TABLE,
            (_, Some(&(_, 1)), Some(&(_, 1))) => cost::OTHER_NAME,
            (_, Some(&(for_a, _)), Some(&(for_b, _))) if (for_a, for_b) == (b.hash, a.hash) => cost::RENAMING,
            _ => cost::CONTRADICTION,
        }
    }

    /// The share of their tokens that two statements of different shapes have in common, if their names agree.
    fn share_of_edited(&self, a: &Wording, b: &Wording, are_heads: bool) -> f32 {
        let renamed = |hash| self.0[0].get(&hash).filter(|usual| usual.1 > 1).map_or(hash, |usual| usual.0);
        // The tokens in common, and the tokens of the side that has fewer.
        let compare = |are_names: bool| {
            let bag = |wording: &Wording, rename: &dyn Fn(u64) -> u64| {
                let tokens = wording.tokens.iter().filter(|token| (token.role == Role::Name) == are_names);
                let mut bag: smallvec::SmallVec<[u64; 32]> = tokens.map(|token| rename(token.hash)).collect();
                bag.sort_unstable();
                bag
            };
            let (a, b) = (bag(a, &renamed), bag(b, &|hash| hash));
            (common_count(&a, &b), a.len().min(b.len()))
        };
        let (names, fewer_names) = compare(true);
        if names * 2 <= fewer_names && fewer_names > 0 {
            return 0.0;
        }
        let calls_another = a.callee.zip(b.callee).is_some_and(|(a, b)| a != b && renamed(a) != b);
        let worth = if calls_another && !are_heads { OTHER_CALL } else { 1.0 };
        worth * 2.0 * (names + compare(false).0) as f32 / (a.tokens.len() + b.tokens.len()) as f32
    }
}
