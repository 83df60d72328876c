//! Running a command, and what that cost.

use std::io::{Read, Seek};
use std::iter::Sum;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// CPU time and memory include those of the processes that the command waited for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    /// Of the largest single process.
    pub peak_bytes: u64,
}

/// Of commands that run one after another.
impl Sum for Cost {
    fn sum<Costs: Iterator<Item = Cost>>(costs: Costs) -> Cost {
        costs.fold(Cost::default(), |total, cost| Cost {
            wall_seconds: total.wall_seconds + cost.wall_seconds,
            cpu_seconds: total.cpu_seconds + cost.cpu_seconds,
            peak_bytes: total.peak_bytes.max(cost.peak_bytes),
        })
    }
}

/// The cost and the standard output of a command, which must succeed.
pub fn run(command: &mut Command) -> Result<(Cost, Vec<u8>)> {
    let name = command.get_program().display().to_string();
    let mut outputs = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdin(Stdio::null()).stdout(outputs[0].try_clone()?).stderr(outputs[1].try_clone()?);
    let start = Instant::now();
    let usage = command.spawn().with_context(|| format!("cannot run `{name}`"))?.wait4()?;
    let wall_seconds = start.elapsed().as_secs_f64();

    let mut texts = [Vec::new(), Vec::new()];
    for (file, text) in outputs.iter_mut().zip(&mut texts) {
        file.rewind()?;
        file.read_to_end(text)?;
    }
    let [stdout, stderr] = texts;
    ensure!(
        usage.status.success(),
        "`{name}` failed ({}):\n{}",
        usage.status,
        String::from_utf8_lossy(&stderr).trim_end()
    );
    let cpu_seconds = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
    Ok((Cost { wall_seconds, cpu_seconds, peak_bytes: usage.rusage.maxrss }, stdout))
}

/// The name under which a program is on the PATH. Distributions add LLVM's version to the names of its tools.
pub fn find_program(name: &str) -> Option<String> {
    let path = std::env::var_os("PATH")?;
    let mut names = [name.to_owned()].into_iter().chain((14..30).rev().map(|version| format!("{name}-{version}")));
    names.find(|name| std::env::split_paths(&path).any(|folder| folder.join(name).is_file()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_tells_what_the_command_said() {
        assert_eq!(run(Command::new("sh").args(["-c", "echo out"])).unwrap().1, b"out\n");
        let error = run(Command::new("sh").args(["-c", "echo why >&2; exit 3"])).unwrap_err();
        assert_eq!(error.to_string(), "`sh` failed (exit status: 3):\nwhy");
    }
}
