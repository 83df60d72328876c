//! C text to the IR.
//!
//! Each unit goes its own way, in parallel with the others:
//!
//! | Module | From | To |
//! |---|---|---|
//! | `input` | paths, a compilation database | the output of the user's preprocessor |
//! | `lex` | bytes | tokens with paired brackets |
//! | `syntax` | tokens | top-level declarations, and lang-c's trees of their phrases |
//! | `origin` | tokens | where each was written |
//! | `check` | lang-c's trees | a typed [`tree`] for each function, and the data of each global |
//! | `lower` | a typed tree | a body in SSA form |
//!
//! Then `link` joins the units into one [`Program`].

mod check;
mod draft;
mod input;
mod lex;
mod link;
mod lower;
mod origin;
mod platform;
mod symbols;
mod syntax;
pub mod tree;
mod unit;
pub mod written;

use std::path::PathBuf;
use std::sync::Mutex;

pub use draft::{Constant, Draft, Reading};
pub use lex::{Kind, Lexeme, Scanner};
pub use origin::{Exact, Origin, Origins, Provenance, Quoted};
use pefacts_ir::{Diagnostic, Failure, Program};
use rayon::prelude::*;

use crate::input::{Inputs, Job};
use crate::origin::Sources;
use crate::symbols::Strength;
use crate::tree::TypedUnit;
use crate::unit::Unit;

/// How deep brackets, statements, operators and declarators may nest, all together.
pub const MAX_NESTING: usize = 20_000;
/// How many operands and operators may stand in a row, not counting those in brackets.
pub const MAX_PHRASE: usize = 100_000;
/// How many pointers, arrays, functions, qualifiers and typedefs may lie within one another in a type.
pub const MAX_TYPE_DEPTH: usize = 1_000;
/// How many of those a type may have in all.
pub const MAX_TYPE_PARTS: usize = 100_000;
/// The stack that each thread of the caller's pool needs for input within those limits.
pub const STACK_SIZE: usize = 512 << 20;

fn too_deep() -> String {
    format!("the code is nested more than {MAX_NESTING} levels deep here")
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `.c` or `.i` files, folders of them, or compilation databases.
    pub inputs: Vec<PathBuf>,
    /// Replaces the database's compiler, or `cc`.
    pub cc: Option<String>,
    /// They follow the database's flags.
    pub flags: Vec<String>,
    /// Files, and folders of files, to leave out.
    pub exclude: Vec<PathBuf>,
    /// Leaves out every other file that defines `main`.
    pub main: Option<PathBuf>,
    pub appendix: Option<Appendix>,
    /// Is told how many units are done, and how many there are.
    pub on_progress: Option<fn(usize, usize)>,
}

/// Assignments in the scope of the end of a file, which become [`Program::setup`].
#[derive(Clone, Debug, Default)]
pub struct Appendix {
    /// The function that the file defines, and whose parameters can be assigned.
    pub unit_defining: String,
    /// Each a parameter, a global or a member of either, with a C expression for its value.
    pub statics: Vec<(String, String)>,
}

/// Translates and links the inputs, on the current rayon pool, whose threads need [`STACK_SIZE`].
pub fn load(options: &Options) -> Result<Program, Failure> {
    let Inputs { jobs, base, mut warnings } = input::collect(options)?;
    let sources = Sources::new(&base, &options.inputs);
    let mut units = for_each_job(&jobs, options, |job| unit::translate(job, &sources, options.appendix.as_ref()))?;
    let chosen = options.main.as_ref().map(|main| sources.name(&input::canonical(main)));
    keep_one_main(&mut units, chosen, &mut warnings)?;
    link::link(units, options.appendix.as_ref(), warnings)
}

/// Hands the typed tree of each unit to `inspect`, on the current rayon pool. Nothing is linked.
/// Returns the results in the order of the inputs, and warnings about inputs that were left out.
pub fn inspect_units<T: Send>(
    options: &Options,
    inspect: impl Fn(TypedUnit) -> T + Sync,
) -> Result<(Vec<T>, Vec<Diagnostic>), Failure> {
    let Inputs { jobs, base, warnings } = input::collect(options)?;
    let sources = Sources::new(&base, &options.inputs);
    Ok((for_each_job(&jobs, options, |job| unit::typed(job, &sources).map(&inspect))?, warnings))
}

/// The results in the order of the jobs, or the failure of the first that fails.
fn for_each_job<T: Send>(
    jobs: &[Job],
    options: &Options,
    work: impl Fn(&Job) -> Result<T, Failure> + Sync,
) -> Result<Vec<T>, Failure> {
    // The largest go first, so that no thread is left alone with one at the end.
    let mut order: Vec<(usize, &Job)> = jobs.iter().enumerate().collect();
    order.sort_by_cached_key(|(_, job)| std::cmp::Reverse(job.path().metadata().map_or(0, |metadata| metadata.len())));
    let done = Mutex::new(0..);
    let report = || {
        if let (Some(on_progress), Ok(mut done)) = (options.on_progress, done.lock()) {
            on_progress(done.next().unwrap_or_default(), jobs.len());
        }
    };
    report();
    let finished = order.into_iter().par_bridge().map(|(index, job)| (index, work(job)));
    let mut results: Vec<_> = finished.inspect(|_| report()).collect();
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn keep_one_main(
    units: &mut Vec<Unit>,
    chosen: Option<String>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    let has_main = |unit: &&Unit| {
        unit.symbols
            .functions
            .values()
            .any(|(it, standing)| it.symbol.name == "main" && standing.strength == Strength::Strong)
    };
    let mut mains: Vec<String> = units.iter().filter(has_main).map(|unit| unit.path.clone()).collect();
    match chosen {
        None if mains.len() > 1 => {
            Err(Diagnostic::error(format!("more than one file defines `main`: {}", input::listing(mains)))
                .help("choose one with `--main FILE`"))
        }
        Some(chosen) if !mains.contains(&chosen) => {
            Err(Diagnostic::error(format!("`{chosen}` is not an input that defines `main`"))
                .suggest(&chosen, mains.iter().map(String::as_str)))
        }
        Some(chosen) if mains.len() > 1 => {
            mains.retain(|path| *path != chosen);
            units.retain(|unit| !mains.contains(&unit.path));
            warnings
                .push(Diagnostic::note(format!("left out, for defining another `main`: {}", input::listing(mains))));
            Ok(())
        }
        _ => Ok(()),
    }
}
