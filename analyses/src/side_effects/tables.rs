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
    part_ids: FxHashMap<ObjectSet, EffectPartId>,
    /// In order of first use, as are the parts.
    sets: Interner<Vec<EffectPartId>>,
    parts: Interner<Vec<ObjectId>>,
    tables: SideEffects,
}

pub fn export(
    solution: &Solution,
    summaries: Summaries,
    must_write: &SecondaryMap<FunctionId, Vec<Object>>,
) -> SideEffects {
    let (set_ids, part_ids, sets, parts, tables) = Default::default();
    let mut exporter = Exporter { solution, summaries, set_ids, part_ids, sets, parts, tables };
    exporter.add_functions(must_write);
    exporter.add_instructions();
    exporter.add_objects();
    let Exporter { sets, parts, mut tables, .. } = exporter;
    for (set, parts) in (0..).map(EffectSetId::new).zip(sets) {
        tables.effect_sets.extend(parts.into_iter().map(|part| EffectSetRow { set, part }));
    }
    tables.effect_parts.reserve_exact(parts.iter().map(Vec::len).sum());
    for (part, members) in (0..).map(EffectPartId::new).zip(parts) {
        tables.effect_parts.extend(members.into_iter().map(|object| EffectPartRow { part, object }));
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
        // Large sets mostly agree in what has escaped, and in what else is shared. They differ in stack memory.
        let Summaries { sets, classes, .. } = &mut self.summaries;
        let (escaped, kept) =
            (sets.intersection(set, self.solution.escaped), sets.difference(set, self.solution.escaped));
        let parts = [escaped, sets.intersection(kept, classes.shared), sets.difference(kept, classes.shared)];
        let parts = sorted(parts.into_iter().filter(|part| !part.is_empty()).map(|part| self.part(part)).collect());
        let id = (!parts.is_empty()).then(|| EffectSetId::new(self.sets.insert_full(parts).0));
        self.set_ids.insert(set, id);
        id
    }

    fn part(&mut self, part: ObjectSet) -> EffectPartId {
        *self.part_ids.entry(part).or_insert_with(|| {
            EffectPartId::new(self.parts.insert_full(self.solution.exported(&self.summaries.sets, part)).0)
        })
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
