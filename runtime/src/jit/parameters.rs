//! Removes the block parameters that always get the same value.
//!
//! Cranelift's variables leave them in every inner loop, where they make what is invariant seem to change.

use cranelift_codegen::Context;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, DataFlowGraph, Value};

pub fn remove_trivial(Context { func, cfg, domtree, .. }: &mut Context) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in domtree.cfg_rpo().skip(1) {
            for index in (0..func.dfg.num_block_params(block)).rev() {
                if let Some(argument) = only_argument(&func.dfg, cfg, block, index) {
                    replace(&mut func.dfg, cfg, block, index, argument);
                    has_changed = true;
                }
            }
        }
    }
    func.dfg.resolve_all_aliases();
}

fn only_argument(graph: &DataFlowGraph, flow: &ControlFlowGraph, block: Block, index: usize) -> Option<Value> {
    let edges = flow
        .pred_iter(block)
        .flat_map(|from| graph.insts[from.inst].branch_destination(&graph.jump_tables, &graph.exception_tables))
        .filter(|edge| edge.block(&graph.value_lists) == block);
    let mut arguments = edges
        .filter_map(|edge| edge.args(&graph.value_lists).nth(index)?.as_value())
        .map(|argument| graph.resolve_aliases(argument))
        .filter(|&argument| argument != graph.block_params(block)[index]);
    arguments.next().filter(|&first| arguments.all(|other| other == first))
}

fn replace(graph: &mut DataFlowGraph, flow: &ControlFlowGraph, block: Block, index: usize, argument: Value) {
    for from in flow.pred_iter(block) {
        for edge in graph.insts[from.inst].branch_destination_mut(&mut graph.jump_tables, &mut graph.exception_tables) {
            if edge.block(&graph.value_lists) == block {
                edge.remove(index, &mut graph.value_lists);
            }
        }
    }
    let parameter = graph.block_params(block)[index];
    graph.remove_block_param(parameter);
    graph.change_to_alias(parameter, argument);
}
