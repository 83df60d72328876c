//! The results of the side-effect analysis, in terms of the IR.

use pefacts_facts::{EffectPartId, EffectSetId, Facts, ObjectKind, PointsTo, SideEffects, SlotId, ValueId};
use pefacts_ir::{FunctionId, GlobalId, Slot, Value};
use rustc_hash::FxHashSet;

/// Where an object comes from, as far as the analyses tell objects apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Global(GlobalId),
    Slot(FunctionId, Slot),
    /// Allocated during a call of the entry.
    Allocated,
    /// Reached from a static value.
    StaticData,
    /// It could be any of these.
    Unknown,
}

/// An instruction of the source program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    pub function: FunctionId,
    pub instruction: Value,
}

/// What each instruction may read and write within calls of the entry.
pub struct Effects<'a> {
    facts: &'a Facts,
    side_effects: &'a SideEffects,
    members: FxHashSet<(EffectPartId, Origin)>,
    escaped: FxHashSet<Origin>,
}

/// What an object of the points-to analysis stands for. `None` is for what the evaluator never tracks.
pub(crate) fn origin(facts: &Facts, points_to: &PointsTo, object: pefacts_facts::ObjectId) -> Option<Origin> {
    let row = &points_to[object];
    let slot = |(function, slot): (FunctionId, SlotId)| {
        Origin::Slot(function, Slot::from_u32(slot.as_u32() - facts[function].first_slot))
    };
    match row.kind {
        ObjectKind::Global => row.global.map(Origin::Global),
        ObjectKind::Slot => row.function.zip(row.slot).map(slot),
        ObjectKind::Stack | ObjectKind::Heap => Some(Origin::Allocated),
        ObjectKind::StaticData => Some(Origin::StaticData),
        ObjectKind::World | ObjectKind::Strings | ObjectKind::Function | ObjectKind::Varargs | ObjectKind::Library => {
            None
        }
    }
}

impl<'a> Effects<'a> {
    /// The analyses must have been rooted at the entry.
    pub fn new(facts: &'a Facts, points_to: &PointsTo, side_effects: &'a SideEffects) -> Effects<'a> {
        let members =
            side_effects.effect_parts.iter().filter_map(|row| Some((row.part, origin(facts, points_to, row.object)?)));
        let escaped =
            points_to.objects.iter().filter(|row| row.has_escaped).filter_map(|row| origin(facts, points_to, row.id));
        Effects { facts, side_effects, members: members.collect(), escaped: escaped.collect() }
    }

    pub(crate) fn is_constant(&self, global: GlobalId) -> bool {
        self.side_effects.is_constant(global)
    }

    /// Whether code outside the program may get hold of such an object's address.
    pub(crate) fn has_escaped(&self, origin: Origin) -> bool {
        self.escaped.contains(&origin)
    }

    /// `None` if the analysis did not reach the instruction.
    fn sets(&self, site: Site) -> Option<[Option<EffectSetId>; 2]> {
        let first = self.facts.functions.get(site.function.as_u32() as usize)?.first_value;
        let row = self.side_effects.of_instruction(ValueId::from_u32(first + site.instruction.as_u32()))?;
        Some([row.reads, row.writes])
    }

    fn holds(&self, set: Option<EffectSetId>, origin: Origin) -> bool {
        self.side_effects.parts(set).any(|part| origin == Origin::Unknown || self.members.contains(&(part, origin)))
    }

    pub(crate) fn may_write(&self, site: Site, origin: Origin) -> bool {
        self.sets(site).is_none_or(|[_, writes]| self.holds(writes, origin))
    }

    pub(crate) fn may_touch(&self, site: Site, origin: Origin) -> bool {
        self.sets(site).is_none_or(|sets| sets.into_iter().any(|set| self.holds(set, origin)))
    }
}
