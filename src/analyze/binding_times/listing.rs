//! A function's source, cut into pieces that each belong to one expression.

use std::cmp::Reverse;
use std::ops::Range;

use pefacts_analyses::binding_times::Timing;
use pefacts_facts::{ExpressionRow, Facts, FunctionId};

pub struct Piece {
    pub text: String,
    /// The innermost expression around it, as an index into the listing's.
    pub expression: Option<usize>,
}

pub struct Listing {
    pub first_line: u32,
    pub lines: Vec<Vec<Piece>>,
    /// For each range of the text, the function's expressions that have it. The use of a macro has many.
    expressions: Vec<Vec<usize>>,
    /// The parts of each expression follow it, up to this one.
    pub last_parts: Vec<usize>,
}

/// Tabs stay, and nothing else that a terminal would act on.
pub fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|it: char| it.is_control() && it != '\t', " ")
}

pub fn one_line(bytes: &[u8]) -> String {
    printable(bytes).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn extent(row: &ExpressionRow) -> Range<(u32, u32)> {
    (row.line, row.column)..(row.end_line, row.end_column)
}

impl Listing {
    pub fn new(facts: &Facts, function: FunctionId) -> Listing {
        let row = &facts[function];
        let own = facts.expressions_of(function).map(|id| &facts[id]).enumerate().filter(|it| it.1.file == row.file);
        let mut ranges: Vec<_> = own.map(|(index, it)| (extent(it).start, Reverse(extent(it).end), index)).collect();
        ranges.sort_unstable();
        let groups: Vec<_> = ranges.chunk_by(|one, other| (one.0, one.1) == (other.0, other.1)).collect();

        // The expressions that are open, innermost last.
        let (mut open, mut next) = (Vec::<usize>::new(), 0);
        let mut cut = |number: u32| {
            let line = facts.source_line(row.file, number);
            let owners = (1..=line.len() as u32).map(|column| {
                while groups.get(next).is_some_and(|group| group[0].0 <= (number, column)) {
                    open.push(next);
                    next += 1;
                }
                while open.last().is_some_and(|&group| groups[group][0].1.0 <= (number, column)) {
                    open.pop();
                }
                open.last().copied()
            });
            let (owners, mut rest): (Vec<_>, _) = (owners.collect(), line);
            let pieces = owners.chunk_by(PartialEq::eq).map(|run| {
                let text = rest.split_off(..run.len()).unwrap_or_default();
                Piece { text: printable(text), expression: run[0] }
            });
            pieces.collect()
        };
        let lines = (row.start_line..=row.end_line).map(&mut cut).collect();
        let expressions = groups.iter().map(|group| group.iter().map(|range| range.2).collect()).collect();
        let last_parts =
            groups.iter().map(|outer| groups.partition_point(|it| it[0].0 < outer[0].1.0).saturating_sub(1));
        Listing { first_line: row.start_line, lines, expressions, last_parts: last_parts.collect() }
    }

    /// For each of its expressions, the latest of the timings of what stands there.
    pub fn timings(&self, of_function: &[Timing]) -> Vec<Timing> {
        let latest = |group: &Vec<usize>| group.iter().map(|&index| of_function[index]).max_by_key(|it| it.time);
        self.expressions.iter().filter_map(latest).collect()
    }
}
