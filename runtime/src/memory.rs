//! Reading the process's own memory without ever faulting.
//!
//! The evaluator follows paths that never run, so it asks for addresses that are not mapped. The kernel copies each
//! page that is needed, and reports an error where a load would raise a signal.

use std::cell::{Cell, RefCell};
use std::io;
use std::ops::Range;

use pefacts_specializer::ProcessMemory;
use rangemap::RangeSet;
use rustc_hash::FxHashMap;

const PAGE_SIZE: u64 = 4096;

/// Each page as it was when it was first read.
#[derive(Default)]
pub struct Snapshot {
    pages: RefCell<FxHashMap<u64, Option<Vec<u8>>>>,
    /// What has been read, if anyone wants to know.
    reads: Option<RefCell<RangeSet<u64>>>,
    /// The `errno` of a read that the system refused, rather than one of an unmapped page.
    refusal: Cell<Option<i32>>,
    /// Where no pointer is followed to.
    avoided: RangeSet<u64>,
    has_avoided: Cell<bool>,
}

/// The bytes that a version was made from, each stretch after its address.
#[derive(Default)]
pub struct Premises(Vec<(u64, Vec<u8>)>);

fn copy_page(address: u64) -> io::Result<Vec<u8>> {
    let mut page = vec![0; PAGE_SIZE as usize];
    let local = libc::iovec { iov_base: page.as_mut_ptr().cast(), iov_len: page.len() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: page.len() };
    // SAFETY: the kernel checks the source, and the target is ours. A page is copied whole or not at all.
    let copied = unsafe { libc::process_vm_readv(libc::gettid(), &local, 1, &remote, 1, 0) };
    if copied < 0 { Err(io::Error::last_os_error()) } else { Ok(page) }
}

impl Snapshot {
    pub fn new(logs_reads: bool, avoided: RangeSet<u64>) -> Snapshot {
        Snapshot { reads: logs_reads.then(RefCell::default), avoided, ..Snapshot::default() }
    }

    pub fn has_avoided(&self) -> bool {
        self.has_avoided.get()
    }

    pub fn refusal(&self) -> Option<io::Error> {
        self.refusal.get().map(io::Error::from_raw_os_error)
    }

    pub fn copy(&self, mut address: u64, mut bytes: &mut [u8]) -> Option<()> {
        let mut pages = self.pages.borrow_mut();
        while !bytes.is_empty() {
            let offset = address % PAGE_SIZE;
            let page = pages.entry(address - offset).or_insert_with_key(|&start| {
                let note = |error: &io::Error| {
                    self.refusal.update(|it| error.raw_os_error().filter(|&code| code != libc::EFAULT).or(it))
                };
                copy_page(start).inspect_err(note).ok()
            });
            let (part, rest) = bytes.split_at_mut(bytes.len().min((PAGE_SIZE - offset) as usize));
            part.copy_from_slice(&page.as_ref()?[offset as usize..][..part.len()]);
            (address, bytes) = (address + part.len() as u64, rest);
        }
        Some(())
    }

    fn bytes(&self, range: &Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.copy(range.start, &mut bytes).map(|()| bytes)
    }

    /// All that was read, except the arguments' own bytes, which are elsewhere in the next call.
    pub fn premises(&self, arguments: impl Iterator<Item = Range<u64>>) -> Premises {
        arguments.for_each(|range| self.forget(range));
        let reads = self.reads.as_ref().map(RefCell::take).unwrap_or_default();
        Premises(reads.iter().filter_map(|range| Some((range.start, self.bytes(range)?))).collect())
    }
}

impl Premises {
    pub fn hold(&self) -> bool {
        let now = Snapshot::default();
        self.0.iter().all(|(start, bytes)| now.bytes(&(*start..start + bytes.len() as u64)).as_ref() == Some(bytes))
    }
}

impl ProcessMemory for Snapshot {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.copy(address, bytes)?;
        if let Some(reads) = self.reads.as_ref().filter(|_| !bytes.is_empty()) {
            reads.borrow_mut().insert(address..address + bytes.len() as u64);
        }
        Some(())
    }

    fn is_readable(&self, address: u64) -> bool {
        let is_avoided = self.avoided.contains(&address);
        self.has_avoided.update(|it| it || is_avoided);
        !is_avoided && self.copy(address, &mut [0]).is_some()
    }

    fn forget(&self, addresses: Range<u64>) {
        if let Some(reads) = self.reads.as_ref().filter(|_| !addresses.is_empty()) {
            reads.borrow_mut().remove(addresses);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_that_would_fault_fails() {
        let mut pages = memmap2::MmapMut::map_anon(2 * PAGE_SIZE as usize).unwrap();
        pages.fill(7);
        let boundary = pages.as_ptr() as u64 + PAGE_SIZE;
        assert_eq!(unsafe { libc::mprotect(boundary as *mut _, PAGE_SIZE as usize, libc::PROT_NONE) }, 0);
        let snapshot = Snapshot::default();
        assert_eq!(snapshot.bytes(&(boundary - 2..boundary)), Some(vec![7, 7]));
        assert_eq!(snapshot.bytes(&(boundary - 2..boundary + 1)), None);
        assert!(!snapshot.is_readable(8) && !snapshot.is_readable(u64::MAX));
        assert!(snapshot.refusal().is_none());
    }
}
