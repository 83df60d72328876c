//! Hash-consed sets of objects. Equal sets have one handle, and operations on handles are memoised.
//!
//! A set is a list of pages, which are hash-consed too. The large sets of a program differ in few objects, so they
//! share most of their pages, and an operation passes over those.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub type Interner<T> = IndexSet<T, FxBuildHasher>;

/// Declares a `u32` index.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, stringify!($name));
    };
}

pub(crate) use handle;

handle!(
    /// A piece of memory that the solver tells apart. Several may be exported as one.
    Object
);
handle!(ObjectSet);

impl Object {
    pub const WORLD: Object = Object(0);
}

impl ObjectSet {
    pub const EMPTY: ObjectSet = ObjectSet(0);

    pub fn is_empty(self) -> bool {
        self == ObjectSet::EMPTY
    }
}

const PAGE_WORDS: usize = 16;
const PAGE_SIZE: u32 = 64 * PAGE_WORDS as u32;

/// A bit for each of [`PAGE_SIZE`] consecutive objects.
type Bits = [u64; PAGE_WORDS];

/// A set's members from `PAGE_SIZE * index` on, of which there is at least one.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Page {
    index: u32,
    /// A position in [`ObjectSets::bits`].
    bits: u32,
}

impl Hash for Page {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.index) << 32 | u64::from(self.bits));
    }
}

#[derive(Clone)]
pub struct ObjectSets {
    sets: Interner<Box<[Page]>>,
    /// The first has no members.
    bits: Interner<Bits>,
    unions: FxHashMap<(ObjectSet, ObjectSet), ObjectSet>,
    differences: FxHashMap<(ObjectSet, ObjectSet), ObjectSet>,
    scratch: Vec<Page>,
}

impl Default for ObjectSets {
    fn default() -> ObjectSets {
        let (sets, bits) = (Interner::from_iter([Box::default()]), Interner::from_iter([Bits::default()]));
        ObjectSets { sets, bits, unions: FxHashMap::default(), differences: FxHashMap::default(), scratch: Vec::new() }
    }
}

impl Object {
    /// Its page, the word in that, and its bit.
    fn position(self) -> (u32, usize, u64) {
        (self.0 / PAGE_SIZE, (self.0 % PAGE_SIZE / 64) as usize, 1 << (self.0 % 64))
    }
}

impl ObjectSets {
    fn pages(&self, set: ObjectSet) -> &[Page] {
        &self.sets[set.0 as usize]
    }

    fn intern_scratch(&mut self) -> ObjectSet {
        let known = self.sets.get_index_of(&self.scratch[..]);
        ObjectSet(known.unwrap_or_else(|| self.sets.insert_full(self.scratch[..].into()).0) as u32)
    }

    pub fn of(&mut self, objects: impl IntoIterator<Item = Object>) -> ObjectSet {
        let mut pages = BTreeMap::<u32, Bits>::new();
        for (index, word, bit) in objects.into_iter().map(Object::position) {
            pages.entry(index).or_default()[word] |= bit;
        }
        self.scratch.clear();
        for (index, bits) in pages {
            self.scratch.push(Page { index, bits: self.bits.insert_full(bits).0 as u32 });
        }
        self.intern_scratch()
    }

    /// In increasing order.
    pub fn members(&self, set: ObjectSet) -> impl Iterator<Item = Object> {
        let words = self.pages(set).iter().flat_map(|page| {
            (page.index * PAGE_SIZE..).step_by(64).zip(&self.bits[page.bits as usize]).filter(|(_, word)| **word != 0)
        });
        words.flat_map(|(first, &word)| {
            let rests = std::iter::successors(Some(word), |bits| Some(bits & (bits - 1)).filter(|&rest| rest != 0));
            rests.map(move |bits| Object(first + bits.trailing_zeros()))
        })
    }

    pub fn len(&self, set: ObjectSet) -> usize {
        let words = self.pages(set).iter().flat_map(|page| &self.bits[page.bits as usize]);
        words.map(|word| word.count_ones() as usize).sum()
    }

    pub fn contains(&self, set: ObjectSet, object: Object) -> bool {
        let (pages, (index, word, bit)) = (self.pages(set), object.position());
        let found = pages.binary_search_by_key(&index, |page| page.index);
        found.is_ok_and(|at| self.bits[pages[at].bits as usize][word] & bit != 0)
    }

    pub fn intersection(&mut self, left: ObjectSet, right: ObjectSet) -> ObjectSet {
        let only_left = self.difference(left, right);
        self.difference(left, only_left)
    }

    pub fn union_of(&mut self, sets: impl IntoIterator<Item = ObjectSet>) -> ObjectSet {
        sets.into_iter().fold(ObjectSet::EMPTY, |all, set| self.union(all, set))
    }

