//! Which original text stands for exactly some tokens, so that editing it changes those and no others.

use pefacts_ir::Span;

use super::{Origins, Provenance};
use crate::lex::stream::Run;

/// A token of a macro's argument whose spelling `#` or `##` has used.
#[derive(Clone, Copy)]
pub struct Quoted {
    pub token: Span,
    pub macro_use: Span,
}

/// Text that stands for a run of tokens.
#[derive(Clone, Copy)]
pub struct Exact {
    pub span: Span,
    pub is_in_argument: bool,
    /// The text is one use of a macro.
    pub is_macro_use: bool,
}

impl Origins {
    /// The token's own span and then each macro use around it, each with the copy of the argument that holds it.
    fn layers(&self, token: u32) -> impl Iterator<Item = (Span, Option<u32>)> {
        std::iter::successors(self.of(token).map(|origin| (origin.span, origin.argument)), |&(_, argument)| {
            let copy = self.copies[argument? as usize];
            Some((copy.macro_use, copy.parent))
        })
    }

    /// Each text whose expansion is these tokens, innermost first: for `SAME(a + b)`, `a + b` and then the whole.
    pub fn exact(&self, run: Run) -> impl Iterator<Item = Exact> {
        let provenance = |token| self.of(token).map_or(Provenance::Unknown, |origin| origin.provenance);
        let is_known =
            !run.is_empty() && [run.start, run.end - 1].iter().all(|&end| provenance(end) != Provenance::Unknown);
        self.layers(run.start).enumerate().filter(move |_| is_known).filter_map(move |(depth, (first, argument))| {
            let at = |token| self.layers(token).find(|layer| layer.1 == argument).map(|layer| layer.0);
            let last = at(run.end - 1).filter(|last| last.file == first.file && first.start <= last.start)?;
            let is_cut = run.start.checked_sub(1).and_then(at) == Some(first) || at(run.end) == Some(last);
            let is_macro_use = first == last && (depth > 0 || provenance(run.start) == Provenance::MacroBody);
            let span = Span { end: last.end, ..first };
            (!is_cut).then_some(Exact { span, is_in_argument: argument.is_some(), is_macro_use })
        })
    }
}
