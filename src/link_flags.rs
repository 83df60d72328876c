//! `pefacts link-flags`.

use std::env;
use std::path::{Path, PathBuf};

use pefacts_ir::{Diagnostic, Failure};

use crate::output;

const LIBRARY: &str = "libpefacts_runtime.so";

pub fn run() -> Result<(), Failure> {
    let (home, folders) = folders()?;
    let found = folders.iter().find(|folder| folder.join(LIBRARY).is_file()).and_then(|it| it.canonicalize().ok());
    let folder = found.ok_or_else(|| missing(&home))?;
    let folder = folder.to_str().filter(|folder| !folder.contains([':', '\n'])).ok_or_else(|| {
        Diagnostic::error(format!("a search path cannot name `{}`", folder.display()))
            .help(format!("copy `{LIBRARY}` to another folder, and set PEFACTS_RUNTIME to that"))
    })?;
    // Unlike `-Wl,` this takes a folder with a comma in its name.
    let flags = [&format!("-L{folder}"), "-lpefacts_runtime", "-Xlinker", "-rpath", "-Xlinker", folder, "-lm"];
    let line = shlex::try_join(flags).map_err(|error| Diagnostic::error(error.to_string()))?;
    output::write(None, (line + "\n").as_bytes())
}

/// Where the library belongs, and where it may be.
fn folders() -> Result<(PathBuf, Vec<PathBuf>), Diagnostic> {
    if let Some(folder) = env::var_os("PEFACTS_RUNTIME").filter(|folder| !folder.is_empty()) {
        return Ok((folder.clone().into(), vec![folder.into()]));
    }
    let program =
        env::current_exe().map_err(|error| Diagnostic::error(format!("cannot find pefacts itself: {error}")))?;
    let beside = program.with_file_name("");
    // `cargo test` renews only the copy in `deps`. The wheel has it in `lib`.
    Ok((beside.clone(), vec![beside.join("deps"), beside.clone(), beside.join("../lib")]))
}

/// `cargo install` installs no libraries, but it keeps the source that it built from.
fn missing(home: &Path) -> Diagnostic {
    let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let source = env!("CARGO_MANIFEST_DIR");
    let (place, enter) = match Path::new(source).join("runtime/Cargo.toml").is_file() {
        true => (String::new(), format!("cd {} && ", quote(source))),
        false => (format!(" in the source of pefacts {}", env!("CARGO_PKG_VERSION")), String::new()),
    };
    let home = std::path::absolute(home).unwrap_or_else(|_| home.to_owned()).display().to_string();
    Diagnostic::error(format!("the run-time library `{LIBRARY}` is not in `{home}`")).help(format!(
        "set PEFACTS_RUNTIME to the folder that holds it, or build it{place}:\n\
         ({enter}cargo build --release --locked -p pefacts-runtime --target-dir target && \
         install -D -t {} target/release/{LIBRARY})",
        quote(&home)
    ))
}
