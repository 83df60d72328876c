//! Symbolic memory: objects of cells, in persistent maps so that a branch copies nothing.
//!
//! A store only makes a cell *pending*. The residual stores it when code that the evaluator cannot follow may look.
//! An object none of whose cells is ever stored, and whose address is never needed, leaves no trace in the residual.

mod cells;
mod live;
mod objects;

use std::ops::Range;

pub use cells::{Cell, Cells, Content};
pub use live::{LiveBytes, View, WINDOW_SIZE};
pub use objects::{Identity, LARGEST_TRACKED_SIZE, Object, ObjectId, Objects};
use pefacts_ir::TypeId;

use crate::Keying;

pub type PersistentMap<K, V> = imbl::GenericOrdMap<K, V, imbl::shared_ptr::RcK>;

/// All the bytes of any object.
pub const EVERYTHING: Range<u64> = 0..u64::MAX;

#[derive(Clone, Default, PartialEq)]
pub struct Contents {
    pub cells: Cells,
    /// The residual has computed its address and lost track of it, so an unknown pointer may point here.
    pub has_escaped: bool,
}

/// Memory on one path.
#[derive(Clone, Default)]
pub struct Memory {
    /// A persistent object that is missing here holds just what never changes in it. Any other is dead.
    pub objects: PersistentMap<ObjectId, Contents>,
    /// The cells that a store made part of the key, with their types.
    pub key_cells: PersistentMap<(ObjectId, u64), (TypeId, Keying)>,
}

impl Memory {
    /// Starts the life of an object.
    pub fn create(&mut self, object: ObjectId, cells: Cells) {
        self.objects.insert(object, Contents { cells, has_escaped: false });
    }

    pub fn destroy(&mut self, object: ObjectId) {
        self.objects.remove(&object);
        let keys = self.key_cells.range((object, 0)..(object, u64::MAX)).map(|(&cell, _)| cell);
        for cell in keys.collect::<Vec<_>>() {
            self.key_cells.remove(&cell);
        }
    }

    pub fn escape(&mut self, object: ObjectId) {
        if let Some(contents) = self.objects.get_mut(&object) {
            contents.has_escaped = true;
        }
    }

    pub fn has_escaped(&self, object: ObjectId) -> bool {
        self.objects.get(&object).is_some_and(|contents| contents.has_escaped)
    }
}
