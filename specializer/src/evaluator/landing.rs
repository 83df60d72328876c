//! `setjmp`. What follows it also runs after a `longjmp`, so it may know nothing that can have changed by then.

use cranelift_entity::{EntityRef, EntitySet};
use pefacts_ir::libc::plain_name;
use pefacts_ir::{Access, Body, Op, Program, Qualifiers, Slot, TypeId, Value};

use super::Evaluator;
use super::barrier::Reach;
use super::frame::Frame;
use crate::Origin;
use crate::cleanup::base_of;
use crate::datum::{Address, Datum};
use crate::effects::Site;
use crate::memory::Identity;

/// Others that return twice, such as `vfork`, ask more of their caller's frame.
pub fn is_setjmp(program: &Program, body: &Body, instruction: Value) -> bool {
    let Op::Call(call) = body.op(instruction) else { return false };
    let Op::FunctionAddress(callee) = *body.op(call.callee) else { return false };
    let callee = &program.functions[callee];
    callee.traits.returns_twice && callee.body.is_none() && plain_name(&callee.symbol.name).ends_with("setjmp")
}

/// The slots of a function that calls `setjmp`.
pub struct Landing {
    /// Those that may be written after it has returned.
    written: EntitySet<Slot>,
    /// Those of them whose address goes anywhere.
    lent: EntitySet<Slot>,
}

/// `None` if the function calls no `setjmp`.
pub fn landing(program: &Program, body: &Body) -> Option<Landing> {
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
    let (written, lent) = (used_slots(body, |store| later.contains(store)), used_slots(body, |_| false));
    Some(Landing { written, lent })
}

/// The slots whose address goes anywhere but to a load or to a store that does not count.
fn used_slots(body: &Body, counts: impl Fn(Value) -> bool) -> EntitySet<Slot> {
    let operands = body.instructions().flat_map(|instruction| {
        let is_first_harmless = match body.op(instruction) {
            Op::Load { .. } | Op::Member { .. } | Op::Element { .. } => true,
            Op::Store { .. } | Op::Copy { .. } | Op::Clear { .. } => !counts(instruction),
            _ => false,
        };
        body.op(instruction).operands().skip(is_first_harmless.into())
    });
    let mut used = EntitySet::new();
    for value in operands.chain(body.blocks.values().flat_map(|block| block.terminator.uses())) {
        if let Op::SlotAddress(slot) = *body.op(base_of(body, value)) {
            used.insert(slot);
        }
    }
    used
}

impl Evaluator<'_> {
    /// Puts into the residual's memory all that may change before a `longjmp`, and forgets it.
    pub(super) fn prepare_landing(
        &mut self,
        frame: &Frame,
        instruction: Value,
        landing: &Landing,
        buffer: Option<Datum>,
    ) {
        let site = Site { function: frame.function, instruction };
        let mut pinned = self.held_call_results();
        for object in Vec::from_iter(self.memory.objects.keys().copied()) {
            let (may_change, is_lent) = match self.objects[object].identity {
                _ if self.objects[object].is_persistent || self.is_frozen(object) => continue,
                Identity::Slot { slot, .. } if frame.slots.get(slot.index()) == Some(&object) => {
                    (landing.written.contains(slot), landing.lent.contains(slot))
                }
                Identity::Heap(_) => (self.may_write_origin(site, Origin::Allocated), true),
                Identity::Array { .. } => (true, true),
                Identity::Guess(_) => continue,
                _ => (true, false),
            };
            if may_change {
                let address = Datum::Address(Address::of(object));
                self.escape(address);
                let holds_buffer = buffer.and_then(Datum::provenance).is_some_and(|it| it.0 == object);
                pinned.extend((is_lent && !holds_buffer).then_some(address));
            }
        }
        pinned.into_iter().for_each(|pointer| self.pin(pointer));
        self.synchronize(site, Reach::Everything);
    }

    /// The pointers at hand that residual calls gave, such as blocks of a size that is not known.
    fn held_call_results(&self) -> Vec<Datum> {
        let (body, held) = (&self.out.body, self.memory.objects.values().flat_map(|it| it.cells.iter()));
        let is_result = |datum: &Datum| {
            matches!(*datum, Datum::Residual(value) if self.types.is_pointer(body.ty(value))
                && matches!(body.op(base_of(body, value)), Op::Call(_) | Op::StackAllocate { .. }))
        };
        held.filter_map(|(_, cell)| cell.datum()).filter(is_result).collect()
    }

    /// Hands an address to a `volatile`. The calls that kept its object in memory may have been unfolded, and what a
    /// compiler then holds in registers is lost in the jump.
    fn pin(&mut self, pointer: Datum) {
        let ty = self.types.qualified(TypeId::VOID_POINTER, Qualifiers { is_volatile: true, ..Qualifiers::NONE });
        let holder = self.temporary(ty, 0);
        let (address, value) = (self.home(holder), self.lift_exactly(pointer, TypeId::VOID_POINTER));
        self.memory.destroy(holder);
        let access = Access { is_volatile: true, ..Access::default() };
        self.out.emit(Op::Store { address, value, access }, TypeId::VOID);
    }
}
