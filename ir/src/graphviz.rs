//! Control flow and direct calls as Graphviz graphs.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::{Body, Function, FunctionId, Op, Program, Terminator, text};

/// One cluster for each function that has a body, and one node for each block.
pub fn control_flow(program: &Program) -> String {
    let mut graph = "digraph control_flow {\n    node [shape=box, fontname=monospace];\n".to_owned();
    for (id, function, body) in definitions(program) {
        let _ = writeln!(graph, "    subgraph cluster_{id} {{\n        label={};", quoted(&function.symbol.name));
        for (block, data) in body.blocks.iter() {
            let _ = writeln!(graph, "        {id}_{block} [label={}];", quoted(&text::block(program, body, block)));
            for (index, edge) in data.terminator.edges().iter().enumerate() {
                let label = match (&data.terminator, index) {
                    (Terminator::Branch { .. }, 0) => " [label=true]",
                    (Terminator::Branch { .. }, _) => " [label=false]",
                    (Terminator::Switch { .. }, 0) => " [label=default]",
                    _ => "",
                };
                let _ = writeln!(graph, "        {id}_{block} -> {id}_{}{label};", edge.target);
            }
        }
        graph.push_str("    }\n");
    }
    graph + "}\n"
}

/// An edge from each function to those that it calls by name. A function with no body is dashed.
pub fn direct_calls(program: &Program) -> String {
    let mut functions = BTreeSet::new();
    let mut calls = BTreeSet::new();
    for (caller, _, body) in definitions(program) {
        functions.insert(caller);
        for instruction in body.instructions() {
            if let Op::Call(call) = body.op(instruction)
                && let Op::FunctionAddress(callee) = *body.op(call.callee)
            {
                functions.insert(callee);
                calls.insert((caller, callee));
            }
        }
    }
    let mut graph = "digraph calls {\n    rankdir=LR;\n    node [shape=box];\n".to_owned();
    for id in functions {
        let function = &program.functions[id];
        let style = if function.body.is_some() { "" } else { ", style=dashed" };
        let _ = writeln!(graph, "    {id} [label={}{style}];", quoted(&function.symbol.name));
    }
    graph.extend(calls.iter().map(|(caller, callee)| format!("    {caller} -> {callee};\n")));
    graph + "}\n"
}

fn definitions(program: &Program) -> impl Iterator<Item = (FunctionId, &Function, &Body)> {
    let functions = program.functions.iter().filter(|&(id, _)| Some(id) != program.setup);
    functions.filter_map(|(id, function)| Some((id, function, function.body.as_ref()?)))
}

/// Graphviz reads backslash escapes and HTML entities in a label. Lines are set flush left.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", escaped.replace('\n', "\\l"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn labels_stay_text() {
        assert_eq!(super::quoted("a\"];\\N &lt;\n"), r#""a\"];\\N &amp;lt;\l""#);
    }
}
