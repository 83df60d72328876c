//! What is kept of the solver once it is done.

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_facts::{FunctionId, Lookup, ObjectId, ValueId};

use super::calls::{Activation, Edge};
use super::catalog::Origin;
use super::graph::Node;
use super::memory::Mode;
use super::solver::{Phase, Solver};
use super::targets::{TargetSet, TargetSets};
use super::template::{Holder, Referent, Timing};
use crate::sets::{Object, ObjectSet, ObjectSets, Sets};

/// An instruction's own reads or writes, without those of the functions that it calls.
pub struct Touched {
    pub activation: Activation,
    pub site: ValueId,
    pub mode: Mode,
    pub objects: ObjectSet,
    /// Whether they are certain to be the stack memory of the running call.
    pub is_own_frame: bool,
}

/// The solved constraints, from which come the points-to tables and the side effects.
pub struct Solution<'a> {
    pub lookup: &'a Lookup<'a>,
    pub(super) sets: TargetSets,
    /// By [`ObjectId`].
    pub(super) origins: Vec<Origin>,
    ids: SecondaryMap<Object, u32>,
    /// Of the values of [`Phase::Inside`].
    pub(super) targets: SecondaryMap<ValueId, TargetSet>,
    pub(super) contents: SecondaryMap<ObjectId, TargetSet>,
    pub(crate) touched: Vec<Touched>,
    /// Sorted.
    pub(crate) activations: Vec<Activation>,
    /// What the parameters of each instance point into.
    pub(crate) given: Vec<(Activation, ObjectSet)>,
    /// Sorted.
    pub(crate) edges: Vec<Edge>,
    /// The functions that a call through a pointer from the world may run, as a part of that unknown code.
    pub(super) edges_through_world: Vec<Edge>,
    /// The world, and all that it can reach.
    pub(crate) escaped: ObjectSet,
    /// The arguments of threads, signal handlers and exit handlers.
    pub(crate) given_for_later: ObjectSet,
    /// The static globals and all static data.
    pub(crate) static_objects: ObjectSet,
    /// The objects at which the program itself starts the data of each static holder.
    pub(super) static_roots: Vec<(Holder, ObjectSet)>,
    /// The functions that unknown code may call.
    pub(crate) called_by_world: Vec<Activation>,
    pub(crate) world_phase: Phase,
    pub(crate) is_open: bool,
}

