//! Blocks that do nothing, branches that decide nothing, and jumps that join nothing.

use cranelift_entity::SecondaryMap;
use pefacts_ir::flow::reverse_postorder;
use pefacts_ir::{Block, Body, Edge, Op, Terminator, Types, Value};

pub fn simplify(body: &mut Body, types: &Types) -> bool {
    bypass_empty_blocks(body, types) | merge_chains(body)
}

fn bypass_empty_blocks(body: &mut Body, types: &Types) -> bool {
    let mut uses = SecondaryMap::<Value, usize>::with_capacity(body.values.len());
    body.instructions().flat_map(|instruction| body.op(instruction).operands()).for_each(|value| uses[value] += 1);
    body.blocks.values().flat_map(|block| block.terminator.uses()).for_each(|value| uses[value] += 1);
    // A block can be skipped if all that it does is to pass its parameters on.
    let mut is_empty = SecondaryMap::<Block, bool>::new();
    for (block, data) in body.blocks.iter().filter(|(_, data)| data.instructions.is_empty()) {
        let own_uses = |parameter| data.terminator.uses().filter(|&it| it == parameter).count();
        is_empty[block] = data.parameters.iter().all(|&parameter| uses[parameter] == own_uses(parameter));
    }

    let mut has_changed = false;
    // Last first, so that one step reaches the end of a chain.
    for block in reverse_postorder(body).into_iter().rev() {
        let mut terminator = std::mem::take(&mut body.blocks[block].terminator);
        let beyond = |edge: &Edge| {
            let target = &body.blocks[edge.target];
            let is_endless = matches!(&target.terminator, Terminator::Jump(next) if next.target == edge.target);
            let is_exit = matches!(target.terminator, Terminator::Jump(_) | Terminator::Return(_));
            let mut onward = (is_empty[edge.target] && is_exit && !is_endless).then(|| target.terminator.clone())?;
            onward.map_uses(|value| {
                target.parameters.iter().position(|&it| it == value).map_or(value, |index| edge.arguments[index])
            });
            Some(onward)
        };
        for edge in terminator.edges_mut() {
            if let Some(Terminator::Jump(onward)) = beyond(edge) {
                (*edge, has_changed) = (onward, true);
            }
        }
        let simpler = match &terminator {
            Terminator::Jump(edge) => beyond(edge).filter(|onward| matches!(onward, Terminator::Return(_))),
            Terminator::Branch { condition, edges, .. } if let Op::Constant(bits) = *body.op(*condition) => types
                .scalar(body.ty(*condition))
                .map(|scalar| Terminator::Jump(edges[usize::from(!scalar.is_true(bits))].clone())),
            _ => match terminator.edges() {
                [first, rest @ ..] if rest.iter().all(|edge| edge == first) => Some(Terminator::Jump(first.clone())),
                _ => None,
            },
        };
        has_changed |= simpler.is_some();
        body.blocks[block].terminator = simpler.unwrap_or(terminator);
    }
    has_changed
}

/// Appends to a block the one that it jumps to, if nothing else leads there.
fn merge_chains(body: &mut Body) -> bool {
    let order = reverse_postorder(body);
    let mut arrivals = SecondaryMap::<Block, usize>::new();
    order.iter().flat_map(|&block| body.successors(block)).for_each(|target| arrivals[target] += 1);
    let mut has_changed = false;
    for block in order {
        while let Terminator::Jump(Edge { target, ref arguments }) = body.blocks[block].terminator
            && arrivals[target] == 1
            && arguments.is_empty()
            && target != block
        {
            let next = std::mem::take(&mut body.blocks[target]);
            let data = &mut body.blocks[block];
            data.instructions.extend(next.instructions);
            (data.terminator, data.terminator_span, has_changed) = (next.terminator, next.terminator_span, true);
        }
    }
    has_changed
}
