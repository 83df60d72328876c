//! The `pefacts` command, which joins the stages. It is the only code that prints or exits.

mod analyze;
mod completions;
mod diagnostics;
mod extract;
mod input;
mod link_flags;
mod output;
mod print;
mod progress;
#[cfg(test)]
mod reference;
mod rewrite;
mod specialize;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use pefacts_ir::{Diagnostic, Failure};

/// Program analysis and specialization for C.
#[derive(Parser)]
#[command(version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use [default: one per core]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Write a program's facts as tables
    Extract(extract::Arguments),
    /// Analyze a program, or a folder that `extract` wrote
    Analyze(Box<analyze::Arguments>),
    /// Make a version of a function for known values of some of its inputs
    Specialize(Box<specialize::Arguments>),
    /// Print the flags that link a program with the run-time library
    LinkFlags,
    /// Change C source by rules or by a built-in pass
    Rewrite(rewrite::Arguments),
    /// Print a program as C, as IR, or as a graph
    Print(print::Arguments),
    /// Print a script that completes commands and options in a shell
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let outcome = run(CommandLine::parse());
    progress::finish();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            diagnostics::show(&failure.diagnostic, &failure.sources);
            ExitCode::FAILURE
        }
    }
}

fn run(command_line: CommandLine) -> Result<(), Failure> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(command_line.jobs.map_or(0, NonZeroUsize::get))
        .stack_size(pefacts_frontend::STACK_SIZE)
        .build()
        .map_err(|error| Diagnostic::error(format!("cannot start the worker threads: {error}")))?;
    progress::start(match command_line.command {
        Command::Extract(_) => "extracting",
        Command::Analyze(_) => "analyzing",
        Command::Specialize(_) => "specializing",
        _ => "working",
    });
    pool.install(|| match command_line.command {
        Command::Extract(arguments) => extract::run(&arguments),
        Command::Analyze(arguments) => analyze::run(&arguments),
        Command::Specialize(arguments) => specialize::run(*arguments),
        Command::LinkFlags => link_flags::run(),
        Command::Rewrite(arguments) => rewrite::run(&arguments),
        Command::Print(arguments) => print::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments),
    })
}
