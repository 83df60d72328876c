//! Static addresses that come back as unknown pointers.
//!
//! Points-to does not tell what a static member reaches, or an escaped static global, from the dynamic memory around it.
//! Only `pointers` does, and that loses an address which is stored, returned, or merged with another.

use pefacts_facts::libc::Action;
use pefacts_facts::*;

use super::is_test;
use crate::binding_times::Holder;
use crate::binding_times::contexts::{Contexts, functions_called};
use crate::binding_times::pointers::Base;
use crate::binding_times::program::Program;

/// What a write through an unknown pointer may change, although it is static.
#[derive(Default)]
pub(super) struct Strays {
    pub has_member_data: bool,
    pub globals: Vec<ObjectId>,
}

pub(super) fn strays(program: &Program, contexts: &Contexts) -> Strays {
    let Program { facts, lookup, request, .. } = *program;
    let mut strays = Strays::default();
    if request.root.static_globals.is_empty() && request.static_members.is_empty() {
        return strays;
    }
    let is_static = |global: GlobalId| {
        request.root.static_globals.contains(&global)
            || request.static_members.iter().any(|it| it.holder == Holder::Global(global) && it.pointers.is_empty())
    };
    for (context, data) in contexts.all.iter() {
        let base = |value: ValueId| data.pointers[value].base;
        let mut lose = |value: ValueId| match base(value) {
            Base::Object(object) if program.points_to[object].global.is_some_and(is_static) => {
                strays.globals.push(object)
            }
            Base::StaticData(_) if !program.summary_of(value).is_some_and(|it| it.has_static_data()) => {
                strays.has_member_data = true
            }
            _ => {}
        };
        for user in facts.values_of(data.function) {
            for (position, operand) in lookup.operands_of(user).enumerate() {
                let is_record = |ty: TypeId| facts[ty].kind.is_record();
                // A copy of a struct takes its pointers along.
                let has_pointers =
                    matches!(base(operand), Base::StaticData(_)) && facts.type_of(operand).inner.is_some_and(is_record);
                let is_followed = match facts[user].op {
                    Op::Load => !has_pointers,
                    Op::Copy => position == 0 || !has_pointers,
                    Op::Store | Op::Clear => position == 0,
                    Op::Call => position == 0 || is_passed_on(program, contexts, (context, user), position),
                    op => is_test(op) || op == Op::Difference || base(user) == base(operand),
                };
                if !is_followed {
                    lose(operand);
                }
            }
        }
        for block in facts.blocks_of(data.function) {
            let merged = lookup.edge_arguments.of(block).iter().filter(|row| base(row.parameter) != base(row.argument));
            let returned = facts[block].operand.filter(|_| facts[block].terminator == Terminator::Return);
            merged.map(|row| row.argument).chain(returned).for_each(&mut lose);
        }
    }
    strays.globals.sort_unstable();
    strays.globals.dedup();
    strays
}

/// Whether each callee knows the operand at this position for what it is, or else does not keep it.
fn is_passed_on(
    program: &Program,
    contexts: &Contexts,
    (context, call): (ContextId, ValueId),
    position: usize,
) -> bool {
    let (lookup, pointers) = (program.lookup, &contexts[context].pointers);
    let base = pointers[lookup.operand(call, position)].base;
    let is_known = |callee: ContextId| {
        let parameter = lookup.parameters(contexts[callee].function).get(position - 1);
        parameter.is_some_and(|&parameter| contexts[callee].pointers[parameter].base == base)
    };
    let is_dropped = |function: FunctionId| {
        let keeps = |it: &libc::Behaviour| {
            let mut clauses = it.clauses().iter().filter(|it| !matches!(it.action, Action::Reads | Action::Writes));
            clauses.any(|clause| clause.terms.iter().any(|term| term.is_argument(position - 1)))
        };
        program.facts[function].is_defined || lookup.behaviour(function).is_some_and(|behaviour| !keeps(behaviour))
    };
    contexts.callees(context, call).all(is_known)
        && functions_called(program, pointers, call).into_iter().all(is_dropped)
}
