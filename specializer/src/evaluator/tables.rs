//! Tables that the entry fills and then only reads, such as the shifts of a string search.
//!
//! When the residual first needs the address of an object whose bytes are all known, it is given that of a constant,
//! which saves making and filling the object on each call. The guess fails if the object changes or escapes later.

use pefacts_ir::{Data, GlobalId, Op, TypeKind, Value};

use super::Evaluator;
use crate::memory::{Cell, Cells, Content, Identity, ObjectId};

/// A larger table is better computed than written out.
const LARGEST_TABLE: u64 = 1 << 16;
/// A smaller array on the stack takes only a few stores to fill.
const SMALLEST_LOCAL_ARRAY: u64 = 32;
/// A smaller struct is more likely a state that is about to change.
const SMALLEST_LOCAL_STRUCT: u64 = 128;

impl Evaluator<'_> {
    /// The constant that stands for the object. The first time in the object's life decides.
    fn table(&mut self, object: ObjectId) -> Option<GlobalId> {
        if self.objects[object].is_persistent {
            return None;
        }
        if !self.tables.contains_key(&object) {
            let cells = self.cells(object).filter(|cells| self.is_like_table(object, cells));
            let table = cells.cloned().and_then(|cells| self.constant_copy(object, &cells));
            self.tables.insert(object, table);
        }
        self.tables[&object]
    }

    fn is_like_table(&self, object: ObjectId, cells: &Cells) -> bool {
        let data = &self.objects[object];
        let is_array = data.ty.is_some_and(|ty| matches!(self.types.kind(ty), TypeKind::Array { .. }));
        let smallest = if is_array { SMALLEST_LOCAL_ARRAY } else { SMALLEST_LOCAL_STRUCT };
        let is_worth_it = match data.identity {
            Identity::Heap(_) => data.home.is_none() && data.static_file.is_none(),
            Identity::Slot { .. } | Identity::Array { .. } => data.size >= smallest,
            _ => false,
        };
        let is_blank = |cell: &Cell| {
            matches!(cell.content, Content::Fill(_) | Content::Undefined)
                || cell.datum().is_some_and(|it| it.bits() == Some(0))
        };
        // Two activations of a residual function would see one address for their two objects.
        let is_in_entry = !self.variants.is_making_any();
        is_worth_it
            && is_in_entry
            && data.size <= LARGEST_TABLE
            && !self.is_cautious
            && !self.lessons.changing_tables.contains(&object)
            && !cells.iter().all(|(_, cell)| is_blank(cell))
    }

    /// `None` unless every byte is known or undefined.
    pub(super) fn constant_copy(&mut self, object: ObjectId, cells: &Cells) -> Option<GlobalId> {
        let mut data = Data::default();
        cells.append_bytes(0..self.objects[object].size, &mut data.bytes)?;
        let name = format!("{}_constant", self.object_name(object));
        Some(self.global_for(object, name.into(), true, data))
    }

    pub(super) fn table_home(&mut self, object: ObjectId) -> Option<Value> {
        self.table(object).map(|table| self.added_global_address(table))
    }

    pub(super) fn added_global_address(&mut self, global: GlobalId) -> Value {
        self.out.emit(Op::GlobalAddress(global), self.types.pointer_to(self.additions.global(global).symbol.ty))
    }

    /// Whether these cells need no storing, since the object is a table that has them already.
    pub(super) fn are_in_table(&mut self, object: ObjectId, cells: &[(u64, Cell)]) -> bool {
        let Some(table) = self.table(object) else { return false };
        let held = self.additions.global(table).data.as_ref().map_or(&[][..], |data| &data.bytes);
        let is_held = |(offset, cell): &(u64, Cell)| {
            let mut bytes = Vec::new();
            cell.append_bytes(0..cell.size, &mut bytes).is_some() && held[*offset as usize..].starts_with(&bytes)
        };
        if !cells.iter().all(is_held) {
            self.rule_out_table(object);
        }
        true
    }

    /// The residual writes the object, or loses track of it.
    pub(super) fn rule_out_table(&mut self, object: ObjectId) {
        let data = &self.objects[object];
        if !data.is_persistent && self.tables.insert(object, None).flatten().is_some() {
            self.lessons.changing_tables.insert(object);
            self.lessons.real_allocations.extend(data.is_heap().then_some(data.site));
            self.lessons.is_pass_void = true;
        }
    }
}
