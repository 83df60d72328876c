//! Running the chosen features on the chosen subjects.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anstream::println;
use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use tempfile::TempDir;

use crate::corpus::{self, Project};
use crate::features::{FEATURES, Feature, Kind, Subject};
use crate::measure;
use crate::peers::PEERS;
use crate::results::{self, FAILED, Figure, Figures, Row, shown};
use crate::workloads::{self, Workload};

#[derive(clap::Args, Default)]
pub struct Selection {
    /// Projects and workloads [default: all but sqlite-x10]
    #[arg(value_name = "SUBJECT")]
    pub subjects: Vec<String>,
    /// Measure only this feature; may be repeated
    #[arg(long = "feature", value_name = "NAME")]
    #[arg(value_parser = PossibleValuesParser::new(FEATURES.iter().map(|feature| feature.name)))]
    pub features: Vec<String>,
    /// The binary to run [default: build this checkout's]
    #[arg(long, value_name = "FILE")]
    pub pefacts: Option<PathBuf>,
    /// How many threads pefacts and the peers get [default: one per core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Clone, Copy)]
pub enum Plan {
    Timed { rounds: u32, peers: bool },
    Counts,
}

/// Prints each measurement as it is made. One that fails is a row too.
pub fn run(selection: &Selection, plan: Plan) -> Result<Vec<Row>> {
    let (mut projects, mut workloads) = (corpus::projects()?, workloads::workloads()?);
    let known: Vec<&str> = projects.keys().chain(workloads.keys()).map(String::as_str).collect();
    for name in &selection.subjects {
        ensure!(known.contains(&name.as_str()), "no subject is called `{name}`; there are {}", known.join(", "));
    }
    let takes_all = selection.subjects.is_empty();
    projects.retain(|name, project| takes_all && project.copies.is_none() || selection.subjects.contains(name));
    workloads.retain(|name, _| takes_all || selection.subjects.contains(name));

    rayon::ThreadPoolBuilder::new().num_threads(selection.jobs.map_or(0, NonZeroUsize::get)).build_global()?;
    let is_chosen = |feature: &&Feature| {
        (selection.features.is_empty() || selection.features.iter().any(|it| it == feature.name))
            && !(matches!(plan, Plan::Counts) && feature.counts.is_empty())
    };
    let features: Vec<&Feature> = FEATURES.iter().filter(is_chosen).collect();
    let has_subject =
        |it: &&Feature| if it.kind == Kind::OnProject { !projects.is_empty() } else { !workloads.is_empty() };
    ensure!(
        features.iter().any(has_subject),
        "none of these features is measured on {}",
        if projects.is_empty() {
            "a workload; name a project, such as lua"
        } else {
            "a project; name a workload, such as bpf"
        }
    );
    let pefacts = selection.pefacts.clone().map_or_else(|| build(&features), Ok)?;
    measure::run(Command::new(&pefacts).arg("--version"))?;
    let mut suite = Suite { plan, pefacts, rows: Vec::new() };
    for (name, project) in &projects {
        for feature in features.iter().filter(|it| it.kind == Kind::OnProject) {
            suite.project(name, project, feature)?;
        }
    }
    for (name, workload) in &workloads {
        for feature in features.iter().filter(|it| it.kind != Kind::OnProject) {
            suite.record(name, feature.name, suite.workload(workload, feature));
        }
    }
    Ok(suite.rows)
}

/// Builds the release binary, and says where it is.
fn build(features: &[&Feature]) -> Result<PathBuf> {
    eprintln!("building pefacts");
    let mut cargo = corpus::cargo();
    cargo.args(["build", "--release", "--package=pefacts", "--message-format=json-render-diagnostics"]);
    cargo.args(features.iter().any(|it| it.kind == Kind::Generator).then_some("--package=pefacts-runtime"));
    let (_, messages) = measure::run(cargo.current_dir(crate::home()))?;
    let mut messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>().flatten();
    messages.find_map(|it| it["executable"].as_str().map(PathBuf::from)).context("cargo built no binary")
}

struct Suite {
    plan: Plan,
    pefacts: PathBuf,
    rows: Vec<Row>,
}

impl Suite {
    fn project(&mut self, name: &str, project: &Project, feature: &Feature) -> Result<()> {
        let database = corpus::fetch(name)?;
        let (input, statics) = (database.display().to_string(), vec![project.parameter.clone()]);
        let subject = Subject { input, entry: project.entry.clone(), statics, flags: Vec::new() };
        self.record(name, feature.name, self.measure(feature, &subject, &TempDir::new()?.path().join("output")));
        let has_peers = matches!(self.plan, Plan::Timed { peers: true, .. });
        for peer in PEERS.iter().filter(|peer| has_peers && peer.beside == feature.name) {
            match peer.time(&database) {
                Some(Ok(cost)) => self.record(name, peer.name, Ok(results::of_costs(&[cost]))),
                Some(Err(error)) => eprintln!("note: {} has no result on {name}: {error:#}", peer.name),
                None => eprintln!("note: {} is not installed", peer.name),
            }
        }
        Ok(())
    }

    fn workload(&self, workload: &Workload, feature: &Feature) -> Result<Figures> {
        let (subject, scratch) = (workload.subject(feature.kind)?, TempDir::new()?);
        let output = scratch.path().join("residual.c");
        let mut figures = self.measure(feature, &subject, &output)?;
        if let Plan::Timed { rounds, .. } = self.plan {
            figures.extend(match feature.kind {
                Kind::Generator => workload.time_generator(&output, &self.pefacts, rounds)?,
                _ => workload.time_residual(&output, rounds)?,
            });
        }
        Ok(figures)
    }

    /// Leaves the last round's output behind.
    fn measure(&self, feature: &Feature, subject: &Subject, output: &Path) -> Result<Figures> {
        let round = |_| {
            if output.is_dir() {
                fs::remove_dir_all(output)?;
            }
            let mut command = Command::new(&self.pefacts);
            command.arg(format!("-j{}", rayon::current_num_threads()));
            let (cost, printed) = measure::run(command.args(feature.arguments(subject, &output.to_string_lossy())))?;
            if !feature.command.contains("{output}") {
                fs::write(output, printed)?;
            }
            Ok(cost)
        };
        let mut figures = match self.plan {
            Plan::Timed { rounds, .. } => results::of_costs(&(0..rounds).map(round).collect::<Result<Vec<_>>>()?),
            Plan::Counts => round(0).map(|_| Vec::new())?,
        };
        for count in feature.counts {
            figures.push((count.name, Figure::exact(count.take(output)? as f64)));
        }
        Ok(figures)
    }

    fn record(&mut self, subject: &str, feature: &str, outcome: Result<Figures>) {
        let figures = outcome.unwrap_or_else(|error| {
            eprintln!("error: {feature} on {subject}: {error:#}");
            vec![(FAILED, Figure::exact(1.0))]
        });
        let cells = figures.iter().map(|(measure, figure)| format!("  {measure} {:<6}", shown(figure.value)));
        println!("{subject:14} {feature:16}{}", String::from_iter(cells).trim_end());
        self.rows.extend(figures.into_iter().map(|(measure, figure)| figure.row(subject, feature, measure)));
    }
}
