//! One unit in one round: its typed trees, the text of its files, and what is known of the whole program.

use std::cell::{Cell, OnceCell};

use pefacts_frontend::tree::Run;
use pefacts_frontend::{Exact, Reading};
use pefacts_ir::{FileId, Position, Span, Types};

use crate::documents::{self, Documents};
use crate::knowledge::Knowledge;
use crate::text::{self, Bytes};

/// Bytes of one of the unit's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Region {
    pub file: FileId,
    pub start: usize,
    pub end: usize,
}

impl Region {
    pub fn bytes(self) -> Bytes {
        self.start..self.end
    }

    pub fn holds(self, other: Region) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

pub(crate) struct Unit<'a> {
    pub reading: &'a Reading<'a>,
    pub types: &'a Types,
    texts: Vec<&'a [u8]>,
    line_starts: Vec<OnceCell<Vec<usize>>>,
    system_parts: OnceCell<Vec<Bytes>>,
    knowledge: Option<&'a Knowledge>,
    /// The analyses take time, so they run only once an answer is found to depend on them.
    pub lacks_knowledge: Cell<bool>,
}

impl<'a> Unit<'a> {
    pub fn new(reading: &'a Reading, documents: &'a Documents, knowledge: Option<&'a Knowledge>) -> Self {
        let files = reading.unit.sources.values().zip(&reading.paths);
        let texts = files.map(|(file, path)| path.as_ref().and_then(|path| documents.text(path)).unwrap_or(&file.text));
        let line_starts = vec![OnceCell::new(); reading.paths.len()];
        let (types, lacks_knowledge) = (&reading.unit.types, Cell::new(false));
        Unit {
            reading,
            types,
            texts: texts.collect(),
            line_starts,
            system_parts: OnceCell::new(),
            knowledge,
            lacks_knowledge,
        }
    }

    pub fn knowledge(&self) -> Option<&'a Knowledge> {
        self.lacks_knowledge.set(self.knowledge.is_none());
        self.knowledge
    }

    pub fn file_text(&self, file: FileId) -> &'a [u8] {
        self.texts[file.as_u32() as usize]
    }

    pub fn text(&self, region: Region) -> &'a [u8] {
        &self.file_text(region.file)[region.bytes()]
    }

    pub fn is_editable(&self, file: FileId) -> bool {
        self.reading.paths[file.as_u32() as usize].is_some()
    }

    /// Whether the tokens start in a file of the user's, and not in a system header that a `.i` file holds.
    pub fn is_users(&self, run: Run) -> bool {
        let (name, span) = self.place(run);
        let is_from_system = || {
            let parts = self.system_parts.get_or_init(|| documents::system_parts(self.file_text(span.file)));
            let start = self.region(span).start;
            parts.get(parts.partition_point(|part| part.end <= start)).is_some_and(|part| part.contains(&start))
        };
        self.is_editable(span.file) && !(name.ends_with(".i") && is_from_system())
    }

    pub fn region(&self, span: Span) -> Region {
        let text = self.file_text(span.file);
        let starts = self.line_starts[span.file.as_u32() as usize].get_or_init(|| text::line_starts(text));
        let offset = |position: Position| {
            let start = starts.get((position.line as usize).saturating_sub(1));
            start.map_or(text.len(), |start| text.len().min(start + position.column.saturating_sub(1) as usize))
        };
        Region { file: span.file, start: offset(span.start), end: offset(span.end.max(span.start)) }
    }

    /// The least text that holds these tokens and cuts through no macro use.
    pub fn around(&self, run: Run) -> Region {
        self.region(self.reading.unit.origins.span(run))
    }

    /// Each text that stands for just these tokens, innermost first.
    pub fn exact(&self, run: Run) -> impl Iterator<Item = (Region, Exact)> {
        self.reading.unit.origins.exact(run).map(|exact| (self.region(exact.span), exact))
    }

    /// The text outside all macro arguments that stands for just these tokens.
    pub fn written(&self, run: Run) -> Option<Region> {
        self.exact(run).find(|(_, exact)| !exact.is_in_argument).map(|(region, _)| region)
    }

    /// Each token of the user's that `#` or `##` uses, with the macro's use, sorted.
    pub fn quoted(&self) -> Vec<(Region, Region)> {
        let own = self.reading.unit.quoted.iter().filter(|it| self.is_editable(it.token.file));
        let mut all: Vec<_> = own.map(|it| (self.region(it.token), self.region(it.macro_use))).collect();
        all.sort_unstable();
        all
    }

    /// The span of a run with the name of its file, by which the analyses know it.
    pub fn place(&self, run: Run) -> (&'a str, Span) {
        let span = self.reading.unit.origins.span(run);
        (&self.reading.unit.sources[span.file].path, span)
    }
}
