//! Lifted structs of which the residual uses only single members. Each member becomes a global of its own, so that
//! the rest of the struct goes, and all that it points to.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_ir::{Body, Data, Global, GlobalId, Op, Program, Relocation, Symbol, TypeKind, Types, Value};

use super::link::Parts;
use super::symbols::in_data;

/// Returns whether it split any.
pub fn split_lifted_structs(source: &Program, parts: &mut Parts) -> bool {
    let types = &*source.types;
    let is_struct = |ty| matches!(*types.kind(ty), TypeKind::Record(record) if !types.record(record).is_union);
    let lifted =
        parts.globals.iter().filter(|&(&id, global)| !source.globals.is_valid(id) && is_struct(global.symbol.ty));
    let mut splittable: BTreeSet<GlobalId> = lifted.map(|(&id, _)| id).collect();
    let pointed_to = parts.globals.values().flat_map(|global| &global.data).flat_map(in_data);
    pointed_to.filter_map(super::Symbol::global).for_each(|global| _ = splittable.remove(&global));
    if splittable.is_empty() {
        return false;
    }
    for body in parts.functions.values().filter_map(|function| function.body.as_ref()) {
        used_whole(body, types, &parts.globals).iter().for_each(|global| _ = splittable.remove(global));
    }

    let mut members: BTreeMap<(GlobalId, u32), GlobalId> = BTreeMap::new();
    for body in parts.functions.values_mut().filter_map(|function| function.body.as_mut()) {
        for instruction in body.instructions().collect::<Vec<_>>() {
            let Op::Member { base, field, .. } = *body.op(instruction) else { continue };
            let Op::GlobalAddress(whole) = *body.op(base) else { continue };
            if splittable.contains(&whole) {
                let member = *members.entry((whole, field)).or_insert_with(|| {
                    let id = GlobalId::new(parts.globals.keys().last().map_or(0, |last| last.index() + 1));
                    parts.globals.insert(id, member_of(&parts.globals[&whole], field, types));
                    id
                });
                let data = &mut body.values[instruction];
                (data.op, data.variable) = (Op::GlobalAddress(member), None);
            }
        }
        for block in body.blocks.values_mut() {
            block.instructions.retain(|&instruction| !body.values[instruction].op.is_floating());
        }
    }
    !members.is_empty()
}

/// The globals whose address is used for more than reading and writing within one member.
fn used_whole(body: &Body, types: &Types, globals: &BTreeMap<GlobalId, Global>) -> BTreeSet<GlobalId> {
    // The clean-up has left the instructions in an order in which definitions come first.
    let mut within = SecondaryMap::<Value, Option<GlobalId>>::new();
    let mut whole = BTreeSet::new();
    let global = |value| match *body.op(value) {
        Op::GlobalAddress(global) => Some(global),
        _ => None,
    };
    for instruction in body.instructions() {
        let op = body.op(instruction);
        let addresses = match *op {
            Op::Member { base, record, .. } if let Some(id) = global(base) => {
                within[instruction] = Some(id);
                whole.extend((types.canonical(globals[&id].symbol.ty) != types.canonical(record)).then_some(id));
                continue;
            }
            // Bytes may run on into the next member.
            Op::Offset { element, .. } if types.size(element) == Some(1) => 0,
            Op::Member { base, .. } | Op::Element { base, .. } | Op::Offset { base, .. } => {
                within[instruction] = within[base];
                1
            }
            Op::Load { .. } | Op::Store { .. } | Op::Clear { .. } => 1,
            Op::Copy { .. } => 2,
            _ => 0,
        };
        whole.extend(op.operands().filter_map(global).chain(op.operands().skip(addresses).filter_map(|it| within[it])));
    }
    let passed_on = body.blocks.values().flat_map(|block| block.terminator.uses());
    whole.extend(passed_on.filter_map(|value| global(value).or(within[value])));
    whole
}

fn member_of(whole: &Global, field: u32, types: &Types) -> Global {
    let field = &types.fields(whole.symbol.ty)[field as usize];
    let range = field.offset()..field.offset() + types.size(field.ty).unwrap_or(0);
    let data = whole.data.as_ref().map(|data| {
        let bytes = data.bytes.iter().take(range.end as usize).skip(range.start as usize).copied().collect();
        let relocations = data.relocations.iter().filter(|relocation| range.contains(&relocation.offset));
        Data {
            bytes,
            relocations: relocations.map(|it| Relocation { offset: it.offset - range.start, ..*it }).collect(),
        }
    });
    let name = format!("{}_{}", whole.symbol.name, field.name.as_deref().unwrap_or("member"));
    let ty = types.qualified(field.ty, types.qualifiers(whole.symbol.ty));
    Global { symbol: Symbol { name: name.into(), ty, ..whole.symbol.clone() }, data, ..*whole }
}
