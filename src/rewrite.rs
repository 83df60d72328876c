//! `pefacts rewrite`.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::PathBuf;

use pefacts_analyses::{points_to, side_effects};
use pefacts_facts::Lookup;
use pefacts_ir::libc::Library;
use pefacts_ir::{Diagnostic, Failure, Program};
use pefacts_rewriter::{Analyses, Change, Event, Outcome, Pass, Request, Rules, Task};
use tempfile::NamedTempFile;

use crate::extract::Libraries;
use crate::input::Input;
use crate::{diagnostics, output};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("task").required(true).args(["rules", "pass"]))]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    libraries: Libraries,
    /// A file of rules, each a pattern in C and its replacement
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// A built-in transformation
    #[arg(long, value_name = "NAME")]
    pass: Option<PassName>,
    /// Change the files instead of printing a diff
    #[arg(long)]
    in_place: bool,
    /// Print each application
    #[arg(long)]
    trace: bool,
    /// Refuse rules that still apply after this many rounds
    #[arg(long, value_name = "N", default_value_t = 40)]
    max_rounds: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PassName {
    /// Replace `goto` by loops and conditionals
    GotoElimination,
    /// Compute what does not change in a loop before it
    CodeMotion,
    /// Reduce functions to a small core of C
    Normalize,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let rules = arguments.rules.as_ref().map(read_rules).transpose()?;
    let task = match (&rules, arguments.pass) {
        (Some(rules), _) => Task::Rules(rules),
        (_, Some(PassName::GotoElimination)) => Task::Pass(Pass::GotoElimination),
        (_, Some(PassName::CodeMotion)) => Task::Pass(Pass::CodeMotion),
        _ => Task::Pass(Pass::Normalize),
    };
    let library = arguments.libraries.add_to(Library::standard().clone())?;
    let outcome = pefacts_rewriter::rewrite(&Request {
        options: &arguments.input.options(),
        task,
        most_rounds: arguments.max_rounds,
        analyze: &|program| analyze(program, &library),
    })?;
    crate::progress::finish();
    for (warnings, sources) in &outcome.warnings {
        warnings.iter().for_each(|warning| diagnostics::show(warning, sources));
    }
    let mut result = lines(&outcome.found, "").into_bytes();
    if arguments.in_place {
        write_in_place(&outcome.changes)?;
    } else {
        result.extend(outcome.changes.iter().flat_map(Change::diff));
    }
    output::write(None, &result)?;
    let trace = if arguments.trace { lines(&outcome.applied, "applied ") } else { String::new() };
    anstream::eprint!("{trace}{}{}", lines(&outcome.skipped, "skipped "), summary(&outcome, arguments.in_place));
    Ok(())
}

fn read_rules(path: &PathBuf) -> Result<Rules, Failure> {
    let name = path.display().to_string();
    Rules::parse(&name, &fs::read(path).map_err(|error| Diagnostic::error(format!("cannot read `{name}`: {error}")))?)
}

fn analyze(program: &Program, library: &Library) -> Analyses {
    let mut facts = pefacts_facts::extract(program, library);
    pefacts_rewriter::expose_unused_functions(&mut facts);
    let (points_to, side_effects) = {
        let lookup = Lookup::new(&facts);
        let solution = points_to::solve(&lookup, None);
        rayon::join(|| solution.tables(), || side_effects::analyze(&solution))
    };
    Analyses { facts, points_to, side_effects }
}

fn lines(events: &[Event], verb: &str) -> String {
    events.iter().map(|Event { place, rule, detail }| format!("{place}: {verb}{rule}: {detail}\n")).collect()
}

fn summary(outcome: &Outcome, is_written: bool) -> String {
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let mut parts = Vec::from_iter((!outcome.found.is_empty()).then(|| format!("{} found", outcome.found.len())));
    if !outcome.changes.is_empty() {
        let (changes, files) = (counted(outcome.applied.len(), "change"), counted(outcome.changes.len(), "file"));
        parts.push(format!("{changes} in {files}{}", if is_written { "" } else { " (not written; see `--in-place`)" }));
    }
    parts.extend((!outcome.skipped.is_empty()).then(|| format!("{} skipped", outcome.skipped.len())));
    if parts.is_empty() { "nothing to change\n".into() } else { parts.join(", ") + "\n" }
}

/// No file is replaced until the new contents of all are on disk beside them.
fn write_in_place(changes: &[Change]) -> Result<(), Diagnostic> {
    let refusal =
        |change: &Change, error: io::Error| Diagnostic::error(format!("cannot write `{}`: {error}", change.name));
    let staged =
        changes.iter().map(|change| stage(change).map_err(|error| refusal(change, error).help("no file was changed")));
    for (file, change) in staged.collect::<Result<Vec<_>, _>>()?.into_iter().zip(changes) {
        file.persist(&change.path).map_err(|error| refusal(change, error.error))?;
    }
    Ok(())
}

fn stage(change: &Change) -> io::Result<tempfile::TempPath> {
    if fs::read(&change.path)? != change.before {
        return Err(io::Error::other("it was edited in the meantime"));
    }
    let mut file = NamedTempFile::with_prefix_in(".pefacts", change.path.parent().unwrap_or(&change.path))?;
    file.write_all(&change.after)?;
    let old = fs::metadata(&change.path)?;
    // Only some users may give a file away; for the others it becomes their own, as with an editor.
    _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
    file.as_file().set_permissions(old.permissions())?;
    file.as_file().sync_data()?;
    Ok(file.into_temp_path())
}
