//! The arguments that name a C program, which every command shares.

use std::path::PathBuf;

use pefacts_frontend::Options;
use pefacts_frontend::tree::TypedUnit;
use pefacts_ir::{Failure, Program, SourceMap};

use crate::diagnostics;

#[derive(clap::Args)]
pub struct Input {
    /// `.c` or `.i` files, folders of them, or a `compile_commands.json`
    #[arg(required = true, value_name = "INPUT")]
    pub paths: Vec<PathBuf>,
    /// The C compiler [default: $CC, else the compilation database's, else cc]
    #[arg(long, value_name = "PROGRAM")]
    cc: Option<String>,
    /// Leave out this file, or the files under this folder
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// Of several files that define `main`, keep only this one
    #[arg(long, value_name = "FILE")]
    main: Option<PathBuf>,
    /// Flags for the C compiler
    #[arg(last = true, value_name = "FLAG")]
    pub flags: Vec<String>,
}

impl Input {
    pub fn options(&self) -> Options {
        crate::output::protect(&self.paths);
        let cc = self.cc.clone().or_else(|| std::env::var("CC").ok().filter(|cc| !cc.trim().is_empty()));
        Options {
            inputs: self.paths.clone(),
            cc,
            flags: self.flags.clone(),
            exclude: self.exclude.clone(),
            main: self.main.clone(),
            appendix: None,
            on_progress: Some(crate::progress::count_units),
        }
    }

    /// The typed parse tree of each unit, as text.
    pub fn trees(&self) -> Result<String, Failure> {
        let outline = |unit: TypedUnit| (unit.to_string(), unit.warnings, unit.sources);
        let (units, left_out) = pefacts_frontend::inspect_units(&self.options(), outline)?;
        left_out.iter().for_each(|warning| diagnostics::show(warning, &SourceMap::new()));
        for (_, warnings, sources) in &units {
            warnings.iter().for_each(|warning| diagnostics::show(warning, sources));
        }
        Ok(units.into_iter().map(|(text, ..)| text).collect())
    }

    pub fn load(&self) -> Result<Program, Failure> {
        load(&self.options())
    }
}

/// Runs the front end, and reports what it left out.
pub fn load(options: &Options) -> Result<Program, Failure> {
    let program = pefacts_frontend::load(options)?;
    crate::output::protect(program.units.iter().map(|unit| &unit.file));
    for diagnostic in &program.diagnostics {
        diagnostics::show(diagnostic, &program.sources);
    }
    Ok(program)
}
