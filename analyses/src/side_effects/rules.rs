//! The rules that carry effects from callees to their callers.

use std::cell::RefCell;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::actors::{self, Act, Actor, Deed, SiteAct};
use super::objects::Classes;
use crate::components::components;
use crate::points_to::{Activation, Mode, Phase, Solution, Timing, sorted};
use crate::sets::{Object, ObjectSet, ObjectSets, Set, Sets, handle};

handle!(
    /// Actors that call each other, and so have the same effects.
    Group
);

#[derive(Clone, Copy, Default)]
pub struct Effects {
    pub reads: ObjectSet,
    pub writes: ObjectSet,
    /// A bit for each [`Deed`].
    deeds: u8,
}

impl Effects {
    pub fn of(&mut self, mode: Mode) -> &mut ObjectSet {
        if mode == Mode::Read { &mut self.reads } else { &mut self.writes }
    }

    pub fn touching(reads: ObjectSet, writes: ObjectSet) -> Effects {
        Effects { reads, writes, deeds: 0 }
    }

    pub fn doing(deed: Deed) -> Effects {
        Effects { deeds: 1 << deed as u8, ..Effects::default() }
    }

    pub fn does(&self, deed: Deed) -> bool {
        self.deeds >> deed as u8 & 1 == 1
    }

    pub fn add(&mut self, other: Effects, sets: &mut ObjectSets) {
        self.reads = sets.union(self.reads, other.reads);
        self.writes = sets.union(self.writes, other.writes);
        self.deeds |= other.deeds;
    }
}

pub struct Summaries {
    pub sets: ObjectSets,
    pub classes: Classes,
    /// Sorted.
    pub acts: Vec<SiteAct>,
    groups: SecondaryMap<Actor, Group>,
    /// The stack memory of each group's functions.
    frames: SecondaryMap<Group, ObjectSet>,
    is_recursive: SecondaryMap<Group, bool>,
    /// The private stack memory that an actor's arguments do not reach.
    hidden: SecondaryMap<Actor, ObjectSet>,
    effects: SecondaryMap<Group, Effects>,
}

pub fn summarize(solution: &Solution) -> Summaries {
    let mut sets = solution.object_sets().clone();
    let classes = Classes::new(solution, &mut sets);
    let (groups, frames, is_recursive, hidden, effects) = Default::default();
    let mut summaries =
        Summaries { sets, classes, acts: actors::acts(solution), groups, frames, is_recursive, hidden, effects };
    summaries.find_groups(solution);
    summaries.find_frames(solution);
    summaries.find_hidden(solution);
    summaries.propagate(solution);
    summaries
}

impl Summaries {
    fn calls(&self) -> impl Iterator<Item = (Actor, Actor)> {
        self.acts
            .iter()
            .filter_map(|&(_, caller, act)| if let Act::Calls(callee) = act { Some((caller, callee)) } else { None })
    }

    fn find_groups(&mut self, solution: &Solution) {
        let calls = sorted(self.calls().collect());
        let edges = calls.iter().map(|(caller, callee)| (caller.as_u32(), callee.as_u32()));
        for (index, actors) in
            components(Actor::FIRST_FUNCTION + solution.activations.len(), edges).into_iter().enumerate()
        {
            actors.into_iter().for_each(|actor| self.groups[Actor::from_u32(actor)] = Group::new(index));
        }
        for (caller, callee) in calls {
            self.is_recursive[self.groups[caller]] |= self.groups[caller] == self.groups[callee];
        }
    }

    fn find_frames(&mut self, solution: &Solution) {
        let mut frames = SecondaryMap::<Group, Vec<Object>>::new();
        for (object, referent, phase) in solution.objects() {
            let owner = referent.frame_owner(solution.lookup.facts);
            if let Some(actor) = owner.and_then(|function| Actor::of(solution, Activation { function, phase })) {
                frames[self.groups[actor]].push(object);
            }
        }
        for (group, objects) in frames.iter() {
            self.frames[group] = self.sets.of(objects.iter().copied());
        }
    }

    fn find_hidden(&mut self, solution: &Solution) {
        let (sets, classes) = (&mut self.sets, &self.classes);
        let mut reached_from = FxHashMap::default();
        self.hidden = SecondaryMap::with_default(classes.private);
        for &(activation, given) in &solution.given {
            let given = sets.difference(given, classes.shared);
            let reached = *reached_from.entry(given).or_insert_with(|| solution.reachable(sets, given, classes.shared));
            if let Some(actor) = Actor::of(solution, activation) {
                self.hidden[actor] = sets.difference(self.hidden[actor], reached);
            }
        }
    }

