//! The binding times of the source's expressions.

use pefacts_facts::*;
use rayon::prelude::*;

use super::Analysis;
use super::graph::Node;
use super::shape::Rank;

/// An expression's time in one context.
#[derive(Clone, Copy)]
pub struct Timing {
    pub time: Time,
    /// What makes it dynamic.
    pub(super) culprit: Option<Node>,
}

impl Analysis<'_> {
    /// For each expression of the context's function, in their order.
    pub fn timings(&self, context: ContextId) -> Vec<Timing> {
        let facts = self.facts;
        let function = &facts[self.tables[context].function];
        let expressions = || facts.expressions_of(function.id).map(|expression| &facts[expression]);
        let mut timings: Vec<Timing> = expressions().map(|row| self.timing(context, row)).collect();
        // What only steers control, such as `a && b` in a condition, is as late as its parts.
        for (index, row) in expressions().enumerate() {
            let (timing, mut parent) = (timings[index], row.parent);
            while let Some(outer) = parent.map(|parent| &facts[parent]).filter(|outer| outer.value.is_none()) {
                let outer_timing = &mut timings[(outer.id.as_u32() - function.first_expression) as usize];
                if outer_timing.time >= timing.time {
                    break;
                }
                (*outer_timing, parent) = (timing, outer.parent);
            }
        }
        timings
    }

    /// Whether paths or iterations with different values meet in this parameter.
    pub fn varies(&self, context: ContextId, parameter: ValueId) -> bool {
        let mut members = self.variants[context].twins.iter().chain([&self.variants[context].context]);
        members.any(|&member| self.model.graph.varies(self.model.frames[member].node(parameter)))
    }

    fn timing(&self, context: ContextId, expression: &ExpressionRow) -> Timing {
        let Some(value) = expression.value else { return Timing { time: Time::Static, culprit: None } };
        let node = self.model.frames[self.variants[context].context].node(value);
        let rank = Rank::from_u32(self.facts[expression.block].order);
        let node = self.model.leaves.get(&(node, rank)).copied().unwrap_or(node);
        if self.times.dynamic.contains(node) {
            return Timing { time: Time::Dynamic, culprit: Some(node) };
        }
        let has_effect = matches!(self.facts[value].op, Op::Store | Op::Copy | Op::Clear | Op::Call);
        match has_effect.then(|| self.tables.action(context, value)).flatten().map_or(Time::Static, |row| row.time) {
            Time::Dynamic => {
                let culprit = self.tables.callees(context, value).find_map(|callee| self.variants[callee].witness);
                Timing { time: Time::Dynamic, culprit }
            }
            time => Timing { time, culprit: None },
        }
    }

    pub fn source_times(&self) -> SourceTimes {
        let facts = self.facts;
        let rows_in = |context: &ContextRow| {
            let expressions = facts.expressions_of(context.function).map(|expression| &facts[expression]);
            let placed = expressions.zip(self.timings(context.id)).filter(|(row, _)| row.line > 0);
            let rows = placed.filter_map(|(row, Timing { time, .. })| {
                let text = text_of(facts, row);
                (!text.is_empty()).then(|| BindingTimeRow {
                    function: facts[context.function].name.clone(),
                    context: context.id,
                    file: facts[row.file].path.clone(),
                    line: row.line,
                    column: row.column,
                    end_line: row.end_line,
                    end_column: row.end_column,
                    time,
                    text: Text(text.into()),
                    expression: row.id,
                })
            });
            let mut rows: Vec<BindingTimeRow> = rows.collect();
            rows.sort_unstable();
            rows
        };
        let mut contexts: Vec<&ContextRow> = self.tables.contexts.iter().collect();
        contexts.sort_by_key(|context| &facts[context.function].name);
        SourceTimes { binding_times: contexts.into_par_iter().flat_map_iter(rows_in).collect() }
    }
}

/// An expression as it was written.
pub fn text_of(facts: &Facts, expression: &ExpressionRow) -> Vec<u8> {
    let part_of = |number: u32| {
        let line = facts.source_line(expression.file, number);
        let offset = |column: u32| line.len().min(column.saturating_sub(1) as usize);
        let start = if number == expression.line { offset(expression.column) } else { 0 };
        let end = if number == expression.end_line { offset(expression.end_column) } else { line.len() };
        line.get(start..end).unwrap_or_default()
    };
    (expression.line..=expression.end_line).map(part_of).collect::<Vec<_>>().join(&b'\n')
}
