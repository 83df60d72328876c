//! Rendering a diagnostic on standard error, with the source that it is about.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use pefacts_ir::{Diagnostic, Severity, SourceMap, Span};

/// How many bytes of a line to show on each side of the place. Generated C has lines of megabytes.
const CONTEXT: usize = 100;

/// Follows the form of C compilers, which editors can jump from.
pub fn show(diagnostic: &Diagnostic, sources: &SourceMap) {
    let mut text = String::new();
    render(&mut text, diagnostic.severity, &diagnostic.message, diagnostic.span, sources);
    for (span, label) in &diagnostic.related {
        render(&mut text, Severity::Note, label, *span, sources);
    }
    if let Some(help) = &diagnostic.help {
        let _ = writeln!(text, "help: {help}");
    }
    crate::progress::suspend(|| anstream::eprint!("{text}"));
}

fn render(text: &mut String, severity: Severity, message: &str, span: Span, sources: &SourceMap) {
    let (word, colour) = match severity {
        Severity::Error => ("error", AnsiColor::Red),
        Severity::Warning => ("warning", AnsiColor::Yellow),
        Severity::Note => ("note", AnsiColor::Cyan),
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let file = sources.get(span.file).filter(|_| !span.is_none());
    if let Some(file) = file {
        let _ = write!(text, "{}:{}:{}: ", file.path, span.start.line, span.start.column.max(1));
    }
    let _ = writeln!(text, "{style}{word}:{style:#} {message}");

    let Some(line) = file.and_then(|file| file.lines().nth(span.start.line as usize - 1)) else { return };
    let start = (span.start.column.saturating_sub(1) as usize).min(line.len());
    let shown_end = line.len().min(start + CONTEXT);
    let end = if span.end.line == span.start.line { span.end.column.saturating_sub(1) as usize } else { shown_end };
    let end = end.clamp(start, shown_end);
    let [before, marked, after] =
        [start.saturating_sub(CONTEXT)..start, start..end, end..shown_end].map(|range| printable(&line[range]));
    let indent = " ".repeat(before.chars().count());
    let carets = "^".repeat(marked.chars().count().max(1));
    let _ =
        writeln!(text, "{:>5} | {before}{marked}{after}\n      | {indent}{style}{carets}{style:#}", span.start.line);
}

/// One character for each that is shown, and none that a terminal would act on.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ")
}
