//! From the paths that the user names to the units to preprocess, each with its compiler and flags.

mod database;
mod embed;
mod flags;
mod precompiled;
pub(crate) mod preprocess;

use std::path::{Path, PathBuf};
use std::{env, fs};

use pefacts_ir::Diagnostic;
use rustc_hash::FxHashSet;

use crate::Options;

/// One translation unit and how its build compiles it.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    /// As the compiler is given it: absolute, or relative to `directory`.
    pub file: PathBuf,
    pub directory: PathBuf,
    /// The program and any words that belong to it.
    pub compiler: Vec<String>,
    pub flags: Vec<String>,
}

impl Job {
    pub fn path(&self) -> PathBuf {
        self.directory.join(&self.file)
    }

    pub fn is_preprocessed(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "i")
    }

    /// The flags, with those that came as words of the compiler.
    pub fn all_flags(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.compiler.iter().chain(&self.flags)
    }

    /// Whether the last of `-fNAME` and `-fno-NAME` is the former, if there is one.
    pub fn feature(&self, name: &str) -> Option<bool> {
        self.all_flags().rev().find_map(|flag| {
            let feature = flag.strip_prefix("-f")?;
            (feature.strip_prefix("no-").unwrap_or(feature) == name).then_some(feature == name)
        })
    }
}

pub(crate) struct Inputs {
    pub jobs: Vec<Job>,
    /// Files under this folder are named relative to it.
    pub base: PathBuf,
    /// What was left out.
    pub warnings: Vec<Diagnostic>,
}

pub(crate) fn collect(options: &Options) -> Result<Inputs, Diagnostic> {
    let here =
        env::current_dir().map_err(|error| Diagnostic::error(format!("cannot find the current folder: {error}")))?;
    let chosen = options.cc.as_ref().map(|cc| compiler_words(cc, &here));
    let mut inputs = Inputs { jobs: Vec::new(), base: here.clone(), warnings: Vec::new() };
    let plain = |file| Job { file, directory: here.clone(), compiler: vec!["cc".into()], flags: Vec::new() };
    for path in &options.inputs {
        let metadata = fs::metadata(path).map_err(|error| unreadable(path, &error))?;
        if metadata.is_dir() {
            let database = path.join("compile_commands.json");
            if database.is_file() {
                let message = format!("reading every C file in `{}`, without its database's flags", path.display());
                inputs
                    .warnings
                    .push(Diagnostic::note(message).help(format!("to use them, name `{}`", database.display())));
            }
            inputs.jobs.extend(files_in(path, is_unit)?.into_iter().map(plain));
        } else if path.extension().is_some_and(|extension| extension == "json") {
            let folder = canonical(here.join(path).parent().unwrap_or(&here));
            inputs.jobs.extend(database::read(path, &folder, &mut inputs.warnings)?);
            if options.inputs.len() == 1 {
                inputs.base = folder;
            }
        } else if is_c(path) || path.extension().is_some_and(|extension| extension == "h") {
            inputs.jobs.push(plain(path.clone()));
        } else {
            return Err(Diagnostic::error(format!("`{}` is not a C file", path.display()))
                .help("name `.c` or `.i` files, a folder of them, or a `compile_commands.json`"));
        }
    }
    let user_flags = flags::for_preprocessing(flags::expand_response_files(options.flags.clone(), &here)?);
    for job in &mut inputs.jobs {
        if let Some(compiler) = &chosen {
            job.compiler.clone_from(compiler);
        }
        job.flags.extend_from_slice(&user_flags);
    }
    for path in &options.exclude {
        let excluded = fs::canonicalize(path).map_err(|error| unreadable(path, &error))?;
        inputs.jobs.retain(|job| !canonical(&job.path()).starts_with(&excluded));
    }
    drop_repeats(&mut inputs);
    if inputs.jobs.is_empty() {
        return Err(Diagnostic::error("there is no C file among the inputs"));
    }
    Ok(inputs)
}

/// Like `make`, takes `ccache gcc` and `gcc -m32` for a compiler.
fn compiler_words(cc: &str, here: &Path) -> Vec<String> {
    let words = if Path::new(cc).is_file() { None } else { shlex::split(cc) };
    let mut words =
        flags::without_launchers(words.filter(|words| !words.is_empty()).unwrap_or_else(|| vec![cc.into()]));
    anchor_program(&mut words[0], here);
    words
}

/// Makes a relative path to a program independent of the folder that it is started in.
fn anchor_program(program: &mut String, directory: &Path) {
    if program.contains('/') {
        *program = directory.join(&program).to_string_lossy().into_owned();
    }
}

fn is_c(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c" || extension == "i")
}

fn unreadable(path: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read `{}`: {error}", path.display()))
}

pub(crate) fn canonical(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// A C file, apart from a `.i` that stands beside its `.c`.
fn is_unit(path: &Path) -> bool {
    is_c(path) && (path == path.with_extension("c") || !path.with_extension("c").exists())
}

/// The wanted files under a folder, sorted, apart from hidden ones.
pub(crate) fn files_in(folder: &Path, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut files = Vec::new();
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(|error| unreadable(&folder, &error))? {
            let entry = entry.map_err(|error| unreadable(&folder, &error))?;
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            // A link to a folder is not followed, since it may form a cycle.
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if is_wanted(&path) {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Builds compile a file once for each library or configuration; one program can hold it only once.
fn drop_repeats(inputs: &mut Inputs) {
    let mut seen = FxHashSet::default();
    let mut repeated = Vec::new();
    inputs.jobs.retain(|job| {
        let is_new = seen.insert(canonical(&job.path()));
        if !is_new {
            repeated.push(job.file.display().to_string());
        }
        is_new
    });
    if !repeated.is_empty() {
        let message = format!("listed more than once, and read with the first flags given: {}", listing(repeated));
        inputs.warnings.push(Diagnostic::warning(message));
    }
}

/// The first few names, for a message.
pub(crate) fn listing(mut names: Vec<String>) -> String {
    const SHOWN: usize = 8;
    names.sort();
    names.dedup();
    let shown = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}
