//! One translation unit, from its file to its lowered functions and its data.

use std::cell::OnceCell;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use pefacts_ir::{Address, Block, Diagnostic, Failure, FileId, FunctionId, Name, RecordId, SourceMap, Span, Types};
use rustc_hash::FxHashMap;

use crate::Appendix;
use crate::check::{Checker, Fault, Skipped};
use crate::input::Job;
use crate::input::preprocess::line_marker;
use crate::lex::stream::{BracketFault, Run, Stream};
use crate::lower::{Lowered, lower};
use crate::origin::{Aligner, Files, Original, Origins, Sources};
use crate::platform::Platform;
use crate::symbols::Symbols;
use crate::syntax::Items;
use crate::tree::{FunctionTree, LabelId};

/// Its types, files and symbols are numbered within it.
pub(crate) struct Unit {
    /// The name of its own file.
    pub path: String,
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

/// Sees each function's typed tree before it is dropped.
pub(crate) type Inspector<'a> = dyn FnMut(&Checker, FunctionId, &FunctionTree) + 'a;

pub(crate) fn translate(
    job: &Job,
    sources: &Sources,
    appendix: Option<&Appendix>,
    inspector: &mut Inspector,
) -> Result<Unit, Failure> {
    let text = job.preprocess(sources)?;
    let translation = Translation { job, sources, appendix: None };
    let stream = Stream::new(&text);
    let items = translation.split(&stream, stream.end())?;
    let Some(appendix) = appendix.filter(|appendix| items.defines_function(&stream, &appendix.unit_defining)) else {
        return translation.run(&stream, &items, inspector);
    };
    let mut addition = String::new();
    for (name, value) in &appendix.statics {
        addition += &format!("{}{name} = {value}\n\n", line_marker(&pseudo_file(name)));
    }
    let expanded = job
        .preprocess_after(&text, &addition)?
        .map_err(|complaint| Diagnostic::error(format!("in `--static`: {}", complaint.message)))?;
    let (end, text) = (stream.end(), [&text[..], &expanded].concat());
    let stream = Stream::new(&text);
    let translation = Translation { appendix: Some((appendix, end)), ..translation };
    translation.run(&stream, &translation.split(&stream, end)?, inspector)
}

fn pseudo_file(name: &str) -> String {
    format!("<--static {name}>")
}

struct Translation<'a> {
    job: &'a Job,
    sources: &'a Sources,
    /// With the token that it starts at.
    appendix: Option<(&'a Appendix, u32)>,
}

impl<'a> Translation<'a> {
    fn files(&self, stream: &Stream) -> Files<'a> {
        let opened = stream.files.iter().map(|file| {
            let mut statics = self.appendix.iter().flat_map(|(appendix, _)| &appendix.statics);
            let pair = statics.find(|(name, _)| pseudo_file(name).as_bytes() == file.name);
            let original = |(name, value): &(String, String)| {
                Original::new(pseudo_file(name), format!("{name} = {value}\n").into_bytes())
            };
            pair.map_or_else(OnceCell::new, |pair| Arc::new(original(pair)).into())
        });
        Files { job: self.job, sources: self.sources, opened: opened.collect() }
    }

    fn split(&self, stream: &Stream, end: u32) -> Result<Items, Failure> {
        if stream.files.is_empty() {
            return Err(Diagnostic::error(format!(
                "`{}` wrote no line markers, as C preprocessors do",
                self.job.compiler[0]
            ))
            .into());
        }
        let (position, message) = match stream.fault {
            None => return Ok(Items::split(stream, end)),
            Some(BracketFault::Unclosed(at)) => {
                (at, format!("this `{}` is never closed", String::from_utf8_lossy(stream.spelling(at))))
            }
            Some(BracketFault::Unopened(at)) => {
                (at, format!("this `{}` closes nothing", String::from_utf8_lossy(stream.spelling(at))))
            }
            Some(BracketFault::TooDeep(at)) => (at, crate::too_deep()),
        };
        let is_limit = matches!(stream.fault, Some(BracketFault::TooDeep(_)));
        let files = self.files(stream);
        let mut aligner = Aligner::new(stream, &files);
        aligner.align(Run::single(position));
        let fault = Fault { message, help: None, run: Run::single(position), is_limit };
        Err(refusal(&fault, &aligner.origins, &files))
    }

