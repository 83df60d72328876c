//! Heap memory.
//!
//! An allocation is first taken to be virtual: it succeeds and the residual never makes it. If the residual turns out
//! to need its address, the next pass makes the call where the source does, and leaves it to tell if it failed.

use pefacts_ir::{TypeId, TypeKind, Value};

use super::Evaluator;
use super::frame::{Frame, extend_name};
use super::library::LibraryCall;
use crate::Assumption;
use crate::datum::{Address, Datum};
use crate::memory::{Cell, Cells, Content, EVERYTHING, Identity, LARGEST_TRACKED_SIZE, Object, ObjectId};
use crate::residual::Path;

/// What an object costs against the budget of steps, for the memory that it takes.
const STEPS_PER_OBJECT: u64 = 100;

impl Evaluator<'_> {
    /// A virtual object for the call or `alloca` at `instruction`.
    pub(super) fn allocate(&mut self, frame: &Frame, instruction: Value, size: u64, content: Content) -> ObjectId {
        let mut object = Object::new(Identity::Heap(self.allocations), size, None);
        (object.site, object.span) = (extend_name(frame.chain, instruction), frame.body.values[instruction].span);
        self.allocations += 1;
        self.steps += STEPS_PER_OBJECT;
        let object = self.objects.define(object);
        self.tables.remove(&object);
        self.memory.create(object, Cells::of(Cell::pending(size, content)));
        object
    }

    pub(super) fn run_allocation(&mut self, frame: &Frame, call: &LibraryCall) -> Option<Datum> {
        let instruction = call.site.instruction;
        let is_real = !self.is_setting_up
            && (self.lessons.are_all_allocations_real
                || self.lessons.real_allocations.contains(&extend_name(frame.chain, instruction)));
        let (size, content) = match call.name {
            "free" => return self.free(frame, call),
            "malloc" => (call.size(0)?, Content::Undefined),
            "calloc" => (call.size(0)?.checked_mul(call.size(1)?)?, Content::Fill(0)),
            "realloc" => (call.size(1).filter(|&size| size > 0)?, Content::Undefined),
            // Only a call that is left to the library gets a copy of such a string.
            "strdup" | "strndup" if !(is_real && self.is_left_behind(call.argument(0)?)) => {
                let most = if call.name == "strndup" { call.size(1)? } else { u64::MAX };
                let text = [self.bounded_string_at(call.argument(0)?, most)?, vec![0]].concat();
                (text.len() as u64, Content::Bytes { blob: text.into(), start: 0 })
            }
            _ => return None,
        };
        let old = match call.argument(0)? {
            pointer if call.name == "realloc" && pointer != Datum::NULL => Some(self.block_at(pointer)?),
            _ => None,
        };
        if size > LARGEST_TRACKED_SIZE || !self.types.is_pointer(call.result) {
            return None;
        }

        let kept = old.map(|old| self.known_cells(Datum::Address(Address::of(old)), size.min(self.objects[old].size)));
        let needs_old_block = kept.as_ref().is_some_and(|&(_, is_complete)| !is_complete) && !self.is_setting_up;
        let is_real = is_real || needs_old_block || old.is_some_and(|old| self.objects[old].home.is_some());
        if is_real && let Some((source, _)) = call.argument(0)?.provenance() {
            old.into_iter().for_each(|old| self.rule_out_table(old));
            self.expose(source, EVERYTHING);
        }
        let object = self.allocate(frame, instruction, size, content.clone());
        if is_real && let Datum::Residual(home) = self.emit_library_call(frame, call) {
            (self.objects[object].home, self.objects[object].may_be_null) = (Some(home), true);
            self.memory.create(object, Cells::of(Cell::stored(size, content)));
        }
        if let Some((old, (cells, _))) = old.zip(kept) {
            self.move_block(old, object, cells);
        }
        self.assumptions.extend((!is_real).then_some(Assumption::AllocationsSucceed));
        Some(Datum::Address(Address::of(object)))
    }

    fn move_block(&mut self, old: ObjectId, new: ObjectId, cells: Vec<(u64, Cell)>) {
        let size = self.objects[old].size.min(self.objects[new].size);
        // Only a real call copies anything, whatever a table held for the old block.
        let is_pending = self.objects[new].home.is_none();
        self.steps += cells.len() as u64;
        self.edit_cells(new, |held| {
            held.remove(0..size);
            let copy = if is_pending { Cell::pending } else { Cell::stored };
            cells.into_iter().for_each(|(offset, cell)| held.set(offset, copy(cell.size, cell.content)));
        });
        if is_pending {
            return self.release(old);
        }
        // The old block lives on if the call fails, and is the new one if it grew in place.
        self.thaw(old);
        if self.memory.has_escaped(old) {
            self.memory.escape(new);
        }
    }

    fn emit_library_call(&mut self, frame: &Frame, call: &LibraryCall) -> Datum {
        let arguments = call.arguments.iter().zip(&call.types).map(|(&datum, &ty)| self.peek(datum, ty)).collect();
        self.emit_call(frame, call.site.instruction, Datum::Function(call.function), arguments)
    }

    /// The live block, allocated by the code being evaluated, that starts at `pointer`.
    fn block_at(&self, pointer: Datum) -> Option<ObjectId> {
        let (object, _) = self.locate(pointer, 0).filter(|&(_, offset)| offset == 0)?;
        (self.objects[object].is_heap() && !self.objects[object].is_persistent).then_some(object)
    }

    fn free(&mut self, frame: &Frame, call: &LibraryCall) -> Option<Datum> {
        if call.argument(0)? != Datum::NULL {
            let block = self.block_at(call.argument(0)?)?;
            if self.objects[block].home.is_some() {
                self.emit_library_call(frame, call);
            }
            self.release(block);
        }
        Some(Datum::Undefined)
    }

    /// Another path may keep the block, so it lives on with nothing in it. A static expression has only one path.
    fn release(&mut self, block: ObjectId) {
        self.thaw(block);
        if self.is_setting_up {
            return self.memory.destroy(block);
        }
        let undefined = Cells::of(Cell::pending(self.objects[block].size, Content::Undefined));
        self.edit_cells(block, |cells| *cells = undefined);
    }

    /// The program holds a pointer to `pointee` at the start of this heap object. The largest such type names its parts.
    pub(super) fn note_heap_type(&mut self, object: ObjectId, pointee: TypeId) {
        let (types, data) = (self.types, &mut self.objects[object]);
        let is_data = !matches!(types.kind(pointee), TypeKind::Void | TypeKind::Function(_));
        let Some(size) =
            types.size(pointee).filter(|&size| is_data && size > 0 && size <= data.size && !data.is_persistent)
        else {
            return;
        };
        let earlier = data.ty.map(|ty| match *types.kind(ty) {
            TypeKind::Array { element, .. } => element,
            _ => ty,
        });
        if earlier.and_then(|earlier| types.size(earlier)).is_some_and(|earlier| earlier >= size) {
            return;
        }
        let pointee = types.unqualified(pointee);
        let is_open_ended = types
            .fields(pointee)
            .last()
            .is_some_and(|last| matches!(types.kind(last.ty), TypeKind::Array { length: None | Some(0 | 1), .. }));
        let count = if is_open_ended { 1 } else { data.size / size };
        data.ty = Some(if count == 1 { pointee } else { types.array_of(pointee, Some(count)) });
        let holds = |earlier| {
            Path::find(types, pointee, 0, &|part| types.canonical(part) == types.canonical(earlier)).is_some()
        };
        data.is_punned |= earlier.is_some_and(|earlier| !types.fields(earlier).is_empty() && !holds(earlier));
    }

    /// The program uses a member of the `record` at `address`.
    pub(super) fn note_heap_record(&mut self, address: Address, record: TypeId) {
        let (types, object) = (self.types, address.object);
        let is_record = |part| types.canonical(part) == types.canonical(record);
        let data = &self.objects[object];
        if !data.is_heap() || data.is_punned || address.offset == 0 && data.ty.is_some_and(is_record) {
            return;
        }
        if address.offset == 0 {
            self.note_heap_type(object, record);
        }
        let data = &mut self.objects[object];
        data.is_punned |=
            data.ty.is_none_or(|whole| Path::find(types, whole, address.offset as u64, &is_record).is_none());
    }
}
