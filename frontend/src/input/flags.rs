//! Turns the words of a compile command into flags under which the preprocessor writes no file.

use std::fs;
use std::path::Path;

use pefacts_ir::Diagnostic;

use super::unreadable;

const LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc", "icecc", "buildcache", "env"];

/// Flags that choose another output, each followed by a value in the next word.
const DROPPED_WITH_VALUE: &[&str] =
    &["-o", "--output", "-x", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-aux-info", "-include-pch"];

const DROPPED: &[&str] = &[
    "-c",
    "-S",
    "-E",
    "-P",
    "-C",
    "-CC",
    "-H",
    "-v",
    "--",
    "-dM",
    "-dD",
    "-dN",
    "-dI",
    "-dU",
    "-fsyntax-only",
    "-fdirectives-only",
    "-frewrite-includes",
    "-fpch-preprocess",
    "-emit-llvm",
    "-pedantic-errors",
];

const DROPPED_PREFIXES: &[&str] = &[
    "-o",
    "--output=",
    "-x",
    "-M",
    "-Werror",
    "-save-temps",
    "--save-temps",
    "-ftime-trace",
    "-fdump-",
    "-fdiagnostics-",
    "-fcolor-diagnostics",
    "-fmessage-length",
    "-fdeps-",
    "--coverage",
    "-ftest-coverage",
    "-fprofile-note",
    "-fstack-usage",
    "-fcallgraph-info",
    "-fopt-info",
    "-fsave-optimization-record",
    "-foptimization-record-file",
];

/// Flags whose value, in the next word, stays whatever it looks like.
const KEPT_WITH_VALUE: &[&str] =
    &["-include", "-imacros", "-I", "-isystem", "-iquote", "-D", "-U", "-Xclang", "-mllvm"];

const SOURCE_EXTENSIONS: &[&str] = &["c", "i", "s", "S", "sx", "cc", "cpp", "cxx", "C", "m", "mm"];

const MAX_RESPONSE_FILES: usize = 200;

pub(super) fn without_launchers(mut words: Vec<String>) -> Vec<String> {
    let launches =
        |word: &str| Path::new(word).file_stem().is_some_and(|stem| LAUNCHERS.iter().any(|name| stem == *name));
    let sets_variable = |word: &str| word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    while words.len() > 1 && (launches(&words[0]) || sets_variable(&words[0])) && !words[1].starts_with('-') {
        words.remove(0);
    }
    words
}

/// Replaces each `@FILE` by the words in that file.
pub(super) fn expand_response_files(words: Vec<String>, directory: &Path) -> Result<Vec<String>, Diagnostic> {
    let mut expanded = Vec::new();
    let mut pending: Vec<String> = words.into_iter().rev().collect();
    let mut files_read = 0;
    while let Some(word) = pending.pop() {
        let Some(name) = word.strip_prefix('@') else {
            expanded.push(word);
            continue;
        };
        let path = directory.join(name);
        let refusal = |why| Diagnostic::error(format!("the response file `{}` {why}", path.display()));
        files_read += 1;
        if files_read > MAX_RESPONSE_FILES {
            return Err(refusal("includes itself"));
        }
        let bytes = fs::read(&path).map_err(|error| unreadable(&path, &error))?;
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        let words =
            shlex::split(text.trim_start_matches('\u{FEFF}')).ok_or_else(|| refusal("has an unclosed quote"))?;
        pending.extend(words.into_iter().rev());
    }
    Ok(expanded)
}

/// Drops the source files and every flag that would write a file or change the form of the output.
pub(super) fn for_preprocessing(words: Vec<String>) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        if word == "-Xclang" && words.peek().is_some_and(|next| next == "-include-pch") {
            // CMake names the header itself as well.
            words.nth(2);
        } else if let Some(list) = word.strip_prefix("-Wp,") {
            let passed = without_dependency_flags(list.split(','));
            kept.extend((!passed.is_empty()).then(|| format!("-Wp,{}", passed.join(","))));
        } else if KEPT_WITH_VALUE.contains(&word.as_str()) {
            kept.push(word);
            kept.extend(words.next());
        } else if DROPPED_WITH_VALUE.contains(&word.as_str()) {
            words.next();
        } else if !is_dropped(&word) {
            kept.push(word);
        }
    }
    kept
}

/// Among the preprocessor's own flags, `-MD` and `-MMD` take a file too.
fn without_dependency_flags<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if ["-MD", "-MMD", "-MF", "-MT", "-MQ"].contains(&word) {
            words.next();
        } else if !word.starts_with("-M") {
            kept.push(word);
        }
    }
    kept
}

fn is_dropped(word: &str) -> bool {
    let is_source =
        !word.starts_with('-') && word.rsplit_once('.').is_some_and(|(_, end)| SOURCE_EXTENSIONS.contains(&end));
    is_source || DROPPED.contains(&word) || DROPPED_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

/// The values of a flag, each joined to it or in the next word.
pub(super) fn values<'a>(words: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(flag)? {
        "" => words.get(index + 1).map(String::as_str),
        joined => Some(joined),
    })
}
