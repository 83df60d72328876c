//! Measures each `pefacts` command on real C projects and on specialization workloads, and finds regressions.

mod compare;
mod corpus;
mod counts;
mod features;
mod measure;
mod page;
mod peers;
mod results;
mod suite;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::println;
use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use suite::{Plan, Selection};

/// The subjects whose counts are stored. They are small, so that every change can be held against them.
const COUNTED: [&str; 3] = ["bzip2", "zlib", "lua"];

/// Measures pefacts on real C projects and on specialization workloads.
#[derive(Parser)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Measure time, memory, precision and the speed of residuals
    Run {
        #[command(flatten)]
        selection: Selection,
        /// Report the best of this many runs
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        rounds: u32,
        /// Also time the peers that are installed
        #[arg(long)]
        peers: bool,
        /// Where to write the results, with a page beside them [default: target/bench-suite/results.tsv]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Fail if results are worse than a baseline by more than their noise, or if a count differs
    Compare {
        /// The results of an earlier run
        baseline: PathBuf,
        /// [default: target/bench-suite/results.tsv]
        results: Option<PathBuf>,
    },
    /// Take only the counts, on the small subjects, and compare them with bench-suite/counts.tsv
    Counts {
        /// The binary to run [default: build this checkout's]
        #[arg(long, value_name = "FILE")]
        pefacts: Option<PathBuf>,
        /// Store the new counts instead
        #[arg(long)]
        update: bool,
    },
    /// Download projects to target/bench-suite, and print the paths of their compilation databases
    Fetch {
        #[arg(required = true, value_name = "PROJECT")]
        projects: Vec<String>,
    },
}

fn main() -> ExitCode {
    match execute(CommandLine::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The suite's own folder.
fn home() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn cache() -> PathBuf {
    home().with_file_name("target").join("bench-suite")
}

fn execute(command: Command) -> Result<()> {
    let latest = cache().join("results.tsv");
    match command {
        Command::Run { selection, rounds, peers, output } => {
            let output = output.unwrap_or(latest);
            ensure!(
                output != output.with_extension("html"),
                "`-o` names the table, as in `results.tsv`; the page goes beside it"
            );
            let rows = suite::run(&selection, Plan::Timed { rounds, peers })?;
            results::write(&output, &rows)?;
            fs::write(output.with_extension("html"), page::render(&rows))?;
            println!("\nwrote {} and {}", output.display(), output.with_extension("html").display());
            results::ensure_none_failed(&rows)
        }
        Command::Compare { baseline, results } => {
            report(&results::read(&baseline)?, &results::read(&results.unwrap_or(latest))?)
        }
        Command::Counts { pefacts, update } => {
            let workloads = workloads::workloads()?.into_iter().filter(|(_, it)| it.project.is_none());
            let subjects = COUNTED.map(String::from).into_iter().chain(workloads.map(|(name, _)| name)).collect();
            let rows = suite::run(&Selection { subjects, pefacts, ..Selection::default() }, Plan::Counts)?;
            results::ensure_none_failed(&rows)?;
            let stored = home().join("counts.tsv");
            if update {
                return results::write(&stored, &rows);
            }
            report(&results::read(&stored)?, &rows)
                .context("the counts are not the stored ones; if that is meant, run `bench-suite counts --update`")
        }
        Command::Fetch { projects } => projects.iter().try_for_each(|name| {
            println!("{}", corpus::fetch(name)?.display());
            Ok(())
        }),
    }
}

fn report(baseline: &[results::Row], current: &[results::Row]) -> Result<()> {
    let comparison = compare::compare(baseline, current);
    ensure!(comparison.compared > 0, "the results have no measurement in common with the baseline");
    comparison.improvements.iter().for_each(|line| println!("better  {line}"));
    comparison.faults.iter().for_each(|line| println!("FAULT   {line}"));
    println!("{} figures compared; {} of the baseline were not measured", comparison.compared, comparison.left_out);
    ensure!(comparison.faults.is_empty(), "{} of the figures do not hold", comparison.faults.len());
    Ok(())
}
