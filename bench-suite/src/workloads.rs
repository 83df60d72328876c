//! Generic code to specialize, and how fast its residual runs beside the generic code and the ideal.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::features::{Kind, Subject};
use crate::measure::{find_program, run};
use crate::results::{BREAK_EVEN, Figure, Figures, GENERATION, SHARE, SPEED_UP};

/// The residual must print what the generic code does for each of these seeds.
const SEEDS: [u32; 4] = [0, 1, 42, 987_654_321];
const SECONDS_PER_RUN: f64 = 0.15;
/// A subject that includes one file of a library refers to others, from functions that nothing calls.
const FLAGS: [&str; 6] =
    ["-O3", "-w", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections,--wrap=main", "-lm"];

#[derive(Deserialize)]
pub struct Workload {
    #[serde(skip)]
    folder: PathBuf,
    entry: String,
    /// The project of the corpus whose files the subject includes.
    pub project: Option<String>,
    /// Enough for one run to tell how many fill [`SECONDS_PER_RUN`].
    repeats: u64,
    /// In the order of the entry's parameters.
    #[serde(rename = "static")]
    statics: toml::Table,
}

pub fn workloads() -> Result<BTreeMap<String, Workload>> {
    let mut workloads = BTreeMap::new();
    for entry in fs::read_dir(crate::home().join("workloads"))? {
        let (name, folder) = entry.map(|it| (it.file_name().display().to_string(), it.path()))?;
        if folder.is_dir() {
            let case = fs::read_to_string(folder.join("case.toml")).map_err(anyhow::Error::from);
            let workload = case
                .and_then(|it| Ok(toml::from_str(&it)?))
                .with_context(|| format!("cannot read {name}/case.toml"))?;
            workloads.insert(name, Workload { folder, ..workload });
        }
    }
    Ok(workloads)
}

/// One run of a driver.
struct Run {
    output: String,
    seconds_per_repeat: f64,
    generation_seconds: f64,
}

fn drive(program: &Path, seed: u32, repeats: u64) -> Result<Run> {
    let (_, printed) = run(Command::new(program).arg(seed.to_string()).arg(repeats.to_string()))?;
    let printed = String::from_utf8_lossy(&printed);
    let parts = printed.rsplit_once('\n').and_then(|(output, times)| Some((output, times.split_once(' ')?)));
    let (output, (seconds, generation)) = parts.context("the driver ended without returning from main")?;
    let seconds_per_repeat = seconds.parse::<f64>()? / repeats as f64;
    Ok(Run { output: output.to_owned(), seconds_per_repeat, generation_seconds: generation.parse()? })
}

/// One variant, built by one compiler.
struct Build {
    variant: usize,
    program: PathBuf,
    repeats: u64,
    runs: Vec<Run>,
}

/// Seconds for one repeat.
struct Times {
    generic: Figure,
    residual: Figure,
    ideal: Option<Figure>,
    generation: Figure,
}

impl Times {
    fn gains(&self) -> Figures {
        let share = self.ideal.map(|ideal| (SHARE, ideal.over(self.residual)));
        [(SPEED_UP, self.generic.over(self.residual))].into_iter().chain(share).collect()
    }
}

impl Workload {
    fn values(&self) -> impl Iterator<Item = String> {
        self.statics.values().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    fn flags(&self) -> Result<Vec<String>> {
        let database = self.project.as_deref().map(crate::corpus::fetch).transpose()?;
        Ok(Vec::from_iter(database.as_deref().and_then(Path::parent).map(|it| format!("-I{}", it.display()))))
    }

    pub fn subject(&self, kind: Kind) -> Result<Subject> {
        let spell =
            |(name, value)| if kind == Kind::Generator { String::clone(name) } else { format!("{name}={value}") };
        Ok(Subject {
            input: self.folder.join("subject.c").display().to_string(),
            entry: self.entry.clone(),
            statics: self.statics.keys().zip(self.values()).map(spell).collect(),
            flags: self.flags()?,
        })
    }

    pub fn time_residual(&self, residual: &Path, rounds: u32) -> Result<Figures> {
        Ok(self.race(vec![residual.into()], rounds)?.gains())
    }

    /// The generation time includes evaluating the static values.
    pub fn time_generator(&self, generator: &Path, pefacts: &Path, rounds: u32) -> Result<Figures> {
        let (entry, values) = (&self.entry, Vec::from_iter(self.values()).join(", "));
        let (_, link) = run(Command::new(pefacts).arg("link-flags"))?;
        let link = shlex::split(str::from_utf8(&link)?).context("cannot read what link-flags printed")?;
        let mut arguments: Vec<OsString> = vec![
            "-include".into(),
            generator.into(),
            format!("-DGENERATE=rts_{entry}({values})").into(),
            format!("-DWHY=rts_{entry}_why").into(),
            format!("-DSPECIALIZED=\"{entry}_spec\"").into(),
        ];
        let object = generator.with_extension("o");
        arguments.extend([crate::home().join("src/generation.c").into(), "-c".into(), "-o".into(), (&object).into()]);
        run(Command::new("cc").args(&FLAGS[..4]).args(self.flags()?).args(arguments))?;

        let lenient = self.project.iter().flat_map(|_| ["-no-pie", "-Wl,--unresolved-symbols=ignore-all"]);
        let arguments = link.into_iter().chain(lenient.map(String::from)).map(OsString::from);
        let times = self.race([object.into()].into_iter().chain(arguments).collect(), rounds)?;
        let mut figures = times.gains();
        figures.push((GENERATION, times.generation.over(Figure::exact(1e-3))));
        let saving = times.generic.value - times.residual.value;
        figures.extend((saving > 0.0).then(|| (BREAK_EVEN, Figure::exact((times.generation.value / saving).ceil()))));
        Ok(figures)
    }

    /// Each variant counts with its fastest compiler. The rounds are interleaved, so that all suffer the same noise.
    fn race(&self, residual: Vec<OsString>, rounds: u32) -> Result<Times> {
        let scratch = tempfile::tempdir()?;
        let mut variants = vec![("generic code", vec![self.folder.join("generic.c").into()]), ("residual", residual)];
        variants
            .extend(Some(self.folder.join("ideal.c")).filter(|it| it.exists()).map(|it| ("ideal", vec![it.into()])));
        let harness = [self.folder.join("driver.c"), crate::home().join("src/stopwatch.c")];
        let mut expected = None;
        let mut builds = Vec::new();
        for (variant, (name, sources)) in variants.iter().enumerate() {
            for compiler in ["cc", "clang"].into_iter().filter_map(find_program) {
                let program = scratch.path().join(builds.len().to_string());
                let mut compile = Command::new(&compiler);
                run(compile.args(&harness).args(sources).args(self.flags()?).args(FLAGS).arg("-o").arg(&program))?;
                let outputs: Vec<String> =
                    SEEDS.iter().map(|&seed| Ok(drive(&program, seed, 3)?.output)).collect::<Result<_>>()?;
                let expected = expected.get_or_insert_with(|| outputs.clone());
                ensure!(*expected == outputs, "the {name} gives a wrong result with {compiler}");
                let repeats = (SECONDS_PER_RUN / drive(&program, 1, self.repeats)?.seconds_per_repeat).ceil() as u64;
                builds.push(Build { variant, program, repeats, runs: Vec::new() });
            }
        }
        for _ in 0..rounds {
            for build in &mut builds {
                build.runs.push(drive(&build.program, 1, build.repeats)?);
            }
        }
        let best = |variant, part: fn(&Run) -> f64| {
            let own = builds.iter().filter(|build| build.variant == variant);
            own.map(|build| Figure::best(build.runs.iter().map(part))).min_by(|a, b| a.value.total_cmp(&b.value))
        };
        let [generic, residual, ideal] = [0, 1, 2].map(|variant| best(variant, |run| run.seconds_per_repeat));
        let ((generic, residual), generation) =
            generic.zip(residual).zip(best(1, |run| run.generation_seconds)).context("no C compiler is installed")?;
        Ok(Times { generic, residual, ideal, generation })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_residual_is_not_timed() {
        let scratch = tempfile::tempdir().unwrap();
        let residual = scratch.path().join("residual.c");
        fs::write(&residual, "int mini_printf_spec(char *buf, unsigned long size, const int *val) { return 0; }")
            .unwrap();
        let error = workloads().unwrap()["printf"].time_residual(&residual, 1).unwrap_err();
        assert_eq!(error.to_string(), "the residual gives a wrong result with cc");
    }
}
