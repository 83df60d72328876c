//! The `statements` and `wordings` relations, from the source as written.

use pefacts_facts::*;
use pefacts_frontend::written::{self, File};
use pefacts_ir::SourceMap;

use crate::diagnostics;
use crate::input::Input;

/// The files that define functions, cut into statements.
pub struct Written {
    files: Vec<File>,
    warnings: Vec<Diagnostic>,
}

impl Written {
    pub fn read(input: &Input) -> Result<Written, Diagnostic> {
        let (mut files, warnings) = written::read(&input.options())?;
        files.retain(|file| !file.statements.is_empty());
        Ok(Written { files, warnings })
    }

    /// For a run without the compiler's front end, which would say the same.
    pub fn show_warnings(&self) {
        self.warnings.iter().for_each(|warning| diagnostics::show(warning, &SourceMap::new()));
    }

    /// Also adds the files, and the text of those, that the compiler did not need.
    pub fn into_rows(self, files: &mut Vec<FileRow>, source_lines: &mut Vec<SourceLineRow>) -> Statements {
        let known: std::collections::HashMap<Name, FileId> =
            files.iter().map(|row| (row.path.clone(), row.id)).collect();
        let known_lines = source_lines.len();
        let mut rows = Statements::default();
        for File { source, statements, wordings } in self.files {
            let path = Name::new(&source.path);
            let file = known.get(&path).copied().unwrap_or_else(|| {
                let id = FileId::from_u32(files.len() as u32);
                files.push(FileRow { id, path, is_system_header: false });
                id
            });
            if files[file.as_u32() as usize].is_system_header {
                continue;
            }
            if rows_of(&source_lines[..known_lines], file, |row| row.file).is_empty() {
                let lines = source.lines().zip(1..).filter(|(text, _)| !text.is_empty());
                source_lines.extend(lines.map(|(text, line)| SourceLineRow { file, line, text: text.into() }));
            }
            let (first_statement, first_wording) = (rows.statements.len() as u32, rows.wordings.len() as u32);
            rows.statements.extend(statements.iter().zip(first_statement..).map(|(statement, id)| StatementRow {
                id: StatementId::from_u32(id),
                depth: statement.depth,
                wording: WordingId::from_u32(first_wording + statement.wording),
                file,
                line: statement.start.line,
                column: statement.start.column,
                end_line: statement.end.line,
                end_column: statement.end.column,
            }));
            rows.wordings.extend(wordings.into_iter().zip(first_wording..).map(|(wording, id)| WordingRow {
                id: WordingId::from_u32(id),
                roles: Name::new(String::from_utf8_lossy(&wording.roles)),
                text: Text(wording.text.into()),
            }));
        }
        if source_lines.len() > known_lines {
            source_lines.sort_by_key(|row| row.file);
        }
        rows
    }
}
