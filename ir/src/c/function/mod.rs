//! One function, from SSA form to structured C.
//!
//! 1. [`simplify`] drops dead code, avoids [`warnings`] and finds compound assignments.
//! 2. [`logic`] turns small branches back into `&&`, `||` and `?:`.
//! 3. [`tree`] nests each value that is used once into its user, where the order of effects allows.
//! 4. [`locals`] gives each remaining value a C variable, and [`copies`] assigns the blocks' parameters.
//! 5. [`code`], [`expression`] and [`effect`] write each block's statements.
//! 6. [`structure`] arranges the blocks as `if`, `switch` and loops, and [`tidy`] gives the loops their tests.
//! 7. [`declarations`] finds each variable's scope, and [`statement`] writes it all.

mod code;
mod copies;
mod declarations;
mod effect;
mod expression;
mod liveness;
mod locals;
mod logic;
mod simplify;
mod statement;
mod structure;
mod tidy;
mod tree;
mod warnings;

use cranelift_entity::{EntityRef, EntitySet};
use expression::Writer;

use super::UNUSED;
use super::speller::Speller;
use super::typing::writable;
use crate::declarator::parameter_list;
use crate::{Address, Block, BlockData, Body, FunctionId, GlobalId, Linkage, Op, Qualifiers, Terminator};

/// Empty if the function has no body.
pub fn definition(speller: &Speller, id: FunctionId) -> String {
    let (scope, types) = (speller.scope, speller.types);
    let function = &scope.program.functions[id];
    let (Some(body), Some(signature)) = (&function.body, types.signature(function.symbol.ty)) else {
        return String::new();
    };
    let static_locals = &scope.static_locals[id];
    reserve_names(speller, body, static_locals);

    let mut trees = tree::Trees::new(scope.program, body.clone(), labelled_blocks(speller, body, static_locals));
    simplify::run(&mut trees);
    logic::run(&mut trees);
    trees.nest_all();
    let mut locals = locals::Locals::new(speller, &trees, signature);
    copies::run(&mut trees, &mut locals, speller);

    let writer = Writer::new(speller, &trees, &locals);
    let graph = structure::Graph::new(&trees.body);
    let statements =
        structure::arrange(&graph, &trees.labelled, code::blocks(&writer, &graph, types.unqualified(signature.result)));
    let statements = statement::write(&writer, &tidy::run(statements, &trees.labelled));

    let label = |block| writer.label(block);
    let definitions: Vec<String> = static_locals.iter().map(|&it| speller.global_definition(it, &label)).collect();
    let mut text = String::new();
    for (global, definition) in static_locals.iter().zip(definitions) {
        let mark = if speller.needs.borrow().globals.contains(global) { "" } else { UNUSED };
        text.extend(format!("{mark}{definition}").lines().flat_map(|line| ["    ", line, "\n"]));
    }
    let lax_types: String = speller.lax_types.borrow().iter().map(|it| format!("    {}\n", it.definition)).collect();

    let parameters = locals.parameters.iter().map(|&parameter| {
        let local = &locals.all[parameter];
        let restrict = Qualifiers { is_restrict: types.qualifiers(local.ty).is_restrict, ..Qualifiers::NONE };
        speller.need_complete(local.ty);
        speller.declare(types.qualified(writable(types, local.ty), restrict), &local.name)
    });
    let declarator = format!("{}({})", scope.function_names[id], parameter_list(signature, parameters.collect()));
    speller.need_complete(signature.result);
    let heading = speller.function_specifiers(id) + &speller.declare(signature.result, &declarator);
    // GCC warns of a `static` function that loops for ever where it should give a result.
    let ends = |block: &BlockData| matches!(block.terminator, Terminator::Return(_) | Terminator::Unreachable);
    let is_endless = function.symbol.linkage == Linkage::Internal && !trees.body.blocks.values().any(ends);
    let end = if is_endless && !types.is_void(signature.result) { "    __builtin_unreachable();\n" } else { "" };
    format!("{heading}\n{{\n{lax_types}{text}{statements}{end}}}\n")
}

/// Keeps the locals from hiding a symbol that the function refers to.
fn reserve_names(speller: &Speller, body: &Body, static_locals: &[GlobalId]) {
    let scope = speller.scope;
    let symbols = body.values.values().filter_map(|value| match value.op {
        Op::GlobalAddress(global) => Some(scope.objects.get(global)?.name.clone()),
        Op::FunctionAddress(function) => Some(scope.function_names[function].clone()),
        _ => None,
    });
    let taken = &mut speller.names.borrow_mut().taken;
    taken.extend(scope.unwinder.clone());
    taken.extend(symbols.chain(static_locals.iter().map(|&it| scope.objects[it].name.clone())));
}

/// The blocks that need a label whatever becomes of the control flow.
fn labelled_blocks(speller: &Speller, body: &Body, static_locals: &[GlobalId]) -> EntitySet<Block> {
    let mut labelled = EntitySet::new();
    for value in body.values.values() {
        if let Op::LabelAddress(block) = value.op {
            labelled.insert(block);
        }
    }
    for block in body.blocks.values() {
        match &block.terminator {
            Terminator::IndirectJump { edges, .. } => labelled.extend(edges.iter().map(|edge| edge.target)),
            Terminator::AssemblyJump { edges } => labelled.extend(edges.iter().skip(1).map(|edge| edge.target)),
            _ => {}
        }
    }
    let data = static_locals.iter().filter_map(|&it| speller.scope.program.globals[it].data.as_ref());
    for relocation in data.flat_map(|data| &data.relocations) {
        match relocation.target {
            Address::Label(_, block) => labelled.extend([block]),
            Address::LabelDifference(_, first, second) => labelled.extend([first, second]),
            Address::Global(_) | Address::Function(_) => {}
        }
    }
    labelled
}

fn set_of<Entity: EntityRef>(members: impl IntoIterator<Item = Entity>) -> EntitySet<Entity> {
    let mut set = EntitySet::new();
    set.extend(members);
    set
}
