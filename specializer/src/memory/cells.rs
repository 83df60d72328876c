//! What is known of the bytes of one object.

use std::ops::Range;
use std::rc::Rc;

use pefacts_ir::{TypeId, Types};
use rangemap::RangeSet;

use super::{LiveBytes, PersistentMap};
use crate::datum::Datum;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Scalar(Datum, TypeId),
    /// One byte, repeated.
    Fill(u8),
    /// The bytes of `blob` from `start` on.
    Bytes {
        blob: Rc<[u8]>,
        start: u64,
    },
    Live(LiveBytes),
    Undefined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub size: u64,
    pub content: Content,
    /// The residual has not stored it yet. It may never need to.
    pub is_pending: bool,
}

impl Cell {
    pub fn pending(size: u64, content: Content) -> Cell {
        Cell { size, is_pending: content != Content::Undefined, content }
    }

    pub fn stored(size: u64, content: Content) -> Cell {
        Cell { size, content, is_pending: false }
    }

    /// Whether each of its bytes is known, or undefined, by itself.
    pub fn is_divisible(&self) -> bool {
        !matches!(self.content, Content::Scalar(datum, _) if datum.bits().is_none())
    }

    pub fn datum(&self) -> Option<Datum> {
        match self.content {
            Content::Scalar(datum, _) => Some(datum),
            _ => None,
        }
    }

    /// Appends the bytes at `part`, which counts from the cell's start. An undefined byte is zero.
    pub fn append_bytes(&self, part: Range<u64>, bytes: &mut impl Extend<u8>) -> Option<()> {
        let (start, end) = (part.start as usize, part.end as usize);
        match &self.content {
            Content::Scalar(datum, _) => bytes.extend(datum.bits()?.to_le_bytes()[start..end].iter().copied()),
            Content::Bytes { blob, start: skipped } => {
                bytes.extend(blob[*skipped as usize..][start..end].iter().copied())
            }
            Content::Live(live) => live.append(part, bytes)?,
            Content::Fill(byte) => bytes.extend(std::iter::repeat_n(*byte, end - start)),
            Content::Undefined => bytes.extend(std::iter::repeat_n(0, end - start)),
        }
        Some(())
    }

    /// `None` for a proper part of a cell that is not divisible.
    fn part(&self, part: Range<u64>) -> Option<Cell> {
        let content = match &self.content {
            _ if part == (0..self.size) => self.content.clone(),
            Content::Scalar(datum, _) => Content::Bytes { blob: datum.bits()?.to_le_bytes().into(), start: part.start },
            Content::Bytes { blob, start } => Content::Bytes { blob: blob.clone(), start: start + part.start },
            Content::Live(live) => Content::Live(live.skip(part.start)),
            Content::Fill(_) | Content::Undefined => self.content.clone(),
        };
        Some(Cell { size: part.end - part.start, content, is_pending: self.is_pending })
    }
}

/// Disjoint cells by their offset. Where there is none, only the residual's memory knows the contents.
#[derive(Clone, Default, PartialEq)]
pub struct Cells {
    cells: PersistentMap<u64, Cell>,
    /// If false, no cell is pending.
    may_be_pending: bool,
}

impl Cells {
    pub fn of(cell: Cell) -> Cells {
        let mut cells = Cells::default();
        cells.set(0, cell);
        cells
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn may_be_pending(&self) -> bool {
        self.may_be_pending
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Cell)> {
        self.cells.iter().map(|(&offset, cell)| (offset, cell))
    }

    /// The cell that holds this byte, with its offset.
    pub fn at(&self, offset: u64) -> Option<(u64, &Cell)> {
        let (&start, cell) = self.cells.get_prev(&offset)?;
        (offset < start + cell.size).then_some((start, cell))
    }

    pub fn is_one_cell(&self, range: &Range<u64>) -> bool {
        self.cells.get(&range.start).is_some_and(|cell| range.start + cell.size == range.end)
    }

    /// Where the cell or the gap that holds this byte ends.
    pub fn end_of_piece(&self, offset: u64) -> u64 {
        let next_start = || self.cells.get_next(&offset).map_or(u64::MAX, |(&start, _)| start);
        self.at(offset).map_or_else(next_start, |(start, cell)| start + cell.size)
    }

    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &Cell)> {
        let first = self.at(range.start).map_or(range.start, |(start, _)| start);
        let starts = if range.is_empty() { 0..0 } else { first..range.end };
        self.cells.range(starts).map(|(&offset, cell)| (offset, cell))
    }

    /// The cells cut to `range`, by their offset from its start, and whether they cover it.
    pub fn slice(&self, range: Range<u64>) -> (Vec<(u64, Cell)>, bool) {
        let parts = self.overlapping(range.clone()).filter_map(|(start, cell)| {
            let (from, to) = (start.max(range.start), (start + cell.size).min(range.end));
            Some((from - range.start, cell.part(from - start..to - start)?))
        });
        let parts: Vec<(u64, Cell)> = parts.collect();
        let covered: u64 = parts.iter().map(|(_, cell)| cell.size).sum();
        (parts, covered == range.end - range.start)
    }

    pub fn byte(&self, offset: u64) -> Option<u8> {
        let mut byte = smallvec::SmallVec::<[u8; 1]>::new();
        self.append_bytes(offset..offset + 1, &mut byte).map(|()| byte[0])
    }

    /// Appends the bytes of `range`, if all are known or undefined.
    pub fn append_bytes(&self, range: Range<u64>, bytes: &mut impl Extend<u8>) -> Option<()> {
        let mut next = range.start;
        while next < range.end {
            let (start, cell) = self.at(next)?;
            let end = (start + cell.size).min(range.end);
            cell.append_bytes(next - start..end - start, bytes)?;
            next = end;
        }
        Some(())
    }

