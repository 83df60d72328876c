//! The relation `effects`, which has names in place of ids.
//!
//! In a library most functions may touch most globals, so it grows with the square of the program's size. No analysis
//! reads it, and its rows are made only as they are written.

use std::collections::BTreeMap;
use std::io;

use cranelift_entity::SecondaryMap;
use pefacts_facts::*;

use crate::points_to::{Solution, sorted};

pub struct NamedEffects {
    /// The parts that the functions of each name touch.
    touched: BTreeMap<Name, Vec<(Effect, EffectPartId)>>,
    /// Sorted. Positions in this are much cheaper to sort than the names.
    names: Vec<Name>,
    members: SecondaryMap<EffectPartId, Vec<usize>>,
}

impl NamedEffects {
    pub fn new(solution: &Solution, tables: &SideEffects) -> NamedEffects {
        let mut touched = BTreeMap::<Name, Vec<_>>::new();
        for row in &tables.function_effects {
            let own = touched.entry(solution.lookup.facts[row.function].name.clone()).or_default();
            for (effect, set) in
                [(Effect::Reads, row.reads), (Effect::Writes, row.writes), (Effect::MustWrite, row.must_write)]
            {
                own.extend(tables.parts(set).map(|part| (effect, part)));
            }
        }
        let parts = sorted(touched.values().flatten().map(|&(_, part)| part).collect());
        let listed = Vec::from_iter(parts.into_iter().map(|part| (part, listed_objects(solution, tables, part))));

        let objects = sorted(listed.iter().flat_map(|(_, objects)| objects).copied().collect());
        let named = Vec::from_iter(objects.into_iter().map(|object| (object, solution.name(object))));
        let names = sorted(named.iter().map(|(_, name)| name.clone()).collect());
        let positions: SecondaryMap<ObjectId, usize> =
            named.iter().map(|(object, name)| (*object, names.partition_point(|other| other < name))).collect();
        let members = listed.into_iter().map(|(part, it)| (part, sorted(it.iter().map(|&it| positions[it]).collect())));
        NamedEffects { touched, members: members.collect(), names }
    }

    fn rows_of<'a>(&'a self, function: &'a Name, parts: &[(Effect, EffectPartId)]) -> impl Iterator<Item = EffectRow> {
        let own = parts.iter().flat_map(|&(effect, part)| self.members[part].iter().map(move |&name| (effect, name)));
        let row = |(effect, name): (_, usize)| EffectRow {
            function: function.clone(),
            effect,
            object: self.names[name].clone(),
        };
        sorted(own.collect()).into_iter().map(row)
    }
}

impl Sheet for NamedEffects {
    fn info(&self) -> &'static RelationInfo {
        EffectRow::INFO
    }

    /// A name that is in several parts counts for each.
    fn row_count(&self) -> usize {
        self.touched.values().flatten().map(|&(_, part)| self.members[part].len()).sum()
    }

    fn write_tsv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        folder::write_rows::<EffectRow>(self.touched.iter().flat_map(|(name, parts)| self.rows_of(name, parts)), out)
    }
}

/// The members of a part, but for the stack and heap objects that the world stands for.
fn listed_objects(solution: &Solution, tables: &SideEffects, part: EffectPartId) -> Vec<ObjectId> {
    // The part that holds the world holds only what has escaped.
    let has_world = tables.part_contains(part, ObjectId::WORLD);
    tables.part_members(part).filter(|&object| !(has_world && solution.referent(object).is_made_by_calls())).collect()
}
