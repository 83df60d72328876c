//! `--html`: one page with all contexts. Its data are JSON in many small blocks, each parsed when it is first shown.

use std::collections::{BTreeSet, HashMap};

use pefacts_analyses::binding_times::{Explanations, Reason};
use pefacts_facts::*;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::Report;
use super::listing::{Listing, printable};

const TEMPLATE: &str = include_str!("page.html");
const STEPS_PER_BLOCK: usize = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    lines: Vec<Vec<(&'a String, Option<usize>)>>,
    last_parts: &'a [usize],
}

/// No `<` is left in it, so the user's text cannot end the element.
fn block(id: &str, data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).unwrap_or_default().replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n")
}

pub fn render(report: Report) -> String {
    let (facts, contexts) = (report.facts, &report.tables.contexts);
    let functions: BTreeSet<FunctionId> = contexts.iter().map(|context| context.function).collect();
    let (listings, explanations): (HashMap<FunctionId, Listing>, _) = rayon::join(
        || functions.par_iter().map(|&function| (function, Listing::new(facts, function))).collect(),
        || report.analysis.explanations(),
    );
    let mut data = block("index", &index(report));
    data.par_extend(functions.par_iter().map(|function| {
        let pieces = listings[function].lines.iter().map(|line| line.iter().map(|it| (&it.text, it.expression)));
        block(
            &format!("function-{}", function.as_u32()),
            &Source { lines: pieces.map(Vec::from_iter).collect(), last_parts: &listings[function].last_parts },
        )
    }));

    let mut steps = Steps { explanations: &explanations, numbers: HashMap::new(), reasons: Vec::new() };
    for context in contexts {
        let timings = listings[&context.function].timings(&report.analysis.timings(context.id));
        let times: String = timings.iter().map(|timing| &timing.time.word()[..1]).collect();
        let reasons: Vec<_> = timings.iter().map(|&it| explanations.reason(it).map(|it| steps.number(it))).collect();
        data += &block(&format!("context-{}", context.id.as_u32()), &(times, reasons, report.keys(context.id)));
    }
    data.par_extend(steps.reasons.par_chunks(STEPS_PER_BLOCK).enumerate().map(|(index, reasons)| {
        let rows = reasons.iter().map(|&reason| {
            let (step, previous) = (explanations.step(reason), explanations.previous(reason));
            let (file, line, column) = step.place;
            // The lines of the functions are on the page already.
            let source = step.function.is_none().then(|| printable(facts.source_line(file, line)));
            let function = step.function.map(FunctionId::as_u32);
            (step.text, file.as_u32(), line, column, previous.map(|it| steps.numbers[&it]), function, source)
        });
        block(&format!("steps-{index}"), &rows.collect::<Vec<_>>())
    }));
    TEMPLATE.replacen("<!-- data -->\n", &data, 1)
}

/// Numbers the steps that the page needs.
struct Steps<'a> {
    explanations: &'a Explanations<'a>,
    numbers: HashMap<Reason, usize>,
    reasons: Vec<Reason>,
}

impl Steps<'_> {
    fn number(&mut self, reason: Reason) -> usize {
        let mut next = Some(reason);
        while let Some(reason) = next.filter(|reason| !self.numbers.contains_key(reason)) {
            self.numbers.insert(reason, self.reasons.len());
            self.reasons.push(reason);
            next = self.explanations.previous(reason);
        }
        self.numbers[&reason]
    }
}

fn index(report: Report) -> serde_json::Value {
    let (facts, tables) = (report.facts, report.tables);
    let contexts = tables.contexts.par_iter().map(|context| {
        let mut callees: Vec<u32> =
            rows_of(&tables.context_calls, context.id, |row| row.context).iter().map(|it| it.callee.as_u32()).collect();
        let mut seen = BTreeSet::new();
        callees.retain(|&callee| seen.insert(callee));
        let bounded = rows_of(&tables.bounded_calls, context.id, |row| row.context).iter();
        let function = &facts[context.function];
        json!({
            "name": function.name.as_str(),
            "signature": report.signature(context.id),
            "function": function.id.as_u32(),
            "file": function.file.as_u32(),
            "firstLine": function.start_line,
            "share": report.static_share(context.id),
            "isGeneric": context.is_generic,
            "callees": callees,
            "boundedLines": bounded.map(|row| facts[row.call].line).collect::<BTreeSet<_>>(),
        })
    });
    let options = tables.premises.iter().filter(|row| row.premise != Premise::Program);
    json!({
        "options": options.map(|row| format!("--{} {}", row.premise.word(), row.name)).collect::<Vec<_>>().join(" "),
        "files": facts.files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>(),
        "contexts": contexts.collect::<Vec<_>>(),
        "boundedCalls": report.bounded_calls().len(),
        "stepsPerBlock": STEPS_PER_BLOCK,
    })
}
