//! `pefacts print`.

use std::path::PathBuf;

use pefacts_ir::{Failure, graphviz, text};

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
    /// The intermediate representation
    Ir,
    /// Each function's control flow, for Graphviz
    Cfg,
    /// The direct calls, for Graphviz
    Calls,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let program = arguments.input.load()?;
    let text = match arguments.form {
        Form::Ir => text::program(&program),
        Form::Cfg => graphviz::control_flow(&program),
        Form::Calls => graphviz::direct_calls(&program),
    };
    output::write(arguments.output.as_deref(), text.as_bytes())
}
