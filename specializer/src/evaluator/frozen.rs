//! Data that the entry has built, such as a parse tree, as static data of the residual functions that walk it.
//!
//! Such a function sees the caller's own objects, and takes no parameter for them. That holds up only while it just
//! reads them. An object that it writes, frees or loses track of *thaws*, and is lent or passed in the next pass.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use pefacts_ir::Value;

use super::Evaluator;
use super::call::Invocation;
use crate::Origin;
use crate::datum::Datum;
use crate::memory::{Cells, Contents, EVERYTHING, ObjectId, PersistentMap};

/// How many sets a pass makes in all, and how many of the same objects.
const MOST_SETS: usize = 64;
const MOST_VERSIONS: usize = 4;

/// Objects that are known throughout, and point only to each other and to persistent ones.
#[derive(PartialEq)]
pub struct Frozen(pub PersistentMap<ObjectId, Contents>);

impl Eq for Frozen {}

impl Hash for Frozen {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.len().hash(hasher);
    }
}

impl Evaluator<'_> {
    /// What the callee may take as static. Only a recursion that is keyed on such data makes a new set.
    pub(super) fn freeze(&mut self, call: &Invocation) -> Option<Rc<Frozen>> {
        if self.frozen.is_some() {
            return self.frozen.clone();
        }
        let keyed: BTreeSet<ObjectId> = self.own_targets(call.key.iter().map(|&(_, datum)| datum)).collect();
        if keyed.is_empty()
            || self.lessons.freezes_nothing
            || !self.lessons.shared.contains(&(call.callee, call.key.clone()))
        {
            return None;
        }
        let objects = self.freezable(call);
        let contents = |&object: &ObjectId| {
            let mut cells = self.cells(object)?.clone();
            cells.take_pending(EVERYTHING);
            Some((object, Contents { cells, has_escaped: false }))
        };
        let is_keyed = objects.iter().any(|&object| keyed.contains(&self.same_in_every_activation(object)));
        let frozen = is_keyed.then(|| Frozen(objects.iter().filter_map(contents).collect()))?;
        self.admit(frozen)
    }

    /// Each set gets residual functions of its own. What the caller keeps changing between its calls thaws instead.
    fn admit(&mut self, frozen: Frozen) -> Option<Rc<Frozen>> {
        let versions = Vec::from_iter(self.frozen_sets.iter().filter(|it| it.0.keys().eq(frozen.0.keys())));
        if let Some(&same) = versions.iter().find(|it| ****it == frozen) {
            return Some(same.clone());
        }
        if let Some(last) = versions.last().filter(|_| versions.len() >= MOST_VERSIONS) {
            let changed = frozen.0.iter().filter(|&(object, contents)| last.0[object] != *contents);
            self.lessons.thawed.extend(changed.map(|(&object, _)| object));
            self.lessons.is_pass_void = true;
            return None;
        }
        (self.frozen_sets.len() < MOST_SETS).then(|| self.frozen_sets.push_mut(Rc::new(frozen)).clone())
    }

    /// The objects that these point into, apart from the persistent ones.
    fn own_targets(&self, data: impl Iterator<Item = Datum>) -> impl Iterator<Item = ObjectId> {
        data.filter_map(|datum| Some(datum.provenance()?.0)).filter(|&object| !self.objects[object].is_persistent)
    }

    fn links(&self, object: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.own_targets(self.cells(object).into_iter().flat_map(Cells::iter).filter_map(|(_, cell)| cell.datum()))
    }

    /// Whether it is steady and points to another such object, or to itself.
    pub(super) fn is_steady_link(&self, call: &Invocation, object: ObjectId) -> bool {
        self.is_steady(call, object) && self.links(object).any(|target| self.is_steady(call, target))
    }

    /// Those objects that the arguments reach from which only steady ones can be reached.
    fn freezable(&self, call: &Invocation) -> BTreeSet<ObjectId> {
        let passed: BTreeSet<ObjectId> = self.own_targets(call.arguments.iter().copied()).collect();
        // A pointer that the residual has computed leads into the caller's object, never into a copy.
        let mut unfit: Vec<ObjectId> =
            self.own_targets(call.arguments.iter().copied().filter(|it| !it.is_known())).collect();
        let (mut reached, mut unvisited) = (passed.clone(), Vec::from_iter(passed.iter().copied()));
        let mut referrers: BTreeMap<ObjectId, Vec<ObjectId>> = BTreeMap::new();
        while let Some(object) = unvisited.pop() {
            let is_steady = self.is_steady(call, object);
            unfit.extend((!is_steady).then_some(object));
            for target in self.links(object).take_while(|_| is_steady || passed.contains(&object)) {
                referrers.entry(target).or_default().push(object);
                unvisited.extend(reached.insert(target).then_some(target));
            }
        }
        while let Some(object) = unfit.pop() {
            reached.remove(&object);
            unfit.extend(referrers.remove(&object).into_iter().flatten());
        }
        reached
    }

    /// Whether it is known throughout, and nothing says that the call changes it.
    fn is_steady(&self, call: &Invocation, object: ObjectId) -> bool {
        let (data, origin) = (&self.objects[object], self.origin(object));
        let known = self.cells(object).into_iter().flat_map(Cells::iter).map(|(_, cell)| cell);
        let known = known.filter(|cell| cell.datum().is_none_or(Datum::is_known));
        self.can_lend(object)
            && !data.may_be_null
            && !self.lessons.thawed.contains(&object)
            && known.map(|cell| cell.size).sum::<u64>() == data.size
            && !(matches!(origin, Origin::Slot(..)) && self.effects.may_write(call.site, origin))
    }

    /// Returns what to restore. A set stays in force in all that is made within, so that none is frozen on top of it.
    pub(super) fn enter_frozen(&mut self, frozen: Option<Rc<Frozen>>) -> Option<Rc<Frozen>> {
        let outer = self.frozen.clone();
        self.frozen = frozen.or(outer.clone());
        outer
    }

    pub(super) fn is_frozen(&self, object: ObjectId) -> bool {
        self.frozen.as_ref().is_some_and(|frozen| frozen.0.contains_key(&object))
    }

    /// The current function does more to the object than read it.
    pub(super) fn thaw(&mut self, object: ObjectId) {
        if self.is_frozen(object) {
            self.lessons.thawed.insert(object);
            self.lessons.is_pass_void = true;
        }
    }

    /// The address of a constant copy of a frozen object. One that holds addresses thaws instead.
    pub(super) fn frozen_home(&mut self, object: ObjectId) -> Option<Value> {
        let frozen = self.frozen.clone().filter(|frozen| frozen.0.contains_key(&object))?;
        let key = (object, frozen);
        let made = self.frozen_copies.get(&key).copied();
        let Some(copy) = made.or_else(|| self.constant_copy(object, &key.1.0[&object].cells)) else {
            self.thaw(object);
            return None;
        };
        self.frozen_copies.insert(key, copy);
        Some(self.added_global_address(copy))
    }
}
