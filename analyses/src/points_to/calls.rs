//! Resolving calls, and connecting their arguments and results.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use pefacts_facts::libc::{Action, Behaviour, has_conversion};
use pefacts_facts::{CallKind, FunctionId, Linkage, Lookup, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Node;
use super::signatures::CallForm;
use super::solver::{Context, InstanceId, Phase, Solver, Watch};
use super::template::{Call, Callee, LibraryCall, Referent, Template, Timing, of_library_call};
use super::wrappers;
use crate::sets::ObjectSet;

/// All runs of a function in one phase.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Activation {
    pub function: FunctionId,
    pub phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runs {
    Body(FunctionId),
    Library(FunctionId),
    /// A function of which only the name is known, or not even that.
    Unknown(Option<FunctionId>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub caller: Activation,
    pub site: ValueId,
    pub runs: Runs,
    pub timing: Timing,
    pub kind: CallKind,
}

/// A call of an instance's template, by its index.
type CallId = (InstanceId, usize);

/// Instances made for single calls nest no deeper than this.
const DEEPEST: usize = 12;
/// A pointer to at most this many functions was tracked well, so its types are trusted less than its targets.
const FEW_FUNCTIONS: usize = 8;

pub struct Calls {
    /// Those whose callee is known.
    pending: Vec<CallId>,
    indirect: Vec<(CallId, Watch)>,
    resolved: FxHashSet<(CallId, Option<FunctionId>)>,
    /// All the functions that a form of call matches.
    matching: FxHashMap<CallForm, Vec<FunctionId>>,
    /// What a form of call may run through a pointer to these objects. Many calls share a large set.
    callees: FxHashMap<(CallForm, ObjectSet), Vec<Option<FunctionId>>>,
    pub edges: Vec<Edge>,
    /// How many more constraints the instances of wrappers may add. Their choice could not count indirect calls.
    wrapper_budget: usize,
    has_percent_n: bool,
    unknown_behaviour: Behaviour,
}

impl Calls {
    pub fn new(lookup: &Lookup, templates: &[Arc<Template>]) -> Calls {
        Calls {
            pending: Vec::new(),
            indirect: Vec::new(),
            resolved: FxHashSet::default(),
            matching: FxHashMap::default(),
            callees: FxHashMap::default(),
            edges: Vec::new(),
            wrapper_budget: 3 * wrappers::budget(templates),
            has_percent_n: lookup.facts.strings.iter().any(|string| has_conversion(&string.text.0, b'n')),
            unknown_behaviour: Behaviour::unknown(),
        }
    }
}

impl Solver<'_> {
    fn call(&self, (instance, index): CallId) -> &Call {
        &self.instances[instance].template.calls[index]
    }

    pub fn add_calls_of(&mut self, id: InstanceId) {
        let instance = &self.instances[id];
        for (index, call) in instance.template.calls.iter().enumerate() {
            match call.callee {
                Callee::Indirect(pointer, _) => {
                    self.calls.indirect.push(((id, index), Watch::new(instance.node(pointer))))
                }
                _ => self.calls.pending.push((id, index)),
            }
        }
    }

    pub fn follow_calls(&mut self) {
        let mut watched = 0;
        loop {
            if let Some(call) = self.calls.pending.pop() {
                let callee = if let Callee::Direct(callee) = self.call(call).callee { Some(callee) } else { None };
                self.connect(call, callee);
            } else if watched < self.calls.indirect.len() {
                self.follow_pointer(watched);
                watched += 1;
            } else {
                return;
            }
        }
    }

    fn matches(&self, call: CallId, function: FunctionId) -> bool {
        let Call { callee, arguments, .. } = self.call(call);
        matches!(*callee, Callee::Indirect(_, signature) if self.signatures.matches(signature, arguments, function))
    }

    /// Many calls have one form, so this searches once for all of them.
    fn matching(&mut self, call: CallId) -> Vec<FunctionId> {
        let Call { callee: Callee::Indirect(_, signature), ref arguments, .. } =
            self.instances[call.0].template.calls[call.1]
        else {
            return Vec::new();
        };
        let signatures = &self.signatures;
        let find = || signatures.matching(signature, arguments);
        self.calls.matching.entry(signatures.call_form(signature, arguments)).or_insert_with(find).clone()
    }

    fn follow_pointer(&mut self, index: usize) {
        let (call, ref mut watch) = self.calls.indirect[index];
        let objects = watch.new_objects(&self.graph);
        let Call { callee: Callee::Indirect(_, signature), ref arguments, .. } = *self.call(call) else { return };
        if objects.is_empty() {
            return;
        }
        let key = (self.signatures.call_form(signature, arguments), objects);
        let callees = self.calls.callees.remove(&key).unwrap_or_else(|| self.callees_among(call, objects));
        callees.iter().for_each(|&callee| self.connect_once(call, callee));
        self.calls.callees.insert(key, callees);
    }

    /// None stands for unknown code.
    fn callees_among(&mut self, call: CallId, objects: ObjectSet) -> Vec<Option<FunctionId>> {
        let (facts, mut is_static, mut callees) = (self.lookup.facts, false, Vec::new());
        for object in self.members(objects) {
            match self.catalog.origins[object].referent {
                Referent::Function(function) if self.matches(call, function) => callees.push(Some(function)),
                Referent::World => callees.push(None),
                Referent::StaticData(_, ty) => is_static |= ty.is_none_or(|ty| facts[ty].kind.is_function()),
                _ => {}
            }
        }
        // Static data may name any function, even one whose address the program never takes.
        if is_static {
            callees.extend(self.matching(call).into_iter().map(Some));
        }
        callees
    }

    /// A function's address may also change type unseen, as when one struct is cast to another.
    pub fn add_unlikely_callees(&mut self) {
        let mut few_functions = FxHashMap::default();
        for index in 0..self.calls.indirect.len() {
            let (call, ref watch) = self.calls.indirect[index];
            let find = || Some(self.functions_at(watch.node)).filter(|it| it.len() <= FEW_FUNCTIONS);
            let Some(mut functions) = few_functions.entry(self.objects_at(watch.node)).or_insert_with(find).clone()
            else {
                continue;
            };
            let Call { callee: Callee::Indirect(_, signature), ref arguments, .. } = *self.call(call) else { continue };
            let resembles = |&function: &FunctionId| self.signatures.resembles(signature, arguments, function);
            let has_match = functions.iter().any(|&function| self.matches(call, function));
            if has_match || functions.iter().any(resembles) {
                functions.retain(resembles);
            }
            functions.into_iter().for_each(|function| self.connect_once(call, Some(function)));
        }
    }

    fn functions_at(&self, node: Node) -> Vec<FunctionId> {
        let function = |object| match self.catalog.origins[object].referent {
            Referent::Function(function) => Some(function),
            _ => None,
        };
        self.members(self.objects_at(node)).into_iter().filter_map(function).collect()
    }

    /// A pointer from the world may be any function that has escaped. The world already calls those with all that it
    /// has, which includes this call's arguments, so only the edges are missing.
    pub fn edges_through_world(&mut self) -> Vec<Edge> {
        let escaped = FxHashSet::from_iter(self.functions_at(Node::ESCAPED));
        let calls = self.calls.indirect.iter().map(|&(call, _)| call);
        let mut calls = Vec::from_iter(calls.filter(|&call| self.calls.resolved.contains(&(call, None))));
        // The instances of a wrapper repeat its calls.
        let mut seen = FxHashSet::default();
        calls.retain(|&(instance, index)| {
            let instance = &self.instances[instance];
            seen.insert((instance.context.activation, Arc::as_ptr(&instance.template), index))
        });
        let mut edges = Vec::new();
        for call in calls {
            let callees = self.matching(call).into_iter().filter(|function| escaped.contains(function));
            edges.extend(callees.map(|function| self.edge(call, self.runs(Some(function)))));
        }
        edges
    }

    fn runs(&self, callee: Option<FunctionId>) -> Runs {
        match callee {
            Some(function) if self.lookup.facts[function].is_defined => Runs::Body(function),
            Some(function) if self.lookup.behaviour(function).is_some() => Runs::Library(function),
            _ => Runs::Unknown(callee),
        }
    }

    fn edge(&self, id: CallId, runs: Runs) -> Edge {
        let Call { site, callee, timing, .. } = *self.call(id);
        let kind = match (timing, callee) {
            (Timing::Own, Callee::Indirect(..)) => CallKind::Indirect,
            (Timing::Own, _) => CallKind::Direct,
            _ => CallKind::Callback,
        };
        Edge { caller: self.instances[id.0].context.activation, site, runs, timing, kind }
    }

    fn connect_once(&mut self, call: CallId, callee: Option<FunctionId>) {
        if self.calls.resolved.insert((call, callee)) {
            self.connect(call, callee);
        }
    }

    fn connect(&mut self, call: CallId, callee: Option<FunctionId>) {
        let mut runs = self.runs(callee);
        // `qsort` may be its own comparator.
        if matches!(runs, Runs::Library(_)) && self.callers(call.0).count() > 2 * DEEPEST {
            runs = Runs::Unknown(callee);
        }
        self.calls.edges.push(self.edge(call, runs));
        let behaviour = callee.and_then(|callee| self.lookup.behaviour(callee));
        self.world.is_called |= matches!(runs, Runs::Unknown(_));
        let instance = match (runs, behaviour) {
            (Runs::Body(function), _) => self.instance_for(call, function),
            (Runs::Library(_), Some(behaviour)) if !behaviour.has(Action::Exports) => {
                self.library_instance(call, behaviour)
            }
            _ => self.library_instance(call, &self.calls.unknown_behaviour.clone()),
        };
        self.pass(call, instance);

        let is_replaceable =
            matches!(runs, Runs::Body(function) if self.lookup.facts[function].linkage == Linkage::Weak);
        let exports = behaviour.is_some_and(|behaviour| behaviour.has(Action::Exports));
        // A record's value is its address here, so where a call mistakes one for a word, both sides are unknown code.
        let is_confused =
            matches!(runs, Runs::Body(function) if self.signatures.confuses_records(self.call(call), function));
        if is_confused {
            self.expose(instance);
        }
        if is_replaceable && self.world.is_open || exports || is_confused {
            self.connect_once(call, None);
        }
    }

    /// An instance, and those that it was made for.
    fn callers(&self, instance: InstanceId) -> impl Iterator<Item = InstanceId> {
        std::iter::successors(Some(instance), |&instance| self.instances[instance].context.caller)
    }

    fn instance_for(&mut self, call: CallId, function: FunctionId) -> InstanceId {
        let caller = self.instances[call.0].context;
        let activation = Activation { function, ..caller.activation };
        let template = &self.templates[function.index()];
        let budget = self.calls.wrapper_budget.checked_sub(template.size());
        let Some(budget) = budget.filter(|_| self.is_wrapper[function] && self.callers(call.0).count() <= DEEPEST)
        else {
            return self.shared_instance(activation);
        };
        if let Some(running) = self.callers(call.0).find(|&it| Arc::ptr_eq(&self.instances[it].template, template)) {
            return running;
        }
        self.calls.wrapper_budget = budget;
        let wrapper_call = caller.wrapper_call.or(Some(self.call(call).site));
        self.instantiate(template.clone(), Context { activation, caller: Some(call.0), wrapper_call })
    }

    fn library_instance(&mut self, call: CallId, behaviour: &Behaviour) -> InstanceId {
        let Call { site, ref arguments, .. } = *self.call(call);
        let has_percent_n = self.calls.has_percent_n;
        let template = of_library_call(LibraryCall { lookup: self.lookup, site, behaviour, arguments, has_percent_n });
        self.instantiate(template.into(), Context { caller: Some(call.0), ..self.instances[call.0].context })
    }

    fn pass(&mut self, (caller, index): CallId, callee: InstanceId) {
        let (caller, callee) = (&self.instances[caller], &self.instances[callee]);
        let (call, template) = (&caller.template.calls[index], &callee.template);
        let parameters = template.parameters.iter().chain(template.further_parameters.iter().cycle());
        for (argument, &parameter) in call.arguments.iter().zip(parameters) {
            argument
                .node
                .into_iter()
                .for_each(|argument| self.graph.copy(callee.node(parameter), caller.node(argument)));
        }
        call.result.into_iter().for_each(|result| self.graph.copy(caller.node(result), callee.node(template.result)));
    }
}