    fn run(&self, stream: &Stream, items: &Items, inspector: &mut Inspector) -> Result<Unit, Failure> {
        let platform = Platform::new(stream, self.job)?;
        let (types, files) = (Types::new(platform.target.clone()), self.files(stream));
        let mut checker = Checker::new(stream, items, &types, &platform, Aligner::new(stream, &files));
        let mut lower_function = |checker: &mut Checker, id: FunctionId, first_global: usize, tree: FunctionTree| {
            inspector(checker, id, &tree);
            let lowered = lower(&tree, &types, &checker.aligner.origins, platform.arguments_right_to_left);
            install(&mut checker.symbols, id, first_global, lowered);
        };
        checker.check_roots();
        let setup = self
            .appendix
            .and_then(|(appendix, start)| checker.setup_function(&appendix.unit_defining, &assignments(stream, start)));
        let setup = setup.map(|checked| {
            let (entry, id, tree) = checked?;
            lower_function(&mut checker, id, 0, tree);
            Ok::<_, Box<Fault>>((entry, id))
        });
        let mut first_global = checker.symbols.globals.len();
        while let Some((id, tree)) = checker.next_function() {
            lower_function(&mut checker, id, first_global, tree);
            first_global = checker.symbols.globals.len();
        }
        checker.finish_symbols();

        let Checker { aligner: Aligner { origins, .. }, symbols, assembly, mut skipped, record_names, .. } = checker;
        skipped.sort_by_key(|skipped| skipped.fault.run.start);
        self.judge(&skipped, &origins, &files)?;
        let setup = setup.transpose().map_err(|fault| refusal(&fault, &origins, &files))?;
        let warnings = skipped.iter().map(|skipped| warning(skipped, &origins)).collect();
        let is_system = stream.files.iter().map(|file| file.system);
        let files = files
            .opened
            .iter()
            .zip(is_system)
            .map(|(opened, is_system)| Some((Arc::clone(opened.get()?), is_system)))
            .collect();
        let path = self.sources.name(&crate::input::canonical(&self.job.path()));
        Ok(Unit { path, types, symbols, files, record_names, assembly, warnings, setup })
    }

    /// Refuses the unit if what we skipped is past a limit, or is not C.
    fn judge(&self, skipped: &[Skipped], origins: &Origins, files: &Files) -> Result<(), Failure> {
        if let Some(skipped) = skipped.iter().find(|skipped| skipped.fault.is_limit) {
            return Err(refusal(&skipped.fault, origins, files));
        }
        let Some(complaint) = (if skipped.is_empty() { None } else { self.job.complaint()? }) else { return Ok(()) };
        let theirs = complaint.into_failure(self.job, self.sources);
        let place = |failure: &Failure| {
            let span = failure.diagnostic.span;
            failure.sources.get(span.file).map(|file| (file.path.clone(), span.start.line))
        };
        // The compiler is better at syntax, and we at suggesting names.
        let ours = skipped.iter().find(|skipped| skipped.fault.help.is_some()).unwrap_or(&skipped[0]);
        let ours = refusal(&ours.fault, origins, files);
        let is_better = place(&theirs).is_none() || place(&ours) == place(&theirs) && ours.diagnostic.help.is_some();
        Err(if is_better { ours } else { theirs })
    }
}

/// The tokens of each `NAME = EXPR`, which have a pseudo file each.
fn assignments(stream: &Stream, start: u32) -> Vec<Run> {
    let lines = &stream.lines[stream.lines.partition_point(|line| line.first_token < start)..];
    let starts = lines.chunk_by(|line, next| line.file == next.file).map(|lines| lines[0].first_token);
    let bounds: Vec<u32> = starts.chain([stream.end()]).collect();
    bounds.windows(2).map(|pair| Run::new(pair[0], pair[1])).collect()
}

/// Gives a function its body, and the labels in the data of its statics their blocks.
fn install(symbols: &mut Symbols, id: FunctionId, first_global: usize, lowered: Lowered) {
    let block =
        |label: &mut Block| *label = lowered.label_addresses[LabelId::new(label.index())].unwrap_or(Block::ENTRY);
    for data in symbols.globals.values_mut().skip(first_global).filter_map(|(global, _)| global.data.as_mut()) {
        for relocation in &mut data.relocations {
            match &mut relocation.target {
                Address::Label(owner, label) if *owner == id => block(label),
                Address::LabelDifference(owner, first, second) if *owner == id => {
                    [first, second].into_iter().for_each(block)
                }
                _ => {}
            }
        }
    }
    symbols.functions[id].0.body = Some(lowered.body);
}

fn refusal(fault: &Fault, origins: &Origins, files: &Files) -> Failure {
    let diagnostic = Diagnostic { help: fault.help.clone(), ..Diagnostic::error(&fault.message) };
    let span = origins.span(fault.run);
    let Some(original) = files.opened[span.file.index()].get().filter(|_| !span.is_none()) else {
        return diagnostic.into();
    };
    let mut sources = SourceMap::new();
    let file: FileId = sources.push(original.source_file(false));
    diagnostic.at(Span { file, ..span }).into_failure(sources)
}

fn warning(skipped: &Skipped, origins: &Origins) -> Diagnostic {
    let subject = skipped.name.as_ref().map_or("a declaration".into(), |name| format!("`{name}`"));
    Diagnostic::warning(format!("skipped {subject}: {}", skipped.fault.message))
        .at(origins.span(skipped.fault.run))
        .help("the analyses take it for an external of which nothing is known")
}
