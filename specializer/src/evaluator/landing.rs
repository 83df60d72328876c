//! `setjmp`. What follows it also runs after a `longjmp`, so it may know nothing that can have changed by then.

use cranelift_entity::{EntityRef, EntitySet};
use pefacts_ir::libc::plain_name;
use pefacts_ir::{Body, Op, Program, Slot, Value};

use super::Evaluator;
use super::barrier::Reach;
use super::frame::Frame;
use crate::Origin;
use crate::cleanup::base_of;
use crate::datum::{Address, Datum};
use crate::effects::Site;
use crate::memory::{Identity, ObjectId};

/// Others that return twice, such as `vfork`, ask more of their caller's frame.
pub fn is_setjmp(program: &Program, body: &Body, instruction: Value) -> bool {
    let Op::Call(call) = body.op(instruction) else { return false };
    let Op::FunctionAddress(callee) = *body.op(call.callee) else { return false };
    let callee = &program.functions[callee];
    callee.traits.returns_twice && callee.body.is_none() && plain_name(&callee.symbol.name).ends_with("setjmp")
}

/// The slots that may be written after a `setjmp` has returned. `None` if the function calls none.
pub fn slots_written_after_setjmp(program: &Program, body: &Body) -> Option<EntitySet<Slot>> {
    let (mut later, mut unvisited) = (EntitySet::new(), Vec::new());
    for (block, data) in body.blocks.iter() {
        if let Some(first) = data.instructions.iter().position(|&it| is_setjmp(program, body, it)) {
            later.extend(data.instructions[first..].iter().copied());
            unvisited.extend(body.successors(block));
        }
    }
    if later.is_empty() {
        return None;
    }
    let mut visited = EntitySet::new();
    while let Some(block) = unvisited.pop() {
        if visited.insert(block) {
            later.extend(body.blocks[block].instructions.iter().copied());
            unvisited.extend(body.successors(block));
        }
    }
    let operands = body.instructions().flat_map(|instruction| {
        let is_first_harmless = match body.op(instruction) {
            Op::Load { .. } | Op::Member { .. } | Op::Element { .. } => true,
            Op::Store { .. } | Op::Copy { .. } | Op::Clear { .. } => !later.contains(instruction),
            _ => false,
        };
        body.op(instruction).operands().skip(is_first_harmless.into())
    });
    let mut written = EntitySet::new();
    for value in operands.chain(body.blocks.values().flat_map(|block| block.terminator.uses())) {
        if let Op::SlotAddress(slot) = *body.op(base_of(body, value)) {
            written.insert(slot);
        }
    }
    Some(written)
}

impl Evaluator<'_> {
    /// Puts into the residual's memory all that may change before a `longjmp`, and forgets it.
    pub(super) fn prepare_landing(&mut self, frame: &Frame, instruction: Value) {
        let site = Site { function: frame.function, instruction };
        let may_change = |&object: &ObjectId| match self.objects[object].identity {
            _ if self.objects[object].is_persistent || self.is_frozen(object) => false,
            Identity::Slot { slot, .. } if frame.slots.get(slot.index()) == Some(&object) => {
                frame.shape.written_after_setjmp.as_ref().is_none_or(|written| written.contains(slot))
            }
            Identity::Heap(_) => self.may_write_origin(site, Origin::Allocated),
            Identity::Guess(_) => false,
            _ => true,
        };
        for object in Vec::from_iter(self.memory.objects.keys().copied().filter(may_change)) {
            self.escape(Datum::Address(Address::of(object)));
        }
        self.synchronize(site, Reach::Everything);
    }
}
