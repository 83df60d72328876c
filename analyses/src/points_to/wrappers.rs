//! Finding the allocation wrappers, which get an instance for each call so that their callers' blocks stay apart.
//!
//! An instance of its own is right for any function, so this choice decides precision and cost, never soundness.

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_facts::{FunctionId, FunctionRow, Lookup, Name, TypeId, TypeKind};

use super::sorted;
use super::template::{Callee, Template};
use crate::components::components;

/// The most constraints that one call of a wrapper may add, with those of the wrappers that it calls.
const MOST_CONSTRAINTS: usize = 250;
/// The most constraints of a helper that a wrapper may pass its block through.
const MOST_HELPER_CONSTRAINTS: usize = 12;
/// All instances of wrappers may add this many constraints, and half as many as the program has.
const LEAST_BUDGET: usize = 20_000;

pub fn budget(templates: &[Arc<Template>]) -> usize {
    LEAST_BUDGET + templates.iter().map(|template| template.size()).sum::<usize>() / 2
}

pub fn find(lookup: &Lookup, templates: &[Arc<Template>]) -> SecondaryMap<FunctionId, bool> {
    let facts = lookup.facts;
    let candidates: Vec<&FunctionRow> =
        facts.functions.iter().filter(|function| hands_back_pointer(lookup, function)).collect();
    let callees = |function: FunctionId| templates[function.index()].calls.iter().map(|call| call.callee);
    let found = ascent::ascent_run! {
        /// `(caller, callee)`: a function that hands back a pointer calls this one.
        relation calls(FunctionId, FunctionId);
        /// `(caller, spelling)`: such a function calls through a pointer to a function of this type.
        relation calls_type(FunctionId, Name);
        /// The function may hand back a block that it has just allocated.
        relation allocates(FunctionId);
        relation wrapper(FunctionId);

        calls(caller.id, callee) <-- for caller in &candidates, for call in callees(caller.id), if let Callee::Direct(callee) = call;
        calls_type(caller.id, facts[ty].name.clone()) <--
            for caller in &candidates, for call in callees(caller.id), if let Callee::Indirect(_, Some(ty)) = call;

        // W1, `malloc` and its kin.
        allocates(row.function) <-- for row in &facts.library_functions, if row.behaviour.allocates();
        // W2, `xmalloc`, or a constructor.
        allocates(caller) <-- calls(caller, callee), allocates(callee);
        // W3, `heap->allocate(size)`.
        allocates(caller) <-- allocates(callee), calls_type(caller, facts[facts[*callee].ty].name.clone());

        wrapper(function) <-- allocates(function), if facts[*function].is_defined;
        // W4, `check(malloc(size))`.
        wrapper(helper) <--
            allocates(caller), calls(caller, helper),
            if facts[*helper].is_defined && hands_back_pointer(lookup, &facts[*helper]),
            if templates[helper.index()].size() <= MOST_HELPER_CONSTRAINTS;
    };

    let mut is_wrapper = SecondaryMap::new();
    found.wrapper.iter().for_each(|&(function,)| is_wrapper[function] = true);
    let mut costs = SecondaryMap::<FunctionId, usize>::new();
    let calls = sorted(found.calls.iter().map(|(caller, callee)| (caller.as_u32(), callee.as_u32())).collect());
    for function in components(facts.functions.len(), calls).into_iter().flatten().map(FunctionId::from_u32) {
        let inner = callees(function).map(|callee| if let Callee::Direct(callee) = callee { costs[callee] } else { 0 });
        let cost = templates[function.index()].size() + inner.sum::<usize>();
        is_wrapper[function] &= cost <= MOST_CONSTRAINTS;
        costs[function] = if is_wrapper[function] { cost } else { 0 };
    }

    // The budget goes to the cheapest first.
    let mut call_counts = SecondaryMap::<FunctionId, usize>::new();
    facts.call_sites.iter().filter_map(|call| call.callee).for_each(|callee| call_counts[callee] += 1);
    let mut left = budget(templates);
    for (cost, function) in sorted(found.wrapper.iter().map(|&(function,)| (costs[function], function)).collect()) {
        let rest = left.checked_sub(cost * call_counts[function].saturating_sub(1));
        is_wrapper[function] &= rest.is_some();
        left = rest.unwrap_or(left);
    }
    is_wrapper
}

/// Whether it returns a pointer or a record, or has a parameter through which it could store a pointer.
fn hands_back_pointer(lookup: &Lookup, function: &FunctionRow) -> bool {
    let facts = lookup.facts;
    let pointee = |ty: TypeId| facts[ty].inner.filter(|_| facts[ty].kind == TypeKind::Pointer);
    let result = facts[function.ty].inner;
    result.is_some_and(|result| pointee(result).is_some() || facts[result].kind.is_record())
        || lookup
            .type_parameters
            .of(function.ty)
            .iter()
            .any(|parameter| pointee(parameter.ty).and_then(pointee).is_some())
}
