//! `pefacts extract`, and the facts that other commands start from.

use std::fs;
use std::path::PathBuf;

use pefacts_facts::{Facts, Statements, folder};
use pefacts_ir::libc::Library;
use pefacts_ir::{Diagnostic, Failure};

use crate::analyze::clones::Written;
use crate::input::Input;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    libraries: Libraries,
    /// The folder to write the tables to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

#[derive(clap::Args)]
pub struct Libraries {
    /// A table of what further library functions do
    #[arg(long = "library", value_name = "FILE")]
    libraries: Vec<PathBuf>,
}

impl Libraries {
    /// Adds the user's tables to `library`.
    pub fn add_to(&self, mut library: Library) -> Result<Library, Failure> {
        for path in &self.libraries {
            let table = fs::read(path)
                .map_err(|error| Diagnostic::error(format!("cannot read `{}`: {error}", path.display())))?;
            library
                .add(&String::from_utf8_lossy(&table))
                .map_err(|error| Diagnostic::error(format!("{}:{}: {}", path.display(), error.line, error.message)))?;
        }
        Ok(library)
    }
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (facts, statements) = with_statements(&arguments.input, &arguments.libraries)?;
    folder::write(&arguments.output, &[&facts, &statements])?;
    // The process is about to end, which frees memory faster.
    std::mem::forget((facts, statements));
    Ok(())
}

/// The facts, and the statements of the source as written.
pub fn with_statements(input: &Input, libraries: &Libraries) -> Result<(Facts, Statements), Failure> {
    let (facts, written) = rayon::join(|| from_source(input, libraries), || Written::read(input));
    let mut facts = facts?;
    let statements = written?.into_rows(&mut facts.files, &mut facts.source_lines);
    Ok((facts, statements))
}

pub fn from_source(input: &Input, libraries: &Libraries) -> Result<Facts, Failure> {
    let library = libraries.add_to(Library::standard().clone())?;
    let program = input.load()?;
    let facts = pefacts_facts::extract(&program, &library);
    rayon::spawn(move || drop(program));
    Ok(facts)
}
