//! Runs the evaluator on the calling thread, but on a large stack of its own.
//!
//! No thread is ever started: the first one would make `malloc` and `stdio` take locks for the rest of the program,
//! and a child of `fork` would wait for workers that it does not have.

use std::arch::asm;
use std::sync::{Mutex, mpsc};

use memmap2::{Advice, MmapMut, MmapOptions};

use crate::api::catch;
use crate::{Result, lock};

/// Only the pages that are touched take memory.
const STACK_SIZE: usize = 256 << 20;
const GUARD_SIZE: usize = 64 << 10;
/// What every run touches. One call maps that faster than a fault for each page.
const FIRST_USED: usize = 64 << 10;

static IDLE: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

pub fn run<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let idle = lock(&IDLE).pop();
    let mut stack =
        idle.map_or_else(new_stack, Ok).map_err(|error| format!("there is no memory for a stack: {error}"))?;
    let (mut work, mut result) = (Some(work), Err(String::new()));
    switch(&mut stack, &mut || {
        if let Some(work) = work.take() {
            result = catch(|| as_only_worker(work));
        }
    });
    lock(&IDLE).push(stack);
    result
}

/// Makes this thread the one worker of a pool, so that parallel iterators do not start the global one.
fn as_only_worker<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let mut worker = None;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).spawn_handler(|thread| {
        worker = Some(thread);
        Ok(())
    });
    let (sender, receiver) = mpsc::sync_channel(1);
    // A pool that has been dropped still finishes what was spawned on it.
    pool.build().map_err(|error| error.to_string())?.spawn(move || _ = sender.send(catch(work)));
    worker.into_iter().for_each(rayon::ThreadBuilder::run);
    receiver.try_recv().map_err(|error| error.to_string())?
}

fn new_stack() -> std::io::Result<MmapMut> {
    let mut stack = MmapOptions::new().len(STACK_SIZE).stack().no_reserve_swap().map_anon()?;
    // An old kernel refuses this, which costs only time.
    _ = stack.advise_range(Advice::PopulateWrite, STACK_SIZE - FIRST_USED, FIRST_USED);
    // SAFETY: the pages are this mapping's own, and nothing refers to them.
    match unsafe { libc::mprotect(stack.as_mut_ptr().cast(), GUARD_SIZE, libc::PROT_NONE) } {
        0 => Ok(stack),
        _ => Err(std::io::Error::last_os_error()),
    }
}

/// `work` must not panic.
fn switch(stack: &mut MmapMut, mut work: &mut dyn FnMut()) {
    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }
    // SAFETY: the end of a mapping is aligned for a call, and the callee preserves r12.
    unsafe {
        asm!(
            "mov r12, rsp",
            "mov rsp, {top}",
            "call {call}",
            "mov rsp, r12",
            top = in(reg) stack.as_mut_ptr_range().end,
            call = sym call,
            in("rdi") &raw mut work,
            out("r12") _,
            clobber_abi("C"),
        );
    }
}
