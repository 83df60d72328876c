//! The effects of each instruction and function, as relations.

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_facts::*;
use rustc_hash::FxHashMap;

use super::actors::{Act, Actor, Deed, has_unknown_code};
use super::rules::{Effects, Summaries};
use crate::points_to::{Phase, Referent, Solution, sorted};
use crate::sets::{Interner, Object, ObjectSet, Sets};

struct Exporter<'a> {
    solution: &'a Solution<'a>,
    summaries: Summaries,
    set_ids: FxHashMap<ObjectSet, Option<EffectSetId>>,
    /// In order of first use.
    sets: Interner<Vec<ObjectId>>,
    tables: SideEffects,
}

pub fn export(
    solution: &Solution,
    summaries: Summaries,
    must_write: &SecondaryMap<FunctionId, Vec<Object>>,
) -> SideEffects {
    let (set_ids, sets, tables) = Default::default();
    let mut exporter = Exporter { solution, summaries, set_ids, sets, tables };
    exporter.add_functions(must_write);
    exporter.add_instructions();
    exporter.add_objects();
    let Exporter { sets, mut tables, .. } = exporter;
    tables.effect_sets.reserve_exact(sets.iter().map(Vec::len).sum());
    for (index, members) in sets.into_iter().enumerate() {
        let set = EffectSetId::new(index);
        tables.effect_sets.extend(members.into_iter().map(|object| EffectSetRow { set, object }));
    }
    tables
}

impl Exporter<'_> {
    fn inside(&self) -> Vec<(FunctionId, Actor)> {
        let inside = self.solution.activations.iter().filter(|activation| activation.phase == Phase::Inside);
        inside.filter_map(|&activation| Some((activation.function, Actor::of(self.solution, activation)?))).collect()
    }

    fn set(&mut self, set: ObjectSet) -> Option<EffectSetId> {
        if let Some(&id) = self.set_ids.get(&set) {
            return id;
        }
        let members = self.solution.exported(&self.summaries.sets, set);
        let id = (!members.is_empty()).then(|| EffectSetId::new(self.sets.insert_full(members).0));
        self.set_ids.insert(set, id);
        id
    }

    fn purity(&mut self, effects: Effects) -> Purity {
        if !effects.writes.is_empty() || Deed::ALL.iter().any(|&deed| effects.does(deed)) {
            return Purity::Impure;
        }
        let changing = self.summaries.sets.intersection(effects.reads, self.summaries.classes.changing);
        if changing.is_empty() { Purity::Const } else { Purity::Pure }
    }

    fn add_functions(&mut self, must_write: &SecondaryMap<FunctionId, Vec<Object>>) {
        for (function, actor) in self.inside() {
            let effects = self.summaries.of_call(None, actor);
            // Leaves out the stack memory that the call itself makes and ends.
            let must_write = self.summaries.sets.of(must_write[function].iter().copied());
            let must_write = self.summaries.sets.intersection(must_write, effects.writes);
            let row = FunctionEffectRow {
                function,
                reads: self.set(effects.reads),
                writes: self.set(effects.writes),
                must_write: self.set(must_write),
                allocates: effects.does(Deed::Allocates),
                does_input: effects.does(Deed::Input),
                does_output: effects.does(Deed::Output),
                may_leave: may_leave(effects),
                purity: self.purity(effects),
            };
            self.tables.function_effects.push(row);
        }
    }

    /// The effects of each instruction up to its return, if it returns.
    fn by_instruction(&mut self) -> SecondaryMap<ValueId, Effects> {
        let (solution, summaries) = (self.solution, &mut self.summaries);
        let mut effects = SecondaryMap::<ValueId, Effects>::with_capacity(solution.lookup.facts.values.len());
        for touched in solution.touched.iter().filter(|touched| touched.activation.phase == Phase::Inside) {
            let objects = summaries.classes.touched(&mut summaries.sets, touched.mode, touched.objects);
            let all = effects[touched.site].of(touched.mode);
            *all = summaries.sets.union(*all, objects);
        }
        for (site, actor, act) in summaries.acts.clone() {
            let Some(site) = site.filter(|_| actor.phase(solution) == Phase::Inside) else { continue };
            let more = match act {
                Act::Calls(callee) => summaries.of_call(Some(actor), callee),
                Act::Does(deed) => Effects::doing(deed),
                Act::Resumes => Effects::touching(summaries.classes.readable, summaries.classes.changing),
            };
            effects[site].add(more, &mut summaries.sets);
        }
        effects
    }

    /// What may be read after each way of leaving, which a caller must have stored by then.
    fn reads_after_leaving(&mut self) -> [(Deed, ObjectSet); 3] {
        let (solution, summaries) = (self.solution, &mut self.summaries);
        let others = summaries.of_call(None, Actor::OTHERS).reads;
        let world =
            if has_unknown_code(solution) { summaries.of_call(None, Actor::WORLD).reads } else { ObjectSet::EMPTY };
        let resumes_in =
            |phase| summaries.acts.iter().any(|&(_, actor, act)| act == Act::Resumes && actor.phase(solution) == phase);
        let classes = &summaries.classes;
        let resumed = match [Phase::Inside, Phase::Outside].map(resumes_in) {
            [true, _] => classes.readable,
            [_, true] => summaries.sets.union(classes.shared, classes.outside),
            _ => ObjectSet::EMPTY,
        };
        [(Deed::Exits, world), (Deed::Aborts, others), (Deed::Jumps, summaries.sets.union(world, resumed))]
    }

    fn add_instructions(&mut self) {
        let (facts, by_instruction, after_leaving) =
            (self.solution.lookup.facts, self.by_instruction(), self.reads_after_leaving());
        for value in self.inside().into_iter().flat_map(|(function, _)| facts.values_of(function)) {
            let op = facts[value].op;
            if !(Op::Load..=Op::Opaque).contains(&op) || op == Op::StackAllocate {
                continue;
            }
            let effects = by_instruction[value];
            let later = after_leaving.iter().filter(|(deed, _)| effects.does(*deed)).map(|(_, reads)| *reads);
            let reads = self.summaries.sets.union_of(later.chain([effects.reads]));
            let row = InstructionEffectRow { value, reads: self.set(reads), writes: self.set(effects.writes) };
            self.tables.instruction_effects.push(row);
            if op == Op::Call {
                let row = CallEffectRow {
                    site: value,
                    allocates: effects.does(Deed::Allocates),
                    does_input: effects.does(Deed::Input),
                    does_output: effects.does(Deed::Output),
                    may_leave: may_leave(effects),
                    purity: self.purity(effects),
                };
                self.tables.call_effects.push(row);
            }
        }
    }

    fn add_objects(&mut self) {
        let (solution, Summaries { sets, classes, .. }) = (self.solution, &self.summaries);
        let changing = solution.exported(sets, classes.changing);
        let mut is_changing = SecondaryMap::<GlobalId, bool>::new();
        for id in changing {
            if let Referent::Global(global) = *solution.referent(id) {
                is_changing[global] = true;
            }
        }
        let is_replaceable = |global: &GlobalRow| global.linkage == Linkage::Weak && solution.is_open;
        let constant = solution
            .lookup
            .facts
            .globals
            .iter()
            .filter(|row| row.is_defined && !is_replaceable(row) && !is_changing[row.id]);
        self.tables.constant_globals = constant.map(|row| ConstantGlobalRow { global: row.id }).collect();
        let shared = solution.exported(sets, classes.shared);
        self.tables.shared_objects = shared.into_iter().map(|object| SharedObjectRow { object }).collect();
    }
}

