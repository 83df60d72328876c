//! Loads and stores of scalars.

use std::ops::Range;

use pefacts_ir::{Access, BitField, Linkage, Op, TypeId};

use super::Evaluator;
use super::barrier::{Callee, Reach};
use crate::Origin;
use crate::datum::Datum;
use crate::effects::Site;
use crate::memory::{Cell, Cells, Content, EVERYTHING, Identity, Memory, ObjectId};

impl Evaluator<'_> {
    /// `None` if the object is dead in `memory`.
    pub(super) fn cells_in<'m>(&'m self, memory: &'m Memory, object: ObjectId) -> Option<&'m Cells> {
        match memory.objects.get(&object) {
            Some(contents) => Some(&contents.cells),
            None => self.objects[object].is_persistent.then(|| &self.statics.fixed[object]),
        }
    }

    pub(super) fn cells(&self, object: ObjectId) -> Option<&Cells> {
        self.cells_in(&self.memory, object)
    }

    pub(super) fn edit_cells<T>(&mut self, object: ObjectId, edit: impl FnOnce(&mut Cells) -> T) -> Option<T> {
        if self.objects[object].is_persistent && !self.memory.objects.contains_key(&object) {
            self.memory.create(object, self.statics.fixed[object].clone());
        }
        self.memory.objects.get_mut(&object).map(|contents| edit(&mut contents.cells))
    }

    /// Whether nothing but the code that the evaluator follows can reach the object.
    pub(super) fn is_private(&self, memory: &Memory, object: ObjectId) -> bool {
        let data = &self.objects[object];
        match data.is_persistent {
            true => {
                data.is_heap() && self.statics.promised.contains_key(&object) && !self.lessons.escaped.contains(&object)
            }
            false => !memory.has_escaped(object),
        }
    }

    /// Whether its cells may live in variables until other code has to see them. No reader of the residual looks for
    /// the stores to a `static` object that never leaves the program.
    pub(super) fn defers_stores(&self, memory: &Memory, object: ObjectId) -> bool {
        let is_secluded = |global| {
            self.program.globals[global].symbol.linkage == Linkage::Internal
                && !self.statics.distrusts_effects
                && !self.effects.has_escaped(Origin::Global(global))
        };
        self.is_private(memory, object)
            || matches!(self.objects[object].identity, Identity::Global(global) if is_secluded(global))
    }

    /// The object and offset of the `size` bytes at `pointer`, if they are known and lie within a live object.
    pub(super) fn locate(&self, pointer: Datum, size: u64) -> Option<(ObjectId, u64)> {
        let address = pointer.address().filter(|it| self.objects[it.object].holds(it.offset, size))?;
        self.cells(address.object).map(|_| (address.object, address.offset as u64))
    }

    pub(super) fn read(&self, object: ObjectId, offset: u64, ty: TypeId) -> Option<Datum> {
        self.cells(object)?.read(offset, self.types.size(ty)?, ty, self.types)
    }

    /// Replaces part of an object. The residual stores it now, or when it has to.
    pub(super) fn write_cells(
        &mut self,
        site: Site,
        object: ObjectId,
        range: Range<u64>,
        cells: impl IntoIterator<Item = (u64, Cell)>,
    ) {
        self.make_room(site, object, range.clone());
        let mut is_known = true;
        let grown = self.edit_cells(object, |held| {
            let before = held.len();
            for (offset, cell) in cells {
                is_known &= cell.datum().is_none_or(Datum::is_known);
                held.set(range.start + offset, Cell::pending(cell.size, cell.content));
            }
            held.len().saturating_sub(before)
        });
        // New cells take memory, so they count for more against the budget.
        self.steps += 16 * grown.unwrap_or(0) as u64;

        if self.objects[object].is_untracked {
            self.flush(object, range.clone());
            self.edit_cells(object, |held| held.remove(range));
        } else if self.is_followed(object) {
            // Other pointers may lead here too.
            self.flush(object, range);
        } else if self.silent.is_some() {
            self.silent_writers[object] = self.silent;
        } else if !(self.defers_stores(&self.memory, object) || is_known && self.statics.is_program_start) {
            // Others will look at it anyway, and the store reads best where the source has it.
            self.flush(object, range);
        }
    }

    pub(super) fn write(&mut self, site: Site, object: ObjectId, offset: u64, datum: Datum, ty: TypeId) {
        let size = self.types.size(ty).unwrap_or(0);
        let content = if datum == Datum::Undefined { Content::Undefined } else { Content::Scalar(datum, ty) };
        self.write_cells(site, object, offset..offset + size, [(0, Cell::pending(size, content))]);
    }

    pub(super) fn note_folded_read(&mut self, pointer: Datum) {
        if self.reads.len() < self.most_reads {
            self.reads.extend(pointer.address().map(|address| (address.object, address.offset as u64)));
        }
    }

    /// A test has shown what a cell holds.
    pub(super) fn refine_cell(&mut self, object: ObjectId, offset: u64, datum: Datum, ty: TypeId) {
        let size = self.types.size(ty).unwrap_or(0);
        self.edit_cells(object, |cells| {
            let is_pending = cells.has_pending(offset..offset + size);
            cells.set(offset, Cell { size, content: Content::Scalar(datum, ty), is_pending });
        });
    }

    /// Prepares for all of `range` to be overwritten. A residual value that it only partly covers has to be stored.
    pub(super) fn make_room(&mut self, site: Site, object: ObjectId, range: Range<u64>) {
        self.order_with_aliases(site, object, true);
        self.note_write(object, range.clone());
        if self.cells(object).is_some_and(|cells| cells.is_one_cell(&range)) {
            return;
        }
        for cut in [range.start, range.end] {
            let straddles = |(start, cell): (u64, &Cell)| start < cut && !cell.is_divisible();
            if self.cells(object).and_then(|cells| cells.at(cut)).is_some_and(straddles) {
                self.expose(object, cut..cut + 1);
            }
        }
    }

    /// What a dynamic argument points to may also be reached in other ways.
    fn order_with_aliases(&mut self, site: Site, object: ObjectId, writes: bool) {
        if matches!(self.objects[object].identity, Identity::Pointee(_)) && !self.is_setting_up {
            let own = self.is_followed(object).then(|| self.memory.objects.remove(&object)).flatten();
            self.synchronize(site, if writes { Reach::Writes(Callee::None) } else { Reach::Reads });
            self.memory.objects.extend(own.map(|contents| (object, contents)));
        }
    }

    fn note_write(&mut self, object: ObjectId, range: Range<u64>) {
        self.thaw(object);
        self.forget_followed_aliases(object);
        self.note_static_write(object, range.clone());
        self.variants.note_write(object, range);
    }

    /// Brings the residual's memory up to date, for an access that stays in the residual.
    pub(super) fn expose(&mut self, object: ObjectId, range: Range<u64>) {
        self.flush(object, range.clone());
        self.variants.note_read(object, range.clone());
        if self.objects[object].is_persistent {
            self.note_static_read(object, range);
        }
    }

    /// The residual may write `range`, which has been flushed.
    pub(super) fn forget(&mut self, object: ObjectId, range: Range<u64>) {
        self.rule_out_table(object);
        self.note_write(object, range.clone());
        if self.cells(object).is_some_and(|cells| cells.overlapping(range.clone()).next().is_some()) {
            let is_known = |(_, cell): (u64, &Cell)| {
                cell.content != Content::Undefined && cell.datum().is_none_or(Datum::is_known)
            };
            if self.request.is_traced
                && self.cells(object).is_some_and(|it| it.overlapping(range.clone()).any(is_known))
            {
                self.trace_barrier(object);
            }
            self.edit_cells(object, |cells| cells.remove(range));
        }
    }

    /// Prepares for a residual access of `size` bytes at `pointer`, or of any number that follow it.
    pub(super) fn prepare_access(&mut self, site: Site, pointer: Datum, size: Option<u64>, writes: bool) {
        let (object, range) = match (pointer, size) {
            (Datum::Address(address), _) if self.objects[address.object].holds(address.offset, size.unwrap_or(0)) => {
                let start = address.offset as u64;
                (address.object, start..size.map_or(u64::MAX, |size| start + size))
            }
            (Datum::Address(address), _) => {
                self.has_strayed |=
                    !writes && self.objects[address.object].is_persistent && self.objects[address.object].size > 0;
                (address.object, EVERYTHING)
            }
            (Datum::Inside { object, extent, .. }, Some(_)) => (object, extent.bytes()),
            (Datum::Inside { object, extent, .. }, None) => (object, extent.bytes().start..u64::MAX),
            _ => return self.synchronize(site, if writes { Reach::Writes(Callee::None) } else { Reach::Reads }),
        };
        self.order_with_aliases(site, object, writes);
        if writes {
            self.rule_out_table(object);
        }
        self.expose(object, range.clone());
        if writes {
            self.forget(object, range);
        }
    }

    pub(super) fn load(&mut self, site: Site, pointer: Datum, ty: TypeId, access: Access) -> Datum {
        if let Some(field) = access.bit_field {
            return self.load_bit_field(site, pointer, ty, access, field);
        }
        let size = self.types.size(ty).unwrap_or(0);
        let place = self.locate(pointer, size).filter(|_| self.is_plain(access));
        if let Some(datum) = place.and_then(|(object, offset)| self.cells(object)?.read(offset, size, ty, self.types)) {
            self.note_folded_read(pointer);
            return datum;
        }
        self.prepare_ordered_access(site, pointer, size, access, false);
        let (address, ty, access) = match place {
            Some((object, offset)) => self.place(object, offset, ty),
            None => (self.peek_pointer(pointer, ty), ty, access),
        };
        let load = self.out.emit(Op::Load { address, access }, ty);
        self.note_residual_load(load, pointer);
        Datum::Residual(load)
    }

    pub(super) fn store(&mut self, site: Site, pointer: Datum, datum: Datum, ty: TypeId, access: Access) {
        if let Some(field) = access.bit_field {
            return self.store_bit_field(site, pointer, datum, ty, access, field);
        }
        let size = self.types.size(ty).unwrap_or(0);
        if let Some((object, offset)) = self.locate(pointer, size).filter(|_| self.is_plain(access)) {
            return self.write(site, object, offset, datum, ty);
        }
        let value = self.lift_exactly(datum, ty);
        self.prepare_ordered_access(site, pointer, size, access, true);
        let address = self.peek_pointer(pointer, ty);
        self.out.emit(Op::Store { address, value, access }, TypeId::VOID);
    }

    /// Nothing else runs while the static expressions do.
    pub(super) fn is_plain(&self, access: Access) -> bool {
        self.is_setting_up || !access.is_volatile && !access.is_atomic
    }

    fn prepare_ordered_access(&mut self, site: Site, pointer: Datum, size: u64, access: Access, writes: bool) {
        if access.is_atomic {
            self.synchronize(site, Reach::Everything);
        }
        self.prepare_access(site, pointer, Some(size), writes);
    }

    /// The offset of the first byte that a bit-field touches, how many it touches, and its first bit and width there.
    fn bit_field_bytes(&self, field: BitField) -> (i64, u64, u32, u32) {
        let field = &self.types.fields(field.record)[field.field as usize];
        let (shift, width) = (field.first_bit(), field.bit_width.unwrap_or(0));
        (field.offset() as i64, (shift + width).div_ceil(8).into(), shift, width)
    }

    /// The bytes that hold a bit-field, as a number, and where they are.
    fn bit_field_storage(&self, bytes: Datum, size: u64, access: Access) -> Option<(u128, ObjectId, u64)> {
        let (object, offset) = self.locate(bytes, size).filter(|_| self.is_plain(access) && size <= 16)?;
        let mut storage = Vec::new();
        self.cells(object)?.append_bytes(offset..offset + size, &mut storage)?;
        storage.resize(16, 0);
        Some((u128::from_le_bytes(storage.try_into().ok()?), object, offset))
    }

    fn load_bit_field(&mut self, site: Site, record: Datum, ty: TypeId, access: Access, field: BitField) -> Datum {
        let (offset, size, shift, width) = self.bit_field_bytes(field);
        let bytes = record.address().map_or(record, |address| Datum::Address(address.plus(offset)));
        if let (Some((storage, ..)), Some(scalar)) =
            (self.bit_field_storage(bytes, size, access), self.types.scalar(ty))
        {
            let raised = storage << (128 - shift - width);
            let bits =
                if scalar.is_signed() { (raised as i128 >> (128 - width)) as u128 } else { raised >> (128 - width) };
            return Datum::Bits(scalar.truncate(bits));
        }
        self.prepare_ordered_access(site, bytes, size, access, false);
        let address = self.peek_pointer(record, field.record);
        Datum::Residual(self.out.emit(Op::Load { address, access }, ty))
    }

    fn store_bit_field(
        &mut self,
        site: Site,
        record: Datum,
        datum: Datum,
        ty: TypeId,
        access: Access,
        field: BitField,
    ) {
        let (offset, size, shift, width) = self.bit_field_bytes(field);
        let bytes = record.address().map_or(record, |address| Datum::Address(address.plus(offset)));
        if let (Some((storage, object, offset)), Some(bits)) =
            (self.bit_field_storage(bytes, size, access), datum.bits())
        {
            let mask = (u128::MAX >> (128 - width)) << shift;
            let blob = (storage & !mask | bits << shift & mask).to_le_bytes().into();
            let cell = Cell::pending(size, Content::Bytes { blob, start: 0 });
            return self.write_cells(site, object, offset..offset + size, [(0, cell)]);
        }
        let value = self.lift(datum, ty);
        self.prepare_ordered_access(site, bytes, size, access, true);
        let address = self.peek_pointer(record, field.record);
        self.out.emit(Op::Store { address, value, access }, TypeId::VOID);
    }
}
