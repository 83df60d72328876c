//! The solution as relations.

use cranelift_entity::{EntityRef, SecondaryMap};
use pefacts_facts::*;
use rustc_hash::FxHashMap;

use super::calls::{Activation, Runs};
use super::catalog::Origin;
use super::is_alias_check;
use super::solution::{Solution, sorted};
use super::solver::Phase;
use super::targets::TargetSet;
use super::template::{Holder, Referent};
use crate::sets::{Interner, Object, ObjectSet, ObjectSets, Sets};

/// Numbers the sets in order of first use.
struct Exporter<'a> {
    solution: &'a Solution<'a>,
    sets: ObjectSets,
    /// What a pointer to the world may point to. By the user's promise, that is not static data.
    world: ObjectSet,
    object_set_ids: FxHashMap<ObjectSet, ObjectSetId>,
    object_sets: Interner<Vec<ObjectId>>,
    target_set_ids: SecondaryMap<TargetSet, Option<TargetSetId>>,
    target_sets: Interner<Vec<(Place, ObjectSetId)>>,
}

impl Exporter<'_> {
    fn object_set(&mut self, set: ObjectSet) -> ObjectSetId {
        *self.object_set_ids.entry(set).or_insert_with(|| {
            ObjectSetId::new(self.object_sets.insert_full(self.solution.exported(&self.sets, set)).0)
        })
    }

    fn target_set(&mut self, set: TargetSet) -> Option<TargetSetId> {
        if set != TargetSet::EMPTY && self.target_set_ids[set].is_none() {
            let mut parts = self.solution.sets.parts(set).to_vec();
            // As a part of its own, the many sets that hold the world share the objects that have escaped.
            if parts.iter().any(|part| self.sets.contains(part.1, Object::WORLD)) {
                parts.iter_mut().for_each(|part| part.1 = self.sets.difference(part.1, self.world));
                parts.push((Place::ANYWHERE, self.world));
            }
            let parts = parts.into_iter().filter(|part| !part.1.is_empty());
            let parts = sorted(parts.map(|(place, objects)| (place, self.object_set(objects))).collect());
            self.target_set_ids[set] = Some(TargetSetId::new(self.target_sets.insert_full(parts).0));
        }
        self.target_set_ids[set]
    }

    fn static_origins(&mut self) -> Vec<StaticOriginRow> {
        let (solution, mut rows) = (self.solution, Vec::new());
        for &(holder, roots) in &solution.static_roots {
            let reached = solution.reachable(&mut self.sets, roots, ObjectSet::EMPTY);
            let is_origin = |&object: &Object| {
                let referent = solution.referent(solution.id(object));
                referent.is_made_by_calls() || matches!(referent, Referent::Global(_))
            };
            let origins: Vec<Object> = self.sets.members(reached).filter(is_origin).collect();
            if !origins.is_empty() {
                let origins = self.sets.of(origins);
                let objects = self.object_set(origins);
                let is_held = |it: &Referent| matches!(*it, Referent::StaticData(own, _) if own == holder);
                let held = solution.objects().filter(|(_, referent, _)| is_held(referent));
                rows.extend(held.map(|(object, ..)| StaticOriginRow { data: solution.id(object), objects }));
            }
        }
        sorted(rows)
    }

    fn add_sets(self, tables: &mut PointsTo) {
        tables.object_sets.reserve(self.object_sets.iter().map(Vec::len).sum());
        for (index, members) in self.object_sets.into_iter().enumerate() {
            tables
                .object_sets
                .extend(members.into_iter().map(|object| ObjectSetRow { set: ObjectSetId::new(index), object }));
        }
        for (index, parts) in self.target_sets.into_iter().enumerate() {
            tables.target_sets.extend(parts.into_iter().map(|(place, objects)| {
                let last = Some(place.last).filter(|_| !place.is_endless());
                TargetSetRow { set: TargetSetId::new(index), first: place.first, stride: place.stride, last, objects }
            }));
        }
        tables.target_sets.sort_unstable();
    }
}

