//! Structs, unions and arrays as wholes: copied, cleared, passed and returned.

use pefacts_ir::{Access, Op, TypeId, Value};

use super::Evaluator;
use crate::datum::{Address, Datum};
use crate::effects::Site;
use crate::memory::{Cell, Content, EVERYTHING, Identity, Object, ObjectId};
use crate::residual::Path;

/// A struct of more scalars than this is copied whole to a place that is not known.
const MOST_MEMBER_STORES: usize = 8;

/// The contents of a record at the time that it was loaded.
#[derive(Clone)]
pub struct Snapshot {
    pub cells: Vec<(u64, Cell)>,
    /// The record as a residual value. Set if the cells do not cover it.
    pub whole: Option<Value>,
}

impl Evaluator<'_> {
    pub(super) fn record(&mut self, snapshot: Snapshot) -> Datum {
        self.steps += 4 * snapshot.cells.len() as u64;
        match snapshot.whole {
            Some(whole) if snapshot.cells.is_empty() => Datum::Residual(whole),
            _ => {
                self.snapshots.push(snapshot);
                Datum::Record(self.snapshots.len() as u32 - 1)
            }
        }
    }

    /// What is known of the `size` bytes at `pointer`, and whether that is all of them.
    pub(super) fn known_cells(&self, pointer: Datum, size: u64) -> (Vec<(u64, Cell)>, bool) {
        let slice = self
            .locate(pointer, size)
            .and_then(|(object, offset)| Some(self.cells(object)?.slice(offset..offset + size)));
        slice.unwrap_or_default()
    }

    pub(super) fn load_record(&mut self, site: Site, pointer: Datum, ty: TypeId, access: Access) -> Datum {
        let size = self.types.size(ty).unwrap_or(0);
        let (cells, is_complete) =
            if self.is_plain(access) { self.known_cells(pointer, size) } else { Default::default() };
        let whole = (!is_complete).then(|| {
            self.prepare_access(site, pointer, Some(size), false);
            let address = self.peek_pointer(pointer, ty);
            let load = self.out.emit(Op::Load { address, access }, ty);
            self.note_residual_load(load, pointer);
            load
        });
        self.record(Snapshot { cells, whole })
    }

    pub(super) fn store_record(&mut self, site: Site, pointer: Datum, record: Datum, ty: TypeId, access: Access) {
        let size = self.types.size(ty).unwrap_or(0);
        let Snapshot { cells, whole } = match record {
            Datum::Record(snapshot) => self.snapshots[snapshot as usize].clone(),
            Datum::Residual(whole) => Snapshot { cells: Vec::new(), whole: Some(whole) },
            _ => Snapshot { cells: vec![(0, Cell::pending(size, Content::Undefined))], whole: None },
        };
        let is_plain = self.is_plain(access);
        if whole.is_none() && is_plain && self.assign_cells(site, pointer, &cells, ty) {
            return;
        }
        let value = self.lift(record, ty);
        self.note_residual_copy(pointer, record);
        self.prepare_overwrite(site, pointer, size, if is_plain { cells } else { Vec::new() });
        let address = self.peek_pointer(pointer, ty);
        self.out.emit(Op::Store { address, value, access }, TypeId::VOID);
    }

    pub(super) fn copy(&mut self, site: Site, to: Datum, from: Datum, ty: TypeId, is_volatile: bool) {
        let size = self.types.size(ty).unwrap_or(0);
        let is_plain = self.is_plain(Access { is_volatile, ..Access::default() });
        self.note_folded_read(from);
        let (cells, is_complete) = if is_plain { self.known_cells(from, size) } else { Default::default() };
        if is_complete && self.assign_cells(site, to, &cells, ty) {
            return;
        }
        self.note_residual_copy(to, from);
        self.prepare_access(site, from, Some(size), false);
        self.prepare_overwrite(site, to, size, cells);
        let (to, from) = (self.peek_pointer(to, ty), self.peek_pointer(from, ty));
        self.out.emit(Op::Copy { to, from, ty, is_volatile }, TypeId::VOID);
    }

    pub(super) fn clear(&mut self, site: Site, to: Datum, ty: TypeId) {
        let size = self.types.size(ty).unwrap_or(0);
        if let Some((object, offset)) = self.locate(to, size) {
            return self.write_cells(site, object, offset..offset + size, [(0, Cell::pending(size, Content::Fill(0)))]);
        }
        self.prepare_access(site, to, Some(size), true);
        let to = self.peek_pointer(to, ty);
        self.out.emit(Op::Clear { to, ty }, TypeId::VOID);
    }

    /// Prepares for the residual to write all `size` bytes at `pointer`, of which `cells` are then known.
    pub(super) fn prepare_overwrite(&mut self, site: Site, pointer: Datum, size: u64, cells: Vec<(u64, Cell)>) {
        let Some((object, start)) = self.locate(pointer, size) else {
            return self.prepare_access(site, pointer, Some(size), true);
        };
        self.rule_out_table(object);
        self.make_room(site, object, start..start + size);
        let is_tracked = !self.objects[object].is_untracked;
        self.edit_cells(object, |held| {
            held.remove(start..start + size);
            for (offset, cell) in cells.into_iter().filter(|_| is_tracked) {
                held.set(start + offset, Cell { is_pending: false, ..cell });
            }
        });
    }

    /// Writes a whole object of type `ty` cell by cell, if the place is known or the cells are zeros and a few plain members.
    fn assign_cells(&mut self, site: Site, to: Datum, cells: &[(u64, Cell)], ty: TypeId) -> bool {
        let (types, size) = (self.types, self.types.size(ty).unwrap_or(0));
        if let Some((object, offset)) = self.locate(to, size) {
            self.write_cells(site, object, offset..offset + size, cells.iter().cloned());
            return true;
        }
        let member = |(offset, cell): &(u64, Cell)| {
            let Content::Scalar(datum, held) = cell.content else { return None };
            let path = Path::find(types, ty, *offset, &|part| types.canonical(part) == types.canonical(held))?;
            let is_plain = !path.is_unaligned && types.unqualified(path.ty) == path.ty;
            is_plain.then_some((path, datum))
        };
        let defined = cells.iter().filter(|(_, cell)| !matches!(cell.content, Content::Undefined | Content::Fill(0)));
        let members: Option<Vec<(Path, Datum)>> = defined.take(MOST_MEMBER_STORES + 1).map(member).collect();
        let Some(members) = members.filter(|members| members.len() <= MOST_MEMBER_STORES) else { return false };

        let values: Vec<Value> = members.iter().map(|(path, datum)| self.lift_exactly(*datum, path.ty)).collect();
        self.prepare_access(site, to, Some(size), true);
        let base = self.peek_pointer(to, ty);
        if cells.iter().any(|(_, cell)| cell.content == Content::Fill(0)) {
            self.out.emit(Op::Clear { to: base, ty }, TypeId::VOID);
        }
        for ((path, _), value) in members.iter().zip(values) {
            let address = path.emit(types, &mut self.out, base);
            let access = Access { may_alias: path.crosses_union, ..Access::default() };
            self.out.emit(Op::Store { address, value, access }, TypeId::VOID);
        }
        true
    }

    /// A new object to hold a record for a moment. Those with different purposes can be alive at once.
    pub(super) fn temporary(&mut self, ty: TypeId, purpose: u32) -> ObjectId {
        let object = self.objects.define(Object::new(
            Identity::Temporary { ty, purpose },
            self.types.size(ty).unwrap_or(0),
            Some(ty),
        ));
        self.create_undefined(object);
        object
    }

    pub(super) fn lift_record(&mut self, snapshot: u32, ty: TypeId) -> Value {
        let Snapshot { cells, whole } = self.snapshots[snapshot as usize].clone();
        whole.unwrap_or_else(|| {
            let object = self.temporary(ty, 0);
            self.edit_cells(object, |held| {
                cells.into_iter().for_each(|(offset, cell)| held.set(offset, Cell::pending(cell.size, cell.content)))
            });
            self.flush(object, EVERYTHING);
            let address = self.peek_pointer(Datum::Address(Address::of(object)), ty);
            self.memory.destroy(object);
            self.out.emit(Op::Load { address, access: Access::default() }, ty)
        })
    }
}
