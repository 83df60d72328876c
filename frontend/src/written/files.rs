//! Finds the files of a program by following its `#include` lines.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pefacts_ir::Diagnostic;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::tokens::directive;
use crate::Options;
use crate::input::{self, Inputs, Job, canonical};
use crate::lex::Kind;
use crate::lex::stream::Stream;
use crate::origin::{Original, Sources};

/// Builds name folders under these with `-I`, but their headers are not the project's.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include", "/usr/local/include", "/usr/lib"];

/// A file to read, and the folders in which to look for what it includes.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Visit {
    path: PathBuf,
    search: Arc<[PathBuf]>,
}

/// What a visit found: files, and the paths that they include.
type Found = (Vec<Arc<Original>>, Vec<PathBuf>);

pub(super) fn find(options: &Options) -> Result<(Vec<Arc<Original>>, Vec<Diagnostic>), Diagnostic> {
    let Inputs { jobs, base, mut warnings } = input::collect(options)?;
    let sources = Sources::new(&base, &options.inputs);
    let excluded: Vec<PathBuf> = options.exclude.iter().map(|path| canonical(path)).collect();
    let mut pending: Vec<(&Job, Visit)> =
        jobs.iter().map(|job| (job, Visit { path: canonical(&job.path()), search: search_folders(job) })).collect();
    for folder in options.inputs.iter().filter(|path| path.is_dir()) {
        let headers = input::files_in(folder, |path| path.extension().is_some_and(|extension| extension == "h"))?;
        let visit = |path: PathBuf| (&jobs[0], Visit { path: canonical(&path), search: search_folders(&jobs[0]) });
        pending.extend(headers.into_iter().filter(|path| path.is_file()).map(visit));
    }

    let mut visited = FxHashSet::default();
    let mut files = BTreeMap::new();
    while !pending.is_empty() {
        pending.retain(|(_, visit)| {
            !excluded.iter().any(|path| visit.path.starts_with(path)) && visited.insert(visit.clone())
        });
        let results: Vec<_> = pending.par_iter().map(|(job, visit)| open(job, visit, &sources)).collect();
        for ((job, visit), result) in std::mem::take(&mut pending).into_iter().zip(results) {
            let (originals, included) = match result {
                // The compiler may never read this header.
                Err(error) if visit.path != canonical(&job.path()) => {
                    warnings.push(Diagnostic::warning(format!("left out: {}", error.message)));
                    continue;
                }
                result => result?,
            };
            for original in originals {
                files.entry(original.path.clone()).or_insert(original);
            }
            pending.extend(included.into_iter().map(|path| (job, Visit { path, search: visit.search.clone() })));
        }
    }
    Ok((files.into_values().collect(), warnings))
}

fn search_folders(job: &Job) -> Arc<[PathBuf]> {
    let named = job.flags.iter().enumerate().filter_map(|(index, flag)| {
        match flag.strip_prefix("-I").or_else(|| flag.strip_prefix("-iquote"))? {
            "" => job.flags.get(index + 1).map(String::as_str),
            joined => Some(joined),
        }
    });
    named.map(|folder| job.directory.join(folder)).collect()
}

fn open(job: &Job, visit: &Visit, sources: &Sources) -> Result<Found, Diagnostic> {
    let original = sources.open(job, visit.path.as_os_str().as_encoded_bytes()).ok_or_else(|| {
        let why = match fs::metadata(&visit.path) {
            Ok(metadata) if !metadata.is_file() => "it is not a regular file".to_owned(),
            _ => fs::File::open(&visit.path)
                .map_or_else(|error| error.to_string(), |_| "it is over 4 GiB, or its name is not UTF-8".to_owned()),
        };
        Diagnostic::error(format!("cannot read `{}`: {why}", sources.name(&visit.path)))
    })?;
    if matches!(original.text[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        return Err(Diagnostic::error(format!("`{}` is in UTF-16", original.path)).help("save it as UTF-8"));
    }
    if job.is_preprocessed() && matches!(original.text[..], [b'#', b' ', b'0'..=b'9', ..]) {
        return Ok((marked_files(job, &original.text, sources), Vec::new()));
    }
    let directives = original.tokens_from(1).iter().filter(|token| token.lexeme.kind == Kind::Directive);
    let included = directives.filter_map(|token| included_path(directive(&original.text, token.lexeme), visit));
    let included = included.collect();
    Ok((vec![original], included))
}

/// The files that a preprocessed unit was made from.
fn marked_files(job: &Job, text: &[u8], sources: &Sources) -> Vec<Arc<Original>> {
    let stream = Stream::new(text);
    let own = (0..).zip(&stream.files).filter(|(_, file)| !file.system && !file.name.starts_with(b"<"));
    own.map(|(index, file)| {
        sources.open(job, &file.name).unwrap_or_else(|| Original::reconstruct(&stream, index).into())
    })
    .collect()
}

fn included_path((word, rest): (&[u8], &[u8]), from: &Visit) -> Option<PathBuf> {
    let (beside, closer) = match (word, rest.first()?) {
        (b"include", b'"') => (from.path.parent(), b'"'),
        (b"include", b'<') => (None, b'>'),
        _ => return None,
    };
    let name = str::from_utf8(rest[1..].split(|&byte| byte == closer).next()?).ok()?;
    let mut candidates = beside.into_iter().chain(from.search.iter().map(AsRef::as_ref)).map(|it: &Path| it.join(name));
    let path = canonical(&candidates.find(|path| path.is_file())?);
    (!SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))).then_some(path)
}
