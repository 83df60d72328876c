//! The library that specializes functions while a program runs.
//!
//! A file that `pefacts specialize --runtime` generated calls [`api`] with its [`pefacts_image::Image`]. The
//! [`specializer`] runs the one evaluator on the process's own memory, and a back end, [`jit`] or [`cc`], turns the
//! residual into [`code`]. If any of that fails, the caller gets a version that calls the [`generic`] function.
//!
//! On other targets than x86-64 Linux the library is empty, and `--runtime` refuses to generate code for them.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod api;
mod bindings;
mod cc;
mod code;
mod generic;
mod hidden;
mod jit;
mod memory;
mod source;
mod specializer;
mod stack;
mod versions;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// An error is the reason that the C program gets to read.
type Result<T> = std::result::Result<T, String>;

/// No update under these locks can be left half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
