//! `pefacts analyze`: runs the chosen analyses, then exports their tables or reports on them.

mod binding_times;
pub mod clones;
mod pointers;

use std::path::{Path, PathBuf};

use pefacts_analyses::{points_to, side_effects};
use pefacts_facts::{Diagnostic, Facts, Lookup, Statements, Tables, folder};
use pefacts_ir::Failure;
use pefacts_ir::libc::Library;

use self::pointers::{Queries, Report};
use crate::extract::{self, Libraries};
use crate::input::Input;
use crate::output;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("with_page").args(["bta", "clones"]).multiple(true))]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    libraries: Libraries,
    /// Find what pointers may point to, and the call graph
    #[arg(long)]
    points_to: bool,
    /// Find what each function and call may read and write
    #[arg(long)]
    side_effects: bool,
    /// Write the facts and the results to this folder, in place of a summary
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Write the binding times or the clones as one page; with both, the clones go to NAME.clones.html
    #[arg(long, value_name = "FILE", requires = "with_page")]
    html: Option<PathBuf>,
    #[command(flatten)]
    binding_times: binding_times::Options,
    #[command(flatten)]
    clones: clones::Options,
    #[command(flatten)]
    queries: Queries,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (html, output) = (arguments.html.as_deref(), arguments.output.as_deref());
    let queries = &arguments.queries;
    refuse_mixed_inputs(&arguments.input.paths)?;
    let needs_facts = arguments.points_to || arguments.side_effects || arguments.binding_times.bta;
    if arguments.clones.clones && !needs_facts && queries.is_empty() {
        return clones::run_alone(&arguments.input, &arguments.clones, html, output);
    }
    let (facts, statements) = load(arguments)?;
    let clones = clones::run_beside(&facts, &statements, &arguments.clones, html, arguments.binding_times.bta)?;
    let mut others: Vec<&dyn Tables> = vec![&statements];
    others.extend(clones.iter().map(|tables| tables as &dyn Tables));
    let lookup = Lookup::new(&facts);
    if arguments.binding_times.bta {
        return binding_times::run(&lookup, &arguments.binding_times, html, output, &others);
    }
    let solution = points_to::solve(&lookup, None);
    // With nothing chosen, both run.
    let has_effects =
        arguments.side_effects || queries.needs_side_effects() || !arguments.points_to && queries.is_empty();
    let (points_to, side_effects) =
        rayon::join(|| solution.tables(), || has_effects.then(|| side_effects::analyze(&solution)));
    let report = Report::new(&facts, &points_to, side_effects.as_ref());
    let text = match output {
        None if queries.is_empty() => report.summary(arguments.points_to || !arguments.side_effects),
        _ => report.answer(queries)?,
    };
    let mut groups: Vec<&dyn Tables> = vec![&facts, &points_to];
    groups.extend(side_effects.iter().map(|tables| tables as &dyn Tables));
    groups.extend(others);
    if let Some(output) = output {
        let named = side_effects.as_ref().map(|tables| side_effects::NamedEffects::new(&solution, tables));
        folder::write_with(output, &groups, named.as_ref().map(|it| it as _))?;
    }
    output::write(None, text.as_bytes())
}

/// Tables hide the C files beside them, and are no input beside others. Neither may pass unnoticed.
fn refuse_mixed_inputs(paths: &[PathBuf]) -> Result<(), Diagnostic> {
    let Some(tables) = paths.iter().find(|path| folder::holds_facts(path)) else { return Ok(()) };
    if paths.len() > 1 {
        let message = format!("`{}` holds tables, which cannot be linked with other inputs", tables.display());
        return Err(Diagnostic::error(message).help("extract all the C files into one folder"));
    }
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let Some(written) = modified(&tables.join("schema.json")) else { return Ok(()) };
    let mut files = tables.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    match files.find(|file| file.extension().is_some_and(|it| it == "c") && modified(file) > Some(written)) {
        Some(file) => Err(Diagnostic::error(format!("`{}` is newer than the tables beside it", file.display()))
            .help("name the C files to analyze them, and give the tables a folder of their own")),
        None => Ok(()),
    }
}

/// From C, or from a folder that `extract` wrote.
fn load(arguments: &Arguments) -> Result<(Facts, Statements), Failure> {
    let needs_statements = arguments.clones.clones || arguments.output.is_some();
    match &arguments.input.paths[..] {
        [path] if folder::holds_facts(path) => {
            clones::refuse_only_source(path)?;
            let mut facts = folder::read_facts(path)?;
            pefacts_facts::describe_library(&mut facts, &arguments.libraries.add_to(Library::default())?);
            let statements = if needs_statements { folder::read(path, &[&facts])? } else { Statements::default() };
            Ok((facts, statements))
        }
        _ if needs_statements => extract::with_statements(&arguments.input, &arguments.libraries),
        _ => Ok((extract::from_source(&arguments.input, &arguments.libraries)?, Statements::default())),
    }
}
