//! Giving each thing its own name, as near to the original as can be.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

use crate::Name;

/// Identifiers in one dialect of C that are keywords or predefined in another.
const RESERVED: &str = "alignas alignof asm bool constexpr false i386 inline linux nullptr restrict static_assert \
    thread_local true typeof typeof_unqual unix __func__ __FUNCTION__ __PRETTY_FUNCTION__ _Float16 _Float32 _Float32x \
    _Float64 _Float64x _Float128 __float128";

#[derive(Default)]
pub struct Namespace {
    outer: Arc<FxHashSet<Name>>,
    pub taken: FxHashSet<Name>,
    /// The last number tried after each name.
    numbers: FxHashMap<Name, u32>,
}

impl Namespace {
    /// A namespace that hides none of `outer`.
    pub fn within(outer: Arc<FxHashSet<Name>>) -> Namespace {
        Namespace { outer, ..Namespace::default() }
    }

    /// `wanted` if it is free, else `wanted_2` and so on. `fallback` stands in for what is no identifier.
    pub fn claim(&mut self, wanted: &str, fallback: &str) -> Name {
        let is_part = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '$') || !it.is_ascii();
        let is_identifier = wanted.chars().all(is_part) && wanted.starts_with(|it: char| !it.is_ascii_digit());
        let name = Name::new(if is_identifier { wanted } else { fallback });
        if !RESERVED.split(' ').any(|word| word == name) && self.take(&name) {
            return name;
        }
        self.numbered(&format!("{name}_"), 2)
    }

    /// `stem` with the first free number from `first` on.
    pub fn numbered(&mut self, stem: &str, first: u32) -> Name {
        loop {
            let number = self.numbers.entry(stem.into()).and_modify(|it| *it += 1).or_insert(first);
            let name = format_smolstr!("{stem}{number}");
            if self.take(&name) {
                return name;
            }
        }
    }

    fn take(&mut self, name: &Name) -> bool {
        !self.outer.contains(name) && self.taken.insert(name.clone())
    }
}
