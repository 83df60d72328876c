//! Copies of live data, for a residual that goes to another process.
//!
//! Only what has known bounds and is known throughout can be copied. Pointers into a copy still count as pointers to
//! the original, so a write through one makes the data unknown, and the next pass makes no copy.

use std::ops::Range;

use pefacts_ir::libc::{Action, Behaviour};
use pefacts_ir::{Data, GlobalId, Qualifiers, TypeId, Value};

use super::Evaluator;
use super::library::LibraryCall;
use crate::datum::Datum;
use crate::memory::ObjectId;

/// The copies that a pass has made. They never overlap, so that pointers into them compare as the originals do.
pub type Carried = Vec<(ObjectId, Range<u64>, GlobalId)>;

impl Evaluator<'_> {
    /// The address of a copy of the array at `pointer`.
    pub(super) fn carry_array(&mut self, pointer: Datum, array: TypeId) -> Option<Value> {
        let size = self.types.size(array).filter(|_| self.is_left_behind(pointer))?;
        let ((object, start), bytes) = (self.locate(pointer, size)?, self.bytes_at(pointer, size)?);
        let range = start..start + size;
        let overlaps = |it: &&(ObjectId, Range<u64>, _)| it.0 == object && it.1.start < range.end && start < it.1.end;
        let global = match self.carried.iter().find(overlaps) {
            Some((_, copied, global)) => (*copied == range).then_some(*global)?,
            None => {
                let ty = self.types.qualified(array, Qualifiers::CONST);
                let global =
                    self.additions.add_global("data".into(), ty, None, Data { bytes, relocations: Vec::new() });
                self.carried.push_mut((object, range, global)).2
            }
        };
        Some(self.added_global_address(global))
    }

    /// A copy of the string or the bytes that a library function reads through this argument. The caller has made sure
    /// that it neither writes them nor keeps their address, other than by returning it.
    pub(super) fn carry_argument(
        &mut self,
        call: &LibraryCall,
        behaviour: &Behaviour,
        position: usize,
        is_returned: bool,
    ) -> Option<Value> {
        let pointer = call.argument(position).filter(|&it| self.is_left_behind(it))?;
        let takes_strings = call.name.starts_with("str")
            || matches!(call.name.trim_end_matches("_unlocked"), "puts" | "fputs" | "perror" | "getenv" | "fopen")
            || behaviour.has(Action::Prints);
        let size = match behaviour.position(Action::Size) {
            _ if takes_strings && self.is_narrow_text(call, position) => self.string_at(pointer)?.len() as u64 + 1,
            Some(size) => call.size(size)?,
            None if call.name.starts_with("fwrite") && position == 0 => call.size(1)?.checked_mul(call.size(2)?)?,
            None => return None,
        };
        if is_returned {
            let copy = self.carry_array(pointer, self.types.array_of(TypeId::CHAR, Some(size)))?;
            return Some(self.convert_residual(copy, TypeId::CHAR_POINTER));
        }
        let bytes = self.bytes_at(pointer, size)?;
        Some(self.literal(bytes.strip_suffix(&[0]).unwrap_or(&bytes)))
    }
}
