//! The relation `effects`, which has names in place of ids. It is the largest by far, and no analysis reads it.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use pefacts_facts::*;

use crate::points_to::{Solution, sorted};

/// In a library most functions may touch most globals, so the full table grows with the square of its size. Past this
/// many rows, large parts are listed once.
const MOST_ROWS: usize = 1_000_000;
const LEAST_LARGE_PART: usize = 32;

/// The parts that the functions of each name touch.
type Touched = BTreeMap<Name, Vec<(Effect, EffectPartId)>>;

pub fn add_names(solution: &Solution, tables: &mut SideEffects) {
    let mut touched = Touched::new();
    for row in &tables.function_effects {
        let own = touched.entry(solution.lookup.facts[row.function].name.clone()).or_default();
        for (effect, set) in
            [(Effect::Reads, row.reads), (Effect::Writes, row.writes), (Effect::MustWrite, row.must_write)]
        {
            own.extend(tables.parts(set).map(|part| (effect, part)));
        }
    }
    touched.values_mut().for_each(|own| *own = sorted(std::mem::take(own)));
    let used = sorted(touched.values().flatten().copied().collect());
    let listed = listed_objects(solution, tables, sorted(used.iter().map(|it| it.1).collect()));
    let names = Names::new(solution, &listed);

    let row_count: usize = touched.values().flatten().map(|&(_, part)| names.members[part].len()).sum();
    let is_abridged = |part: EffectPartId| row_count > MOST_ROWS && names.members[part].len() >= LEAST_LARGE_PART;
    for &(effect, part) in used.iter().filter(|it| is_abridged(it.1)) {
        touched.entry(stand_in(part)).or_default().push((effect, part));
    }
    let mut rows = Vec::new();
    for (function, parts) in touched {
        let mut own = Vec::new();
        for (effect, part) in parts {
            if is_abridged(part) && function != stand_in(part) {
                own.push((effect, names.position(&stand_in(part))));
            } else {
                own.extend(names.members[part].iter().map(|&name| (effect, name)));
            }
        }
        let row = |(effect, name): (_, usize)| EffectRow {
            function: function.clone(),
            effect,
            object: names.all[name].clone(),
        };
        rows.extend(sorted(own).into_iter().map(row));
    }
    tables.effects = rows;
}

fn stand_in(part: EffectPartId) -> Name {
    Name::from(format!("<part {}>", part.as_u32()))
}

/// The members of each part, but for the stack and heap objects that the world stands for.
fn listed_objects(
    solution: &Solution,
    tables: &SideEffects,
    parts: Vec<EffectPartId>,
) -> Vec<(EffectPartId, Vec<ObjectId>)> {
    let listed = |part| {
        // The part that holds the world holds only what has escaped.
        let has_world = tables.part_contains(part, ObjectId::WORLD);
        tables
            .part_members(part)
            .filter(|&object| !(has_world && solution.referent(object).is_made_by_calls()))
            .collect()
    };
    parts.into_iter().map(|part| (part, listed(part))).collect()
}

/// Positions among the sorted names are much cheaper to sort than the names.
struct Names {
    all: Vec<Name>,
    members: SecondaryMap<EffectPartId, Vec<usize>>,
}

impl Names {
    fn new(solution: &Solution, parts: &[(EffectPartId, Vec<ObjectId>)]) -> Names {
        let mut of_objects = SecondaryMap::<ObjectId, Option<Name>>::new();
        for &object in parts.iter().flat_map(|it| &it.1) {
            of_objects[object].get_or_insert_with(|| solution.name(object));
        }
        let all = of_objects.values().flatten().cloned().chain(parts.iter().map(|it| stand_in(it.0)));
        let mut names = Names { all: sorted(all.collect()), members: SecondaryMap::new() };
        let position = |(object, name): (_, &Option<Name>)| Some((object, names.position(name.as_ref()?)));
        let positions: SecondaryMap<ObjectId, usize> = of_objects.iter().filter_map(position).collect();
        for (part, objects) in parts {
            names.members[*part] = sorted(objects.iter().map(|&object| positions[object]).collect());
        }
        names
    }

    fn position(&self, name: &Name) -> usize {
        self.all.partition_point(|other| other < name)
    }
}
