//! Reads a `compile_commands.json`.

use std::fs;
use std::path::{Path, PathBuf};

use pefacts_ir::Diagnostic;
use serde::Deserialize;

use super::precompiled::Precompiled;
use super::{Job, anchor_program, canonical, flags, is_c, listing, unreadable};

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The C units of the database at `path`, which lies in `folder`.
pub(super) fn read(path: &Path, folder: &Path, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Job>, Diagnostic> {
    let invalid = |why: String| Diagnostic::error(format!("`{}` is not a compilation database: {why}", path.display()));
    let bytes = fs::read(path).map_err(|error| unreadable(path, &error))?;
    let text = String::from_utf8_lossy(&bytes);
    let entries: Vec<Entry> =
        serde_json::from_str(text.trim_start_matches('\u{FEFF}')).map_err(|error| invalid(error.to_string()))?;
    let mut commands = Vec::new();
    let mut precompiled = Precompiled::default();
    for entry in entries {
        // CMake leaves a `$` doubled, as Make and Ninja want it.
        let split = |command: String| shlex::split(&command.replace("\\$$", "\\$"));
        let words = entry.arguments.or_else(|| split(entry.command?)).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| invalid(format!("`{}` has no usable command", entry.file.display())))?;
        let directory = folder.join(entry.directory);
        let words = flags::expand_response_files(flags::without_launchers(words), &directory)?;
        // Bear may also record the command by which Clang's driver runs its own front end.
        if words.get(1).is_none_or(|word| word != "-cc1") && !precompiled.note(&words, &directory, &entry.file) {
            commands.push((words, directory, entry.file));
        }
    }
    let mut jobs = Vec::new();
    let mut left_out = Vec::new();
    for (mut words, directory, file) in commands {
        if !compiles_c(&words, &file) {
            left_out.push(file.display().to_string());
            continue;
        }
        let mut program = words.remove(0);
        anchor_program(&mut program, &directory);
        let source = directory.join(&file);
        fs::metadata(&source).map_err(|error| unreadable(&source, &error).help("is the database out of date?"))?;
        let file = spelled_in(&words, &directory, &source).unwrap_or(file);
        precompiled.include_sources(&mut words, &directory);
        let mut flags = flags::for_preprocessing(words);
        flags.retain(|flag| Path::new(flag) != file);
        jobs.push(Job { file, directory, compiler: vec![program], flags });
    }
    if !left_out.is_empty() {
        warnings.push(Diagnostic::warning(format!("left out, because it is not C: {}", listing(left_out))));
    }
    Ok(jobs)
}

fn compiles_c(words: &[String], file: &Path) -> bool {
    let is_for_cpp = |program: &String| program.rsplit('/').next().is_some_and(|name| name.contains("++"));
    match flags::values(words, "-x").last() {
        None | Some("none") => is_c(file) && !words.first().is_none_or(is_for_cpp),
        Some(language) => language == "c" || language == "cpp-output",
    }
}

/// The source file as the command spells it, which is what `__FILE__` expands to.
fn spelled_in(words: &[String], directory: &Path, source: &Path) -> Option<PathBuf> {
    let wanted = canonical(source);
    let mut namesakes = words.iter().map(Path::new).filter(|word| word.file_name() == source.file_name());
    namesakes.rfind(|word| canonical(&directory.join(word)) == wanted).map(Path::to_owned)
}
