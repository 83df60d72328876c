//! The source of each context with its times: in colour on a terminal, and else with a line of marks under each.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use pefacts_analyses::binding_times::Timing;
use pefacts_facts::{ContextRow, Time};
use rayon::prelude::*;

use super::Report;
use super::listing::{Listing, Piece};

/// How many of the calls that met the bound are named.
const MOST_NAMED: usize = 10;

fn style(time: Time) -> Style {
    match time {
        Time::Static => Style::new().fg_color(Some(AnsiColor::Cyan.into())),
        Time::Both => Style::new().fg_color(Some(AnsiColor::Magenta.into())).underline(),
        Time::Dynamic => Style::new().fg_color(Some(AnsiColor::Red.into())).bold(),
    }
}

fn mark(time: Time) -> char {
    match time {
        Time::Static => '-',
        Time::Both => '=',
        Time::Dynamic => '^',
    }
}

pub fn render(report: Report) -> String {
    let has_colour = anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
    let legend = [Time::Static, Time::Dynamic, Time::Both].map(|time| match has_colour {
        true => format!("{0}{1}{0:#}", style(time), time.word()),
        false => format!("{0}{0}{0} {1}", mark(time), time.word()),
    });
    let (generic, shown): (Vec<_>, Vec<_>) = report.tables.contexts.iter().partition(|context| context.is_generic);
    let mut text = legend.join("   ") + "\n";
    text.par_extend(shown.into_par_iter().map(|context| render_context(report, context, has_colour)));
    if !generic.is_empty() {
        let count = generic.len();
        let _ = writeln!(text, "\nFunctions analyzed with nothing static, which `--html` shows too: {count}.");
    }
    text + &bound_note(report)
}

fn render_context(report: Report, context: &ContextRow, has_colour: bool) -> String {
    let function = &report.facts[context.function];
    let mut text = format!(
        "\n{}: context {}, {}, {}% static\n",
        report.place(function.file, function.line, function.column),
        context.id.as_u32(),
        report.signature(context.id),
        report.static_share(context.id)
    );
    let keys = report.keys(context.id);
    if !keys.is_empty() {
        let _ = writeln!(text, "  key: {}", keys.join(", "));
    }
    let listing = Listing::new(report.facts, context.function);
    let timings = listing.timings(&report.analysis.timings(context.id));
    for (pieces, number) in listing.lines.iter().zip(listing.first_line..) {
        let line: String = pieces.iter().map(|piece| show(piece, &timings, has_colour)).collect();
        let _ = writeln!(text, "{}", format!("{number:>5} | {line}").trim_end());
        let marks = if has_colour { String::new() } else { marks(pieces, &timings) };
        if !marks.trim().is_empty() {
            let _ = writeln!(text, "      | {}", marks.trim_end());
        }
    }
    text
}

fn show(piece: &Piece, timings: &[Timing], has_colour: bool) -> String {
    match piece.expression.filter(|_| has_colour) {
        Some(expression) => format!("{0}{1}{0:#}", style(timings[expression].time), piece.text),
        None => piece.text.clone(),
    }
}

fn marks(pieces: &[Piece], timings: &[Timing]) -> String {
    let characters = pieces.iter().flat_map(|piece| piece.text.chars().map(|character| (character, piece.expression)));
    let mut is_indent = true;
    let mark_under = |(character, expression): (char, Option<usize>)| {
        is_indent &= character.is_whitespace();
        match expression {
            _ if character == '\t' => '\t',
            Some(expression) if !is_indent => mark(timings[expression].time),
            _ => ' ',
        }
    };
    characters.map(mark_under).collect()
}

/// Says where the bound on contexts was met, if it was.
pub fn bound_note(report: Report) -> String {
    let (facts, calls) = (report.facts, report.bounded_calls());
    if calls.is_empty() {
        return String::new();
    }
    let mut text =
        format!("Calls that met the bound on contexts, so that their arguments are dynamic: {}.\n", calls.len());
    for &call in calls.iter().take(MOST_NAMED) {
        let (row, caller) = (&facts[call], &facts[facts.function_of(call)].name);
        let callee = report.lookup.call_sites.get(call).and_then(|row| row.callee);
        let callee = callee.map_or("through a pointer".into(), |callee| format!("`{}`", facts[callee].name));
        let _ = writeln!(text, "  {}: `{caller}` calls {callee}", report.place(row.file, row.line, row.column));
    }
    if calls.len() > MOST_NAMED {
        text += "  The rest are in `bounded_calls.tsv`, which `-o` writes.\n";
    }
    text
}
