//! `--verify`: builds the original and the residual, and compares what they do and how fast.

mod build;
mod driver;
mod reference;

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use pefacts_ir::Diagnostic;
use pefacts_specializer::{Job, Residual};

use self::build::{Workshop, code_size};
use super::options::{Options, split_assignment, words};

const TRIALS: u32 = 48;
const TIMED_RUNS: usize = 3;
/// A smaller gain cannot be told from noise.
const LEAST_GAIN: f64 = 1.05;
const OPTIMIZED: [&str; 1] = ["-O2"];
/// Stops at undefined behaviour, and needs no run-time library.
const TRAPPING: [&str; 3] = ["-O0", "-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"];
const WRAP_MAIN: [&str; 1] = ["-Wl,--wrap=main"];

struct Programs {
    original: PathBuf,
    residual: PathBuf,
}

/// On what the two agreed, and how many times as fast the residual was.
struct Comparison {
    inputs: String,
    speed_up: Option<f64>,
}

/// `text` is the residual as C. Returns the report.
pub fn verify(job: &Job, residual: &Residual, text: &str, options: &Options) -> Result<Diagnostic, Diagnostic> {
    let mut units = job.program.units.clone();
    units.sort_by_key(|unit| !unit.functions.contains(&job.request.entry.as_u32()));
    let workshop = Workshop::new(units)?;
    let driver_words = options.driver.as_deref().map(words).transpose()?.unwrap_or_default();
    let is_main = job.program.functions[job.request.entry].symbol.name == "main";
    let driver = match driver_words.first() {
        Some(file) => Some(PathBuf::from(file)),
        None if is_main => None,
        None => Some(workshop.write("driver.c", &driver::source(residual)?)?),
    };
    let driver = Vec::from_iter(driver.map(|file| workshop.compile(&file, &OPTIMIZED, "driver")).transpose()?);

    let reference = reference::source(job, &options.statics);
    let (original, specialized) = rayon::join(
        || workshop.compile_original(&reference, &OPTIMIZED, "original"),
        || workshop.compile(&workshop.write("residual.c", text)?, &OPTIMIZED, "residual"),
    );
    let (original, specialized) = (original?, [specialized?]);
    // Beside the original, the residual also sees the globals that the static expressions assigned.
    let (beside, flags) =
        if job.request.is_whole_program { (&[][..], &[][..]) } else { (&original[..], &WRAP_MAIN[..]) };
    let programs = Programs {
        original: workshop.link(&[&driver[..], &original].concat(), &WRAP_MAIN, "original")?,
        residual: workshop.link(&[&driver[..], &specialized, beside].concat(), flags, "residual")?,
    };

    let Comparison { inputs, speed_up } = if is_main || !driver_words.is_empty() {
        compare_runs(&workshop, &programs, driver_words.get(1..).unwrap_or_default(), options)?
    } else {
        let objects = [driver, workshop.compile_original(&reference, &TRAPPING, "trapping")?].concat();
        compare_trials(&workshop, &programs, &workshop.link(&objects, &WRAP_MAIN, "trapping")?)?
    };
    let (before, after) = (code_size(&programs.original)?, code_size(&programs.residual)?);
    let speed = speed_up.map_or(String::new(), |it| format!("it runs {it:.2} times as fast, and "));
    let report = Diagnostic::note(format!(
        "the residual agrees with the original {inputs}; at -O2 {speed}the program's code goes from {before} to {after} bytes"
    ));
    let is_no_gain = speed_up.is_some_and(|it| it < LEAST_GAIN) && after >= before;
    Ok(if is_no_gain {
        report.help("specializing did not pay; `analyze --bta` shows what stays dynamic")
    } else {
        report
    })
}

fn differs(inputs: &str) -> Diagnostic {
    Diagnostic::error(format!("the residual and the original differ {inputs}"))
        .help("check the assumptions that the residual's first comment lists, and the original for undefined behaviour")
}

/// For a program that makes its own inputs.
fn compare_runs(
    workshop: &Workshop,
    programs: &Programs,
    arguments: &[String],
    options: &Options,
) -> Result<Comparison, Diagnostic> {
    let command_line = options.argv.as_deref().map(words).transpose()?;
    let run = |program: &Path| {
        let mut command = Command::new(program);
        command.args(arguments);
        if let Some(words) = &command_line
            && (program == programs.original || options.guard)
        {
            command.arg0(&words[0]).args(words[1..].iter().filter(|&word| word != "..."));
        }
        if program == programs.original {
            for (name, value) in options.env.iter().map(|it| split_assignment(it)) {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
        }
        workshop.run(command)
    };
    let inputs = "in its output and exit status";
    let mut best = [f64::INFINITY; 2];
    for _ in 0..TIMED_RUNS {
        let (original, residual) = (run(&programs.original)?, run(&programs.residual)?);
        if original.status.code().is_none() {
            return Err(Diagnostic::error(format!(
                "cannot verify the residual: the original ends with {}",
                original.status
            )));
        } else if (original.status, &original.output) != (residual.status, &residual.output) {
            return Err(differs("in their output or exit status"));
        }
        best = [best[0].min(original.time.as_secs_f64()), best[1].min(residual.time.as_secs_f64())];
    }
    Ok(Comparison { inputs: inputs.to_owned(), speed_up: Some(best[0] / best[1]) })
}

/// For the generated driver. `trapping` tells on which trials the original is defined.
fn compare_trials(workshop: &Workshop, programs: &Programs, trapping: &Path) -> Result<Comparison, Diagnostic> {
    let results = |program: &Path, mode: &str, trials: &[String]| -> Result<BTreeMap<String, String>, Diagnostic> {
        let mut command = Command::new(program);
        command.arg(mode).args(trials);
        let output = String::from_utf8_lossy(&workshop.run(command)?.output).into_owned();
        Ok(output.lines().filter_map(|line| line.split_once(' ')).map(|(a, b)| (a.to_owned(), b.to_owned())).collect())
    };
    let all: Vec<String> = (0..TRIALS).map(|trial| trial.to_string()).collect();
    let mut expected = results(trapping, "run", &all)?;
    // Where two builds of the original disagree, its result depends on more than the inputs.
    let optimized = results(&programs.original, "run", &Vec::from_iter(expected.keys().cloned()))?;
    expected.retain(|trial, hash| optimized.get(trial) == Some(hash));
    if expected.is_empty() {
        return Err(Diagnostic::error("the original crashes, hangs or varies on every input that `--verify` guessed")
            .help("give it a program that calls the residual entry and prints the results, with `--driver`"));
    }
    let trials: Vec<String> = expected.keys().cloned().collect();
    let actual = results(&programs.residual, "run", &trials)?;
    let wrong = expected.iter().filter(|&(trial, hash)| actual.get(trial) != Some(hash)).count();
    if wrong > 0 {
        return Err(differs(&format!("on {wrong} of {} generated inputs", trials.len())));
    }

    let (before, after) =
        (results(&programs.original, "time", &trials)?, results(&programs.residual, "time", &trials)?);
    let times =
        before.iter().filter_map(|(trial, time)| time.parse::<f64>().ok().zip(after.get(trial)?.parse::<f64>().ok()));
    let totals = times.reduce(|sum, time| (sum.0 + time.0, sum.1 + time.1));
    Ok(Comparison {
        inputs: format!("on {} generated inputs", trials.len()),
        speed_up: totals.map(|(before, after)| before / after),
    })
}
