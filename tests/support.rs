//! Running pefacts, the C compiler and the programs that they make.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The absolute path of a file of this repository.
pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The entries of a folder of this repository, sorted.
pub fn entries(folder: &str) -> Vec<String> {
    let paths = fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<String> = paths.map(|path| path.to_str().unwrap().to_owned()).collect();
    paths.sort();
    assert!(!paths.is_empty(), "{folder} is empty");
    paths
}

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// The message of a command that must have refused its input, and printed no result.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (Some(1), ""), "{}", self.stderr);
        assert_eq!(self.stderr.matches("error:").count(), 1, "{}", self.stderr);
        self.stderr
    }
}

/// A temporary folder in which commands run.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub fn run(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Outcome {
        let mut command = Command::new(program);
        // Cargo's search path may lead to a run-time library of an earlier build.
        command.env_remove("LD_LIBRARY_PATH");
        let output =
            command.args(arguments).current_dir(&self.0).env_remove("CC").stdin(Stdio::null()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub fn pefacts(&self, arguments: &[&str]) -> Outcome {
        self.run(env!("CARGO_BIN_EXE_pefacts"), arguments)
    }

    /// Compiles and links `files_and_flags` with `cc`, then runs the program.
    #[track_caller]
    pub fn compile_and_run(&self, files_and_flags: &[&str], arguments: &[&str]) -> Outcome {
        self.run("cc", &[files_and_flags, &["-lm", "-o", "program"]].concat()).success();
        self.run(self.path("program"), arguments)
    }
}