    /// `combine` must work bit by bit, and map two zeros to zero.
    fn merge(&mut self, left: ObjectSet, right: ObjectSet, combine: impl Fn(u64, u64) -> u64) -> ObjectSet {
        let operands = [left, right].map(|set| &*self.sets[set.0 as usize]);
        let [mut lefts, mut rights] = operands;
        self.scratch.clear();
        while let Some(index) = lefts.first().into_iter().chain(rights.first()).map(|page| page.index).min() {
            let take = |pages: &mut &[Page]| match **pages {
                [first, ref rest @ ..] if first.index == index => {
                    *pages = rest;
                    first.bits
                }
                _ => 0,
            };
            let bits = combine_pages(&mut self.bits, take(&mut lefts), take(&mut rights), &combine);
            if bits != 0 {
                self.scratch.push(Page { index, bits });
            }
        }
        match operands.map(|operand| *operand == self.scratch) {
            [true, _] => left,
            [_, true] => right,
            _ => self.intern_scratch(),
        }
    }
}

/// The operands and the result are positions in `table`.
fn combine_pages(table: &mut Interner<Bits>, left: u32, right: u32, combine: impl Fn(u64, u64) -> u64) -> u32 {
    if left == right || left == 0 || right == 0 {
        // Every member is then kept, or none is.
        let is_kept = combine((left != 0).into(), (right != 0).into()) & 1 == 1;
        return if is_kept { left.max(right) } else { 0 };
    }
    let [lefts, rights] = [left, right].map(|bits| &table[bits as usize]);
    let bits: Bits = std::array::from_fn(|word| combine(lefts[word], rights[word]));
    match bits {
        _ if bits == *lefts => left,
        _ if bits == *rights => right,
        _ => table.insert_full(bits).0 as u32,
    }
}

/// A table of sets whose handles can be combined.
pub trait Sets {
    type Handle: Copy + Eq + Hash;

    fn union(&mut self, left: Self::Handle, right: Self::Handle) -> Self::Handle;

    fn difference(&mut self, left: Self::Handle, right: Self::Handle) -> Self::Handle;
}

impl Sets for ObjectSets {
    type Handle = ObjectSet;

    fn union(&mut self, left: ObjectSet, right: ObjectSet) -> ObjectSet {
        let (low, high) = (left.min(right), left.max(right));
        if low == high || low.is_empty() {
            return high;
        }
        if let Some(&union) = self.unions.get(&(low, high)) {
            return union;
        }
        let union = self.merge(low, high, |low, high| low | high);
        self.unions.insert((low, high), union);
        union
    }

    fn difference(&mut self, left: ObjectSet, right: ObjectSet) -> ObjectSet {
        if left == right || left.is_empty() {
            return ObjectSet::EMPTY;
        } else if right.is_empty() {
            return left;
        }
        if let Some(&difference) = self.differences.get(&(left, right)) {
            return difference;
        }
        let difference = self.merge(left, right, |left, right| left & !right);
        self.differences.insert((left, right), difference);
        difference
    }
}

/// A set as a value of one of ascent's lattices, which have no other way to reach its table.
pub struct Set<'a, S: Sets>(pub S::Handle, pub &'a RefCell<S>);

impl<S: Sets> Clone for Set<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Sets> Copy for Set<'_, S> {}

impl<S: Sets> PartialEq for Set<'_, S> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<S: Sets> Eq for Set<'_, S> {}

impl<S: Sets> Hash for Set<'_, S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<S: Sets> PartialOrd for Set<'_, S> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let union = self.1.borrow_mut().union(self.0, other.0);
        (union == self.0 || union == other.0).then(|| (union == self.0).cmp(&(union == other.0)))
    }
}

impl<S: Sets> Set<'_, S> {
    pub fn without(self, other: S::Handle) -> Self {
        Set(self.1.borrow_mut().difference(self.0, other), self.1)
    }
}

impl<S: Sets> ascent::Lattice for Set<'_, S> {
    fn join_mut(&mut self, other: Self) -> bool {
        let union = self.1.borrow_mut().union(self.0, other.0);
        std::mem::replace(&mut self.0, union) != union
    }

    fn meet_mut(&mut self, other: Self) -> bool {
        let common = self.without(self.without(other.0).0);
        std::mem::replace(self, common) != common
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn operations_agree_with_plain_sets_across_pages() {
        for seed in 0..50 {
            let (mut random, mut sets) = (fastrand::Rng::with_seed(seed), ObjectSets::default());
            let pool: Vec<Object> = (0..12).map(|_| Object(random.u32(..4 * PAGE_SIZE))).collect();
            let mut known = Vec::new();
            for _ in 0..6 {
                let plain: BTreeSet<Object> = pool.iter().copied().filter(|_| random.bool()).collect();
                known.push((sets.of(plain.iter().rev().copied()), plain));
            }
            for _ in 0..40 {
                let [left, right] = [(); 2].map(|()| &known[random.usize(..known.len())]);
                let (set, plain) = match random.u8(..3) {
                    0 => (sets.union(left.0, right.0), &left.1 | &right.1),
                    1 => (sets.difference(left.0, right.0), &left.1 - &right.1),
                    _ => (sets.intersection(left.0, right.0), &left.1 & &right.1),
                };
                assert!(sets.members(set).eq(plain.iter().copied()) && sets.len(set) == plain.len(), "seed {seed}");
                assert!(pool.iter().all(|object| sets.contains(set, *object) == plain.contains(object)), "seed {seed}");
                assert!(set == sets.of(plain.iter().copied()), "seed {seed}");
                known.push((set, plain));
            }
        }
    }
}
