//! Compiling and running the programs that are compared, in a temporary folder.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use pefacts_ir::{Diagnostic, TranslationUnit};
use rayon::prelude::*;
use tempfile::TempDir;

/// Contraction is off because it differs between two right programs.
const COMMON_FLAGS: [&str; 4] = ["-w", "-ffp-contract=off", "-ffunction-sections", "-fdata-sections"];
/// The first definition wins, so a driver's `main` replaces the program's.
const LINK_FLAGS: [&str; 4] = ["-Wl,--gc-sections,--allow-multiple-definition", "-lm", "-pthread", "-ldl"];
const LONGEST_RUN: Duration = Duration::from_secs(120);

pub struct Workshop {
    folder: TempDir,
    /// The unit that defines the entry comes first.
    units: Vec<TranslationUnit>,
}

pub struct Run {
    pub status: ExitStatus,
    pub output: Vec<u8>,
    pub time: Duration,
}

fn failed(what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("cannot verify the residual: {what}"))
}

impl Workshop {
    pub fn new(units: Vec<TranslationUnit>) -> Result<Workshop, Diagnostic> {
        Ok(Workshop { folder: TempDir::new().map_err(failed)?, units })
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf, Diagnostic> {
        let path = self.folder.path().join(name);
        fs::write(&path, text).map_err(failed)?;
        Ok(path)
    }

    fn run_compiler(&self, unit: &TranslationUnit, arguments: &[&OsStr], name: &str) -> Result<PathBuf, Diagnostic> {
        let path = self.folder.path().join(name);
        let mut command = Command::new(&unit.compiler[0]);
        command.args(&unit.compiler[1..]).args(arguments).args(COMMON_FLAGS).arg("-o").arg(&path);
        let output = command.current_dir(&unit.directory).env("LC_ALL", "C").output().map_err(failed)?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let complaint = errors.lines().find(|line| line.contains("error") || line.contains("undefined"));
        if output.status.success() { Ok(path) } else { Err(failed(complaint.unwrap_or(&errors))) }
    }

    fn compile_in(
        &self,
        unit: &TranslationUnit,
        file: &Path,
        flags: &[&str],
        name: &str,
    ) -> Result<PathBuf, Diagnostic> {
        let flags = unit.flags.iter().map(String::as_str).chain(flags.iter().copied()).chain(["-c"]);
        let arguments: Vec<&OsStr> = flags.map(OsStr::new).chain([file.as_os_str()]).collect();
        self.run_compiler(unit, &arguments, &format!("{name}.o"))
    }

    /// Compiles a file with the flags of the entry's.
    pub fn compile(&self, file: &Path, flags: &[&str], name: &str) -> Result<PathBuf, Diagnostic> {
        self.compile_in(&self.units[0], &std::path::absolute(file).map_err(failed)?, flags, name)
    }

    /// Compiles the whole original, with `addition` at the end of the entry's file.
    pub fn compile_original(&self, addition: &str, flags: &[&str], name: &str) -> Result<Vec<PathBuf>, Diagnostic> {
        let objects = self.units.par_iter().enumerate().map(|(index, unit)| {
            let (name, file) = (format!("{name}_{index}"), &unit.file);
            if index > 0 {
                return self.compile_in(unit, file, flags, &name);
            }
            let addition = self.write(&format!("{name}.c"), addition)?;
            self.compile_in(unit, &addition, &[flags, &["-include", &file.to_string_lossy()]].concat(), &name)
        });
        objects.collect()
    }

    pub fn link(&self, objects: &[PathBuf], flags: &[&str], name: &str) -> Result<PathBuf, Diagnostic> {
        let unit = &self.units[0];
        let flags = unit.flags.iter().map(String::as_str).chain(flags.iter().copied()).chain(LINK_FLAGS);
        let arguments: Vec<&OsStr> = objects.iter().map(|it| it.as_os_str()).chain(flags.map(OsStr::new)).collect();
        self.run_compiler(unit, &arguments, name)
    }

    pub fn run(&self, mut command: Command) -> Result<Run, Diagnostic> {
        let path = self.folder.path().join("output");
        command.stdin(Stdio::null()).stdout(File::create(&path).map_err(failed)?).stderr(Stdio::null());
        let start = Instant::now();
        let mut child = command.spawn().map_err(failed)?;
        let Some(status) = wait_timeout::ChildExt::wait_timeout(&mut child, LONGEST_RUN).map_err(failed)? else {
            child.kill().and_then(|()| child.wait()).map_err(failed)?;
            return Err(failed(format!("a run did not end within {} seconds", LONGEST_RUN.as_secs())));
        };
        Ok(Run { status, time: start.elapsed(), output: fs::read(path).map_err(failed)? })
    }
}

/// The bytes of code and constants in a program or an object file.
pub fn code_size(file: &Path) -> Result<u64, Diagnostic> {
    let output = Command::new("size").arg(file).output().map_err(|error| failed(format!("`size`: {error}")))?;
    let table = String::from_utf8_lossy(&output.stdout);
    let first_figure = table.split_whitespace().find_map(|word| word.parse().ok());
    first_figure.ok_or_else(|| failed("`size` printed no figure"))
}
