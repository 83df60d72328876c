//! Machine code in memory. No page is ever writable and executable at once.

use std::any::Any;
use std::arch::asm;

use memmap2::MmapMut;

use crate::Result;

/// A function that C can call for as long as this lives.
pub struct Code {
    pub entry: u64,
    _owner: Box<dyn Any + Send + Sync>,
}

impl Code {
    pub fn new(entry: u64, owner: impl Any + Send + Sync) -> Code {
        Code { entry, _owner: Box::new(owner) }
    }

    /// `text` starts with the entry and refers to itself by relative addresses only. `data` is what else it needs.
    pub fn load(text: &[u8], data: impl Any + Send + Sync) -> Result<Code> {
        let pages = MmapMut::map_anon(text.len()).and_then(|mut pages| {
            pages.copy_from_slice(text);
            pages.make_exec()
        });
        let pages = pages.map_err(|error| format!("no executable memory can be had: {error}"))?;
        Ok(Code::new(pages.as_ptr() as u64, (pages, data)))
    }
}

/// The C function that takes a struct or a `long double` as C passes it, and hands generated code its address.
///
/// One adapter serves all versions. Each version starts with a stub that pushes its real code on the thread's
/// `struct pefacts_calls`, where the adapter pops it.
#[derive(Clone, Copy)]
pub struct Adapter {
    function: u64,
    /// From the thread pointer. The variable's TLS model makes this the same in all threads.
    calls_offset: i32,
}

impl Adapter {
    pub const STUB_SIZE: usize = 64;

    /// `calls` is the address of the calling thread's `struct pefacts_calls`.
    pub fn new(function: u64, calls: u64) -> Adapter {
        let thread_pointer: u64;
        // SAFETY: the ABI keeps the thread pointer in the word that it points to.
        unsafe { asm!("mov {}, fs:0", out(reg) thread_pointer, options(nostack, readonly, preserves_flags)) };
        Adapter { function, calls_offset: calls.wrapping_sub(thread_pointer) as i32 }
    }

    /// For code that directly follows the stub. No register that carries an argument is touched.
    pub fn stub(self) -> Vec<u8> {
        let (depth, code) = (self.calls_offset.to_le_bytes(), (self.calls_offset + 8).to_le_bytes());
        let past_lea = 7;
        #[rustfmt::skip]
        let pieces: [&[u8]; 12] = [
            &[0x4c, 0x8d, 0x1d], &(Adapter::STUB_SIZE as u32 - past_lea).to_le_bytes(), // lea r11, [rip + code]
            &[0x64, 0xff, 0x04, 0x25], &depth,                                          // inc dword fs:[depth]
            &[0x64, 0x8b, 0x04, 0x25], &depth,                                          // mov eax, fs:[depth]
            &[0x83, 0xe0, 0x07],                                                        // and eax, 7
            &[0x64, 0x4c, 0x89, 0x1c, 0xc5], &code,                                     // mov fs:[code + 8 * rax], r11
            &[0x49, 0xbb], &self.function.to_le_bytes(),                                // mov r11, adapter
            &[0x41, 0xff, 0xe3],                                                        // jmp r11
        ];
        let mut stub = pieces.concat();
        stub.resize(Adapter::STUB_SIZE, TRAP);
        stub
    }
}

/// `int3`, for padding.
pub const TRAP: u8 = 0xcc;
