//! The functions of [`pefacts_image::LIBRARY_HEADER`]. No panic leaves them, and they keep `errno` as it was.
//!
//! # Safety
//!
//! Only generated files call these, with their own descriptor and the addresses of the entry's static arguments.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, Once};

use pefacts_image::Image;

use crate::code::Adapter;
use crate::specializer::Specializer;
use crate::{Result, lock, stack};

/// `struct pefacts_specializer`.
#[repr(C)]
pub struct Descriptor {
    state: AtomicPtr<Specializer>,
    image: *const u8,
    image_size: usize,
    addresses: *const u64,
    adapter: u64,
    find_calls: Option<extern "C" fn() -> u64>,
}

thread_local! {
    /// Why this thread's last call returned null.
    static FAILURE: RefCell<Option<CString>> = const { RefCell::new(None) };
}

impl Descriptor {
    fn loaded(&self) -> Option<&'static Specializer> {
        // SAFETY: the state is null, or a specializer that is never freed.
        unsafe { self.state.load(Ordering::Acquire).as_ref() }
    }

    fn load(&self) -> Result<&'static Specializer> {
        static LOADING: Mutex<()> = Mutex::new(());
        let _guard = self.loaded().is_none().then(|| lock(&LOADING));
        if let Some(specializer) = self.loaded() {
            return Ok(specializer);
        }
        // SAFETY: the generated file defines the image with this size, and an address for each symbol and thunk.
        let image = Image::decode(unsafe { std::slice::from_raw_parts(self.image, self.image_size) })?;
        let addresses = unsafe { std::slice::from_raw_parts(self.addresses, image.symbols.len() + image.thunks.len()) };
        let adapter = self.find_calls.map(|find_calls| Adapter::new(self.adapter, find_calls()));
        let specializer = Box::leak(Box::new(Specializer::new(image, addresses, adapter)?));
        self.state.store(specializer, Ordering::Release);
        Ok(specializer)
    }
}

/// Turns a panic into an error, and prints nothing.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| panic::set_hook(Box::new(|_| {})));
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
        Err(format!("a fault in pefacts: {}", message.unwrap_or("a panic")))
    })
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Returns null if `work` fails, and notes why.
fn guard<T>(work: impl FnOnce() -> Result<*mut T>) -> *mut T {
    // SAFETY: the C library keeps an `errno` for every thread.
    let errno = unsafe { *libc::__errno_location() };
    let result = catch(work).unwrap_or_else(|why| {
        _ = FAILURE.try_with(|failure| failure.replace(Some(c_string(&why))));
        null_mut()
    });
    unsafe { *libc::__errno_location() = errno };
    result
}

/// # Safety
/// `arguments` holds an address for each static parameter.
unsafe fn read_arguments(specializer: &Specializer, arguments: *const u64) -> Vec<u64> {
    unsafe { std::slice::from_raw_parts(arguments, specializer.argument_sizes.len()) }.to_vec()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pefacts_specialize(descriptor: &Descriptor, arguments: *const u64) -> *mut c_void {
    guard(|| {
        let specializer = descriptor.load()?;
        let address = specializer.version(unsafe { read_arguments(specializer, arguments) })?;
        Ok(address as *mut c_void)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pefacts_source(descriptor: &Descriptor, arguments: *const u64) -> *mut c_char {
    guard(|| {
        let specializer = descriptor.load()?;
        let arguments = unsafe { read_arguments(specializer, arguments) };
        let text = c_string(&stack::run(move || crate::source::text(specializer, &arguments))?);
        let copy = unsafe { libc::strdup(text.as_ptr()) };
        if copy.is_null() { Err("there is no memory for the text".to_owned()) } else { Ok(copy) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn pefacts_why(descriptor: &Descriptor, version: *mut c_void) -> *const c_char {
    let why = match version.is_null() {
        true => FAILURE.try_with(|failure| failure.borrow().as_ref().map(|why| why.as_ptr())).ok().flatten(),
        false => descriptor.loaded().and_then(|specializer| specializer.versions.why(version as u64)),
    };
    why.unwrap_or(std::ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn pefacts_release(descriptor: &Descriptor, version: *mut c_void) {
    guard(|| {
        descriptor.loaded().inspect(|specializer| specializer.versions.release(version as u64));
        Ok(version)
    });
}

#[unsafe(no_mangle)]
extern "C" fn pefacts_cache(descriptor: &Descriptor, capacity: usize) {
    guard(|| {
        descriptor.load()?.versions.set_capacity(capacity);
        Ok(null_mut::<c_void>())
    });
}
