//! Where in this process the functions and globals are that a residual uses and does not define.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use pefacts_image::{Image, declaration, functions_as_values};
use pefacts_ir::{Address, Global, GlobalId, Linkage, Program, Types};
use pefacts_specializer::{Linked, Residual, Symbol, numbered, reachable};

use crate::memory::Snapshot;
use crate::{Result, lock};

pub struct Symbols {
    pub linked: Arc<Linked>,
    /// Copies of the constants that the generated file cannot name. They outlive the versions, which may return
    /// pointers into them.
    copies: Mutex<BTreeMap<GlobalId, Storage>>,
}

/// For each symbol of a residual that is not its own, its address; for a thread-local one, that of its finder.
pub type Bindings = BTreeMap<Symbol, u64>;

/// Aligned memory that holds a global's initial data, without its relocations.
pub struct Storage {
    buffer: Vec<u8>,
    start: usize,
}

impl Storage {
    pub fn new(types: &Types, global: &Global) -> Storage {
        let layout = types.layout(global.symbol.ty);
        let align = layout.map_or(1, |it| it.align).max(global.symbol.align.unwrap_or(1)).max(16) as usize;
        let bytes = global.data.as_ref().map_or(&[][..], |data| &data.bytes);
        let relocated = global.data.iter().flat_map(|data| &data.relocations).map(|it| it.offset + u64::from(it.size));
        let size = relocated.chain(layout.map(|it| it.size)).fold(bytes.len() as u64, u64::max);
        let mut buffer = vec![0; size as usize + align];
        let start = buffer.as_ptr().align_offset(align);
        buffer[start..][..bytes.len()].copy_from_slice(bytes);
        Storage { buffer, start }
    }

    pub fn address(&self) -> u64 {
        self.buffer[self.start..].as_ptr() as u64
    }
}

fn target(address: Address) -> Option<Symbol> {
    match address {
        Address::Global(global) => Some(Symbol::Global(global)),
        Address::Function(function) => Some(Symbol::Function(function)),
        Address::Label(..) | Address::LabelDifference(..) => None,
    }
}

/// The generated file's references are weak, so an address is null if nothing else made the linker find the symbol.
/// Then the compiler has expanded every use in place, or none can run.
fn settle(program: &Program, symbol: Symbol, address: u64) -> Option<u64> {
    let declared = declaration(program, symbol);
    let is_defined = match symbol {
        Symbol::Function(function) => program.functions[function].body.is_some() || declared.is_skipped,
        Symbol::Global(global) => program.globals[global].data.is_some(),
    };
    match address {
        0 if is_defined => None,
        0 if declared.linkage != Linkage::Weak => Some(exported(declared)),
        _ => Some(address),
    }
}

/// What the dynamic loader finds under the symbol's name, or null.
pub fn exported(symbol: &pefacts_ir::Symbol) -> u64 {
    let name = crate::api::c_string(symbol.assembly_name.as_ref().unwrap_or(&symbol.name));
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) as u64 }
}

impl Symbols {
    /// What a constant table points to is found through it, even if it is `static` in another file.
    pub fn new(image: &Image, addresses: &[u64]) -> Symbols {
        let (program, memory) = (&image.program, Snapshot::default());
        let given = image.symbols.iter().zip(addresses);
        let mut known: Bindings =
            given.filter_map(|(&symbol, &address)| Some((symbol, settle(program, symbol, address)?))).collect();
        let mut unvisited: Vec<Symbol> = known.keys().copied().collect();
        while let Some(symbol) = unvisited.pop() {
            let is_table = |&it: &GlobalId| {
                let global = &program.globals[it];
                program.is_read_only(it) && !global.is_thread_local && global.symbol.linkage != Linkage::Weak
            };
            let data = symbol.global().filter(is_table).and_then(|it| program.globals[it].data.as_ref());
            for relocation in data.into_iter().flat_map(|data| &data.relocations) {
                let mut bytes = [0; 8];
                if let Some(found) = target(relocation.target).filter(|it| !known.contains_key(it))
                    && memory.copy(known[&symbol] + relocation.offset, &mut bytes).is_some()
                {
                    known.insert(found, u64::from_le_bytes(bytes).wrapping_sub(relocation.addend as u64));
                    unvisited.push(found);
                }
            }
        }
        Symbols { linked: Arc::new(Linked::new(program, known)), copies: Mutex::default() }
    }

    pub fn bind(&self, source: &Program, residual: &Residual) -> Result<Bindings> {
        let mut bindings = Bindings::new();
        for (&symbol, &origin) in &residual.origins {
            let address = match (self.linked.address(origin), origin) {
                (Some(address), _) => address,
                (None, Symbol::Global(global)) if declaration(source, origin).linkage == Linkage::Internal => {
                    self.copy(source, global)?
                }
                _ => match symbol {
                    Symbol::Function(id)
                        if residual.program.functions[id].body.is_some()
                            || residual.program.functions[id].traits.is_builtin =>
                    {
                        continue;
                    }
                    _ => return Err(no_address(source, origin)),
                },
            };
            bindings.insert(symbol, address);
        }
        // The address of a copy would differ from the original's, and dangle once the version is released.
        let bodies = residual.program.functions.values().filter_map(|function| function.body.as_ref());
        let mut taken = bodies.flat_map(functions_as_values).filter(|symbol| !bindings.contains_key(symbol));
        match taken.find_map(|symbol| residual.origins.get(&symbol)) {
            Some(&origin) => Err(no_address(source, origin)),
            None => Ok(bindings),
        }
    }

    fn copy(&self, source: &Program, global: GlobalId) -> Result<u64> {
        let mut copies = lock(&self.copies);
        let known =
            |symbol: Symbol| self.linked.address(symbol).or_else(|| Some(copies.get(&symbol.global()?)?.address()));
        let relocations = |global: GlobalId| source.globals[global].data.iter().flat_map(|data| &data.relocations);
        let needed = reachable([Symbol::Global(global)], |symbol| {
            let unknown = symbol.global().filter(|_| known(symbol).is_none());
            unknown.into_iter().flat_map(relocations).filter_map(|it| target(it.target)).collect()
        });

        let (mut addresses, mut made) = (Bindings::new(), Vec::new());
        for symbol in needed {
            let address = match (known(symbol), symbol.global().filter(|&it| source.globals[it].data.is_some())) {
                (Some(address), _) => address,
                (None, Some(global)) => {
                    made.push_mut((global, Storage::new(&source.types, &source.globals[global]))).1.address()
                }
                (None, None) => return Err(no_address(source, symbol)),
            };
            addresses.insert(symbol, address);
        }
        for (global, storage) in &mut made {
            for relocation in relocations(*global) {
                let address = target(relocation.target).map(|it| addresses[&it].wrapping_add_signed(relocation.addend));
                let value = address.or(numbered(relocation).map(|(_, number)| number as u64)).unwrap_or(0);
                let (start, size) = (storage.start + relocation.offset as usize, usize::from(relocation.size));
                storage.buffer[start..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        copies.extend(made);
        Ok(addresses[&Symbol::Global(global)])
    }
}

fn no_address(source: &Program, symbol: Symbol) -> String {
    format!(
        "the residual needs the address of `{}`, which the generated file cannot name",
        declaration(source, symbol).name
    )
}