impl<'a> Solution<'a> {
    pub(super) fn new(mut solver: Solver<'a>) -> Solution<'a> {
        let mut origins: Vec<Origin> = solver.catalog.origins.values().cloned().collect();
        origins.sort_unstable();
        origins.dedup();
        let mut ids = SecondaryMap::new();
        for (object, origin) in &solver.catalog.origins {
            ids[object] = origins.partition_point(|other| other < origin) as u32;
        }
        let [world, escaped] = [Node::WORLD, Node::ESCAPED].map(|node| solver.objects_at(node));
        let escaped = solver.graph.sets.borrow_mut().objects.union(world, escaped);
        let world_phase = solver.world.phase;
        let called = |&function: &FunctionId| Activation { function, phase: world_phase };
        Solution {
            lookup: solver.lookup,
            origins,
            targets: solver.value_targets(),
            contents: solver.contents(&ids),
            given_for_later: solver.given_for_later(),
            given: solver.given(),
            static_roots: solver.static_data.given.iter().map(|&(it, node)| (it, solver.objects_at(node))).collect(),
            ids,
            touched: solver.touched(),
            activations: sorted(solver.instances.values().map(|instance| instance.context.activation).collect()),
            edges_through_world: solver.edges_through_world(),
            edges: sorted(solver.calls.edges),
            escaped,
            static_objects: solver.static_data.objects,
            called_by_world: solver.world.callees.iter().map(called).collect(),
            world_phase,
            is_open: solver.world.is_open,
            sets: solver.graph.sets.into_inner(),
        }
    }

    pub(crate) fn object_sets(&self) -> &ObjectSets {
        &self.sets.objects
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = (Object, &Referent, Phase)> {
        self.ids
            .iter()
            .map(|(object, &id)| (object, &self.origins[id as usize].referent, self.origins[id as usize].phase))
    }

    pub(crate) fn id(&self, object: Object) -> ObjectId {
        ObjectId::from_u32(self.ids[object])
    }

    pub(crate) fn referent(&self, id: ObjectId) -> &Referent {
        &self.origins[id.index()].referent
    }

    /// The sets of objects that addresses stored in an object may lie in.
    pub(crate) fn held_by(&self, object: Object) -> impl Iterator<Item = ObjectSet> {
        self.sets.parts(self.contents[self.id(object)]).iter().map(|part| part.1)
    }

    /// The roots, and what they hold the addresses of at any depth. The search passes over `closed`, which must hold
    /// all that it reaches.
    pub(crate) fn reachable(&self, sets: &mut ObjectSets, roots: ObjectSet, closed: ObjectSet) -> ObjectSet {
        let (mut reached, mut next) = (ObjectSet::EMPTY, sets.difference(roots, closed));
        while !next.is_empty() {
            reached = sets.union(reached, next);
            let held = sorted(sets.members(next).flat_map(|object| self.held_by(object)).collect());
            let held: Vec<ObjectSet> = held.into_iter().map(|set| sets.difference(set, closed)).collect();
            let held = sets.union_of(held);
            next = sets.difference(held, reached);
        }
        reached
    }

    /// The sorted ids of a set's members. Untyped static data may be any that has the same holder, which is added.
    pub(crate) fn exported(&self, sets: &ObjectSets, set: ObjectSet) -> Vec<ObjectId> {
        let mut ids: Vec<ObjectId> = sets.members(set).map(|object| self.id(object)).collect();
        ids.sort_unstable();
        let is_static = |id: &&ObjectId| matches!(self.referent(**id), Referent::StaticData(..));
        for id in ids.iter().rev().take_while(is_static).copied().collect::<Vec<_>>() {
            if let Referent::StaticData(holder, None) = *self.referent(id) {
                let has_holder =
                    |origin: &&Origin| matches!(origin.referent, Referent::StaticData(own, _) if own == holder);
                let count = self.origins[id.index()..].iter().take_while(has_holder).count();
                ids.extend((id.index()..id.index() + count).map(ObjectId::new));
            }
        }
        sorted(ids)
    }
}

pub(crate) fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}

impl Solver<'_> {
    fn value_targets(&self) -> SecondaryMap<ValueId, TargetSet> {
        let mut sets = self.graph.sets.borrow_mut();
        let mut targets = SecondaryMap::with_capacity(self.lookup.facts.values.len());
        for instance in self.instances.values().filter(|instance| instance.context.activation.phase == Phase::Inside) {
            for &(value, source) in &instance.template.values {
                let own = sets.after(self.graph.targets(instance.node(source.node)), instance.path(source.path));
                targets[value] = sets.union(targets[value], own);
            }
        }
        targets
    }

    fn contents(&self, ids: &SecondaryMap<Object, u32>) -> SecondaryMap<ObjectId, TargetSet> {
        let (mut sets, memory) = (self.graph.sets.borrow_mut(), self.graph.memory.borrow());
        let mut contents = SecondaryMap::new();
        for object in self.catalog.origins.keys() {
            let cells = memory.contents(object).chain((object == Object::WORLD).then_some(Node::WORLD));
            let id = ObjectId::from_u32(ids[object]);
            contents[id] = cells.fold(contents[id], |all, cell| sets.union(all, self.graph.targets(cell)));
        }
        contents
    }

    fn given(&self) -> Vec<(Activation, ObjectSet)> {
        let given = self.instances.values().filter(|instance| instance.is_body(&self.templates)).flat_map(|instance| {
            let parameters = instance.template.parameters.iter().chain(&instance.template.further_parameters);
            parameters.map(|&parameter| (instance.context.activation, self.objects_at(instance.node(parameter))))
        });
        sorted(given.collect())
    }

    fn given_for_later(&self) -> ObjectSet {
        let given = self.instances.values().flat_map(|instance| {
            let spawns = instance
                .template
                .calls
                .iter()
                .filter(|call| matches!(call.timing, Timing::Concurrent | Timing::AtExit));
            spawns
                .flat_map(|call| &call.arguments)
                .filter_map(|argument| Some(self.objects_at(instance.node(argument.node?))))
        });
        let given: Vec<ObjectSet> = given.collect();
        self.graph.sets.borrow_mut().objects.union_of(given)
    }

    fn touched(&self) -> Vec<Touched> {
        let touches = self.instances.values().flat_map(|instance| {
            instance.template.touches.iter().map(move |touch| Touched {
                activation: instance.context.activation,
                site: touch.site,
                mode: touch.mode,
                objects: self.objects_at(instance.node(touch.address)),
                is_own_frame: touch.is_own_frame,
            })
        });
        touches.collect()
    }
}
