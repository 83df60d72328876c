//! `pefacts specialize`.

mod header;
mod options;
mod report;
mod request;
mod runtime;
mod verify;

use std::path::{Path, PathBuf};

use pefacts_analyses::binding_times::{self, Names};
use pefacts_analyses::{points_to, side_effects};
use pefacts_facts::{BindingTimes, Lookup, PointsTo, SideEffects, folder};
use pefacts_frontend::Appendix;
use pefacts_ir::libc::Library;
use pefacts_ir::{Diagnostic, Failure, Program};
use pefacts_specializer::{
    Annotations, Backend, CBackend, Effects, Job, Mixline, Offline, Online, Request, Residual, Strategy, find_use,
};

use self::options::{Options, StrategyName, split_assignment};
use crate::extract::Libraries;
use crate::input::{self, Input};
use crate::{diagnostics, output};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    libraries: Libraries,
    #[command(flatten)]
    options: Options,
    /// Take `entry`, `[static]` and any other option from a TOML file
    #[arg(long, value_name = "FILE")]
    case: Option<PathBuf>,
    /// Write the residual to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { input, libraries, mut options, case, output } = arguments;
    let on_command_line = options.statics.len();
    if let Some(case) = &case {
        options.add_case(case)?;
    }
    runtime::settle_options(&mut options, on_command_line)?;
    let entry = options
        .entry
        .as_deref()
        .ok_or_else(|| Diagnostic::error("neither the case file nor `--entry` names the entry"))?;
    let library = libraries.add_to(Library::standard().clone())?;

    let assignments = options.statics.iter().map(|assignment| split_assignment(assignment));
    let statics: Vec<_> =
        assignments.filter_map(|(name, expression)| Some((name.to_owned(), expression?.to_owned()))).collect();
    let appendix = (!statics.is_empty()).then(|| Appendix { unit_defining: entry.to_owned(), statics });
    let program = input::load(&pefacts_frontend::Options { appendix, ..input.options() })
        .map_err(|failure| runtime::explain_missing_header(failure, &options))?;

    let text = specialize(&program, &library.within(&program), entry, &options, output.as_deref())
        .map_err(|error| error.into_failure((*program.sources).clone()))?;
    output::write(output.as_deref(), text.as_bytes())
}

fn specialize(
    program: &Program,
    library: &Library,
    entry: &str,
    options: &Options,
    output: Option<&Path>,
) -> Result<String, Diagnostic> {
    let facts = pefacts_facts::extract(program, library);
    let lookup = Lookup::new(&facts);
    let world = request::world(options, entry)?;
    let statics = request::static_names(program, options, &world);
    let names = Names { entry, statics: &statics, dynamics: &options.dynamic, keys: &options.key };
    let names = binding_times::resolve(&lookup, names)?;
    let request = request::build(program, &facts, options, world, &names)?;

    let strategy_name = options.strategy.unwrap_or_default();
    let (points_to, side_effects, tables) = match &options.annotations {
        Some(folder) => read_annotations(folder, &lookup, &names)?,
        None => analyze(&lookup, &names, strategy_name),
    };
    if options.runtime {
        let tables = pefacts_image::Tables::new(&facts, points_to, side_effects, tables);
        return runtime::generate(program, library, options, request, tables, output);
    }
    let annotations = Annotations::new(&facts, &points_to, &tables);
    let strategy: Box<dyn Strategy> = match strategy_name {
        StrategyName::Offline => Box::new(Offline(annotations)),
        StrategyName::Online => Box::new(Online),
        StrategyName::Mixline => Box::new(Mixline(annotations)),
    };

    let effects = Effects::new(&facts, &points_to, &side_effects);
    let job = Job { program, library, effects: &effects, request: &request, strategy: &*strategy, process: None };
    let residual = pefacts_specializer::specialize(&job)?;
    pefacts_ir::verify(&residual.program)?;
    show_notes(&residual.notes, program);
    let text = CBackend { header: header::text(&job, options, &residual) }.generate(&residual);
    // Also if a check fails, since they tell why.
    write_reports(program, &residual, &text, options)?;
    for name in &options.gone {
        if find_use(program, name).is_none() {
            let warning = Diagnostic::warning(format!("`--gone` names `{name}`, which the input does not use"));
            diagnostics::show(&warning, &program.sources);
        } else if let Some(span) = find_use(&residual.program, name) {
            return Err(Diagnostic::error(format!("the residual still uses `{name}`"))
                .at(span)
                .help("`analyze --bta --why` tells what makes code dynamic"));
        }
    }
    if options.verify || options.driver.is_some() {
        let mut report = verify::verify(&job, &residual, &text, options)?;
        if request.is_guarded && options.driver.is_none() && entry != "main" {
            // Generated inputs hardly ever pass the guard.
            let job = Job { request: &Request { is_guarded: false, ..request.clone() }, ..job };
            let inner = pefacts_specializer::specialize(&job)?;
            report = verify::verify(&job, &inner, &CBackend { header: String::new() }.generate(&inner), options)?;
            report.message.insert_str(0, "behind its guard, ");
        }
        diagnostics::show(&report, &program.sources);
    }
    Ok(text)
}

fn show_notes(notes: &[Diagnostic], program: &Program) {
    const MOST_NOTES: usize = 12;
    let (shown, rest) = notes.split_at(notes.len().min(MOST_NOTES));
    let count = (!rest.is_empty()).then(|| Diagnostic::note(format!("budgets were met in {} more places", rest.len())));
    shown.iter().chain(&count).for_each(|note| diagnostics::show(note, &program.sources));
}

fn write_reports(program: &Program, residual: &Residual, text: &str, options: &Options) -> Result<(), Diagnostic> {
    let tables = report::tables(program, &residual.exploration);
    if let Some(path) = &options.html {
        let page = report::page(program, &residual.exploration, &tables, text);
        output::write(Some(path), page.as_bytes()).map_err(|failure| *failure.diagnostic)?;
    }
    options.tables.as_ref().map_or(Ok(()), |path| folder::write(path, &[&tables]))
}

fn analyze(
    lookup: &Lookup,
    names: &binding_times::Request,
    strategy: StrategyName,
) -> (PointsTo, SideEffects, BindingTimes) {
    let solution = points_to::solve(lookup, Some(&names.root));
    let (points_to, side_effects) = rayon::join(|| solution.tables(), || side_effects::analyze(&solution));
    let binding_times = match strategy {
        StrategyName::Online => BindingTimes::default(),
        _ => binding_times::analyze(lookup, &points_to, &side_effects, names).tables,
    };
    (points_to, side_effects, binding_times)
}

fn read_annotations(
    path: &Path,
    lookup: &Lookup,
    names: &binding_times::Request,
) -> Result<(PointsTo, SideEffects, BindingTimes), Diagnostic> {
    let points_to: PointsTo = folder::read(path, &[lookup.facts])?;
    let side_effects = folder::read(path, &[lookup.facts, &points_to])?;
    let binding_times = folder::read(path, &[lookup.facts, &points_to])?;
    binding_times::check(lookup, &binding_times, names)?;
    Ok((points_to, side_effects, binding_times))
}
