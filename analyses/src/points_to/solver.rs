//! Putting instances of templates into the graph, and alternating between its rounds and what they reveal.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use pefacts_facts::{FunctionId, Lookup, Place, ValueId};
use rustc_hash::FxHashMap;

use super::calls::{Activation, Calls};
use super::catalog::{Catalog, Origin};
use super::disguises::Disguises;
use super::graph::{Graph, Node};
use super::signatures::Signatures;
use super::static_data::{StaticData, WatchedAccess};
use super::targets::{Path, TargetSet};
use super::template::{Constraint, Local, Referent, Template};
use super::world::World;
use super::{Root, wrappers};
use crate::sets::{Object, ObjectSet, Sets, handle};

/// With an entry other than `main` the program is in the graph twice, and the two copies share the globals.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// Within a call of the entry. This is all there is if there is no entry.
    Inside,
    /// Before and between those calls, and whatever unknown code calls.
    Outside,
}

handle!(InstanceId);

/// Why an instance exists.
#[derive(Clone, Copy)]
pub struct Context {
    /// For a library call, that of the caller.
    pub activation: Activation,
    /// The instance whose call this one was made for. None if all calls share it.
    pub caller: Option<InstanceId>,
    pub wrapper_call: Option<ValueId>,
}

pub struct Instance {
    pub template: Arc<Template>,
    pub context: Context,
    first_node: Node,
    paths: Vec<Path>,
}

impl Instance {
    pub fn node(&self, local: Local) -> Node {
        Node::new(self.first_node.index() + local.index())
    }

    /// Whether it stands for a function's body, and not for a library call in one.
    pub fn is_body(&self, templates: &[Arc<Template>]) -> bool {
        Arc::ptr_eq(&self.template, &templates[self.context.activation.function.index()])
    }

    pub fn path(&self, local: Path) -> Path {
        self.paths[local.index()]
    }
}

/// A node whose new targets call for more constraints.
pub struct Watch {
    pub node: Node,
    seen: TargetSet,
}

impl Watch {
    pub fn new(node: Node) -> Watch {
        Watch { node, seen: TargetSet::EMPTY }
    }

    /// The objects that the node points to and did not when last asked.
    pub fn new_objects(&mut self, graph: &Graph) -> ObjectSet {
        let targets = graph.targets(self.node);
        if targets == self.seen {
            return ObjectSet::EMPTY;
        }
        let mut sets = graph.sets.borrow_mut();
        let [now, before] = [targets, std::mem::replace(&mut self.seen, targets)].map(|set| sets.objects_of(set));
        sets.objects.difference(now, before)
    }
}

pub struct Solver<'a> {
    pub lookup: &'a Lookup<'a>,
    pub templates: Vec<Arc<Template>>,
    pub signatures: Signatures<'a>,
    pub is_wrapper: SecondaryMap<FunctionId, bool>,
    pub graph: Graph,
    pub catalog: Catalog<'a>,
    pub instances: PrimaryMap<InstanceId, Instance>,
    shared_instances: FxHashMap<Activation, InstanceId>,
    pub calls: Calls,
    pub world: World,
    pub static_data: StaticData,
    pub disguises: Disguises,
}

