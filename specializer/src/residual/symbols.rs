//! Which functions and globals refer to which.

use std::collections::BTreeSet;

use pefacts_ir::{Address, Body, Data, FunctionId, GlobalId, Op, Program};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Symbol {
    Function(FunctionId),
    Global(GlobalId),
}

impl Symbol {
    pub fn global(self) -> Option<GlobalId> {
        match self {
            Symbol::Global(global) => Some(global),
            Symbol::Function(_) => None,
        }
    }

    /// What its definition in `program` refers to.
    pub fn references(self, program: &Program) -> Vec<Symbol> {
        match self {
            Symbol::Function(function) => program.functions[function].body.as_ref().map_or(Vec::new(), in_body),
            Symbol::Global(global) => program.globals[global].data.as_ref().map_or(Vec::new(), in_data),
        }
    }
}

pub fn in_body(body: &Body) -> Vec<Symbol> {
    let operands = body.instructions().flat_map(|instruction| body.op(instruction).operands());
    let used = operands.chain(body.blocks.values().flat_map(|block| block.terminator.uses()));
    let symbols = used.filter_map(|value| match *body.op(value) {
        Op::FunctionAddress(function) => Some(Symbol::Function(function)),
        Op::GlobalAddress(global) => Some(Symbol::Global(global)),
        _ => None,
    });
    symbols.collect()
}

pub fn in_data(data: &Data) -> Vec<Symbol> {
    let symbols = data.relocations.iter().map(|relocation| match relocation.target {
        Address::Global(global) => Symbol::Global(global),
        Address::Function(function) | Address::Label(function, _) | Address::LabelDifference(function, ..) => {
            Symbol::Function(function)
        }
    });
    symbols.collect()
}

pub fn reachable(
    roots: impl IntoIterator<Item = Symbol>,
    mut references: impl FnMut(Symbol) -> Vec<Symbol>,
) -> BTreeSet<Symbol> {
    let mut unvisited: Vec<Symbol> = roots.into_iter().collect();
    let mut found = BTreeSet::new();
    while let Some(symbol) = unvisited.pop() {
        if found.insert(symbol) {
            unvisited.extend(references(symbol));
        }
    }
    found
}