    /// `(group, mode, objects)` for what is read and written without a call.
    fn own_touches(&mut self, solution: &Solution) -> Vec<(Group, Mode, ObjectSet)> {
        let (sets, classes) = (&mut self.sets, &self.classes);
        let by_functions = solution.touched.iter().filter(|touched| !touched.is_own_frame);
        let mut touches = Vec::new();
        for touched in by_functions {
            // The user promises that no code outside the entry writes static data.
            let is_promised = touched.mode == Mode::Write && touched.activation.phase == Phase::Outside;
            let objects =
                sets.difference(touched.objects, if is_promised { solution.static_objects } else { ObjectSet::EMPTY });
            touches.extend(Actor::of(solution, touched.activation).map(|actor| (actor, touched.mode, objects)));
        }

        // Unknown code may use the C library too. A thread sees what all others do, not just those that were spawned.
        let world = sets.of([Object::WORLD]);
        let by_world = sets.union_of([world, classes.library, classes.buffers]);
        touches.extend([Mode::Read, Mode::Write].map(|mode| (Actor::WORLD, mode, by_world)));
        if solution.edges.iter().any(|edge| edge.timing == Timing::Concurrent) {
            let changing = sets.intersection(classes.shared, classes.changing);
            touches.extend([(Actor::OTHERS, Mode::Read, classes.shared), (Actor::OTHERS, Mode::Write, changing)]);
        }
        let touches = sorted(touches.into_iter().map(|(actor, mode, set)| (self.groups[actor], mode, set)).collect());
        touches.into_iter().map(|(group, mode, objects)| (group, mode, classes.touched(sets, mode, objects))).collect()
    }

    fn propagate(&mut self, solution: &Solution) {
        let touches = self.own_touches(solution);
        let sets = RefCell::new(std::mem::take(&mut self.sets));
        self.effects = self.run_rules(&touches, &sets);
        self.sets = sets.into_inner();
    }

    fn run_rules<'a>(
        &self,
        touches: &[(Group, Mode, ObjectSet)],
        sets: &'a RefCell<ObjectSets>,
    ) -> SecondaryMap<Group, Effects> {
        let (groups, frames) = (&self.groups, &self.frames);
        let found = ascent::ascent_run! {
            struct Rules<'a>;
            /// `(caller, callee)`, of different groups.
            relation calls(Group, Group);
            /// `(group, mode, objects)`: it may read or write these objects.
            lattice may_touch(Group, Mode, Set<'a, ObjectSets>);
            relation may_do(Group, Deed);

            calls(groups[caller], groups[callee]) <-- for (caller, callee) in self.calls(), if groups[caller] != groups[callee];

            // SE1, a load, a store, or a library function's own access.
            may_touch(group, mode, Set(*objects, sets)) <-- for (group, mode, objects) in touches;
            // SE2, a call. The callee's stack memory is made and ended within it.
            may_touch(caller, mode, objects.without(frames[*callee])) <-- may_touch(callee, mode, objects), calls(caller, callee);

            // SE3, allocation, input, output, or leaving.
            may_do(groups[*actor], deed) <-- for (_, actor, act) in &self.acts, if let Act::Does(deed) = act;
            // SE4, a call.
            may_do(caller, deed) <-- may_do(callee, deed), calls(caller, callee);
        };
        let mut effects = SecondaryMap::<Group, Effects>::new();
        found.may_touch.into_iter().for_each(|(group, mode, objects)| *effects[group].of(mode) = objects.0);
        found.may_do.into_iter().for_each(|(group, deed)| effects[group].deeds |= Effects::doing(deed).deeds);
        effects
    }

    /// What a call of `callee` may do. `caller` is none for any caller at all.
    pub fn of_call(&mut self, caller: Option<Actor>, callee: Actor) -> Effects {
        let group = self.groups[callee];
        let mut effects = self.effects[group];
        // In a recursion the stack memory may be that of an outer call, but only if the callee can reach that.
        let is_outermost = caller.map_or(!self.is_recursive[group], |caller| self.groups[caller] != group);
        for inner in [self.hidden[callee]].into_iter().chain(is_outermost.then(|| self.frames[group])) {
            for mode in [Mode::Read, Mode::Write] {
                *effects.of(mode) = self.sets.difference(*effects.of(mode), inner);
            }
        }
        effects
    }
}
