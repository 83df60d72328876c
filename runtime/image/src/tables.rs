//! The results of the analyses, as far as the evaluator and its strategies read them.

use pefacts_facts::{BindingTimes, Facts, PointsTo, Relation, SideEffects, Tables as _};
use serde::{Deserialize, Serialize};

use crate::StrategyChoice;

#[derive(Default)]
pub struct Tables {
    /// Only `functions`.
    pub facts: Facts,
    /// Only `objects`.
    pub points_to: PointsTo,
    pub side_effects: SideEffects,
    pub binding_times: BindingTimes,
}

/// Each relation that has rows, as TSV after its position among all.
#[derive(Serialize, Deserialize)]
pub struct PackedTables(Vec<(usize, Vec<u8>)>);

impl Tables {
    pub fn new(facts: &Facts, points_to: PointsTo, side_effects: SideEffects, binding_times: BindingTimes) -> Tables {
        let facts = Facts { functions: facts.functions.clone(), ..Facts::default() };
        Tables {
            facts,
            points_to: PointsTo { objects: points_to.objects, ..PointsTo::default() },
            side_effects,
            binding_times,
        }
    }

    fn relations(&mut self) -> Vec<&mut dyn Relation> {
        let Tables { facts, points_to, side_effects, binding_times } = self;
        let groups = [
            facts.relations_mut(),
            points_to.relations_mut(),
            side_effects.relations_mut(),
            binding_times.relations_mut(),
        ];
        groups.into_iter().flatten().collect()
    }

    pub fn pack(mut self, strategy: StrategyChoice) -> std::io::Result<PackedTables> {
        self.side_effects.effects.clear();
        if strategy != StrategyChoice::Offline {
            self.binding_times.actions.clear();
        }
        let mut packed = Vec::new();
        for (position, relation) in self.relations().into_iter().enumerate().filter(|(_, it)| it.row_count() > 0) {
            let mut file = Vec::new();
            relation.write_tsv(&mut file)?;
            packed.push((position, file));
        }
        Ok(PackedTables(packed))
    }
}

impl PackedTables {
    pub fn unpack(&self) -> Result<Tables, String> {
        let mut tables = Tables::default();
        let mut relations = tables.relations();
        for (position, file) in &self.0 {
            let relation = relations.get_mut(*position).ok_or("the generated file has an unknown table")?;
            let mut lines = file.split(|&byte| byte == b'\n').skip(1).filter(|line| !line.is_empty());
            lines.try_for_each(|line| relation.push_line(line)).ok_or("the generated file has a damaged table")?;
        }
        Ok(tables)
    }
}
