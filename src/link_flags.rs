//! `pefacts link-flags`.

use std::env;
use std::path::PathBuf;

use pefacts_ir::{Diagnostic, Failure};

use crate::output;

const LIBRARY: &str = "libpefacts_runtime.so";

pub fn run() -> Result<(), Failure> {
    let folders = folders()?;
    let found = folders.iter().find(|folder| folder.join(LIBRARY).is_file()).and_then(|it| it.canonicalize().ok());
    let folder = found.ok_or_else(|| {
        Diagnostic::error(format!("the run-time library `{LIBRARY}` is not in `{}`", folders[0].display())).help(format!(
            "`cargo install` installs no libraries. Run `cargo build --release` in the source of pefacts {}, and copy \
             `target/release/{LIBRARY}` there, or set PEFACTS_RUNTIME to its folder",
            env!("CARGO_PKG_VERSION")
        ))
    })?;
    let folder = folder.to_str().filter(|folder| !folder.contains([':', '\n'])).ok_or_else(|| {
        Diagnostic::error(format!("a search path cannot name `{}`", folder.display()))
            .help(format!("copy `{LIBRARY}` to another folder, and set PEFACTS_RUNTIME to that"))
    })?;
    // Unlike `-Wl,` this takes a folder with a comma in its name.
    let flags = [&format!("-L{folder}"), "-lpefacts_runtime", "-Xlinker", "-rpath", "-Xlinker", folder, "-lm"];
    let line = shlex::try_join(flags).map_err(|error| Diagnostic::error(error.to_string()))?;
    output::write(None, (line + "\n").as_bytes())
}

/// Where the library may be. `cargo test` leaves it in `deps`, and a package may put it in `lib`.
fn folders() -> Result<Vec<PathBuf>, Diagnostic> {
    if let Some(folder) = env::var_os("PEFACTS_RUNTIME").filter(|folder| !folder.is_empty()) {
        return Ok(vec![folder.into()]);
    }
    let program =
        env::current_exe().map_err(|error| Diagnostic::error(format!("cannot find pefacts itself: {error}")))?;
    let beside = program.with_file_name("");
    Ok(vec![beside.clone(), beside.join("deps"), beside.join("../lib")])
}
