//! Local changes that make a body print as it would be written.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::logic::{decided, empty_unreached_blocks};
use super::tree::{Effect, Form, Trees, Update};
use super::warnings::Evident;
use crate::c::typing::common;
use crate::flow::reverse_postorder;
use crate::fold::{self, Rules};
use crate::{BinaryOp, Block, Body, CompareOp, Op, Terminator, TypeId, UnaryOp, Value};

/// The most steps in an address that is written out at each use.
const LONGEST_REPEATED_ADDRESS: u8 = 5;
/// The most instructions from the load to the store of `x++`.
const LONGEST_STEP: usize = 4;

pub fn run(trees: &mut Trees) {
    let (mut evident, arguments) = (Evident::default(), arguments(&trees.body));
    for block in reverse_postorder(&trees.body) {
        trees.body.blocks[block].parameters.iter().for_each(|&it| evident.join(trees, it, &arguments[it]));
        for instruction in trees.body.blocks[block].instructions.clone() {
            fold_constant(trees, instruction);
            evident.visit(trees, instruction);
        }
    }
    fold_branches(trees);
    evident.set_apart(trees);
    remove_dead_code(trees);
    let mut instructions = Vec::new();
    for block in reverse_postorder(&trees.body) {
        find_updates(trees, block);
        instructions.extend(&trees.body.blocks[block].instructions);
    }
    repeat_addresses(trees, &instructions);
}

/// What the edges pass to each parameter of a block.
fn arguments(body: &Body) -> SecondaryMap<Value, Vec<Value>> {
    let mut arguments = SecondaryMap::<Value, Vec<Value>>::new();
    for edge in body.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&parameter, &argument) in body.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
            arguments[parameter].push(argument);
        }
    }
    arguments
}

/// Folds what C writes as one constant, such as `-1` or `(char)65`, and turns `x + -1` into `x - 1`.
fn fold_constant(trees: &mut Trees, value: Value) -> Option<()> {
    let (types, ty) = (trees.types, trees.body.ty(value));
    let constant = |it: Value| if let Op::Constant(bits) = *trees.body.op(it) { Some(bits) } else { None };
    let (scalar, rules) = (types.scalar(ty)?, Rules::RunTime { signed_overflow_wraps: false });
    let bits = match *trees.body.op(value) {
        Op::Move(operand) => constant(operand)?,
        Op::Convert(operand) => {
            fold::convert(types.scalar(trees.body.ty(operand))?, scalar, constant(operand)?, rules)?
        }
        Op::Unary(UnaryOp::Negate, operand) => fold::unary(UnaryOp::Negate, scalar, constant(operand)?, rules)?,
        Op::Unary(UnaryOp::Not, operand) if types.is_integer(trees.body.ty(operand)) => {
            (constant(operand)? == 0).into()
        }
        // `(size_t)x == x` would be written `x == x`, of which compilers warn.
        Op::Compare(op, left, right) if is_same_integer(trees, left, right) => {
            matches!(op, CompareOp::Equal | CompareOp::LessOrEqual | CompareOp::GreaterOrEqual).into()
        }
        Op::Binary(BinaryOp::Add, left, right) if !scalar.is_float() => {
            let negated = scalar.truncate(constant(right)?.wrapping_neg());
            if (1..1 << 16).contains(&negated) && scalar.bits() >= 32 {
                let right = trees.add(Op::Constant(negated), ty);
                trees.body.values[value].op = Op::Binary(BinaryOp::Subtract, left, right);
            }
            return None;
        }
        _ => return None,
    };
    trees.make_constant(value, bits);
    Some(())
}

/// Whether two operands of one type are the same bits, and not those of a float, which may differ from itself.
fn is_same_integer(trees: &Trees, left: Value, right: Value) -> bool {
    let width = |it| trees.types.scalar(trees.body.ty(it)).filter(|it| !it.is_float()).map(|it| it.bits());
    let origin = |value| {
        let copied = |&it: &Value| match *trees.body.op(it) {
            Op::Convert(from) | Op::Move(from) if trees.is_anonymous(it) && width(from) == width(it) => Some(from),
            _ => None,
        };
        std::iter::successors(Some(value), copied).last()
    };
    width(left).is_some_and(|bits| bits >= 32) && origin(left) == origin(right)
}

