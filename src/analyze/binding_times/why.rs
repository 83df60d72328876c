//! `--why`: the chain of causes for one expression.

use std::cmp::Reverse;
use std::fmt::Write;
use std::path::Path;
use std::str::FromStr;

use pefacts_analyses::binding_times::{Timing, span, text_of};
use pefacts_facts::*;

use super::Report;
use super::listing::{extent, one_line, printable};

/// How many bytes of a line to show on each side of a step's place.
const CONTEXT: usize = 100;

#[derive(Clone)]
pub struct Question {
    file: String,
    line: u32,
    column: Option<u32>,
}

impl FromStr for Question {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Question, Self::Err> {
        fn last_number(text: &str) -> Option<(&str, u32)> {
            let (rest, number) = text.rsplit_once(':')?;
            Some((rest, number.parse().ok().filter(|&number| number > 0)?))
        }
        let (rest, last) = last_number(text).ok_or("expected FILE:LINE or FILE:LINE:COLUMN, counting from 1")?;
        Ok(match last_number(rest) {
            Some((file, line)) => Question { file: file.into(), line, column: Some(last) },
            None => Question { file: rest.into(), line: last, column: None },
        })
    }
}

/// An expression at the place, in one context.
struct Candidate<'a> {
    expression: &'a ExpressionRow,
    context: ContextId,
    timing: Timing,
}

pub fn answer(report: Report, question: &Question) -> Result<String, Diagnostic> {
    let facts = report.facts;
    let candidates = candidates(report, question)?;
    // With a column the innermost expression is meant, and else the latest and outermost on the line.
    let meant = match question.column {
        Some(_) => candidates.iter().max_by_key(|it| (extent(it.expression).start, Reverse(extent(it.expression).end))),
        None => candidates
            .iter()
            .max_by_key(|it| (it.timing.time, Reverse(extent(it.expression).start), extent(it.expression).end)),
    };
    let Some(&Candidate { expression, .. }) = meant else { return Ok(String::new()) };
    let meant = || candidates.iter().filter(|it| extent(it.expression) == extent(expression));

    let explanations = report.analysis.explanations();
    let chains = meant().filter_map(|it| Some((explanations.chain(explanations.reason(it.timing)?), it.context)));
    let subject = format!(
        "{}: `{}`",
        report.place(expression.file, expression.line, expression.column),
        one_line(&text_of(facts, expression))
    );
    let Some((chain, context)) = chains.min_by_key(|(chain, _)| chain.len()) else {
        let is_kept = meant().any(|it| it.timing.time == Time::Both);
        let kept = if is_kept { ", and is also kept, because its cell is needed at run time" } else { "" };
        return Ok(format!("{subject} is static in every context{kept}\n"));
    };
    let mut text = format!("{subject} is dynamic in context {}, {}\n", context.as_u32(), report.signature(context));
    for (step, number) in chain.iter().zip(1..) {
        let (file, line, column) = step.place;
        let sentence = printable(step.text.as_bytes());
        let _ = match line {
            0 => writeln!(text, "\n{number}. {sentence}"),
            _ => writeln!(
                text,
                "\n{number}. {}: {sentence}\n{}",
                report.place(file, line, column),
                excerpt(facts, step.place)
            ),
        };
    }
    Ok(text)
}

fn excerpt(facts: &Facts, (file, number, column): (FileId, u32, u32)) -> String {
    let line = facts.source_line(file, number);
    let at = line.len().min(column.saturating_sub(1) as usize);
    let (before, after) =
        (printable(&line[at.saturating_sub(CONTEXT)..at]), printable(&line[at..line.len().min(at + CONTEXT)]));
    format!("{number:>5} | {before}{after}\n      | {}^", before.replace(|it| it != '\t', " "))
}

/// At least one.
fn candidates<'a>(report: Report<'a>, question: &Question) -> Result<Vec<Candidate<'a>>, Diagnostic> {
    let (facts, &Question { line, column, .. }) = (report.facts, question);
    let file = file(facts, &question.file)?;
    let is_there = |row: &ExpressionRow| {
        row.file == file && column.map_or(row.line == line, |column| extent(row).contains(&(line, column)))
    };
    let mut candidates = Vec::new();
    for context in &report.tables.contexts {
        let expressions = || facts.expressions_of(context.function).map(|id| &facts[id]);
        if expressions().any(is_there) {
            let there = expressions().zip(report.analysis.timings(context.id)).filter(|it| is_there(it.0));
            candidates.extend(there.map(|(expression, timing)| Candidate { expression, context: context.id, timing }));
        }
    }
    if !candidates.is_empty() {
        return Ok(candidates);
    }
    let entry = &facts[report.tables[ContextId::ENTRY].function].name;
    let message = match facts.expressions.iter().find(|row| is_there(row)) {
        Some(row) => format!("`{}` is never called under `{entry}`", facts[facts[row.block].function].name),
        None => "no expression is evaluated here".into(),
    };
    Err(Diagnostic::error(message).at(span(file, line, column.unwrap_or(1), 1)))
}

/// The file whose path is, or else ends in, the one given.
fn file(facts: &Facts, given: &str) -> Result<FileId, Diagnostic> {
    let wanted = Path::new(given).strip_prefix(".").unwrap_or(Path::new(given));
    let is_near = |row: &&FileRow| Path::new(&*row.path).ends_with(wanted) || wanted.ends_with(&*row.path);
    let found: Vec<&FileRow> = facts.files.iter().filter(is_near).collect();
    match (found.iter().find(|row| Path::new(&*row.path) == wanted), &found[..]) {
        (Some(row), _) | (None, [row]) => Ok(row.id),
        (None, []) => {
            let own = facts.files.iter().filter(|row| !row.is_system_header);
            let names = own.flat_map(|row| Path::new(row.path.as_str()).file_name()?.to_str());
            Err(Diagnostic::error(format!("the input has no file `{given}`")).suggest(given, names))
        }
        (None, [first, second, ..]) => {
            Err(Diagnostic::error(format!("`{given}` may be `{}` or `{}`", first.path, second.path)))
        }
    }
}
