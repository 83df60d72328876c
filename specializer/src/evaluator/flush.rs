//! Making the residual store the cells that are pending.

use std::ops::Range;

use pefacts_ir::{Data, Op, TypeId};

use super::Evaluator;
use crate::datum::Datum;
use crate::memory::{Cell, Content, ObjectId};
use crate::residual::{Path, byte_offset};

/// More constants in a row than this are copied from a table.
const MOST_SINGLE_STORES: usize = 12;
const MOST_SINGLE_FILLS: usize = 4;
/// A longer stretch of one byte is worth a statement of its own.
const LONGEST_COPIED_FILL: u64 = 256;
/// If the result of a static loop takes more stores or bytes than these, the loop itself is the better code.
const MOST_STORES_FOR_A_LOOP: usize = 256;
const MOST_BYTES_FOR_A_LOOP: u64 = 1 << 15;

impl Evaluator<'_> {
    pub(super) fn flush(&mut self, object: ObjectId, range: Range<u64>) {
        if !self
            .cells(object)
            .is_some_and(|cells| cells.may_be_pending() && (range.end == u64::MAX || cells.has_pending(range.clone())))
        {
            return;
        }
        let cells = self.edit_cells(object, |cells| cells.take_pending(range)).unwrap_or_default();
        self.steps += cells.len() as u64;
        // A loop's header may have made its cells variables on the strength of an earlier pass.
        self.thaw(object);
        if self.are_in_table(object, &cells) {
            return;
        }
        let is_long_fill = |cell: &Cell| matches!(cell.content, Content::Fill(_)) && cell.size > LONGEST_COPIED_FILL;

        let stores = cells.iter().filter(|(_, cell)| !cell.is_divisible()).count();
        let bytes: u64 = cells.iter().filter(|(_, cell)| !is_long_fill(cell)).map(|(_, cell)| cell.size).sum();
        if (stores > MOST_STORES_FOR_A_LOOP || bytes > MOST_BYTES_FOR_A_LOOP)
            && self.silent.is_none()
            && self.silent_writers[object].is_some_and(|place| self.lessons.not_static.insert(place))
        {
            return self.abandon();
        }

        let by_member = |cell: (u64, Cell)| self.zeroed_members(object, &cell).unwrap_or(vec![cell]);
        let cells: Vec<(u64, Cell)> = cells.into_iter().flat_map(by_member).collect();
        let runs = cells.chunk_by(|(start, cell), (next, other)| {
            start + cell.size == *next && !is_long_fill(cell) && !is_long_fill(other)
        });
        for run in runs {
            // A few arrays in a row read better, and can be split off their struct, if each is filled by its name.
            let is_member = |cell| self.is_aggregate_member(object, cell);
            let part_length = if run.len() <= MOST_SINGLE_FILLS && run.iter().all(is_member) { 1 } else { run.len() };
            run.chunks(part_length).for_each(|part| self.store_run(object, part));
        }
    }

    /// A few zeroed members of a struct, each by itself. A `memset` of them would keep the struct out of registers.
    fn zeroed_members(&self, object: ObjectId, piece @ (start, cell): &(u64, Cell)) -> Option<Vec<(u64, Cell)>> {
        let whole = self.objects[object].ty.filter(|_| !self.objects[object].is_punned)?;
        if cell.content != Content::Fill(0) || self.is_aggregate_member(object, piece) {
            return None;
        }
        let (mut members, mut offset) = (Vec::new(), *start);
        while offset < start + cell.size && members.len() < MOST_SINGLE_FILLS {
            let path = Path::find(self.types, whole, offset, &|ty| self.types.scalar(ty).is_some())?;
            let size = self.types.size(path.ty).filter(|size| (4..=8).contains(size) && !path.crosses_union)?;
            members.push((offset, Cell::pending(size, Content::Scalar(Datum::NULL, self.types.unqualified(path.ty)))));
            offset += size;
        }
        (offset == start + cell.size).then_some(members)
    }

    fn is_aggregate_member(&self, object: ObjectId, (offset, cell): &(u64, Cell)) -> bool {
        let fits = |ty| self.types.size(ty) == Some(cell.size) && self.types.is_aggregate(ty);
        self.objects[object].ty.is_some_and(|whole| Path::find(self.types, whole, *offset, &fits).is_some())
    }

    /// Stores cells that follow each other without a gap.
    fn store_run(&mut self, object: ObjectId, run: &[(u64, Cell)]) {
        let is_bulk = |(_, cell): &(u64, Cell)| cell.datum().is_none();
        let constants = run.iter().filter(|(_, cell)| cell.is_divisible()).count();
        let bulk = match (run.iter().position(|it| it.1.is_divisible()), run.iter().rposition(|it| it.1.is_divisible()))
        {
            (Some(first), Some(last)) if constants > MOST_SINGLE_STORES || run.iter().any(is_bulk) => {
                &run[first..=last]
            }
            _ => &[],
        };
        let is_stored = self.store_bulk(object, bulk);
        for (offset, cell) in run {
            if let Content::Scalar(datum, ty) = cell.content
                && !is_stored(datum)
            {
                self.store_scalar(object, *offset, datum, ty);
            }
        }
    }

    fn store_scalar(&mut self, object: ObjectId, offset: u64, datum: Datum, ty: TypeId) {
        let (address, ty, access) = self.place(object, offset, ty);
        let value = self.lift_exactly(datum, ty);
        self.out.emit(Op::Store { address, value, access }, TypeId::VOID);
    }

    /// Fills the cells' bytes at once. Returns a test for the scalars among them that this has stored.
    fn store_bulk(&mut self, object: ObjectId, cells: &[(u64, Cell)]) -> fn(Datum) -> bool {
        let (Some(&(start, _)), Some((last, last_cell))) = (cells.first(), cells.last()) else { return |_| false };
        let size = last + last_cell.size - start;
        let nonzero =
            cells.iter().filter(|(_, cell)| cell.is_divisible() && cell.datum().is_some_and(|it| it != Datum::NULL));
        let is_mostly_zero = nonzero.count() <= MOST_SINGLE_STORES
            && cells.iter().all(|(_, cell)| cell.datum().is_some() || cell.content == Content::Fill(0));

        let mut bytes = Vec::new();
        for (offset, cell) in cells.iter().filter(|_| !is_mostly_zero) {
            bytes.resize((offset - start) as usize, 0);
            cell.append_bytes(0..cell.size, &mut bytes);
        }
        let (types, whole) = (self.types, self.objects[object].ty.filter(|_| !self.objects[object].is_punned));
        let find = |fits: &dyn Fn(TypeId) -> bool| {
            Path::find(types, whole?, start, &|ty| types.size(ty) == Some(size) && fits(ty))
        };

        let scalar = find(&|ty| types.scalar(ty).is_some_and(|scalar| u64::from(scalar.bits()) == 8 * size));
        let integer = [TypeId::UNSIGNED_CHAR, TypeId::UNSIGNED_SHORT, TypeId::UNSIGNED_INT]
            .into_iter()
            .find(|&it| types.size(it) == Some(size));
        if let Some(ty) = scalar.map(|path| types.unqualified(path.ty)).or(integer) {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            self.store_scalar(object, start, Datum::Bits(bits), ty);
        } else {
            let home = self.home(object);
            let (to, ty) =
                match find(&|ty| types.is_aggregate(ty)).filter(|path| !path.crosses_union && !path.is_unaligned) {
                    Some(path) => (path.emit(types, &mut self.out, home), types.unqualified(path.ty)),
                    None => (
                        byte_offset(types, &mut self.out, home, start as i64),
                        types.array_of(TypeId::UNSIGNED_CHAR, Some(size)),
                    ),
                };
            let op = match is_mostly_zero {
                true => Op::Clear { to, ty },
                false => Op::Copy {
                    to,
                    from: self.constant_table(object, ty, Data { bytes, relocations: Vec::new() }),
                    ty,
                    is_volatile: false,
                },
            };
            self.out.emit(op, TypeId::VOID);
        }
        if is_mostly_zero { |datum| datum == Datum::NULL } else { |datum| datum.bits().is_some() }
    }

    fn constant_table(&mut self, object: ObjectId, ty: TypeId, data: Data) -> pefacts_ir::Value {
        let name = format!("{}_initial", self.object_name(object));
        let ty = self.types.qualified(ty, pefacts_ir::Qualifiers::CONST);
        let table = self.additions.constant(name.into(), ty, data);
        self.out.emit(Op::GlobalAddress(table), self.types.pointer_to(ty))
    }
}