/// Drops the side that a constant condition does not take, unless a label that is needed may lie there.
fn fold_branches(trees: &mut Trees) {
    if !trees.labelled.is_empty() {
        return;
    }
    let body = &mut trees.body;
    for block in body.blocks.keys() {
        if let Terminator::Branch { condition, ref edges, .. } = body.blocks[block].terminator
            && let Some(jump) = decided(body, trees.types, condition, edges)
        {
            body.blocks[block].terminator = jump;
        }
    }
    empty_unreached_blocks(body);
}

/// Also counts the uses of what is left.
fn remove_dead_code(trees: &mut Trees) {
    let (body, uses) = (&mut trees.body, &mut trees.uses);
    uses.clear();
    let arguments = arguments(body);
    let mut pending = Vec::new();
    for block in body.blocks.values() {
        let effects = block.instructions.iter().map(|&it| body.op(it)).filter(|op| op.has_effect());
        pending.extend(effects.flat_map(Op::operands).chain(block.terminator.operand()));
    }
    while let Some(value) = pending.pop() {
        uses[value] += 1;
        if uses[value] == 1 && !body.op(value).has_effect() {
            pending.extend(body.op(value).operands().chain(arguments[value].iter().copied()));
        }
    }
    for block in body.blocks.keys() {
        let mut terminator = std::mem::take(&mut body.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let mut parameters = body.blocks[edge.target].parameters.iter();
            edge.arguments.retain(|_| parameters.next().is_some_and(|&it| uses[it] > 0));
        }
        body.blocks[block].terminator = terminator;
    }
    for (block, data) in body.blocks.iter_mut() {
        data.parameters.retain(|&it| uses[it] > 0 || block == Block::ENTRY);
        data.instructions
            .retain(|&it| !body.values[it].op.is_floating() && (uses[it] > 0 || body.values[it].op.has_effect()));
    }
}

/// Turns a load, an operation and a store to the same address into a compound assignment.
fn find_updates(trees: &mut Trees, block: Block) {
    let mut instructions: Vec<Option<Value>> =
        trees.body.blocks[block].instructions.iter().copied().map(Some).collect();
    // Only of the instructions since the last write.
    let mut positions = FxHashMap::default();
    for position in 0..instructions.len() {
        let Some(instruction) = instructions[position] else { continue };
        if let Some((update, result, parts)) = update(trees, instruction, &instructions[..position], &positions) {
            parts.iter().for_each(|part| instructions[positions[part]] = None);
            instructions[position] = Some(result);
            trees.forms[result] = Some(Form::Update(update));
            trees.uses[update.address] = trees.uses[update.address].saturating_sub(1);
            trees.uses[result] = trees.uses[result].saturating_sub(1);
            positions = FxHashMap::default();
        } else if trees.effect(instruction) == Effect::Writes {
            positions = FxHashMap::default();
        }
        positions.insert(instruction, position);
    }
    trees.body.blocks[block].instructions = instructions.into_iter().flatten().collect();
}

