//! Figures of a command's output that are the same on every run: its precision, or its size.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

pub struct Count {
    pub name: &'static str,
    pub of: Counted,
}

pub enum Counted {
    /// The rows of a table.
    Rows(&'static str),
    /// Those of its rows in which a column holds a word.
    RowsWith(&'static str, &'static str, &'static str),
    /// The lines of a text that hold this string.
    LinesWith(&'static str),
    /// The lines of a text that start with this string.
    LinesStarting(&'static str),
}

impl Count {
    /// `output` is the folder or the file that the command wrote.
    pub fn take(&self, output: &Path) -> Result<usize> {
        let lines = |is_counted: &dyn Fn(&str) -> bool| {
            Ok(String::from_utf8_lossy(&fs::read(output)?).lines().filter(|line| is_counted(line)).count())
        };
        let count = match self.of {
            Counted::Rows(table) => rows(output, table, None),
            Counted::RowsWith(table, column, word) => rows(output, table, Some((column, word))),
            Counted::LinesWith(text) => lines(&|line| line.contains(text)),
            Counted::LinesStarting(text) => lines(&|line| line.starts_with(text)),
        };
        count.with_context(|| format!("cannot count {}", self.name))
    }
}

fn rows(folder: &Path, table: &str, condition: Option<(&str, &str)>) -> Result<usize> {
    let mut reader = csv::ReaderBuilder::new().delimiter(b'\t').from_path(folder.join(format!("{table}.tsv")))?;
    let headings = reader.headers()?;
    let position = |column| headings.iter().position(|it| it == column).context(format!("{table} has no `{column}`"));
    let condition = condition.map(|(column, word)| position(column).map(|index| (index, word))).transpose()?;
    let is_counted = |row: csv::ByteRecord| condition.is_none_or(|(index, word)| &row[index] == word.as_bytes());
    reader.byte_records().map(|row| Ok(usize::from(is_counted(row?)))).sum()
}
