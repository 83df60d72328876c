//! Times each `pefacts` command on real C projects and on the specialization workloads.

mod corpus;
mod features;
mod measure;
mod report;
mod workloads;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use features::{BITCODE, Bindings, FEATURES, Feature, Subject};
use measure::{Cost, best_of, find_program, run};
use report::Row;
use tempfile::TempDir;
use workloads::Gain;

/// Times pefacts on real C projects and on specialization workloads.
#[derive(Parser)]
struct Arguments {
    /// Projects and workloads [default: all]
    #[arg(value_name = "SUBJECT")]
    subjects: Vec<String>,
    /// Time only this feature; may be repeated
    #[arg(long = "feature", value_name = "NAME", value_parser = PossibleValuesParser::new(feature_names()))]
    features: Vec<String>,
    /// The binary to time [default: build this checkout's]
    #[arg(long, value_name = "FILE")]
    pefacts: Option<PathBuf>,
    /// Report the best of this many runs
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How many threads pefacts and clang get [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Where to write the results [default: target/bench-suite/results.tsv]
    #[arg(long, value_name = "FILE")]
    tsv: Option<PathBuf>,
}

fn feature_names() -> impl Iterator<Item = &'static str> {
    std::iter::once(BITCODE).chain(FEATURES.iter().map(|feature| feature.name))
}

fn main() -> ExitCode {
    match benchmark(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn benchmark(arguments: &Arguments) -> Result<()> {
    let (mut projects, mut workloads) = (corpus::projects()?, workloads::workloads()?);
    let known: Vec<&str> = projects.keys().chain(workloads.keys()).map(String::as_str).collect();
    for name in &arguments.subjects {
        ensure!(known.contains(&name.as_str()), "no subject is called `{name}`; there are {}", known.join(", "));
    }
    let is_chosen = |name: &String| arguments.subjects.is_empty() || arguments.subjects.contains(name);
    projects.retain(|name, _| is_chosen(name));
    workloads.retain(|name, _| is_chosen(name));

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("the suite is not in a workspace")?;
    let cache = root.join("target/bench-suite");
    std::fs::create_dir_all(&cache)?;
    rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.map_or(0, NonZeroUsize::get)).build_global()?;
    let pefacts = arguments.pefacts.clone().map_or_else(|| build(root), Ok)?;
    let clang = find_program(["clang".to_owned()].into_iter().chain((14..30).rev().map(|it| format!("clang-{it}"))));
    let mut suite = Suite { arguments, pefacts, clang, rows: Vec::new(), failures: 0 };

    println!("{}", report::heading());
    for (name, project) in &projects {
        suite.project(name, project, &cache)?;
    }
    for (name, workload) in &workloads {
        suite.workload(name, workload);
    }
    println!();
    feature_names().filter_map(|it| report::total(&suite.rows, it)).for_each(|total| println!("{}", total.line()));
    report::write_tsv(&arguments.tsv.clone().unwrap_or(cache.join("results.tsv")), &suite.rows)?;
    ensure!(suite.failures == 0, "{} of the measurements failed", suite.failures);
    Ok(())
}

/// Builds the release binary, and says where it is.
fn build(root: &Path) -> Result<PathBuf> {
    eprintln!("building pefacts");
    let arguments = ["build", "--release", "--package=pefacts", "--message-format=json-render-diagnostics"];
    let (_, messages) = run(corpus::cargo().args(arguments).current_dir(root))?;
    let mut messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>().flatten();
    messages.find_map(|it| it["executable"].as_str().map(PathBuf::from)).context("cargo built no binary")
}

struct Suite<'a> {
    arguments: &'a Arguments,
    pefacts: PathBuf,
    clang: Option<String>,
    rows: Vec<Row>,
    failures: usize,
}

impl Suite<'_> {
    fn is_chosen(&self, feature: &str) -> bool {
        self.arguments.features.is_empty() || self.arguments.features.iter().any(|it| it == feature)
    }

    fn chosen(&self, subject: Subject) -> Vec<&'static Feature> {
        FEATURES.iter().filter(|it| it.subject == subject && self.is_chosen(it.name)).collect()
    }

    fn project(&mut self, name: &str, project: &corpus::Project, cache: &Path) -> Result<()> {
        let (features, clang) = (self.chosen(Subject::Project), self.clang.clone().filter(|_| self.is_chosen(BITCODE)));
        if features.is_empty() && clang.is_none() {
            return Ok(());
        }
        let database = project.unpack(name, cache).with_context(|| format!("cannot unpack {name}"))?;
        if let Some(clang) = clang {
            let cost = best_of(self.arguments.rounds, || corpus::emit_bitcode(&clang, &database));
            self.record(name, BITCODE, cost.map(|cost| (cost, None)));
        }
        for feature in features {
            let timed = self.time(feature, &database, &project.entry, std::slice::from_ref(&project.parameter));
            self.record(name, feature.name, timed.map(|(cost, _)| (cost, None)));
        }
        Ok(())
    }

    fn workload(&mut self, name: &str, workload: &workloads::Workload) {
        let compilers: Vec<String> = ["cc".to_owned()].into_iter().chain(self.clang.clone()).collect();
        for feature in self.chosen(Subject::Workload) {
            let timed = self.time(feature, &workload.folder.join("subject.c"), &workload.entry, &workload.statics());
            let outcome = timed.and_then(|(cost, folder)| {
                let gain = workload.gain(&output(feature, &folder), &compilers, 3 * self.arguments.rounds)?;
                Ok((cost, Some(gain)))
            });
            self.record(name, feature.name, outcome);
        }
    }

    /// Also gives the folder that holds the last round's output.
    fn time(&self, feature: &Feature, input: &Path, entry: &str, statics: &[String]) -> Result<(Cost, TempDir)> {
        let mut folder = TempDir::new()?;
        let cost = best_of(self.arguments.rounds, || {
            folder = TempDir::new()?;
            let output = output(feature, &folder);
            let bindings =
                Bindings { input: &input.to_string_lossy(), output: &output.to_string_lossy(), entry, statics };
            let jobs = format!("-j{}", rayon::current_num_threads());
            Ok(run(Command::new(&self.pefacts).args(feature.arguments(&bindings)).arg(jobs))?.0)
        })?;
        Ok((cost, folder))
    }

    fn record(&mut self, subject: &str, feature: &'static str, outcome: Result<(Cost, Option<Gain>)>) {
        match outcome {
            Ok((cost, gain)) => {
                let row = Row { subject: subject.to_owned(), feature, cost, gain };
                println!("{}", row.line());
                self.rows.push(row);
            }
            Err(error) => {
                eprintln!("error: {feature} on {subject}: {error:#}");
                self.failures += 1;
            }
        }
    }
}

fn output(feature: &Feature, folder: &TempDir) -> PathBuf {
    folder.path().join(if feature.subject == Subject::Workload { "residual.c" } else { "output" })
}