impl Solution<'_> {
    pub fn tables(&self) -> PointsTo {
        let mut tables = PointsTo { objects: self.object_rows(), ..PointsTo::default() };
        self.add_targets(&mut tables);
        self.add_calls(&mut tables);
        tables.alias_checks = self.alias_checks(&tables);
        tables
    }

    fn add_targets(&self, tables: &mut PointsTo) {
        let mut sets = self.object_sets().clone();
        let world = sets.difference(self.escaped, self.static_objects);
        let (object_set_ids, object_sets, target_set_ids, target_sets) = Default::default();
        let mut exporter =
            Exporter { solution: self, sets, world, object_set_ids, object_sets, target_set_ids, target_sets };
        for (value, &targets) in self.targets.iter() {
            tables.points_to.extend(exporter.target_set(targets).map(|targets| PointsToRow { value, targets }));
        }
        let contents = self
            .contents
            .iter()
            .filter_map(|(object, &targets)| Some(ObjectContentRow { object, targets: exporter.target_set(targets)? }));
        tables.object_contents = contents.collect();
        tables.static_origins = exporter.static_origins();
        exporter.add_sets(tables);
    }

    fn add_calls(&self, tables: &mut PointsTo) {
        let facts = self.lookup.facts;
        let is_inside =
            |function| self.activations.binary_search(&Activation { function, phase: Phase::Inside }).is_ok();
        for edge in self.edges.iter().chain(&self.edges_through_world).filter(|edge| edge.caller.phase == Phase::Inside)
        {
            let callee = match edge.runs {
                Runs::Body(callee) => Some(callee).filter(|&callee| is_inside(callee)),
                Runs::Library(callee) => Some(callee),
                Runs::Unknown(callee) => {
                    tables.unknown_calls.push(UnknownCallRow { site: edge.site });
                    callee
                }
            };
            tables.call_edges.extend(callee.map(|callee| CallEdgeRow { site: edge.site, callee, kind: edge.kind }));
        }
        let checks =
            self.alias_check_sites().map(|(site, callee)| CallEdgeRow { site, callee, kind: CallKind::Direct });
        tables.call_edges.extend(checks);
        tables.call_edges = sorted(std::mem::take(&mut tables.call_edges));
        tables.unknown_calls = sorted(std::mem::take(&mut tables.unknown_calls));
        let named = tables.call_edges.iter().map(|&CallEdgeRow { site, callee, kind }| {
            let ValueRow { file, line, column, .. } = facts[site];
            let [caller, callee] = [facts.function_of(site), callee].map(|function| facts[function].name.clone());
            CallRow { file: facts[file].path.clone(), line, column, caller, callee, kind }
        });
        tables.calls = sorted(named.collect());
    }

    fn alias_check_sites(&self) -> impl Iterator<Item = (ValueId, FunctionId)> {
        let facts = self.lookup.facts;
        let direct = facts.call_sites.iter().filter_map(|row| Some((row.value, row.callee?)));
        direct.filter(|&(_, callee)| is_alias_check(&facts[callee].name))
    }

    fn alias_checks(&self, tables: &PointsTo) -> Vec<AliasCheckRow> {
        let facts = self.lookup.facts;
        let checks = self.alias_check_sites().map(|(site, check)| {
            let mut arguments = self.lookup.operands_of(site).skip(1).map(|argument| tables.targets_of(argument));
            let pair = arguments.next().flatten().zip(arguments.next().flatten());
            AliasCheckRow {
                file: facts[facts[site].file].path.clone(),
                line: facts[site].line,
                check: facts[check].name.clone(),
                may_alias: pair.is_some_and(|(left, right)| tables.may_alias(left, right)),
            }
        });
        let mut checks: Vec<AliasCheckRow> = checks.collect();
        checks.sort_unstable();
        checks
    }

    fn object_rows(&self) -> Vec<ObjectRow> {
        let mut rows: Vec<ObjectRow> =
            (0..self.origins.len()).map(|index| self.object_row(ObjectId::new(index))).collect();
        for id in self.exported(self.object_sets(), self.escaped) {
            rows[id.index()].has_escaped = true;
        }
        rows
    }

    fn object_row(&self, id: ObjectId) -> ObjectRow {
        let facts = self.lookup.facts;
        let Origin { ref referent, phase, wrapper_call } = self.origins[id.index()];
        let row = |kind| ObjectRow {
            id,
            kind,
            name: self.name(id),
            global: None,
            function: None,
            slot: None,
            site: None,
            wrapper_call,
            ty: None,
            size: None,
            is_outside_entry: phase == Phase::Outside,
            has_escaped: false,
        };
        let made_at = |kind, site| ObjectRow { site: Some(site), function: Some(facts.function_of(site)), ..row(kind) };
        let size = referent.size(facts);
        match *referent {
            Referent::World => row(ObjectKind::World),
            Referent::Strings => row(ObjectKind::Strings),
            Referent::Library(_) => row(ObjectKind::Library),
            Referent::Global(global) => {
                ObjectRow { global: Some(global), ty: Some(facts[global].ty), size, ..row(ObjectKind::Global) }
            }
            Referent::Function(function) => ObjectRow { function: Some(function), ..row(ObjectKind::Function) },
            Referent::Varargs(function) => ObjectRow { function: Some(function), ..row(ObjectKind::Varargs) },
            Referent::Slot(slot) => {
                let SlotRow { function, ty, .. } = facts[slot];
                ObjectRow { slot: Some(slot), function: Some(function), ty: Some(ty), size, ..row(ObjectKind::Slot) }
            }
            Referent::Stack(site) => made_at(ObjectKind::Stack, site),
            Referent::Heap(site) => made_at(ObjectKind::Heap, site),
            Referent::StaticData(Holder::Parameter(site), ty) => {
                ObjectRow { ty, ..made_at(ObjectKind::StaticData, site) }
            }
            Referent::StaticData(Holder::Global(global), ty) => {
                ObjectRow { global: Some(global), ty, ..row(ObjectKind::StaticData) }
            }
        }
    }

    pub(crate) fn name(&self, id: ObjectId) -> Name {
        let facts = self.lookup.facts;
        let origin = &self.origins[id.index()];
        let variable = |variable: Option<VariableId>| variable.map_or("(temporary)", |variable| &facts[variable].name);
        let at = |name: &str, site: ValueId| format!("{name}@{}:{}", facts[facts[site].file].path, facts[site].line);
        Name::from(match origin.referent {
            Referent::World => "<world>".to_owned(),
            Referent::Strings => "<strings>".to_owned(),
            Referent::Library(ref name) => format!("<{name}>"),
            Referent::Global(global) => match facts[global].function {
                Some(function) => format!("{}:{}", facts[function].name, facts[global].name),
                None => facts[global].name.to_string(),
            },
            Referent::Function(function) => facts[function].name.to_string(),
            Referent::Varargs(function) => format!("{}:...", facts[function].name),
            Referent::Slot(slot) => format!("{}:{}", facts[facts[slot].function].name, variable(facts[slot].variable)),
            Referent::Stack(site) => at("stack", site),
            Referent::Heap(site) => {
                let call = origin.wrapper_call.unwrap_or(site);
                let callee = self.lookup.call_sites.get(call).and_then(|call| call.callee);
                at(callee.map_or("heap", |callee| &facts[callee].name), call)
            }
            Referent::StaticData(holder, ty) => {
                let holder = match holder {
                    Holder::Parameter(parameter) => variable(facts[parameter].variable),
                    Holder::Global(global) => &facts[global].name,
                };
                format!("<{} behind {holder}>", ty.map_or("data", |ty| &facts[ty].name))
            }
        })
    }
}
