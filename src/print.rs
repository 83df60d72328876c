//! `pefacts print`.

use std::path::PathBuf;

use pefacts_ir::Failure;

use crate::input::Input;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let program = arguments.input.load()?;
    output::write(arguments.output.as_deref(), format!("{:#?}", program.functions).as_bytes())
}
