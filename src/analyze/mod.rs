//! `pefacts analyze`: runs the chosen analyses, then exports their tables or reports on them.

mod binding_times;

use std::path::PathBuf;

use pefacts_analyses::{points_to, side_effects};
use pefacts_facts::{Facts, Lookup, Tables, folder};
use pefacts_ir::Failure;
use pefacts_ir::libc::Library;

use crate::extract::{self, Libraries};
use crate::input::Input;

#[derive(clap::Args)]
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
    /// Write the facts and the results to this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    binding_times: binding_times::Options,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let facts = load(arguments)?;
    let lookup = Lookup::new(&facts);
    if arguments.binding_times.bta {
        return binding_times::run(&lookup, &arguments.binding_times, arguments.output.as_deref());
    }
    let solution = points_to::solve(&lookup, None);
    let (points_to, side_effects) =
        rayon::join(|| solution.tables(), || arguments.side_effects.then(|| side_effects::analyze(&solution)));
    let mut groups: Vec<&dyn Tables> = vec![&facts, &points_to];
    groups.extend(side_effects.iter().map(|tables| tables as &dyn Tables));
    if let Some(output) = &arguments.output {
        folder::write(output, &groups)?;
    }
    Ok(())
}

/// From C, or from a folder that `extract` wrote.
fn load(arguments: &Arguments) -> Result<Facts, Failure> {
    match &arguments.input.paths[..] {
        [path] if folder::holds_facts(path) => {
            let mut facts = folder::read_facts(path)?;
            pefacts_facts::describe_library(&mut facts, &arguments.libraries.add_to(Library::default())?);
            Ok(facts)
        }
        _ => extract::from_source(&arguments.input, &arguments.libraries),
    }
}
