//! The running program whose static values are specialized on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use pefacts_ir::{FunctionId, GlobalId, GlobalKind, Linkage, Program};
use rustc_hash::FxHashMap;

use crate::Symbol;

pub trait ProcessMemory {
    /// Fills `bytes` from `address`, which the residual then depends on. `None` if that would fault.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()>;

    /// Whether a pointer to it is to be followed.
    fn is_readable(&self, address: u64) -> bool;

    /// The residual does not depend on these bytes after all.
    fn forget(&self, addresses: Range<u64>);
}

pub struct Process<'a> {
    pub memory: Rc<dyn ProcessMemory>,
    pub linked: &'a Arc<Linked>,
    /// For each static parameter, the address of its value.
    pub arguments: &'a [u64],
    /// The residual is for another process, so it gets its own copies of `static` functions and objects.
    pub stands_alone: bool,
}

/// Where the program's functions and globals are, as far as that is known.
#[derive(Default)]
pub struct Linked {
    addresses: BTreeMap<Symbol, u64>,
    functions: FxHashMap<u64, FunctionId>,
    /// Each with its size and whether it is writable, by its address.
    globals: BTreeMap<u64, (GlobalId, u64, bool)>,
}

impl Linked {
    /// The address of a thread-local object is that of a function which finds it.
    pub fn new(program: &Program, addresses: impl IntoIterator<Item = (Symbol, u64)>) -> Linked {
        let mut linked = Linked { addresses: addresses.into_iter().collect(), ..Linked::default() };
        for (&symbol, &address) in &linked.addresses {
            match symbol {
                Symbol::Function(id) => _ = linked.functions.entry(address).or_insert(id),
                Symbol::Global(id) => {
                    let global = &program.globals[id];
                    // String literals may overlap.
                    let is_distinct = global.kind != GlobalKind::StringLiteral
                        && global.symbol.linkage != Linkage::Weak
                        && !global.is_thread_local;
                    if let Some(size) = program.types.size(global.symbol.ty).filter(|&size| size > 0 && is_distinct) {
                        linked.globals.insert(address, (id, size, !program.is_read_only(id)));
                    }
                }
            }
        }
        linked
    }

    pub fn address(&self, symbol: Symbol) -> Option<u64> {
        self.addresses.get(&symbol).copied()
    }

    /// Whether a pointer into this global is known for one.
    pub fn recognizes(&self, global: GlobalId) -> bool {
        self.address(Symbol::Global(global)).is_some_and(|address| self.global_at(address).is_some())
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<FunctionId> {
        self.functions.get(&address).copied()
    }

    /// The global that holds this byte, and the byte's offset in it.
    pub(crate) fn global_at(&self, address: u64) -> Option<(GlobalId, u64)> {
        let (start, &(global, size, _)) = self.globals.range(..=address).next_back()?;
        (address - start < size).then_some((global, address - start))
    }

    pub(crate) fn overlaps_variable(&self, range: Range<u64>) -> bool {
        let before_end = self.globals.range(..range.end).rev();
        before_end.take_while(|&(start, (_, size, _))| start + size > range.start).any(|(_, global)| global.2)
    }
}

impl crate::Job<'_> {
    /// Whether the residual can use the running program's own, whatever its linkage.
    pub(crate) fn is_in_process(&self, symbol: Symbol) -> bool {
        self.process.is_some_and(|process| !process.stands_alone && process.linked.address(symbol).is_some())
    }
}
