//! `--html` and `--tables`: the contexts that the evaluator explored.

use std::collections::BTreeMap;

use pefacts_facts::{BarrierRow, Exploration, ExploredId, ExploredKind, ExploredRow};
use pefacts_ir::flow::{self, LoopNest};
use pefacts_ir::{FileId, FunctionId, Program, Span};
use pefacts_specializer::{ContextKind, ExploredContext};
use serde_json::{Value, json};

const TEMPLATE: &str = include_str!("page.html");

/// The lines of each file, split when they are first needed.
struct Lines<'a> {
    program: &'a Program,
    files: BTreeMap<FileId, Vec<&'a [u8]>>,
}

impl<'a> Lines<'a> {
    fn get(&mut self, file: FileId, line: u32) -> &'a [u8] {
        let lines = self.files.entry(file).or_insert_with(|| self.program.sources[file].lines().collect());
        lines.get((line as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }
}

pub fn tables(program: &Program, contexts: &[ExploredContext]) -> Exploration {
    let mut lines = Lines { program, files: BTreeMap::new() };
    let path = |span: Span| program.sources[span.file].path.as_str().into();
    let mut tables = Exploration::default();
    for (context, id) in contexts.iter().zip((0..).map(ExploredId::from_u32)) {
        let key: Vec<String> = context.key.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        tables.explored_contexts.push(ExploredRow {
            id,
            parent: context.parent.map(|parent| ExploredId::from_u32(parent as u32)),
            kind: match context.kind {
                ContextKind::Function => ExploredKind::Function,
                ContextKind::UnfoldedCall => ExploredKind::UnfoldedCall,
                ContextKind::LoopCopy => ExploredKind::LoopCopy,
                ContextKind::StaticRun => ExploredKind::StaticRun,
            },
            function: program.functions[context.function].symbol.name.clone(),
            file: path(context.span),
            line: context.span.start.line,
            key: key.join(", ").as_bytes().into(),
            seen: context.seen,
            eliminated: context.eliminated,
            residual_size: context.residual_size,
        });
        tables.barriers.extend(context.barriers.iter().map(|barrier| BarrierRow {
            context: id,
            file: path(barrier.span),
            line: barrier.span.start.line,
            object: barrier.forgotten.as_str().into(),
            is_static_data: barrier.is_static_data,
            text: lines.get(barrier.span.file, barrier.span.start.line).trim_ascii().into(),
        }));
    }
    tables.barriers.sort();
    tables.barriers.dedup();
    tables
}

/// `residual` is the C text.
pub fn page(program: &Program, contexts: &[ExploredContext], tables: &Exploration, residual: &str) -> String {
    let mut lines = Lines { program, files: BTreeMap::new() };
    let mut functions = BTreeMap::new();
    let rows = contexts.iter().zip(&tables.explored_contexts).map(|(context, row)| {
        functions.entry(context.function.as_u32()).or_insert_with(|| describe_function(context.function, &mut lines));
        let barriers = pefacts_facts::rows_of(&tables.barriers, row.id, |it| it.context).iter();
        let barriers = barriers
            .map(|it| json!([it.file.as_str(), it.line, it.object.as_str(), it.is_static_data, it.text.to_string()]));
        json!({
            "parent": context.parent,
            "kind": row.kind.word(),
            "function": context.function.as_u32(),
            "header": context.header.map(|header| header.as_u32()),
            "line": row.line,
            "key": context.key,
            "figures": [row.seen, row.eliminated, row.residual_size],
            "known": context.known.iter().map(|(value, text)| (value.as_u32(), text)).collect::<BTreeMap<_, _>>(),
            "reached": context.reached.iter().map(|block| block.as_u32()).collect::<Vec<_>>(),
            "barriers": barriers.collect::<Vec<_>>(),
            "residualFunction": context.residual_function,
            "option": option(program, context),
        })
    });
    let rows: Vec<Value> = rows.collect();
    // No `<` is left in it, so the user's text cannot end the element.
    let data =
        json!({ "contexts": rows, "functions": functions, "residual": residual }).to_string().replace('<', "\\u003c");
    TEMPLATE.replacen("/* data */", &data, 1)
}

/// What keeps this context generic.
fn option(program: &Program, context: &ExploredContext) -> Option<String> {
    let function = &program.functions[context.function];
    let name = &function.symbol.name;
    if context.header.is_none() {
        return Some(format!("--generic {name}"));
    }
    let is_variable =
        |it: &&String| function.body.iter().flat_map(|body| body.variables.values()).any(|own| own.name == **it);
    let options =
        context.key.iter().map(|(name, _)| name).filter(is_variable).map(|it| format!("--dynamic {name}:{it}"));
    options.reduce(|all, next| format!("{all} {next}")).or(Some(format!("--generic {name}")))
}

fn describe_function(id: FunctionId, lines: &mut Lines) -> Value {
    let function = &lines.program.functions[id];
    let (Some(body), extent) = (&function.body, function.extent) else { return Value::Null };
    let text: Vec<_> = (extent.start.line..=extent.end.line)
        .map(|line| String::from_utf8_lossy(lines.get(extent.file, line)))
        .collect();
    let mut expressions = Vec::new();
    for expression in body.expressions.values().filter(|it| it.span.file == extent.file) {
        let Span { start, end, .. } = expression.span;
        let line = lines.get(extent.file, start.line);
        let end = if end.line == start.line { end.column as usize } else { line.len() + 1 };
        let written = line.get((start.column as usize).saturating_sub(1)..end.saturating_sub(1)).unwrap_or_default();
        let value = expression.value.map(|value| value.as_u32());
        expressions.push(json!([start.line, String::from_utf8_lossy(written), value, expression.block.as_u32()]));
    }
    let nest = LoopNest::new(body, &flow::predecessors(body));
    let blocks = nest.order.iter().map(|&block| {
        let data = &body.blocks[block];
        let first =
            data.instructions.iter().map(|&it| body.values[it].span).chain([data.span]).find(|span| !span.is_none());
        let successors: Vec<u32> = body.successors(block).map(|it| it.as_u32()).collect();
        let loop_size = nest.loops[block].as_ref().map(|it| it.positions.len());
        json!([block.as_u32(), first.map(|span| span.start.line), successors, loop_size])
    });
    json!({
        "name": function.symbol.name.as_str(),
        "file": lines.program.sources[extent.file].path,
        "firstLine": extent.start.line,
        "lines": text,
        "expressions": expressions,
        "blocks": blocks.collect::<Vec<_>>(),
    })
}
