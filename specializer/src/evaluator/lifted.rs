//! Static data as the residual's own, and what else the last pass hands to the linker.

use std::collections::{BTreeMap, BTreeSet};

use pefacts_ir::{
    Address as Target, Data, Diagnostic, FunctionId, GlobalId, Name, Qualifiers, Relocation, TypeId, TypeKind,
};

use super::Evaluator;
use super::setup::Given;
use crate::datum::Datum;
use crate::memory::{Content, Identity, ObjectId};
use crate::residual::{Assumption, Evaluation, Symbol, reachable};

impl Evaluator<'_> {
    /// The global that stands for a heap object of the static expressions. It gets its data at the end.
    pub(super) fn lifted_global(&mut self, id: ObjectId) -> GlobalId {
        if let Some(&global) = self.lifted.get(&id) {
            return global;
        }
        // With a static file, the generic code may get it instead.
        let is_constant = self.is_never_written(id) && self.request.world.files.is_empty();
        let name = format!("{}_{}", self.object_name(id), self.lifted.len());
        let global = self.global_for(id, name.into(), is_constant, Data::default());
        self.lifted.insert(id, global);
        global
    }

    /// A new global with the object's type, size and alignment.
    pub(super) fn global_for(&mut self, id: ObjectId, name: Name, is_constant: bool, data: Data) -> GlobalId {
        let (types, object) = (self.types, &self.objects[id]);
        let whole = object.ty.filter(|&ty| !object.is_punned && types.size(ty) == Some(object.size));
        let whole = whole.filter(|&ty| !self.may_outgrow_last_array(id, ty));
        let ty = whole.unwrap_or_else(|| types.array_of(TypeId::UNSIGNED_CHAR, Some(object.size.max(1))));
        let ty = if is_constant { types.qualified(ty, Qualifiers::CONST) } else { ty };
        // The program may keep a tag in the low bits of its address.
        let is_aligned = types.layout(ty).is_some_and(|it| it.align >= types.target.pointer_size);
        let align = (whole.is_none() || !is_aligned).then_some(types.target.biggest_align);
        self.additions.add_global(name, ty, align.max(object.align), data)
    }

    /// Whether a block that is taken to be a `ty` has room after a struct's last array, which programs then index on.
    fn may_outgrow_last_array(&self, id: ObjectId, ty: TypeId) -> bool {
        let (types, object) = (self.types, &self.objects[id]);
        let first = match *types.kind(ty) {
            // What the static expressions leave may hold pointers, and reads far better with its type.
            TypeKind::Array { element, .. } if !object.is_persistent => element,
            _ => ty,
        };
        let last_member = |&(start, ty): &(u64, TypeId)| types.fields(ty).last().map(|it| (start + it.offset(), it.ty));
        let innermost = std::iter::successors(Some((0, first)), last_member).skip(1).last();
        object.is_heap()
            && innermost.is_some_and(|(start, ty)| {
                matches!(types.kind(ty), TypeKind::Array { .. }) && start + types.size(ty).unwrap_or(0) < object.size
            })
    }

    pub(super) fn is_never_written(&self, object: ObjectId) -> bool {
        let is_wholly_fixed = || self.statics.fixed[object] == self.statics.initial[object];
        !self.objects[object].is_untracked && !self.lessons.written.contains_key(&object) && is_wholly_fixed()
    }

    /// Whether the program may write this global, whatever the user promises.
    fn is_written_anywhere(&self, global: GlobalId) -> bool {
        self.statics.promised.contains_key(&ObjectId::of_global(global)) && !self.effects.is_constant(global)
    }

    fn initial_data(&mut self, object: ObjectId) -> Data {
        let mut data = Data::default();
        for (offset, cell) in self.statics.initial[object].clone().iter() {
            let (target, addend) = match cell.content {
                Content::Fill(0) | Content::Undefined => continue,
                Content::Scalar(Datum::Function(function), _) => (Target::Function(function), 0),
                Content::Scalar(Datum::Address(address), _) => match self.objects[address.object].identity {
                    Identity::Global(global) => (Target::Global(global), address.offset),
                    // A pointer to freed memory is lifted too, since programs test it for null.
                    _ => (Target::Global(self.lifted_global(address.object)), address.offset),
                },
                _ => {
                    data.bytes.resize(offset as usize, 0);
                    cell.append_bytes(0..cell.size, &mut data.bytes);
                    continue;
                }
            };
            data.relocations.push(Relocation { offset, size: cell.size as u8, target, addend });
        }
        data
    }

    /// Whether the object's address may leave the residual, or be compared with one from outside.
    pub(super) fn is_identified(&self, object: ObjectId) -> bool {
        let may_leave = self.origins(object).any(|origin| self.effects.has_escaped(origin));
        may_leave && self.lessons.escaped.contains(&object) || self.compared.contains(&object)
    }

    pub(super) fn finish(mut self, entry: FunctionId, given: &[Given]) -> Result<Evaluation, Diagnostic> {
        let generic =
            self.generic_uses.iter().chain(&self.lessons.escaped_functions).map(|&function| Symbol::Function(function));
        let generic = reachable(generic, |symbol| symbol.references(self.program));
        self.refuse_freeing_static_data(&generic)?;
        let (entry, exploration) = (self.add_door(entry, given)?, self.exploration());

        let rewritten = self.statics.rewritten.clone().into_iter();
        let mut data: BTreeMap<GlobalId, Data> =
            rewritten.map(|global| (global, self.initial_data(ObjectId::of_global(global)))).collect();
        loop {
            let due: Vec<_> = self
                .lifted
                .iter()
                .filter(|(_, global)| !data.contains_key(global))
                .map(|(&object, &global)| (object, global))
                .collect();
            if due.is_empty() {
                break;
            }
            data.extend(due.into_iter().map(|(object, global)| (global, self.initial_data(object))));
        }

        if self.is_exhausted() {
            self.lessons
                .notes
                .push(Diagnostic::note("the budget of steps ran out, so part of the code is left generic"));
        }
        for &object in self
            .statics
            .promised
            .keys()
            .filter(|&&it| !self.is_read_only(it) && !self.is_provided(it))
            .collect::<Vec<_>>()
        {
            self.assumptions.insert(match self.statics.assigned.contains_key(&object) {
                true => Assumption::GlobalIsUnchanged(self.object_name(object).into()),
                false => Assumption::StaticDataIsUnchanged,
            });
        }
        let globals_where = |holds: &dyn Fn(GlobalId, ObjectId) -> bool| -> BTreeSet<GlobalId> {
            self.program.globals.keys().filter(|&global| holds(global, ObjectId::of_global(global))).collect()
        };
        Ok(Evaluation {
            exploration,
            entry,
            data,
            unwritten: globals_where(&|global, object| {
                // A guard is there because the user's word may not hold.
                let is_trusted = !self.request.is_guarded || !self.is_written_anywhere(global);
                self.program.is_read_only(global) || self.is_never_written(object) && is_trusted
            }),
            identified: globals_where(&|_, object| self.is_identified(object)),
            changed: globals_where(&|_, object| self.statics.changed.contains(&object)),
            promised: globals_where(&|global, object| {
                self.statics.promised.contains_key(&object) && !self.program.is_read_only(global)
            }),
            additions: self.additions,
            evaluated: self.evaluated,
            computed_gotos: self.computed_gotos,
            assumptions: self.assumptions,
            notes: self.lessons.notes,
        })
    }
}
