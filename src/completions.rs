//! `pefacts completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use pefacts_ir::Failure;

use crate::{CommandLine, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell to complete for
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut CommandLine::command(), "pefacts", &mut script);
    output::write(None, &script)
}
