//! `pefacts print`.

use std::path::PathBuf;

use pefacts_ir::{Diagnostic, Failure, Program, c, graphviz, text};

use crate::input::Input;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to print
    #[arg(long = "as", value_name = "FORM")]
    form: Form,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// One self-contained C file
    C,
    /// The intermediate representation
    Ir,
    /// Each unit's parse tree, with types
    Tree,
    /// Each function's control flow, for Graphviz
    Cfg,
    /// The direct calls, for Graphviz
    Calls,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let input = &arguments.input;
    let text = match arguments.form {
        Form::C => as_c(&input.load()?)?,
        Form::Ir => text::program(&input.load()?),
        Form::Tree => input.trees()?,
        Form::Cfg => graphviz::control_flow(&input.load()?),
        Form::Calls => graphviz::direct_calls(&input.load()?),
    };
    output::write(arguments.output.as_deref(), text.as_bytes())
}

/// Refuses a program that lost a definition, since its text would pass for the whole.
fn as_c(program: &Program) -> Result<String, Failure> {
    let mut symbols =
        program.functions.values().map(|it| &it.symbol).chain(program.globals.values().map(|it| &it.symbol));
    let checked = match symbols.find(|symbol| symbol.is_skipped) {
        Some(symbol) => {
            Err(Diagnostic::error(format!("cannot print the program as C without `{}`", symbol.name)).at(symbol.span))
        }
        None => pefacts_ir::verify(program),
    };
    checked.map_err(|diagnostic| diagnostic.into_failure((*program.sources).clone()))?;
    Ok(c::print(program, &c::Options::default()))
}
