//! The options of `specialize`, from the command line and from a case file.

use std::path::{Path, PathBuf};

use pefacts_ir::{Diagnostic, Failure, Position, SourceFile, SourceMap, Span};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StrategyName {
    /// Obey the binding times
    Offline,
    /// Use only the values at hand
    Online,
    /// Take the keys from the analysis, and fold all that turns out to be known
    #[default]
    Mixline,
}

/// A case file has a key for each long option.
#[derive(Default, clap::Args, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Options {
    /// The function to specialize
    #[arg(long, value_name = "F", required_unless_present = "case")]
    pub entry: Option<String>,
    /// The value of a parameter, a global or a member of either: any C expression in the scope of the entry's file
    #[arg(long = "static", value_name = "NAME=EXPR")]
    #[serde(rename = "static", deserialize_with = "assignments")]
    pub statics: Vec<String>,
    /// Never treat this global, or `function:variable`, as known
    #[arg(long, value_name = "NAME")]
    pub dynamic: Vec<String>,
    /// Keep apart the paths on which this `function:variable` differs
    #[arg(long, value_name = "NAME")]
    pub key: Vec<String>,
    /// Call this function as it is
    #[arg(long, value_name = "F")]
    pub generic: Vec<String>,
    /// Fail if the residual still uses a function, object, variable or member of this name
    #[arg(long, value_name = "NAME")]
    pub gone: Vec<String>,
    /// How to tell what is known [default: mixline]
    #[arg(long)]
    pub strategy: Option<StrategyName>,
    /// The residual entry's name [default: F_spec, or main]
    #[arg(long)]
    pub name: Option<String>,
    /// Make a residual that replaces the inputs, rather than one that links beside them
    #[arg(long)]
    pub whole_program: bool,
    /// Use the binding times that `analyze --bta -o DIR` exported
    #[arg(long, value_name = "DIR")]
    pub annotations: Option<PathBuf>,
    /// Keep the entry's signature, test the static values at run time, and else run the generic code
    #[arg(long)]
    pub guard: bool,
    /// With `--entry main`: the static command line, program name first. A last word `...` leaves the rest dynamic
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    pub argv: Option<String>,
    /// With `--entry main`: a static environment variable, or without a value one that is not set
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// With `--entry main`: read this file now, where the program opens it by this path
    #[arg(long, value_name = "PATH")]
    pub static_file: Vec<String>,
    /// Write a page that shows the contexts that were explored
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the figures of that page as tables
    #[arg(long, value_name = "DIR")]
    pub tables: Option<PathBuf>,
    /// Compile the original and the residual, compare them, and report the speed-up and the code size
    #[arg(long)]
    pub verify: bool,
    /// Verify with this C program, which calls the residual entry and prints the results, and any arguments for it
    #[arg(long, value_name = "'FILE.c ARG...'")]
    pub driver: Option<String>,
    /// Make a specializer that gets the static values while the program runs. `--static` then takes names alone
    #[arg(long)]
    pub runtime: bool,
    /// With `--runtime`: what makes the machine code [default: jit]
    #[arg(long)]
    pub backend: Option<super::runtime::BackendName>,
    /// With `--runtime`: also write a header for the specializer's callers
    #[arg(long, value_name = "FILE")]
    pub header: Option<PathBuf>,

    /// What a benchmark workload says of itself.
    #[arg(skip)]
    what: IgnoredAny,
    #[arg(skip)]
    project: IgnoredAny,
    #[arg(skip)]
    repeats: IgnoredAny,
    #[arg(skip)]
    ceiling: IgnoredAny,
}

/// The `[static]` table, in its own order.
fn assignments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    fn flatten(prefix: &str, table: toml::Table, out: &mut Vec<String>) {
        for (name, value) in table {
            match value {
                toml::Value::Table(members) => flatten(&format!("{prefix}{name}."), members, out),
                toml::Value::String(expression) => out.push(format!("{prefix}{name}={expression}")),
                toml::Value::Boolean(truth) => out.push(format!("{prefix}{name}={}", u8::from(truth))),
                number => out.push(format!("{prefix}{name}={number}")),
            }
        }
    }
    let mut assignments = Vec::new();
    flatten("", toml::Table::deserialize(deserializer)?, &mut assignments);
    Ok(assignments)
}

/// The name and the expression, if there is one.
pub fn split_assignment(assignment: &str) -> (&str, Option<&str>) {
    assignment.split_once('=').map_or((assignment.trim(), None), |(name, expression)| (name.trim(), Some(expression)))
}

/// Splits an option's value as a shell would, into at least one word.
pub fn words(text: &str) -> Result<Vec<String>, Diagnostic> {
    let words = shlex::split(text).filter(|words| !words.is_empty());
    words.ok_or_else(|| Diagnostic::error(format!("`{text}` has no word, or a quote that is not closed")))
}

impl Options {
    /// Fills in from a case file what the command line leaves open.
    pub fn add_case(&mut self, path: &Path) -> Result<(), Failure> {
        let bytes = std::fs::read(path)
            .map_err(|error| Diagnostic::error(format!("cannot read `{}`: {error}", path.display())))?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let mut case: Options = toml::from_str(text).map_err(|error| located(path, text, &error))?;

        let is_overridden =
            |old: &String| self.statics.iter().any(|new| split_assignment(new).0 == split_assignment(old).0);
        case.statics.retain(|old| !is_overridden(old));
        for (own, from_case) in [
            (&mut self.statics, case.statics),
            (&mut self.dynamic, case.dynamic),
            (&mut self.key, case.key),
            (&mut self.generic, case.generic),
            (&mut self.gone, case.gone),
            (&mut self.static_file, case.static_file),
            (&mut self.env, case.env),
        ] {
            own.splice(..0, from_case);
        }
        let beside_case = |other: PathBuf| path.with_file_name(other);
        self.entry = self.entry.take().or(case.entry);
        self.name = self.name.take().or(case.name);
        self.strategy = self.strategy.or(case.strategy);
        self.runtime |= case.runtime;
        self.backend = self.backend.or(case.backend);
        self.header = self.header.take().or(case.header.map(beside_case));
        self.whole_program |= case.whole_program;
        self.html = self.html.take().or(case.html.map(beside_case));
        self.tables = self.tables.take().or(case.tables.map(beside_case));
        self.guard |= case.guard;
        self.verify |= case.verify;
        self.argv = self.argv.take().or(case.argv);
        if let (None, Some(driver)) = (&self.driver, case.driver) {
            let mut words = words(&driver)?;
            words[0] = beside_case(words[0].clone().into()).display().to_string();
            self.driver = shlex::try_join(words.iter().map(String::as_str)).ok();
        }
        self.annotations = self.annotations.take().or(case.annotations.map(beside_case));
        Ok(())
    }
}

fn located(path: &Path, text: &str, error: &toml::de::Error) -> Failure {
    let position = |offset: usize| {
        let before = &text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Position { line: before.matches('\n').count() as u32 + 1, column: (offset - line_start) as u32 + 1 }
    };
    let mut sources = SourceMap::new();
    let file =
        sources.push(SourceFile { path: path.display().to_string(), text: text.into(), ..SourceFile::default() });
    let range = error.span().unwrap_or_default();
    Diagnostic::error(error.message())
        .at(Span { file, start: position(range.start), end: position(range.end) })
        .into_failure(sources)
}
