//! Values that nothing needs, and stores that nothing reads.

use cranelift_entity::{EntitySet, SecondaryMap};
use pefacts_ir::{Body, FunctionId, GlobalId, Op, Value};

/// The value that an address was computed from by members, elements and casts.
pub fn base_of(body: &Body, mut address: Value) -> Value {
    while let Some(base) = derived_from(body.op(address)) {
        address = base;
    }
    address
}

fn derived_from(op: &Op) -> Option<Value> {
    match *op {
        Op::Member { base, .. }
        | Op::Element { base, .. }
        | Op::Offset { base, .. }
        | Op::Convert(base)
        | Op::Move(base) => Some(base),
        _ => None,
    }
}

/// The slot or global that an instruction does nothing but write.
fn written_object(body: &Body, instruction: Value) -> Option<Value> {
    let address = match *body.op(instruction) {
        Op::Store { address, access, .. } if !access.is_volatile && !access.is_atomic => address,
        Op::Copy { to, is_volatile: false, .. } | Op::Clear { to, .. } => to,
        _ => return None,
    };
    Some(base_of(body, address)).filter(|&base| matches!(body.op(base), Op::SlotAddress(_) | Op::GlobalAddress(_)))
}

/// The globals whose address is used for anything but writing them.
pub fn observed_globals(body: &Body) -> Vec<GlobalId> {
    let operands = body.instructions().flat_map(|instruction| {
        let op = body.op(instruction);
        let is_first_harmless = derived_from(op).is_some() || written_object(body, instruction).is_some();
        op.operands().skip(is_first_harmless.into())
    });
    let used = operands.chain(body.blocks.values().flat_map(|block| block.terminator.uses()));
    let globals = used.filter_map(|value| match *body.op(base_of(body, value)) {
        Op::GlobalAddress(global) => Some(global),
        _ => None,
    });
    globals.collect()
}

pub fn remove(body: &mut Body, is_idle: &dyn Fn(FunctionId) -> bool, is_unobserved: &dyn Fn(GlobalId) -> bool) -> bool {
    // Each value, with what becomes needed when it does. A slot's address stands for the slot.
    let mut implied = SecondaryMap::<Value, Vec<Value>>::new();
    let mut unvisited: Vec<Value> = body.parameters().to_vec();
    for block in body.blocks.values() {
        for &instruction in &block.instructions {
            let op = body.op(instruction);
            match written_object(body, instruction).map(|base| (base, body.op(base))) {
                Some((slot, Op::SlotAddress(_))) => implied[slot].push(instruction),
                Some((_, &Op::GlobalAddress(global))) if is_unobserved(global) => {}
                _ if matches!(op, Op::Call(call) if matches!(*body.op(call.callee), Op::FunctionAddress(it) if is_idle(it))) =>
                    {}
                _ => unvisited.extend(op.has_effect().then_some(instruction)),
            }
        }
        unvisited.extend(block.terminator.operand());
        for edge in block.terminator.edges() {
            for (&parameter, &argument) in body.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                implied[parameter].push(argument);
            }
        }
    }

    let mut needed = EntitySet::new();
    while let Some(value) = unvisited.pop() {
        if needed.insert(value) {
            unvisited.extend(body.op(value).operands().chain(implied[value].iter().copied()));
        }
    }
    let mut has_changed = super::retain_parameters(body, |parameter| needed.contains(parameter));
    for block in body.blocks.values_mut() {
        let before = block.instructions.len();
        block.instructions.retain(|&instruction| needed.contains(instruction));
        has_changed |= block.instructions.len() < before;
    }
    has_changed
}
