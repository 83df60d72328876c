//! `pefacts analyze --clones`, and its reports.

mod excerpt;
mod generic;
mod page;
mod sarif;
mod statements;
mod terminal;

use std::path::{Path, PathBuf};

use clap::value_parser;
use pefacts_analyses::clones::{self, LARGE_CLASS, Settings};
use pefacts_facts::*;
use pefacts_ir::{Failure, SourceMap};

pub use self::statements::Written;
use crate::input::Input;
use crate::{diagnostics, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Clones")]
#[group(id = "clone_options")]
pub struct Options {
    /// Find copied functions, blocks and runs of statements
    #[arg(long)]
    pub clones: bool,
    /// The least size of a block or run; a whole function needs half as many
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(10..=1_000_000), requires = "clones")]
    min_tokens: u32,
    /// The least number of lines
    #[arg(long, value_name = "N", default_value_t = 1, requires = "clones")]
    min_lines: u32,
    /// The least similarity of edited copies, from 50 to 100; 100 leaves them out
    #[arg(long, value_name = "PERCENT", default_value_t = 70, value_parser = value_parser!(u32).range(50..=100), requires = "clones")]
    min_similarity: u32,
    /// Print the members of this class, and the generic function that they specialize, instead of the summary
    #[arg(long, value_name = "N", requires = "clones")]
    class: Option<u32>,
    /// Write the clones for code-review tools
    #[arg(long, value_name = "FILE", requires = "clones")]
    sarif: Option<PathBuf>,
}

/// What the reports are made from.
#[derive(Clone, Copy)]
struct Report<'a> {
    files: &'a [FileRow],
    source_lines: &'a [SourceLineRow],
    statements: &'a Statements,
    clones: &'a Clones,
}

/// Without another analysis, neither the compiler nor the other facts are needed.
pub fn run_alone(input: &Input, options: &Options, html: Option<&Path>, output: Option<&Path>) -> Result<(), Failure> {
    let finish = |given: &dyn Tables, files: &[FileRow], source_lines: &[SourceLineRow], statements: Statements| {
        let clones = options.detect(&statements, files);
        let printed =
            Report { files, source_lines, statements: &statements, clones: &clones }.write_files(options, html)?;
        if let Some(output) = output {
            folder::write(output, &[given, &statements, &clones])?;
        }
        // The process is about to end, which frees memory faster.
        std::mem::forget((statements, clones));
        output::write(None, printed.as_bytes())
    };
    match &input.paths[..] {
        // The output may be this very folder, which must not lose its facts.
        [path] if folder::holds_facts(path) && output.is_some() && !is_only_source(path) => {
            let facts = folder::read_facts(path)?;
            finish(&facts, &facts.files, &facts.source_lines, folder::read(path, &[&facts])?)
        }
        [path] if folder::holds_facts(path) => {
            let text: SourceText = folder::read(path, &[])?;
            finish(&text, &text.files, &text.source_lines, folder::read(path, &[&text])?)
        }
        _ => {
            let (written, mut text) = (Written::read(input)?, SourceText::default());
            written.show_warnings();
            let statements = written.into_rows(&mut text.files, &mut text.source_lines);
            finish(&text, &text.files, &text.source_lines, statements)
        }
    }
}

/// Reports the clones, if they are asked for, as one of several analyses. Another may have taken the page's name.
pub fn run_beside(
    facts: &Facts,
    statements: &Statements,
    options: &Options,
    html: Option<&Path>,
    is_page_taken: bool,
) -> Result<Option<Clones>, Failure> {
    if !options.clones {
        return Ok(None);
    }
    let clones = options.detect(statements, &facts.files);
    let html = html.map(|path| if is_page_taken { path.with_extension("clones.html") } else { path.to_owned() });
    let report = Report { files: &facts.files, source_lines: &facts.source_lines, statements, clones: &clones };
    output::write(None, report.write_files(options, html.as_deref())?.as_bytes())?;
    Ok(Some(clones))
}

/// Whether `run_alone` wrote this folder from source, so that it lacks the other facts.
fn is_only_source(folder: &Path) -> bool {
    folder.join("clone_pairs.tsv").is_file() && !folder.join("target.tsv").exists()
}

