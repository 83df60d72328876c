//! Generic code to specialize, and how fast its residual runs beside the generic code and the ideal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::measure::run;

/// The residual must print what the generic code does for each of these seeds.
const SEEDS: [u32; 4] = [0, 1, 42, 987_654_321];
const SECONDS_PER_RUN: f64 = 0.15;

#[derive(Deserialize)]
pub struct Workload {
    #[serde(skip)]
    pub folder: PathBuf,
    pub entry: String,
    /// Enough for one run to tell how many fill [`SECONDS_PER_RUN`].
    repeats: u64,
    #[serde(rename = "static")]
    statics: BTreeMap<String, String>,
}

pub struct Gain {
    /// The generic code's time over the residual's.
    pub speed_up: f64,
    /// The ideal residual's time over the residual's.
    pub share_of_ideal: f64,
}

pub fn workloads() -> Result<BTreeMap<String, Workload>> {
    let mut workloads = BTreeMap::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads"))? {
        let (name, folder) = entry.map(|it| (it.file_name().display().to_string(), it.path()))?;
        let case = fs::read_to_string(folder.join("case.toml")).map_err(anyhow::Error::from);
        let workload =
            case.and_then(|it| Ok(toml::from_str(&it)?)).with_context(|| format!("cannot read {name}/case.toml"))?;
        workloads.insert(name, Workload { folder, ..workload });
    }
    Ok(workloads)
}

fn drive(program: &Path, seed: u32, repeats: u64) -> Result<(f64, Vec<u8>)> {
    let (cost, output) = run(Command::new(program).arg(seed.to_string()).arg(repeats.to_string()))?;
    Ok((cost.cpu_seconds.max(1e-4) / repeats as f64, output))
}

impl Workload {
    /// As `--static` takes them.
    pub fn statics(&self) -> Vec<String> {
        self.statics.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    /// Each variant counts with its fastest compiler. The rounds are interleaved, so that all suffer the same noise.
    pub fn gain(&self, residual: &Path, compilers: &[String], rounds: u32) -> Result<Gain> {
        let scratch = tempfile::tempdir()?;
        let sources = [self.folder.join("generic.c"), residual.to_owned(), self.folder.join("ideal.c")];
        let mut expected = None;
        let mut builds = Vec::new();
        for (variant, source) in sources.iter().enumerate() {
            for compiler in compilers {
                let program = scratch.path().join(builds.len().to_string());
                let mut compile = Command::new(compiler);
                run(compile
                    .args(["-O3", "-w"])
                    .arg(self.folder.join("driver.c"))
                    .arg(source)
                    .args(["-lm", "-o"])
                    .arg(&program))?;
                let outputs: Vec<Vec<u8>> =
                    SEEDS.iter().map(|&seed| Ok(drive(&program, seed, 3)?.1)).collect::<Result<_>>()?;
                let name = source.file_name().unwrap_or_default().display();
                ensure!(
                    *expected.get_or_insert_with(|| outputs.clone()) == outputs,
                    "{name} gives a wrong result with {compiler}"
                );
                let repeats = (SECONDS_PER_RUN / drive(&program, 1, self.repeats)?.0).ceil() as u64;
                builds.push((variant, program, repeats));
            }
        }
        let mut best = [f64::INFINITY; 3];
        for (variant, program, repeats) in (0..rounds).flat_map(|_| &builds) {
            best[*variant] = best[*variant].min(drive(program, 1, *repeats)?.0);
        }
        let [generic, residual, ideal] = best;
        Ok(Gain { speed_up: generic / residual, share_of_ideal: ideal / residual })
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
        let error = workloads().unwrap()["printf"].gain(&residual, &["cc".to_owned()], 1).err().unwrap();
        assert_eq!(error.to_string(), "residual.c gives a wrong result with cc");
    }
}
