//! The versions of one entry that are alive, and the cache of those that may be handed out again.

use std::ffi::{CString, c_char};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::code::Code;
use crate::lock;
use crate::memory::Premises;

pub struct Version {
    pub code: Code,
    /// Why it is generic, in whole or in part.
    pub why: Option<CString>,
    pub premises: Premises,
}

#[derive(Default)]
pub struct Versions(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each with the number of times that it was handed out and not released, by its address.
    in_use: FxHashMap<u64, (Arc<Version>, usize)>,
    /// Each with the time of its last use, by the bytes of its static arguments.
    cache: FxHashMap<Vec<u8>, (Arc<Version>, u64)>,
    capacity: usize,
    clock: u64,
}

impl Versions {
    pub fn has_cache(&self) -> bool {
        lock(&self.0).capacity > 0
    }

    pub fn set_capacity(&self, capacity: usize) {
        let mut state = lock(&self.0);
        state.capacity = capacity;
        state.evict();
    }

    /// A pointer can stay the same while its data changes, so all that the version was made from is compared.
    pub fn find(&self, arguments: &[u8]) -> Option<Arc<Version>> {
        let version = lock(&self.0).cache.get(arguments)?.0.clone();
        version.premises.hold().then_some(version)
    }

    /// Hands a version out, and returns its address. With `arguments` it also enters the cache.
    pub fn acquire(&self, version: Arc<Version>, arguments: Option<Vec<u8>>) -> u64 {
        let (mut state, address) = (lock(&self.0), version.code.entry);
        if let Some(arguments) = arguments {
            state.clock += 1;
            let entry = (version.clone(), state.clock);
            state.cache.insert(arguments, entry);
            state.evict();
        }
        state.in_use.entry(address).or_insert((version, 0)).1 += 1;
        address
    }

    pub fn release(&self, address: u64) {
        let mut state = lock(&self.0);
        match state.in_use.get_mut(&address) {
            Some((_, users @ 2..)) => *users -= 1,
            _ => _ = state.in_use.remove(&address),
        }
    }

    /// The text lives as long as the version.
    pub fn why(&self, address: u64) -> Option<*const c_char> {
        Some(lock(&self.0).in_use.get(&address)?.0.why.as_ref()?.as_ptr())
    }
}

impl State {
    fn evict(&mut self) {
        if let Some(last) = self.cache.len().checked_sub(self.capacity).and_then(|excess| excess.checked_sub(1)) {
            let mut times: Vec<u64> = self.cache.values().map(|&(_, time)| time).collect();
            let newest_evicted = *times.select_nth_unstable(last).1;
            self.cache.retain(|_, &mut (_, time)| time > newest_evicted);
        }
    }
}