fn may_leave(effects: Effects) -> bool {
    [Deed::Exits, Deed::Aborts, Deed::Jumps].into_iter().any(|deed| effects.does(deed))
}

/// Fills in the relation `effects`. It is the largest by far, and no analysis reads it.
pub fn add_names(solution: &Solution, tables: &mut SideEffects) {
    let facts = solution.lookup.facts;
    // Positions among the sorted names are much cheaper to sort than the names.
    let objects = sorted(solution.objects().map(|(object, ..)| solution.id(object)).collect());
    let names = sorted(objects.iter().map(|&object| solution.name(object)).collect());
    let position = |object| names.binary_search(&solution.name(object)).expect("every object has its name");
    let positions: SecondaryMap<ObjectId, usize> = objects.iter().map(|&object| (object, position(object))).collect();
    let mut is_implied = SecondaryMap::<ObjectId, bool>::new();
    for object in solution.exported(solution.object_sets(), solution.escaped) {
        is_implied[object] = solution.referent(object).is_made_by_calls();
    }
    let listed = |set| {
        let has_world = tables.members(set).next() == Some(ObjectId::WORLD);
        let listed = tables.members(set).filter(|&object| !(has_world && is_implied[object]));
        sorted(listed.map(|object| positions[object]).collect())
    };
    let mut listed_of_sets = FxHashMap::default();
    let mut by_name: Vec<&FunctionEffectRow> = tables.function_effects.iter().collect();
    by_name.sort_by_key(|row| &facts[row.function].name);

    let mut rows = Vec::new();
    for namesakes in by_name.chunk_by(|left, right| facts[left.function].name == facts[right.function].name) {
        let mut own = Vec::new();
        for row in namesakes {
            for (effect, set) in
                [(Effect::Reads, row.reads), (Effect::Writes, row.writes), (Effect::MustWrite, row.must_write)]
            {
                own.extend(listed_of_sets.entry(set).or_insert_with(|| listed(set)).iter().map(|&name| (effect, name)));
            }
        }
        let function = &facts[namesakes[0].function].name;
        let row =
            |(effect, name): (_, usize)| EffectRow { function: function.clone(), effect, object: names[name].clone() };
        rows.extend(sorted(own).into_iter().map(row));
    }
    tables.effects = rows;
}
