//! The results: one row for each figure of each feature on each subject.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::measure::Cost;

pub const WALL: &str = "wall_s";
pub const CPU: &str = "cpu_s";
pub const MEMORY: &str = "peak_mb";
pub const SPEED_UP: &str = "speed_up";
pub const SHARE: &str = "share_of_ideal";
pub const GENERATION: &str = "generation_ms";
pub const BREAK_EVEN: &str = "break_even_repeats";
/// Stands in place of the figures of a measurement that failed.
pub const FAILED: &str = "failed";

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Row {
    pub subject: String,
    pub feature: String,
    pub measure: String,
    pub value: f64,
    /// How far the median round was from the best, as a share of the best.
    pub noise: f64,
}

/// A value with its noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub value: f64,
    pub noise: f64,
}

pub type Figures = Vec<(&'static str, Figure)>;

impl Figure {
    pub fn exact(value: f64) -> Figure {
        Figure { value, noise: 0.0 }
    }

    /// The least of some rounds: whatever disturbs a run makes it slower.
    pub fn best(rounds: impl IntoIterator<Item = f64>) -> Figure {
        let mut rounds = Vec::from_iter(rounds);
        rounds.sort_by(f64::total_cmp);
        let value = rounds[0];
        Figure { value, noise: if value > 0.0 { rounds[rounds.len() / 2] / value - 1.0 } else { 0.0 } }
    }

    pub fn over(self, divisor: Figure) -> Figure {
        Figure { value: self.value / divisor.value, noise: self.noise + divisor.noise }
    }

    pub fn row(self, subject: &str, feature: &str, measure: &str) -> Row {
        let [value, noise] = [self.value, self.noise].map(|it| (it * 1e4).round() / 1e4);
        Row { subject: subject.to_owned(), feature: feature.to_owned(), measure: measure.to_owned(), value, noise }
    }
}

pub fn of_costs(rounds: &[Cost]) -> Figures {
    let best = |part: fn(&Cost) -> f64| Figure::best(rounds.iter().map(part));
    let memory = best(|it| it.peak_bytes as f64 / 1e6);
    vec![(WALL, best(|it| it.wall_seconds)), (CPU, best(|it| it.cpu_seconds)), (MEMORY, memory)]
}

/// With about three significant digits, or all those of a whole number.
pub fn shown(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0 } else { (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize };
    format!("{value:.decimals$}")
}

pub fn ensure_none_failed(rows: &[Row]) -> Result<()> {
    let failures = rows.iter().filter(|row| row.measure == FAILED).count();
    ensure!(failures == 0, "{failures} of the measurements failed");
    Ok(())
}

pub fn write(path: &Path, rows: &[Row]) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(b'\t').from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.serialize(row))?;
    let text = writer.into_inner()?;
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write `{}`", path.display()))
}

pub fn read(path: &Path) -> Result<Vec<Row>> {
    let reader = csv::ReaderBuilder::new().delimiter(b'\t').from_path(path);
    let rows = reader.and_then(|reader| reader.into_deserialize().collect());
    rows.with_context(|| format!("cannot read `{}`", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_disturbed_round_adds_no_noise() {
        assert_eq!(Figure::best([9.0, 2.0, 2.5, 2.25, 2.0]), Figure { value: 2.0, noise: 0.125 });
    }

    #[test]
    fn figures_are_shown_shortly() {
        assert_eq!([0.01234, 1.234, 123.4, 12345.0, 0.0].map(shown), ["0.0123", "1.23", "123", "12345", "0"]);
    }
}
