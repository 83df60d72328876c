//! What the binding-time analysis is given, with the few indexes that it adds.

use cranelift_entity::{EntitySet, SecondaryMap};
use pefacts_facts::libc::{Action, Behaviour};
use pefacts_facts::*;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::Request;

/// An address with more targets than this is too vague to follow values through.
const MOST_TARGETS: usize = 16;

/// What matters here of a set of addresses.
#[derive(Clone, Default)]
pub struct Summary {
    /// The targets that can change, unless there are too many or the world is among them.
    pub variables: Option<Vec<(ObjectId, Place)>>,
    pub static_data: SmallVec<[ObjectId; 2]>,
    pub has_constants: bool,
}

pub struct Program<'a> {
    pub facts: &'a Facts,
    pub lookup: &'a Lookup<'a>,
    pub points_to: &'a PointsTo,
    pub effects: &'a SideEffects,
    pub request: &'a Request,
    pub global_objects: SecondaryMap<GlobalId, Option<ObjectId>>,
    pub slot_objects: SecondaryMap<SlotId, Option<ObjectId>>,
    /// Whether nothing has run before the entry.
    pub starts_program: bool,
    pub static_objects: Vec<ObjectId>,
    /// The objects that nothing writes.
    pub constants: EntitySet<ObjectId>,
    /// The fields of static data that the entry assigns by name.
    pub assigned_fields: EntitySet<FieldId>,
    targets: Grouped<'a, ValueId, PointsToRow>,
    instruction_effects: Grouped<'a, ValueId, InstructionEffectRow>,
    summaries: Vec<Summary>,
}

impl<'a> Program<'a> {
    pub fn new(
        lookup: &'a Lookup<'a>,
        points_to: &'a PointsTo,
        effects: &'a SideEffects,
        request: &'a Request,
    ) -> Program<'a> {
        let mut program = Program {
            facts: lookup.facts,
            lookup,
            points_to,
            effects,
            request,
            global_objects: SecondaryMap::new(),
            slot_objects: SecondaryMap::new(),
            starts_program: lookup.facts[request.root.entry].name == "main"
                && !lookup.facts.functions.iter().any(|row| row.is_constructor),
            static_objects: Vec::new(),
            constants: EntitySet::new(),
            assigned_fields: EntitySet::new(),
            targets: Grouped::new(&points_to.points_to, |row| row.value),
            instruction_effects: Grouped::new(&effects.instruction_effects, |row| row.value),
            summaries: Vec::new(),
        };
        points_to.objects.iter().for_each(|object| program.index(object));
        let set_count = points_to.target_sets.last().map_or(0, |row| row.set.as_u32() + 1);
        program.summaries =
            (0..set_count).into_par_iter().map(|set| program.summarize(TargetSetId::from_u32(set))).collect();
        program.assigned_fields = program.find_assigned_fields();
        program
    }

    fn index(&mut self, object: &ObjectRow) {
        match (object.kind, object.global, object.slot) {
            (ObjectKind::Global, Some(global), _) => {
                self.global_objects[global] = Some(object.id);
                let is_overridden = self.request.dynamics.contains(&super::Subject::Global(global));
                if self.effects.is_constant(global) && !is_overridden {
                    self.constants.insert(object.id);
                }
            }
            (ObjectKind::Slot, _, Some(slot)) if !object.is_outside_entry => self.slot_objects[slot] = Some(object.id),
            (ObjectKind::StaticData, ..) => self.static_objects.push(object.id),
            (ObjectKind::Strings | ObjectKind::Function, ..) => drop(self.constants.insert(object.id)),
            _ => {}
        }
    }

    fn summarize(&self, set: TargetSetId) -> Summary {
        let mut summary = Summary { variables: Some(Vec::new()), ..Summary::default() };
        for part in self.points_to.parts(set) {
            let members = rows_of(&self.points_to.object_sets, part.objects, |row| row.set);
            let has = |object| members.binary_search_by_key(&object, |row| row.object).is_ok();
            summary.static_data.extend(self.static_objects.iter().copied().filter(|&object| has(object)));
            for &ObjectSetRow { object, .. } in members {
                let Some(variables) = &mut summary.variables else { break };
                match self.points_to[object].kind {
                    ObjectKind::StaticData => {}
                    _ if self.constants.contains(object) => summary.has_constants = true,
                    _ if object == ObjectId::WORLD || variables.len() == MOST_TARGETS => summary.variables = None,
                    _ => variables.push((object, part.place())),
                }
            }
        }
        summary
    }

    fn find_assigned_fields(&self) -> EntitySet<FieldId> {
        let field_of = |mut address: ValueId| {
            while self.facts[address].op == Op::Element {
                address = self.lookup.operand(address, 0);
            }
            self.lookup.members.get(address).filter(|_| self.facts[address].op == Op::Member).map(|row| row.field)
        };
        let stores = self.effects.instruction_effects.iter().filter(|row| self.facts[row.value].op == Op::Store);
        let addresses = stores.map(|row| self.lookup.operand(row.value, 0));
        let reaches_static_data = |&address: &ValueId| self.summary_of(address).is_some_and(Summary::has_static_data);
        super::set_of(addresses.filter(reaches_static_data).filter_map(field_of))
    }

    pub fn targets_of(&self, value: ValueId) -> Option<TargetSetId> {
        self.targets.get(value).map(|row| row.targets)
    }

    pub fn summary(&self, set: TargetSetId) -> &Summary {
        &self.summaries[set.as_u32() as usize]
    }

    pub fn summary_of(&self, value: ValueId) -> Option<&Summary> {
        self.targets_of(value).map(|set| self.summary(set))
    }

    pub fn reads_of(&self, instruction: ValueId) -> Option<EffectSetId> {
        self.instruction_effects.get(instruction)?.reads
    }

    pub fn writes_of(&self, instruction: ValueId) -> Option<EffectSetId> {
        self.instruction_effects.get(instruction)?.writes
    }

    /// What a library function does, if the specializer can run it. A block that `realloc` moves is not followed.
    pub fn early_behaviour(&self, function: FunctionId) -> Option<&'a Behaviour> {
        self.lookup.behaviour(function).filter(|it| it.runs_early() && !(it.has(Action::Frees) && it.allocates()))
    }

    pub fn constant(&self, value: ValueId) -> Option<i64> {
        self.lookup.constants.get(value).map(|row| row.number)
    }

    pub fn is_pointer(&self, value: ValueId) -> bool {
        self.facts.type_of(value).kind == TypeKind::Pointer
    }

    /// Whether a function may come by static input that it is not passed as a whole parameter.
    pub fn has_static_globals(&self) -> bool {
        !self.request.root.static_globals.is_empty() || !self.request.static_members.is_empty() || self.starts_program
    }
}

impl Summary {
    pub fn has_static_data(&self) -> bool {
        !self.static_data.is_empty()
    }
}
