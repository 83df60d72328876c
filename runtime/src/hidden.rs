//! Variables that the entry uses by name, and that a pointer in the static data may lead to unrecognized.
//!
//! These are thread-locals, `static` variables that the generated file cannot name, and those of uncertain size. The
//! evaluator would take the variable and the pointer's target for two objects, so it follows no pointer that may be one.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};

use pefacts_image::Tables;
use pefacts_ir::{GlobalId, Program};
use pefacts_specializer::{Linked, Symbol};
use rangemap::RangeSet;

/// One of each kind, if there is any.
pub struct Hidden {
    plain: Option<GlobalId>,
    thread_local: Option<GlobalId>,
}

impl Hidden {
    pub fn new(program: &Program, tables: &Tables, linked: &Linked) -> Hidden {
        let users = program.functions.keys().map(Symbol::Function).chain(program.globals.keys().map(Symbol::Global));
        let named: BTreeSet<GlobalId> =
            users.flat_map(|it| it.references(program)).filter_map(Symbol::global).collect();
        // Only an address that has left the program can come back in static data.
        let escaped = tables.points_to.objects.iter().filter(|row| row.has_escaped).filter_map(|row| row.global);
        let is_hidden = |&it: &GlobalId| named.contains(&it) && !program.is_read_only(it) && !linked.recognizes(it);
        let (thread_local, plain): (Vec<_>, Vec<_>) =
            escaped.filter(is_hidden).partition(|&it| program.globals[it].is_thread_local);
        Hidden { plain: plain.first().copied(), thread_local: thread_local.first().copied() }
    }

    pub fn example(&self) -> Option<GlobalId> {
        self.plain.or(self.thread_local)
    }

    /// Where they and `errno` may be, for the calling thread. That is never the heap or a stack.
    pub fn places(&self) -> RangeSet<u64> {
        // SAFETY: the C library keeps an `errno` for every thread.
        let errno = unsafe { libc::__errno_location() } as u64;
        let mut search = Search { hidden: self, found: RangeSet::new() };
        search.found.insert(errno..errno + size_of::<c_int>() as u64);
        if self.example().is_some() {
            // SAFETY: `visit` takes its last argument for what it is.
            unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        }
        search.found
    }
}

struct Search<'a> {
    hidden: &'a Hidden,
    found: RangeSet<u64>,
}

/// Adds the segments of one loaded object.
unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader describes the object and its headers, and `places` passes the search.
    let (object, Search { hidden, found }) = unsafe { (&*object, &mut *search.cast()) };
    let headers = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
    let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind && header.p_memsz > 0);
    let range = |header: &libc::Elf64_Phdr| {
        let start = object.dlpi_addr.wrapping_add(header.p_vaddr);
        start..start + header.p_memsz
    };
    if hidden.plain.is_some() {
        found.extend(of_type(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_W != 0).map(range));
        of_type(libc::PT_GNU_RELRO).for_each(|header| found.remove(range(header)));
    }
    let block = object.dlpi_tls_data as u64;
    if hidden.thread_local.is_some() && block != 0 {
        found.extend(of_type(libc::PT_TLS).map(|header| block..block + header.p_memsz));
    }
    0
}
