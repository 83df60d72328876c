//! Memory for `alloca` and variable-length arrays. Cranelift's frames have a fixed size, so it comes from the heap
//! and is freed when the function returns.

use cranelift_codegen::ir;
use pefacts_ir::{Body, Layout, Op, Value};

use super::lowering::{Frame, Lowering, WORD};

/// What one activation has allocated, each with the instruction that ends it by running again, or `FOR_GOOD`.
type Allocations = Option<Box<Vec<(u64, Box<[std::mem::MaybeUninit<u8>]>)>>>;

const FOR_GOOD: u64 = u64::MAX;

pub fn is_used(body: &Body) -> bool {
    body.instructions().any(|instruction| matches!(body.op(instruction), Op::StackAllocate { .. }))
}

extern "C" fn allocate(allocations: &mut Allocations, site: u64, size: usize, align: usize) -> *mut u8 {
    let allocations = allocations.get_or_insert_default();
    if site != FOR_GOOD {
        allocations.retain(|&(earlier, _)| earlier != site);
    }
    let start =
        allocations.push_mut((site, Box::new_uninit_slice(size.saturating_add(align)))).1.as_mut_ptr().cast::<u8>();
    start.map_addr(|address| address.next_multiple_of(align))
}

extern "C" fn free(allocations: &mut Allocations) -> usize {
    allocations.take().map_or(0, |allocations| allocations.len())
}

impl Lowering<'_, '_> {
    pub fn open_scratch(&mut self, body: &Body) {
        if is_used(body) {
            let (allocations, none) = (self.reserve(Layout::natural(8)), self.word(0));
            self.store((allocations, 0), none);
            self.scratch = Some(allocations);
        }
    }

    pub fn allocate_scratch(&mut self, frame: &Frame, size: Value, align: u64, scope: Option<Value>) -> ir::Value {
        let allocations = self.scratch.expect("a function that allocates is not inlined");
        let (site, size) = (self.word(scope.map_or(FOR_GOOD, |it| it.as_u32().into())), self.value(frame, size));
        let arguments = [allocations, site, self.resize(size, WORD, false), self.word(align.max(16))];
        self.call_helper(allocate as *const () as u64, &arguments)
    }

    pub fn close_scratch(&mut self) {
        if let Some(allocations) = self.scratch {
            self.call_helper(free as *const () as u64, &[allocations]);
        }
    }
}
