//! Finding the allocation wrappers, which get an instance for each call so that their callers' blocks stay apart.
//!
//! An instance of its own is right for any function, so this choice decides precision and cost, never soundness.

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_facts::{FunctionId, FunctionRow, Lookup, Name, TypeId, TypeKind};

use super::template::{Callee, Template};
use crate::sets::components;

/// The most constraints that one call of a wrapper may add, with those of the wrappers that it calls.
const MOST_CONSTRAINTS: usize = 250;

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

        calls(caller.id, callee) <-- for caller in &candidates, for call in callees(caller.id), if let Callee::Direct(callee) = call;
        calls_type(caller.id, facts[ty].name.clone()) <--
            for caller in &candidates, for call in callees(caller.id), if let Callee::Indirect(_, Some(ty)) = call;

        // W1, `malloc` and its kin.
        allocates(row.function) <-- for row in &facts.library_functions, if row.behaviour.allocates();
        // W2, `xmalloc`, or a constructor.
        allocates(caller) <-- calls(caller, callee), allocates(callee);
        // W3, `heap->allocate(size)`.
        allocates(caller) <-- allocates(callee), calls_type(caller, facts[facts[*callee].ty].name.clone());
    };

    let mut is_wrapper = SecondaryMap::new();
    found.allocates.iter().for_each(|&(function,)| is_wrapper[function] = facts[function].is_defined);
    let mut costs = SecondaryMap::<FunctionId, usize>::new();
    let calls = found.calls.iter().map(|(caller, callee)| (caller.as_u32(), callee.as_u32()));
    for function in components(facts.functions.len(), calls).into_iter().flatten().map(FunctionId::from_u32) {
        let inner = callees(function).map(|callee| if let Callee::Direct(callee) = callee { costs[callee] } else { 0 });
        let cost = templates[function.index()].size() + inner.sum::<usize>();
        is_wrapper[function] &= cost <= MOST_CONSTRAINTS;
        costs[function] = if is_wrapper[function] { cost } else { 0 };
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
