//! Labels as values. The residual's blocks are not the source's, so a label becomes a number and `goto *` a `switch`.

use cranelift_entity::{EntityRef, EntitySet};
use pefacts_ir::{
    Address, Block, Body, Case, Data, Edge, FunctionId, GlobalId, Op, Relocation, Terminator, Types, Value, ValueData,
};

use crate::cleanup::base_of;

pub fn label_number(block: Block) -> u128 {
    block.index() as u128 + 1
}

/// `goto *label`, where `label` is an integer.
pub fn switch_on_label(label: Value, edges: &[Edge]) -> Terminator {
    if edges.is_empty() {
        return Terminator::Unreachable;
    }
    let case = |(edge, index): (&Edge, u32)| {
        let number = label_number(edge.target);
        Case { low: number, high: number, edge: index }
    };
    Terminator::Switch { value: label, cases: edges.iter().zip(0..).skip(1).map(case).collect(), edges: edges.to_vec() }
}

/// For a generic copy of a function, which shares its tables of labels with the specialized ones.
pub fn number_labels_in_body(body: &mut Body, types: &Types) {
    for value in body.values.values_mut() {
        if let Op::LabelAddress(block) = value.op {
            value.op = Op::Constant(label_number(block));
        }
    }
    for block in body.blocks.values_mut() {
        if let Terminator::IndirectJump { address, edges } = &block.terminator {
            let label = body.values.push(ValueData {
                op: Op::Convert(*address),
                ty: types.size_type(),
                span: block.terminator_span,
                variable: None,
            });
            block.instructions.push(label);
            block.terminator = switch_on_label(label, edges);
        }
    }
}

/// The function and the number that a relocation stands for, if it is of labels.
pub fn numbered(relocation: &Relocation) -> Option<(FunctionId, u128)> {
    let (function, number) = match relocation.target {
        Address::Label(function, block) => (function, label_number(block)),
        Address::LabelDifference(function, first, second) => {
            (function, label_number(first).wrapping_sub(label_number(second)))
        }
        Address::Global(_) | Address::Function(_) => return None,
    };
    Some((function, number.wrapping_add(relocation.addend as u128)))
}

pub fn number_labels_in_data(data: &mut Data, functions: &EntitySet<FunctionId>) {
    data.relocations.retain(|relocation| {
        let Some((_, number)) = numbered(relocation).filter(|&(function, _)| functions.contains(function)) else {
            return true;
        };
        let (start, size) = (relocation.offset as usize, usize::from(relocation.size));
        data.bytes.resize(data.bytes.len().max(start + size), 0);
        data.bytes[start..][..size].copy_from_slice(&number.to_le_bytes()[..size]);
        false
    });
}

/// Whether each `goto *` takes its label straight from a constant table, so that none can come from the original.
pub fn jumps_only_through_tables(body: &Body, is_constant: impl Fn(GlobalId) -> bool) -> bool {
    let mut unvisited: Vec<Value> = Vec::new();
    for block in body.blocks.values().filter(|block| matches!(block.terminator, Terminator::IndirectJump { .. })) {
        unvisited.extend(block.terminator.operand());
    }
    let mut seen = EntitySet::new();
    while let Some(value) = unvisited.pop() {
        let base = base_of(body, value);
        match *body.op(base) {
            _ if !seen.insert(base) => {}
            Op::LabelAddress(_) | Op::Undefined => {}
            Op::Load { address, .. } if matches!(*body.op(base_of(body, address)), Op::GlobalAddress(it) if is_constant(it)) =>
                {}
            Op::Parameter if !body.parameters().contains(&base) => {
                let edges = body.blocks.values().flat_map(|block| block.terminator.edges());
                let pairs = edges.flat_map(|edge| body.blocks[edge.target].parameters.iter().zip(&edge.arguments));
                unvisited.extend(pairs.filter(|(parameter, _)| **parameter == base).map(|(_, argument)| argument));
            }
            _ => return false,
        }
    }
    true
}
