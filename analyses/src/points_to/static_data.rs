//! The entry, and the objects that stand for what its static parameters and globals reach.
//!
//! Nothing is known of that data but the types by which it is read. So each holder has one object for each type that
//! is pointed to, and a pointer that is loaded from any of them points to the object for its own type.

use pefacts_facts::{Distance, GlobalId, Place, Step, TypeId, TypeKind};
use rustc_hash::FxHashMap;

use super::calls::Activation;
use super::graph::Node;
use super::memory::Mode;
use super::solver::{Phase, Solver};
use super::targets::{Path, TargetSet};
use super::template::{Holder, Referent, is_aggregate};
use super::{Root, sorted};
use crate::sets::{Object, ObjectSet, Sets};

#[derive(Clone, Copy)]
pub struct WatchedAccess {
    pub mode: Mode,
    pub pointer: Node,
    pub path: Path,
    pub size: u32,
    pub value: Node,
    pub ty: Option<TypeId>,
}

#[derive(Default)]
pub struct StaticData {
    pub is_present: bool,
    /// Each static global as the entry sees it, apart from what other code stores there.
    globals: FxHashMap<GlobalId, Object>,
    holders: FxHashMap<Object, Holder>,
    pub objects: ObjectSet,
    /// For each holder, what the rest of the program puts there.
    pub given: Vec<(Holder, Node)>,
    /// Each with the targets that its pointer had when last looked at.
    accesses: Vec<(WatchedAccess, TargetSet)>,
    /// For each pointer type, all that the entry stores in static data. Two of its objects may be the same memory.
    stored: FxHashMap<TypeId, Node>,
}

impl StaticData {
    pub fn is_static(&self, object: Object) -> bool {
        self.holders.contains_key(&object)
    }

    pub fn object_of(&self, referent: &Referent) -> Option<Object> {
        if let Referent::Global(global) = referent { self.globals.get(global).copied() } else { None }
    }

    /// Only a load of a byte or of a word and more, or a store of a pointer, has to do with addresses.
    pub fn watch(&mut self, access: WatchedAccess, word_size: u32) {
        if self.is_present && (access.size >= word_size || access.size == 1 && access.mode == Mode::Read) {
            self.accesses.push((access, TargetSet::EMPTY));
        }
    }
}