    /// What a load of `size` bytes of type `ty` gives, if that is known without the residual's memory.
    pub fn read(&self, offset: u64, size: u64, ty: TypeId, types: &Types) -> Option<Datum> {
        let (start, cell) = self.at(offset)?;
        match cell.content {
            Content::Undefined if offset + size <= start + cell.size => return Some(Datum::Undefined),
            Content::Scalar(datum, held) if start == offset && types.have_same_bits(held, ty) => return Some(datum),
            Content::Live(ref live) if types.is_pointer(ty) && offset + size <= start + cell.size => {
                return live.pointer(offset - start);
            }
            _ => {}
        }
        let scalar = types.scalar(ty)?;
        let mut bytes = smallvec::SmallVec::<[u8; 16]>::new();
        self.append_bytes(offset..offset + size, &mut bytes)?;
        Some(Datum::Bits(scalar.truncate(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))))
    }

    /// Replaces what was there. The rest of an indivisible cell that it partly covers is dropped too.
    pub fn set(&mut self, offset: u64, cell: Cell) {
        if cell.size == 0 {
            return;
        }
        self.may_be_pending |= cell.is_pending;
        if self.cells.get(&offset).is_none_or(|old| old.size != cell.size) {
            self.remove(offset..offset + cell.size);
        }
        self.cells.insert(offset, cell);
    }

    /// An indivisible cell that `range` partly covers is removed whole.
    pub fn remove(&mut self, range: Range<u64>) {
        for start in self.isolate(range) {
            self.cells.remove(&start);
        }
    }

    /// Marks the pending cells of `range` as stored, and returns them. An indivisible one counts whole.
    pub fn take_pending(&mut self, range: Range<u64>) -> Vec<(u64, Cell)> {
        let mut taken = Vec::new();
        if self.has_pending(range.clone()) {
            for start in self.isolate(range.clone()) {
                if let Some(cell) = self.cells.get(&start).filter(|cell| cell.is_pending) {
                    let cell = Cell { is_pending: false, ..cell.clone() };
                    self.cells.insert(start, cell.clone());
                    taken.push((start, cell));
                }
            }
        }
        self.may_be_pending &= range != (0..u64::MAX);
        taken
    }

    pub fn has_pending(&self, range: Range<u64>) -> bool {
        self.may_be_pending && self.overlapping(range).any(|(_, cell)| cell.is_pending)
    }

    /// The bytes of the cells that the two do not share.
    pub fn differences(&self, other: &Cells) -> RangeSet<u64> {
        use imbl::ordmap::DiffItem;
        let mut ranges = RangeSet::new();
        for item in self.cells.diff(&other.cells) {
            let (&start, size) = match item {
                DiffItem::Add(start, cell) | DiffItem::Remove(start, cell) => (start, cell.size),
                DiffItem::Update { old: (start, old), new: (_, new) } => (start, old.size.max(new.size)),
            };
            ranges.insert(start..start + size);
        }
        ranges
    }

    /// Splits the cells at both ends of `range` where they can be split, and returns the starts of those in it.
    fn isolate(&mut self, range: Range<u64>) -> Vec<u64> {
        for cut in [range.start, range.end] {
            if let Some((start, cell)) = self.at(cut).filter(|&(start, _)| start < cut && !range.is_empty())
                && let (Some(low), Some(high)) = (cell.part(0..cut - start), cell.part(cut - start..cell.size))
            {
                self.cells.insert(start, low);
                self.cells.insert(cut, high);
            }
        }
        self.overlapping(range).map(|(start, _)| start).collect()
    }
}

#[cfg(test)]
mod tests {
    use pefacts_ir::Target;

    use super::*;

    #[test]
    fn cells_read_back_like_an_array_of_bytes() {
        const SIZE: u64 = 48;
        let types = Types::new(Target::X86_64_LINUX);
        let widths = [(TypeId::UNSIGNED_CHAR, 1), (TypeId::SHORT, 2), (TypeId::FLOAT, 4), (TypeId::LONG, 8)];
        let mut random = fastrand::Rng::with_seed(3);
        let mut cells = Cells::default();
        let mut model: Vec<Option<u8>> = vec![None; SIZE as usize];
        for _ in 0..20_000 {
            let (ty, size) = widths[random.usize(..widths.len())];
            let offset = random.u64(..=SIZE - size);
            let place = &mut model[offset as usize..][..size as usize];
            let before = cells.clone();
            match random.u8(..6) {
                0 => {
                    cells.remove(offset..offset + size);
                    place.fill(None);
                }
                1 => {
                    cells.set(offset, Cell::pending(size, Content::Fill(7)));
                    place.fill(Some(7));
                }
                2 => {
                    cells.take_pending(offset..offset + size);
                    assert!(!cells.has_pending(offset..offset + size));
                }
                3 => {
                    let bits = random.u128(..1 << (8 * size));
                    cells.set(offset, Cell::pending(size, Content::Scalar(Datum::Bits(bits), ty)));
                    place.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte = Some(new));
                }
                _ => {
                    let expected = place.iter().rev().try_fold(0, |bits, &byte| Some(bits << 8 | u128::from(byte?)));
                    assert_eq!(cells.read(offset, size, ty, &types), expected.map(Datum::Bits));
                }
            }
            let differences = before.differences(&cells);
            assert!((0..SIZE).all(|byte| before.at(byte) == cells.at(byte) || differences.contains(&byte)));
        }
    }
}
