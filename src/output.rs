//! Writing a command's result.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pefacts_ir::{Diagnostic, Failure};

static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Keeps a mistyped `-o` from replacing these files.
pub fn protect<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) {
    if let Ok(mut protected) = INPUTS.lock() {
        protected.extend(inputs.into_iter().filter_map(|path| fs::canonicalize(path).ok()));
    }
}

/// Writes to `path`, or else to standard output. A file gets all of `contents` or stays as it was.
pub fn write(path: Option<&Path>, contents: &[u8]) -> Result<(), Failure> {
    let result = match path {
        Some(path) => replace(path, contents),
        None => {
            // The reader may be a pager on the same terminal.
            crate::progress::finish();
            io::stdout().write_all(contents).and_then(|()| io::stdout().flush())
        }
    };
    match result {
        // The reader, such as `head`, has seen all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.map_err(|error| {
            let place = path.map_or("standard output".into(), |path| format!("`{}`", path.display()));
            Diagnostic::error(format!("cannot write {place}: {error}")).into()
        }),
    }
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|it| !it.is_file()) {
        // A device or a pipe must not be renamed over.
        return fs::write(path, contents);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    if INPUTS.lock().is_ok_and(|inputs| inputs.contains(&path)) {
        return Err(io::Error::other("it is one of the inputs"));
    }
    let folder = path.parent().unwrap_or(&path);
    let permissions = existing.map_or(fs::Permissions::from_mode(0o666), |it| it.permissions());
    // Asked first, because the errors of a temporary file name that file.
    fs::metadata(folder)?;
    let mut file = tempfile::Builder::new().prefix(".pefacts").permissions(permissions).tempfile_in(folder)?;
    file.write_all(contents)?;
    file.persist(&path)?;
    Ok(())
}
