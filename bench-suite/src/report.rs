//! The results, as a table for people and as TSV.

use std::path::Path;

use anyhow::{Context, Result};

use crate::measure::Cost;
use crate::workloads::Gain;

const COLUMNS: [&str; 7] = ["subject", "feature", "wall_s", "cpu_s", "peak_mb", "speed_up", "share_of_ideal"];

pub struct Row {
    pub subject: String,
    pub feature: &'static str,
    pub cost: Cost,
    pub gain: Option<Gain>,
}

impl Row {
    fn cells(&self) -> [String; 7] {
        let gain =
            |figure: fn(&Gain) -> f64| self.gain.as_ref().map_or(String::new(), |it| format!("{:.2}", figure(it)));
        [
            self.subject.clone(),
            self.feature.to_owned(),
            format!("{:.3}", self.cost.wall_seconds),
            format!("{:.3}", self.cost.cpu_seconds),
            format!("{:.0}", self.cost.peak_bytes as f64 / 1e6),
            gain(|it| it.speed_up),
            gain(|it| it.share_of_ideal),
        ]
    }

    pub fn line(&self) -> String {
        line(self.cells().each_ref().map(String::as_str))
    }
}

pub fn heading() -> String {
    line(COLUMNS)
}

fn line([subject, feature, wall, cpu, peak, speed_up, share]: [&str; 7]) -> String {
    format!("{subject:10} {feature:14} {wall:>8} {cpu:>8} {peak:>8} {speed_up:>9} {share:>15}").trim_end().to_owned()
}

/// A feature's times summed over its subjects, its largest peak, and the geometric means of its gains.
pub fn total(rows: &[Row], feature: &'static str) -> Option<Row> {
    let rows: Vec<&Row> = rows.iter().filter(|row| row.feature == feature).collect();
    let gains: Vec<&Gain> = rows.iter().filter_map(|row| row.gain.as_ref()).collect();
    let mean =
        |figure: fn(&Gain) -> f64| (gains.iter().map(|it| figure(it).ln()).sum::<f64>() / gains.len() as f64).exp();
    let cost = Cost {
        wall_seconds: rows.iter().map(|row| row.cost.wall_seconds).sum(),
        cpu_seconds: rows.iter().map(|row| row.cost.cpu_seconds).sum(),
        peak_bytes: rows.iter().map(|row| row.cost.peak_bytes).max()?,
    };
    let gain = (!gains.is_empty())
        .then(|| Gain { speed_up: mean(|it| it.speed_up), share_of_ideal: mean(|it| it.share_of_ideal) });
    Some(Row { subject: format!("all {}", rows.len()), feature, cost, gain })
}

pub fn write_tsv(path: &Path, rows: &[Row]) -> Result<()> {
    let writer = csv::WriterBuilder::new().delimiter(b'\t').from_path(path);
    let mut writer = writer.with_context(|| format!("cannot write `{}`", path.display()))?;
    writer.write_record(COLUMNS)?;
    rows.iter().try_for_each(|row| writer.write_record(row.cells()))?;
    Ok(writer.flush()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_sums_times_and_averages_ratios() {
        let row = |seconds: f64, speed_up| Row {
            subject: "one".to_owned(),
            feature: "online",
            cost: Cost { wall_seconds: seconds, cpu_seconds: seconds, peak_bytes: seconds as u64 * 1_000_000 },
            gain: Some(Gain { speed_up, share_of_ideal: 1.0 }),
        };
        let rows = [row(1.0, 2.0), row(2.0, 8.0)];
        assert_eq!(total(&rows, "online").unwrap().cells(), ["all 2", "online", "3.000", "3.000", "2", "4.00", "1.00"]);
        assert!(total(&rows, "extract").is_none());
    }
}