impl<'a> Solver<'a> {
    pub fn new(
        lookup: &'a Lookup<'a>,
        templates: Vec<Arc<Template>>,
        signatures: Signatures<'a>,
        root: Option<&Root>,
    ) -> Solver<'a> {
        let facts = lookup.facts;
        let mut is_wrapper = wrappers::find(lookup, &templates);
        root.into_iter().for_each(|root| is_wrapper[root.entry] = false);
        let mut graph = Graph::new(facts.pointer_size());
        let mut solver = Solver {
            lookup,
            calls: Calls::new(lookup, &templates),
            templates,
            signatures,
            is_wrapper,
            world: World::new(facts, root, &mut graph),
            graph,
            catalog: Catalog::new(facts),
            instances: PrimaryMap::new(),
            shared_instances: FxHashMap::default(),
            static_data: StaticData::default(),
            disguises: Disguises::default(),
        };
        root.into_iter().for_each(|root| solver.declare_static_globals(root));
        solver.start_program(root);
        root.into_iter().for_each(|root| solver.enter(root));
        solver
    }

    pub fn run(&mut self) {
        self.settle();
        // These rules ask what a set does not hold, so they wait until the sets have stopped growing.
        loop {
            self.add_uncalled_wrappers();
            self.add_unlikely_callees();
            self.add_displacements();
            if !self.settle() {
                self.add_conjured();
                if !self.settle() {
                    break;
                }
            }
        }
    }

    /// Tells whether there was anything to do.
    fn settle(&mut self) -> bool {
        let mut has_advanced = false;
        loop {
            self.follow_escapes();
            self.follow_calls();
            self.share_library_state();
            self.follow_static_data();
            if !self.graph.advance() {
                return has_advanced;
            }
            has_advanced = true;
        }
    }

    /// The instance that all calls of a function share.
    pub fn shared_instance(&mut self, activation: Activation) -> InstanceId {
        if let Some(&instance) = self.shared_instances.get(&activation) {
            return instance;
        }
        let template = self.templates[activation.function.index()].clone();
        let instance = self.instantiate(template, Context { activation, caller: None, wrapper_call: None });
        self.shared_instances.insert(activation, instance);
        instance
    }

    pub fn instantiate(&mut self, template: Arc<Template>, context: Context) -> InstanceId {
        let first_node = self.graph.new_nodes(template.node_count);
        if context.activation.phase == Phase::Inside && self.static_data.is_present {
            // A dynamic pointer that came to point to static data would make that dynamic.
            let nodes = (first_node.index()..).take(template.node_count as usize);
            nodes.for_each(|index| self.graph.stays_apart[Node::new(index)] = true);
        }
        let paths = self.graph.sets.get_mut().paths.import(&template.paths);
        let instance = Instance { template, context, first_node, paths };
        for constraint in &instance.template.constraints {
            self.add(&instance, constraint);
        }
        let id = self.instances.push(instance);
        self.add_calls_of(id);
        id
    }

    fn add(&mut self, instance: &Instance, constraint: &Constraint) {
        let node = |local| instance.node(local);
        match *constraint {
            Constraint::Address(to, ref referent) => {
                let object = self.object(referent, instance.context);
                self.graph.address(node(to), object, referent.start());
                if self.may_name_section(referent) {
                    self.graph.copy(node(to), Node::WORLD);
                }
            }
            Constraint::Flow { to, from } => self.graph.flow(node(to), node(from.node), instance.path(from.path)),
            Constraint::Access { mode, address, size, value, ty } => {
                let (pointer, path, value) = (node(address.node), instance.path(address.path), node(value));
                self.graph.access(mode, pointer, path, size, value);
                if instance.context.activation.phase == Phase::Inside {
                    let access = WatchedAccess { mode, pointer, path, size, value, ty };
                    self.static_data.watch(access, self.lookup.facts.pointer_size());
                }
            }
            Constraint::Escape(from) => self.graph.copy(Node::ESCAPED, node(from)),
            Constraint::Disguise(disguise) => self.disguises.all.push(disguise.map(node)),
        }
    }

    fn object(&mut self, referent: &Referent, context: Context) -> Object {
        let phase = context.activation.phase;
        if referent.is_made_by_calls() {
            let wrapper_call = context.wrapper_call.filter(|_| !referent.is_on_stack());
            return self.catalog.add(&mut self.graph, Origin { referent: referent.clone(), phase, wrapper_call });
        }
        let as_static = self.static_data.object_of(referent).filter(|_| phase == Phase::Inside);
        as_static.unwrap_or_else(|| self.catalog.shared(&mut self.graph, referent))
    }

    pub fn objects_at(&self, node: Node) -> ObjectSet {
        self.graph.sets.borrow_mut().objects_of(self.graph.targets(node))
    }

    pub fn members(&self, objects: ObjectSet) -> Vec<Object> {
        self.graph.sets.borrow().objects.members(objects).collect()
    }

    /// A wrapper that nothing calls still gets results, like any other function.
    fn add_uncalled_wrappers(&mut self) {
        let mut has_instance = SecondaryMap::<FunctionId, bool>::new();
        for Activation { function, phase } in self.instances.values().map(|instance| instance.context.activation) {
            has_instance[function] |= phase == self.world.phase;
        }
        for function in self.lookup.facts.functions.iter().filter(|row| row.is_defined && !has_instance[row.id]) {
            self.shared_instance(Activation { function: function.id, phase: self.world.phase });
        }
    }

    pub fn add_anywhere(&mut self, node: Node, objects: ObjectSet) {
        let known = self.graph.targets(node);
        let sets = self.graph.sets.get_mut();
        let targets = sets.at(objects, Place::ANYWHERE);
        let all = sets.union(known, targets);
        self.graph.add_targets(node, all);
    }
}
