//! Clone detection over the statements of the source as written.
//!
//! | Module | Finds |
//! |---|---|
//! | `copies` | functions that are the same up to renaming, so that thousands of them cost no more than one |
//! | `fragments` | similar functions and blocks, by a join on their rarest statements |
//! | `runs` | similar runs of statements, by growing short matches |
//! | `classes` | the maximal pairs, and the classes that they connect |
//! | `generic` | the constants and callees in which the members of a class differ |
//!
//! The joins only propose pairs; `similarity` and `lists` judge them.

mod classes;
mod code;
mod copies;
mod fragments;
mod generic;
mod lists;
mod pages;
mod runs;
mod similarity;
mod tables;

use pefacts_facts::{CloneType, Clones, FileRow, Statements};
use rustc_hash::{FxHashMap, FxHashSet};

use self::code::{Code, Fragment, Role, Statement};
use self::copies::Copies;

/// With more members than this, a class has only a few pairs for each, so that the pairs grow as the members do.
pub const LARGE_CLASS: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The least size of a block or run. A whole function needs half as many.
    pub min_tokens: u32,
    pub min_lines: u32,
    /// In percent.
    pub min_similarity: u32,
}

/// Two fragments that are clones; `a` comes first in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pair {
    a: Fragment,
    b: Fragment,
    ty: CloneType,
    similarity: u32,
}

/// What the joins share.
struct Search<'a> {
    code: &'a Code<'a>,
    settings: Settings,
    copies: Copies,
    /// Pairs of functions that are known to be clones, so that nothing inside them is maximal.
    cloned_functions: FxHashSet<(Statement, Statement)>,
    /// The first function of the class of each that is in a large one, where not all pairs are known.
    crowds: FxHashMap<Statement, Statement>,
}

pub fn detect(statements: &Statements, files: &[FileRow], settings: Settings) -> Clones {
    let code = &Code::new(statements);
    let (copies, mut pairs) = copies::find(code, settings);
    let mut search =
        Search { code, settings, copies, cloned_functions: FxHashSet::default(), crowds: FxHashMap::default() };
    let functions =
        [search.with_echoes(fragments::similar_functions(&search)), search.pairs_within_families()].concat();
    search.cloned_functions.extend(functions.iter().map(|pair| (pair.a.start, pair.b.start)));
    search.crowds = classes::crowds(&functions);
    let (blocks, runs) = rayon::join(|| fragments::similar_blocks(&search), || runs::similar_runs(&search));
    let mut parts = [blocks, runs].concat();
    parts.sort_unstable();
    parts.dedup();
    pairs.extend([functions, search.with_echoes(parts)].concat());
    pairs.sort_unstable();
    pairs.dedup();
    tables::fill(code, files, classes::group(code, pairs))
}

impl Settings {
    /// Whether a fragment is large enough to report.
    fn admits(&self, code: &Code, fragment: Fragment) -> bool {
        /// Fewer are an idiom or one long call, and not worth a function of their own.
        const LEAST_STATEMENTS: usize = 3;
        /// Labels, jumps and the like do not count as statements for that, and nor do assertions.
        const LEAST_STATEMENT_SIZE: usize = 4;
        /// What a function's table counts for, in tokens.
        const TABLE_SIZE: u32 = 8;
        let size = code.size(fragment);
        let is_large = if code.is_function(fragment.start) {
            let tables = || code.tokens(fragment).filter(|token| token.role == Role::Table).count() as u32;
            fragment.len() > 1 && (size >= self.min_tokens / 2 || size + tables() * TABLE_SIZE >= self.min_tokens / 2)
        } else {
            let counts =
                |&it: &Statement| code.wording(it).tokens.len() >= LEAST_STATEMENT_SIZE && !code.is_assertion(it);
            let mut counted = fragment.statements().filter(counts);
            size >= self.min_tokens && counted.nth(LEAST_STATEMENTS - 1).is_some()
        };
        is_large && code.line_count(fragment) >= self.min_lines
    }

    /// Accessors and wrappers are alike by idiom, so they must be nearly the same.
    fn least_similarity(&self, code: &Code, sides: [Fragment; 2]) -> u32 {
        const FOR_SHORT_FUNCTIONS: u32 = 90;
        const FEW_LINES: u32 = 10;
        let is_short = |side| code.size(side) < self.min_tokens && code.line_count(side) < FEW_LINES;
        self.min_similarity.max(if sides.into_iter().all(is_short) { FOR_SHORT_FUNCTIONS } else { 0 })
    }
}

impl Search<'_> {
    /// Whether a pair that starts at these statements can be news. `a` comes first.
    fn may_pair(&self, a: Statement, b: Statement) -> bool {
        let (first, second) = (self.code[a].function, self.code[b].function);
        let crowd = self.crowds.get(&first);
        if first == second {
            // What a function repeats within itself is reported for its first copy only.
            self.code[a].end <= b && !self.copies.later.contains(&first) && crowd.is_none_or(|&it| it == first)
        } else {
            !self.cloned_functions.contains(&(first, second)) && (crowd.is_none() || crowd != self.crowds.get(&second))
        }
    }

    fn judge(&self, a: Fragment, b: Fragment) -> Option<Pair> {
        judge(self.code, self.settings, a, b)
    }
}

/// The pair, if the fragments are clones.
fn judge(code: &Code, settings: Settings, a: Fragment, b: Fragment) -> Option<Pair> {
    let pair = similarity::judge(code, a, b, settings.least_similarity(code, [a, b]))?;
    let is_list = |fragment| lists::is_list(code, fragment, settings);
    let is_pasted = pair.ty == CloneType::Exact && code[a.start].function != code[b.start].function;
    (is_pasted || !is_list(a) && !is_list(b) || lists::share_entries(code, a, b, settings)).then_some(pair)
}