/// The update that ends with `store`, the value that is to stand for it, and the instructions that it replaces.
fn update(
    trees: &Trees,
    store: Value,
    before: &[Option<Value>],
    positions: &FxHashMap<Value, usize>,
) -> Option<(Update, Value, Vec<Value>)> {
    let (body, types) = (&trees.body, trees.types);
    let Op::Store { address, value: new, access } = *body.op(store) else { return None };
    let unconverted = |it: Value| if let Op::Convert(inner) = *body.op(it) { inner } else { it };
    let (operation, ty) = (unconverted(new), body.ty(new));
    let (Op::Binary(_, left, operand) | Op::Offset { base: left, index: operand, .. }) = *body.op(operation) else {
        return None;
    };
    let old = unconverted(left);
    let loads_it = matches!(*body.op(old), Op::Load { address: from, access: how } if trees.is_same(from, address) && how == access);
    let mut parts = vec![old, left, operation, new];
    parts.dedup();
    let width = access.bit_field.and_then(|it| types.fields(it.record)[it.field as usize].bit_width);
    let is_sound = loads_it
        && !access.is_atomic
        && types.canonical(body.ty(old)) == types.canonical(ty)
        && parts.iter().all(|it| positions.contains_key(it) && trees.forms[*it].is_none())
        && width.is_none_or(|width| {
            width < 32 && types.canonical(body.ty(operation)) == TypeId::INT || types.size(ty) == Some(4) && width == 32
        })
        && is_compound(trees, ty, operation);
    if !is_sound {
        return None;
    }

    let mut update = Update { address, access, ty, operation, operand, is_postfix: false };
    let used: Vec<Value> = parts.iter().copied().filter(|&it| trees.uses[it] > 1).collect();
    let [result] = used[..] else { return used.is_empty().then_some((update, store, parts)) };
    update.is_postfix = result == old;
    let between = &before[positions[&result] + 1..];
    let can_yield = (result == new || result == old && trees.unit_step(operation).is_some())
        && result != operand
        && between.len() < LONGEST_STEP
        && between.iter().flatten().all(|it| parts.contains(it))
        && !access.is_volatile
        && width.is_none()
        && types.canonical(ty) != TypeId::BOOL;
    can_yield.then_some((update, result, parts))
}

/// Whether `x op= y` on an `x` of type `ty` computes in the type that the operation has.
pub fn is_compound(trees: &Trees, ty: TypeId, operation: Value) -> bool {
    let (types, own) = (trees.types, trees.types.canonical(trees.body.ty(operation)));
    match *trees.body.op(operation) {
        Op::Binary(BinaryOp::ShiftLeft | BinaryOp::ShiftRight, ..) => types.promoted(ty) == own,
        Op::Binary(..) => common(types, ty, own) == Some(own),
        Op::Offset { element, .. } => types.pointee(ty).is_some_and(|it| {
            types.size(it) == types.size(element) && !types.is_void(it) && types.signature(it).is_none()
        }),
        _ => false,
    }
}

/// An address such as `&p->f` that has several uses reads better at each of them than in a variable.
fn repeat_addresses(trees: &mut Trees, instructions: &[Value]) {
    let edges = trees.body.blocks.values().flat_map(|block| block.terminator.edges());
    let arguments = super::set_of(edges.flat_map(|edge| edge.arguments.iter().copied()));
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    let mut is_far = EntitySet::new();
    let mut lengths = SecondaryMap::<Value, u8>::new();
    for (block, data) in trees.body.blocks.iter() {
        data.instructions.iter().for_each(|&it| homes[it] = Some(block));
    }
    for &value in instructions {
        let operands = trees.operands(value);
        let is_step = match *trees.body.op(value) {
            Op::Member { .. } | Op::Element { .. } | Op::Offset { .. } => true,
            Op::Move(_) => !trees.apart.contains(value),
            Op::Convert(from) => {
                [from, value].iter().all(|&it| trees.types.scalar(trees.body.ty(it)).is_some_and(|it| !it.is_float()))
            }
            _ => false,
        };
        if is_step && trees.forms[value].is_none() && trees.is_anonymous(value) && !arguments.contains(value) {
            let length = 1 + operands.iter().map(|&it| lengths[it]).max().unwrap_or(0);
            lengths[value] = if length <= LONGEST_REPEATED_ADDRESS { length } else { 0 };
        }
        // An address that needs no other instruction can also follow its one use into another block.
        let is_free = |it: Value| trees.operands(it).iter().all(|&it| !trees.is_anonymous(it) || trees.is_inline(it));
        is_far.extend(operands.into_iter().filter(|&it| lengths[it] > 0 && homes[it] != homes[value] && is_free(it)));
    }
    for &value in instructions.iter().rev() {
        if lengths[value] > 0 && (trees.uses[value] > 1 || is_far.contains(value)) {
            trees.nested.insert(value);
            trees.operands(value).into_iter().for_each(|operand| trees.uses[operand] += 1);
        }
    }
    for block in trees.body.blocks.values_mut() {
        block.instructions.retain(|&it| !trees.nested.contains(it));
    }
}