impl Solver<'_> {
    pub fn declare_static_globals(&mut self, root: &Root) {
        self.static_data.is_present = !root.static_globals.is_empty() || !root.static_parameters.is_empty();
        for &global in &root.static_globals {
            let outside = self.catalog.shared(&mut self.graph, &Referent::Global(global));
            let inside = self.catalog.add(&mut self.graph, Referent::Global(global).into());
            self.static_data.globals.insert(global, inside);
            self.initialize(inside, global);
            let [from, to, contents] = [(); 3].map(|()| self.graph.new_nodes(1));
            self.static_data.given.push((Holder::Global(global), to));
            for (pointer, object, mode) in [(from, inside, Mode::Read), (to, outside, Mode::Write)] {
                self.hold(Holder::Global(global), object);
                self.graph.address(pointer, object, Place::ANYWHERE);
                self.graph.access(mode, pointer, Path::EMPTY, 1, contents);
            }
        }
    }

    /// A dynamic parameter holds what the world may pass, and what the program itself does.
    pub fn enter(&mut self, root: &Root) {
        let [inside, outside] = [Phase::Inside, self.world.phase]
            .map(|phase| self.shared_instance(Activation { function: root.entry, phase }));
        let template = self.instances[inside].template.clone();
        let nodes = |solver: &Solver, local| [inside, outside].map(|instance| solver.instances[instance].node(local));
        for (position, &local) in template.parameters.iter().chain(&template.further_parameters).enumerate() {
            let [own, other] = nodes(self, local);
            match self.lookup.parameters(root.entry).get(position) {
                Some(&parameter) if root.static_parameters.contains(&position) => {
                    self.static_data.given.push((Holder::Parameter(parameter), other));
                    self.add_static(own, Holder::Parameter(parameter), Some(self.lookup.facts[parameter].ty));
                }
                _ => [Node::WORLD, other].into_iter().for_each(|from| self.graph.copy(own, from)),
            }
        }
        let [own, other] = nodes(self, template.result);
        self.graph.copy(other, own);
        self.return_to_world(inside);
    }

    fn hold(&mut self, holder: Holder, object: Object) {
        if self.static_data.holders.insert(object, holder).is_none() {
            let sets = &mut self.graph.sets.get_mut().objects;
            let single = sets.of([object]);
            self.static_data.objects = sets.union(self.static_data.objects, single);
        }
    }

    /// Gives `node` the addresses that a static value of this type may hold.
    fn add_static(&mut self, node: Node, holder: Holder, ty: Option<TypeId>) {
        let facts = self.lookup.facts;
        let mut pointee = ty.map(|ty| &facts[ty]).and_then(|ty| match ty.kind {
            TypeKind::Pointer => Some(&facts[ty.inner?]),
            kind => is_aggregate(kind).then_some(ty),
        });
        while let Some(element) = pointee.filter(|ty| ty.kind == TypeKind::Array).and_then(|array| array.inner) {
            pointee = Some(&facts[element]);
        }
        let pointee = pointee.filter(|ty| ty.kind != TypeKind::Void);
        let referent = Referent::StaticData(holder, pointee.map(|ty| ty.id));
        let object = self.catalog.shared(&mut self.graph, &referent);
        self.hold(holder, object);
        // Two pointers to scalars may be at different elements of one array.
        let stride = pointee.filter(|ty| !ty.kind.is_record()).and_then(|ty| ty.size?.try_into().ok()).unwrap_or(0);
        self.graph.address(node, object, referent.start().after(Step::Offset { stride, by: Distance::Unknown }));
    }

    pub fn follow_static_data(&mut self) {
        for index in 0..self.static_data.accesses.len() {
            let (access, ref mut seen) = self.static_data.accesses[index];
            let targets = self.graph.targets(access.pointer);
            if std::mem::replace(seen, targets) == targets {
                continue;
            }
            let (WatchedAccess { mode, value, ty, .. }, holders) = (access, self.holders_at(access, targets));
            if let Some(ty) = ty.filter(|&ty| self.lookup.facts[ty].kind == TypeKind::Pointer && !holders.is_empty()) {
                let stored = *self.static_data.stored.entry(ty).or_insert_with(|| self.graph.new_nodes(1));
                let (from, to) = mode.direct(stored, value);
                self.graph.copy(to, from);
            }
            if mode == Mode::Read {
                holders.into_iter().for_each(|holder| self.add_static(value, holder, ty));
            }
        }
    }

    /// The holders of the static data in which an access may meet an address. Were every character and opcode taken
    /// for a piece of one, all that they flow into would seem to point to static data, and to write it. So a byte
    /// counts only if it is read as part of a walk over something that has room for an address.
    fn holders_at(&mut self, access: WatchedAccess, targets: TargetSet) -> Vec<Holder> {
        let (facts, sets) = (self.lookup.facts, self.graph.sets.get_mut());
        let parts = sets.moved_parts(targets, access.path);
        let parts: Vec<_> = parts.filter(|part| access.size > 1 || part.0 == Place::ANYWHERE).collect();
        let mut reached = ObjectSet::EMPTY;
        for (_, objects) in parts {
            let own = sets.objects.intersection(objects, self.static_data.objects);
            reached = sets.objects.union(reached, own);
        }
        let has_room = |&object: &Object| match self.catalog.origins[object].referent {
            Referent::StaticData(_, Some(ty)) => facts[ty].size.is_none_or(|size| size >= facts.pointer_size().into()),
            _ => true,
        };
        let objects = sets.objects.members(reached).filter(|object| access.size > 1 || has_room(object));
        sorted(objects.map(|object| self.static_data.holders[&object]).collect())
    }
}
