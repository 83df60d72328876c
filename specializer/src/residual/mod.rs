//! The residual program: building its functions, and linking them with what they still need of the source.

mod builder;
mod labels;
mod link;
mod members;
mod path;
mod summary;
mod symbols;

use std::collections::{BTreeMap, BTreeSet};

pub use builder::{Builder, Mark};
use cranelift_entity::{EntityRef, EntitySet};
pub use labels::{label_number, number_labels_in_body, numbered, switch_on_label};
pub use link::link;
pub use path::{Path, byte_offset, index_constant};
use pefacts_ir::{
    Body, Data, Diagnostic, Function, FunctionId, Global, GlobalId, GlobalKind, Linkage, Name, Program, Span, TypeId,
};
use rustc_hash::FxHashMap;
pub use summary::{Assumption, Residual, find_use};
pub use symbols::{Symbol, reachable};

/// New functions and globals, numbered on from the source program's.
pub struct Additions {
    first_function: usize,
    first_global: usize,
    functions: Vec<Function>,
    globals: Vec<Global>,
    constants: FxHashMap<(TypeId, Data), GlobalId>,
}

impl Additions {
    pub fn new(program: &Program) -> Additions {
        let (first_function, first_global) = (program.functions.len(), program.globals.len());
        Additions {
            first_function,
            first_global,
            functions: Vec::new(),
            globals: Vec::new(),
            constants: FxHashMap::default(),
        }
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.index() - self.first_function]
    }

    pub fn global(&self, id: GlobalId) -> &Global {
        &self.globals[id.index() - self.first_global]
    }

    pub fn function_mut(&mut self, id: FunctionId) -> &mut Function {
        &mut self.functions[id.index() - self.first_function]
    }

    pub fn global_mut(&mut self, id: GlobalId) -> &mut Global {
        &mut self.globals[id.index() - self.first_global]
    }

    pub fn find_function(&self, name: &str) -> Option<FunctionId> {
        let is_named = |it: &Function| it.symbol.name == name && it.symbol.linkage == Linkage::External;
        self.functions.iter().position(is_named).map(|index| FunctionId::new(self.first_function + index))
    }

    pub fn add_function(&mut self, function: Function) -> FunctionId {
        self.functions.push(function);
        FunctionId::new(self.first_function + self.functions.len() - 1)
    }

    pub fn define(&mut self, id: FunctionId, body: Body) {
        self.function_mut(id).body = Some(body);
    }

    pub fn add_global(&mut self, name: Name, ty: TypeId, align: Option<u64>, data: Data) -> GlobalId {
        let symbol = pefacts_ir::Symbol { align, ..pefacts_ir::Symbol::new(name, ty, Linkage::Internal, Span::NONE) };
        self.globals.push(Global { symbol, kind: GlobalKind::Variable, data: Some(data), is_thread_local: false });
        GlobalId::new(self.first_global + self.globals.len() - 1)
    }

    /// Equal constants are one global.
    pub fn constant(&mut self, name: Name, ty: TypeId, data: Data) -> GlobalId {
        let key = (ty, data);
        let global =
            self.constants.get(&key).copied().unwrap_or_else(|| self.add_global(name, ty, None, key.1.clone()));
        *self.constants.entry(key).or_insert(global)
    }
}

/// What the evaluator made and found.
pub struct Evaluation {
    pub entry: FunctionId,
    pub additions: Additions,
    /// New initial data, for lifted objects and for the globals that the static expressions wrote.
    pub data: BTreeMap<GlobalId, Data>,
    /// The globals that keep their initial data for ever.
    pub unwritten: BTreeSet<GlobalId>,
    /// The globals whose address may leave the residual, or be compared with one from outside.
    pub identified: BTreeSet<GlobalId>,
    /// The globals that the static expressions changed on the way.
    pub changed: BTreeSet<GlobalId>,
    /// The writable globals that count as static on the user's word.
    pub promised: BTreeSet<GlobalId>,
    /// The functions whose labels have become numbers.
    pub evaluated: EntitySet<FunctionId>,
    /// Those of them with a `goto *` that stays in the residual.
    pub computed_gotos: BTreeSet<FunctionId>,
    pub assumptions: BTreeSet<Assumption>,
    pub notes: Vec<Diagnostic>,
    pub exploration: Vec<crate::ExploredContext>,
}
