//! The source text of a member.

use pefacts_facts::{CloneMemberRow, rows_of};
use pefacts_frontend::{Kind, Lexeme, Scanner};

use super::Report;

pub struct Excerpt {
    /// Whole lines, less any code before or after the member. Empty lines in a row are one.
    pub text: Vec<u8>,
    /// The number of each line, and the offset in `text` that its first column would have.
    pub lines: Vec<(u32, isize)>,
}

impl Excerpt {
    pub fn new(report: Report, member: &CloneMemberRow) -> Excerpt {
        let rows = rows_of(report.source_lines, member.file, |row| row.file);
        let rows = rows[rows.partition_point(|row| row.line < member.line)..].iter();
        let mut excerpt = Excerpt { text: Vec::new(), lines: Vec::new() };
        for row in rows.take_while(|row| row.line <= member.end_line) {
            let offset = |column: u32| row.text.0.len().min(column.saturating_sub(1) as usize);
            let end = if row.line == member.end_line { offset(member.end_column) } else { row.text.0.len() };
            let start = if row.line == member.line { offset(member.column).min(end) } else { 0 };
            if excerpt.lines.last().is_some_and(|last| row.line - last.0 > 1) {
                excerpt.lines.push((row.line - 1, excerpt.text.len() as isize));
                excerpt.text.push(b'\n');
            }
            excerpt.text.extend(row.text.0[..start].iter().take_while(|byte| byte.is_ascii_whitespace()));
            excerpt.lines.push((row.line, excerpt.text.len() as isize - start as isize));
            excerpt.text.extend_from_slice(&row.text.0[start..end]);
            excerpt.text.push(b'\n');
        }
        excerpt
    }

    /// The tokens from a place in the file on, without directives.
    pub fn tokens_from(&self, line: u32, column: u32) -> impl Iterator<Item = Lexeme> {
        let line_start = self.lines.get(self.lines.partition_point(|it| it.0 < line)).map_or(0, |it| it.1);
        let start = (line_start + column as isize - 1).clamp(0, self.text.len() as isize) as usize;
        Scanner::within_line(&self.text, start..self.text.len()).filter(|token| token.kind != Kind::Directive)
    }
}
