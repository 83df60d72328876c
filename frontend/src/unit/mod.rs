//! One translation unit, from its file to its lowered functions and its data, or to its typed trees.

mod appendix;
mod bodies;
mod faults;

use std::sync::Arc;

use pefacts_ir::{Diagnostic, Failure, FunctionId, Name, RecordId, SourceFile, Types};
use rustc_hash::FxHashMap;

use self::bodies::Lowering;
use self::faults::Judge;
use crate::Appendix;
use crate::check::Checker;
use crate::input::{Job, canonical};
use crate::lex::stream::Stream;
use crate::origin::{Aligner, Files, Original, Sources};
use crate::platform::Platform;
use crate::symbols::Symbols;
use crate::syntax::Items;
use crate::tree::{TopLevel, TypedUnit};

/// Its types, files and symbols are numbered within it.
pub(crate) struct Unit {
    /// The name of its own file.
    pub path: String,
    pub job: Job,
    pub types: Types,
    pub symbols: Symbols,
    /// Those that some span lies in, and whether each is a system header.
    pub files: Vec<Option<(Arc<Original>, bool)>>,
    pub record_names: FxHashMap<RecordId, Name>,
    pub assembly: Vec<String>,
    pub warnings: Vec<Diagnostic>,
    /// The appendix's entry and its setup function, if the unit defines that entry.
    pub setup: Option<(FunctionId, FunctionId)>,
}

pub(crate) fn translate(job: &Job, sources: &Sources, appendix: Option<&Appendix>) -> Result<Unit, Failure> {
    let text = preprocess(job, sources)?;
    let stream = Stream::new(&text);
    let split = Split::new(&stream, stream.end(), Files::new(&stream, job, sources, |_| None))?;
    let Some(appendix) = appendix.filter(|it| split.items.defines_function(&stream, &it.unit_defining)) else {
        return split.lower(None);
    };
    let (start, text) = (stream.end(), appendix.append_to(&text, job)?);
    let stream = Stream::new(&text);
    let split = Split::new(&stream, start, Files::new(&stream, job, sources, |name| appendix.original(name)))?;
    split.lower(Some((&appendix.unit_defining, start)))
}

pub(crate) fn typed(job: &Job, sources: &Sources) -> Result<TypedUnit, Failure> {
    with_tokens(job, sources, false, |unit, _| unit)
}

/// With `reads_headers`, a function in a header of the user's is checked even if nothing refers to it.
pub(crate) fn with_tokens<T>(
    job: &Job,
    sources: &Sources,
    reads_headers: bool,
    inspect: impl FnOnce(TypedUnit, &Stream) -> T,
) -> Result<T, Failure> {
    let text = preprocess(job, sources)?;
    let stream = Stream::new(&text);
    let mut split = Split::new(&stream, stream.end(), Files::new(&stream, job, sources, |_| None))?;
    for item in split.items.items.iter_mut().filter(|item| item.extent.is_some_and(|it| it.body.is_some())) {
        item.is_root |= reads_headers && !stream.in_system_header(item.run.start);
    }
    Ok(inspect(split.typed()?, &stream))
}

/// A thread that has nothing else to do scans the unit's own file meanwhile.
fn preprocess(job: &Job, sources: &Sources) -> Result<Vec<u8>, Failure> {
    rayon::join(|| job.preprocess(sources), || sources.open(job, job.file.as_os_str().as_encoded_bytes())).0
}

/// A unit that is cut into its top-level declarations.
struct Split<'a> {
    stream: &'a Stream<'a>,
    files: Files<'a>,
    platform: Platform,
    items: Items,
}

impl<'a> Split<'a> {
    /// The declarations end at the token `end`.
    fn new(stream: &'a Stream<'a>, end: u32, files: Files<'a>) -> Result<Self, Failure> {
        let platform = Platform::new(stream, files.job)?;
        if stream.files.is_empty() {
            return Err(Diagnostic::error("the preprocessor wrote no line markers").into());
        }
        Judge { stream, files: &files }.brackets()?;
        Ok(Split { stream, files, platform, items: Items::split(stream, end) })
    }

    fn checker<'b>(&'b self, types: &'b Types) -> Checker<'b> {
        Checker::new(self.stream, &self.items, types, &self.platform, Aligner::new(self.stream, &self.files))
    }

    fn path(&self) -> String {
        self.files.sources.name(&canonical(&self.files.job.path()))
    }

    fn opened_files(&self) -> impl Iterator<Item = Option<(Arc<Original>, bool)>> {
        let files = self.files.opened.iter().zip(&self.stream.files);
        files.map(|(opened, marked)| Some((Arc::clone(opened.get()?), marked.system)))
    }

    /// `appendix` is the name of its entry, and its first token.
    fn lower(&self, appendix: Option<(&str, u32)>) -> Result<Unit, Failure> {
        let (stream, files, types) = (self.stream, &self.files, Types::new(self.platform.target.clone()));
        let mut checker = self.checker(&types);
        checker.check_roots();
        let setup =
            appendix.and_then(|(entry, start)| checker.setup_function(entry, &appendix::assignments(stream, start)));
        let (setup, tree) = match setup.transpose() {
            Ok(Some((entry, tree))) => (Ok(Some((entry, tree.id))), Some(tree)),
            Ok(None) => (Ok(None), None),
            Err(fault) => (Err(fault), None),
        };
        Lowering { stream, files, types: &types, platform: &self.platform }.run(&mut checker, tree);
        checker.finish_symbols();

        let Checker { symbols, assembly, skipped, record_names, .. } = checker;
        let judge = Judge { stream, files };
        let mut warnings = judge.warnings(skipped)?;
        warnings.extend(judge.ignored_parallelism());
        let setup = setup.map_err(|fault| judge.refusal(&fault))?;
        Ok(Unit {
            path: self.path(),
            job: self.files.job.clone(),
            types,
            symbols,
            files: self.opened_files().collect(),
            record_names,
            assembly,
            warnings,
            setup,
        })
    }

    fn typed(&self) -> Result<TypedUnit, Failure> {
        let types = Types::new(self.platform.target.clone());
        let mut checker = self.checker(&types);
        checker.kept = Some(Vec::new());
        checker.check_roots();
        let mut declarations: Vec<TopLevel> =
            std::iter::from_fn(|| checker.next_function().map(TopLevel::Function)).collect();
        checker.finish_symbols();

        let Checker { symbols, skipped, kept, .. } = checker;
        declarations.extend(kept.into_iter().flatten());
        declarations.sort_by_key(|declaration| declaration.run().start);
        let warnings = Judge { stream: self.stream, files: &self.files }.warnings(skipped)?;
        let mut aligner = Aligner::new(self.stream, &self.files);
        declarations.iter().for_each(|declaration| aligner.align(declaration.run()));
        let (quoted, origins) = (aligner.take_quoted(), aligner.origins);
        let source = |file: Option<(Arc<Original>, bool)>| {
            file.map_or_else(SourceFile::default, |(it, system)| it.source_file(system))
        };
        Ok(TypedUnit {
            path: self.path(),
            origins,
            quoted,
            sources: self.opened_files().map(source).collect(),
            functions: symbols.functions.into_iter().map(|(_, (function, _))| function).collect(),
            globals: symbols.globals.into_iter().map(|(_, (global, _))| global).collect(),
            types,
            declarations,
            warnings,
        })
    }
}