pub fn refuse_only_source(folder: &Path) -> Result<(), Diagnostic> {
    if is_only_source(folder) {
        let message = format!("`{}` holds only the facts that `--clones` needs", folder.display());
        return Err(Diagnostic::error(message).help("`pefacts extract` writes them all"));
    }
    Ok(())
}

impl Options {
    fn detect(&self, statements: &Statements, files: &[FileRow]) -> Clones {
        let Options { min_tokens, min_lines, min_similarity, .. } = *self;
        clones::detect(statements, files, Settings { min_tokens, min_lines, min_similarity })
    }
}

impl<'a> Report<'a> {
    /// Writes the page and the SARIF log, and returns what to print.
    fn write_files(self, options: &Options, html: Option<&Path>) -> Result<String, Failure> {
        let classes = &self.clones.clone_classes;
        let printed = match options.class {
            None => terminal::summary(self),
            Some(number) => terminal::class(
                self,
                classes.get(number as usize).ok_or_else(|| {
                    Diagnostic::error(format!(
                        "there is no class {number}: they count from 0, and there are {}",
                        classes.len()
                    ))
                })?,
            ),
        };
        if let Some(path) = html {
            output::write(Some(path), page::render(self).as_bytes())?;
        }
        if let Some(path) = &options.sarif {
            output::write(Some(path), sarif::render(self).as_bytes())?;
        }
        let abridged = classes.iter().filter(|class| class.is_abridged).count();
        if abridged > 0 {
            let message = format!(
                "the pairs are abridged in {} of over {LARGE_CLASS} members; `clone_members` lists every member",
                counted(abridged, "class", "classes")
            );
            diagnostics::show(&Diagnostic::note(message), &SourceMap::new());
        }
        Ok(printed)
    }

    fn members(self, class: CloneClassId) -> &'a [CloneMemberRow] {
        rows_of(&self.clones.clone_members, class, |row| row.class)
    }

    fn generics(self, class: CloneClassId) -> &'a [CloneGenericRow] {
        rows_of(&self.clones.clone_generics, class, |row| row.class)
    }

    fn path(self, member: &CloneMemberRow) -> &'a str {
        &self.files[member.file.as_u32() as usize].path
    }

    /// `inflate.c:10-24`
    fn place(self, member: &CloneMemberRow) -> String {
        format!("{}:{}-{}", self.path(member), member.line, member.end_line)
    }

    /// `12 classes with 30 members and 21 pairs; 310 of 9000 statements (3.4%) are in a clone`
    fn totals(self) -> String {
        let mut is_cloned = vec![false; self.statements.statements.len()];
        for member in &self.clones.clone_members {
            is_cloned[member.first_statement.as_u32() as usize..=member.last_statement.as_u32() as usize].fill(true);
        }
        let cloned = is_cloned.iter().filter(|&&it| it).count();
        format!(
            "{} with {} members and {}; {cloned} of {} ({:.1}%) are in a clone",
            counted(self.clones.clone_classes.len(), "class", "classes"),
            self.clones.clone_members.len(),
            counted(self.clones.clone_pairs.len(), "pair", "pairs"),
            counted(is_cloned.len(), "statement", "statements"),
            100.0 * cloned as f64 / is_cloned.len().max(1) as f64,
        )
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn adjective(ty: CloneType) -> &'static str {
    match ty {
        CloneType::Exact => "exact",
        CloneType::Renamed => "renamed",
        CloneType::Edited => "edited",
    }
}

/// `3 edited copies (type 3, at least 82% similar), 240 tokens repeated`
fn describe_class(class: &CloneClassRow) -> String {
    let similarity =
        if class.similarity < 100 { format!(", at least {}% similar", class.similarity) } else { String::new() };
    let CloneClassRow { members, ty, repeated_tokens, .. } = class;
    format!("{members} {} copies (type {}{similarity}), {repeated_tokens} tokens repeated", adjective(*ty), ty.word())
}

/// `block in inflate`
fn describe_member(member: &CloneMemberRow) -> String {
    let relation = if member.kind == FragmentKind::Function { "" } else { " in" };
    format!("{}{relation} {}", member.kind.word(), member.function)
}
