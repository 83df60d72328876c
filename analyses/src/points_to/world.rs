//! What lies outside the program, and what it can reach.
//!
//! The world's address stands for that of every object that has escaped, which keeps those out of the sets.

use pefacts_facts::libc::Action;
use pefacts_facts::{Facts, FileId, FunctionId, GlobalId, GlobalKind, Linkage, Place, Step};

use super::Root;
use super::calls::Activation;
use super::graph::{Graph, Node};
use super::memory::Mode;
use super::solver::{InstanceId, Phase, Solver, Watch};
use super::targets::{Path, Steps};
use super::template::{Referent, is_aggregate, is_fixed_address};
use crate::sets::Object;

/// Where the C library keeps addresses for whoever asks, which may be unknown code.
const DEPOSITS: [&str; 6] = ["files", "keys", "signals", "threads", "token", "tree"];

pub struct World {
    /// The phase of the code that it calls.
    pub phase: Phase,
    /// Whether it has code that may name the program's external symbols.
    pub is_open: bool,
    /// Whether the program calls unknown code.
    pub is_called: bool,
    has_retained_globals: bool,
    /// Those of [`DEPOSITS`] that it does not share yet.
    private_deposits: Vec<&'static str>,
    escapes: Watch,
    /// Points to the objects that it may write.
    writable: Node,
    /// The defined functions that it may call.
    pub callees: Vec<FunctionId>,
}

impl World {
    pub fn new(facts: &Facts, root: Option<&Root>, graph: &mut Graph) -> World {
        // E1: what an escaped object holds escapes too. E2: it may come to hold anything that has escaped.
        let (writable, anywhere) =
            (graph.new_nodes(1), graph.sets.get_mut().paths.intern(Steps::from_slice(&[Step::Anywhere])));
        graph.access(Mode::Read, Node::ESCAPED, anywhere, 1, Node::ESCAPED);
        graph.access(Mode::Write, writable, Path::EMPTY, 1, Node::WORLD);
        let is_whole_run = root.is_none_or(|root| Some(root.entry) == main(facts));
        World {
            phase: if is_whole_run { Phase::Inside } else { Phase::Outside },
            is_open: is_open(facts),
            is_called: false,
            has_retained_globals: facts.globals.iter().any(|global| global.is_retained),
            private_deposits: DEPOSITS.to_vec(),
            escapes: Watch::new(Node::ESCAPED),
            writable,
            callees: Vec::new(),
        }
    }
}

fn main(facts: &Facts) -> Option<FunctionId> {
    let is_main = |name: &str, linkage| name == "main" && linkage != Linkage::Internal;
    facts.functions.iter().find(|row| row.is_defined && is_main(&row.name, row.linkage)).map(|row| row.id)
}

/// A program is closed if it has `main` and all else that it uses comes from system headers, whose libraries cannot
/// know its names.
fn is_open(facts: &Facts) -> bool {
    let is_system = |file: FileId, line| line > 0 && facts[file].is_system_header;
    let is_described = |function| facts.library_functions.binary_search_by_key(&function, |row| row.function).is_ok();
    let mut undefined =
        facts.functions.iter().filter(|row| !row.is_defined && !row.is_builtin && !is_described(row.id));
    main(facts).is_none()
        || undefined.any(|row| !is_system(row.file, row.line))
        || facts.globals.iter().any(|row| !row.is_defined && !is_system(row.file, row.line))
        || facts.library_functions.iter().any(|row| row.behaviour.has(Action::Exports))
}

