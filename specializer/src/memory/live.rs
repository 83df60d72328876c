//! The memory of a running program, as cells that are read when they are needed.
//!
//! Nothing tells where one heap or stack object ends and the next begins. So all that is not a known global is seen
//! through a few *windows*, each one huge object, and two pointers to one byte are always the same datum.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use pefacts_ir::GlobalId;

use super::{Cell, Cells, Content, ObjectId};
use crate::datum::{Address, Datum};
use crate::{Linked, ProcessMemory};

/// Offsets must fit an [`crate::datum::Extent`].
pub const WINDOW_SIZE: u64 = u32::MAX as u64;

pub struct View {
    pub memory: Rc<dyn ProcessMemory>,
    pub linked: Arc<Linked>,
    pub windows: Vec<ObjectId>,
    /// Where the windows that are in use begin.
    pub bases: RefCell<Vec<u64>>,
    /// The globals that the pointers read so far lead to.
    pub reached: RefCell<BTreeSet<GlobalId>>,
}

impl View {
    /// What a pointer with these bits points to.
    pub fn resolve(&self, address: u64) -> Datum {
        if address == 0 {
            Datum::NULL
        } else if let Some(function) = self.linked.function_at(address) {
            Datum::Function(function)
        } else if let Some((global, offset)) = self.linked.global_at(address) {
            self.reached.borrow_mut().insert(global);
            Datum::Address(Address::of(ObjectId::of_global(global)).plus(offset as i64))
        } else {
            let place = self.memory.is_readable(address).then(|| self.window_for(address)).flatten();
            place.map_or(Datum::Bits(address.into()), Datum::Address)
        }
    }

    /// Opens another window if need be, centred on `address` where there is room.
    fn window_for(&self, address: u64) -> Option<Address> {
        let mut bases = self.bases.borrow_mut();
        let holds = |base: &u64| address.wrapping_sub(*base) < WINDOW_SIZE;
        if !bases.iter().any(holds) && bases.len() < self.windows.len() {
            let adjacent = bases.iter().flat_map(|base| [base + WINDOW_SIZE, base.saturating_sub(WINDOW_SIZE)]);
            let is_free = |base: &u64| bases.iter().all(|other| other.abs_diff(*base) >= WINDOW_SIZE);
            let centred = address.saturating_sub(WINDOW_SIZE / 2);
            let base = std::iter::once(centred).chain(adjacent).filter(holds).find(is_free)?;
            bases.push(base);
        }
        let index = bases.iter().position(holds)?;
        Some(Address::of(self.windows[index]).plus((address - bases[index]) as i64))
    }

    pub fn base(&self, window: u32) -> Option<u64> {
        self.bases.borrow().get(window as usize).copied()
    }

    /// The `size` bytes at `start`, which counts from the window if there is one.
    pub fn cells(self: &Rc<View>, window: Option<u32>, start: u64, size: u64) -> Cells {
        Cells::of(Cell::stored(size, Content::Live(LiveBytes { view: self.clone(), window, start })))
    }
}

/// The process's bytes from some place on.
#[derive(Clone)]
pub struct LiveBytes {
    view: Rc<View>,
    window: Option<u32>,
    start: u64,
}

impl LiveBytes {
    pub fn skip(&self, count: u64) -> LiveBytes {
        LiveBytes { start: self.start + count, ..self.clone() }
    }

    pub fn append(&self, part: Range<u64>, bytes: &mut impl Extend<u8>) -> Option<()> {
        let start = self.start + self.window.map_or(Some(0), |window| self.view.base(window))?;
        let range = start + part.start..start + part.end;
        // A pointer just past a variable leads into a window, but the variable's own object tracks what it holds.
        if self.window.is_some() && self.view.linked.overlaps_variable(range.clone()) {
            return None;
        }
        let mut buffer = [0; 64];
        for address in range.clone().step_by(buffer.len()) {
            let chunk = &mut buffer[..(range.end - address).min(64) as usize];
            self.view.memory.read(address, chunk)?;
            bytes.extend(chunk.iter().copied());
        }
        Some(())
    }

    pub fn pointer(&self, offset: u64) -> Option<Datum> {
        let mut bytes = smallvec::SmallVec::<[u8; 8]>::new();
        self.append(offset..offset + 8, &mut bytes)?;
        Some(self.view.resolve(u64::from_le_bytes(bytes.into_inner().ok()?)))
    }
}

impl PartialEq for LiveBytes {
    fn eq(&self, other: &LiveBytes) -> bool {
        (self.window, self.start) == (other.window, other.start)
    }
}

impl Eq for LiveBytes {}

impl fmt::Debug for LiveBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x} of window {:?}", self.start, self.window)
    }
}
