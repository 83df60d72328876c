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
//! The joins only propose pairs; `similarity` judges them.

mod classes;
mod code;
mod copies;
mod fragments;
mod generic;
mod pages;
mod runs;
mod similarity;
mod tables;

use pefacts_facts::{CloneType, Clones, FileRow, Statements};
use rustc_hash::FxHashSet;

use self::code::{Code, Fragment, Statement};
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
}

pub fn detect(statements: &Statements, files: &[FileRow], settings: Settings) -> Clones {
    let code = &Code::new(statements);
    let (copies, mut pairs) = copies::find(code, settings);
    let mut search = Search { code, settings, copies, cloned_functions: FxHashSet::default() };
    let functions = fragments::similar_functions(&search);
    search.cloned_functions.extend(functions.iter().map(|pair| (pair.a.start, pair.b.start)));
    let (blocks, runs) = rayon::join(|| fragments::similar_blocks(&search), || runs::similar_runs(&search));
    pairs.extend([functions, blocks, runs].concat());
    pairs.sort_unstable();
    pairs.dedup();
    tables::fill(code, files, classes::group(code, pairs))
}

impl Settings {
    /// Whether a fragment is large and varied enough to report.
    fn admits(&self, code: &Code, fragment: Fragment) -> bool {
        /// Fewer are an idiom or one long call, and not worth a function of their own.
        const LEAST_STATEMENTS: usize = 3;
        let size = code.size(fragment);
        code.line_count(fragment) >= self.min_lines
            && if code.is_function(fragment.start) {
                fragment.len() > 1 && size >= self.min_tokens / 2
            } else {
                // A list of statements that all look the same is a table in disguise.
                size >= self.min_tokens
                    && fragment.len() >= LEAST_STATEMENTS
                    && code.variety(fragment) * 5 >= self.min_tokens * 3
            }
    }
}

impl Search<'_> {
    /// Whether a pair that starts at these statements can be news. `a` comes first.
    fn may_pair(&self, a: Statement, b: Statement) -> bool {
        let (first, second) = (self.code[a].function, self.code[b].function);
        if first == second {
            // What a function repeats within itself is reported for its first copy only.
            self.code[a].end <= b && !self.copies.later.contains(&first)
        } else {
            !self.cloned_functions.contains(&(first, second))
        }
    }

    /// The pair, if the fragments are clones.
    fn judge(&self, a: Fragment, b: Fragment) -> Option<Pair> {
        similarity::judge(self.code, a, b, self.settings.min_similarity)
    }
}