impl Solver<'_> {
    /// Adds the initial data, every function but the wrappers, and what the world can name.
    pub fn start_program(&mut self, root: Option<&Root>) {
        let (facts, phase) = (self.lookup.facts, self.world.phase);

        let is_open = self.world.is_open;
        let is_named = |linkage, is_retained| is_retained || is_open && linkage != Linkage::Internal;
        for global in facts.globals.iter().filter(|global| global.kind != GlobalKind::StringLiteral) {
            let object = self.catalog.shared(&mut self.graph, &Referent::Global(global.id));
            self.initialize(object, global.id);
            if !global.is_defined || is_named(global.linkage, global.is_retained) {
                self.graph.address(Node::ESCAPED, object, Place::ANYWHERE);
            }
            if !global.is_defined || global.linkage == Linkage::Weak && is_open {
                let world = self.graph.sets.get_mut().single(Object::WORLD, Place::ANYWHERE);
                self.graph.initialize(object, Place::ANYWHERE, 1, world);
            }
        }
        let main = main(facts);
        for function in facts.functions.iter().filter(|function| function.is_defined) {
            let object = self.catalog.shared(&mut self.graph, &Referent::Function(function.id));
            let is_main = Some(function.id) == main;
            let is_entry = root.is_some_and(|root| root.entry == function.id);
            if is_main && !is_entry || function.is_constructor || function.is_destructor {
                self.call_from_world(function.id);
            } else if !self.is_wrapper[function.id] {
                self.shared_instance(Activation { function: function.id, phase });
            }
            if !is_main && is_named(function.linkage, function.is_retained) {
                self.graph.address(Node::ESCAPED, object, Place::ANYWHERE);
            }
        }
    }

    pub fn initialize(&mut self, object: Object, global: GlobalId) {
        let facts = self.lookup.facts;
        for row in self.lookup.initial_addresses.of(global) {
            let referent = match (row.target_global.map(|target| &facts[target]), row.target_function) {
                (Some(target), _) if target.kind == GlobalKind::StringLiteral => Referent::Strings,
                (Some(target), _) => Referent::Global(target.id),
                (_, Some(function)) => Referent::Function(function),
                _ if row.target_label.is_some() => Referent::Strings,
                _ if is_fixed_address(row.addend) => Referent::World,
                _ => continue,
            };
            let step = u32::try_from(row.addend).map_or(Step::Anywhere, Step::Member);
            // What is not defined has escaped, so the world's address stands for its own too.
            let referent = if self.may_name_section(&referent) { Referent::World } else { referent };
            let target = self.catalog.shared(&mut self.graph, &referent);
            let targets = self.graph.sets.get_mut().single(target, referent.start().after(step));
            let place = u32::try_from(row.offset).map_or(Place::ANYWHERE, Place::at);
            self.graph.initialize(object, place, facts.pointer_size(), targets);
        }
    }

    /// `extern struct command __start_commands[]` is the linker's name for globals that were put in a section.
    pub fn may_name_section(&self, referent: &Referent) -> bool {
        let (facts, &Referent::Global(global)) = (self.lookup.facts, referent) else { return false };
        self.world.has_retained_globals && !facts[global].is_defined && !facts[facts[global].file].is_system_header
    }

    /// E4: unknown code may read what `write` sent, join a thread that `pthread_create` started, and the reverse.
    pub fn share_library_state(&mut self) {
        for name in std::mem::take(&mut self.world.private_deposits) {
            let is_shared = self.world.is_called || self.world.is_open && name != "files";
            let Some(object) = self.catalog.find(&Referent::Library(name.into())).filter(|_| is_shared) else {
                self.world.private_deposits.push(name);
                continue;
            };
            let deposit = self.graph.new_nodes(1);
            self.graph.address(deposit, object, Place::ANYWHERE);
            self.graph.access(Mode::Read, deposit, Path::EMPTY, 1, Node::ESCAPED);
            self.graph.access(Mode::Write, deposit, Path::EMPTY, 1, Node::WORLD);
        }
    }

    pub fn follow_escapes(&mut self) {
        let escaped = self.world.escapes.new_objects(&self.graph);
        let mut writable = self.members(escaped);
        for &object in &writable {
            // E3: the world may call a function that has escaped.
            match self.catalog.origins[object].referent {
                Referent::Function(function) if self.lookup.facts[function].is_defined => {
                    self.call_from_world(function);
                    self.world.callees.push(function);
                }
                _ => {}
            }
        }
        writable.retain(|&object| !self.static_data.is_static(object));
        let writable = self.graph.sets.get_mut().objects.of(writable);
        self.add_anywhere(self.world.writable, writable);
    }

    fn call_from_world(&mut self, function: FunctionId) {
        let id = self.shared_instance(Activation { function, phase: self.world.phase });
        self.expose(id);
    }

    /// The instance takes its arguments from the world, and gives it its result.
    pub fn expose(&mut self, id: InstanceId) {
        let instance = &self.instances[id];
        for &parameter in instance.template.parameters.iter().chain(&instance.template.further_parameters) {
            self.graph.copy(instance.node(parameter), Node::WORLD);
        }
        self.return_to_world(id);
    }

    pub fn return_to_world(&mut self, instance: InstanceId) {
        let (facts, instance) = (self.lookup.facts, &self.instances[instance]);
        let result = instance.node(instance.template.result);
        match facts[facts[instance.context.activation.function].ty].inner.map(|ty| &facts[ty]) {
            Some(record) if is_aggregate(record.kind) => {
                self.graph.access(Mode::Read, result, Path::EMPTY, u32::MAX, Node::ESCAPED)
            }
            _ => self.graph.copy(Node::ESCAPED, result),
        }
    }
}
